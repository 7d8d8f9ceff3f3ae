"""The default strategy: run what is expected to improve the final recommendation most."""

from statistics import NormalDist

import numpy as np

from gmbl.arrays import Floats
from gresp.strategies.outlook import Outlook
from gresp.strategies.searcher import Score
from gresp.surfaces.normal import log_excess

_DRAWS = 96
_RIVALS = 48


def propose(outlook: Outlook) -> Floats:
    value = _knowledge_gradient(outlook) if outlook.merit.direction else _improvement(outlook)

    def score(settings: Floats) -> Floats:
        success = outlook.fitted.log_success(outlook.points(settings))
        return value(settings) + success - outlook.objections(settings)

    return outlook.searcher.maximize(score, outlook.leaders)


def _knowledge_gradient(outlook: Outlook) -> Score:
    """The log of how much one more run is expected to raise the best predicted value.

    The result of a run moves the prediction at each rival setting along a line. The gain of
    the rival most likely to overtake the leader is a close lower bound for the gain of them all
    (Frazier, Powell and Dayanik 2009), and the candidate itself is always a rival.
    """
    surface = outlook.fitted.responses[outlook.merit.names[0]].surface
    sign, searcher = outlook.merit.direction, outlook.searcher

    def height(settings: Floats) -> Floats:
        return sign * surface.mean(outlook.points(settings)) - 1e300 * (outlook.risk(settings) > 0)

    near = np.vstack([outlook.leaders, searcher.scatter(outlook.leaders[:2], 150, 0.1)])
    leader = near[[height(near).argmax()]]
    near = np.vstack([leader, searcher.scatter(leader, 100, 0.03)])
    leader = near[[height(near).argmax()]]
    rivals = np.vstack([leader, outlook.leaders, searcher.scatter(leader, _RIVALS, 0.1)])
    rivals = outlook.points(rivals[(outlook.risk(rivals) == 0) | (np.arange(len(rivals)) == 0)])
    heights = sign * surface.mean(rivals)
    top = heights.argmax()

    def value(settings: Floats) -> Floats:
        points = outlook.points(settings)
        mean, deviation = surface.predict(points)
        shifts = np.column_stack([surface.covariance(points, rivals), deviation**2])
        shifts = (shifts - shifts[:, [top]]) / np.hypot(deviation, surface.noise)[:, None]
        gaps = np.empty_like(shifts)
        gaps[:, :-1], gaps[:, -1] = heights - heights[top], sign * mean - heights[top]
        sizes = np.abs(shifts) + 1e-9 * surface.noise
        gains = np.log(sizes) + log_excess(-np.abs(gaps) / sizes)
        up = np.where(shifts > 0, gains, -np.inf).max(axis=1)
        return np.logaddexp(up, np.where(shifts <= 0, gains, -np.inf).max(axis=1))

    return value


def _improvement(outlook: Outlook) -> Score:
    """The log of the expected improvement in merit, over fixed draws of the responses."""
    rng, merit = outlook.searcher.rng, outlook.merit
    # Draws are spread wider than the truth and weighted back, to see rare large improvements.
    quantiles = [1.5 * NormalDist().inv_cdf((i + 0.5) / _DRAWS) for i in range(_DRAWS)]
    draws = np.column_stack([rng.permutation(quantiles) for _ in merit.names])
    weights = np.exp(-0.5 * (1 - 1.5**-2) * (draws**2).sum(axis=1))
    weights /= weights.sum()
    promised = np.vstack([outlook.leaders, outlook.pending])
    to_beat = (weights @ merit(outlook.outcomes(promised, draws))).max()

    def value(settings: Floats) -> Floats:
        gains = merit(outlook.outcomes(settings, draws)) - to_beat
        # A hyperbola that hugs max(0, gain) still ranks settings where no draw improves.
        return np.log(weights @ np.exp(np.arcsinh(gains / 1e-6)))

    return value
