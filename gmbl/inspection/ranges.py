"""The range of a promised error: where that of as many further rows lies, about 19 times in 20.

It is two standard errors of the mean loss either way. Squared errors may have so heavy a tail that
the worst are yet to come. So the upper end also allows for one miss that exceeds the largest so far
by 20^g, with g the index of their tail (Hill, 1975).
"""

from dataclasses import replace

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.schema import Schema
from gmbl.inspection.paired import paired_gain
from gmbl.inspection.scores import Score

_FEWEST_ROWS, _MOST_INDEX = 10, 1.0


def with_ranges(
    scores: list[Score], schema: Schema, y: Floats, predicted: Floats, groups: Ints | None = None
) -> list[Score]:
    """Rows of one of the `groups` count once."""
    ranged = []
    for score, columns in zip(scores, schema.output_slices(), strict=True):
        misses = np.abs(y - predicted)[:, columns.start]
        known = ~np.isnan(misses)
        units = None if groups is None else groups[known]
        count = known.sum() if units is None else len(np.unique(units))
        if known.sum() < _FEWEST_ROWS or count < 2:
            ranged.append(score)
        elif score.accuracy is not None:
            ranged.append(replace(score, range=_of_share(score.accuracy, count)))
        elif score.rmse:
            low, high = _of_rmse(misses[known] / score.rmse, units)
            ranged.append(replace(score, range=(low * score.rmse, high * score.rmse)))
        else:
            ranged.append(score)
    return ranged


def _of_share(share: float, count: int) -> tuple[float, float]:
    """Wilson's interval."""
    middle = (share * count + 2) / (count + 4)
    reach = 2 * (share * (1 - share) * count + 1) ** 0.5 / (count + 4)
    return float(max(middle - reach, 0)), float(min(middle + reach, 1))


def _of_rmse(misses: Floats, groups: Ints | None) -> tuple[float, float]:
    """For misses whose root mean square is 1."""
    loss = paired_gain(misses**2, groups)
    factor = np.exp((2 + 3 / loss.groups) * loss.standard_error)
    largest = np.sort(misses)[::-1][: max(round(len(misses) ** 0.5), 5) + 1] + 1e-12
    index = min(np.log(largest[:-1] / largest[-1]).mean(), _MOST_INDEX)
    unseen = (largest[0] * 20**index) ** 2 / len(misses)
    return float(factor**-0.5), float((factor + unseen) ** 0.5)
