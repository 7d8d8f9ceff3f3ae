"""A member's local fit in plain numpy, for jobs too small to repay loading numba."""

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.tuned.queries import Queries
from gmbl.model.committee import Kriging, Polynomial

# The edge of a neighborhood lies a little past its last row, so rows that all tie there count.
EDGE_MARGIN = 1.001
EDGE_FLOOR = 1e-12
# Added to each term's ridge, relative to its own moment, so that collinear terms can be solved.
LEAST_RIDGE = 1e-11


def matern_factors(smoothness: float) -> tuple[float, float]:
    """The a and b of the correlation (1 + a r + b r²) exp(-r)."""
    return {0.5: (0.0, 0.0), 1.5: (1.0, 0.0), 2.5: (1.0, 1 / 3)}[smoothness]


def nearest(points: Floats, located: Floats, queries: Queries, count: int) -> Ints:
    size = points.shape[1]
    squares = np.zeros((len(located), size))
    for coordinates, at in zip(points, located.T, strict=True):
        squares += (coordinates - at[:, None]) ** 2
    if queries.rows is not None:
        own, rows = queries.rows[:, None], np.arange(size)
        squares[rows >= own if queries.ordered else rows == own] = np.inf
        if queries.groups is not None:
            squares[queries.groups == queries.groups[own]] = np.inf
    chosen = np.argpartition(squares, min(count, size) - 1, axis=1)[:, :count]
    found = np.full((len(located), count), -1)
    found[:, :size] = np.where(np.take_along_axis(squares, chosen, 1) < np.inf, chosen, -1)
    return found


def weights(points: Floats, located: Floats, near: Ints, fit: Polynomial | Kriging) -> Floats:
    """What each of the `near` rows counts in its query's prediction; NaN if there are none."""
    answered = (near >= 0).any(axis=1)
    result = np.full(near.shape, np.nan)
    offsets, squares, taper = neighborhood(points, located[answered], near[answered])
    if isinstance(fit, Kriging):
        result[answered] = _kriging(offsets, squares, taper, fit)
    else:
        result[answered] = _polynomial(offsets, masses(squares, taper, fit), fit)
    return result


def neighborhood(points: Floats, located: Floats, near: Ints) -> tuple[Floats, Floats, Floats]:
    """Offsets (queries, rows, axes), squared distances, and a taper that is 0 for absent rows."""
    present = near >= 0
    offsets = (np.moveaxis(points[:-1, near], 0, -1) - located[:, None, :-1]).copy()
    offsets[~present] = 0.0
    squares = (offsets**2).sum(axis=2)
    edge = np.where(present.all(axis=1), EDGE_MARGIN * squares.max(axis=1) + EDGE_FLOOR, np.inf)
    return offsets, squares, present * (1 - squares / edge[:, None])


def masses(squares: Floats, taper: Floats, fit: Polynomial | Kriging) -> Floats:
    """How much rows count by their distance alone. For kriging that is their correlation."""
    if isinstance(fit, Kriging):
        return taper * _correlation(squares, fit)
    ascending = np.sort(np.where(taper > 0, squares, np.inf), axis=1)
    rank = np.minimum(fit.neighbor, (taper > 0).sum(axis=1, keepdims=True)) - 1
    t = squares / (1 + fit.growth * np.take_along_axis(ascending, rank, 1))
    return taper / ((1 + t) * (1 + fit.tail * t) ** 3)


def _polynomial(offsets: Floats, mass: Floats, fit: Polynomial) -> Floats:
    terms = np.ones((len(offsets), len(fit.terms) + 1, offsets.shape[1]))
    for index, term in enumerate(fit.terms):
        for axis in term:
            terms[:, index] *= offsets[:, :, axis]
    weighted = terms * mass[:, None]
    moments = weighted @ terms.transpose(0, 2, 1)
    slopes = np.arange(len(fit.terms))
    moments[:, slopes, slopes] *= 1 + LEAST_RIDGE
    moments[:, slopes, slopes] += fit.ridges
    # Terms differ greatly in size, and pivoting is only sound once they are alike.
    size = np.sqrt(np.einsum("qii->qi", moments))[:, :, None]
    constant = np.eye(len(slopes) + 1)[:, -1:] / size
    solved = np.linalg.solve(moments / size / size.transpose(0, 2, 1), constant) / size
    return (solved * weighted).sum(axis=1)


def _kriging(offsets: Floats, squares: Floats, taper: Floats, fit: Kriging) -> Floats:
    present = taper > 0
    between = np.zeros((*squares.shape, squares.shape[1]))
    for axis in np.moveaxis(offsets, 2, 0):
        between += (axis[:, :, None] - axis[:, None]) ** 2
    system = _correlation(between, fit) * (present[:, :, None] & present[:, None])
    rows = np.arange(squares.shape[1])
    system[:, rows, rows] += fit.noise / np.where(present, taper, 1.0)
    sides = np.stack([_correlation(squares, fit) * present, present], axis=2)
    simple, level = np.moveaxis(np.linalg.solve(system, sides), 2, 0)
    return simple + level * ((1 - simple.sum(axis=1)) / level.sum(axis=1))[:, None]


def _correlation(squares: Floats, fit: Kriging) -> Floats:
    a, b = matern_factors(fit.smoothness)
    distance = np.sqrt(squares)
    return (1 + a * distance + b * squares) * np.exp(-distance)
