"""From columns of cells to the arrays that the engine sees, and the schema that explains them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.cells import meaning, number_readings
from gmbl.data.roles import Roles
from gmbl.data.schema import Input, Kind, Output, Schema
from gmbl.data.table import CellError, Codes, Column, StrayWordError, Table
from gmbl.data.text import format_number, listed
from gmbl.data.units import unit_in_name
from gmbl.errors import GmblError

MAX_CLASSES = 1_000  # Each takes a column.

Rows = Bools | slice
Levels = tuple[str, ...]


class Coded(NamedTuple):
    schema: Schema
    x: Floats
    y: Floats
    lines: Codes
    groups: Ints | None
    weights: Floats | None

    def map(self, change: Callable[[Any], Any]) -> "Coded":
        """With the same change, such as a choice of rows, made to each array."""
        arrays: list[Any] = [None if array is None else change(array) for array in self[1:]]
        return Coded(self.schema, *arrays)

    def as_given(self) -> "Coded":
        return self._replace(schema=self.schema.as_given())


def blank_schema(table: Table, roles: Roles, keeps_gaps: bool = False) -> Schema:
    """The inputs' names and kinds, before any ranges or levels are known."""

    def kind(position: int) -> Kind:
        found = table.columns[position].kind
        if found == "text" or position in roles.categorical:
            return "category"
        return "date" if found == "date" else "number"

    inputs = tuple(
        Input(table.names[p], kind(p), np.inf, -np.inf, sparse=p in roles.sparse)
        for p in roles.inputs
    )
    schema = Schema(inputs, (), tuple(table.names))
    return schema.as_given() if keeps_gaps else schema


def code_table(
    table: Table,
    roles: Roles,
    schema: Schema,
    *,
    classify: bool = False,
    widen: bool = False,
    new_levels: bool = True,
    advise: bool = False,
) -> Coded:
    """The rows that the schema can use. New classes join the schema, which may have no outputs yet.

    With `widen` the ranges grow to hold the rows. Without `new_levels` an unseen level is -1.
    With `advise`, the error for a stray word names gmbl's options that give a column another role.
    """
    weights = None if roles.weight is None else read_weights(table.columns[roles.weight])
    is_new = not schema.outputs
    if is_new:
        schema = replace(schema, outputs=_new_outputs(table, roles, classify))
    parts = dict[int, Input | Output](zip(roles.inputs, schema.inputs, strict=True))
    if not is_new and len(roles.outputs) == len(schema.outputs):
        parts |= zip(roles.outputs, schema.outputs, strict=True)
    for position, known in parts.items():
        _expect(table.columns[position], known)
    rows = _usable_rows(table, roles, schema, parts, weights)
    inputs, x = [], []
    for position, part in zip(roles.inputs, schema.inputs, strict=True):
        column = table.columns[position]
        if part.kind == "category":
            values, levels = level_indices(column, rows, part.levels, new_levels)
            part = with_levels(part, levels)
        else:
            values = _numbers(column, part.kind == "date", advise)[rows]
            part = widened(part, values, table.source) if widen else part
        inputs.append(part)
        x.append(values)
    outputs, y = _code_outputs(table, roles, schema.outputs, rows, is_new, classify, advise)

    groups = None
    if roles.group is not None:
        groups = np.unique(table.columns[roles.group].labels()[0][rows], return_inverse=True)[1]
    lines = table.lines[rows]
    schema = replace(schema, inputs=tuple(inputs), outputs=outputs)
    coded = Coded(
        with_units(schema, table) if is_new else schema,
        _side_by_side(x, len(lines)),
        _side_by_side(y, len(lines)),
        lines,
        groups,
        None if weights is None else weights[rows].copy(),
    )
    _share_numbers(table, roles.inputs, x, coded.x)
    _share_numbers(table, roles.outputs, y, coded.y)
    return coded


def code_queries(table: Table, positions: Sequence[int | None], schema: Schema) -> Floats:
    """A row for each query: NaN where a value is missing, and -1 for an unseen level."""
    x = np.full((len(table), len(positions)), np.nan)
    for index, (position, part) in enumerate(zip(positions, schema.inputs, strict=True)):
        if position is None:
            continue
        column = table.columns[position]
        _expect(column, part)
        if part.kind == "category":
            x[:, index] = level_indices(column, slice(None), part.levels, grow=False)[0]
            continue
        if part.kind == "number" and not part.unit:
            _refuse_unlikely_units(column, part)
        x[:, index] = without_codes(column.numbers(part.kind == "date"), part)
    return x


