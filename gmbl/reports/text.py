"""Numbers, paragraphs and tables as plain text for people. No number is cut short."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral

from gmbl.data.text import Cell, plain

LONGEST_LINE = 100
_GAP = "  "
_NUMBER = re.compile(r"([-+]?\d+)((?:\.\d*)?(?:[eE][-+]?\d+)?%?)")


def wrapped(text: str, width: int | None) -> list[str]:
    """A paragraph's lines, each at its indent. With no `width` it is one line."""
    text = plain(text)
    if not width:
        return [text]
    from textwrap import wrap

    return wrap(
        text,
        min(width, LONGEST_LINE),
        subsequent_indent=" " * (len(text) - len(text.lstrip())),
        break_long_words=False,
        break_on_hyphens=False,
    )


def format_number(value: float, digits: int = 6) -> str:
    """`digits` significant digits, and more where a large number needs them before its point."""
    if isinstance(value, Integral):
        return str(value)
    if math.isnan(value):
        return ""
    if 10.0**digits - 0.5 <= abs(value) < 1e15:
        return f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"  # adding 0.0 drops the sign of -0.0


def table_lines(
    names: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    width: int | None = None,
    digits: int = 6,
    bold: Callable[[str], str] = str,
) -> list[str]:
    """A bold header and the rows. Columns beyond `width` go on in another block below."""
    texts = [[cell_text(cell, digits) for cell in row] for row in rows]
    columns = [_aligned(plain(name), [row[i] for row in texts]) for i, name in enumerate(names)]
    lines: list[str] = []
    for block in _blocks(columns, width or math.inf):
        # A later block leaves out the rows that it has nothing for.
        head, *body = zip(*block, strict=True)
        body = [row for row in body if not lines or "".join(row[1:]).strip()]
        lines += ["", bold(_GAP.join(head).rstrip())]
        lines += [_GAP.join(row).rstrip() for row in body]
    return lines[1:]


def cell_text(cell: Cell, digits: int = 6) -> str:
    if cell is None:
        return ""
    return plain(cell) if isinstance(cell, str) else format_number(cell, digits)


def _aligned(name: str, cells: list[str]) -> list[str]:
    """The name and the cells at one width: text to the left, numbers at their decimal points."""
    matches = [_NUMBER.fullmatch(cell) for cell in cells]
    numeric = all(match or not cell for match, cell in zip(matches, cells, strict=True))
    if numeric:
        tails = [len(match[2]) if match else 0 for match in matches]
        longest = max(tails, default=0)
        cells = [cell + " " * (longest - tail) for cell, tail in zip(cells, tails, strict=True)]
    cells = [name, *cells]
    width = max(map(_width, cells))
    pads = (" " * (width - _width(cell)) for cell in cells)
    return [pad + cell if numeric else cell + pad for pad, cell in zip(pads, cells, strict=True)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _blocks(columns: list[list[str]], width: float) -> list[list[list[str]]]:
    """Each block starts with the first column, by which the reader knows the rows."""
    first, *others = columns
    blocks = [[first]]
    for column in others:
        needed = _width(_GAP.join(cells[0] for cells in (*blocks[-1], column)))
        if needed > width and len(blocks[-1]) > 1:
            blocks.append([first])
        blocks[-1].append(column)
    return blocks
