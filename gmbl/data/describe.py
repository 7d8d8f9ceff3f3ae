"""A data set's columns in figures and in a line."""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.roles import Roles
from gmbl.data.schema import Schema
from gmbl.data.table import Table
from gmbl.data.text import count, listed


class ColumnSummary(NamedTuple):
    """Figures are over the usable rows, and in seconds for dates. `missing` is over all rows."""

    name: str
    role: str  # input, output, group or ignored
    kind: str  # number, date or category; text or empty for a column with no part in the model
    low: float | None = None
    high: float | None = None
    mean: float | None = None
    spread: float | None = None  # The sample standard deviation.
    levels: tuple[str, ...] = ()
    missing: int = 0
    note: str = ""


def describe(
    schema: Schema, x: Floats, y: Floats, table: Table | None, roles: Roles
) -> list[ColumnSummary]:
    """One summary for each column, in the table's order."""
    used = [
        _summarize(part.name, "input", part.kind, part.levels, values)
        for part, values in zip(schema.inputs, x.T, strict=True)
    ]
    for output, columns in zip(schema.outputs, schema.output_slices(), strict=True):
        kind = "category" if output.classes else "number"
        used.append(_summarize(output.name, "output", kind, output.classes, y[:, columns.start]))
    if table is None:
        return used
    if len(roles.outputs) > len(schema.outputs):  # A 0/1 column for each class.
        names = schema.outputs[0].classes
        used[-1:] = [
            _summarize(n, "output", "number", (), v) for n, v in zip(names, y.T, strict=True)
        ]
    by_position = dict(zip(roles.inputs + roles.outputs, used, strict=True))
    summaries = []
    for position, column in enumerate(table.columns):
        role, note = (
            "group" if position == roles.group else "ignored",
            roles.ignored.get(position, ""),
        )
        summary = by_position.get(
            position, ColumnSummary(column.name, role, column.kind, note=note)
        )
        summaries.append(summary._replace(missing=int(np.count_nonzero(column.missing()))))
    return summaries


def _summarize(
    name: str, role: str, kind: str, levels: tuple[str, ...], values: Floats
) -> ColumnSummary:
    if kind == "category" or len(values) == 0:
        return ColumnSummary(name, role, kind, levels=levels)
    low, high = float(values.min()), float(values.max())
    # A power of two scales exactly, and keeps the squares of huge or tiny units in range.
    exponent = int(np.frexp(max(-low, high))[1])
    scaled = np.ldexp(values, -exponent)
    mean = float(np.ldexp(scaled.mean(), exponent))
    spread = float(np.ldexp(scaled.std(ddof=1), exponent)) if len(values) > 1 else None
    note = "constant" if low == high else ""
    return ColumnSummary(name, role, kind, low, high, mean, spread, note=note)


def summary_line(
    schema: Schema, rows: int, source: str, ignored: list[str], group: str | None
) -> str:
    outputs = [
        f"{output.name} ({len(output.classes)} classes)" if output.classes else output.name
        for output in schema.outputs
    ]
    inputs = [
        f"{part.name} ({count(len(part.levels), 'level')})" if part.levels else part.name
        for part in schema.inputs
    ]
    parts = [
        f"{source}: {count(rows, 'row')}",
        f"output{'s' * (len(outputs) > 1)} {listed(outputs)}",
        f"input{'s' * (len(inputs) > 1)} {listed(inputs, 30)}",
        f"grouped by {group}" if group else "",
        f"ignored {listed(ignored)}" if ignored else "",
    ]
    return "; ".join(filter(None, parts))
