"""What the distinct words of one column stand for: numbers, dates, or only themselves."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.data import dates, numerals
from gmbl.data.text import is_missing_number


class TwoReadings:
    """Each word's value under two conventions, such as a decimal point and a decimal comma."""

    def __init__(self, words: list[str], read: Callable[[str], tuple[float, float]]) -> None:
        pairs: Floats = np.array(list(map(read, words))).reshape(-1, 2)
        self.first, self.second = pairs[:, 0], pairs[:, 1]
        has_first, has_second = ~np.isnan(self.first), ~np.isnan(self.second)
        self.valid: Bools = has_first | has_second
        self.ambiguous: Bools = has_first & has_second & (self.first != self.second)
        # The conventions that some word cannot be read without; True stands for the first.
        self.needs = {bool(first) for first in set(has_first[has_first != has_second].tolist())}

    def values(self, prefer_first: bool) -> Floats:
        liked, other = (self.first, self.second) if prefer_first else (self.second, self.first)
        return np.where(np.isnan(liked), other, liked)


class Spelling:
    def __init__(self, words: list[str]) -> None:
        self._words = words
        self.missing: Bools = np.array(list(map(is_missing_number, words)), dtype=bool)
        self.numbers = TwoReadings(words, numerals.readings)
        self.unit = ""
        if not self.numbers.valid.any():
            self._strip_unit()

    @cached_property
    def dates(self) -> TwoReadings:
        return TwoReadings(self._words, dates.readings)

    def _strip_unit(self) -> None:
        """If every word is a number with one and the same unit, read the numbers."""
        bare, unit = [], ""
        for word, missing in zip(self._words, self.missing, strict=True):
            if not missing:
                word, found = numerals.split_unit(word)
                if not found or (unit and found != unit):
                    return
                unit = found
            bare.append(word)
        self.numbers, self.unit = TwoReadings(bare, numerals.readings), unit
