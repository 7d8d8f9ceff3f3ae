"""A committee in a model file. The keys are the field names of `committee`, so those are fixed."""

import json
import math
import typing
from dataclasses import asdict, fields, is_dataclass
from functools import cache
from itertools import pairwise
from types import NoneType, UnionType
from typing import Any

from gmbl.data.schema import Schema
from gmbl.errors import GmblError
from gmbl.model.committee import SMOOTHNESSES, Committee, Kriging, Local, Member, Spread, Trend
from gmbl.model.gmstring import MAX_TERMS

_MOST_REACH, _MOST_KRIGING_REACH = 100_000, 1_000


def to_json(committee: Committee) -> dict[str, Any]:
    return dict(json.loads(json.dumps(asdict(committee))))


def from_json(data: Any, schema: Schema) -> Committee:
    committee: Committee = _build(Committee, data, "model")
    _require(committee.inputs == len(schema.inputs), "inputs")
    _require(len({len(member.weights) for member in committee.members}) == 1, "members")
    for member in committee.members:
        _check_member(member, schema)
    for shares in zip(*(member.weights for member in committee.members), strict=True):
        _require(min(shares) >= 0 and abs(sum(shares) - 1) < 1e-4, "weights")
    _require(len(committee.spreads) == len(schema.outputs), "spreads")
    for spread in filter(None, committee.spreads):
        _check_spread(spread, schema)
    return committee


def _require(condition: object, key: str) -> None:
    if not condition:
        raise GmblError(f'the tuned model has impossible "{key}"')


_hints: Any = cache(typing.get_type_hints)


def _build(kind: Any, value: Any, key: str) -> Any:
    """`value` as the annotated type `kind`."""
    choices = typing.get_args(kind) if isinstance(kind, UnionType) else (kind,)
    for choice in choices:
        if isinstance(choice, type) and is_dataclass(choice):
            if isinstance(value, dict) and set(value) == {field.name for field in fields(choice)}:
                hints = _hints(choice)
                return choice(**{name: _build(hints[name], value[name], name) for name in value})
        elif typing.get_origin(choice) is tuple and isinstance(value, list):
            return tuple(_build(typing.get_args(choice)[0], each, key) for each in value)
        elif choice is float and type(value) in (int, float) and abs(value) < 1e308:
            return float(value)
        elif choice in (int, bool, NoneType) and type(value) is choice:
            return value
    raise GmblError(f'"{key}" cannot be {value!r:.40}')


def _check_member(member: Member, schema: Schema) -> None:
    numbers = 0 if any(output.classes for output in schema.outputs) else len(schema.outputs)
    _require(member.weights and len(member.weights) in (1, numbers), "weights")
    _require(len(member.logarithms) in (0, numbers), "logarithms")
    _require(all(len(pair) == 2 and pair[1] for pair in member.logarithms), "logarithms")
    one_of_classes = len(schema.outputs) == 1 and not numbers
    _require(0 <= member.sharpness <= 1e6 * one_of_classes, "sharpness")
    _require(member.trend or member.local, "members")
    if member.trend:
        _check_trend(member.trend, schema)
    if member.local:
        _check_local(member.local, schema)


def _check_input(index: int, knots: tuple[float, ...], levels: list[int], schema: Schema) -> None:
    _require(0 <= index < len(schema.inputs), "input")
    column = schema.inputs[index]
    if column.kind == "category":
        _require(
            levels and not knots and all(0 <= i < len(column.levels) for i in levels), "levels"
        )
    else:
        _require(len(knots) > 1 and not levels, "knots")
        _require(all(0 < b - a < math.inf for a, b in pairwise(knots)), "knots")


def _check_trend(trend: Trend, schema: Schema) -> None:
    for curve in trend.curves:
        _check_input(curve.input, curve.knots, list(curve.levels), schema)
    _require(len(trend.ridges) == len(trend.curves) + 1 + trend.products, "ridges")
    _require(min(trend.ridges) > 0, "ridges")
    _require(len(trend.curves) ** 2 * trend.products <= 2 * MAX_TERMS, "products")


def _check_local(local: Local, schema: Schema) -> None:
    axes, fit = len(local.axes), local.fit
    _require(axes, "axes")
    for axis in local.axes:
        _check_input(axis.input, axis.knots, [] if axis.level is None else [axis.level], schema)
        _require(len(axis.slopes) == max(len(axis.knots), 1), "slopes")
    _require(not local.mixing or {len(local.mixing), *map(len, local.mixing)} == {axes}, "mixing")
    if isinstance(fit, Kriging):
        _require(0 < local.reach <= _MOST_KRIGING_REACH, "reach")
        _require(fit.smoothness in SMOOTHNESSES, "smoothness")
        _require(fit.noise > 0, "noise")
        return
    _require(0 < local.reach <= _MOST_REACH, "reach")
    _require(len(fit.terms) <= MAX_TERMS and all(len(t) in (1, 2) for t in fit.terms), "terms")
    _require(all(0 <= axis < axes for term in fit.terms for axis in term), "terms")
    _require(len(fit.ridges) == len(fit.terms) and all(r > 0 for r in fit.ridges), "ridges")
    _require(0 < fit.neighbor <= _MOST_REACH, "neighbor")
    _require(fit.growth > 0 and 0 <= fit.tail < 1e6, "growth")


def _check_spread(spread: Spread, schema: Schema) -> None:
    if spread.average:
        _check_local(spread.average, schema)
    _require(min(spread.local, spread.everywhere, spread.discord) >= 0, "spreads")
    _require(spread.levels and all(a < b for a, b in pairwise((0, *spread.levels, 1))), "levels")
    _require(len(spread.multiples) == len(spread.levels), "multiples")
    _require(all(a <= b for a, b in pairwise((0, *spread.multiples))), "multiples")
