"""Results so far from what the other runs predict that they may be typing errors.

The test is the deleted residual, (y - mean) / sqrt(variance + noise²), of a surface that was tuned
without the run, since a wild value inflates the noise until it looks ordinary. Less is asked of a
value that is far beyond all others or would fit with its decimal point moved, and less again if it
then has the digits of the others. That also tells which of two contradicting runs is at fault.

A breakthrough looks just like a typo, so a result that a repeat agrees with is never suspect.
"""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.bounds import Bounds
from gmbl.data.sentinels import far_codes
from gresp.space import Factor
from gresp.surfaces.transforms import Scaled, Transform, best_scale

SAME_SETTING = 0.02  # of each range

_FEWEST_RUNS, _USUAL_RUNS = 8, 60
_MOST_SHARE = 0.1  # of the runs; more are no slips
_MOST_SUSPECTS = 5
_WORTH_A_TEST, _MOST_TESTS = 2.0, 3  # left-out deviations, and runs
_DEVIATIONS = 9.0  # Real responses have far longer tails than the normal distribution.
_CLUE = 2.0
_SHARE_OF_RANGE = 0.4  # A smaller miss moves the surface little.
_SHIFTS = np.array([0.001, 0.01, 0.1, 10, 100])


class Outlier(NamedTuple):
    row: int
    expected: float


def screen(
    factors: Sequence[Factor],
    points: Floats,
    values: Floats,
    dimension: int,
    possible: Bounds,
    aim: float | None,
) -> tuple[Scaled, list[Outlier]]:
    """A fit to the sound values, and the others."""
    kept = np.flatnonzero(~np.isin(values, far_codes(values)) & ~_impossible(values, possible))
    scaled = best_scale(factors, points[kept], values[kept], aim)
    enough = max(_FEWEST_RUNS, 2 * dimension + 3)
    most = min(_MOST_SUSPECTS, np.ceil(_MOST_SHARE * len(values)))
    # The largest of n normal values grows as the root of log n.
    limit = _DEVIATIONS * max(np.log(len(values)) / np.log(_USUAL_RUNS), 1) ** 0.5
    while len(kept) >= enough and len(values) - len(kept) < most:
        groups = _doubtful(scaled, factors, points[kept], values[kept])
        tests = [_test(factors, points[kept], values[kept], rows, aim) for rows in groups]
        worst = max(tests, key=lambda test: test.deviations, default=None)
        if worst is None or worst.deviations <= limit:
            break
        scaled, kept = worst.rest, np.delete(kept, worst.rows)
    rows = np.delete(np.arange(len(values)), kept)
    expected = scaled.transform.back(scaled.kriging.mean(points[rows]))
    return scaled, list(map(Outlier, rows.tolist(), expected.tolist()))


def _impossible(values: Floats, possible: Bounds) -> Bools:
    """Too far beyond the limits for an error of measurement. If many are, the limits are wrong."""
    within = np.clip(values, *possible)
    far = np.abs(values - within) > _SHARE_OF_RANGE * np.ptp(within)
    return far if 3 * far.sum() <= len(values) else np.zeros_like(far)


def repeats_of(factors: Sequence[Factor], points: Floats, point: Floats) -> Bools:
    """The points that have its settings, in any block."""
    gaps = np.abs(points - point)[:, [not factor.block for factor in factors]]
    return gaps.max(axis=1, initial=0) <= SAME_SETTING


def _doubtful(
    scaled: Scaled, factors: Sequence[Factor], points: Floats, values: Floats
) -> list[Ints]:
    """The rows that are worth a fit without them: each alone, and the far ones together."""
    checked = scaled.plain.checked_rows
    deviations, misses = np.zeros((2, len(values)))
    for kriging, transform in (scaled.plain, Transform()), (scaled.kriging, scaled.transform):
        # Of very many runs only a sample is left out in turn, and the others were never in.
        mean, deviation = kriging.predict(points)
        deviation = np.hypot(deviation, kriging.noise)
        mean[checked], deviation[checked] = kriging.left_out, kriging.left_out_deviation
        deviations = np.maximum(deviations, np.abs(transform.forward(values) - mean) / deviation)
        misses = np.maximum(misses, np.abs(values - transform.back(mean)))

    def is_doubtful(row: int, others: Floats) -> bool:
        if deviations[row] < _WORTH_A_TEST or misses[row] < _SHARE_OF_RANGE * np.ptp(others):
            return False
        repeats = values[repeats_of(factors, points, points[row])]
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


def _test(
    factors: Sequence[Factor], points: Floats, values: Floats, rows: Ints, aim: float | None
) -> _Test:
    others = np.delete(values, rows)
    rest = best_scale(factors, np.delete(points, rows, axis=0), others, aim)
    mean, deviation = rest.kriging.predict(points[rows])
    each = [
        _strangeness(value, centre, spread, rest.transform, others, must_be_a_slip=len(rows) > 1)
        for value, centre, spread in np.c_[
            values[rows], mean, np.hypot(deviation, rest.kriging.noise)
        ]
    ]
    return _Test(rows, rest, min(each))


def _strangeness(
    value: float,
    mean: float,
    deviation: float,
    transform: Transform,
    others: Floats,
    must_be_a_slip: bool,
) -> float:
    """`mean` and `deviation` are of a run there, on the transformed scale."""
    low, expected, high = transform.back(mean + deviation * np.array([-1, 0, 1]))
    span = np.ptp(others)
    plausible = others.min() - span < expected < others.max() + span
    if not (plausible and low < expected < high and abs(value - expected) > _SHARE_OF_RANGE * span):
        return 0.0

    def deviations(values: Floats) -> Floats:
        straight = (values - expected) / np.where(
            values > expected, high - expected, low - expected
        )
        return np.fmin(straight, np.abs(transform.forward(values) - mean) / deviation)

    shifted = value * _SHIFTS
    # Any value that is made small enough fits an expected 0.
    is_slip = any((deviations(shifted) < 2.5) & (np.abs(shifted - expected) < 0.6 * abs(expected)))
    if must_be_a_slip and not is_slip:
        return 0.0
    is_far_out = not others.min() - span < value < others.max() + span
    has_odd_digits = is_slip and _decimals(value) > max(map(_decimals, others[:1000]))
    return float(deviations(np.array(value)) * _CLUE ** ((is_slip or is_far_out) + has_odd_digits))


def _decimals(value: float) -> int:
    return max(0, -int(Decimal(f"{value:.12g}").as_tuple().exponent))
