"""The default strategy: the knowledge gradient (Frazier, Powell and Dayanik 2009).

It runs what is expected to improve the final recommendation most. Expected improvement keeps
returning to the peak, where a noisy run says little about where exactly the peak is; this also
runs the flanks, which say much.
"""

from statistics import NormalDist

import numpy as np

from gmbl.arrays import Floats
from gresp.strategies.outlook import FORBIDDEN, Outlook
from gresp.strategies.searcher import Score

_RIVALS = 48
_RIVAL_REACH = 0.1
_PAIRS_FOR_ONE, _PAIRS_FOR_SEVERAL = 7, 14
_CURIOSITY = 1e-14  # Where nothing is to be gained, the least known setting wins.
_NO_NOISE = 0.005
_CHUNK = 128


def knowledge_gradient(outlook: Outlook) -> Floats:
    log_gain = _log_gain(outlook, _rivals(outlook))
    fits = outlook.fitted.responses.values()
    exact = all(fit.surface.noise < _NO_NOISE * fit.kriging.scale for fit in fits)
    not_again = set(map(tuple, outlook.runs.tolist())) if exact else set()

    def score(settings: Floats) -> Floats:
        points = outlook.points(settings)
        gains = [log_gain(points[at : at + _CHUNK]) for at in range(0, len(points), _CHUNK)]
        success = outlook.fitted.log_success(points)
        repeats = np.array([tuple(row) in not_again for row in settings.tolist()])
        return np.concatenate(gains) + success - outlook.objections(settings) - FORBIDDEN * repeats

    return outlook.searcher.maximize(score, outlook.leaders)


def _rivals(outlook: Outlook) -> Floats:
    """The points that might be recommended after one more run, today's favourite first."""
    favourite = outlook.searcher.maximize(outlook.rating, outlook.leaders)[None]
    if outlook.borders_on_failure(favourite):
        favourite = outlook.leaders[:1]
    nearby = outlook.searcher.scatter(favourite, _RIVALS, _RIVAL_REACH)
    others = np.unique(np.vstack([outlook.leaders, nearby]), axis=0)
    return outlook.points(np.vstack([favourite, others[outlook.risk(others) == 0]]))


def _log_gain(outlook: Outlook, rivals: Floats) -> Score:
    """By how much the best rival is expected to beat the favourite after a run at each point.

    The run's result moves the prediction at every rival in proportion to their covariance. The
    point that was run is a rival too.
    """
    fits = {name: outlook.fitted.responses[name] for name in outlook.merit.names}
    today = {name: fit.surface.mean(rivals)[:, None] for name, fit in fits.items()}
    surprises, weights = _surprises(len(fits), outlook.searcher.rng)

    def log_gain(points: Floats) -> Floats:
        afterwards, ignorance = {}, np.zeros(len(points))
        for (name, fit), surprise in zip(fits.items(), surprises, strict=True):
            mean, deviation = fit.surface.predict(points)
            means = np.vstack([np.repeat(today[name], len(points), axis=1), mean])
            shifts = np.vstack([fit.surface.covariance(rivals, points), deviation**2])
            shifts /= np.hypot(deviation, fit.surface.noise)
            afterwards[name] = fit.warp.back(means[:, None] + shifts[:, None] * surprise[:, None])
            ignorance += deviation / fit.kriging.scale
        merits = outlook.merit.lenient(afterwards)  # (rivals, surprises, points)
        return np.log(weights @ (merits.max(axis=0) - merits[0]) + _CURIOSITY * ignorance)

    return log_gain


def _surprises(responses: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Standard normal draws (responses, draws), and their weights.

    They are spread wider than the truth and weighted back, to see rare large gains.
    """
    pairs = _PAIRS_FOR_ONE if responses == 1 else _PAIRS_FOR_SEVERAL
    wide = NormalDist(0, 1 + 1.4 / responses)
    sizes = [wide.inv_cdf(0.5 + (i + 0.5) / (2 * pairs)) for i in range(pairs)]
    half = np.array([rng.permutation(sizes) * rng.choice([-1, 1], pairs) for _ in range(responses)])
    draws = np.hstack([half, -half])
    weights = np.exp(-0.5 * (1 - 1 / wide.variance) * (draws**2).sum(axis=0))
    return draws, weights / weights.sum()
