"""The runs so far, as numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.bounds import Bounds
from gmbl.errors import GmblError


@dataclass(frozen=True)
class Experiments:
    """`settings` is (runs, factors) in the order of the space, and may lie outside it.
    `responses` is (runs, names), NaN where there is no value. `possible` has the limits that
    were stated for responses, and `units` those that their cells are written with.
    """

    settings: Floats
    responses: Floats
    names: tuple[str, ...]
    failed: Bools
    possible: Mapping[str, Bounds] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.settings)

    @property
    def pending(self) -> Bools:
        return np.isnan(self.responses).all(axis=1) & ~self.failed

    def only(self, rows: Ints) -> "Experiments":
        return replace(
            self,
            settings=self.settings[rows],
            responses=self.responses[rows],
            failed=self.failed[rows],
        )

    def having(self, responses: Sequence[str]) -> Bools:
        return np.all([np.isfinite(self.column(name)) for name in responses], axis=0)

    def column(self, response: str) -> Floats:
        if response not in self.names:
            raise GmblError(f"{response} is no response. They are: {', '.join(self.names)}.")
        return self.responses[:, self.names.index(response)]
