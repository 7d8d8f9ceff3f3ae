"""Feature maps: from columns in the user's units to what a fit sees.

Both maps are made of ramps. With knots k, ramp j is the rising curve whose slope is 1 at knot j,
falls linearly to 0 at the knots beside it, and stays as it is beyond the ends. So a sum of ramps
is a quadratic spline, and its weights are its slopes at the knots.

    Metric   coordinates for measuring distance: warped inputs, then a Mahalanobis matrix
    Basis    the terms of a regression: lines, splines, indicators of levels and products
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.parts import Part, require
from gmbl.data.schema import Schema
from gmbl.gmstring.syntax import MAX_TERMS

_AXIS_KNOTS, _CURVE_KNOTS = 6, 8
_AXIS_LEVELS = 12  # rarer levels are told apart by a trend or by trees
_MOST_SPLINE_TERMS = 200


Piece = tuple[float, float, float, float, float, float]


class Pieces:
    """A feature map for the compiled path. Each feature is a sum of pieces, of one input each.

    A piece (low, high, origin, slope, bend, per_width) adds d (slope + bend d per_width), with
    d = clip(x, low, high) - origin. If low > high, it adds the slope where x equals the origin.
    """

    def __init__(self, features: Sequence[tuple[int, Sequence[Piece]]], width: int) -> None:
        from gmbl.committee.fits.feature_kernels import add_pieces

        places = [(input, at) for at, (input, pieces) in enumerate(features) for _ in pieces]
        self._places = np.array(places, np.int64).reshape(-1, 2)
        self._numbers = np.array([p for _, pieces in features for p in pieces], float).reshape(
            -1, 6
        )
        self._add, self._width = add_pieces, width

    def __call__(self, x: Floats) -> Floats:
        """(rows, width), with 0 past the features."""
        out = np.zeros((len(x), self._width))
        self._add(np.ascontiguousarray(x), self._places, self._numbers, out)
        return out


def _spline(knots: Sequence[float], slopes: Sequence[float]) -> list[Piece]:
    inner = [
        (low, high, low, first, (second - first) / 2, 1 / (high - low))
        for (low, high), (first, second) in zip(pairwise(knots), pairwise(slopes), strict=True)
    ]
    below = -math.inf, knots[0], knots[0], slopes[0], 0.0, 0.0
    above = knots[-1], math.inf, knots[-1], slopes[-1], 0.0, 0.0
    return [piece for piece in (below, *inner, above) if piece[3] or piece[4]]


def _indicator(level: int, height: float = 1.0) -> list[Piece]:
    return [(1.0, 0.0, level, height, 0.0, 0.0)]


@dataclass(frozen=True)
class Axis(Part):
    """For a number, the spline with these slopes. For a category, `slopes[0]` at one level."""

    kind = "axis"
    input: int
    slopes: tuple[float, ...]
    knots: tuple[float, ...] = ()
    level: int | None = None

    def ramps(self, x: Floats) -> Floats:
        """(slopes, rows): what the slopes multiply."""
        values = x[:, self.input]
        return (
            ramps(values, self.knots) if self.level is None else 1.0 * (values == self.level)[None]
        )

    def check(self, schema: Schema) -> None:
        _check_input(self.input, self.knots, () if self.level is None else (self.level,), schema)
        require(len(self.slopes) == max(len(self.knots), 1), "slopes")


@dataclass(frozen=True)
class Metric(Part):
    """Distance is Euclidean along the axes, after the matrix `mixing` if there is one."""

    kind = "metric"
    axes: tuple[Axis, ...]
    mixing: tuple[tuple[float, ...], ...] = ()

    @property
    def inputs(self) -> set[int]:
        return {axis.input for axis in self.axes}

    def place(self, x: Floats) -> Floats:
        """(axes, rows)"""
        points = np.array([np.array(axis.slopes) @ axis.ramps(x) for axis in self.axes])
        return np.array(self.mixing) @ points if self.mixing else points

    def locate(self, x: Floats) -> Floats:
        """The same by the compiled path, as (rows, axes + 1) with a last column of 0."""
        pieces, mixing = self._compiled
        return pieces(x) if mixing is None else pieces(x) @ mixing

    @cached_property
    def _compiled(self) -> tuple[Pieces, Floats | None]:
        features = [
            (
                a.input,
                _spline(a.knots, a.slopes) if a.level is None else _indicator(a.level, *a.slopes),
            )
            for a in self.axes
        ]
        mixing = np.pad(np.transpose(self.mixing), (0, 1)) if self.mixing else None
        return Pieces(features, len(features) + 1), mixing

    def describe(self) -> str:
        return ", on rotated axes" if self.mixing else ""

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(self.axes, "axes")
        sizes = {len(self.mixing), *map(len, self.mixing)}
        require(not self.mixing or sizes == {len(self.axes)}, "mixing")


@dataclass(frozen=True)
class Curve(Part):
    """One input's terms: a line and, with over two knots, a spline; or indicators of `levels`."""

    kind = "curve"
    input: int
    knots: tuple[float, ...] = ()
    levels: tuple[int, ...] = ()

    @cached_property
    def scales(self) -> tuple[float, float, Floats]:
        """Where its line is 0 and that line's unit, and the units of its ramps."""
        gaps, middle = np.gradient(self.knots), len(self.knots) // 2
        return self.knots[middle], np.sort(gaps)[middle] * len(gaps) / 4, gaps * len(gaps)

    def check(self, schema: Schema) -> None:
        _check_input(self.input, self.knots, self.levels, schema)


