"""Writing to a runs file. Every byte that is there stays, and new cells look like the old."""

import codecs
import io
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from gmbl.data.formats.delimited import Reader
from gmbl.data.formats.records import Lines
from gmbl.data.table import Table
from gmbl.data.text import WHITE_SPACE, Dialect
from gmbl.data.write import format_cell, format_header
from gmbl.errors import GmblError
from gmbl.files import replace_atomically
from gresp.runs.problem import Cells
from gresp.spec.syntax import level_value

_LINE_END = re.compile(r"\r\n?|\n")
_QUOTED = r'"(?:[^"]|"")*"'


def refuse_unwritable(path: str) -> None:
    """Say so before any work is done."""
    if path == "-" or path.lower().endswith((".gz", ".xlsx", ".xls", ".ods")):
        raise GmblError(f"Cannot add runs to {path}. Give a plain text file, such as runs.csv.")
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise GmblError(f"Cannot write {path}: there is no folder {folder}. Create it first.")
    if not all(os.access(place, os.W_OK) for place in (folder, path) if os.path.exists(place)):
        raise GmblError(f"Cannot write {path}: permission denied. Copy it to a place of your own.")


@dataclass(frozen=True)
class RunsFile:
    """A runs file as it was at one moment. Hold `writing` from reading it to changing it."""

    path: str
    data: bytes
    table: Table

    @classmethod
    def read(cls, path: str, encoding: str | None) -> "RunsFile":
        with open(path, "rb") as file:
            return cls._parse(path, file.read(), encoding or "utf-8")

    @classmethod
    def draft(cls, path: str, columns: Sequence[str], dialect: Dialect) -> "RunsFile":
        """A file with only a header, which `create` has yet to write."""
        header = _encode(format_header(columns, dialect), dialect.encoding, path)
        return cls._parse(path, header, dialect.encoding)

    @classmethod
    def _parse(cls, path: str, data: bytes, encoding: str) -> "RunsFile":
        return cls(path, data, Reader(Lines(io.BytesIO(data), path, encoding, False)).whole())

    def create(self, rows: Iterable[Cells] = ()) -> None:
        with replace_atomically(self.path, "wb") as file:
            file.write(self.data + self._new_lines(rows))

    def append(self, rows: Iterable[Cells]) -> None:
        """One write, on disk before this returns; if it fails, no half row is left."""
        added = self._new_lines(rows)
        with open(self.path, "ab", buffering=0) as file:
            size = file.tell()
            try:
                if file.write(added) != len(added):
                    raise GmblError(f"Cannot write {self.path}: the disk is full.")
                os.fsync(file.fileno())
            except (GmblError, OSError):
                file.truncate(size)
                raise

    def fill(self, line: int, results: Cells) -> None:
        """Put results into the empty cells of the row that starts on `line`."""
        text = self._text()
        spans = _cell_spans(text, _line_start(text, line), self.table.dialect.separator)
        data = self.data
        for position, name in sorted(((self.table.index(n), n) for n in results), reverse=True):
            start, end = (len(self._bytes(text[:at])) for at in spans[position])
            data = data[:start] + self._bytes(self._spelled(position, results[name])) + data[end:]
        with replace_atomically(self.path, "wb") as file:
            file.write(data)

    def with_same_columns(self) -> "RunsFile":
        """For a file whose rows no longer read: fit to `append` to, if its top is unchanged."""
        with open(self.path, "rb") as file:
            data = file.read()
        text = self._text()
        top = text[: _line_start(text, self.table.lines[0])] if len(self.table) else text
        if not top or not data.startswith(self._bytes(top)):
            raise GmblError(f"{self.path} no longer has its columns.")
        return replace(self, data=data)

    def _new_lines(self, rows: Iterable[Cells]) -> bytes:
        dialect = self.table.dialect
        lines = [] if self.data.endswith((self._bytes("\n"), self._bytes("\r"))) else [""]
        for row in rows:
            cells = {self.table.index(name): cell for name, cell in row.items()}
            texts = [self._spelled(i, cells.get(i)) for i in range(len(self.table.names))]
            lines.append(dialect.separator.join(texts + [""] * dialect.padding))
        return self._bytes("".join(line + dialect.line_end for line in lines))

    def _spelled(self, position: int, cell: float | str | None) -> str:
        dialect, unit = self.table.dialect, self.table.columns[position].spelling.unit
        cell = level_value(cell) if isinstance(cell, str) else cell
        text = format_cell(cell, dialect)
        if unit and isinstance(cell, float):  # A bare number among 85% and 90% would not read.
            text = text.strip('"') + ("" if unit == "%" else " ") + unit
            return f'"{text}"' if dialect.separator in text else text
        return text

    def _codec(self) -> str:
        """The encoding without its byte order mark, which belongs only at the start."""
        name = codecs.lookup(self.table.dialect.encoding).name.removesuffix("-sig")
        if name in ("utf-16", "utf-32"):
            return name + ("-le" if self.data.startswith(codecs.BOM_LE) else "-be")
        return name

    def _text(self) -> str:
        return self.data.decode(self._codec())

    def _bytes(self, text: str) -> bytes:
        return _encode(text, self._codec(), self.path)


def _encode(text: str, encoding: str, path: str) -> bytes:
    try:
        return text.encode(encoding)
    except (UnicodeError, LookupError) as error:
        raise GmblError(f"Cannot write {path} in {encoding}: {error}. Use UTF-8.") from None


def _line_start(text: str, line: int) -> int:
    return [0, *(end.end() for end in _LINE_END.finditer(text))][line - 1]


def _cell_spans(text: str, start: int, separator: str) -> list[tuple[int, int]]:
    """Where each cell of the row at `start` is, less the spaces before it."""
    if separator == WHITE_SPACE:
        cell = re.compile(rf"[^\S\r\n]*({_QUOTED}(?!\S)|\S+)([^\S\r\n]+(?=\S))?")
    else:
        mark = re.escape(separator)
        cell = re.compile(rf" *((?:{_QUOTED})?[^{mark}\r\n]*)({mark})?")
    spans = []
    while found := cell.match(text, start):
        spans.append(found.span(1))
        if not found[2]:
            break
        start = found.end()
    return spans
