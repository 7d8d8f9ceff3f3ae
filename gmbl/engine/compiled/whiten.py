"""Solves small symmetric systems while ignoring the directions of tiny eigenvalues."""

import math

from gmbl.arrays import Floats
from gmbl.engine.jit import kernel


@kernel(allocates=False)
def whiten(matrix: Floats, size: int, vectors: Floats, flat: float, room: Floats) -> None:
    """Transform the rows of `vectors` so that u . v becomes u' inverse(matrix) v.

    Eigenvalues up to `flat` count as infinite. Only the first `size` columns are used, and
    `matrix` is overwritten. `room` has its columns and at least max(size, 3) rows.
    """
    # The factor of the shifted matrix exists exactly if every eigenvalue is above the shift.
    if cholesky(matrix, size, flat, room) and cholesky(matrix, size, 0.0, room):
        for vector in range(len(vectors)):
            for i in range(size):
                value = vectors[vector, i]
                for j in range(i):
                    value -= room[i, j] * vectors[vector, j]
                vectors[vector, i] = value * room[i, i]
        return
    _tridiagonalise(matrix, size, vectors, room)
    _diagonalise(room[0], room[1], size, vectors)
    for i in range(size):
        factor = 1 / math.sqrt(room[0, i]) if room[0, i] > flat else 0.0
        for vector in range(len(vectors)):
            vectors[vector, i] *= factor


@kernel(allocates=False)
def cholesky(matrix: Floats, size: int, shift: float, factor: Floats) -> bool:
    """The lower factor of `matrix - shift * I` with its diagonal inverted, if there is one."""
    for i in range(size):
        for j in range(i + 1):
            value = matrix[i, j]
            for k in range(j):
                value -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = value * factor[j, j]
            elif value > shift:
                factor[i, i] = 1 / math.sqrt(value - shift)
            else:
                return False
    return True


@kernel(allocates=False)
def _tridiagonalise(matrix: Floats, size: int, vectors: Floats, room: Floats) -> None:
    """Householder reflections, applied to the vectors too.

    `room[0]` gets the diagonal, and `room[1, i]` the entry that couples i and i + 1.
    """
    image = room[2]
    for i in range(size - 1, 0, -1):
        normal = matrix[i]
        room[0, i] = normal[i]
        squares = 0.0
        for j in range(i):
            squares += normal[j] * normal[j]
        length = math.copysign(math.sqrt(squares), normal[i - 1])
        room[1, i - 1] = -length
        if squares < 1e-100:
            continue
        gain = 1 / (squares + length * normal[i - 1])
        normal[i - 1] += length
        along = 0.0
        for j in range(i):
            image[j] = gain * _dot(matrix[j], normal, i)
            along += image[j] * normal[j]
        for j in range(i):
            image[j] -= 0.5 * gain * along * normal[j]
        for j in range(i):
            row, of_image, of_normal = matrix[j], normal[j], image[j]
            for k in range(i):
                row[k] -= of_image * image[k] + of_normal * normal[k]
        for vector in range(len(vectors)):
            along = gain * _dot(vectors[vector], normal, i)
            for j in range(i):
                vectors[vector, j] -= along * normal[j]
    room[0, 0], room[1, size - 1] = matrix[0, 0], 0.0


@kernel(inline=True, allocates=False)
def _dot(a: Floats, b: Floats, count: int) -> float:
    result = 0.0
    for index in range(count):
        result += a[index] * b[index]
    return result


@kernel(allocates=False)
def _diagonalise(diagonal: Floats, coupling: Floats, size: int, vectors: Floats) -> None:
    """Implicit QR steps with Wilkinson's shift, their rotations applied to the vectors too."""
    tiny = 0.0
    for i in range(size):
        tiny += 1e-17 * abs(diagonal[i])
    last = size - 1
    for _ in range(30 * size):
        while last > 0 and not abs(coupling[last - 1]) > tiny:
            last -= 1
        if last == 0:
            return
        first = last - 1
        while first > 0 and abs(coupling[first - 1]) > tiny:
            first -= 1
        half, square = 0.5 * (diagonal[last - 1] - diagonal[last]), coupling[last - 1] ** 2
        offset = square / (half + math.copysign(math.sqrt(half * half + square), half))
        lead, bulge = diagonal[first] - diagonal[last] + offset, coupling[first]
        for i in range(first, last):
            length = math.sqrt(lead * lead + bulge * bulge)
            cos, sin = (lead / length, bulge / length) if length > 0 else (1.0, 0.0)
            if i > first:
                coupling[i - 1] = length
            mixed = sin * (diagonal[i + 1] - diagonal[i]) + 2 * cos * coupling[i]
            diagonal[i] += sin * mixed
            diagonal[i + 1] -= sin * mixed
            lead = coupling[i] = cos * mixed - coupling[i]
            if i + 1 < last:
                bulge = sin * coupling[i + 1]
                coupling[i + 1] *= cos
            for vector in range(len(vectors)):
                a, b = vectors[vector, i], vectors[vector, i + 1]
                vectors[vector, i], vectors[vector, i + 1] = cos * a + sin * b, cos * b - sin * a
