"""How the runs came about, as far as nobody declared it: scales of factors, whole plots, drift.

Each is suggested by the settings or the layout, and taken only if the results bear it out. The
surfaces are then fitted anew, which also settles each response's own scale and its suspect results.
"""

import shlex
from dataclasses import dataclass, replace

import numpy as np

from gresp.analysis.drift import Clock, clock_of, drifts
from gresp.analysis.plots import borne_out, plots_name, plots_of_hard_factors, suggested_plots
from gresp.optimization.options import StudyOptions
from gresp.runs.problem import Problem
from gresp.space.factor import spans_decades
from gresp.spec import BlockBy, Hard, Linear, Log
from gresp.spec.assumptions import NoGroups
from gresp.surfaces.fitted import Surfaces
from gresp.surfaces.response import CountedFit
from gresp.surfaces.scales import Scaled, on_scale
from gresp.surfaces.surface import Coordinates

_LOG_MUST_GAIN = 3.0
_FEWEST_RUNS, _MOST_LOGS = 6, 8


@dataclass(frozen=True)
class Structure:
    """`surfaces` are fitted to the `problem`. `notices` name what was guessed."""

    problem: Problem
    surfaces: Surfaces
    clock: Clock | None
    notices: tuple[str, ...]


def declared_structure(problem: Problem) -> Problem:
    runs, clock = problem.experiments, clock_of(problem)
    if not problem.spec.one(NoGroups):
        runs = replace(runs, groups=plots_of_hard_factors(problem))
    if clock and clock.is_stated:
        runs = replace(runs, ages=dict.fromkeys(runs.names, clock.ages))
    return replace(problem, experiments=runs)


def found_structure(problem: Problem, options: StudyOptions) -> Structure:
    surfaces, notices = options.fit(problem.space, problem.experiments), []
    # A gmstring is to give what it gives in gmbl.
    for guess in () if options.gmstring else (_log_factors, _whole_plots, _drift):
        if found := guess(problem, surfaces):
            problem, surfaces = found[0], options.fit(found[0].space, found[0].experiments)
            notices += found[1]
    return Structure(problem, surfaces, clock_of(problem), tuple(notices))


_Found = tuple[Problem, list[str]] | None


def _log_factors(problem: Problem, surfaces: Surfaces) -> _Found:
    space, runs = problem.space, problem.experiments
    done = runs.settings[~np.isnan(runs.responses).all(axis=1)]
    wide = [
        factor.name
        for factor, values, every in zip(space.factors, done.T, runs.settings.T, strict=True)
        if not (factor.categorical or factor.log or factor.name in problem.spec.by_name(Linear))
        if factor.low > 0 and spans_decades(values) and every.min() > 0
        if not any(r.relation == "=" and factor.name in r.weights for r in space.constraints)
    ]
    if not wide or len(done) < _FEWEST_RUNS:
        return None

    def evidence(names: list[str]) -> float:
        logged = space.with_factors(
            [replace(f, log=f.log or f.name in names) for f in space.factors]
        )
        coordinates, total = Coordinates(logged, runs.settings), 0.0
        for name, fit in surfaces.responses.items():
            points = coordinates.runs[surfaces.trusted.having([name])]
            moved = replace(fit.runs, factors=coordinates.factors, points=points)
            total += Scaled.on(fit.transform, moved).kriging.evidence
        return total

    logs, best = list[str](), sum(fit.kriging.evidence for fit in surfaces.responses.values())
    # One at a time, and then the rest together, as a product of powers needs.
    for names in [*([name] for name in wide[:_MOST_LOGS]), wide][: -1 if len(wide) == 1 else None]:
        trial = list(dict.fromkeys([*logs, *names]))
        if trial != logs and (found := evidence(trial)) > best + _LOG_MUST_GAIN:
            logs, best = trial, found
    if not logs:
        return None
    return problem.declaring(map(Log, logs)), [
        f"{name} spans decades, and the results are explained better with it on a log scale. "
        f"--linear {shlex.quote(name)} keeps its own."
        for name in logs
    ]


def _whole_plots(problem: Problem, surfaces: Surfaces) -> _Found:
    if problem.spec.one(NoGroups) or problem.spec.one(Hard):
        return None
    results = [
        on_scale(fit.transform, surfaces.observations(name))
        for name, fit in surfaces.responses.items()
        if not isinstance(fit, CountedFit)
    ]
    suggested = suggested_plots(problem) if results else []
    if not suggested or not (plots := borne_out(problem, suggested, results)):
        return None
    within = ""
    if plots.replicate:
        problem = problem.declaring([BlockBy(plots.replicate)])
        within = f", with {plots.replicate} as the block"
    runs = problem.experiments
    runs = replace(runs, groups={**runs.groups, plots_name(plots.kept): plots.labels.astype(float)})
    return replace(problem, experiments=runs), [
        f"The runs are taken to lie in {plots.labels.max() + 1} {plots_name(plots.kept)}{within}, "
        "since these differ far more than the runs within them. If all runs are independent, add "
        "--group none."
    ]


def _drift(problem: Problem, surfaces: Surfaces) -> _Found:
    clock = clock_of(problem)
    if not clock or clock.is_stated:
        return None
    names = [
        name
        for name, fit in surfaces.responses.items()
        if drifts(problem, fit, surfaces.observations(name), clock)
    ]
    if not names:
        return None
    runs = replace(problem.experiments, ages=dict.fromkeys(names, clock.ages))
    return replace(problem, experiments=runs), []
