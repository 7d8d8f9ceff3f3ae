"""The scale on which a response is fitted.

A response whose values trail off far to one side s (1 or -1) may be fitted as

    z = s log(s (y - origin))

with the origin just beyond its other end. As for a Box-Cox transform, scales are compared by the
evidence of the values themselves: that of z, plus the sum of log dz/dy.

Source: Snelson, Rasmussen and Ghahramani (2003), Warped Gaussian Processes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Floats
from gresp.space import Factor
from gresp.surfaces.kriging import Kriging

_LEAST_SKEW = 0.8
_LEAST_RUNS = 8
_GAPS = (0.5, 0.05)  # from the origin to the nearest value, over that from there to the median
_MUST_GAIN = 2.0


@dataclass(frozen=True)
class Transform:
    """Increasing: the log of the distance from `origin`, on its `side`. Side 0 changes nothing."""

    side: int = 0
    origin: float = 0.0

    def forward(self, values: Floats) -> Floats:
        return self.side * np.log(self.side * (values - self.origin)) if self.side else values

    def back(self, transformed: Floats) -> Floats:
        if not self.side:
            return transformed
        return self.origin + self.side * np.exp(np.minimum(self.side * transformed, 300))

    def log_gradient(self, values: Floats) -> Floats:
        return -self.side * self.forward(values)


def best_transform(
    factors: Sequence[Factor], points: Floats, values: Floats
) -> tuple[Transform, Kriging]:
    """The most probable scale, and the kriging of the values on it."""
    logarithms = _logarithms(values)
    # Exact repeats, as a simulator gives, would favor whichever scale is steepest at them.
    distinct = np.sort(np.unique(values, return_index=True)[1])
    if logarithms and len(distinct) < len(values):
        transform, _ = _most_probable(factors, points[distinct], values[distinct], logarithms)
        return transform, Kriging(factors, points, transform.forward(values))
    return _most_probable(factors, points, values, logarithms)


def _most_probable(
    factors: Sequence[Factor], points: Floats, values: Floats, others: list[Transform]
) -> tuple[Transform, Kriging]:
    best = Transform(), Kriging(factors, points, values)
    to_beat = best[1].evidence + _MUST_GAIN
    for transform in others:
        kriging = Kriging(factors, points, transform.forward(values))
        evidence = kriging.evidence + transform.log_gradient(values[kriging.checked_rows]).sum()
        if evidence < to_beat:
            break
        best, to_beat = (transform, kriging), evidence
    return best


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
    return [Transform(side, edge - gap * to_median) for gap in _GAPS]
