"""Room for a block of rows, laid out for whole vectors."""

from gmbl.arrays import Floats
from gmbl.engine.linalg import tiled_zeros

# Rows in a block. Twenty such rows of floats fit the fastest cache, and as it is no power of two
# they do not fight over the same places in it.
BLOCK = 224


def block_room(rows: int) -> Floats:
    return tiled_zeros(rows, BLOCK)
