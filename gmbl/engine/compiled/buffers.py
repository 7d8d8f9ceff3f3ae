"""Room for a block of rows, laid out for whole vectors."""

import numpy as np

from gmbl.arrays import Floats

# Rows in a block. Twenty such rows of floats fit the fastest cache, and as it is no power of two
# they do not fight over the same places in it.
BLOCK = 224
TILE = 4


def block_room(rows: int, length: int = BLOCK) -> Floats:
    """Zeros (rows rounded up to whole tiles, length), starting on a cache line."""
    size = -(-rows // TILE) * TILE * length
    room = np.zeros(size + 8)
    start = -room.__array_interface__["data"][0] % 64 // 8
    return room[start : start + size].reshape(-1, length)
