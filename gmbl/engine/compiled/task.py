"""Takes one task's queries through the kernels: sweep where that pays, walk the rest, solve."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.basis import linear_terms
from gmbl.engine.compiled.batch import Batch, Weighing
from gmbl.engine.compiled.cells import grid_boxes
from gmbl.engine.compiled.features import features_for
from gmbl.engine.compiled.index import Index, index_for, metric_of
from gmbl.engine.compiled.lumps import NO_LUMPS, lumps_for
from gmbl.engine.compiled.solve import solve
from gmbl.engine.compiled.sweep import sweep
from gmbl.engine.compiled.walk import walk
from gmbl.engine.kdtree.query import NO_EXCLUSION, NOBODY
from gmbl.engine.moments import Moments, answers
from gmbl.engine.plan import Plan
from gmbl.engine.pool import Pool, Queries


class Task(NamedTuple):
    plan: Plan
    queries: Queries
    layers: int


def do_task(pool: Pool, task: Task) -> tuple[Floats, ...]:
    plan, queries, layers = task
    index, metric = index_for(pool.memory, plan), metric_of(plan)
    tree, rows = index.tree, index.rows(plan)
    rule = index.rule(pool) if queries.ndim == 1 else NO_EXCLUSION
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

    means, shaky = solve(plan, batch if layers == 1 else batch._replace(sums=batch.sums.copy()))
    if plan.tree_mode == "S" and (shaky := shaky & batch.swept).any():
        # A walk measures from the nearest row, which keeps more digits than a cell's origin.
        batch.swept[:] = False
        with _part(batch, np.flatnonzero(shaky)) as part:
            walk(tree, metric, rule, rows, weighing, part)
            means[shaky] = solve(plan, part._replace(sums=part.sums.copy()))[0]
    if layers == 1:
        return (means,)
    at_query = linear_terms(plan.basis, batch.points, batch.origin, plan.per_unit)
    return answers(plan, Moments(batch.sums, at_query, batch.origin_y, batch.reach))


def _new_batch(index: Index, queries: Queries, sums: tuple[int, int, int]) -> Batch:
    count = len(queries)
    own = index.growing.positions(queries) if queries.ndim == 1 else np.full(count, NOBODY)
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
