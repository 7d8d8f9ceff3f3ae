"""Results so far from what the other runs predict that they may be typing errors.

The test is the deleted residual, (y - mean) / sqrt(variance + noise²), of a surface that was tuned
without the run, since a wild value inflates the noise until it looks ordinary. Less is asked of a
value that is far beyond all others or would fit with its decimal point moved, and less again if it
then has the digits of the others. That also tells which of two contradicting runs is at fault.

A breakthrough looks just like a typo, so a result that a repeat agrees with is never suspect. Nor
is one that no slip explains and that is ordinary on a log scale, if that suits the others better.
"""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.bounds import Bounds
from gmbl.data.sentinels import far_codes
from gmbl.family import Binomial, LogScale
from gresp.space import Factor
from gresp.surfaces.observations import Observations
from gresp.surfaces.scales import AS_IT_IS, MUST_GAIN, Scaled, Transform, best_scale, on_scale

SAME_SETTING = 0.02  # of each range

_FEWEST_RUNS, _USUAL_RUNS = 8, 60
_MOST_SHARE = 0.1  # of the runs; more are no slips
_MOST_SUSPECTS = 5
_WORTH_A_TEST, _MOST_TESTS = 2.0, 3  # left-out deviations, and runs
_DEVIATIONS = 9.0  # Real responses have far longer tails than the normal distribution.
_FITS = 2.5  # deviations
_CLUE = 2.0
_SHARE_OF_RANGE = 0.4  # A smaller miss moves the surface little.
SHIFTS = np.array([0.001, 0.01, 0.1, 10, 100])


class Outlier(NamedTuple):
    """It `is_slip` if it would fit with its decimal point moved."""

    row: int
    expected: float
    is_slip: bool


def screen(runs: Observations, dimension: int, possible: Bounds) -> tuple[Scaled, list[Outlier]]:
    """A fit to the sound values, and the others. No pass or fail can be a slip."""
    if isinstance(runs.family, Binomial):
        return best_scale(runs), []
    values = runs.values
    codes = np.isin(values, far_codes(values))
    kept = np.flatnonzero(~codes & ~_impossible(values, possible))
    scaled = best_scale(runs.only(kept))
    enough = max(_FEWEST_RUNS, 2 * dimension + 3)
    most = min(_MOST_SUSPECTS, np.ceil(_MOST_SHARE * len(values)))
    # The largest of n normal values grows as the root of log n.
    limit = _DEVIATIONS * max(np.log(len(values)) / np.log(_USUAL_RUNS), 1) ** 0.5
    while len(kept) >= enough and len(values) - len(kept) < most:
        tests = [_test(runs.only(kept), rows, limit) for rows in _doubtful(scaled, runs.only(kept))]
        worst = max(tests, key=lambda test: test.deviations, default=None)
        if worst is None or worst.deviations <= limit:
            break
        scaled, kept = worst.rest, np.delete(kept, worst.rows)
    rows = np.delete(np.arange(len(values)), kept)
    forecasts = dict(zip(rows.tolist(), _forecasts(scaled, runs.only(rows)), strict=True))
    # What only looks like a code is a result, if the other runs predict it.
    sound = [
        row
        for row, each in forecasts.items()
        if codes[row] and each.deviations(values[row]) < _FITS
    ]
    if sound:
        scaled = best_scale(runs.only(np.union1d(kept, sound)))
    return scaled, [
        Outlier(row, forecast.expected, forecast.fits_if_shifted(values[row]))
        for row, forecast in forecasts.items()
        if row not in sound
    ]


class _Forecast:
    """Of one run, by a fit to others. `mean` and `deviation` are on the transformed scale."""

    def __init__(self, mean: float, deviation: float, transform: Transform) -> None:
        self._mean, self._deviation, self.transform = mean, deviation, transform
        ends = transform.inverse(mean + deviation * np.array([-1, 0, 1]))
        self.low, self.expected, self.high = ends.tolist()

    def deviations(self, values: Floats) -> Floats:
        """On whichever of the two scales has the fewer."""
        misses = values - self.expected
        with np.errstate(divide="ignore", invalid="ignore"):
            straight = misses / (np.where(misses > 0, self.high, self.low) - self.expected)
        bent = np.abs(self.transform.forward(values) - self._mean) / self._deviation
        return np.fmin(np.abs(straight), bent)

    def fits_if_shifted(self, value: float) -> bool:
        shifted = value * SHIFTS
        # Any value that is made small enough fits an expected 0.
        is_near = np.abs(shifted - self.expected) < 0.6 * abs(self.expected)
        return bool((is_near & (self.deviations(shifted) < _FITS)).any())


