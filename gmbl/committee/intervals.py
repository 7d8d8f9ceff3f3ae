"""How wide a committee's intervals are: sized by errors on held rows (split conformal prediction).

    typical error² = local x (average of nearby rows' leave-one-out errors)² + everywhere²
                     + ensemble x (variance among the members) + hidden x (variance that gaps hide)

The first two terms are in units of the family's deviation at the predicted mean.

An interval reaches `multiple x skew` typical errors up, and `multiple / skew` down. The multiple is
the one that the held rows stayed within (Lei and others, 2018, Distribution-Free Predictive
Inference for Regression).
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise, product
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.committee.fits.local import LocalFit
from gmbl.committee.parts import Part, require, rounded
from gmbl.data.schema import Schema

LEVELS = (0.5, 0.8, 0.9, 0.95, 0.99)

# Shares of the squared typical error. The members' variance always has one, as it grows away from
# the data.
_LOCAL_SHARES, _ENSEMBLE_SHARES = (0.0, 0.5, 0.8, 0.95, 0.995), (0.005, 0.05, 0.2, 0.5)
_MOST_RATIO = 30.0
_HIDDEN = 2 / math.pi  # a normal's mean absolute value, squared
_EVEN_ROWS = 12.0  # in a tail, at which half of its lopsidedness is believed


class ErrorFeatures(NamedTuple):
    """Of a large error, at each query."""

    nearby: Floats
    ensemble: Floats  # standard deviations
    hidden: Floats
    scale: Floats  # the family's

    def of_column(self, column: int) -> "ErrorFeatures":
        return ErrorFeatures(*(each[:, column] for each in self))


@dataclass(frozen=True)
class IntervalModel(Part):
    """One output's errors. `multiples` and `skews` are for the `levels`; no skews are all 1."""

    kind = "spread"
    multiples: tuple[float, ...]
    everywhere: float = 0.0
    average: LocalFit | None = None
    local: float = 0.0
    ensemble: float = 0.0
    hidden: float = _HIDDEN
    skews: tuple[float, ...] = ()
    levels: tuple[float, ...] = LEVELS
    deviation: float = 0.0  # in typical errors, if the multiples do not tell it

    def typical_error(self, features: ErrorFeatures) -> Floats:
        shares = np.sqrt([self.local, self.ensemble, self.hidden])[:, None]
        nearby, *others = shares * features[:3]
        return np.hypot.reduce([features.scale * np.hypot(self.everywhere, nearby), *others])

    def widths(self, features: ErrorFeatures, gain: Floats, level: float) -> dict[str, Floats]:
        """As in `Fits`. An error is the new observation's noise, plus `gain` times the rows'."""
        typical, own = self.typical_error(features), 1 / np.hypot(1, gain)
        deviation = self.deviation or self.multiple(0.95) / _normal_multiple(0.95)
        of_mean = deviation * _normal_multiple(level) if self.deviation else self.multiple(level)
        return {
            "margin": typical * self.multiple(level),
            "mean_margin": typical * of_mean * own * gain,
            "noise": typical * deviation * own,
            "skew": np.full(len(gain), self.skew(level)),
        }

    def multiple(self, level: float) -> float:
        """Between and beyond the calibrated levels, multiples follow the normal quantiles."""
        *known, wanted = map(_normal_multiple, (*self.levels, level))
        within = np.interp(wanted, [0.0, *known], [0.0, *self.multiples])
        return float(within * max(1.0, wanted / known[-1]))

    def skew(self, level: float) -> float:
        return float(np.interp(level, self.levels, self.skews)) if self.skews else 1.0

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(min(self.local, self.everywhere, self.ensemble, self.hidden) >= 0, "spreads")
        require(self.levels and all(a < b for a, b in pairwise((0, *self.levels, 1))), "levels")
        require(len(self.multiples) == len(self.levels), "multiples")
        require(all(a <= b for a, b in pairwise((0, *self.multiples))), "multiples")
        require(len(self.skews) in (0, len(self.levels)) and min((1, *self.skews)) > 0, "skews")


def fit_intervals(
    errors: Floats, average: LocalFit | None, features: ErrorFeatures
) -> IntervalModel:
    """For errors that are actual less predicted. The shares are those under which the errors are
    likeliest, if they have Laplace's distribution."""
    scale, is_even = features.scale, bool((features.scale == 1).all())
    errors, sizes = errors / scale, np.abs(errors) / scale
    features = ErrorFeatures(features.nearby, *(each / scale for each in features[1:]))
    if not (mean := float(sizes.mean())):
        return IntervalModel(_multiples(np.ones((len(LEVELS), len(errors)))), ensemble=1.0)

    def weight(share: float, values: Floats) -> float:
        return share * (mean / max(float(values.mean()), mean / _MOST_RATIO)) ** 2

    options = []
    # Where gaps account for much of the error, the other parts must account for less.
    rests = (1.0, 0.5, 0.25, 0.1, 0.03) if features.hidden.any() else (1.0,)
    local_shares = _LOCAL_SHARES if features.nearby.any() else (0.0,)
    for rest, local, ensemble in product(rests, local_shares, _ENSEMBLE_SHARES):
        everywhere, nearby, disagreement = rounded(
            (
                mean * (rest * (1 - local) * (1 - ensemble)) ** 0.5,
                weight(rest * local * (1 - ensemble), features.nearby),
                weight(rest * ensemble, features.ensemble) if features.ensemble.any() else 0.0,
            )
        )
        spread = IntervalModel((), everywhere, average if local else None, nearby, disagreement)
        typical = spread.typical_error(features)
        options.append((np.log(typical / mean).mean() + math.log(np.mean(sizes / typical)), spread))
    spread = min(options, key=lambda option: option[0])[1]
    ratios = errors / spread.typical_error(features)
    skews = np.array([_skew(ratios, level) for level in LEVELS])[:, None]
    multiples = _multiples(np.maximum(ratios / skews, -ratios * skews))
    deviation = 0.0 if is_even else rounded([np.mean(ratios**2) ** 0.5])[0]
    return replace(spread, multiples=multiples, skews=rounded(skews[:, 0]), deviation=deviation)


def _skew(ratios: Floats, level: float) -> float:
    """The root of how much farther errors reach up than down, held near 1 if few rows show it."""
    tail = (1 - min(max(level, 0.8), 0.95)) / 2
    down, up = np.maximum(np.quantile(ratios, [tail, 1 - tail]) * [-1, 1], 0.1 * abs(ratios).mean())
    return float((up / down) ** (0.5 * len(ratios) * tail / (len(ratios) * tail + _EVEN_ROWS)))


def _multiples(ratios: Floats) -> tuple[float, ...]:
    """For each level, the quantile of its row of ratios that a new one stays under. Levels past
    the last ratio get a normal tail."""
    count = ratios.shape[1]
    places = np.arange(1, count + 1) / (count + 2)  # one more, as these rows chose the shape too
    within = [np.interp(p, places, np.sort(row)) for p, row in zip(LEVELS, ratios, strict=True)]
    beyond = [_normal_multiple(level) / _normal_multiple(places[-1]) for level in LEVELS]
    return rounded(np.maximum.accumulate(within * np.maximum(1.0, beyond) ** (1 + 5 / count)))


def _normal_multiple(level: float) -> float:
    return -NormalDist().inv_cdf((1 - level) / 2)
