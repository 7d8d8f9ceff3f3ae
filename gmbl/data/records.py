"""From lines to cells."""

import csv
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gmbl.data.dialect import WHITE_SPACE
from gmbl.data.text import MISSING

_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')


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
