"""The scale on which a response is fitted, and the way back to the values that it can take.

A response whose values trail off far to one side s (1 or -1) may be fitted as

    z = s log(s (y - origin))

with the origin just beyond its other end. Past the furthest value the curve goes on as a straight
line, since no run shows that it keeps growing by factors.

Such a scale must win twice. As for a Box-Cox transform it must have the higher evidence: that of z,
plus the sum of log dz/dy. But many values near the origin, such as yields of 0, earn that with no
gain elsewhere. So it must also predict left-out runs clearly better in the response's own units.
That is judged on the half of the runs nearest to what the user aims at: to find a least cost, it
matters little whether a bad one is 1e5 or 1e6.

Source: Snelson, Rasmussen and Ghahramani (2003), Warped Gaussian Processes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.bounds import Bounds, piled_up
from gresp.space import Factor
from gresp.surfaces.kriging import Kriging

_LEAST_SKEW = 0.8
_LEAST_RUNS = 8
_GAPS = (0.5, 0.05)  # from the origin to the nearest value, over that from there to the median
_MUST_GAIN = 2.0
_CROWD, _CROWDED = 3, 0.02  # So many values, within this share of their range, show a limit.
_MOST_ERRORS = np.array([0.8, 0.25])  # of the plain fit's: either of `_errors` is enough


@dataclass(frozen=True)
class Transform:
    """Increasing: the log of the distance from `origin`, on its `side`, up to `furthest` from it.

    Side 0 changes nothing.
    """

    side: int = 0
    origin: float = 0.0
    furthest: float = np.inf

    def forward(self, values: Floats) -> Floats:
        """NaN on the wrong side of the origin."""
        if not self.side:
            return values
        shares = self.side * (values - self.origin) / self.furthest
        logs = np.log(np.where(shares > 0, np.minimum(shares, 1), np.nan))
        return self.side * (np.log(self.furthest) + logs + np.maximum(shares - 1, 0))

    def back(self, transformed: Floats) -> Floats:
        if not self.side:
            return transformed
        beyond = self.side * transformed - np.log(self.furthest)
        shares = np.exp(np.minimum(beyond, 0)) + np.maximum(beyond, 0)
        return self.origin + self.side * self.furthest * shares

    def log_gradient(self, values: Floats) -> Floats:
        return -self.side * self.forward(values)


class Scaled(NamedTuple):
    """`kriging` is of the transformed values, and `plain` of the values as they are."""

    transform: Transform
    kriging: Kriging
    plain: Kriging

    @classmethod
    def as_it_is(cls, factors: Sequence[Factor], points: Floats, values: Floats) -> "Scaled":
        plain = Kriging(factors, points, values)
        return cls(Transform(), plain, plain)


def apparent_bounds(points: Floats, values: Floats, is_percentage: bool) -> Bounds:
    """The limits of a percentage, 0, 1 or 100 where values crowd against them, or any value at
    which they pile up. A single run beyond a limit lifts it.
    """
    values = np.unique(np.c_[points, values], axis=0)[:, -1]  # Copies of one run are no pile.
    low, high = piled_up(values)

    def is_crowded(limit: float) -> bool:
        return bool((np.abs(values - limit) <= _CROWDED * np.ptp(values)).sum() >= _CROWD)

    if values.min() >= 0:
        low = 0.0 if is_percentage or is_crowded(0) else low
        top = 1.0 if values.max() <= 1 else 100.0
        if values.max() <= top and (is_crowded(top) or (is_percentage and values.max() > 0.5)):
            high = top
    return Bounds(low, high)


def best_scale(
    factors: Sequence[Factor], points: Floats, values: Floats, aim: float | None = None
) -> Scaled:
    """`aim` is the value that the user wants, and may be infinite."""
    logarithms = _logarithms(values)
    # Exact repeats, as a simulator gives, would favor whichever scale is steepest at them.
    distinct = np.sort(np.unique(np.c_[points, values], axis=0, return_index=True)[1])
    if not logarithms or len(distinct) == len(values):
        return _best_of(logarithms, factors, points, values, aim)
    transform = _best_of(logarithms, factors, points[distinct], values[distinct], aim).transform
    plain = Kriging(factors, points, values)
    kriging = Kriging(factors, points, transform.forward(values)) if transform.side else plain
    return Scaled(transform, kriging, plain)


def _best_of(
    logarithms: list[Transform],
    factors: Sequence[Factor],
    points: Floats,
    values: Floats,
    aim: float | None,
) -> Scaled:
    best = Scaled.as_it_is(factors, points, values)
    checked = values[best.plain.checked_rows]
    to_beat, most = best.plain.evidence + _MUST_GAIN, _MOST_ERRORS * _errors(best, checked, aim)
    for transform in logarithms:
        trial = Scaled(transform, Kriging(factors, points, transform.forward(values)), best.plain)
        evidence = trial.kriging.evidence + transform.log_gradient(checked).sum()
        if evidence < to_beat:
            break
        if (_errors(trial, checked, aim) < most).any():
            best, to_beat = trial, evidence
    return best


def _errors(scaled: Scaled, values: Floats, aim: float | None) -> Floats:
    """The overall one, and the median, since over many decades one miss can outweigh the rest."""
    errors = scaled.transform.back(scaled.kriging.left_out) - values
    if aim is not None:
        distances = np.abs(values - np.clip(aim, values.min(), values.max()))
        errors = errors[distances <= np.median(distances)]
    return np.array([np.linalg.norm(errors), np.median(np.abs(errors))])


def _logarithms(values: Floats) -> list[Transform]:
    """Those worth a trial, from the mildest on."""
    if len(values) < _LEAST_RUNS or not np.ptp(values):
        return []
    skew = (((values - values.mean()) / values.std()) ** 3).mean()
    side = 1 if skew > 0 else -1
    edge = float(values.min() if skew > 0 else values.max())
    to_median = float(np.median(values)) - edge
    if abs(skew) < _LEAST_SKEW or abs(to_median) <= 1e-9 * abs(edge):
        return []
    gaps = [gap * abs(to_median) for gap in _GAPS]
    return [Transform(side, edge - side * gap, float(np.ptp(values)) + gap) for gap in gaps]
