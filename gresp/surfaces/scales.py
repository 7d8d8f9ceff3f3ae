"""The scale on which a response is fitted. Unless its family is known, the runs alone decide.

    as it is      unless another wins
    counts        small whole numbers, as Poisson counts on a log scale
    log           positive values whose errors are in proportion
    shifted log   values that trail off far to one side s (1 or -1), as s log(s (y - origin)),
                  with the origin just beyond their other end

Well past the furthest value a logarithm goes on as a straight line, since no run shows that the
response keeps growing by factors.

A scale must win twice. As for a Box-Cox transform it must have the higher evidence: that of z, plus
the sum of log dz/dy. But many values near the origin, such as yields of 0, earn that with no gain
elsewhere. So it must also predict left-out runs well in the response's own units: all of them, or
else the half that lies bunched together, as a cost over many decades does near its least. That half
does not count if results pile up at its end.

Source: Snelson, Rasmussen and Ghahramani (2003), Warped Gaussian Processes.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.family import NORMAL, Family, LogNormal, LogScale, Poisson
from gresp.surfaces.counted import CountedKriging, linked
from gresp.surfaces.kriging import KrigingSurface
from gresp.surfaces.observations import Observations, is_counted

_LEAST_SKEW, _LEAST_RATIO = 0.8, 5.0  # the latter of the greatest value to the least
_LEAST_RUNS = 8
_GAPS = (0.5, 0.05)  # from the origin to the nearest value, over that from there to the median
_LEAST_COUNT, _USUAL_COUNT = 2, 20  # Counts that are all larger scatter much as normal values do.
_REACH = 100.0  # of a plain log beyond the greatest value, so that it holds at untried corners
MUST_GAIN = 2.0
# A plain log needs more. Within one decade it changes little, and people expect their own units.
_OVER_DECADES, _WITHIN_A_DECADE = 4.0, 10.0
# Shares of the plain fit's `_errors`, any of which is enough.
_NO_WORSE, _CLEARLY_BETTER = np.array([1.05, 0.25]), np.array([0.8, 0.25])


class _Identity:
    def forward(self, values: Floats) -> Floats:
        return values

    inverse = forward


@dataclass(frozen=True)
class Link:
    """Of counted results. `variance` is that of the link from run to run."""

    family: Family
    variance: float = 0.0

    def forward(self, means: Floats) -> Floats:
        return self.family.link(means)

    def inverse(self, linear: Floats) -> Floats:
        return self.family.mean(linear, self.variance)


AS_IT_IS = _Identity()
Transform = LogScale | Link | _Identity


def family_of(transform: Transform) -> Family:
    if isinstance(transform, Link):
        return transform.family
    return NORMAL if transform is AS_IT_IS else LogNormal()


def is_plain_log(transform: Transform) -> bool:
    return isinstance(transform, LogScale) and not transform.origin


def on_scale(transform: Transform, runs: Observations) -> Observations:
    """As a fit takes them: counts as they are, and other values transformed."""
    if isinstance(transform, Link):
        return replace(runs, family=transform.family)
    return replace(runs, values=transform.forward(runs.values), family=None)


class Scaled(NamedTuple):
    """`kriging` is on the scale, and `plain` of the values as they are if that was tried."""

    transform: Transform
    kriging: KrigingSurface
    plain: KrigingSurface | None = None

    @classmethod
    def on(cls, transform: Transform, runs: Observations) -> "Scaled":
        if not isinstance(transform, Link):
            return cls(transform, KrigingSurface(on_scale(transform, runs)))
        kriging = CountedKriging(on_scale(transform, runs))
        return cls(replace(transform, variance=kriging.noise**2), kriging)

    def measured(self, runs: Observations) -> Floats:
        """The values on the scale."""
        if isinstance(self.transform, Link):
            return linked(on_scale(self.transform, runs))
        return self.transform.forward(runs.values)

    def evidence(self, values: Floats) -> float:
        """That of the values in their own units, by which scales can be compared."""
        if not isinstance(log := self.transform, LogScale):
            return float(self.kriging.evidence)
        checked = log.forward(values[self.kriging.checked_rows])
        return float(self.kriging.evidence - np.log(log.inverse_gradient(checked)).sum())


def best_scale(runs: Observations) -> Scaled:
    if runs.family:
        return Scaled.on(_scale_of(runs.family, runs.values), runs)
    trials = _trials(runs.values)
    # Exact repeats, as a simulator gives, would favor whichever scale is steepest at them.
    distinct = np.sort(np.unique(np.c_[runs.points, runs.values], axis=0, return_index=True)[1])
    settings = len(np.unique(runs.points, axis=0))
    if not trials or len(distinct) == len(runs) or len(distinct) > settings:
        return _best_of(trials, runs)
    return Scaled.on(_best_of(trials, runs.only(distinct)).transform, runs)


def _scale_of(family: Family, values: Floats) -> Transform:
    if is_counted(family):
        return Link(family)
    return LogScale(furthest=_REACH * values.max()) if isinstance(family, LogNormal) else AS_IT_IS


class _Trial(NamedTuple):
    transform: Transform
    must_gain: float  # over the plain fit
    most_errors: Floats
    by_half: bool = False


def _best_of(trials: list[_Trial], runs: Observations) -> Scaled:
    best = plain = Scaled.on(AS_IT_IS, runs)
    to_beat = plain.kriging.evidence
    for transform, must_gain, most_errors, by_half in trials:
        trial = Scaled.on(transform, runs)
        evidence, is_shifted = trial.evidence(runs.values), most_errors is _CLEARLY_BETTER
        if evidence < max(plain.kriging.evidence + must_gain, to_beat):
            if is_shifted:  # A sharper one would do worse still.
                break
        elif (_errors(trial, runs) < most_errors * _errors(plain, runs))[: 1 + by_half].any():
            best, to_beat = trial, evidence if is_shifted else evidence + _OVER_DECADES
            if isinstance(transform, Link):  # No density compares with the chance of a 0.
                break
    return best._replace(plain=plain.kriging)


def _errors(scaled: Scaled, runs: Observations) -> Floats:
    """The overall one and the median, since over many decades one miss can outweigh the rest; a
    row for all runs, and one for the half of them that lie closer together.
    """
    checked = runs.only(scaled.kriging.checked_rows)
    values = checked.values
    errors = (
        np.abs(scaled.transform.inverse(scaled.kriging.left_out) - values) * checked.weights**0.5
    )
    bunched = (values - np.median(values)) * (values.mean() - np.median(values)) <= 0
    return np.array([[np.linalg.norm(each), np.median(each)] for each in (errors, errors[bunched])])


def _trials(values: Floats) -> list[_Trial]:
    """The scales that are worth a fit, from the simplest on."""
    if len(values) < _LEAST_RUNS or not np.ptp(values):
        return []
    trials, least, median = [], values.min(), float(np.median(values))
    if 0 <= least <= _LEAST_COUNT and median <= _USUAL_COUNT and not (values % 1).any():
        trials.append(_Trial(Link(Poisson()), MUST_GAIN, _NO_WORSE))
    skew = (((values - values.mean()) / values.std()) ** 3).mean()
    if skew > 0 and 0 < _LEAST_RATIO * least < values.max():
        must_gain = _OVER_DECADES if values.max() >= 10 * least else _WITHIN_A_DECADE
        trials.append(_Trial(_scale_of(LogNormal(), values), must_gain, _NO_WORSE))
    side = 1 if skew > 0 else -1
    edge = float(least if skew > 0 else values.max())
    if abs(skew) >= _LEAST_SKEW and abs(median - edge) > 1e-9 * abs(edge):
        for gap in (gap * abs(median - edge) for gap in _GAPS):
            log = LogScale(edge - side * gap, side, furthest=float(np.ptp(values)) + gap)
            trials.append(_Trial(log, MUST_GAIN, _CLEARLY_BETTER, (values == edge).sum() == 1))
    return trials
