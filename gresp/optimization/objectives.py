"""What the user wants of the responses, as one number to maximize.

A goal's attainment a is linear in its response: 0 where that is useless, and 1 where it is enough.
One goal is judged by a itself. Several are judged by their desirability, with importances w:

    D = prod(clip(a, 0, 1) ** (w / sum(w)))

A bound on a response subtracts a penalty that grows with the distance beyond it.

Source: Derringer and Suich (1980), Simultaneous Optimization of Several Response Variables.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.errors import GmblError
from gresp.space import DesignSpace
from gresp.surfaces.experiments import Experiments

Values = Mapping[str, Floats]  # by response, and by factor with a goal; their shapes broadcast

_STRICT_PENALTY, _LENIENT_PENALTY = 100.0, 5.0
MARGIN_FOR_ROUNDING = 3e-4
_ROUNDED_CORNER = 0.01
_SLOPE_BEYOND_LIMIT = 1e-3


@dataclass(frozen=True)
class Goal:
    """Desirability runs between 0 and 1 from `low` to `high`. For a match it is 1 at `target`
    and 0 from `tolerance` away. Limits left as None come from the runs, and `inferred` says so.
    With `on_factor`, `response` names a factor, whose value is known and needs no surface.
    """

    response: str
    kind: Literal["maximize", "minimize", "match"]
    low: float | None = None
    high: float | None = None
    target: float = 0.0
    tolerance: float | None = None
    importance: float = 1.0
    inferred: bool = False
    on_factor: bool = False

    def __post_init__(self) -> None:
        if self.low is not None and self.high is not None and not self.low < self.high:
            raise GmblError(f"The goal for {self.response} needs its lower limit first.")
        for name, value in (("tolerance", self.tolerance), ("importance", self.importance)):
            if value is not None and not 0 < value < math.inf:
                raise GmblError(f"The {name} of {self.response} must be above 0, not {value:g}.")

    @property
    def aim(self) -> float:
        return {"maximize": math.inf, "minimize": -math.inf, "match": self.target}[self.kind]

    def with_limits(self, observed: Floats) -> "Goal":
        """This goal, with any missing limits taken from the observed values."""
        if self.kind == "match":
            if self.tolerance is not None:
                return self
            farthest = float(np.abs(observed - self.target).max())
            return replace(self, tolerance=farthest or 1.0, inferred=True)
        if self.low is not None and self.high is not None:
            return self
        low, high = float(observed.min()), float(observed.max())
        if low == high:
            low, high = low - (abs(low) or 1.0), high + (abs(high) or 1.0)
        return replace(self, low=low, high=high, inferred=True)

    def attainment(self, values: Floats) -> Floats:
        """Desirability before it is cut off at 0 and 1. The limits must be known."""
        if self.kind == "match":
            assert self.tolerance is not None
            return 1 - np.abs(values - self.target) / self.tolerance
        assert self.low is not None and self.high is not None
        gain = values - self.low if self.kind == "maximize" else self.high - values
        return gain / (self.high - self.low)


@dataclass(frozen=True)
class ResponseBound:
    """A response that must stay from `low` to `high`."""

    response: str
    low: float = -math.inf
    high: float = math.inf

    def __str__(self) -> str:
        sides = ((">=", self.low), ("<=", self.high))
        return " and ".join(f"{self.response} {s} {v:g}" for s, v in sides if math.isfinite(v))


@dataclass(frozen=True)
class Assurance:
    """How surely the bounds are to hold at a recommended setting: see `limits.py`.

    By factor, `tolerances` has how far it strays: an amount, plus a share of its setting.
    """

    confidence: float = 0.95
    reliability: float = 0.0
    tolerances: Mapping[str, tuple[float, float]] = field(default_factory=dict)


class Objective(ABC):
    """Scores values of the responses `names`. Its `goals` have all their limits."""

    def __init__(
        self,
        goals: Sequence[Goal],
        bounds: Sequence[ResponseBound],
        experiments: Experiments,
        space: DesignSpace,
    ) -> None:
        self.names = named_responses(goals, bounds)
        self._space, self._factors = space, [goal.response for goal in goals if goal.on_factor]
        self._runs = {name: experiments.column(name) for name in self.names}
        measured = experiments.having(self.names[:1])
        for name, values in self.of_factors(experiments.settings).items():
            self._runs[name] = np.where(measured, values, np.nan)
        self._seen = {name: values[np.isfinite(values)] for name, values in self._runs.items()}
        for name, values in self._seen.items():
            if not len(values):
                raise GmblError(f"No run has a value of {name} yet. Fill in some results first.")
        self.goals = tuple(goal.with_limits(self._seen[goal.response]) for goal in goals)
        self.bounds = self._on_runs = tuple(bounds)
        self._spans = {name: np.ptp(v) or np.abs(v).max() or 1.0 for name, v in self._seen.items()}

    @abstractmethod
    def attainment(self, values: Values) -> Floats:
        """Of the goals alone: about 0 to 1 over the runs, and nowhere flat."""

    @abstractmethod
    def shown(self, values: Values) -> Floats:
        """The number that users know this objective by."""

    def predicting_within(self, bounds: Sequence[ResponseBound]) -> Self:
        """With other bounds for predictions. Measured runs are judged as before."""
        other = copy(self)
        other.bounds = tuple(bounds)
        return other

    def of_factors(self, settings: Floats) -> dict[str, Floats]:
        """The values of the factors that have a goal. One that does not apply counts as 0."""
        if not self._factors:
            return {}
        used = np.where(self._space.applies(settings), settings, 0)
        return {name: used[:, self._space.names.index(name)] for name in self._factors}

    def __call__(self, values: Values) -> Floats:
        return self.attainment(values) - self._strict_penalty(values)

    def lenient(self, values: Values) -> Floats:
        """With a gentle slope beyond a bound and no cliff, for weighing what a run may teach."""
        return self.attainment(values) - _LENIENT_PENALTY * self.violation(values)

    def each(self, values: Values) -> Floats:
        """(goals, ...): every goal's own attainment, for trading one against another."""
        return np.array(
            np.broadcast_arrays(*(g.attainment(values[g.response]) for g in self.goals))
        )

    def best_within(self, low: Values, high: Values) -> Floats:
        """The score if each response turns out as well as its interval allows."""
        kept, wanted = dict(low), dict(low)
        for name in {bound.response for bound in self.bounds}:
            floor = max(bound.low for bound in self.bounds if bound.response == name)
            ceiling = min(bound.high for bound in self.bounds if bound.response == name)
            if floor > -math.inf or ceiling < math.inf:
                kept[name] = np.clip((floor + ceiling) / 2, low[name], high[name])
        for goal in self.goals:
            wanted[goal.response] = np.clip(goal.aim, low[goal.response], high[goal.response])
        return self.attainment(wanted) - self._strict_penalty(kept)

    def of_runs(self) -> Floats:
        """Each run's score as measured; NaN if it lacks a response or breaks a bound."""
        broken = self.predicting_within(self._on_runs).violation(self._runs)
        return np.where(broken == 0, self.attainment(self._runs), np.nan)

    def measured(self) -> Values:
        """The values of the runs that have them all."""
        whole = np.isfinite(list(self._runs.values())).all(axis=0)
        return {name: values[whole] for name, values in self._runs.items()}

    def best_run(self) -> int | None:
        measured = self.of_runs()
        return None if np.isnan(measured).all() else int(np.nanargmax(measured))

    def progress(self) -> tuple[Floats, Floats]:
        """`shown` for each run, and for the best run up to it. NaN where there is none."""
        shown, measured = self.shown(self._runs), self.of_runs()
        records = np.where(measured == np.fmax.accumulate(measured), np.arange(len(shown)), -1)
        holders = np.maximum.accumulate(records)
        return shown, np.where(holders >= 0, shown[holders], np.nan)

    def violation(self, values: Values, margin: float = 0) -> Floats:
        """How far the bounds are broken, in ranges of their responses."""
        total = np.zeros(())
        for bound in self.bounds:
            value = values[bound.response]
            beyond = np.maximum(bound.low - value, value - bound.high)
            total = total + np.maximum(beyond / self._spans[bound.response] + margin, 0)
        return total

    def _strict_penalty(self, values: Values) -> Floats:
        violation = self.violation(values, MARGIN_FOR_ROUNDING)
        return _STRICT_PENALTY * (violation + 0.1 * (violation > 0))


