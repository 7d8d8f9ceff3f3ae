"""All rows within a distance of each query."""

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.jit import kernel
from gmbl.engine.lanes import WIDTH, below, lane, lowest_bit
from gmbl.engine.tree.batches import map_queries
from gmbl.engine.tree.distance import box_distance, point_distances
from gmbl.engine.tree.layout import LEAF, Metric, Tree

Found = tuple[Ints, Ints, Floats]  # for each pair: the query, the row, their squared distance


def rows_within(tree: Tree, queries: Floats, limit: float, metric: Metric) -> list[Found]:
    """The pairs whose squared distance is under `limit`, in pieces and in no particular order."""
    queries = np.ascontiguousarray(queries, np.float64)

    def search(visits: Ints) -> Found:
        stack = np.empty(tree.depth + 1, np.int64)
        count = _list_pairs(tree, metric, queries, visits, limit, stack, _room(0))
        found = _room(count)
        _list_pairs(tree, metric, queries, visits, limit, stack, found)
        return found

    return map_queries(search, tree, np.arange(len(queries)))


def _room(count: int) -> Found:
    return np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count)


@kernel(allocates=False)
def _list_pairs(
    tree: Tree,
    metric: Metric,
    queries: Floats,
    visits: Ints,
    limit: float,
    stack: Ints,
    found: Found,
) -> int:
    """Count the pairs, and write down those that there is room for."""
    count = 0
    for visit in visits:
        query = queries[visit]
        stack[0], waiting = 0, 1
        while waiting > 0:
            waiting -= 1
            node = stack[waiting]
            if box_distance(tree, metric, query, node) >= limit:
                continue
            if tree.left[node] != LEAF:
                stack[waiting], stack[waiting + 1] = tree.left[node] + 1, tree.left[node]
                waiting += 2
                continue
            stop = tree.stop[node]
            for first in range(tree.start[node], stop, WIDTH):
                distances = point_distances(tree, metric, query, first, stop - first)
                inside = below(distances, limit)
                while inside and first + lowest_bit(inside) < stop:
                    index = lowest_bit(inside)
                    inside &= inside - 1
                    if count < len(found[0]):
                        found[0][count], found[1][count] = visit, tree.order[first + index]
                        found[2][count] = lane(distances, index)
                    count += 1
    return count
