"""Moments for many queries at a time: for kernels that cover many rows.

Queries that lie close together form a *cell*, and share an origin. So the products term * value
that a *source* (a row, or a node in modes M and F) adds to the moments are the same for all of
them. These *features* are made once for a block of sources, and then

    sums (queries, features) += masses (queries, sources) @ features (sources, features)

Masses are taken as they are, not relative to the largest, and neighbors are left to the walk.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.kdtree.build import LEAF, Metric, Tree
from gmbl.engine.kdtree.query import NOBODY, TreeExclusion, excludes
from gmbl.engine.linalg import TILE, add_products
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.runtime.simd import WIDTH, decayed, lesser, load, repeat, store, total
from gmbl.engine.runtime.workers import checkpoint
from gmbl.gmstring.node_moments import NodeMoments, is_accurate, take_out_group
from gmbl.gmstring.plan import LAST_EXPONENT, Basis, Plan
from gmbl.gmstring.sums import (
    BLOCK,
    WORK_A_CALL,
    Batch,
    Blocks,
    MassRule,
    TreeRows,
    apply_weights,
    block_workspace,
    block_zeros,
    fill_values,
    move,
)

CELL_QUERIES = 256
_QUERIES = 4 * TILE  # at a time; their masses stay in the fastest cache while features pass by
_MOST_FEATURES = 800  # more do not fit the cache, and a walk does as well
# A sweep serves only queries whose nearest row has an exponent under this, and reads that much on.
_SLACK = 10.0
_CUTOFF = LAST_EXPONENT + _SLACK
# A cell's sums stay accurate while its sides are within 8 kernel widths.
_WIDEST_EXPONENT = 64.0
_GRID_SIDE = 2.0  # in kernel widths
_DROPPED_MASS = 1e-4  # of a whole node, in modes M and F


class Features(NamedTuple):
    """The distinct products. In model Q many are equal, such as ab * c and a * bc."""

    factors: Ints  # (features, 2): a term and a value whose product it is
    of_sum: Ints  # (terms, values): the feature behind each moment


class _Sources(NamedTuple):
    """Places are measured from the cell's origin, and scaled so that distance² is the exponent."""

    scales: Floats
    caps: Floats
    places: Floats  # (inputs, BLOCK)
    features: Floats  # (features, BLOCK)
    bulk: Floats  # (BLOCK,): a node's weight times its diagonal
    queries: Floats  # (queries, inputs): their places
    sums: Floats  # (layers, queries, features)
    coarseness: Floats  # (queries,)
    least: Floats  # (queries, WIDTH): the least exponent so far, lane by lane
    exponents: Floats  # (TILE, BLOCK)
    masses: Floats  # (_QUERIES, BLOCK)


class _Workspace(NamedTuple):
    nodes: Ints  # (2, nodes): those to add row by row, and those to add whole
    stack: Ints
    cell: Floats  # (2, inputs): its low and high corner
    moved: Floats  # (terms, values)
    terms: Floats
    blocks: Blocks


def features_for(basis: Basis, values: int) -> Features | None:
    """None if there are too many."""
    if basis.size * values > 8 * _MOST_FEATURES:
        return None
    return _features(basis.size, values, basis.products.tobytes())


@lru_cache(maxsize=64)
def _features(terms: int, values: int, products: bytes) -> Features | None:
    monomials: list[tuple[int, ...]] = [(), *((value,) for value in range(1, values))]
    summands = np.frombuffer(products, np.int64).reshape(-1, 3).tolist()
    if len({term for term, _, _ in summands}) == len(summands):
        for term, a, b in summands:
            monomials[term] = (a, b)
    numbers: dict[tuple[int, ...], int] = {}
    factors: list[tuple[int, int]] = []
    of_sum = np.empty((terms, values), np.int64)
    for a, b in np.ndindex(terms, values):
        monomial = tuple(sorted(monomials[a] + monomials[b]))
        if monomial not in numbers:
            numbers[monomial] = len(factors)
            factors.append((a, b))
        of_sum[a, b] = numbers[monomial]
    return Features(np.array(factors), of_sum) if len(factors) <= _MOST_FEATURES else None


def grid_boxes(plan: Plan, low: Floats, points: Floats) -> Floats:
    """For each point, the box (2, inputs) around it on a fixed grid that starts at `low`.

    Nodes are chosen for such a box, so an answer does not depend on the other queries.
    """
    per_side = np.maximum(plan.scales * math.sqrt(plan.decay) / _GRID_SIDE, 0.5) * plan.per_unit
    corner = low + np.floor((points - low) * per_side) / per_side
    boxes = np.stack([corner, corner + 1 / per_side], axis=1)
    boxes[:, :, plan.categorical] = points[:, None, plan.categorical]
    return boxes


