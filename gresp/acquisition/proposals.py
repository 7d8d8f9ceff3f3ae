"""A batch of next runs.

With too few results to fit, the runs are only spread out. After that a strategy chooses them one
by one. Each is then taken to come out as predicted, which leaves the means as they are and shrinks
the variance around it, so that the next goes elsewhere. A suspect result that the optimum hangs on
is repeated first, since it may be a typo or be real.

Source: the kriging believer of Ginsbourger, Le Riche and Carraro (2010), Kriging Is Well-Suited to
Parallelize Optimization.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pkgutil import resolve_name

import numpy as np

from gmbl.arrays import Floats
from gmbl.errors import GmblError
from gmbl.report import reporter
from gresp.acquisition import STRATEGIES
from gresp.acquisition.hedging import Hedge, hedge_of
from gresp.acquisition.hypervolume import HypervolumeImprovement
from gresp.acquisition.promise import promise_of
from gresp.acquisition.strategy import Strategy
from gresp.acquisition.worth import Gain, gain_of
from gresp.optimization.candidates import (
    Score,
    SearchEffort,
    fixed_factors,
    settings_meant,
    trust_region,
    without,
)
from gresp.optimization.objectives import (
    Goal,
    ResponseBound,
    SingleGoal,
    named_responses,
    require_trade_off,
)
from gresp.optimization.options import StudyOptions
from gresp.optimization.posterior import Posterior, posterior_of
from gresp.optimization.suspects import breakthroughs
from gresp.space import DesignSpace
from gresp.space.filling import Promise, fill, spread
from gresp.space.region import distinct
from gresp.surfaces.experiments import Experiments
from gresp.surfaces.fitted import Surfaces
from gresp.surfaces.local import check_gmstring
from gresp.surfaces.outliers import repeats_of
from gresp.surfaces.response import CountedFit

_FEWEST_FOR_A_LIST = 5  # results; also with an earlier study
_FEW_LEFT = 1000  # A random pool might miss them.


@dataclass(frozen=True)
class Suggestions:
    """`strategy` says what was really done: with too few runs to fit, they are only spread.

    `repeats` are the suspect runs whose settings are the first of these.
    """

    settings: Floats
    strategy: str
    goals: tuple[Goal, ...]
    surfaces: Surfaces | None = None
    search: SearchEffort = field(default_factory=SearchEffort)
    notices: tuple[str, ...] = ()
    repeats: tuple[int, ...] = ()
    gain: Gain | None = None


def suggest(
    space: DesignSpace,
    goals: Sequence[Goal],
    experiments: Experiments,
    count: int = 1,
    strategy: str = "auto",
    *,
    bounds: Sequence[ResponseBound] = (),
    disaster: float | None = None,
    pareto: bool = False,
    hard: Sequence[str] = (),
    cost: Score | None = None,
    options: StudyOptions = StudyOptions(),  # noqa: B008 (frozen)
    fitted: Callable[[], Surfaces] | None = None,
) -> Suggestions:
    """`count` feasible settings. `fitted` gives the surfaces, if the caller has its own.

    The `hard` factors stay as the first run has them.
    """
    chooser = choose_strategy(strategy, disaster, pareto, goals)
    names = named_responses(goals, bounds)
    if options.gmstring:  # Refuse a bad one now, not after the opening runs have been paid for.
        check_gmstring(options.gmstring, space.factors)
    spent = settings_meant(space, experiments.settings)
    left = None if space.every is None else without(space, space.every, spent)
    running_out = _running_out(left, count)
    promise = None if chooser.cautious else promise_of(space, goals, experiments)
    if _too_little_to_fit(space, experiments, names, chooser.cautious, bool(promise)):
        opening = partial(_opening, goals, experiments, chooser.cautious, promise, options)
        if hard and count > 1:
            space, left = space.holding(hard, opening(space, left, 1)[0][0]), None
        settings, did = opening(space, left, count)
        return Suggestions(settings, did, tuple(goals), notices=running_out)

    surfaces = fitted() if fitted else options.fit(space, experiments)
    space = surfaces.space  # A factor may have another scale there.
    posterior, candidates = posterior_of(surfaces, goals, bounds, options)
    candidates.cost = cost

    def refit(runs: Experiments) -> Posterior:
        return posterior_of(options.fit(space, runs), goals, bounds, options)[0]

    hedge = hedge_of(posterior, refit) if chooser.seeks_gains else Hedge(posterior)
    notices = list(running_out)
    if hedge.own_runs:
        spent = settings_meant(space, hedge.own_runs.settings)
        notices.append(
            "This block may differ from the others by more than a shift, so some runs are chosen "
            "by its own results alone."
        )
    if cost and not chooser.seeks_gains:
        notices.append(f"--strategy {strategy} does not weigh the cost. auto, ei and kg do.")
    if running_out or space.listed.any() or not _repeats_differ(experiments, surfaces, names):
        candidates.spend(spent)
    without_result = experiments.settings[~surfaces.trusted.having(names[:1])]
    hedge = hedge.awaiting(without_result, experiments.settings[experiments.pending])
    repeats = dict(list(_to_confirm(posterior, experiments, chooser.cautious).items())[:count])
    kept, first = np.isin(space.names, hard), next(iter(repeats.values()), None)
    repeats = {run: x for run, x in repeats.items() if (x == first)[kept].all()}
    chosen, due = np.empty((count, len(space.factors))), list(repeats.values())
    with reporter().task("Choosing runs", count) as advance:
        for number, row in enumerate(chosen):
            if hard and number == 1:
                candidates = candidates.holding(hard, chosen[0])
            tidy, ahead = candidates.space.tidy, hedge.next_view
            row[:] = due.pop(0) if due else tidy(chooser.next_run(ahead, candidates)[None])[0]
            hedge = hedge.awaiting(row[None], row[None])
            candidates.spend(row[None])
            advance(1)
    return Suggestions(
        settings=np.where(space.free, chosen, fixed_factors(space, experiments.settings)),
        strategy="pareto" if pareto else strategy,
        goals=posterior.objective.goals,
        surfaces=surfaces,
        search=candidates.effort,
        notices=(*notices, *chooser.notices(posterior, chosen)),
        repeats=tuple(repeats),
        gain=None if pareto else gain_of(posterior, chosen),
    )


def choose_strategy(
    name: str, disaster: float | None, pareto: bool, goals: Sequence[Goal]
) -> Strategy:
    if name not in STRATEGIES:
        raise GmblError(f"There is no strategy {name}. Use {', '.join(STRATEGIES)}.")
    if (name == "comax") != (disaster is not None):
        raise GmblError("--strategy comax and --disaster VALUE go together. Give both or neither.")
    if pareto and name != "auto":
        raise GmblError(f"--pareto chooses runs in its own way. Drop it, or --strategy {name}.")
    if pareto:
        require_trade_off(goals)
        return HypervolumeImprovement()
    kind = resolve_name(STRATEGIES[name])
    return kind() if disaster is None else kind(disaster)


def _running_out(left: Floats | None, count: int) -> tuple[str, ...]:
    if left is None or len(left) >= count:
        return ()
    if not len(left):
        return ("No setting is left that has not been run or planned, so these are repeats.",)
    few = "1 setting is" if len(left) == 1 else f"{len(left):,} settings are"
    return (f"Only {few} left to try. The other runs are repeats.",)


def _repeats_differ(experiments: Experiments, surfaces: Surfaces, names: list[str]) -> bool:
    """Only that shows noise. Until then, a new setting may tell all that a repeat would."""
    for name in names:
        if isinstance(surfaces.responses[name], CountedFit):  # Such results are always noisy.
            return True
        rows = surfaces.trusted.having([name])
        runs = np.column_stack([experiments.settings[rows], experiments.column(name)[rows]])
        if len(distinct(runs)) > len(distinct(runs[:, :-1])):
            return True
    return False


def _to_confirm(
    posterior: Posterior, experiments: Experiments, cautious: bool
) -> dict[int, Floats]:
    """By run, the settings of suspect results that the optimum hangs on, unless repeated already.

    A cautious strategy does not go back to where a run went badly.
    """
    surfaces, due = posterior.surfaces, {}
    runs, factors = surfaces.coordinates.runs, posterior.space.factors
    setbacks = [] if cautious else [suspect.run for suspect in posterior.in_the_way]
    for run in breakthroughs(surfaces, posterior.objective.goals) + setbacks:
        settings = settings_meant(posterior.space, experiments.settings[[run]])
        if len(settings) and repeats_of(factors, runs[run:], runs[run]).sum() == 1:
            due[run] = settings[0]
    return due


def _too_little_to_fit(
    space: DesignSpace, experiments: Experiments, names: list[str], cautious: bool, guided: bool
) -> bool:
    needed = space.dimension + 2 if cautious else 2 * space.dimension + 2
    if guided or not space.has_ranges:
        needed = min(needed, _FEWEST_FOR_A_LIST)
    measured = [values[np.isfinite(values)] for values in map(experiments.column, names)]
    return min(map(len, measured)) < needed or not any(map(np.ptp, measured))


def _opening(
    goals: Sequence[Goal],
    experiments: Experiments,
    cautious: bool,
    promise: Promise | None,
    options: StudyOptions,
    space: DesignSpace,
    left: Floats | None,
    count: int,
) -> tuple[Floats, str]:
    """Spread over the region; cautious strategies stay around the best run, or the centre."""
    rng, taken = options.generator(experiments), experiments.settings
    did = "from the best of the earlier studies outward" if promise else "space-filling"
    if cautious:
        nearby = trust_region(space, _starting_point(space, goals[0], experiments), 500, rng)
        settings, did = spread(space, nearby, count, taken), "small steps"
    elif left is not None and len(left) < count:
        settings = np.vstack([left, fill(space, count - len(left), rng, np.vstack([taken, left]))])
        did = "what is left, and repeats" if len(left) else "repeats"
    elif left is not None and len(left) < _FEW_LEFT:
        settings = spread(space, rng.permutation(left), count, taken, promise)
    else:
        settings = fill(space, count, rng, taken, promise)
    settings = np.where(space.free, settings, fixed_factors(space, taken))
    return settings, f"{did}, until there are results enough to fit"


def _starting_point(space: DesignSpace, goal: Goal, experiments: Experiments) -> Floats:
    pool = space.sample(500, np.random.default_rng(0))
    aim = space.from_unit(space.to_unit(pool).mean(axis=0)[None])
    if not goal.on_factor and experiments.having([goal.response]).any():
        aim = experiments.settings[
            [np.nanargmax(SingleGoal([goal], (), experiments, space).of_runs())]
        ]
    nearest, found = space.repair(aim)
    return nearest[0] if found[0] else pool[space.distances(pool, aim).argmin()]
