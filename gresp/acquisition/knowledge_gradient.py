"""The knowledge gradient: run what is expected to improve the final recommendation most.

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

import numpy as np

from gmbl.arrays import Floats
from gresp.acquisition.strategy import Strategy, fantasies, most_gainful
from gresp.optimization.candidates import Candidates, Score
from gresp.optimization.posterior import Posterior

_ALTERNATIVES = 48
_ALTERNATIVES_RADIUS = 0.1
_PAIRS_FOR_ONE, _PAIRS_FOR_SEVERAL = 7, 14  # of fantasies, by the number of responses
_TIE_BREAK = 1e-14  # Where nothing is to be gained, the least known setting wins.
_NUMBERS_PER_POINT = 4000  # about: alternatives x fantasies x responses


class KnowledgeGradient(Strategy):
    seeks_gains = True

    def next_run(self, posterior: Posterior, candidates: Candidates) -> Floats:
        log_gain = _log_gain(posterior, _alternatives(posterior, candidates), candidates.rng)
        return most_gainful(log_gain, _NUMBERS_PER_POINT, posterior, candidates)


def _alternatives(posterior: Posterior, candidates: Candidates) -> Floats:
    """The settings that might be recommended after one more run, today's best first."""
    best = candidates.maximize(posterior.safe_score, posterior.incumbents)[None]
    if posterior.borders_on_failure(best):
        best = posterior.incumbents[:1]
    nearby = candidates.scatter(best, _ALTERNATIVES, _ALTERNATIVES_RADIUS)
    others = np.unique(np.vstack([posterior.incumbents, nearby]), axis=0)
    return np.vstack([best, others[posterior.risk(others) == 0]])


def _log_gain(posterior: Posterior, others: Floats, rng: np.random.Generator) -> Score:
    """log KG, as a function of settings."""
    fits, alternatives = posterior.responses, posterior.surfaces.points(others)
    today = {name: fit.surface.mean(alternatives) for name, fit in fits.items()}
    known = posterior.objective.of_factors(others)
    pairs = _PAIRS_FOR_ONE if len(fits) == 1 else _PAIRS_FOR_SEVERAL
    draws, weights = fantasies(len(fits), pairs, rng)

    def and_itself(of_alternatives: Floats, own: Floats) -> Floats:
        return np.vstack([np.repeat(of_alternatives[:, None], len(own), axis=1), own])[:, None]

    def log_gain(settings: Floats) -> Floats:
        points, uncertainty = posterior.surfaces.points(settings), np.zeros(len(settings))
        afterwards = {
            name: and_itself(known[name], own)
            for name, own in posterior.objective.of_factors(settings).items()
        }
        for (name, fit), z in zip(fits.items(), draws, strict=True):
            mean, deviation = fit.surface.predict(points)
            shifts = np.vstack([fit.surface.covariance(alternatives, points), deviation**2])
            shifts /= np.hypot(deviation, fit.error_of_run(mean))
            means = and_itself(today[name], mean)
            afterwards[name] = fit.for_search(means + shifts[:, None] * z[:, None])
            uncertainty += deviation / fit.kriging.scale
        scores = posterior.objective.lenient(afterwards)  # (alternatives, fantasies, points)
        return np.log(weights @ (scores.max(axis=0) - scores[0]) + _TIE_BREAK * uncertainty)

    return log_gain
