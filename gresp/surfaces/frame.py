"""The coordinates in which surfaces are fitted."""

from dataclasses import replace

import numpy as np

from gmbl.arrays import Floats
from gmbl.errors import GmblError
from gresp.space import Factor, Space

_ROUNDING = 0.03


class Frame:
    """A number spans [0, 1] over its bounds, or over its runs if it is held. A category keeps
    its index. Recorded runs that miss an equality by rounding are moved onto it, so that the
    direction which it forbids has no spread for a fit to mistake for an effect.
    """

    def __init__(self, space: Space, runs: Floats) -> None:
        self.space = space
        for factor, values in zip(space.factors, runs.T, strict=True):
            if factor.log and (values <= 0).any():
                raise GmblError(
                    f"{factor.name} is on a log scale, but a run has it at {values.min():g}. "
                    "Correct that run or drop the log scale."
                )
        self._scales = [_scale(f, values) for f, values in zip(space.factors, runs.T, strict=True)]
        self.runs = self.points(self._without_rounding(runs))

    def points(self, settings: Floats) -> Floats:
        points = np.array(settings, float)
        for column in np.flatnonzero(~self.space.categorical):
            points[:, column] = self._scales[column].to_unit(points[:, column])
        return points

    def _without_rounding(self, runs: Floats) -> Floats:
        polytope = self.space.polytope
        if not polytope.equal.any():
            return runs
        moved = polytope.onto_equalities(runs)
        close = np.all(polytope.excess(runs)[:, polytope.equal] < _ROUNDING, axis=1)
        logs = [factor.log for factor in self.space.factors]
        return np.where((close & np.all(moved[:, logs] > 0, axis=1))[:, None], moved, runs)


def _scale(factor: Factor, values: Floats) -> Factor:
    if factor.free or factor.categorical:
        return factor
    values = np.append(values, factor.low)
    return replace(factor, low=float(values.min()), high=float(values.max()), choices=())
