"""From the bytes of a text file to lines, and from lines to records of cells.

The separator is the character that splits the most lines into the same number of cells, with the
most numbers among them. Libraries' own sniffers misread aligned files and decimal commas.
"""

import codecs
import csv
import io
import os
import re
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, reduce
from typing import Any, NamedTuple

from gmbl.data.cells import is_date, is_number
from gmbl.data.table import MAX_COLUMNS
from gmbl.data.text import MISSING, WHITE_SPACE, is_missing_number, plain
from gmbl.errors import GmblError
from gmbl.files import FilePath
from gmbl.report import Advance, reporter

MAX_LINE_LENGTH = 4_000_000
_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
ONE_COLUMN = "\t"  # Splits nothing in a file that has no separator.
_BY_PREFERENCE = ("\t", ";", ",", "|", WHITE_SPACE)
_LONG_READ = 50_000_000  # Bytes.
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".parquet")


class Lines:
    """Hands out whole lines, without their ends, and counts them."""

    def __init__(self, stream: Any, name: str, encoding: str, eager: bool) -> None:
        self.name = name
        self.encoding = encoding
        self.live = eager and not stream.seekable()
        self.count = 0
        self.size = 0  # In bytes, if that is known.
        self.advance: Advance = lambda size: None
        self._read = stream.read1 if self.live else stream.read
        self._decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(encoding)(), translate=True
        )
        self._unfinished = ""
        self._ended = False
        self._bytes_read = 0

    @property
    def line_end(self) -> str:
        seen = self._decoder.newlines or "\n"
        return seen if isinstance(seen, str) else seen[-1]

    def estimated_count(self) -> int:
        """How many lines the whole file has, going by those so far; 0 if there is no telling."""
        return self.count * self.size // max(self._bytes_read, 1)

    def block(self, size: int) -> list[str]:
        """About `size` bytes of lines, or from a live pipe those waiting. Empty at the end."""
        lines: list[str] = []
        while not lines and not self._ended:
            lines = (self._unfinished + self._text(size)).split("\n")
            self._unfinished = lines.pop()
            if len(lines[0] if lines else self._unfinished) > MAX_LINE_LENGTH:
                raise GmblError(
                    f"{self.name}, line {self.count + 1}: the line is longer than the limit of "
                    f"{MAX_LINE_LENGTH:,} characters. Give a table with one row a line."
                )
            if self._ended and self._unfinished.strip("\x1a"):
                lines.append(self._unfinished)
        if lines and self.count == 0:
            lines[0] = lines[0].removeprefix("\ufeff")
        self.count += len(lines)
        return lines

    def _text(self, size: int) -> str:
        try:
            data = self._read(size)
            self._ended = not data
            self._bytes_read += len(data)
            self.advance(len(data))
            return self._decoder.decode(data, final=self._ended)
        except (OSError, EOFError, zlib.error) as error:
            raise GmblError(
                f"Cannot read {self.name}: {error}. Check that the file is whole."
            ) from error
        except UnicodeError as error:
            before = data[: getattr(error, "start", 0)]
            line = self.count + 1 + (before.count(b"\n") or before.count(b"\r"))
            raise GmblError(
                f"{self.name}, line {line}: this is not {self.encoding} text. Save the table as "
                "CSV in UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16."
            ) from error


@contextmanager
def open_lines(source: FilePath, encoding: str, eager: bool = False) -> Iterator[Lines]:
    """`-` is standard input. With `eager`, a pipe's lines are handed out as they arrive."""
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise GmblError(
            f"Unknown encoding '{plain(encoding)}'. Common ones are utf-8, cp1252 and utf-16."
        ) from None
    if source == "-":
        yield Lines(sys.stdin.buffer, "standard input", encoding, eager)
        return
    name = plain(os.fspath(source))
    if name.lower().endswith(_WORKBOOKS):
        raise GmblError(f"{name} is not a text file. Save the table as CSV, and give that.")
    opener: Any = open
    if name.lower().endswith(".gz"):
        import gzip

        opener = gzip.open
    try:
        stream = opener(source, "rb")
    except OSError as error:
        raise GmblError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    with stream, ExitStack() as stack:
        lines = Lines(stream, name, encoding, eager)
        if opener is open and not eager:
            lines.size = os.fstat(stream.fileno()).st_size
        if lines.size > _LONG_READ:
            lines.advance = stack.enter_context(reporter().task(f"Reading {name}", lines.size))
        yield lines


class Record(NamedTuple):
    line: int
    cells: list[str]  # As typed, with any outer spaces.
    is_comment: bool = False  # It starts with # or %, and so may or may not be a row.
    is_broken: bool = False  # A quote is left open.


def looks_like_comment(line: str) -> bool:
    return line.lstrip(" ").startswith(("#", "%", "```"))


def could_be_row(comment: Record, separator: str) -> bool:
    """Not among white space, and not if a spreadsheet has only padded it with empty cells."""
    is_padded = filled_length(comment.cells) == 1 and comment.cells[0].lstrip()[1:2] == " "
    return separator != WHITE_SPACE and len(comment.cells) > 1 and not is_padded


