"""Searches in a kd-tree: the k nearest points, and all points within a distance.

Both go depth first, and pass over a node whose box is too far, or whose points are all excluded
(Friedman, Bentley and Finkel, 1977). A leaf is read eight points at a time. All distances here
are squared. `find_nearest` and `find_within` serve one query, for use in other kernels.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.kdtree.build import LEAF, GrowingTree, Metric, Tree, build_tree, make_metric
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.runtime.simd import (
    WIDTH,
    below,
    first_lanes,
    greater,
    if_less,
    lane,
    lesser,
    load,
    lowest_bit,
    repeat,
    shifted,
    store,
    total,
)
from gmbl.engine.runtime.threads import Result, short_slices, thread_count, thread_map

NOBODY = -1  # as the position of a query: it is no stored point, so nothing is excluded
_MIXED = -1  # as the label of a node
_CACHED_CELLS = 100_000  # a smaller tree stays in the processor's cache in any order of queries
_QUICK_CELLS = 20_000_000  # read in some milliseconds
_MOST_SORTED = 128
# A box of identical points may round a little nearer than the points themselves. Without this
# slack, a search would read all of them for nothing.
_ROUNDING = 1 - 1e-14


class TreeExclusion(NamedTuple):
    """An `Exclusion` laid out for one tree, so that whole nodes can be passed over."""

    labels: Ints  # by position
    ordered: bool
    node_labels: Ints
    node_first_rows: Ints


NO_EXCLUSION = TreeExclusion(np.empty(0, np.int64), False, *np.empty((2, 0), np.int64))


class Nearest(NamedTuple):
    """The workspace of one search at a time."""

    distances: Floats  # squared, ascending
    positions: Ints
    stack_nodes: Ints
    stack_distances: Floats
    ranking: Floats


def nearest_rows(
    tree: GrowingTree, queries: Floats, k: int, metric: Metric | None = None
) -> tuple[Ints, Floats]:
    """Rows and squared distances, (queries, k), nearest first, padded with -1 and infinity."""
    queries = np.ascontiguousarray(queries, np.float64)
    own, visits = np.full(len(queries), NOBODY), _visiting_order(tree.tree, queries, metric)
    return _search(tree.tree, metric, NO_EXCLUSION, queries, own, visits, k)


def nearest_other_rows(
    tree: GrowingTree, rows: Ints, k: int, exclusion: Exclusion, metric: Metric | None = None
) -> tuple[Ints, Floats]:
    """`nearest_rows` for stored rows, each among the rows that it may learn from."""
    own = tree.positions(rows)
    queries = np.ascontiguousarray(tree.tree.points.T[own])
    return _search(tree.tree, metric, exclusion_in(tree, exclusion), queries, own, own.argsort(), k)


def rows_within(
    growing: GrowingTree, queries: Floats, limit: float, metric: Metric
) -> list[tuple[Ints, Ints, Floats]]:
    """The pairs under a squared distance, in pieces: each pair's query, its row, that square."""
    tree, queries = growing.tree, np.ascontiguousarray(queries, np.float64)

    def search(chunk: Ints) -> tuple[Ints, Ints, Floats]:
        stack, counts = np.empty(tree.depth + 1, np.int64), np.zeros_like(chunk)
        for _ in ("count the pairs", "list them"):
            found = np.empty(counts.sum(), np.int64), np.empty(counts.sum())
            _all_within(tree, metric, NO_EXCLUSION, queries[chunk], limit, stack, counts, *found)
        return np.repeat(chunk, counts), tree.order[found[0]], found[1]

    return _map_queries(search, tree, _visiting_order(tree, queries, metric))


def exclusion_in(growing: GrowingTree, exclusion: Exclusion) -> TreeExclusion:
    """It takes a pass over all points, so the tree keeps the latest."""
    tree = growing.tree

    def lay_out() -> tuple[TreeExclusion, Exclusion]:
        labels = np.asarray(exclusion.labels(tree.order), np.int64)
        nodes = np.zeros((2, len(tree.left)), np.int64)
        laid_out = TreeExclusion(labels, bool(exclusion.ordered), *nodes)
        if len(tree.order):
            _summarise_nodes(tree, laid_out)
        return laid_out, exclusion  # holding on to the groups keeps their id from being used again

    key = id(exclusion.groups), len(growing)
    return growing.derived(("exclusion", exclusion.ordered), key, lay_out)[0]


@kernel(inline=True, allocates=False)
def excludes(ordered: bool, own_label: int, own_row: int, label: int, row: int) -> bool:
    """The opposite of `Exclusion.allows`, for kernels."""
    return label == own_label or (ordered and row >= own_row)


@kernel(inline=True, allocates=False)
def _skips_point(tree: Tree, exclusion: TreeExclusion, own: int, position: int) -> bool:
    labels, rows = exclusion.labels, tree.order
    return own != NOBODY and excludes(
        exclusion.ordered, labels[own], rows[own], labels[position], rows[position]
    )


