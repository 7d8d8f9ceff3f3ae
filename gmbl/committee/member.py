"""A member of a committee, and what every kind of fit has to offer.

    prediction = transform.inverse(fit(features(x), transform.forward(y)))

A `Fit` is settings alone, with its feature map among them. `Fit.on(schema)` gives a `Fitted`,
which holds whatever is worked out from the rows, and takes in rows that are added.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from gmbl.arrays import Bools, Floats, Growing, Ints
from gmbl.committee.parts import Part, require
from gmbl.committee.transforms import Transform
from gmbl.data.schema import Schema
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.runtime.workers import checkpoint, one_blas_thread

PROBES = 64
Solution = TypeVar("Solution")

# How far past the outputs' range a prediction may lie, in widths of that range: inside the
# inputs' ranges, and for each range's width that a query is outside them.
_OVERSHOOT, _OVERSHOOT_OUTSIDE = 0.5, 10.0
_REFITS = 5
_LOOPS, _LARGE, _LATE_SHARE, _MOST_JOINING = 3, 5_000, 0.1, 100


class Queries(NamedTuple):
    """Free points, or the stored `rows`, each of which is predicted under the `exclusion`."""

    x: Floats
    rows: Ints | None = None
    exclusion: Exclusion = Exclusion()
    compiled: bool = False  # the whole job is large enough to repay loading numba
    refits: bool = True  # without them, a `Refitted` leaves nothing out
    job_size: int = 0  # how many queries these are a part of

    def part(self, which: slice | Ints | Bools) -> "Queries":
        return self._replace(x=self.x[which], rows=None if self.rows is None else self.rows[which])


class Fitted(ABC):
    """Safe for several threads to predict with, while none extends it."""

    @abstractmethod
    def extend(self, x: Floats, targets: Floats, weight: Floats, compiled: bool = False) -> None:
        """Catch up with these rows, which begin with those that it knows. A usual weight is 1."""

    @abstractmethod
    def predict(self, queries: Queries) -> Floats:
        """(queries, targets); NaN where no row is left to learn from."""

    def predict_and_probe(self, queries: Queries) -> tuple[Floats, Floats | None]:
        """For free points, also (queries, PROBES): the predictions if the targets were `probes`.

        Their mean square is the variance that unit noise gives a prediction (Hutchinson, 1989).
        They can be added up over members and differenced between queries. None if it cannot tell.
        """
        return self.predict(queries), None


class Fit(Part, ABC):
    numpy_slowdown: ClassVar[float] = 0.0  # over its compiled kernels, if it has any
    least_step: ClassVar[float] = 0.0  # of a gradient's differences, as a share of a range

    @property
    @abstractmethod
    def inputs(self) -> set[int]: ...

    @abstractmethod
    def on(self, schema: Schema) -> Fitted:
        """Ready for rows of these inputs and outputs."""

    @abstractmethod
    def describe(self) -> str:
        """A few plain words."""

    @abstractmethod
    def seconds(self, rows: int, queries: int, targets: int) -> float:
        """A rough cost on one core of taking in the rows, and of answering the queries."""

    @property
    def follows_shifts(self) -> bool:
        """Whether adding a constant to numeric targets only adds it to the predictions."""
        return True

    @property
    def has_seen_outputs(self) -> bool:
        """Whether its settings are so many that they remember rows, and flatter leave-one-out."""
        return False


class Refitted(Fitted, Generic[Solution]):
    """For a fit with no shortcut to leaving a row out. It is solved again without a fifth of the
    rows at a time, or in time order without all from the start of a block.

    In a running loop, single rows only `join` the solution, until they are a tenth of all.
    """

    def __init__(self) -> None:
        self.known: Solution | None = None  # for all rows, once it has been needed
        self._left_out: dict[tuple[int, bool], tuple[Ints | None, Solution]] = {}
        self._lock = threading.Lock()
        self._rows = self._solved = self._solutions = 0  # that it has, had then, and has found

    @abstractmethod
    def join(self, solution: Solution, row: int, compiled: bool) -> None:
        """Move it toward a new row, about as far as solving anew would."""

    @abstractmethod
    def solve(self, rows: Ints | slice, compiled: bool) -> Solution: ...

    @abstractmethod
    def evaluate(self, solution: Solution, queries: Queries) -> Floats: ...

    def extend(self, x: Floats, targets: Floats, weight: Floats, compiled: bool = False) -> None:
        new, self._rows = range(self._rows, len(x)), len(x)
        self.x, self.targets, self.weight, self._left_out = x, targets, weight, {}
        is_costly = self._solutions >= _LOOPS or len(x) > _LARGE
        is_few = len(x) < (1 + _LATE_SHARE) * self._solved and len(new) <= _MOST_JOINING
        if self.known is not None and is_costly and is_few:
            for row in new:
                self.join(self.known, row, compiled)
        else:
            self.known = None

    def solution(self, compiled: bool) -> Solution:
        if self.known is None:
            with self._lock, one_blas_thread():
                if self.known is None:
                    self._solved, self._solutions = len(self.x), self._solutions + 1
                    self.known = self.solve(slice(None), compiled)
        return self.known

    def predict(self, queries: Queries) -> Floats:
        if queries.rows is None or not queries.refits:
            return self.evaluate(self.solution(queries.compiled), queries)
        fitted = np.full((len(queries.x), self.targets.shape[1]), np.nan)
        groups, ordered = queries.exclusion
        for fold, asking, rows in self._folds(queries.rows, queries.exclusion):
            checkpoint()
            with self._lock:
                solved = self._left_out.get((fold, ordered))
                if solved is None or solved[0] is not groups:
                    solved = groups, self.solve(rows, queries.compiled)
                    self._left_out[fold, ordered] = solved
            fitted[asking] = self.evaluate(solved[1], queries.part(asking))
        return fitted

    def _folds(self, rows: Ints, exclusion: Exclusion) -> Iterator[tuple[int, Bools, Ints]]:
        """Each fold that is asked for, the queries in it, and the rows that they all may know."""
        everything = np.arange(len(self.x))
        labels = exclusion.labels(everything)
        if exclusion.ordered:  # the first blocks are short, as they have little to learn from
            starts = np.ceil(np.linspace(0, 1, 2 * _REFITS + 2)[1:-1] ** 1.5 * len(labels))
            folds = np.searchsorted(starts, everything, "right")
        else:
            folds = labels % _REFITS
        for fold in np.unique(folds[rows]).tolist():
            known = folds < fold if exclusion.ordered else folds != fold
            if exclusion.ordered and exclusion.groups is not None:
                known &= ~np.isin(labels, labels[folds == fold])
            if known.any():
                yield fold, folds[rows] == fold, np.flatnonzero(known)


@dataclass(frozen=True)
class Member(Part):
    kind = "member"
    fit: Fit
    weight: float = 1.0  # its share of the blend
    transform: Transform = Transform()  # noqa: RUF009

    def describe(self) -> str:
        return self.fit.describe() + self.transform.describe()

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(self.weight >= 0, "weight")


class FittedMember:
    """A member at work on rows. Its predictions are kept near the range of their outputs."""

    def __init__(self, member: Member, schema: Schema) -> None:
        self.member, self.fitted = member, member.fit.on(schema)
        numbers = [
            (index, column.low, column.high)
            for index in sorted(member.fit.inputs)
            if (column := schema.inputs[index]).kind != "category" and column.high > column.low
        ]
        self._columns, self._ranges = [each[0] for each in numbers], np.array(numbers).T[1:] / 2
        self._is_number = np.array([not y.classes for y in schema.outputs for _ in range(y.width)])
        self._targets = Growing(np.empty((0, len(self._is_number))))
        self._low, self._high = np.outer([np.inf, -np.inf], np.ones(len(self._is_number)))

    def extend(
        self, x: Floats, y: Floats, weight: Floats, compiled: bool = False
    ) -> "FittedMember":
        forward, old = self.member.transform.forward, len(self._targets.array)
        if not old:  # Fitting differences from one row keeps the digits of outputs far from 0.
            self._origin = forward(y[:1]) * (self._is_number & self.member.fit.follows_shifts)
        if len(new := y[old:]):
            if not old or (new < self._low).any() or (new > self._high).any():
                self._low = np.minimum(self._low, new.min(axis=0))
                self._high = np.maximum(self._high, new.max(axis=0))
                self.limits = self._limits(np.zeros(1))
            targets = self._targets.append(forward(new) - self._origin)
            self.fitted.extend(x, targets, weight, compiled)
        return self

    def vote(self, queries: Queries) -> Floats:
        """Before it is held to its `limits`, which are for queries within the inputs' ranges."""
        return self.member.transform.inverse(self.fitted.predict(queries) + self._origin)

    def predict(self, queries: Queries) -> Floats:
        return self._limited(self.vote(queries), queries.x)

    def probed(self, queries: Queries, with_probes: bool) -> tuple[Floats, Floats | None]:
        if not with_probes:
            return self.predict(queries), None
        fitted, probed = self.fitted.predict_and_probe(queries)
        return self._limited(
            self.member.transform.inverse(fitted + self._origin), queries.x
        ), probed

    def _limited(self, votes: Floats, x: Floats) -> Floats:
        low, high = self.limits
        if self._columns:
            half, (least, most) = x[:, self._columns] / 2, self._ranges
            outside = (np.maximum(least - half, half - most).clip(0) / (most - least)).sum(axis=1)
            low, high = self._limits(outside) if outside.any() else self.limits
        return np.minimum(np.maximum(votes, low), high)

    def _limits(self, outside: Floats) -> tuple[Floats, Floats]:
        slack = (_OVERSHOOT + _OVERSHOOT_OUTSIDE * outside)[:, None] * (self._high - self._low)
        slack = np.where(self._is_number | (slack > 0), slack, np.inf)  # a class with no rows
        return self._low - slack, self._high + slack


def probes(rows: Ints, weight: Floats) -> Floats:
    """Noise for each row: the 64 bits of its SplitMix64 hash as signs, over its weight's root."""
    bits = (rows + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    signs = np.unpackbits(bits[..., None].view(np.uint8), axis=-1) * np.float32(2) - np.float32(1)
    return signs / np.sqrt(weight[rows], dtype=np.float32)[..., None]
