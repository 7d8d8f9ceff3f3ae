"""Runs that spread over the feasible region, for when there is nothing to fit yet."""

import numpy as np

from gmbl.arrays import Floats
from gresp.space import Space


def fill(
    space: Space, count: int, rng: np.random.Generator, existing: Floats | None = None
) -> Floats:
    """Feasible settings that leave no part of the region far from a run, `existing` ones included.

    They repeat only when the region has no others, and then evenly.
    """
    pool = np.unique(space.sample(min(60 * count + 200, 2 * count + 3000), rng), axis=0)
    pool = rng.permutation(pool)
    taken = np.empty((0, len(space.factors))) if existing is None else existing
    crowding = _crowding(space, pool, taken)
    chosen = []
    for _ in range(count):
        chosen.append(int(crowding.argmin()))
        crowding += _crowding(space, pool, pool[chosen[-1:]])
    return space.tidy(pool[chosen])


def _crowding(space: Space, pool: Floats, runs: Floats) -> Floats:
    """Joseph, Gul and Ba's maximum projection criterion: large where a run is close in all
    factors, or in any one. So the design still spreads if only some factors matter.
    """
    closeness = np.ones((len(pool), len(runs)))
    for column in np.flatnonzero(space.free):
        factor = space.factors[column]
        gaps = factor.to_unit(pool[:, column])[:, None] - factor.to_unit(runs[:, column])
        gaps = (gaps != 0) * 1.0 if factor.categorical else gaps
        values = len(np.unique(pool[:, column]))
        closeness /= 1 + np.abs(gaps) * min(values, 10)
    return (closeness**2).sum(axis=1) + 1e6 * (closeness == 1).sum(axis=1)
