"""A model's errors, and the reports on it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from gmbl.data.dataset import Dataset
from gmbl.errors import GmblError
from gmbl.files import FilePath
from gmbl.inspection.importance import InputUse, evenly, input_uses
from gmbl.model.asking import Asking
from gmbl.model.core import checked_dataset, reading

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gmbl.inspection.evaluation import Evaluation, Subject
    from gmbl.reports.explanation import Explanation
    from gmbl.reports.page import Page
    from gmbl.reports.picture import Picture
    from gmbl.reports.suspects import Suspects

_REVIEW_WORK, _FEWEST_REVIEWED = 20.0, 1_000  # nominal seconds of leave-one-out, and rows


class Inspecting(Asking):
    @reading
    def loocv(self, last: int | None = None, rows: int | Sequence[int] | None = None) -> Evaluation:
        """The error when each row is predicted without itself and its group.

        Args:
            last: Score only the last so many rows.
            rows: Score only these: one index or several, from 0.
        """
        from gmbl.inspection.evaluation import leave_one_out

        if not (size := len(self.dataset)):
            raise GmblError("there are no rows to score; add some first")
        found = leave_one_out(self._subject(), self._exclusion, last, rows)
        others = [each for each in self.notices if each not in self._neighbor_notices(size)]
        return replace(found, notices=[*self._neighbor_notices(size - 1), *found.notices, *others])

    @reading
    def test(self, data: Dataset | FilePath, sheet: str | int | None = None) -> Evaluation:
        """The error on other rows.

        Args:
            data: A data set or a datafile with the inputs that the model uses, and the outputs.
            sheet: Of a workbook. By default the one that the model's own rows are from.
        """
        from gmbl.inspection.evaluation import try_on

        is_file = isinstance(data, str | os.PathLike)
        other = self.dataset.like(
            data if is_file else checked_dataset(data), self.predictor.used, sheet
        )
        if not len(other):
            raise GmblError("the test data have no complete rows")
        found = try_on(self._subject(), other, self.predict_encoded)
        given = data if isinstance(data, Dataset) and len(data) == len(other) else other
        notices = list(dict.fromkeys([*found.notices, *given.notices]))
        return replace(found, dataset=given, notices=notices)  # with the columns that it came with

    @reading
    def explain(self) -> Explanation:
        """The model in plain words, as a list of lines. It prints with the inputs that matter."""
        from gmbl.reports.explanation import Explanation

        uses, report = self.importance() if len(self.dataset) else [], self.report
        return Explanation(self.predictor.explain(self.dataset.schema), uses, report, self.notices)

    def summary(self) -> str:
        """The model in a phrase."""
        return self.predictor.summary()

    @reading
    def importance(self) -> list[InputUse]:
        """Each input's share of how far the predictions move when one input changes."""
        if self._report and self._report.rows == self._searched == len(self.dataset):
            measured = self._report.inputs
            if [use.name for use in measured] == [p.name for p in self.dataset.schema.inputs]:
                return measured
        memory, predictor = self.memory, self.predictor
        return list(
            memory.cached_for(predictor, "importance", lambda: input_uses(memory, predictor))
        )

    @reading
    def suspects(self) -> Suspects:
        """The rows that have no weight, and those that the other rows predict worst."""
        from gmbl.inspection.suspects import suspects

        return suspects(self.memory, self.predictor, self._review(), self.importance())

    @reading
    def page(self, seed: int = 0) -> Page:
        """The web page of `gmbl report`, which has `html()` and `save(path)`.

        Args:
            seed: Chooses the rows that are drawn, if there are many.
        """
        from gmbl.reports.model_page import model_page

        return model_page(self, self._review(), seed)

    @reading
    def graph(self, seed: int = 0) -> Picture:
        """Each input's effect, and the residuals, as `gmbl graph` draws them.

        Args:
            seed: Chooses the rows that are drawn, if there are many.
        """
        from gmbl.reports.charts import model_chart
        from gmbl.reports.picture import Picture

        return Picture(model_chart(self, seed), self.notices)

    def plot(self, path: FilePath | None = None) -> Figure:
        """The `graph` as a matplotlib figure.

        Args:
            path: Also write it to this .png, .svg or .pdf. Only a picture is replaced.
        """
        from gmbl.plot.figure import check_drawable

        check_drawable(path)
        return self.graph().draw(path)

    def _review(self) -> Evaluation:
        """Leave-one-out of all rows, unless that would take long."""
        size, seconds = len(self.dataset), self.predictor.seconds_per_query(self.memory)
        rows = max(int(_REVIEW_WORK / seconds), _FEWEST_REVIEWED)
        return self.loocv(rows=None if rows >= size else evenly(size, rows).tolist())

    def _subject(self) -> Subject:
        from gmbl.inspection.evaluation import Subject

        names = self.gmstring, self.tuned, self._report is not None
        return Subject(self.predictor, self.dataset, self.memory, *names, self.thresholds)
