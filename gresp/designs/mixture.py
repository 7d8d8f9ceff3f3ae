"""Designs for the parts of a mixture.

    lattice           if the bounds leave a simplex: all blends of its corners in steps of 1/m, the
                      centroid, and the blends halfway from the centroid to each corner
    extreme vertices  otherwise: the region's corners, the middles of its edges, and the centroid

The corners are found by starting from the simplex of the lower bounds, and cutting it with each
other limit in turn. A cut puts a new corner on every edge that it crosses. Two corners share an
edge if no third lies on all the walls that both lie on.

Sources: Scheffé (1958); McLean and Anderson (1966); Motzkin and others (1953) for the cuts.
"""

import itertools
import math
from dataclasses import replace

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.errors import GmblError
from gresp.analysis.terms import is_mixture
from gresp.designs.optimal import best_among
from gresp.designs.request import DesignRequest, check_size
from gresp.space import DesignSpace
from gresp.space.region import distinct

_MOST_CORNERS = 1500
_ON_WALL = 1e-9


def mixture(request: DesignRequest) -> Floats:
    """Each blend is run at all corners of the other factors."""
    space, parts = request.space, _parts(request.space)
    corners, edges = _region(space, parts)
    others = [
        factor.choices or (factor.low, factor.top) if factor.free and not part else (factor.low,)
        for factor, part in zip(space.factors, parts, strict=True)
    ]
    count, repeats = int(parts.sum()), math.prod(map(len, others))
    check_size(repeats * len(corners))

    def settings(*blends: Floats) -> Floats:
        crossed = np.tile(
            np.array([*itertools.product(*others)], float), (sum(map(len, blends)), 1)
        )
        crossed[:, parts] = np.vstack(blends).repeat(repeats, axis=0)
        stepped, found = space.repair(crossed)
        return distinct(space.tidy(stepped)[found])

    centroid, terms = corners.mean(axis=0, keepdims=True), math.comb(count + 1, 2) * repeats
    if len(corners) == count:
        steps = 2
        while math.comb(count + steps, steps + 1) * repeats <= (request.runs or 0):
            steps += 1
        lattice = _lattice(count, steps) @ corners
        core, every = settings(lattice), settings(lattice, centroid, (corners + centroid) / 2)
        runs = request.runs or len(every)
        if len(core) <= runs <= len(every):
            return every[:runs]
    else:
        core = settings(corners, centroid)
        every = settings(corners, centroid, corners[edges].mean(axis=1))
        runs = request.runs or min(len(every), 3 * terms)
    check_size(runs)

    # What there is room for is kept, and the D-optimal blends make up the rest.
    if runs >= len(every):
        core = every
    elif runs < max(len(core), terms) + count * repeats:
        return best_among(every, replace(request, runs=runs))
    if runs == len(core):
        return core
    rest = replace(request, runs=runs - len(core), earlier=core, blocks=0)
    return np.vstack([core, best_among(every, rest)])


def _parts(space: DesignSpace) -> Bools:
    equalities = [rule for rule in space.constraints if rule.relation == "="]
    if not any(map(is_mixture, equalities)):
        raise GmblError(
            "A mixture design needs parts that add up to a total. Say which, as in "
            '--subject-to "a + b + c = 1".'
        )
    parts = space.free & [bool(equalities[0].weights.get(name)) for name in space.names]
    touching = space.polytope.matrix[:, parts].any(axis=1)
    if len(equalities) > 1 or space.polytope.matrix[touching][:, ~parts].any() or parts.sum() < 2:
        raise GmblError(
            "A mixture design takes one sum of two or more parts that vary, and no rule that ties "
            "them to other factors. Use --kind optimal."
        )
    return parts


def _region(space: DesignSpace, parts: Bools) -> tuple[Floats, Ints]:
    """The corners, and each edge as a pair of them. The work is in the polytope's unit cube."""
    polytope, count = space.polytope, int(parts.sum())
    normals, limits = polytope.matrix[:, parts], polytope.limits
    total = polytope.equal.argmax()
    cuts = ~polytope.equal & normals.any(axis=1)
    corners = np.diag(limits[total] / normals[total])
    on_walls = ~np.eye(count, dtype=bool)
    walls = np.vstack([np.eye(count), normals[cuts]])
    for normal, limit in zip(walls, [*np.ones(count), *limits[cuts]], strict=True):
        beyond = corners @ normal - limit
        inside, outside = beyond < -_ON_WALL, beyond > _ON_WALL
        if not outside.any():
            continue
        first, second = _edges(on_walls, np.outer(inside, outside), count).T
        share = (beyond[first] / (beyond[first] - beyond[second]))[:, None]
        crossings = corners[first] + share * (corners[second] - corners[first])
        corners = np.vstack([corners[~outside], crossings])
        on_walls = np.vstack([on_walls[~outside], on_walls[first] & on_walls[second]])
        on_walls = np.column_stack([on_walls, np.abs(corners @ normal - limit) <= _ON_WALL])
        if len(corners) > _MOST_CORNERS:
            raise GmblError("This mixture has too many extreme vertices. Use --kind optimal.")
    edges = _edges(on_walls, np.triu(np.ones((len(corners),) * 2, bool), 1), count)
    return (polytope.low[parts] + corners * polytope.span[parts]).round(12), edges


def _edges(on_walls: Bools, wanted: Bools, parts: int) -> Ints:
    """(edges, 2): those of the wanted pairs of corners that share an edge."""
    walls = on_walls.astype(float)
    pairs = np.argwhere(wanted & (walls @ walls.T >= parts - 2))
    shared = walls[pairs[:, 0]] * walls[pairs[:, 1]]
    return pairs[np.array([(walls @ both == both.sum()).sum() == 2 for both in shared], bool)]


def _lattice(parts: int, steps: int) -> Floats:
    """All shares that are multiples of 1 / steps."""
    bars = np.array(list(itertools.combinations(range(steps + parts - 1), parts - 1)))
    return (np.diff(bars, prepend=-1, append=steps + parts - 1) - 1) / steps
