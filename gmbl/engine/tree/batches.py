"""The k nearest rows for many queries, on all threads."""

from collections.abc import Callable

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.jit import kernel
from gmbl.engine.threads import Result, short_slices, thread_count, thread_map
from gmbl.engine.tree.build import build_tree
from gmbl.engine.tree.layout import Metric, Tree, make_metric
from gmbl.engine.tree.leave_out import KEEP_ALL, NOBODY, LeaveOut, leave_out_rule
from gmbl.engine.tree.nearest import Nearest, find_nearest, room_for_nearest

_CACHED_CELLS = 100_000  # a smaller tree stays in the processor's cache in any order of queries
_QUICK_CELLS = 20_000_000  # read in some milliseconds


def nearest_rows(
    tree: Tree, queries: Floats, k: int, metric: Metric | None = None
) -> tuple[Ints, Floats]:
    """Rows and squared distances, (queries, k), nearest first, padded with -1 and infinity."""
    queries = np.ascontiguousarray(queries, np.float64)
    visits = visiting_order(tree, queries, metric)
    return _search(tree, metric, KEEP_ALL, queries, np.full(len(queries), NOBODY), visits, k)


def nearest_other_rows(
    tree: Tree,
    k: int,
    metric: Metric | None = None,
    rows: Ints | None = None,
    groups: Ints | None = None,
    ordered: bool = False,
) -> tuple[Ints, Floats]:
    """`nearest_rows` for stored rows (default: all), each without itself and its group.

    If `ordered`, only earlier rows count.
    """
    positions = np.empty_like(tree.order)
    positions[tree.order] = np.arange(len(positions))
    own = positions if rows is None else positions[rows]
    visits = tree.order if rows is None else np.argsort(own)
    queries = np.ascontiguousarray(tree.points.T[own])
    return _search(tree, metric, leave_out_rule(tree, groups, ordered), queries, own, visits, k)


def visiting_order(tree: Tree, queries: Floats, metric: Metric | None = None) -> Ints:
    """An order in which each query finds its part of the tree still in the processor's cache."""
    if tree.points.size < _CACHED_CELLS or len(queries) < 1000 or not np.isfinite(queries).all():
        return np.arange(len(queries))
    return build_tree(queries, metric, leaf_size=256).order


def map_queries(search: Callable[[Ints], Result], tree: Tree, visits: Ints) -> list[Result]:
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
    rule: LeaveOut,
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
        found = room_for_nearest(tree, k)
        _search_chunk(tree, metric, rule, queries.take(chunk, 0), own[chunk], found, *results)
        rows[chunk], distances[chunk] = results

    map_queries(search, tree, visits)
    return rows, distances


@kernel(allocates=False)
def _search_chunk(
    tree: Tree,
    metric: Metric,
    rule: LeaveOut,
    queries: Floats,
    own: Ints,
    found: Nearest,
    rows: Ints,
    distances: Floats,
) -> None:
    for query in range(len(queries)):
        count = find_nearest(tree, metric, queries[query], rule, own[query], found)
        for place in range(rows.shape[1]):
            rows[query, place] = tree.order[found.positions[place]] if place < count else -1
            distances[query, place] = found.distances[place] if place < count else np.inf
