"""The runs so far, as numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.bounds import Bounds
from gmbl.errors import GmblError
from gmbl.family import Family

if TYPE_CHECKING:
    from gresp.surfaces.earlier import EarlierStudy, Guide


@dataclass(frozen=True)
class Experiments:
    """`settings` is (runs, factors) in the order of the space, and may lie outside it.
    `responses` is (runs, names), NaN where there is no value. `possible` has the limits that
    were stated for responses, and `units` those that their cells are written with.

    By response, `families` has those that are known, `weights` each run's precision or number of
    trials, and `ages` the time of each run if it drifts, from -1 for the first to 0 for now.
    `groups` has, for each way in which runs share an error, a number for each run, or NaN if it
    shares with none. The runs of `earlier` studies are none of these.
    """

    settings: Floats
    responses: Floats
    names: tuple[str, ...]
    failed: Bools
    possible: Mapping[str, Bounds] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    families: Mapping[str, Family] = field(default_factory=dict)
    weights: Mapping[str, Floats] = field(default_factory=dict)
    ages: Mapping[str, Floats] = field(default_factory=dict)
    groups: Mapping[str, Floats] = field(default_factory=dict)
    earlier: tuple["EarlierStudy", ...] = ()

    def __len__(self) -> int:
        return len(self.settings)

    @property
    def pending(self) -> Bools:
        return np.isnan(self.responses).all(axis=1) & ~self.failed

    def only(self, rows: Ints) -> "Experiments":
        return self._changed(lambda values, _: values[rows])

    def with_pending(self, settings: Floats) -> "Experiments":
        def longer(values: np.ndarray, filler: float) -> np.ndarray:
            more = np.full((len(settings), *values.shape[1:]), filler, values.dtype)
            return np.concatenate([values, more])

        return replace(self._changed(longer), settings=np.vstack([self.settings, settings]))

    def _changed(self, change: Callable[[np.ndarray, float], np.ndarray]) -> "Experiments":
        """`change` gets each array that has a row for each run, and its value for a new run."""
        return replace(
            self,
            settings=change(self.settings, np.nan),
            responses=change(self.responses, np.nan),
            failed=change(self.failed, False),
            weights={name: change(each, 1) for name, each in self.weights.items()},
            ages={name: change(each, 0) for name, each in self.ages.items()},
            groups={name: change(each, np.nan) for name, each in self.groups.items()},
        )

    def guides(self, response: str) -> tuple["Guide", ...]:
        return tuple(each.guides[response] for each in self.earlier if response in each.runs.names)

    def having(self, responses: Sequence[str]) -> Bools:
        return np.all([np.isfinite(self.column(name)) for name in responses], axis=0)

    def column(self, response: str) -> Floats:
        if response not in self.names:
            raise GmblError(f"{response} is no response. They are: {', '.join(self.names)}.")
        return self.responses[:, self.names.index(response)]
