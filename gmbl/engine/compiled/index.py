"""A kd-tree over the columns that a plan uses, which can take in added rows."""

import math
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.compiled.sums import TreeRows
from gmbl.engine.plan import Plan
from gmbl.engine.pool import Pool
from gmbl.engine.rows import Rows
from gmbl.engine.tree import (
    LEAF,
    LEAF_SIZE,
    LeaveOut,
    Metric,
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

    def __init__(self, memory: Rows, plan: Plan) -> None:
        self._columns = columns = plan.columns
        self._lock = threading.Lock()
        splits = _split_scales(memory, plan)
        points = memory.x if len(columns) == memory.x.shape[1] else memory.x[:, columns]
        metric = make_metric(splits * memory.per_unit[columns], memory.categorical[columns])
        self.tree = tree = build_tree(
            points, metric, _ONE_LEAF if len(points) <= _ONE_LEAF else LEAF_SIZE
        )
        self.outputs = np.ascontiguousarray(memory.y[tree.order].T)
        self.positions = np.empty(len(points), np.min_scalar_type(len(points)))
        self.positions[tree.order] = np.arange(len(points))
        self.built = len(points)
        sample = np.sort(self.outputs[:, :: len(points) // 100 + 1])
        self.typical_y = sample[:, sample.shape[1] // 2].copy()
        is_point = (tree.low == tree.high)[:, splits > 0].all(axis=1)
        self.has_stacks = bool((is_point & (tree.left != LEAF)).any())
        self._derived: dict[Hashable, tuple[Hashable, Any]] = {}

    def caught_up(self, memory: Rows, plan: Plan, queries: int) -> "Index":
        """This index with the rows added since, or a new one if that serves the queries better."""
        added = len(memory) - self.built
        if added * max(added, queries) > _BUILD_COST * self.built:
            return Index(memory, plan)
        with self._lock:
            if len(memory) > len(self.tree.order):
                if len(self.tree.order) == self.built:
                    self._make_room(math.isqrt(_BUILD_COST * self.built))
                self._append(memory)
        return self

    def rows(self, plan: Plan) -> TreeRows:
        return TreeRows(self.tree.points, self.outputs, plan.basis, plan.per_unit)

    def rule(self, pool: Pool) -> LeaveOut:
        groups, ordered = pool.groups, pool.ordered
        return self.by_groups(
            ("rule", ordered), groups, lambda: leave_out_rule(self.tree, groups, ordered)
        )

    def by_groups(self, name: Hashable, groups: Ints | None, build: Callable[[], T]) -> T:
        # Holding on to the groups keeps their id from being used again.
        key = id(groups), len(self.tree.order)
        return self.derived(name, key, lambda: (build(), groups))[0]

    def derived(self, name: Hashable, key: Hashable, build: Callable[[], T]) -> T:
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

    def _append(self, memory: Rows) -> None:
        tree, new = self.tree, slice(len(self.tree.order), len(memory))
        points = memory.x[new, self._columns]
        tree.points[:, new], self.outputs[:, new] = points.T, memory.y[new].T
        for node in (0, TAIL):
            tree.stop[node] = len(memory)
            tree.low[node] = np.minimum(tree.low[node], points.min(axis=0))
            tree.high[node] = np.maximum(tree.high[node], points.max(axis=0))
        self.tree = tree._replace(order=self._order[: len(memory)])


def metric_of(plan: Plan) -> Metric:
    return make_metric(plan.scales * plan.per_unit, plan.categorical)


def index_for(memory: Rows, plan: Plan, queries: int = 0) -> Index:
    key = ("index", plan.columns.tobytes(), _split_scales(memory, plan).tobytes())
    slot = memory.cached(key, lambda: [Index(memory, plan)], lasting=True)
    slot[0] = index = slot[0].caught_up(memory, plan, queries)
    return index


def _split_scales(memory: Rows, plan: Plan) -> Floats:
    """Rough scales to shape the tree by, so that a search's similar models share one."""
    counts = plan.scales > 0
    if len(memory) <= 2000:
        return counts.astype(np.float64)
    steps = np.log2(np.where(counts, plan.scales, 1) / plan.scales.max()) / 2
    return np.where(counts, 4.0 ** np.ceil(steps), 0)
