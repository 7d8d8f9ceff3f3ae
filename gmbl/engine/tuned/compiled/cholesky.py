"""Solving a positive definite system, eight columns at a time."""

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine.jit import kernel
from gmbl.engine.lanes import WIDTH, load, repeat, store, total


@kernel(allocates=False)
def factor(system: Floats, size: int) -> None:
    """Overwrite the upper triangle with U, where U'U is the system, and its diagonal with the
    reciprocals of U's. Rows are a multiple of 8 long; the lower triangle is lost."""
    stride = system.shape[1]
    for row in range(size):
        least = 1e-14 * system[row, row]
        first = row - row % WIDTH
        for at in range(first, size, WIDTH):
            even, odd = load(system, row * stride + at, size - at), repeat(0.0)
            for above in range(0, row - 1, 2):
                start = above * stride + at
                even -= repeat(system[above, row]) * load(system, start, WIDTH)
                odd -= repeat(system[above + 1, row]) * load(system, start + stride, WIDTH)
            if row % 2:
                odd -= repeat(system[row - 1, row]) * load(system, (row - 1) * stride + at, WIDTH)
            store(system, row * stride + at, even + odd)
        scale = 1 / np.sqrt(max(system[row, row], least))
        for at in range(first, size, WIDTH):
            store(system, row * stride + at, repeat(scale) * load(system, row * stride + at, WIDTH))
        for column in range(first, row):
            system[row, column] = 0.0
        system[row, row] = scale


@kernel(allocates=False)
def solve(system: Floats, size: int, vector: Floats) -> None:
    """Overwrite `vector`, which is as long as a row, with the solution of a factored system."""
    stride = system.shape[1]
    for row in range(size):
        value = vector[row] * system[row, row]
        for at in range(row - row % WIDTH, size, WIDTH):
            less = repeat(value) * load(system, row * stride + at, WIDTH)
            store(vector, at, load(vector, at, size - at) - less)
        vector[row] = value
    for row in range(size - 1, -1, -1):
        known = repeat(0.0)
        for at in range(row + 1, size, WIDTH):
            known += load(system, row * stride + at, size - at) * load(vector, at, size - at)
        vector[row] = (vector[row] - total(known)) * system[row, row]
