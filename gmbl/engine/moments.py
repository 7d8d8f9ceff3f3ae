"""From weighted sums over rows to least-squares answers, for a batch of queries at once."""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine.basis import all_terms, derivatives, recentred, term_factors
from gmbl.engine.plan import FLAT, Plan

# A slope is undetermined if more than this share of it lies in directions without spread.
UNDETERMINED = 1e-6


class Moments(NamedTuple):
    """For each query, sums over rows of v v', where v is a row's terms and then its outputs.

    Both are measured from an origin near the rows that count, which keeps the sums accurate.
    """

    by_mass: Floats  # (queries, v, v)
    by_squared_mass: Floats | None  # only for estimates
    query: Floats  # (queries, linear terms), from the origin
    origin_y: Floats  # (queries, outputs)
    reach: Floats  # the larger of the width and the distance to the last neighbor


class Estimates(NamedTuple):
    """Predictions, and what their intervals need. Variances are in units of the noise's."""

    mean: Floats  # (queries, outputs)
    mean_variance: Floats  # (queries,)
    slope: Floats  # (queries, numeric inputs, outputs), on the unit cube
    slope_variance: Floats  # (queries, numeric inputs); NaN if undetermined
    residual_squares: Floats  # (queries, outputs); over `freedom`, it estimates the noise variance
    freedom: Floats  # (queries,)


class _Fit:
    """Weighted least squares in terms that are centred, so that the constant is the mean."""

    def __init__(self, plan: Plan, moments: Moments) -> None:
        self.basis = basis = plan.basis
        size, linear = basis.size, len(basis.column)
        total = moments.by_mass[:, :1, :1]
        self.total = np.where(total > 0, total, np.nan)
        sums = np.divide(
            moments.by_mass, total, out=np.zeros_like(moments.by_mass), where=total > 0
        )
        self.centre = sums[:, 0, 1 : 1 + linear]
        self.query = moments.query - self.centre
        sums = self._recentre(sums)
        self.means = sums[:, :1].copy()
        self.means[:, :, 0] = 0
        self.covariance = self._remove_means(sums)
        self.mean_y = moments.origin_y + self.means[:, 0, size:] + 0 * self.total[:, 0]

        stretch = np.maximum(1, plan.scales[basis.column] / moments.reach[:, None])
        self.factors = term_factors(basis, stretch)[:, 1:, None]
        stretched = self.covariance[:, 1:size, 1:size] * self.factors * self.factors.mT
        values, vectors = np.linalg.eigh(stretched)
        kept = values[:, None, :] > FLAT
        self.flat = vectors * ~kept
        # root @ root' inverts the covariance in the directions that the rows determine.
        self.root = self.factors * vectors * kept / np.sqrt(np.maximum(values, FLAT))[:, None, :]
        self.effects = self.root.mT @ self.covariance[:, 1:size, size:]
        at_query = all_terms(basis, self.query)[:, None, 1:] - self.means[:, :, 1:size]
        self.position = at_query @ self.root
        self.mean = self.mean_y + (self.position @ self.effects)[:, 0]

    def _recentre(self, sums: Floats) -> Floats:
        return recentred(self.basis, recentred(self.basis, sums, self.centre).mT, self.centre)

    def _remove_means(self, sums: Floats) -> Floats:
        sums = sums - sums[:, :, :1] * self.means
        return sums - self.means.mT * sums[:, :1]

    def estimates(self, by_squared_mass: Floats) -> Estimates:
        size = self.basis.size
        squares = self._remove_means(self._recentre(by_squared_mass / self.total**2))
        # The covariance of the mean and the effects, for noise of variance 1.
        constant = squares[:, :1, :1]
        mixed = self.root.mT @ squares[:, 1:size, :1]
        effects = self.root.mT @ squares[:, 1:size, 1:size] @ self.root
        variance = constant + self.position @ (2 * mixed + effects @ self.position.mT)

        change = derivatives(self.basis, self.query)[:, :, 1:]
        direction = change @ self.root
        stretched = change * self.factors.mT
        unknown = ((stretched @ self.flat) ** 2).sum(2) > UNDETERMINED * (stretched**2).sum(2)
        slope_variance = np.maximum((direction @ effects * direction).sum(2), 0)

        fitted_share = constant[:, 0, 0] + np.trace(effects, axis1=1, axis2=2)
        spread = np.diagonal(self.covariance, axis1=1, axis2=2)[:, size:]
        unexplained = np.maximum(spread - (self.effects**2).sum(1), 0)
        return Estimates(
            mean=self.mean,
            mean_variance=np.maximum(variance[:, 0, 0], 0),
            slope=direction @ self.effects,
            slope_variance=np.where(unknown, np.nan, slope_variance),
            residual_squares=unexplained / constant[:, 0],
            freedom=np.maximum(1 - fitted_share, 0) / constant[:, 0, 0],
        )


def solve_means(plan: Plan, moments: Moments) -> Floats:
    """The predictions: NaN for a query without rows."""
    return _Fit(plan, moments).mean


def solve_estimates(plan: Plan, moments: Moments) -> Estimates:
    assert moments.by_squared_mass is not None
    return _Fit(plan, moments).estimates(moments.by_squared_mass)
