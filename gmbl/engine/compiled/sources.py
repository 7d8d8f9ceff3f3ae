"""A block of rows or lumps against all queries of a cell: masses, then their matrix product."""

import math
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.compiled.batch import LAST_EXPONENT, SWEEP_SLACK
from gmbl.engine.compiled.buffers import BLOCK, TILE, block_room
from gmbl.engine.compiled.exp import fill_decayed
from gmbl.engine.compiled.products import add_products
from gmbl.engine.jit import kernel
from gmbl.engine.lanes import WIDTH, lesser, load, repeat, store
from gmbl.engine.tree import NOBODY, LeaveOut, Metric

_CUTOFF = LAST_EXPONENT + SWEEP_SLACK


class Sources(NamedTuple):
    """Places are measured from the cell's origin, and scaled so that distance² is the exponent."""

    scales: Floats
    caps: Floats
    places: Floats  # (inputs, BLOCK)
    features: Floats  # (features, BLOCK): the upper triangle of the sums, row by row
    bulk: Floats  # (BLOCK,): a lump's rows times its diagonal
    queries: Floats  # (queries, inputs): their places
    sums: Floats  # (layers, queries, features)
    strain: Floats  # (queries,)
    exponents: Floats  # (TILE, BLOCK)
    masses: Floats


def room_for_sources(
    metric: Metric, decay: float, layers: int, queries: int, features: int
) -> Sources:
    inputs = len(metric.scales)
    return Sources(
        scales=metric.scales * math.sqrt(decay),
        caps=metric.caps * decay,
        places=block_room(inputs),
        features=block_room(features),
        bulk=np.empty(BLOCK),
        queries=np.empty((queries, inputs)),
        sums=np.empty((layers, queries, features)),
        strain=np.empty(queries),
        exponents=block_room(TILE),
        masses=block_room(TILE),
    )


@kernel(allocates=False)
def start_cell(points: Floats, origin: Floats, block: Sources) -> None:
    for query in range(len(points)):
        block.strain[query] = 0.0
        for axis in range(len(origin)):
            block.queries[query, axis] = (points[query, axis] - origin[axis]) * block.scales[axis]
        for layer in range(len(block.sums)):
            for feature in range(block.sums.shape[2]):
                block.sums[layer, query, feature] = 0.0


@kernel(allocates=False)
def add_sources(
    block: Sources, count: int, own: Ints, positions: Ints, order: Ints, rule: LeaveOut
) -> None:
    """Add the block to each query's sums. `positions` are ascending, or empty for lumps."""
    padded = (count + WIDTH - 1) & -WIDTH
    for first in range(0, len(own), TILE):
        queries = min(TILE, len(own) - first)
        _fill_exponents(block, first, queries, count)
        for index in range(queries):
            exponents, masses = block.exponents[index], block.masses[index]
            for source in range(count, padded):
                exponents[source] = _CUTOFF
            if len(positions) and own[first + index] != NOBODY:
                _leave_out(rule, order, own[first + index], positions, exponents)
            fill_decayed(exponents, masses, count, _CUTOFF)
            if not len(positions):
                strain = 0.0
                for source in range(count):
                    strain += masses[source] * block.bulk[source] * (1 + exponents[source])
                block.strain[first + index] += strain
        for layer in range(len(block.sums)):
            if layer:
                for at in range(0, TILE * BLOCK, WIDTH):
                    mass = load(block.masses, at, WIDTH)
                    store(block.masses, at, mass * mass)
            sums = block.sums[layer, first : first + queries]
            add_products(block.masses, block.features, count, sums, False)


@kernel(inline=True, allocates=False)
def _fill_exponents(block: Sources, first: int, queries: int, count: int) -> None:
    """For a tile of queries at once; a short tile repeats its last query."""
    last = first + queries - 1
    a, b, c, d = first, min(first + 1, last), min(first + 2, last), last
    for at in range(0, count, WIDTH):
        to_a = to_b = to_c = to_d = repeat(0.0)
        for axis in range(len(block.scales)):
            place = load(block.places, axis * BLOCK + at, WIDTH)
            gap_a = place - repeat(block.queries[a, axis])
            gap_b = place - repeat(block.queries[b, axis])
            gap_c = place - repeat(block.queries[c, axis])
            gap_d = place - repeat(block.queries[d, axis])
            if block.caps[axis] == np.inf:
                to_a, to_b = to_a + gap_a * gap_a, to_b + gap_b * gap_b
                to_c, to_d = to_c + gap_c * gap_c, to_d + gap_d * gap_d
            else:
                cap = repeat(block.caps[axis])
                to_a, to_b = to_a + lesser(gap_a * gap_a, cap), to_b + lesser(gap_b * gap_b, cap)
                to_c, to_d = to_c + lesser(gap_c * gap_c, cap), to_d + lesser(gap_d * gap_d, cap)
        store(block.exponents, at, to_a)
        store(block.exponents, BLOCK + at, to_b)
        store(block.exponents, 2 * BLOCK + at, to_c)
        store(block.exponents, 3 * BLOCK + at, to_d)


@kernel(inline=True, allocates=False)
def _leave_out(rule: LeaveOut, order: Ints, own: int, positions: Ints, exponents: Floats) -> None:
    # Without groups the rule's labels are the tree's own order, and only one row goes.
    only_itself = not rule.ordered and rule.groups.ctypes.data == order.ctypes.data
    if only_itself and not positions[0] <= own <= positions[-1]:
        return
    group, limit = rule.groups[own], order[own] if rule.ordered else len(order)
    for source in range(len(positions)):
        position = np.uint64(positions[source])
        if (rule.groups[position] == group) | (order[position] > limit):
            exponents[source] = _CUTOFF


@kernel(inline=True, allocates=False)
def unpack(block: Sources, query: int, sums: Floats) -> None:
    """Copy a query's sums to the upper triangles of `sums` (layers, terms, values)."""
    for layer in range(len(sums)):
        feature = 0
        for a in range(sums.shape[1]):
            for b in range(a, sums.shape[2]):
                sums[layer, a, b] = block.sums[layer, query, feature]
                feature += 1
