"""Queries at one and the same point share their work, however many rows are stacked there."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.plan import Plan
from gmbl.engine.pool import Pool, Queries
from gmbl.engine.runtime.workers import with_rows


def means_without_repeats(
    pool: Pool, plan: Plan, queries: Queries, solve: Callable[[Queries], Floats]
) -> Floats:
    """`solve(queries)`, from only a few queries of each kind. Not for an ordered pool.

    Rows at one point differ only in the output that they leave out, and a fit is linear in that.
    So the rows with the least and the greatest output are solved, and the rest lie in between.
    """
    kinds, first = with_rows(len(queries), _kinds, pool, plan, queries)
    if queries.ndim == 2:
        return solve(queries[first])[kinds]

    y, sizes = pool.memory.y[queries], np.bincount(kinds)
    by_output = np.column_stack([with_rows(len(y), np.lexsort, (column, kinds)) for column in y.T])
    ends = np.cumsum(sizes)
    extremes = by_output[np.stack([ends - sizes, ends - 1])]  # (2, kinds, outputs)
    solved, places = with_rows(len(y), partial(np.unique, return_inverse=True), extremes)
    outputs = np.arange(y.shape[1])
    low, high = y[extremes, outputs][:, kinds]
    at_low, at_high = solve(queries[solved])[places.reshape(extremes.shape), outputs][:, kinds]
    return at_low + (at_high - at_low) * ((y - low) / np.where(high > low, high - low, 1))


def _kinds(pool: Pool, plan: Plan, queries: Queries) -> tuple[Ints, Ints]:
    """Each query's kind, and a query of each kind.

    Queries are of a kind if they are at one point, and either in one group or each alone in its.
    """
    keys = [*pool.points(plan, queries).T[(plan.scales > 0) | (plan.basis.size > 1)]]
    if pool.groups is not None and queries.ndim == 1:
        groups = pool.groups[queries]
        keys.append(np.where(np.bincount(pool.groups)[groups] > 1, groups, -1))
    order = np.lexsort(keys)
    differs = np.any([key[order[1:]] != key[order[:-1]] for key in keys], axis=0)
    kinds = np.zeros(len(queries), np.int64)
    kinds[order[1:]] = np.cumsum(differs)
    return kinds, order[np.append(True, differs)]
