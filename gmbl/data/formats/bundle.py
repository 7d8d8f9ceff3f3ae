"""A .gmbl file: a model's settings and its rows, in a zip archive of JSON and plain arrays.

    gmbl-model.json   a model file. It comes first, which is how the archive is told from others
    columns.json      each column's name, role, kind and levels
    cells.npy         (rows, columns) of float64: a label is its level's index, and a gap is NaN
    lines.npy         each row's line in the file that it came from

Here the settings are only text, and the rows are a table like that of any other format.
"""

import json
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, NamedTuple, get_args

import numpy as np
from numpy.lib.format import read_array, write_array

from gmbl.arrays import Floats
from gmbl.data.cells import Notation
from gmbl.data.formats import BUNDLE_SETTINGS, Request
from gmbl.data.schema import Kind
from gmbl.data.table import MAX_COLUMNS, Codes, Origin, Stored, Table
from gmbl.errors import GmblError
from gmbl.files import FilePath

_MOST_GROWTH = 64 * 2**20  # We pack nothing, so only another tool's archive grows when it is read.
_LETTERS = {"input": "i", "output": "o", "group": "-", "weight": "-"}


class Heading(NamedTuple):
    name: str
    role: str  # input, output, group or weight
    kind: Kind = "number"
    levels: Sequence[str] = ()


def write(
    file: IO[bytes], settings: str, headings: Sequence[Heading], cells: Floats, lines: Codes
) -> None:
    """The same content gives the same bytes."""
    columns = json.dumps([heading._asdict() for heading in headings], indent=1)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(BUNDLE_SETTINGS), settings)
        archive.writestr(zipfile.ZipInfo("columns.json"), columns)
        for name, array in (("cells", cells), ("lines", lines)):
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                write_array(member, array, allow_pickle=False)


def read_settings(path: FilePath) -> bytes:
    with _opened(path) as archive:
        return archive.read(BUNDLE_SETTINGS)


def read(request: Request) -> Table:
    with _opened(request.path) as archive:
        headings = [_heading(entry) for entry in json.loads(archive.read("columns.json"))]
        cells, lines = _array(archive, "cells.npy", "f"), _array(archive, "lines.npy", "i")
        if cells.shape != (len(lines), len(headings)) or len(headings) > MAX_COLUMNS:
            raise ValueError("its cells do not match its columns and lines")
        lines = lines.astype(np.int32).reshape(len(cells))
        if (np.diff(lines, prepend=0) <= 0).any():
            raise ValueError("its lines are out of order")
        stored = list(map(_stored, headings, cells.T))
    aside = {heading.role: heading.name for heading in headings}
    return Table(
        [heading.name for heading in headings],
        stored,
        Origin(request.name, lines, Notation(), is_file=False),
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


def _heading(entry: Any) -> Heading:
    heading = Heading(*(entry[key] for key in Heading._fields))
    is_text = all(isinstance(text, str) and text for text in (heading.name, *heading.levels))
    if not is_text or heading.role not in _LETTERS or heading.kind not in get_args(Kind):
        raise ValueError("a column's name, role, kind or levels are impossible")
    return heading


def _stored(heading: Heading, cells: Floats) -> Stored:
    if heading.kind != "category":
        return Stored(cells.astype(np.float64), kind="date" if heading.kind == "date" else None)
    if not (np.isin(cells, np.arange(len(heading.levels))) | np.isnan(cells)).all():
        raise ValueError(f"{heading.name!r:.40} has a cell that is none of its levels")
    codes = np.nan_to_num(cells, nan=-1).astype(np.int32)
    return Stored(np.full(len(codes), np.nan), codes, heading.levels, "text", is_ordered=True)
