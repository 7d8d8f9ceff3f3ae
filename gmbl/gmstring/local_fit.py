"""Locally weighted regression (Cleveland, 1979; Atkeson, Moore and Schaal, 1997), in numpy.

For a query, row i has a kernel mass k_i by its distance, and a weight w_i, which is 1 unless the
rows have precisions. With X the rows' terms and x the query's:

    coefficients b minimise  sum of k_i w_i (y_i - X_i b)²
    prediction    x b = x inverse(X'KWX) X'KWy
    its variance  x inverse(X'KWX) X'K²WX inverse(X'KWX) x',  times the noise variance at weight 1

So the rows matter only through their moments. Here every query meets every row, which is done
before numba would have started if the job is small. The compiled path gathers the same moments
from a tree. man/method.md defines the masses, and what happens where X'KWX is singular.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.rows import Rows
from gmbl.engine.runtime.workers import with_terms
from gmbl.gmstring.plan import (
    FLAT,
    LAST_EXPONENT,
    TIE,
    Job,
    Plan,
    Queries,
    all_terms,
    derivatives,
    linear_terms,
    recentred,
    term_factors,
)

# A slope is undetermined if more than this share of it lies in directions without spread.
UNDETERMINED = 1e-6
_NUMBERS_A_BLOCK = 100_000  # they stay in the processor's cache
_CANCELLED = 1e-4  # of the parts of a squared distance; a smaller result has too few digits
_STEEP = 1e6  # from this exponent on, the kernel magnifies even the last digit of a distance

# glibc hands large blocks back to the system until it has seen a larger one freed (see mallopt's
# M_MMAP_THRESHOLD). Without this, half of the time here would go to page faults.
np.empty(2_000_000)


class Moments(NamedTuple):
    """For each query, the sums over rows of kernel mass * weight * term * value.

    Values are measured from an origin near the rows that count, which keeps the sums accurate.
    For estimates, the squares of the outputs follow, and last 1 / weight if there are weights;
    a second layer then has the same sums with the kernel masses squared.
    """

    sums: Floats  # (queries, layers, terms, values); only the upper triangle is read
    query: Floats  # (queries, linear terms), from the origin
    origin_y: Floats  # (queries, outputs)
    radius: Floats  # the larger of the width and the distance to the last neighbor


class Estimates(NamedTuple):
    """Predictions, and what intervals need. Variances are multiples of the noise's at weight 1."""

    mean: Floats  # (queries, outputs)
    mean_variance: Floats  # (queries,)
    slope: Floats  # (queries, numeric inputs, outputs), on the unit cube
    slope_variance: Floats  # (queries, numeric inputs); NaN if undetermined
    residual_squares: Floats  # (queries, outputs); over `freedom`, it estimates the noise variance
    freedom: Floats  # (queries,)

    def at_weight(self, weight: float) -> "Estimates":
        """The same, if this weight is called 1."""
        return self._replace(
            mean_variance=self.mean_variance * weight,
            slope_variance=self.slope_variance * weight,
            residual_squares=self.residual_squares / weight,
        )


def fit_in_numpy(job: Job, queries: Queries) -> tuple[Floats, ...]:
    """`solve_moments` for these queries. A row of median weight has weight 1."""
    squares = squared_distances(job, queries)
    nearest = squares.argmin(axis=1)
    mass, radius = kernel_masses(job.plan, squares)
    x, plan = job.memory.x, job.plan
    query = linear_terms(
        plan.basis, job.points(queries), x[nearest[:, None], plan.columns], plan.per_unit
    )
    sums, origin_y = _sums(job, mass, nearest)
    return solve_moments(plan, Moments(sums, query, origin_y, radius))


