"""What it costs to score a gmstring. Work is counted, never timed, so that searches repeat.

The constants are nanoseconds of one core, fitted to the engine's calls in a range of searches.
Most calls are within a factor of two.
"""

import math
from typing import NamedTuple

import numpy as np

from gmbl.data.schema import Schema
from gmbl.engine.plan import MANY_ROWS
from gmbl.engine.rows import Rows
from gmbl.model.gmstring import Gmstring

_A_CALL, _AN_INPUT = 850_000, 15_000  # in Python, which threads do not speed up
_LAST_EXPONENT = 37  # of a mass that still counts


class Cost(NamedTuple):
    """In nominal seconds."""

    call: float
    row: float
    rough: bool = False  # in tree mode F, which is much quicker for this gmstring

    def of(self, rows: int) -> float:
        return self.call + rows * self.row


class CostModel:
    """`refits` says that more than the row itself is left out, so smooth 9 has no shortcut.

    Mode F is chosen where it would halve the cost of `rough_rows` rows; with 0, never.
    """

    def __init__(self, memory: Rows, schema: Schema, refits: bool, rough_rows: int) -> None:
        self._schema, self._rows, self._outputs = schema, len(memory), memory.y.shape[1]
        self._refits = refits
        self._rough_rows = rough_rows if len(memory) >= MANY_ROWS else 0
        # The gaps between random pairs of rows show how many rows a kernel reaches.
        count = min(max(len(memory) // 4, 256), 4096)
        pairs = np.random.default_rng(0).integers(len(memory), size=(2, count))
        gaps = memory.to_unit(memory.x[pairs[0]]) - memory.to_unit(memory.x[pairs[1]])
        self._gaps = np.minimum(np.abs(gaps.T), 1.0) ** 2

    def __call__(self, gmstring: Gmstring) -> Cost:
        rows, terms = self._rows, gmstring.terms(self._schema)
        moments = terms * ((terms + 1) / 2 + self._outputs)
        solve = 900 + 18 * moments + terms**3 / 10
        call = _A_CALL + _AN_INPUT * len(gmstring.scales)
        if math.isinf(gmstring.width):
            row = 5 * solve if self._refits else 100 + 3 * moments
            return _cost(call + rows * (14 * terms + 0.1 * moments) + terms**3, row)

        used = [index for index, scale in enumerate(gmstring.scales) if scale]
        squares = sum(self._gaps[index] * (gmstring.scales[index] or 0) ** 2 for index in used)
        unit = gmstring.width**2 * (2 if gmstring.model == "A" else 1)
        close, near, around = (
            rows * int(np.count_nonzero(squares <= unit * exponent)) / int(np.size(squares))
            for exponent in (1, _LAST_EXPONENT, 4 * _LAST_EXPONENT)
        )
        cells = 50 * 2.0 ** min(len(used), 30)
        searched, weighed = min(rows, around + cells), near + gmstring.neighbors
        call += 7 * rows * (len(used) + 1)
        a_pair = moments * (0.024 if moments <= 600 else 0.05)
        exact = _cost(call + 0.8 * weighed * moments, solve + 2 * searched + weighed * a_pair)
        # Lumps need a kernel that is crowded with rows, and node moments that are not too many.
        if not (self._rough_rows and gmstring.width and close > 4 * cells and moments < 300):
            return exact
        rough = _cost(call + 2 * rows * moments, solve + 20 * cells * (2 + a_pair), rough=True)
        return rough if 2 * rough.of(self._rough_rows) < exact.of(self._rough_rows) else exact


def _cost(call: float, row: float, rough: bool = False) -> Cost:
    return Cost(1e-9 * call, 1e-9 * row, rough)
