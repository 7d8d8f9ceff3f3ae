"""The k nearest points to one query, for use in other kernels."""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.jit import kernel
from gmbl.engine.lanes import WIDTH, below, first_lanes, lane, lowest_bit
from gmbl.engine.tree.distance import box_distance, point_distances
from gmbl.engine.tree.layout import LEAF, Metric, Tree
from gmbl.engine.tree.leave_out import LeaveOut, skips_node, skips_point
from gmbl.engine.tree.ranking import clear, last_distance, offer, read_out, room_for_ranking

# A box of identical points may round a little nearer than the points themselves. Without this
# slack, a search would read all of them for nothing.
_ROUNDING = 1 - 1e-14


class Nearest(NamedTuple):
    """Room for one search at a time."""

    distances: Floats  # squared, ascending
    positions: Ints
    stack_nodes: Ints
    stack_distances: Floats
    ranking: Floats


def room_for_nearest(tree: Tree, k: int) -> Nearest:
    stack = tree.depth + 1
    return Nearest(
        np.empty(k),
        np.empty(k, np.int64),
        np.empty(stack, np.int64),
        np.empty(stack),
        room_for_ranking(k),
    )


@kernel(allocates=False)
def find_nearest(
    tree: Tree, metric: Metric, query: Floats, rule: LeaveOut, own: int, found: Nearest
) -> int:
    """Fill `found`, and return how many points there are in it: k, unless fewer are left.

    `own` is the query's position if it is a stored point to which `rule` applies, else NOBODY.
    Of the points tied at the k-th distance, those met first are kept.
    """
    k = len(found.distances)
    limit = np.inf
    clear(found.ranking)
    found.stack_nodes[0], found.stack_distances[0] = 0, 0.0
    waiting = 1 if k > 0 and len(tree.order) > 0 else 0
    while waiting > 0:
        waiting -= 1
        node, distance = found.stack_nodes[waiting], found.stack_distances[waiting]
        while distance < limit * _ROUNDING and not skips_node(tree, rule, own, node):
            left = tree.left[node]
            if left != LEAF:
                to_left = box_distance(tree, metric, query, left)
                to_right = box_distance(tree, metric, query, left + 1)
                go_right = to_right < to_left
                node, distance = left + go_right, to_right if go_right else to_left
                found.stack_nodes[waiting] = left + 1 - go_right
                found.stack_distances[waiting] = to_left if go_right else to_right
                waiting += 1
                continue
            stop = tree.stop[node]
            for first in range(tree.start[node], stop, WIDTH):
                distances = point_distances(tree, metric, query, first, stop - first)
                nearer = below(distances, limit) & first_lanes(stop - first)
                while nearer:
                    index = lowest_bit(nearer)
                    nearer &= nearer - 1
                    if not skips_point(tree, rule, own, first + index):
                        offer(found.ranking, k, lane(distances, index), first + index)
                        limit = last_distance(found.ranking, k)
            break
    return read_out(found.ranking, found.distances, found.positions)
