"""Runs that spread over the feasible region, for when there is nothing to fit yet.

From a random pool of feasible settings, each run is the one least crowded by those before it:

    crowding(x) = sum over runs r of prod over factors j of (1 + n_j |x_j - r_j|)⁻²

where n_j is the factor's number of values, up to 10. Being close in any one factor counts, so the
runs still spread if only some of the factors matter. That costs runs times pool, so for many runs
the pool is dealt into parts, and each part gives its share.

Where some settings have more *promise*, the first run is the most promising one. Each further run
comes from a longer list of the best, and the last from the whole pool.

Source: after Joseph, Gul and Ba (2015), Maximum projection designs for computer experiments.
"""

import math
from collections.abc import Callable

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gresp.space.region import DesignSpace, distinct

_RESOLUTION = 10
_AT_ONCE = 1000  # runs
_REPEAT, _UNPROMISING = 1e6, 1e4
_FEWEST_STEPS, _LEAST_GROWTH = 4, 3  # to the whole pool; of the list, with each run
_FOR_PROMISE = 5000  # more settings in the pool

Promise = Callable[[Floats], Floats]


def fill(
    space: DesignSpace,
    count: int | None,
    rng: np.random.Generator,
    existing: Floats | None = None,
    promise: Promise | None = None,
) -> Floats:
    """Feasible settings that keep away from each other and from `existing` ones.

    By default they are a few more than a quadratic has terms.
    """
    count = count or min(math.comb(space.dimension + 2, 2) + 4, 6 * space.dimension)
    size = min(60 * count + 200, 2 * count + 3000)
    pool = space.sample(size + _FOR_PROMISE if promise else size, rng)
    return spread(space, pool, count, pool[:0] if existing is None else existing, promise)


def spread(
    space: DesignSpace, pool: Floats, count: int, existing: Floats, promise: Promise | None = None
) -> Floats:
    """The least crowded settings of the pool. They repeat only when it has no others."""
    pool = distinct(pool)
    if promise:
        pool = pool[np.argsort(-promise(pool), kind="stable")]
    unit, taken = space.to_unit(pool), space.to_unit(existing)
    resolution = np.array([min(len(np.unique(values)), _RESOLUTION) for values in pool.T])

    parts = math.ceil(min(count, len(pool)) / _AT_ONCE)
    chosen = []
    for part in range(parts):
        share = len(range(part, count, parts))
        points = unit[part::parts]
        reaches = _reaches(len(points), len(taken), share) if promise else [len(points)] * share
        rows = _least_crowded(points, reaches, taken, space.categorical, resolution)
        chosen.append(pool[part::parts][rows])
    return space.tidy(np.vstack(chosen))


def _reaches(size: int, taken: int, count: int) -> list[int]:
    """For each run, how many of the pool's first settings it is chosen from."""
    steps = max(taken + count - 1, _FEWEST_STEPS)
    runs = range(taken, taken + count)
    return [max(round(size ** (run / steps)), 1 + _LEAST_GROWTH * run) for run in runs]


def _least_crowded(
    points: Floats, reaches: list[int], taken: Floats, categorical: Bools, resolution: Ints
) -> list[int]:
    def crowding_by(run: Floats) -> Floats:
        gaps = np.where(categorical, points != run, np.abs(points - run))
        closeness = np.prod(1 / (1 + gaps * resolution), axis=1)
        return closeness**2 + _REPEAT * (closeness == 1)

    crowding, chosen = sum(map(crowding_by, taken), np.zeros(len(points))), []
    for reach in reaches:
        chosen.append(int((crowding + _UNPROMISING * (np.arange(len(points)) >= reach)).argmin()))
        crowding += crowding_by(points[chosen[-1]])
    return chosen
