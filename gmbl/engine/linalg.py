"""Linear algebra for kernels: many small systems, each too small to repay a call of BLAS.

    add_products     C += A B'
    cholesky         A = U'U, a row of U at a time
    cholesky_solve   x = inverse(A) b, from U
    whiten           W v, where W'W is the inverse of A in the directions that A determines

`whiten` takes the Cholesky factor where it can. Otherwise it finds the eigenvalues, by Householder
reflections and implicit QR steps (Golub and Van Loan, Matrix Computations, section 8.3).
"""

import math
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from gmbl.arrays import Floats
from gmbl.engine.runtime.jit import kernel
from gmbl.engine.runtime.simd import WIDTH, load, repeat, store, total

TILE = 4
# A tile of sums takes half of the registers: AVX-512 has 32 of eight floats, and AVX2 16 of four.
# A tile that does not fit takes over twice as long.
_LANES, _ROWS = (8, 4) if "+avx512f" in get_host_cpu_features() else (4, 2)


def tiled_zeros(rows: int, length: int) -> Floats:
    """Zeros (rows rounded up to whole tiles, length), starting on a cache line."""
    size = -(-rows // TILE) * TILE * length
    buffer = np.zeros(size + 8)
    start = -buffer.__array_interface__["data"][0] % 64 // 8
    return buffer[start : start + size].reshape(-1, length)


@kernel(allocates=False)
def add_products(
    left: Floats, right: Floats, count: int, out: Floats, upper: bool | np.bool_
) -> None:
    """`out += left[:, :count] @ right[:, :count].T`; if `upper`, skip tiles under the diagonal.

    Both come from `tiled_zeros`. Up to the next multiple of 8 after `count`, `left` is zero and
    `right` is finite.
    """
    for b in range(0, out.shape[1], TILE):
        for a in range(0, min(len(out), b + TILE) if upper else len(out), _ROWS):
            sums = _tile(left, a, right, b, count)
            if a + _ROWS <= len(out) and b + TILE <= out.shape[1]:
                for row in range(_ROWS):
                    for column in range(TILE):
                        out[np.uint64(a + row), np.uint64(b + column)] += sums[row * TILE + column]
            else:
                for row in range(_ROWS):
                    for column in range(TILE):
                        if a + row < len(out) and b + column < out.shape[1]:
                            out[a + row, b + column] += sums[row * TILE + column]


@intrinsic
def _tile(typing: Any, left: Any, a: Any, right: Any, b: Any, count: Any) -> Any:
    """`left[a : a + _ROWS, :count] @ right[b : b + TILE, :count].T`, row by row in one tuple."""
    vector = ir.VectorType(ir.DoubleType(), _LANES)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole, pointer = args[4].type, vector.as_pointer()

        def rows(kind: Any, block: Any, first: Any, at: Any, many: int) -> list[Any]:
            array = context.make_array(kind)(context, builder, block)
            length = builder.extract_value(array.shape, 1)
            start = builder.gep(array.data, [builder.add(builder.mul(first, length), at)])
            places = (builder.gep(start, [builder.mul(whole(row), length)]) for row in range(many))
            return [builder.load(builder.bitcast(place, pointer), align=8) for place in places]

        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(_ROWS * TILE)]
        with cgutils.for_range_slice(builder, whole(0), args[4], whole(_LANES)) as (at, _):
            ours = rows(left, args[0], args[1], at, _ROWS)
            theirs = rows(right, args[2], args[3], at, TILE)
            for sum_so_far, pair in zip(sums, product(ours, theirs), strict=True):
                term = builder.fmul(*pair, flags=("contract",))
                added = builder.fadd(builder.load(sum_so_far), term, flags=("contract",))
                builder.store(added, sum_so_far)
        totals = _totals(builder, [builder.load(each) for each in sums])
        return context.make_tuple(builder, signature.return_type, totals)

    result = types.UniTuple(types.float64, _ROWS * TILE)
    return result(left, types.int64, right, types.int64, types.int64), generate


def _totals(builder: Any, vectors: list[Any]) -> list[Any]:
    """The sum of each one's lanes. Folding them in pairs takes fewer steps than one at a time."""
    index = ir.IntType(32)
    picks = [ir.VectorType(index, _LANES)(list(range(first, 2 * _LANES, 2))) for first in (0, 1)]
    for _ in range(_LANES.bit_length() - 1):
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [
            builder.fadd(*(builder.shuffle_vector(*pair, pick) for pick in picks)) for pair in pairs
        ]
    return [builder.extract_element(each, index(at)) for each in vectors for at in range(_LANES)]


