"""Solves small symmetric systems while ignoring the directions of tiny eigenvalues."""

import math

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine.jit import kernel
from gmbl.engine.lanes import WIDTH, load, repeat, store


def room_for_whitening(size: int, vectors: int) -> Floats:
    """Three matrices: the caller's and two to work in. Their rows are whole lanes long."""
    return np.zeros((3, max(size, 3), (size + vectors + WIDTH - 1) & -WIDTH))


@kernel(allocates=False)
def whiten(room: Floats, size: int, vectors: Floats, flat: float) -> float:
    """Transform the rows of `vectors` so that u . v becomes u' inverse(matrix) v.

    The matrix is `room[0, :size, :size]`, and is overwritten. Its eigenvalues up to `flat` count
    as infinite. Returns roughly the least of the others.
    """
    for i in range(size):
        for vector in range(len(vectors)):
            room[0, i, size + vector] = vectors[vector, i]
    least = np.inf
    if _cholesky(room, size, size + len(vectors), flat):
        for i in range(size):
            least = min(least, room[1, i, i] ** 2)
            for vector in range(len(vectors)):
                vectors[vector, i] = room[1, i, size + vector]
        return least
    diagonal = room[1, 0]
    _tridiagonalise(room[0], size, vectors, room[1])
    _diagonalise(diagonal, room[1, 1], size, vectors)
    for i in range(size):
        factor = 1 / math.sqrt(diagonal[i]) if diagonal[i] > flat else 0.0
        least = min(least, diagonal[i]) if factor else least
        for vector in range(len(vectors)):
            vectors[vector, i] *= factor
    return least


@kernel(inline=True, allocates=False)
def _cholesky(room: Floats, size: int, columns: int, flat: float) -> bool:
    """Put the upper factor in `room[1]`, with further columns solved by it on the way.

    `room[2]` gets the factor of the matrix less `flat` on its diagonal. That exists exactly if
    every eigenvalue is above `flat`, which is what is returned.
    """
    matrix, exact, less, stride = room[0], room[1], room[2], room.shape[2]
    for i in range(size):
        for at in range(i & -WIDTH, columns, WIDTH):
            ours = theirs = load(matrix, i * stride + at, WIDTH)
            for k in range(i):
                ours = ours - repeat(exact[k, i]) * load(exact, k * stride + at, WIDTH)
                theirs = theirs - repeat(less[k, i]) * load(less, k * stride + at, WIDTH)
            store(exact, i * stride + at, ours)
            store(less, i * stride + at, theirs)
        if not (less[i, i] > flat and exact[i, i] > 0):
            return False
        ours, theirs = repeat(1 / math.sqrt(exact[i, i])), repeat(1 / math.sqrt(less[i, i] - flat))
        for at in range(i * stride + (i & -WIDTH), i * stride + columns, WIDTH):
            store(exact, at, ours * load(exact, at, WIDTH))
            store(less, at, theirs * load(less, at, WIDTH))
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
