"""Local fits for a batch of queries."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.tuned.compiled.kriging import kriging_slopes, kriging_weights
from gmbl.engine.tuned.compiled.polynomial import polynomial_slopes, polynomial_weights
from gmbl.engine.tuned.compiled.room import PULL, WEIGHTS, Room, gather, make_room, scatter
from gmbl.engine.tuned.direct import matern_factors
from gmbl.model.committee import Kriging, Polynomial


class Slopes(NamedTuple):
    """The errors of some rows, and the derivatives of their summed loss."""

    errors: Floats  # (rows, outputs); 0 for a row with no neighbors
    by_points: Floats  # (axes, all rows), as neighbors
    by_queries: Floats  # (rows, axes)
    by_settings: Floats  # by the logarithms of (-, growth, tail, ridges...) or (-, -, noise)


class _Loss(NamedTuple):
    """An error is (prediction - target) x importance. Its loss is quadratic up to `bend`."""

    rows: Ints
    targets: Floats
    importances: Floats
    bend: float


_NO_LOSS = _Loss(np.empty(0, np.int64), np.empty((0, 0)), np.empty((0, 0)), 0.0)
_NO_SLOPES = Slopes(np.empty((0, 0)), np.empty((0, 0)), np.empty((0, 0)), np.empty(0))


def weights(points: Floats, located: Floats, near: Ints, fit: Polynomial | Kriging) -> Floats:
    """What each of the `near` rows counts in its query's prediction; NaN if there are none."""
    terms, settings, room = _prepare(fit, len(points) - 1, near.shape[1])
    result = np.zeros(near.shape)
    _fit(points, located, near, terms, settings, room, result, _NO_LOSS, _NO_SLOPES)
    return result


def error_slopes(
    points: Floats,
    located: Floats,
    near: Ints,
    fit: Polynomial | Kriging,
    *,
    rows: Ints,
    targets: Floats,
    importances: Floats,
    bend: float,
) -> Slopes:
    """For the pseudo-Huber loss of predicting `targets[rows]` from the `near` rows."""
    axes = len(points) - 1
    terms, settings, room = _prepare(fit, axes, near.shape[1])
    slopes = Slopes(
        np.zeros((len(rows), targets.shape[1])),
        np.zeros((axes, points.shape[1])),
        np.zeros((len(rows), axes)),
        np.zeros(len(settings)),
    )
    loss = _Loss(rows, targets, importances, bend)
    _fit(points, located, near, terms, settings, room, np.empty(near.shape), loss, slopes)
    return slopes


def weighted_rows(table: Floats, near: Ints, weights: Floats) -> Floats:
    sums = np.zeros((len(near), table.shape[1]))
    _add_rows(np.ascontiguousarray(table), near, weights, sums)
    return sums


def _prepare(fit: Polynomial | Kriging, axes: int, reach: int) -> tuple[Ints, Floats, Room]:
    """Kriging is told from a polynomial, which has at least its constant, by having no terms."""
    if isinstance(fit, Kriging):
        settings = np.array([*matern_factors(fit.smoothness), fit.noise])
        return np.empty((0, 2), np.int64), settings, make_room(axes, reach, reach, True)
    terms = _pairs(fit.terms, axes)
    settings = np.array([fit.neighbor, fit.growth, fit.tail, *fit.ridges], dtype=np.float64)
    return terms, settings, make_room(axes, reach, len(terms), False)


@lru_cache(maxsize=64)
def _pairs(terms: tuple[tuple[int, ...], ...], axes: int) -> Ints:
    """Each term as a product of two rows of `Room.offsets`, whose last row is all 1."""
    return np.array([(*term, axes, axes)[:2] for term in (*terms, ())], dtype=np.int64)


@kernel(allocates=False)
def _fit(
    points: Floats,
    located: Floats,
    near: Ints,
    terms: Ints,
    settings: Floats,
    room: Room,
    weights: Floats,
    loss: _Loss,
    slopes: Slopes,
) -> None:
    for query in range(len(located)):
        count, per_edge = gather(points, located[query], near[query], room)
        if count == 0:
            weights[query, 0] = np.nan
            continue
        kth = 0.0
        if len(terms):
            kth = polynomial_weights(room, count, terms, settings)
        else:
            kriging_weights(room, count, settings)
        for row in range(count):
            weights[query, row] = room.rows[WEIGHTS, row]
        if not len(loss.rows):
            continue
        _pull(room, count, near[query], loss, loss.rows[query], slopes.errors[query])
        if len(terms):
            polynomial_slopes(room, count, terms, settings, kth, slopes.by_settings)
        else:
            kriging_slopes(room, count, settings, slopes.by_settings)
        scatter(room, count, per_edge, near[query], slopes.by_points, slopes.by_queries[query])


@kernel(allocates=False)
def _pull(room: Room, count: int, near: Ints, loss: _Loss, own: int, errors: Floats) -> None:
    weights, pull = room.rows[WEIGHTS], room.rows[PULL]
    for row in range(count):
        pull[row] = 0.0
    for output in range(len(errors)):
        target, importance = loss.targets[own, output], loss.importances[own, output]
        error = 0.0
        for row in range(count):
            error += weights[row] * (loss.targets[np.uint64(near[row]), output] - target)
        errors[output] = error = error * importance
        by_prediction = importance * error / np.sqrt(1 + (error / loss.bend) ** 2)
        for row in range(count):
            pull[row] += by_prediction * (loss.targets[np.uint64(near[row]), output] - target)


@kernel(allocates=False)
def _add_rows(table: Floats, near: Ints, weights: Floats, sums: Floats) -> None:
    for query in range(len(near)):
        total = sums[query]
        for place in range(near.shape[1]):
            row, weight = table[near[query, place]], weights[query, place]
            for column in range(len(total)):
                total[column] += weight * row[column]
