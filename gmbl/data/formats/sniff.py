"""Where the table is in a file: its separator, its column names, and its first and last row.

Above the rows there may be settings, comments, prose, a header and lines of units, which `header`
tells apart; and below them a footer. The file's first and last lines are enough to judge by.
"""

import re
from collections import deque
from collections.abc import Collection
from typing import NamedTuple

from gmbl.data.cells import Notation, is_number, split_unit
from gmbl.data.formats.header import Top, find_top, fits_width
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
from gmbl.data.units import as_unit
from gmbl.errors import GmblError

_SAMPLE_ROWS = 200
SAMPLE_LINES = 1_000
_SETTING = (
    r"[#%]+\s*(?:format\s*:\s*(?P<format>[io-][io -]*(?=[,;]*$)|[io-]{2}[\w-]*).*"
    r"|decimal\s*:\s*(?P<decimal>point|comma)\W*"
    r"|dates\s*:\s*(?P<dates>day|month)[ -]first\W*"
    r"|totals\s*:\s*(?P<totals>keep)\W*)"
    r"|\"?sep=(?P<separator>[,;|\t])[\",;]*"  # Excel's own.
)


class Layout(NamedTuple):
    names: list[str]  # Empty where a column has none.
    units: list[str]  # From a line below the header; empty where a column has none.
    padding: int  # Empty cells that a row may have after its last column.
    start: int  # Lines above the first row.
    notation: Notation
    format: str | None
    keeps_totals: bool
    notices: list[str]
    numeric: list[int]  # The columns that hold numbers or dates.
    has_tagged_rows: bool  # Some rows start like a comment: #12,red,0.5.


class Settings(NamedTuple):
    """From lines that say how to read their file, such as `# format: iio`."""

    format: str | None
    separator: str | None
    decimal: str | None
    day_first: bool | None
    keeps_totals: bool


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
    top = find_top(_evenly_padded(records, width), width, separator, known)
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
        units=[as_unit(cell) for cell in top.units(kept)],
        padding=max(len(names), width) - kept,
        start=top.rows[0].line - 1 if top.rows else len(lines),
        notation=Notation(separator, settings.decimal, settings.day_first),
        format=settings.format,
        keeps_totals=settings.keeps_totals,
        notices=_notices(source, top, lines),
        numeric=[column for column in top.numeric if column < kept],
        has_tagged_rows=any(
            r.is_comment
            and fits_width(r, width, separator)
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
        is_split = separator == "," and width > len(above.cells)
        hint = " Decimal commas need quotes." if is_split else ""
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
    fits = _fits(cells, layout)
    if record.is_comment and not (
        (fits and could_be_row(record, layout.notation.separator))
        or (layout.has_tagged_rows and is_tagged_row(record))
    ):
        return None
    if filled_length(cells) == 0:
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
        "totals" in found,
    )


def footer_start(records: list[Record], layout: Layout) -> int | None:
    """The line at which text begins below the table, if any. These records are the file's last.

    A footer opens with a line that is clearly text, and has no line that looks like a row.
    """
    start = None
    records = [record for record in records if filled_length(record.cells)][-FOOTER_LINES:]
    for index in range(len(records) - 1, 0, -1) if layout.numeric else ():
        record = records[index]
        fits = _fits(record.cells, layout)
        if record.is_comment and not fits:
            continue
        if 2 * sum(map(is_value, record.cells)) > max(len(record.cells), 2):
            break
        numbers, words = _numbers_and_words(record, layout)
        if _is_text(record, layout):
            # Where a column mixes words and numbers, as levels may, one more word is one more row.
            if fits and any(_is_mixed_row(above, layout) for above in records[:index]):
                break
            start = record.line
        elif numbers >= words and (fits or not is_word(record.cells[0])):
            break
    return start


def _fits(cells: list[str], layout: Layout) -> bool:
    width = len(layout.names)
    return filled_length(cells) <= width <= len(cells) <= width + layout.padding


def _numbers_and_words(record: Record, layout: Layout) -> tuple[int, int]:
    found = [record.cells[column] for column in layout.numeric if column < len(record.cells)]
    return sum(is_number(cell.strip()) for cell in found), sum(map(is_word, found))


def _is_mixed_row(record: Record, layout: Layout) -> bool:
    numbers, words = _numbers_and_words(record, layout)
    return _fits(record.cells, layout) and 0 < words <= numbers


def _is_text(record: Record, layout: Layout) -> bool:
    """Whether this is clearly no row, not even one with a fault."""
    cells = record.cells
    has_text = re.search(r"[^\W\d]{3}|[-=*]{3}", " ".join(cells)) is not None
    if not (has_text and is_word(cells[0])) or record.is_broken or record.is_comment:
        return False
    numbers, words = _numbers_and_words(record, layout)
    if not _fits(cells, layout):
        if len(cells) == 1:  # A lone word may be a row that was cut off.
            return not cells[0].strip().isalnum() or cells[0].strip().upper() in ("END", "EOF")
        return words >= max(numbers, 1)
    if layout.notation.separator == WHITE_SPACE:
        return words > max(numbers, 1)
    # A spreadsheet pads its remarks with empty cells.
    is_padded = not cells[len(layout.names) - 1].strip()
    is_phrase = re.search(r"[^\W\d][ :]", cells[0].strip()) is not None
    return (
        is_padded
        and is_phrase
        and words > 0
        and not any(is_number(split_unit(c.strip())[0]) for c in cells)
    )
