"""Smooth 9 with rows left out, in close to linear time.

A row that leaves out only itself follows from its leverage. Other queries are halved again and
again; the rows that all of a half may use are folded into its factor once, on the way down.
"""

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.engine.overall import Design, OverallFits, fit_all, triangular
from gmbl.engine.plan import Plan
from gmbl.engine.pool import Pool
from gmbl.engine.runtime.workers import checkpoint, with_rows

# The shortcuts lose digits in proportion to these two.
_MOST_LEVERAGE = 1 - 1e-5
_MOST_NEW_LEVERAGE = 1e3


def means(pool: Pool, plan: Plan, rows: Ints) -> Floats:
    memory = pool.memory
    design, fit = fit_all(memory, plan)
    result = np.empty((len(rows), memory.y.shape[1]))
    hard = np.ones(len(rows), dtype=bool)
    if not pool.ordered:
        for block in design.blocks(len(rows)):
            checkpoint()
            terms, y = np.split(design.values(rows[block]), [plan.basis.size], axis=1)
            fitted, leverage = (part[0] for part in fit.predict(terms[None]))
            hard[block] = leverage > _MOST_LEVERAGE
            result[block] = y - (y - fitted) / np.where(hard[block], 1, 1 - leverage)[:, None]
        if hard.any() and plan.categorical.any():
            solved, predicted = _alone_in_their_level(design, fit, rows[hard])
            done = np.flatnonzero(hard)[solved]
            result[done], hard[done] = predicted[solved], False
        if pool.groups is not None:
            hard |= np.bincount(pool.groups)[pool.groups[rows]] > 1
    if hard.any():
        result[hard] = with_rows(len(memory), _refit_all, pool, design, rows[hard])
    return result + design.origin_y


def _refit_all(pool: Pool, design: Design, queries: Ints) -> Floats:
    distinct, places = np.unique(queries, return_inverse=True)
    return _refit(pool, design, distinct, design.no_rows(), np.arange(len(pool.memory)))[places]


def _alone_in_their_level(design: Design, fit: OverallFits, rows: Ints) -> tuple[Bools, Floats]:
    """Which rows are the only one of a level, and their predictions. There may be hundreds.

    Without such a row the fit loses exactly one direction, and keeps its slopes in all others.
    """
    plan, basis = design.plan, design.plan.basis
    alone = np.zeros(len(rows), dtype=bool)
    for column in plan.columns[plan.categorical]:
        levels = design.x[:, column].astype(np.int64)
        alone |= np.bincount(levels)[levels[rows]] == 1
    terms, y = np.split(design.values(rows), [basis.size], axis=1)
    lost = fit.centred(terms[None])[0] @ fit.root[0] @ fit.root[0].T
    length = (lost**2).sum(axis=1)
    alone &= length > 0
    if len(basis.products):
        # Squares are taken about the rows' mean, which moves; so they must play no part.
        indicators = lost[:, np.flatnonzero(basis.level >= 0)]
        alone &= (indicators**2).sum(axis=1) > (1 - 1e-14) * length
    return alone, y - lost @ fit.root[0] @ fit.effects[0] / np.where(alone, length, 1)[:, None]


def _refit(pool: Pool, design: Design, queries: Ints, factor: Floats, rows: Ints) -> Floats:
    """Predict ascending queries from the rows behind `factor` and those of `rows` they allow."""
    checkpoint()
    by_all, by_some = _usage(pool, queries, rows)
    factor, rows = design.absorb(factor, rows[by_all]), rows[by_some]
    size, values = design.plan.basis.size, factor.shape[1]
    if not len(rows):
        fit = OverallFits(design.plan, factor[None])
        blocks = [design.values(queries[block]) for block in design.blocks(len(queries))]
        return np.concatenate([fit.predict(block[None, :, :size])[0][0] for block in blocks])
    most = max(len(queries), len(rows))
    if most <= 256 and most * size * values <= 1_000_000:
        allowed = pool.allows(queries, rows)
        terms, extra = design.values(queries)[:, :size], design.values(rows)
        updated = _update(OverallFits(design.plan, factor[None]), terms, extra, allowed)
        if updated is not None:
            return updated
        if most <= 32:
            base = np.broadcast_to(factor, (len(queries), *factor.shape))
            stacks = np.concatenate([base, extra * allowed[:, :, None]], axis=1)
            fits = OverallFits(design.plan, triangular(stacks))
            return fits.predict(terms[:, None])[0][:, 0]
    result = np.empty((len(queries), values - size))
    first = _first_half(pool, queries, rows)
    for half in (first, ~first):
        result[half] = _refit(pool, design, queries[half], factor, rows)
    return result


def _usage(pool: Pool, queries: Ints, rows: Ints) -> tuple[Bools, Bools]:
    """The rows that all of the queries may use, and those that only some may."""
    labels = pool.labels(queries)
    in_a_group = np.isin(pool.labels(rows), labels)
    by_all = ~in_a_group
    by_any = by_all | (labels != labels[0]).any()
    if pool.ordered:
        by_all, by_any = by_all & (rows < queries[0]), by_any & (rows < queries[-1])
    return by_all, by_any & ~by_all


def _first_half(pool: Pool, queries: Ints, rows: Ints) -> Bools:
    """Halve by time or by group, whichever leaves fewer rows undecided."""
    by_time = np.arange(len(queries)) < len(queries) // 2
    if pool.groups is None:
        return by_time
    by_group = np.empty_like(by_time)
    by_group[np.argsort(pool.groups[queries], kind="stable")] = by_time
    if not pool.ordered:
        return by_group
    return min(
        (by_time, by_group),
        key=lambda first: sum(_usage(pool, queries[h], rows)[1].sum() for h in (first, ~first)),
    )


def _update(base: OverallFits, terms: Floats, extra: Floats, allowed: Bools) -> Floats | None:
    """Predict from a fit to which each query adds the `extra` rows that it allows.

    None if a point lies far outside the fit's rows, or in a direction in which they do not vary.
    """
    size = terms.shape[1]
    points = np.vstack([terms, extra[:, :size]])[None]
    fitted, leverage = (part[0] for part in base.predict(points))
    centred = base.centred(points)[0]
    outside = centred - centred @ base.directions[0] @ base.directions[0].T
    if (
        base.rows[0] == 0
        or leverage.max() > _MOST_NEW_LEVERAGE
        or (outside**2).sum(axis=1).max() > base.least_singular**2
    ):
        return None
    # In these coordinates the fit's own rows have the identity as their sums of products.
    white = np.column_stack([np.full(len(centred), base.rows[0] ** -0.5), centred @ base.root[0]])
    asked, added, width = white[: len(terms)], white[len(terms) :], white.shape[1]
    both = np.column_stack([added, extra[:, size:] - fitted[len(terms) :]])
    products = (added[:, :, None] * both[:, None]).reshape(len(added), -1)
    sums = (allowed @ products).reshape(len(terms), width, -1)
    change = np.linalg.solve(np.eye(width) + sums[:, :, :width], sums[:, :, width:])
    return fitted[: len(terms)] + (asked[:, None] @ change)[:, 0]
