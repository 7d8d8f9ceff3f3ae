"""A tuned model: a weighted blend of members, each a global trend plus a local fit.

Everything here is a setting, in the units of the datafile. Nothing that was fitted to the rows
is kept: trends and local fits are worked out from the memory whenever they are needed.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from gmbl.data.schema import Schema

SMOOTHNESSES = (0.5, 1.5, 2.5)


@dataclass(frozen=True)
class Axis:
    """One coordinate of the space in which a member measures distance.

    For a number it is the rising curve that has these slopes at these knots. For a category it
    is `slopes[0]` at one level, and 0 at the others.
    """

    input: int
    slopes: tuple[float, ...]
    knots: tuple[float, ...] = ()
    level: int | None = None


@dataclass(frozen=True)
class Polynomial:
    """Local ridge regression. Each term is the product of one or two axes.

    A row's mass is 1 / ((1 + t) (1 + tail t)³), with t = d² / (1 + growth d_k²), where d_k is
    the distance to the row that is number `neighbor` in nearness.
    """

    terms: tuple[tuple[int, ...], ...]
    ridges: tuple[float, ...]
    neighbor: int
    growth: float
    tail: float


@dataclass(frozen=True)
class Kriging:
    """Local ordinary kriging with a Matérn correlation; `noise` is relative to its variance."""

    smoothness: float
    noise: float


@dataclass(frozen=True)
class Local:
    """A fit to the `reach` nearest rows. `mixing`, if any, is a matrix applied to the axes."""

    axes: tuple[Axis, ...]
    reach: int
    fit: Polynomial | Kriging
    mixing: tuple[tuple[float, ...], ...] = ()


@dataclass(frozen=True)
class Curve:
    """One input's part in a trend: a line and a spline on `knots`, or an offset for `levels`."""

    input: int
    knots: tuple[float, ...] = ()
    levels: tuple[int, ...] = ()


@dataclass(frozen=True)
class Trend:
    """Ridge regression on all rows. With no curves it is their mean.

    `ridges` has one value for all lines, one for each curve's spline or offsets, and, if there
    are `products` of the lines, one for those.
    """

    curves: tuple[Curve, ...] = ()
    ridges: tuple[float, ...] = (1.0,)
    products: bool = False


@dataclass(frozen=True)
class Member:
    """`weights` is its share of the blend: one number, or one for each of several outputs.

    `logarithms` is empty, or has an (origin, unit) for each output, which is then fitted as
    sign(z) log(1 + |z|) with z = (y - origin) / unit. A `sharpness` above 0 is for one output of
    classes: their fitted values v become probabilities in proportion to exp(sharpness v).
    """

    weights: tuple[float, ...]
    trend: Trend | None = None
    local: Local | None = None
    logarithms: tuple[tuple[float, float], ...] = ()
    sharpness: float = 0.0

    @property
    def inputs(self) -> set[int]:
        curves = self.trend.curves if self.trend else ()
        axes = self.local.axes if self.local else ()
        return {curve.input for curve in curves} | {axis.input for axis in axes}


@dataclass(frozen=True)
class Spread:
    """How large one output's errors are. Its typical error at a query is the root of

        local x (the `average` of the rows' leave-one-out errors)²
        + everywhere² + discord x (the variance among the members),

    and an interval at one of `levels` is the matching one of `multiples` times that.
    """

    average: Local | None
    local: float
    everywhere: float
    discord: float
    levels: tuple[float, ...]
    multiples: tuple[float, ...]


@dataclass(frozen=True)
class Committee:
    """`spreads` has an entry for each output: None for classes."""

    inputs: int
    members: tuple[Member, ...]
    spreads: tuple[Spread | None, ...] = ()

    @property
    def used(self) -> tuple[bool, ...]:
        used = set().union(*(member.inputs for member in self.members))
        return tuple(index in used for index in range(self.inputs))

    def to_json(self) -> dict[str, Any]:
        from gmbl.model.committee_json import to_json

        return to_json(self)

    @classmethod
    def from_json(cls, data: Any, schema: Schema) -> Committee:
        from gmbl.model.committee_json import from_json

        return from_json(data, schema)

    def explain(self, schema: Schema) -> list[str]:
        from gmbl.model.committee_words import explain

        return explain(self, schema)
