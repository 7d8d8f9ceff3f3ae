"""What the top of a file says: its separator, its column names, and where the rows begin."""

import re
from collections.abc import Collection
from typing import NamedTuple

from gmbl.data.dialect import WHITE_SPACE, Notation
from gmbl.data.header import Top, find_top
from gmbl.data.limits import MAX_COLUMNS
from gmbl.data.records import Record, filled_length, looks_like_comment, split_records, words
from gmbl.data.separator import ONE_COLUMN, choose_separator, is_value, is_word, usual_width
from gmbl.data.text import count, name_key, quoted, tidy, unguard
from gmbl.errors import GmblError

_SAMPLE_LINES = 200
_SETTING = re.compile(
    r"[#%]+\s*(?:format\s*:\s*(?P<format>[io -]+)|decimal\s*:\s*(?P<decimal>point|comma)"
    r"|dates\s*:\s*(?P<dates>day|month)[ -]first)[\s,;]*|\"?sep=(?P<separator>[,;|\t])[\",;]*",
    re.IGNORECASE,
)


class Layout(NamedTuple):
    names: list[str]  # Empty where a column has none.
    padding: int  # Empty cells that a row may have after its last column.
    start: int  # Lines above the first row.
    notation: Notation
    format: str | None
    notices: list[str]


def find_layout(source: str, head: list[str], expected: Collection[str] | None = None) -> Layout:
    """`head` is the file's first lines. `expected` are names that a header would be known by."""
    settings, lines = _take_settings(_sample(head))
    known = None if expected is None else {name_key(name) for name in expected}
    separator = settings.get("separator") or _separator(lines, known)
    records = list(split_records(lines, 1, separator))
    width = usual_width(records)
    if width > MAX_COLUMNS:
        raise GmblError(
            f"{source} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Each row must be on a line of its own; if it is, remove some columns."
        )
    top = find_top(records, width, separator, known)
    names = _header_names(top.header) if top.header else _names_above(top, lines, width, separator)
    if names is None:
        _refuse_misfit_header(source, top, width, separator)
    skipped = [r for r in top.skipped if not r.is_comment and filled_length(r.cells)]
    if names and not top.header and skipped and skipped[-1] is top.skipped[-1]:
        skipped.pop()

    rows = [record for record in top.rows if not record.is_comment]
    used = max([filled_length(r.cells) for r in rows if len(r.cells) == width], default=0)
    if names is None:
        names = [""] * (used if known is None else width)
    padded = max(len(names), width)
    names = names[: max(filled_length(names), used)]
    return Layout(
        names=names,
        padding=padded - len(names),
        start=top.rows[0].line - 1 if top.rows else len(lines),
        notation=Notation(
            separator,
            {"point": ".", "comma": ","}.get(settings.get("decimal", "")),
            {"day": True, "month": False}.get(settings.get("dates", "")),
        ),
        format=settings.get("format"),
        notices=[_skip_notice(source, skipped, lines)] if skipped else [],
    )


def is_content(line: str) -> bool:
    return bool(line.strip()) and not looks_like_comment(line) and not _SETTING.fullmatch(line)


def _sample(head: list[str]) -> list[str]:
    seen = 0
    for position, line in enumerate(head):
        seen += is_content(line)
        if seen > _SAMPLE_LINES:
            return head[:position]
    return head


def _take_settings(lines: list[str]) -> tuple[dict[str, str], list[str]]:
    """Lines such as `# format: iio`, and the lines with those blanked out."""
    settings: dict[str, str] = {}
    rest = []
    for line in lines:
        if match := _SETTING.fullmatch(line.strip(" ")):
            settings |= {key: value.lower() for key, value in match.groupdict().items() if value}
        rest.append("" if match or line.startswith("```") else line)
    return settings, rest


def _separator(lines: list[str], known: set[str] | None) -> str:
    first = next(filter(is_content, lines), "")
    if known and name_key(tidy(first.strip('" '))) in known:
        return ONE_COLUMN
    return choose_separator(lines)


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
    text = lines[above.line - 1].strip()
    if above.is_comment:
        if separator not in (WHITE_SPACE, "\t"):
            return None
        text = text.lstrip("#% \t")
    elif len(above.cells) == width - 1 and _numbers_its_rows(top.rows):
        return ["", *_header_names(above)]  # R leaves the column of row names out of the header.
    elif separator not in (WHITE_SPACE, "\t"):
        return None
    for names in (words(text), re.split(r"\s*\t\s*|\s{2,}", text), re.split("[,;]", text)):
        if len(names) == width and any(map(is_word, names)):
            return [unguard(tidy(name)) for name in names]
    return None


def _numbers_its_rows(rows: list[Record]) -> bool:
    numbered = all(row.cells[0] == str(number) for number, row in enumerate(rows, 1))
    return numbered and len(rows) > 2


def _refuse_misfit_header(source: str, top: Top, width: int, separator: str) -> None:
    """Several cells right above the rows are a header of the wrong length, not a title."""
    if not top.skipped or not top.rows or separator == WHITE_SPACE:
        return
    above, first = top.skipped[-1], top.rows[0]
    if not above.is_comment and filled_length(above.cells) > 1 and above.line + 1 == first.line:
        hint = " Decimal commas need quotes here." if separator == "," else ""
        raise GmblError(
            f"{source}, line {first.line}: the row has {count(width, 'cell')}, but line "
            f"{above.line} has {len(above.cells)}. Give each column a name and a cell in every "
            f"row, or start line {above.line} with # if it is a title."
            + (hint if width > len(above.cells) and all(map(is_value, first.cells)) else "")
        )


def _skip_notice(source: str, skipped: list[Record], lines: list[str]) -> str:
    first = skipped[0].line
    more = f" and {count(len(skipped) - 1, 'more line')}" if len(skipped) > 1 else ""
    return f"{source}: skipped line {first} ({quoted(lines[first - 1])}){more} above the rows."
