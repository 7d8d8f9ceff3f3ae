"""Cells of queries that lie close together, and the nodes that hold the mass for a cell."""

import math

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.compiled.batch import LAST_EXPONENT, SWEEP_SLACK
from gmbl.engine.compiled.lumps import Lumps
from gmbl.engine.kdtree.build import LEAF, Metric, Tree
from gmbl.engine.plan import Plan
from gmbl.engine.runtime.jit import kernel

CELL_QUERIES = 256
# A cell's sums share one origin. They stay accurate while its sides are within 8 kernel widths.
_WIDEST_EXPONENT = 64.0
_GRID_SIDE = 2.0  # in the same units
_DROPPED_MASS = 1e-4  # of a whole node, in modes M and F


def grid_boxes(plan: Plan, low: Floats, points: Floats) -> Floats:
    """For each point, the box (2, inputs) around it on a fixed grid that starts at `low`.

    Lumps are chosen for such a box, so an answer does not depend on the other queries.
    """
    per_side = np.maximum(plan.scales * math.sqrt(plan.decay) / _GRID_SIDE, 0.5) * plan.per_unit
    corner = low + np.floor((points - low) * per_side) / per_side
    boxes = np.stack([corner, corner + 1 / per_side], axis=1)
    boxes[:, :, plan.categorical] = points[:, None, plan.categorical]
    return boxes


@kernel(allocates=False)
def fill_cell(metric: Metric, decay: float, boxes: Floats, on_grid: bool, cell: Floats) -> int:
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
def choose_origin(tree: Tree, metric: Metric, cell: Floats, origin: Floats) -> None:
    """The middle of the cell, but among the rows; for a category, a level."""
    for axis in range(len(origin)):
        middle = cell[0, axis] / 2 + cell[1, axis] / 2
        middle = cell[0, axis] if metric.caps[axis] < np.inf else middle
        origin[axis] = min(max(middle, tree.low[0, axis]), tree.high[0, axis])


@kernel(allocates=False)
def list_nodes(
    tree: Tree, metric: Metric, decay: float, lumps: Lumps, cell: Floats, stack: Ints, nodes: Ints
) -> tuple[int, int]:
    """List the leaves to add row by row in `nodes[0]`, and the lumps in `nodes[1]`.

    Both lists are in the order of their positions. Returns their lengths.
    """
    stack[0], waiting, leaves, lumped = 0, 1, 0, 0
    while waiting:
        waiting -= 1
        node = stack[waiting]
        exponent = 0.0
        for axis in range(cell.shape[1]):
            under, over = (
                tree.low[node, axis] - cell[1, axis],
                cell[0, axis] - tree.high[node, axis],
            )
            gap = max(under, over, 0.0) * metric.scales[axis]
            exponent += decay * min(gap * gap, metric.caps[axis])
        if exponent > LAST_EXPONENT + SWEEP_SLACK:
            continue
        if lumps.grain > 0:
            if exponent > np.log((tree.stop[node] - tree.start[node]) / _DROPPED_MASS):
                continue
            # The less a node weighs, the coarser it may be.
            if lumps.diagonals[node] <= lumps.grain * (1 + exponent / 2):
                nodes[1, lumped] = node
                lumped += 1
                continue
        if tree.left[node] == LEAF:
            nodes[0, leaves] = node
            leaves += 1
        else:
            stack[waiting], stack[waiting + 1] = tree.left[node] + 1, tree.left[node]
            waiting += 2
    return leaves, lumped


@kernel(allocates=False)
def sweep_pays(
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
