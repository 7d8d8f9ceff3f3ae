"""The best settings that the runs support, and what users must know before they act on them.

The optimum has the best predicted score among the settings that are no extrapolation. A setting
is none if it lies inside the ellipsoid that holds the runs,

    (x - m)' S⁻¹ (x - m) <= that of the outermost run,    m and S the runs' mean and covariance

or if kriging's standard error there is small all the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gmbl.arrays import Bools, Floats
from gresp.optimization.candidates import Candidates, Score, SearchEffort
from gresp.optimization.limits import Limits
from gresp.optimization.objectives import Assurance, Goal, Objective, ResponseBound
from gresp.optimization.options import StudyOptions
from gresp.optimization.posterior import FORBIDDEN, Posterior, posterior_of
from gresp.optimization.suspects import breakthroughs
from gresp.space import DesignSpace
from gresp.surfaces.adjusted import two_valued
from gresp.surfaces.fitted import OutlyingResult, Surfaces
from gresp.surfaces.response import CountedFit, Estimate, ResponseFit

# A standard error is small up to the larger of these.
_TIMES_DEVIATION_AT_RUNS, _SHARE_OF_SPREAD = 1.5, 0.25
_SLIGHT_EXTRAPOLATION = 0.05
_NEAR = 1e-3  # to a bound or constraint, in ranges
_MORE_THAN_ROUNDING = 0.02
_MOST_RANKED = 500  # runs
_AS_GOOD = 1e-3  # of the results' range
_CLEAR_ERRORS, _SLIGHT = 2.5, 0.02  # An effect is more standard errors, and more of the spread.
# A log likelihood ratio that pure noise seldom reaches. Each factor is a further way to fit it.
# Counts know their own noise, and so have one way less.
_CLEAR_EVIDENCE, _CLEAR_OF_COUNTS, _AND_PER_FACTOR = 3.0, 2.0, 0.4


@dataclass(frozen=True)
class Optimum:
    settings: Floats
    predicted: dict[str, Estimate]
    desirability: float | None  # None with one goal.
    reliability: float | None  # None with no bound on a response, or too few runs.
    best_run: int | None
    on_bound: tuple[str, ...]
    supported: bool
    kept_from: tuple[
        OutlyingResult, ...
    ]  # the suspect results beside which the surfaces promise more
    notices: tuple[str, ...]
    surfaces: Surfaces
    objective: Objective
    limits: Limits  # as they were asked for
    search: SearchEffort

    @property
    def goals(self) -> tuple[Goal, ...]:
        return self.objective.goals


def optimize(
    surfaces: Surfaces,
    goals: Sequence[Goal],
    bounds: Sequence[ResponseBound],
    options: StudyOptions,
    assurance: Assurance = Assurance(),  # noqa: B008 (frozen)
) -> Optimum:
    posterior, candidates = posterior_of(surfaces, goals, bounds, options)
    limits, extrapolation = Limits(surfaces, bounds, assurance), extrapolation_of(posterior)
    posterior, starts = within_limits(posterior, candidates, limits)
    space, objective = surfaces.space, posterior.objective

    def among_the_runs(settings: Floats) -> Floats:
        return posterior.safe_score(settings) - FORBIDDEN * extrapolation(settings)

    best = candidates.maximize(posterior.safe_score, starts, thorough=True)[None]
    held_back = bool(extrapolation(best)[0] > 0)
    if held_back:
        best = candidates.maximize(among_the_runs, starts, thorough=True)[None]
    by_failures = posterior.borders_on_failure(best)
    # A bad result that no slip explains may show a cliff, and nothing tells where that begins.
    by_cliff = not all(suspect.is_slip for suspect in posterior.in_the_way)
    best = starts[:1] if by_failures or by_cliff else _off_the_flat(posterior, space.tidy(best))

    remote = bool(extrapolation(best)[0] > _SLIGHT_EXTRAPOLATION)
    unsupported = lack_of_support(posterior, best, remote)
    position = [] if by_cliff else _position_notices(posterior, best[0], held_back, by_failures)
    notices = [
        *(unsupported or position),
        *limit_notices(limits, best),
        *_goal_notices(posterior, best),
        *_block_notices(space, best[0]),
    ]
    if (best_run := objective.best_run()) is not None:
        notices += _best_run_notices(space, space.rested(surfaces.experiments.settings[[best_run]]))
    point, predicted = surfaces.points(best), {}
    for name, fit in surfaces.responses.items():
        predicted[name] = Estimate(*fit.estimates(point)[0].tolist())
    return Optimum(
        settings=best[0],
        predicted=predicted,
        desirability=float(objective.shown(posterior.means(best))[0]) if len(goals) > 1 else None,
        reliability=float(limits.reliability(best)[0]) if limits.is_known else None,
        best_run=best_run,
        on_bound=factors_on_bound(space, best[0]),
        supported=not (unsupported or posterior.in_the_way or breakthroughs(surfaces, goals)),
        kept_from=posterior.in_the_way,
        notices=tuple(notices),
        surfaces=surfaces,
        objective=objective,
        limits=limits,
        search=candidates.effort,
    )


def within_limits(
    posterior: Posterior, candidates: Candidates, limits: Limits
) -> tuple[Posterior, Floats]:
    """Keeping to them as far as can be done; and settings to search from, the best run first."""
    if not limits.bounds:
        return posterior, posterior.incumbents
    extrapolation, runs = extrapolation_of(posterior), posterior.incumbents
    posterior = replace(posterior, objective=posterior.objective.predicting_within(limits.on_means))
    limits, safe = limits.as_meant().attainable(
        lambda x: posterior.risk(x) + extrapolation(x), candidates, runs
    )
    kept = replace(posterior, limits=limits).ranking(
        np.vstack([runs, posterior.finished[-_MOST_RANKED:]])
    )
    return kept, np.vstack([kept.incumbents, safe])


def _off_the_flat(posterior: Posterior, best: Floats) -> Floats:
    """A factor that was run at two settings goes to its middle, or else an end, if that is as good.

    A search stops anywhere on a level line, which would look like a peak.
    """
    space, least = posterior.space, posterior.safe_score(best)[0] - _AS_GOOD
    straight = [set(two_valued(fit.runs)) for fit in posterior.responses.values()]
    for column in sorted(set.intersection(*straight)):
        factor, trials = space.factors[column], best.repeat(3, axis=0)
        trials[:, column] = factor.snap(factor.from_unit(np.array([0.5, 0, 1])))
        trials = space.tidy(trials)
        as_good = np.flatnonzero(space.feasible(trials) & (posterior.safe_score(trials) >= least))
        best = trials[as_good[:1]] if len(as_good) else best
    return best


def extrapolation_of(posterior: Posterior) -> Score:
    """0 for settings that lie among the runs, or where the surfaces are sure all the same."""
    numbers = posterior.space.free & ~posterior.space.categorical
    measures = [_remoteness(fit, numbers) for fit in posterior.responses.values()]

    def extrapolation(settings: Floats) -> Floats:
        points = posterior.surfaces.points(settings)
        return np.maximum(np.max([measure(points) for measure in measures], axis=0) - 1, 0)

    return extrapolation


def _remoteness(fit: ResponseFit, numbers: Bools) -> Score:
    """At most 1 inside the ellipsoid that holds the runs, and where the deviation is small."""
    centre = fit.points[:, numbers].mean(axis=0)
    offsets = fit.points[:, numbers] - centre
    shape = np.linalg.inv(offsets.T @ offsets + 1e-6 * np.eye(len(centre)))

    def radius(points: Floats) -> Floats:
        offsets = points[:, numbers] - centre
        return np.sqrt(np.abs((offsets @ shape * offsets).sum(axis=1)))

    outermost = radius(fit.points).max() + 1e-9
    at_runs = fit.kriging.predict(fit.points[fit.kriging.checked_rows])[1].max()
    small = max(_TIMES_DEVIATION_AT_RUNS * at_runs, _SHARE_OF_SPREAD * fit.kriging.scale)
    return lambda points: np.minimum(
        radius(points) / outermost, fit.kriging.predict(points)[1] / small
    )


def lack_of_support(posterior: Posterior, best: Floats, remote: bool) -> list[str]:
    """Why the runs support no optimum; empty if they do. `remote`: the best is extrapolation."""
    space, notices = posterior.space, []
    objective = posterior.objective
    for name in [
        goal.response for goal in objective.goals if not goal.on_factor
    ] or objective.names:
        fit = posterior.responses[name]
        clear = _CLEAR_OF_COUNTS if isinstance(fit, CountedFit) else _CLEAR_EVIDENCE
        if len(fit.values) < space.dimension + 3:
            reason = f"{len(fit.values)} of the {space.dimension + 3} runs that a fit needs have it"
        elif not np.ptp(fit.values):
            reason = "it is the same in every run"
        elif untried := _untried(posterior, fit.points, best):
            reason = f"no run with a result has {untried}"
        elif remote:
            reason = "no run lies near the settings that are allowed"
        elif fit.kriging.evidence_of_effect < clear + _AND_PER_FACTOR * space.dimension:
            reason = "no effect of the factors on it stands out from the noise"
        else:
            continue
        notices.append(f"The data support no optimum of {name}: {reason}. Add runs with suggest.")
    return notices


def _untried(posterior: Posterior, runs: Floats, best: Floats) -> str:
    """A level that no run has, or a held value of a factor that all runs have at another."""
    point, applies = posterior.surfaces.points(best)[0], posterior.space.applies(best)[0]
    for column, factor in enumerate(posterior.space.factors):
        judged_by_others = factor.block or factor.descriptors or not applies[column]
        if not judged_by_others and point[column] not in runs[:, column]:
            if factor.categorical:
                return f"{factor.name} = {factor.levels[int(best[0, column])]}"
            if not factor.free and not np.ptp(runs[:, column]):
                return f"{factor.name} = {best[0, column]:g}"
    return ""


def factors_on_bound(space: DesignSpace, setting: Floats) -> tuple[str, ...]:
    applying = space.applies(setting[None])[0]
    return tuple(
        factor.name
        for factor, value, applies in zip(space.factors, setting, applying, strict=True)
        if applies and factor.free and not factor.categorical
        if np.abs(factor.to_unit(np.array([factor.low, factor.top])) - factor.to_unit(value)).min()
        < _NEAR
    )


def _may_gain_beyond(posterior: Posterior, setting: Floats, column: int) -> bool:
    """Not if the factor is a part that is absent or is the whole, nor if it has no clear effect."""
    space, factor = posterior.space, posterior.space.factors[column]
    is_low = setting[column] - factor.low < factor.top - setting[column]
    if space.polytope.involved[column] or space.listed[column]:
        sums = [rule for rule in space.constraints if factor.name in rule.weights]
        is_whole = any(
            r.relation == "=" and r.limit == factor.top * r.weights[factor.name] for r in sums
        )
        if factor.low == 0 if is_low else is_whole:
            return False
    if any(goal.response == factor.name for goal in posterior.objective.goals):
        return True
    moved = np.array([setting, setting])
    moved[1, column] = factor.from_unit(np.array(0.5))
    points = posterior.surfaces.points(moved)
    for fit in posterior.responses.values():
        covariance = fit.surface.covariance(points, points)
        error = max(covariance.trace() - 2 * covariance[0, 1], 0) ** 0.5
        if np.ptp(fit.surface.mean(points)) > max(
            _CLEAR_ERRORS * error, _SLIGHT * fit.kriging.scale
        ):
            return True
    return False


def _position_notices(
    posterior: Posterior, setting: Floats, held_back: bool, by_failures: bool
) -> list[str]:
    space, notices = posterior.space, []
    columns = map(space.names.index, factors_on_bound(space, setting))
    if names := [space.names[i] for i in columns if _may_gain_beyond(posterior, setting, i)]:
        notices.append(
            f"The optimum lies on a bound of {', '.join(names)}. Better settings may lie beyond."
        )
    slack = -space.polytope.excess(setting[None])[0]
    for constraint, gap in zip(space.constraints, slack, strict=True):
        if constraint.relation != "=" and gap < _NEAR:
            notices.append(f'The optimum lies on the constraint "{constraint}".')
    if by_failures:
        notices.append("The surface rises toward failed runs. This is the best that has worked.")
    elif held_back:
        notices.append(
            "The surface promises more further from the runs, but that is extrapolation. "
            "This is the best setting that the runs vouch for; suggest explores beyond it."
        )
    return notices


def limit_notices(limits: Limits, settings: Floats) -> list[str]:
    """What was asked of the bounds, and none of these settings gives."""
    if not limits.bounds:
        return []
    notices, points = [], limits.surfaces.points(settings)
    if limits.of_single_runs and not limits.assurance.reliability:
        notices.append(
            f"No average meets {' and '.join(map(str, limits.of_single_runs))}, so one run is to "
            f"meet the bounds with a chance of {limits.likely:g}. --reliability P sets another."
        )
    asked = limits.as_meant().assurance
    straying = " and within the tolerances" if asked.tolerances else ""
    for bound, on_mean, is_kept in zip(
        limits.bounds, limits.on_means, limits.keeps_margins(settings), strict=True
    ):
        means = limits.surfaces.responses[bound.response].mean(points)
        if ((means < on_mean.low) | (means > on_mean.high)).all():
            notices.append(f"No setting is predicted to meet {bound}. This one comes closest.")
        elif not is_kept.any():
            notices.append(
                f"{bound} is only just met here, if at all, since it cannot be kept with "
                f"{100 * asked.confidence:g}% confidence{straying}. Confirm it with more runs."
            )
    if asked.reliability and not limits.is_known:
        notices.append("There are too few runs to tell the reliability. Add runs with suggest.")
    elif (reached := limits.reliability(settings).max()) < asked.reliability:
        notices.append(
            f"No setting has a reliability of {asked.reliability:g}. The most is about "
            f"{reached:.2f}. More runs, less noise or wider bounds would raise it."
        )
    return notices


def _goal_notices(posterior: Posterior, best: Floats) -> list[str]:
    """Which goals the best setting is not predicted to meet."""
    means, notices = posterior.means(best), []
    low, high = posterior.interval(best, 1.0)
    alone = len(posterior.objective.goals) == 1
    for goal in posterior.objective.goals:
        name = goal.response
        if not goal.inferred and goal.attainment(means[name])[0] <= 0 and not goal.on_factor:
            notices.append(f"{name} is predicted to miss the limits of its goal even here.")
        elif goal.kind == "match" and alone and not low[name][0] <= goal.target <= high[name][0]:
            notices.append(f"{name} is not predicted to reach {goal.target:g} even here.")
    return notices


def _best_run_notices(space: DesignSpace, run: Floats) -> list[str]:
    nearest, found = space.repair(run)
    if not found[0] or space.distances(run, nearest)[0, 0] > _MORE_THAN_ROUNDING:
        return ["The best run so far has settings that this study does not allow."]
    return []


def _block_notices(space: DesignSpace, setting: Floats) -> list[str]:
    notices = []
    for factor, index in zip(space.factors, setting, strict=True):
        if factor.block and index not in factor.choices:
            why = "the chosen one has no results" if factor.choices else "that of the latest run"
            notices.append(f"Predictions are for {factor.name} {factor.levels[int(index)]}: {why}.")
    return notices
