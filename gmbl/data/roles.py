"""Which columns of a table are inputs, which are outputs, and why the rest are neither.

A new table gets its roles from the options, its format comment and our own choices, in that order.
Under a schema the roles are given, and its columns are found by name, or else by position.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from gmbl.data.schema import Schema
from gmbl.data.table import Column, Table
from gmbl.data.text import count, listed, name_key, quoted
from gmbl.errors import GmblError

Key = str | int

WRITTEN_BY_US = "from an earlier prediction"
_MOST_MISSING = 0.3
_INDEX_NAMES = {"", "#", "rownames", "row.names", "unnamed: 0"}
_BESIDE_PREDICTION = ("_low", "_high", "_mean_low", "_mean_high", "_noise")
_SUMS = {"total", "totals", "grand total", "sum", "summe", "gesamt"}
_MEANS = {"mean", "average", "mittelwert"}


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


def own_columns(table: Table, outputs: Collection[str] = ()) -> set[int]:
    """The columns that a prediction of ours added.

    Y_pred is one only if Y is in the table or among `outputs`; the others follow a Y_pred.
    """
    keys = [name.casefold() for name in table.names]
    predicted = {*keys, *(name.casefold() for name in outputs)}
    found = set()
    for prediction, key in enumerate(keys):
        if not key.endswith("_pred"):
            continue
        output = key.removesuffix("_pred")
        if output in predicted:
            found.add(prediction)
        names = {output + suffix for suffix in _BESIDE_PREDICTION} | {"status"}
        later = range(prediction + 1, len(keys))
        found |= {p for p in later if keys[p] in names or keys[p].startswith(f"d{output}/d")}
        shares = {p for p in later if keys[p].startswith("p_")}
        classes = table.columns[prediction].labels()[1] if shares else []
        # A pressure p_in is no probability, unless something was predicted to be "in".
        if any(keys[p].endswith(f"_{name.casefold()}") for p in shares for name in classes[:1]):
            found |= shares
    return found


def all_names(schema: Schema) -> list[str]:
    """The columns of the data, in their order there."""
    return list(schema.columns) or [part.name for part in schema.inputs + schema.outputs]


def match_inputs(
    table: Table, schema: Schema, used: Sequence[bool] | None, whole_rows: bool = False
) -> list[int | None]:
    """Each input's position among the queries' columns. One that is not `used` may be absent.

    With `whole_rows`, unnamed columns may also be all those of the data.
    """
    inputs, everything = [part.name for part in schema.inputs], all_names(schema)
    positions = _by_name(table, inputs)
    is_unnamed = everything == [f"x{number}" for number in range(1, len(everything) + 1)]
    if table.has_header and not (is_unnamed and all(p is None for p in positions)):
        for index, position in enumerate(positions):
            if position is None and (used is None or used[index]):
                raise _absent(table, inputs[index])
        return positions
    width = len(table.columns)
    forms = [inputs]
    if whole_rows:
        outputs = {output.name for output in schema.outputs}
        forms += [everything, [name for name in everything if name not in outputs]]
        if width == len(everything) + 1 and table.columns[-1].kind == "empty":
            width -= 1
    for names in forms:
        if len(names) == width:
            return [names.index(name) for name in inputs]
    where = table.origin.where(0) if len(table) and table.origin.is_file else table.source
    raise GmblError(
        f"{where}: expected {count(len(inputs), 'value')} in a row ({listed(inputs)})"
        + f", or all {len(everything)} columns of the data" * whole_rows
        + f", but found {width}."
    )


def match_roles(table: Table, schema: Schema, group: Key | None) -> tuple[Table, Roles]:
    """The roles that the schema gives the table, whose columns take its names if they have none."""
    table = with_names(table, schema)
    names = [part.name for part in schema.inputs]
    for output in schema.outputs:
        is_spread = output.classes and table.find(output.name) is None
        is_spread = is_spread and None not in _by_name(table, output.classes)
        names += output.classes if is_spread else [output.name]
    positions = []
    for name, position in zip(names, _by_name(table, names), strict=True):
        if position is None:
            raise _absent(table, name)
        positions.append(position)
    grouping = None if group is None else table.index(group)
    rest = sorted(set(range(len(table.columns))) - {*positions, grouping})
    inputs, outputs = positions[: len(schema.inputs)], positions[len(schema.inputs) :]
    return table, Roles(inputs, outputs, dict.fromkeys(rest, ""), set(), grouping)


def with_names(table: Table, schema: Schema) -> Table:
    if table.has_header:
        return table
    everything = all_names(schema)
    needed = {part.name for part in schema.inputs + schema.outputs}
    for names in (everything, [name for name in everything if name in needed]):
        if len(names) == len(table.columns):
            stored = [column.stored for column in table.columns]
            return Table(names, stored, table.origin, table.dialect, notices=table.notices)
    raise GmblError(
        f"{table.source} has {count(len(table.columns), 'column')} and no header, but the model "
        f"is for {len(everything)}: {listed(everything)}. Give a file with those columns."
    )


def _by_name(table: Table, names: Sequence[str]) -> list[int | None]:
    """Where T and t are both wanted, neither stands in for the other."""
    exact = {name: position for position, name in enumerate(table.names)}
    taken = {exact[name] for name in names if name in exact}
    loose = {name: table.find(name) for name in names if name not in exact}
    return [
        exact.get(name, None if loose.get(name) in taken else loose.get(name)) for name in names
    ]


def _absent(table: Table, name: str) -> GmblError:
    return GmblError(
        f"{table.source} has no column {name}, which the model needs. Its columns are "
        f"{listed(table.names)}. Add or rename the column."
    )


def refuse_totals(table: Table) -> None:
    """Raise if the last row is labelled as a sum or a mean of the others, and is one."""
    last = len(table) - 1
    for column in table.columns[:3] if last >= 2 else []:
        label, words = column.stored.text(last), column.stored.words
        key = label.lower().rstrip(":")
        is_label = key in _SUMS | _MEANS and column.stored.word_counts()[words.index(label)] == 1
        if is_label and _sums_up(table, key in _MEANS):
            raise GmblError(
                f"{table.origin.where(last)}: the row {quoted(label)} sums up the rows above it, "
                "and is no measurement. Delete it."
            )


def _sums_up(table: Table, is_mean: bool) -> bool:
    agrees = []
    for column in table.columns:
        values = column.stored.fill(column.spelling.numbers.values(table.dialect.decimal == "."))
        above = values[:-1][np.isfinite(values[:-1])]
        if len(above) and np.isfinite(values[-1]):
            with np.errstate(all="ignore"):
                agrees.append(
                    np.isclose(values[-1], above.mean() if is_mean else above.sum(), 1e-3, 0)
                )
    # A level called "average" may well be near the mean in one column.
    return len(agrees) > 1 and all(agrees) if is_mean else any(agrees)