def sweep(
    tree: Tree,
    metric: Metric,
    exclusion: TreeExclusion,
    rows: TreeRows,
    rule: MassRule,
    table: Features,
    moments: NodeMoments | None,
    boxes: Floats,
    batch: Batch,
) -> None:
    """Fill in the sums of the queries for which this pays and is accurate, and mark them swept.

    `boxes` (queries, 2, inputs) hold the queries, and `batch.origin_y` is the same for all.
    """
    _, layers, terms, values = batch.sums.shape
    features = len(table.factors)
    # Even a cell that takes every row must end soon, for the sake of Ctrl-C.
    affordable = CELL_QUERIES if moments else 20 * WORK_A_CALL // len(tree.order) // (features + 20)
    queries = min(CELL_QUERIES, len(boxes), max(affordable, 8))
    block = _sources_workspace(metric, rule.decay, layers, queries, features)
    workspace = _Workspace(
        nodes=np.empty((2, len(tree.left)), np.int64),
        stack=np.empty(tree.depth + 1, np.int64),
        cell=np.empty((2, len(tree.points))),
        moved=np.empty((terms, values)),
        terms=np.empty(terms),
        blocks=block_workspace(terms, values),
    )
    done = 0
    while done < len(boxes):
        checkpoint()
        done = _sweep(
            tree,
            metric,
            exclusion,
            rows,
            rule,
            table,
            moments,
            boxes,
            batch,
            done,
            workspace,
            block,
        )


def _sources_workspace(
    metric: Metric, decay: float, layers: int, queries: int, features: int
) -> _Sources:
    inputs = len(metric.scales)
    return _Sources(
        scales=metric.scales * math.sqrt(decay),
        caps=metric.caps * decay,
        places=block_zeros(inputs),
        features=block_zeros(features),
        bulk=np.zeros(BLOCK),
        queries=np.empty((queries, inputs)),
        sums=np.empty((layers, queries, features)),
        coarseness=np.empty(queries),
        least=np.empty((queries, WIDTH)),
        exponents=block_zeros(TILE),
        masses=block_zeros(_QUERIES),
    )


@kernel(allocates=False)
def _sweep(
    tree: Tree,
    metric: Metric,
    exclusion: TreeExclusion,
    rows: TreeRows,
    rule: MassRule,
    table: Features,
    moments: NodeMoments | None,
    boxes: Floats,
    batch: Batch,
    stop: int,
    workspace: _Workspace,
    block: _Sources,
) -> int:
    """Sweep cells from query `stop` on until the work of one call is done. Returns the next.

    Where the node moments are None, numba leaves out the code for them.
    """
    work, features, decay = 0, len(table.factors), rule.decay
    blocks = workspace.blocks
    values = blocks.values[: workspace.moved.shape[1]]
    while stop < len(boxes) and work < WORK_A_CALL:
        first, most = stop, min(stop + block.sums.shape[1], len(boxes))
        stop = first + _fill_cell(
            metric, decay, boxes[first:most], np.bool_(moments is not None), workspace.cell
        )
        if stop - first < 4 and moments is None:
            continue
        leaves, whole = _list_nodes(
            tree, metric, decay, moments, workspace.cell, workspace.stack, workspace.nodes
        )
        points, own = batch.points[first:stop], batch.own[first:stop]
        if whole == 0 and (
            leaves == 0
            or not _sweep_pays(tree, metric, decay, workspace.nodes[0, :leaves], points, features)
        ):
            continue
        origin, origin_y = batch.origin[first], batch.origin_y[first]
        _choose_origin(tree, metric, workspace.cell, origin)
        _start_cell(points, origin, block)

        count = 0
        for index in range(leaves):
            leaf = workspace.nodes[0, index]
            for position in range(tree.start[leaf], tree.stop[leaf]):
                blocks.positions[count] = position
                count += 1
                if count == BLOCK or (index == leaves - 1 and position == tree.stop[leaf] - 1):
                    positions = blocks.positions[:count]
                    fill_values(rows, positions, origin, origin_y, values)
                    _rows_as_sources(rows, positions, origin, values, table.factors, block)
                    _add_sources(block, count, own, positions, tree.order, exclusion)
                    work, count = work + count * len(own) * (features + 20), 0
        whole_nodes = workspace.nodes[1, :whole]
        if moments is not None:
            for start in range(0, whole, BLOCK):
                nodes = whole_nodes[start : start + BLOCK]
                _nodes_as_sources(rows, moments, nodes, origin, table.factors, workspace, block)
                _add_sources(block, len(nodes), own, nodes[:0], tree.order, exclusion)
                work += len(nodes) * len(own) * (features + 20)

        for query in range(first, stop):
            for axis in range(len(origin)):
                batch.origin[query, axis] = origin[axis]
            sums = batch.sums[query]
            least = _unpack(block, table.of_sum, query - first, sums)
            batch.radius[query] = max(rule.width, np.sqrt(least / decay))
            batch.swept[query] = rule.neighbors > 0 or least < _SLACK
            if moments is not None:
                if whole:
                    take_out_group(
                        tree, metric, rows, decay, moments, whole_nodes, batch, query, blocks
                    )
                coarseness = block.coarseness[query - first]
                batch.swept[query] &= is_accurate(moments, sums[0, 0, 0], coarseness)
    return stop


