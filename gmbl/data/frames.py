"""Tables from Python objects: arrays, lists of rows, dicts and DataFrames."""

from collections.abc import Mapping, Sequence
from datetime import date, time
from numbers import Number
from typing import Any

import numpy as np

from gmbl.data.column import Origin
from gmbl.data.dialect import Notation
from gmbl.data.limits import MAX_COLUMNS
from gmbl.data.storage import Collector, Stored
from gmbl.data.table import Table
from gmbl.data.text import tidy
from gmbl.errors import GmblError


def split_columns(data: Any, what: str, width: int | None) -> tuple[list[str], list[Stored]]:
    """Names, empty if there are none, and cells. A flat list is one row if `width` is over 1."""
    if hasattr(data, "columns"):
        labels = list(data.columns)
        names = [str(label) for label in labels] if labels != list(range(len(labels))) else []
        by_position = hasattr(data, "iloc")
        columns = [data.iloc[:, j] if by_position else data[c] for j, c in enumerate(labels)]
    elif hasattr(data, "iloc"):  # A pandas Series is a row or a column.
        if width is not None and width > 1:
            return split_columns(data.to_frame().T.infer_objects(), what, width)
        names, columns = [data.name] if isinstance(data.name, str) else [], [data]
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
    return [tidy(name) for name in names] or [""] * len(columns), [_store(c, what) for c in columns]


def make_table(what: str, names: Sequence[str], columns: Sequence[Stored]) -> Table:
    lengths = sorted({len(column.values) for column in columns})
    if len(lengths) > 1:
        raise GmblError(
            f"The columns of {what} must be of one length, but have {lengths[0]:,} and "
            f"{lengths[-1]:,} rows."
        )
    rows = np.arange(1, sum(lengths) + 1, dtype=np.int32)
    return Table(names, columns, Origin(what, rows, Notation(), is_file=False))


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


def _store(column: Any, what: str) -> Stored:
    is_category = str(getattr(column, "dtype", "")) == "category"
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


def _store_objects(cells: list[Any], what: str) -> Stored:
    values, words = np.full(len(cells), np.nan), [""] * len(cells)
    for row, cell in enumerate(cells):
        if type(cell) is float:
            values[row] = cell
        elif isinstance(cell, str | bool | np.bool_):
            words[row] = str(cell)
        elif cell is None or type(cell).__name__ in ("NAType", "NaTType"):
            pass
        elif isinstance(cell, Number) and not isinstance(cell, complex | np.timedelta64):
            values[row] = cell
        elif isinstance(cell, date | time | np.datetime64):
            words[row] = str(cell).replace("NaT", "")
        else:
            raise GmblError(
                f"{what}, row {row + 1}: expected a number, a date or text, but found a "
                f"{type(cell).__name__}. Give rows of one length, with one value a column."
            )
    if not any(words):
        return Stored(values)
    collector = Collector()
    collector.add_mixed(values, words)
    return collector.stored()
