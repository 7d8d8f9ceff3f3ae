"""What a user hears of how a table became a data set: a line, each column's figures, notices."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.coding import Coded
from gmbl.data.roles import Roles
from gmbl.data.schema import Schema
from gmbl.data.table import Column, Table
from gmbl.data.text import count, listed, quoted

_WILD_GAP = 5  # times the span of the values on its near side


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


def reading_notices(table: Table, roles: Roles, coded: Coded) -> list[str]:
    notices = list(table.notices)
    labelled = {part.name: part.levels for part in coded.schema.inputs if part.levels}
    labelled |= {part.name: part.classes for part in coded.schema.outputs if part.classes}
    for reason in dict.fromkeys(filter(None, roles.ignored.values())):
        names = [table.names[p] for p, other in roles.ignored.items() if other == reason]
        notices.append(f"Ignored {listed(names)} ({reason}).")
    if len(coded.lines) < len(table):
        notices.append(_left_out(table, roles, coded))
    used = [table.columns[position] for position in roles.inputs + roles.outputs]
    notices += dropped_units([column for column in used if column.name not in labelled])
    for name, levels in labelled.items():
        notices += near_twins(name, levels)
    for output, columns in zip(coded.schema.outputs, coded.schema.output_slices(), strict=True):
        if table.origin.is_file and not output.classes:
            notices += _wild_values(output.name, coded.y[:, columns.start], coded)
    return notices


def _wild_values(name: str, values: Floats, coded: Coded) -> list[str]:
    """A few values beyond a wide gap, such as 9999 for "unknown". One can spoil every fit."""
    ordered, tail = np.sort(values), len(values) // 10
    for sign in (1, -1) if tail else ():
        halves = ordered[::sign][-tail - 1 :] * (sign / 2)  # so that differences cannot overflow
        spans = halves[:-1] - ordered[::sign][tail] * (sign / 2)
        if len(gaps := np.flatnonzero((spans > 0) & (np.diff(halves) / _WILD_GAP > spans))):
            rows = np.flatnonzero(values * (sign / 2) > halves[gaps[0]])
            return [
                f"{name} is far from all its other values in {count(len(rows), 'row')}, such as "
                f"{values[rows[0]]:g} on line {coded.lines[rows[0]]}. That sways predictions. If "
                "such a value is an error, correct or empty its cell."
            ]
    return []


def dropped_units(columns: Sequence[Column]) -> list[str]:
    return [
        f"Read {column.name} as numbers, without {quoted(column.spelling.unit)}."
        for column in columns
        if column.stored.words and column.spelling.unit
    ]


def missing_columns(table: Table, roles: Roles) -> str:
    used = [p for p in range(len(table.columns)) if p not in roles.ignored]
    return listed([table.names[p] for p in used if table.columns[p].missing().any()])


def _left_out(table: Table, roles: Roles, coded: Coded) -> str:
    lines = np.delete(table.lines, np.searchsorted(table.lines, coded.lines))
    noun = ("line" if table.origin.is_file else "row") + "s" * (len(lines) > 1)
    shown = ", ".join(map(str, lines[:5])) + ", ..." * (len(lines) > 5)
    return (
        f"Left out {count(len(lines), 'row')} of {table.source} with no value for "
        f"{missing_columns(table, roles)} ({noun} {shown})."
    )


def near_twins(name: str, levels: Sequence[str]) -> list[str]:
    """Levels that may be one, mistyped. They are not merged: AA and Aa are two genotypes."""
    seen: dict[str, str] = {}
    for level in levels:
        twin = seen.setdefault(unicodedata.normalize("NFKC", level).casefold().rstrip("."), level)
        if twin != level:
            return [
                f"{name} has both {quoted(twin)} and {quoted(level)}, which count as different "
                "levels. If they are one, spell them alike."
            ]
    return []
