"""Aligned tables for people. Cells are plain text, and no number is ever cut short."""

import math
import re
from collections.abc import Iterable, Sequence
from numbers import Integral

import click

from gmbl.data.text import plain

Cell = str | float | None

_GAP = "  "
_NUMBER = re.compile(r"([-+]?\d+)((?:\.\d*)?(?:[eE][-+]?\d+)?%?)")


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
    names: Sequence[str], rows: Iterable[Sequence[Cell]], width: int | None = None, digits: int = 6
) -> list[str]:
    """A bold header and the rows. Columns beyond `width` go on in another block below."""
    texts = [[_text(cell, digits) for cell in row] for row in rows]
    columns = [_aligned(plain(name), [row[i] for row in texts]) for i, name in enumerate(names)]
    lines: list[str] = []
    for block in _blocks(columns, width or math.inf):
        # A later block leaves out the rows that it has nothing for.
        head, *body = zip(*block, strict=True)
        body = [row for row in body if not lines or "".join(row[1:]).strip()]
        lines += ["", click.style(_GAP.join(head).rstrip(), bold=True)]
        lines += [_GAP.join(row).rstrip() for row in body]
    return lines[1:]


def _text(cell: Cell, digits: int) -> str:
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
