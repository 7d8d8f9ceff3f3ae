"""Many queries at a time, for kernels that give mass to many rows.

The queries of a cell share an origin, so the products that a source (a row or a lump) adds to the
moments are the same for all of them. These *features* are made once for a block of sources, and
the sums are then one matrix product of masses and features.
"""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.compiled.batch import SWEEP_SLACK, WORK_A_CALL, Batch, Weighing
from gmbl.engine.compiled.buffers import BLOCK
from gmbl.engine.compiled.cells import (
    CELL_QUERIES,
    choose_origin,
    fill_cell,
    list_nodes,
    sweep_pays,
)
from gmbl.engine.compiled.features import Features
from gmbl.engine.compiled.lumps import Lumps, is_accurate, take_out_group
from gmbl.engine.compiled.sources import Sources, add_sources, room_for_sources, start_cell, unpack
from gmbl.engine.compiled.sums import Blocks, TreeRows, fill_values, move, room_for_blocks
from gmbl.engine.kdtree.build import Metric, Tree
from gmbl.engine.kdtree.query import TreeExclusion
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.runtime.simd import WIDTH, load, store
from gmbl.engine.runtime.workers import checkpoint


class _Room(NamedTuple):
    nodes: Ints  # (2, nodes): leaves and lumps
    stack: Ints
    cell: Floats  # (2, inputs): its low and high corner
    lump: Floats  # (terms, values)
    terms: Floats
    blocks: Blocks


def sweep(
    tree: Tree,
    metric: Metric,
    rule: TreeExclusion,
    rows: TreeRows,
    weighing: Weighing,
    table: Features,
    lumps: Lumps,
    boxes: Floats,
    batch: Batch,
) -> None:
    """Fill in the sums of the queries for which this pays and is accurate, and mark them swept.

    `boxes` (queries, 2, inputs) hold the queries, and `batch.origin_y` is the same for all.
    """
    _, layers, terms, values = batch.sums.shape
    features = len(table.factors)
    # Even a cell that takes every row must end soon, for the sake of Ctrl-C.
    affordable = (
        CELL_QUERIES if lumps.grain else 20 * WORK_A_CALL // len(tree.order) // (features + 20)
    )
    queries = min(CELL_QUERIES, len(boxes), max(affordable, 8))
    block = room_for_sources(metric, weighing.decay, layers, queries, features)
    room = _Room(
        nodes=np.empty((2, len(tree.left)), np.int64),
        stack=np.empty(tree.depth + 1, np.int64),
        cell=np.empty((2, len(tree.points))),
        lump=np.empty((terms, values)),
        terms=np.empty(terms),
        blocks=room_for_blocks(terms, values),
    )
    done = 0
    while done < len(boxes):
        checkpoint()
        done = _sweep(
            tree, metric, rule, rows, weighing, table, lumps, boxes, batch, done, room, block
        )


@kernel(allocates=False)
def _sweep(
    tree: Tree,
    metric: Metric,
    rule: TreeExclusion,
    rows: TreeRows,
    weighing: Weighing,
    table: Features,
    lumps: Lumps,
    boxes: Floats,
    batch: Batch,
    stop: int,
    room: _Room,
    block: Sources,
) -> int:
    """Sweep cells from query `stop` on until the work of one call is done. Returns the next."""
    work, features, decay = 0, len(table.factors), weighing.decay
    values = room.blocks.values[: room.lump.shape[1]]
    while stop < len(boxes) and work < WORK_A_CALL:
        first, most = stop, min(stop + block.sums.shape[1], len(boxes))
        stop = first + fill_cell(metric, decay, boxes[first:most], lumps.grain > 0, room.cell)
        if stop - first < 4 and lumps.grain == 0:
            continue
        leaves, lumped = list_nodes(tree, metric, decay, lumps, room.cell, room.stack, room.nodes)
        points, own = batch.points[first:stop], batch.own[first:stop]
        if lumped == 0 and (
            leaves == 0
            or not sweep_pays(tree, metric, decay, room.nodes[0, :leaves], points, features)
        ):
            continue
        origin, origin_y = batch.origin[first], batch.origin_y[first]
        choose_origin(tree, metric, room.cell, origin)
        start_cell(points, origin, block)

        count = 0
        for index in range(leaves):
            leaf = room.nodes[0, index]
            for position in range(tree.start[leaf], tree.stop[leaf]):
                room.blocks.positions[count] = position
                count += 1
                if count == BLOCK or (index == leaves - 1 and position == tree.stop[leaf] - 1):
                    positions = room.blocks.positions[:count]
                    fill_values(rows, positions, origin, origin_y, values)
                    _rows_as_sources(tree.points, positions, origin, values, table.factors, block)
                    add_sources(block, count, own, positions, tree.order, rule)
                    work, count = work + count * len(own) * (features + 20), 0
        for start in range(0, lumped, BLOCK):
            nodes = room.nodes[1, start : min(start + BLOCK, lumped)]
            _lumps_as_sources(rows, lumps, nodes, origin, table.factors, room, block)
            add_sources(block, len(nodes), own, room.blocks.positions[:0], tree.order, rule)
            work += len(nodes) * len(own) * (features + 20)

        for query in range(first, stop):
            for axis in range(len(origin)):
                batch.origin[query, axis] = origin[axis]
            sums = batch.sums[query]
            least = unpack(block, table.of_sum, query - first, sums)
            batch.reach[query] = max(weighing.width, np.sqrt(least / decay))
            if lumped:
                take_out_group(
                    tree,
                    metric,
                    rows,
                    decay,
                    lumps,
                    room.nodes[1, :lumped],
                    batch,
                    query,
                    room.blocks,
                )
            batch.swept[query] = (weighing.neighbors > 0 or least < SWEEP_SLACK) and (
                lumps.grain == 0 or is_accurate(lumps, sums[0, 0, 0], block.strain[query - first])
            )
    return stop


@kernel(allocates=False)
def _rows_as_sources(
    points: Floats, positions: Ints, origin: Floats, values: Floats, factors: Ints, block: Sources
) -> None:
    for axis in range(len(origin)):
        stored, zero, scale = points[axis], origin[axis], block.scales[axis]
        for row in range(len(positions)):
            block.places[axis, row] = (stored[positions[row]] - zero) * scale
    for feature in range(len(factors)):
        a, b = factors[feature, 0] * BLOCK, factors[feature, 1] * BLOCK
        for at in range(0, len(positions), WIDTH):
            product = load(values, a + at, WIDTH) * load(values, b + at, WIDTH)
            store(block.features, feature * BLOCK + at, product)


@kernel(allocates=False)
def _lumps_as_sources(
    rows: TreeRows,
    lumps: Lumps,
    nodes: Ints,
    origin: Floats,
    factors: Ints,
    room: _Room,
    block: Sources,
) -> None:
    lump, terms = room.lump, room.terms
    for index in range(len(nodes)):
        node = nodes[index]
        for axis in range(len(origin)):
            block.places[axis, index] = (lumps.centres[node, axis] - origin[axis]) * block.scales[
                axis
            ]
        for a in range(lump.shape[0]):
            for b in range(lump.shape[1]):
                lump[a, b] = lumps.sums[node, a, b]
        move(rows, lumps.centres[node], origin, terms, lump)
        for feature in range(len(factors)):
            block.features[feature, index] = lump[factors[feature, 0], factors[feature, 1]]
        block.bulk[index] = lump[0, 0] * lumps.diagonals[node]