@kernel(allocates=False)
def _fill_cell(metric: Metric, decay: float, boxes: Floats, on_grid: np.bool_, cell: Floats) -> int:
    """Join the first few boxes into the box `cell`, and return their number."""
    for axis in range(cell.shape[1]):
        cell[0, axis], cell[1, axis] = boxes[0, 0, axis], boxes[0, 1, axis]
    for query in range(1, len(boxes)):
        for axis in range(cell.shape[1]):
            low, high = boxes[query, 0, axis], boxes[query, 1, axis]
            side = (max(high, cell[1, axis]) - min(low, cell[0, axis])) * metric.scales[axis]
            too_wide = decay * min(side * side, metric.caps[axis]) > _WIDEST_EXPONENT
            if low != cell[0, axis] if on_grid else too_wide:
                return query
        for axis in range(cell.shape[1]):
            cell[0, axis] = min(cell[0, axis], boxes[query, 0, axis])
            cell[1, axis] = max(cell[1, axis], boxes[query, 1, axis])
    return len(boxes)


@kernel(inline=True, allocates=False)
def _choose_origin(tree: Tree, metric: Metric, cell: Floats, origin: Floats) -> None:
    """The middle of the cell, but among the rows; for a category, a level."""
    for axis in range(len(origin)):
        middle = cell[0, axis] / 2 + cell[1, axis] / 2
        middle = cell[0, axis] if metric.caps[axis] < np.inf else middle
        origin[axis] = min(max(middle, tree.low[0, axis]), tree.high[0, axis])


@kernel(allocates=False)
def _list_nodes(
    tree: Tree,
    metric: Metric,
    decay: float,
    moments: NodeMoments | None,
    cell: Floats,
    stack: Ints,
    nodes: Ints,
) -> tuple[int, int]:
    """List the leaves to add row by row in `nodes[0]`, and the nodes to add whole in `nodes[1]`.

    Both lists are in the order of their positions. Returns their lengths.
    """
    stack[0], waiting, leaves, whole = 0, 1, 0, 0
    while waiting:
        waiting -= 1
        node = stack[waiting]
        exponent = 0.0
        for axis in range(cell.shape[1]):
            under = tree.low[node, axis] - cell[1, axis]
            over = cell[0, axis] - tree.high[node, axis]
            gap = max(under, over, 0.0) * metric.scales[axis]
            exponent += decay * min(gap * gap, metric.caps[axis])
        if exponent > _CUTOFF:
            continue
        if moments is not None:
            # The nodes that take in added rows have an infinite diagonal, as their sums are old.
            is_current = moments.diagonals[node] < np.inf
            if is_current and exponent > np.log(moments.sums[node, 0, 0] / _DROPPED_MASS):
                continue
            # The less a node weighs, the coarser it may be.
            if moments.diagonals[node] <= moments.grain * (1 + exponent / 2):
                nodes[1, whole] = node
                whole += 1
                continue
        if tree.left[node] == LEAF:
            nodes[0, leaves] = node
            leaves += 1
        else:
            stack[waiting], stack[waiting + 1] = tree.left[node] + 1, tree.left[node]
            waiting += 2
    return leaves, whole


