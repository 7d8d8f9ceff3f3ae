"""The setting among a model's rows at which it predicts the best score.

It keeps a margin to the bounds on responses, as a study's optimum does. A model's intervals are too
slow to search with, so the margins are those of the last setting found, until they hold.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.inspection.importance import evenly
from gresp.inverse.question import Question
from gresp.optimization.candidates import Candidates, SearchEffort, fixed_factors
from gresp.optimization.objectives import Objective, Values
from gresp.optimization.options import SearchSettings
from gresp.optimization.posterior import FORBIDDEN, margin_penalty

_ROWS_TRIED, _STARTS = 500, 10
_LEEWAY = 1.05  # times the least remoteness, if no setting is among the rows
_AT_THE_EDGE = 0.98
_ROUNDINGS, _ROUNDING = 200, 5e-4  # how many are tried, and how far off, in ranges
_ATTEMPTS, _WIDER = 3, 1.1  # at keeping the margins, and how much more each asks for
_SLIGHT = 0.01  # of the range of the scores


class BestSetting(NamedTuple):
    """It is `remote` if nothing that is allowed is among the rows."""

    setting: Floats
    effort: SearchEffort
    remote: bool = False
    at_the_edge: bool = False


def best_setting(question: Question, search: SearchSettings, seed: int) -> BestSetting:
    space, objective, rows = (
        question.space,
        question.objective,
        question.problem.experiments.settings,
    )
    rng = np.random.default_rng(seed % 2**64)
    candidates = Candidates(space, fixed_factors(space, rows), search, rng)
    # The rows that were best as measured, and since the model may know better, some from all over.
    tried = np.argsort(-objective.of_runs(), kind="stable")[:_ROWS_TRIED]
    starts = candidates.nearest(rows[np.union1d(tried, evenly(len(rows), len(tried)))])
    remoteness = question.remoteness(starts)
    if remoteness.min() > 1:
        nearest = starts[np.argsort(remoteness)[:_STARTS]]
        closest = candidates.maximize(lambda settings: -question.remoteness(settings), nearest)
        starts, remoteness = closest[None], question.remoteness(closest[None])
    limit = 1.0 if remoteness.min() <= 1 else _LEEWAY * remoteness.min()

    def score(settings: Floats, margins: Values) -> Floats:
        excess = question.remoteness(settings) / limit - 1
        scores, among = -FORBIDDEN * (1 + excess), excess <= 0
        if among.any():  # Only these are worth a prediction.
            means = question.means(settings[among])
            short = _shortfall(objective, means, margins)
            scores[among] = np.nan_to_num(objective(means) - margin_penalty(short), nan=-FORBIDDEN)
        return scores

    def searched(margins: Values) -> Floats:
        judge = partial(score, margins=margins)
        first = starts[np.argsort(-judge(starts), kind="stable")[:_STARTS]]
        best = candidates.maximize(judge, first, thorough=True)[None]
        # Trees make steps, and the best setting often lies just beside one. So round it every way.
        tidy = space.tidy(np.vstack([best, candidates.scatter(best, _ROUNDINGS, _ROUNDING)]))
        scores = judge(tidy)
        return tidy[[scores.argmax()]] if scores.max() > judge(best)[0] - _SLIGHT else best

    best = searched({})
    for attempt in range(1, 1 + _ATTEMPTS) if objective.bounds else ():
        margins = question.margins(best[0])
        if not _shortfall(objective, question.means(best), margins).any():
            break
        best = searched({name: _WIDER**attempt * each for name, each in margins.items()})
    at_the_edge = bool(question.remoteness(best)[0] > _AT_THE_EDGE)
    remote = bool(question.remoteness(best, lenient=True)[0] > 1)
    return BestSetting(best[0], candidates.effort, remote, at_the_edge)


def _shortfall(objective: Objective, means: Values, margins: Values) -> Floats:
    if not margins:
        return np.zeros(())
    return objective.violation({name: means[name] + margins[name] for name in margins}).sum(axis=0)
