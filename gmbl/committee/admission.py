"""Screening the rows that are added to a committee's memory, by the rule in `outliers`.

A new row is predicted from those before it. If it stands out, it waits without weight until other
rows bear it out: alike ones, or those that come just before or after it, as after a real change.
The first row of a new class waits for a second, and `strays` has the rule for a far input.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Growing, Ints
from gmbl.committee.intervals import IntervalModel
from gmbl.committee.outliers import AROUND, IN_A_ROW, agreeing, borne_out, is_slip, least_gap
from gmbl.committee.strays import Strays
from gmbl.engine.rows import Rows

_TAIL_ROWS = (100, 3_000)
_NORMAL_INDEX, _ROWS_TO_TELL = 0.2, 1_000


class Forecaster(NamedTuple):
    """Of rows of inputs, from the rows that are believed so far."""

    means: Callable[[Floats], Floats]
    noise_scales: Callable[[Floats], Floats]  # at means
    typical_errors: Callable[[Floats], Floats]


class Admission:
    """`waiting` are the rows that have no weight. `classes` are the columns of new classes."""

    def __init__(
        self,
        memory: Rows,
        intervals: dict[int, IntervalModel],
        classes: Ints,
        waiting: Ints,
        strays: Strays,
    ) -> None:
        self._memory, self._intervals, self._classes = memory, intervals, classes
        self._strays = strays
        self.waiting, self._errors = waiting, Growing(memory.y[:0])

    def screen(self, start: int, ahead: Forecaster) -> None:
        """Judge the rows from `start` on, and those that are waiting."""
        memory = self._memory
        if not len(self._errors.array):  # Of the first rows, only the outliers' errors matter.
            self._errors.append(np.zeros((start, memory.y.shape[1])))
            self._errors.array[self.waiting] = self._misses(self.waiting, ahead)
        new = np.arange(start, len(memory))
        errors = self._errors.append(self._misses(new, ahead))
        waiting = np.append(self.waiting, new[self._stand_out(new, errors[start:], ahead)])
        if len(waiting):
            waiting = waiting[~self._borne_out(waiting, start)]
        doubted = np.append(self.waiting, new)
        if len(far := doubted[self._strays.are_far(doubted)]):
            waiting = np.union1d(waiting, self._strays.among(far, ahead.means))
        if len(self._classes):
            lone = self._classes[np.nansum(memory.y[:, self._classes], axis=0) == 1]
            waiting = np.union1d(waiting, np.nonzero(memory.y[:, lone] == 1)[0])
        self._strays.believe(np.setdiff1d(doubted, waiting) if len(waiting) else doubted)
        self.waiting = waiting

    def _misses(self, rows: Ints, ahead: Forecaster) -> Floats:
        y = self._memory.y[rows]
        if not (len(rows) and self._intervals):
            return np.zeros(y.shape)
        misses = y - ahead.means(self._memory.x[rows])
        misses[np.isnan(misses)] = 0.0
        return misses

    def _stand_out(self, rows: Ints, errors: Floats, ahead: Forecaster) -> Bools:
        memory, found = self._memory, np.zeros(len(rows), bool)
        roots = np.sqrt(memory.relative_weights(rows))
        scales = ahead.noise_scales(memory.y[rows] - errors)
        for column, model in self._intervals.items():
            plain, slip = _bars(model, len(memory))
            sizes = np.abs(errors[:, column]) * roots
            if len(some := np.flatnonzero(sizes > slip * model.everywhere * scales[:, column])):
                typical = ahead.typical_errors(memory.x[rows[some]])[:, column]
                y, window = memory.y[rows[some], column], model.multiple(0.95) * typical
                slipped = is_slip(y, y - errors[some, column], window / roots[some])
                found[some] |= sizes[some] > np.where(slipped, slip, plain) * typical
        return found

    def _borne_out(self, rows: Ints, start: int) -> Bools:
        """A row is judged by its worst output, and again whenever a new row agrees with it."""
        memory, errors = self._memory, self._errors.array
        cleared = np.zeros(len(rows), bool)
        if len(self._classes):
            cleared |= (memory.y[rows][:, self._classes] == 1).any(axis=1)
        if not (columns := list(self._intervals)):
            return cleared
        usual = [model.everywhere + 1e-300 for model in self._intervals.values()]
        worst = np.array(columns)[(np.abs(errors[rows][:, columns]) / usual).argmax(axis=1)]
        for column in columns:
            own = errors[:, column]
            ends = own[start:].min(), own[start:].max()
            news = agreeing(ends[0], own[rows]) | agreeing(ends[1], own[rows])
            if not len(some := np.flatnonzero((worst == column) & news)):
                continue
            around = rows[some, None] + np.r_[-AROUND:0, 1 : AROUND + 1]
            inside = (around >= 0) & (around < len(own))
            beside = agreeing(own.take(around, mode="clip"), own[rows[some], None]) & inside
            cleared[some] |= beside.sum(axis=1) >= IN_A_ROW
            some = some[~cleared[some]]
            cleared[some] = borne_out(memory.x, memory.y[:, column], own, rows[some])
        return cleared


def _bars(model: IntervalModel, rows: int) -> tuple[float, float]:
    """In typical errors, from where on a row stands out; and one that a slip would explain.

    The tail's index follows from two quantiles of the held rows' errors. With few rows the upper
    one is a single row's, so the index is drawn toward that of normal errors.
    """
    rows, usual = min(max(rows, _TAIL_ROWS[0]), _TAIL_ROWS[1]), model.multiple(0.9)
    measured = math.log10(model.multiple(0.99) / usual) if usual else 0.0
    index = _NORMAL_INDEX + (measured - _NORMAL_INDEX) * rows / (rows + _ROWS_TO_TELL)
    largest = usual * (rows / 10) ** index
    return largest * math.exp(least_gap(index, False)), largest * math.exp(least_gap(index, True))
