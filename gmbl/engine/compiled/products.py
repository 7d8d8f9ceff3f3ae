"""Sums of products of the rows of two blocks: the loop in which large jobs spend their time."""

from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from gmbl.arrays import Floats
from gmbl.engine.compiled.buffers import TILE
from gmbl.engine.jit import kernel

# A tile of sums takes half of the registers: AVX-512 has 32 of eight floats, and AVX2 16 of four.
# A tile that does not fit takes over twice as long.
_LANES, _ROWS = (8, 4) if "+avx512f" in get_host_cpu_features() else (4, 2)


@kernel(allocates=False)
def add_products(
    left: Floats, right: Floats, count: int, out: Floats, upper: bool | np.bool_
) -> None:
    """`out += left[:, :count] @ right[:, :count].T`; if `upper`, skip tiles under the diagonal.

    Both come from `block_room`. Up to the next multiple of 8 after `count`, `left` is zero and
    `right` is finite.
    """
    for b in range(0, out.shape[1], TILE):
        for a in range(0, min(len(out), b + TILE) if upper else len(out), _ROWS):
            sums = _tile(left, a, right, b, count)
            if a + _ROWS <= len(out) and b + TILE <= out.shape[1]:
                for row in range(_ROWS):
                    for column in range(TILE):
                        out[np.uint64(a + row), np.uint64(b + column)] += sums[row * TILE + column]
            else:
                for row in range(_ROWS):
                    for column in range(TILE):
                        if a + row < len(out) and b + column < out.shape[1]:
                            out[a + row, b + column] += sums[row * TILE + column]


@intrinsic
def _tile(typing: Any, left: Any, a: Any, right: Any, b: Any, count: Any) -> Any:
    """`left[a : a + _ROWS, :count] @ right[b : b + TILE, :count].T`, row by row in one tuple."""
    vector = ir.VectorType(ir.DoubleType(), _LANES)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole, pointer = args[4].type, vector.as_pointer()

        def rows(kind: Any, block: Any, first: Any, at: Any, many: int) -> list[Any]:
            array = context.make_array(kind)(context, builder, block)
            length = builder.extract_value(array.shape, 1)
            start = builder.gep(array.data, [builder.add(builder.mul(first, length), at)])
            places = (builder.gep(start, [builder.mul(whole(row), length)]) for row in range(many))
            return [builder.load(builder.bitcast(place, pointer), align=8) for place in places]

        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(_ROWS * TILE)]
        with cgutils.for_range_slice(builder, whole(0), args[4], whole(_LANES)) as (at, _):
            ours = rows(left, args[0], args[1], at, _ROWS)
            theirs = rows(right, args[2], args[3], at, TILE)
            for total, pair in zip(sums, product(ours, theirs), strict=True):
                term = builder.fmul(*pair, flags=("contract",))
                builder.store(builder.fadd(builder.load(total), term, flags=("contract",)), total)
        totals = _totals(builder, [builder.load(total) for total in sums])
        return context.make_tuple(builder, signature.return_type, totals)

    result = types.UniTuple(types.float64, _ROWS * TILE)
    return result(left, types.int64, right, types.int64, types.int64), generate


def _totals(builder: Any, vectors: list[Any]) -> list[Any]:
    """The sum of each one's lanes. Folding them in pairs takes fewer steps than one at a time."""
    index = ir.IntType(32)
    picks = [ir.VectorType(index, _LANES)(list(range(first, 2 * _LANES, 2))) for first in (0, 1)]
    for _ in range(_LANES.bit_length() - 1):
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [
            builder.fadd(*(builder.shuffle_vector(*pair, pick) for pick in picks)) for pair in pairs
        ]
    return [builder.extract_element(each, index(at)) for each in vectors for at in range(_LANES)]
