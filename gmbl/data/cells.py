"""What the text of a cell stands for: a number, a date, a duration, or only itself.

Some text can be read in two ways: 1,234 by its decimal mark, and 01/02/2026 by the order of day and
month. So each word gets both readings, and the column's other words, then the file's, choose.

Dates are seconds since 1970, and times of day seconds since midnight. A time with no zone counts as
UTC, so that results do not depend on where they are computed.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from math import isnan, nan
from typing import TypeVar

from gmbl.data.units import CURRENCY, SIGN, UNIT_WORD

T = TypeVar("T")

_PLAIN = r"(?i)[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|(?a:inf|infinity))"
_GROUPED = r"[+-]?[1-9]\d{0,2}(?:(?:,\d\d)*,\d{3}|([, '])\d{3}(?:\1\d{3})+|[ ']\d{3})(?:\.\d+)?"
_FORTRAN = r"[+-]?\d*\.\d+[dD][+-]\d+"
_TWO_WAYS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_SIGNS = "-+.,\u2212\u2013\uff0d\uff0b"

_LOOKALIKES = str.maketrans(
    "\u2212\u2013\uff0d\uff0b\uff0e\uff0c\xa0\u202f\u2009\u2019", "---+.,   '"
)
_SWAP_MARKS = str.maketrans(".,", ",.")

_WITH_UNIT = (
    rf"(?P<sign>[-+\u2212]?)(?P<before>{CURRENCY}) *(?P<amount>.+)"
    rf"|(?P<number>.*[\d)-])(?P<after>\s*(?:{SIGN})|\s(?:{UNIT_WORD})(?:/\w+)?)"
)
# What stands among measurements for no plain number: <0.1, n.d., (4.5), 5-, 12*, 3±0.2.
_QUALIFIED = (
    r"(?i)[<>≤≥~≈]=? ?(?:[-+.,]?\d.*|[a-z]{2,3})|n\.?d\.?|b?lo[dq]|bdl|trace"
    r"|\([\d.,]+\)|\d+-|[-+]?[\d.,]+ ?(?:\*+|(?:±|\+/-).*)"
)


FIRST_DATE, LAST_DATE = -62_135_596_800, 253_402_300_799  # The ends of the years 1 and 9999.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PLAIN_EPOCH = datetime(1970, 1, 1)
_MONTHS = "january february march april may june july august september october november december"

# Compiled on first use, by `re`: most files have no dates.
_CLOCK = (
    r"(\d{1,2}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?([ap]m)?"
    r" ?(?:z|utc|gmt|([+-])(\d\d):?(\d\d)?)?"
)
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_TIME = r"(?:(?:t|_|,? +| at )(?P<time>\d.*))?"
_DAYS = (
    r"(?P<y>\d{4})(?P<s>[-/.])(?P<m>\d\d?)(?P=s)(?P<d>\d\d?)",
    r"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?(?P<y>\d{4})",
    r"(?P<d>\d\d)\.(?P<m>\d\d)\.(?P<y>\d\d)",
    r"(?P<d>\d\d?)(?P<either>[-/])(?P<m>\d\d?)(?P=either)(?P<y>\d{4}|(?<=/)\d\d)",
    r"(?P<d>\d\d?)(?:\.|st|nd|rd|th)?[-/ ]?(?P<m>[a-z]{3,9})[.,]?[-/ ]?(?P<y>\d{4}|(?<=\W)\d\d)",
    r"(?P<m>[a-z]{3,9})\.? (?P<d>\d\d?)(?:st|nd|rd|th)?,? (?P<y>\d{4})",
    r"(?P<y>(?:19|20)\d\d)-(?P<m>\d\d)(?P<d>)",
    r"(?P<m>[a-z]{3,9})\.?[- ](?P<y>(?:19|20)\d\d)(?P<d>)",
    r"(?P<y>(?:19|20)\d\d)[- ]?(?P<m>q[1-4]|(?<=\W)[a-z]{3,9})(?P<d>)",
)
_ISO = r"\d{8}T\d{4}|\d{4}-?W\d\d"  # The compact form, and weeks.
_DURATIONS = (
    r"(-?)P(?=.*\d)(?:(\d+)D)?T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?",  # ISO 8601
    r"(-?)(?:(\d+) days?,? )?(\d{1,7}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?",
)
_MONTH = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in _MONTHS.split())
_DATELIKE = (
    rf"(?i)\b(?:{_MONTH})\W{{0,2}}\d|\d\W{{0,2}}(?:{_MONTH})\b|\d:[0-5]\d"
    r"|^(?:19|20)\d\d(?:\D[01]?\d(?!\d)|\W?[qh][1-4])"
    r"|^(?:\d\d?\W+\w*|[qh][1-4]|k?w\d\d?)\W*(?:19|20)\d\d\b"
)


def number_readings(word: str) -> tuple[float, float]:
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
    if re.fullmatch(r"\d[\d, ']*\.\d+-", word):  # As accounting systems write it. 2- is a grade.
        return -_with_point(word[:-1])
    if re.fullmatch(_FORTRAN, word):
        return float(word.lower().replace("d", "e"))
    return nan


def is_number(word: str) -> bool:
    point, comma = number_readings(word)
    return not (isnan(point) and isnan(comma))


def reads_two_ways(word: str) -> bool:
    return word[-4:-3] in ".," and _TWO_WAYS.fullmatch(word) is not None


def split_unit(word: str) -> tuple[str, str]:
    """The number and the unit of "$5", "5%" or "5 kg"; any other word, and no unit.

    Accountants write ($5) or $(5) for -5, and $- for 0.
    """
    if len(word) >= 50 or not ("-" in word or any(map(str.isdigit, word))):
        return word, ""
    inner = _unbracketed(word)
    if not (match := re.fullmatch(_WITH_UNIT, inner)):
        return word, ""
    unit = (match["before"] or match["after"]).strip()
    number = match["number"] or match["sign"] + match["amount"]
    if re.fullmatch(f"%|{CURRENCY}", unit):
        is_negative = inner != word or _unbracketed(number) != number
        sign = "-" if is_negative else ""
        number = "0" if number == "-" and unit != "%" else sign + _unbracketed(number)
    elif inner != word:
        return word, ""
    return (number, unit) if is_number(number) else (word, "")


def is_qualified(word: str) -> bool:
    return re.fullmatch(_QUALIFIED, word) is not None


def _unbracketed(word: str) -> str:
    return word[1:-1].strip() if word[:1] + word[-1:] == "()" else word


def date_readings(word: str) -> tuple[float, float]:
    """The word's value if the day comes before the month, and if after. NaN for none."""
    if not 4 <= len(word) <= 50 or not (
        word[0].isdigit() or (word[:3].isalpha() and any(map(str.isdigit, word)))
    ):
        return nan, nan
    is_usual = word[4:5] == "-" == word[7:8] and word[10:11] in "T " and word[13:14] in ":"
    if is_usual or re.match(_ISO, word):
        with suppress(ValueError):  # The usual case, at a tenth of the cost.
            moment = datetime.fromisoformat(word)
            return ((moment - (_EPOCH if moment.tzinfo else _PLAIN_EPOCH)).total_seconds(),) * 2
    word = re.sub(_WEEKDAY, "", " ".join(word.lower().split())).replace(".m.", "m")
    if ":" in word[:3]:
        return (_clock(word),) * 2
    for pattern in _DAYS:
        if match := re.fullmatch(pattern + _TIME, word):
            year, month, day = match.group("y", "m", "d")
            time = _clock(match["time"]) if match["time"] else 0.0
            value = _midnight(year, month, day or "1") + time
            either_way = "either" in match.re.groupindex
            return value, _midnight(year, day, month) + time if either_way else value
    return nan, nan


