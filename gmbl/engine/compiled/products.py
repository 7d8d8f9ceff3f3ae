"""Sums of products of the rows of two blocks: the loop in which large jobs spend their time."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from gmbl.arrays import Floats
from gmbl.engine.compiled.buffers import BLOCK, TILE
from gmbl.engine.jit import kernel
from gmbl.engine.lanes import WIDTH, lane, load, repeat


@kernel(allocates=False)
def add_products(
    left: Floats, right: Floats, count: int, out: Floats, upper: bool | np.bool_
) -> None:
    """`out += left[:, :count] @ right[:, :count].T`; if `upper`, skip tiles under the diagonal.

    Both come from `block_room`. Up to the next multiple of 8 after `count`, `left` is zero and
    `right` is finite. A tile of sixteen sums stays in registers, so that each number read is
    used four times.
    """
    for b in range(0, out.shape[1], TILE):
        for a in range(0, min(len(out), b + 1) if upper else len(out), TILE):
            zero = repeat(0.0)
            first = second = third = fourth = (zero, zero, zero, zero)
            for at in range(0, count, WIDTH):
                ours, theirs = _four(left, a * BLOCK + at), _four(right, b * BLOCK + at)
                first = _added(first, ours[0], theirs)
                second = _added(second, ours[1], theirs)
                third = _added(third, ours[2], theirs)
                fourth = _added(fourth, ours[3], theirs)
            _deposit(out, a, b, first)
            _deposit(out, a + 1, b, second)
            _deposit(out, a + 2, b, third)
            _deposit(out, a + 3, b, fourth)


@kernel(inline=True, allocates=False)
def _four(block: Floats, at: int) -> Any:
    return (
        load(block, at, WIDTH),
        load(block, at + BLOCK, WIDTH),
        load(block, at + 2 * BLOCK, WIDTH),
        load(block, at + 3 * BLOCK, WIDTH),
    )


@kernel(inline=True, allocates=False)
def _added(sums: Any, factor: Any, values: Any) -> Any:
    return (
        sums[0] + factor * values[0],
        sums[1] + factor * values[1],
        sums[2] + factor * values[2],
        sums[3] + factor * values[3],
    )


@intrinsic
def _totals(typing: Any, sums: Any) -> Any:
    """The totals of four lanes values, in half the steps that one at a time would take."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def folded(a: Any, b: Any) -> Any:
            """The sums of neighboring lanes: those of `a`, then those of `b`."""
            picks = ir.VectorType(ir.IntType(32), WIDTH)
            even, odd = (picks(list(range(first, 2 * WIDTH, 2))) for first in (0, 1))
            return builder.fadd(
                builder.shuffle_vector(a, b, even), builder.shuffle_vector(a, b, odd)
            )

        a, b, c, d = (builder.extract_value(args[0], index) for index in range(TILE))
        pairs = folded(folded(a, b), folded(c, d))
        return folded(pairs, pairs)

    return sums.dtype(sums), generate


@kernel(inline=True, allocates=False)
def _deposit(out: Floats, row: int, column: int, sums: Any) -> None:
    if row < len(out):
        totals = _totals(sums)
        if column + TILE <= out.shape[1]:
            for index in range(TILE):
                out[row, np.uint64(column + index)] += lane(totals, index)
        else:
            for index in range(TILE - 1):
                if column + index < out.shape[1]:
                    out[row, column + index] += lane(totals, index)
