"""Strays: added rows with an input far outside all others, as a slipped decimal point gives.

One such row can tilt every fit, so it waits without weight. It is new ground, and no stray, if the
model's trend out there explains its output, or once other rows have gone that way too.
"""

from collections.abc import Callable, Sequence

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.committee.outliers import AROUND, IN_A_ROW, agreeing
from gmbl.data.sentinels import is_code
from gmbl.engine.rows import Rows

_MOST_MISTAKES = 0.03  # of the rows


class Strays:
    """It watches the numbers among the `inputs`, and begins with the range of the `believed` rows.

    Far is farther than that range is wide.
    """

    def __init__(self, memory: Rows, inputs: Sequence[int], believed: Ints) -> None:
        self._memory = memory
        self._inputs = np.array([i for i in inputs if not memory.categorical[i]], np.int64)
        self._low, self._high = np.full((2, len(self._inputs)), np.nan)
        self.believe(believed)

    def believe(self, rows: Ints) -> None:
        x = self._values(rows)
        self._low = np.fmin(self._low, np.fmin.reduce(x, initial=np.nan))
        self._high = np.fmax(self._high, np.fmax.reduce(x, initial=np.nan))

    def are_far(self, rows: Ints) -> Bools:
        return np.asarray(self._far(self._beyond(rows)).any(axis=1))

    def far_inputs(self, row: int) -> Ints:
        return self._inputs[self._far(self._beyond(np.array([row])))[0]]

    def among(self, far: Ints, means: Callable[[Floats], Floats]) -> Ints:
        """Of all rows that are `far`. `means` predicts from the believed rows alone."""
        alone = far[self._are_alone(far)]
        return alone[self._are_unexplained(alone, means)] if len(alone) else alone

    def _are_alone(self, rows: Ints) -> Bools:
        """Whether too few others go the same way for a real change. Sentinels are always alone."""
        beyond, values = self._beyond(rows), self._values(rows)
        alone, many = np.zeros(len(rows), bool), max(IN_A_ROW, _MOST_MISTAKES * len(self._memory))
        for place, column in np.argwhere(self._far(beyond)):
            steps = abs(rows - rows[place])[agreeing(beyond[:, column], beyond[place, column])]
            has_allies = len(steps) > many or (steps <= AROUND).sum() > IN_A_ROW
            alone[place] |= is_code(values[place, column]) or not has_allies
        return alone

    def _are_unexplained(self, rows: Ints, means: Callable[[Floats], Floats]) -> Bools:
        """A trend explains an output that it comes near, or leads toward, beyond all others."""
        x, y = self._memory.x[rows], self._memory.y[rows]
        at_the_edge = x.copy()
        at_the_edge[:, self._inputs] -= self._beyond(rows)
        there, edge, others = means(x), means(at_the_edge), np.delete(self._memory.y, rows, 0)
        is_beyond = np.where(there > edge, y > np.fmax.reduce(others), y < np.fmin.reduce(others))
        is_near = 2 * abs(y - there) < abs(y - edge)
        return np.asarray(~(is_near | (is_beyond & agreeing(y - edge, there - edge))).any(axis=1))

    def _values(self, rows: Ints) -> Floats:
        return self._memory.x[rows][:, self._inputs]

    def _beyond(self, rows: Ints) -> Floats:
        """Negative below the range, and 0 within it or for a gap."""
        x = self._values(rows)
        return np.fmax(x - self._high, 0) - np.fmax(self._low - x, 0)

    def _far(self, beyond: Floats) -> Bools:
        width = self._high - self._low
        return (abs(beyond) > width) & (width > 0)
