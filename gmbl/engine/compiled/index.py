"""A kd-tree over the columns that a plan uses, with the outputs in its order."""

import threading
from collections.abc import Callable, Hashable
from typing import TypeVar

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.compiled.sums import TreeRows
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.kdtree.build import LEAF, GrowingTree, Metric, Tree, make_metric
from gmbl.engine.kdtree.query import TreeExclusion, exclusion_in
from gmbl.engine.plan import Plan
from gmbl.engine.pool import Pool
from gmbl.engine.rows import Rows

T = TypeVar("T")


class Index:
    def __init__(self, memory: Rows, plan: Plan, growing: GrowingTree | None = None) -> None:
        if growing is None:
            whole = len(plan.columns) == memory.x.shape[1]
            points = memory.x if whole else memory.x[:, plan.columns]
            growing = GrowingTree(points, _shaping_metric(memory, plan))
        self.growing, self.built, self.derived = growing, growing.built, growing.derived
        self._lock = threading.Lock()
        tree = growing.tree
        self.outputs = np.ascontiguousarray(memory.y[tree.order].T)
        sample = np.sort(self.outputs[:, :: len(memory) // 100 + 1])
        self.typical_y = sample[:, sample.shape[1] // 2].copy()
        is_point = (tree.low == tree.high)[:, plan.scales > 0].all(axis=1)
        self.has_stacks = bool((is_point & (tree.left != LEAF)).any())

    @property
    def tree(self) -> Tree:
        return self.growing.tree

    def caught_up(self, memory: Rows, plan: Plan, queries: int) -> "Index":
        """This index with the rows added since, or a new one if that serves the queries better."""
        if len(memory) == self.built:
            return self
        with self._lock:
            new = slice(len(self.growing), len(memory))
            points, metric = memory.x[new, plan.columns], _shaping_metric(memory, plan)
            if (growing := self.growing.grown(points, queries, metric)) is not self.growing:
                return Index(memory, plan, growing)
            if spare := self.tree.points.shape[1] - self.outputs.shape[1]:
                self.outputs = np.pad(self.outputs, ((0, 0), (0, spare)))
            self.outputs[:, new] = memory.y[new].T
        return self

    def rows(self, plan: Plan) -> TreeRows:
        return TreeRows(self.tree.points, self.outputs, plan.basis, plan.per_unit)

    def rule(self, pool: Pool) -> TreeExclusion:
        return exclusion_in(self.growing, Exclusion(pool.groups, pool.ordered))

    def by_groups(self, name: Hashable, groups: Ints | None, build: Callable[[], T]) -> T:
        # Holding on to the groups keeps their id from being used again.
        key = id(groups), len(self.tree.order)
        return self.derived(name, key, lambda: (build(), groups))[0]


def metric_of(plan: Plan) -> Metric:
    return make_metric(plan.scales * plan.per_unit, plan.categorical)


def index_for(memory: Rows, plan: Plan, queries: int = 0) -> Index:
    key = ("index", plan.columns.tobytes(), _split_scales(memory, plan).tobytes())
    slot = memory.cached(key, lambda: [Index(memory, plan)], lasting=True)
    slot[0] = index = slot[0].caught_up(memory, plan, queries)
    return index


def _shaping_metric(memory: Rows, plan: Plan) -> Metric:
    return make_metric(_split_scales(memory, plan) * plan.per_unit, plan.categorical)


def _split_scales(memory: Rows, plan: Plan) -> Floats:
    """Rough scales to shape the tree by, so that a search's similar models share one."""
    counts = plan.scales > 0
    if len(memory) <= 2000:
        return counts.astype(np.float64)
    steps = np.log2(np.where(counts, plan.scales, 1) / plan.scales.max()) / 2
    return np.where(counts, 4.0 ** np.ceil(steps), 0)
