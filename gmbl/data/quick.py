"""Quick ways to read a block in which nothing is out of the ordinary."""

from collections.abc import Sequence

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.column import Column
from gmbl.data.dialect import WHITE_SPACE
from gmbl.data.numerals import is_identifier


def block_of_numbers(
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


def block_of_cells(block: list[str], width: int, separator: str) -> list[list[str]] | None:
    """The lines as columns of cells, if each one is a row and nothing is quoted."""
    text = separator.join(block)
    if separator == WHITE_SPACE or any(mark in text for mark in '"#%`'):
        return None
    blank = separator + " \t"
    if not all(line.count(separator) == width - 1 and line.strip(blank) for line in block):
        return None
    cells = text.split(separator)
    return [cells[column::width] for column in range(width)]


def is_plain(column: Column, decimal: str) -> bool:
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
