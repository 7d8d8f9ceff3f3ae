"""A gmstring bound to the columns and ranges of a memory, and the terms of its polynomial.

Term 0 is the constant. The linear terms follow: numeric inputs, then one indicator for each level
of each category. Every further term is a sum of products of two linear terms. A row's *values*
are its terms and then its outputs.
"""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import FARTHEST, Rows
from gmbl.errors import GmblError
from gmbl.gmstring.syntax import MAX_TERMS, Gmstring, count_terms

LAST_EXPONENT = -math.log(1e-16)  # a row whose kernel mass is under exp(-this) does not count
TIE = 1e-9  # relative difference of equal distances
FLAT = 1e-9  # a direction with no more variance than this gets slope 0
FLAT_GLOBAL = 1e-18
MANY_ROWS = 30_000  # with fewer, modes M and F are exact, and numpy is quick for any one query
_LEAST_WIDTH = 1e-9  # stands in for smooth 0

Queries = np.ndarray[tuple[Any, ...], np.dtype[Any]]  # points or row numbers: see `Job`


class Basis(NamedTuple):
    size: int  # all terms
    column: Ints  # for each linear term, the used input that it reads
    level: Floats  # ... and the level that it indicates, or -1 for a number
    products: Ints  # rows (t, a, b): term t has the summand term a * term b


class Plan(NamedTuple):
    """Arrays have one entry for each used input."""

    gmstring: Gmstring
    columns: Ints
    categorical: Bools
    per_unit: Floats  # 1 / range
    scales: Floats
    basis: Basis
    width: float
    decay: float  # the kernel mass is exp(-decay * distance**2); infinite without a kernel
    neighbors: int
    rounding: float  # distances closer than this are equal
    tree_mode: str

    @property
    def is_global(self) -> bool:
        """Whether all rows have the same mass for any query."""
        return self.width == math.inf or not self.scales.any()


class Job(NamedTuple):
    """What the queries of one call share.

    With an `exclusion` the queries are the numbers of stored rows. Otherwise they are points
    (queries, used inputs), which may learn from every row.
    """

    memory: Rows
    plan: Plan
    exclusion: Exclusion | None = None
    estimates: bool = False  # whether slopes and variances are wanted beside the means

    def points(self, queries: Queries) -> Floats:
        if self.exclusion is None:
            return queries
        return self.memory.x[queries[:, None], self.plan.columns]

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of a query's moments: (layers, terms, values). See `local_fit.Moments`."""
        terms, outputs = self.plan.basis.size, self.memory.y.shape[1]
        if not self.estimates:
            return 1, terms, terms + outputs
        return 2, terms, terms + 2 * outputs + (self.memory.weight is not None)


def make_plan(memory: Rows, gmstring: Gmstring, model: str | None = None) -> Plan:
    """`model` asks for other terms with the gmstring's masses."""
    model = model or gmstring.model
    columns = gmstring.used_columns(memory.inputs)
    used = [memory.inputs[column] for column in columns]
    terms = count_terms(model, used)
    if terms > MAX_TERMS:
        raise GmblError(
            f"model {model} on these {len(used)} inputs has {terms:,} terms, and the limit is "
            f"{MAX_TERMS:,}; use fewer inputs ('-' in the gmstring) or a simpler model"
        )
    levels = tuple(len(spec.levels) if spec.kind == "category" else 0 for spec in used)
    scales = np.array([gmstring.scales[column] for column in columns], dtype=np.float64)
    index = np.array(columns, dtype=np.int64)
    power = 0.5 if gmstring.model == "A" else 1.0
    return Plan(
        gmstring=gmstring if model == gmstring.model else replace(gmstring, model=model),
        columns=index,
        categorical=memory.categorical[index],
        per_unit=memory.per_unit[index],
        scales=scales,
        basis=_make_basis(model, levels),
        width=gmstring.width or _LEAST_WIDTH,
        decay=power / gmstring.width**2 if gmstring.width else math.inf,
        neighbors=min(gmstring.neighbors, len(memory)),
        rounding=math.hypot(*(scales * memory.rounding[index])),
        tree_mode=gmstring.tree if len(memory) >= MANY_ROWS else "S",
    )


def answerable(memory: Rows, plan: Plan, points: Floats) -> Bools:
    """Which points have every used input, and lie near enough to the data."""
    with np.errstate(over="ignore"):
        unit = (points - memory.low[plan.columns]) * plan.per_unit
    return np.asarray((abs(unit - 0.5) <= FARTHEST + 0.5).all(axis=1))


@lru_cache(maxsize=256)
def _make_basis(model: str, levels: tuple[int, ...]) -> Basis:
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
