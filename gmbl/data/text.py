"""Users' text: names and labels, and how they stay harmless wherever they are shown or written.

Help needs this module, so it must not import numpy.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

Cell = float | str | None

_MISSING = frozenset({"", "?", "NA", "N/A", "n/a", "NaN", "nan", "<NA>"})
# In most languages a spreadsheet's error is capitals between # and ! or ?, or else like #N/A.
_SPREADSHEET_ERROR = re.compile(
    r"#[¡¿]?[^\W\d_][\w/. ]{0,24}[!?]|#[^\W\d_]/[^\W\d_]|#(?:NV|YOK|BRAK|HIÁNYZIK)|Err:5\d\d"
)
# Among words these are levels like any other: pass and fail. Na is always sodium.
_MISSING_AMONG_NUMBERS = frozenset(
    {"fail", "na", "n/a", "n.a.", "nan", "-nan", "+nan", "null"}
    | {"-nan(ind)", "1.#qnan", "-1.#ind"}
)

_CONTROL = r"[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_NUMERIC = re.compile(r"[+-]?\.?\d[\d.,:/eET +-]*")
_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?")


WHITE_SPACE = " "


class Dialect(NamedTuple):
    """How a text file spells its rows."""

    separator: str = ","
    decimal: str = "."
    line_end: str = "\n"
    encoding: str = "utf-8"
    padding: int = 0  # Empty cells that end every row.


CSV = Dialect()


def plain(text: str) -> str:
    """The text with control characters spelled out, so that a terminal obeys none of them."""
    return text if text.isprintable() else re.sub(_CONTROL, lambda m: ascii(m[0])[1:-1], text)


def tidy(text: str) -> str:
    """The one spelling of a name or label: on one line, trimmed, its accents composed."""
    if not text.isprintable():
        text = re.sub(r"[\0\u200b\ufeff]|\x1b\[[\d;]*m", "", text)  # Padding and colours.
        text = plain(re.sub(r"[\t\r\n\xa0]+", " ", text).strip())
    return unicodedata.normalize("NFC", text.strip())


def quoted(text: str) -> str:
    """A cell or a name, as a message shows it."""
    return f"'{plain(text[:40])}{'...' if len(text) > 40 else ''}'"


def listed(names: Sequence[str], most: int = 12) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(plain(name) for name in names[:most]) + rest


def count(number: int, noun: str, several: str = "") -> str:
    return f"{number:,} {noun if number == 1 else several or noun + 's'}"


def plural(noun: str, number: int) -> str:
    return f"{noun}s" if number > 1 else noun


def format_number(value: float) -> str:
    """The shortest text that reads back to the same value."""
    return repr(float(value)).removesuffix(".0")


def is_identifier(word: str) -> bool:
    """Whether these are digits that a float would not give back, such as 007."""
    return word.isdecimal() and repr(float(word)) != word + ".0"


def is_missing(text: str) -> bool:
    if text[:1] == "#" or text[:4] == "Err:":
        return text[3:] == text[3:].upper() and _SPREADSHEET_ERROR.fullmatch(text) is not None
    return text in _MISSING


def is_missing_number(text: str) -> bool:
    return is_missing(text) or (text.lower() in _MISSING_AMONG_NUMBERS and text != "Na")


def find_name(names: Sequence[str], name: str) -> int | None:
    """The position of `name`. Case counts only where it tells two names apart."""
    name = tidy(name)
    if name in names:
        return names.index(name)
    matches = [i for i, other in enumerate(names) if name_key(other) == name_key(name)]
    return matches[0] if len(matches) == 1 else None


def name_key(name: str) -> str:
    return name.lstrip("#% ").casefold() or name


def guard(text: str, is_name: bool = False) -> str:
    """Put an apostrophe, as spreadsheets do, before text that would be taken for something else."""
    as_it_is = _NUMBER.fullmatch(text) or text[:1].isdigit()
    return "'" + text if _looks_special(text) and (is_name or not as_it_is) else text


def unguard(text: str) -> str:
    return text[1:] if text[:1] == "'" and _looks_special(text) else text


def _looks_special(text: str) -> bool:
    text = text.lstrip("'")
    is_formula = len(text) > 1 and text.lower().startswith(("=", "+", "-", "@", "sep="))
    return is_formula or (text != "" and is_missing(text)) or bool(_NUMERIC.fullmatch(text))
