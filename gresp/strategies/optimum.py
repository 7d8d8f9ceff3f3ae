"""The best settings that the runs support."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gresp.experiments import Experiments
from gresp.goals import Goal, ResponseBound
from gresp.space import Space
from gresp.strategies import caveats
from gresp.strategies.extrapolation import extrapolation
from gresp.strategies.merit import Merit
from gresp.strategies.outlook import FORBIDDEN
from gresp.strategies.searcher import Effort
from gresp.strategies.situation import Options, survey
from gresp.strategies.suspects import Suspect, find_suspects
from gresp.surfaces.fitted import Fitted
from gresp.surfaces.response import Response

_LEVEL = 0.95
_SOME_DOUBT = 0.05
_RUNS_FOR_AN_INTERVAL = 3


class Estimate(NamedTuple):
    """With 95% intervals: `low` to `high` for a new run, and the narrower one for the mean.

    Their ends are NaN if there are too few runs to tell.
    """

    value: float
    low: float
    high: float
    mean_low: float
    mean_high: float


@dataclass(frozen=True)
class Optimum:
    settings: Floats
    predicted: dict[str, Estimate]
    desirability: float | None  # None with one goal.
    best_run: int | None
    on_bound: tuple[str, ...]
    supported: bool
    suspects: list[Suspect]
    surfaces: dict[str, str]
    goals: tuple[Goal, ...]
    search: Effort
    notices: tuple[str, ...]
    fitted: Fitted


def optimize(
    space: Space,
    goals: Sequence[Goal],
    experiments: Experiments,
    *,
    bounds: Sequence[ResponseBound] = (),
    options: Options = Options(),  # noqa: B008 (frozen)
) -> Optimum:
    """The best predicted setting among those where the prediction is no extrapolation."""
    merit = Merit(goals, bounds, experiments)
    outlook = survey(space, merit, experiments, experiments.names, options)
    doubt = extrapolation(outlook)

    def trusted_rating(settings: Floats) -> Floats:
        return outlook.rating(settings) - FORBIDDEN * doubt(settings)

    best = outlook.searcher.maximize(outlook.rating, outlook.leaders, thorough=True)[None]
    held_back = bool(doubt(best)[0] > 0)
    if held_back:
        best = outlook.searcher.maximize(trusted_rating, outlook.leaders, thorough=True)[None]
    by_failures = outlook.borders_on_failure(best)
    best = outlook.leaders[:1] if by_failures else space.tidy(best)

    remote = bool(doubt(best)[0] > _SOME_DOUBT)
    unsupported = caveats.lack_of_support(outlook, best, remote)
    on_bound = caveats.factors_on_bound(space, best[0])
    notices = unsupported or caveats.of_position(space, best[0], held_back, by_failures)
    notices += caveats.of_goals(outlook, best) + caveats.of_block(space, best[0])
    fits, measured = outlook.fitted.responses, merit.of_runs()
    best_run = None if np.isnan(measured).all() else int(np.nanargmax(measured))
    if best_run is not None:
        notices += caveats.of_best_run(space, experiments.settings[[best_run]])
    suspects = find_suspects(outlook.fitted, experiments)
    rests_on_suspect = any(
        each.run == best_run and each.response in merit.names for each in suspects
    )
    return Optimum(
        settings=best[0],
        predicted={name: _estimate(fit, outlook.points(best)) for name, fit in fits.items()},
        desirability=float(merit.shown(outlook.means(best))[0]) if len(goals) > 1 else None,
        best_run=best_run,
        on_bound=on_bound,
        supported=not unsupported and not rests_on_suspect,
        suspects=suspects,
        surfaces={name: fit.name for name, fit in fits.items()},
        goals=merit.goals,
        search=outlook.searcher.effort,
        notices=tuple(notices),
        fitted=outlook.fitted,
    )


def progress(
    goals: Sequence[Goal], experiments: Experiments, bounds: Sequence[ResponseBound] = ()
) -> tuple[Floats, Floats]:
    """Each run's response (with several goals, its desirability), and that of the best so far.

    NaN where there is none. A run that breaks a bound is never the best.
    """
    merit = Merit(goals, bounds, experiments)
    shown = merit.shown({name: experiments.column(name) for name in merit.names})
    measured = merit.of_runs()
    records = np.where(measured == np.fmax.accumulate(measured), np.arange(len(shown)), -1)
    holders = np.maximum.accumulate(records)
    return shown, np.where(holders >= 0, shown[holders], np.nan)


def _estimate(fit: Response, point: Floats) -> Estimate:
    (of_mean,), (of_run,) = fit.surface.margins(point, _LEVEL)
    if len(fit.values) < _RUNS_FOR_AN_INTERVAL:
        of_mean = of_run = np.nan
    ends = fit.surface.mean(point) + np.array([0, -of_run, of_run, -of_mean, of_mean])
    return Estimate(*fit.warp.back(ends).tolist())
