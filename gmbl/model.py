"""A data set, and a way to predict from it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.dataset import Dataset
from gmbl.data.formats import is_bundle
from gmbl.data.text import listed
from gmbl.engine.exclusion import exclusion_for
from gmbl.engine.predictor import Predictor
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError
from gmbl.files import check_replaceable, is_same_file, locked, replacing
from gmbl.gmstring.predictor import GmstringPredictor
from gmbl.gmstring.syntax import Gmstring
from gmbl.inspection.crossval import choose_classes
from gmbl.inspection.importance import InputUse, input_uses
from gmbl.inspection.prediction import (
    Checked,
    Coverage,
    Neighbors,
    Prediction,
    check_queries,
    widened_at_unseen_levels,
)
from gmbl.inspection.scores import Thresholds, at_thresholds, checked_thresholds
from gmbl.inspection.shapley import reasons_for

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gmbl.data.bounds import Limits
    from gmbl.files import FilePath
    from gmbl.inspection.evaluation import Evaluation, Subject
    from gmbl.search.report import SearchReport
    from gmbl.storage.profile import DataProfile


class NotSaved(GmblError):
    """A search has ended, but could not write its file. Its `model` can be saved elsewhere."""

    def __init__(self, message: str, model: Model | None = None) -> None:
        super().__init__(message)
        self.model = model


class Model:
    """Predicts from the rows of `dataset`, also from those that are added later.

    `predictor` is a gmstring such as "L40:{9}", or what a search found. `neighbors`, `width` and
    `scales` replace parts of a gmstring with any values.
    """

    def __init__(
        self,
        dataset: Dataset,
        predictor: str | Gmstring | Predictor,
        neighbors: int | None = None,
        width: float | None = None,
        scales: Sequence[float | None] | None = None,
    ) -> None:
        self.dataset = _checked(dataset)
        if not isinstance(predictor, Predictor):
            self.dataset = without_gaps(dataset)
            predictor = GmstringPredictor(_gmstring_for(predictor, len(self.dataset.schema.inputs)))
        self.predictor = predictor
        self.time = False  # rows are in time order: leave-one-out uses only earlier ones
        self.horizon: int | None = None  # and leaves out blocks of so many
        self.metric = "rmse"  # by which models are compared
        self.report: SearchReport | None = None  # of the search that found this model
        self.profile: DataProfile | None = None  # of the rows that a loaded model was made for
        self._path: str | None = None  # that it was loaded from
        self._memory: Rows | None = None
        self._coverage = Coverage(self.dataset.schema.inputs)
        self._thresholds: dict[str, float] = {}
        self._strays: list[str] = []
        self.override(neighbors, width, scales)

    def __repr__(self) -> str:
        return f"<Model {'tuned' if self.tuned else self.gmstring} on {len(self.dataset):,} rows>"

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
        keep_outliers: bool = False,
        bounds: Mapping[str, Limits] | None = None,
        thresholds: Thresholds | None = None,
        save: FilePath | None = None,
    ) -> Model:
        """Find a good model, among the gmstrings of the pattern `spec` if one is given.

        A search that goes on from `start` keeps its time order and, by default, its metric.
        Ctrl-C gives the best model so far, with `report.interrupted` set.
        """
        from gmbl.search.run import search
        from gmbl.search.settings import Options
        from gmbl.storage.bundle import model_guard

        if start is None:
            dataset = as_searched(dataset, spec, keep_outliers)
        elif spec is not None and start.dataset.schema.keeps_gaps:
            raise GmblError(
                "a search of gmstrings cannot go on from a tuned model; drop one of them"
            )
        elif start.dataset is not _checked(dataset):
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
        )
        if save is not None:
            check_replaceable(save, model_guard(dataset))
        report = search(dataset, options, start.predictor if start else None)
        # A search that was cut short may have only a gmstring to show.
        plain = isinstance(report.predictor, GmstringPredictor)
        model = cls(without_gaps(dataset) if plain else dataset, report.predictor)
        model.time, model.horizon, model.metric = time, horizon, metric
        model.thresholds = thresholds
        notices = [*dataset.notices, *report.notices]
        model.report = replace(report, rows=len(model.dataset), notices=notices)
        model._end_search(None if save is None else os.fspath(save), start)
        return model

    def _end_search(self, path: str | None, start: Model | None) -> None:
        """Save the model if a `path` is given, and let the report say what came of that."""
        from gmbl.reports.next_steps import next_steps

        assert self.report
        is_start = bool(path and start and start._path and is_same_file(path, start._path))
        try:
            if path and self.save(path, keep_better=is_start):
                self.report = replace(self.report, saved=path)
            elif path:
                kept = f"{path} is kept as it was: its model is at least as good as this one"
                self.report.notices.append(kept)
        except GmblError as error:
            raise NotSaved(str(error), self) from None
        finally:
            steps = next_steps(self.report, self.dataset, path)
            self.report = replace(self.report, next_steps=steps)

    @classmethod
    def load(
        cls,
        path: FilePath,
        data: Dataset | FilePath | None = None,
        *,
        encoding: str = "utf-8",
        sheet: str | int | None = None,
        group: str | None = None,
        weight: str | None = None,
    ) -> Model:
        """Open a model file, with `data` as its memory, or else the rows of a .gmbl file.

        The file's roles, kinds and ranges apply, and data that it was not made for are refused.
        The keywords are for a datafile. `group` and `weight` are by default the search's columns.
        """
        from gmbl.storage.modelfile import ModelFile
        from gmbl.storage.profile import refuse_misfit

        saved, source = ModelFile.read(path), path if data is None else data
        scoring = saved.scoring
        if data is None and not is_bundle(path):
            raise GmblError(f"{path} holds a model's settings, but no rows; give its data too")
        if isinstance(source, str | os.PathLike):
            if not is_bundle(source):  # which names its own
                group, weight = group or scoring.group, weight or scoring.weight
            dataset = Dataset.load(
                source,
                schema=saved.schema,
                blank=saved.blank,
                encoding=encoding,
                sheet=sheet,
                group=group,
                weight=weight,
            )
        else:
            dataset = _checked(source).conform(saved.schema, saved.blank)
            dataset.group = dataset.group or scoring.group
            dataset.weight = dataset.weight or scoring.weight
        model = cls(dataset, saved.predictor)
        model.time, model.horizon, model.metric = scoring.time, scoring.horizon, scoring.metric
        model.report, model.profile, model.thresholds = (
            saved.report,
            saved.profile,
            saved.thresholds,
        )
        if data is not None:
            refuse_misfit(
                dataset,
                os.fspath(path),
                saved.schema,
                saved.predictor,
                model.tuned,
                saved.profile,
                saved.report,
            )
        model._path = os.path.realpath(path)
        model._strays = model.stray_notices()
        return model

    def save(self, path: FilePath, keep_better: bool = False) -> bool:
        """Write the model file, and return whether it was written.

        Under a name that ends in .gmbl it also holds the rows, in the columns that are used.
        With `keep_better`, and always after an interrupted search, a model that is already at
        `path` stays unless this one is at least as good on today's data.
        """
        from gmbl.storage.bundle import holds_rows, model_guard, write_with_rows
        from gmbl.storage.modelfile import ModelFile, Scoring
        from gmbl.storage.profile import DataProfile
        from gmbl.storage.replacing import at_least_as_good

        guard = model_guard(self.dataset)
        check_replaceable(path, guard)
        hurried = bool(self.report and self.report.interrupted)
        careful = (keep_better or hurried) and os.path.isfile(path)
        data = self.dataset
        saved = ModelFile(
            data.schema,
            self.predictor,
            self.report,
            Scoring(data.group, self.time, self.metric, data.weight, self.horizon),
            self.thresholds,
            (self.report and self.profile) or DataProfile.of(data, self.predictor, self._wild),
            tuple(p.name for p in data.schema.inputs if p.name in data.blank and p == p.blanked()),
        )
        with locked(path):
            if careful and not at_least_as_good(saved, data, path, hurried):
                return False
            with replacing(path, guard) as file:
                if holds_rows(path):
                    write_with_rows(file, saved, data, self.memory)
                else:
                    file.write(saved.text().encode())
        return True

    def override(
        self,
        neighbors: int | None = None,
        width: float | None = None,
        scales: Sequence[float | None] | None = None,
    ) -> None:
        """Replace parts of this model's gmstring with any values."""
        if neighbors is None and width is None and scales is None:
            return
        if not isinstance(self.predictor, GmstringPredictor):
            raise GmblError(
                "neighbors, width and scales are parts of a gmstring, not a tuned model"
            )
        changed = GmstringPredictor(self.predictor.gmstring.override(neighbors, width, scales))
        for part, used in zip(self.dataset.schema.inputs, changed.used, strict=False):
            if used and scales and part.name in self.dataset.blank:
                raise GmblError(
                    f"{part.name} can have no scale, as it was not saved with the model"
                )
        self.predictor = changed
        self.report = None

    @property
    def tuned(self) -> bool:
        return not isinstance(self.predictor, GmstringPredictor)

    @property
    def gmstring(self) -> str | None:
        """The model's gmstring; of a tuned model, the best plain one that its search found."""
        if isinstance(self.predictor, GmstringPredictor):
            return str(self.predictor.gmstring)
        return self.report.gmstring if self.report else None

    @property
    def name(self) -> str:
        return "Tuned model" if self.tuned else str(self.gmstring)

    @property
    def thresholds(self) -> dict[str, float]:
        """By class, the probability from which on it is predicted. Assign a dict to change them."""
        return dict(self._thresholds)

    @thresholds.setter
    def thresholds(self, thresholds: Thresholds) -> None:
        self._thresholds = checked_thresholds(self.dataset.schema, thresholds)

    @property
    def ordered(self) -> bool:
        """Whether leave-one-out predicts each row from earlier rows only."""
        return self.time or self.predictor.ordered

    @property
    def notices(self) -> list[str]:
        """What a user should know about this model on these data, whatever the queries."""
        return (
            self._neighbor_notices(len(self.dataset)) + _newly_varying(self.dataset) + self._strays
        )

    def stray_notices(self) -> list[str]:
        """Of columns with rows far from those that the model was made for."""
        if not self.profile:
            return []
        return list(self.profile.strays(self.dataset, self.predictor, self._wild))

    @property
    def _wild(self) -> Ints:
        return self.predictor.ignored(self.memory) if len(self.dataset) else np.empty(0, np.int64)

    @property
    def memory(self) -> Rows:
        """The engine's view of the data set, with the rows that were added since the last call."""
        data = self.dataset
        if not len(data):
            raise GmblError("there are no rows to predict from; add some first")
        known = len(self._memory) if self._memory else 0
        if self._memory is None or self._memory.y.shape[1] != data.y.shape[1]:
            self._memory = Rows.of(data)
        elif known < len(data):
            weights = None if data.weights is None else data.weights[known:]
            self._memory.add(data.x[known:], data.y[known:], data.schema.inputs, weights)
        if known < len(data):
            self._coverage.add(data.x[known:])
        return self._memory

    def add(self, x: Any, y: Any, weights: Any = None) -> None:
        """Add one row or several to the data set. The next prediction uses them."""
        self.dataset.add(x, y, weights)

    def predict(
        self,
        queries: Any,
        interval: bool = False,
        level: float = 0.95,
        gradient: bool = False,
        why: bool = False,
    ) -> Prediction:
        """Answer one query or many: lists, arrays, dicts by input name, or a DataFrame."""
        return self.predict_encoded(self._encode(queries), interval, level, gradient, why)

    def predict_encoded(
        self,
        queries: Floats,
        interval: bool = False,
        level: float = 0.95,
        gradient: bool = False,
        why: bool = False,
    ) -> Prediction:
        """`predict` for queries in the form of `Dataset.x`, as `Dataset.encode` makes them."""
        if interval and not 0 < level < 1:
            raise GmblError(
                f"the level of an interval must lie between 0 and 1, as 0.95, not {level}"
            )
        memory, predictor, schema = self.memory, self.predictor, self.dataset.schema
        queries = self._coverage.without_lost_levels(queries, schema.inputs)
        fits = predictor.predict(memory, queries, level if interval else None, gradient)
        fits = widened_at_unseen_levels(fits, memory, predictor, queries, level)
        winners = choose_classes(memory, predictor, queries, fits.mean)
        winners = at_thresholds(schema, fits.mean, winners, self.thresholds)
        checked = self._check(queries, fits.mean)
        answer = Prediction(schema, fits, winners, *checked, predictor.bounds(memory))
        if why:
            return replace(answer, why=reasons_for(memory, predictor, queries, answer.values))
        return answer

    def neighbors(self, queries: Any, count: int = 5) -> Neighbors:
        """The `count` rows nearest to each query by this model's distance, and their masses."""
        return self.neighbors_encoded(self._encode(queries), count)

    def neighbors_encoded(self, queries: Floats, count: int = 5) -> Neighbors:
        """`neighbors` for queries in the form of `Dataset.x`."""
        if not isinstance(count, int | np.integer) or count < 1:
            raise GmblError(f"the count of neighbors must be a whole number from 1, not {count!r}")
        rows, distances, masses = self.predictor.neighbors(
            self.memory, queries, min(count, len(self.dataset))
        )
        lines = np.where(rows < 0, -1, self.dataset.lines[rows])
        return Neighbors(rows, lines, distances, masses, *self._check(queries, distances))

    def loocv(self, last: int | None = None, rows: int | Sequence[int] | None = None) -> Evaluation:
        """The error when each row is predicted without itself and its group.

        Scores all rows, the `last` so many, or the given `rows` (one index or several, from 0).
        """
        from gmbl.inspection.evaluation import leave_one_out

        data = self.dataset
        if not len(data):
            raise GmblError("there are no rows to score; add some first")
        horizon = self.horizon if data.groups is None else None
        exclusion = exclusion_for(data.groups, len(data), self.ordered, horizon)
        found = leave_one_out(self._subject(), exclusion, last, rows)
        return replace(found, notices=self._neighbor_notices(len(data) - 1) + found.notices)

    def test(self, data: Dataset | FilePath, sheet: str | int | None = None) -> Evaluation:
        """The error on other rows: a data set or a datafile with the same columns."""
        from gmbl.inspection.evaluation import try_on

        other = data if isinstance(data, str | os.PathLike) else _checked(data)
        other = self.dataset.like(other, self.predictor.used, sheet)
        if not len(other):
            raise GmblError("the test data have no complete rows")
        found = try_on(self._subject(), other, self.predict_encoded(other.x))
        return replace(found, notices=self.notices + found.notices)

    def explain(self) -> list[str]:
        """The model in plain words, a line at a time."""
        return self.predictor.explain(self.dataset.schema)

    def summary(self) -> str:
        """The model in a phrase."""
        return self.predictor.summary()

    def importance(self) -> list[InputUse]:
        """Each input's share of how far the predictions move when one input changes."""
        if self.report and self.report.rows == len(self.dataset):
            measured = self.report.inputs
            if [use.name for use in measured] == [p.name for p in self.dataset.schema.inputs]:
                return measured
        memory, predictor = self.memory, self.predictor
        # The predictor is kept with its shares, so that no other can get its id.
        key = "importance", id(predictor)
        return list(memory.cached(key, lambda: (predictor, input_uses(memory, predictor)))[1])

    def plot(self, path: FilePath | None = None) -> Figure:
        """Each input's effect, and the residuals; also written to a .png, .svg or .pdf."""
        from gmbl.plot.figure import check_drawable, draw
        from gmbl.reports.charts import model_chart

        check_drawable(path)
        return draw(model_chart(self), path)

    def _subject(self) -> Subject:
        from gmbl.inspection.evaluation import Subject

        return Subject(
            self.predictor, self.dataset, self.memory, self.gmstring, self.tuned, self.thresholds
        )

    def _neighbor_notices(self, rows: int) -> list[str]:
        """A notice if a gmstring wants more neighbors than the `rows` that it can learn from."""
        if isinstance(self.predictor, GmstringPredictor):
            gmstring = self.predictor.gmstring
            if gmstring.neighbors > rows and gmstring.width < np.inf:
                return [
                    f"the model asks for {gmstring.neighbors} neighbors and has only {rows} to "
                    "learn from, so all rows count"
                ]
        return []

    def _encode(self, queries: Any) -> Floats:
        return self.dataset.encode(queries, self.predictor.used)

    def _check(self, queries: Floats, answers: Floats) -> Checked:
        inputs = self.dataset.schema.inputs
        return check_queries(queries, answers, inputs, self.predictor.used, self._coverage.extent)


