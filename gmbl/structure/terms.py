"""The terms of a mixed model: how rows of one group covary, and what all series share.

A new term is one class here, and its line among the candidates of the search.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.parts import Part, require
from gmbl.data.schema import Schema

TIME = -1  # the column after the inputs, in periods
_PAST_KNOTS, _FUTURE_KNOTS = 32, 10
_HARMONICS = 6


@dataclass(frozen=True)
class Term(Part, ABC):
    """A random function of one input, of which each group has its own draw."""

    words: ClassVar[str]
    input: int = TIME
    reach: float = 1.0  # in that input's units
    variance: float = 1.0
    along: "Term | None" = None  # multiplies it, as for a curve of its own at each site of a wafer

    @property
    def inputs(self) -> set[int]:
        return {self.input} | self.along.inputs if self.along else {self.input}

    def between(self, a: Floats, b: Floats) -> Floats:
        """The correlations of rows of columns, which broadcast."""
        own = self.correlation(a[..., self.input], b[..., self.input])
        return own * self.along.between(a, b) if self.along else own

    @abstractmethod
    def correlation(self, a: Floats, b: Floats) -> Floats:
        """Between values of the input, which broadcast. Along `TIME` only their distance counts."""

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(TIME <= self.input < len(schema.inputs), "input")
        require(self.reach > 0 and self.variance >= 0, "variance")


@dataclass(frozen=True)
class Level(Term):
    kind, words = "level", "a level"

    def correlation(self, a: Floats, b: Floats) -> Floats:
        return np.ones_like(a - b)


@dataclass(frozen=True)
class Cell(Term):
    """A level for each value of the input, such as a worker's on each machine."""

    kind, words = "cell", "effects of categories"

    def correlation(self, a: Floats, b: Floats) -> Floats:
        return (a == b) * 1.0


@dataclass(frozen=True)
class Slope(Term):
    """Lines that fan out from a `pivot`. Several pivots let slopes go with levels."""

    kind, words = "slope", "slopes"
    pivot: float = 0.0

    def correlation(self, a: Floats, b: Floats) -> Floats:
        return (a - self.pivot) / self.reach * ((b - self.pivot) / self.reach)


@dataclass(frozen=True)
class Wander(Term):
    """A random walk that is drawn back to 0 over its `reach` (Ornstein and Uhlenbeck's)."""

    kind, words = "wander", "a wandering level"

    def correlation(self, a: Floats, b: Floats) -> Floats:
        return np.exp(-abs(a - b) / self.reach)


@dataclass(frozen=True)
class Drift(Term):
    """A smooth curve, whose slope wanders and is forgotten over `damping`: a damped trend."""

    kind, words = "drift", "a wandering slope"
    damping: float = 0.5

    def correlation(self, a: Floats, b: Floats) -> Floats:
        lag, slow, fast = abs(a - b), self.reach, self.damping
        return (slow * np.exp(-lag / slow) - fast * np.exp(-lag / fast)) / (slow - fast)

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(0 < self.damping < self.reach, "damping")


@dataclass(frozen=True)
class Season(Term):
    """A pattern that repeats after `length`, and wanders. Phases within `width` are alike."""

    kind, words = "season", "a wandering season"
    length: float = 12.0
    width: float = 1.0

    def correlation(self, a: Floats, b: Floats) -> Floats:
        apart = np.sin(np.pi * (a - b) / self.length) * self.length / (np.pi * self.width)
        return np.exp(-(apart**2) / 2 - abs(a - b) / self.reach)

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(self.length > 0 and self.width > 0, "length")


@dataclass(frozen=True)
class Shared(Part):
    """Regression terms in time, for all series alike: a line and the waves of each season.

    With a `spacing` of knots there are also steps, and bends that fade over `damping`. They make
    up a common wandering level and a common damped trend.
    """

    kind = "shared"
    origin: float
    span: float
    seasons: tuple[float, ...] = ()
    line: bool = True
    spacing: float = 0.0
    damping: float = 1.0

    @property
    def families(self) -> int:
        """Of terms that share a variance."""
        return len(self.words)

    @property
    def words(self) -> tuple[str, ...]:
        """For each family."""
        return "a line", *["common moves"] * 2, *["a season"] * 2 * len(self.seasons)

    def last_knot(self, latest: float) -> float:
        return latest // self.spacing if self.spacing else 0.0

    def terms(self, times: Floats, last_knot: float) -> tuple[Floats, Ints]:
        """(rows, terms), and the family of each."""
        times = times[:, None]
        knots = np.arange(-_PAST_KNOTS, _FUTURE_KNOTS) if self.spacing else np.empty(0)
        since = np.maximum(times - (last_knot + knots) * self.spacing, 0.0)
        families = [
            (times - self.origin) / self.span if self.line else times[:, :0],
            np.minimum(since, self.spacing) / (self.spacing * _PAST_KNOTS**0.5 or 1.0),
            -np.expm1(-since / self.damping) / _PAST_KNOTS**0.5,
        ]
        for length in self.seasons:
            harmonics = np.arange(1, min(length // 2, _HARMONICS) + 1)
            waves = np.exp(2j * np.pi * (times % length / length) * harmonics)
            families += [waves[:, :1].copy().view(float), waves[:, 1:].copy().view(float)]
        widths = [family.shape[1] for family in families]
        return np.hstack(families), np.repeat(np.arange(len(families)), widths)

    def check(self, schema: Schema) -> None:
        require(min(self.span, self.damping, *self.seasons) > 0 and self.spacing >= 0, "span")
