"""Where the table is in a file: its separator, its column names, and its first and last row.

Above the rows there may be settings, comments, prose, a header and lines of units, and below them a
footer. The columns that hold numbers further down tell these apart: a header has words in them. A
line that looks like a faulty row counts as a row, so that it is reported and not skipped.
"""

import re
from collections import deque
from collections.abc import Collection
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from gmbl.data.cells import UNIT_WORD, Notation, is_number, number_readings
from gmbl.data.formats.records import (
    FOOTER_LINES,
    ONE_COLUMN,
    Record,
    choose_separator,
    could_be_row,
    filled_length,
    is_tagged,
    is_tagged_row,
    is_value,
    is_word,
    looks_like_comment,
    split_records,
    usual_width,
    words,
)
from gmbl.data.table import MAX_COLUMNS
from gmbl.data.text import WHITE_SPACE, count, is_missing, name_key, quoted, tidy, unguard
from gmbl.errors import GmblError

_SAMPLE_ROWS = 200
SAMPLE_LINES = 1_000
_SETTING = (
    r"[#%]+\s*(?:format\s*:\s*(?P<format>[io-][io -]*(?=[,;]*$)|[io-]{2}[\w-]*).*"
    r"|decimal\s*:\s*(?P<decimal>point|comma)\W*"
    r"|dates\s*:\s*(?P<dates>day|month)[ -]first\W*)"
    r"|\"?sep=(?P<separator>[,;|\t])[\",;]*"  # Excel's own.
)
_UNIT = rf"[\[(].*[\])]|.*[%°/²³µ^$€£].*|-+|=+|TS|RN|(?i:deg ?[CF])|{UNIT_WORD}"


class Layout(NamedTuple):
    names: list[str]  # Empty where a column has none.
    padding: int  # Empty cells that a row may have after its last column.
    start: int  # Lines above the first row.
    notation: Notation
    format: str | None
    notices: list[str]
    numeric: list[int]  # The columns that hold numbers or dates.
    has_tagged_rows: bool  # Some rows start like a comment: #12,red,0.5.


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
    numeric: list[int]


def find_layout(
    source: str, head: list[str], expected: Collection[str] | None = None, separator: str = ""
) -> Layout:
    """`head` is the file's first lines. `expected` are names that a header would be known by."""
    lines = _sample(head)
    settings = _read_settings(lines)
    lines = ["" if is_setting(line) or line.startswith("```") else line for line in lines]
    known = None if expected is None else {name_key(name) for name in expected}
    separator = separator or settings.separator or _separator(lines, known)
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
        numeric=[column for column in top.numeric if column < kept],
        has_tagged_rows=any(
            r.is_comment
            and _fits(r, width, separator)
            and is_tagged_row(r)
            and not is_missing(r.cells[0])
            for r in top.rows
        ),
    )


def is_content(line: str) -> bool:
    """Whether the line is no blank, setting or comment. One such as #12,0.5 may be a row."""
    if looks_like_comment(line):
        return is_tagged(line) and has_numbers(line) and re.search("[,;|\t]", line) is not None
    return bool(line.strip()) and not is_setting(line)


def has_numbers(line: str) -> bool:
    """Two or more, as a row has, while a line of prose or metadata seldom has."""
    return re.search(r"\d[^,;|\s]{0,40}[,;|\s]\D{0,200}\d", line[:1000]) is not None


def _sample(head: list[str]) -> list[str]:
    """The lines to judge by. Of a long run of comments, only the end is kept."""
    lines: list[str] = []
    rows, seen, comments = 0, 0, deque[int]()
    for line in head:
        if is_content(line):
            comments.clear()
            seen, rows = seen + 1, rows + has_numbers(line)
            if rows > _SAMPLE_ROWS or seen > SAMPLE_LINES:
                break
        elif line and not is_setting(line):
            comments.append(len(lines))
        lines.append(line)
        if len(comments) > _SAMPLE_ROWS:
            lines[comments.popleft()] = ""
    return lines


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
    labelled = words(text.partition(":")[2])  # As in "Data:  y  x".
    for names in (words(text), re.split(r"\t|\s{2,}", text), re.split("[,;]", text), labelled):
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


def skipped_notice(source: str, lines: list[int], first: str, side: str) -> str:
    more = f" and {count(len(lines) - 1, 'more line')}" if len(lines) > 1 else ""
    return f"{source}: skipped line {lines[0]} ({quoted(first)}){more} {side} the rows."


def _notices(source: str, top: Top, lines: list[str]) -> list[str]:
    notices = []
    skipped = [r.line for r in top.skipped if not r.is_comment and filled_length(r.cells)]
    if skipped:
        notices.append(skipped_notice(source, skipped, lines[skipped[0] - 1], "above"))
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
    if record.is_comment and not (
        (fits and could_be_row(record, layout.notation.separator))
        or (layout.has_tagged_rows and is_tagged_row(record))
    ):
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
        while rows and rows[0] in table and _is_subheading(rows[0], numeric):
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
    is_row = [_fits(r, width, separator) and _is_clean_row(r, numeric) for r in records]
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
    return width <= len(record.cells) <= width + 1 and not any(map(is_value, record.cells))


def _is_subheading(record: Record, numeric: list[int]) -> bool:
    """A line below the header with units, or with such words as Avg and Max."""
    words = _tally(record, numeric)[1]
    return (words > 0 and _is_units(record)) or (words > 1 and not any(map(is_value, record.cells)))


def footer_start(records: list[Record], layout: Layout) -> int | None:
    """The line at which text begins below the table, if any. These records are the file's last."""
    start, width = None, len(layout.names)
    records = [record for record in records if filled_length(record.cells)][-FOOTER_LINES:]
    for index in range(len(records) - 1, 0, -1) if layout.numeric else ():
        record = records[index]
        fits = filled_length(record.cells) <= width <= len(record.cells) <= width + layout.padding
        if record.is_comment and not fits:
            continue
        # Where a column mixes words and numbers, as levels may, one more word is one more row.
        is_mixed = fits and any(_is_mixed(above, layout) for above in records[:index])
        if _is_remark(record, layout, fits) and not is_mixed:
            start = record.line
        elif fits or not is_word(record.cells[0]):
            break
    return start


def _is_mixed(record: Record, layout: Layout) -> bool:
    fits = len(record.cells) >= len(layout.names) and not record.is_comment
    return fits and _tally(record, layout.numeric)[1] > 0 and not _is_remark(record, layout, fits)


def _is_remark(record: Record, layout: Layout, fits: bool) -> bool:
    """Whether this is more likely text than a row with a fault."""
    cells, separator = record.cells, layout.notation.separator
    if not is_word(cells[0]) or record.is_broken or record.is_comment:
        return False
    found = [cells[column] for column in layout.numeric if column < len(cells)]
    words, numbers = sum(map(is_word, found)), sum(is_number(cell.strip()) for cell in found)
    if not fits:
        return len(cells) == 1 or words >= max(numbers, 1)
    if separator == WHITE_SPACE:
        return words > max(numbers, 1)
    is_phrase = filled_length(cells) > 1 or re.search("[ :]", cells[0].strip()) is not None
    return (
        is_phrase
        and words > 0
        and numbers == 0
        and (layout.numeric[0] == 0 or not cells[-1].strip())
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
