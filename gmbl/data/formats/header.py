"""Which line is the header, and which is the first row.

The columns that hold numbers further down do the telling: a header has words in them, and so do the
titles and prose above it and the units below it. A line that looks like a faulty row counts as a
row, so that it is reported and not skipped.
"""

import re
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from gmbl.data.cells import number_readings, split_unit
from gmbl.data.formats.records import (
    Record,
    could_be_row,
    filled_length,
    is_value,
    is_word,
)
from gmbl.data.text import is_missing, name_key, tidy, unguard
from gmbl.data.units import UNIT_WORD

_UNIT = rf"[\[(].*[\])]|.*[%°/²³µ^$€£].*|-+|=+|TS|RN|(?i:deg ?[CF])|{UNIT_WORD}"


class Top(NamedTuple):
    header: Record | None
    skipped: list[Record]  # Comments, titles and units.
    rows: list[Record]
    numeric: list[int]

    def units(self, width: int) -> list[str]:
        """Each column's cell in the line of units below the header, if there is one."""
        below = [r for r in self.skipped if self.header and r.line > self.header.line]
        lines = (r.cells for r in below if len(r.cells) >= width and _is_units(r))
        return next(lines, [""] * width)[:width]


def find_top(records: list[Record], width: int, separator: str, known: set[str] | None) -> Top:
    """For queries, `known` holds the keys of the names that a header would have."""
    table = [record for record in records if fits_width(record, width, separator)]
    numeric = _numeric_columns(table, width)
    prose = [] if known is not None else _prose(records, width, separator, numeric)
    records = records[len(prose) :]
    table = [record for record in table if record.line >= records[0].line]
    clean = next((i for i, r in enumerate(table) if _is_clean_row(r, numeric)), len(table))
    header = _header_with(known, table[: clean + 1]) if known else None
    if header is None and numeric:
        above = [record for record in table[:clean] if not (known and record.is_comment)]
        header = _best_header(above, numeric) or _header_of_numbers(table, separator)
    elif header is None and known is None:
        header = _header_above_words(table)

    if header is None:
        rows = [r for r in records if _starts_rows(r, width, separator, numeric, bool(known))]
    else:
        rows = [record for record in records if record.line > header.line]
        while rows and (
            _is_rule(rows[0]) or (rows[0] in table and _is_subheading(rows[0], numeric))
        ):
            rows.pop(0)
    start = rows[0].line if rows else float("inf")
    return Top(
        header,
        prose + [record for record in records if record.line < start and record is not header],
        [record for record in records if record.line >= start],
        numeric,
    )


def _prose(records: list[Record], width: int, separator: str, numeric: list[int]) -> list[Record]:
    """The text above a table, whose stray figures and words could pass for a part of it.

    The table is the first run of rows of some length. It starts at the lines of words just above
    it, and without such lines there is no telling where.
    """
    is_row = [fits_width(r, width, separator) and _is_clean_row(r, numeric) for r in records]
    runs = [(key, len(list(run))) for key, run in groupby(is_row)]
    enough = min(5, max([length for key, length in runs if key], default=0))
    first = 0
    for key, length in runs:
        if key and length >= enough:
            break
        first += length
    top = first
    while top and _may_name_columns(records[top - 1], width):
        top -= 1
        if top and records[top - 1].line + 1 < records[top].line:
            break
    above = records[:top]
    # If most of what is above are rows too, then the words are a fault among them.
    is_prose = 2 * sum(len(r.cells) == width and any(map(is_value, r.cells)) for r in above) < top
    return above if enough > 1 and top < first and is_prose and not records[top].is_comment else []


def _may_name_columns(record: Record, width: int) -> bool:
    fits = width <= len(record.cells) <= width + 1 and filled_length(record.cells) > 0
    return _is_rule(record) or (fits and not any(map(is_value, record.cells)))


def _is_rule(record: Record) -> bool:
    return re.fullmatch("[-=_+]{3,}", "".join(record.cells)) is not None


def _is_subheading(record: Record, numeric: list[int]) -> bool:
    """A line below the header with units, or with such words as Avg and Max."""
    words = tally(record, numeric)[1]
    return (words > 0 and _is_units(record)) or (words > 1 and not any(map(is_value, record.cells)))


def fits_width(record: Record, width: int, separator: str) -> bool:
    length, filled = len(record.cells), filled_length(record.cells)
    if record.is_comment:
        return length == width and could_be_row(record, separator)
    return 0 < filled <= width <= length


def _numeric_columns(table: list[Record], width: int) -> list[int]:
    """Those with no more words than numbers, in the last lines that hold any number."""
    rows = [record.cells for record in table[-30:] if any(map(is_value, record.cells))]
    return [
        column
        for column in range(width)
        if (values := sum(is_value(row[column]) for row in rows))
        and values >= sum(is_word(row[column]) for row in rows)
    ]


def tally(record: Record, numeric: list[int]) -> tuple[int, int]:
    """How many numbers and how many words the record has in the numeric columns."""
    cells = [record.cells[column] for column in numeric]
    return sum(map(is_value, cells)), sum(map(is_word, cells))


