"""A sheet of a workbook: .xlsx, .xls or .ods.

Titles, header and footer are found as in a text file, by writing the sheet's first and last rows as
text. The cells themselves keep their types, so a number never depends on a decimal mark.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any

import numpy as np

from gmbl.arrays import Growing
from gmbl.data.formats import Request
from gmbl.data.formats.records import (
    FOOTER_LINES,
    Record,
    could_be_row,
    looks_like_comment,
    open_file,
)
from gmbl.data.formats.sheet_marks import Marks, read_marks
from gmbl.data.formats.sniff import SAMPLE_LINES, Layout, find_layout, footer_start, skipped_notice
from gmbl.data.table import HIDDEN, Collector, Origin, Stored, Table
from gmbl.data.text import Dialect, count, format_number, is_missing, listed, plain, quoted, unguard
from gmbl.data.totals import without_totals
from gmbl.data.typed import split_cells
from gmbl.errors import GmblError

Row = tuple[int, list[Any]]  # Its number in the sheet, and its cells.

_CELLS_AT_A_TIME = 50_000
_TRUTH = "FALSE", "TRUE"  # As a sheet shows them, and saves them in CSV.
_UNSAVED = "with no saved result"
_RECALCULATE = "the workbook must be opened and saved in a spreadsheet program"


def read(request: Request) -> Table:
    open_file(request.path).close()
    with closing(_decoded(request)) as messages:
        sheet, sheets, left = next(messages)
        if sheet is None:
            raise GmblError(
                f"{request.name} has no sheet {quoted(str(request.sheet or 1))}. Give one of "
                f"{listed(sheets)}, or its number from 1."
            )
        others = [name for name in sheets if name != sheet]
        source = f"{request.name}, sheet {plain(sheet)}" if others else request.name
        marks, notices = _marks(request, sheet, source)
        rows = _corrected(chain.from_iterable(messages), marks, left)
        head = _head(rows)
        layout = find_layout(source, [_line(cells) for _, cells in head], request.expected, "\t")
        notices += layout.notices
        if others and request.sheet is None and sheet != request.usual_sheet:
            notices.insert(0, f"Read {source}, and not {listed(others)}. --sheet chooses.")
        body = _body(chain(head[layout.start :], rows), keeps_empty=request.expected is not None)
        if request.expected is None:
            body = _without_footer(body, layout, source, notices)
        numbers, collectors = _gather(body, len(head[0][1]) if head else 0)

    stored = [_stored(c, place, left, layout, marks) for place, c in enumerate(collectors)]
    while len(stored) > len(layout.names) and stored[-1].is_empty():
        stored.pop()
    table = Table(
        layout.names + [""] * (len(stored) - len(layout.names)),
        stored,
        Origin(source, numbers, layout.notation, has_nulls=True),
        Dialect(encoding=request.encoding),
        layout.format,
        notices,
        sheet=sheet,
        obstacle="it is a workbook",
    )
    if request.expected is None and not layout.keeps_totals:
        table = without_totals(table)
    table.notices += _unseen(table, marks, left)
    return table


def _marks(request: Request, sheet: str, source: str) -> tuple[Marks, list[str]]:
    try:
        return read_marks(request.path, sheet), []
    except Exception:  # The values were readable, and three parsers have many ways to fail.
        return Marks(), [f"{source}: could not tell which cells are hidden, or are percentages."]


def _corrected(rows: Iterator[list[Any]], marks: Marks, left: int) -> Iterator[Row]:
    for row, cells in enumerate(rows):
        for column, cell in marks.cells.get(row, {}).items():
            if 0 <= column - left < len(cells):
                cells[column - left] = cell
        yield row + 1, cells


def _stored(collector: Collector, place: int, left: int, layout: Layout, marks: Marks) -> Stored:
    """`place` counts from the first column that is used, and that is the sheet's column `left`."""
    stored, column = collector.stored(*layout.units[place : place + 1]), left + place
    # People type n/a or ? into a sheet for a gap, but NA may be North America.
    words = ["" if is_missing(word) and word != "NA" else unguard(word) for word in stored.words]
    stored = stored._replace(words=words)
    for unit, cells in marks.units[column].most_common(1):
        if 2 * cells > np.count_nonzero(stored.number_rows()) > 0:
            stored = stored._replace(unit=unit)
    if any(column in hidden for hidden in marks.hidden_columns):
        return stored._replace(unfit=HIDDEN)
    if marks.unsaved[column] and stored.is_empty():
        return stored._replace(unfit=f"holds formulas {_UNSAVED}: {_RECALCULATE}")
    return stored