def with_units(schema: Schema, table: Table) -> Schema:
    """With the table's unit for each number that has none yet."""

    def unit(part: Input | Output) -> str:
        if part.unit or (position := table.find(part.name)) is None:
            return part.unit
        column = table.columns[position]
        return column.unit if column.kind == "number" else ""

    inputs = [replace(p, unit=unit(p)) if p.kind == "number" else p for p in schema.inputs]
    outputs = [p if p.classes else replace(p, unit=unit(p)) for p in schema.outputs]
    return replace(schema, inputs=tuple(inputs), outputs=tuple(outputs))


def _levels_of(part: Input | Output) -> Levels:
    return part.levels if isinstance(part, Input) else part.classes


def _expect(column: Column, part: Input | Output) -> None:
    if levels := _levels_of(part):
        column.expect_levels(levels)
    elif part.unit:
        column.expect_unit(part.unit)


def _refuse_unlikely_units(column: Column, part: Input) -> None:
    """For an input whose cells showed no unit, so that only its name and its range can tell."""
    if not column.stored.unit and (named := unit_in_name(part.name)):
        column.expect_unit(named)
    if column.unit == "%" and part.low < part.high <= 1.5 and column.spelling.unit:
        column.refuse(
            column.numbers(as_dates=False) > max(2 * part.high, 1),
            f"is far above the data, which reach {part.high:g} and may be fractions. Write it as "
            "the data do, without %.",
        )


def column_faults(table: Table, roles: Roles, classify: bool) -> dict[int, CellError]:
    """The error of each column that `code_table` could not read, and not just of the first."""
    measured = {*roles.inputs, *(() if classify else roles.outputs)} - roles.categorical
    faults = {}
    for position, column in enumerate(table.columns):
        try:
            if position == roles.weight:
                read_weights(column)
            elif position in measured and column.kind != "text":
                _numbers(column, None, advise=True)
        except CellError as error:
            faults[position] = error
    return faults


def without_codes(values: Floats, part: Input) -> Floats:
    """With NaN for the input's gap codes; the same array if it has none."""
    if part.gap_codes and (coded := np.isin(values, part.gap_codes)).any():
        return np.where(coded, np.nan, values)
    return values


def read_weights(column: Column) -> Floats:
    weights = column.numbers(as_dates=False)
    column.refuse(weights < 0, "is a negative weight. Give 1/variance, or 0 to leave the row out.")
    return weights


def _usable_rows(
    table: Table,
    roles: Roles,
    schema: Schema,
    parts: dict[int, Input | Output],
    weights: Floats | None,
) -> Rows:
    def gaps(position: int) -> Bools:
        column, part = table.columns[position], parts.get(position)
        if part and (levels := _levels_of(part)):
            return labels_for(column, levels)[0] < 0
        is_number = isinstance(part, Output) or (part and part.kind != "category")
        return column.lacks_number() if is_number else column.missing()

    unusable = np.zeros(len(table), bool) if weights is None else ~(weights > 0)
    for position in roles.needed(schema):
        unusable |= gaps(position)
    if roles.needs_any_output(schema):
        unusable |= np.all([gaps(position) for position in roles.outputs], axis=0)
    return ~unusable if unusable.any() else slice(None)


def _new_outputs(table: Table, roles: Roles, classify: bool) -> tuple[Output, ...]:
    columns = [table.columns[position] for position in roles.outputs]
    if classify and len(columns) > 1 and all(column.kind != "text" for column in columns):
        return (Output("class", tuple(column.name for column in columns)),)
    return tuple(Output(column.name) for column in columns)


def _code_outputs(
    table: Table,
    roles: Roles,
    known: tuple[Output, ...],
    rows: Rows,
    is_new: bool,
    classify: bool,
    advise: bool,
) -> tuple[tuple[Output, ...], list[Floats]]:
    columns = [table.columns[position] for position in roles.outputs]
    if len(columns) != len(known):
        return known, _given_class_columns(columns, rows)
    outputs, y = [], list[Floats]()
    for position, column, output in zip(roles.outputs, columns, known, strict=True):
        is_label = classify or column.kind == "text" or position in roles.categorical
        if is_label if is_new else output.classes:
            indices, classes = _classes_of(column, rows, output.classes)
            output = replace(output, classes=classes)
            y.extend(class_columns(indices, output.width).T)
        else:
            y.append(_numbers(column, None, advise)[rows])
        outputs.append(output)
    return tuple(outputs), y


def _classes_of(column: Column, rows: Rows, known: Levels) -> tuple[Floats, Levels]:
    sample = column.stored.values[
        :100_000
    ]  # For a measurement, spare the spelling of every number.
    if len(np.unique(sample)) <= 10 * MAX_CLASSES:
        indices, classes = level_indices(column, rows, known, grow=True)
        if len(classes) <= MAX_CLASSES:
            return indices, classes
    raise GmblError(
        f"{column.origin.source}, column {column.number} ({column.name}): the output has more "
        f"classes than the limit of {MAX_CLASSES:,}. Merge some, or name another with --target."
    )


