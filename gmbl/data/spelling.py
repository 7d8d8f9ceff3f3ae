"""What the words of a column stand for, taken together: their unit, and how to read 1,234."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from math import isnan

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.data.cells import (
    Notation,
    date_readings,
    duration,
    is_qualified,
    is_time_of_day,
    number_readings,
    split_unit,
)
from gmbl.data.text import is_missing_number
from gmbl.data.units import DURATION, FRACTION, same_unit


class TwoReadings:
    """Each word's value under two conventions, such as a decimal point and a decimal comma.

    True stands for the first convention, and False for the second.
    """

    def __init__(self, words: Sequence[str], read: Callable[[str], tuple[float, float]]) -> None:
        pairs: Floats = np.fromiter(map(read, words), np.dtype((float, 2)), len(words))
        self._first, self._second = pairs[:, 0], pairs[:, 1]
        has_first, has_second = ~np.isnan(self._first), ~np.isnan(self._second)
        self.valid: Bools = has_first | has_second
        self.ambiguous: Bools = has_first & has_second & (self._first != self._second)
        # The conventions that some word cannot be read without.
        self.needs: set[bool] = set(has_first[has_first != has_second].tolist())

    def convention(self, of_file: bool | None) -> bool | None:
        """A column's own cells decide, if they agree, and then the rest of the file."""
        if not self.needs:
            return of_file
        return next(iter(self.needs)) if len(self.needs) == 1 else None

    def values(self, prefer_first: bool) -> Floats:
        liked, other = (self._first, self._second) if prefer_first else (self._second, self._first)
        return np.where(np.isnan(liked), other, liked)


class Spelling:
    """What the distinct words of one column stand for."""

    def __init__(self, words: Sequence[str], has_bare_numbers: bool, unit: str = "") -> None:
        """`has_bare_numbers` says that the column also holds numbers which were never words.

        `unit` is the column's, if that is known. Otherwise most of its numbers must show one.
        """
        self._words = words
        self.missing: Bools = np.array(list(map(is_missing_number, words)), dtype=bool)
        self.numbers = TwoReadings(words, number_readings)
        self.unit = ""  # As the cells write it.
        self.has_durations = False
        self.maybe_fractions: Bools = np.zeros(len(words), bool)  # Such as 0.57 among 52% and 55%.
        others = [words[i] for i in np.flatnonzero(~self.numbers.valid & ~self.missing).tolist()]
        if others and (likely := unit or _likely_unit(others, has_bare_numbers)):
            self._read_in(likely, others, is_known=bool(unit))

    def measurements(self) -> Bools:
        """The numbers, and the words that stand for one: <0.1, or 300 g among kilograms."""
        found = self.numbers.valid.copy()
        for index in np.flatnonzero(~found & ~self.missing).tolist():
            word = self._words[index]
            found[index] = is_qualified(word) or bool(split_unit(word)[1])
        return found

    @cached_property
    def dates(self) -> TwoReadings:
        return TwoReadings(self._words, date_readings)

    @cached_property
    def ambiguous_numbers(self) -> list[str]:
        return [self._words[index] for index in np.flatnonzero(self.numbers.ambiguous).tolist()]

    def has_decimal_point(self, notation: Notation) -> bool | None:
        """How to read a word like 1.234, or None if nothing settles that."""
        if not self.ambiguous_numbers:
            return True
        likely = notation.likely_decimal
        is_usual = all(likely in word for word in self.ambiguous_numbers)
        # Among commas as separators, one quoted "1,2" elsewhere cannot make 1.234 a thousand.
        is_shown = notation.known_decimal is not None and notation.separator != likely
        has_point = self.numbers.convention(likely == "." if is_usual or is_shown else None)
        # A pipe's lines may come from several hands, so none makes another's number a thousandfold.
        if notation.is_live and not notation.decimal and self.thousands(bool(has_point)):
            return None
        return has_point

    def thousands(self, has_point: bool) -> list[str]:
        """The ambiguous words whose mark would then group thousands."""
        mark = "," if has_point else "."
        return [word for word in self.ambiguous_numbers if mark in word]

    def _read_in(self, unit: str, others: list[str], is_known: bool) -> None:
        bare, numbers = self.numbers.valid, TwoReadings(self._words, partial(_readings_in, unit))
        marked = numbers.valid & ~bare
        is_typed = all(word.lstrip("-").startswith("P") for word in others)
        if not marked.any() or (marked.sum() < bare.sum() and not (is_known or is_typed)):
            return
        self.numbers, self.unit = numbers, split_unit(self._words[int(marked.argmax())])[1]
        self.has_durations = not self.unit
        if self.unit == "%" and unit != FRACTION:
            values = numbers.values(True)
            with np.errstate(all="ignore"):
                usual = np.median(values[marked])
                self.maybe_fractions = bare & (abs(100 * values - usual) < abs(values - usual))


def _likely_unit(words: list[str], has_bare_numbers: bool) -> str:
    """That of at least half of these words, which are no plain numbers."""
    sample = words[:100]
    if 2 * sum(not isnan(duration(word)) for word in sample) >= len(sample):
        elapsed = (w for w in words if not is_time_of_day(w) and not isnan(duration(w)))
        return DURATION if any(elapsed) else ""
    units = Counter(split_unit(word)[1] for word in sample)
    unit = max(filter(None, units), key=units.__getitem__, default="")
    return unit if 2 * units[unit] >= len(sample) and not has_bare_numbers else ""


def _readings_in(unit: str, word: str) -> tuple[float, float]:
    """As `number_readings`, for a word that may have this unit."""
    number, found = split_unit(word)
    if found == "%" and unit == FRACTION:
        point, comma = number_readings(number)
        return point / 100, comma / 100
    if found and same_unit(found, unit):
        return number_readings(number)
    if same_unit(unit, DURATION) and not isnan(seconds := duration(word)):
        return seconds, seconds
    return number_readings(word)
