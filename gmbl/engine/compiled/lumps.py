"""For modes M and F: the moments of each node's rows, so that the node can be added as one."""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.compiled.batch import Batch
from gmbl.engine.compiled.buffers import BLOCK
from gmbl.engine.compiled.index import Index
from gmbl.engine.compiled.sums import Blocks, TreeRows, add_rows, move, room_for_blocks
from gmbl.engine.kdtree.build import LEAF, TAIL, Metric, Tree
from gmbl.engine.kdtree.query import NOBODY
from gmbl.engine.plan import Plan
from gmbl.engine.pool import Pool
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.runtime.workers import checkpoint, with_rows

_LEAST_MASS = 4.0
_MOST_STRAIN = 5.0  # in grains; it is about 2 among evenly spread rows
_MOST_SUMS = 600  # for a node; more would outweigh the rows
_LARGEST_GROUPS = 32  # on average; every member is taken out of its lump one by one
_NODES_A_STEP = 2000


class Lumps(NamedTuple):
    """A node's sums are measured from its own centre, so no offset in the data can spoil them."""

    grain: float  # the longest diagonal of a lump near a query; 0 for no lumps
    diagonals: Floats  # (nodes,) the exponent from corner to corner
    centres: Floats  # (nodes, used inputs)
    sums: Floats  # (nodes, terms, values)
    next_in_group: Ints  # by position, in a ring; empty without groups


NO_LUMPS = Lumps(0.0, np.empty(0), np.empty((0, 0)), np.empty((0, 0, 0)), np.empty(0, np.int64))


def lumps_for(pool: Pool, plan: Plan, index: Index, metric: Metric, values: int) -> Lumps:
    """The lumps of a plan, or NO_LUMPS if it is exact or they would not pay."""
    if plan.tree_mode == "S" or pool.ordered or plan.basis.size * values > _MOST_SUMS:
        return NO_LUMPS
    grain, ranges = _grain(plan), plan.per_unit.tobytes()
    key = (grain, plan.decay, plan.scales.tobytes(), ranges)
    diagonals = index.derived(
        "diagonals", key, lambda: _diagonals(index, metric, plan.decay, grain)
    )
    ring: Ints | None = NO_LUMPS.next_in_group
    if diagonals is not None and (groups := pool.groups) is not None:
        ring = index.by_groups(
            "ring", groups, lambda: with_rows(len(groups), _rings, groups[index.tree.order])
        )
    if diagonals is None or ring is None:
        return NO_LUMPS
    name = ("sums", plan.basis.size, values)
    centres, sums = index.derived(
        name, (plan.basis.products.tobytes(), ranges), lambda: _node_sums(plan, index, values)
    )
    return Lumps(grain, diagonals, centres, sums, ring)


@kernel(inline=True, allocates=False)
def is_accurate(lumps: Lumps, mass: float, strain: float) -> bool:
    """Whether a query had enough mass, mostly from near and fine lumps. If not, it is redone.

    The `strain` sums each lump's mass times its diagonal, times one more than its exponent.
    """
    return mass > _LEAST_MASS and strain < _MOST_STRAIN * lumps.grain * mass


@kernel(allocates=False)
def take_out_group(
    tree: Tree,
    metric: Metric,
    rows: TreeRows,
    decay: float,
    lumps: Lumps,
    nodes: Ints,
    batch: Batch,
    query: int,
    blocks: Blocks,
) -> None:
    """Subtract the rows that a query leaves out, each with the mass of its lump among `nodes`."""
    own = member = batch.own[query]
    while member != NOBODY:
        low, high = 0, len(nodes)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if tree.start[nodes[middle]] <= member else (low, middle)
        if tree.start[nodes[low]] <= member < tree.stop[nodes[low]]:
            exponent = 0.0
            for axis in range(batch.points.shape[1]):
                gap = lumps.centres[nodes[low], axis] - batch.points[query, axis]
                exponent += decay * min((gap * metric.scales[axis]) ** 2, metric.caps[axis])
            for layer in range(batch.sums.shape[1]):
                blocks.positions[0], blocks.masses[0] = member, -np.exp(-exponent * (1 + layer))
                origin, origin_y, sums = (
                    batch.origin[query],
                    batch.origin_y[query],
                    batch.sums[query, layer],
                )
                add_rows(rows, blocks.positions[:1], blocks.masses, origin, origin_y, blocks, sums)
        member = lumps.next_in_group[member] if len(lumps.next_in_group) else own
        member = NOBODY if member == own else member


