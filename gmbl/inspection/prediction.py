"""The answers to a batch of queries, and what can be wrong with a query."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from operator import le
from typing import Any, NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.dataset import Dataset
from gmbl.data.schema import Input, Schema
from gmbl.data.text import Cell, count
from gmbl.engine.predictor import Fits, Predictor
from gmbl.engine.rows import Rows
from gmbl.engine.student import t_multiple
from gmbl.errors import GmblError
from gmbl.inspection.scores import as_shown
from gmbl.inspection.shapley import Reasons
from gmbl.reports.sections import TableResult

Column = np.ndarray[Any, Any]  # floats (NaN: no answer), or objects that are text (None: no answer)
Echo = tuple[list[str], list[list[Cell]]]  # names, and each column's cells

_LEVELS_TRIED = 32
_TROUBLES = {
    "missing": "no prediction for {}: an input that the model uses is missing",
    "gaps": "{} with a missing input, answered from the others",
    "far": "no prediction for {}: over a million ranges outside the data",
    "unseen": "{} with a level that is not in the data",
    "outside": "{} outside the ranges of the data",
    "new": "{} from a new group or series, answered from what all have in common",
}


def no_echo() -> Echo:
    return [], []


@dataclass(frozen=True, repr=False)
class Prediction(TableResult):
    """One row a query, NaN where there is no answer. Parts that were not asked for are None.

    Arrays have the columns of `Dataset.y`: one for a numeric output, and one for each class.
    """

    schema: Schema
    fits: Fits
    winners: Ints  # (queries, outputs): the index of the predicted class, or -1
    status: Column  # ok, missing, outside or unseen
    troubles: Counter[str] = field(default_factory=Counter)
    bounds: Floats | None = None  # (2, columns): the possible values, which intervals keep to
    why: Reasons | None = None
    remarks: Sequence[str] = ()  # the notices of the model, and of reading the queries
    echo: Callable[[], Echo] = no_echo  # gives the queries' own columns

    def __len__(self) -> int:
        return len(self.winners)

    def __repr__(self) -> str:
        with np.printoptions(threshold=10):
            columns = ", ".join(f"{name}={column}" for name, column in self.columns().items())
        return f"Prediction({columns})"

    @property
    def values(self) -> Floats:
        """(queries, columns): the predicted numbers, and for classes their probabilities."""
        return as_shown(self.schema, self.fits.mean)

    @property
    def labels(self) -> Column:
        """(queries,): the predicted class."""
        return self._labels(self._classified())

    @property
    def probabilities(self) -> Floats:
        """(queries, classes), in the order of the schema's classes."""
        return self.values[:, self.schema.output_slices()[self._classified()]]

    @property
    def low(self) -> Floats | None:
        """With `high`, the interval for a new observation."""
        return self._bound(self.fits.margin, -1, self.fits.skew)

    @property
    def high(self) -> Floats | None:
        return self._bound(self.fits.margin, +1, self.fits.skew)

    @property
    def mean_low(self) -> Floats | None:
        """With `mean_high`, the interval for the mean response."""
        return self._bound(self.fits.mean_margin, -1)

    @property
    def mean_high(self) -> Floats | None:
        return self._bound(self.fits.mean_margin, +1)

    @property
    def noise(self) -> Floats | None:
        """The local standard deviation of an observation."""
        return self.fits.noise

    @property
    def gradient(self) -> Floats | None:
        """(queries, inputs, columns), in the data's units; 0 for unused and categorical inputs."""
        return self.fits.slope

    @property
    def gradient_low(self) -> Floats | None:
        return self._gradient_bound(-1)

    @property
    def gradient_high(self) -> Floats | None:
        return self._gradient_bound(+1)

    @property
    def base(self) -> Floats | None:
        """(queries, columns): the mean prediction over the data."""
        return self.why.base if self.why else None

    @property
    def reasons(self) -> Floats | None:
        """(queries, inputs, columns): what each input adds to `base`, to make up `values`."""
        return self.why.by_input if self.why else None

    @property
    def notices(self) -> list[str]:
        return [*query_notices(self.troubles), *self.remarks]

    def table(self, status: bool = False, bare: bool = False) -> Echo:
        """The queries and their answers, as `gmbl predict` prints them with these options."""
        names, cells = no_echo() if bare else self.echo()
        is_plain = self.fits.margin is None and self.fits.slope is None and not self.why
        answers = self.columns(bare and is_plain)
        if status:
            answers[free_name("status", names)] = self.status
        return [*names, *answers], [*cells, *(column.tolist() for column in answers.values())]

    def columns(self, bare: bool = False) -> dict[str, Column]:
        """The columns of `gmbl predict`, by name. `bare` leaves only each output's `Y_pred`."""
        values, named = self.values, {}
        for index, columns in enumerate(self.schema.output_slices()):
            output = self.schema.outputs[index]
            predicted = self._labels(index) if output.classes else values[:, columns.start]
            named[f"{output.name}_pred"] = predicted
            if bare:
                continue
            if output.classes:
                named |= zip(self.schema.probability_names(output), values.T[columns], strict=True)
            else:
                named |= self._interval_columns(output.name, columns.start)
                named |= self._gradient_columns(output.name, columns.start)
            named |= self._reason_columns(
                output.name, columns.start + self.winners[:, index].clip(0)
            )
        return named

    def _reason_columns(self, name: str, columns: Ints) -> dict[str, Column]:
        """`columns` has one for each query: of classes, that of the predicted one."""
        if not self.why:
            return {}
        queries = np.arange(len(self))
        return {f"{name}_base": self.why.base[queries, columns]} | {
            f"{name}_by_{source.name}": self.why.by_input[queries, i, columns]
            for i, source in enumerate(self.schema.inputs)
        }

    def _interval_columns(self, name: str, column: int) -> dict[str, Column]:
        return {
            f"{name}_{part}": values[:, column]
            for part in ("low", "high", "mean_low", "mean_high", "noise")
            if (values := getattr(self, part)) is not None
        }

    def _gradient_columns(self, name: str, column: int) -> dict[str, Column]:
        parts = {"": self.gradient, "_low": self.gradient_low, "_high": self.gradient_high}
        return {
            f"d{name}/d{source.name}{suffix}": slopes[:, i, column]
            for i, source in enumerate(self.schema.inputs)
            for suffix, slopes in parts.items()
            if slopes is not None and source.kind != "category"
        }

    def _bound(self, margin: Floats | None, side: int, skew: Floats | None = None) -> Floats | None:
        if margin is None:
            return None
        bound = self.values + side * margin * (1.0 if skew is None else skew**side)
        bound = bound if self.bounds is None else bound.clip(*self.bounds)
        for output, columns in zip(self.schema.outputs, self.schema.output_slices(), strict=True):
            if output.classes:
                bound[:, columns] = np.clip(bound[:, columns], 0, 1)
        return bound

    def _gradient_bound(self, side: int) -> Floats | None:
        slope, margin = self.fits.slope, self.fits.slope_margin
        return None if slope is None or margin is None else slope + side * margin

    def _labels(self, index: int) -> Column:
        names = np.array([*self.schema.outputs[index].classes, None], dtype=object)
        return names[self.winners[:, index]]

    def _classified(self) -> int:
        found = [index for index, output in enumerate(self.schema.outputs) if output.classes]
        if len(found) != 1:
            raise GmblError(
                f"labels and probabilities are for one output with classes, and the data have "
                f"{len(found)}; use values or columns(), or classify=True to read numbers as labels"
            )
        return found[0]


