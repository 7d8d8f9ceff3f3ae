"""The default strategy: run what is expected to improve the final recommendation most.

A run at x moves the mean at every other setting a by their covariance, times a standard normal Z:

    mean'(a) = mean(a) + Z cov(a, x) / sqrt(var(x) + noise²)
    KG(x) = E[max over a of objective(mean'(a)) - objective(mean'(today's best))]

The alternatives a are today's best, some settings near it, the best runs, and x itself. The
expectation is over a few fixed values of Z, the fantasies. Expected improvement keeps returning
to the peak, where a noisy run says little about where exactly the peak is; this also runs the
flanks, which say much.

Source: Frazier, Powell and Dayanik (2009), The Knowledge-Gradient Policy for Correlated Normal
Beliefs.
"""

from statistics import NormalDist

import numpy as np

from gmbl.arrays import Floats
from gresp.acquisition.strategy import Strategy
from gresp.candidates import Candidates, Score
from gresp.chunks import in_chunks
from gresp.posterior import FORBIDDEN, Posterior

_ALTERNATIVES = 48
_ALTERNATIVES_RADIUS = 0.1
_PAIRS_FOR_ONE, _PAIRS_FOR_SEVERAL = 7, 14  # of fantasies, by the number of responses
_TIE_BREAK = 1e-14  # Where nothing is to be gained, the least known setting wins.
_NO_NOISE = 0.005
_NUMBERS_PER_POINT = 4000  # about: alternatives x fantasies x responses


class KnowledgeGradient(Strategy):
    def next_run(self, posterior: Posterior, candidates: Candidates) -> Floats:
        log_gain = _log_gain(posterior, _alternatives(posterior, candidates), candidates.rng)
        fits = posterior.responses.values()
        exact = all(fit.surface.noise < _NO_NOISE * fit.kriging.scale for fit in fits)
        not_again = set(map(tuple, posterior.finished.tolist())) if exact else set()

        def score(settings: Floats) -> Floats:
            gains = in_chunks(log_gain, posterior.surfaces.points(settings), _NUMBERS_PER_POINT)
            expected = gains + posterior.log_success(settings)
            repeats = np.array([tuple(row) in not_again for row in settings.tolist()])
            return expected - posterior.proposal_penalty(settings) - FORBIDDEN * repeats

        return candidates.maximize(score, posterior.incumbents)


def _alternatives(posterior: Posterior, candidates: Candidates) -> Floats:
    """The points that might be recommended after one more run, today's best first."""
    best = candidates.maximize(posterior.safe_score, posterior.incumbents)[None]
    if posterior.borders_on_failure(best):
        best = posterior.incumbents[:1]
    nearby = candidates.scatter(best, _ALTERNATIVES, _ALTERNATIVES_RADIUS)
    others = np.unique(np.vstack([posterior.incumbents, nearby]), axis=0)
    return posterior.surfaces.points(np.vstack([best, others[posterior.risk(others) == 0]]))


def _log_gain(posterior: Posterior, alternatives: Floats, rng: np.random.Generator) -> Score:
    """log KG, as a function of points."""
    fits = posterior.responses
    today = {name: fit.surface.mean(alternatives)[:, None] for name, fit in fits.items()}
    fantasies, weights = _fantasies(len(fits), rng)

    def log_gain(points: Floats) -> Floats:
        afterwards, uncertainty = {}, np.zeros(len(points))
        for (name, fit), z in zip(fits.items(), fantasies, strict=True):
            mean, deviation = fit.surface.predict(points)
            means = np.vstack([np.repeat(today[name], len(points), axis=1), mean])
            shifts = np.vstack([fit.surface.covariance(alternatives, points), deviation**2])
            shifts /= np.hypot(deviation, fit.surface.noise)
            afterwards[name] = fit.transform.back(means[:, None] + shifts[:, None] * z[:, None])
            uncertainty += deviation / fit.kriging.scale
        scores = posterior.objective.lenient(afterwards)  # (alternatives, fantasies, points)
        return np.log(weights @ (scores.max(axis=0) - scores[0]) + _TIE_BREAK * uncertainty)

    return log_gain


def _fantasies(responses: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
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
