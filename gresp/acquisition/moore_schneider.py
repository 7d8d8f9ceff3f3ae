"""Four strategies that maximize a prediction, or one end of its 95% interval.

    pmax     the mean
    iemax    the optimistic end
    comax    the optimistic end, where the pessimistic end is clear of a disaster
    autorsm  the mean within a trust region if that is a clear gain, or else what teaches most
             about the gradient there

Source: Moore and Schneider (1995), Memory-based Stochastic Optimization.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gmbl.arrays import Floats
from gresp.acquisition.strategy import Strategy
from gresp.optimization.candidates import Candidates, Score, trust_distances, trust_region
from gresp.optimization.posterior import FORBIDDEN, Posterior
from gresp.space.chunks import in_chunks

_TWO_SIDED, _ONE_SIDED = 1.96, 1.645  # standard errors, at 95%
_PROBES = 40


class PMax(Strategy):
    def next_run(self, posterior: Posterior, candidates: Candidates) -> Floats:
        def score(settings: Floats) -> Floats:
            return posterior.score(settings) - posterior.proposal_penalty(settings)

        return candidates.maximize(score, posterior.incumbents)


class IEMax(Strategy):
    def next_run(self, posterior: Posterior, candidates: Candidates) -> Floats:
        return candidates.maximize_anew(partial(_optimistic, posterior), posterior.incumbents)


@dataclass(frozen=True)
class CoMax(Strategy):
    """A surface has seen no cliff until a run falls off it, so its intervals are believed only
    within a trust radius of the runs. If no setting is safe, the safest wins.
    """

    disaster: float
    cautious = True

    def next_run(self, posterior: Posterior, candidates: Candidates) -> Floats:
        def to_nearest_run(settings: Floats) -> Floats:
            return trust_distances(posterior.space, settings, posterior.finished).min(axis=1)

        def score(settings: Floats) -> Floats:
            nearest = in_chunks(to_nearest_run, settings, len(posterior.finished))
            unsafe = self._danger(posterior, settings) + np.maximum(nearest - 1, 0)
            return _optimistic(posterior, settings) - _barrier(unsafe)

        return candidates.maximize(score, posterior.incumbents)

    def notices(self, posterior: Posterior, chosen: Floats) -> list[str]:
        if (self._danger(posterior, chosen) > 1e-3).any():
            return [f"No setting is clearly safe from {self.disaster:g}, so these are the safest."]
        return []

    def _danger(self, posterior: Posterior, settings: Floats) -> Floats:
        """How far the pessimistic end of the first goal's interval lies beyond the disaster."""
        goal = posterior.objective.goals[0]
        ends = [end[goal.response] for end in posterior.interval(settings, _TWO_SIDED)]
        worst = np.minimum(goal.attainment(ends[0]), goal.attainment(ends[1]))
        return np.maximum(goal.attainment(np.array(self.disaster)) - worst, 0)


class AutoRSM(Strategy):
    """The runs are the only state, so the base point is the run with the best predicted score.
    A move that pays off thereby becomes the next base.
    """

    cautious = True

    def next_run(self, posterior: Posterior, candidates: Candidates) -> Floats:
        space, base = posterior.space, posterior.incumbents[:1]
        region = trust_region(space, base[0], _PROBES, candidates.rng)
        weights = _sensitivities(posterior, base)

        def best_in_region(score: Score) -> Floats:
            def confined(settings: Floats) -> Floats:
                beyond = np.maximum(trust_distances(space, settings, base)[:, 0] - 1, 0)
                return score(settings) - (posterior.proposal_penalty(settings) + _barrier(beyond))

            return candidates.maximize(confined, region)

        # On a slope the region's best lies at its edge, along the gradient; near a peak, inside.
        uphill = best_in_region(posterior.score)
        if _clearly_gains(posterior, weights, base, uphill):
            return uphill
        return best_in_region(_gradient_information(posterior, weights, region))


def _optimistic(posterior: Posterior, settings: Floats) -> Floats:
    best = posterior.objective.best_within(*posterior.interval(settings, _TWO_SIDED))
    return best - posterior.proposal_penalty(settings)


def _barrier(excess: Floats) -> Floats:
    """A penalty that outweighs even the posterior's own."""
    return 10 * FORBIDDEN * (excess + (excess > 0))


def _sensitivities(posterior: Posterior, base: Floats) -> dict[str, float]:
    """How steeply the objective at the base depends on each response's surface."""
    means, objective, weights = posterior.means(base), posterior.objective.lenient, {}
    for name, fit in posterior.responses.items():
        points = posterior.surfaces.points(base)
        changes = [
            objective({**means, name: end}) - objective(means) for end in fit.interval(points, 1.0)
        ]
        weights[name] = float(np.abs(changes).mean() / fit.surface.predict(points)[1][0])
    return weights


def _clearly_gains(
    posterior: Posterior, weights: dict[str, float], base: Floats, setting: Floats
) -> bool:
    pair, variance = np.vstack([base, setting]), 0.0
    points = posterior.surfaces.points(pair)
    for name, fit in posterior.responses.items():
        covariance = fit.surface.covariance(points, points)
        variance += weights[name] ** 2 * max(covariance.trace() - 2 * covariance[0, 1], 0)
    (gain,) = np.diff(posterior.objective.lenient(posterior.means(pair)))
    return bool(gain > _ONE_SIDED * variance**0.5)


def _gradient_information(posterior: Posterior, weights: dict[str, float], region: Floats) -> Score:
    """How much variance a run takes from the differences between the base and its region."""
    probes = posterior.surfaces.points(region)

    def information(settings: Floats) -> Floats:
        points, total = posterior.surfaces.points(settings), np.full(len(settings), 1e-300)
        for name, fit in posterior.responses.items():
            covariance = fit.surface.covariance(points, probes)
            mean, deviation = fit.surface.predict(points)
            variance = deviation**2 + fit.error_of_run(mean) ** 2
            explained = ((covariance - covariance[:, :1]) ** 2).sum(axis=1)
            total += weights[name] ** 2 * explained / variance
        return np.log(total)

    return information
