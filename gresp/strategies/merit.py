"""One number for how good a set of response values is, fit to be searched."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gmbl.arrays import Floats
from gmbl.errors import GmblError
from gresp.experiments import Experiments
from gresp.goals import Goal, ResponseBound, desirability

Values = Mapping[str, Floats]

_ROUNDED_CORNER = 0.01
_SLOPE_BEYOND_LIMIT = 1e-3
_STRICT_COST, _LENIENT_COST = 100.0, 5.0
_ROOM_FOR_ROUNDING = 3e-4


def named_responses(goals: Sequence[Goal], bounds: Sequence[ResponseBound]) -> list[str]:
    if not goals:
        raise GmblError("There is no goal. Say which response to maximize, minimize or match.")
    names = [goal.response for goal in goals] + [bound.response for bound in bounds]
    return list(dict.fromkeys(names))


class Merit:
    """Desirability without its flat parts, less a steep cost for breaking a bound.

    Where the desirability is 0 or 1 a search would have nothing to go by, so here it keeps a
    slight slope. An inferred limit is only the best value so far, so beating it counts in full.
    """

    def __init__(
        self, goals: Sequence[Goal], bounds: Sequence[ResponseBound], experiments: Experiments
    ) -> None:
        self.names = named_responses(goals, bounds)
        self._runs = {name: experiments.column(name) for name in self.names}
        seen = {name: values[np.isfinite(values)] for name, values in self._runs.items()}
        for name, values in seen.items():
            if not len(values):
                raise GmblError(f"No run has a value of {name} yet. Fill in some results first.")
        self.goals = tuple(goal.with_limits(seen[goal.response]) for goal in goals)
        # Limits weigh goals against each other. A goal on its own is measured by its runs.
        unlimited = replace(goals[0], low=None, high=None, tolerance=None)
        self._sole_goal = unlimited.with_limits(seen[unlimited.response])
        self.bounds = tuple(bounds)
        self._spans = {name: np.ptp(v) or np.abs(v).max() or 1.0 for name, v in seen.items()}

    def __call__(self, values: Values) -> Floats:
        return self.attainment(values) - self._strict_cost(values)

    def lenient(self, values: Values) -> Floats:
        """With a gentle slope beyond a bound and no cliff, for weighing what a run may teach."""
        return self.attainment(values) - _LENIENT_COST * self.breach(values)

    def attainment(self, values: Values) -> Floats:
        if len(self.goals) == 1:
            return self._sole_goal.attainment(values[self._sole_goal.response])
        total = sum(goal.importance for goal in self.goals)
        logs = (goal.importance / total * _log_softened(goal, values) for goal in self.goals)
        return np.exp(sum(logs))

    def breach(self, values: Values, margin: float = 0) -> Floats:
        """How far the bounds are broken, in ranges of their responses."""
        total = np.zeros(())
        for bound in self.bounds:
            value = values[bound.response]
            beyond = np.maximum(bound.low - value, value - bound.high)
            total = total + np.maximum(beyond / self._spans[bound.response] + margin, 0)
        return total

    def _strict_cost(self, values: Values) -> Floats:
        breach = self.breach(values, _ROOM_FOR_ROUNDING)
        return _STRICT_COST * (breach + 0.1 * (breach > 0))

    def best_within(self, low: Values, high: Values) -> Floats:
        """The merit if each response turns out as well as its interval allows."""
        kept, wanted = dict(low), dict(low)
        for name in {bound.response for bound in self.bounds}:
            floor = max(bound.low for bound in self.bounds if bound.response == name)
            ceiling = min(bound.high for bound in self.bounds if bound.response == name)
            kept[name] = np.clip((floor + ceiling) / 2, low[name], high[name])
        for goal in self.goals:
            aim = {"maximize": np.inf, "minimize": -np.inf, "match": goal.target}[goal.kind]
            wanted[goal.response] = np.clip(aim, low[goal.response], high[goal.response])
        return self.attainment(wanted) - self._strict_cost(kept)

    def of_runs(self) -> Floats:
        """Each run's merit as measured; NaN if it lacks a response or breaks a bound."""
        return np.where(self.breach(self._runs) == 0, self.attainment(self._runs), np.nan)

    def shown(self, values: Values) -> Floats:
        """What users know the merit as: the one response, or the desirability of several."""
        if len(self.goals) == 1:
            return values[self.goals[0].response]
        return desirability(self.goals, values)


def _log_softened(goal: Goal, values: Values) -> Floats:
    level = goal.attainment(values[goal.response])
    if not goal.inferred:
        level = np.minimum(level, 1 + _SLOPE_BEYOND_LIMIT * (level - 1))
    # The log of a hyperbola that hugs max(0, level).
    return np.arcsinh(level / _ROUNDED_CORNER) + np.log(_ROUNDED_CORNER / 2)
