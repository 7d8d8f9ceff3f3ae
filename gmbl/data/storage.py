"""A column's cells in little memory: numbers in an array, and each distinct word once."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.growth import Growing
from gmbl.data.text import format_number

Codes = np.ndarray[tuple[Any, ...], np.dtype[np.int32]]
T = TypeVar("T")
_NO_CODES: Codes = np.empty(0, np.int32)


class Stored(NamedTuple):
    """Row i is `words[codes[i]]`, or `values[i]` where it has no code: -1, or past their end."""

    values: Floats
    codes: Codes = _NO_CODES
    words: Sequence[str] = ()
    kind: Literal["date", "text"] | None = None  # Known from the type of an array.

    def text(self, row: int) -> str:
        code = self.codes[row] if row < len(self.codes) else -1
        return self.words[code] if code >= 0 else format_number(self.values[row])

    def word_counts(self) -> Ints:
        return np.bincount(self.codes + 1, minlength=len(self.words) + 1)[1:]

    def number_rows(self) -> Bools:
        """The rows that hold a number and no word."""
        rows = self.values == self.values
        rows[: len(self.codes)] &= self.codes < 0
        return rows

    def word_rows(self, words: Bools) -> Bools:
        """The rows that hold one of these words."""
        rows = np.zeros(len(self.values), bool)
        rows[: len(self.codes)] = np.append(words, False)[self.codes]
        return rows

    def fill(self, of_words: Floats) -> Floats:
        """Put each word's value in the rows of `values` that have no other use, and return it."""
        if self.words:
            np.copyto(self.values[: len(self.codes)], of_words[self.codes], where=self.codes >= 0)
        return self.values

    def each(
        self, rows: Ints | None, of_words: Sequence[T], of_number: Callable[[float], T]
    ) -> list[T]:
        """Something for each of the `rows`, which are indices or None for all."""
        rows = np.arange(len(self.values)) if rows is None else rows
        codes = np.full(len(rows), -1)
        coded = rows < len(self.codes)
        codes[coded] = self.codes[rows[coded]]
        return [
            of_words[code] if code >= 0 else of_number(value)
            for code, value in zip(codes.tolist(), self.values[rows].tolist(), strict=True)
        ]

    def factorize(self) -> tuple[Floats, Codes]:
        """The distinct numbers, and each row's index into the words followed by those numbers."""
        codes = np.full(len(self.values), -1, np.int32)
        codes[: len(self.codes)] = self.codes
        uncoded = codes < 0
        numbers, inverse = np.unique(self.values[uncoded], return_inverse=True)
        codes[uncoded] = len(self.words) + inverse
        return numbers, codes


class Collector:
    """Gathers a column block by block."""

    def __init__(self) -> None:
        self.values = Growing(np.empty(0))
        self._codes = Growing(_NO_CODES)
        self._words: dict[str, int] = {}

    def add_words(self, cells: Sequence[str]) -> None:
        self._add_codes(self._code(cells))
        self.values.append(np.full(len(cells), np.nan))

    def add_mixed(self, values: Floats, cells: Sequence[str]) -> None:
        """Keep `values`, and the cell wherever that is NaN."""
        rows = np.flatnonzero(np.isnan(values))
        if len(rows):
            codes = np.full(rows[-1] + 1, -1, np.int32)
            codes[rows] = self._code([cells[row] for row in rows.tolist()])
            self._add_codes(codes)
        self.values.append(values)

    def stored(self) -> Stored:
        return Stored(self.values.array, self._codes.array, list(self._words))

    def _code(self, cells: Sequence[str]) -> Codes:
        words = self._words
        return np.array([words.setdefault(cell.strip(), len(words)) for cell in cells], np.int32)

    def _add_codes(self, codes: Codes) -> None:
        self._codes.append(np.full(len(self.values.array) - len(self._codes.array), -1, np.int32))
        self._codes.append(codes)
