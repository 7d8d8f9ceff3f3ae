"""Writing to a runs file. Every byte that is there stays, and new cells look like the old.

How a cell reads depends on the cells around it: 2.625 is 2625 among decimal commas. So no change is
trusted. It is made in memory and read back, and reaches the disk only if the old runs read as they
did and the new ones as they were meant.
"""

import codecs
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gmbl.data.cells import reads_two_ways
from gmbl.data.formats.delimited import Reader
from gmbl.data.formats.records import Lines
from gmbl.data.read import format_of
from gmbl.data.table import CellError, Column, Table
from gmbl.data.text import WHITE_SPACE, Cell, Dialect
from gmbl.data.write import format_cell, format_header
from gmbl.errors import GmblError
from gmbl.files import is_gzip, replacing, unless_changed
from gresp.runs.columns import UNLABELLED, label_value, read_columns
from gresp.runs.incoming import as_written
from gresp.runs.problem import Cells, as_texts
from gresp.runs.results import read_response, read_results, result_cell
from gresp.spec import GroupBy
from gresp.spec.studyspec import StudySpec
from gresp.spec.syntax import FAIL, NO_RESULT

_LINE_END = re.compile(r"\r\n?|\n")
_QUOTED = r'"(?:[^"]|"")*"'
_CTRL_Z = "\x1a"  # Some programs still end a file with it, and read nothing after it.


class Unfit(GmblError):
    """The file cannot take some cells, however long one waits."""


class Row(NamedTuple):
    """A row as its study reads it: a number, a level or `fail` in each cell, or None if empty."""

    settings: tuple[Cell, ...]
    block: Cell
    results: tuple[Cell, ...]

    @property
    def finished(self) -> bool:
        return any(cell is not None for cell in self.results)


def refuse_unwritable(path: str) -> None:
    """Say so before any work is done. A file that another program holds may be free by then."""
    if path == "-" or is_gzip(path) or format_of(path):
        raise GmblError(
            f"Cannot add runs to {path}: gresp writes only to plain text, such as runs.csv. Save "
            "it as CSV, or copy in the runs that suggest prints without --append."
        )
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise GmblError(f"Cannot write {path}: there is no folder {folder}. Create it first.")
    if not all(os.access(place, os.W_OK) for place in (folder, path) if os.path.exists(place)):
        raise GmblError(f"Cannot write {path}: permission denied. Copy it to a place of your own.")


