"""The rows nearest to a query, with the masses that they have in its fit."""

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine import direct
from gmbl.engine.local import is_small
from gmbl.engine.plan import TIE, Plan
from gmbl.engine.pool import Pool


def nearest_with_masses(
    pool: Pool, plan: Plan, points: Floats, count: int
) -> tuple[Ints, Floats, Floats]:
    """Rows, distances and masses, (points, count) each. Of equal distances, early rows go first."""
    listed = max(count, plan.neighbors) + 1
    rows, distance = np.zeros((len(points), count), np.int64), np.zeros((len(points), count))
    mass, unsettled = distance.copy(), np.arange(len(points))
    if listed < len(pool.memory) and plan.scales.any() and not is_small(pool, plan, len(points)):
        from gmbl.engine.compiled import run

        found, gaps = run.nearest(pool, plan, points, listed)
        order = np.lexsort((found, gaps))[:, :count]
        rows, distance = np.take_along_axis(found, order, 1), gaps[:, :count].copy()
        mass = direct.masses(plan, gaps)[0][:, :count]
        # Where a tie runs past the end of the list, only all of the rows can tell the shares.
        unsettled = np.flatnonzero(gaps[:, -1] <= gaps[:, -2] * (1 + TIE) + plan.rounding)
    step = max(1, 200_000 // len(pool.memory))
    for at in range(0, len(unsettled), step):
        part = unsettled[at : at + step]
        gaps = direct.distances(pool, plan, points[part])
        rows[part] = np.argsort(gaps, axis=1, kind="stable")[:, :count]
        distance[part] = np.take_along_axis(gaps, rows[part], 1)
        mass[part] = np.take_along_axis(direct.masses(plan, gaps)[0], rows[part], 1)
    return rows, distance, mass
