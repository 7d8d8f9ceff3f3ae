"""The local fits of `local` in numba, with the gradients that tuning follows.

A fit goes forward from a query's offsets to a weight for each neighbor. Tuning then goes backward:
from each neighbor's `pull` on the loss per unit of weight, to the loss's gradient by every value
on the way (reverse-mode differentiation, by hand). The gradient by a value v is named d_v.

    polynomial   With X the terms times the root of each mass, the system is X X' plus the ridges.
                 The constant is the last term, and as offsets are from the query, its coefficient
                 is the prediction.
    kriging      The system is the correlations (1 + a r + b r²) exp(-r) plus the noise.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.covariance import CUSP
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.linalg import add_products, cholesky, cholesky_solve, tiled_zeros
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.runtime.simd import WIDTH, decayed, load, repeat, root, store
from gmbl.engine.selection import value_of_rank

# Rows of `_Workspace.rows`, each with a value for every neighbor. A model may use the spare ones.
SQUARES, TAPER, PRECISION, WEIGHTS, PULL, D_SQUARES, D_TAPER, SPARE = range(8)
_ROOT, _RESIDUAL, _SORTED = _DISTANCE, _DECAY, _D_PAIR = range(SPARE, SPARE + 3)
RANK, GROWTH, TAIL, LEAST_RIDGE, RIDGES = range(5)  # a polynomial's settings
NOISE = 2  # kriging's, after a and b


class _Workspace(NamedTuple):
    terms: Ints  # each as a product of two rows of `offsets`
    settings: Floats
    edge_margin: float
    edge_floor: float
    offsets: Floats  # (axes + 1, neighbors), from the query; the last row is all 1
    d_offsets: Floats
    rows: Floats
    table: Floats  # a polynomial's terms, or the distances between rows
    decay: Floats  # exp(-table), for kriging
    system: Floats
    vectors: Floats  # (3, unknowns)


class Batch(NamedTuple):
    points: Floats  # (axes + 1, rows)
    precision: Floats  # each row's weight
    located: Floats  # (queries, axes + 1)
    near: Ints  # (queries, neighbors), padded with -1


class Loss(NamedTuple):
    """Of predicting `targets[rows]`. An error is (prediction - target) x importance, and its loss
    is pseudo-Huber: quadratic up to about `bend`."""

    rows: Ints
    targets: Floats
    importance: Floats
    bend: float


class Gradients(NamedTuple):
    errors: Floats  # (queries, outputs); 0 for a query with no neighbors
    d_points: Floats  # (axes, rows), as neighbors
    d_queries: Floats  # (queries, axes)
    d_settings: Floats  # by their logarithms


_NONE, _TABLE = np.empty(0, np.int64), np.empty((0, 0))
_NO_TUNING = Loss(_NONE, _TABLE, _TABLE, 0.0), Gradients(_TABLE, _TABLE, _TABLE, np.empty(0))


class Solver:
    """A local model, ready for batches. Each thread needs its own."""

    def __init__(
        self,
        fit: Any,
        terms: Ints,
        settings: Floats,
        shape: tuple[int, int, int],
        edge: tuple[float, float],
    ) -> None:
        """`fit` is `polynomials` or `krigings`, and `shape` is (axes, neighbors, unknowns)."""
        axes, (neighbors, unknowns) = shape[0], (-(-size // WIDTH) * WIDTH for size in shape[1:])
        self._fit = fit
        self._work = _Workspace(
            terms,
            settings,
            *edge,
            np.ones((axes + 1, neighbors)),
            np.zeros((axes + 1, neighbors)),
            np.zeros((SPARE + 3, neighbors)),
            tiled_zeros(unknowns, neighbors),
            np.zeros((unknowns * (fit is krigings), neighbors)),
            np.zeros((unknowns, unknowns)),
            np.zeros((3, unknowns)),
        )

    def weights(self, points: Floats, precision: Floats, located: Floats, near: Ints) -> Floats:
        """What each neighbor counts in its query's prediction; NaN if there are none."""
        weights = np.zeros(near.shape)
        self._fit(Batch(points, precision, located, near), self._work, weights, *_NO_TUNING)
        return weights

    def gradients(self, batch: Batch, loss: Loss) -> Gradients:
        axes, queries = len(batch.points) - 1, len(loss.rows)
        gradients = Gradients(
            np.zeros((queries, loss.targets.shape[1])),
            np.zeros((axes, len(loss.targets))),
            np.zeros((queries, axes)),
            np.zeros(len(self._work.settings)),
        )
        self._fit(batch, self._work, np.zeros(batch.near.shape), loss, gradients)
        return gradients


