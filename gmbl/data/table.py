"""Named columns of cells, before any of them has a role. Every file format ends here.

A column keeps its numbers in an array and each distinct word once, and is read as numbers, dates or
labels on demand. Nothing is an error until a reading is asked for, so an ignored column may hold
anything.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from gmbl.arrays import Bools, Floats, Growing, Ints
from gmbl.data.cells import Notation, format_date, split_unit
from gmbl.data.spelling import Spelling, TwoReadings
from gmbl.data.text import (
    CSV,
    Cell,
    Dialect,
    find_name,
    format_number,
    is_identifier,
    is_missing,
    listed,
    plural,
    quoted,
    tidy,
    unguard,
)
from gmbl.data.units import DURATION, FRACTION, same_unit
from gmbl.errors import GmblError

MAX_COLUMNS = 10_000
HIDDEN = "hidden in the sheet"

ColumnKind = Literal["number", "date", "text", "empty"]
Codes = np.ndarray[tuple[Any, ...], np.dtype[np.int32]]
T = TypeVar("T")
_NO_CODES: Codes = np.empty(0, np.int32)


class Stored(NamedTuple):
    """Row i is `words[codes[i]]`, or `values[i]` where it has no code: -1, or past their end."""

    values: Floats
    codes: Codes = _NO_CODES
    words: Sequence[str] = ()
    kind: Literal["date", "text"] | None = None  # Known from the type of an array.
    is_ordered: bool = False  # The file has declared the words as levels, in this order.
    unit: str = ""  # Known from a type, a number format or a line of units.
    unfit: str = ""  # Why the column has a role only if it is given one, such as `HIDDEN`.

    def take(self, rows: Bools) -> "Stored":
        """These rows, less the words that only others have."""
        codes = self.codes[rows[: len(self.codes)]]
        used = np.flatnonzero(self._replace(codes=codes).word_counts())
        renumbered = np.full(len(self.words) + 1, -1, np.int32)
        renumbered[used] = np.arange(len(used))
        words = [self.words[code] for code in used.tolist()]
        return self._replace(values=self.values[rows], codes=renumbered[codes], words=words)

    def is_empty(self) -> bool:
        return not any(self.words) and bool(np.isnan(self.values).all())

    def code(self, row: int) -> int:
        return int(self.codes[row]) if row < len(self.codes) else -1

    def codes_at(self, rows: Ints) -> Ints:
        codes = np.full(len(rows), -1)
        coded = rows < len(self.codes)
        codes[coded] = self.codes[rows[coded]]
        return codes

    def text(self, row: int) -> str:
        code = self.code(row)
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
        codes = self.codes_at(rows)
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

    def __init__(self, words: Sequence[str] = ()) -> None:
        """`words` are known beforehand, and come first."""
        self.values = Growing(np.empty(0))
        self._codes = Growing(_NO_CODES)
        self._words = {word: code for code, word in enumerate(dict.fromkeys(words))}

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

    def stored(self, unit: str = "") -> Stored:
        return Stored(self.values.array, self._codes.array, list(self._words), unit=unit)

    def _code(self, cells: Sequence[str]) -> Codes:
        words = self._words
        return np.array([words.setdefault(cell.strip(), len(words)) for cell in cells], np.int32)

    def _add_codes(self, codes: Codes) -> None:
        self._codes.append(np.full(len(self.values.array) - len(self._codes.array), -1, np.int32))
        self._codes.append(codes)


class CellError(GmblError):
    """A cell that cannot be read as its column is."""

    brief = ""  # The cell and its fault, for where the column is known and no remedy is wanted.


class StrayWordError(CellError):
    """A word among numbers or dates, which would be fine in a column of categories."""


class Origin(NamedTuple):
    """Where a table's rows come from."""

    source: str
    lines: Codes  # 0 for a query on the command line.
    notation: Notation
    is_file: bool = True  # Or else Python objects, or a model's own rows.
    noun: str = "line"  # What `lines` count.
    added_from: float = np.inf  # The line from which on rows were added to a model file.
    last_line: int = 0  # The last that any row of a model file has had.
    has_nulls: bool = False  # The file's format marks gaps itself.

    @property
    def is_typed(self) -> bool:
        """Whether text stands for itself, and is neither a marker such as NA nor guarded."""
        return self.has_nulls or not self.is_file

    def places(self, rows: Sequence[int] | Ints) -> str:
        """Such as "line 3" or "rows 1, 2"."""
        numbers = ", ".join(map(str, self.lines[rows[:5]]))
        return f"{plural(self.noun, len(rows))} {numbers}{', ...' if len(rows) > 5 else ''}"

    def where(self, row: int) -> str:
        return f"{self.source}, {self.places([row])}" if self.lines[row] else self.source