def _grain(plan: Plan) -> float:
    """Errors grow with a lump's size, against the kernel's width and the inputs' ranges alike."""
    fast = min(max(plan.decay * plan.scales.max() ** 2 / 256, 0.2), 2.0)
    return float(fast if plan.tree_mode == "F" else fast / 10)


def _diagonals(index: Index, metric: Metric, decay: float, grain: float) -> Floats | None:
    """None if most rows are in leaves too large to be lumps even well away from a query."""
    tree = index.tree
    diagonals = decay * np.minimum(((tree.high - tree.low) * metric.scales) ** 2, metric.caps).sum(
        1
    )
    if len(tree.order) > index.built:
        diagonals[[0, TAIL]] = np.inf  # they keep changing
    fine = (tree.left == LEAF) & (diagonals <= 4 * grain)
    return diagonals if 2 * (tree.stop - tree.start)[fine].sum() > len(tree.order) else None


def _rings(groups: Ints) -> Ints | None:
    sizes = np.bincount(groups)
    if sizes @ sizes > _LARGEST_GROUPS * len(groups):
        return None
    members, sizes = np.argsort(groups, kind="stable"), sizes[sizes > 0]
    ends = np.cumsum(sizes)
    following = np.roll(members, -1)
    following[ends - 1] = members[ends - sizes]
    ring = np.empty_like(members)
    ring[members] = following
    return ring


def _node_sums(plan: Plan, index: Index, values: int) -> tuple[Floats, Floats]:
    tree, size = index.tree, plan.basis.size
    centres, sums = tree.low.copy(), np.zeros((len(tree.left), size, values))
    rows, blocks = index.rows(plan), room_for_blocks(size, values)
    room = np.empty((size + 1, values))
    numeric = np.flatnonzero(~plan.categorical)
    for stop in range(len(sums), 0, -_NODES_A_STEP):
        checkpoint()
        nodes = np.arange(stop - 1, max(stop - _NODES_A_STEP, 0) - 1, -1)
        _sum_nodes(tree, rows, nodes, numeric, index.typical_y, blocks, room, centres, sums)
    return centres, sums


@kernel(allocates=False)
def _sum_nodes(
    tree: Tree,
    rows: TreeRows,
    nodes: Ints,
    numeric: Ints,
    origin_y: Floats,
    blocks: Blocks,
    room: Floats,
    centres: Floats,
    sums: Floats,
) -> None:
    """Children come before their parents. A centre is the mean of the numeric inputs."""
    for node in nodes:
        start, stop, left = tree.start[node], tree.stop[node], tree.left[node]
        for axis in numeric:
            low, offsets = tree.low[node, axis], 0.0
            if left == LEAF:
                for position in range(start, stop):
                    offsets += tree.points[axis, position] - low
            else:
                for child in range(left, left + 2):
                    offsets += (centres[child, axis] - low) * (tree.stop[child] - tree.start[child])
            centres[node, axis] = low + offsets / (stop - start)
        if left == LEAF:
            for first in range(start, stop, BLOCK):
                positions = blocks.positions[: stop - first]
                for row in range(len(positions)):
                    positions[row], blocks.masses[row] = first + row, 1.0
                add_rows(
                    rows, positions, blocks.masses, centres[node], origin_y, blocks, sums[node]
                )
            continue
        terms, moved = room[0], room[1:]
        for child in range(left, left + 2):
            for a in range(moved.shape[0]):
                for b in range(moved.shape[1]):
                    moved[a, b] = sums[child, a, b]
            move(rows, centres[child], centres[node], terms, moved)
            for a in range(moved.shape[0]):
                for b in range(moved.shape[1]):
                    sums[node, a, b] += moved[a, b]
