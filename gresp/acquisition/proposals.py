"""A batch of next runs.

With too few results to fit, the runs are only spread out. After that a strategy chooses them one
by one. Each is then taken to come out as predicted, which leaves the means as they are and shrinks
the variance around it, so that the next goes elsewhere.

Source: the kriging believer of Ginsbourger, Le Riche and Carraro (2010), Kriging Is Well-Suited to
Parallelize Optimization.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pkgutil import resolve_name

import numpy as np

from gmbl.arrays import Floats
from gmbl.errors import GmblError
from gmbl.report import reporter
from gresp.acquisition import STRATEGIES
from gresp.acquisition.strategy import Strategy
from gresp.candidates import Effort, fixed_factors, trust_region
from gresp.experiments import Experiments
from gresp.objectives import Goal, ResponseBound, SingleGoal, named_responses, objective_for
from gresp.posterior import Options, fit_posterior
from gresp.space import Space
from gresp.space.filling import fill, spread
from gresp.surfaces.local import check_gmstring


@dataclass(frozen=True)
class Suggestions:
    """`strategy` says what was really done: with too few runs to fit, they are only spread."""

    settings: Floats
    strategy: str
    goals: tuple[Goal, ...]
    surfaces: dict[str, str] = field(default_factory=dict)
    search: Effort = field(default_factory=Effort)
    notices: tuple[str, ...] = ()


def suggest(
    space: Space,
    goals: Sequence[Goal],
    experiments: Experiments,
    count: int = 1,
    strategy: str = "auto",
    *,
    bounds: Sequence[ResponseBound] = (),
    disaster: float | None = None,
    options: Options = Options(),  # noqa: B008 (frozen)
) -> Suggestions:
    """`count` feasible settings."""
    chooser = _strategy(strategy, disaster)
    names = named_responses(goals, bounds)
    if options.gmstring:  # Refuse a bad one now, not after the opening runs have been paid for.
        check_gmstring(options.gmstring, space.factors)
    if _too_little_to_fit(space, experiments, names, chooser.cautious):
        return _opening(space, goals, experiments, count, chooser.cautious, options)

    objective = objective_for(goals, bounds, experiments)
    posterior, candidates = fit_posterior(space, objective, experiments, names, options)
    without_result = experiments.settings[~experiments.having(names[:1])]
    ahead = posterior.awaiting(without_result, experiments.settings[experiments.pending])
    chosen = np.empty((count, len(space.factors)))
    with reporter().task("Choosing runs", count) as advance:
        for row in chosen:
            row[:] = space.tidy(chooser.next_run(ahead, candidates)[None])[0]
            ahead = ahead.awaiting(row[None], row[None])
            advance(1)
    return Suggestions(
        settings=np.where(space.free, chosen, fixed_factors(space, experiments.settings)),
        strategy=strategy,
        goals=objective.goals,
        surfaces=posterior.surfaces.names(),
        search=candidates.effort,
        notices=tuple(chooser.notices(posterior, chosen)),
    )


def _strategy(name: str, disaster: float | None) -> Strategy:
    if name not in STRATEGIES:
        raise GmblError(f"There is no strategy {name}. Use {', '.join(STRATEGIES)}.")
    if (name == "comax") != (disaster is not None):
        raise GmblError("--strategy comax and --disaster VALUE go together. Give both or neither.")
    kind = resolve_name(STRATEGIES[name])
    return kind() if disaster is None else kind(disaster)


def _too_little_to_fit(
    space: Space, experiments: Experiments, names: list[str], cautious: bool
) -> bool:
    needed = space.dimension + 2 if cautious else 2 * space.dimension + 2
    measured = [values[np.isfinite(values)] for values in map(experiments.column, names)]
    return min(map(len, measured)) < needed or not any(map(np.ptp, measured))


def _opening(
    space: Space,
    goals: Sequence[Goal],
    experiments: Experiments,
    count: int,
    cautious: bool,
    options: Options,
) -> Suggestions:
    """Spread over the region; cautious strategies stay around the best run, or the centre."""
    rng, taken = options.generator(experiments), experiments.settings
    if cautious:
        nearby = trust_region(space, _starting_point(space, goals[0], experiments), 500, rng)
        settings, did = spread(space, nearby, count, taken), "small steps"
    else:
        settings, did = fill(space, count, rng, taken), "space-filling"
    settings = np.where(space.free, settings, fixed_factors(space, taken))
    return Suggestions(settings, f"{did}, until there are results enough to fit", tuple(goals))


def _starting_point(space: Space, goal: Goal, experiments: Experiments) -> Floats:
    pool = space.sample(500, np.random.default_rng(0))
    aim = space.from_unit(space.to_unit(pool).mean(axis=0)[None])
    if experiments.having([goal.response]).any():
        aim = experiments.settings[[np.nanargmax(SingleGoal([goal], (), experiments).of_runs())]]
    nearest, found = space.repair(aim)
    return nearest[0] if found[0] else pool[space.distances(pool, aim).argmin()]