class Column:
    def __init__(self, name: str, number: int, stored: Stored, origin: Origin) -> None:
        self.name = name
        self.number = number
        self.stored = stored
        self.origin = origin
        self._labels: dict[bool, tuple[Codes, list[str]]] = {}
        self._expected_unit = ""
        self._scale = 1.0  # From the cells' unit to the expected one.

    def __len__(self) -> int:
        return len(self.origin.lines)

    def where(self, row: int) -> str:
        return f"{self.origin.where(row)}, column {self.number} ({self.name})"

    @cached_property
    def spelling(self) -> Spelling:
        return Spelling(self.stored.words, bool(self.stored.number_rows().any()))

    @property
    def unit(self) -> str:
        """The one that `numbers` are in, if it is known."""
        if self._expected_unit or not self.stored.words:
            return self._expected_unit or self.stored.unit
        return DURATION if self.spelling.has_durations else self.spelling.unit or self.stored.unit

    def expect_unit(self, unit: str) -> None:
        """From now on, read numbers in a model's unit. One in any other is an error."""
        own = self.stored.unit or unit
        if {own, unit} == {"%", FRACTION}:
            self._scale = 100.0 if unit == "%" else 0.01
        elif not same_unit(own, unit):
            raise GmblError(
                f"{self.origin.source}, column {self.number} ({self.name}): it is in {own}, but "
                f"the model has it in {unit}. Convert the column."
            )
        if self.stored.words and unit != self._expected_unit:
            self.spelling = Spelling(self.stored.words, False, own)
            self._forget("kind")
        self._expected_unit = unit

    def expect_levels(self, levels: Sequence[str]) -> None:
        """From now on, a word such as NA is a label if it is among a model's levels, or else a gap.

        But a file that tells the label 'NA from the gap NA is taken at its word.
        """
        if self.origin.is_file and self._markers:
            words = set(self.stored.words)
            labels = {word for word in self._markers if word in levels and f"'{word}" not in words}
            self._gap_words = self._markers - labels
            self._forget()

    def _forget(self, *names: str) -> None:
        self._labels.clear()
        for name in ("_word_cells", *names):
            vars(self).pop(name, None)

    @cached_property
    def _markers(self) -> set[str]:
        return {word for word in map(tidy, self.stored.words) if word and is_missing(word)}

    @cached_property
    def _gap_words(self) -> set[str]:
        """Those that are gaps among labels."""
        return set() if self.origin.is_typed else self._markers

    @cached_property
    def kind(self) -> ColumnKind:
        """What most of the cells are. A few words do not make a column of numbers text."""
        if self.stored.kind:
            return self.stored.kind
        unspelled = int(np.count_nonzero(self.stored.number_rows()))
        if not self.stored.words or self.spelling.missing.all():
            return "number" if unspelled else "empty"
        spelling = self.spelling
        counts, present = self.stored.word_counts(), ~spelling.missing
        total = unspelled + counts[present].sum()

        def vary(valid: Bools) -> bool:
            """Many a "none" is still one word among varied numbers."""
            return bool(valid.sum() > max(3, present.sum() / 2))

        valid = spelling.numbers.valid
        # 5 mg, 10 mg and placebo are levels, so numbers with a unit must be nearly all.
        if vary(valid) or (not spelling.unit and 2 * (unspelled + counts[valid].sum()) >= total):
            return "number"
        if unspelled or valid.any():
            odd = counts[present & ~spelling.measurements()].sum()
            if odd <= max(1, total / 10) and 2 * odd < total:
                return "number"
        valid = spelling.dates.valid
        return "date" if vary(valid) or 2 * counts[valid].sum() >= total else "text"

    def missing(self) -> Bools:
        return self.labels()[0] < 0 if self.kind == "text" else self.lacks_number()

    def lacks_number(self) -> Bools:
        """The gaps, if the column is read as numbers or dates."""
        present = self.stored.number_rows()
        if self.stored.words:
            present |= self.stored.word_rows(~self.spelling.missing)
        return ~present

    def numbers(self, as_dates: bool | None = None) -> Floats:
        """The cells as numbers, NaN where missing; dates are seconds. The result is not a copy."""
        if as_dates is None:
            as_dates = self.kind == "date" and not self._expected_unit
        values = self.stored.values
        as_dates = as_dates and self.unit != DURATION  # 30:00 follows the times of day.
        if self.stored.words:
            values = self.stored.fill(self._word_dates() if as_dates else self._word_numbers())
        if as_dates and self.origin.is_file and self.stored.kind != "date":
            self.refuse(self.stored.number_rows(), "is not a date. Write it like 2026-12-31.")
        if self.stored.kind == "date" and not as_dates and self.unit != DURATION:
            self.refuse(self.stored.number_rows(), "is the seconds of a date. Give a number.")
        self.refuse(np.isinf(values), "is infinite. Give a finite number, or empty the cell.")
        return values if self._scale == 1 else (values * self._scale).round(12)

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
            levels = list(filter(None, order))
            if not self.stored.is_ordered:
                levels.sort(key=order.__getitem__)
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
        is_written = self.spelling.unit or (
            self.spelling.has_durations and not self.origin.is_typed
        )
        if self.kind == "number" and not is_written:
            with suppress(GmblError):  # Then its words are only words.
                return [
                    None if value != value else word if is_identifier(word) else value
                    for word, value in zip(
                        self.stored.words, self._word_numbers().tolist(), strict=True
                    )
                ]
        return self._word_texts()

    def _word_texts(self) -> list[Cell]:
        texts = ["" if word in self._gap_words else word for word in map(tidy, self.stored.words)]
        return [(text if self.origin.is_typed else unguard(text)) or None for text in texts]

    def _word_numbers(self) -> Floats:
        if self.spelling.maybe_fractions.any():
            fault = "could be a fraction or a percentage. Write it with %, like the other cells."
            self.refuse(self.stored.word_rows(self.spelling.maybe_fractions), fault)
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
            self.spelling.dates.convention(self.origin.notation.known_day_first),
            "a date",
            "could have the day or the month first. Write dates like 2026-12-31, or add a first "
            "line '# dates: day first' or '# dates: month first'.",
        )

    def _read(self, words: TwoReadings, convention: bool | None, what: str, doubt: str) -> Floats:
        strays = ~words.valid & ~self.spelling.missing
        if strays.any():
            rows = self.stored.word_rows(strays)
            fault = f"is not {what}. Correct the cell, or empty it if the value is unknown."
            if self.unit and (other := split_unit(self.stored.text(int(rows.argmax())))[1]):
                fault = f"is not {what} in {self.unit}, but in {other}. Convert it to {self.unit}."
            self.refuse(rows, fault, StrayWordError)
        if convention is None:
            self.refuse(self.stored.word_rows(words.ambiguous), doubt)
        return words.values(bool(convention))

    def refuse(self, rows: Bools, fault: str, kind: type[CellError] = CellError) -> None:
        """Raise for the first of these rows. `fault` has a sentence for it, then the remedy."""
        if rows.any():
            row = int(rows.argmax())
            cell = quoted(self.stored.text(row))
            error = kind(f"{self.where(row)}: {cell} {fault}")
            error.brief = f"{self.origin.places([row])}: {cell} {fault.partition('. ')[0]}"
            raise error


