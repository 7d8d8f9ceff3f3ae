"""The objective as the surfaces predict it, from which both proposals and the optimum are found.

Rules on a setting are penalties here, and so large that they outweigh any objective:

    safe score = objective(means) - FORBIDDEN (max(log least - log P(works), 0) + closeness)

The closeness is to a suspect result that is a setback. So where every setting breaks a rule, the
one that breaks it least still wins.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gmbl.arrays import Bools, Floats
from gresp.optimization.candidates import Candidates, fixed_factors
from gresp.optimization.limits import Limits, on_the_mean
from gresp.optimization.objectives import Goal, Objective, ResponseBound, Values, objective_for
from gresp.optimization.options import StudyOptions
from gresp.optimization.suspects import Setback, setbacks
from gresp.space import DesignSpace
from gresp.space.chunks import in_chunks
from gresp.surfaces.fitted import OutlyingResult, Surfaces
from gresp.surfaces.response import ResponseFit

FORBIDDEN = 1e4
_UNSAFE = 50.0  # the penalty of a margin, below that of a bound itself
_INCUMBENTS = 5
_SHORTLIST = 2000  # of more runs, only the best measured ones are predicted
_CHANCE_TO_TRY, _CHANCE_TO_RECOMMEND = 0.75, 0.9
_CLOSEST = 0.04  # to a pending run, on the unit cube


@dataclass(frozen=True)
class Posterior:
    """`finished` are the candidates nearest to the finished runs, and `incumbents` the few of them
    with the best predicted scores, best first. `pending` are under way. `in_the_way` are the
    `setbacks` without which the optimum would be a different one. Only what is recommended
    keeps to `limits`, since a run right on a bound tells most of where that lies.
    """

    surfaces: Surfaces
    objective: Objective
    finished: Floats
    incumbents: Floats
    pending: Floats
    setbacks: tuple[Setback, ...] = ()
    in_the_way: tuple[OutlyingResult, ...] = ()
    limits: Limits | None = None

    @property
    def space(self) -> DesignSpace:
        return self.surfaces.space

    @property
    def responses(self) -> dict[str, ResponseFit]:
        """Those that the objective depends on."""
        return {name: self.surfaces.responses[name] for name in self.objective.names}

    @property
    def reliance(self) -> float:
        """From 0 to 1: how sure it is that an earlier study is related to this one."""
        guides = (guide for fit in self.responses.values() for guide in fit.runs.guides)
        return max((abs(guide.likeness) for guide in guides), default=0.0)

    @property
    def blocks(self) -> Bools:
        return np.array([factor.block for factor in self.space.factors])

    def in_block(self, settings: Floats) -> Bools:
        """Which of them are in the block that is predicted for."""
        return (settings == self.incumbents[0])[:, self.blocks].all(axis=1)

    def measured(self) -> Values:
        """The results that compare with its predictions, which are those of its block."""
        runs = self.surfaces.trusted
        own = self.in_block(runs.settings[runs.having(self.objective.names)])
        return {name: values[own] for name, values in self.objective.measured().items()}

    @property
    def turn(self) -> int:
        """How many runs come before the next."""
        return len(self.finished) + len(self.pending)

    def means(self, settings: Floats) -> Values:
        points = self.surfaces.points(settings)
        means = {name: f.for_search(f.surface.mean(points)) for name, f in self.responses.items()}
        return means | self.objective.of_factors(settings)

    def outcomes(self, settings: Floats, draws: Floats, limited: bool = True) -> Values:
        """(draws, settings): each mean, off by its standard error times its row of `draws`."""
        points, outcomes = self.surfaces.points(settings), self.objective.of_factors(settings)
        for (name, fit), z in zip(self.responses.items(), draws, strict=True):
            mean, deviation = fit.surface.predict(points)
            outcomes[name] = (fit.for_search if limited else fit.transform.inverse)(
                mean + z[:, None] * deviation
            )
        return outcomes

    def interval(self, settings: Floats, deviations: float) -> tuple[Values, Values]:
        draws = np.tile([-deviations, deviations], (len(self.responses), 1))
        outcomes = self.outcomes(settings, draws).items()
        ends = {name: np.broadcast_to(values, (2, len(settings))) for name, values in outcomes}
        return {name: v[0] for name, v in ends.items()}, {name: v[1] for name, v in ends.items()}

    def score(self, settings: Floats) -> Floats:
        return self.objective(self.means(settings))

    def safe_score(self, settings: Floats) -> Floats:
        return self._score_within_limits(settings) - FORBIDDEN * self.risk(settings)

    def ranking(self, runs: Floats) -> "Posterior":
        """With the best of these runs as its incumbents."""
        scores = self._score_within_limits(runs) - FORBIDDEN * self.near_setbacks(runs)
        return replace(self, incumbents=runs[np.argsort(-scores, kind="stable")[:_INCUMBENTS]])

    def shortfall(self, settings: Floats) -> Floats:
        return self.limits.shortfall(settings) if self.limits else np.zeros(len(settings))

    def log_success(self, settings: Floats) -> Floats:
        if not self.surfaces.experiments.failed.any():
            return np.zeros(len(settings))
        return self.surfaces.success.log_chance(self.surfaces.points(settings))

    def risk(self, settings: Floats, chance: float = _CHANCE_TO_RECOMMEND) -> Floats:
        """0 where a run has this chance to work and no setback is near, and else above 0."""
        failing = np.maximum(self._log_least(chance) - self.log_success(settings), 0)
        return failing + self.near_setbacks(settings)

    def near_setbacks(self, settings: Floats) -> Floats:
        closeness = (each.closeness(self.surfaces.points(settings)) for each in self.setbacks)
        return sum(closeness, np.zeros(len(settings)))

    def borders_on_failure(self, best: Floats) -> bool:
        """Whether it was the risk that stopped a search of `safe_score` at this one setting.

        Just where failures begin is unknown, so only a run that has worked can then be recommended.
        """
        return bool(self.log_success(best)[0] < 0.9 * self._log_least(_CHANCE_TO_RECOMMEND))

    def proposal_penalty(self, settings: Floats) -> Floats:
        """For a run that may well fail, or that is all but pending already.

        Candidates were listed as different things, however close they are.
        """

        closest = 1e-9 if self.space.listed[self.space.free].all() else _CLOSEST

        def crowding(chunk: Floats) -> Floats:
            distances = self.space.distances(chunk, self.pending)
            return np.maximum(1 - distances / closest, 0).sum(axis=1)

        penalty = self.risk(settings, _CHANCE_TO_TRY)
        if len(self.pending):
            penalty = penalty + in_chunks(crowding, settings, len(self.pending))
        return FORBIDDEN * penalty

    def awaiting(self, tried: Floats, pending: Floats) -> "Posterior":
        """With nothing more to learn at the settings `tried`, and with these runs pending too."""
        surfaces = self.surfaces.with_pending(tried)
        return replace(self, surfaces=surfaces, pending=np.vstack([self.pending, pending]))

    def _score_within_limits(self, settings: Floats) -> Floats:
        return self.score(settings) - margin_penalty(self.shortfall(settings))

    def _log_least(self, chance: float) -> float:
        """A process that fails at random is unsafe everywhere, so it is allowed twice that risk."""
        return min(np.log(chance), 2 * self.surfaces.success.log_where_safe)


def posterior_of(
    surfaces: Surfaces,
    goals: Sequence[Goal],
    bounds: Sequence[ResponseBound],
    options: StudyOptions,
) -> tuple[Posterior, Candidates]:
    """With what may be proposed."""
    space, experiments = surfaces.space, surfaces.experiments
    objective = objective_for(goals, bounds, surfaces.trusted, space)
    at_even_odds = [on_the_mean(each, surfaces.responses[each.response], 0.5) for each in bounds]
    objective = objective.predicting_within(at_even_odds)
    rows = surfaces.trusted.having(objective.names[:1])
    finished = experiments.settings[rows]
    template = fixed_factors(space, finished, measured_only=True)
    candidates = Candidates(space, template, options.search, options.generator(experiments))
    nearest = shortlist = candidates.nearest(finished)
    if len(finished) > _SHORTLIST:
        shortlist = candidates.nearest(
            finished[np.argsort(-objective.of_runs()[rows])[:_SHORTLIST]]
        )
    posterior = Posterior(
        surfaces, objective, nearest, shortlist, nearest[:0], setbacks(surfaces, goals, bounds)
    ).ranking(shortlist)
    return replace(posterior, in_the_way=_in_the_way(posterior, candidates)), candidates


def _in_the_way(posterior: Posterior, candidates: Candidates) -> tuple[OutlyingResult, ...]:
    """The setbacks beside which the surfaces have their optimum, or their best run."""
    if not posterior.setbacks:
        return ()
    heedless = replace(posterior, setbacks=())
    rows = [setback.suspect.run for setback in posterior.setbacks]
    runs = candidates.nearest(posterior.surfaces.trusted.settings[rows])
    runs = np.vstack([posterior.incumbents[:1], runs])
    best = [
        candidates.maximize(heedless.safe_score, runs),
        runs[heedless.safe_score(runs).argmax()],
    ]
    points = posterior.surfaces.points(np.array(best))
    return tuple(each.suspect for each in posterior.setbacks if each.closeness(points).any())


def margin_penalty(shortfall: Floats) -> Floats:
    return _UNSAFE * (shortfall + 0.1 * (shortfall > 0))
