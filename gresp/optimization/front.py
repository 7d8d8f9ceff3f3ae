"""The predicted front of trade-offs: the settings at which no goal can gain unless another loses.

Each end is the best setting for one goal. The points between are found by aiming at targets t on
the plane through the ends, with a the goals' attainments, scaled by the ends' extents:

    maximize  min over goals of (a - t)  +  a little of their sum

Unlike a weighted sum, that also finds the hollow parts of a front. Every setting that the searches
try is kept, and those that no other beats are thinned to evenly spaced rows.

Source: after Das and Dennis (1998), Normal-Boundary Intersection.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.report import reporter
from gresp.optimization.candidates import Candidates, SearchEffort
from gresp.optimization.limits import Limits
from gresp.optimization.objectives import (
    MARGIN_FOR_ROUNDING,
    Assurance,
    Goal,
    Objective,
    ResponseBound,
    require_trade_off,
    undominated,
)
from gresp.optimization.optimum import (
    extrapolation_of,
    lack_of_support,
    limit_notices,
    within_limits,
)
from gresp.optimization.options import StudyOptions
from gresp.optimization.posterior import FORBIDDEN, Posterior, posterior_of
from gresp.surfaces.fitted import OutlyingResult, Surfaces

_ROWS_FOR_TWO, _AND_FOR_EACH_MORE = 17, 8  # goals
_END_WORK = 8  # times that of another row
_OF_THE_SUM = 1e-3
_MOST_KEPT = 1000  # With many goals, hardly any setting beats another.
_SAME = 1e-4  # A smaller difference in attainment is none.


@dataclass(frozen=True)
class Front:
    """From the best in the first goal to the worst."""

    settings: Floats
    reliability: Floats | None
    kept_from: tuple[OutlyingResult, ...]  # as for the optimum
    notices: tuple[str, ...]
    surfaces: Surfaces
    objective: Objective
    search: SearchEffort


def pareto_front(
    surfaces: Surfaces,
    goals: Sequence[Goal],
    bounds: Sequence[ResponseBound],
    options: StudyOptions,
    assurance: Assurance,
) -> Front:
    require_trade_off(goals)
    posterior, candidates = posterior_of(surfaces, goals, bounds, options)
    limits = Limits(surfaces, bounds, assurance)
    posterior, starts = within_limits(posterior, candidates, limits)
    count = _ROWS_FOR_TWO + _AND_FOR_EACH_MORE * (len(goals) - 2)
    archive = _Archive(posterior)
    if candidates.every is None:
        archive.judge(starts)
        _search(archive, candidates, count)
    else:
        archive.judge(candidates.every)
    settings = surfaces.space.tidy(archive.front(thinned=candidates.every is None)[0])
    objective = posterior.objective
    points = surfaces.points(settings)
    shown = {name: fit.mean(points) for name, fit in posterior.responses.items()}
    attained = objective.each(shown | objective.of_factors(settings))
    rows = undominated(np.round(attained / _SAME))
    rows = rows[_evenly(attained[:, rows], count)]
    settings = settings[rows[np.argsort(-attained[0, rows], kind="stable")]]

    remote = bool(archive.extrapolation(settings).min() > 0)
    notices = lack_of_support(posterior, settings[:1], remote)
    if np.any(objective.violation(posterior.means(settings)) > 0):
        wanted = " and ".join(map(str, bounds))
        notices.append(f"No setting is predicted to meet {wanted}. This comes closest.")
    elif unmet := limit_notices(limits, settings):
        notices += unmet
    elif len(settings) == 1:
        notices.append("The goals do not conflict: one setting is predicted to be best in all.")
    return Front(
        settings,
        limits.reliability(settings) if limits.is_known else None,
        posterior.in_the_way,
        tuple(notices),
        surfaces,
        objective,
        candidates.effort,
    )


class _Archive:
    """The settings that have been judged."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.extrapolation = posterior, extrapolation_of(posterior)
        self._judged: list[tuple[Floats, Floats, Floats]] = []

    def judge(self, settings: Floats) -> tuple[Floats, Floats]:
        """The attainments (goals, settings), and how far each setting breaks a rule."""
        objective, means = self.posterior.objective, self.posterior.means(settings)
        broken = self.posterior.risk(settings) + self.extrapolation(settings)
        broken += objective.violation(means, MARGIN_FOR_ROUNDING) + self.posterior.shortfall(
            settings
        )
        self._judged.append((settings, objective.each(means).T, broken))
        return self._judged[-1][1].T, broken

    def front(self, thinned: bool = False) -> tuple[Floats, Floats]:
        """The settings that no other beats, and their attainments. The rest are forgotten."""
        settings, attained, broken = map(np.concatenate, zip(*self._judged, strict=True))
        rows = np.flatnonzero(broken == broken.min())
        if thinned and attained.shape[1] > 2 and len(rows) > _MOST_KEPT:
            rows = rows[_best_in_cells(attained[rows])]
        rows = rows[undominated(attained[rows].T)]
        self._judged = [(settings[rows], attained[rows], broken[rows])]
        return settings[rows], attained[rows].T


