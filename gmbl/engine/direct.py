"""The path for small jobs: every query against every row, in plain numpy."""

import math

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine.basis import all_terms, linear_terms
from gmbl.engine.moments import Moments
from gmbl.engine.plan import NEGLIGIBLE, TIE, Plan
from gmbl.engine.pool import Pool, Queries


def distances(pool: Pool, plan: Plan, queries: Queries) -> Floats:
    """(queries, rows), infinite for the rows that a query leaves out."""
    points, x = pool.points(plan, queries), pool.memory.x
    squared = np.zeros((len(points), len(x)))
    for used in np.flatnonzero(plan.scales):
        gap = x[:, plan.columns[used]] - points[:, used, None]
        gap = (gap != 0) if plan.categorical[used] else gap * plan.per_unit[used]
        squared += (gap * plan.scales[used]) ** 2
    if queries.ndim == 1:
        squared[~pool.allows(queries, np.arange(len(x)))] = np.inf
    return np.sqrt(squared)


def masses(plan: Plan, distance: Floats) -> tuple[Floats, Floats]:
    """Each row's mass for each query, and each query's reach."""
    usable = np.isfinite(distance)
    if plan.width == math.inf:
        return usable * 1.0, np.full(len(distance), np.inf)
    k = max(plan.neighbors, 1)
    nearest = np.partition(distance, k - 1, axis=1)[:, :k]
    last = np.where(np.isfinite(nearest), nearest, 0).max(axis=1, keepdims=True)
    mass = np.zeros_like(distance)
    if plan.decay < math.inf:
        floor = 0 if plan.neighbors else last
        mass = np.exp(-plan.decay * (distance - floor) * (distance + floor))
    if plan.neighbors:
        slack = TIE * last + plan.rounding
        closer, tied = distance < last - slack, abs(distance - last) <= slack
        share = (k - closer.sum(1, keepdims=True)) / np.maximum(tied.sum(1, keepdims=True), 1)
        mass = np.maximum(mass, closer + tied * np.minimum(share, 1))
    mass[mass < NEGLIGIBLE * mass.max(axis=1, keepdims=True)] = 0
    return mass, np.maximum(plan.width, last[:, 0])


def moments(pool: Pool, plan: Plan, queries: Queries, layers: int) -> Moments:
    distance = distances(pool, plan, queries)
    mass, reach = masses(plan, distance)
    x, y, nearest = pool.memory.x[:, plan.columns], pool.memory.y, distance.argmin(axis=1)
    origin, origin_y = x[nearest], y[nearest]
    powers = range(1, layers + 1)
    outputs = np.concatenate([(y - origin_y[:, None]) ** power for power in powers], axis=2)
    linear = linear_terms(plan.basis, x, origin[:, None], plan.per_unit)
    values = all_terms(plan.basis, linear, outputs)
    terms = values[:, :, : plan.basis.size].mT
    sums = np.stack([terms * mass[:, None] ** power @ values for power in powers], axis=1)
    query = linear_terms(plan.basis, pool.points(plan, queries), origin, plan.per_unit)
    return Moments(sums, query, origin_y, reach)
