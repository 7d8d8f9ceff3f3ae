"""Weights for a committee's members, from their errors on rows that did not tune them."""

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.search.tuning.descent import BENDS

_LEAST_WEIGHT = 0.03
# Tuned members differ by luck as much as by merit, so their weights are pulled toward each other,
# as firmly as so many rows would. Members with few settings need less of that.
_EVENNESS, _EVENNESS_IF_SIMPLE = 200.0, 20.0
# A member that is clearly worse gains nothing from that: the pull holds it near 0 instead.
_MERIT, _FAR_BEHIND = 5, 10.0


def blend_weights(errors: Floats, simple: Bools, loss: str, most: int) -> Floats:
    """At most `most` weights above 0 that add up to 1, for errors (members, rows, outputs)."""
    rows, flat = errors.shape[1], errors.reshape(len(errors), -1)
    if not flat.size:
        return _simplex_minimum(np.eye(len(errors)), most)
    flat = flat / max(np.abs(flat).max(), 1e-300)
    emphasis, pull = np.ones(flat.shape[1]), np.where(simple, _EVENNESS_IF_SIMPLE, _EVENNESS) / rows
    for _ in range(4 if loss == "mae" else 2):
        products = (flat * emphasis) @ flat.T
        losses = products.diagonal()
        behind = np.minimum(losses / max(losses.min(), 1e-100), _FAR_BEHIND)
        evenness = pull * losses.min() * behind**_MERIT + 1e-14 * losses
        weights = _simplex_minimum(
            products + np.diag(evenness + 1e-60 * products.max() + 1e-200), most
        )
        # Reweighted squares give the same robust loss that the members were tuned by.
        sizes = np.sqrt(weights @ flat**2)
        emphasis = 1 / np.hypot(sizes, BENDS[loss] * np.sqrt(np.mean(sizes**2)) + 1e-150)
    return weights


def _simplex_minimum(matrix: Floats, most: int) -> Floats:
    """The least w'Mw over few enough weights, none of them tiny."""
    allowed = np.ones(len(matrix), dtype=bool)
    while True:
        weights = np.zeros(len(matrix))
        weights[allowed] = _nonnegative(matrix[np.ix_(allowed, allowed)])
        weights /= weights.sum()
        allowed = weights > 0
        least = np.flatnonzero(allowed)[::-1][weights[allowed][::-1].argmin()]
        if allowed.sum() <= most and weights[least] >= _LEAST_WEIGHT:
            return weights
        allowed[least] = False


def _nonnegative(matrix: Floats) -> Floats:
    """Lawson and Hanson's active set for the least w'Mw / 2 - sum(w), a multiple of the answer."""
    matrix = matrix / matrix.diagonal().min()
    weights, free = np.zeros(len(matrix)), np.zeros(len(matrix), dtype=bool)
    for _ in range(3 * len(matrix)):
        gain = np.where(free, 0.0, (1 - matrix @ weights) / np.sqrt(matrix.diagonal()))
        if gain.max() <= 1e-10:
            break
        free[gain.argmax()] = True
        while True:
            wanted = np.zeros(len(matrix))
            wanted[free] = np.linalg.solve(matrix[np.ix_(free, free)], np.ones(free.sum()))
            if not len(negative := np.flatnonzero(wanted < 0)):
                break
            room = weights[negative] / (weights[negative] - wanted[negative])
            weights += room.min() * (wanted - weights)
            free[negative[room.argmin()]] = False
        weights = wanted
    return weights
