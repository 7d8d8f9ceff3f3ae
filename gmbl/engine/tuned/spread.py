"""How wide a committee's intervals are at a query."""

import numpy as np

from gmbl.arrays import Floats
from gmbl.model.committee import Spread


def typical_error(spread: Spread, nearby: Floats, discord: Floats) -> Floats:
    local = np.hypot(spread.local**0.5 * nearby, spread.everywhere)
    return np.hypot(local, spread.discord**0.5 * discord)


def multiple(spread: Spread, level: float) -> float:
    """Between and beyond the calibrated levels, multiples follow the normal quantiles."""
    from statistics import NormalDist

    *known, wanted = (-NormalDist().inv_cdf((1 - each) / 2) for each in (*spread.levels, level))
    within = np.interp(wanted, [0.0, *known], [0.0, *spread.multiples])
    return float(within * max(1.0, wanted / known[-1]))
