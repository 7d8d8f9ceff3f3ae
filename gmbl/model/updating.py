"""Rows in and out of a model in memory.

Fits take in a new row cheaply, but cannot give one up: after a removal they are made anew. So a
window lets rows go in blocks.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from gmbl.arrays import Bools
from gmbl.data.dataset import Dataset
from gmbl.data.schema import Output, Schema
from gmbl.data.text import listed, plural
from gmbl.errors import GmblError
from gmbl.model.core import ModelCore, reading

if TYPE_CHECKING:
    from gmbl.reports.addition import Addition
    from gmbl.reports.removal import Removal
    from gmbl.reports.suspects import Suspect

Lines = int | Iterable[int]

_BLOCK = 1 / 4  # of a window


class Updating(ModelCore):
    def add(self, x: Any, y: Any = None, weights: Any = None) -> Addition:
        """Add one row or several. The next prediction uses them, on any thread.

        A tuned model gives an outlier no weight until other rows agree with it. Rows that a
        searched model cannot explain are taken all the same. The result tells of both.

        Args:
            x: The inputs, in any form that `predict` takes. Or a `Dataset`, which has all three.
            y: The outputs of each row.
            weights: Each row's precision, if the rows so far have one. By default their median.
        """
        with self.dataset.turns.changing():
            data, window = self.dataset, self._window
            first, schema = len(data), data.schema
            if isinstance(x, Dataset):
                data.extend(x.conform(schema, data.blank))
            else:
                data.add(x, y, weights)
            added = self._addition(first, schema)
            if window and len(data) > window * (1 + _BLOCK):
                if 2 * added.rows > window:  # Later there would be few rows to judge them by.
                    _ = added.notices
                self._keep_to_window()
        return added

    def remove(self, lines: Lines = (), *, keep_last: int | None = None) -> Removal:
        """Take rows out: all of them or none. `save` then takes them out of the model's file too.

        From then on the model has a data set of its own, so add further rows through the model.

        Args:
            lines: One or several of `dataset.lines`, as neighbors and suspects give them.
            keep_last: In place of lines: remove all but the latest so many rows.
        """
        from gmbl.reports.removal import Removal

        with self.dataset.turns.changing():
            gone = self._rows_to_remove(lines, keep_last)
            removed = self.dataset.take(gone)
            if gone.any():
                seen = {path: each.after_removal(gone) for path, each in self._seen.items()}
                self._drop(gone, self._settled_classes())
                self._seen = seen
            return Removal(removed, len(self.dataset))

    @property
    def window(self) -> int | None:
        """If it is set, the model keeps only the latest so many rows, and up to a quarter more.

        It then has a data set of its own. Its file loses no row by that.
        """
        return self._window

    @window.setter
    def window(self, rows: int | None) -> None:
        with self.dataset.turns.changing():
            self._window = None if rows is None else checked_count("a window", rows)
            if rows is not None and len(self.dataset) > rows:
                self._keep_to_window()
            elif rows is not None:  # So that it does not part from the user's in mid-loop.
                self.dataset = self.dataset.without(np.zeros(len(self.dataset), bool))

    def _rows_to_remove(self, lines: Lines, keep_last: int | None) -> Bools:
        given, data = list(lines) if isinstance(lines, Iterable) else [lines], self.dataset
        if keep_last is not None:
            if given:
                raise GmblError("give either the lines to remove or keep_last, not both")
            return self._before_last(checked_count("keep_last", keep_last))
        wanted = {checked_count("a line", line) for line in given}
        if absent := sorted(wanted.difference(data.lines.tolist())):
            raise GmblError(
                f"the model has no row on {plural('line', len(absent))} "
                f"{listed(list(map(str, absent)))}, so none was removed. It may have gone already; "
                "'gmbl neighbors' shows rows with their lines."
            )
        gone = np.isin(data.lines, list(wanted))
        for output, values in data.output_values():
            if gone.any() and np.isnan(values[~gone]).all():
                raise GmblError(f"that would leave no row with {output.name}, so none was removed")
        return gone

    def _before_last(self, rows: int) -> Bools:
        """Of series the latest rows are those latest in time, and else those that came last.

        An output that none of them has keeps its own latest row.
        """
        data, size = self.dataset, len(self.dataset)
        if size <= rows:
            return np.zeros(size, bool)
        order = self.predictor.time_order(self.memory)
        ranks = np.arange(size) if order is None else np.argsort(order)
        gone = ranks < size - rows
        gone[np.where(np.isnan(data.y), -1, ranks[:, None]).argmax(axis=0)] = False
        return gone

    def _keep_to_window(self) -> None:
        if not self._window or not (gone := self._before_last(self._window)).any():
            return
        data, seen = self.dataset, dict(self._seen)
        ignored = self.predictor.ignored_outputs(self.memory)
        self._drop(gone)
        for path in list(seen)[:1]:  # Its own file gets every row, and copies get them from there.
            seen[path] = seen[path].with_unsaved(data, gone, ignored)
        self._seen = {path: each.after_window(gone) for path, each in seen.items()}

    def _drop(self, gone: Bools, classes: list[Output] | None = None) -> None:
        """Whatever counts rows from the first is counted anew."""
        report, data = self._report, self.dataset.without(gone, classes)
        profile = self._searched_profile() if report else self._profile
        ignored = self.predictor.ignored_outputs(self.memory)[~gone]
        predictor = self.predictor.with_ignored(data.schema, data.x, data.y, ignored)
        self.dataset, self.predictor, self._profile = data, predictor, profile
        self._report = report and replace(report, predictor=predictor, added=None)
        self._searched -= int(gone[: self._searched].sum())
        self._on_loading = 0, []
        self._forget_memory()

    def _settled_classes(self) -> list[Output]:
        """Those that stay if they lose their last row: the search's, and those with a threshold."""
        outputs, report = self.dataset.schema.outputs, self._report
        if report is None and self.tuned:
            return list(outputs)
        counts = [0] * len(outputs)
        if report:  # Either may have gained classes since the search.
            tallied = {each.name: len(each.counts) for each in self._searched_profile().tallies}
            counts = [min(y.width, tallied.get(y.name, y.width)) for y in report.schema.outputs]
        return [
            replace(y, classes=(*y.classes[:count], *self._thresholds))
            for y, count in zip(outputs, counts, strict=True)
        ]

    def _addition(self, first: int, before: Schema) -> Addition:
        from gmbl.reports.addition import Addition, new_class_notices

        data, total = self.dataset, len(self.dataset)
        lines = range(data.lines[first], data.lines[-1] + 1) if first < total else range(0)
        held_back = partial(self._on_lines, self._held_back, lines)
        misfit = partial(self._on_lines, self._unexplained, lines)
        remarks = list(new_class_notices(before.outputs, data.schema.outputs))
        return Addition(total - first, total, held_back, misfit, remarks)

    @reading
    def _on_lines(self, find: Any, lines: range) -> Any:
        """`find` for the added rows with these lines, wherever they are by now."""
        return find(*(int((self.dataset.lines < end).sum()) for end in (lines.start, lines.stop)))

    def _held_back(self, first: int, end: int) -> list[Suspect]:
        rows = self._ignored
        if not len(rows := rows[(rows >= first) & (rows < end)]):
            return []
        from gmbl.committee.strays import Strays
        from gmbl.inspection.suspects import ignored_rows
        from gmbl.reports.addition import WAITS

        memory, predictor = self.memory, self.predictor
        inputs = [
            i for i, used in enumerate(predictor.needed) if used and i not in predictor.time_inputs
        ]
        strays = Strays(memory, inputs, np.delete(np.arange(len(memory)), self._ignored))
        found = ignored_rows(memory, predictor, self.dataset, rows, WAITS)
        for place, row in enumerate(rows):
            if names := [memory.inputs[index].name for index in strays.far_inputs(row)]:
                found[place] = replace(found[place], remark=f"{listed(names)} is far out of range")
        return found

    def _unexplained(self, first: int, end: int) -> str | None:
        from gmbl.inspection.batches import FEWEST_ROWS
        from gmbl.storage.promises import first_rows, unexplained_rows

        if not (self._report and first and end - first >= FEWEST_ROWS):
            return None
        data = self.dataset.take(slice(end))
        return unexplained_rows(self._report, first_rows(data, first), data)


def checked_count(name: str, number: object) -> int:
    if not isinstance(number, Integral) or isinstance(number, bool) or int(number) < 1:
        raise GmblError(f"{name} must be a whole number from 1, not {number!r:.40}")
    return int(number)
