"""Reading a file into a table, in one pass and block by block.

The first block is kept as typed, and shows which columns hold plain numbers. From then on only
the values of those are kept, and a block that has nothing else goes straight to `numpy.loadtxt`.
"""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import numpy as np

from gmbl.data.column import Origin
from gmbl.data.dialect import Dialect
from gmbl.data.growth import Growing
from gmbl.data.layout import find_layout, is_content
from gmbl.data.lines import Lines, open_lines
from gmbl.data.quick import block_of_cells, block_of_numbers, is_plain, plain_numbers
from gmbl.data.records import split_records
from gmbl.data.rows import row_cells
from gmbl.data.storage import Collector
from gmbl.data.table import Table
from gmbl.errors import GmblError
from gmbl.files import FilePath

_HEAD_LINES = 8
_HEAD_BYTES = 1 << 14
_BLOCK_BYTES = 1 << 18


def read_table(source: FilePath, encoding: str = "utf-8") -> Table:
    """Read a datafile, or standard input for `-`. A header alone is a table of no rows."""
    with open_lines(source, encoding) as lines:
        table = Reader(lines).whole()
    if not table.columns:
        raise GmblError(f"{table.source} is empty. A datafile has one row of values a line.")
    return table


class Reader:
    def __init__(self, lines: Lines, expected: Collection[str] | None = None) -> None:
        """For queries, give the names `expected` in a header. Empty rows then count too."""
        self._lines = lines
        self._keeps_empty_rows = expected is not None
        head = _head(lines)
        if any('"format": "gmbl model"' in line for line in head[:2]):
            raise GmblError(
                f"{lines.name} is a model file, which holds no rows. Name the datafile here, and "
                "the model after --model."
            )
        self._layout = find_layout(lines.name, head, expected)
        self._notation = self._layout.notation
        self._width = len(self._layout.names)
        self._decimal = "."
        self._first_block = head[self._layout.start :]
        self._plain: list[bool] | None = None  # Which columns hold plain numbers.
        # Bare separators at the end of a file are no queries, so they wait for a row below them.
        self._empty_lines: list[int] = []
        self._start_table()

    def whole(self) -> Table:
        self._add(self._first_block)
        for block in self._later_blocks():
            if self._plain is None and len(self._numbers.array):
                self._find_plain_columns()
                for collector in self._collectors:
                    collector.values.reserve(int(1.05 * self._lines.estimated_count()))
            self._add(block)
        return self._table()

    def parts(self) -> Iterator[Table]:
        """A table for each block, the first of them perhaps empty."""
        self._add(self._first_block)
        yield self._table()
        for block in self._later_blocks():
            # A live pipe's first lines are too few to judge the rest by.
            if self._plain is None and len(self._numbers.array) >= _HEAD_LINES:
                self._find_plain_columns()
            self._start_table()
            self._add(block)
            yield self._table()

    def _start_table(self) -> None:
        self._collectors = [Collector() for _ in range(self._width)]
        self._numbers = Growing(np.empty(0, np.int32))  # Each row's line.

    def _table(self) -> Table:
        lines, layout = self._lines, self._layout
        return Table(
            layout.names,
            [collector.stored() for collector in self._collectors],
            Origin(lines.name, self._numbers.array, self._notation),
            Dialect(self._notation.separator, ".", lines.line_end, lines.encoding, layout.padding),
            layout.format,
            layout.notices,
        )

    def _later_blocks(self) -> Iterator[list[str]]:
        while block := self._lines.block(min(max(_BLOCK_BYTES, 1000 * self._width), 3_000_000)):
            yield block

    def _find_plain_columns(self) -> None:
        table = self._table()
        self._decimal = table.dialect.decimal
        self._plain = [is_plain(column, self._decimal) for column in table.columns]

    def _add(self, block: list[str]) -> None:
        first = self._lines.count - len(block) + 1
        separator = self._notation.separator
        columns: list[Any] | None = None
        if self._plain and not self._empty_lines:
            if all(self._plain):
                columns = block_of_numbers(block, self._width, separator, self._decimal)
            columns = columns or block_of_cells(block, self._width, separator)
        if columns:
            self._numbers.append(np.arange(first, first + len(block)))
        for position, cells in enumerate(columns or zip(*self._rows(block, first), strict=True)):
            collector = self._collectors[position]
            if isinstance(cells, np.ndarray):
                collector.values.append(cells)
            elif self._plain and self._plain[position]:
                collector.add_mixed(plain_numbers(cells, self._decimal), cells)
            else:
                collector.add_words(cells)

    def _rows(self, block: list[str], first: int) -> list[list[str]]:
        rows, numbers = [], []
        more = partial(self._lines.block, _HEAD_BYTES)
        for record in split_records(block, first, self._notation.separator, more):
            cells = row_cells(record, self._layout, self._lines.name)
            if cells == [] and self._keeps_empty_rows:
                self._empty_lines.append(record.line)
            if cells or self._lines.live or self._width == 1:
                rows += [[""] * self._width] * len(self._empty_lines)
                numbers += self._empty_lines
                self._empty_lines.clear()
            if cells:
                rows.append(cells)
                numbers.append(record.line)
        self._numbers.append(numbers)
        return rows


def _head(lines: Lines) -> list[str]:
    """Enough lines to judge the file by; from a live pipe, the first that says anything."""
    head: list[str] = []
    wanted = 1 if lines.live else _HEAD_LINES
    while wanted > 0 and (block := lines.block(_BLOCK_BYTES if lines.live else _HEAD_BYTES)):
        head += block
        wanted -= sum(map(is_content, block))
    if "".join(head[:2]).count("\0") * 3 > len("".join(head[:2])):
        raise GmblError(
            f"{lines.name}, line 1: this is not {lines.encoding} text. Save the table as CSV in "
            "UTF-8, or name its encoding, as in --encoding utf-16-le."
        )
    return head
