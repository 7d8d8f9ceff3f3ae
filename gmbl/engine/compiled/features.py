"""The distinct products among the moments. In model Q many are equal, such as ab * c and a * bc."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Ints
from gmbl.engine.basis import Basis

_MOST_FEATURES = 800  # more do not fit the cache, and a walk does as well


class Features(NamedTuple):
    factors: Ints  # (features, 2): a term and a value whose product it is
    of_sum: Ints  # (terms, values): the feature behind each moment


def features_for(basis: Basis, values: int) -> Features | None:
    """None if there are too many."""
    if basis.size * values > 8 * _MOST_FEATURES:
        return None
    return _features(basis.size, values, basis.products.tobytes())


@lru_cache(maxsize=64)
def _features(terms: int, values: int, products: bytes) -> Features | None:
    monomials: list[tuple[int, ...]] = [(), *((value,) for value in range(1, values))]
    summands = np.frombuffer(products, np.int64).reshape(-1, 3).tolist()
    if len({term for term, _, _ in summands}) == len(summands):
        for term, a, b in summands:
            monomials[term] = (a, b)
    numbers: dict[tuple[int, ...], int] = {}
    factors: list[tuple[int, int]] = []
    of_sum = np.empty((terms, values), np.int64)
    for a, b in np.ndindex(terms, values):
        monomial = tuple(sorted(monomials[a] + monomials[b]))
        if monomial not in numbers:
            numbers[monomial] = len(factors)
            factors.append((a, b))
        of_sum[a, b] = numbers[monomial]
    return Features(np.array(factors), of_sum) if len(factors) <= _MOST_FEATURES else None
