"""Automatic response surface methodology: small, statistically justified moves.

The runs are the only state, so the base point is the run that the surfaces rate highest. A move
that pays off thereby becomes the next base.
"""

import numpy as np

from gmbl.arrays import Floats
from gresp.strategies.nearby import around, strides
from gresp.strategies.outlook import FORBIDDEN, Outlook
from gresp.strategies.searcher import Score

_CLEAR = 1.645  # One-sided 95%.
_PROBES = 40


def autorsm(outlook: Outlook) -> Floats:
    space, base = outlook.fitted.space, outlook.leaders[:1]
    region = around(space, base[0], _PROBES, outlook.searcher.rng)
    weights = _sensitivities(outlook, base)

    def best_in_region(score: Score) -> Floats:
        def confined(settings: Floats) -> Floats:
            beyond = np.maximum(strides(space, settings, base)[:, 0] - 1, 0)
            cost = outlook.objections(settings) + 10 * FORBIDDEN * (beyond + (beyond > 0))
            return score(settings) - cost

        return outlook.searcher.maximize(confined, region)

    def is_clear_gain(setting: Floats) -> bool:
        pair, variance = np.vstack([setting, base]), 0.0
        for name, weight in weights.items():
            points = outlook.points(pair)
            covariance = outlook.fitted.responses[name].surface.covariance(points, points)
            variance += weight**2 * max(covariance.trace() - 2 * covariance[0, 1], 0)
        return bool(
            -np.diff(outlook.merit.lenient(outlook.means(pair)))[0] > _CLEAR * variance**0.5
        )

    # On a slope the region's best lies at its edge, along the gradient; near a peak, inside.
    uphill = best_in_region(outlook.predicted)
    if is_clear_gain(uphill):
        return uphill
    return best_in_region(_gradient_information(outlook, weights, region))


def _sensitivities(outlook: Outlook, base: Floats) -> dict[str, float]:
    """How steeply the merit at the base depends on each response's surface."""
    means, weights = outlook.means(base), {}
    for name in outlook.merit.names:
        fit = outlook.fitted.responses[name]
        mean, deviation = fit.surface.predict(outlook.points(base))
        changes = [
            outlook.merit.lenient({**means, name: fit.warp.back(mean + shift)})
            - outlook.merit.lenient(means)
            for shift in (-deviation, deviation)
        ]
        weights[name] = float(np.abs(changes).mean() / deviation[0])
    return weights


def _gradient_information(outlook: Outlook, weights: dict[str, float], region: Floats) -> Score:
    """How much variance a run takes from the differences between the base and its region."""
    probes = outlook.points(region)

    def information(settings: Floats) -> Floats:
        points, total = outlook.points(settings), np.full(len(settings), 1e-300)
        for name, weight in weights.items():
            surface = outlook.fitted.responses[name].surface
            covariance = surface.covariance(points, probes)
            variance = surface.predict(points)[1] ** 2 + surface.noise**2
            total += weight**2 * ((covariance - covariance[:, :1]) ** 2).sum(axis=1) / variance
        return np.log(total)

    return information
