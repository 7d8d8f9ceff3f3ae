"""One column of a table, read as numbers, dates or labels on demand.

Nothing is an error until a reading is asked for, so an ignored column may hold anything.
"""

from contextlib import suppress
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.dates import format_date
from gmbl.data.dialect import Notation
from gmbl.data.numerals import is_identifier
from gmbl.data.spelling import Spelling, TwoReadings
from gmbl.data.storage import Codes, Stored
from gmbl.data.text import MISSING, Cell, format_number, quoted, tidy, unguard
from gmbl.errors import GmblError

ColumnKind = Literal["number", "date", "text", "empty"]


class StrayWordError(GmblError):
    """A word among numbers or dates, which would be fine in a column of categories."""


class Origin(NamedTuple):
    """Where a table's rows come from."""

    source: str
    lines: Codes  # 0 for a query on the command line.
    notation: Notation
    is_file: bool = True  # Or else Python objects, whose text is never a marker or guarded.

    def where(self, row: int) -> str:
        noun = "line" if self.is_file else "row"
        return f"{self.source}, {noun} {self.lines[row]}" if self.lines[row] else self.source


class Column:
    def __init__(self, name: str, number: int, stored: Stored, origin: Origin) -> None:
        self.name = name
        self.number = number
        self.stored = stored
        self.origin = origin
        self._labels: dict[bool, tuple[Codes, list[str]]] = {}

    def __len__(self) -> int:
        return len(self.origin.lines)

    def where(self, row: int) -> str:
        return f"{self.origin.where(row)}, column {self.number} ({self.name})"

    @cached_property
    def spelling(self) -> Spelling:
        return Spelling(self.stored.words)

    @cached_property
    def kind(self) -> ColumnKind:
        """What most of the cells are. A few words do not make a column of numbers text."""
        if self.stored.kind:
            return self.stored.kind
        unspelled = int(np.count_nonzero(self.stored.number_rows()))
        if not self.stored.words or self.spelling.missing.all():
            return "number" if unspelled else "empty"
        counts, present = self.stored.word_counts(), ~self.spelling.missing

        def prevail(valid: Bools, others: int = 0) -> bool:
            cells, total = others + counts[valid].sum(), unspelled + counts[present].sum()
            # Many a "<0.1" is still one word among varied numbers.
            return bool(2 * cells >= total or valid.sum() > max(3, present.sum() / 2))

        if prevail(self.spelling.numbers.valid, unspelled):
            return "number"
        return "date" if prevail(self.spelling.dates.valid) else "text"

    def missing(self) -> Bools:
        if self.kind == "text":
            return self.labels()[0] < 0
        present = self.stored.number_rows()
        if self.stored.words:
            present |= self.stored.word_rows(~self.spelling.missing)
        return ~present

    def numbers(self, as_dates: bool | None = None) -> Floats:
        """The cells as numbers, NaN where missing; dates are seconds. The result is not a copy."""
        as_dates = self.kind == "date" if as_dates is None else as_dates
        values = self.stored.values
        if self.stored.words:
            values = self.stored.fill(self._word_dates() if as_dates else self._word_numbers())
        if as_dates and self.origin.is_file:
            self._refuse(self.stored.number_rows(), "is not a date. Write it like 2026-12-31.")
        self._refuse(np.isinf(values), "is infinite. Give a finite number, or empty the cell.")
        return values

    def labels(self, verbatim: bool = False) -> tuple[Codes, list[str]]:
        """Each row's index into the sorted levels, -1 where missing; and the levels.

        In a column of numbers, 1 and 1.0 are one level unless `verbatim`.
        """
        verbatim = verbatim or self.kind != "number"
        if verbatim not in self._labels:
            numbers, codes = self.stored.factorize()
            cells = self._word_texts() if verbatim else self._word_cells
            cells = cells + [self._number_cell(number + 0.0) for number in numbers.tolist()]
            names = [format_number(c + 0.0) if isinstance(c, float) else c for c in cells]
            order = {n: (isinstance(c, str), c) for n, c in zip(names, cells, strict=True)}
            levels = sorted(filter(None, order), key=order.__getitem__)
            index: dict[str | None, int] = {level: i for i, level in enumerate(levels)}
            indices = np.array([index.get(name, -1) for name in names], np.int32)
            self._labels[verbatim] = indices[codes], levels
        return self._labels[verbatim]

    def texts(self) -> list[str]:
        """The cells as typed, less outer spaces. Far down a large file, numbers are respelled."""
        mark = self.origin.notation.likely_decimal
        return self.stored.each(
            None, self.stored.words, lambda x: format_number(x).replace(".", mark)
        )

    def cells(self, rows: Ints | None = None, verbatim: bool = False) -> list[Cell]:
        """The cells for the writer: None where missing, and numbers as such unless `verbatim`."""
        words = self._word_texts() if verbatim else self._word_cells
        return self.stored.each(rows, words, self._number_cell)

    def _number_cell(self, value: float) -> Cell:
        if value != value:
            return None
        return format_date(value) if self.stored.kind == "date" else value

    @cached_property
    def _word_cells(self) -> list[Cell]:
        if self.kind == "number" and not self.spelling.unit:
            with suppress(GmblError):  # Then its words are only words.
                return [
                    None if value != value else word if is_identifier(word) else value
                    for word, value in zip(
                        self.stored.words, self._word_numbers().tolist(), strict=True
                    )
                ]
        return self._word_texts()

    def _word_texts(self) -> list[Cell]:
        words = map(tidy, self.stored.words)
        if self.origin.is_file:
            return [None if word in MISSING else unguard(word) for word in words]
        return [word or None for word in words]

    def _word_numbers(self) -> Floats:
        return self._read(
            self.spelling.numbers,
            self.spelling.has_decimal_point(self.origin.notation),
            "a number",
            "could have a decimal mark or a thousands mark. Write the column with one decimal mark "
            "and no thousands marks, or add a first line '# decimal: point' or '# decimal: comma'.",
        )

    def _word_dates(self) -> Floats:
        return self._read(
            self.spelling.dates,
            self.spelling.dates.convention(self.origin.notation.day_first),
            "a date",
            "could have the day or the month first. Write dates like 2026-12-31, or add a first "
            "line '# dates: day first' or '# dates: month first'.",
        )

    def _read(self, words: TwoReadings, convention: bool | None, what: str, doubt: str) -> Floats:
        strays = ~words.valid & ~self.spelling.missing
        if strays.any():
            fault = f"is not {what}. Correct the cell, or empty it if the value is unknown."
            self._refuse(self.stored.word_rows(strays), fault, StrayWordError)
        if convention is None:
            self._refuse(self.stored.word_rows(words.ambiguous), doubt)
        return words.values(bool(convention))

    def _refuse(self, rows: Bools, fault: str, error: type[GmblError] = GmblError) -> None:
        if rows.any():
            row = int(rows.argmax())
            raise error(f"{self.where(row)}: {quoted(self.stored.text(row))} {fault}")
