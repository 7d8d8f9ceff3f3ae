"""How wide a committee's intervals are at a query."""

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.tuned import direct
from gmbl.engine.tuned.panel import Panel
from gmbl.engine.tuned.queries import Queries
from gmbl.model.committee import Spread


def nearby_rows(panel: Panel, queries: Queries, count: int, compiled: bool) -> tuple[Ints, Floats]:
    """The leading member's nearest rows, and shares for them that fade out with distance."""
    assert panel.leader and panel.leader.space
    space = panel.leader.space
    located = space.locate(queries)
    near = space.nearest(located, queries, count, compiled)
    shares = np.sqrt(direct.neighborhood(space.points, located, near)[2])
    return near, shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)


def typical_error(spread: Spread, nearby: Floats, discord: Floats) -> Floats:
    local = np.hypot(spread.local**0.5 * nearby, spread.everywhere)
    return np.hypot(local, spread.discord**0.5 * discord)


def multiple(spread: Spread, level: float) -> float:
    """Between and beyond the calibrated levels, multiples follow the normal quantiles."""
    from statistics import NormalDist

    *known, wanted = (-NormalDist().inv_cdf((1 - each) / 2) for each in (*spread.levels, level))
    within = np.interp(wanted, [0.0, *known], [0.0, *spread.multiples])
    return float(within * max(1.0, wanted / known[-1]))
