"""What the distinct words of one column stand for: numbers, dates, or only themselves."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.data import dates, numerals
from gmbl.data.dialect import Notation
from gmbl.data.text import is_missing_number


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
    def __init__(self, words: Sequence[str]) -> None:
        self._words = words
        self.missing: Bools = np.array(list(map(is_missing_number, words)), dtype=bool)
        self.numbers = TwoReadings(words, numerals.readings)
        self.unit = ""
        if words and not self.numbers.valid.any():
            self._strip_unit()

    @cached_property
    def dates(self) -> TwoReadings:
        return TwoReadings(self._words, dates.readings)

    def has_decimal_point(self, notation: Notation) -> bool | None:
        """How to read a word like 1.234, or None if nothing settles that."""
        if not self.numbers.ambiguous.any():
            return True
        words = [self._words[index] for index in np.flatnonzero(self.numbers.ambiguous).tolist()]
        likely = notation.likely_decimal
        is_usual = all(likely in word for word in words)
        # Among commas as separators, one quoted "1,2" elsewhere cannot make 1.234 a thousand.
        is_shown = notation.decimal is not None and notation.separator != likely
        return self.numbers.convention(likely == "." if is_usual or is_shown else None)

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
