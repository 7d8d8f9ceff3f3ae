"""Tables from Python objects: arrays, lists of rows, dicts and DataFrames."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date, time, timedelta
from numbers import Number
from typing import Any

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.cells import Notation
from gmbl.data.coding import class_indices
from gmbl.data.roles import Key, Roles, match_inputs
from gmbl.data.schema import Schema
from gmbl.data.table import MAX_COLUMNS, Collector, Column, Origin, Stored, Table
from gmbl.data.text import count, find_name, listed, tidy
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
    elif _is_category(data):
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
    matrix = _array(data)
    if matrix.ndim > 2:
        raise GmblError(f"{what} must have rows and columns, but its shape is {matrix.shape}.")
    if matrix.ndim == 2:
        return matrix
    if matrix.size == 0:
        return np.empty((0, width or 1))
    return matrix.reshape((1, -1) if width is not None and width > 1 else (-1, 1))


def _array(data: Any) -> Any:
    """A list keeps its objects, since numpy would turn numbers beside text into text."""
    if isinstance(data, np.ndarray) and hasattr(data, "mask"):
        return np.array(data.tolist(), dtype=object)
    return np.asarray(data, None if hasattr(data, "__array__") else object)


def _is_category(column: Any) -> bool:
    """By the type's name in pandas, polars or pyarrow, none of which need be installed."""
    name = str(getattr(column, "dtype", getattr(column, "type", ""))).lower()
    return name.startswith(("categor", "enum", "dictionary", "interval"))


def store(column: Any, what: str) -> Stored:
    """The cells of an array, a list, or a column of any library's frame."""
    is_category = _is_category(column)
    if is_category and hasattr(column, "to_pylist"):
        column = column.to_pylist()
    cells = np.atleast_1d(_array(column))
    if cells.ndim > 1:
        raise GmblError(f"Each column of {what} must be flat, but one has the shape {cells.shape}.")
    if cells.dtype.kind in "iuf":
        stored = Stored(cells.astype(np.float64, copy=False))
    elif cells.dtype.kind == "M":
        stored = Stored((cells - np.datetime64(0, "s")) / np.timedelta64(1, "s"), kind="date")
    elif cells.dtype.kind == "m":
        stored = Stored(cells / np.timedelta64(1, "s"))
    else:
        stored = _store_objects(cells.tolist(), what)
    return stored._replace(kind="text") if is_category else stored


def split_objects(cells: Sequence[Any], what: str) -> tuple[Floats, list[str]]:
    """Each cell as a number, or else NaN; and as a word, or else empty. Durations are seconds."""
    values, words = np.full(len(cells), np.nan), [""] * len(cells)
    for row, cell in enumerate(cells):
        if type(cell) is float:
            values[row] = cell
        elif isinstance(cell, str | bool | np.bool_) or type(cell).__name__ == "Interval":
            words[row] = str(cell)
        elif cell is None or type(cell).__name__ in ("NAType", "NaTType"):
            pass
        elif isinstance(cell, timedelta | np.timedelta64):
            values[row] = np.timedelta64(cell) / np.timedelta64(1, "s")
        elif isinstance(cell, Number) and not isinstance(cell, complex):
            values[row] = cell
        elif isinstance(cell, date | time | np.datetime64):
            words[row] = str(cell).replace("NaT", "")
        elif type(cell).__name__ == "Period":
            words[row] = str(cell.start_time)
        else:
            raise GmblError(
                f"{what}, row {row + 1}: expected a number, a date or text, but found a "
                f"{type(cell).__name__}."
                + " Give rows of one length, with one value a column."
                * (np.ndim(cell) > 0)
            )
    return values, words


def _store_objects(cells: list[Any], what: str) -> Stored:
    values, words = split_objects(cells, what)
    if not any(words):
        return Stored(values)
    collector = Collector()
    collector.add_mixed(values, words)
    return collector.stored()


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
