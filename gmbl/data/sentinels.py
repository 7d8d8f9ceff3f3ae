"""Values that stand for "unknown", such as -9999."""

import re

import numpy as np

from gmbl.arrays import Bools, Floats

_NINES = re.compile(r"9{2,}(\.9+)?|9{2,}8|8{3,}|7{3,}|999\.25")
_LIMITS_OF_TYPES = (32_767, 32_768, 65_535, 2**31 - 1, 2**31, 2**32 - 1)
_HUGE = 1e20
_FAR = 3.0  # times the span of the other values
_FEWEST_OTHERS = 5


def is_code(value: float) -> bool:
    size = abs(value)
    return size >= _HUGE or size in _LIMITS_OF_TYPES or bool(_NINES.fullmatch(f"{size:.12g}"))


def far_codes(values: Floats) -> list[float]:
    """Codes at the ends of a column that lie far outside its other values.

    999 among prices up to 800 is a price, and so is a value among a few levels such as 1, 9 and 99.
    """
    different = np.unique(values[~np.isnan(values)]).tolist()
    ends = [value for value in {*different[:3], *different[-3:]} if is_code(value)]
    others = [value for value in different[:4] + different[-4:] if value not in ends]
    if len(different) - len(ends) < 2:
        return []
    low, high = min(others), max(others)
    few = len(different) - len(ends) < _FEWEST_OTHERS
    return sorted(
        value
        for value in ends
        # No quantity that is otherwise never negative has a value such as -99.
        if value < 0 <= low or (not few and max(low - value, value - high) > _FAR * (high - low))
    )


def is_sentinel(some: Floats, rows: Floats) -> Bools:
    """For `some` of the `rows`, whether any value is a far code of its column."""
    found = np.zeros(len(some), bool)
    for values, column in zip(some.T, rows.T, strict=True):
        if len(values) and (is_code(np.fmin.reduce(values)) or is_code(np.fmax.reduce(values))):
            found |= np.isin(values, far_codes(column))
    return found