def nearest(
    points: Floats, size: int, located: Floats, own: Ints | None, exclusion: Exclusion, count: int
) -> Ints:
    """Among the first `size` points, by a full scan, which needs no tree while the axes move."""
    found, scratch = np.empty((len(located), count), np.int64), np.empty((2, size + 2 * WIDTH))
    groups = _NONE if exclusion.groups is None else exclusion.groups
    own = _NONE if own is None else own
    _scan(points, size, located, own, groups, exclusion.ordered, scratch, found)
    return found


def weighted_rows(table: Floats, near: Ints, weights: Floats) -> Floats:
    sums = np.zeros((len(near), table.shape[1]))
    _add_rows(np.ascontiguousarray(table), near, weights, sums)
    return sums


@kernel(allocates=False)
def polynomials(
    batch: Batch, work: _Workspace, weights: Floats, loss: Loss, gradients: Gradients
) -> None:
    for query in range(len(weights)):
        count, per_edge = _gather(batch, query, work)
        if count:
            kth = _polynomial_weights(work, count)
            if _hand_over(batch, query, work, count, weights, loss, gradients):
                _polynomial_gradients(work, count, kth, gradients.d_settings)
                _scatter(batch, query, work, count, per_edge, gradients)
        else:
            weights[query, 0] = np.nan


@kernel(allocates=False)
def krigings(
    batch: Batch, work: _Workspace, weights: Floats, loss: Loss, gradients: Gradients
) -> None:
    for query in range(len(weights)):
        count, per_edge = _gather(batch, query, work)
        if count:
            _kriging_weights(work, count)
            if _hand_over(batch, query, work, count, weights, loss, gradients):
                _kriging_gradients(work, count, gradients.d_settings)
                _scatter(batch, query, work, count, per_edge, gradients)
        else:
            weights[query, 0] = np.nan


@kernel(allocates=False)
def _gather(batch: Batch, query: int, work: _Workspace) -> tuple[int, float]:
    """Fill offsets, squares and taper. Returns the number of rows, and 1 / the squared edge."""
    near = batch.near[query]
    count = len(near)
    while count and near[count - 1] < 0:
        count -= 1
    squares, taper, precision = work.rows[SQUARES], work.rows[TAPER], work.rows[PRECISION]
    for row in range(count):
        squares[row], precision[row] = 0.0, batch.precision[np.uint64(near[row])]
    for axis in range(len(batch.points) - 1):
        coordinates, offsets = batch.points[axis], work.offsets[axis]
        at = batch.located[query, axis]
        for row in range(count):
            offsets[row] = coordinates[np.uint64(near[row])] - at
        for row in range(count):
            squares[row] += offsets[row] * offsets[row]
    farthest = 0.0
    for row in range(count):
        farthest = squares[row] if squares[row] > farthest else farthest
    per_edge = 1 / (work.edge_margin * farthest + work.edge_floor) if count == len(near) else 0.0
    for row in range(count):
        taper[row] = (1 - squares[row] * per_edge) * precision[row]
    return count, per_edge


@kernel(allocates=False)
def _hand_over(
    batch: Batch,
    query: int,
    work: _Workspace,
    count: int,
    found: Floats,
    loss: Loss,
    gradients: Gradients,
) -> bool:
    """Copy out the weights. If there is a loss, find its errors and pulls, and return True."""
    near, weights, pull = batch.near[query], work.rows[WEIGHTS], work.rows[PULL]
    for row in range(count):
        found[query, row], pull[row] = weights[row], 0.0
    for output in range(loss.targets.shape[1]):
        own = loss.rows[query]
        target, importance = loss.targets[own, output], loss.importance[own, output]
        error = 0.0
        for row in range(count):
            error += weights[row] * (loss.targets[np.uint64(near[row]), output] - target)
        gradients.errors[query, output] = error = error * importance
        d_prediction = importance * error / np.sqrt(1 + (error / loss.bend) * (error / loss.bend))
        for row in range(count):
            pull[row] += d_prediction * (loss.targets[np.uint64(near[row]), output] - target)
    return len(loss.rows) > 0


