"""The regression of loss on parameters, and the steps that go downhill on it.

The fit is by weighted least squares, in the cloud's coordinates z. With its gradient g and Hessian
H, the lowest point at a given distance is the Levenberg-Marquardt step

    z = -(H + damping I)⁻¹ g

for the damping that gives that distance. Along H's eigenvectors that takes no further solving.

Source: Nocedal and Wright (2006), Numerical Optimization, section 4.3.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from gresp.kernelml.batch import Floats

MOST_TERMS = 600  # of a full quadratic: 33 parameters
ROWS_PER_TERM = 1.6
_DAMPINGS = np.logspace(6, -12, 73)


class Quadratic(NamedTuple):
    """`gradient @ t + curvatures @ t**2 / 2` at `z = directions @ t`, in arbitrary loss units."""

    directions: Floats
    curvatures: Floats
    gradient: Floats
    misfit: float  # the residuals' deviation over that of the losses
    standard_error: float  # of a curvature, roughly

    def distance_to_minimum(self) -> float:
        """Infinity if there is none."""
        if self.curvatures.min() <= 0:
            return math.inf
        return math.hypot(*(self.gradient / self.curvatures))

    def dampings(self, lengths: Floats) -> Floats:
        """What to add to the curvatures to put the minimum at each of these distances."""
        floor = max(0.0, -self.curvatures.min())
        trials = _DAMPINGS * math.hypot(*self.gradient)
        steps = self.gradient[:, None] / ((self.curvatures + floor)[:, None] + trials)
        reached = np.log((steps * steps).sum(axis=0)) / 2
        return floor + np.exp(np.interp(np.log(lengths), reached, np.log(trials)))

    def steps(self, lengths: Floats) -> Floats:
        """The lowest point at each distance. Past the minimum, they go straight on."""
        damped = self.curvatures[:, None] + self.dampings(lengths)
        steps = self.gradient[:, None] / np.maximum(damped, 1e-100)
        return self.directions @ (steps * (-lengths / np.sqrt((steps * steps).sum(axis=0))))


def rows_wanted(parameters: int) -> int:
    """How many scored candidates the richest affordable regression needs."""
    terms = _full_terms(parameters)
    return math.ceil(ROWS_PER_TERM * (terms if terms <= MOST_TERMS else 2 * parameters + 1)) + 4


def fit_quadratic(z: Floats, losses: Floats) -> Quadratic | None:
    """Fit ranked, finite losses, favouring low ones and those near the origin of z.

    Cross terms and then squares are left out when there are too few rows or too many terms.
    Returns None if the losses show no slope.
    """
    size, count = z.shape
    excess = losses / 2 - losses[:1] / 2  # halved, so that it cannot overflow
    if count < 3 or not excess[-1]:
        return None
    unit = excess[count // 2] or excess[excess.searchsorted(0, side="right")]
    excess = np.minimum(excess, 1e30 * float(unit)) / unit
    weights = 1 / ((1 + 0.3 * excess) * (1 + 0.3 * ((z * z).sum(axis=0) / size) ** 1.5))

    first, second = _products(size, count)
    terms = np.concatenate([z, z[first] * z[second], excess[None]])
    squared = weights * weights
    terms -= (terms @ squared / squared.sum())[:, None]
    terms *= weights
    moments = terms @ terms.T
    gram, cross, total = moments[:-1, :-1], moments[:-1, -1], moments[-1, -1]
    if not (np.isfinite(moments).all() and total > 0):
        return None
    gram.flat[:: len(gram) + 1] += 1e-13 * gram.diagonal() + 1e-14 * squared.sum()
    coefficients = np.linalg.solve(gram, cross)
    if not np.abs(coefficients[:size]).max() > 1e-50:
        return None

    spare = count - len(gram) - 1
    unexplained = max(0.0, 1 - coefficients @ cross / total)
    misfit = math.sqrt(unexplained * (count - 1) / spare) if spare > 1 else 1.0
    half = np.zeros((size, size))
    half[first, second] = coefficients[size:]
    if len(first) > size:
        curvatures, directions = np.linalg.eigh(half + half.T)
    else:
        curvatures, directions = 2 * half.diagonal(), np.eye(size)
    error = misfit * math.sqrt(total / squared.sum() * size / count)
    return Quadratic(directions, curvatures, coefficients[:size] @ directions, misfit, error)


def _full_terms(parameters: int) -> int:
    return (parameters + 1) * (parameters + 2) // 2


def _products(size: int, rows: int) -> tuple[np.ndarray, ...]:
    """The pairs of parameters whose products are terms."""
    if _full_terms(size) <= min(MOST_TERMS, rows / ROWS_PER_TERM):
        return _all_pairs(size)
    squares = np.arange(size if 2 * size + 1 <= rows / ROWS_PER_TERM else 0)
    return squares, squares


@cache
def _all_pairs(size: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(size)
