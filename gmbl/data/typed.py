"""Cells that come with types: from workbooks, Parquet, ARFF, data frames and Python's objects.

They all become a `Stored` column here, so a value means the same from any source:

    a null                   a gap. Text such as NA is text
    a date, a time of day    seconds since 1970 in UTC, or since midnight
    a duration               a number of seconds
    a truth value            a label, which matches TRUE, True and 1 alike
    a category               labels, even if they are numbers
    a column of text         labels, even if they are digits. Dates and other numbers are read

Among other cells a time is kept as ISO text, which `gmbl.data.cells` reads as it does in any file.
"""

from collections.abc import Sequence
from datetime import date, time, timedelta
from numbers import Number
from typing import Any
from uuid import UUID

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.cells import format_date, is_number
from gmbl.data.table import Collector, Stored
from gmbl.data.units import DURATION
from gmbl.errors import GmblError

_SECOND = np.timedelta64(1, "s")


def store(column: Any, what: str) -> Stored:
    """The cells of an array, a list, or a column of any library's frame."""
    if hasattr(column, "to_pylist"):
        stored = store_arrow(column, what)
    else:
        cells = np.atleast_1d(as_array(column))
        if cells.ndim > 1:
            raise GmblError(
                f"Each column of {what} must be flat, but one has the shape {cells.shape}."
            )
        stored = _store_array(cells, what)
        if hasattr(column, "dtype") and not isinstance(column, np.ndarray):
            stored = as_text(stored)
    return as_category(stored) if is_category(column) else stored


def as_array(data: Any) -> Any:
    """A list keeps its objects, since numpy would turn numbers beside text into text."""
    if isinstance(data, np.ndarray) and hasattr(data, "mask"):
        return np.array(data.tolist(), dtype=object)
    return np.asarray(data, None if hasattr(data, "__array__") else object)


def is_category(column: Any) -> bool:
    """By the type's name in pandas, polars or pyarrow, none of which need be installed."""
    name = str(getattr(column, "dtype", getattr(column, "type", ""))).lower()
    return name.startswith(("categor", "enum", "dictionary", "interval"))


def as_category(stored: Stored) -> Stored:
    if stored.kind == "date":  # Their labels are dates, and not counts of seconds.
        words = Collector()
        words.add_words(stored.each(None, (), lambda x: "" if np.isnan(x) else format_date(x)))
        stored = words.stored()
    return stored._replace(kind="text")


def as_text(stored: Stored) -> Stored:
    """Digits that were kept as text are labels, such as postcodes, unless among other numbers."""
    words = stored.words
    if not any(map(str.isdecimal, words)) or stored.number_rows().any():
        return stored
    has_amounts = any(is_number(word) for word in words if not word.isdecimal())
    return stored if has_amounts else as_category(stored)


def split_cells(
    cells: Sequence[Any], what: str, truth: tuple[str, str] = ("False", "True")
) -> tuple[Floats, list[str]]:
    """Each cell as a number, or else NaN; and as a word, or else empty.

    `truth` is how the source spells the truth values, which is how results will spell them.
    """
    values, words = np.full(len(cells), np.nan), [""] * len(cells)
    for row, cell in enumerate(cells):
        if type(cell) is float:
            values[row] = cell
        elif isinstance(cell, str):
            words[row] = str(cell)
        elif cell is None or type(cell).__name__ in ("NAType", "NaTType"):
            pass
        elif isinstance(cell, bool | np.bool_):
            words[row] = truth[bool(cell)]
        elif isinstance(cell, timedelta | np.timedelta64):
            words[row] = _iso_duration(np.timedelta64(cell) / _SECOND)
        elif isinstance(cell, Number) and not isinstance(cell, complex):
            values[row] = cell
        elif isinstance(cell, date | time | np.datetime64):
            words[row] = str(cell).replace("NaT", "")
        elif type(cell).__name__ == "Period":
            words[row] = str(cell.start_time)
        elif isinstance(cell, bytes | UUID) or type(cell).__name__ == "Interval":
            words[row] = str(cell)
        else:
            remedy = " Give rows of one length, with one value a column." if np.ndim(cell) else ""
            raise GmblError(
                f"{what}, row {row + 1}: expected a number, a date or text, but found a "
                f"{type(cell).__name__}.{remedy}"
            )
    return values, words


def _iso_duration(seconds: Any) -> str:
    if np.isnan(seconds):
        return ""
    sign = "-" if seconds < 0 else ""
    return f"{sign}PT{np.format_float_positional(abs(seconds), trim='-')}S"


def _store_array(cells: Any, what: str) -> Stored:
    if cells.dtype.kind in "iuf":
        return Stored(cells.astype(np.float64, copy=False))
    if cells.dtype.kind == "M":
        return Stored((cells - np.datetime64(0, "s")) / _SECOND, kind="date")
    if cells.dtype.kind == "m":
        return Stored(cells / _SECOND, unit=DURATION)
    values, words = split_cells(cells.tolist(), what)
    if not any(words):
        return Stored(values)
    collector = Collector()
    collector.add_mixed(values, words)
    return collector.stored()


def store_arrow(column: Any, what: str) -> Stored:
    """By the type of the values, whether or not a dictionary holds them."""
    import pyarrow as arrow

    types = arrow.types
    if types.is_dictionary(column.type):
        return _store_dictionary(column, what)
    if types.is_time(column.type):  # Python's times, to which numpy would turn, lack nanoseconds.
        nanoseconds = column.cast(arrow.time64("ns")).cast(arrow.int64())
        return Stored(np.asarray(nanoseconds) / 1e9, kind="date")
    checks = types.is_integer, types.is_floating, types.is_timestamp, types.is_duration
    if any(check(column.type) for check in (*checks, types.is_date)):
        return _store_array(np.asarray(column), what)
    cells = column.to_pylist()
    try:
        return as_text(_store_array(np.fromiter(cells, object, len(cells)), what))
    except (GmblError, ValueError):
        words = Collector()
        words.add_words(["" if cell is None else str(cell) for cell in cells])
        return words.stored()._replace(kind="text", unfit="holds lists or records")


def _store_dictionary(column: Any, what: str) -> Stored:
    """Texts that repeat are held once, also while they are read."""
    if "string" not in str(column.type.value_type):
        return store_arrow(column.cast(column.type.value_type), what)
    words = Collector()
    for chunk in getattr(column, "chunks", [column]):
        texts = [*((text or "").strip() for text in chunk.dictionary.to_pylist()), ""]
        codes = np.nan_to_num(np.asarray(chunk.indices), nan=-1).astype(np.int64)
        words.add_words([texts[code] for code in codes.tolist()])
    return as_text(words.stored())
