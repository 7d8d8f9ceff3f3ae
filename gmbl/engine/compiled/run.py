"""Splits the queries of a large job into tasks for the workers."""

import math

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.compiled.batch import LAST_EXPONENT
from gmbl.engine.compiled.cells import CELL_QUERIES
from gmbl.engine.compiled.index import Index, index_for, metric_of
from gmbl.engine.compiled.task import Task, do_task
from gmbl.engine.kdtree.build import build_tree
from gmbl.engine.kdtree.query import nearest_rows
from gmbl.engine.plan import Plan
from gmbl.engine.pool import Pool, Queries
from gmbl.engine.runtime.workers import parallel_map, with_rows

# In rough nanoseconds.
_A_TASK = 5e6
_WORTH_A_PROGRESS_BAR = 1e9
_SUMS_A_TASK = 250_000


def fit(pool: Pool, plan: Plan, queries: Queries, layers: int = 1) -> list[Floats]:
    """What `gmbl.engine.moments.answers` gives for the moments of these queries."""
    index = index_for(pool.memory, plan, len(queries))
    order = _near_ones_together(index, plan, queries)
    values = plan.basis.size + layers * pool.memory.y.shape[1]
    cost = _cost_of_a_query(len(pool.memory), plan, values)
    step = max(int(_A_TASK / cost), min(CELL_QUERIES, len(queries) // 8))
    step = max(1, min(step, _SUMS_A_TASK // (layers * plan.basis.size * values)))
    parts = [slice(at, at + step) for at in range(0, len(order), step)]
    label = "Predicting" if cost * len(queries) > _WORTH_A_PROGRESS_BAR else None
    queries = queries[order]
    done = parallel_map(do_task, pool, [Task(plan, queries[part], layers) for part in parts], label)
    results = [np.empty((len(queries), *first.shape[1:])) for first in done[0]]
    for part, pieces in zip(parts, done, strict=True):
        for result, piece in zip(results, pieces, strict=True):
            result[order[part]] = piece
    return results


def nearest(pool: Pool, plan: Plan, points: Floats, count: int) -> tuple[Ints, Floats]:
    """Rows and distances, nearest first."""
    tree = index_for(pool.memory, plan, len(points)).growing
    rows, squared = nearest_rows(tree, points, count, metric_of(plan))
    return rows, np.sqrt(squared)


def has_stacks(pool: Pool, plan: Plan) -> bool:
    """Whether there are many rows at one point."""
    return index_for(pool.memory, plan).has_stacks


def _near_ones_together(index: Index, plan: Plan, queries: Queries) -> Ints:
    if queries.ndim == 2:
        few = len(queries) <= CELL_QUERIES
        return np.arange(len(queries)) if few else build_tree(queries, metric_of(plan)).order
    rows = index.tree.order
    if len(queries) == len(rows) and (np.diff(queries) == 1).all():
        return rows
    return with_rows(len(queries), index.growing.positions(queries).argsort, -1, "stable")


def _cost_of_a_query(rows: int, plan: Plan, values: int) -> float:
    """If the rows were spread evenly. It only decides how the work is split."""
    diameter = 2 * math.sqrt(LAST_EXPONENT / plan.decay)
    weighed = rows * math.prod(diameter / scale for scale in plan.scales if scale > diameter)
    if plan.tree_mode != "S":
        weighed = min(weighed, 2000)
    searched = min(rows, 50 * 2.0 ** min(len(plan.scales), 30))
    a_row = 0.5 + 0.01 * plan.basis.size * values
    return 500 + searched / 2 + (weighed + plan.neighbors) * a_row + plan.basis.size**3 / 4
