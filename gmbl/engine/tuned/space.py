"""The memory's rows in one member's coordinates, and the nearest of them to a query."""

import threading
from typing import Any

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.runtime.workers import checkpoint
from gmbl.engine.tuned import direct
from gmbl.engine.tuned.axes import place
from gmbl.engine.tuned.queries import Queries
from gmbl.model.committee import Local

_PLACED_AT_ONCE = 20_000
_TREE_ROWS = 30_000  # with fewer, a scan finds a few hundred neighbors as quickly
_TREE_QUERIES = 50  # with fewer, building a tree costs more than scanning
_GOLDEN = (5**0.5 - 1) / 2


def tie_breakers(rows: Ints) -> Floats:
    """A tiny last coordinate. When more rows tie than a member reaches, it picks among them
    evenly, where taking the first ones would be biased in a sorted file."""
    return 1e-4 * (rows * _GOLDEN % 1.0)


class Space:
    """`points` is (axes + 1, room): the first `size` columns are rows, and more can be added."""

    def __init__(self, local: Local) -> None:
        self.local = local
        self.points = np.empty((len(local.axes) + 1, 0))
        self.size = 0
        self._tree: Any = None
        self._lock = threading.Lock()

    def extend(self, x: Floats) -> None:
        """Catch up with the memory's inputs `x`."""
        if len(x) == self.size:
            return
        if len(x) > self.points.shape[1]:
            grown = np.empty((len(self.points), len(x) + self.size // 2))
            grown[:, : self.size] = self.points[:, : self.size]
            self.points = grown
        for start in range(self.size, len(x), _PLACED_AT_ONCE):
            checkpoint()
            stop = min(start + _PLACED_AT_ONCE, len(x))
            self.points[:-1, start:stop] = place(x[start:stop], self.local)
            self.points[-1, start:stop] = tie_breakers(np.arange(start, stop))
        self.size, self._tree = len(x), None

    def weigh(self, queries: Queries, compiled: bool) -> tuple[Ints, Floats]:
        """The rows within reach of each query, and their weights in its local fit."""
        located = self.locate(queries)
        near = self.nearest(located, queries, self.local.reach, compiled)
        if not compiled:
            return near, direct.weights(self.points, located, near, self.local.fit)
        from gmbl.engine.tuned.compiled import weights

        return near, weights(self.points, located, near, self.local.fit)

    def locate(self, queries: Queries) -> Floats:
        """(queries, axes + 1)"""
        if queries.rows is not None:
            return np.ascontiguousarray(self.points[:, queries.rows].T)
        located = np.zeros((len(queries.x), len(self.points)))
        located[:, :-1] = place(queries.x, self.local).T
        return located

    def nearest(self, located: Floats, queries: Queries, count: int, compiled: bool) -> Ints:
        """(queries, count): rows in no particular order, then -1 if too few are left."""
        if not compiled:
            return direct.nearest(self.points[:, : self.size], located, queries, count)
        if self.size > _TREE_ROWS and (self._tree is not None or len(located) >= _TREE_QUERIES):
            return self._search_tree(located, queries, count)
        from gmbl.engine.tuned.compiled import nearest

        return nearest(self.points, self.size, located, queries, count)

    def _search_tree(self, located: Floats, queries: Queries, count: int) -> Ints:
        from gmbl.engine import kdtree

        with self._lock:
            if self._tree is None:
                self._tree = kdtree.GrowingTree(self.points[:, : self.size].T)
        if queries.rows is None:
            return kdtree.nearest_rows(self._tree, located, count)[0]
        exclusion = Exclusion(queries.groups, queries.ordered)
        return kdtree.nearest_other_rows(self._tree, queries.rows, count, exclusion)[0]
