"""Choosing a batch while something that the surfaces rest on is in doubt.

A share of the batch, as large as the doubt, is chosen without it. Only the best run of a batch has
to pay off, so that costs little if it is true, and saves the batch if it misleads. In doubt may be

    an earlier study    by its likeness
    the other blocks    if one is so large that it would drown this block's own results. The odds
                        of a mere shift are evidence(all) / (evidence(own) evidence(others))
    a limit             that a shifted log puts just beyond the best result so far. On a list,
                        that would keep all runs beside the best one
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gmbl.arrays import Floats
from gmbl.family import NORMAL, LogScale
from gresp.optimization.posterior import Posterior
from gresp.surfaces.experiments import Experiments
from gresp.surfaces.scales import Scaled

_RELIANCE_NEEDED = (0.1, 0.5, 0.9, 0.3, 0.7)  # to go by it, for each run in turn
_ON_A_LIMIT = 0.4  # the reliance on one that only the results so far suggest
_FEWEST_IN_A_BLOCK, _DROWNS = 5, 2  # runs; times as many runs


@dataclass(frozen=True)
class Hedge:
    """`whole` goes by everything, and `wary` leaves out what is in doubt. `reliance` is the chance
    that `whole` is right. If the other blocks are in doubt, `own_runs` are this one's, and all that
    failed.
    """

    whole: Posterior
    wary: Posterior | None = None
    reliance: float = 1.0
    own_runs: Experiments | None = None

    @property
    def next_view(self) -> Posterior:
        needed = _RELIANCE_NEEDED[self.whole.turn % len(_RELIANCE_NEEDED)]
        return self.wary if self.wary and self.reliance < needed else self.whole

    def awaiting(self, tried: Floats, pending: Floats) -> "Hedge":
        wary = self.wary and self.wary.awaiting(tried, pending)
        return replace(self, whole=self.whole.awaiting(tried, pending), wary=wary)


def hedge_of(posterior: Posterior, refit: Callable[[Experiments], Posterior]) -> Hedge:
    if (reliance := _blocks_agree(posterior)) < max(_RELIANCE_NEEDED):
        runs = posterior.surfaces.experiments
        own = runs.only(np.flatnonzero(posterior.in_block(runs.settings) | runs.failed))
        return Hedge(posterior, refit(own), reliance, own)
    if 0 < posterior.reliance < max(_RELIANCE_NEEDED):
        wary = replace(posterior, surfaces=posterior.surfaces.unguided())
        return Hedge(posterior, wary.ranking(posterior.finished), posterior.reliance)
    if not posterior.space.has_ranges and (names := _near_a_guessed_limit(posterior)):
        runs = posterior.surfaces.experiments
        plain = replace(runs, families={**runs.families, **dict.fromkeys(names, NORMAL)})
        return Hedge(posterior, refit(plain), _ON_A_LIMIT)
    return Hedge(posterior)


def _near_a_guessed_limit(posterior: Posterior) -> list[str]:
    """The responses on a shifted log whose origin lies just beyond their best result."""
    fits, goals = posterior.responses, posterior.objective.goals
    scales = [(goal, fits[goal.response].transform) for goal in goals if not goal.on_factor]
    return [
        goal.response
        for goal, scale in scales
        if isinstance(scale, LogScale) and scale.origin and scale.side * goal.aim == -np.inf
    ]


def _blocks_agree(posterior: Posterior) -> float:
    trusted, log_odds = posterior.surfaces.trusted, 0.0
    for name, fit in posterior.responses.items():
        settings = trusted.settings[trusted.having([name])]
        own = posterior.in_block(settings)
        sizes = np.unique(settings[~own][:, posterior.blocks], return_counts=True)[1]
        if not _FEWEST_IN_A_BLOCK <= own.sum() <= sizes.max(initial=0) / _DROWNS:
            return 1.0
        # Evidence compares only for the same runs, and of very many a fit is tuned on a sample.
        checked = fit.kriging.checked_rows
        parts = [fit.runs.only(checked[own[checked] == is_own]) for is_own in (True, False)]
        if any(len(np.unique(part.values)) < 2 for part in parts):
            return 1.0
        apart = sum(Scaled.on(fit.transform, part).kriging.evidence for part in parts)
        log_odds += fit.kriging.evidence - fit.kriging.evidence_of_unlike_blocks - apart
    return float(1 + np.tanh(log_odds / 2)) / 2