def _is_clean_row(record: Record, numeric: list[int]) -> bool:
    values, words = tally(record, numeric)
    return words == 0 and 2 * values > len(numeric)


def _starts_rows(
    record: Record, width: int, separator: str, numeric: list[int], is_query: bool
) -> bool:
    """Whether this is no title. A faulty row counts, so that it is reported and not skipped."""
    fits = fits_width(record, width, separator)
    if record.is_comment:
        return fits and any(map(is_value, record.cells))
    cells = [cell for cell in record.cells if cell.strip()]
    if is_query or not cells:
        return is_query
    is_padded_title = filled_length(record.cells) == 1 < width and is_word(cells[0])
    if fits:
        return not is_padded_title
    text_columns = width - len(numeric)
    return any(map(is_value, cells)) and sum(map(is_word, cells)) <= text_columns


def _header_with(known: set[str], candidates: list[Record]) -> Record | None:
    """The line with the most known names. One with other numbers is a row, whatever its words."""

    def score(record: Record) -> int:
        others = [c for c in record.cells if name_key(unguard(tidy(c))) not in known]
        return 0 if any(map(is_value, others)) else len(record.cells) - len(others)

    best = max(candidates[:30], key=score, default=None)
    return best if best and score(best) else None


def _best_header(above: list[Record], numeric: list[int]) -> Record | None:
    """The line with the most names, and of several the last that is neither comment nor units."""
    wordy = [record for record in above if (t := tally(record, numeric))[1] > t[0]]
    most = max(map(_name_count, wordy), default=0)
    full = [record for record in wordy if _name_count(record) == most]
    if not full or (most == 1 and filled_length(full[0].cells) == 1 < len(full[0].cells)):
        return None
    full = [record for record in full if not record.is_comment] or full[-1:]
    if len(numeric) == 1 or len(full) == 1:
        return full[0]  # A later one may be a row with a stray word.
    full = [record for record in full if not any(map(is_value, record.cells))] or full
    if len(numeric) > 2:  # Below its line of units, a logger may say how each column was sampled.
        full[1:] = takewhile(lambda record: not _is_units(record), full[1:])
    return next((record for record in reversed(full) if not _is_units(record)), full[0])


def _name_count(record: Record) -> int:
    names = {cell.strip() for cell in record.cells} - {""}
    has_unnamed_index = not record.cells[0].strip() and len(names) == len(record.cells) - 1
    return len(names) + has_unnamed_index


def _is_units(record: Record) -> bool:
    cells = [cell.strip() for cell in record.cells if not is_missing(cell.strip())]
    units = sum(len(cell) < 30 and bool(re.fullmatch(_UNIT, cell)) for cell in cells)
    if any(cell.strip("-=1") for cell in cells):  # Beside real units, 1 is that of a pure number.
        cells = [cell for cell in cells if cell != "1"]
    return 2 * units > len(cells) and not any(is_value(split_unit(cell)[0]) for cell in cells)


def _header_of_numbers(table: list[Record], separator: str) -> Record | None:
    """Years, wavelengths or the 0, 1, 2 of pandas: rising numbers unlike the cells below them."""
    first, rows = table[0], table[1:]
    names = {j: _number(cell) for j, cell in enumerate(first.cells) if is_value(cell)}
    numbers = list(names.values())
    if len(rows) < 2 or len(names) < 2 or not all(a < b for a, b in pairwise(numbers)):
        return None
    below = {j: [_number(r.cells[j]) for r in rows[:30] if is_value(r.cells[j])] for j in names}
    has_name = any(
        is_word(cell) and all(row.cells[j : j + 1] != [cell] for row in rows)
        for j, cell in enumerate(first.cells)
    )
    above_fractions = len(rows) >= 5 and all(
        first.cells[j].strip().isdigit() and sum(x % 1 > 0 for x in below[j]) > 0.7 * len(below[j])
        for j in names
    )
    if numbers[0] >= 100:
        far = all(_is_far(names[j], below[j]) for j in names)
        return first if has_name and (far or above_fractions) else None
    from_pandas = separator == "," and len(names) + has_name >= 3
    is_count = numbers == list(range(len(numbers)))
    return first if from_pandas and is_count and above_fractions else None


def _number(cell: str) -> float:
    point, comma = number_readings(cell.strip())
    return comma if point != point else point


def _is_far(value: float, others: list[float]) -> bool:
    low, high = min(others, default=value), max(others, default=value)
    return abs(value - (low + high) / 2) > 3 * (high - low) + 0.2 * value


def _header_above_words(table: list[Record]) -> Record | None:
    """With no numbers to go by, a header is a line whose words do not come again below it."""
    if not table:
        return None
    first = max(table[:5], key=lambda record: filled_length(record.cells))
    repeats = any(
        cell.strip() and cell == other
        for record in table
        if record.line > first.line
        for cell, other in zip(first.cells, record.cells, strict=False)
    )
    return None if repeats else first
