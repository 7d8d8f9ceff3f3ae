"""What the top of a file says: its separator, its column names, and where the rows begin.

Above the rows there may be settings, comments, titles, a header and a line of units. The columns
that hold numbers further down tell them apart: a header has words in those columns.
"""

import re
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from gmbl.data.cells import UNIT_WORD, Notation, number_readings
from gmbl.data.formats.records import (
    ONE_COLUMN,
    Record,
    choose_separator,
    could_be_row,
    filled_length,
    is_value,
    is_word,
    looks_like_comment,
    split_records,
    usual_width,
    words,
)
from gmbl.data.table import MAX_COLUMNS
from gmbl.data.text import MISSING, WHITE_SPACE, count, name_key, quoted, tidy, unguard
from gmbl.errors import GmblError

_SAMPLE_LINES = 200
_SETTING = (
    r"[#%]+\s*(?:format\s*:\s*(?P<format>[io-][io -]*(?=[,;]*$)|[io-]{2}[\w-]*).*"
    r"|decimal\s*:\s*(?P<decimal>point|comma)\W*"
    r"|dates\s*:\s*(?P<dates>day|month)[ -]first\W*)"
    r"|\"?sep=(?P<separator>[,;|\t])[\",;]*"  # Excel's own.
)
_UNIT = rf"[\[(].*[\])]|.*[%°/²³µ^$€£].*|-+|=+|{UNIT_WORD}"


class Layout(NamedTuple):
    names: list[str]  # Empty where a column has none.
    padding: int  # Empty cells that a row may have after its last column.
    start: int  # Lines above the first row.
    notation: Notation
    format: str | None
    notices: list[str]


class Settings(NamedTuple):
    """From lines that say how to read their file, such as `# format: iio`."""

    format: str | None
    separator: str | None
    decimal: str | None
    day_first: bool | None


class Top(NamedTuple):
    header: Record | None
    skipped: list[Record]  # Comments, titles and units.
    rows: list[Record]


def find_layout(source: str, head: list[str], expected: Collection[str] | None = None) -> Layout:
    """`head` is the file's first lines. `expected` are names that a header would be known by."""
    lines = _sample(head)
    settings = _read_settings(lines)
    lines = ["" if is_setting(line) or line.startswith("```") else line for line in lines]
    known = None if expected is None else {name_key(name) for name in expected}
    separator = settings.separator or _separator(lines, known)
    records = list(split_records(lines, 1, separator))
    width = usual_width(records, separator)
    if width > MAX_COLUMNS:
        raise GmblError(
            f"{source} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Each row must be on a line of its own; if it is, remove some columns."
        )
    top = _find_top(_evenly_padded(records, width), width, separator, known)
    names = _header_names(top.header) if top.header else _names_above(top, lines, width, separator)
    if names and known and not top.header and known.isdisjoint(map(name_key, names)):
        names = None  # A remark above queries that happens to have a word for each column.
    if names is None:
        _refuse_misfit_header(source, top, width, separator)
    elif top.header is None:
        top.skipped.pop()

    used = _used_width(top.rows, width)
    if names is None:
        names = [""] * (used if known is None else width)
    kept = max(filled_length(names), used)
    return Layout(
        names=names[:kept],
        padding=max(len(names), width) - kept,
        start=top.rows[0].line - 1 if top.rows else len(lines),
        notation=Notation(separator, settings.decimal, settings.day_first),
        format=settings.format,
        notices=_notices(source, top, lines),
    )


def is_content(line: str) -> bool:
    return bool(line.strip()) and not looks_like_comment(line) and not is_setting(line)


def _sample(head: list[str]) -> list[str]:
    seen = 0
    for position, line in enumerate(head):
        seen += is_content(line)
        if seen > _SAMPLE_LINES:
            return head[:position]
    return head


def _separator(lines: list[str], known: set[str] | None) -> str:
    first = next(filter(is_content, lines), "")
    if known and name_key(tidy(first.strip('" '))) in known:
        return ONE_COLUMN
    return choose_separator(lines)


def _evenly_padded(records: list[Record], width: int) -> list[Record]:
    """Rows may end in a separator that the header lacks."""
    used = _used_width(records, width)
    return [
        r._replace(cells=r.cells + [""] * (width - len(r.cells))) if len(r.cells) >= used else r
        for r in records
    ]


def _used_width(records: list[Record], width: int) -> int:
    return max([filled_length(r.cells) for r in records if len(r.cells) == width], default=0)


def _header_names(header: Record) -> list[str]:
    names = [unguard(tidy(cell)) for cell in header.cells]
    if header.is_comment:
        # "# a,b" is how numpy writes a header, but the sign in "% Ethanol" is part of the name.
        names[0] = names[0].lstrip("# ") or names[0]
    return names


def _names_above(top: Top, lines: list[str], width: int, separator: str) -> list[str] | None:
    """Names from the line just above the rows, if it is not split as they are."""
    if not top.skipped:
        return None
    above = top.skipped[-1]
    if not above.is_comment and len(above.cells) == width - 1 and _are_numbered(top.rows):
        return ["", *_header_names(above)]  # R leaves the row names out of the header.
    if separator not in (WHITE_SPACE, "\t"):
        return None
    text = lines[above.line - 1].strip().lstrip("#% \t")
    for names in (words(text), re.split(r"\t|\s{2,}", text), re.split("[,;]", text)):
        if len(names) == width and any(map(is_word, names)):
            return [unguard(tidy(name)) for name in names]
    return None


def _are_numbered(rows: list[Record]) -> bool:
    return len(rows) > 2 and all(row.cells[0] == str(number) for number, row in enumerate(rows, 1))


