"""What a user should hear about how a table became a data set."""

import unicodedata

import numpy as np

from gmbl.data.coding import Coded
from gmbl.data.roles import Roles
from gmbl.data.table import Table
from gmbl.data.text import count, listed, quoted
from gmbl.errors import GmblError

_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "mean", "average"}


def reading_notices(table: Table, roles: Roles, coded: Coded) -> list[str]:
    notices = list(table.notices)
    for reason in dict.fromkeys(filter(None, roles.ignored.values())):
        names = [table.names[p] for p, other in roles.ignored.items() if other == reason]
        notices.append(f"Ignored {listed(names)}: {reason}.")
    if len(coded.lines) < len(table):
        notices.append(_left_out(table, roles, coded))
    for position, part in zip(roles.inputs, coded.schema.inputs, strict=True):
        if part.kind == "number" and (unit := table.columns[position].spelling.unit):
            notices.append(f"Read {part.name} as numbers, without the {quoted(unit)}.")
        notices += _near_twins(part.name, part.levels)
    for output in coded.schema.outputs:
        notices += _near_twins(output.name, output.classes)
    return notices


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


def _near_twins(name: str, levels: tuple[str, ...]) -> list[str]:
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


def refuse_totals(table: Table) -> None:
    """A last row that is labelled as a total, and is one, would pass for an outlier."""
    last = len(table) - 1
    labels = [column.stored.text(last) for column in table.columns[:3]] if last >= 2 else []
    label = next((text for text in labels if text.lower().rstrip(":") in _TOTALS), None)
    if label is None:
        return
    for column in table.columns:
        values = column.stored.spread(column.spelling.numbers.values(table.dialect.decimal == "."))
        above = values[:last][np.isfinite(values[:last])]
        if len(set(above[:100].tolist())) < 2:
            continue
        is_mean = label.lower().rstrip(":") in ("mean", "average")
        is_once = all(
            other.stored.word_counts()[other.stored.words.index(label)] == 1
            for other in table.columns[:3]
            if label in other.stored.words
        )
        if is_once and np.isclose(values[last], above.mean() if is_mean else above.sum(), 1e-3, 0):
            raise GmblError(
                f"{table.origin.where(last)}: the row {quoted(label)} sums up the rows above it, "
                "and is no measurement. Delete it."
            )