@dataclass(frozen=True)
class RunsFile:
    """A runs file as it was at one moment. Hold `writing` from reading it to changing it."""

    path: str
    spec: StudySpec
    data: bytes

    @classmethod
    def read(cls, path: str, spec: StudySpec) -> "RunsFile":
        with open(path, "rb") as file:
            return cls(path, spec, file.read())

    @classmethod
    def draft(
        cls, path: str, spec: StudySpec, columns: Sequence[str], dialect: Dialect
    ) -> "RunsFile":
        """A file with only a header, which `create` has yet to write."""
        header = format_header(columns, dialect)
        return cls(path, spec, _encode(header, spec.encoding, path))

    @cached_property
    def table(self) -> Table:
        lines = Lines(io.BytesIO(self.data), self.path, self.spec.encoding, False)
        return Reader(lines).whole()

    @cached_property
    def rows(self) -> list[Row]:
        factors, runs = read_columns(self.table, self.spec)
        settings, results = runs.settings.astype(object), runs.responses.astype(object)
        for column, factor in enumerate(factors):
            if factor.categorical:
                names = [None if level == UNLABELLED else level for level in factor.levels]
                codes = np.nan_to_num(runs.settings[:, column]).astype(int)
                settings[:, column] = np.array(names, object)[codes]
        settings[np.isnan(runs.settings)] = results[np.isnan(runs.responses)] = None
        results[np.isnan(runs.responses) & runs.failed[:, None]] = FAIL
        for name, of_response in zip(runs.names, results.T, strict=True):
            if read_results(self.table.column(name), self.spec).in_words:
                codes, words = self.table.column(name).labels(verbatim=True)
                written = np.array(list(map(result_cell, words)), object)
                of_response[codes >= 0] = written[codes[codes >= 0]]
        size = len(self.spec.factors)
        return [
            Row(tuple(cells[:size]), cells[size] if self.spec.block else None, tuple(values))
            for cells, values in zip(settings.tolist(), results.tolist(), strict=True)
        ]

    def row_of(self, cells: Cells) -> Row:
        spec = self.spec
        return Row(
            tuple(map(cells.get, spec.factors)),
            cells.get(spec.block.name) if spec.block else None,
            tuple(map(cells.get, spec.responses)),
        )

    def cells_of(self, row: Row) -> Cells:
        spec = self.spec
        pairs = [
            *zip(spec.factors, row.settings, strict=False),
            *([(spec.block.name, row.block)] if spec.block else []),
            *zip(spec.responses, row.results, strict=False),
        ]
        return {name: cell for name, cell in pairs if cell is not None}

    def with_rows(self, rows: Sequence[Cells]) -> "RunsFile":
        """With these rows at its end or, if they would not read there, right below the last."""
        places = [self._end]
        if self.rows:
            line_end = _LINE_END.search(self._text, self._cell_spans(len(self.rows) - 1)[-1][1])
            places += [line_end.end()] if line_end else []
        attempts = (
            self._inserted(at, self._lines(rows, without_marks))
            for at in dict.fromkeys(places)
            for without_marks in (False, True)
        )
        return self._first_to_read_as([*self.rows, *map(self.row_of, rows)], attempts)

    def with_results(
        self, row: int, results: tuple[Cell, ...], others: Cells | None = None
    ) -> "RunsFile":
        """With these results in the empty cells of a pending row, and `others` such as a weight."""
        spans, named = self._cell_spans(row), self.cells_of(Row((), None, results))
        for name, cell in (others or {}).items():
            is_open = name in self.spec.weights or self._cell(row, name) is None
            if self.table.index(name) < len(spans) and is_open:
                named[name] = cell

        def filled(without_marks: bool) -> bytes:
            data, cells = self.data, self._spelled(named, without_marks)
            for position in sorted(cells, reverse=True):
                start, end = map(self._offset, spans[position])
                data = data[:start] + self._bytes(cells[position]) + data[end:]
            return data

        meant = self.rows.copy()
        meant[row] = meant[row]._replace(results=results)
        return self._first_to_read_as(meant, map(filled, (False, True)))

    def with_runs(self, runs: Sequence[Cells]) -> "RunsFile":
        """A run with results completes a pending row with its settings. Others are added."""
        file, added = self, []
        pending = [(index, row) for index, row in enumerate(self.rows) if not row.finished]
        for cells in as_written(self.table, self.spec, runs):
            run = self.row_of(cells)
            waiting = (
                (index, row)
                for index, row in pending
                if _same(row, Row(run.settings, run.block or row.block, row.results))
                and self._is_in_groups(index, cells)
            )
            if run.finished and (found := next(waiting, None)):
                pending.remove(found)
                file = file.with_results(found[0], run.results, self.others_of(cells))
            else:
                added.append(cells)
        return (file.with_rows(added) if added else file).fit_to_use()

    def fit_to_use(self) -> "RunsFile":
        """This file, unless a family or a weight rules out one of its results."""
        try:
            for name in self.spec.responses:
                read_response(self.table, self.spec, name)
        except GmblError as error:
            raise self._unfit(error) from error
        return self

    def others_of(self, cells: Cells) -> Cells:
        """Those that a `Row` does not hold."""
        return {name: cells[name] for name in cells.keys() - self.cells_of(self.row_of(cells))}

    def run_at(self, row: int) -> Cells:
        """With its groups and weights."""
        others = {n: self._cell(row, n) for n in [*self.spec.by_name(GroupBy), *self.spec.weights]}
        return self.cells_of(self.rows[row]) | {n: c for n, c in others.items() if c is not None}

    def _is_in_groups(self, row: int, cells: Cells) -> bool:
        labels = ((self._cell(row, name), cells.get(name)) for name in self.spec.by_name(GroupBy))
        return all(None in pair or _value(pair[0]) == _value(pair[1]) for pair in labels)

    def _cell(self, row: int, name: str) -> Cell:
        return self.table.column(name).cells(np.array([row]))[0]

    def create(self, rows: Sequence[Cells] = ()) -> None:
        self._replace(self.with_rows(rows).data if rows else self.data)

    def change_to(self, data: bytes) -> None:
        """On disk before this returns. If it fails, the file is as it was."""
        if not data.startswith(self.data):
            self._replace(data)
            return
        added = data[len(self.data) :]
        with _advising_to_close(self.path), open(self.path, "ab", buffering=0) as file:
            size = file.tell()
            try:
                if file.write(added) != len(added):
                    raise GmblError(f"Cannot write {self.path}: the disk is full.")
                os.fsync(file.fileno())
            except (GmblError, OSError):
                file.truncate(size)
                raise

    def append_unread(self, rows: Sequence[Cells]) -> None:
        """Add to a file that has since changed and no longer reads, but still has this top."""
        now = RunsFile.read(self.path, self.spec)
        top = self.data[: self._offset(self._start_of(0) if self.rows else self._end)]
        if not top or not now.data.startswith(top):
            raise GmblError(f"{self.path} no longer has its columns.")
        usual = self._lines(rows, without_marks=False)
        usual_reads = self.with_rows(rows).data == self._inserted(self._end, usual)
        now.change_to(now._inserted(now._end, self._lines(rows, without_marks=not usual_reads)))

    def _first_to_read_as(self, meant: list[Row], attempts: Iterable[bytes]) -> "RunsFile":
        cause = None
        for data in attempts:
            changed = RunsFile(self.path, self.spec, data)
            try:
                if changed.table.names != self.table.names or len(changed.table) != len(meant):
                    continue
                if all(map(_same, changed.rows, meant)):
                    return changed
            except GmblError as error:
                cause = cause or error
        raise self._unfit(cause)

    def _unfit(self, cause: GmblError | None) -> Unfit:
        if cause and isinstance(cause.__cause__ or cause, CellError):
            return Unfit(f"Cannot add to {self.path}, which would then have a fault: {cause}")
        return Unfit(
            f"Cannot add to {self.path}: the new cells would not read back as they are meant, or "
            "would change how the others read. Save it as plain CSV, with only a header and runs."
        )

    def _replace(self, data: bytes) -> None:
        with _advising_to_close(self.path), replacing(self.path, unless_changed(self.data)) as file:
            file.write(data)

    def _inserted(self, at: int, lines: str) -> bytes:
        line_end = lines[len(lines.rstrip("\r\n")) :]
        at_line_start = self._text[at - 1 : at] in ("\n", "\r")
        added = self._bytes(lines if at_line_start else line_end + lines)
        return self.data[: self._offset(at)] + added + self.data[self._offset(at) :]

    def _lines(self, rows: Sequence[Cells], without_marks: bool) -> str:
        dialect, lines = self.table.dialect, []
        empty = format_cell(None, dialect)
        for row in rows:
            cells = self._spelled(row, without_marks)
            texts = [cells.get(position, empty) for position in range(len(self.table.names))]
            lines.append(dialect.separator.join(texts + [""] * dialect.padding) + dialect.line_end)
        return "".join(lines)

    def _spelled(self, cells: Cells, without_marks: bool) -> dict[int, str]:
        """By position in the row."""
        spelled, dialect = {}, self.table.dialect
        for name, text in as_texts(self.spec, cells).items():
            position = self.table.index(name)
            if isinstance(cells[name], str):
                # As a name, a level such as 1,5 gets an apostrophe, and so shows no decimal mark.
                name_like = format_header([text], dialect._replace(padding=0, line_end=""))
                spelled[position] = name_like if without_marks else format_cell(text, dialect)
            else:
                text = _without_mark(text) if without_marks else text
                spelled[position] = _like_its_column(text, self.table.columns[position], dialect)
        return spelled

    def _start_of(self, row: int) -> int:
        return [0, *(end.end() for end in _LINE_END.finditer(self._text))][
            self.table.lines[row] - 1
        ]

    def _cell_spans(self, row: int) -> list[tuple[int, int]]:
        """Where in the text each cell of this row is, less the spaces before it."""
        separator, start = self.table.dialect.separator, self._start_of(row)
        if separator == WHITE_SPACE:
            cell = re.compile(rf"[^\S\r\n]*({_QUOTED}(?!\S)|\S+)([^\S\r\n]+(?=\S))?")
        else:
            mark = re.escape(separator)
            cell = re.compile(rf" *((?:{_QUOTED})?[^{mark}\r\n]*)({mark})?")
        spans = []
        while found := cell.match(self._text, start):
            spans.append(found.span(1))
            if not found[2]:
                break
            start = found.end()
        return spans

    @cached_property
    def _codec(self) -> str:
        """The encoding without its byte order mark, which belongs only at the start."""
        name = codecs.lookup(self.spec.encoding).name.removesuffix("-sig")
        if name in ("utf-16", "utf-32"):
            return name + ("-le" if self.data.startswith(codecs.BOM_LE) else "-be")
        return name

    @cached_property
    def _text(self) -> str:
        return self.data.decode(self._codec)

    @property
    def _end(self) -> int:
        return len(self._text.rstrip(_CTRL_Z))

    def _offset(self, at: int) -> int:
        """From a place in the text to one in the bytes."""
        return len(self._bytes(self._text[:at]))

    def _bytes(self, text: str) -> bytes:
        return _encode(text, self._codec, self.path)


