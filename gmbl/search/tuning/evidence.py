"""A trend's ridges, by MacKay's fixed point for the marginal likelihood."""

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine.tuned.trend import penalized, solve, trend_terms
from gmbl.model.committee import Curve, Trend
from gmbl.search.tuning.parameters import rounded

_ROUNDS = 12


def tune_trend(
    x: Floats, targets: Floats, curves: list[Curve], products: bool
) -> tuple[Trend, Floats]:
    """The trend for standardised targets, and what it leaves of them."""
    ridges = np.ones(len(curves) + 1 + products)
    terms, which = trend_terms(x, Trend(tuple(curves), (), products))
    moments, sides = terms.T @ terms, terms.T @ targets
    outputs = targets.shape[1]
    for _ in range(_ROUNDS):
        inverse = solve(penalized(moments, ridges[which]), np.eye(len(moments)))
        coefficients = inverse @ sides
        residuals = targets - terms @ coefficients
        determined = np.clip(1 - ridges[which] * inverse.diagonal()[1:], 0, 1)
        freedom = np.bincount(which, determined, len(ridges))
        noise = (residuals**2).sum() / outputs / max(len(x) - 1 - freedom.sum(), 1.0) + 1e-30
        sizes = np.bincount(which, (coefficients[1:] ** 2).mean(axis=1), len(ridges))
        ridges = np.clip((freedom + 1e-3) * noise / (sizes + 1e-12 * noise), 1e-8, 1e8)
    return Trend(tuple(curves), rounded(ridges), products), residuals
