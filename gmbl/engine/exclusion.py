"""Which rows a stored row may not be predicted from."""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Bools, Ints
from gmbl.errors import GmblError


class Exclusion(NamedTuple):
    """A row is left out with its group, if there are groups, and with all later rows if `ordered`.

    `groups` has a code from 0 for each row, and must not be changed afterwards.
    """

    groups: Ints | None = None
    ordered: bool = False

    def labels(self, rows: Ints) -> Ints:
        """Rows of one label are left out together."""
        return rows if self.groups is None else self.groups[rows]

    def allows(self, own: Ints, others: Ints) -> Bools:
        """Whether row `own` may learn from row `others`. The two arrays broadcast."""
        allowed = self.labels(others) != self.labels(own)
        return allowed & (others < own) if self.ordered else allowed

    def take(self, rows: Ints) -> "Exclusion":
        """The same rule among some of the rows."""
        return self if self.groups is None else Exclusion(self.groups[rows], self.ordered)


def exclusion_for(groups: Ints | None, rows: int, ordered: bool, horizon: int | None) -> Exclusion:
    """With a `horizon`, rows are cut into blocks of so many, and each knows only earlier blocks."""
    if horizon is None or horizon == 1:
        return Exclusion(groups, ordered or horizon is not None)
    if groups is not None:
        raise GmblError("give either groups or a horizon, not both")
    return Exclusion((np.arange(rows) + -rows % horizon) // horizon, True)
