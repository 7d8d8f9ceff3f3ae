"""What a user hears of how a table became a data set: a line, each column's figures, notices."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.cells import format_date, is_datelike
from gmbl.data.coding import Coded
from gmbl.data.roles import Roles, match_inputs
from gmbl.data.schema import Schema
from gmbl.data.store import View
from gmbl.data.table import Column, Table
from gmbl.data.text import count, format_number, listed, plural, quoted
from gmbl.data.units import FRACTION

_YEAR_AT_EITHER_END = r"\d\d[./](?:0\d|1[0-2])[./](?:[0-2]\d|3[01])(?!\d)"
_WILD_GAP = 5  # times the span of the values on its near side


class ColumnSummary(NamedTuple):
    """Figures are over the usable rows, and in seconds for dates. `missing` is over all rows."""

    name: str
    role: str  # input, output, group, weight or ignored
    kind: str  # number, date or category; text or empty for a column with no part in the model
    low: float | None = None
    high: float | None = None
    mean: float | None = None
    spread: float | None = None  # The sample standard deviation.
    levels: tuple[str, ...] = ()
    missing: int = 0
    note: str = ""


def describe(coded: Coded, table: Table | None, roles: Roles) -> list[ColumnSummary]:
    """One summary for each column, in the table's order."""
    schema, y = coded.schema, coded.y
    inputs = [
        _summarize(part.name, "input", part.kind, part.levels, values)
        for part, values in zip(schema.inputs, coded.x.T, strict=True)
    ]
    outputs = []
    for output, columns in zip(schema.outputs, schema.output_slices(), strict=True):
        kind = "category" if output.classes else "number"
        outputs.append(_summarize(output.name, "output", kind, output.classes, y[:, columns.start]))
    if table is None:
        return inputs + outputs
    if len(roles.outputs) > len(schema.outputs):  # A 0/1 column for each class.
        names = schema.outputs[0].classes
        outputs = [
            _summarize(n, "output", "number", (), v) for n, v in zip(names, y.T, strict=True)
        ]
    if len(roles.inputs) < len(inputs):  # The file lacks a sparse input, or some are blank.
        found = zip(inputs, match_inputs(table, schema, [False] * len(inputs)), strict=True)
        inputs = [summary for summary, position in found if position in roles.inputs]
    by_position = dict(zip(roles.inputs + roles.outputs, inputs + outputs, strict=True))
    if roles.weight is not None and coded.weights is not None:
        weights = _summarize(table.names[roles.weight], "weight", "number", (), coded.weights)
        by_position.setdefault(roles.weight, weights)
    codes = {part.name: part.gap_codes for part in schema.inputs}
    summaries = []
    for position, column in enumerate(table.columns):
        role = "group" if position == roles.group else "ignored"
        unused = ColumnSummary(column.name, role, column.kind, note=roles.ignored.get(position, ""))
        summary, missing = by_position.get(position, unused), column.missing()
        if codes.get(summary.name):
            missing |= np.isin(column.numbers(), codes[summary.name])
        summaries.append(summary._replace(missing=int(np.count_nonzero(missing))))
    return summaries


def _summarize(
    name: str, role: str, kind: str, levels: tuple[str, ...], values: Floats
) -> ColumnSummary:
    gaps = int(np.count_nonzero(np.isnan(values)))
    values = values[~np.isnan(values)] if gaps else values
    if kind == "category" or len(values) == 0:
        return ColumnSummary(name, role, kind, levels=levels, missing=gaps)
    low, high = float(values.min()), float(values.max())
    # A power of two scales exactly, and keeps the squares of huge or tiny units in range.
    exponent = int(np.frexp(max(-low, high))[1])
    scaled = np.ldexp(values, -exponent)
    mean = float(np.ldexp(scaled.mean(), exponent))
    spread = float(np.ldexp(scaled.std(ddof=1), exponent)) if len(values) > 1 else None
    note = "constant" if low == high else ""
    return ColumnSummary(name, role, kind, low, high, mean, spread, missing=gaps, note=note)


def summary_line(
    coded: Coded, source: str, ignored: list[str], group: str | None, weight: str | None
) -> str:
    schema = coded.schema
    gaps = 0
    if schema.keeps_gaps:
        gaps = int((np.isnan(coded.x).any(axis=1) | np.isnan(coded.y).any(axis=1)).sum())
    outputs = [
        f"{output.name} ({len(output.classes)} classes)" if output.classes else output.name
        for output in schema.outputs
    ]
    inputs = [
        f"{part.name} ({count(len(part.levels), 'level')})" if part.levels else part.name
        for part in schema.inputs
    ]
    parts = [
        f"{source}: {count(len(coded.x), 'row')}" + (f", {gaps:,} with gaps" if gaps else ""),
        f"{plural('output', len(outputs))} {listed(outputs)}",
        f"{plural('input', len(inputs))} {listed(inputs, 30)}",
        f"grouped by {group}" if group else "",
        f"weighted by {weight}" if weight else "",
        f"ignored {listed(ignored)}" if ignored else "",
    ]
    return "; ".join(filter(None, parts))


