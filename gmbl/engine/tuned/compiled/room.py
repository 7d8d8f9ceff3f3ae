"""The scratch space of one local fit, and the steps that both kinds of fit share.

A fit goes forward from offsets to `weights`, one for each near row. Tuning then goes backward:
given each row's `pull` on the loss per unit of weight, it finds the loss's derivative by every
intermediate value. Arrays of such derivatives are named `by_...`.
"""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.linalg import tiled_zeros
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.runtime.simd import WIDTH
from gmbl.engine.tuned.direct import EDGE_FLOOR, EDGE_MARGIN

# Rows of `Room.rows`, each with a value for every near row. A fit may use those from SPARE on.
SQUARES, TAPER, WEIGHTS, PULL, BY_SQUARES, BY_TAPER, SPARE = range(7)


class Room(NamedTuple):
    offsets: Floats  # (axes + 1, reach), from the query; the last row is all 1
    by_offsets: Floats
    rows: Floats
    table: Floats  # a polynomial's terms, or the distances between rows
    decay: Floats  # exp(-table), for kriging
    system: Floats
    vectors: Floats  # (3, unknowns)


def make_room(axes: int, reach: int, unknowns: int, kriging: bool) -> Room:
    reach, unknowns = (-(-size // WIDTH) * WIDTH for size in (reach, unknowns))
    return Room(
        np.ones((axes + 1, reach)),
        np.zeros((axes + 1, reach)),
        np.zeros((SPARE + 5, reach)),
        tiled_zeros(unknowns, reach),
        np.zeros((unknowns * kriging, reach)),
        np.zeros((unknowns, unknowns)),
        np.zeros((3, unknowns)),
    )


@kernel(allocates=False)
def gather(points: Floats, query: Floats, near: Ints, room: Room) -> tuple[int, float]:
    """Fill offsets, squares and taper. Returns the number of rows, and 1 / the squared edge."""
    count = len(near)
    while count and near[count - 1] < 0:
        count -= 1
    squares, taper = room.rows[SQUARES], room.rows[TAPER]
    for row in range(count):
        squares[row] = 0.0
    for axis in range(len(points) - 1):
        coordinates, offsets, at = points[axis], room.offsets[axis], query[axis]
        for row in range(count):
            offsets[row] = coordinates[np.uint64(near[row])] - at
        for row in range(count):
            squares[row] += offsets[row] * offsets[row]
    farthest = 0.0
    for row in range(count):
        farthest = max(farthest, squares[row])
    per_edge = 1 / (EDGE_MARGIN * farthest + EDGE_FLOOR) if count == len(near) else 0.0
    for row in range(count):
        taper[row] = 1 - squares[row] * per_edge
    return count, per_edge


@kernel(allocates=False)
def scatter(
    room: Room, count: int, per_edge: float, near: Ints, by_points: Floats, by_query: Floats
) -> None:
    """Carry the derivatives back through `gather`."""
    squares, by_squares, by_taper = room.rows[SQUARES], room.rows[BY_SQUARES], room.rows[BY_TAPER]
    by_edge, farthest = 0.0, 0
    for row in range(count):
        by_squares[row] -= by_taper[row] * per_edge
        by_edge += by_taper[row] * squares[row]
    for row in range(count):
        farthest = row if squares[row] > squares[farthest] else farthest
    by_squares[farthest] += by_edge * per_edge * per_edge * EDGE_MARGIN
    for axis in range(len(by_points)):
        offsets, by_offsets, by_coordinates = (
            room.offsets[axis],
            room.by_offsets[axis],
            by_points[axis],
        )
        total = 0.0
        for row in range(count):
            by_offsets[row] += 2 * by_squares[row] * offsets[row]
            total += by_offsets[row]
        for row in range(count):
            by_coordinates[np.uint64(near[row])] += by_offsets[row]
            by_offsets[row] = 0.0
        by_query[axis] = -total
