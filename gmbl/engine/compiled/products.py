"""Sums of products of the rows of two blocks: the loop in which large jobs spend their time."""

from typing import Any

from gmbl.arrays import Floats
from gmbl.engine.compiled.buffers import BLOCK, TILE
from gmbl.engine.jit import kernel
from gmbl.engine.lanes import WIDTH, load, repeat, total


@kernel(allocates=False)
def add_products(left: Floats, right: Floats, count: int, out: Floats, upper: bool) -> None:
    """`out += left[:, :count] @ right[:, :count].T`; if `upper`, skip tiles under the diagonal.

    Both come from `block_room`. Up to the next multiple of 8 after `count`, `left` is zero and
    `right` is finite. A tile of sixteen sums stays in registers, so that each number read is
    used four times.
    """
    for a in range(0, out.shape[0], TILE):
        for b in range(a if upper else 0, out.shape[1], TILE):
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


@kernel(inline=True, allocates=False)
def _deposit(out: Floats, row: int, column: int, sums: Any) -> None:
    if row < out.shape[0]:
        totals = (total(sums[0]), total(sums[1]), total(sums[2]), total(sums[3]))
        for index in range(TILE):
            if column + index < out.shape[1]:
                out[row, column + index] += totals[index]
