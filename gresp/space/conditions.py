"""Statements about a setting, such as `solvent = BuCN and temp > 105`, as trees of comparisons.

A category is compared by the index of its level. A factor that does not apply is NaN, and every
comparison with it is false.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gmbl.arrays import Bools, Floats

Columns = Mapping[str, Floats]  # settings, by factor

_ROUNDING = 1e-12
# The signs of (left side - right side) at which each relation holds.
RELATIONS = {"<": (-1,), "<=": (-1, 0), "=": (0,), "!=": (-1, 1), ">=": (0, 1), ">": (1,)}


@dataclass(frozen=True)
class Comparison:
    """The sum of weight times factor, compared with `limit`."""

    weights: Mapping[str, float]
    relation: str
    limit: float

    def holds(self, columns: Columns) -> Bools:
        terms = np.array([weight * columns[name] for name, weight in self.weights.items()])
        gaps = terms.sum(axis=0) - self.limit
        signs = np.sign(gaps) * (np.abs(gaps) > _ROUNDING * np.abs(terms).sum(axis=0))
        return (signs[:, None] == RELATIONS[self.relation]).any(axis=1)

    def comparisons(self) -> Iterator["Comparison"]:
        yield self


@dataclass(frozen=True)
class Combination:
    """All of its parts hold, any of them, or none."""

    kind: Literal["all", "any", "none"]
    parts: tuple["Condition", ...]

    def holds(self, columns: Columns) -> Bools:
        each = np.array([part.holds(columns) for part in self.parts])
        holding = each.sum(axis=0)
        return holding == len(each) if self.kind == "all" else (holding > 0) == (self.kind == "any")

    def comparisons(self) -> Iterator[Comparison]:
        for part in self.parts:
            yield from part.comparisons()


Condition = Comparison | Combination


def names_in(condition: Condition) -> set[str]:
    return {name for comparison in condition.comparisons() for name in comparison.weights}