@kernel(allocates=False)
def _scatter(
    batch: Batch, query: int, work: _Workspace, count: int, per_edge: float, gradients: Gradients
) -> None:
    """Carry the gradients back through `_gather`."""
    squares, d_squares, d_taper = work.rows[SQUARES], work.rows[D_SQUARES], work.rows[D_TAPER]
    near, d_edge, farthest = batch.near[query], 0.0, 0
    for row in range(count):
        d_unweighted = d_taper[row] * work.rows[PRECISION, row]
        d_squares[row] -= d_unweighted * per_edge
        d_edge += d_unweighted * squares[row]
    for row in range(count):
        farthest = row if squares[row] > squares[farthest] else farthest
    d_squares[farthest] += d_edge * per_edge * per_edge * work.edge_margin
    for axis in range(len(gradients.d_points)):
        offsets, d_offsets = work.offsets[axis], work.d_offsets[axis]
        d_coordinates, total = gradients.d_points[axis], 0.0
        for row in range(count):
            d_offsets[row] += 2 * d_squares[row] * offsets[row]
            total += d_offsets[row]
        for row in range(count):
            d_coordinates[np.uint64(near[row])] += d_offsets[row]
            d_offsets[row] = 0.0
        gradients.d_queries[query, axis] = -total


@kernel(allocates=False)
def _polynomial_weights(work: _Workspace, count: int) -> float:
    """Fill the weights, and return the squared distance of the neighbor that sets the width."""
    terms, settings = work.terms, work.settings
    squares, taper, roots = work.rows[SQUARES], work.rows[TAPER], work.rows[_ROOT]
    rank = min(int(settings[RANK]), count) - 1
    kth = value_of_rank(squares, count, rank, work.rows[_SORTED])
    per_width, tail = 1 / (1 + settings[GROWTH] * kth), settings[TAIL]
    for row in range(count):
        t = squares[row] * per_width
        roots[row] = np.sqrt(taper[row] / ((1 + t) * (1 + tail * t) ** 3))
    size = len(terms)
    for term in range(size):
        a, b, values = work.offsets[terms[term, 0]], work.offsets[terms[term, 1]], work.table[term]
        for row in range(count):
            values[row] = a[row] * b[row] * roots[row]
        for row in range(count, (count + WIDTH - 1) & -WIDTH):
            values[row] = 0.0
        for column in range(work.system.shape[1]):
            work.system[term, column] = 0.0
    add_products(work.table, work.table, count, work.system[:size], np.bool_(True))
    constant = work.vectors[0]
    for term in range(size - 1):
        least = settings[LEAST_RIDGE] * work.system[term, term]
        work.system[term, term] += settings[RIDGES + term] + least
        constant[term] = 0.0
    constant[size - 1] = 1.0
    cholesky(work.system, size, size)
    cholesky_solve(work.system, size, constant)
    weights = work.rows[WEIGHTS]
    _combine(work.table, size, count, constant, weights)
    for row in range(count):
        weights[row] *= roots[row]
    return kth


