"""From the bytes of a text file to lines, and from lines to records of cells.

The separator is the character that splits the most lines into the same number of cells, with the
most numbers among them. Libraries' own sniffers misread aligned files and decimal commas.
"""

import codecs
import csv
import io
import os
import re
import stat
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, reduce
from math import isnan
from typing import Any, BinaryIO, NamedTuple

from gmbl.data.cells import duration, is_date, is_number
from gmbl.data.table import MAX_COLUMNS
from gmbl.data.text import WHITE_SPACE, is_missing, is_missing_number, plain
from gmbl.errors import GmblError
from gmbl.files import FilePath, is_gzip
from gmbl.report import Advance, reporter

MAX_LINE_LENGTH = 4_000_000
FOOTER_LINES = 50
_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
ONE_COLUMN = "\t"  # Splits nothing in a file that has no separator.
_BY_PREFERENCE = ("\t", ";", ",", "|", WHITE_SPACE)
_LONG_READ = 50_000_000  # Bytes.


class Lines:
    """Hands out whole lines, without their ends, and counts them.

    With `eager`, anything but a file is `live`: its lines are handed out as they arrive, and a byte
    that is no text stays in its line as a lone surrogate.
    """

    def __init__(self, stream: Any, name: str, encoding: str, eager: bool) -> None:
        self.name = name
        self.encoding = encoding
        self.live = eager and not _is_file(stream)
        self.obstacle = ""  # As for a `Table`.
        self.count = 0
        self.size = 0  # In bytes, if that is known.
        self.advance: Advance = lambda size: None
        self._read = stream.read1 if self.live else stream.read
        decoder = codecs.getincrementaldecoder(encoding)(
            "surrogateescape" if self.live else "strict"
        )
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        self._ahead: list[str] = []  # Held back, so that the last block has any footer whole.
        self._held_back = 0 if eager else FOOTER_LINES
        self._unfinished = ""
        self.ended = False
        self._bytes_read = 0

    @property
    def line_end(self) -> str:
        seen = self._decoder.newlines or "\n"
        return seen if isinstance(seen, str) else seen[-1]

    def estimated_count(self) -> int:
        """How many lines the whole file has, going by those so far; 0 if there is no telling."""
        return (self.count + len(self._ahead)) * self.size // max(self._bytes_read, 1)

    def block(self, size: int) -> list[str]:
        """About `size` bytes of lines, or from a live pipe those waiting. Empty at the end."""
        lines, length = self._ahead, 0
        while len(lines) <= self._held_back and length < MAX_LINE_LENGTH and not self.ended:
            new = (self._unfinished + self._text(size)).split("\n")
            self._unfinished = new.pop()
            length += len(new[0]) if new else 0
            if len(new[0] if new else self._unfinished) > MAX_LINE_LENGTH:
                raise GmblError(
                    f"{self.name}, line {self.count + len(lines) + 1}: the line is longer than the "
                    f"limit of {MAX_LINE_LENGTH:,} characters. Give a table with one row a line."
                )
            lines += new
            if self.ended and self._unfinished.strip("\x1a"):
                lines.append(self._unfinished)
        ready = len(lines) - self._held_back
        ready = len(lines) if self.ended or ready <= 0 else ready
        lines, self._ahead = lines[:ready], lines[ready:]
        if lines and self.count == 0:
            lines[0] = lines[0].removeprefix("\ufeff")
        self.count += len(lines)
        return lines

    def _text(self, size: int) -> str:
        try:
            data = self._read(size)
            self.ended = not data
            self._bytes_read += len(data)
            self.advance(len(data))
            return self._decoder.decode(data, final=self.ended)
        except (OSError, EOFError, zlib.error) as error:
            raise GmblError(
                f"Cannot read {self.name}: {error}. Check that the file is whole."
            ) from error
        except UnicodeError as error:
            before = data[: getattr(error, "start", 0)]
            line = self.count + len(self._ahead) + 1 + (before.count(b"\n") or before.count(b"\r"))
            raise GmblError(
                f"{self.name}, line {line}: this is not {self.encoding} text. Save the table as "
                "CSV in UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16."
            ) from error


def _is_file(stream: Any) -> bool:
    """`seekable` cannot tell: on Windows a pipe claims to be."""
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except OSError:
        return False


def open_file(path: FilePath) -> BinaryIO:
    try:
        return open(path, "rb")
    except OSError as error:
        name = plain(os.fspath(path))
        raise GmblError(f"Cannot read {name}: {error.strerror}. Check the path.") from error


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
        lines = Lines(sys.stdin.buffer, "standard input", encoding, eager)
        lines.obstacle = "it is no file"
        yield lines
        return
    name = plain(os.fspath(source))
    with open_file(source) as file, ExitStack() as stack:
        stream: Any = file
        if is_gzip(source):
            import gzip

            stream = stack.enter_context(gzip.open(file))
        lines = Lines(stream, name, encoding, eager)
        lines.obstacle = "" if stream is file else "it is compressed"
        if stream is file and not eager:
            lines.size = os.fstat(file.fileno()).st_size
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


def is_tagged(line: str) -> bool:
    """Whether the sign of a comment may be part of a word, as in #12 or #N/A."""
    return line.lstrip(" ")[1:2].strip("#% ") != ""


def is_tagged_row(record: Record) -> bool:
    """Whether a record that starts like a comment has the looks of a row: #12,red,0.5."""
    return is_tagged(record.cells[0]) and any(map(is_value, record.cells[1:]))


def could_be_row(comment: Record, separator: str) -> bool:
    """Not among white space, and not if a spreadsheet has only padded it with empty cells."""
    is_padded = filled_length(comment.cells) == 1 and comment.cells[0].lstrip()[1:2] == " "
    return separator != WHITE_SPACE and len(comment.cells) > 1 and not is_padded


def split_records(
    lines: list[str],
    first: int,
    separator: str,
    more: Callable[[], list[str]] = list,
    remarks: bool = True,
) -> Iterator[Record]:
    """The records of a block whose first line has the number `first`, less the blank lines.

    A quoted cell may run over several lines. If it outruns the block, `lines` grows by `more()`.
    Without `remarks`, the comments that cannot be rows are left out too.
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
        if not remarks and line[0] in "#%" and separator not in line:
            continue
        is_comment = looks_like_comment(line.lstrip() if separator == WHITE_SPACE else line)
        if separator == WHITE_SPACE:
            is_comment = is_comment and not is_missing(line.split()[0])
            yield Record(first + start, line.split() if is_comment else words(line), is_comment)
        elif '"' not in line:
            yield Record(first + start, line.split(separator), is_comment)
        else:
            position = start
            may_be_row = not is_comment or is_tagged(line)
            quoted = _quoted_cells(following(), separator) if may_be_row else None
            is_comment = is_comment and (quoted is None or position == start + 1)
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
    word = cell.strip()
    return is_number(word) or is_date(word) or not isnan(duration(word))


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
    voters = _uncommented(records)
    if voters and separator != WHITE_SPACE:
        voters += [
            r for r in records if r.is_comment and r.line > voters[0].line and is_tagged_row(r)
        ]
    rows = [record.cells for record in sorted(voters, reverse=True)]
    votes = Counter(map(len, rows))
    for cells in rows if len(votes) > 1 else ():
        values = sum(map(is_value, cells[-8:]))
        votes[len(cells)] += 3 if values == len(cells) > 1 else min(3, values)
    return max(votes, key=votes.__getitem__, default=0)


def _uncommented(records: list[Record]) -> list[Record]:
    filled = [record for record in records if filled_length(record.cells)]
    return [record for record in filled if not record.is_comment] or filled[-1:] or records
