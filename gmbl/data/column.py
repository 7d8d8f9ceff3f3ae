"""One column of a table, read as numbers, dates or labels on demand.

Nothing is an error until a reading is asked for, so an ignored column may hold anything.
"""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.data.dialect import Notation
from gmbl.data.numerals import is_identifier
from gmbl.data.spelling import Spelling, TwoReadings
from gmbl.data.storage import Codes, Stored
from gmbl.data.text import MISSING, format_number, quoted, tidy, unguard
from gmbl.data.writer import Cell
from gmbl.errors import GmblError

ColumnKind = Literal["number", "date", "text", "empty"]


class Origin(NamedTuple):
    """Where a table's rows come from."""

    source: str
    lines: Codes
    notation: Notation
    is_file: bool = True

    def where(self, row: int) -> str:
        if self.lines[row] == 0:  # A query on the command line.
            return self.source
        return f"{self.source}, {'line' if self.is_file else 'row'} {self.lines[row]}"


class Column:
    def __init__(self, name: str, number: int, stored: Stored, origin: Origin) -> None:
        self.name = name
        self.number = number
        self.stored = stored
        self.origin = origin
        self.spelling = Spelling(stored.words)

    def __len__(self) -> int:
        return len(self.origin.lines)

    def where(self, row: int) -> str:
        return f"{self.origin.where(row)}, column {self.number} ({self.name})"

    @cached_property
    def kind(self) -> ColumnKind:
        """What most of the cells are. A few words do not make a column of numbers text."""
        if self.stored.kind:
            return self.stored.kind
        counts = self.stored.word_counts()
        present = ~self.spelling.missing
        unspelled = self.stored.number_count()
        total = unspelled + counts[present].sum()
        if total == 0:
            return "empty"

        def prevail(valid: Bools, others: int = 0) -> bool:
            varied = valid.sum() > max(3, present.sum() / 2)
            return bool(varied or 2 * (others + counts[valid].sum()) >= total)

        if prevail(self.spelling.numbers.valid, unspelled):
            return "number"
        return "date" if prevail(self.spelling.dates.valid) else "text"

    def missing(self) -> Bools:
        if self.kind == "text":
            return self.labels()[0] < 0
        return np.isnan(self.stored.spread(np.where(self.spelling.missing, np.nan, 0.0)))

    def numbers(self, as_dates: bool | None = None) -> Floats:
        """The cells as numbers, NaN where missing; dates are seconds. The result is not a copy."""
        if self.kind == "date" if as_dates is None else as_dates:
            values = self.stored.spread(self._word_dates())
            if self.origin.is_file and self.stored.number_count():
                self._refuse(~np.isnan(values), "is not a date", "Write it like 2026-12-31.")
        else:
            values = self.stored.spread(self._word_numbers())
        self._refuse(np.isinf(values), "is infinite", "Give a finite number, or empty the cell.")
        return values

    def labels(self) -> tuple[Codes, list[str]]:
        """Each row's index into the sorted levels, -1 where missing; and the levels."""
        return self._labels

    def texts(self) -> list[str]:
        """The cells as typed, less outer spaces. Far down a large file, numbers are respelled."""
        mark = self.origin.notation.likely_decimal
        return self.stored.each(
            self.stored.words, lambda x: "NaN" if x != x else format_number(x).replace(".", mark)
        )

    def cells(self) -> list[Cell]:
        """The cells for the writer: numbers where they are that, None where missing."""
        return self.stored.each(self._word_cells(), lambda x: None if x != x else x)

    def _word_cells(self) -> list[Cell]:
        words, spelling = self.stored.words, self.spelling
        if self.kind == "number" and not spelling.unit:
            try:
                values = self._word_numbers().tolist()
            except GmblError:
                pass  # Then its words are only words.
            else:
                return [
                    None if value != value else word if is_identifier(word) else value
                    for word, value in zip(words, values, strict=True)
                ]
        if not self.origin.is_file:
            return [tidy(word) or None for word in words]
        return [None if word in MISSING else unguard(tidy(word)) or None for word in words]

    @cached_property
    def _labels(self) -> tuple[Codes, list[str]]:
        cells = self._word_cells()
        numbers, codes = self.stored.factorize()
        cells += [None if x != x else x for x in numbers.tolist()]
        names = [
            cell if cell is None or isinstance(cell, str) else format_number(cell + 0.0)
            for cell in cells
        ]
        order = {
            name: (isinstance(cell, str), cell) for name, cell in zip(names, cells, strict=True)
        }
        levels = sorted((name for name in order if name is not None), key=order.__getitem__)
        index: dict[str | None, int] = {level: i for i, level in enumerate(levels)}
        return np.array([index.get(name, -1) for name in names], np.int32)[codes], levels

    def _word_numbers(self) -> Floats:
        readings, notation = self.spelling.numbers, self.origin.notation
        self._refuse_strays(readings, "a number")
        with_point = _convention(readings, _decimal_point(notation, self._ambiguous_word(readings)))
        if with_point is None:
            self._refuse_words(
                readings.ambiguous,
                "could have a decimal mark or a thousands mark",
                "Write the column with one decimal mark and no thousands marks, or add a first "
                "line '# decimal: point' or '# decimal: comma'.",
            )
        return readings.values(bool(with_point))

    def _word_dates(self) -> Floats:
        readings, notation = self.spelling.dates, self.origin.notation
        self._refuse_strays(readings, "a date")
        day_first = _convention(readings, notation.day_first)
        if day_first is None:
            self._refuse_words(
                readings.ambiguous,
                "could have the day or the month first",
                "Write dates like 2026-12-31, or add a first line '# dates: day first' or "
                "'# dates: month first'.",
            )
        return readings.values(bool(day_first))

    def _ambiguous_word(self, readings: TwoReadings) -> str:
        return self.stored.words[readings.ambiguous.argmax()] if readings.ambiguous.any() else ""

    def _refuse_strays(self, readings: TwoReadings, what: str) -> None:
        self._refuse_words(
            ~readings.valid & ~self.spelling.missing,
            f"is not {what}",
            "Correct the cell, or empty it if the value is unknown.",
            CellError,
        )

    def _refuse_words(
        self, words: Bools, fault: str, remedy: str, error: type[GmblError] = GmblError
    ) -> None:
        if words.any():
            self._refuse(
                self.stored.spread(np.where(words, 1.0, 0.0), 0.0) > 0, fault, remedy, error
            )

    def _refuse(
        self, rows: Bools, fault: str, remedy: str, error: type[GmblError] = GmblError
    ) -> None:
        if rows.any():
            row = int(rows.argmax())
            raise error(f"{self.where(row)}: {quoted(self.stored.text(row))} {fault}. {remedy}")


class CellError(GmblError):
    """A word among numbers or dates, which would be fine in a column of categories."""


def _convention(readings: TwoReadings, of_file: bool | None) -> bool | None:
    """A column's own cells decide, if they agree, and then the rest of the file."""
    if not readings.needs:
        return of_file
    return next(iter(readings.needs)) if len(readings.needs) == 1 else None


def _decimal_point(notation: Notation, ambiguous: str) -> bool | None:
    """Whether the file's decimal mark is a point, as far as that settles a word like 1.234."""
    if notation.decimal:
        return notation.decimal == "."
    return notation.likely_decimal == "." if notation.likely_decimal in ambiguous else None