@kernel(allocates=False)
def _polynomial_gradients(work: _Workspace, count: int, kth: float, d_settings: Floats) -> None:
    rows, terms, settings, size = work.rows, work.terms, work.settings, len(work.terms)
    squares, taper, weights, pull = rows[SQUARES], rows[TAPER], rows[WEIGHTS], rows[PULL]
    roots, residual = rows[_ROOT], rows[_RESIDUAL]
    d_squares, d_taper = rows[D_SQUARES], rows[D_TAPER]
    constant, coefficients = work.vectors[0], work.vectors[1]
    for term in range(size):
        values, moment = work.table[term], 0.0
        for row in range(count):
            moment += values[row] * roots[row] * pull[row]
        coefficients[term] = moment
    cholesky_solve(work.system, size, coefficients)
    _combine(work.table, size, count, coefficients, residual)

    per_width, tail = 1 / (1 + settings[GROWTH] * kth), settings[TAIL]
    d_width = d_tail = 0.0
    for row in range(count):
        off = pull[row] - residual[row] / roots[row]
        residual[row] = off * roots[row] * roots[row]
        d_mass = weights[row] * off  # by its logarithm
        t = squares[row] * per_width
        late = 3 * tail / (1 + tail * t)
        d_t = -d_mass * (1 / (1 + t) + late)
        d_squares[row], d_taper[row] = d_t * per_width, d_mass / taper[row]
        d_width -= d_t * t * per_width
        d_tail -= d_mass * late * t
    d_settings[GROWTH] += d_width * settings[GROWTH] * kth
    d_settings[TAIL] += d_tail
    for row in range(count):
        if squares[row] == kth:
            d_squares[row] += d_width * settings[GROWTH]
            break

    for term in range(size - 1):
        a, b = constant[term], coefficients[term]
        d_settings[RIDGES + term] -= a * b * settings[RIDGES + term]
        for side in range(2):
            if terms[term, side] < len(work.offsets) - 1:
                d_offsets = work.d_offsets[terms[term, side]]
                other = work.offsets[terms[term, 1 - side]]
                for row in range(count):
                    d_offsets[row] += (a * residual[row] - b * weights[row]) * other[row]


@kernel(allocates=False)
def _combine(table: Floats, size: int, count: int, factors: Floats, out: Floats) -> None:
    for row in range(count):
        out[row] = 0.0
    for term in range(size):
        values, times = table[term], factors[term]
        for row in range(count):
            out[row] += times * values[row]


@kernel(allocates=False)
def _kriging_weights(work: _Workspace, count: int) -> None:
    rows, settings, stride = work.rows, work.settings, work.offsets.shape[1]
    for row in range(count):
        for at in range(0, count, WIDTH):
            squares = repeat(0.0)
            for axis in range(len(work.offsets) - 1):
                gap = load(work.offsets, axis * stride + at, WIDTH) - repeat(
                    work.offsets[axis, row]
                )
                squares += gap * gap
            store(work.table, row * stride + at, squares)
        distances = work.table[row]
        _correlate(distances, count, settings, distances, work.decay[row], work.system[row])
        work.system[row, row] = 1 + settings[NOISE] / rows[TAPER, row]
    simple, level = work.vectors[0], work.vectors[1]
    _correlate(rows[SQUARES], count, settings, rows[_DISTANCE], rows[_DECAY], simple)
    for row in range(count):
        level[row] = 1.0
    cholesky(work.system, count, count)
    cholesky_solve(work.system, count, simple)
    cholesky_solve(work.system, count, level)
    lacking, whole = 1.0, 0.0
    for row in range(count):
        lacking -= simple[row]
        whole += level[row]
    for row in range(count):
        level[row] /= whole
        rows[WEIGHTS, row] = simple[row] + lacking * level[row]


@kernel(allocates=False)
def _kriging_gradients(work: _Workspace, count: int, d_settings: Floats) -> None:
    rows, settings, a, b = work.rows, work.settings, work.settings[0], work.settings[1]
    weights, pull, d_pair = rows[WEIGHTS], rows[PULL], rows[_D_PAIR]
    level, dual = work.vectors[1], work.vectors[2]
    mean = 0.0
    for row in range(count):
        mean += level[row] * pull[row]
    for row in range(count):
        dual[row] = pull[row] - mean
    cholesky_solve(work.system, count, dual)
    for row in range(count):
        rows[D_SQUARES, row] = dual[row] * _matern_gradient(
            rows[_DISTANCE, row], rows[_DECAY, row], a, b
        )
        d_noise = -weights[row] * dual[row] * settings[NOISE] / rows[TAPER, row]
        d_settings[NOISE] += d_noise
        rows[D_TAPER, row] = -d_noise / rows[TAPER, row]
        distances, decay, weight, own = work.table[row], work.decay[row], weights[row], dual[row]
        for other in range(count):
            d_correlation = -(weight * dual[other] + weights[other] * own)
            d_pair[other] = d_correlation * _matern_gradient(distances[other], decay[other], a, b)
        for axis in range(len(work.offsets) - 1):
            offsets, at, d_offset = work.offsets[axis], work.offsets[axis, row], 0.0
            for other in range(count):
                d_offset += d_pair[other] * (at - offsets[other])
            work.d_offsets[axis, row] += 2 * d_offset


