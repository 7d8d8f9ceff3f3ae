"""One number for how good a set of response values is, fit to be searched."""

from collections.abc import Mapping, Sequence

import numpy as np

from gmbl.arrays import Floats
from gmbl.errors import GmblError
from gresp.experiments import Experiments
from gresp.goals import Goal, ResponseBound, desirability

Values = Mapping[str, Floats]

_ROUNDED_CORNER = 0.01
_SLOPE_BEYOND_LIMIT = 1e-3
_BREACH_COST = 100.0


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
        self.bounds = tuple(bounds)
        self._spans = {name: np.ptp(v) or np.abs(v).max() or 1.0 for name, v in seen.items()}

    @property
    def direction(self) -> int:
        """1 or -1 if all that counts is one response being high or low, and otherwise 0."""
        if len(self.goals) > 1 or self.bounds:
            return 0
        return {"maximize": 1, "minimize": -1, "match": 0}[self.goals[0].kind]

    def __call__(self, values: Values) -> Floats:
        return self.attainment(values) - _BREACH_COST * self.breach(values)

    def attainment(self, values: Values) -> Floats:
        if len(self.goals) == 1:
            return self.goals[0].attainment(values[self.goals[0].response])
        total = sum(goal.importance for goal in self.goals)
        logs = [goal.importance * _log_softened(goal, values) for goal in self.goals]
        return np.exp(np.sum(logs, axis=0) / total)

    def breach(self, values: Values) -> Floats:
        """How far the bounds are broken, in ranges of their responses."""
        total = np.zeros_like(values[self.names[0]])
        for bound in self.bounds:
            value = values[bound.response]
            beyond = np.maximum(bound.low - value, value - bound.high)
            total = total + np.maximum(beyond, 0) / self._spans[bound.response]
        return total

    def best_within(self, low: Values, high: Values) -> Floats:
        """The merit if each response turns out as well as its interval allows."""
        aims = {b.response: np.clip(low[b.response], b.low, b.high) for b in self.bounds}
        kept = {name: np.clip(aims.get(name, 0), low[name], high[name]) for name in self.names}
        wanted = dict(kept)
        for goal in self.goals:
            aim = {"maximize": np.inf, "minimize": -np.inf, "match": goal.target}[goal.kind]
            wanted[goal.response] = np.clip(aim, low[goal.response], high[goal.response])
        return self.attainment(wanted) - _BREACH_COST * self.breach(kept)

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