@dataclass(frozen=True)
class Neighbors(TableResult):
    """Arrays are (queries, count), nearest first. A query with no answer has rows of -1."""

    rows: Ints  # in the data set, from 0
    lines: Ints  # in its file, from 1
    distances: Floats  # with the inputs on the unit cube, times the model's scales
    masses: Floats
    status: Column
    troubles: Counter[str]
    dataset: Dataset = field(repr=False)
    remarks: Sequence[str] = field(default=(), repr=False)  # as those of a `Prediction`

    @property
    def notices(self) -> list[str]:
        return [*query_notices(self.troubles), *self.remarks]

    def table(self, first_query: int = 1) -> Echo:
        """A row for each neighbor, after the number of its query."""
        found = self.rows >= 0
        with self.dataset.turns.reading():
            names, cells = self.dataset.take(self.rows[found]).echo()
        ours = {
            "query": first_query + found.nonzero()[0],
            "line": self.lines[found],
            "distance": self.distances[found],
            "mass": self.masses[found],
        }
        columns = [*(column.tolist() for column in ours.values()), *cells]
        return [*(free_name(name, names) for name in ours), *names], columns


def free_name(name: str, taken: Sequence[str]) -> str:
    """A name for a column of ours that none of the user's columns has."""
    while name in (other.casefold() for other in taken):
        name = "gmbl_" + name
    return name


