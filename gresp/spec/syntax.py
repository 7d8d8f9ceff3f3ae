"""Numbers and levels, as a study spells them."""

import math
import re

from gmbl.data.text import is_identifier

FAIL = "fail"  # in place of the responses of a run that gave none
NO_RESULT = "no-result"  # the same, also where `fail` is the opposite of `pass`
OUT_OF = re.compile(r"([0-9]+) ?(?:/|of|out of) ?([1-9][0-9]*)")
OUTCOMES = {  # the words for pass or fail
    **dict.fromkeys(["yes", "y", "true", "pass", "passed", "ok", "good", "success"], 1),
    **dict.fromkeys(["no", "n", "false", "failed", "failure", "nok", "ng", "bad"], 0),
}
UNSIGNED_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_NUMBER = re.compile(rf"[-+]?{UNSIGNED_NUMBER}")


def as_number(text: str) -> float | None:
    """The finite number that `text` spells with a decimal point, if it does."""
    if _NUMBER.fullmatch(text.strip()) and math.isfinite(value := float(text)):
        return value
    return None


def level_value(level: str) -> float | str:
    """Levels that are numbers match by value, since spreadsheets rewrite 1.0 as 1."""
    number = as_number(level)
    return level if number is None or is_identifier(level) else number
