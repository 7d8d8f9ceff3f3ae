"""Rows in and out of a model in memory."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from gmbl.data.schema import Schema
from gmbl.model.core import ModelCore

if TYPE_CHECKING:
    from gmbl.reports.addition import Addition
    from gmbl.reports.suspects import Suspect


class Updating(ModelCore):
    def add(self, x: Any, y: Any, weights: Any = None) -> Addition:
        """Add one row or several. The next prediction uses them.

        A tuned model gives an outlier no weight until other rows agree with it. Rows that a
        searched model cannot explain are taken all the same. The result tells of both.

        Args:
            x: The inputs, in any form that `predict` takes.
            y: The outputs of each row.
            weights: Each row's precision, if the rows so far have one. By default their median.
        """
        first, schema = len(self.dataset), self.dataset.schema
        self.dataset.add(x, y, weights)
        return self._addition(first, schema)

    def _addition(self, first: int, before: Schema) -> Addition:
        from gmbl.reports.addition import Addition, new_class_notices

        total = len(self.dataset)
        held_back = partial(self._held_back, first, total)
        misfit = partial(self._unexplained, first, total)
        remarks = list(new_class_notices(before.outputs, self.dataset.schema.outputs))
        return Addition(total - first, total, held_back, misfit, remarks)

    def _held_back(self, first: int, end: int) -> list[Suspect]:
        rows = self._ignored
        if not len(rows := rows[(rows >= first) & (rows < end)]):
            return []
        from gmbl.inspection.suspects import ignored_rows

        remark = "waits for rows that agree"
        return ignored_rows(self.memory, self.predictor, self.dataset, rows, remark)

    def _unexplained(self, first: int, end: int) -> str | None:
        from gmbl.inspection.batches import FEWEST_ROWS
        from gmbl.storage.promises import first_rows, unexplained_rows

        if not (self._report and first and end - first >= FEWEST_ROWS):
            return None
        data = self.dataset.take(slice(end))
        return unexplained_rows(self._report, first_rows(data, first), data)
