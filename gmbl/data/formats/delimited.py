"""Text with a row a line, read in one pass and block by block.

The first block is kept as typed, and shows which columns hold plain numbers. From then on only
the values of those are kept, and a block that has nothing else goes straight to `numpy.loadtxt`.
"""

from array import array
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from gmbl.arrays import Floats, Growing
from gmbl.data.formats.records import (
    MAX_LINE_LENGTH,
    Lines,
    filled_length,
    looks_like_comment,
    split_records,
)
from gmbl.data.formats.sniff import (
    SAMPLE_LINES,
    Layout,
    find_layout,
    footer_start,
    has_numbers,
    is_content,
    row_cells,
    skipped_notice,
)
from gmbl.data.table import Collector, Column, Origin, Table
from gmbl.data.text import WHITE_SPACE, Dialect, is_identifier
from gmbl.data.totals import without_totals
from gmbl.errors import GmblError

MAX_HEAD_LINES = 100_000
_HEAD_ROWS = 8
_HEAD_BYTES = 1 << 14
_BLOCK_BYTES = 1 << 18


class Reader:
    """Reads a whole file."""

    def __init__(self, lines: Lines, expected: Collection[str] | None = None) -> None:
        """For queries, give the names `expected` in a header. Empty rows then count too."""
        self._lines = lines
        head = _head(lines)
        refuse_non_table(lines, head)
        self._layout = find_layout(lines.name, head, expected)
        self._rows = Gatherer(lines, self._layout, keeps_empty=expected is not None)
        self._first_block = head[self._layout.start :]

    def whole(self) -> Table:
        lines, rows, is_reserved = self._lines, self._rows, False
        for block in self._blocks():
            if not is_reserved and len(rows):
                rows.find_plain_columns()
                rows.reserve(int(1.05 * lines.estimated_count()))
                is_reserved = True
            first = lines.count - len(block) + 1
            rows.add(
                self._without_footer(block, first) if lines.ended else block, first, self._more
            )
        return rows.table() if self._layout.keeps_totals else without_totals(rows.table())

    def parts(self) -> Iterator[Table]:
        """A table for each block, the first of them perhaps empty."""
        for block in self._blocks():
            yield self._rows.part(block, self._lines.count - len(block) + 1, self._more)

    def _blocks(self) -> Iterator[list[str]]:
        yield self._first_block
        size = min(max(_BLOCK_BYTES, 1000 * len(self._layout.names)), 3_000_000)
        while block := self._lines.block(size):
            yield block

    def _more(self) -> list[str]:
        return self._lines.block(_HEAD_BYTES)

    def _without_footer(self, block: list[str], first: int) -> list[str]:
        records = list(split_records(block, first, self._layout.notation.separator))
        start = footer_start(records, self._layout)
        if start is None:
            return block
        skipped = [r.line for r in records if r.line >= start and filled_length(r.cells)]
        notice = skipped_notice(self._lines.name, skipped, block[start - first], "below")
        self._rows.notices.append(notice)
        return block[: start - first]


