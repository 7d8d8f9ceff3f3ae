"""Regular fractions of minimum aberration.

In 2^b runs, each factor's column is a product of some of b base columns, written as the bits of a
number. A *word* is a set of factors whose product is constant, so whose numbers XOR to 0. Minimum
aberration is the fewest words of length 3, then of length 4, and so on.

Let sums[j, v] count the sets of j factors that XOR to v. A new factor c makes sums[j - 1, c] words
of length j, and sums[j, v] grows by sums[j - 1, v XOR c]. The search adds one factor at a time, and
keeps the best few fractions that differ. The best large fractions do not grow from the best small
ones, but lie inside two known ones of resolution IV, so the search is repeated within those.

Sources: Fries and Hunter (1980); Butler (2003) and Xu and Cheng (2008) for the large fractions.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints

_LONGEST = 9  # words that are counted
_WORK = 400_000  # fractions kept, times factors, times runs


class _Fraction(NamedTuple):
    columns: tuple[int, ...]
    sums: Floats

    @property
    def words(self) -> tuple[float, ...]:
        return tuple(self.sums[1:, 0])

    def with_column(self, column: int) -> "_Fraction":
        sums = self.sums.copy()
        sums[1:] += self.sums[:-1, np.arange(sums.shape[1]) ^ column]
        return _Fraction((*self.columns, column), sums)


def fraction(factors: int, base: int) -> Floats:
    """(2^base, factors) of -1 and 1, for base <= factors < 2^base."""
    columns = np.array(_best(factors, base).columns, int)
    return 1.0 - 2.0 * (np.bitwise_count(np.arange(2**base)[:, None] & columns) % 2)


def has_resolution_five(factors: int, base: int) -> bool:
    enough = 2**base > factors * (factors + 1) // 2
    return enough and not any(_best(factors, base).words[:4])


@cache
def _best(factors: int, base: int) -> _Fraction:
    every, units = np.arange(1, 2**base), [1 << bit for bit in range(base)]
    odd = every[np.bitwise_count(every) % 2 == 1]  # no three of these XOR to 0
    if factors > len(odd):
        starts = [(odd.tolist(), every)]
    else:
        starts = [(units, every), (units, odd)]
        # The half fraction of five factors, doubled until it has this many runs.
        doubled = every[np.isin(every % 16, (1, 2, 4, 8, 15))]
        if base > 4 and factors <= len(doubled):
            starts.append(([1, 2, 4, 8, *(unit + 1 for unit in units[4:])], doubled))
    found = (_grown(start, pool, factors, base) for start, pool in starts)
    return min(found, key=lambda fraction: fraction.words)


def _grown(start: list[int], pool: Ints, factors: int, base: int) -> _Fraction:
    first = _Fraction((), np.zeros((_LONGEST + 1, 2**base)))
    first.sums[0, 0] = 1
    for column in start:
        first = first.with_column(column)
    kept, width = [first], int(np.clip(_WORK // (max(factors, 1) * 2**base), 1, 150))
    for _ in range(factors - len(start)):
        words = np.hstack([each.sums[1:, :1] + each.sums[:-1, pool] for each in kept])
        order = np.lexsort(words[::-1])
        order = order[words[1, order] == 0]  # a column that is there makes a word of length 2
        different: dict[bytes, _Fraction] = {}
        for place in order[: 30 * width]:
            grown = kept[place // len(pool)].with_column(int(pool[place % len(pool)]))
            # Fractions that differ only in their factors' names have the same counts.
            different.setdefault(np.sort(grown.sums[2:5], axis=1).tobytes(), grown)
            if len(different) == width:
                break
        kept = list(different.values())
    return kept[0]
