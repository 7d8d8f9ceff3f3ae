"""Modes M and F: the moments of each node's rows, so that a node can be added as one.

A node that is small against the kernel is added whole, at the kernel mass of its centre (Deng and
Moore, 1995). The error grows with its *diagonal*: the kernel's exponent from corner to corner.
The rows that a query leaves out are subtracted again, each at the mass of its node.
"""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.kdtree.build import LEAF, TAIL, GrowingTree, Metric, Tree
from gmbl.engine.kdtree.query import NOBODY
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.runtime.workers import checkpoint, with_rows
from gmbl.gmstring.plan import Job, Plan
from gmbl.gmstring.sums import (
    BLOCK,
    Batch,
    Blocks,
    TreeRows,
    add_rows,
    block_workspace,
    move,
)

_LEAST_MASS = 4.0
_MOST_COARSENESS = 5.0  # in grains; it is about 2 among evenly spread rows
_MOST_SUMS = 600  # for a node; more would outweigh the rows
_LARGEST_GROUPS = 32  # on average; every member is taken out of its node one by one
_NODES_A_STEP = 2000


class NodeMoments(NamedTuple):
    """A node's sums are measured from its own centre, so no offset in the data can spoil them."""

    grain: float  # the longest diagonal of a node that is added whole near a query
    diagonals: Floats  # (nodes,)
    centres: Floats  # (nodes, used inputs)
    sums: Floats  # (nodes, terms, values)
    next_in_group: Ints  # by position, in a ring; empty without groups


def node_moments(
    job: Job, growing: GrowingTree, rows: TreeRows, metric: Metric, origin_y: Floats
) -> NodeMoments | None:
    """None if the plan is exact, or they would not pay."""
    plan, tree, (_, terms, values) = job.plan, growing.tree, job.shape
    groups, ordered = job.exclusion or (None, False)
    if plan.tree_mode == "S" or ordered or terms * values > _MOST_SUMS:
        return None
    grain, ranges = _grain(plan), plan.per_unit.tobytes()
    key = (grain, plan.decay, plan.scales.tobytes(), ranges)
    diagonals = growing.derived(
        "diagonals", key, lambda: _diagonals(growing, metric, plan.decay, grain)
    )
    ring: Ints | None = np.empty(0, np.int64)
    if diagonals is not None and groups is not None:
        # Holding on to the groups keeps their id from being used again.
        ring, _ = growing.derived(
            "ring",
            (id(groups), len(growing)),
            lambda: (with_rows(len(groups), _rings, groups[tree.order]), groups),
        )
    if diagonals is None or ring is None:
        return None
    centres, sums = growing.derived(
        ("sums", terms, values),
        (plan.basis.products.tobytes(), ranges),
        lambda: _node_sums(plan, tree, rows, origin_y, values),
    )
    return NodeMoments(grain, diagonals, centres, sums, ring)


@kernel(inline=True, allocates=False)
def is_accurate(moments: NodeMoments, mass: float, coarseness: float) -> bool:
    """Whether a query had enough mass, mostly from near and fine nodes. If not, it is redone.

    The `coarseness` sums each node's mass times its diagonal, times one more than its exponent.
    """
    return mass > _LEAST_MASS and coarseness < _MOST_COARSENESS * moments.grain * mass


