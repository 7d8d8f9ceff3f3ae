"""The short path for one row of numbers and known labels: a list, a dict, or a line of a pipe.

Any other row gets None, and goes the long way, by a `Table`.
"""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.cells import Notation, reads_two_ways
from gmbl.data.coding import are_words
from gmbl.data.schema import Input, Output
from gmbl.data.text import WHITE_SPACE, Cell, is_missing_number

_NUMBERS = {float, int, np.float64, np.int64}
_LABELS = {str, int, bool, np.str_}


def plain_inputs(inputs: Sequence[Input], row: Any) -> Floats | None:
    """As one row of `Dataset.x`."""
    if (
        len(inputs) > 1
        and (inputs[0].sparse or inputs[1].sparse)
        and sum(not p.sparse for p in inputs) == 1
    ):
        return None  # A flat list is then many rows.
    if (cells := _cells(inputs, row)) is None:
        return None
    for place, part in enumerate(inputs):
        cell = cells[place]
        if cell is None and type(row) is not dict:  # A dict may lack its key.
            cells[place] = math.nan
        elif part.kind == "category":
            cells[place] = part.codes.get(str(cell)) if type(cell) in _LABELS else None
            if cells[place] is None:
                return None
        elif type(cell) not in _NUMBERS or part.kind == "date" or abs(cell) > 1e300:
            return None
        elif part.gap_codes and cell in part.gap_codes:
            cells[place] = math.nan
    return np.array([cells], np.float64)


def plain_outputs(outputs: Sequence[Output], row: Any) -> Floats | None:
    """As one row of `Dataset.y`."""
    values: list[float] = []
    cells = _cells(outputs, [row] if type(row) in _NUMBERS or type(row) in _LABELS else row)
    for output, cell in zip(outputs, cells or [None] * len(outputs), strict=True):
        if output.classes and type(cell) in _LABELS and str(cell) in output.classes:
            values += [name == str(cell) for name in output.classes]
        elif not output.classes and type(cell) in _NUMBERS and abs(cell) <= 1e300:
            values.append(cell)
        else:
            return None
    return np.array([values], np.float64)


class PlainLines:
    """Reads lines of `width` cells, in which the `inputs` stand at these `positions`, if at any."""

    def __init__(
        self,
        inputs: Sequence[Input],
        positions: Sequence[int | None],
        width: int,
        notation: Notation,
    ) -> None:
        self._notation, self._width, self._size = notation, width, len(inputs)
        self._separator = None if notation.separator == WHITE_SPACE else notation.separator
        self._read = [
            (index, position, part, are_words(part.levels))
            for index, (position, part) in enumerate(zip(positions, inputs, strict=True))
            if position is not None
        ]
        # Leading zeros and long runs of digits may be an identifier's.
        number = r"[-+]?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?"
        self._is_number = {mark: re.compile(number.replace(".", mark)).fullmatch for mark in ".,"}
        self._is_word = re.compile(r"(?!(?i:inf))[A-Za-z](?:[A-Za-z0-9_ ]*)").fullmatch

    def read(self, line: str) -> tuple[list[Cell], list[float]] | None:
        """The line's cells, and its inputs as a row of `Dataset.x`."""
        notation, texts = self._notation, line.split(self._separator)
        mark = notation.likely_decimal
        if len(texts) != self._width or len(notation.shown_decimals) > 1:
            return None
        is_number, is_settled = self._is_number[mark], notation.known_decimal
        cells: list[Cell] = []
        for place, text in enumerate(texts):
            texts[place] = text = text.strip(" ")
            if is_number(text):
                # The long way takes note of the first mark, and says how it reads 1,234.
                if not is_settled and mark in text and (mark == "," or not reads_two_ways(text)):
                    return None
                cells.append(float(text.replace(",", ".")))
            elif text in ("", "?"):
                cells.append(None)
            elif self._is_word(text) and not is_missing_number(text):
                cells.append(text)
            else:
                return None
        row = [math.nan] * self._size
        for index, position, part, as_text in self._read:
            if (cell := cells[position]) is None and texts[position] not in part.codes:
                continue
            if part.kind == "category" and cell is not None and texts[position] in part.codes:
                row[index] = part.codes[texts[position]]
                cells[position] = texts[position] if as_text else cell
            elif part.kind != "number" or type(cell) is not float:
                return None
            elif cell not in part.gap_codes:
                row[index] = cell
        return (cells, row) if any(texts) else None


def _cells(columns: Sequence[Input | Output], row: Any) -> list[Any] | None:
    if type(row) is np.ndarray and row.shape in ((len(columns),), (1, len(columns))):
        return list(row.ravel().tolist()) if row.dtype.kind in "fi" else None
    if type(row) not in (list, tuple, dict) or len(row) != len(columns):
        return None
    return [row.get(part.name) for part in columns] if type(row) is dict else list(row)
