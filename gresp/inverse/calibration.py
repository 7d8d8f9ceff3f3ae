"""Inverse prediction: the values of one factor at which a response is predicted to be the target.

A solution's interval has the values whose 95% interval for one measurement holds the target. So it
covers the true value as often as those intervals cover a measurement. A rough curve may cross the
target many times while its mean is not known to differ from it: those crossings are one solution.

Source: Eisenhart (1939), The Interpretation of Certain Regression Methods and Their Use in
Biological and Industrial Research.
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gresp.inverse.question import Question

_GRID, _HALVINGS = 400, 30
_MOST_CURVES = 50
_APART = 1.5  # times its margin a curve must leave the target, for two solutions to be two
_MARGIN_WITHOUT_INTERVAL = 0.05  # of the curve's range


class Stretch(NamedTuple):
    """Part of a curve that is near the target. Unless it `crosses`, `setting` comes closest.

    `low` and `high` are NaN without intervals. It `is_open` if the search ends before they do.
    """

    setting: Floats
    low: float
    high: float
    is_open: bool
    crosses: bool
    is_among_rows: bool

    @property
    def is_solution(self) -> bool:
        return self.crosses and self.is_among_rows


def axis_of(question: Question) -> int | None:
    """The factor to solve for: with a lone goal to match, the only one that has a range."""
    (goal, *others), space = question.objective.goals, question.space
    ranges = [i for i, factor in enumerate(space.factors) if factor.free and not factor.choices]
    if others or goal.kind != "match" or goal.on_factor or len(ranges) != 1:
        return None
    factor, curves = (
        space.factors[ranges[0]],
        math.prod(f.count for f in space.factors if f.choices),
    )
    is_loose = not factor.step and space.candidates is None and not space.polytope.equal.any()
    return ranges[0] if is_loose and curves <= _MOST_CURVES else None


def stretches(question: Question, axis: int) -> list[Stretch]:
    """Along the axis, for each combination of the other factors' levels."""
    factors, rows = question.space.factors, question.problem.experiments.settings
    factor, steps = factors[axis], np.linspace(0, 1, _GRID // 2)
    # Even steps, and steps as the rows are spaced, which may crowd at one end.
    grid = np.union1d(factor.from_unit(steps), np.quantile(np.unique(rows[:, axis]), steps))
    grid = np.unique(grid.clip(factor.low, factor.high))
    levels = [[f.low] if f is factor else f.values() for f in factors]
    curves = (_Curve(question, np.array(setting), axis) for setting in product(*levels))
    return [stretch for curve in curves for stretch in curve.stretches(grid)]


class _Curve:
    def __init__(self, question: Question, setting: Floats, axis: int) -> None:
        self._question, self._setting, self._axis = question, setting, axis
        self._goal = question.objective.goals[0]

    def settings(self, values: Floats) -> Floats:
        settings = np.tile(self._setting, (len(values), 1))
        settings[:, self._axis] = values
        return settings

    def misses(self, values: Floats) -> Floats:
        """(parts of `Answers`, values): each less the target."""
        answers, goal = self._question.answers(self.settings(values)), self._goal
        return np.array([part[goal.response] for part in answers]) - goal.target

    def stretches(self, grid: Floats) -> Iterator[Stretch]:
        question, (roots, ends) = self._question, _zeros(lambda x: self.misses(x)[:3], grid)
        values = np.unique(np.concatenate([grid, roots, ends]))
        settings, (miss, low, high, *of_mean) = self.settings(values), self.misses(values)
        is_root, is_end = np.isin(values, roots), np.isin(values, ends)
        holds = ((low <= 0) & (high >= 0)) | is_end
        allowed = question.space.feasible(settings)
        allowed &= question.objective.violation(question.means(settings)) == 0
        among = question.remoteness(settings, lenient=True) <= 1
        # Between two crossings with the same number, the curve does not clearly leave the target.
        numbers = np.cumsum(~is_root & ~_is_near(miss, *of_mean))
        near = allowed & (holds | is_root | _is_near(miss, low, high))
        for first, second in pairwise(np.flatnonzero(is_root)):
            if numbers[first] != numbers[second]:  # Two solutions share no interval with a break.
                farthest = first + abs(miss[first:second]).argmax()
                near[farthest] &= holds[farthest]
        for run in _runs(near):
            crossings, inside = run[is_root[run]], run[holds[run]]
            places = [
                _middle(own[among[own]] if among[own].any() else own)
                for own in (
                    crossings[numbers[crossings] == n] for n in np.unique(numbers[crossings])
                )
            ]
            if not len(inside):
                interval, is_open = [np.nan, np.nan], False
            else:
                interval, is_open = (
                    values[inside[[0, -1]]].tolist(),
                    not is_end[inside[[0, -1]]].all(),
                )
                places = places or [inside[abs(miss[inside]).argmin()]]
            for at in places:
                yield Stretch(
                    settings[at], interval[0], interval[1], is_open, is_root[at], among[at]
                )


def _is_near(miss: Floats, low: Floats, high: Floats) -> Bools:
    margin = np.where(miss > 0, miss - low, high - miss)
    margin[np.isnan(margin)] = _MARGIN_WITHOUT_INTERVAL * np.ptp(miss)
    return abs(miss) <= _APART * margin


def _runs(marked: Bools) -> list[Ints]:
    places = np.flatnonzero(marked)
    return np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)


def _middle(places: Ints) -> int:
    return int(places[len(places) // 2])


def _zeros(misses: Callable[[Floats], Floats], grid: Floats) -> tuple[Floats, Floats]:
    """By bisection: where the prediction passes the target, and where an interval's end does."""
    on_grid = misses(grid)
    signs = np.sign(on_grid)
    part, step = np.nonzero(signs[:, :-1] * signs[:, 1:] < 0)
    left, right = grid[step], grid[step + 1]
    for _ in range(_HALVINGS if len(step) else 0):
        middle = (left + right) / 2
        same = np.sign(misses(middle)[part, np.arange(len(part))]) == signs[part, step]
        left, right = np.where(same, middle, left), np.where(same, right, middle)
    return np.append(left[part == 0], grid[on_grid[0] == 0]), left[part > 0]
