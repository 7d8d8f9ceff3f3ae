"""What every kind of model can do with the rows, and what it returns."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.schema import Schema
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows

_FOLDS = 8


class Fits(NamedTuple):
    """One row a query, in the data's own units. A query with no answer is NaN throughout.

    Margins are half-widths of intervals at the level that was asked for. Parts that were not
    asked for are None.
    """

    mean: Floats  # (queries, outputs)
    margin: Floats | None = None  # for a new observation
    mean_margin: Floats | None = None  # for the mean response
    noise: Floats | None = None  # the local deviation of an observation
    slope: Floats | None = None  # (queries, inputs, outputs); 0 if unused or categorical
    slope_margin: Floats | None = None
    skew: Floats | None = None  # a new observation's interval goes margin x skew up, / skew down

    @property
    def reaches(self) -> Floats:
        """(2, queries, outputs): how far that interval goes down, and up."""
        assert self.margin is not None
        skew = 1.0 if self.skew is None else self.skew
        return np.array([self.margin / skew, self.margin * skew])


class Nearby(NamedTuple):
    """(queries, count) each, nearest first. A query without an answer has -1 and NaN."""

    rows: Ints
    distances: Floats
    masses: Floats


class Predictor(ABC):
    """A way to predict from rows: a gmstring or a committee. It holds settings, and never changes.

    Queries are like `Rows.x`. One that cannot be answered gets NaN.
    """

    @property
    @abstractmethod
    def used(self) -> tuple[bool, ...]:
        """For each input, whether it counts."""

    @property
    def needed(self) -> tuple[bool, ...]:
        """For each input, whether queries must have it. A group need not be named."""
        return self.used

    def vouched_for(self, memory: Rows, queries: Floats) -> tuple[Floats, int]:
        """The queries as their status judges them: with a stored value in place of one that is
        expected to be new, as a forecast's time is. Also how many are from new groups."""
        return queries, 0

    @property
    def ordered(self) -> bool:
        """Whether it always leaves out later rows."""
        return False

    @property
    def has_seen_outputs(self) -> bool:
        """Whether its settings are so many that they remember rows, and flatter leave-one-out."""
        return False

    def bounds(self, memory: Rows) -> Floats:
        """(2, columns): the least and the greatest value that it would predict."""
        return np.outer([-np.inf, np.inf], np.ones(memory.y.shape[1]))

    def ignored(self, memory: Rows) -> Ints:
        """The rows that it takes for errors, and gives no weight."""
        return np.empty(0, np.int64)

    def ignored_outputs(self, memory: Rows) -> Bools:
        """(rows, outputs): the same, for each output."""
        marks = np.zeros((len(memory), len(memory.outputs)), bool)
        marks[self.ignored(memory)] = True
        return marks

    def with_ignored(self, schema: Schema, x: Floats, y: Floats, marks: Bools) -> Self:
        """The same model for other rows, which count as screened, with these `ignored_outputs`."""
        return self

    def for_inputs(self, memory: Rows, x: Floats) -> Self:
        """The same model, for these rows once their unused inputs are as in `x`."""
        return self.with_ignored(memory.schema, x, memory.y, self.ignored_outputs(memory))

    @abstractmethod
    def predict(
        self, memory: Rows, queries: Floats, level: float | None = None, gradient: bool = False
    ) -> Fits:
        """With intervals if a `level` such as 0.95 is given."""

    @abstractmethod
    def leave_out(self, memory: Rows, rows: Ints, exclusion: Exclusion) -> Floats:
        """Each of `rows`, as a refit without its excluded rows predicts it; NaN if none is left."""

    def intervals_left_out(
        self, memory: Rows, rows: Ints, exclusion: Exclusion, level: float
    ) -> Floats:
        """(2, rows, columns): how far down and up intervals reach that do not know these rows.

        Here some of the rows at a time are left out with their groups, and asked as queries.
        """
        labels = exclusion.labels(np.arange(len(memory)))
        asked, places = np.unique(labels[rows], return_inverse=True)
        folds = min(math.ceil(_FOLDS * np.isin(labels, asked).mean()), len(asked))
        reaches = np.full((2, len(rows), memory.y.shape[1]), np.nan)
        for fold in range(folds):
            if len(known := np.flatnonzero(~np.isin(labels, asked[fold::folds]))):
                own = places % folds == fold
                reaches[:, own] = self.predict(
                    memory.take(known), memory.x[rows[own]], level
                ).reaches
        return reaches

    @property
    def group_inputs(self) -> tuple[int, ...]:
        """Those that tell groups or series apart."""
        return ()

    @property
    def time_inputs(self) -> tuple[int, ...]:
        """Those that tell the time of a series."""
        return ()

    def time_order(self, memory: Rows) -> Ints | None:
        """The rows from the earliest to the latest, if that may not be their own order."""
        return None

    @abstractmethod
    def neighbors(self, memory: Rows, queries: Floats, count: int) -> Nearby:
        """`count` is at most the number of rows."""

    @abstractmethod
    def seconds_per_query(self, memory: Rows) -> float:
        """A rough cost on one core. Work is planned by it, so that no plan depends on a clock."""

    @abstractmethod
    def explain(self, schema: Schema) -> list[str]:
        """In plain words, a line at a time."""

    @abstractmethod
    def summary(self) -> str:
        """In a phrase."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """The `model` entry of a model file."""
