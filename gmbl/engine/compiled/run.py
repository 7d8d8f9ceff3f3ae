"""Splits the queries of a large job into tasks, and takes each task through the kernels."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.basis import linear_terms
from gmbl.engine.compiled.batch import LAST_EXPONENT, Batch, Weighing
from gmbl.engine.compiled.cells import CELL_QUERIES, grid_boxes
from gmbl.engine.compiled.features import features_for
from gmbl.engine.compiled.index import Index, index_for
from gmbl.engine.compiled.lumps import NO_LUMPS, lumps_for
from gmbl.engine.compiled.solve import solve
from gmbl.engine.compiled.sweep import sweep
from gmbl.engine.compiled.walk import walk
from gmbl.engine.moments import Moments, answers
from gmbl.engine.plan import Plan
from gmbl.engine.pool import Pool, Queries
from gmbl.engine.tree import KEEP_ALL, NOBODY, Metric, build_tree, make_metric, nearest_rows
from gmbl.engine.workers import parallel_map

# In rough nanoseconds.
_A_TASK = 5e6
_WORTH_A_PROGRESS_BAR = 1e9
_SUMS_A_TASK = 250_000


class _Task(NamedTuple):
    plan: Plan
    queries: Queries
    layers: int


def fit(pool: Pool, plan: Plan, queries: Queries, layers: int = 1) -> list[Floats]:
    """What `gmbl.engine.moments.answers` gives for the moments of these queries."""
    index = index_for(pool.memory, plan, len(queries))
    order = _near_ones_together(index, plan, queries)
    values = plan.basis.size + layers * pool.memory.y.shape[1]
    cost = _cost_of_a_query(len(pool.memory), plan, values)
    step = max(int(_A_TASK / cost), min(CELL_QUERIES, len(queries) // 8))
    step = max(1, min(step, _SUMS_A_TASK // (layers * plan.basis.size * values)))
    parts = [order[at : at + step] for at in range(0, len(order), step)]
    label = "Predicting" if cost * len(queries) > _WORTH_A_PROGRESS_BAR else None
    done = parallel_map(_fit, pool, [_Task(plan, queries[part], layers) for part in parts], label)
    results = [np.empty((len(queries), *first.shape[1:])) for first in done[0]]
    for part, pieces in zip(parts, done, strict=True):
        for result, piece in zip(results, pieces, strict=True):
            result[part] = piece
    return results


def nearest(pool: Pool, plan: Plan, points: Floats, count: int) -> tuple[Ints, Floats]:
    """Rows and distances, nearest first."""
    tree = index_for(pool.memory, plan, len(points)).tree
    rows, squared = nearest_rows(tree, points, count, _metric(plan))
    return rows, np.sqrt(squared)


def has_stacks(pool: Pool, plan: Plan) -> bool:
    """Whether there are many rows at one point."""
    return index_for(pool.memory, plan).has_stacks


def _metric(plan: Plan) -> Metric:
    return make_metric(plan.scales * plan.per_unit, plan.categorical)


def _near_ones_together(index: Index, plan: Plan, queries: Queries) -> Ints:
    if queries.ndim == 2:
        few = len(queries) <= CELL_QUERIES
        return np.arange(len(queries)) if few else build_tree(queries, _metric(plan)).order
    rows = index.tree.order
    if len(queries) == len(rows) and (np.diff(queries) == 1).all():
        return rows
    return np.argsort(index.positions[queries], kind="stable")


def _cost_of_a_query(rows: int, plan: Plan, values: int) -> float:
    """If the rows were spread evenly. It only decides how the work is split."""
    diameter = 2 * math.sqrt(LAST_EXPONENT / plan.decay)
    weighed = rows * math.prod(diameter / scale for scale in plan.scales if scale > diameter)
    if plan.tree_mode != "S":
        weighed = min(weighed, 2000)
    searched = min(rows, 50 * 2.0 ** min(len(plan.scales), 30))
    a_row = 0.5 + 0.01 * plan.basis.size * values
    return 500 + searched / 2 + (weighed + plan.neighbors) * a_row + plan.basis.size**3 / 4


def _fit(pool: Pool, task: _Task) -> tuple[Floats, ...]:
    plan, queries, layers = task
    index, metric = index_for(pool.memory, plan), _metric(plan)
    tree, rows = index.tree, index.rows(plan)
    rule = index.rule(pool) if queries.ndim == 1 else KEEP_ALL
    size = plan.basis.size
    values = size + layers * len(index.outputs)
    batch = _new_batch(index, queries, (layers, size, values))
    weighing = Weighing(plan.decay, plan.width, plan.neighbors, plan.rounding)

    if plan.decay < math.inf and (features := features_for(plan.basis, values)):
        sweep_with = partial(sweep, tree, metric, rule, rows, weighing, features)
        lumps = lumps_for(pool, plan, index, metric, values)
        if lumps is NO_LUMPS:
            sweep_with(NO_LUMPS, _own_boxes(batch.points), batch)
        else:
            boxes = grid_boxes(plan, pool.memory.low[plan.columns], batch.points)
            with _part(batch, by_cell := np.lexsort(boxes[:, 0].T)) as part:
                sweep_with(lumps, boxes[by_cell], part)
            if not batch.swept.all():
                with _part(batch, np.flatnonzero(~batch.swept)) as part:
                    sweep_with(NO_LUMPS, _own_boxes(part.points), part)
    walk(tree, metric, rule, rows, weighing, batch)

    if layers == 1:
        return (solve(plan, batch),)
    at_query = linear_terms(plan.basis, batch.points, batch.origin, plan.per_unit)
    return answers(plan, Moments(batch.sums, at_query, batch.origin_y, batch.reach))


def _new_batch(index: Index, queries: Queries, sums: tuple[int, int, int]) -> Batch:
    count = len(queries)
    own = index.positions[queries] if queries.ndim == 1 else np.full(count, NOBODY)
    points = np.array(index.tree.points.T[own] if queries.ndim == 1 else queries, order="C")
    return Batch(
        points=points,
        own=own,
        swept=np.zeros(count, bool),
        origin=points.copy(),
        origin_y=index.typical_y[None].repeat(count, axis=0),
        reach=np.ones(count),
        sums=np.zeros((count, *sums)),
    )


def _own_boxes(points: Floats) -> Floats:
    return points[:, None].repeat(2, axis=1)


@contextmanager
def _part(batch: Batch, which: Ints) -> Iterator[Batch]:
    """A copy of some of the queries, which is written back afterwards."""
    part = Batch._make(field[which] for field in batch)
    yield part
    for field, changed in zip(batch, part, strict=True):
        field[which] = changed