def _midnight(year: str, month: str, day: str) -> float:
    if month[0] == "q" and month[1:].isdigit():  # A quarter stands for its first day.
        month = str(3 * int(month[1]) - 2)
    elif month.isalpha():
        named = [i for i, name in enumerate(_MONTHS.split(), 1) if name.startswith(month)]
        month = str(named[0] if named else 0)
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return datetime(century + int(year), int(month), int(day), tzinfo=UTC).timestamp()
    except ValueError:
        return nan


def _clock(word: str) -> float:
    match = re.fullmatch(_CLOCK, word)
    if not match:
        return nan
    hours, minutes, seconds, half, sign, zone_hours, zone_minutes = match.groups("0")
    hour = int(hours) if half == "0" else int(hours) % 12 + 12 * (half == "pm")
    zone = (int(zone_hours) * 60 + int(zone_minutes)) * (-1 if sign == "-" else 1)
    return (hour * 60 + int(minutes) - zone) * 60 + float(seconds.replace(",", "."))


def duration(word: str) -> float:
    """The seconds of 30:15, 1 days 06:15:00 or PT30H15M. NaN for another word."""
    for pattern in _DURATIONS if ":" in word or "P" in word[:2] else ():
        if match := re.fullmatch(pattern, word):
            sign, *parts = match.groups("0")
            days, hours, minutes, seconds = (float(part.replace(",", ".")) for part in parts)
            clock = (hours * 60 + minutes) * 60 + seconds
            if sign and "day" in word:  # Python writes minus an hour as -1 day, 23:00:00.
                return clock - days * 86_400
            return (days * 86_400 + clock) * (-1 if sign else 1)
    return nan