@kernel(allocates=False)
def take_out_group(
    tree: Tree,
    metric: Metric,
    rows: TreeRows,
    decay: float,
    moments: NodeMoments,
    nodes: Ints,
    batch: Batch,
    query: int,
    blocks: Blocks,
) -> None:
    """Subtract the rows that a query leaves out, each with the mass of its node among `nodes`."""
    own = member = batch.own[query]
    origin, origin_y = batch.origin[query], batch.origin_y[query]
    while member != NOBODY:
        low, high = 0, len(nodes)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if tree.start[nodes[middle]] <= member else (low, middle)
        if tree.start[nodes[low]] <= member < tree.stop[nodes[low]]:
            exponent = 0.0
            for axis in range(batch.points.shape[1]):
                gap = moments.centres[nodes[low], axis] - batch.points[query, axis]
                exponent += decay * min((gap * metric.scales[axis]) ** 2, metric.caps[axis])
            for layer in range(batch.sums.shape[1]):
                blocks.positions[0], blocks.masses[0] = member, -np.exp(-exponent * (1 + layer))
                sums = batch.sums[query, layer]
                add_rows(rows, blocks.positions[:1], blocks.masses, origin, origin_y, blocks, sums)
        member = moments.next_in_group[member] if len(moments.next_in_group) else own
        member = NOBODY if member == own else member


def _grain(plan: Plan) -> float:
    """Errors grow with a node's size, against the kernel's width and the inputs' ranges alike."""
    fast = min(max(plan.decay * plan.scales.max() ** 2 / 256, 0.2), 2.0)
    return float(fast if plan.tree_mode == "F" else fast / 10)


def _diagonals(growing: GrowingTree, metric: Metric, decay: float, grain: float) -> Floats | None:
    """None if most rows are in leaves too large to be added whole even well away from a query."""
    tree = growing.tree
    sides = (tree.high - tree.low) * metric.scales
    diagonals = decay * np.minimum(sides**2, metric.caps).sum(axis=1)
    if len(tree.order) > growing.built:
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


def _node_sums(
    plan: Plan, tree: Tree, rows: TreeRows, origin_y: Floats, values: int
) -> tuple[Floats, Floats]:
    size = plan.basis.size
    centres, sums = tree.low.copy(), np.zeros((len(tree.left), size, values))
    blocks = block_workspace(size, values)
    workspace = np.empty((size + 1, values))
    numeric = np.flatnonzero(~plan.categorical)
    for stop in range(len(sums), 0, -_NODES_A_STEP):
        checkpoint()
        nodes = np.arange(stop - 1, max(stop - _NODES_A_STEP, 0) - 1, -1)
        _sum_nodes(tree, rows, nodes, numeric, origin_y, blocks, workspace, centres, sums)
    return centres, sums


@kernel(allocates=False)
def _sum_nodes(
    tree: Tree,
    rows: TreeRows,
    nodes: Ints,
    numeric: Ints,
    origin_y: Floats,
    blocks: Blocks,
    workspace: Floats,
    centres: Floats,
    sums: Floats,
) -> None:
    """Children come before their parents. A centre is the weighted mean of the numeric inputs."""
    for node in nodes:
        start, stop, left = tree.start[node], tree.stop[node], tree.left[node]
        for axis in numeric:
            low, offsets, total = tree.low[node, axis], 0.0, 0.0
            if left == LEAF:
                for position in range(start, stop):
                    weight = rows.weights[position] if len(rows.weights) else 1.0
                    offsets += weight * (tree.points[axis, position] - low)
                    total += weight
            else:
                for child in range(left, left + 2):
                    offsets += (centres[child, axis] - low) * sums[child, 0, 0]
                    total += sums[child, 0, 0]
            centres[node, axis] = low + offsets / total
        if left == LEAF:
            for first in range(start, stop, BLOCK):
                positions = blocks.positions[: stop - first]
                for row in range(len(positions)):
                    positions[row], blocks.masses[row] = first + row, 1.0
                add_rows(
                    rows, positions, blocks.masses, centres[node], origin_y, blocks, sums[node]
                )
            continue
        terms, moved = workspace[0], workspace[1:]
        for child in range(left, left + 2):
            for a in range(moved.shape[0]):
                for b in range(moved.shape[1]):
                    moved[a, b] = sums[child, a, b]
            move(rows, centres[child], centres[node], terms, moved)
            for a in range(moved.shape[0]):
                for b in range(moved.shape[1]):
                    sums[node, a, b] += moved[a, b]
