"""Expected improvement: run what is expected to beat the best run by most.

    EI(x) = E[max(objective(mean(x) + (hope + width Z) deviation(x)) - best, 0)]

Z is standard normal, and a pending run counts as if it had come out as predicted. The plain form
has hope 0 and width 1. A narrow one stays near the best runs; a wide one tries what is least known.

Five runs in a row go from narrow to wide, so a batch holds both safe and bold bets, of which only
the best has to pay off. All are wider on a list, which has no fine steps to gain by. The more of a
study is levels, the bolder they all are: a poor run rules out the numbers near it, but says little
of a level in other company, and the few runs so far understate how good the best combination is.
That boldness fades once half of the runs are about as good as the best, which shows a ceiling, and
as far as an earlier study shows the way.

Source: Jones, Schonlau and Welch (1998), Efficient Global Optimization of Expensive Black-Box
Functions.
"""

import numpy as np

from gmbl.arrays import Floats
from gresp.acquisition.strategy import Strategy, fantasies, most_gainful
from gresp.optimization.candidates import Candidates
from gresp.optimization.posterior import Posterior
from gresp.surfaces.embedding import categorical_share, listed_share
from gresp.surfaces.response import CountedFit

_PAIRS = 16  # of fantasies
_CYCLE = 5
_NARROWEST, _WIDEST = 0.4, 1.2
_WIDER_FOR_LEVELS, _HOPE_FOR_LEVELS, _WIDER_FOR_LISTS = 0.8, 2.0, 0.5
_HEADROOM = (0.15, 0.5)  # from the median to the best run, in ranges: for no boldness, and for all
_TIE_BREAK = 1e-14  # Where no fantasy gains, the one that comes closest wins.


class ExpectedImprovement(Strategy):
    seeks_gains = True

    def next_run(self, posterior: Posterior, candidates: Candidates) -> Floats:
        objective, boldness = posterior.objective, _boldness(posterior)
        widths = np.linspace(_NARROWEST, _WIDEST + _WIDER_FOR_LEVELS * boldness, _CYCLE)
        widths *= 1 + _WIDER_FOR_LISTS * listed_share(posterior.surfaces.coordinates.factors)
        draws, weights = fantasies(len(posterior.responses), _PAIRS, candidates.rng)
        draws = draws * widths[posterior.turn % _CYCLE]
        hope = _HOPE_FOR_LEVELS * boldness * _better_sides(posterior)
        expected = posterior.means(np.vstack([posterior.incumbents[:1], posterior.pending]))
        # A pass, or a count of 0, is often luck, and no mean could beat it.
        is_counted = any(isinstance(fit, CountedFit) for fit in posterior.responses.values())
        to_beat = [expected] if is_counted else [expected, posterior.measured()]
        best = max(objective.lenient(values).max(initial=-np.inf) for values in to_beat)

        def log_gain(settings: Floats) -> Floats:
            # A limit such as 100% would cut off just the boldness that the widths are for.
            outcomes = posterior.outcomes(settings, hope + draws, limited=False)
            gains = objective.lenient(outcomes) - best
            closeness = 1 / (1 - np.minimum(gains.max(axis=0), 0))
            return np.log(weights @ np.maximum(gains, 0) + _TIE_BREAK * closeness)

        return most_gainful(log_gain, draws.size, posterior, candidates)


def _boldness(posterior: Posterior) -> float:
    """From 0 to 1."""
    scores = posterior.objective.lenient(posterior.objective.measured())
    headroom = (scores.max() - np.median(scores)) / (np.ptp(scores) or 1) if len(scores) else 1
    unknown = categorical_share(posterior.space.factors) * (1 - posterior.reliance)
    return unknown * float(np.interp(headroom, _HEADROOM, (0, 1)))


def _better_sides(posterior: Posterior) -> Floats:
    """(responses, 1): 1 where more is better, -1 where less is, and else 0."""
    kinds = {goal.response: goal.kind for goal in posterior.objective.goals}
    sides = {"maximize": 1.0, "minimize": -1.0}
    return np.array([[sides.get(kinds.get(name, ""), 0.0)] for name in posterior.responses])
