"""Where a model has rows. A setting is among them if it passes three tests:

    it lies within each number's range;
    it lies inside the ellipsoid that holds the rows, which follows inputs that go together;
    a row is as near to it as most rows' nearest neighbors are, which keeps it out of holes.

Between two values of an input that are about as far apart as its others, as between the levels of
a design, there is no hole.
"""

import numpy as np
from scipy.spatial import KDTree

from gmbl.arrays import Floats, Ints
from gmbl.inspection.importance import evenly
from gresp.space import Factor

_MOST_ROWS, _ROWS_FOR_THE_REACH = 50_000, 500
_MOST = 0.9  # of the rows have a neighbor within the reach
_LENIENCE = 2.5  # reaches
_STEPS_AROUND, _TIMES_AS_WIDE = 4, 5.0
_TINY = 1e-9


class Support:
    """`rows` have a column for each of the `factors`, and no gaps."""

    def __init__(self, factors: list[Factor], rows: Floats) -> None:
        self._is_level = np.array([factor.categorical for factor in factors], bool)
        self._is_log = np.array([factor.log for factor in factors], bool)[~self._is_level]
        numbers = self._numbers(rows)
        self._low, self._span = numbers.min(axis=0), np.ptp(numbers, axis=0)
        self._span[self._span == 0] = 1.0
        unit = (numbers - self._low) / self._span
        self._high, self._centre = unit.max(axis=0), unit.mean(axis=0)
        offsets = unit - self._centre
        self._shape = np.linalg.inv(offsets.T @ offsets + 1e-6 * np.eye(unit.shape[1]))
        self._outermost = self._radius(unit).max() + _TINY
        self._values = [np.unique(column) for column in unit.T]
        self._slack = list(map(_slack_in_steps, self._values))
        self._levels = [np.unique(column) for column in rows[:, self._is_level].T]

        kept = evenly(len(rows), min(len(rows), _MOST_ROWS))
        points, first = np.unique(self._points(unit[kept], rows[kept]), axis=0, return_index=True)
        self._tree, self._rows = KDTree(points), kept[first]
        some = points[evenly(len(points), min(len(points), _ROWS_FOR_THE_REACH))]
        spacing = np.nan_to_num(self._tree.query(some, 2)[0][:, 1], posinf=0)
        self._reach = np.quantile(spacing, _MOST) + _TINY

    def remoteness(self, settings: Floats, lenient: bool = False) -> Floats:
        """At most 1 among the rows, and the greater the further from them.

        A search would make use of any slack. `lenient` is for settings that no search has picked,
        and passes the small holes that chance leaves.
        """
        unit = (self._numbers(settings) - self._low) / self._span
        beyond = np.maximum(-unit, unit - self._high).max(axis=1, initial=0)
        moved = unit.copy()
        for column, values, slack in zip(moved.T, self._values, self._slack, strict=True):
            column += _toward_values(column, values, slack)
        hole = self._tree.query(self._points(moved, settings))[0] / self._reach
        hole /= _LENIENCE if lenient else 1
        remoteness = np.maximum(hole, self._radius(unit) / self._outermost)
        return np.where(beyond > _TINY, np.maximum(remoteness, 1 + beyond), remoteness)

    def nearest_rows(self, settings: Floats) -> Ints:
        unit = (self._numbers(settings) - self._low) / self._span
        return self._rows[self._tree.query(self._points(unit, settings))[1]]

    def _numbers(self, settings: Floats) -> Floats:
        numbers = settings[:, ~self._is_level]
        numbers[:, self._is_log] = np.log(numbers[:, self._is_log])
        return numbers

    def _radius(self, unit: Floats) -> Floats:
        offsets = unit - self._centre
        return np.sqrt(np.abs((offsets @ self._shape * offsets).sum(axis=1)))

    def _points(self, unit: Floats, settings: Floats) -> Floats:
        """Two levels of a category are 1 apart, as are the ends of a range."""
        pairs = zip(settings[:, self._is_level].T, self._levels, strict=True)
        indicators = [(codes[:, None] == levels) / np.sqrt(2) for codes, levels in pairs]
        return np.hstack([unit, *indicators, np.zeros((len(unit), 1))])  # never no column


def _slack_in_steps(values: Floats) -> Floats:
    """For each step between values: how far into it they vouch, going by the steps around it."""
    steps = np.diff(values)
    if len(steps) < 2:
        return steps
    around = np.ones(2 * _STEPS_AROUND + 1)
    around[_STEPS_AROUND] = 0
    total, number = (np.convolve(each, around) for each in (steps, np.ones(len(steps))))
    own = slice(_STEPS_AROUND, -_STEPS_AROUND)
    return _TIMES_AS_WIDE * total[own] / number[own]


def _toward_values(points: Floats, values: Floats, slack: Floats) -> Floats:
    """The move to the nearer end of each point's step, as far as that step's slack goes."""
    if not len(slack):
        return np.zeros(len(points))
    step = (values.searchsorted(points) - 1).clip(0, len(slack) - 1)
    down, up = values[step] - points, values[step + 1] - points
    return np.where(-down < up, down, up).clip(-slack[step], slack[step])
