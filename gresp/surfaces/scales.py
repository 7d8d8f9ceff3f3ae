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
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.family import LogScale
from gresp.space import Factor
from gresp.surfaces.kriging import KrigingSurface

_LEAST_SKEW = 0.8
_LEAST_RUNS = 8
_GAPS = (0.5, 0.05)  # from the origin to the nearest value, over that from there to the median
MUST_GAIN = 2.0
_MOST_ERRORS = np.array([0.8, 0.25])  # of the plain fit's: either of `_errors` is enough


class _Identity:
    def forward(self, values: Floats) -> Floats:
        return values

    inverse = forward


AS_IT_IS = _Identity()
Transform = LogScale | _Identity


class Scaled(NamedTuple):
    """`kriging` is of the transformed values, and `plain` of the values as they are."""

    transform: Transform
    kriging: KrigingSurface
    plain: KrigingSurface

    @classmethod
    def as_it_is(cls, factors: Sequence[Factor], points: Floats, values: Floats) -> "Scaled":
        plain = KrigingSurface(factors, points, values)
        return cls(AS_IT_IS, plain, plain)

    def on(
        self, log: LogScale, factors: Sequence[Factor], points: Floats, values: Floats
    ) -> "Scaled":
        """The same runs on this scale."""
        return Scaled(log, KrigingSurface(factors, points, log.forward(values)), self.plain)

    def evidence(self, values: Floats) -> float:
        """That of the values in their own units, by which scales can be compared."""
        if not isinstance(log := self.transform, LogScale):
            return float(self.kriging.evidence)
        checked = log.forward(values[self.kriging.checked_rows])
        return float(self.kriging.evidence - np.log(log.inverse_gradient(checked)).sum())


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
    scaled = Scaled.as_it_is(factors, points, values)
    return (
        scaled.on(transform, factors, points, values) if isinstance(transform, LogScale) else scaled
    )


def _best_of(
    logarithms: list[LogScale],
    factors: Sequence[Factor],
    points: Floats,
    values: Floats,
    aim: float | None,
) -> Scaled:
    best = Scaled.as_it_is(factors, points, values)
    checked = values[best.plain.checked_rows]
    to_beat, most = best.plain.evidence + MUST_GAIN, _MOST_ERRORS * _errors(best, checked, aim)
    for log in logarithms:
        trial = best.on(log, factors, points, values)
        if (evidence := trial.evidence(values)) < to_beat:
            break
        if (_errors(trial, checked, aim) < most).any():
            best, to_beat = trial, evidence
    return best


def _errors(scaled: Scaled, values: Floats, aim: float | None) -> Floats:
    """The overall one, and the median, since over many decades one miss can outweigh the rest."""
    errors = scaled.transform.inverse(scaled.kriging.left_out) - values
    if aim is not None:
        distances = np.abs(values - np.clip(aim, values.min(), values.max()))
        errors = errors[distances <= np.median(distances)]
    return np.array([np.linalg.norm(errors), np.median(np.abs(errors))])


def _logarithms(values: Floats) -> list[LogScale]:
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
    return [LogScale(edge - side * gap, side, furthest=float(np.ptp(values)) + gap) for gap in gaps]
