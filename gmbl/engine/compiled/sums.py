"""Moments of stored rows, as `gmbl.engine.moments.Moments` describes them: adding and moving."""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.basis import Basis
from gmbl.engine.compiled.buffers import BLOCK, block_room
from gmbl.engine.linalg import add_products
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.runtime.simd import WIDTH


class TreeRows(NamedTuple):
    """The stored rows by column, in tree order, and how to make values of them."""

    points: Floats
    outputs: Floats
    basis: Basis
    per_unit: Floats


class Blocks(NamedTuple):
    values: Floats
    weighted: Floats
    positions: Ints  # spare room for a caller's block of rows
    masses: Floats


def room_for_blocks(terms: int, values: int) -> Blocks:
    return Blocks(block_room(values), block_room(terms), np.empty(BLOCK, np.int64), np.empty(BLOCK))


@kernel(allocates=False)
def add_rows(
    rows: TreeRows,
    positions: Ints,
    masses: Floats,
    origin: Floats,
    origin_y: Floats,
    room: Blocks,
    sums: Floats,
) -> None:
    """Add rows with these masses to one layer of sums (terms, values)."""
    values, weighted = room.values, room.weighted
    for start in range(0, len(positions), BLOCK):
        block, mass = positions[start : start + BLOCK], masses[start : start + BLOCK]
        fill_values(rows, block, origin, origin_y, values[: sums.shape[1]])
        for term in range(len(sums)):
            for row in range(len(block)):
                weighted[term, row] = mass[row] * values[term, row]
            for row in range(len(block), (len(block) + WIDTH - 1) & -WIDTH):
                weighted[term, row] = 0.0
        add_products(weighted, values, len(block), sums, len(sums) > 1)


@kernel(allocates=False)
def fill_values(
    rows: TreeRows, positions: Ints, origin: Floats, origin_y: Floats, values: Floats
) -> None:
    """A column of `values` for each position: its terms, outputs and, given room, their squares."""
    basis, count, outputs = rows.basis, len(positions), len(origin_y)
    for row in range(count):
        values[0, row] = 1.0
    for term in range(len(basis.column)):
        column, level = basis.column[term], basis.level[term]
        stored, zero, per_unit = rows.points[column], origin[column], rows.per_unit[column]
        for row in range(count):
            values[1 + term, row] = linear_term(stored[positions[row]], zero, level, per_unit)
    for product in range(len(basis.products)):
        term, a, b = summand(basis, product)
        goes_on = product > 0 and basis.products[product - 1, 0] == term
        for row in range(count):
            before = values[term, row] if goes_on else 0.0
            values[term, row] = before + values[a, row] * values[b, row]
    for index in range(len(values) - basis.size):
        stored, zero = rows.outputs[index % outputs], origin_y[index % outputs]
        for row in range(count):
            value = stored[positions[row]] - zero
            values[basis.size + index, row] = value if index < outputs else value * value


@kernel(inline=True, allocates=False)
def summand(basis: Basis, product: int) -> tuple[int, int, int]:
    return basis.products[product, 0], basis.products[product, 1], basis.products[product, 2]


@kernel(inline=True, allocates=False)
def linear_term(value: float, origin: float, level: float, per_unit: float) -> float:
    if level < 0:
        return (value - origin) * per_unit
    return (1.0 if value == level else 0.0) - (1.0 if origin == level else 0.0)


@kernel(allocates=False)
def recentre(basis: Basis, centre: Floats, sums: Floats) -> None:
    """Move sums (terms, values) to an origin whose terms are `centre`, and make them symmetric."""
    size, values = sums.shape
    for a in range(size):
        for b in range(a):
            sums[a, b] = sums[b, a]
    for row in range(size):
        for product in range(len(basis.products)):
            term, a, b = summand(basis, product)
            moved = sums[row, a] - centre[a] * sums[row, 0]
            sums[row, term] -= centre[a] * sums[row, b] + centre[b] * moved
        for term in range(1, 1 + len(basis.column)):
            sums[row, term] -= centre[term] * sums[row, 0]
    for product in range(len(basis.products)):
        term, a, b = summand(basis, product)
        for column in range(values):
            moved = sums[a, column] - centre[a] * sums[0, column]
            sums[term, column] -= centre[a] * sums[b, column] + centre[b] * moved
    for term in range(1, 1 + len(basis.column)):
        for column in range(values):
            sums[term, column] -= centre[term] * sums[0, column]


@kernel(inline=True, allocates=False)
def move(rows: TreeRows, old: Floats, new: Floats, centre: Floats, sums: Floats) -> None:
    """Move sums from one origin to another. `centre` is room for the terms."""
    basis = rows.basis
    for term in range(len(basis.column)):
        column, level = basis.column[term], basis.level[term]
        centre[1 + term] = linear_term(new[column], old[column], level, rows.per_unit[column])
    recentre(basis, centre, sums)