def _like_its_column(number: str, column: Column, dialect: Dialect) -> str:
    """With the column's own decimal mark if it shows one, and with its unit."""
    shown = column.spelling.numbers.needs
    mark = dialect.decimal if len(shown) != 1 else "." if True in shown else ","
    if (mark == ",") != (dialect.separator == ";") and reads_two_ways(number):
        number += "0"  # Three decimals after an unexpected mark could be a thousands group.
    text = number.replace(".", mark)
    if unit := column.spelling.unit:  # A bare number among 85% and 90% would not read.
        text += unit if unit == "%" else f" {unit}"
    return f'"{text}"' if dialect.separator in text else text


def _without_mark(number: str) -> str:
    """2.625 as 2625e-3, which reads in one way only, and says nothing of the other cells."""
    negative, digits, exponent = Decimal(number).as_tuple()
    return (
        f"{'-' if negative else ''}{''.join(map(str, digits))}e{exponent}"
        if "." in number
        else number
    )


def _same(found: Row, meant: Row) -> bool:
    def values(row: Row) -> list[Cell]:
        return list(map(_value, (*row.settings, row.block, *row.results)))

    return found == meant or values(found) == values(meant)


def _value(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    return FAIL if cell == NO_RESULT else label_value(cell)


def _encode(text: str, encoding: str, path: str) -> bytes:
    try:
        return text.encode(encoding)
    except (UnicodeError, LookupError) as error:
        raise GmblError(f"Cannot write {path} in {encoding}: {error}. Use UTF-8.") from None


@contextmanager
def _advising_to_close(path: str) -> Iterator[None]:
    """Windows denies access to a file that another program has open, as Excel does."""
    try:
        yield
    except (PermissionError, GmblError) as error:
        if not isinstance(error.__cause__ or error, PermissionError):
            raise
        raise GmblError(
            f"Cannot write {path}: access is denied. If it is open in Excel or another program, "
            "close it there."
        ) from error
