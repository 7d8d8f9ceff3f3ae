"""The strategies of Moore and Schneider, "Memory-based Stochastic Optimization" (1995)."""

import numpy as np

from gmbl.arrays import Floats
from gresp.strategies.nearby import strides
from gresp.strategies.outlook import FORBIDDEN, Outlook

_Z_95 = 1.96


def pmax(outlook: Outlook) -> Floats:
    """The predicted optimum."""
    return outlook.searcher.maximize(
        lambda settings: outlook.predicted(settings) - outlook.objections(settings), outlook.leaders
    )


def iemax(outlook: Outlook) -> Floats:
    """Where the optimistic end of the 95% interval is best."""
    return outlook.searcher.maximize(lambda settings: _hope(outlook, settings), outlook.leaders)


def comax(outlook: Outlook, disaster: float) -> Floats:
    """As `iemax`, among the settings that are safe from disaster, or else the safest one.

    A surface has seen no cliff until a run falls off it, so its intervals are believed only
    within a stride of the runs.
    """

    def score(settings: Floats) -> Floats:
        nearest = strides(outlook.fitted.space, settings, outlook.runs).min(axis=1)
        unsafe = danger(outlook, settings, disaster) + np.maximum(nearest - 1, 0)
        return _hope(outlook, settings) - 10 * FORBIDDEN * (unsafe + (unsafe > 0))

    return outlook.searcher.maximize(score, outlook.leaders)


def danger(outlook: Outlook, settings: Floats, disaster: float) -> Floats:
    """How far the pessimistic end of the first goal's interval lies beyond `disaster`."""
    goal = outlook.merit.goals[0]
    ends = [end[goal.response] for end in outlook.interval(settings, _Z_95)]
    worst = np.minimum(goal.attainment(ends[0]), goal.attainment(ends[1]))
    return np.maximum(goal.attainment(np.array(disaster)) - worst, 0)


def _hope(outlook: Outlook, settings: Floats) -> Floats:
    best = outlook.merit.best_within(*outlook.interval(settings, _Z_95))
    return best - outlook.objections(settings)
