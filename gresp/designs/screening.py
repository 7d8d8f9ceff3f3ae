"""Screening designs, which tell the few factors that matter from many.

    plackett-burman  the columns of a Hadamard matrix: k factors in the next multiple of 4 runs
    dsd              a conference matrix C, then -C and a centre run: about 2k + 1 runs

A conference matrix has 0 on its diagonal, -1 or 1 elsewhere, and orthogonal columns. Since each run
of a dsd has its mirror image, main effects are clear of all interactions and squares.

For a field of q elements, q odd, C borders the table of whether a - b is a square. It is symmetric
if q = 1 mod 4, and gives a Hadamard matrix of twice its size. Otherwise it is skew, C + I is a
Hadamard matrix, and C can be doubled.

Sources: Plackett and Burman (1946); Paley (1933); Jones and Nachtsheim (2011, and 2013 for factors
of two levels); Xiao, Lin and Bai (2012).
"""

import itertools
from collections.abc import Callable, Iterable

import numpy as np

from gmbl.arrays import Floats
from gmbl.errors import GmblError
from gresp.designs.classical import Arrangement
from gresp.designs.fractions import fraction
from gresp.designs.request import DesignRequest

MOST_FACTORS = 200


def plackett_burman(request: DesignRequest) -> Floats:
    layout = _layout(request, "plackett-burman", least=2)
    factors = len(layout.columns)

    def pattern(runs: int) -> Floats | None:
        if runs.bit_count() == 1:  # Then a regular fraction is one, and aliases least.
            corners = fraction(factors, min(factors, runs.bit_length() - 1))
            return np.tile(corners, (runs // len(corners), 1))
        matrix = hadamard(runs)  # Its last columns are least aliased.
        return None if matrix is None else (matrix * matrix[:, :1])[:, -factors:]

    smallest = _first(pattern, itertools.count(factors // 4 * 4 + 4, 4))
    layout.require(len(smallest))
    return layout.settings(_first(pattern, range((layout.runs or len(smallest)) // 4 * 4, 0, -4)))


def definitive_screening(request: DesignRequest) -> Floats:
    """More runs come from a larger matrix, whose spare columns leave room to measure the noise."""
    layout = _layout(request, "dsd", least=3)
    factors = len(layout.columns)
    centre_runs = 2 if any(factor.count == 2 for factor in layout.columns) else 1
    if all(factor.count == 2 for factor in layout.columns):
        raise GmblError("A dsd needs a factor with a middle value. Use --kind plackett-burman.")
    half = _first(conference, itertools.count(factors))
    layout.require(2 * len(half) + centre_runs)
    if layout.runs:
        half = _first(conference, range((layout.runs - centre_runs) // 2, 0, -1))
    return layout.settings(np.vstack([half, -half])[:, :factors], centre_runs)


def _layout(request: DesignRequest, kind: str, least: int) -> Arrangement:
    """Of a list of numbers, the ends and the middle are used."""
    factors = request.space.factors
    columns = [f for f in factors if f.free and (f.count == 2 or not f.categorical)]
    if len(columns) > MOST_FACTORS or (request.runs or 0) > 5 * MOST_FACTORS:
        raise GmblError(
            f"A {kind} design has at most {MOST_FACTORS} factors and {5 * MOST_FACTORS:,} runs. "
            "Use --kind factorial with --runs for a fraction."
        )
    return Arrangement(request, kind, columns, least)


def _first(build: Callable[[int], Floats | None], sizes: Iterable[int]) -> Floats:
    return next(matrix for matrix in map(build, sizes) if matrix is not None)


def hadamard(size: int) -> Floats | None:
    """Orthogonal columns of -1 and 1; None if these constructions do not reach the size."""
    if size % 4:
        return None
    if (skew := conference(size)) is not None:
        return skew + np.eye(size)
    if (half := conference(size // 2)) is not None and size % 8:
        return np.kron(half, [[1, 1], [1, -1]]) + np.kron(np.eye(size // 2), [[1, -1], [-1, -1]])
    half = hadamard(size // 2)
    return None if half is None else np.block([[half, half], [half, -half]])


def conference(size: int) -> Floats | None:
    """Skew if the size is a multiple of 4; None if these constructions do not reach it."""
    if size % 2 or size < 4:
        return None
    if (table := _squares_table(size - 1)) is not None:
        ones = np.ones((size - 1, 1))
        return np.block([[0, ones.T], [ones if size % 4 else -ones, table]])
    if size % 8 or (half := conference(size // 2)) is None:
        return None
    return np.block([[half, half + np.eye(size // 2)], [half - np.eye(size // 2), -half]])


def _squares_table(order: int) -> Floats | None:
    """For a, b in the field: 1 if a - b is a square, 0 if it is 0, else -1. None with no field.

    Its elements are polynomials of degree under n with coefficients mod p. For a suitable rule that
    reduces x^n, the powers of x are all of them but 0, and the even powers are the squares.
    """
    prime = next(p for p in range(2, order + 1) if order % p == 0)
    degree = round(np.log(order) / np.log(prime))
    if prime**degree != order:
        return None
    places = prime ** np.arange(degree)
    elements = np.arange(order)[:, None] // places % prime
    for rule in elements[1:]:
        shifted = np.column_stack([np.zeros(order, int), elements[:, :-1]])
        times_x = (shifted + elements[:, -1:] * rule) % prime @ places
        signs, power = np.zeros(order), 1
        for exponent in range(order - 1):
            signs[power], power = (-1) ** exponent, times_x[power]
        if signs[1:].all():
            break
    return signs[(elements[:, None] - elements) % prime @ places]