@kernel(inline=True, allocates=False)
def _skips_node(tree: Tree, exclusion: TreeExclusion, own: int, node: int) -> bool:
    labels, ordered, node_labels, first_rows = exclusion
    return own != NOBODY and excludes(
        ordered, labels[own], tree.order[own], node_labels[node], first_rows[node]
    )


@kernel(allocates=False)
def _summarise_nodes(tree: Tree, exclusion: TreeExclusion) -> None:
    for node in range(len(tree.left) - 1, -1, -1):
        if tree.left[node] == LEAF:
            labels, rows = exclusion.labels, tree.order
            start, stop = tree.start[node], tree.stop[node]
        else:
            labels, rows = exclusion.node_labels, exclusion.node_first_rows
            start, stop = tree.left[node], tree.left[node] + 2
        label, first = labels[start], rows[start]
        for part in range(start, stop):
            label = label if labels[part] == label else _MIXED
            first = rows[part] if rows[part] < first else first
        exclusion.node_labels[node], exclusion.node_first_rows[node] = label, first


def _visiting_order(tree: Tree, queries: Floats, metric: Metric | None = None) -> Ints:
    """An order in which each query finds its part of the tree still in the processor's cache."""
    if tree.points.size < _CACHED_CELLS or len(queries) < 1000 or not np.isfinite(queries).all():
        return np.arange(len(queries))
    return build_tree(queries, metric, leaf_size=256).order