class Table:
    def __init__(
        self,
        header: Sequence[str],
        stored: Sequence[Stored],
        origin: Origin,
        dialect: Dialect = CSV,
        format: str | None = None,
        notices: Sequence[str] = (),
        *,
        sheet: str | None = None,
        obstacle: str = "",
        group: str | None = None,
        weight: str | None = None,
    ) -> None:
        """`header` is empty where a column has no name. `format` is from a comment in the file.

        `obstacle` says why no rows can be added to the file, such as "it is a workbook". It is
        empty for a text file that can take them. `group` and `weight` are columns to which the
        file itself gives these roles.
        """
        self.group, self.weight = group, weight
        self.sheet = sheet
        self.obstacle = obstacle
        self.header = list(header)
        self.has_header = any(header)
        self.origin = origin
        self.source = origin.source
        self.lines = origin.lines
        self.format = format
        self.notices = list(notices)
        self.names = self._distinct_names()
        self.columns = [
            Column(name, number, cells, origin)
            for number, (name, cells) in enumerate(zip(self.names, stored, strict=True), 1)
        ]
        self._learn_notation()
        self.dialect = dialect._replace(decimal=origin.notation.likely_decimal)

    def __len__(self) -> int:
        return len(self.lines)

    def without(self, rows: Sequence[int], notice: str, obstacle: str) -> "Table":
        """Less some rows, which are no data for the reason in `notice`."""
        kept = np.ones(len(self), bool)
        kept[list(rows)] = False
        return Table(
            [name if typed else "" for name, typed in zip(self.names, self.header, strict=True)],
            [column.stored.take(kept) for column in self.columns],
            self.origin._replace(lines=self.lines[kept]),
            self.dialect,
            self.format,
            [*self.notices, notice],
            sheet=self.sheet,
            obstacle=self.obstacle or obstacle,
            group=self.group,
            weight=self.weight,
        )

    def find(self, name: str) -> int | None:
        return find_name(self.names, name)

    def index(self, key: str | int) -> int:
        """The position of the column with this name, or with this number counted from 1."""
        found = self.find(key) if isinstance(key, str) else None
        if found is not None:
            return found
        text = str(key).strip()
        if text.isdecimal() and len(text) < 9 and 1 <= int(text) <= len(self.names):
            return int(text) - 1
        raise GmblError(
            f"{self.source} has no column {quoted(text)}. Give one of {listed(self.names)}, "
            f"or a number from 1 to {len(self.names)}."
        )

    def column(self, key: str | int) -> Column:
        return self.columns[self.index(key)]

    def _distinct_names(self) -> list[str]:
        given, names = set(self.header), dict[str, None]()
        for number, typed in enumerate(self.header, 1):
            name = typed or f"x{number}"
            while name in names or (name != typed and name in given):
                name += f"_{number}"
            if typed and name != typed:
                self.notices.append(
                    f"{self.source}: {quoted(typed)} names more than one column, so column "
                    f"{number} is called {name}."
                )
            names[name] = None
        return list(names)

    def _learn_notation(self) -> None:
        """Note the decimal marks and the orders of dates that some cell cannot be read without."""
        notation = self.origin.notation
        for column in self.columns:
            if column.stored.words and column.kind == "number":
                needs = column.spelling.numbers.needs
                notation.shown_decimals |= {"." if has_point else "," for has_point in needs}
            elif column.stored.words and column.kind == "date":
                notation.shown_day_first |= column.spelling.dates.needs
