"""What every way of choosing a run offers, and what those that weigh possible outcomes share."""

from abc import ABC, abstractmethod
from statistics import NormalDist

import numpy as np

from gmbl.arrays import Floats
from gresp.optimization.candidates import Candidates, Score
from gresp.optimization.posterior import Posterior
from gresp.space.chunks import in_chunks

_LEAST_COST = 0.02  # of the usual, or a free run would win whatever it gained


class Strategy(ABC):
    """An acquisition function, maximized over the candidates."""

    cautious = False  # Whether it stays near earlier runs, also before there is anything to fit.
    seeks_gains = False  # Whether it goes by an expected gain, and so heeds costs and doubts.

    @abstractmethod
    def next_run(self, posterior: Posterior, candidates: Candidates) -> Floats:
        """One setting."""

    def notices(self, posterior: Posterior, chosen: Floats) -> list[str]:
        """What users must know of the runs that it chose."""
        return []


def most_gainful(
    log_gain: Score, numbers_per_setting: int, posterior: Posterior, candidates: Candidates
) -> Floats:
    """The setting with the highest expected gain for its cost. A run that fails gains nothing."""
    cost = candidates.cost
    least_cost = (_LEAST_COST * cost(candidates.pool).mean() or 1.0) if cost else 0.0

    def score(settings: Floats) -> Floats:
        gains = in_chunks(log_gain, settings, numbers_per_setting)
        if cost:
            gains = gains - np.log(np.maximum(cost(settings), least_cost))
        return gains + posterior.log_success(settings) - posterior.proposal_penalty(settings)

    return candidates.maximize_anew(score, posterior.incumbents)


def fantasies(responses: int, pairs: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Standard normal draws (responses, draws), and their weights.

    They are spread wider than the truth and weighted back, to see rare large gains.
    """
    wide = NormalDist(0, 1 + 1.4 / responses)
    sizes = [wide.inv_cdf(0.5 + (i + 0.5) / (2 * pairs)) for i in range(pairs)]
    half = np.array([rng.permutation(sizes) * rng.choice([-1, 1], pairs) for _ in range(responses)])
    draws = np.hstack([half, -half])
    weights = np.exp(-0.5 * (1 - 1 / wide.variance) * (draws**2).sum(axis=0))
    return draws, weights / weights.sum()