@kernel(allocates=False)
def _correlate(
    squares: Floats, count: int, settings: Floats, distances: Floats, decay: Floats, out: Floats
) -> None:
    for at in range(0, count, WIDTH):
        distance = root(load(squares, at, count - at))
        decaying = decayed(distance, 700.0)
        rise = repeat(1.0) + distance * (repeat(settings[0]) + distance * repeat(settings[1]))
        store(distances, at, distance)
        store(decay, at, decaying)
        store(out, at, rise * decaying)


@kernel(inline=True, allocates=False)
def _matern_gradient(distance: float, decay: float, a: float, b: float) -> float:
    return ((a - 1) / (distance + CUSP) + 2 * b - a - b * distance) * decay / 2


@kernel(allocates=False)
def _add_rows(table: Floats, near: Ints, weights: Floats, sums: Floats) -> None:
    for query in range(len(near)):
        total = sums[query]
        if len(total) == 1:  # the usual case, in which a loop over columns would cost most
            single = 0.0
            for place in range(near.shape[1]):
                single += weights[query, place] * table[near[query, place], 0]
            total[0] = single
            continue
        for place in range(near.shape[1]):
            row, weight = table[near[query, place]], weights[query, place]
            for column in range(len(total)):
                total[column] += weight * row[column]


@kernel(allocates=False)
def _scan(
    points: Floats,
    size: int,
    located: Floats,
    own: Ints,
    groups: Ints,
    ordered: bool,
    scratch: Floats,
    found: Ints,
) -> None:
    squares, spare = scratch[0], scratch[1]
    for query in range(len(located)):
        for place in range(found.shape[1]):
            found[query, place] = -1
        rows = own[query] if ordered else size
        _squared_distances(points, located[query], rows, squares)
        left = rows
        if len(own) and len(groups):
            group = groups[own[query]]
            for row in range(rows):
                squares[row] = np.inf if groups[row] == group else squares[row]
                left -= groups[row] == group
        elif len(own) and not ordered:
            squares[own[query]] = np.inf
            left -= 1
        if left:
            _pick(squares, rows, min(left, found.shape[1]), spare, found[query])


@kernel(allocates=False)
def _squared_distances(points: Floats, point: Floats, rows: int, squares: Floats) -> None:
    for at in range(0, rows, 2 * WIDTH):
        first = second = repeat(0.0)
        for axis in range(len(points)):
            start, own = axis * points.shape[1] + at, repeat(point[axis])
            gap = load(points, start, rows - at) - own
            first += gap * gap
            gap = load(points, start + WIDTH, rows - at - WIDTH) - own
            second += gap * gap
        store(squares, at, first)
        store(squares, at + WIDTH, second)


@kernel(allocates=False)
def _pick(squares: Floats, rows: int, count: int, spare: Floats, found: Ints) -> None:
    edge = value_of_rank(squares, rows, count - 1, spare)
    kept = np.uint64(0)
    for row in range(rows):  # fewer than `count` rows are nearer than the edge
        found[kept] = row
        kept += np.uint64(squares[row] < edge)
    filled = np.int64(kept)
    for row in range(rows):
        if squares[row] == edge:
            found[filled] = row
            filled += 1
            if filled == count:
                break


def _first_call(fit: Any) -> None:
    solver = Solver(fit, np.ones((1, 2), np.int64), np.ones(RIDGES), (1, 1, 1), (1.0, 1.0))
    solver.weights(np.zeros((2, 1)), np.ones(1), np.zeros((0, 2)), _NOBODY)


_NOBODY = np.empty((0, 1), np.int64)
FIRST_CALLS = (  # for `compile_ahead`
    partial(_first_call, polynomials),
    partial(_first_call, krigings),
    partial(nearest, np.zeros((2, 1)), 1, np.zeros((0, 2)), None, Exclusion(), 1),
    partial(weighted_rows, np.zeros((1, 1)), _NOBODY, np.zeros((0, 1))),
)
