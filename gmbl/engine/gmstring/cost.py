"""What a gmstring costs. Work is counted, never timed, so that plans and searches repeat.

    seconds = call + queries * query

The constants are nanoseconds of one core, fitted to the engine's calls in a range of searches.
Most calls are within a factor of two.
"""

import math
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine.plan import MANY_ROWS
from gmbl.engine.rows import Rows
from gmbl.model.gmstring import Gmstring, count_terms

_A_CALL, _AN_INPUT = 850_000, 15_000  # in Python, which threads do not speed up
_LAST_EXPONENT = 37  # of a mass that still counts


class Cost(NamedTuple):
    """In nominal seconds."""

    call: float
    query: float

    def of(self, queries: int) -> float:
        return self.call + queries * self.query


def compiled_cost(memory: Rows, gmstring: Gmstring, refits: bool = False) -> Cost:
    """`refits` says that more than a row itself is left out, so that no shortcut applies."""
    columns = gmstring.used_columns(memory.inputs)
    rows, terms = len(memory), count_terms(gmstring.model, [memory.inputs[c] for c in columns])
    moments = terms * ((terms + 1) / 2 + memory.y.shape[1])
    solve = 900 + 18 * moments + terms**3 / 10
    call = _A_CALL + _AN_INPUT * len(gmstring.scales)
    if math.isinf(gmstring.width) or not rows:
        query = 5 * solve if refits else 100 + 3 * moments
        return _cost(call + rows * (14 * terms + 0.1 * moments) + terms**3, query)

    gaps = memory.cached("pair gaps", lambda: _pair_gaps(memory))
    used = [index for index, scale in enumerate(gmstring.scales) if scale]
    squares = sum(gaps[index] * (gmstring.scales[index] or 0) ** 2 for index in used)
    unit = gmstring.width**2 * (2 if gmstring.model == "A" else 1)
    close, near, around = (
        rows * int(np.count_nonzero(squares <= unit * exponent)) / int(np.size(squares))
        for exponent in (1, _LAST_EXPONENT, 4 * _LAST_EXPONENT)
    )
    cells = 50 * 2.0 ** min(len(used), 30)
    call += 7 * rows * (len(used) + 1)
    a_pair = moments * (0.024 if moments <= 600 else 0.05)
    approximate = gmstring.tree != "S" and rows >= MANY_ROWS and not refits
    # Node moments need a kernel that is crowded with rows, and must not be too many.
    if approximate and gmstring.width and close > 4 * cells and moments < 300:
        return _cost(call + 2 * rows * moments, solve + 20 * cells * (2 + a_pair))
    searched, weighed = min(rows, around + cells), near + gmstring.neighbors
    return _cost(call + 0.8 * weighed * moments, solve + 2 * searched + weighed * a_pair)


def _pair_gaps(memory: Rows) -> Floats:
    """(inputs, pairs): squared gaps of random pairs, which show how many rows a kernel covers."""
    count = min(max(len(memory) // 4, 256), 4096)
    pairs = np.random.default_rng(0).integers(len(memory), size=(2, count))
    gaps = memory.to_unit(memory.x[pairs[0]]) - memory.to_unit(memory.x[pairs[1]])
    return np.minimum(np.abs(gaps.T), 1.0) ** 2


def _cost(call: float, query: float) -> Cost:
    return Cost(1e-9 * call, 1e-9 * query)
