"""The columns that members see: the inputs with their gaps filled, then some derived from them.

An input that is often missing gets a `GapFlag`, as a gap may itself say something. A date offers
its season, hour and weekday, which go on repeating after the last row. A `Difference` or a `Ratio`
of two inputs is there if the search found it to help.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from itertools import groupby
from typing import Any, ClassVar

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.committee.gaps import Imputer
from gmbl.committee.parts import Part, require
from gmbl.data.schema import Input, Schema

DAY = 86_400.0
YEAR = 365.2425 * DAY

_FEWEST_GAPS, _LEAST_SHARE = 4, 0.005  # that deserve a flag
_FEWEST_CYCLES = 1.5


@dataclass(frozen=True)
class Derived(Part, ABC):
    input: int

    @property
    def sources(self) -> tuple[int, ...]:
        return (self.input,)

    @abstractmethod
    def values(self, given: Floats, filled: Floats) -> Floats:
        """From all inputs as they were given, and with their gaps filled."""

    def column(self, source: Input) -> Input:
        return Input(source.name, low=-1.0, high=1.0)

    def check(self, schema: Schema) -> None:
        require(all(0 <= index < len(schema.inputs) for index in self.sources), "input")


@dataclass(frozen=True)
class GapFlag(Derived):
    """1 where the input is missing. A category is then at no level, in place of a likely one."""

    kind = "gap flag"

    def values(self, given: Floats, filled: Floats) -> Floats:
        return np.isnan(given[:, self.input]) * 1.0

    def column(self, source: Input) -> Input:
        return Input(source.name, "category", 0.0, 1.0, ("known", "missing"))


@dataclass(frozen=True)
class Cycle(Derived):
    """cos(2π (input / period - phase))"""

    kind = "cycle"
    period: float
    phase: float = 0.0

    def values(self, given: Floats, filled: Floats) -> Floats:
        turns = filled[:, self.input] % self.period / self.period
        return np.cos(2 * np.pi * (turns - self.phase)).round(9)

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(self.period > 0, "period")


@dataclass(frozen=True)
class Weekday(Derived):
    kind = "weekday"

    def values(self, given: Floats, filled: Floats) -> Floats:
        return (filled[:, self.input] // DAY + 3) % 7  # 1970 began on a Thursday

    def column(self, source: Input) -> Input:
        days = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
        return Input(source.name, "category", 0.0, 6.0, days)


@dataclass(frozen=True)
class Difference(Derived):
    """input - other, squeezed between -1 and 1, so that no extreme value upsets a fit.

    It is nearly straight within a `scale` of the `centre`.
    """

    kind = "difference"
    sign: ClassVar[str] = "-"
    other: int
    centre: float = 0.0
    scale: float = 1.0

    @property
    def sources(self) -> tuple[int, ...]:
        return self.input, self.other

    @staticmethod
    def combine(a: Floats, b: Floats) -> Floats:
        return a / 2 - b / 2  # the whole may overflow

    def values(self, given: Floats, filled: Floats) -> Floats:
        combined = self.combine(filled[:, self.input], filled[:, self.other])
        return np.arctan2(combined - self.centre, self.scale) * (2 / np.pi)

    def describe(self, names: Sequence[str]) -> str:
        return f"{names[self.input]} {self.sign} {names[self.other]}"

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(self.scale > 0, "scale")


@dataclass(frozen=True)
class Ratio(Difference):
    """input / other, where 0 / 0 is 0."""

    kind = "ratio"
    sign = "/"

    @staticmethod
    def combine(a: Floats, b: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.where(a == 0, 0.0, a / b)


def derived_for(x: Floats, inputs: tuple[Input, ...], usable: list[int]) -> tuple[Derived, ...]:
    """The columns that these rows could put to use."""
    derived: list[Derived] = []
    for index in usable:
        gaps = np.isnan(x[:, index])
        if gaps.sum() >= max(_FEWEST_GAPS, _LEAST_SHARE * len(x)):
            derived.append(GapFlag(index))
        if inputs[index].kind == "date":
            dates, span = x[~gaps, index], inputs[index].high - inputs[index].low
            for period, unit in ((YEAR, 30 * DAY), (DAY, 3_600.0)):
                if span > _FEWEST_CYCLES * period and len(np.unique(dates % period // unit)) > 2:
                    derived += [Cycle(index, period), Cycle(index, period, 0.25)]
            if span > 21 * DAY and len(np.unique(dates // DAY % 7)) > 2:
                derived.append(Weekday(index))
    return tuple(derived)


def widened_schema(schema: Schema, derived: tuple[Derived, ...]) -> Schema:
    more = tuple(each.column(schema.inputs[each.input]) for each in derived)
    return replace(schema, inputs=schema.inputs + more)


def _stacked(alike: list[Derived]) -> Derived:
    """One whose settings are arrays, so that it gives all their columns at once."""
    settings: Any = map(np.array, zip(*map(astuple, alike), strict=True))
    return type(alike[0])(*settings)


class Encoder:
    """From rows or queries to columns. Gaps are filled by how the rows `x` go together."""

    def __init__(
        self, x: Floats, inputs: tuple[Input, ...], used: list[int], derived: tuple[Derived, ...]
    ) -> None:
        self._x, self._inputs, self.used = x, inputs, used
        self._derived = [_stacked(list(alike)) for _, alike in groupby(derived, type)]
        self._flagged = np.zeros(len(inputs), bool)
        self._flagged[[each.input for each in derived if isinstance(each, GapFlag)]] = True
        self._levelless = self._flagged & [column.kind == "category" for column in inputs]
        self._imputer: Imputer | None = None
        self._lock = threading.Lock()

    def has_gaps(self, x: Floats, unflagged: bool = False) -> Bools:
        """For each row. Members have not learned what an `unflagged` gap means."""
        columns = [index for index in self.used if not (unflagged and self._flagged[index])]
        return np.asarray(np.isnan(x)[:, columns].any(axis=1))

    def encode(self, x: Floats, filled: Floats | None = None) -> Floats:
        """`x` itself if there is nothing to do. Unused inputs keep their gaps."""
        filled = self.filled(x) if filled is None else filled
        more = [each.values(x, filled) for each in self._derived]
        return np.concatenate([filled, *more], axis=1) if more else filled

    def filled(self, x: Floats) -> Floats:
        if not self.has_gaps(x).any():
            return x
        return np.where(np.isnan(x) & self._levelless, -1.0, self._learned().likeliest(x))

    def draws(self, x: Floats, count: int, unflagged: bool = False) -> Floats:
        """(draws, rows, columns): as if the gaps, or only the `unflagged` ones, were measured."""
        kept = np.isnan(x) & self._flagged & unflagged
        drawn = self._learned().plausible(x, count)
        likeliest = self.filled(x)
        given, filled = (np.concatenate(np.where(kept, each, drawn)) for each in (x, likeliest))
        return self.encode(given, filled).reshape(count, len(x), -1)

    def _learned(self) -> Imputer:
        with self._lock:
            if self._imputer is None:
                self._imputer = Imputer(self._x, self._inputs, self.used)
            return self._imputer
