"""A blend: how some members' predictions of some outputs become one.

    numbers   the weighted mean
    positive  the weighted geometric mean, times a factor that makes it a mean
    classes   probabilities in proportion to exp(offset) x product of (member's p)^(power x weight)

The last is logarithmic pooling (Genest and Zidek, 1986). With its power and offsets fitted to
held rows, it also calibrates the probabilities.
"""

import math
from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Floats
from gmbl.committee.intervals import IntervalModel
from gmbl.committee.member import Member
from gmbl.committee.parts import Part, require
from gmbl.data.schema import Schema
from gmbl.family import FAMILIES, NORMAL, softmax

_MEMBER_FLOOR = 1e-4  # no one member can rule a class out
_LEAST_PROBABILITY = 1e-6


@dataclass(frozen=True)
class Pool(Part):
    """The weighted mean. Arrays of votes are (members, queries, columns)."""

    kind = "mean"

    def combine(self, votes: Floats, weights: Floats) -> Floats:
        """Members that agree give exactly their value, though weights add up to only about 1."""
        means = votes[0] + ((votes - votes[0]) * weights[:, None, None]).sum(axis=0)
        if not math.isnan(means.sum()):
            return means
        votes, weights = present(votes, weights)
        return votes[0] + ((votes - votes[0]) * weights).sum(axis=0)

    def deviation(self, votes: Floats, weights: Floats) -> Floats:
        """The ensemble standard deviation."""
        mean = Pool().combine(votes, weights)
        votes, weights = present(votes, weights)
        return np.hypot.reduce((votes - mean) * np.sqrt(weights), axis=0, initial=0.0)


@dataclass(frozen=True)
class MedianPool(Pool):
    """The mean plus the median of its errors, which is nearer to most rows if they are lopsided."""

    kind = "median pool"
    offsets: tuple[float, ...] = ()

    def combine(self, votes: Floats, weights: Floats) -> Floats:
        return super().combine(votes, weights) + self.offsets

    def check(self, schema: Schema) -> None:
        require(len(self.offsets) == sum(output.width for output in schema.outputs), "offsets")


@dataclass(frozen=True)
class GeometricPool(Pool):
    """No vote counts for less than the `floor`."""

    kind = "geometric pool"
    floor: float
    factor: float = 1.0

    def combine(self, votes: Floats, weights: Floats) -> Floats:
        return self.factor * np.exp(super().combine(np.log(np.maximum(votes, self.floor)), weights))

    def check(self, schema: Schema) -> None:
        require(self.floor > 0 and self.factor > 0, "factor")


@dataclass(frozen=True)
class LogPool(Pool):
    """A class that came after the search has the offset 0."""

    kind = "log pool"
    power: float = 1.0
    offsets: tuple[float, ...] = ()

    def combine(self, votes: Floats, weights: Floats) -> Floats:
        scores = self.power * super().combine(log_votes(votes), weights)
        scores[:, : len(self.offsets)] += self.offsets
        return _LEAST_PROBABILITY + (1 - _LEAST_PROBABILITY * scores.shape[1]) * softmax(scores)

    def check(self, schema: Schema) -> None:
        require(len(schema.outputs) == 1, "pool")
        require(len(self.offsets) <= len(schema.outputs[0].classes), "offsets")
        require(0 <= self.power < 1e6 and all(abs(each) < 1e6 for each in self.offsets), "power")


@dataclass(frozen=True)
class Blend(Part):
    """The `outputs` follow each other. `spreads` has an entry for each, None for classes."""

    kind = "blend"
    outputs: tuple[int, ...]
    members: tuple[Member, ...]
    pool: Pool = Pool()
    spreads: tuple[IntervalModel | None, ...] = ()
    family: str = NORMAL.name  # of numbers

    @property
    def weights(self) -> Floats:
        return np.array([member.weight for member in self.members])

    def check(self, schema: Schema) -> None:
        require(self.outputs, "outputs")
        require(self.family in FAMILIES, "family")
        super().check(schema.of_outputs(self.outputs))
        require(self.members and abs(self.weights.sum() - 1) < 1e-4, "weight")
        require(len(self.spreads) in (0, len(self.outputs)), "spreads")


def log_votes(votes: Floats) -> Floats:
    return np.log(np.minimum(np.maximum(votes, _MEMBER_FLOOR), 1.0))


def present(votes: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Votes with no NaN unless all are, and weights that share out those of missing votes."""
    missing = np.isnan(votes)
    if not missing.any():
        return votes, weights[:, None, None]
    shares = np.where(missing, 1e-300, weights[:, None, None] + 1e-30)
    return np.where(missing, np.fmax.reduce(votes), votes), shares / shares.sum(axis=0)
