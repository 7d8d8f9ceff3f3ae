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
from gmbl.data.formats.sniff import SAMPLE_LINES, Layout, find_layout, footer_start, skipped_notice
from gmbl.data.frames import split_objects
from gmbl.data.table import Collector, Origin, Table
from gmbl.data.text import Dialect, format_number, listed, plain, quoted
from gmbl.errors import GmblError

Row = tuple[int, list[Any]]  # Its number in the sheet, and its cells.

_CELLS_AT_A_TIME = 50_000


def read(request: Request) -> Table:
    open_file(request.path).close()
    with closing(_decoded(request)) as messages:
        sheet, sheets = next(messages)
        if sheet is None:
            raise GmblError(
                f"{request.name} has no sheet {quoted(str(request.sheet or 1))}. Give one of "
                f"{listed(sheets)}, or its number from 1."
            )
        others = [name for name in sheets if name != sheet]
        source = request.name + f", sheet {plain(sheet)}" * bool(others)
        rows = enumerate(chain.from_iterable(messages), 1)
        head = _head(rows)
        layout = find_layout(source, [_line(cells) for _, cells in head], request.expected, "\t")
        notices = list(layout.notices)
        if others and request.sheet is None and sheet != request.usual_sheet:
            notices.insert(0, f"Read {source}, and not {listed(others)}. --sheet chooses.")
        body = _body(chain(head[layout.start :], rows), keeps_empty=request.expected is not None)
        if request.expected is None:
            body = _without_footer(body, layout, source, notices)
        numbers, collectors = _gather(body, len(head[0][1]) if head else 0)

    stored = [collector.stored() for collector in collectors]
    while len(stored) > len(layout.names) and stored[-1].is_empty():
        stored.pop()
    return Table(
        layout.names + [""] * (len(stored) - len(layout.names)),
        stored,
        Origin(source, numbers, layout.notation),
        Dialect(encoding=request.encoding),
        layout.format,
        notices,
        sheet=sheet,
        obstacle="it is a workbook",
    )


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
    values, words = split_objects(cells, "the sheet")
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
            empty += [number] * keeps_empty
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
            values, words = split_objects(cells, "the sheet")
            if bool in map(type, cells):  # As the sheet shows them, and saves them in CSV.
                words = [
                    w.upper() if type(c) is bool else w for c, w in zip(cells, words, strict=True)
                ]
            collector.add_mixed(values, words)
    return numbers.array, collectors
