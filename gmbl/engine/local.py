"""Local fits for many queries, on the path that suits the amount of work."""

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine import direct
from gmbl.engine.moments import Estimates, answers
from gmbl.engine.plan import MANY_ROWS, Plan
from gmbl.engine.pool import Pool, Queries
from gmbl.engine.repeats import means_without_repeats
from gmbl.engine.runtime.workers import inside_task, on_cluster, parallel_map

# Work is counted in rough nanoseconds of numpy. Loading numba takes several times this much.
_SMALL_JOB = 1e8
_MANY_SMALL_JOBS = 5e8  # a stream of queries to many rows moves on to the tree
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
    memory = pool.memory
    # Numpy knows no lumps, and an answer must not depend on how many were asked for.
    if memory.busy or plan.tree_mode != "S" or memory.numpy_work > _MANY_SMALL_JOBS:
        return False
    return _work(pool, plan, queries) <= _SMALL_JOB


def _work(pool: Pool, plan: Plan, queries: int) -> float:
    terms = plan.basis.size
    values = terms + pool.memory.y.shape[1]
    a_pair = 15 + 4 * len(plan.columns) + 6 * values + terms * values / 8
    return queries * (len(pool.memory) * a_pair + 100 * terms**2 + terms**3 / 4)


def _directly(pool: Pool, plan: Plan, queries: Queries, layers: int) -> list[Floats]:
    if len(pool.memory) >= MANY_ROWS and not inside_task():
        pool.memory.numpy_work += _work(pool, plan, len(queries))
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
