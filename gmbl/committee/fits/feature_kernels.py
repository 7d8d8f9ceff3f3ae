"""The feature maps of `features` in numba, and the sums of kernel ridge regression."""

from functools import partial

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.runtime.simd import WIDTH, decayed, lesser, load, repeat, root, store


@kernel(allocates=False)
def add_pieces(x: Floats, places: Ints, numbers: Floats, out: Floats) -> None:
    """See `features.Pieces`."""
    for row in range(len(x)):
        for piece in range(len(places)):
            value, own = x[row, np.uint64(places[piece, 0])], numbers[piece]
            low, high, origin, slope, bend, per_width = (
                own[0],
                own[1],
                own[2],
                own[3],
                own[4],
                own[5],
            )
            along = (low if value < low else high if value > high else value) - origin
            term = along * (slope + bend * (along * per_width))
            out[row, np.uint64(places[piece, 1])] += (
                term if low <= high else slope * (value == origin)
            )


@kernel(allocates=False)
def add_correlated(
    points: Floats, located: Floats, a: float, b: float, duals: Floats, spare: Floats, out: Floats
) -> None:
    """out += correlations(located, points) @ duals.T, by Matérn's (1 + a r + b r²) exp(-r).

    `points` are (axes + 1, rows or more), and `spare` has room for the rows and 8 more.
    """
    size, stride = duals.shape[1], points.shape[1]
    for query in range(len(located)):
        for at in range(0, size, WIDTH):
            squares = repeat(0.0)
            for axis in range(len(points) - 1):
                gap = load(points, axis * stride + at, size - at) - repeat(located[query, axis])
                squares += gap * gap
            distance = lesser(root(squares), repeat(200.0))
            rise = repeat(1.0) + distance * (repeat(a) + distance * repeat(b))
            store(spare, at, rise * decayed(distance, 700.0))
        for target in range(len(duals)):
            total = 0.0
            for row in range(size):
                total += spare[row] * duals[target, row]
            out[query, target] += total


_TABLE = np.empty((0, 0))
FIRST_CALLS = (  # for `compile_ahead`
    partial(add_pieces, _TABLE, np.empty((0, 2), np.int64), _TABLE, _TABLE),
    partial(add_correlated, _TABLE, _TABLE, 0.0, 0.0, _TABLE, np.empty(0), _TABLE),
)
