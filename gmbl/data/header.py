"""Telling titles, the header and a line of units from the first row."""

import re
from itertools import pairwise
from typing import NamedTuple

from gmbl.data.dialect import WHITE_SPACE
from gmbl.data.records import Record, filled_length
from gmbl.data.separator import is_value, is_word
from gmbl.data.text import MISSING, name_key, tidy, unguard

_UNIT = (
    r"[\[(].*[\])]|.*[%°/²³µ^$€£].*|-+|=+|[kmcnuMG]?(?:m|g|s|l|L|Pa|N|V|A|W|Wh|J|Hz|mol|bar)[23]?"
    r"|K|C|F|h|d|t|min|sec|deg|degC|rad|rpm|ppm|ppb|psi|dB|in|ft|lb|pcs|days?|years?|EUR|USD|units?"
)


class Top(NamedTuple):
    header: Record | None
    skipped: list[Record]  # Comments, titles and units.
    rows: list[Record]


def find_top(records: list[Record], width: int, separator: str, known: set[str] | None) -> Top:
    """`known` holds the keys of names that a header is sure to have one of."""
    table = [record for record in records if _fits(record, width, separator)]
    numeric = _numeric_columns(table, width)
    first_row = next((r for r in table if _is_row(r, numeric)), None)
    above = [record for record in table if first_row is None or record.line < first_row.line]

    header = next((r for r in above or table[:1] if known and _names_one_of(r, known)), None)
    if header is None and numeric:
        header = _best_header(above) or _header_of_numbers(table, separator)
    elif header is None and known is None:
        header = _header_above_words(table)
    if header is not None and header.is_comment:
        header = _plain_header_below(header, above, known)

    if header is None:
        start = first_row.line if first_row else table[0].line if table else records_end(records)
    else:
        start = header.line + 1
        below = next((record for record in records if record.line >= start), None)
        if below in above and below and numeric and _is_units(below):
            start = below.line + 1
    # A line of numbers is never a title: as a row, it is reported for its length.
    misfit = next((r for r in records if r.line < start and _is_misfit_row(r, width)), None)
    if misfit and header is None:
        start = misfit.line
    return Top(
        header,
        [record for record in records if record.line < start and record is not header],
        [record for record in records if record.line >= start],
    )


def records_end(records: list[Record]) -> int:
    return records[-1].line + 1 if records else 1


def _fits(record: Record, width: int, separator: str) -> bool:
    length, filled = len(record.cells), filled_length(record.cells)
    if record.is_comment:
        return separator != WHITE_SPACE and length == width > 1
    return 0 < filled <= width <= length


def _numeric_columns(table: list[Record], width: int) -> list[int]:
    """Those that hold more numbers than words, in the lines that hold any number."""
    rows = [r.cells for r in table if any(map(is_value, r.cells))][-30:]
    return [
        column
        for column in range(width)
        if (values := sum(is_value(row[column]) for row in rows))
        and values >= sum(is_word(row[column]) for row in rows)
    ]


def _is_row(record: Record, numeric: list[int]) -> bool:
    if not numeric or (record.is_comment and is_word(record.cells[0]) and 0 in numeric):
        return False
    cells = [record.cells[column] for column in numeric]
    values, words = sum(map(is_value, cells)), sum(map(is_word, cells))
    if values:
        is_padded_note = is_word(record.cells[0]) and 0 in numeric and not cells[-1].strip()
        return values >= words and not is_padded_note
    return (
        words == 0
        and (filled_length(record.cells) > 1 or not is_word(record.cells[0]))
        and any(cell.strip() for cell in cells)
    )


def _is_misfit_row(record: Record, width: int) -> bool:
    values = sum(map(is_value, record.cells))
    return not record.is_comment and values > 0 and 2 * values >= len(record.cells) != width


def _names_one_of(record: Record, known: set[str]) -> bool:
    return any(name_key(unguard(tidy(cell))) in known for cell in record.cells)


def _best_header(above: list[Record]) -> Record | None:
    """The line with the most names, in the last paragraph that has a full one."""
    candidates = [record for record in above if not record.is_comment] or above[-1:]
    if not candidates:
        return None
    most = max(map(_name_count, candidates))
    if most < 2 < len(candidates[0].cells):
        return None  # A title that a spreadsheet has padded with empty cells.
    for position in range(len(candidates) - 1, 0, -1):
        if candidates[position].line > candidates[position - 1].line + 1:
            paragraph = candidates[position:]
            if max(map(_name_count, paragraph)) == most:
                candidates = paragraph
                break
    names = [candidates[0], *(record for record in candidates[1:] if not _is_units(record))]
    return max(candidates if _name_count(names[0]) < most else names, key=_name_count)


def _name_count(record: Record) -> int:
    names = {cell.strip() for cell in record.cells} - {""}
    has_unnamed_index = not record.cells[0].strip() and len(names) == len(record.cells) - 1
    return len(names) + has_unnamed_index


def _plain_header_below(comment: Record, above: list[Record], known: set[str] | None) -> Record:
    """A comment that happens to mention a column yields to a real header."""
    return next(
        (r for r in above if not r.is_comment and known and _names_one_of(r, known)), comment
    )


def _is_units(record: Record) -> bool:
    cells = [cell.strip() for cell in record.cells if cell.strip() not in MISSING]
    return 2 * sum(bool(re.fullmatch(_UNIT, cell)) for cell in cells) > len(cells)


def _header_of_numbers(table: list[Record], separator: str) -> Record | None:
    """Years, wavelengths or the 0, 1, 2 of pandas: evenly rising whole numbers above fractions."""
    if len(table) < 6:
        return None
    first, rows = table[0], table[1:]
    whole = {
        j: int(cell) for j, cell in enumerate(first.cells) if re.fullmatch(r" *\d{1,9} *", cell)
    }
    steps = {b - a for a, b in pairwise(whole.values())}
    if len(steps) != 1 or min(steps) <= 0 or len(whole) != sum(map(is_value, first.cells)):
        return None
    if not any(is_word(cell) and is_value(rows[0].cells[j]) for j, cell in enumerate(first.cells)):
        has_name = any(
            all(r.cells[j] != c for r in rows) for j, c in enumerate(first.cells) if not is_value(c)
        )
        from_pandas = separator == "," and list(whole.values()) == list(range(len(whole)))
        if len(whole) < 3 or not (from_pandas or (has_name and min(whole.values()) > 99)):
            return None
    fractions = [sum(not row.cells[j].strip().lstrip("-").isdigit() for row in rows) for j in whole]
    return first if 2 * sum(f > 0.8 * len(rows) for f in fractions) > len(whole) else None


def _header_above_words(table: list[Record]) -> Record | None:
    """With no numbers to go by, a header is a line whose words do not come again below it."""
    candidates = [record for record in table if not record.is_comment] or table[-1:]
    if not candidates:
        return None
    first = max(candidates[:5], key=lambda record: filled_length(record.cells))
    repeats = any(
        cell.strip() and cell == other
        for record in table
        if record.line > first.line
        for cell, other in zip(first.cells, record.cells, strict=False)
    )
    return None if repeats else first
