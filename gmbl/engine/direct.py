"""The path for small jobs: every query against every row, in plain numpy."""

import math

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.basis import all_terms, linear_terms
from gmbl.engine.memory import Memory
from gmbl.engine.moments import Moments
from gmbl.engine.plan import NEGLIGIBLE, TIE, Plan, Queries


def distances(memory: Memory, plan: Plan, queries: Queries, groups: Ints | None) -> Floats:
    """(queries, rows), infinite for the rows that a query leaves out."""
    squared = np.zeros((len(queries.points), len(memory)))
    for used in np.flatnonzero(plan.scales):
        gap = memory.x[:, plan.columns[used]] - queries.points[:, used, None]
        gap = (gap != 0) if plan.categorical[used] else gap * plan.per_unit[used]
        squared += (gap * plan.scales[used]) ** 2
    rows = np.arange(len(memory))
    labels = rows if groups is None else groups
    squared[(labels == queries.label[:, None]) | (rows >= queries.limit[:, None])] = np.inf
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


def moments(
    memory: Memory, plan: Plan, queries: Queries, groups: Ints | None, squared: bool
) -> Moments:
    distance = distances(memory, plan, queries, groups)
    mass, reach = masses(plan, distance)
    x, nearest = memory.x[:, plan.columns], distance.argmin(axis=1)
    origin, origin_y = x[nearest], memory.y[nearest]
    linear = linear_terms(plan.basis, x, origin[:, None], plan.per_unit)
    values = all_terms(plan.basis, linear, memory.y - origin_y[:, None])
    weighted = values * mass[:, :, None]
    return Moments(
        by_mass=weighted.mT @ values,
        by_squared_mass=weighted.mT @ weighted if squared else None,
        query=linear_terms(plan.basis, queries.points, origin, plan.per_unit),
        origin_y=origin_y,
        reach=reach,
    )