@dataclass(frozen=True)
class Basis(Part):
    """With `products`, it also has all squares and products of the lines.

    Terms come in families that share a ridge: the lines, each curve's spline or indicators, and
    the products.
    """

    kind = "basis"
    curves: tuple[Curve, ...] = ()
    products: bool = False

    @property
    def inputs(self) -> set[int]:
        return {curve.input for curve in self.curves}

    @property
    def families(self) -> int:
        return len(self.curves) + 1 + self.products

    def terms(self, x: Floats) -> tuple[Floats, Ints]:
        """(rows, terms) with the constant first, and the family of each of the others."""
        columns, families, lines = [np.ones(len(x))], [], []
        for family, curve in enumerate(self.curves, start=1):
            values = x[:, curve.input]
            if curve.levels:
                columns += [values == level for level in curve.levels]
                families += [family] * len(curve.levels)
                continue
            middle, unit, widths = curve.scales
            lines.append((values - middle) / unit)
            if len(widths) > 2:
                columns += list(ramps(values, curve.knots) / widths[:, None])
                families += [family] * len(widths)
        products = [a * b for i, a in enumerate(lines) for b in lines[: i + 1] if self.products]
        families += [0] * len(lines) + [len(self.curves) + 1] * len(products)
        terms = np.array(columns + lines + products, dtype=np.float64).T
        return np.ascontiguousarray(terms), np.array(families, dtype=np.int64)

    def terms_of(self, x: Floats, compiled: bool) -> Floats:
        if not compiled:
            return self.terms(x)[0]
        pieces, factors = self._compiled
        terms = pieces(x)
        terms[:, 0] = 1.0
        if count := factors.shape[1]:
            terms[:, -count:] = terms.take(factors[0], 1) * terms.take(factors[1], 1)
        return terms

    @cached_property
    def _compiled(self) -> tuple[Pieces, Ints]:
        """With the two factors of each product."""
        features, lines = [(0, list[Piece]())], []
        for curve in self.curves:
            features += [(curve.input, _indicator(level)) for level in curve.levels]
            if not curve.levels:
                middle, unit, widths = curve.scales
                lines.append((curve.input, [(-math.inf, math.inf, middle, 1 / unit, 0.0, 0.0)]))
                slopes = np.diag(1 / widths).tolist() if len(widths) > 2 else []
                features += [(curve.input, _spline(curve.knots, each)) for each in slopes]
        factors = len(features) + np.array(np.tril_indices(len(lines) if self.products else 0))
        return Pieces(features + lines, len(features + lines) + factors.shape[1]), factors

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(len(self.curves) ** 2 * self.products <= 2 * MAX_TERMS, "products")


