"""Smooth 9: global least squares, and its predictions with rows left out in close to linear time.

Rows, times the roots of their weights, are folded block by block into the triangular factor R of a
QR decomposition. Unlike sums of products, that keeps every digit which the rows hold.

A row that leaves out only itself follows from its residual e and its leverage h (Allen, 1974):

    left-out prediction = y - e / (1 - h),   h = w x inverse(X'WX) x'

Other queries are halved again and again. The rows that all of a half may use are folded into its
factor once, on the way down.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.engine.runtime.workers import checkpoint, with_rows, with_terms
from gmbl.gmstring.local_fit import UNDETERMINED, Estimates
from gmbl.gmstring.plan import (
    FLAT,
    FLAT_GLOBAL,
    Plan,
    all_terms,
    derivatives,
    linear_terms,
    recentred,
    term_factors,
)

_NUMBERS_A_BLOCK = 30_000
# The shortcuts lose digits in proportion to these two.
_MOST_LEVERAGE = 1 - 1e-5
_MOST_NEW_LEVERAGE = 1e3


def global_means(memory: Rows, plan: Plan, points: Floats) -> Floats:
    design, fit = _fit_all(memory, plan)
    parts = [fit.predict(design.terms(points[b])[None])[0][0] for b in design.blocks(len(points))]
    return design.origin_y + np.concatenate(parts)


def global_estimates(memory: Rows, plan: Plan, points: Floats) -> Estimates:
    design, fit = _fit_all(memory, plan)
    parts = []
    for block in design.blocks(len(points)):
        terms = design.terms(points[block])
        mean, leverage = fit.predict(terms[None])
        parts.append((design.origin_y + mean[0], leverage[0], *fit.slopes(terms)))
    mean, leverage, slope, slope_variance = map(np.concatenate, zip(*parts, strict=True))
    squares = np.repeat(fit.residual_squares, len(points), axis=0)
    freedom = np.repeat(len(memory) - 1 - fit.rank, len(points))
    estimates = Estimates(mean, leverage, slope, slope_variance, squares, freedom)
    return estimates.at_weight(memory.median_weight() / design.unit_weight)


def global_left_out(memory: Rows, plan: Plan, rows: Ints, exclusion: Exclusion) -> Floats:
    design, fit = _fit_all(memory, plan)
    result = np.empty((len(rows), memory.y.shape[1]))
    hard = np.ones(len(rows), dtype=bool)
    if not exclusion.ordered:
        for block in design.blocks(len(rows)):
            checkpoint()
            terms, y = np.split(design.values(rows[block]), [plan.basis.size], axis=1)
            fitted, leverage = (part[0] for part in fit.predict(terms[None]))
            leverage *= design.weights(rows[block])
            hard[block] = leverage > _MOST_LEVERAGE
            result[block] = y - (y - fitted) / np.where(hard[block], 1, 1 - leverage)[:, None]
        if hard.any() and plan.categorical.any():
            solved, predicted = _alone_in_their_level(design, fit, rows[hard])
            done = np.flatnonzero(hard)[solved]
            result[done], hard[done] = predicted[solved], False
        if exclusion.groups is not None:
            hard |= np.bincount(exclusion.groups)[exclusion.groups[rows]] > 1
    if hard.any():
        result[hard] = with_rows(len(memory), _refit_all, exclusion, design, rows[hard])
    return result + design.origin_y


@dataclass(frozen=True)
class _Design:
    """Turns points into terms, and rows into their terms followed by their outputs."""

    x: Floats
    y: Floats
    weight: Floats | None
    plan: Plan
    origin: Floats
    origin_y: Floats
    unit_weight: float

    def terms(self, points: Floats, outputs: Floats | None = None) -> Floats:
        linear = linear_terms(self.plan.basis, points, self.origin, self.plan.per_unit)
        return all_terms(self.plan.basis, linear, outputs)

    def values(self, rows: Ints) -> Floats:
        points = self.x[rows[:, None], self.plan.columns]
        return self.terms(points, self.y[rows] - self.origin_y)

    def weights(self, rows: Ints) -> Floats:
        return np.ones(len(rows)) if self.weight is None else self.weight[rows] / self.unit_weight

    def blocks(self, count: int) -> list[slice]:
        terms = self.plan.basis.size
        step = max(_NUMBERS_A_BLOCK // (terms + len(self.origin_y)), min(4 * terms + 64, 1000))
        return [slice(at, at + step) for at in range(0, count, step)]

    def no_rows(self) -> Floats:
        return np.zeros((1, self.plan.basis.size + len(self.origin_y)))

    def absorb(self, factor: Floats, rows: Ints) -> Floats:
        """The factor of the rows behind `factor` and these."""
        for block in self.blocks(len(rows)):
            values = self.values(rows[block])
            if self.weight is not None:
                values *= np.sqrt(self.weights(rows[block]))[:, None]
            factor = _triangular(np.vstack([factor, values]), self.plan.basis.size)
        return factor


def _triangular(rows: Floats, terms: int) -> Floats:
    """The factor R of rows = QR, also for a batch.

    Of what the terms leave of the outputs, only each one's sum of squares matters. So where the
    outputs are many, one row with the roots of those sums stands in for their part of R.
    """
    if rows.shape[-1] <= 2 * terms + 8:
        return np.asarray(with_terms(terms, np.linalg.qr, rows, "r"))
    q, r = with_terms(terms, np.linalg.qr, rows[..., :terms])
    explained = q.mT @ rows[..., terms:]
    rest = np.linalg.norm(rows[..., terms:] - q @ explained, axis=-2, keepdims=True)
    return np.block([[r, explained], [0 * r[..., :1, :], rest]])


class _GlobalFits:
    """The fit for each of a batch of factors (fits, rows, terms + outputs)."""

    def __init__(self, plan: Plan, factors: Floats) -> None:
        self._basis, size = plan.basis, plan.basis.size
        self.total_weight = factors[:, 0, 0] ** 2
        means = factors[:, :1] / np.where(factors[:, :1, :1] != 0, factors[:, :1, :1], 1)
        self._centre = means[:, 0, 1 : 1 + len(plan.basis.column)]
        self._means = recentred(plan.basis, means, self._centre)
        self._means[self.total_weight == 0] = np.nan
        spread = recentred(plan.basis, factors[:, 1:], self._centre)
        left, singular, right = with_terms(size, np.linalg.svd, spread[:, :, 1:size], False)
        self.least_singular = math.sqrt(FLAT_GLOBAL if plan.width == math.inf else FLAT)
        kept = (singular > self.least_singular * np.sqrt(self.total_weight)[:, None])[:, None]
        self.rank = kept.sum(axis=(1, 2))
        self.directions = right.mT * kept
        self.root = self.directions / np.where(kept, singular[:, None], 1)
        self.effects = (left * kept).mT @ spread[:, :, size:]
        self.residual_squares = ((spread[:, :, size:] - left @ self.effects) ** 2).sum(axis=1)

    def centred(self, terms: Floats) -> Floats:
        """Terms (fits, points, terms) without the constant, and less their means."""
        terms = recentred(self._basis, terms, self._centre)
        return terms[:, :, 1:] - self._means[:, :, 1 : self._basis.size]

    def predict(self, terms: Floats) -> tuple[Floats, Floats]:
        """Predictions (fits, points, outputs), and the points' leverages at weight 1."""
        position = self.centred(terms) @ self.root
        leverage = 1 / np.where(self.total_weight > 0, self.total_weight, 1)[:, None]
        leverage = leverage + (position**2).sum(axis=2)
        return self._means[:, :, self._basis.size :] + position @ self.effects, leverage

    def slopes(self, terms: Floats) -> tuple[Floats, Floats]:
        """For a single fit: slopes (points, numeric inputs, outputs), and their variances."""
        linear = terms[:, 1 : 1 + len(self._basis.column)] - self._centre
        change = derivatives(self._basis, linear)[:, :, 1:]
        direction = change @ self.root
        known = ((change @ self.directions) ** 2).sum(2) >= (1 - UNDETERMINED) * (change**2).sum(2)
        return direction @ self.effects, np.where(known, (direction**2).sum(2), np.nan)


