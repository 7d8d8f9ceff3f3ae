"""Tables from Python objects: arrays, lists of rows, dicts and DataFrames."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.cells import Notation
from gmbl.data.coding import class_indices
from gmbl.data.roles import Key, Roles, match_inputs
from gmbl.data.schema import Schema
from gmbl.data.table import MAX_COLUMNS, Column, Origin, Stored, Table
from gmbl.data.text import count, find_name, listed, tidy
from gmbl.data.typed import as_array, is_category, store
from gmbl.errors import GmblError


def split_columns(data: Any, what: str, width: int | None) -> tuple[list[str], list[Stored]]:
    """Names, empty if there are none, and cells. A flat list is one row if `width` is over 1."""
    if hasattr(data, "column_names"):  # pyarrow
        names, columns = list(data.column_names), list(data.columns)
    elif hasattr(data, "collect"):
        raise GmblError(f"{what} is a lazy frame. Call its collect() first.")
    elif hasattr(data, "columns"):
        labels = list(data.columns)
        names = [str(label) for label in labels] if labels != list(range(len(labels))) else []
        by_position = hasattr(data, "iloc")
        columns = [data.iloc[:, j] if by_position else data[c] for j, c in enumerate(labels)]
    elif hasattr(data, "iloc"):  # A pandas Series is a row or a column.
        if width is not None and width > 1:
            return split_columns(data.to_frame().T.infer_objects(), what, width)
        names, columns = [data.name] if isinstance(data.name, str) else [], [data]
    elif is_category(data):
        names, columns = [getattr(data, "name", "")], [data]
    elif getattr(getattr(data, "dtype", None), "names", None):
        names, columns = list(data.dtype.names), [data[name] for name in data.dtype.names]
    elif isinstance(data, Mapping):
        names, columns = [str(name) for name in data], list(data.values())
    elif isinstance(data, Sequence) and data and all(isinstance(row, Mapping) for row in data):
        keys = list({key: None for row in data for key in row})
        names, columns = [str(key) for key in keys], [[row.get(k) for row in data] for k in keys]
    else:
        names, columns = [], list(_matrix(data, what, width).T)
    if len(columns) > MAX_COLUMNS:
        raise GmblError(f"{what} has {len(columns):,} columns, and the limit is {MAX_COLUMNS:,}.")
    return [tidy(name) for name in names] or [""] * len(columns), [store(c, what) for c in columns]


def make_table(what: str, names: Sequence[str], columns: Sequence[Stored]) -> Table:
    lengths = sorted({len(column.values) for column in columns})
    if len(lengths) > 1:
        raise GmblError(
            f"The columns of {what} must be of one length, but have {lengths[0]:,} and "
            f"{lengths[-1]:,} rows."
        )
    rows = np.arange(1, sum(lengths) + 1, dtype=np.int32)
    return Table(names, columns, Origin(what, rows, Notation(), is_file=False, noun="row"))


def _matrix(data: Any, what: str, width: int | None) -> Any:
    matrix = as_array(data)
    if matrix.ndim > 2:
        raise GmblError(f"{what} must have rows and columns, but its shape is {matrix.shape}.")
    if matrix.ndim == 2:
        return matrix
    if matrix.size == 0:
        return np.empty((0, width or 1))
    return matrix.reshape((1, -1) if width is not None and width > 1 else (-1, 1))


def new_examples(
    x: Any,
    y: Any,
    input_names: Sequence[str] | None,
    output_names: Sequence[str] | None,
    categorical: Sequence[Key],
    groups: Any,
    weights: Any,
) -> tuple[Table, Roles]:
    if input_names is None and isinstance(x, list | tuple) and not x:
        raise GmblError("x is empty, so its columns are unknown. Give input_names too.")
    input_names, inputs = _named_columns(x, "x", input_names)
    output_names, outputs = _named_columns(y, "y", output_names)
    if not any(output_names):
        output_names = ["y"] if len(outputs) == 1 else [f"y{j + 1}" for j in range(len(outputs))]
    table, roles = _side_by_side([*input_names, *output_names], inputs, outputs)
    extras = {
        name: _one_for_each(cells, name, len(table))
        for name, cells in (("groups", groups), ("weights", weights))
        if cells is not None
    }
    if extras:
        places = {name: place for place, name in enumerate(extras, len(table.columns))}
        table = make_table(
            table.source, [*table.header, *extras], [*inputs, *outputs, *extras.values()]
        )
        roles = roles._replace(group=places.get("groups"), weight=places.get("weights"))
    return table, roles._replace(categorical={table.index(key) for key in categorical})


def queries_table(schema: Schema, x: Any, what: str) -> Table:
    """Rows of inputs. A flat list is one row, unless a single input is all that a row needs."""
    return make_table(what, *split_columns(x, what, len(schema.required_inputs() or schema.inputs)))


def weights_column(weights: Any, rows: int) -> Column:
    """One number stands for every row."""
    cells = _one_for_each([weights] * rows if np.ndim(weights) == 0 else weights, "weights", rows)
    return make_table("weights", ["weights"], [cells]).columns[0]


def _one_for_each(data: Any, what: str, rows: int) -> Stored:
    cells = _named_columns(data, what, [what])[1][0]
    if len(cells.values) != rows:
        raise GmblError(
            f"x has {count(rows, 'row')}, but {what} has {len(cells.values):,}. Give one for each."
        )
    return cells


def examples_for(
    schema: Schema, x: Any, y: Any, names: Sequence[str], blank: Collection[str] = ()
) -> tuple[Table, Roles]:
    """More rows for a data set, as the inputs with these `names`, which it need not all have.

    A `blank` input is 0, whatever is given.
    """
    given = queries_table(schema, x, "x")
    own = [part.name for part in schema.inputs]
    places = {name: place for place, name in enumerate(given.header)}
    needed = [name not in blank for name in own]
    found = places | dict(zip(own, match_inputs(given, schema, needed), strict=True))
    inputs = [
        Stored(np.full(len(given), 0.0 if name in blank else np.nan))
        if name in blank or (place := found.get(name)) is None
        else given.columns[place].stored
        for name in names
    ]
    wanted = [output.name for output in schema.outputs]
    typed, outputs = split_columns(y, "y", len(wanted))
    if len(outputs) != len(wanted):
        raise GmblError(
            f"y must have {count(len(wanted), 'output')} ({listed(wanted)}), "
            f"but has {len(outputs)}."
        )
    if any(typed) and len(wanted) > 1:
        order = [find_name(typed, name) for name in wanted]
        if None in order:
            raise GmblError(f"y must have the columns {listed(wanted)}, but has {listed(typed)}.")
        outputs = [outputs[position] for position in order if position is not None]
    return _side_by_side([*names, *wanted], inputs, outputs)


def decode(schema: Schema, x: Floats, y: Floats, source: str) -> Table:
    """A data set's arrays as a table again, with labels in place of their indices."""
    columns = [
        _labelled(values, part.levels)
        if part.kind == "category"
        else Stored(values, kind="date" if part.kind == "date" else None)
        for part, values in zip(schema.inputs, x.T, strict=True)
    ]
    for output, block in zip(schema.outputs, schema.output_slices(), strict=True):
        classes = output.classes
        columns.append(
            _labelled(class_indices(y[:, block]), classes) if classes else Stored(y[:, block.start])
        )
    return make_table(source, [part.name for part in schema.inputs + schema.outputs], columns)


