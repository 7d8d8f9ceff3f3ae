"""What a user should hear about how a table became a data set."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.coding import Coded
from gmbl.data.column import Column
from gmbl.data.roles import Roles
from gmbl.data.table import Table
from gmbl.data.text import count, listed, quoted

_WILD_GAP = 5  # times the span of the values on its near side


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