def _refuse_misfit_header(source: str, top: Top, width: int, separator: str) -> None:
    """Several cells right above the rows are a header of the wrong length, not a title."""
    if not top.skipped or not top.rows:
        return
    above, first = top.skipped[-1], top.rows[0]
    if above.is_comment or filled_length(above.cells) < 2 or above.line + 1 < first.line:
        return
    if separator != WHITE_SPACE:
        hint = " Decimal commas need quotes." * (separator == "," and width > len(above.cells))
        raise GmblError(
            f"{source}, line {first.line}: the row has {count(len(first.cells), 'cell')}, but line "
            f"{above.line} has {len(above.cells)}. Give each column a name and a cell in every "
            f"row, or start line {above.line} with # if it is a title.{hint}"
        )


def _notices(source: str, top: Top, lines: list[str]) -> list[str]:
    notices = []
    skipped = [r.line for r in top.skipped if not r.is_comment and filled_length(r.cells)]
    if skipped:
        more = f" and {count(len(skipped) - 1, 'more line')}" if len(skipped) > 1 else ""
        text = quoted(lines[skipped[0] - 1])
        notices.append(f"{source}: skipped line {skipped[0]} ({text}){more} above the rows.")
    if top.header and any(map(is_value, top.header.cells)):
        notices.append(f"{source}: took the numbers in line {top.header.line} for column names.")
    return notices


def row_cells(record: Record, layout: Layout, source: str) -> list[str] | None:
    """The record as a row, empty if it holds nothing, or None if it is a comment."""
    cells, width, padding = record.cells, len(layout.names), layout.padding
    if len(cells) == width and cells[-1].strip() and not (record.is_comment or record.is_broken):
        return cells
    filled = filled_length(cells)
    fits = filled <= width <= len(cells) <= width + padding
    if record.is_comment and not (fits and could_be_row(record, layout.notation.separator)):
        return None
    if filled == 0:
        return []
    if fits and not record.is_broken:
        return cells[:width] if padding else cells
    where = f"{source}, line {record.line}"
    if record.is_broken:
        raise GmblError(
            f"{where}: a quote is not closed where its cell ends. Close it, and write a quote "
            'inside a quoted cell as "".'
        )
    remedy = (
        "Add the missing cells, with ? for an unknown value, or start the line with #."
        if len(cells) < width
        else "Remove the extra cells, or put quotes around a cell that holds the separator."
    )
    raise GmblError(
        f"{where}: the row has {count(len(cells), 'cell')}, but the table has "
        f"{count(width, 'column')}. {remedy}"
    )


def is_setting(line: str) -> bool:
    return _match(line) is not None


def _match(line: str) -> re.Match[str] | None:
    line = line.strip(" ")
    could_be = (line.startswith(("#", "%")) and ":" in line) or "=" in line[:5]
    return re.fullmatch(_SETTING, line, re.IGNORECASE) if could_be else None


def _read_settings(lines: list[str]) -> Settings:
    found: dict[str, str] = {}
    for line in lines:
        if match := _match(line):
            found |= {key: value.lower() for key, value in match.groupdict().items() if value}
    return Settings(
        found.get("format"),
        found.get("separator"),
        {"point": ".", "comma": ","}.get(found.get("decimal", "")),
        {"day": True, "month": False}.get(found.get("dates", "")),
    )


def _find_top(records: list[Record], width: int, separator: str, known: set[str] | None) -> Top:
    """For queries, `known` holds the keys of the names that a header would have."""
    table = [record for record in records if _fits(record, width, separator)]
    numeric = _numeric_columns(table, width)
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
        if rows and rows[0] in table and _tally(rows[0], numeric)[1] and _is_units(rows[0]):
            rows.pop(0)
    start = rows[0].line if rows else float("inf")
    return Top(
        header,
        [record for record in records if record.line < start and record is not header],
        [record for record in records if record.line >= start],
    )


def _fits(record: Record, width: int, separator: str) -> bool:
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


def _tally(record: Record, numeric: list[int]) -> tuple[int, int]:
    """How many numbers and how many words the record has in the numeric columns."""
    cells = [record.cells[column] for column in numeric]
    return sum(map(is_value, cells)), sum(map(is_word, cells))


def _is_clean_row(record: Record, numeric: list[int]) -> bool:
    values, words = _tally(record, numeric)
    return words == 0 and 2 * values > len(numeric)


def _starts_rows(
    record: Record, width: int, separator: str, numeric: list[int], is_query: bool
) -> bool:
    """Whether this is no title. A faulty row counts, so that it is reported and not skipped."""
    fits = _fits(record, width, separator)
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
    wordy = [record for record in above if (t := _tally(record, numeric))[1] > t[0]]
    most = max(map(_name_count, wordy), default=0)
    full = [record for record in wordy if _name_count(record) == most]
    if not full or (most == 1 and filled_length(full[0].cells) == 1 < len(full[0].cells)):
        return None
    full = [record for record in full if not record.is_comment] or full[-1:]
    if len(numeric) == 1 or len(full) == 1:
        return full[0]  # A later one may be a row with a stray word.
    return next((record for record in reversed(full) if not _is_units(record)), full[0])


def _name_count(record: Record) -> int:
    names = {cell.strip() for cell in record.cells} - {""}
    has_unnamed_index = not record.cells[0].strip() and len(names) == len(record.cells) - 1
    return len(names) + has_unnamed_index


def _is_units(record: Record) -> bool:
    cells = [cell.strip() for cell in record.cells if cell.strip() not in MISSING]
    units = sum(len(cell) < 30 and bool(re.fullmatch(_UNIT, cell)) for cell in cells)
    return 2 * units > len(cells) and not any(map(is_value, cells))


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