def squared_distances(job: Job, queries: Queries, exactly: bool = False) -> Floats:
    """(queries, rows), infinite for the rows that a query leaves out.

    |a - b|² = |a|² - 2ab + |b|² is one matrix product. Where it cancels, gaps are summed instead;
    and everywhere if `exactly`, so that equal gaps give equal distances to the last bit.
    """
    plan, x, points = job.plan, job.memory.x, job.points(queries)
    numbers = np.flatnonzero((plan.scales > 0) & ~plan.categorical)
    stored, asked = x.T[plan.columns[numbers]], points.T[numbers]
    factors = (plan.scales * plan.per_unit)[numbers, None]
    sample = np.sort(stored[:, :: len(x) // 16 + 1])
    middle = sample[:, sample.shape[1] // 2, None]
    a, b = (asked - middle) * factors, (stored - middle) * factors
    a_squared, b_squared = (np.einsum("ij,ij->j", each, each) for each in (a, b))
    left = np.vstack([-2 * a, a_squared, np.ones(len(points))])
    squares = left.T @ np.vstack([b, np.ones(len(x)), b_squared])
    if job.exclusion is not None:
        np.putmask(squares, ~job.exclusion.allows(queries[:, None], np.arange(len(x))), np.inf)
    is_steep = a_squared * plan.decay > _STEEP if plan.decay < math.inf else False
    limit = np.where(exactly | is_steep, np.inf, _CANCELLED * a_squared)
    if len(redone := np.flatnonzero(squares < limit[:, None])):
        query, row = np.divmod(redone, len(x))
        gaps = ((s[row] - q[query]) * f for s, q, f in zip(stored, asked, factors, strict=True))
        squares.put(redone, sum(gap * gap for gap in gaps))
    for used in np.flatnonzero((plan.scales > 0) & plan.categorical):
        levels, which = np.unique(points[:, used], return_inverse=True)
        squares += ((x[:, plan.columns[used]] != levels[:, None]) * plan.scales[used] ** 2)[which]
    return squares


def kernel_masses(plan: Plan, squares: Floats) -> tuple[Floats, Floats]:
    """From squared distances (queries, rows): each row's kernel mass, and each query's radius."""
    if plan.width == math.inf:
        return np.isfinite(squares) * 1.0, np.full(len(squares), np.inf)
    k = plan.neighbors
    nearest = np.partition(squares, k - 1)[:, :k] if k > 1 else squares.min(1, keepdims=True)
    last_square = np.where(np.isfinite(nearest), nearest, 0).max(axis=1, keepdims=True)
    last = np.sqrt(last_square)
    mass = np.zeros_like(squares)
    if plan.decay < math.inf:
        np.subtract(squares, 0 if k else last_square, out=mass)
        mass *= -plan.decay
        counts = mass > -LAST_EXPONENT
        np.exp(np.maximum(mass, -LAST_EXPONENT, out=mass), out=mass)
        mass *= counts
    if k:
        slack = TIE * last + plan.rounding
        within = np.flatnonzero(squares <= (last + slack) ** 2)
        query = within // squares.shape[1]
        closer = squares.take(within) < np.maximum(last - slack, 0)[query, 0] ** 2
        taken, tied = (np.bincount(query, each, len(last)) for each in (closer, ~closer))
        share = np.minimum((k - taken) / np.maximum(tied, 1), 1)
        mass.put(within, np.maximum(mass.take(within), np.where(closer, 1, share[query])))
    return mass, np.maximum(plan.width, last[:, 0])


def sparse_outputs(memory: Rows) -> Any:
    """The outputs as a sparse matrix if they are many and mostly 0, as classes are; else None."""

    def build() -> Any:
        if 16 * np.count_nonzero(memory.y) > memory.y.size:
            return None
        from scipy.sparse import csr_array

        return csr_array(memory.y)

    return memory.cached("sparse outputs", build) if memory.y.shape[1] > 32 else None


def _sums(job: Job, mass: Floats, nearest: Ints) -> tuple[Floats, Floats]:
    """The moments about each query's `nearest` row, and the origin of the outputs."""
    memory, plan, basis = job.memory, job.plan, job.plan.basis
    layers, size, width = job.shape
    sparse = None if job.estimates else sparse_outputs(memory)
    y = memory.y if sparse is None else memory.y[:, :0]
    outputs, linear = y.shape[1], slice(1, 1 + len(basis.column))
    inputs = memory.x.T[plan.columns[basis.column]]
    indicators = basis.level >= 0
    inputs[indicators] = inputs[indicators] == basis.level[indicators, None]
    weight = None if memory.weight is None else memory.relative_weights(np.arange(len(memory)))
    origin, origin_y = inputs.T[nearest, :, None], y[nearest, :, None]
    dense_width = width if sparse is None else size

    sums = np.empty((len(mass), layers, size, width))
    step = max(1, _NUMBERS_A_BLOCK // (dense_width * len(memory)))
    for block in (slice(at, at + step) for at in range(0, len(mass), step)):
        counted = np.flatnonzero(mass[block].any(axis=0))
        rows: Any = counted if 2 * len(counted) < len(memory) else slice(None)
        kernel = mass[block, None, rows]
        values = np.empty((len(kernel), dense_width, kernel.shape[2]))
        values[:, 0] = 1
        np.subtract(inputs[:, rows], origin[block], out=values[:, linear])
        values[:, linear] *= plan.per_unit[basis.column, None]
        values[:, linear.stop : size] = 0
        for term, a, b in basis.products.tolist():
            values[:, term] += values[:, a] * values[:, b]
        centred_y = np.subtract(y[rows].T, origin_y[block], out=values[:, size : size + outputs])
        if job.estimates:
            values[:, size + outputs : size + 2 * outputs] = centred_y**2
        if job.estimates and weight is not None:
            values[:, -1] = 1 / weight[rows]
        weighted = values[:, :size] * (kernel if weight is None else kernel * weight[rows])
        sums[block, 0, :, :dense_width] = weighted @ values.mT
        if job.estimates:
            sums[block, 1] = weighted * kernel @ values.mT
        if sparse is not None:
            products = weighted.reshape(len(kernel) * size, -1) @ (
                sparse[rows] if rows is counted else sparse
            )
            sums[block, 0, :, size:] = products.reshape(len(kernel), size, -1)
    return sums, origin_y[..., 0] if sparse is None else np.zeros((len(mass), width - size))


def solve_moments(plan: Plan, moments: Moments) -> tuple[Floats, ...]:
    """The predictions alone from one layer of moments, or all of the `Estimates` from two."""
    fits = with_terms(plan.basis.size, _LocalFits, plan, moments)
    return (fits.mean,) if moments.sums.shape[1] == 1 else fits.estimates()


class _LocalFits:
    """Weighted least squares in terms that are centred, so that the constant is the mean."""

    def __init__(self, plan: Plan, moments: Moments) -> None:
        self._basis = basis = plan.basis
        self._sums, self._outputs = moments.sums, moments.origin_y.shape[1]
        size, outputs = basis.size, self._outputs
        has_rows = moments.sums[:, 0, :1, :1] > 0
        self._total = np.where(has_rows, moments.sums[:, 0, :1, :1], 1)
        self._centre = moments.sums[:, 0, 0, 1 : 1 + len(basis.column)] / self._total[:, 0]
        self._query = moments.query - self._centre
        sums = self._about_centre(layer=0)
        self._means = sums[:, :1].copy()
        self._means[:, :, 0] = 0
        covariance = self._less_means(sums)

        stretch = np.maximum(1, plan.scales[basis.column] / moments.radius[:, None])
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
        # A row adds its share of the mass, squared and over its weight, to the fit's variance.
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

        # Degrees of freedom count rows by their kernel masses alone.
        outputs, total = self._outputs, self._total[:, 0]
        is_weighted = self._sums.shape[3] > size + 2 * outputs
        kernel, kernel_squares = self._sums[:, :, :1, -1 if is_weighted else 0].swapaxes(0, 1)
        effective_rows = total * kernel / kernel_squares
        fitted_share = of_constant[:, 0] + np.trace(of_effects, axis1=1, axis2=2)[:, None]
        mean_y, mean_square = np.split(self._means[:, 0, size : size + 2 * outputs], 2, axis=1)
        unexplained = np.maximum(mean_square - mean_y**2 - (self._effects**2).sum(1), 0)
        return Estimates(
            mean=self.mean,
            mean_variance=variance[:, 0, 0],
            slope=direction @ self._effects,
            slope_variance=np.where(unknown, np.nan, slope_variance),
            residual_squares=unexplained * effective_rows,
            freedom=(np.maximum(kernel / total - fitted_share, 0) * effective_rows)[:, 0],
        )
