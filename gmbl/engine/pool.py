"""A memory together with the rule for which of its rows a query leaves out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.engine.memory import Memory
from gmbl.engine.plan import Plan

# Either points (queries, used inputs), which may use every row, or the numbers of rows (queries,),
# each of which is predicted under the pool's rule.
Queries = np.ndarray[tuple[Any, ...], np.dtype[Any]]


@dataclass(frozen=True, eq=False)
class Pool:
    """A row leaves out itself, its group if there are groups, and later rows if `ordered`."""

    stays_on_workers = True

    memory: Memory
    groups: Ints | None = None
    ordered: bool = False

    @classmethod
    def of(cls, memory: Memory, groups: Ints | None = None, ordered: bool = False) -> "Pool":
        """The same object until rows are added, so that what is derived from it can be kept."""
        return memory.cached(("pool", id(groups), ordered), lambda: cls(memory, groups, ordered))

    def points(self, plan: Plan, queries: Queries) -> Floats:
        return self.memory.x[queries[:, None], plan.columns] if queries.ndim == 1 else queries

    def labels(self, rows: Ints) -> Ints:
        return rows if self.groups is None else self.groups[rows]

    def allows(self, queries: Ints, rows: Ints) -> Bools:
        """(queries, rows): whether the one may be predicted from the other."""
        allowed = self.labels(rows) != self.labels(queries)[:, None]
        return allowed & (rows < queries[:, None]) if self.ordered else allowed
