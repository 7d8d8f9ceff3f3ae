"""Surfaces that amend another one along single factors."""

from collections.abc import Mapping
from copy import copy
from typing import Self

import numpy as np

from gmbl.arrays import Floats
from gresp.surfaces.observations import Observations
from gresp.surfaces.surface import Surface


class _Amended(Surface):
    def __init__(self, surface: Surface) -> None:
        self._inner, self.name, self.noise = surface, surface.name, surface.noise
        self.checked_rows, self.left_out = surface.checked_rows, surface.left_out
        self.degrees_of_freedom = surface.degrees_of_freedom
        self.overconfidence = surface.overconfidence

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        return self.mean(points), self._inner.predict(points)[1]

    def covariance(self, first: Floats, second: Floats) -> Floats:
        return self._inner.covariance(first, second)

    def with_pending(self, points: Floats) -> Self:
        later = copy(self)
        later._inner = self._inner.with_pending(points)
        return later


class Straightened(_Amended):
    """Two settings of a factor show no curvature, so between and beyond them the mean is a line.

    Kriging would bend it toward the overall mean, and might put a peak between two good corners.
    Each factor's bulge over its line is taken out. How sure the mean is stays as it was.
    """

    def __init__(self, surface: Surface, ends: Mapping[int, Floats]) -> None:
        super().__init__(surface)
        self._ends = ends

    def mean(self, points: Floats) -> Floats:
        bent = self._inner.mean(points)
        mean = bent.copy()
        for column, ends in self._ends.items():
            share = (points[:, column] - ends[0]) / (ends[1] - ends[0])
            if len(rows := np.flatnonzero(share * (1 - share))):
                moved = np.tile(points[rows], (2, 1))
                moved[:, column] = ends.repeat(len(rows))
                low, high = self._inner.mean(moved).reshape(2, -1)
                mean[rows] += low + share[rows] * (high - low) - bent[rows]
        return mean


def two_valued(runs: Observations) -> dict[int, Floats]:
    """By column, the two values of each numeric factor that the runs have only at two."""
    values = {i: np.unique(runs.points[:, i].round(9)) for i in range(len(runs.factors))}
    numbers = (i for i, factor in enumerate(runs.factors) if not factor.categorical)
    return {i: values[i] for i in numbers if len(values[i]) == 2 and runs.factors[i].count != 2}
