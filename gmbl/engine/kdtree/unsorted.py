"""The k nearest points in no particular order, which for a large k is far quicker to find.

A search lists every point that is nearer than its limit. Whenever the list has grown well past k,
it keeps the k nearest, and the last of those is the new limit.
"""

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.kdtree.build import LEAF, GrowingTree, Metric, Tree, make_metric
from gmbl.engine.kdtree.query import box_distance, point_distances
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.runtime.simd import WIDTH, below, first_lanes, lane, lowest_bit
from gmbl.engine.selection import value_of_rank


def nearest_unsorted(growing: GrowingTree, queries: Floats, k: int) -> Ints:
    """(queries, k): rows by Euclidean distance, padded with -1."""
    tree, found = growing.tree, np.full((len(queries), k), -1)
    lists, waiting = np.empty((2, 2 * k + WIDTH)), np.empty(tree.depth + 1)
    places, stack = np.empty(lists.shape[1], np.int64), np.empty(len(waiting), np.int64)
    metric = make_metric(np.ones(len(tree.points)))
    _search(tree, metric, queries, stack, waiting, places, lists[0], lists[1], found)
    return found


@kernel(allocates=False)
def _search(
    tree: Tree,
    metric: Metric,
    queries: Floats,
    stack: Ints,
    stack_distances: Floats,
    positions: Ints,
    squares: Floats,
    spare: Floats,
    found: Ints,
) -> None:
    k = found.shape[1]
    for index in range(len(queries)):
        query = queries[index]
        limit, count, waiting = np.inf, 0, 1
        stack[0], stack_distances[0] = 0, 0.0
        while waiting:
            waiting -= 1
            node = stack[waiting]
            if stack_distances[waiting] >= limit:
                continue
            left, stop = tree.left[node], tree.stop[node]
            if left != LEAF:
                to_left = box_distance(tree, metric, query, left)
                to_right = box_distance(tree, metric, query, left + 1)
                near = waiting + (to_left <= to_right)  # on top, so that it comes first
                stack[near], stack_distances[near] = left, to_left
                far = 2 * waiting + 1 - near
                stack[far], stack_distances[far] = left + 1, to_right
                waiting += 2
                continue
            for first in range(tree.start[node], stop, WIDTH):
                distances = point_distances(tree, metric, query, first, stop - first)
                nearer = below(distances, limit) & first_lanes(stop - first)
                while nearer:
                    place = lowest_bit(nearer)
                    nearer &= nearer - 1
                    positions[count], squares[count] = first + place, lane(distances, place)
                    count += 1
                if count >= 2 * k:
                    limit, count = _keep_nearest(positions, squares, count, k, spare), k
        if count > k:
            _keep_nearest(positions, squares, count, k, spare)
        for place in range(min(count, k)):
            found[index, place] = tree.order[positions[place]]


@kernel(allocates=False)
def _keep_nearest(positions: Ints, squares: Floats, count: int, k: int, spare: Floats) -> float:
    """Move the k nearest to the front, and return the square of the last."""
    edge, ties = value_of_rank(squares, count, k - 1, spare), k
    for place in range(count):
        ties -= squares[place] < edge
    kept = np.uint64(0)
    for place in range(count):
        square = squares[place]
        positions[kept], squares[kept] = positions[place], square
        ties -= square == edge
        kept += np.uint64((square < edge) | ((square == edge) & (ties >= 0)))
    return edge
