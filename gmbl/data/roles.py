"""Which columns of a table are inputs, which are outputs, and why the rest are neither."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gmbl.data.column import Column
from gmbl.data.ours import own_columns
from gmbl.data.table import Table
from gmbl.data.text import count, listed, name_key, quoted
from gmbl.errors import GmblError

Key = str | int

WRITTEN_BY_US = "from an earlier prediction"
_MOST_MISSING = 0.3
_INDEX_NAMES = {"", "#", "rownames", "row.names", "unnamed: 0"}


class Roles(NamedTuple):
    """Positions in the table."""

    inputs: list[int]
    outputs: list[int]
    ignored: dict[int, str]  # The reason, where it was our choice and not the user's.
    categorical: set[int]
    group: int | None = None


def choose_roles(
    table: Table,
    format: str | None,
    target: Sequence[Key],
    ignore: Sequence[Key],
    categorical: Sequence[Key],
    group: Key | None,
) -> Roles:
    """The options that name a column overrule the format, which overrules our own choices."""
    targets, categories = {table.index(k) for k in target}, {table.index(k) for k in categorical}
    ignored = dict.fromkeys(map(table.index, ignore), "")
    grouping = None if group is None else table.index(group)
    for position in targets & {*ignored, grouping}:
        raise GmblError(
            f"{table.names[position]} cannot be both a --target and "
            f"{'ignored' if position in ignored else 'the --group'}. Drop one of the options."
        )
    letters = _letters(table, format)
    for position, letter in enumerate(letters):
        if position not in targets and (letter == "-" or (letter == "o" and targets)):
            ignored[position] = ""
    free = [p for p in range(len(table.columns)) if p not in ignored and p != grouping]
    if letters:
        targets = targets or {position for position in free if letters[position] == "o"}
    else:
        ignored |= dict.fromkeys(own_columns(table).intersection(free) - targets, WRITTEN_BY_US)
        free = [position for position in free if position not in ignored]
        targets = targets or _predicted(table, ignored, free)
        targets = targets or {_default_output(table, p, categories) for p in free[-1:]}
        for position in set(free) - targets:
            if reason := reason_to_ignore(table, position, position in categories):
                ignored[position] = reason

    inputs = [position for position in free if position not in targets and position not in ignored]
    if not targets:
        raise GmblError(f"{table.source}: no column is left as the output. Name one with --target.")
    if not inputs:
        why = "".join(f" Ignored {table.names[p]} ({r})." for p, r in ignored.items() if r)
        raise GmblError(
            f"{table.source}: no column is left as an input; it has {listed(table.names)}.{why} "
            "Separate columns by commas, semicolons, tabs or spaces, and choose the inputs "
            "with --format."
        )
    ignored = {position: ignored[position] for position in sorted(ignored) if position != grouping}
    return Roles(inputs, sorted(targets), ignored, categories, grouping)


def _letters(table: Table, format: str | None) -> str:
    given = table.format if format is None else format
    if given is None:
        return ""
    letters = given.replace(" ", "").lower()
    if len(letters) != len(table.columns) or not re.fullmatch("[io-]*o[io-]*", letters):
        origin = "its format comment" if format is None else "--format"
        raise GmblError(
            f"{table.source} has {count(len(table.columns), 'column')}, and {origin} is "
            f"{quoted(given)}. Give one character a column: i for an input, o for an output (at "
            "least one), - to ignore it."
        )
    return letters


def _predicted(table: Table, ignored: dict[int, str], free: list[int]) -> set[int]:
    """A file that ends in our predictions keeps the outputs that they were made for."""
    if ignored.get(len(table.columns) - 1) != WRITTEN_BY_US:
        return set()
    names = set(table.names)
    return {position for position in free if f"{table.names[position]}_pred" in names}


def _default_output(table: Table, position: int, categories: set[int]) -> int:
    column = table.columns[position]
    is_label = _labels_rows(column) or _is_index(table, position)
    if position not in categories and (column.kind == "date" or is_label):
        fault = "holds dates" if column.kind == "date" else "only labels the rows"
        raise GmblError(
            f"{table.source}: the last column, {column.name}, {fault}. Name the output with "
            "--target NAME, or by its number from 1."
        )
    return position


def reason_to_ignore(table: Table, position: int, is_category: bool) -> str:
    """Why the column makes no input, or nothing."""
    column = table.columns[position]
    missing = np.count_nonzero(column.missing())
    if missing > _MOST_MISSING * len(column):
        return f"missing in over {_MOST_MISSING:.0%} of the rows"
    if not is_category and (_is_index(table, position) or _labels_rows(column)):
        return "only labels the rows"
    return ""


def _is_index(table: Table, position: int) -> bool:
    name, column = table.header[position], table.columns[position]
    if not table.has_header or name_key(name) not in _INDEX_NAMES:
        return False
    if name:
        return True
    whole = column.kind == "number" and all(word.isdigit() for word in column.stored.words)
    return position == 0 and (
        whole or (column.kind == "text" and len(column.labels()[1]) == len(column))
    )


def _labels_rows(column: Column) -> bool:
    if column.kind != "text":
        return False
    codes, levels = column.labels()
    return len(levels) > max(20, np.count_nonzero(codes >= 0) / 2)