class SingleGoal(Objective):
    """Limits only weigh goals against each other, so a goal on its own is scaled by its runs."""

    @cached_property
    def _goal(self) -> Goal:
        unlimited = replace(self.goals[0], low=None, high=None, tolerance=None)
        return unlimited.with_limits(self._seen[unlimited.response])

    def attainment(self, values: Values) -> Floats:
        return self._goal.attainment(self.shown(values))

    def shown(self, values: Values) -> Floats:
        return values[self._goal.response]


class Desirability(Objective):
    """Where D is 0 or 1 a search would have nothing to go by, so `attainment` keeps a slight slope
    there. An inferred limit is only the best value so far, so beating it counts in full.
    """

    def attainment(self, values: Values) -> Floats:
        return np.exp(sum(share * _log_softened(goal, values) for goal, share in self._shares()))

    def shown(self, values: Values) -> Floats:
        parts = [
            np.clip(goal.attainment(values[goal.response]), 0, 1) ** share
            for goal, share in self._shares()
        ]
        return np.prod(np.broadcast_arrays(*parts), axis=0)

    def _shares(self) -> list[tuple[Goal, float]]:
        total = sum(goal.importance for goal in self.goals)
        return [(goal, goal.importance / total) for goal in self.goals]


def objective_for(
    goals: Sequence[Goal],
    bounds: Sequence[ResponseBound],
    experiments: Experiments,
    space: DesignSpace,
) -> Objective:
    return (SingleGoal if len(goals) == 1 else Desirability)(goals, bounds, experiments, space)


