"""Text with a row a line, read in one pass and block by block.

The first block is kept as typed, and shows which columns hold plain numbers. From then on only
the values of those are kept, and a block that has nothing else goes straight to `numpy.loadtxt`.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from gmbl.arrays import Floats, Growing
from gmbl.data.formats.records import Lines, split_records
from gmbl.data.formats.sniff import find_layout, is_content, row_cells
from gmbl.data.table import Collector, Column, Origin, Table
from gmbl.data.text import WHITE_SPACE, Dialect, is_identifier
from gmbl.errors import GmblError

_HEAD_LINES = 8
_HEAD_BYTES = 1 << 14
_BLOCK_BYTES = 1 << 18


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
        self._plain = [_is_plain(column, self._decimal) for column in table.columns]

    def _add(self, block: list[str]) -> None:
        first = self._lines.count - len(block) + 1
        separator = self._notation.separator
        columns: list[Any] | None = None
        if self._plain and not self._empty_lines:
            if all(self._plain):
                columns = _block_of_numbers(block, self._width, separator, self._decimal)
            columns = columns or _block_of_cells(block, self._width, separator)
        if columns:
            self._numbers.append(np.arange(first, first + len(block)))
        for position, cells in enumerate(columns or zip(*self._rows(block, first), strict=True)):
            collector = self._collectors[position]
            if isinstance(cells, np.ndarray):
                collector.values.append(cells)
            elif self._plain and self._plain[position]:
                collector.add_mixed(_plain_numbers(cells, self._decimal), cells)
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


def _block_of_numbers(
    block: list[str], width: int, separator: str, decimal: str
) -> list[Floats] | None:
    """The lines as columns, if each one is a row of plain numbers."""
    if decimal == ",":
        text = "\n".join(block)
        if "." in text or separator == ",":
            return None
        block = text.replace(",", ".").split("\n")
    if not block[0].strip():
        return None  # loadtxt warns of a block with no rows.
    try:
        delimiter = None if separator == WHITE_SPACE else separator
        matrix = np.loadtxt(block, delimiter=delimiter, comments=None, ndmin=2)
    except ValueError:
        return None
    return list(matrix.T) if matrix.shape == (len(block), width) else None


def _block_of_cells(block: list[str], width: int, separator: str) -> list[list[str]] | None:
    """The lines as columns of cells, if each one is a row and nothing is quoted."""
    text = separator.join(block)
    if separator == WHITE_SPACE or any(mark in text for mark in '"#%`'):
        return None
    blank = separator + " \t"
    if not all(line.count(separator) == width - 1 and line.strip(blank) for line in block):
        return None
    cells = text.split(separator)
    return [cells[column::width] for column in range(width)]


def _is_plain(column: Column, decimal: str) -> bool:
    """Whether the values alone say all that the cells do."""
    words = column.stored.words
    unread = np.isnan(_plain_numbers(words, decimal)) & ~column.spelling.missing
    return not unread.any() and not any(map(is_identifier, words))


def _plain_numbers(cells: Sequence[str], decimal: str) -> Floats:
    """The cells that are plain numbers, and NaN for the others."""
    if decimal == ",":
        cells = ["" if "." in cell else cell.replace(",", ".") for cell in cells]
    try:
        if "_" not in "".join(cells):  # Python reads 1_0 as 10.
            return np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        pass
    return np.fromiter(map(_float_or_nan, cells), np.float64, len(cells))


def _float_or_nan(cell: str) -> float:
    try:
        return np.nan if "_" in cell else float(cell)
    except ValueError:
        return np.nan
