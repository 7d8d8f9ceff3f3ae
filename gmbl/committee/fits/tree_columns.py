"""The columns that trees split: the inputs, and further views of some of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Floats
from gmbl.committee.parts import Part, require
from gmbl.data.schema import Schema

_PRIOR_ROWS, _MEAN_FOLDS = 5.0, 7
_GAP = -1e300


@dataclass(frozen=True)
class ExtraColumn(Part, ABC):
    """A further view of an input, for trees to split."""

    input: int

    @abstractmethod
    def learn(
        self, x: Floats, y: Floats, weight: Floats
    ) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Its values at these rows, and how to find them at queries."""


@dataclass(frozen=True)
class WithGaps(ExtraColumn):
    """The input, but lowest of all where the column `flag` marks a gap. Filled values would blur
    a sharp threshold."""

    kind = "with gaps"
    flag: int

    def learn(
        self, x: Floats, y: Floats, weight: Floats
    ) -> tuple[Floats, Callable[[Floats], Floats]]:
        def values(x: Floats) -> Floats:
            return np.where(x[:, self.flag], _GAP, x[:, self.input])

        return values(x), values

    def check(self, schema: Schema) -> None:
        require(0 <= self.input < self.flag < len(schema.inputs), "flag")


@dataclass(frozen=True)
class TargetEncoding(ExtraColumn):
    """How far a target lies from its overall mean at the input's level. A stored row is placed by
    other rows, or the trees would learn to trust a rare level's own noise."""

    kind = "level means"
    target: int = 0

    def learn(
        self, x: Floats, y: Floats, weight: Floats
    ) -> tuple[Floats, Callable[[Floats], Floats]]:
        # The first code is for no level, and the last for all that these rows lack.
        codes, folds = x[:, self.input].astype(np.int64) + 1, np.arange(len(x)) % _MEAN_FOLDS
        deviations = y[:, self.target] - np.average(y[:, self.target], weights=weight)
        sums, counts = np.zeros((2, codes.max() + 2, _MEAN_FOLDS))
        np.add.at(sums, (codes, folds), weight * deviations * (codes > 0))
        np.add.at(counts, (codes, folds), weight)
        whole, rows = sums.sum(axis=1), counts.sum(axis=1) + _PRIOR_ROWS
        stored = (whole[codes] - sums[codes, folds]) / (rows[codes] - counts[codes, folds])
        means = whole / rows
        return stored, lambda x: means.take(x[:, self.input].astype(int) + 1, mode="clip")

    def check(self, schema: Schema) -> None:
        require(0 <= self.input < len(schema.inputs) and schema.inputs[self.input].levels, "input")
        require(0 <= self.target < sum(y.width for y in schema.outputs), "target")


@dataclass(frozen=True)
class LevelCounts(ExtraColumn):
    """How many other rows have the input's level, as common and rare levels often differ."""

    kind = "level counts"

    def learn(
        self, x: Floats, y: Floats, weight: Floats
    ) -> tuple[Floats, Callable[[Floats], Floats]]:
        codes = x[:, self.input].astype(np.int64) + 1
        shares = np.append(np.bincount(codes), 0) / len(x)
        stored = shares[codes] - 1 / len(x)
        return stored, lambda x: shares.take(x[:, self.input].astype(int) + 1, mode="clip")

    def check(self, schema: Schema) -> None:
        require(0 <= self.input < len(schema.inputs) and schema.inputs[self.input].levels, "input")


def with_extras(
    extras: Sequence[ExtraColumn], x: Floats, y: Floats, weight: Floats
) -> tuple[Floats, Callable[[Floats], Floats]]:
    """The rows with their extra columns, as (columns, rows), and how to make those of queries."""
    learned = [extra.learn(x, y, weight) for extra in extras]

    def joined(x: Floats, more: Sequence[Floats]) -> Floats:
        return np.ascontiguousarray(np.concatenate([x.T, more]) if more else x.T)

    stored = joined(x, [values for values, _ in learned])
    return stored, lambda x: joined(x, [find(x) for _, find in learned])
