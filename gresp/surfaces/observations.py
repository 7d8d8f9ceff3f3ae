"""One response's results, with all that a fit must know of the runs that gave them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.family import Binomial, Family, Poisson
from gresp.space import Factor
from gresp.surfaces.experiments import Experiments

if TYPE_CHECKING:
    from gresp.surfaces.earlier import Guide


@dataclass(frozen=True)
class Observations:
    """`points` has a row for each run, in whatever units the fit takes. `groups` has a column for
    each way of grouping. The rest is as in `Experiments`; ages are all 0 if nothing drifts.
    `guides` are the earlier studies that have a say.
    """

    factors: Sequence[Factor]
    points: Floats
    values: Floats
    weights: Floats
    ages: Floats
    groups: Floats
    family: Family | None = None
    guides: tuple["Guide", ...] = ()

    @classmethod
    def of(
        cls, factors: Sequence[Factor], points: Floats, runs: Experiments, name: str
    ) -> "Observations":
        """Of all the runs, also those without a value. A weight is 1 for the median run."""
        values, family = runs.column(name), runs.families.get(name)
        weights = runs.weights.get(name, np.ones(len(runs)))
        if not is_counted(family) and np.isfinite(values).any():
            weights = weights / median_weight(weights[np.isfinite(values)])
        groups = np.reshape([*runs.groups.values()], (len(runs.groups), len(runs))).T
        ages = runs.ages.get(name, np.zeros(len(runs)))
        return cls(factors, points, values, weights, ages, groups, family)

    @classmethod
    def plain(cls, factors: Sequence[Factor], points: Floats, values: Floats) -> "Observations":
        """Of runs that are independent and alike."""
        runs = len(values)
        return cls(factors, points, values, np.ones(runs), np.zeros(runs), np.zeros((runs, 0)))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_plain(self) -> bool:
        return not (np.ptp(self.weights) or self.ages.any() or self.shared or self.guides)

    @property
    def usual_weight(self) -> float:
        """That of a new run."""
        return median_weight(self.weights)

    @property
    def shared(self) -> list[int]:
        """The ways of grouping in which some runs share a group, and not all the same one."""
        counts = (len(np.unique(labels, equal_nan=False)) for labels in self.groups.T)
        return [way for way, count in enumerate(counts) if 1 < count < len(self)]

    def only(self, rows: Ints | Bools) -> "Observations":
        arrays = ("points", "values", "weights", "ages", "groups")
        return replace(self, **{name: getattr(self, name)[rows] for name in arrays})

    def without(self, rows: Ints | Sequence[int]) -> "Observations":
        return self.only(np.delete(np.arange(len(self)), rows))


def is_counted(family: Family | None) -> bool:
    """Whether its results are counts of events, whose mean decides how they scatter."""
    return isinstance(family, Poisson | Binomial)


def median_weight(weights: Floats) -> float:
    """One that some run has, so that a number of trials stays whole."""
    return float(np.sort(weights)[len(weights) // 2])
