"""What the user wants of the responses."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from gmbl.arrays import Floats
from gmbl.errors import GmblError


@dataclass(frozen=True)
class Goal:
    """Desirability runs between 0 and 1 from `low` to `high`. For a match it is 1 at `target`
    and 0 from `tolerance` away. Limits left as None come from the runs, and `inferred` says so.
    """

    response: str
    kind: Literal["maximize", "minimize", "match"]
    low: float | None = None
    high: float | None = None
    target: float = 0.0
    tolerance: float | None = None
    importance: float = 1.0
    inferred: bool = False

    def __post_init__(self) -> None:
        if self.low is not None and self.high is not None and not self.low < self.high:
            raise GmblError(f"The goal for {self.response} needs its lower limit first.")
        for name, value in (("tolerance", self.tolerance), ("importance", self.importance)):
            if value is not None and not 0 < value < math.inf:
                raise GmblError(f"The {name} of {self.response} must be above 0, not {value:g}.")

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


def desirability(goals: Sequence[Goal], values: Mapping[str, Floats]) -> Floats:
    """Derringer and Suich's weighted geometric mean, from 0 to 1. The limits must be known."""
    total = sum(goal.importance for goal in goals)
    parts = [
        np.clip(goal.attainment(values[goal.response]), 0, 1) ** (goal.importance / total)
        for goal in goals
    ]
    return np.prod(parts, axis=0)
