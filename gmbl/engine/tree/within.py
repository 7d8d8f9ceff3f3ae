"""All points within a distance of a query."""

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.jit import kernel
from gmbl.engine.lanes import WIDTH, below, first_lanes, lane, lowest_bit
from gmbl.engine.tree.batches import map_queries, visiting_order
from gmbl.engine.tree.distance import box_distance, point_distances
from gmbl.engine.tree.layout import LEAF, Metric, Tree
from gmbl.engine.tree.leave_out import KEEP_ALL, NOBODY, LeaveOut, skips_node, skips_point


@kernel(allocates=False)
def find_within(
    tree: Tree,
    metric: Metric,
    query: Floats,
    rule: LeaveOut,
    own: int,
    limit: float,
    stack: Ints,
    positions: Ints,
    distances: Floats,
) -> int:
    """Count the points whose squared distance is under `limit`, and list as many as fit."""
    stack[0], waiting, count = 0, 1, 0
    while waiting > 0:
        waiting -= 1
        node = stack[waiting]
        if box_distance(tree, metric, query, node) >= limit or skips_node(tree, rule, own, node):
            continue
        if tree.left[node] != LEAF:
            stack[waiting], stack[waiting + 1] = tree.left[node] + 1, tree.left[node]
            waiting += 2
            continue
        stop = tree.stop[node]
        for first in range(tree.start[node], stop, WIDTH):
            squares = point_distances(tree, metric, query, first, stop - first)
            inside = below(squares, limit) & first_lanes(stop - first)
            while inside:
                index = lowest_bit(inside)
                inside &= inside - 1
                if not skips_point(tree, rule, own, first + index):
                    if count < len(positions):
                        positions[count], distances[count] = first + index, lane(squares, index)
                    count += 1
    return count


def rows_within(
    tree: Tree, queries: Floats, limit: float, metric: Metric
) -> list[tuple[Ints, Ints, Floats]]:
    """The pairs under a squared distance, in pieces: each pair's query, its row, that square."""
    queries = np.ascontiguousarray(queries, np.float64)

    def search(chunk: Ints) -> tuple[Ints, Ints, Floats]:
        stack, counts = np.empty(tree.depth + 1, np.int64), np.zeros_like(chunk)
        for _ in ("count the pairs", "list them"):
            found = np.empty(counts.sum(), np.int64), np.empty(counts.sum())
            _search_chunk(tree, metric, KEEP_ALL, queries[chunk], limit, stack, counts, *found)
        return np.repeat(chunk, counts), tree.order[found[0]], found[1]

    return map_queries(search, tree, visiting_order(tree, queries, metric))


@kernel(allocates=False)
def _search_chunk(
    tree: Tree,
    metric: Metric,
    rule: LeaveOut,
    queries: Floats,
    limit: float,
    stack: Ints,
    counts: Ints,
    positions: Ints,
    distances: Floats,
) -> None:
    used = 0
    for query in range(len(queries)):
        room = positions[used:], distances[used:]
        counts[query] = find_within(tree, metric, queries[query], rule, NOBODY, limit, stack, *room)
        used += counts[query]
