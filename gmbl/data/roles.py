"""Which columns of a table are inputs, which are outputs, and why the rest are neither.

A new table gets its roles from the options, its format comment and our own choices, in that order.
Under a schema the roles are given, and its columns are found by name, or else by position.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gmbl.data.schema import Schema
from gmbl.data.table import HIDDEN, CellError, Column, Table
from gmbl.data.text import count, listed, name_key, quoted
from gmbl.errors import GmblError

Key = str | int

WRITTEN_BY_US = "from an earlier prediction"
_ROW_LABELS = "only labels the rows"
_FEW_LEVELS, _MANY_LEVELS = 20, 1_000
_MOST_MISSING = 0.3
SPARSE = f"missing in over {_MOST_MISSING:.0%} of the rows"
_INDEX_NAMES = {"", "#", "rownames", "row.names", "unnamed: 0"}
_BESIDE_PREDICTION = ("_low", "_high", "_mean_low", "_mean_high", "_noise", "_base")
_STATUSES = {"ok", "missing", "outside", "unseen"}
_FEWEST_TO_COMPARE = 10


class Roles(NamedTuple):
    """Positions in the table."""

    inputs: list[int]
    outputs: list[int]
    ignored: dict[int, str]  # The reason, where it was our choice and not the user's.
    categorical: set[int]
    group: int | None = None
    weight: int | None = None
    sparse: frozenset[int] = frozenset()  # Inputs that count only where gaps are kept.

    def needed(self, schema: Schema) -> list[int]:
        """The columns in which a row must have a value."""
        needed = {position for position in (self.group, self.weight) if position is not None}
        if not schema.keeps_gaps:
            needed.update(self.inputs)
        if not self.needs_any_output(schema):
            needed.update(self.outputs)
        return sorted(needed)

    def needs_any_output(self, schema: Schema) -> bool:
        """Whether one of several will do. The 0/1 columns of classes are a single output."""
        is_one_each = len(schema.outputs) == len(self.outputs)
        return schema.keeps_output_gaps and is_one_each and len(self.outputs) > 1


def choose_roles(
    table: Table,
    format: str | None,
    target: Sequence[Key],
    ignore: Sequence[Key],
    categorical: Sequence[Key],
    group: Key | None,
    weight: Key | None = None,
) -> Roles:
    """The options that name a column overrule the format, which overrules our own choices.

    There are no inputs only if some columns are sparse.
    """
    targets, categories = {table.index(k) for k in target}, {table.index(k) for k in categorical}
    ignored = dict.fromkeys(map(table.index, ignore), "")
    grouping, weighting = _aside(table, group, weight)
    others = {weighting: "the --weight", grouping: "the --group"} | dict.fromkeys(
        ignored, "ignored"
    )
    for position in targets.intersection(others):
        raise GmblError(
            f"{table.names[position]} cannot be both a --target and {others[position]}. "
            "Drop one of the options."
        )
    aside = (grouping, weighting)
    letters = _letters(table, format)
    for position, letter in enumerate(letters):
        if position not in targets and (letter == "-" or (letter == "o" and targets)):
            ignored[position] = ""
    free = [p for p in range(len(table.columns)) if p not in ignored and p not in aside]
    if letters:
        targets = targets or {position for position in free if letters[position] == "o"}
    else:
        ignored |= dict.fromkeys(own_columns(table).intersection(free) - targets, WRITTEN_BY_US)
        free = [position for position in free if position not in ignored]
        targets = targets or _predicted(table, ignored, free)
        beside = {position for position in free if _is_beside_table(table, position)} - targets
        ignored |= dict.fromkeys(beside, "no name and few values")
        hidden = {p for p in free if table.columns[p].stored.unfit == HIDDEN} - targets
        ignored |= dict.fromkeys(hidden - categories, HIDDEN)
        free = [position for position in free if position not in ignored]
        shown = [position for position in free if position not in hidden]
        targets = targets or {_default_output(table, p, categories) for p in shown[-1:]}
        for position in set(free) - targets:
            if reason := reason_to_ignore(table, position, position in categories):
                ignored[position] = reason

    inputs = [position for position in free if position not in targets and position not in ignored]
    if not targets:
        raise GmblError(f"{table.source}: no column is left as the output. Name one with --target.")
    ignored = {position: ignored[position] for position in sorted(ignored) if position not in aside}
    roles = Roles(inputs, sorted(targets), ignored, categories, grouping, weighting)
    if not inputs and SPARSE not in ignored.values():
        raise no_inputs(table, roles)
    return roles


def no_inputs(table: Table, roles: Roles) -> GmblError:
    why = "".join(f" Ignored {table.names[p]} ({r})." for p, r in roles.ignored.items() if r)
    return GmblError(
        f"{table.source}: no column is left as an input; it has {listed(table.names)}.{why} "
        "Separate columns by commas, semicolons, tabs or spaces, and choose the inputs "
        "with --format."
    )


def with_sparse_inputs(table: Table, roles: Roles) -> Roles:
    """The roles where gaps are kept: a sparse column is an input, if it can be read as one.

    So is a file's column of groups, which a query may then name.
    """
    ignored = {
        position: _reason_against_sparse(table, position, position in roles.categorical)
        for position, reason in roles.ignored.items()
        if reason == SPARSE
    }
    sparse = frozenset(position for position, reason in ignored.items() if not reason)
    ignored = {p: reason for p, reason in (roles.ignored | ignored).items() if p not in sparse}
    if roles.group is not None and table.origin.is_file:
        sparse |= {roles.group}
        roles = roles._replace(categorical=roles.categorical | {roles.group})
    return roles._replace(inputs=sorted({*roles.inputs, *sparse}), ignored=ignored, sparse=sparse)


def _reason_against_sparse(table: Table, position: int, is_category: bool) -> str:
    column = table.columns[position]
    if column.missing().all():
        return "no values"
    if not is_category and (_is_index(table, position) or _labels_rows(column)):
        return _ROW_LABELS
    if is_category or column.kind == "text":
        return ""
    try:
        column.numbers()
    except CellError as error:
        return error.brief
    return ""


def _aside(table: Table, group: Key | None, weight: Key | None) -> tuple[int | None, int | None]:
    """The positions of the groups and of the weights."""
    keys = table.group if group is None else group, table.weight if weight is None else weight
    first, second = (None if key is None else table.index(key) for key in keys)
    return first, second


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
    if position not in categories and (fault := _reason_against_output(table, position)):
        raise GmblError(
            f"{table.source}: the last column, {table.names[position]}, {fault}. Name the output "
            "with --target NAME, or by its number from 1."
        )
    return position


def _reason_against_output(table: Table, position: int) -> str:
    column = table.columns[position]
    if column.kind == "date":
        return "holds dates"
    if _labels_rows(column) or _is_index(table, position):
        return _ROW_LABELS
    if column.kind == "text" and len(column) >= _FEWEST_TO_COMPARE:
        codes, levels = column.labels()
        filled = np.count_nonzero(codes >= 0)
        if len(levels) == 1 or len(levels) == filled < len(column) / 2:
            return "holds remarks, or a single class"
    return column.stored.unfit


def reason_to_ignore(table: Table, position: int, is_category: bool) -> str:
    """Why the column makes no input, or nothing."""
    column = table.columns[position]
    if column.stored.unfit and not is_category:
        return column.stored.unfit
    missing = np.count_nonzero(column.missing())
    if missing > _MOST_MISSING * len(column):
        return SPARSE
    if not is_category and (_is_index(table, position) or _labels_rows(column)):
        return _ROW_LABELS
    return ""


def _is_beside_table(table: Table, position: int) -> bool:
    """Whether this is where a spreadsheet has its margins, remarks or side calculations."""
    is_unnamed = table.has_header and not table.header[position]
    return is_unnamed and 2 * int(np.count_nonzero(table.columns[position].missing())) > len(table)


def _is_index(table: Table, position: int) -> bool:
    """Named as pandas or R name one. Its values must bear that out: all differ, or they count."""
    name, column = table.header[position], table.columns[position]
    if not table.has_header or name_key(name) not in _INDEX_NAMES or (position and not name):
        return False
    if column.kind == "text":
        return len(column.labels()[1]) == len(column)
    if column.kind != "number" or not all(word.isdigit() for word in column.stored.words):
        return False
    values = column.numbers()
    counts = 2 * np.count_nonzero(np.diff(values) == 1) >= len(values)  # Tables may be joined.
    return not (values % 1).any() and bool(counts or len(np.unique(values)) == len(values))


def _labels_rows(column: Column) -> bool:
    """Whether a new row would seldom have a label that is known, as with names or free text."""
    if column.kind != "text":
        return False
    codes, levels = column.labels()
    counts = np.bincount(codes[codes >= 0], minlength=len(levels))
    rows, unique = counts.sum(), np.flatnonzero(counts == 1)
    if len(levels) <= _FEW_LEVELS:
        return False
    phrases = sum(levels[index].count(" ") >= 3 for index in unique[:1000].tolist())
    if len(unique) > 0.8 * len(levels) and 2 * phrases > len(unique[:1000]):
        return True
    # Among thousands of levels, such as postcodes, many rare ones still leave much to learn from.
    return bool(2 * (len(unique) if len(levels) > _MANY_LEVELS else len(levels)) > rows)


def own_columns(table: Table, outputs: Collection[str] = ()) -> set[int]:
    """The columns that a prediction of ours added. Their names suggest it, and their values agree.

    Y_pred is one only if Y is in the table or among `outputs`; the others follow a Y_pred.
    """
    keys = [name.casefold() for name in table.names]
    predicted = {*keys, *(name.casefold() for name in outputs)}
    found = set()
    for prediction, key in enumerate(keys):
        if not key.endswith("_pred"):
            continue
        output, column = key.removesuffix("_pred"), table.columns[prediction]
        names = {output + suffix for suffix in _BESIDE_PREDICTION}
        later = range(prediction + 1, len(keys))
        starts = f"d{output}/d", f"{output}_by_"
        beside = {p for p in later if keys[p] in names or keys[p].startswith(starts)}
        beside |= {p for p in later if keys[p] == "status" and _is_our_status(table.columns[p])}
        shares = {p for p in later if keys[p].startswith("p_")}
        classes = column.labels()[1] if shares else []
        # A pressure p_in is no probability, unless something was predicted to be "in".
        if any(keys[p].endswith(f"_{name.casefold()}") for p in shares for name in classes[:1]):
            beside |= shares
        # With its interval beside it, a prediction is ours however far it missed.
        actual = table.columns[keys.index(output)] if output in keys else None
        if len(beside) > 1 or actual is None or _may_predict(column, actual):
            found |= beside | {prediction} if output in predicted else beside
    return found


def _may_predict(guesses: Column, actual: Column) -> bool:
    """Whether they are of the same classes, or miss by little more than the actual values vary.

    So `n_pred`, a count of predators, is no prediction of the count of prey `n`.
    """
    both = ~guesses.missing() & ~actual.missing()
    if np.count_nonzero(both) < _FEWEST_TO_COMPARE:
        return True
    if "text" in (guesses.kind, actual.kind):
        return not set(guesses.labels()[1]).isdisjoint(actual.labels()[1])
    try:
        predicted, y = guesses.numbers()[both], actual.numbers()[both]
    except CellError:
        return True
    with np.errstate(over="ignore"):
        spread = np.abs(y - y.mean()).mean()
        return bool(np.median(np.abs(predicted - y)) <= 1.5 * spread + 0.1 * np.abs(y).mean())


def _is_our_status(column: Column) -> bool:
    levels = column.labels()[1]
    return 2 * len(_STATUSES.intersection(levels)) > len(levels)


def all_names(schema: Schema) -> list[str]:
    """The columns of the data, in their order there."""
    return list(schema.columns) or [part.name for part in schema.inputs + schema.outputs]


def match_inputs(
    table: Table, schema: Schema, used: Sequence[bool] | None, whole_rows: bool = False
) -> list[int | None]:
    """Each input's position among the queries' columns. A sparse or unused one may be absent.

    With `whole_rows`, unnamed columns may also be all those of the data.
    """
    inputs, everything = [part.name for part in schema.inputs], all_names(schema)
    positions = _by_name(table, inputs)
    is_unnamed = everything == [f"x{number}" for number in range(1, len(everything) + 1)]
    if table.has_header and not (is_unnamed and all(p is None for p in positions)):
        for index, position in enumerate(positions):
            if (
                position is None
                and not schema.inputs[index].sparse
                and (used is None or used[index])
            ):
                raise _absent(table, inputs[index])
        return positions
    width = len(table.columns)
    required = schema.required_inputs() or inputs
    forms = [required, inputs]
    if whole_rows:
        outputs = {output.name for output in schema.outputs}
        forms += [everything, [name for name in everything if name not in outputs]]
        if width == len(everything) + 1 and table.columns[-1].kind == "empty":
            width -= 1
    where = table.origin.where(0) if len(table) and table.origin.is_file else table.source
    saved = [part.name for part in schema.without(schema.blank_inputs(used)).inputs]
    if len(saved) == len(required) == width and saved != required:
        raise GmblError(
            f"{where}: the values could be {listed(saved)} or {listed(required)}. Name them, as "
            f"in {saved[0]}=..., or in a header."
        )
    for names in (*forms, saved):
        if len(names) == width:
            places = {name: position for position, name in enumerate(names)}
            return [places.get(name) for name in inputs]
    choices = [f"{count(len(required), 'value')} in a row ({listed(required)})"]
    if required != inputs:
        choices.append(f"{len(inputs)} ({listed(inputs)})")
    if saved not in (inputs, required):
        choices.append(f"the {len(saved)} that are used ({listed(saved)})")
    if whole_rows:
        choices.append(f"all {len(everything)} columns of the data")
    raise GmblError(f"{where}: expected {', or '.join(choices)}, but found {width}.")


def match_roles(
    table: Table, schema: Schema, group: Key | None = None, weight: Key | None = None
) -> tuple[Table, Roles, Schema]:
    """The roles that the schema gives the table, whose columns take its names if they have none.

    The schema comes back less any sparse inputs that the table lacks.
    """
    table = with_names(table, schema)
    found = zip(schema.inputs, _by_name(table, [part.name for part in schema.inputs]), strict=True)
    schema = replace(schema, inputs=tuple(i for i, p in found if p is not None or not i.sparse))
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
    aside = _aside(table, group, weight)
    rest = sorted(set(range(len(table.columns))) - {*positions, *aside})
    inputs, outputs = positions[: len(schema.inputs)], positions[len(schema.inputs) :]
    return table, Roles(inputs, outputs, dict.fromkeys(rest, ""), set(), *aside), schema


def with_names(table: Table, schema: Schema) -> Table:
    if table.has_header:
        return table
    everything = all_names(schema)
    outputs = {output.name for output in schema.outputs}
    forms = ({*schema.required_inputs(), *outputs}, {p.name for p in schema.inputs} | outputs)
    for names in (everything, *([name for name in everything if name in form] for form in forms)):
        if len(names) == len(table.columns):
            stored = [column.stored for column in table.columns]
            return Table(
                names, stored, table.origin, table.dialect, notices=table.notices, sheet=table.sheet
            )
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