def named_responses(goals: Sequence[Goal], bounds: Sequence[ResponseBound]) -> list[str]:
    if not goals:
        raise GmblError("There is no goal. Say which response to maximize, minimize or match.")
    names = [goal.response for goal in goals if not goal.on_factor]
    names += [bound.response for bound in bounds]
    if not names:
        raise GmblError(
            f"{goals[0].response} is a factor, so its goal needs no runs. Add a goal or a bound "
            f"for a response, or add --response {goals[0].response} if it is measured."
        )
    return list(dict.fromkeys(names))


def require_trade_off(goals: Sequence[Goal]) -> None:
    if len(goals) < 2:
        raise GmblError(
            "--pareto trades goals against each other, so it needs two or more. Add one, such as "
            "--minimize cost. It may be on a factor."
        )


def undominated(attained: Floats) -> Ints:
    """The columns of (goals, points) that no other matches in every goal; of equal ones, one."""
    left, kept = np.lexsort(-attained[::-1]), []
    if len(attained) == 2:
        second = attained[1, left]
        return left[second > np.maximum.accumulate(np.append(-np.inf, second[:-1]))]
    while len(left):
        kept.append(left[0])
        left = left[(attained[:, left] > attained[:, left[:1]]).any(axis=0)]
    return np.array(kept)


def _log_softened(goal: Goal, values: Values) -> Floats:
    level = goal.attainment(values[goal.response])
    if not goal.inferred:
        level = np.minimum(level, 1 + _SLOPE_BEYOND_LIMIT * (level - 1))
    # The log of a hyperbola that hugs max(0, level).
    return np.arcsinh(level / _ROUNDED_CORNER) + np.log(_ROUNDED_CORNER / 2)
