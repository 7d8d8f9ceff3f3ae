"""A data set and the recipe for predicting from it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gmbl.api.neighbors import Neighbors
from gmbl.api.prediction import Prediction
from gmbl.api.status import Checked, check_queries, neighbor_notices, newly_varying
from gmbl.api.unseen import widened
from gmbl.arrays import Floats
from gmbl.data.dataset import Dataset
from gmbl.engine import api as engine
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError
from gmbl.model.gmstring import Gmstring
from gmbl.model.recipe import as_recipe, used_inputs
from gmbl.search.classes import choose_classes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gmbl.api.evaluation import Evaluation
    from gmbl.files import FilePath
    from gmbl.model.file import SearchRecord
    from gmbl.model.recipe import Recipe
    from gmbl.search.result import SearchReport


class Model:
    """Predicts from the rows of `dataset`, also from those that are added later.

    `recipe` is a gmstring such as "L40:{9}", or what a search found. `neighbors`, `width` and
    `scales` replace parts of a gmstring with any values.
    """

    def __init__(
        self,
        dataset: Dataset,
        recipe: str | Recipe,
        neighbors: int | None = None,
        width: float | None = None,
        scales: Sequence[float | None] | None = None,
    ) -> None:
        self.dataset = _checked(dataset)
        self.recipe = as_recipe(recipe, len(dataset.schema.inputs))
        self.time = False  # rows are in time order: leave-one-out uses only earlier ones
        self.metric = "rmse"  # by which models are compared
        self.report: SearchReport | None = None  # of the search that has just found this model
        self.record: SearchRecord | None = None  # the part of a report that is saved
        self._memory: Rows | None = None
        self._extent = np.outer([np.inf, -np.inf], np.ones(len(dataset.schema.inputs)))
        self.override(neighbors, width, scales)

    def __repr__(self) -> str:
        recipe = "tuned" if self.tuned else self.recipe
        return f"<Model {recipe} on {len(self.dataset):,} rows>"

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
    ) -> Model:
        """Find a good model, among the gmstrings of the pattern `spec` if one is given.

        A search that goes on from `start` keeps its time order and, by default, its metric.
        Ctrl-C gives the best model so far, with `report.interrupted` set.
        """
        from gmbl.model.file import SearchRecord
        from gmbl.search.run import search

        _checked(dataset)
        if start and start.dataset is not dataset:
            dataset = dataset.conform(start.dataset.schema)
        time = time or bool(start and start.time)
        metric = metric or (start.metric if start else "rmse")
        report = search(
            dataset,
            spec=spec,
            metric=metric,
            max_inputs=max_inputs,
            seconds=seconds,
            time=time,
            seed=seed,
            start=start.recipe if start else None,
        )
        model = cls(dataset, report.recipe)
        model.time, model.metric, model.report = time, metric, report
        model.record = SearchRecord(
            str(report.gmstring),
            len(dataset),
            [each.to_json() for each in report.scores],
            [each.to_json() for each in report.holdout] if report.holdout else None,
        )
        return model

    @classmethod
    def load(
        cls,
        path: FilePath,
        data: Dataset | FilePath,
        *,
        encoding: str = "utf-8",
        sheet: str | int | None = None,
        group: str | None = None,
    ) -> Model:
        """Open a model file, with `data` as its memory. The file's roles, kinds and ranges apply.

        `encoding`, `sheet` and `group` are for a datafile; the group is by default the search's.
        """
        from gmbl.model.file import ModelFile

        saved = ModelFile.read(path)
        if isinstance(data, str | os.PathLike):
            group = group or saved.group
            dataset = Dataset.load(
                data, schema=saved.schema, encoding=encoding, sheet=sheet, group=group
            )
        else:
            dataset = _checked(data).conform(saved.schema)
            dataset.group = dataset.group or saved.group
        model = cls(dataset, saved.recipe)
        model.time, model.metric, model.record = saved.time, saved.metric, saved.search
        return model

    def save(self, path: FilePath, keep_better: bool = False) -> bool:
        """Write the model file, and return whether it was written.

        With `keep_better`, and always after an interrupted search, a model that is already at
        `path` stays unless this one is at least as good on today's data.
        """
        from gmbl.api.replacing import at_least_as_good
        from gmbl.model.file import ModelFile, refuse_foreign

        refuse_foreign(path)
        hurried = bool(self.report and self.report.interrupted)
        careful = (keep_better or hurried) and os.path.isfile(path)
        if careful and not at_least_as_good(self, path, hurried):
            return False
        schema, group = self.dataset.schema, self.dataset.group
        ModelFile(schema, self.recipe, group, self.time, self.metric, self.record).write(path)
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
        if not isinstance(self.recipe, Gmstring):
            raise GmblError(
                "neighbors, width and scales are parts of a gmstring, not a tuned model"
            )
        self.recipe = self.recipe.override(neighbors, width, scales)
        self.report = self.record = None

    @property
    def tuned(self) -> bool:
        return not isinstance(self.recipe, Gmstring)

    @property
    def gmstring(self) -> str | None:
        """The model's gmstring; of a tuned model, the best plain one that its search found."""
        if not self.tuned:
            return str(self.recipe)
        return self.record.gmstring if self.record else None

    @property
    def ordered(self) -> bool:
        """Whether leave-one-out predicts each row from earlier rows only."""
        return self.time or (isinstance(self.recipe, Gmstring) and self.recipe.time)

    @property
    def notices(self) -> list[str]:
        """What a user should know about this model on these data, whatever the queries."""
        return neighbor_notices(self.recipe, len(self.dataset)) + newly_varying(self.dataset)

    @property
    def memory(self) -> Rows:
        """The engine's view of the data set, with the rows that were added since the last call."""
        data = self.dataset
        if not len(data):
            raise GmblError("there are no rows to predict from; add some first")
        known = len(self._memory) if self._memory else 0
        if self._memory is None or self._memory.y.shape[1] != data.y.shape[1]:
            self._memory = Rows(data.x, data.y, data.schema.inputs)
        elif known < len(data):
            self._memory.add(data.x[known:], data.y[known:], data.schema.inputs)
        if known < len(data):
            low, high, new = *self._extent, data.x[known:]
            self._extent = np.array([np.minimum(low, new.min(0)), np.maximum(high, new.max(0))])
        return self._memory

    def add(self, x: Any, y: Any) -> None:
        """Add one row or several to the data set. The next prediction uses them."""
        self.dataset.add(x, y)

    def predict(
        self, queries: Any, interval: bool = False, level: float = 0.95, gradient: bool = False
    ) -> Prediction:
        """Answer one query or many: lists, arrays, dicts by input name, or a DataFrame."""
        return self.predict_encoded(self._encode(queries), interval, level, gradient)

    def predict_encoded(
        self, queries: Floats, interval: bool = False, level: float = 0.95, gradient: bool = False
    ) -> Prediction:
        """`predict` for queries in the form of `Dataset.x`, as `Dataset.encode` makes them."""
        memory, schema = self.memory, self.dataset.schema
        wanted, outputs = level if interval else None, schema.output_slices()
        fits = engine.predict(memory, self.recipe, queries, wanted, gradient, outputs)
        if interval:
            fits = widened(fits, memory, self.recipe, queries, level)
        winners = choose_classes(memory, schema, self.recipe, queries, fits.mean)
        return Prediction(schema, fits, winners, *self._check(queries, fits.mean))

    def neighbors(self, queries: Any, count: int = 5) -> Neighbors:
        """The `count` rows nearest to each query by this model's distance, and their masses."""
        return self.neighbors_encoded(self._encode(queries), count)

    def neighbors_encoded(self, queries: Floats, count: int = 5) -> Neighbors:
        """`neighbors` for queries in the form of `Dataset.x`."""
        if not isinstance(count, int | np.integer) or count < 1:
            raise GmblError(f"the count of neighbors must be a whole number from 1, not {count!r}")
        rows, distances, masses = engine.neighbors(self.memory, self.recipe, queries, count)
        lines = np.where(rows < 0, -1, self.dataset.lines[rows])
        return Neighbors(rows, lines, distances, masses, *self._check(queries, distances))

    def loocv(self, last: int | None = None, rows: int | Sequence[int] | None = None) -> Evaluation:
        """The error when each row is predicted without itself and its group.

        Scores all rows, the `last` so many, or the given `rows` (one index or several, from 0).
        """
        from gmbl.api.evaluating import leave_one_out

        return leave_one_out(self, last, rows)

    def test(self, data: Dataset | FilePath, sheet: str | int | None = None) -> Evaluation:
        """The error on other rows: a data set or a datafile with the same columns."""
        from gmbl.api.evaluating import try_on

        other = data if isinstance(data, str | os.PathLike) else _checked(data)
        return try_on(self, self.dataset.like(other, used_inputs(self.recipe), sheet))

    def explain(self) -> list[str]:
        """The model in plain words, a line at a time."""
        from gmbl.model.explain import explain_gmstring

        if isinstance(self.recipe, Gmstring):
            return explain_gmstring(self.recipe, self.dataset.schema)
        return self.recipe.explain(self.dataset.schema)

    def plot(self, path: FilePath | None = None) -> Figure:
        """The fit against each input, and the residuals; also written to a .png, .svg or .pdf."""
        from gmbl.api.charting import model_chart
        from gmbl.plot.figure import check_drawable, draw

        check_drawable(path)
        return draw(model_chart(self), path)

    def _encode(self, queries: Any) -> Floats:
        return self.dataset.encode(queries, used_inputs(self.recipe))

    def _check(self, queries: Floats, answers: Floats) -> Checked:
        inputs = self.dataset.schema.inputs
        return check_queries(queries, answers, inputs, used_inputs(self.recipe), self._extent)


def _checked(dataset: object) -> Dataset:
    if not isinstance(dataset, Dataset):
        raise GmblError(
            f"expected a Dataset, not a {type(dataset).__name__}; "
            "make one with gmbl.Dataset(x, y) or gmbl.Dataset.load(path)"
        )
    return dataset
