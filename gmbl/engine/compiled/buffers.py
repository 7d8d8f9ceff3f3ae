"""Room for a block of rows, laid out for whole vectors."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from gmbl.arrays import Floats

# Rows in a block. Twenty such rows of floats fit the fastest cache, and as it is no power of two
# they do not fight over the same places in it.
BLOCK = 224
TILE = 4


def block_room(rows: int) -> Floats:
    """Zeros (rows rounded up to whole tiles, BLOCK), starting on a cache line."""
    size = -(-rows // TILE) * TILE * BLOCK
    room = np.zeros(size + 8)
    start = -room.__array_interface__["data"][0] % 64 // 8
    return room[start : start + size].reshape(-1, BLOCK)


@intrinsic
def store(typing: Any, array: Any, start: Any, values: Any) -> Any:
    """store(array, start, values): write all lanes to `array.flat[start:]`."""
    if array.dtype != types.float64 or array.layout != "C":
        return None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), args[2].type.as_pointer())
        builder.store(args[2], address, align=8)
        return context.get_dummy_value()

    return types.none(array, types.int64, values), generate
