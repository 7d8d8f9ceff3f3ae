"""Numbers as people write them."""

import re
from math import isnan, nan

_PLAIN = r"(?i)[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|(?a:inf|infinity))"
_GROUPED = r"[+-]?[1-9]\d{0,2}(?:(?:,\d\d)*,\d{3}|([, '])\d{3}(?:\1\d{3})+|[ ']\d{3})(?:\.\d+)?"
_FORTRAN = r"[+-]?\d*\.\d+[dD][+-]\d+"
_TWO_WAYS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_SIGNS = "-+.,\u2212\u2013\uff0d\uff0b"

_LOOKALIKES = str.maketrans(
    "\u2212\u2013\uff0d\uff0b\uff0e\uff0c\xa0\u202f\u2009\u2019", "---+.,   '"
)
_SWAP_MARKS = str.maketrans(".,", ",.")

UNIT_WORD = (
    r"[kmcnuµMG]?(?:m|g|s|l|L|Pa|N|V|A|W|Wh|J|Hz|mol|bar)[23²³]?"
    r"|K|C|F|h|d|t|min|sec|deg|degC|rad|rpm|ppm|ppb|psi|dB|in|ft|lb|pcs|EUR|USD|percent"
    r"|(?i:unit|second|minute|hour|day|year|meter|metre|gram|liter|litre|volt|amp|degree)s?"
)
_CURRENCY = "[$€£¥₹]"
_WITH_UNIT = (
    rf"(?P<sign>[-+]?)(?P<before>{_CURRENCY}) ?(?P<amount>.+)"
    rf"|(?P<number>.*\d)(?P<after>\s?(?:[%‰]|°[CF]?|{_CURRENCY})|\s(?:{UNIT_WORD})(?:/\w+)?)"
)


def readings(word: str) -> tuple[float, float]:
    """The word's value if the decimal mark is a point, and if it is a comma. NaN for none."""
    if not word.strip("0123456789.eE+-"):  # Nearly every cell, so no pattern is tried.
        try:
            value = float(word)
        except ValueError:
            pass
        else:
            if "." not in word:
                return value, value
            return value, float(word.replace(".", "")) if reads_two_ways(word) else nan
    could_be = word[:1].isdigit() or word[:1] in _SIGNS or word[:3].lower() == "inf"
    if not could_be or word[-1:] in "," or ":" in word:
        return nan, nan
    word = word.translate(_LOOKALIKES)
    return _with_point(word), _with_point(word.translate(_SWAP_MARKS))


def _with_point(word: str) -> float:
    if re.fullmatch(_PLAIN, word):
        return float(word)
    if re.fullmatch(_GROUPED, word):
        return float(re.sub("[, ']", "", word))
    if re.fullmatch(_FORTRAN, word):
        return float(word.lower().replace("d", "e"))
    return nan


def is_number(word: str) -> bool:
    point, comma = readings(word)
    return not (isnan(point) and isnan(comma))


def reads_two_ways(word: str) -> bool:
    return word[-4:-3] in ".," and _TWO_WAYS.fullmatch(word) is not None


def is_identifier(word: str) -> bool:
    """Whether these are digits that a float would not give back, such as 007."""
    return word.isdecimal() and repr(float(word)) != word + ".0"


def split_unit(word: str) -> tuple[str, str]:
    """The number and the unit of "$5", "5%" or "5 kg"; any other word, and no unit."""
    could_be = len(word) < 50 and any(map(str.isdigit, word))
    match = re.fullmatch(_WITH_UNIT, word) if could_be else None
    if not match:
        return word, ""
    number = match["number"] or match["sign"] + match["amount"]
    return (
        (number, (match["before"] or match["after"]).strip()) if is_number(number) else (word, "")
    )