class Gatherer:
    """Gathers blocks of lines of a known layout into a table."""

    def __init__(self, lines: Lines, layout: Layout, keeps_empty: bool) -> None:
        self.notices = list(layout.notices)
        self._lines = lines
        self._layout = layout
        self._keeps_empty = keeps_empty
        self._width = len(layout.names)
        self._decimal = "."
        self._plain: list[bool] | None = None  # Which columns hold plain numbers.
        # Bare separators at the end of a file are no queries, so they wait for a row below them.
        self._empty_lines = array("i")
        self._start_table()

    def __len__(self) -> int:
        return len(self._numbers.array)

    def table(self) -> Table:
        lines, layout, notation = self._lines, self._layout, self._layout.notation
        return Table(
            layout.names,
            [c.stored(unit) for c, unit in zip(self._collectors, layout.units, strict=True)],
            Origin(lines.name, self._numbers.array, notation),
            Dialect(notation.separator, ".", lines.line_end, lines.encoding, layout.padding),
            layout.format,
            self.notices,
            obstacle=lines.obstacle,
        )

    def part(self, block: list[str], first: int, more: Callable[[], list[str]] = list) -> Table:
        """A table of this block alone. One that raises leaves no trace."""
        # A live pipe's first lines are too few to judge the rest by.
        if self._plain is None and len(self) >= _HEAD_ROWS:
            self.find_plain_columns()
        self._start_table()
        self.add(block, first, more)
        return self.table()

    def reserve(self, rows: int) -> None:
        for collector in self._collectors:
            collector.values.reserve(rows)

    def find_plain_columns(self) -> None:
        table = self.table()
        self._decimal = table.dialect.decimal
        self._plain = [_is_plain(column, self._decimal) for column in table.columns]

    def add(self, block: list[str], first: int, more: Callable[[], list[str]]) -> None:
        """`first` is the number of the block's first line. `more` is for a cell that outruns it."""
        separator = self._layout.notation.separator
        columns: list[Any] | None = None
        if self._plain and block and not self._empty_lines:
            if all(self._plain):
                columns = _block_of_numbers(block, self._width, separator, self._decimal)
            columns = columns or _block_of_cells(block, self._width, separator)
        if columns:
            self._numbers.append(np.arange(first, first + len(block)))
        for position, cells in enumerate(
            columns or zip(*self._rows(block, first, more), strict=True)
        ):
            collector = self._collectors[position]
            if isinstance(cells, np.ndarray):
                collector.values.append(cells)
            elif self._plain and self._plain[position]:
                collector.add_mixed(plain_numbers(cells, self._decimal), cells)
            else:
                collector.add_words(cells)

    def _start_table(self) -> None:
        self._collectors = [Collector() for _ in range(self._width)]
        self._numbers = Growing(np.empty(0, np.int32))  # Each row's line.

    def _rows(self, block: list[str], first: int, more: Callable[[], list[str]]) -> list[list[str]]:
        rows: list[list[str]] = []
        numbers: list[int] = []
        separator = self._layout.notation.separator
        if not self._keeps_empty and not any(line.strip(separator) for line in block):
            return rows  # A spreadsheet may save a million rows of bare separators.
        for record in split_records(block, first, separator, more, remarks=False):
            cells = row_cells(record, self._layout, self._lines.name)
            if cells == [] and self._keeps_empty:
                self._empty_lines.append(record.line)
            if self._empty_lines and (cells or self._lines.live or self._width == 1):
                rows += [[""] * self._width] * len(self._empty_lines)
                numbers += self._empty_lines
                del self._empty_lines[:]
            if cells:
                rows.append(cells)
                numbers.append(record.line)
        self._numbers.append(numbers)
        return rows


def _head(lines: Lines) -> list[str]:
    """Enough lines to judge the file by: more of them, while most look like prose."""
    head: list[str] = []
    length = content = rows = 0
    while content < _HEAD_ROWS or (2 * rows < content < SAMPLE_LINES and length < 4 * _HEAD_BYTES):
        if not (block := lines.block(_HEAD_BYTES)):
            break
        head += block
        length += sum(map(len, block))
        telling = list(islice(filter(is_content, block), SAMPLE_LINES))
        content, rows = content + len(telling), rows + sum(map(has_numbers, telling))
        if len(head) > MAX_HEAD_LINES or length > 3 * MAX_LINE_LENGTH:
            if content > 1:
                break
            raise GmblError(
                f"{lines.name} has no row within the limit of {MAX_HEAD_LINES:,} lines or "
                f"{3 * MAX_LINE_LENGTH:,} characters. Remove the comments above the table."
            )
    return head


def refuse_non_table(lines: Lines, head: list[str]) -> None:
    if "".join(head[:2]).count("\0") * 3 > len("".join(head[:2])):
        raise GmblError(
            f"{lines.name}, line 1: this is not {lines.encoding} text. Save the table as CSV in "
            "UTF-8, or name its encoding, as in --encoding utf-16-le."
        )
    if any('"format": "gmbl model"' in line for line in head[:2] if not looks_like_comment(line)):
        raise GmblError(
            f"{lines.name} is a model file, which holds no rows. Name the datafile here, and "
            "the model after --model."
        )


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
    unread = np.isnan(plain_numbers(words, decimal)) & ~column.spelling.missing
    return not unread.any() and not any(map(is_identifier, words))


def plain_numbers(cells: Sequence[str], decimal: str) -> Floats:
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
