"""What the top of a file says: its separator, its column names, and where the rows begin."""

import re
from collections.abc import Collection
from typing import NamedTuple

from gmbl.data.dialect import WHITE_SPACE, Notation
from gmbl.data.header import Top, find_top
from gmbl.data.limits import MAX_COLUMNS
from gmbl.data.records import Record, filled_length, looks_like_comment, split_records, words
from gmbl.data.separator import ONE_COLUMN, choose_separator, is_value, is_word, usual_width
from gmbl.data.settings import is_setting, read_settings
from gmbl.data.text import count, name_key, quoted, tidy, unguard
from gmbl.errors import GmblError

_SAMPLE_LINES = 200


class Layout(NamedTuple):
    names: list[str]  # Empty where a column has none.
    padding: int  # Empty cells that a row may have after its last column.
    start: int  # Lines above the first row.
    notation: Notation
    format: str | None
    notices: list[str]


def find_layout(source: str, head: list[str], expected: Collection[str] | None = None) -> Layout:
    """`head` is the file's first lines. `expected` are names that a header would be known by."""
    lines = _sample(head)
    settings = read_settings(lines)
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
