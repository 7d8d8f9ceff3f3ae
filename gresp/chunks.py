"""Work on many rows in memory that does not grow with them."""

from collections.abc import Callable

import numpy as np

from gmbl.arrays import Floats

_NUMBERS = 500_000  # in one temporary array


def in_chunks(function: Callable[[Floats], Floats], rows: Floats, numbers_per_row: int) -> Floats:
    """`function(rows)`, for a function that answers each row on its own."""
    size = max(_NUMBERS // max(numbers_per_row, 1), 1)
    if len(rows) <= size:
        return function(rows)
    return np.concatenate([function(rows[at : at + size]) for at in range(0, len(rows), size)])