def ramps(values: Floats, knots: tuple[float, ...]) -> Floats:
    """(knots, values)"""
    at = np.array(knots)[:, None]
    gaps = np.diff(at, axis=0)
    along = np.clip((values - at[:-1]) / gaps, 0.0, 1.0)
    late = gaps * along * along / 2
    curves = np.zeros((len(knots), len(values)))
    curves[:-1] += gaps * along - late
    curves[1:] += late
    curves[0] += np.minimum(values - knots[0], 0.0)
    curves[-1] += np.maximum(values - knots[-1], 0.0)
    return curves


def first_axes(x: Floats, schema: Schema, inputs: list[int]) -> list[Axis]:
    """Halfway between the inputs as they are and their ranks, which outliers cannot squash."""
    axes = []
    for index in inputs:
        if schema.inputs[index].kind == "category":
            levels = common_levels(x[:, index])
            levels = levels[:1] if len(levels) == 2 else levels[:_AXIS_LEVELS]
            axes += [Axis(index, (1.0,), level=level) for level in levels]
        else:
            knots = _knots(x[:, index], _AXIS_KNOTS)
            gaps = np.gradient(knots)
            slopes = (gaps / gaps.max()) ** -0.5 / gaps.max()
            axes.append(Axis(index, tuple(slopes.tolist()), knots))
    return axes


def curves_for(
    x: Floats, schema: Schema, inputs: list[int], most_terms: int, splines: bool
) -> tuple[Curve, ...]:
    """Curves of about `most_terms` terms at most. The last inputs and rarest levels give way."""
    inputs = inputs[:most_terms]
    levels = {i: common_levels(x[:, i]) for i in inputs if schema.inputs[i].kind == "category"}
    knots = min(_CURVE_KNOTS, min(_MOST_SPLINE_TERMS, most_terms) // len(inputs)) if splines else 2
    spare = most_terms - (len(inputs) - len(levels)) * (1 + knots * (knots > 2))
    for done, index in enumerate(sorted(levels, key=lambda index: len(levels[index]))):
        levels[index] = levels[index][: max(spare // (len(levels) - done), 1)]
        spare -= len(levels[index])
    return tuple(
        Curve(i, levels=levels[i]) if i in levels else Curve(i, _knots(x[:, i], max(knots, 2)))
        for i in inputs
    )


def common_levels(codes: Floats) -> tuple[int, ...]:
    """The levels that occur, the commonest first."""
    counts = np.bincount(codes[codes >= 0].astype(np.int64))
    return tuple(np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist())


def _knots(values: Floats, count: int) -> tuple[float, ...]:
    """Between the quantiles of the rows and those of the different values."""
    ordered = np.sort(values)
    different = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    shares = np.linspace(0, 1, count if len(different) > 2 else 2)
    by_row, by_value = (
        np.interp(shares * (len(each) - 1), np.arange(len(each)), each)
        for each in (ordered, different)
    )
    knots = by_row / 2 + by_value / 2
    knots[[0, -1]] = different[[0, -1]]
    return tuple(np.unique(knots).tolist())


def _check_input(
    index: int, knots: tuple[float, ...], levels: tuple[int, ...], schema: Schema
) -> None:
    require(0 <= index < len(schema.inputs), "input")
    column = schema.inputs[index]
    if column.kind == "category":
        require(levels and not knots and all(0 <= i < len(column.levels) for i in levels), "levels")
    else:
        require(len(knots) > 1 and not levels, "knots")
        require(all(0 < b - a < math.inf for a, b in pairwise(knots)), "knots")