def _map_queries(search: Callable[[Ints], Result], tree: Tree, visits: Ints) -> list[Result]:
    """Call `search` on pieces of `visits`, short even if every query has to read the whole tree."""
    surely_quick = 1 + _QUICK_CELLS // (1 + tree.points.size + 20 * len(tree.order))
    step = max(surely_quick, min(len(visits) // (8 * thread_count()), 16384))

    def run(_: None, start: int) -> list[Result]:
        stop = min(start + step, len(visits))
        return [search(visits[piece]) for piece in short_slices(start, stop, surely_quick)]

    tasks = thread_map(run, None, range(0, len(visits), step))
    return [result for results in tasks for result in results]


def _search(
    tree: Tree,
    metric: Metric | None,
    exclusion: TreeExclusion,
    queries: Floats,
    own: Ints,
    visits: Ints,
    k: int,
) -> tuple[Ints, Floats]:
    metric = metric or make_metric(np.ones(len(tree.points)))
    rows, distances = np.empty((len(queries), k), np.int64), np.empty((len(queries), k))

    def search(chunk: Ints) -> None:
        # Gathering and scattering in passes of their own lets the cache misses overlap.
        results = np.empty((len(chunk), k), np.int64), np.empty((len(chunk), k))
        found = nearest_workspace(tree, k)
        _all_nearest(tree, metric, exclusion, queries.take(chunk, 0), own[chunk], found, *results)
        rows[chunk], distances[chunk] = results

    _map_queries(search, tree, visits)
    return rows, distances


@kernel(allocates=False)
def _all_nearest(
    tree: Tree,
    metric: Metric,
    exclusion: TreeExclusion,
    queries: Floats,
    own: Ints,
    found: Nearest,
    rows: Ints,
    distances: Floats,
) -> None:
    for query in range(len(queries)):
        count = find_nearest(tree, metric, queries[query], exclusion, own[query], found)
        for place in range(rows.shape[1]):
            rows[query, place] = tree.order[found.positions[place]] if place < count else -1
            distances[query, place] = found.distances[place] if place < count else np.inf


@kernel(allocates=False)
def _all_within(
    tree: Tree,
    metric: Metric,
    exclusion: TreeExclusion,
    queries: Floats,
    limit: float,
    stack: Ints,
    counts: Ints,
    positions: Ints,
    distances: Floats,
) -> None:
    used = 0
    for query in range(len(queries)):
        rest = positions[used:], distances[used:]
        counts[query] = find_within(
            tree, metric, queries[query], exclusion, NOBODY, limit, stack, *rest
        )
        used += counts[query]


def nearest_workspace(tree: Tree, k: int) -> Nearest:
    stack = tree.depth + 1
    return Nearest(
        np.empty(k),
        np.empty(k, np.int64),
        np.empty(stack, np.int64),
        np.empty(stack),
        np.empty((2, -(-k // WIDTH) * WIDTH)),
    )


@kernel(allocates=False)
def find_nearest(
    tree: Tree, metric: Metric, query: Floats, exclusion: TreeExclusion, own: int, found: Nearest
) -> int:
    """Fill `found`, and return how many points there are in it: k, unless fewer are left.

    `own` is the query's position if it is a stored point to which `exclusion` applies, else NOBODY.
    Of the points tied at the k-th distance, those met first are kept.
    """
    k = len(found.distances)
    limit = np.inf
    for start in range(0, found.ranking.shape[1], WIDTH):
        store(found.ranking, start, repeat(np.inf))
    found.stack_nodes[0], found.stack_distances[0] = 0, 0.0
    waiting = 1 if k > 0 and len(tree.order) > 0 else 0
    while waiting > 0:
        waiting -= 1
        node, distance = found.stack_nodes[waiting], found.stack_distances[waiting]
        while distance < limit * _ROUNDING and not _skips_node(tree, exclusion, own, node):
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
                    if not _skips_point(tree, exclusion, own, first + index):
                        _offer(found.ranking, k, lane(distances, index), first + index)
                        limit = _last_distance(found.ranking, k)
            break
    return _read_out(found.ranking, found.distances, found.positions)


@kernel(allocates=False)
def find_within(
    tree: Tree,
    metric: Metric,
    query: Floats,
    exclusion: TreeExclusion,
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
        if box_distance(tree, metric, query, node) >= limit or _skips_node(
            tree, exclusion, own, node
        ):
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
                if not _skips_point(tree, exclusion, own, first + index):
                    if count < len(positions):
                        positions[count], distances[count] = first + index, lane(squares, index)
                    count += 1
    return count


@kernel(inline=True, allocates=False)
def box_distance(tree: Tree, metric: Metric, query: Floats, node: int) -> float:
    """No point of the node is nearer than this, up to rounding."""
    inputs = len(query)
    sums = repeat(0.0)
    for axis in range(0, inputs, WIDTH):
        count = inputs - axis
        at = load(query, axis, count)
        under = load(tree.low, node * inputs + axis, count) - at
        over = at - load(tree.high, node * inputs + axis, count)
        gap = greater(greater(under, over), repeat(0.0)) * load(metric.scales, axis, count)
        sums = sums + lesser(gap * gap, load(metric.caps, axis, count))
    return total(sums)


@kernel(inline=True, allocates=False)
def point_distances(tree: Tree, metric: Metric, query: Floats, position: int, count: int) -> Any:
    """Lanes for the points from `position` on. Only the first `count` mean anything."""
    sums = repeat(0.0)
    for axis in range(len(query)):
        if metric.scales[axis] != 0:
            values = load(tree.points, axis * tree.points.shape[1] + position, count)
            gap = (values - repeat(query[axis])) * repeat(metric.scales[axis])
            sums = sums + lesser(gap * gap, repeat(metric.caps[axis]))
    return sums


# A ranking keeps the k least of the distances that it is offered. It has two rows, distances and
# positions (floats hold them exactly), in which infinity marks a free place. For small k it is
# sorted, and an offer passes through all of it in vectors, with no branch to mispredict. For
# large k it is a heap with the greatest distance first.


@kernel(inline=True, allocates=False)
def _last_distance(ranking: Floats, k: int) -> float:
    """Only a smaller distance can still get in."""
    return ranking[0, k - 1 if k <= _MOST_SORTED else 0]


@kernel(inline=True, allocates=False)
def _offer(ranking: Floats, k: int, distance: float, position: int) -> None:
    if k > _MOST_SORTED:
        if distance < ranking[0, 0]:
            _replace_greatest(ranking, k, distance, float(position))
        return
    size = ranking.shape[1]
    new_distance, new_position = repeat(distance), repeat(float(position))
    distances = positions = repeat(-1.0)
    start = 0
    while start < size:
        last_distances, last_positions = distances, positions
        distances, positions = load(ranking, start, WIDTH), load(ranking, size + start, WIDTH)
        before = shifted(last_distances, distances)
        comer = if_less(new_distance, before, shifted(last_positions, positions), new_position)
        store(ranking, start, lesser(greater(new_distance, before), distances))
        store(ranking, size + start, if_less(new_distance, distances, comer, positions))
        start += WIDTH


@kernel(inline=True, allocates=False)
def _read_out(ranking: Floats, distances: Floats, positions: Ints) -> int:
    """Empty the ranking into these, in ascending order. Returns how many places were taken."""
    k, count = len(distances), 0
    for place in range(k - 1, -1, -1):
        source = place if k <= _MOST_SORTED else 0
        distances[place] = ranking[0, source]
        if distances[place] < np.inf:
            positions[place] = int(ranking[1, source])
            count += 1
        if k > _MOST_SORTED:
            _replace_greatest(ranking, place, ranking[0, place], ranking[1, place])
    return count


@kernel(allocates=False)
def _replace_greatest(heap: Floats, size: int, distance: float, position: float) -> None:
    place, child = 0, 1
    while child < size:
        if child + 1 < size:
            child += heap[0, child + 1] > heap[0, child]
        if heap[0, child] <= distance:
            break
        heap[0, place], heap[1, place] = heap[0, child], heap[1, child]
        place, child = child, 2 * child + 1
    heap[0, place], heap[1, place] = distance, position
