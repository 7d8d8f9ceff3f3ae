"""Smooth 9: one least-squares fit to all rows.

Rows are folded into the triangular factor of a QR decomposition, block by block. Unlike sums of
products, that keeps every digit which the rows hold.
"""

import math
from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.basis import Basis, all_terms, derivatives, linear_terms, recentred, term_factors
from gmbl.engine.moments import UNDETERMINED, Estimates
from gmbl.engine.plan import FLAT, FLAT_GLOBAL, Plan
from gmbl.engine.rows import Rows
from gmbl.engine.runtime.workers import with_terms

_NUMBERS_A_BLOCK = 30_000


def triangular(rows: Floats) -> Floats:
    """The factor R of rows = QR, also for a batch."""
    return np.asarray(with_terms(rows.shape[-1], np.linalg.qr, rows, "r"))


@dataclass(frozen=True)
class Design:
    """Turns points into terms, and rows into their terms followed by their outputs."""

    x: Floats
    y: Floats
    plan: Plan
    origin: Floats
    origin_y: Floats

    def terms(self, points: Floats, outputs: Floats | None = None) -> Floats:
        linear = linear_terms(self.plan.basis, points, self.origin, self.plan.per_unit)
        return all_terms(self.plan.basis, linear, outputs)

    def values(self, rows: Ints) -> Floats:
        points = self.x[rows[:, None], self.plan.columns]
        return self.terms(points, self.y[rows] - self.origin_y)

    def blocks(self, count: int) -> list[slice]:
        values = self.plan.basis.size + len(self.origin_y)
        step = max(_NUMBERS_A_BLOCK // values, min(4 * values, 1000))
        return [slice(at, at + step) for at in range(0, count, step)]

    def no_rows(self) -> Floats:
        return np.zeros((1, self.plan.basis.size + len(self.origin_y)))

    def absorb(self, factor: Floats, rows: Ints) -> Floats:
        """The factor of the rows behind `factor` and these."""
        for block in self.blocks(len(rows)):
            factor = triangular(np.vstack([factor, self.values(rows[block])]))
        return factor


class OverallFits:
    """The fit for each of a batch of factors (fits, rows, terms + outputs)."""

    def __init__(self, plan: Plan, factors: Floats) -> None:
        self._basis, size = plan.basis, plan.basis.size
        self.rows = np.rint(factors[:, 0, 0] ** 2)
        means = factors[:, :1] / np.where(factors[:, :1, :1] != 0, factors[:, :1, :1], 1)
        self._centre = means[:, 0, 1 : 1 + len(plan.basis.column)]
        self._means = recentred(plan.basis, means, self._centre)
        self._means[self.rows == 0] = np.nan
        spread = recentred(plan.basis, factors[:, 1:], self._centre)
        left, singular, right = with_terms(size, np.linalg.svd, spread[:, :, 1:size], False)
        self.least_singular = math.sqrt(FLAT_GLOBAL if plan.width == math.inf else FLAT)
        kept = (singular > self.least_singular * np.sqrt(self.rows)[:, None])[:, None]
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
        """Predictions (fits, points, outputs), and the points' leverages."""
        position = self.centred(terms) @ self.root
        leverage = 1 / np.maximum(self.rows, 1)[:, None] + (position**2).sum(axis=2)
        return self._means[:, :, self._basis.size :] + position @ self.effects, leverage

    def slopes(self, terms: Floats) -> tuple[Floats, Floats]:
        """For a single fit: slopes (points, numeric inputs, outputs), and their variances."""
        linear = terms[:, 1 : 1 + len(self._basis.column)] - self._centre
        change = derivatives(self._basis, linear)[:, :, 1:]
        direction = change @ self.root
        known = ((change @ self.directions) ** 2).sum(2) >= (1 - UNDETERMINED) * (change**2).sum(2)
        return direction @ self.effects, np.where(known, (direction**2).sum(2), np.nan)


def fit_all(memory: Rows, plan: Plan) -> tuple[Design, OverallFits]:
    key = ("overall", plan.columns.tobytes(), _signature(plan.basis), plan.width == math.inf)

    def fit() -> tuple[Design, OverallFits]:
        design, factor = _factor_so_far(memory, plan, memory.cached(key, list, lasting=True))
        return design, OverallFits(plan, factor[None])

    return memory.cached(key, fit)


def means(memory: Rows, plan: Plan, points: Floats) -> Floats:
    design, fit = fit_all(memory, plan)
    parts = [fit.predict(design.terms(points[b])[None])[0][0] for b in design.blocks(len(points))]
    return design.origin_y + np.concatenate(parts)


def estimates(memory: Rows, plan: Plan, points: Floats) -> Estimates:
    design, fit = fit_all(memory, plan)
    parts = []
    for block in design.blocks(len(points)):
        terms = design.terms(points[block])
        mean, leverage = fit.predict(terms[None])
        parts.append((design.origin_y + mean[0], leverage[0], *fit.slopes(terms)))
    mean, leverage, slope, slope_variance = map(np.concatenate, zip(*parts, strict=True))
    squares = np.repeat(fit.residual_squares, len(points), axis=0)
    freedom = np.repeat(fit.rows - 1 - fit.rank, len(points))
    return Estimates(mean, leverage, slope, slope_variance, squares, freedom)


def _signature(basis: Basis) -> tuple[bytes, ...]:
    return basis.column.tobytes(), basis.products.tobytes()


def _factor_so_far(
    memory: Rows, plan: Plan, last: list[tuple[Design, Floats, int, int]]
) -> tuple[Design, Floats]:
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
        design = Design(memory.x, memory.y, plan, design.origin, design.origin_y)
    else:
        middle = slice(None, None, len(memory) // 500 + 1)
        origin, origin_y = (np.sort(a[middle], axis=0) for a in (memory.x, memory.y))
        half = len(origin) // 2
        design = Design(memory.x, memory.y, plan, origin[half, plan.columns], origin_y[half])
        factor, done, centred_on = design.no_rows(), 0, len(memory)
    factor = design.absorb(factor, np.arange(done, len(memory)))
    last[:] = [(design, factor, len(memory), centred_on)]
    return design, factor
