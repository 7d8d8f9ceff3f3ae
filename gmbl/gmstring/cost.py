"""What a gmstring costs. Work is counted, never timed, so that plans and searches repeat.

    seconds = call + queries * query

The constants are nanoseconds of one core, fitted to the engine's calls in a range of searches.
Most calls are within a factor of two.
"""

import math
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine.rows import Rows
from gmbl.gmstring.local_fit import sparse_outputs
from gmbl.gmstring.plan import LAST_EXPONENT, MANY_ROWS
from gmbl.gmstring.syntax import Gmstring, count_terms

SMALL_JOB = 0.25  # nominal seconds of numpy; loading numba takes a few times as long
_A_CALL, _AN_INPUT = 850_000, 15_000  # in Python, which threads do not speed up


class Cost(NamedTuple):
    """In nominal seconds."""

    call: float
    query: float

    def of(self, queries: int) -> float:
        return self.call + queries * self.query


def least_cost(memory: Rows, gmstring: Gmstring, refits: bool = False) -> Cost:
    """On the path that a large job takes: the compiled one, unless there are very many classes.

    `refits` says that more than a row itself is left out, so that no shortcut applies.
    """
    compiled = compiled_cost(memory, gmstring, refits)
    if sparse_outputs(memory) is None:
        return compiled
    return min(compiled, numpy_cost(memory, gmstring, refits), key=lambda cost: cost.of(1_000))


def numpy_cost(
    memory: Rows, gmstring: Gmstring, refits: bool = False, estimates: bool = False
) -> Cost:
    """With `estimates`, for slopes and variances too."""
    rows, outputs = memory.y.shape
    used = [memory.inputs[column] for column in gmstring.used_columns(memory.inputs)]
    terms = count_terms(gmstring.model, used)
    if math.isinf(gmstring.width) or not any(gmstring.scales):
        return _global_cost(memory, terms, refits)
    dense = outputs if estimates or sparse_outputs(memory) is None else 2 * terms
    masses = 9 + 8 * (gmstring.width > 0) + 3 * (gmstring.neighbors > 1) + 0.3 * len(used)
    masses += 2 * sum(spec.kind == "category" for spec in used)
    sums = (5 if gmstring.model in "EQ" else 3) * terms + 2 * dense + terms * (terms + dense) / 25
    sums *= min(1, 0.1 + 50 * gmstring.neighbors / max(rows, 1)) if gmstring.width == 0 else 1
    solve = 130 * terms**2 + terms**3 / 4 + 15 * terms * outputs
    query = rows * (masses + sums * (1 + estimates)) + solve * (1 + 2 * estimates)
    return _cost(_A_CALL + _AN_INPUT * len(used) + 10 * rows * len(used), query)


def compiled_cost(memory: Rows, gmstring: Gmstring, refits: bool = False) -> Cost:
    columns = gmstring.used_columns(memory.inputs)
    rows, terms = len(memory), count_terms(gmstring.model, [memory.inputs[c] for c in columns])
    if math.isinf(gmstring.width) or not rows:
        return _global_cost(memory, terms, refits)
    moments, solve = _moments_and_solve(memory, terms)
    call = float(_A_CALL + _AN_INPUT * len(memory.inputs))
    gaps = memory.cached("pair gaps", lambda: _pair_gaps(memory))
    used = [index for index, scale in enumerate(gmstring.scales) if scale]
    squares = sum(gaps[index] * (gmstring.scales[index] or 0) ** 2 for index in used)
    unit = gmstring.width**2 * (2 if gmstring.model == "A" else 1)
    close, near, around = (
        rows * int(np.count_nonzero(squares <= unit * exponent)) / int(np.size(squares))
        for exponent in (1, round(LAST_EXPONENT), 4 * round(LAST_EXPONENT))
    )
    cells = 50 * 2.0 ** min(len(used), 30)
    call += 7 * rows * (len(used) + 1)
    if sparse_outputs(memory) is not None:  # a tree's own copy of them outweighs the tree
        call += 20 * memory.y.size
    a_pair = moments * (0.024 if moments <= 600 else 0.05)
    approximate = gmstring.tree != "S" and rows >= MANY_ROWS and not refits
    # Node moments need a kernel that is crowded with rows, and must not be too many.
    if approximate and gmstring.width and close > 4 * cells and moments < 300:
        return _cost(call + 2 * rows * moments, solve + 20 * cells * (2 + a_pair))
    searched, weighed = min(rows, around + cells), near + gmstring.neighbors
    return _cost(call + 0.8 * weighed * moments, solve + 2 * searched + weighed * a_pair)


def _global_cost(memory: Rows, terms: int, refits: bool) -> Cost:
    moments, solve = _moments_and_solve(memory, terms)
    call = _A_CALL + _AN_INPUT * len(memory.inputs) + len(memory) * (14 * terms + 0.1 * moments)
    return _cost(call + terms**3, 5 * solve if refits else 100 + 3 * moments)


def _moments_and_solve(memory: Rows, terms: int) -> tuple[float, float]:
    """How many moments a fit has, and the nanoseconds of a kernel to solve them."""
    moments = terms * ((terms + 1) / 2 + memory.y.shape[1])
    return moments, 900 + 18 * moments + terms**3 / 10


def _pair_gaps(memory: Rows) -> Floats:
    """(inputs, pairs): squared gaps of random pairs, which show how many rows a kernel covers."""
    count = min(max(len(memory) // 4, 256), 4096)
    pairs = np.random.default_rng(0).integers(len(memory), size=(2, count))
    gaps = memory.to_unit(memory.x[pairs[0]]) - memory.to_unit(memory.x[pairs[1]])
    return np.minimum(np.abs(gaps.T), 1.0) ** 2


def _cost(call: float, query: float) -> Cost:
    return Cost(1e-9 * call, 1e-9 * query)