def reading_notices(table: Table, roles: Roles, coded: Coded) -> list[str]:
    notices = list(table.notices)
    for reason in dict.fromkeys(filter(None, roles.ignored.values())):
        names = [table.names[p] for p, other in roles.ignored.items() if other == reason]
        notices.append(f"Ignored {listed(names)} ({reason}).")
    if len(coded.lines) < len(table):
        notices += _left_out(table, roles, coded)
    labelled = _levels_by_name(coded.schema)
    used = [table.columns[position] for position in roles.inputs + roles.outputs]
    measured = [column for column in used if column.name not in labelled]
    notices += dropped_units(measured) + chosen_readings(measured)
    notices += level_notices(coded.schema)
    by_our_choice = [*roles.inputs, *(p for p, reason in roles.ignored.items() if reason)]
    notices += _unread_dates(
        [table.columns[p] for p in by_our_choice if p not in roles.categorical]
    )
    for output, columns in zip(coded.schema.outputs, coded.schema.output_slices(), strict=True):
        # The default search, which keeps gaps, finds wild values by itself and is not swayed.
        if table.origin.is_file and not output.classes and not coded.schema.keeps_gaps:
            notices += _wild_values(output.name, coded.y[:, columns.start], coded)
    return notices


def _unread_dates(columns: Sequence[Column]) -> list[str]:
    notices = []
    for column in columns:
        words = column.stored.words[:50] if column.kind == "text" and not column.stored.kind else []
        if 2 * len(datelike := list(filter(is_datelike, words))) > len(words):
            notices.append(
                f"{column.name} is read as labels, since {quoted(datelike[0])} is no date that "
                "can be read in one way only. If it holds dates, write them like 2026-12-31."
            )
    return notices


def level_notices(schema: Schema) -> list[str]:
    return [text for named in _levels_by_name(schema).items() for text in near_twins(*named)]


def _levels_by_name(schema: Schema) -> dict[str, tuple[str, ...]]:
    levels = {part.name: part.levels for part in schema.inputs if part.levels}
    return levels | {part.name: part.classes for part in schema.outputs if part.classes}


def gap_code_notices(view: View) -> list[str]:
    notices = []
    for index, part in enumerate(view.rows.schema.inputs):
        for code in part.gap_codes:
            if rows := int(np.count_nonzero(view.store.rows.x[view.held(), index] == code)):
                where = f"{part.name} as a gap, in {count(rows, 'row')}"
                notices.append(f"Read {format_number(code)} in {where}.")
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
        if column.stored.words and column.spelling.unit and column.unit != FRACTION
    ]


def chosen_readings(columns: Sequence[Column]) -> list[str]:
    """Of cells that could be read in two ways, where the file does not state which."""
    spelled = [column for column in columns if column.stored.words]
    found = (_chosen_date(c) if c.kind == "date" else _chosen_mark(c) for c in spelled)
    return list(filter(None, found))


def _chosen_mark(column: Column) -> str:
    spelling, notation = column.spelling, column.origin.notation
    if notation.decimal or not spelling.ambiguous_numbers:
        return ""
    has_point = bool(spelling.has_decimal_point(notation))
    mark, other = ("comma", "point") if has_point else ("point", "comma")
    if spelling.thousands(has_point):
        return (
            f"Read the {mark} in {column.name} as a thousands mark, since other cells have a "
            f"decimal {other}. If it is none, add a first line '# decimal: {mark}'."
        )
    if not has_point and not notation.known_decimal and not spelling.numbers.needs:
        return (
            f"Read the comma in {column.name} as a decimal mark, as is usual between semicolons. "
            "If it groups thousands, add a first line '# decimal: point'."
        )
    return ""


def _chosen_date(column: Column) -> str:
    dates, notation = column.spelling.dates, column.origin.notation
    words = [word for word, valid in zip(column.stored.words, dates.valid, strict=True) if valid]
    if notation.day_first is not None or not words:
        return ""
    if all(re.match(_YEAR_AT_EITHER_END, word) for word in words):
        day_first = bool(dates.convention(notation.known_day_first))
        meant = format_date(dates.values(day_first)[dates.valid][0])
        return (
            f"Read {column.name} with the year last, so {quoted(words[0])} is {meant}. If the "
            "year comes first, write all its four digits."
        )
    if dates.ambiguous.any() and not dates.needs:
        first, other = ("day", "month") if notation.known_day_first else ("month", "day")
        return (
            f"Read {column.name} with the {first} first, as the file's other dates have it. If "
            f"not, add a first line '# dates: {other} first'."
        )
    return ""


def lacking(table: Table, roles: Roles, schema: Schema) -> str:
    """The columns whose gaps cost rows."""
    columns = [table.columns[position] for position in roles.needed(schema)]
    names = [
        f"{column.name} ({column.stored.unfit})" if column.stored.unfit else column.name
        for column in columns
        if column.missing().any()
    ]
    if roles.needs_any_output(schema):
        gaps = [table.columns[position].missing() for position in roles.outputs]
        if np.all(gaps, axis=0).any():
            names.append("any output")
    return listed(names)


def _left_out(table: Table, roles: Roles, coded: Coded) -> list[str]:
    rows = np.delete(np.arange(len(table)), np.searchsorted(table.lines, coded.lines))
    weightless = np.zeros(len(rows), bool)
    if roles.weight is not None:
        weightless = table.columns[roles.weight].numbers()[rows] == 0
    columns = lacking(table, roles, coded.schema)
    causes = {f"no value for {columns}": rows[~weightless], "a weight of 0": rows[weightless]}
    return [
        f"Left out {count(len(found), 'row')} of {table.source} with {cause} "
        f"({table.origin.places(found)})."
        for cause, found in causes.items()
        if len(found)
    ]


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