def is_time_of_day(word: str) -> bool:
    return re.fullmatch(r"(?:[01]?\d|2[0-3]):.*|24:00(?::00)?", word) is not None


def meaning(label: str) -> float | tuple[float] | None:
    """What two spellings of one label share: 1 and 1.0, TRUE and True, or a date in two forms."""
    if label.lower() in ("false", "true"):
        return float(label.lower() == "true")
    if abs(value := number_readings(label)[0]) < 1e15:
        return value
    day_first, month_first = date_readings(label)
    return (day_first,) if day_first == month_first else None


def is_date(word: str) -> bool:
    day_first, month_first = date_readings(word)
    return not (isnan(day_first) and isnan(month_first))


def is_datelike(word: str) -> bool:
    """Whether a person might take it for a date, such as Jan-26 or 03/2026, even if we cannot."""
    return len(word) <= 50 and re.search(_DATELIKE, word) is not None


def format_date(seconds: float) -> str:
    """ISO text that reads back to the same value, to the microsecond."""
    seconds = min(max(seconds, FIRST_DATE), LAST_DATE)  # Rounding can pass a database's last date.
    text = (_PLAIN_EPOCH + timedelta(seconds=seconds)).isoformat()
    if 0 <= seconds < 86_400:
        return text.removeprefix("1970-01-01T")
    return text.removesuffix("T00:00:00")


@dataclass
class Notation:
    """How to read a file's 1,234 and 01/02/2026: as it states, or as its cells so far all show."""

    separator: str = ","
    decimal: str | None = None
    day_first: bool | None = None
    is_live: bool = False  # The cells come from a pipe.
    shown_decimals: set[str] = field(default_factory=set)
    shown_day_first: set[bool] = field(default_factory=set)

    @property
    def known_decimal(self) -> str | None:
        return self.decimal or _only(self.shown_decimals)

    @property
    def known_day_first(self) -> bool | None:
        return _only(self.shown_day_first) if self.day_first is None else self.day_first

    @property
    def usual_decimal(self) -> str:
        # Spreadsheets separate by semicolons where the comma is taken.
        return "," if self.separator == ";" else "."

    @property
    def likely_decimal(self) -> str:
        return self.known_decimal or self.usual_decimal


def _only(values: set[T]) -> T | None:
    return next(iter(values)) if len(values) == 1 else None