def _search(archive: _Archive, candidates: Candidates, count: int) -> None:
    archive.judge(np.vstack([archive.posterior.finished, candidates.pool]))

    def aim_at(target: Floats, extent: Floats, thorough: bool) -> Floats:
        """The attainments reached. A goal with no target, as -inf, only breaks ties."""

        def closeness(attained: Floats) -> Floats:
            margins = (attained - target[:, None]) / extent[:, None]
            return margins.min(axis=0) + _OF_THE_SUM * (attained / extent[:, None]).sum(axis=0)

        def score(settings: Floats) -> Floats:
            attained, broken = archive.judge(settings)
            return closeness(attained) - FORBIDDEN * (broken + (broken > 0))

        settings, attained = archive.front(thinned=True)
        starts = settings[np.argsort(-closeness(attained))[:5]]
        return archive.judge(candidates.maximize(score, starts, thorough)[None])[0][:, 0]

    goals = len(archive.posterior.objective.goals)
    if goals == 2:
        shares = np.linspace([0, 1], [1, 0], count)[1:-1]
    else:
        shares = candidates.rng.dirichlet(np.ones(goals), count)
    with reporter().task("Finding the trade-offs", goals * _END_WORK + len(shares)) as advance:
        ends = np.empty((goals, goals))
        for end, target in zip(ends, np.where(np.eye(goals), 0, -np.inf), strict=True):
            end[:] = aim_at(target, np.ones(goals), thorough=True)
            advance(_END_WORK)
        for target in shares @ ends:
            aim_at(target, np.maximum(np.ptp(ends, axis=0), _SAME), thorough=False)
            advance(1)


def _best_in_cells(attained: Floats) -> Ints:
    """The best row in each goal, and in each cell of the finest grid that has few enough."""
    scaled = (attained - attained.min(axis=0)) / np.maximum(np.ptp(attained, axis=0), _SAME)
    best_first = np.argsort(-scaled.sum(axis=1), kind="stable")
    # Cells are along the front, so of rows that lie behind each other the foremost is kept.
    along = (scaled - scaled.mean(axis=1, keepdims=True))[best_first]
    keys, cells = np.random.default_rng(0).random(along.shape[1]), 256.0
    while True:
        firsts = np.unique(np.rint(cells * along) @ keys, return_index=True)[1]
        if len(firsts) <= _MOST_KEPT:
            return np.union1d(best_first[firsts], scaled.argmax(axis=0))
        cells /= 1.5


def _evenly(attained: Floats, count: int) -> Ints:
    """The best point in each goal, and then again and again the furthest from those taken."""
    scaled = attained.T / np.maximum(np.ptp(attained, axis=1), _SAME)
    chosen = list(dict.fromkeys(scaled.argmax(axis=0).tolist()))
    gaps = np.min([np.linalg.norm(scaled - scaled[row], axis=1) for row in chosen], axis=0)
    while len(chosen) < min(count, len(scaled)):
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(scaled - scaled[chosen[-1]], axis=1))
    return np.array(chosen)
