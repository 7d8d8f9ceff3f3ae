"""Runs that spread over the feasible region, for when there is nothing to fit yet.

From a random pool of feasible settings, each run is the one least crowded by those before it:

    crowding(x) = sum over runs r of prod over factors j of (1 + n_j |x_j - r_j|)⁻²

where n_j is the factor's number of values, up to 10. Being close in any one factor counts, so the
runs still spread if only some of the factors matter. That costs runs times pool, so for many runs
the pool is dealt into parts, and each part gives its share.

Source: after Joseph, Gul and Ba (2015), Maximum projection designs for computer experiments.
"""

import math

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gresp.space.region import DesignSpace, distinct

_RESOLUTION = 10
_AT_ONCE = 1000  # runs
_REPEAT = 1e6


def fill(
    space: DesignSpace, count: int | None, rng: np.random.Generator, existing: Floats | None = None
) -> Floats:
    """Feasible settings that keep away from each other and from `existing` ones.

    By default they are a few more than a quadratic has terms.
    """
    count = count or min(math.comb(space.dimension + 2, 2) + 4, 6 * space.dimension)
    pool = space.sample(min(60 * count + 200, 2 * count + 3000), rng)
    return spread(space, pool, count, pool[:0] if existing is None else existing)


def spread(space: DesignSpace, pool: Floats, count: int, existing: Floats) -> Floats:
    """The least crowded settings of the pool. They repeat only when it has no others."""
    pool = distinct(pool)
    unit, taken = space.to_unit(pool), space.to_unit(existing)
    resolution = np.array([min(len(np.unique(values)), _RESOLUTION) for values in pool.T])

    parts = math.ceil(min(count, len(pool)) / _AT_ONCE)
    chosen = []
    for part in range(parts):
        share = len(range(part, count, parts))
        rows = _least_crowded(unit[part::parts], share, taken, space.categorical, resolution)
        chosen.append(pool[part::parts][rows])
    return space.tidy(np.vstack(chosen))


def _least_crowded(
    points: Floats, count: int, taken: Floats, categorical: Bools, resolution: Ints
) -> list[int]:
    def crowding_by(run: Floats) -> Floats:
        gaps = np.where(categorical, points != run, np.abs(points - run))
        closeness = np.prod(1 / (1 + gaps * resolution), axis=1)
        return closeness**2 + _REPEAT * (closeness == 1)

    crowding, chosen = sum(map(crowding_by, taken), np.zeros(len(points))), []
    for _ in range(count):
        chosen.append(int(crowding.argmin()))
        crowding += crowding_by(points[chosen[-1]])
    return chosen
