"""From weighted sums over rows to least-squares answers, for a batch of queries at once."""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine.basis import all_terms, derivatives, recentred, term_factors
from gmbl.engine.plan import FLAT, Plan
from gmbl.engine.runtime.workers import with_terms

# A slope is undetermined if more than this share of it lies in directions without spread.
UNDETERMINED = 1e-6


class Moments(NamedTuple):
    """For each query, the sums over rows of mass * term * value.

    A row's values are its terms and then its outputs, measured from an origin near the rows that
    count, which keeps the sums accurate. For estimates, the squares of the outputs follow, and a
    second layer has the same sums with the masses squared.
    """

    sums: Floats  # (queries, layers, terms, values); only the upper triangle is read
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


class _LocalFits:
    """Weighted least squares in terms that are centred, so that the constant is the mean."""

    def __init__(self, plan: Plan, moments: Moments) -> None:
        self._basis = basis = plan.basis
        self._sums = moments.sums
        size, outputs = basis.size, moments.origin_y.shape[1]
        has_rows = moments.sums[:, 0, :1, :1] > 0
        self._total = np.where(has_rows, moments.sums[:, 0, :1, :1], 1)
        self._centre = moments.sums[:, 0, 0, 1 : 1 + len(basis.column)] / self._total[:, 0]
        self._query = moments.query - self._centre
        sums = self._about_centre(layer=0)
        self._means = sums[:, :1].copy()
        self._means[:, :, 0] = 0
        covariance = self._less_means(sums)

        stretch = np.maximum(1, plan.scales[basis.column] / moments.reach[:, None])
        self._factors = factors = term_factors(basis, stretch)[:, 1:, None]
        values, vectors = np.linalg.eigh(covariance[:, 1:, 1:size] * factors * factors.mT)
        kept = values[:, None, :] > FLAT
        self._flat = vectors * ~kept
        # root @ root' inverts the covariance in the directions that the rows determine.
        self._root = factors * vectors * kept / np.sqrt(np.maximum(values, FLAT))[:, None, :]
        self._effects = self._root.mT @ covariance[:, 1:, size : size + outputs]
        at_query = all_terms(basis, self._query)[:, None, 1:] - self._means[:, :, 1:size]
        self._position = at_query @ self._root
        change = self._means[:, :, size : size + outputs] + self._position @ self._effects
        self.mean = moments.origin_y + np.where(has_rows, change, np.nan)[:, 0]

    def _about_centre(self, layer: int) -> Floats:
        size = self._basis.size
        sums = self._sums[:, layer] / self._total ** (1 + layer)
        sums[:, :, :size] = np.triu(sums[:, :, :size]) + np.triu(sums[:, :, :size], 1).mT
        sums = recentred(self._basis, sums, self._centre)
        return recentred(self._basis, sums.mT, self._centre).mT

    def _less_means(self, sums: Floats) -> Floats:
        sums = sums - sums[:, :, :1] * self._means
        return sums - self._means.mT[:, : self._basis.size] * sums[:, :1]

    def estimates(self) -> Estimates:
        size, root, position = self._basis.size, self._root, self._position
        # Each row adds its share of the mass, squared, to the variance of what is fitted.
        shares = self._less_means(self._about_centre(layer=1))
        of_constant, of_both = shares[:, :1, :1], root.mT @ shares[:, 1:, :1]
        of_effects = root.mT @ shares[:, 1:, 1:size] @ root
        variance = of_constant + position @ (2 * of_both + of_effects @ position.mT)
        # In a direction that only rows of tiny mass determine, rounding can swamp a variance.
        # It is then put at the size of that rounding, so that it is never far too small.
        rounding = 2.0**-52 * np.diagonal(self._sums[:, 1], axis1=1, axis2=2)[:, 1:, None]
        rounding = rounding / self._total**2
        variance = np.maximum(variance, (position @ root.mT) ** 2 @ rounding)

        change = derivatives(self._basis, self._query)[:, :, 1:]
        direction = change @ root
        stretched = change * self._factors.mT
        unknown = ((stretched @ self._flat) ** 2).sum(2) > UNDETERMINED * (stretched**2).sum(2)
        slope_variance = np.maximum(
            (direction @ of_effects * direction).sum(2),
            ((direction @ root.mT) ** 2 @ rounding)[..., 0],
        )

        effective_rows = 1 / of_constant[:, 0]
        fitted_share = of_constant[:, 0, 0] + np.trace(of_effects, axis1=1, axis2=2)
        mean_y, mean_square = np.split(self._means[:, 0, size:], 2, axis=1)
        unexplained = np.maximum(mean_square - mean_y**2 - (self._effects**2).sum(1), 0)
        return Estimates(
            mean=self.mean,
            mean_variance=variance[:, 0, 0],
            slope=direction @ self._effects,
            slope_variance=np.where(unknown, np.nan, slope_variance),
            residual_squares=unexplained * effective_rows,
            freedom=np.maximum(1 - fitted_share, 0) * effective_rows[:, 0],
        )


def answers(plan: Plan, moments: Moments) -> tuple[Floats, ...]:
    """The predictions alone from one layer of moments, or all of the estimates from two."""
    fits = with_terms(plan.basis.size, _LocalFits, plan, moments)
    return (fits.mean,) if moments.sums.shape[1] == 1 else fits.estimates()
