"""Local fits for many queries, on the path that suits the amount of work."""

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine import direct
from gmbl.engine.moments import Estimates, answers
from gmbl.engine.plan import Plan
from gmbl.engine.pool import Pool, Queries
from gmbl.engine.repeats import means_without_repeats
from gmbl.engine.workers import on_cluster, parallel_map

# Work is counted in rough nanoseconds of numpy. Loading numba takes several times this much.
SMALL_JOB = 100_000_000
_NUMBERS_A_STEP = 200_000


def means(pool: Pool, plan: Plan, queries: Queries) -> Floats:
    if is_small(pool, plan, len(queries)):
        return _directly(pool, plan, queries, layers=1)[0]
    from gmbl.engine.compiled import run

    if run.has_stacks(pool, plan) and not pool.ordered:
        return means_without_repeats(pool, plan, queries, lambda few: run.fit(pool, plan, few)[0])
    return run.fit(pool, plan, queries)[0]


def estimates(pool: Pool, plan: Plan, queries: Queries) -> Estimates:
    if is_small(pool, plan, len(queries)):
        return Estimates(*_directly(pool, plan, queries, layers=2))
    from gmbl.engine.compiled import run

    return Estimates(*run.fit(pool, plan, queries, layers=2))


def is_small(pool: Pool, plan: Plan, queries: int) -> bool:
    """Whether numpy is done before numba would have started. Timing and threads play no part."""
    terms = plan.basis.size
    values = terms + pool.memory.y.shape[1]
    a_pair = 15 + 4 * len(plan.columns) + 6 * values + terms * values / 8
    a_query = len(pool.memory) * a_pair + 100 * terms**2 + terms**3 / 4
    # Single queries tend to be followed by more, so they count as a few.
    return not pool.memory.busy and max(queries, 4) * a_query <= SMALL_JOB


def _directly(pool: Pool, plan: Plan, queries: Queries, layers: int) -> list[Floats]:
    if on_cluster():
        return parallel_map(_in_steps, (pool, plan, layers), [queries])[0]
    return _in_steps((pool, plan, layers), queries)


def _in_steps(job: tuple[Pool, Plan, int], queries: Queries) -> list[Floats]:
    pool, plan, layers = job
    values = plan.basis.size + layers * pool.memory.y.shape[1]
    step = max(1, _NUMBERS_A_STEP // (values * (len(pool.memory) + plan.basis.size)))
    parts = [
        answers(plan, direct.moments(pool, plan, queries[at : at + step], layers))
        for at in range(0, len(queries), step)
    ]
    return [np.concatenate(part) for part in zip(*parts, strict=True)]