def _labelled(indices: Any, levels: tuple[str, ...]) -> Stored:
    codes = np.nan_to_num(np.where(indices < 0, len(levels), indices), nan=-1).astype(np.int32)
    return Stored(np.full(len(codes), np.nan), codes, [*levels, "(unseen)"], "text")


def _named_columns(
    data: Any, what: str, names: Sequence[str] | None
) -> tuple[list[str], list[Stored]]:
    names = [names] if isinstance(names, str) else names
    found, columns = split_columns(data, what, None if names is None else len(names))
    if not columns:
        raise GmblError(f"{what} has no columns. Give at least one.")
    if names is not None and len(names) != len(columns):
        raise GmblError(
            f"{what} has {count(len(columns), 'column')}, but {count(len(names), 'name')}."
        )
    return found if names is None else [tidy(str(name)) for name in names], columns


def _side_by_side(
    names: list[str], inputs: list[Stored], outputs: list[Stored]
) -> tuple[Table, Roles]:
    rows, answers = len(inputs[0].values), len(outputs[0].values)
    if rows != answers:
        raise GmblError(f"x has {count(rows, 'row')}, but y has {answers:,}. Give one for each.")
    positions = list(range(len(names)))
    roles = Roles(positions[: len(inputs)], positions[len(inputs) :], {}, set())
    return make_table("the data", names, inputs + outputs), roles
