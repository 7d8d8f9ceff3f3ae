"""Numbers as people write them."""

import re
from math import isnan, nan

_PLAIN = re.compile(r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?:(?:,\d\d)*,\d{3}|([, '])\d{3}(?:\1\d{3})+|[ ']\d{3})(?:\.\d+)?"
)
_FORTRAN = re.compile(r"[+-]?\d*\.\d+[dD][+-]\d+")
_TWO_WAYS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_IDENTIFIER = re.compile(r"0\d+|\d{16,}")
_START = re.compile("[-+.,\\d\u2212\u2013\uff0d\uff0biI]")

_LOOKALIKES = str.maketrans(
    "\u2212\u2013\uff0d\uff0b\uff0e\uff0c\xa0\u202f\u2009\u2019", "---+.,   '"
)
_SWAP_MARKS = str.maketrans(".,", ",.")

_CURRENCY = "[$€£¥₹]"
_WITH_UNIT = (
    rf"(?P<sign>[-+]?)(?P<before>{_CURRENCY}) ?(?P<amount>.+)"
    rf"|(?P<number>.*\d)(?P<after>\s?(?:[%‰]|°[CF]?|{_CURRENCY})|\s[^\W\d][\w/]{{0,7}})"
)


def readings(word: str) -> tuple[float, float]:
    """The word's value if the decimal mark is a point, and if it is a comma. NaN for none."""
    if _PLAIN.fullmatch(word) and word.isascii():
        value = float(word)
        if "." not in word:
            return value, value
        return value, float(word.replace(".", "")) if reads_two_ways(word) else nan
    if not _START.match(word) or word.endswith(","):
        return nan, nan
    word = word.translate(_LOOKALIKES)
    return _with_point(word), _with_point(word.translate(_SWAP_MARKS))


def _with_point(word: str) -> float:
    if _PLAIN.fullmatch(word) and (word.isascii() or not word[-1].isalpha()):
        return float(word)
    if _GROUPED.fullmatch(word):
        return float(re.sub("[, ']", "", word))
    if _FORTRAN.fullmatch(word):
        return float(word.lower().replace("d", "e"))
    return nan


def is_number(word: str) -> bool:
    point, comma = readings(word)
    return not (isnan(point) and isnan(comma))


def reads_two_ways(word: str) -> bool:
    return _TWO_WAYS.fullmatch(word) is not None


def is_identifier(word: str) -> bool:
    """Whether these are digits that a float would not give back, such as 007."""
    return _IDENTIFIER.fullmatch(word) is not None and repr(float(word)) != word + ".0"


def split_unit(word: str) -> tuple[str, str]:
    """The number and the unit of "$5", "5%" or "5 kg"; any other word, and no unit."""
    match = re.fullmatch(_WITH_UNIT, word) if len(word) < 50 else None
    if not match:
        return word, ""
    number = match["number"] or match["sign"] + match["amount"]
    return (
        (number, (match["before"] or match["after"]).strip()) if is_number(number) else (word, "")
    )
