"""The terms of a local polynomial.

Term 0 is the constant. The linear terms follow: numeric inputs, then one indicator for each level
of each category. Every further term is a sum of products of two linear terms.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints


class Basis(NamedTuple):
    size: int  # all terms
    column: Ints  # for each linear term, the used input that it reads
    level: Floats  # ... and the level that it indicates, or -1 for a number
    products: Ints  # rows (t, a, b): term t has the summand term a * term b


@lru_cache(maxsize=256)
def make_basis(model: str, levels: tuple[int, ...]) -> Basis:
    """The terms for inputs with so many levels each, where 0 stands for a number."""
    numbers = [column for column, count in enumerate(levels) if count == 0]
    linear = [(column, -1) for column in numbers]
    linear += [(column, level) for column, count in enumerate(levels) for level in range(count)]
    if model == "A":
        linear = []
    first = 1 + len(linear)
    squared = range(1, 1 + len(numbers)) if model in "CEQ" else range(0)
    pairs = [(a, b) for a in squared for b in (squared[a - 1 :] if model == "Q" else [a])]
    products = [(first + (0 if model == "C" else t), a, b) for t, (a, b) in enumerate(pairs)]
    return Basis(
        size=products[-1][0] + 1 if products else first,
        column=np.array([column for column, _ in linear], dtype=np.int64),
        level=np.array([level for _, level in linear], dtype=np.float64),
        products=np.array(products, dtype=np.int64).reshape(-1, 3),
    )


def linear_terms(basis: Basis, points: Floats, origin: Floats, per_unit: Floats) -> Floats:
    """The linear terms of points (..., used inputs), measured from an origin on the unit cube."""
    points, origin = points[..., basis.column], origin[..., basis.column]
    terms = (points - origin) * per_unit[basis.column]
    indicator = basis.level >= 0
    if indicator.any():
        return np.where(indicator, (points == basis.level) * 1.0 - (origin == basis.level), terms)
    return terms


def all_terms(basis: Basis, linear: Floats, outputs: Floats | None = None) -> Floats:
    """Every term, from the linear ones; then the outputs, if any."""
    terms = np.zeros(
        (*linear.shape[:-1], basis.size + (0 if outputs is None else outputs.shape[-1]))
    )
    terms[..., 0] = 1
    terms[..., 1 : 1 + linear.shape[-1]] = linear
    for term, a, b in basis.products:
        terms[..., term] += terms[..., a] * terms[..., b]
    if outputs is not None:
        terms[..., basis.size :] = outputs
    return terms


def recentred(basis: Basis, terms: Floats, centre: Floats) -> Floats:
    """Terms (batch, rows, terms) measured from `centre` (batch, linear terms) instead.

    The map is linear, so it serves for sums of rows as well. Outputs after the terms are kept.
    """
    moved = terms.copy()
    shift = np.concatenate([np.zeros((len(centre), 1)), centre], axis=1)[:, None, :]
    moved[..., : shift.shape[2]] -= shift * terms[..., :1]
    for term, a, b in basis.products:
        moved[..., term] -= shift[..., a] * terms[..., b] + shift[..., b] * moved[..., a]
    return moved


def term_factors(basis: Basis, factors: Floats) -> Floats:
    """What each term is multiplied by when the linear terms are multiplied by `factors`."""
    result = np.full((len(factors), basis.size), np.inf)
    result[:, 0] = 1
    result[:, 1 : 1 + factors.shape[1]] = factors
    for term, a, b in basis.products:
        result[:, term] = np.minimum(result[:, term], result[:, a] * result[:, b])
    return result


def derivatives(basis: Basis, linear: Floats) -> Floats:
    """The derivative of every term by every numeric input: (points, numeric inputs, terms)."""
    numbers = int((basis.level < 0).sum())
    result = np.zeros((len(linear), numbers, basis.size))
    result[:, range(numbers), range(1, numbers + 1)] = 1
    for term, a, b in basis.products:
        result[:, a - 1, term] += linear[:, b - 1]
        result[:, b - 1, term] += linear[:, a - 1]
    return result
