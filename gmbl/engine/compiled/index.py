"""A kd-tree over the columns that a plan uses, which can take in added rows."""

import math
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from gmbl.engine.compiled.sums import Rows
from gmbl.engine.memory import Memory
from gmbl.engine.plan import Plan
from gmbl.engine.pool import Pool
from gmbl.engine.tree import (
    LEAF,
    LEAF_SIZE,
    LeaveOut,
    Tree,
    build_tree,
    leave_out_rule,
    make_metric,
)

T = TypeVar("T")

TAIL = 2  # the node for added rows, in a tree that has any
_ONE_LEAF = 256  # so few rows are scanned quicker than a tree is built
_BUILD_COST = 300  # of a row, in units of scanning it once


class Index:
    """Added rows wait in one leaf beside the old tree, until a new tree is cheaper."""

    def __init__(self, memory: Memory, plan: Plan) -> None:
        self._columns = plan.columns
        self._splits = _split_scales(memory, plan)
        self._lock = threading.RLock()
        self._build(memory)

    def _build(self, memory: Memory) -> None:
        columns = self._columns
        points = memory.x if len(columns) == memory.x.shape[1] else memory.x[:, columns]
        metric = make_metric(self._splits * memory.per_unit[columns], memory.categorical[columns])
        self.tree = tree = build_tree(
            points, metric, _ONE_LEAF if len(points) <= _ONE_LEAF else LEAF_SIZE
        )
        self.outputs = np.ascontiguousarray(memory.y[tree.order].T)
        self.positions = np.empty_like(tree.order)
        self.positions[tree.order] = np.arange(len(points))
        self.built = len(points)
        self.typical_y = np.sort(self.outputs[:, :: len(points) // 100 + 1])
        self.typical_y = self.typical_y[:, self.typical_y.shape[1] // 2].copy()
        is_point = (tree.low == tree.high)[:, self._splits > 0].all(axis=1)
        self.has_stacks = bool((is_point & (tree.left != LEAF)).any())
        self._derived: dict[str, tuple[Hashable, Any]] = {}

    def catch_up(self, memory: Memory, queries: int) -> None:
        """Take in the rows added since the last call, before answering so many queries."""
        with self._lock:
            added = len(memory) - self.built
            if added * max(added, queries) > _BUILD_COST * self.built:
                self._build(memory)
            elif len(memory) > len(self.tree.order):
                if len(self.tree.order) == self.built:
                    self._make_room(math.isqrt(_BUILD_COST * self.built))
                self._append(memory)

    def rows(self, plan: Plan) -> Rows:
        return Rows(self.tree.points, self.outputs, plan.basis, plan.per_unit)

    def rule(self, pool: Pool) -> LeaveOut:
        return self.derived(
            "rule", pool, lambda: leave_out_rule(self.tree, pool.groups, pool.ordered)
        )

    def derived(self, name: str, key: Hashable, build: Callable[[], T]) -> T:
        """Keep the latest thing of this name for as long as its key and the tree's nodes last."""
        with self._lock:
            if name not in self._derived or self._derived[name][0] != key:
                self._derived[name] = key, build()
            return self._derived[name][1]

    def _make_room(self, room: int) -> None:
        """Put a new root over the old one and an empty tail."""
        tree, end = self.tree, self.built

        def with_nodes(old: Any, root: Any, tail: Any) -> Any:
            return np.insert(old, [0, 1], [root, tail], axis=0)

        self._order = np.append(tree.order, np.arange(end, end + room))
        self.positions = np.append(self.positions, self._order[end:])
        self.outputs = np.pad(self.outputs, ((0, 0), (0, room)))
        self.tree = Tree(
            points=np.pad(tree.points, ((0, 0), (0, room))),
            order=self._order[:end],
            start=with_nodes(tree.start, 0, end),
            stop=with_nodes(tree.stop, end, end),
            left=with_nodes(np.where(tree.left == LEAF, LEAF, tree.left + 2), 1, LEAF),
            low=with_nodes(tree.low, tree.low[0], np.full_like(tree.low[0], np.inf)),
            high=with_nodes(tree.high, tree.high[0], np.full_like(tree.low[0], -np.inf)),
            depth=tree.depth + 1,
        )
        self._derived.clear()

    def _append(self, memory: Memory) -> None:
        tree, new = self.tree, slice(len(self.tree.order), len(memory))
        points = memory.x[new, self._columns]
        tree.points[:, new], self.outputs[:, new] = points.T, memory.y[new].T
        for node in (0, TAIL):
            tree.stop[node] = len(memory)
            tree.low[node] = np.minimum(tree.low[node], points.min(axis=0))
            tree.high[node] = np.maximum(tree.high[node], points.max(axis=0))
        self.tree = tree._replace(order=self._order[: len(memory)])


def index_for(memory: Memory, plan: Plan, queries: int = 0) -> Index:
    key = ("index", plan.columns.tobytes(), _split_scales(memory, plan).tobytes())
    index = memory.cached(key, lambda: Index(memory, plan), lasting=True)
    index.catch_up(memory, queries)
    return index


def _split_scales(memory: Memory, plan: Plan) -> Any:
    """Rough scales to shape the tree by, so that a search's similar models share one."""
    counts = plan.scales > 0
    if len(memory) <= 2000:
        return counts * 1.0
    steps = np.log2(np.where(counts, plan.scales, 1) / plan.scales.max()) / 2
    return np.where(counts, 4.0 ** np.ceil(steps), 0)