class Coverage:
    """Where the rows lie: each number's `extent`, and the levels that occur."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.extent = np.outer([np.inf, -np.inf], np.ones(len(inputs)))
        self._levels = {i: set[float]() for i, part in enumerate(inputs) if part.kind == "category"}
        self._lost: dict[int, list[int]] | None = None

    def add(self, x: Floats) -> None:
        low, high = self.extent
        self.extent = np.array([np.fmin(low, np.fmin.reduce(x)), np.fmax(high, np.fmax.reduce(x))])
        for column, codes in self._levels.items():
            values = x[:, column] if len(x) == 1 else np.unique(x[:, column])
            codes.update(value for value in values.tolist() if value >= 0)
        self._lost, self._ranges = None, self.extent.tolist()
        for column in self._levels:
            self._ranges[0][column] = 0

    def holds(self, query: Floats, used: Sequence[bool]) -> bool:
        """Whether one query has no gap, and lies within the extent, in the inputs that are used."""
        values, (lows, highs) = query.tolist(), self._ranges
        return all(compress(map(le, lows, values), used)) and all(
            compress(map(le, values, highs), used)
        )

    def without_lost_levels(self, queries: Floats, inputs: Sequence[Input]) -> Floats:
        """A level that the schema knows, but no row has any more, is as good as unseen."""
        if self._lost is None:
            self._lost = {
                column: list(set(range(len(inputs[column].levels))).difference(codes))
                for column, codes in self._levels.items()
                if len(codes) < len(inputs[column].levels)
            }
        for column, lost in self._lost.items():
            queries = queries.copy()
            queries[np.isin(queries[:, column], lost), column] = -1
        return queries


class Checked(NamedTuple):
    status: np.ndarray[Any, np.dtype[np.str_]]  # ok, missing, outside or unseen
    troubles: Counter[str]


def check_queries(
    queries: Floats,
    answers: Floats,
    inputs: Sequence[Input],
    used: Sequence[bool],
    extent: Floats,
) -> Checked:
    """Judge queries by the inputs that the model uses. `extent` is the data's (low, high)."""
    category = np.array([column.kind == "category" for column in inputs], dtype=bool)
    counted = np.array(used, dtype=bool)
    beyond = (queries < extent[0]) | (queries > extent[1])
    outside = beyond[:, counted & ~category].any(axis=1)
    unseen = (queries[:, counted & category] < 0).any(axis=1)
    unanswered = np.isnan(answers).any(axis=1)
    missing = np.isnan(queries[:, counted]).any(axis=1)
    far = unanswered & ~missing

    status = np.full(len(queries), "ok", dtype="U7")
    status[outside] = "outside"
    status[unseen] = "unseen"
    status[far] = "outside"
    status[missing] = "missing"
    found = (
        missing & unanswered,
        missing & ~unanswered,
        far,
        unseen & ~unanswered,
        outside & ~unanswered,
    )
    counts = {kind: int(rows.sum()) for kind, rows in zip(_TROUBLES, found, strict=False)}
    return Checked(status, +Counter(counts))


def query_notices(troubles: Mapping[str, int]) -> list[str]:
    """A line for each kind of trouble. Add up the `troubles` of batches to report a stream once."""
    return [
        text.format(count(number, "query", "queries"))
        for kind, text in _TROUBLES.items()
        if (number := troubles.get(kind))
    ]


def widened_at_unseen_levels(
    fits: Fits, memory: Rows, predictor: Predictor, queries: Floats, level: float
) -> Fits:
    """A new level may lie as far from the prediction as the known ones do, so add their scatter."""
    if fits.margin is None or fits.mean_margin is None:
        return fits
    if not (unseen := (queries < 0) & memory.categorical & np.array(predictor.needed, bool)).any():
        return fits
    squared = np.zeros(fits.mean.shape)
    for column in np.flatnonzero(unseen.any(axis=0)):
        known = np.unique(memory.x[memory.x[:, column] >= 0, column])
        known = np.random.default_rng(0).permutation(known)[:_LEVELS_TRIED]
        freedom = max(len(known) - 1, 1)
        # As in Student's interval for one more draw.
        weight = t_multiple(freedom, level) ** 2 * (1 + 1 / max(len(known), 1)) / freedom
        rows = unseen[:, column]
        trial = queries[rows]
        for code in known:
            trial[:, column] = code
            at_level = predictor.predict(memory, trial).mean
            squared[rows] += weight * (at_level - fits.mean[rows]) ** 2
    extra = np.sqrt(squared)
    return fits._replace(
        margin=np.hypot(fits.margin, extra), mean_margin=np.hypot(fits.mean_margin, extra)
    )
