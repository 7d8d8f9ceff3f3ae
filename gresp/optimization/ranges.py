"""Operating ranges: a box of settings near the optimum, anywhere in which a run is likely to pass.

The optimum itself often lies at the tip of that region, where no box fits. So the box starts at the
best setting that is well inside, and each of its sides in turn moves out by ever smaller steps
while all of it stays likely enough. A side that is stuck may go on at a smaller cost to the others.
The box is tried at its corners and at points between them.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from gmbl.arrays import Floats
from gresp.optimization.limits import Limits
from gresp.optimization.optimum import Optimum, optimize
from gresp.optimization.options import StudyOptions

_INSIDE = 4  # times fewer runs fail at the start than at the edge
_FIRST_STEP, _LAST_STEP = 0.1, 0.004  # of a factor's range
_MOST_CORNERED = 6  # factors whose corners are all tried at each step
_TRIED, _TRIED_LAST = 64, 2000
_TRADES, _TRADED = 3, 0.5  # rounds, and the share of its width that a factor tries to gain
_SHRINK = 0.9


@dataclass(frozen=True)
class OperatingRanges:
    """From `low` to `high`, which are equal for a factor that has one setting.

    `reliability` is the least in there. If it is below `wanted`, they are only the safest setting.
    `predicted` has the least and the greatest prediction of each response.
    """

    low: Floats
    high: Floats
    wanted: float
    reliability: float
    predicted: dict[str, tuple[float, float]]


def operating_ranges(optimum: Optimum, options: StudyOptions) -> OperatingRanges:
    """They are of the values that the factors really have, so tolerances have to fit within."""
    limits, surfaces = optimum.limits.without_tolerances(), optimum.surfaces
    wanted, start = limits.likely, optimum.settings
    inside = limits.demanding(1 - (1 - wanted) / _INSIDE).assurance
    if limits.reliability(start[None])[0] < inside.reliability:
        goals = optimum.goals
        start = optimize(surfaces, goals, limits.bounds, options, inside).settings
    box = _Box(limits, start, wanted)
    if limits.reliability(start[None])[0] >= wanted:
        box.grow()
    settings = box.settings(box.ends, box.thorough)
    means = {n: fit.mean(surfaces.points(settings)) for n, fit in surfaces.responses.items()}
    low, high = box.bounds(box.ends)
    return OperatingRanges(
        low,
        high,
        wanted,
        float(limits.reliability(settings).min()),
        {name: (float(each.min()), float(each.max())) for name, each in means.items()},
    )


class _Box:
    """Its `ends` are (low and high, factors) on the unit cube. Places in it are shares of those."""

    def __init__(self, limits: Limits, start: Floats, wanted: float) -> None:
        self._wanted = wanted
        self._limits, self._start, self._space = limits, start, (space := limits.surfaces.space)
        self.ranged = (
            space.free & ~space.categorical & ~space.listed & space.applies(start[None])[0]
        )
        self.ends = space.to_unit(np.array([start, start]))
        rng, size = np.random.default_rng(0), len(start)
        count = int(self.ranged.sum())
        corners = np.zeros((2**count if count <= _MOST_CORNERED else 0, size))
        if len(corners):
            corners[:, self.ranged] = list(product([0, 1], repeat=count))
        between = rng.choice([0, 0, 0.25, 0.5, 0.75, 1, 1], (_TRIED_LAST, size))
        self._quick = np.vstack([corners, self._steepest_corners(), between[:_TRIED]])
        self.thorough = np.vstack([self._quick, between[_TRIED:]])

    def bounds(self, ends: Floats) -> Floats:
        """As settings, rounded toward the start."""
        exact = self._space.from_unit(ends)
        bounds = np.array([self._start, self._start])
        for column in np.flatnonzero(self.ranged):
            factor, values = self._space.factors[column], exact[:, column]
            span = factor.high - factor.low
            size = np.minimum(values, span) if factor.log else np.full(2, span)
            digits = 10 ** (2 - np.floor(np.log10(size)))
            inner = np.array([np.ceil(values[0] * digits[0]), np.floor(values[1] * digits[1])])
            values = np.where(ends[:, column] % 1 == 0, values, inner / digits)
            low, high = factor.snap(values)
            bounds[:, column] = min(low, self._start[column]), max(high, self._start[column])
        return bounds

    def settings(self, ends: Floats, places: Floats) -> Floats:
        """One that breaks a constraint stands for the nearest that does not."""
        low, high = self.bounds(ends)
        settings, found = self._space.repair(low + places * (high - low))
        settings = np.where(self._space.free, settings, self._start)
        return np.unique(np.vstack([self._start, settings[found]]), axis=0)

    def grow(self) -> None:
        middle = self.ends.copy()
        self._push_sides()
        for _ in range(_TRADES):
            if not sum(self._trade(column) for column in np.flatnonzero(self.ranged).tolist()):
                break
            self._push_sides()
        while (
            not self._holds(self.ends, self.thorough)
            and np.abs(self.ends - middle).max() > _LAST_STEP
        ):
            self.ends = middle + _SHRINK * (self.ends - middle)

    def _holds(self, ends: Floats, places: Floats) -> bool:
        return bool(self._limits.reliability(self.settings(ends, places)).min() >= self._wanted)

    def _push_sides(self) -> None:
        share = self.ranged / max(self.ranged.sum(), 1)
        steps = np.outer([-_FIRST_STEP, _FIRST_STEP], share)
        while len(sides := np.argwhere(steps.T)):
            for column, side in sides:
                trial = self.ends.copy()
                trial[side, column] = end = np.clip(trial[side, column] + steps[side, column], 0, 1)
                if end != self.ends[side, column] and self._holds(trial, self._quick):
                    self.ends, steps[side, column] = trial, 1.5 * steps[side, column]
                else:
                    steps[side, column] /= 3
            steps[np.abs(steps) < _LAST_STEP * share] = 0

    def _trade(self, column: int) -> bool:
        """Widens this factor if it costs the others at most half as much of the volume."""
        width, centre = np.ptp(self.ends[:, column]), self.ends.mean(axis=0)
        for way in ([-1, 0], [0, 1]) if width else ():
            wider = (self.ends[:, column] + _TRADED * width * np.array(way)).clip(0, 1)
            kept = (width / np.ptp(wider)) ** (0.5 / max(self.ranged.sum() - 1, 1))
            trial = centre + kept * (self.ends - centre)
            trial[:, column] = wider
            if kept < 1 and self._holds(trial, self._quick):
                self.ends = trial
                return True
        return False

    def _steepest_corners(self) -> Floats:
        """Those toward which each bounded response rises or falls at the start."""
        space, surfaces = self._space, self._limits.surfaces
        steps = _FIRST_STEP * np.diag(self.ranged)
        ahead, behind = (
            surfaces.points(np.where(steps, space.from_unit(self.ends[0] + way), self._start))
            for way in (steps, -steps)
        )
        fits = (surfaces.responses[bound.response] for bound in self._limits.bounds)
        rises = np.array([fit.surface.mean(ahead) > fit.surface.mean(behind) for fit in fits])
        return np.vstack([rises, ~rises]).astype(float)