def as_searched(dataset: Dataset, spec: str | None, keep_outliers: bool) -> Dataset:
    """The data as a search sees them: with their gaps, unless it is one of gmstrings."""
    if spec is not None:
        return without_gaps(_checked(dataset))
    from gmbl.search.cleaning import with_gap_codes

    dataset = _checked(dataset).with_gaps()
    return dataset if keep_outliers else with_gap_codes(dataset)


def without_gaps(dataset: Dataset) -> Dataset:
    """The complete rows, and the inputs that are not sparse: what a gmstring works with."""
    if (schema := dataset.schema).keeps_gaps:
        dense = tuple(part for part in schema.inputs if not part.sparse)
        dataset = dataset.conform(replace(schema, inputs=dense, keeps_gaps=False))
    dataset.require_rows()
    return dataset


def _gmstring_for(given: object, inputs: int) -> Gmstring:
    if isinstance(given, str):
        return Gmstring.parse(given, inputs)
    if not isinstance(given, Gmstring):
        raise GmblError(f"expected a gmstring such as 'L40:{{9}}', not {given!r:.40}")
    further = given.scales[-1:] * (inputs - len(given.scales))
    scales = given.scales[:-1] if len(given.scales) > inputs else given.scales + further
    return replace(given, scales=scales, open_ended=False) if given.open_ended else given


def _newly_varying(data: Dataset) -> list[str]:
    """A notice of inputs that were constant when the model was made, and are so no longer."""
    names = [
        part.name
        for part, values in zip(data.schema.inputs, data.x.T, strict=True)
        if part.kind != "category" and part.low == part.high and (abs(values - part.low) > 0).any()
    ]
    advice = "was constant when the model was made, so it is ignored; search again to use it"
    return [f"{listed(names)} {advice}"] if names else []


def _checked(dataset: object) -> Dataset:
    if not isinstance(dataset, Dataset):
        raise GmblError(
            f"expected a Dataset, not a {type(dataset).__name__}; "
            "make one with gmbl.Dataset(x, y) or gmbl.Dataset.load(path)"
        )
    return dataset