def _unseen(table: Table, marks: Marks, left: int) -> Iterator[str]:
    """Notices of how the rows that were read differ from what the sheet shows."""
    hidden = np.zeros(int(table.lines.max(initial=0)), bool)
    for rows in marks.hidden_rows:
        hidden[rows.start : rows.stop] = True
    if len(found := np.flatnonzero(hidden[table.lines - 1])):
        yield (
            f"{table.source}: read {count(len(found), 'hidden row')} too "
            f"({table.origin.places(found)}). To leave rows out, delete them."
        )
    unsaved = [column for place, column in enumerate(table.columns, left) if marks.unsaved[place]]
    if names := [column.name for column in unsaved if column.missing().any()]:
        yield f"{table.source}: formulas {_UNSAVED} are gaps in {listed(names)}; {_RECALCULATE}."


def _decoded(request: Request) -> Any:
    """What `decode_sheet` sends."""
    program = os.path.join(os.path.dirname(__file__), "decode_sheet.py")
    pipe, sheet = subprocess.PIPE, None if request.sheet is None else str(request.sheet)
    arguments = request.memory_limit(), os.fspath(request.path), sheet, request.usual_sheet
    command = [sys.executable, "-P", program]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        assert process.stdin and process.stdout
        try:
            with process.stdin:
                pickle.dump(arguments, process.stdin)
            while not isinstance(message := pickle.load(process.stdout), str):
                yield message
            raise GmblError(
                f"Cannot read {request.name} as a workbook: {plain(message[:200])}. Save it again, "
                "without a password; or if it is text, end its name in .csv."
            )
        except (EOFError, pickle.UnpicklingError):
            if process.wait():
                remedy = "Delete any stray cells far from the table, or save the sheet as CSV."
                raise request.too_large(remedy) from None
        finally:
            process.kill()


def _head(rows: Iterator[Row]) -> list[Row]:
    head, cells = [], 0
    for row in rows:
        head.append(row)
        cells += len(row[1]) - row[1].count("")
        if len(head) > (8 if cells > _CELLS_AT_A_TIME else SAMPLE_LINES) and cells:
            break
    return head


def _texts(cells: list[Any]) -> list[str]:
    values, words = split_cells(cells, "the sheet")
    return [
        format_number(value) if value == value else " ".join(word.split())
        for value, word in zip(values.tolist(), words, strict=True)
    ]


def _line(cells: list[Any]) -> str:
    return "\t".join('"' + t.replace('"', '""') + '"' if '"' in t else t for t in _texts(cells))


def _body(rows: Iterator[Row], keeps_empty: bool) -> Iterator[Row]:
    """Less comments and empty rows. Among queries, an empty row counts if another follows it."""
    empty: list[int] = []
    for number, cells in rows:
        if cells.count("") == len(cells):
            empty += [number] if keeps_empty else []
        elif not _is_comment(cells):
            yield from ((above, [""] * len(cells)) for above in empty)
            empty.clear()
            yield number, cells


def _is_comment(cells: list[Any]) -> bool:
    starts_so = isinstance(cells[0], str) and looks_like_comment(cells[0])
    return starts_so and not could_be_row(Record(0, _texts(cells)), "\t")


def _without_footer(
    rows: Iterator[Row], layout: Layout, source: str, notices: list[str]
) -> Iterator[Row]:
    last = deque(islice(rows, FOOTER_LINES))
    for row in rows:
        last.append(row)
        yield last.popleft()
    start = footer_start([Record(number, _texts(cells)) for number, cells in last], layout)
    footer = [row for row in last if start and row[0] >= start]
    if footer:
        text = _line(footer[0][1]).strip()
        notices.append(skipped_notice(source, [number for number, _ in footer], text, "below"))
    yield from islice(last, len(last) - len(footer))


def _gather(rows: Iterator[Row], width: int) -> tuple[Any, list[Collector]]:
    numbers, collectors = Growing(np.empty(0, np.int32)), [Collector() for _ in range(width)]
    while block := list(islice(rows, 1 + _CELLS_AT_A_TIME // max(width, 1))):
        numbers.append([number for number, _ in block])
        columns = zip(*(cells for _, cells in block), strict=True)
        for collector, cells in zip(collectors, columns, strict=True):
            collector.add_mixed(*split_cells(cells, "the sheet", _TRUTH))
    return numbers.array, collectors