def _fit_all(memory: Rows, plan: Plan) -> tuple[_Design, _GlobalFits]:
    terms = plan.columns.tobytes(), plan.basis.column.tobytes(), plan.basis.products.tobytes()
    key = ("global", terms, plan.width == math.inf)

    def fit() -> tuple[_Design, _GlobalFits]:
        design, factor = _factor_so_far(memory, plan, memory.cached(key, list, lasting=True))
        return design, _GlobalFits(plan, factor[None])

    return memory.cached(key, fit)


def _factor_so_far(
    memory: Rows, plan: Plan, last: list[tuple[_Design, Floats, int, int]]
) -> tuple[_Design, Floats]:
    """The factor of all rows. After an `add` it goes on from the `last` one, and replaces that."""
    basis = plan.basis
    if last:
        design, factor, done, centred_on = last[0]
        growth = plan.per_unit / design.plan.per_unit
        # The sum of squares of model C cannot follow ranges that grow at different rates.
        follows = (growth == 1).all() or len(set(basis.products[:, 0])) == len(basis.products)
    if last and follows and len(memory) < 2 * centred_on:
        factor = factor.copy()
        factor[:, : basis.size] *= term_factors(basis, growth[None, basis.column])
        design = replace(design, x=memory.x, y=memory.y, weight=memory.weight, plan=plan)
    else:
        middle = slice(None, None, len(memory) // 500 + 1)
        origin, origin_y = (np.sort(a[middle], axis=0) for a in (memory.x, memory.y))
        half = len(origin) // 2
        origins = origin[half, plan.columns], origin_y[half]
        design = _Design(memory.x, memory.y, memory.weight, plan, *origins, memory.median_weight())
        factor, done, centred_on = design.no_rows(), 0, len(memory)
    factor = design.absorb(factor, np.arange(done, len(memory)))
    last[:] = [(design, factor, len(memory), centred_on)]
    return design, factor


def _refit_all(exclusion: Exclusion, design: _Design, queries: Ints) -> Floats:
    distinct, places = np.unique(queries, return_inverse=True)
    return _refit(exclusion, design, distinct, design.no_rows(), np.arange(len(design.x)))[places]


def _alone_in_their_level(design: _Design, fit: _GlobalFits, rows: Ints) -> tuple[Bools, Floats]:
    """Which rows are the only one of a level, and their predictions. There may be hundreds.

    Without such a row the fit loses exactly one direction, and keeps its slopes in all others.
    """
    plan, basis = design.plan, design.plan.basis
    alone = np.zeros(len(rows), dtype=bool)
    for column in plan.columns[plan.categorical]:
        levels = design.x[:, column].astype(np.int64)
        alone |= np.bincount(levels)[levels[rows]] == 1
    terms, y = np.split(design.values(rows), [basis.size], axis=1)
    lost = fit.centred(terms[None])[0] @ fit.root[0] @ fit.root[0].T * design.weights(rows)[:, None]
    length = (lost**2).sum(axis=1)
    alone &= length > 0
    if len(basis.products):
        # Squares are taken about the rows' mean, which moves; so they must play no part.
        indicators = lost[:, np.flatnonzero(basis.level >= 0)]
        alone &= (indicators**2).sum(axis=1) > (1 - 1e-14) * length
    return alone, y - lost @ fit.root[0] @ fit.effects[0] / np.where(alone, length, 1)[:, None]


def _refit(
    exclusion: Exclusion, design: _Design, queries: Ints, factor: Floats, rows: Ints
) -> Floats:
    """Predict ascending queries from the rows behind `factor` and those of `rows` they allow."""
    checkpoint()
    by_all, by_some = _usage(exclusion, queries, rows)
    factor, rows = design.absorb(factor, rows[by_all]), rows[by_some]
    size, values = design.plan.basis.size, factor.shape[1]
    if not len(rows):
        fit = _GlobalFits(design.plan, factor[None])
        blocks = [design.values(queries[block]) for block in design.blocks(len(queries))]
        return np.concatenate([fit.predict(block[None, :, :size])[0][0] for block in blocks])
    most = max(len(queries), len(rows))
    if most <= 256 and most * size * values <= 1_000_000:
        weights = exclusion.allows(queries[:, None], rows) * design.weights(rows)
        terms, extra = design.values(queries)[:, :size], design.values(rows)
        updated = _update(_GlobalFits(design.plan, factor[None]), terms, extra, weights)
        if updated is not None:
            return updated
        if most <= 32:
            base = np.broadcast_to(factor, (len(queries), *factor.shape))
            stacks = np.concatenate([base, extra * np.sqrt(weights)[:, :, None]], axis=1)
            fits = _GlobalFits(design.plan, _triangular(stacks, size))
            return fits.predict(terms[:, None])[0][:, 0]
    result = np.empty((len(queries), values - size))
    first = _first_half(exclusion, queries, rows)
    for half in (first, ~first):
        result[half] = _refit(exclusion, design, queries[half], factor, rows)
    return result


def _usage(exclusion: Exclusion, queries: Ints, rows: Ints) -> tuple[Bools, Bools]:
    """The rows that all of the queries may use, and those that only some may."""
    labels = exclusion.labels(queries)
    in_a_group = np.isin(exclusion.labels(rows), labels)
    by_all = ~in_a_group
    by_any = by_all | (labels != labels[0]).any()
    if exclusion.ordered:
        by_all, by_any = by_all & (rows < queries[0]), by_any & (rows < queries[-1])
    return by_all, by_any & ~by_all


def _first_half(exclusion: Exclusion, queries: Ints, rows: Ints) -> Bools:
    """Halve by time or by group, whichever leaves fewer rows undecided."""
    by_time = np.arange(len(queries)) < len(queries) // 2
    if exclusion.groups is None:
        return by_time
    by_group = np.empty_like(by_time)
    by_group[np.argsort(exclusion.groups[queries], kind="stable")] = by_time
    if not exclusion.ordered:
        return by_group
    return min(
        (by_time, by_group),
        key=lambda first: sum(
            _usage(exclusion, queries[h], rows)[1].sum() for h in (first, ~first)
        ),
    )


def _update(base: _GlobalFits, terms: Floats, extra: Floats, weights: Floats) -> Floats | None:
    """Predict from a fit to which each query adds the `extra` rows, with its `weights`.

    None if a point lies far outside the fit's rows, or in a direction in which they do not vary.
    """
    size = terms.shape[1]
    points = np.vstack([terms, extra[:, :size]])[None]
    fitted, leverage = (part[0] for part in base.predict(points))
    centred = base.centred(points)[0]
    outside = centred - centred @ base.directions[0] @ base.directions[0].T
    if (
        base.total_weight[0] == 0
        or leverage.max() * max(weights.max(), 1) > _MOST_NEW_LEVERAGE
        or (outside**2).sum(axis=1).max() > base.least_singular**2
    ):
        return None
    # In these coordinates the fit's own rows have the identity as their sums of products.
    white = np.column_stack(
        [np.full(len(centred), base.total_weight[0] ** -0.5), centred @ base.root[0]]
    )
    asked, added, width = white[: len(terms)], white[len(terms) :], white.shape[1]
    both = np.column_stack([added, extra[:, size:] - fitted[len(terms) :]])
    products = (added[:, :, None] * both[:, None]).reshape(len(added), -1)
    sums = (weights @ products).reshape(len(terms), width, -1)
    change = np.linalg.solve(np.eye(width) + sums[:, :, :width], sums[:, :, width:])
    return fitted[: len(terms)] + (asked[:, None] @ change)[:, 0]
