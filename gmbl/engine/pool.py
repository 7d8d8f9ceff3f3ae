"""A memory together with the rule for which of its rows a query leaves out."""

from typing import Any, NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.engine.plan import Plan
from gmbl.engine.rows import Rows

# Either points (queries, used inputs), which may use every row, or the numbers of rows (queries,),
# each of which is predicted under the pool's rule.
Queries = np.ndarray[tuple[Any, ...], np.dtype[Any]]


class Pool(NamedTuple):
    """A row leaves out itself, its group if there are groups, and later rows if `ordered`.

    Like the memory's rows, `groups` must not be changed afterwards.
    """

    memory: Rows
    groups: Ints | None = None
    ordered: bool = False

    def points(self, plan: Plan, queries: Queries) -> Floats:
        return self.memory.x[queries[:, None], plan.columns] if queries.ndim == 1 else queries

    def labels(self, rows: Ints) -> Ints:
        return rows if self.groups is None else self.groups[rows]

    def allows(self, queries: Ints, rows: Ints) -> Bools:
        """(queries, rows): whether the one may be predicted from the other."""
        allowed = self.labels(rows) != self.labels(queries)[:, None]
        return allowed & (rows < queries[:, None]) if self.ordered else allowed
