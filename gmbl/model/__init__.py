"""A data set, and a way to predict from it. Whatever a command does, one call of `Model` does.

The search is here. The other calls are in a module for each concept, on the state in `core`.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING

from gmbl.data.dataset import Dataset
from gmbl.errors import GmblError
from gmbl.files import FilePath, check_replaceable, is_same_file
from gmbl.gmstring.predictor import GmstringPredictor
from gmbl.inspection.scores import Thresholds, checked_thresholds
from gmbl.model.core import checked_dataset, without_gaps
from gmbl.model.inspecting import Inspecting
from gmbl.model.storing import Storing

if TYPE_CHECKING:
    from gmbl.data.bounds import Limits


class NotSaved(GmblError):
    """A search has ended, but could not write its file. Its `model` can be saved elsewhere."""

    def __init__(self, message: str, model: Model | None = None) -> None:
        super().__init__(message)
        self.model = model


class Model(Inspecting, Storing):
    """Predicts from the rows of a data set, also from those that are added later.

    Args:
        dataset: The rows. A gmstring uses only the complete ones.
        predictor: A gmstring such as "L40:{9}". `search` finds a better model.
        neighbors: In place of the gmstring's digit: so many nearest rows count fully.
        width: In place of its smooth code: the kernel's width, where an input's range is 1.
        scales: In place of its scales: each input's weight in the distance, or None if unused.
    """

    @classmethod
    def search(
        cls,
        dataset: Dataset,
        *,
        spec: str | None = None,
        metric: str | None = None,
        max_inputs: int | None = None,
        seconds: float | None = None,
        time: bool = False,
        seed: int = 0,
        start: Model | None = None,
        horizon: int | None = None,
        time_column: str | Sequence[str] = (),
        series: str | Sequence[str] = (),
        independent: bool = False,
        keep_outliers: bool = False,
        bounds: Mapping[str, Limits] | None = None,
        family: str | None = None,
        use: str | Sequence[str] = (),
        thresholds: Thresholds | None = None,
        save: FilePath | None = None,
    ) -> Model:
        """Find a good model. Its `report` is what `gmbl search` prints.

        Ctrl-C gives the best model so far, with `report.interrupted` set.

        Args:
            dataset: The rows. Without a `spec`, those with gaps are used too.
            spec: Try only the gmstrings of this pattern, such as "L?0:{9}".
            metric: The error to minimise: "rmse", the default, or "mae".
            max_inputs: Use at most so many inputs.
            seconds: Work for about so long, in place of a fixed amount of work.
            time: The rows are in time order, so predict each from earlier ones.
            seed: Of all random choices.
            start: A model to go on from. Its time order and window stay, and by default its metric.
            horizon: Tune and score for up to so many periods ahead. It implies `time`.
            time_column: The input that tells the time, or several such as year and month.
            series: The input, or inputs, that tell series apart. Both are found if not given.
            independent: The rows are unrelated, so look for no groups, series or repeats.
            keep_outliers: Take outliers, and sentinels such as -9999, as they stand.
            bounds: By output, its possible values, as in {"yield": (0, 100)}. None is an open end.
            family: Of numeric outputs: "normal", "poisson" for counts, or "lognormal" for errors
                in proportion. By default held rows choose.
            use: Inputs to keep although they look like identifiers.
            thresholds: By class, the probability from which on it is predicted.
            save: Save the model to this file, which is checked before the work too. If writing
                fails after the work, the error is a `NotSaved`, which has the model.
        """
        from gmbl.search.report import KINDS_OF_ROWS
        from gmbl.search.run import search
        from gmbl.search.settings import Options
        from gmbl.storage.saving import guard_for

        if start is None:
            dataset = as_searched(dataset, spec, keep_outliers)
        elif spec is not None and start.dataset.schema.keeps_gaps:
            raise GmblError(
                "a search of gmstrings cannot go on from a tuned model; drop one of them"
            )
        elif start.dataset is not checked_dataset(dataset):
            dataset = dataset.conform(start.dataset.schema, start.dataset.blank)
        horizon = start.horizon if start and horizon is None else horizon
        time = time or horizon is not None or bool(start and start.time)
        metric = metric or (start.metric if start else "rmse")
        thresholds = checked_thresholds(
            dataset.schema, thresholds or (start.thresholds if start else {})
        )
        options = Options(
            spec,
            metric,
            max_inputs,
            seconds,
            time,
            horizon,
            seed,
            keep_outliers,
            bounds or {},
            thresholds,
            family,
            _names(use),
            time_column=_names(time_column),
            series=_names(series),
            independent=independent,
        )
        seen = start._seen if start and start.dataset is dataset else {}
        if save is not None and os.path.realpath(save) not in seen:
            check_replaceable(save, guard_for(save, dataset))
        with dataset.turns.reading():
            report = search(dataset, options, start.predictor if start else None)
            if start and start._report and report.predictor is start.predictor:
                report = replace(report, **{f: getattr(start._report, f) for f in KINDS_OF_ROWS})
            # A search that was cut short may have only a gmstring to show.
            plain = isinstance(report.predictor, GmstringPredictor)
            model = cls(without_gaps(dataset) if plain else dataset, report.predictor)
        if model.dataset is dataset:  # It takes over from `start` in the files that that has read.
            model._seen = deepcopy(seen)
        model._window = start.window if start else None
        model.time, model.horizon, model.metric = time, horizon, metric
        model.thresholds, model._remarks = thresholds, list(report.notices)
        if report.beats_mean is False:
            model._remarks.append("nothing that the search found clearly beats the mean")
        notices = [*dataset.notices, *report.notices]
        model._report = replace(report, rows=len(model.dataset), notices=notices)
        model._end_search(None if save is None else os.fspath(save), start)
        return model

    def _end_search(self, path: str | None, start: Model | None) -> None:
        """Save the model if a `path` is given, and let the report say what came of that."""
        from gmbl.reports.next_steps import next_steps
        from gmbl.storage.modelfile import window_in

        assert self._report
        is_start = bool(path and start and start._path and is_same_file(path, start._path))
        loses_window = path and not self._window and os.path.isfile(path) and window_in(path)
        try:
            if path and self.save(path, keep_better=is_start):
                if loses_window:
                    self._report.notices.append(f"{path} had a window, and now uses all its rows")
                self._report = replace(self._report, saved=path)
            elif path:
                kept = f"{path} is kept as it was: its model is at least as good as this one"
                self._report.notices.append(kept)
        except GmblError as error:
            raise NotSaved(str(error), self) from None
        finally:
            steps = next_steps(self._report, self.dataset, path, self._window)
            self._report = replace(self._report, next_steps=steps)


def as_searched(dataset: Dataset, spec: str | None, keep_outliers: bool) -> Dataset:
    """The data as a search sees them: with their gaps, unless it is one of gmstrings."""
    if spec is not None:
        return without_gaps(checked_dataset(dataset))
    from gmbl.search.cleaning import with_gap_codes

    dataset = checked_dataset(dataset).with_gaps()
    if len(dataset.schema.outputs) > 1:
        dataset = max(dataset, dataset.with_gaps(outputs=True), key=len)
    return dataset if keep_outliers else with_gap_codes(dataset)


def _names(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given))
