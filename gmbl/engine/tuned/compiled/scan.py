"""The nearest few hundred rows by a full scan, which needs no tree while the axes still move."""

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.tuned.queries import Queries

_NONE = np.empty(0, np.int64)


def nearest(points: Floats, size: int, located: Floats, queries: Queries, count: int) -> Ints:
    found = np.full((len(located), count), -1)
    own = _NONE if queries.rows is None else queries.rows
    groups = _NONE if queries.groups is None else queries.groups
    squares, spare = np.empty((2, size + 1))
    _scan(points, size, located, own, groups, queries.ordered, squares, spare, found)
    return found


@kernel(allocates=False)
def _scan(
    points: Floats,
    size: int,
    located: Floats,
    own: Ints,
    groups: Ints,
    ordered: bool,
    squares: Floats,
    spare: Floats,
    found: Ints,
) -> None:
    for query in range(len(located)):
        rows = own[query] if ordered else size
        for row in range(rows):
            squares[row] = 0.0
        for axis in range(len(points)):
            at, coordinates = located[query, axis], points[axis]
            for row in range(rows):
                squares[row] += (coordinates[row] - at) * (coordinates[row] - at)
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


@kernel(allocates=False)
def value_of_rank(values: Floats, count: int, rank: int, spare: Floats) -> float:
    """`sorted(values[:count])[rank]`, by a quickselect whose loops do not branch."""
    while True:
        stride = 4 * (rank + 1)
        if count > 2 * stride:  # the least of a sample is likely to lie just above the rank
            pivot = values[0]
            for index in range(stride, count, stride):
                pivot = min(pivot, values[index])
        else:
            a, b, c = values[0], values[count // 2], values[count - 1]
            pivot = max(min(a, b), min(max(a, b), c))
        below = above = 0
        for index in range(count):
            below += values[index] < pivot
            above += values[index] > pivot
        if below <= rank < count - above:
            return pivot
        side = 1.0 if rank < below else -1.0
        kept = np.uint64(0)
        for index in range(count):
            value = values[index]
            spare[kept] = value
            kept += np.uint64(side * value < side * pivot)
        rank, count = (rank, below) if rank < below else (rank - count + above, above)
        values = spare
