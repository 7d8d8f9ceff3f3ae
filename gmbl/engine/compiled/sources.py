"""A block of rows or lumps against all queries of a cell: masses, then their matrix product."""

import math
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.compiled.batch import LAST_EXPONENT, SWEEP_SLACK
from gmbl.engine.compiled.buffers import BLOCK, block_room
from gmbl.engine.kdtree.build import Metric
from gmbl.engine.kdtree.query import NOBODY, TreeExclusion, excludes
from gmbl.engine.linalg import TILE, add_products
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.runtime.simd import WIDTH, decayed, lesser, load, repeat, store, total

_QUERIES = 4 * TILE  # at a time; their masses stay in the fastest cache while features pass by
_CUTOFF = LAST_EXPONENT + SWEEP_SLACK


class Sources(NamedTuple):
    """Places are measured from the cell's origin, and scaled so that distance² is the exponent."""

    scales: Floats
    caps: Floats
    places: Floats  # (inputs, BLOCK)
    features: Floats  # (features, BLOCK)
    bulk: Floats  # (BLOCK,): a lump's rows times its diagonal
    queries: Floats  # (queries, inputs): their places
    sums: Floats  # (layers, queries, features)
    strain: Floats  # (queries,)
    least: Floats  # (queries, WIDTH): the least exponent so far, lane by lane
    exponents: Floats  # (TILE, BLOCK)
    masses: Floats  # (_QUERIES, BLOCK)


def room_for_sources(
    metric: Metric, decay: float, layers: int, queries: int, features: int
) -> Sources:
    inputs = len(metric.scales)
    return Sources(
        scales=metric.scales * math.sqrt(decay),
        caps=metric.caps * decay,
        places=block_room(inputs),
        features=block_room(features),
        bulk=np.zeros(BLOCK),
        queries=np.empty((queries, inputs)),
        sums=np.empty((layers, queries, features)),
        strain=np.empty(queries),
        least=np.empty((queries, WIDTH)),
        exponents=block_room(TILE),
        masses=block_room(_QUERIES),
    )


@kernel(allocates=False)
def start_cell(points: Floats, origin: Floats, block: Sources) -> None:
    for query in range(len(points)):
        block.strain[query] = 0.0
        store(block.least, query * WIDTH, repeat(np.inf))
        for axis in range(len(origin)):
            block.queries[query, axis] = (points[query, axis] - origin[axis]) * block.scales[axis]
        for layer in range(len(block.sums)):
            for feature in range(block.sums.shape[2]):
                block.sums[layer, query, feature] = 0.0


@kernel(allocates=False)
def add_sources(
    block: Sources, count: int, own: Ints, positions: Ints, order: Ints, rule: TreeExclusion
) -> None:
    """Add the block to each query's sums. `positions` are ascending, or empty for lumps."""
    for first in range(0, len(own), _QUERIES):
        stop = min(first + _QUERIES, len(own))
        for query in range(first, stop):
            if query % TILE == 0:
                _fill_exponents(block, query, min(TILE, stop - query), count)
            exponents, masses = block.exponents[query % TILE], block.masses[query - first]
            if count % WIDTH:
                for source in range(count, (count | (WIDTH - 1)) + 1):
                    exponents[source] = _CUTOFF
            if len(positions) and own[query] != NOBODY:
                _leave_out(rule, order, own[query], positions, exponents)
            _fill_masses(block, query, exponents, masses, count, len(positions) == 0)
        for layer in range(len(block.sums)):
            if layer:
                for at in range(0, _QUERIES * BLOCK, WIDTH):
                    mass = load(block.masses, at, WIDTH)
                    store(block.masses, at, mass * mass)
            sums = block.sums[layer, first:stop]
            add_products(block.masses, block.features, count, sums, np.bool_(False))


@kernel(inline=True, allocates=False)
def _fill_masses(
    block: Sources, query: int, exponents: Floats, masses: Floats, count: int, lumps: bool
) -> None:
    least, strain = load(block.least, query * WIDTH, WIDTH), repeat(0.0)
    for at in range(0, count, WIDTH):
        exponent = load(exponents, at, WIDTH)
        least, mass = lesser(least, exponent), decayed(exponent, _CUTOFF)
        store(masses, at, mass)
        if lumps:
            strain = strain + mass * load(block.bulk, at, WIDTH) * (exponent + repeat(1.0))
    store(block.least, query * WIDTH, least)
    if lumps:
        block.strain[query] += total(strain)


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
def _leave_out(
    rule: TreeExclusion, order: Ints, own: int, positions: Ints, exponents: Floats
) -> None:
    # Without groups the rule's labels are the tree's own order, and only one row goes.
    only_itself = not rule.ordered and rule.labels.ctypes.data == order.ctypes.data
    if only_itself and not positions[0] <= own <= positions[-1]:
        return
    label, row = rule.labels[own], order[own]
    for source in range(len(positions)):
        position = np.uint64(positions[source])
        if excludes(rule.ordered, label, row, rule.labels[position], order[position]):
            exponents[source] = _CUTOFF


@kernel(inline=True, allocates=False)
def unpack(block: Sources, of_sum: Ints, query: int, sums: Floats) -> float:
    """Copy a query's sums to `sums` (layers, terms, values), and return its least exponent."""
    for layer in range(len(sums)):
        for entry in range(of_sum.size):
            sums[layer].flat[entry] = block.sums[layer, query, of_sum.flat[entry]]
    least = np.inf
    for index in range(WIDTH):
        least = block.least[query, index] if block.least[query, index] < least else least
    return least
