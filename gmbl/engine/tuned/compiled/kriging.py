"""Local ordinary kriging: weights for the near rows, and the derivatives of a loss.

`settings` is (a, b, noise), for the correlation (1 + a r + b r²) exp(-r).
"""

from gmbl.arrays import Floats
from gmbl.engine.linalg import cholesky, cholesky_solve
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.runtime.simd import WIDTH, decayed, load, repeat, root, store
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

NOISE = 2
_DISTANCE, _DECAY, _BY_PAIR = range(SPARE, SPARE + 3)


@kernel(allocates=False)
def kriging_weights(room: Room, count: int, settings: Floats) -> None:
    rows, stride = room.rows, room.offsets.shape[1]
    for row in range(count):
        for at in range(0, count, WIDTH):
            squares = repeat(0.0)
            for axis in range(len(room.offsets) - 1):
                gap = load(room.offsets, axis * stride + at, WIDTH) - repeat(
                    room.offsets[axis, row]
                )
                squares += gap * gap
            store(room.table, row * stride + at, squares)
        distances = room.table[row]
        _correlate(distances, count, settings, distances, room.decay[row], room.system[row])
        room.system[row, row] = 1 + settings[NOISE] / rows[TAPER, row]
    simple, level = room.vectors[0], room.vectors[1]
    _correlate(rows[SQUARES], count, settings, rows[_DISTANCE], rows[_DECAY], simple)
    for row in range(count):
        level[row] = 1.0
    cholesky(room.system, count, count)
    cholesky_solve(room.system, count, simple)
    cholesky_solve(room.system, count, level)
    lacking, whole = 1.0, 0.0
    for row in range(count):
        lacking -= simple[row]
        whole += level[row]
    for row in range(count):
        level[row] /= whole
        rows[WEIGHTS, row] = simple[row] + lacking * level[row]


@kernel(allocates=False)
def kriging_slopes(room: Room, count: int, settings: Floats, by_settings: Floats) -> None:
    """The backward pass. The derivative by the noise is by its logarithm, and is added up."""
    rows, a, b = room.rows, settings[0], settings[1]
    weights, pull, by_pair = rows[WEIGHTS], rows[PULL], rows[_BY_PAIR]
    level, dual = room.vectors[1], room.vectors[2]
    mean = 0.0
    for row in range(count):
        mean += level[row] * pull[row]
    for row in range(count):
        dual[row] = pull[row] - mean
    cholesky_solve(room.system, count, dual)
    for row in range(count):
        rows[BY_SQUARES, row] = dual[row] * _slope(rows[_DISTANCE, row], rows[_DECAY, row], a, b)
        by_noise = -weights[row] * dual[row] * settings[NOISE] / rows[TAPER, row]
        by_settings[NOISE] += by_noise
        rows[BY_TAPER, row] = -by_noise / rows[TAPER, row]
        distances, decay, weight, own = room.table[row], room.decay[row], weights[row], dual[row]
        for other in range(count):
            by_correlation = -(weight * dual[other] + weights[other] * own)
            by_pair[other] = by_correlation * _slope(distances[other], decay[other], a, b)
        for axis in range(len(room.offsets) - 1):
            offsets, at, by_offset = room.offsets[axis], room.offsets[axis, row], 0.0
            for other in range(count):
                by_offset += by_pair[other] * (at - offsets[other])
            room.by_offsets[axis, row] += 2 * by_offset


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
def _slope(distance: float, decay: float, a: float, b: float) -> float:
    """The correlation's derivative by the squared distance. A cusp at 0 is rounded off."""
    return ((a - 1) / (distance + 1e-9) + 2 * b - a - b * distance) * decay / 2
