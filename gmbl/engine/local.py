"""Local fits for many queries: choose the path, and split the work."""

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine import direct
from gmbl.engine.memory import Memory
from gmbl.engine.moments import Estimates, solve_estimates, solve_means
from gmbl.engine.plan import Plan, Queries


def _parts(memory: Memory, plan: Plan, queries: Queries) -> list[Queries]:
    width = plan.basis.size + memory.y.shape[1]
    step = max(1, 200_000 // (width * (len(memory) + width)))
    return [queries.part(slice(at, at + step)) for at in range(0, len(queries.points), step)]


def means(memory: Memory, plan: Plan, queries: Queries, groups: Ints | None) -> Floats:
    return np.concatenate(
        [
            solve_means(plan, direct.moments(memory, plan, part, groups, False))
            for part in _parts(memory, plan, queries)
        ]
    )


def estimates(memory: Memory, plan: Plan, queries: Queries, groups: Ints | None) -> Estimates:
    parts = [
        solve_estimates(plan, direct.moments(memory, plan, part, groups, True))
        for part in _parts(memory, plan, queries)
    ]
    return Estimates(*map(np.concatenate, zip(*parts, strict=True)))
