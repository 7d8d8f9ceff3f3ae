"""One knob of a process, and a linear rule over several."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.errors import GmblError

_DECADES, _BUNCHED = 50, 0.3


@dataclass(frozen=True)
class Factor:
    """A number from `low` to `high` (held if they are equal), or a category with `levels`.

    `choices` lists the only values that proposals may take. For a number it sets the bounds. For
    a category it holds indices of `levels`, all by default, so recorded runs may use others.
    A block is a category that is not optimised: its choice, if it has one, is the block to
    predict for. `descriptors` has numbers by the name of a level, by which levels are alike.
    """

    name: str
    low: float = 0.0
    high: float = 0.0
    step: float | None = None
    log: bool = False
    levels: tuple[str, ...] = ()
    choices: tuple[float, ...] = ()
    block: bool = False
    descriptors: Mapping[str, Floats] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        choices = self.choices if self.choices or self.block else range(len(self.levels))
        if choices:
            object.__setattr__(self, "choices", tuple(sorted(set(map(float, choices)))))
            object.__setattr__(self, "low", self.choices[0])
            object.__setattr__(self, "high", self.choices[-1])
        if not math.isfinite(self.high - self.low) or self.low > self.high:
            raise GmblError(
                f"Factor {self.name} runs from {self.low:g} to {self.high:g}. "
                "Give two finite bounds, the lower one first."
            )
        if self.step is not None and not 0 < self.step <= (self.high - self.low) * (1 + 1e-9):
            raise GmblError(
                f"Factor {self.name} has the step {self.step:g}. "
                f"Give a step above 0 and at most its range, {self.high - self.low:g}."
            )
        if self.log and (self.categorical or self.low <= 0):
            raise GmblError(f"Factor {self.name} needs bounds above 0 to be on a log scale.")

    @property
    def categorical(self) -> bool:
        return bool(self.levels) or self.block

    @property
    def known_levels(self) -> tuple[str, ...]:
        """Its own, and then those that only have descriptors."""
        return tuple(dict.fromkeys([*self.levels, *self.descriptors]))

    @property
    def free(self) -> bool:
        """Whether proposals vary it."""
        return self.high > self.low and not self.block

    @property
    def discrete(self) -> bool:
        return bool(self.step or self.choices)

    @property
    def top(self) -> float:
        """The highest value allowed: the last step may fall short of `high`."""
        return float(self.snap(np.array(self.high)))

    @property
    def count(self) -> float:
        """How many values proposals may take."""
        if not self.free:
            return 1
        if self.step:
            return math.floor((self.high - self.low) / self.step + 1e-9) + 1
        return len(self.choices) or math.inf

    def values(self) -> Floats:
        """All of those, if they can be counted."""
        if self.step:
            return self.snap(self.low + self.step * np.arange(self.count))
        return np.array(self.choices if self.free else [self.low], float)

    def beside(self, values: Floats, side: Ints | int) -> Floats:
        """The allowed value next to the nearest one: below it for side -1, and above for 1."""
        nearest = self.snap(values)
        if self.choices:
            return np.take(self.choices, np.searchsorted(self.choices, nearest) + side, mode="clip")
        return self.snap(nearest + side * (self.step or 1e-4 * (self.high - self.low)))

    def snap(self, values: Floats) -> Floats:
        """The nearest values that keep to the bounds, the step and the choices."""
        if self.choices:
            choices = np.array(self.choices)
            return choices[np.searchsorted((choices[1:] + choices[:-1]) / 2, values)]
        if not self.step:
            return np.clip(values, self.low, self.high)
        steps = np.clip(np.rint((values - self.low) / self.step), 0, self.count - 1)
        # Three steps of 0.1 are to be 0.3, not 0.30000000000000004.
        decimals = max(_decimals(self.low), _decimals(self.step))
        snapped = np.round(self.low + steps * self.step, decimals)
        return np.clip(snapped, self.low, self.high) + 0.0

    def from_unit(self, unit: Floats) -> Floats:
        """Spread [0, 1] over the range. Numbers are not snapped."""
        if self.categorical and self.free:
            count = len(self.choices)
            return np.array(self.choices)[np.clip(unit * count, 0, count - 1).astype(int)]
        if self.log:
            return self.low * (self.high / self.low) ** unit
        return self.low + unit * (self.high - self.low)

    def to_unit(self, values: Floats) -> Floats:
        if not self.free:
            return np.zeros_like(values)
        if self.categorical:
            return (np.searchsorted(self.choices, values) + 0.5) / len(self.choices)
        if self.log:
            return np.log(values / self.low) / math.log(self.high / self.low)
        return (values - self.low) / (self.high - self.low)


def spans_decades(values: Floats) -> bool:
    """Whether they are positive, far apart by ratio, and mostly bunched at the low end."""
    values = np.unique(values)
    if len(values) < 3 or values[0] <= 0:
        return False
    return bool(values[-1] >= _DECADES * values[0] and np.median(values) < _BUNCHED * values[-1])


def _decimals(number: float) -> int:
    return max(0, -int(Decimal(repr(float(number))).as_tuple().exponent))


@dataclass(frozen=True)
class LinearConstraint:
    """The sum of weight times factor, compared with `limit`. `text` is how the user wrote it."""

    weights: Mapping[str, float]
    relation: Literal["<=", ">=", "="]
    limit: float
    text: str = ""

    def __str__(self) -> str:
        terms = " + ".join(f"{weight:g}*{name}" for name, weight in self.weights.items())
        return self.text or f"{terms} {self.relation} {self.limit:g}"
