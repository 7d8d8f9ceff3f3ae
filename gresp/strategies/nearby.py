"""The small region in which the cautious strategies move."""

import numpy as np

from gmbl.arrays import Floats
from gresp.space import Factor, Space

_STRIDE = 0.15


def strides(space: Space, first: Floats, second: Floats) -> Floats:
    """(first, second): the largest difference in any free numeric factor, in strides."""
    largest = np.zeros((len(first), len(second)))
    for column in np.flatnonzero(space.free & ~space.categorical):
        factor = space.factors[column]
        gaps = factor.to_unit(first[:, column])[:, None] - factor.to_unit(second[:, column])
        largest = np.maximum(largest, np.abs(gaps) / _stride(factor))
    return largest


def around(space: Space, base: Floats, count: int, rng: np.random.Generator) -> Floats:
    """The feasible setting `base`, and up to `count` others within a stride of it."""
    reach = np.array([_stride(factor) for factor in space.factors])
    unit = space.to_unit(base[None]) + reach * rng.uniform(-1, 1, (count, len(base)))
    settings, found = space.repair(space.from_unit(np.clip(unit, 0, 1)))
    settings = np.where(space.free, settings, base)
    return np.vstack([base, settings[found & (strides(space, settings, base[None])[:, 0] <= 1)]])


def _stride(factor: Factor) -> float:
    """A share of the range that always reaches the next allowed value."""
    if factor.categorical or not factor.free:
        return 1.0
    values = factor.choices or (factor.low, factor.low + (factor.step or 0))
    return max(_STRIDE, 1.001 * np.diff(factor.to_unit(np.array(values))).max())
