"""The next runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from gmbl.arrays import Floats
from gmbl.errors import GmblError
from gmbl.model.gmstring import Gmstring
from gmbl.report import reporter
from gresp.experiments import Experiments
from gresp.goals import Goal, ResponseBound
from gresp.space import Space
from gresp.strategies import classic
from gresp.strategies.auto import knowledge_gradient
from gresp.strategies.autorsm import autorsm
from gresp.strategies.filling import fill, spread
from gresp.strategies.merit import Merit, named_responses
from gresp.strategies.nearby import around
from gresp.strategies.outlook import Outlook
from gresp.strategies.searcher import Effort
from gresp.strategies.situation import Options, fixed_factors, survey

STRATEGIES = ("auto", "autorsm", "pmax", "iemax", "comax")
_CAUTIOUS = ("autorsm", "comax")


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
    """`count` feasible settings. Each is chosen as if those before it were pending."""
    propose = _proposer(strategy, disaster)
    names = named_responses(goals, bounds)
    if options.gmstring:  # Refuse a bad one now, not after the opening runs have been paid for.
        Gmstring.parse(options.gmstring, len(space.factors))
    if _too_little_to_fit(space, experiments, names, strategy):
        return _opening(space, goals, experiments, count, strategy, options)

    merit = Merit(goals, bounds, experiments)
    outlook = survey(space, merit, experiments, names, options)
    surfaces = {name: fit.name for name, fit in outlook.fitted.responses.items()}
    unanswered = experiments.settings[~experiments.having(names[:1])]
    ahead = _awaiting(outlook, unanswered, experiments.settings[experiments.pending])
    chosen = np.empty((count, len(space.factors)))
    with reporter().task("Choosing runs", count) as advance:
        for row in chosen:
            row[:] = space.tidy(propose(ahead)[None])[0]
            ahead = _awaiting(ahead, row[None], np.vstack([ahead.pending, row]))
            advance(1)

    notices = []
    if disaster is not None and (classic.danger(outlook, chosen, disaster) > 1e-3).any():
        notices.append(f"No setting is clearly safe from {disaster:g}, so these are the safest.")
    chosen = np.where(space.free, chosen, fixed_factors(space, experiments.settings))
    effort = outlook.searcher.effort
    return Suggestions(chosen, strategy, merit.goals, surfaces, effort, tuple(notices))


def _proposer(strategy: str, disaster: float | None) -> Callable[[Outlook], Floats]:
    if strategy not in STRATEGIES:
        raise GmblError(f"There is no strategy {strategy}. Use {', '.join(STRATEGIES)}.")
    if (strategy == "comax") != (disaster is not None):
        raise GmblError("--strategy comax and --disaster VALUE go together. Give both or neither.")
    if disaster is not None:
        return partial(classic.comax, disaster=disaster)
    plain = {
        "auto": knowledge_gradient,
        "autorsm": autorsm,
        "pmax": classic.pmax,
        "iemax": classic.iemax,
    }
    return plain[strategy]


def _awaiting(outlook: Outlook, unanswered: Floats, pending: Floats) -> Outlook:
    """There is no more to learn from trying the unanswered settings, pending or failed."""
    fitted = outlook.fitted.with_pending(outlook.points(unanswered))
    return replace(outlook, fitted=fitted, pending=pending)


def _too_little_to_fit(
    space: Space, experiments: Experiments, names: list[str], strategy: str
) -> bool:
    needed = space.dimension + 2 if strategy in _CAUTIOUS else 2 * space.dimension + 2
    measured = [values[np.isfinite(values)] for values in map(experiments.column, names)]
    return min(map(len, measured)) < needed or not any(map(np.ptp, measured))


def _opening(
    space: Space,
    goals: Sequence[Goal],
    experiments: Experiments,
    count: int,
    strategy: str,
    options: Options,
) -> Suggestions:
    """Spread over the region; cautious strategies stay around the best run, or the centre."""
    rng, taken = options.generator(experiments), experiments.settings
    if strategy in _CAUTIOUS:
        nearby = around(space, _starting_point(space, goals[0], experiments), 500, rng)
        settings, did = spread(space, nearby, count, taken), "small steps"
    else:
        settings, did = fill(space, count, rng, taken), "space-filling"
    settings = np.where(space.free, settings, fixed_factors(space, taken))
    return Suggestions(settings, f"{did}, until there are results enough to fit", tuple(goals))


def _starting_point(space: Space, goal: Goal, experiments: Experiments) -> Floats:
    pool = space.sample(500, np.random.default_rng(0))
    aim = space.from_unit(space.to_unit(pool).mean(axis=0)[None])
    if experiments.having([goal.response]).any():
        aim = experiments.settings[[np.nanargmax(Merit([goal], (), experiments).of_runs())]]
    nearest, found = space.repair(aim)
    return nearest[0] if found[0] else pool[space.distances(pool, aim).argmin()]
