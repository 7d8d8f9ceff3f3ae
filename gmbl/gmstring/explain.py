"""A gmstring in plain words."""

import math

from gmbl.data.schema import Schema
from gmbl.gmstring.syntax import Gmstring

_MODELS = {
    "A": "an average",
    "L": "a linear fit",
    "C": "a linear fit with one more term for the sum of all squares",
    "E": "a linear fit with the square of each input",
    "Q": "a full quadratic fit",
}
_TREE_MODES = {
    "S": "exact.",
    "M": "medium; rows that lie very close together may be added as one.",
    "F": "fast; rows that lie close together may be added as one.",
}


def summarize_gmstring(gmstring: Gmstring) -> str:
    where = "once for all queries" if gmstring.width == math.inf else "anew around each query"
    return f"{_MODELS[gmstring.model]}, made {where}"


def explain_gmstring(gmstring: Gmstring, schema: Schema | None = None) -> list[str]:
    """Lines of text. With a schema, inputs go by their names and widths by their units."""
    everywhere = gmstring.width == math.inf
    model = f"Model: {summarize_gmstring(gmstring)}"
    if schema and gmstring.model != "A":
        model += f" ({gmstring.terms(schema)} terms)"
    lines = [model + ".", f"Smoothing: {_smoothing(gmstring.width)}"]
    if gmstring.neighbors and not everywhere:
        count = gmstring.neighbors
        rows = "the nearest row counts" if count == 1 else f"the {count} nearest rows count"
        lines.append(f"Neighbors: {rows} fully, however far away.")
    lines.append(f"Tree mode: {_TREE_MODES[gmstring.tree]}")
    if gmstring.time:
        lines.append("Time: leave-one-out predicts each row from the rows above it only.")
    return [*lines, "Inputs:", *_inputs(gmstring, schema)]


def _smoothing(width: float) -> str:
    if width == 0:
        return "none; only the neighbors count."
    if width == math.inf:
        return "global; every row counts fully."
    return f"weights fall off as a Gaussian of width {width:.4g}, where an input's range is 1."


def _inputs(gmstring: Gmstring, schema: Schema | None) -> list[str]:
    roles = [_role(gmstring, scale) for scale in gmstring.scales]
    if schema is None:
        names = [f"input {column}" for column in range(len(roles))]
        if gmstring.open_ended:
            rest = roles[-1]
            lines = [f"  {n}: {role}" for n, role in zip(names, roles, strict=True) if role != rest]
            return [*lines, f"  every {'other ' if lines else ''}input: {rest}"]
    else:
        names = [spec.name for spec in schema.inputs]
        used = set(gmstring.used_columns(schema.inputs))
        for column, (spec, scale) in enumerate(zip(schema.inputs, gmstring.scales, strict=True)):
            if column not in used:
                roles[column] = "unused" if scale is None else "unused, because it is constant"
            elif spec.kind == "category":
                roles[column] += f"; {len(spec.levels)} levels"
            elif spec.kind == "number" and scale and 0 < gmstring.width < math.inf:
                width = gmstring.width / scale * (spec.high - spec.low)
                roles[column] += f"; the width is {width:.4g} in its units"
    return [f"  {name}: {role}" for name, role in zip(names, roles, strict=True)]


def _role(gmstring: Gmstring, scale: float | None) -> str:
    if scale is None:
        return "unused"
    if scale == 0 or gmstring.width == math.inf:
        return "no effect" if gmstring.model == "A" else "in the fit, but not in the distance"
    return "full weight in the distance" if scale == 1 else f"weight {scale:.4g} in the distance"
