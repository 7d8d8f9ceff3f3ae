"""Local ridge regression: weights for the near rows, and the derivatives of a loss.

With X the terms times the root of each mass, the system is X X' plus the ridges. The constant is
the last term, and since offsets are from the query, its coefficient is the prediction.
`settings` is (neighbor, growth, tail, the ridges...).
"""

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.linalg import add_products, cholesky, cholesky_solve
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.runtime.simd import WIDTH
from gmbl.engine.tuned.compiled.room import (
    BY_SQUARES,
    BY_TAPER,
    PULL,
    SPARE,
    SQUARES,
    TAPER,
    WEIGHTS,
    Room,
)
from gmbl.engine.tuned.compiled.scan import value_of_rank
from gmbl.engine.tuned.direct import LEAST_RIDGE

NEIGHBOR, GROWTH, TAIL, RIDGES = range(4)
_ROOT, _RESIDUAL, _SORTED = range(SPARE, SPARE + 3)


@kernel(allocates=False)
def polynomial_weights(room: Room, count: int, terms: Ints, settings: Floats) -> float:
    """Fill the weights, and return the squared distance of the neighbor that sets the width."""
    squares, taper, root = room.rows[SQUARES], room.rows[TAPER], room.rows[_ROOT]
    rank = min(int(settings[NEIGHBOR]), count) - 1
    kth = value_of_rank(squares, count, rank, room.rows[_SORTED])
    per_width, tail = 1 / (1 + settings[GROWTH] * kth), settings[TAIL]
    for row in range(count):
        t = squares[row] * per_width
        root[row] = np.sqrt(taper[row] / ((1 + t) * (1 + tail * t) ** 3))
    size = len(terms)
    for term in range(size):
        a, b, values = room.offsets[terms[term, 0]], room.offsets[terms[term, 1]], room.table[term]
        for row in range(count):
            values[row] = a[row] * b[row] * root[row]
        for row in range(count, (count + WIDTH - 1) & -WIDTH):
            values[row] = 0.0
        for column in range(room.system.shape[1]):
            room.system[term, column] = 0.0
    add_products(room.table, room.table, count, room.system[:size], np.bool_(True))
    constant = room.vectors[0]
    for term in range(size - 1):
        room.system[term, term] += settings[RIDGES + term] + LEAST_RIDGE * room.system[term, term]
        constant[term] = 0.0
    constant[size - 1] = 1.0
    cholesky(room.system, size, size)
    cholesky_solve(room.system, size, constant)
    weights = room.rows[WEIGHTS]
    _combine(room.table, size, count, constant, weights)
    for row in range(count):
        weights[row] *= root[row]
    return kth


@kernel(allocates=False)
def polynomial_slopes(
    room: Room, count: int, terms: Ints, settings: Floats, kth: float, by_settings: Floats
) -> None:
    """The backward pass. Derivatives by settings are by their logarithms, and are added up."""
    rows, size = room.rows, len(terms)
    squares, taper, weights, pull = rows[SQUARES], rows[TAPER], rows[WEIGHTS], rows[PULL]
    root, residual, by_squares, by_taper = (
        rows[_ROOT],
        rows[_RESIDUAL],
        rows[BY_SQUARES],
        rows[BY_TAPER],
    )
    constant, coefficients = room.vectors[0], room.vectors[1]
    for term in range(size):
        values, moment = room.table[term], 0.0
        for row in range(count):
            moment += values[row] * root[row] * pull[row]
        coefficients[term] = moment
    cholesky_solve(room.system, size, coefficients)
    _combine(room.table, size, count, coefficients, residual)

    per_width, tail = 1 / (1 + settings[GROWTH] * kth), settings[TAIL]
    by_width = by_tail = 0.0
    for row in range(count):
        off = pull[row] - residual[row] / root[row]
        residual[row] = off * root[row] * root[row]
        by_mass = weights[row] * off  # by its logarithm
        t = squares[row] * per_width
        late = 3 * tail / (1 + tail * t)
        by_t = -by_mass * (1 / (1 + t) + late)
        by_squares[row], by_taper[row] = by_t * per_width, by_mass / taper[row]
        by_width -= by_t * t * per_width
        by_tail -= by_mass * late * t
    by_settings[GROWTH] += by_width * settings[GROWTH] * kth
    by_settings[TAIL] += by_tail
    for row in range(count):
        if squares[row] == kth:
            by_squares[row] += by_width * settings[GROWTH]
            break

    for term in range(size - 1):
        a, b = constant[term], coefficients[term]
        by_settings[RIDGES + term] -= a * b * settings[RIDGES + term]
        for side in range(2):
            if terms[term, side] < len(room.offsets) - 1:
                by_offsets = room.by_offsets[terms[term, side]]
                other = room.offsets[terms[term, 1 - side]]
                for row in range(count):
                    by_offsets[row] += (a * residual[row] - b * weights[row]) * other[row]


@kernel(allocates=False)
def _combine(table: Floats, size: int, count: int, factors: Floats, out: Floats) -> None:
    for row in range(count):
        out[row] = 0.0
    for term in range(size):
        values, times = table[term], factors[term]
        for row in range(count):
            out[row] += times * values[row]