@kernel(allocates=False)
def _sweep_pays(
    tree: Tree, metric: Metric, decay: float, leaves: Ints, points: Floats, features: int
) -> bool:
    """Whether a cell's queries get their rows cheaper together than by a walk each.

    A sweep spends little on a pair, but it takes every row of the leaves. Costs are in rough
    nanoseconds, and a sample of pairs tells how many rows a walk would take.
    """
    pairs, inside = 32, 0
    for pair in range(pairs):
        position = tree.start[leaves[pair * len(leaves) // pairs]]
        query, distance = pair * 13 % len(points), 0.0
        for axis in range(points.shape[1]):
            gap = (tree.points[axis, position] - points[query, axis]) * metric.scales[axis]
            distance += min(gap * gap, metric.caps[axis])
        inside += decay * distance < LAST_EXPONENT
    together = 0.3 + 0.04 * points.shape[1] + 0.02 * features + (3 + 0.2 * features) / len(points)
    return together < 0.05 * points.shape[1] + inside / pairs * (4 + 0.05 * features)


@kernel(allocates=False)
def _start_cell(points: Floats, origin: Floats, block: _Sources) -> None:
    for query in range(len(points)):
        block.coarseness[query] = 0.0
        store(block.least, query * WIDTH, repeat(np.inf))
        for axis in range(len(origin)):
            block.queries[query, axis] = (points[query, axis] - origin[axis]) * block.scales[axis]
        for layer in range(len(block.sums)):
            for feature in range(block.sums.shape[2]):
                block.sums[layer, query, feature] = 0.0


@kernel(allocates=False)
def _rows_as_sources(
    rows: TreeRows, positions: Ints, origin: Floats, values: Floats, factors: Ints, block: _Sources
) -> None:
    for axis in range(len(origin)):
        stored, zero, scale = rows.points[axis], origin[axis], block.scales[axis]
        for row in range(len(positions)):
            block.places[axis, row] = (stored[positions[row]] - zero) * scale
    for feature in range(len(factors)):
        a, b = factors[feature, 0] * BLOCK, factors[feature, 1] * BLOCK
        for at in range(0, len(positions), WIDTH):
            product = load(values, a + at, WIDTH) * load(values, b + at, WIDTH)
            store(block.features, feature * BLOCK + at, product)
        if len(rows.weights):
            apply_weights(rows, positions, block.features[feature])


@kernel(allocates=False)
def _nodes_as_sources(
    rows: TreeRows,
    moments: NodeMoments,
    nodes: Ints,
    origin: Floats,
    factors: Ints,
    workspace: _Workspace,
    block: _Sources,
) -> None:
    moved, terms = workspace.moved, workspace.terms
    for index in range(len(nodes)):
        node = nodes[index]
        for axis in range(len(origin)):
            offset = moments.centres[node, axis] - origin[axis]
            block.places[axis, index] = offset * block.scales[axis]
        for a in range(moved.shape[0]):
            for b in range(moved.shape[1]):
                moved[a, b] = moments.sums[node, a, b]
        move(rows, moments.centres[node], origin, terms, moved)
        for feature in range(len(factors)):
            block.features[feature, index] = moved[factors[feature, 0], factors[feature, 1]]
        block.bulk[index] = moved[0, 0] * moments.diagonals[node]


@kernel(allocates=False)
def _add_sources(
    block: _Sources, count: int, own: Ints, positions: Ints, order: Ints, exclusion: TreeExclusion
) -> None:
    """Add the block to each query's sums. `positions` are ascending, or empty for nodes."""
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
                _leave_out(exclusion, order, own[query], positions, exponents)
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
    block: _Sources, query: int, exponents: Floats, masses: Floats, count: int, are_nodes: bool
) -> None:
    least, coarseness = load(block.least, query * WIDTH, WIDTH), repeat(0.0)
    for at in range(0, count, WIDTH):
        exponent = load(exponents, at, WIDTH)
        least, mass = lesser(least, exponent), decayed(exponent, _CUTOFF)
        store(masses, at, mass)
        if are_nodes:
            coarseness = coarseness + mass * load(block.bulk, at, WIDTH) * (exponent + repeat(1.0))
    store(block.least, query * WIDTH, least)
    if are_nodes:
        block.coarseness[query] += total(coarseness)


@kernel(inline=True, allocates=False)
def _fill_exponents(block: _Sources, first: int, queries: int, count: int) -> None:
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
    exclusion: TreeExclusion, order: Ints, own: int, positions: Ints, exponents: Floats
) -> None:
    # Without groups the labels are the tree's own order, and only one row goes.
    only_itself = not exclusion.ordered and exclusion.labels.ctypes.data == order.ctypes.data
    if only_itself and not positions[0] <= own <= positions[-1]:
        return
    label, row = exclusion.labels[own], order[own]
    for source in range(len(positions)):
        position = np.uint64(positions[source])
        if excludes(exclusion.ordered, label, row, exclusion.labels[position], order[position]):
            exponents[source] = _CUTOFF


@kernel(inline=True, allocates=False)
def _unpack(block: _Sources, of_sum: Ints, query: int, sums: Floats) -> float:
    """Copy a query's sums to `sums` (layers, terms, values), and return its least exponent."""
    for layer in range(len(sums)):
        for entry in range(of_sum.size):
            sums[layer].flat[entry] = block.sums[layer, query, of_sum.flat[entry]]
    least = np.inf
    for index in range(WIDTH):
        least = block.least[query, index] if block.least[query, index] < least else least
    return least
