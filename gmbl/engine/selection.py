"""The value of a given rank among unsorted ones, for kernels (Hoare, 1961, Find)."""

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine.runtime.jit import kernel


@kernel(allocates=False)
def value_of_rank(values: Floats, count: int, rank: int, spare: Floats) -> float:
    """`sorted(values[:count])[rank]`, by a quickselect whose loops do not branch."""
    while True:
        stride = 4 * (rank + 1)
        if count > 2 * stride:  # the least of a sample is likely to lie just above the rank
            pivot = values[0]
            for index in range(stride, count, stride):
                pivot = min(pivot, values[index])
        else:
            a, b, c = values[0], values[count // 2], values[count - 1]
            pivot = max(min(a, b), min(max(a, b), c))
        below = above = 0
        for index in range(count):
            below += values[index] < pivot
            above += values[index] > pivot
        if below <= rank < count - above:
            return pivot
        side = 1.0 if rank < below else -1.0
        kept = np.uint64(0)
        for index in range(count):
            value = values[index]
            spare[kept] = value
            kept += np.uint64(side * value < side * pivot)
        rank, count = (rank, below) if rank < below else (rank - count + above, above)
        values = spare
