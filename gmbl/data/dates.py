"""Dates as seconds since 1970, and times of day as seconds since midnight.

A time with no zone counts as UTC, so that results do not depend on where they are computed.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from math import isnan, nan

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PLAIN_EPOCH = datetime(1970, 1, 1)
_MONTHS = "january february march april may june july august september october november december"

# Compiled on first use, by `re`: most files have no dates.
_CLOCK = (
    r"(\d{1,2}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?([ap]m)? ?(?:z|utc|([+-])(\d\d):?(\d\d)?)?"
)
_TIME = r"(?:(?:t|,? +)(?P<time>\d.*))?"
_DAYS = (
    r"(?P<y>\d{4})(?P<s>[-/.])(?P<m>\d\d?)(?P=s)(?P<d>\d\d?)",
    r"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?(?P<y>\d{4})",
    r"(?P<d>\d\d)\.(?P<m>\d\d)\.(?P<y>\d\d)",
    r"(?P<d>\d\d?)(?P<either>[-/])(?P<m>\d\d?)(?P=either)(?P<y>\d{4}|(?<=/)\d\d)",
    r"(?P<d>\d\d?)\.?[- ](?P<m>[a-z]{3,9})\.?[- ](?P<y>\d{4}|\d\d)",
    r"(?P<m>[a-z]{3,9})\.? (?P<d>\d\d?),? (?P<y>\d{4})",
    r"(?P<y>(?:19|20)\d\d)-(?P<m>\d\d)(?P<d>)",
)


def readings(word: str) -> tuple[float, float]:
    """The word's value if the day comes before the month, and if after. NaN for none."""
    if not 4 <= len(word) <= 40 or not (
        word[0].isdigit() or (" " in word and any(map(str.isdigit, word)))
    ):
        return nan, nan
    if word[4:5] == "-" == word[7:8] and word[10:11] in "T " and word[13:14] in ":":
        with suppress(ValueError):  # The usual case, at a tenth of the cost.
            moment = datetime.fromisoformat(word)
            return ((moment - (_EPOCH if moment.tzinfo else _PLAIN_EPOCH)).total_seconds(),) * 2
    word = word.lower()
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
    if month.isalpha():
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


def is_date(word: str) -> bool:
    day_first, month_first = readings(word)
    return not (isnan(day_first) and isnan(month_first))


def format_date(seconds: float) -> str:
    """ISO text that reads back to the same value, to the microsecond."""
    text = (_PLAIN_EPOCH + timedelta(seconds=seconds)).isoformat()
    if 0 <= seconds < 86_400:
        return text.removeprefix("1970-01-01T")
    return text.removesuffix("T00:00:00")