def split_records(
    lines: list[str], first: int, separator: str, more: Callable[[], list[str]] = list
) -> Iterator[Record]:
    """The records of a block whose first line has the number `first`, less the blank lines.

    A quoted cell may run over several lines. If it outruns the block, `lines` grows by `more()`.
    """
    position = 0

    def following() -> Iterator[str]:
        nonlocal position
        while True:
            if position == len(lines):
                lines.extend(more())
                if position == len(lines):
                    return
            position += 1
            yield lines[position - 1] + "\n"

    while position < len(lines):
        start, line = position, lines[position]
        position += 1
        if not line.strip(" ") or (line.isspace() and separator != "\t"):
            continue
        is_comment = looks_like_comment(line.lstrip() if separator == WHITE_SPACE else line)
        if separator == WHITE_SPACE:
            cells = line.split() if is_comment and line.split()[0] not in MISSING else words(line)
            yield Record(first + start, cells, is_comment and cells[0] not in MISSING)
        elif '"' not in line:
            yield Record(first + start, line.split(separator), is_comment)
        else:
            position = start
            quoted = None if is_comment else _quoted_cells(following(), separator)
            if quoted is None:
                position = start + 1
                quoted = _quoted_cells(iter([_without_padding(line, separator)]), separator)
            yield Record(first + start, quoted or line.split(separator), is_comment, not quoted)


def words(line: str) -> list[str]:
    """The cells of a line that white space separates, up to any comment at its end."""
    if '"' not in line and "#" not in line:
        return line.split()
    cells = []
    for inside_quotes, bare in _WORD.findall(line):
        if bare == "#":
            break
        cells.append(bare or inside_quotes.replace('""', '"'))
    return cells


def _quoted_cells(lines: Iterator[str], separator: str) -> list[str] | None:
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return None


def _without_padding(line: str, separator: str) -> str:
    """The csv module allows no spaces after a closing quote, but aligned files have them."""
    return re.sub(f'" +(?={re.escape(separator)}|$)', '"', line)


def filled_length(cells: list[str]) -> int:
    """The number of cells up to the last that holds something."""
    length = len(cells)
    while length and not cells[length - 1].strip():
        length -= 1
    return length


@lru_cache(maxsize=4096)
def is_value(cell: str) -> bool:
    return is_number(cell.strip()) or is_date(cell.strip())


def is_word(cell: str) -> bool:
    return not is_value(cell) and not is_missing_number(cell.strip())


class _Split(NamedTuple):
    """How well one separator explains the first lines."""

    separator: str
    rows: int  # Lines that have the usual number of cells.
    values: int
    words: list[str]

    def beats(self, preferred: "_Split") -> bool:
        if self.rows < preferred.rows or self.values < max(preferred.values, 1):
            return False
        if self.rows > preferred.rows or self.quotes() < preferred.quotes():
            return True
        # The preferred character may be a decimal comma, or one tab among aligning spaces.
        return len(self.words) < len(preferred.words) and not any(
            preferred.separator in word for word in self.words
        )

    def quotes(self) -> int:
        """The wrong separator leaves quotes inside its cells."""
        return sum(word.count('"') for word in self.words)


def choose_separator(lines: list[str]) -> str:
    content = [line for line in lines if line.strip() and not looks_like_comment(line)]
    text = "".join(content or lines)
    candidates = []
    for separator in _BY_PREFERENCE:
        if separator == WHITE_SPACE or separator in text:
            records = list(split_records(lines, 1, separator))
            if (width := usual_width(records, separator)) > 1:
                candidates.append((separator, records, width))
    if not candidates:
        return ONE_COLUMN
    if len(candidates) == 1 or candidates[0][2] > MAX_COLUMNS:
        return candidates[0][0]
    splits = (_try(*candidate) for candidate in candidates)
    return reduce(lambda best, split: split if split.beats(best) else best, splits).separator


def _try(separator: str, records: list[Record], width: int) -> _Split:
    rows = [record.cells for record in _uncommented(records) if len(record.cells) == width]
    cells = [cell for row in rows for cell in row]
    if separator == ",":  # In "1,25 300,5" the space groups no thousands.
        cells = ["word" if " " in cell.strip() and is_number(cell) else cell for cell in cells]
    return _Split(separator, len(rows), sum(map(is_value, cells)), list(filter(is_word, cells)))


def usual_width(records: list[Record], separator: str) -> int:
    """The commonest number of cells. Lines of numbers outvote titles, and later lines win ties."""
    if records and separator == WHITE_SPACE and all(record.is_comment for record in records):
        return len(words(" ".join(records[-1].cells).lstrip("#% ")))
    rows = [record.cells for record in reversed(_uncommented(records))]
    votes = Counter(map(len, rows))
    for cells in rows if len(votes) > 1 else ():
        votes[len(cells)] += min(3, sum(map(is_value, cells[-8:])))
    return max(votes, key=votes.__getitem__, default=0)


def _uncommented(records: list[Record]) -> list[Record]:
    filled = [record for record in records if filled_length(record.cells)]
    return [record for record in filled if not record.is_comment] or filled[-1:] or records