def class_columns(indices: Floats, width: int) -> Any:
    """A 0/1 column for each class. A row whose index is NaN has that in all."""
    block, gaps = indices[:, None] == np.arange(width), np.isnan(indices)
    return np.where(gaps[:, None], np.nan, block) if gaps.any() else block


def class_indices(block: Floats) -> Floats:
    """The reverse of `class_columns`."""
    return np.where(np.isnan(block[:, 0]), np.nan, block.argmax(axis=1))


def _given_class_columns(columns: list[Column], rows: Rows) -> list[Floats]:
    y = [column.numbers()[rows] for column in columns]
    wrong = (sum(y) != 1) | np.any([(values != 0) & (values != 1) for values in y], axis=0)
    if wrong.any():
        row = np.arange(len(columns[0]))[rows][wrong.argmax()]
        raise GmblError(
            f"{columns[0].origin.where(row)}: with --classify, one of "
            f"{listed([column.name for column in columns])} must be 1 and the others 0. "
            "Correct the row, or give a single output of labels."
        )
    return y


def _numbers(column: Column, as_dates: bool | None, advise: bool) -> Floats:
    try:
        return column.numbers(as_dates)
    except StrayWordError as error:
        if advise:
            error.args = (
                f"{error} If the column holds no measurements, use --categorical {column.number} "
                f"or --ignore {column.number}.",
            )
        raise


def with_levels(part: Input, levels: Levels) -> Input:
    return replace(part, levels=levels, low=0.0, high=max(len(levels) - 1.0, 0.0))


def widened(part: Input, values: Floats, source: str) -> Input:
    """With a range that holds these values too."""
    low = float(np.fmin.reduce(values, initial=part.low))
    high = float(np.fmax.reduce(values, initial=part.high))
    if low > high:
        return replace(part, low=0.0, high=0.0)
    if high - low == np.inf:
        raise GmblError(
            f"{source}: the range of {part.name}, {low:g} to {high:g}, is too wide "
            "to compute with. Use larger units, or empty the cells that stand for unknown values."
        )
    return part if (low, high) == (part.low, part.high) else replace(part, low=low, high=high)


def _share_numbers(
    table: Table, positions: list[int], columns: list[Floats], matrix: Floats
) -> None:
    """Where a column went into the matrix as it was, let it look there, and free its own array."""
    for position, values, view in zip(positions, columns, matrix.T, strict=False):
        column = table.columns[position]
        if np.shares_memory(values, column.stored.values):
            column.stored = column.stored._replace(values=view)


def _side_by_side(columns: list[Floats], length: int) -> Floats:
    """As `np.column_stack`, in blocks that stay in the processor's cache."""
    matrix = np.empty((length, len(columns)))
    for start in range(0, length if columns else 0, 4096):
        block = slice(start, start + 4096)
        matrix[block] = np.array([column[block] for column in columns]).T
    return matrix


def labels_for(column: Column, known: Levels) -> tuple[Codes, list[str]]:
    """A few cells may all be numbers although the known levels are text, such as 1.1 and 1.10."""
    return column.labels(verbatim=column.kind == "number" and are_words(known))


def are_words(levels: Levels) -> bool:
    return any(level != format_number(number_readings(level)[0]) for level in levels)


def level_indices(column: Column, rows: Rows, known: Levels, grow: bool) -> tuple[Floats, Levels]:
    """Each row's index into the known levels, which with `grow` the new ones follow."""
    codes, labels = labels_for(column, known)
    codes = codes[rows] if known else np.where(column.missing(), -1, codes)[rows]
    indices, levels = match_levels(codes, labels, known, grow)
    return indices[codes], levels


def match_levels(
    codes: Codes | Ints, labels: Sequence[str], known: Levels, grow: bool
) -> tuple[Floats, Levels]:
    """For each label that `codes` point to, its index among the levels; and the levels.

    A label matches a level of the same `meaning`, however each source spells it.
    One more index follows, which is NaN and serves the code -1.
    """
    index = {level: number for number, level in enumerate(known)}
    by_meaning = None
    indices = np.full(len(labels) + 1, np.nan)
    for code in np.flatnonzero(np.bincount(codes + 1, minlength=1)[1:]).tolist():
        label = labels[code]
        if known and label not in index and (meant := meaning(label)) is not None:
            by_meaning = by_meaning or {meaning(level): level for level in known}
            label = by_meaning.get(meant, label)
        indices[code] = index.setdefault(label, len(index)) if grow else index.get(label, -1)
    return indices, tuple(index)