@kernel(allocates=False)
def cholesky(system: Floats, size: int, columns: int) -> bool:
    """Overwrite the upper triangle with U, and its diagonal with the reciprocals of U's.

    Each further column b, up to `columns`, becomes the solution of U'x = b. Rows are a multiple
    of 8 long, and the lower triangle is lost. Returns whether the system was positive definite;
    a pivot that is lost in rounding is raised, so that the factor can be used all the same.
    """
    stride, definite = system.shape[1], True
    for row in range(size):
        least = 1e-14 * system[row, row]
        first = row - row % WIDTH
        for at in range(first, columns, WIDTH):
            even, odd = load(system, row * stride + at, columns - at), repeat(0.0)
            for above in range(0, row - 1, 2):
                start = above * stride + at
                even -= repeat(system[above, row]) * load(system, start, WIDTH)
                odd -= repeat(system[above + 1, row]) * load(system, start + stride, WIDTH)
            if row % 2:
                odd -= repeat(system[row - 1, row]) * load(system, (row - 1) * stride + at, WIDTH)
            store(system, row * stride + at, even + odd)
        pivot = system[row, row]
        definite &= pivot > least
        scale = 1 / math.sqrt(least if pivot < least else pivot)
        for at in range(first, columns, WIDTH):
            store(system, row * stride + at, repeat(scale) * load(system, row * stride + at, WIDTH))
        for column in range(first, row):
            system[row, column] = 0.0
        system[row, row] = scale
    return definite


@kernel(allocates=False)
def cholesky_solve(system: Floats, size: int, vector: Floats) -> None:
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


def whitening_workspace(size: int, vectors: int) -> Floats:
    """Three matrices: the caller's and two to work in. Their rows are whole lanes long."""
    return np.zeros((3, max(size, 3), (size + vectors + WIDTH - 1) & -WIDTH))


@kernel(allocates=False)
def whiten(workspace: Floats, size: int, vectors: Floats, flat: float) -> float:
    """Transform the rows of `vectors` so that u . v becomes u' inverse(matrix) v.

    The matrix is `workspace[0, :size, :size]`, and is overwritten. Its eigenvalues up to `flat`
    count as infinite. Returns roughly the least of the others.
    """
    matrix, factored, shifted = workspace[0], workspace[1], workspace[2]
    for at in range(0, size * matrix.shape[1], WIDTH):
        store(factored, at, load(matrix, at, WIDTH))
        store(shifted, at, load(matrix, at, WIDTH))
    trace = 0.0
    for i in range(size):
        trace += matrix[i, i]
        shifted[i, i] -= flat
        for vector in range(len(vectors)):
            factored[i, size + vector] = vectors[vector, i]
    if cholesky(factored, size, size + len(vectors)):
        least, bound = np.inf, trace
        for i in range(size):
            pivot = 1 / (factored[i, i] * factored[i, i])
            least, bound = min(least, pivot), bound * pivot / trace
        # Every eigenvalue is above determinant / trace^(size - 1), which settles most small
        # systems; and above `flat` exactly if the shifted matrix has a factor.
        if bound > flat or cholesky(shifted, size, size):
            for i in range(size):
                for vector in range(len(vectors)):
                    vectors[vector, i] = factored[i, size + vector]
            return least
    least = np.inf
    diagonal = factored[0]
    _tridiagonalise(matrix, size, vectors, factored)
    _diagonalise(diagonal, factored[1], size, vectors)
    for i in range(size):
        factor = 1 / math.sqrt(diagonal[i]) if diagonal[i] > flat else 0.0
        least = min(least, diagonal[i]) if factor else least
        for vector in range(len(vectors)):
            vectors[vector, i] *= factor
    return least


@kernel(allocates=False)
def _tridiagonalise(matrix: Floats, size: int, vectors: Floats, out: Floats) -> None:
    """Householder reflections, applied to the vectors too.

    `out[0]` gets the diagonal, and `out[1, i]` the entry that couples i and i + 1.
    """
    image = out[2]
    for i in range(size - 1, 0, -1):
        normal = matrix[i]
        out[0, i] = normal[i]
        squares = 0.0
        for j in range(i):
            squares += normal[j] * normal[j]
        length = math.copysign(math.sqrt(squares), normal[i - 1])
        out[1, i - 1] = -length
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
    out[0, 0], out[1, size - 1] = matrix[0, 0], 0.0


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
