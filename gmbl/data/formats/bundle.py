"""A .gmbl file: a model's settings and its rows, in a zip archive of JSON and plain arrays.

    gmbl-model.json   a model file. It comes first, which is how the archive is told from others
    columns.json      each column's name, role, kind and levels
    cells.npy         (rows, columns) of float64: a label is its level's index, and a gap is NaN
    lines.npy         each row's line in the file that it came from
    origin.json       `added_from`: the line from which on rows were added, and exist nowhere else;
                      `last_line`: the last that any row has had, also one that was removed

Here the settings are only text, and the rows are a table like that of any other format.
"""

import json
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, Literal, NamedTuple

import numpy as np
from numpy.lib.format import read_array, write_array

from gmbl.arrays import Floats
from gmbl.data.cells import Notation
from gmbl.data.formats import BUNDLE_SETTINGS, Request
from gmbl.data.schema import Kind
from gmbl.data.table import MAX_COLUMNS, Codes, Origin, Stored, Table
from gmbl.errors import GmblError
from gmbl.files import FilePath
from gmbl.serial import from_json, to_json

_MOST_GROWTH = 64 * 2**20  # We pack nothing, so only another tool's archive grows when it is read.
_LETTERS = {"input": "i", "output": "o", "group": "-", "weight": "-"}


class Heading(NamedTuple):
    name: str
    role: Literal["input", "output", "group", "weight"]
    kind: Kind = "number"
    levels: Sequence[str] = ()


class Cells(NamedTuple):
    headings: Sequence[Heading]
    values: Floats
    lines: Codes
    added_from: float  # a line, or infinity
    last_line: int


Stamp = tuple[int, ...]


def write(file: IO[bytes], settings: str, cells: Cells) -> None:
    """The same content gives the same bytes."""
    texts = {
        BUNDLE_SETTINGS: settings,
        "columns.json": json.dumps(to_json(cells.headings), indent=1),
        "origin.json": json.dumps(
            to_json({"added_from": cells.added_from, "last_line": cells.last_line})
        ),
    }
    with zipfile.ZipFile(file, "w") as archive:
        for name, text in texts.items():
            archive.writestr(zipfile.ZipInfo(name), text)
        for name, array in (("cells", cells.values), ("lines", cells.lines)):
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                write_array(member, array, allow_pickle=False)


def read_settings(path: FilePath) -> bytes:
    with _opened(path) as archive:
        return archive.read(BUNDLE_SETTINGS)


def stamp(path: FilePath) -> Stamp:
    """The members' checksums, which tell whether the file has changed without reading them."""
    with _opened(path) as archive:
        return tuple(member.CRC for member in archive.infolist())


def read_cells(path: FilePath) -> Cells:
    with _opened(path) as archive:
        columns = json.loads(archive.read("columns.json"))
        headings = from_json(list[Heading], columns, "columns")
        values, lines = _array(archive, "cells.npy", "f"), _array(archive, "lines.npy", "i")
        if values.shape != (len(lines), len(headings)) or len(headings) > MAX_COLUMNS:
            raise ValueError("its cells do not match its columns and lines")
        lines = lines.astype(np.int32).reshape(len(values))
        if (np.diff(lines, prepend=0) <= 0).any():
            raise ValueError("its lines are out of order")
        for heading, column in zip(headings, values.T, strict=True):
            _check(heading, column)
        return Cells(headings, values, lines, *_origin(archive, lines))


def read(request: Request) -> Table:
    headings, values, lines, added_from, last_line = read_cells(request.path)
    aside = {heading.role: heading.name for heading in headings}
    return Table(
        [heading.name for heading in headings],
        list(map(_stored, headings, values.T)),
        Origin(
            request.name,
            lines,
            Notation(),
            is_file=False,
            added_from=added_from,
            last_line=last_line,
        ),
        format="".join(_LETTERS[heading.role] for heading in headings),
        obstacle="it is a model file",
        group=aside.get("group"),
        weight=aside.get("weight"),
    )


@contextmanager
def _opened(path: FilePath) -> Iterator[zipfile.ZipFile]:
    name = Request(path).name
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > os.path.getsize(path) + _MOST_GROWTH:
                raise MemoryError
            yield archive
    except MemoryError:
        raise GmblError(
            f"the model file {name} is too large: it claims far more than it holds, or than fits "
            "in memory; get another copy, or make a new one with `gmbl search DATA --save FILE`"
        ) from None
    except Exception as error:  # zipfile and numpy raise a dozen kinds for broken bytes
        cause = (
            "it is cut short, or no archive"
            if "not a zip" in str(error)
            else str(error).strip('"')[:100]
        )
        raise GmblError(
            f"the model file {name} is damaged: {cause or 'it ends early'}; get another copy, or "
            "make a new one with `gmbl search DATA --save FILE`"
        ) from None


def _array(archive: zipfile.ZipFile, name: str, kind: str) -> Any:
    with archive.open(name) as member:
        array = read_array(member, allow_pickle=False)
        if member.read(1) or array.dtype.kind != kind:  # The checksum is tested at the end.
            raise ValueError(f"{name} holds something else")
    return array


def _origin(archive: zipfile.ZipFile, lines: Codes) -> tuple[float, int]:
    """Release 0.2.0 does not say: there the rows after the searched ones were added, or all."""
    last = int(lines.max(initial=0))
    if "origin.json" in archive.namelist():
        origin = json.loads(archive.read("origin.json"))
        last = max(from_json(int, origin.get("last_line", 0), "last_line"), last)
        if last >= 2**31:
            raise ValueError("its last line is impossible")
        return from_json(int | None, origin["added_from"], "added_from") or np.inf, last
    search = json.loads(archive.read(BUNDLE_SETTINGS)).get("search")
    later = lines[search["rows"] if search else 0 :]
    return int(later[0]) if len(later) else np.inf, last


def _check(heading: Heading, cells: Floats) -> None:
    if not all((heading.name, *heading.levels)):
        raise ValueError("a column has an empty name or level")
    is_label = heading.kind == "category"
    if is_label and not (np.isin(cells, np.arange(len(heading.levels))) | np.isnan(cells)).all():
        raise ValueError(f"{heading.name!r:.40} has a cell that is none of its levels")


def _stored(heading: Heading, cells: Floats) -> Stored:
    if heading.kind != "category":
        return Stored(cells.astype(np.float64), kind="date" if heading.kind == "date" else None)
    codes = np.nan_to_num(cells, nan=-1).astype(np.int32)
    return Stored(np.full(len(codes), np.nan), codes, heading.levels, "text", is_ordered=True)
