"""Reading a file into a table, in one pass and block by block.

The first block is kept as typed, and shows which columns hold plain numbers. From then on only
the values of those are kept, and a block that has nothing else goes straight to `numpy.loadtxt`.
"""

from array import array
from collections.abc import Collection, Iterator, Sequence
from copy import deepcopy

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.column import Column, Origin
from gmbl.data.dialect import WHITE_SPACE, Dialect
from gmbl.data.layout import find_layout, is_content
from gmbl.data.lines import Lines, open_lines
from gmbl.data.numerals import is_identifier
from gmbl.data.records import Record, could_be_row, filled_length, split_records
from gmbl.data.storage import Collector
from gmbl.data.table import Table
from gmbl.data.text import count
from gmbl.errors import GmblError
from gmbl.files import FilePath

_HEAD_LINES = 8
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
        self._layout = find_layout(lines.name, head, expected)
        self._notation = self._layout.notation
        self._width = len(self._layout.names)
        self._first_block = head[self._layout.start :]
        self._plain: list[bool] | None = None  # Which columns hold plain numbers.
        # Bare separators at the end of a file are no queries, so they wait for a row below them.
        self._empty_lines: list[int] = []
        self._start_table()

    def whole(self) -> Table:
        self._add(self._first_block)
        for block in self._later_blocks():
            if self._plain is None and self._numbers:
                self._find_plain_columns(deepcopy(self._collectors), self._numbers[:])
            self._add(block)
        return self._table(self._collectors, self._numbers)

    def parts(self) -> Iterator[Table]:
        """A table for each block, the first of them perhaps empty."""
        self._add(self._first_block)
        yield self._table(self._collectors, self._numbers)
        for block in self._later_blocks():
            # A live pipe's first lines are too few to judge the rest by.
            if self._plain is None and len(self._numbers) >= _HEAD_LINES:
                self._find_plain_columns(self._collectors, self._numbers)
            self._start_table()
            self._add(block)
            yield self._table(self._collectors, self._numbers)

    def _start_table(self) -> None:
        self._collectors = [Collector() for _ in range(self._width)]
        self._numbers = array("i")

    def _table(self, collectors: list[Collector], numbers: "array[int]") -> Table:
        lines, layout = self._lines, self._layout
        return Table(
            layout.names,
            [collector.stored() for collector in collectors],
            Origin(lines.name, np.frombuffer(numbers, np.int32), self._notation),
            Dialect(self._notation.separator, ".", lines.line_end, lines.encoding, layout.padding),
            layout.format,
            layout.notices,
        )

    def _later_blocks(self) -> Iterator[list[str]]:
        while block := self._lines.block(min(max(_BLOCK_BYTES, 1000 * self._width), 3_000_000)):
            yield block

    def _find_plain_columns(self, collectors: list[Collector], numbers: "array[int]") -> None:
        table = self._table(collectors, numbers)
        self._decimal = table.dialect.decimal
        self._plain = [_is_plain(column, self._decimal) for column in table.columns]

    def _add(self, block: list[str]) -> None:
        first = self._lines.count - len(block) + 1
        is_plain = self._plain and all(self._plain) and not self._empty_lines
        matrix = self._only_numbers(block) if is_plain else None
        if matrix is not None:
            self._numbers.frombytes(np.arange(first, first + len(block), dtype=np.int32).tobytes())
            for collector, values in zip(self._collectors, matrix.T, strict=True):
                collector.add_numbers(values)
            return
        rows = self._rows(block, first)
        for position, column in enumerate(zip(*rows, strict=True)):
            if self._plain and self._plain[position]:
                self._collectors[position].add_mixed(_floats(column, self._decimal), column)
            else:
                self._collectors[position].add_words(column)

    def _rows(self, block: list[str], first: int) -> list[list[str]]:
        rows = []
        for record in split_records(block, first, self._notation.separator, self._lines.block):
            cells = self._cells(record)
            if cells == [] and self._keeps_empty_rows:
                self._empty_lines.append(record.line)
            if cells or self._lines.live or self._width == 1:
                rows += [[""] * self._width] * len(self._empty_lines)
                self._numbers.extend(self._empty_lines)
                self._empty_lines.clear()
            if cells:
                rows.append(cells)
                self._numbers.append(record.line)
        return rows

    def _only_numbers(self, block: list[str]) -> Floats | None:
        separator = self._notation.separator
        if self._decimal == ",":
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
        return matrix if matrix.shape == (len(block), self._width) else None

    def _cells(self, record: Record) -> list[str] | None:
        """The record as a row, empty if it holds nothing, or None if it is a comment."""
        cells, width, padding = record.cells, self._width, self._layout.padding
        if (
            len(cells) == width
            and cells[-1].strip()
            and not (record.is_comment or record.is_broken)
        ):
            return cells
        filled = filled_length(cells)
        fits = filled <= width <= len(cells) <= width + padding
        if record.is_comment and not (fits and could_be_row(record, self._notation.separator)):
            return None
        if filled == 0:
            return []
        if fits and not record.is_broken:
            return cells[:width] if padding else cells
        where = f"{self._lines.name}, line {record.line}"
        if record.is_broken:
            raise GmblError(
                f"{where}: a quote is not closed where its cell ends. Close it, and write a quote "
                'inside a quoted cell as "".'
            )
        remedy = (
            "Add the missing cells, with ? for an unknown value, or start the line with #."
            if len(cells) < width
            else "Remove the extra cells, or put quotes around a cell that holds the separator."
        )
        raise GmblError(
            f"{where}: the row has {count(len(cells), 'cell')}, but the table has "
            f"{count(width, 'column')}. {remedy}"
        )


def _head(lines: Lines) -> list[str]:
    """Enough lines to judge the file by; from a live pipe, the first that says anything."""
    head: list[str] = []
    wanted = 1 if lines.live else _HEAD_LINES
    while wanted > 0 and (block := lines.block()):
        head += block
        wanted -= sum(map(is_content, block))
    if "".join(head[:2]).count("\0") * 3 > len("".join(head[:2])):
        raise GmblError(
            f"{lines.name}, line 1: this is not {lines.encoding} text. Save the table as CSV in "
            "UTF-8, or name its encoding, as in --encoding utf-16-le."
        )
    return head


def _is_plain(column: Column, decimal: str) -> bool:
    """Whether the values alone say all that the cells do."""
    words = column.stored.words
    unread = np.isnan(_floats(words, decimal)) & ~column.spelling.missing
    return not unread.any() and not any(map(is_identifier, words))


def _floats(cells: Sequence[str], decimal: str) -> Floats:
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