def _forecasts(scaled: Scaled, runs: Observations) -> list[_Forecast]:
    means, deviations = scaled.kriging.forecast(on_scale(scaled.transform, runs))
    return [_Forecast(*pair, scaled.transform) for pair in zip(means, deviations, strict=True)]


def _impossible(values: Floats, possible: Bounds) -> Bools:
    """Too far beyond the limits for an error of measurement. If many are, the limits are wrong."""
    within = np.clip(values, *possible)
    far = np.abs(values - within) > _SHARE_OF_RANGE * np.ptp(within)
    return far if 3 * far.sum() <= len(values) else np.zeros_like(far)


def repeats_of(factors: Sequence[Factor], points: Floats, point: Floats) -> Bools:
    """The points that have its settings, in any block."""
    gaps = np.abs(points - point)[:, [not factor.block for factor in factors]]
    return gaps.max(axis=1, initial=0) <= SAME_SETTING


def _doubtful(scaled: Scaled, runs: Observations) -> list[Ints]:
    """The rows that are worth a fit without them: each alone, and the far ones together."""
    checked, points, values = scaled.kriging.checked_rows, runs.points, runs.values
    deviations, misses = np.zeros((2, len(values)))
    plain = scaled.plain if isinstance(scaled.transform, LogScale) else None
    for fit in [scaled, Scaled(AS_IT_IS, plain)] if plain else [scaled]:
        # Of very many runs only a sample is left out in turn, and the others were never in.
        mean, deviation = fit.kriging.forecast(on_scale(fit.transform, runs))
        mean[checked], deviation[checked] = fit.kriging.left_out, fit.kriging.left_out_deviation
        deviations = np.maximum(deviations, np.abs(fit.measured(runs) - mean) / deviation)
        misses = np.maximum(misses, np.abs(values - fit.transform.inverse(mean)))

    def is_doubtful(row: int, others: Floats) -> bool:
        if deviations[row] < _WORTH_A_TEST or misses[row] < _SHARE_OF_RANGE * np.ptp(others):
            return False
        repeats = values[repeats_of(runs.factors, points, points[row])]
        return (np.abs(repeats - values[row]) < misses[row] / 3).sum() < 2

    worst = np.argsort(-deviations)[:_MOST_TESTS]
    groups = [np.array([row]) for row in worst if is_doubtful(row, np.delete(values, row))]
    # Several wild values hide each other.
    outermost = np.argsort(-np.abs(values - np.median(values)))
    for size in range(2, min(_MOST_SUSPECTS, int(np.ceil(_MOST_SHARE * len(values)))) + 1):
        far, others = outermost[:size], values[outermost[size:]]
        apart = np.abs(values[far] - np.median(others)).min() > 2 * np.ptp(others)
        if apart and all(is_doubtful(row, others) for row in far):
            groups.append(far)
    return groups


class _Test(NamedTuple):
    rows: Ints
    rest: Scaled
    deviations: float  # of the least strange of the rows, and more for each clue


def _test(runs: Observations, rows: Ints, limit: float) -> _Test:
    tested, others = runs.only(rows), runs.without(rows)
    rest = best_scale(others)

    def judged_by(scaled: Scaled) -> tuple[float, bool]:
        pairs = list(zip(tested.values, _forecasts(scaled, tested), strict=True))
        least = min(_strangeness(*pair, others.values, len(rows) > 1) for pair in pairs)
        return least, all(forecast.fits_if_shifted(value) for value, forecast in pairs)

    deviations, is_slip = judged_by(rest)
    if deviations > limit and not is_slip and runs.values.min() > 0 and not runs.family:
        logs = Scaled.on(LogScale(), others)
        if logs.evidence(others.values) > rest.evidence(others.values) + MUST_GAIN:
            deviations = min(deviations, judged_by(logs)[0])
    return _Test(rows, rest, deviations)


def _strangeness(value: float, forecast: _Forecast, others: Floats, must_be_a_slip: bool) -> float:
    span, expected = np.ptp(others), forecast.expected
    is_plausible = others.min() - span < expected < others.max() + span
    is_large = abs(value - expected) > _SHARE_OF_RANGE * span
    if not (is_plausible and is_large and forecast.low < expected < forecast.high):
        return 0.0
    is_slip = forecast.fits_if_shifted(value)
    if must_be_a_slip and not is_slip:
        return 0.0
    own, low, high = forecast.transform.forward(np.array([value, others.min(), others.max()]))
    is_far_out = not 2 * low - high < own < 2 * high - low
    has_odd_digits = is_slip and _decimals(value) > max(map(_decimals, others[:1000]))
    clues = (is_slip or is_far_out) + has_odd_digits
    return float(forecast.deviations(np.array(value)) * _CLUE**clues)


def _decimals(value: float) -> int:
    return max(0, -int(Decimal(f"{value:.12g}").as_tuple().exponent))
