"""gresp optimize"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import LONGEST_LINE, format_number, heading, say, show_table
from gmbl.cli.shell.parameters import json_option
from gresp.cli.common import (
    goal_json,
    inferred_limits,
    open_study,
    rounded,
    settings_text,
    span_text,
)
from gresp.cli.options import pareto_option, runs_argument, study_options, surface_options

if TYPE_CHECKING:
    from gresp.optimization.objectives import Goal
    from gresp.optimization.optimum import Optimum
    from gresp.optimization.posterior import Options
    from gresp.runs.problem import Problem
    from gresp.space import Factor
    from gresp.spec.studyfile import StudySpec
    from gresp.study import Study


@command
@runs_argument
@pareto_option("Print the front of trade-offs between the goals, as rows.")
@study_options
@surface_options
@json_option
def optimize(runs: str, pareto: bool, typed: StudySpec, options: Options, as_json: bool) -> None:
    """Find the best settings that the runs support.

    Prints them with the predicted responses and their intervals, and the best run so far.
    """
    study = open_study(runs, typed, options)
    if pareto:
        _print_front(study, as_json)
        return
    optimum = find_optimum(study)
    if as_json:
        output.print_json(optimum_json(study.problem, optimum))
    else:
        print_optimum(study.problem, optimum)


def find_optimum(study: Study) -> Optimum:
    """`study.best()`, with its notices printed."""
    optimum = study.best()
    output.notices([*inferred_limits(optimum.goals), *optimum.notices])
    return optimum


def _print_front(study: Study, as_json: bool) -> None:
    from gresp.runs.problem import as_texts

    rows, spec = study.front(), study.problem.spec
    output.notices(rows.notices)
    if as_json:
        output.print_json(
            {
                "front": [dict.fromkeys(spec.factors) | row for row in rows],
                "surfaces": rows.details.surfaces.names(),
                "goals": list(map(goal_json, rows.details.objective.goals)),
                "search": rows.details.search._asdict(),
                "notices": rows.notices,
            }
        )
        return
    # Settings go as text, since a table would round them.
    rows_shown = [
        row | as_texts(spec, {n: row[n] for n in spec.factors if n in row}) for row in rows
    ]
    names = list(dict.fromkeys([*spec.factors, *rows[0]]))
    output.print_rows(names, [list(map(row.get, names)) for row in rows_shown])


def optimum_json(problem: Problem, optimum: Optimum) -> dict[str, Any]:
    point, run = problem.point(optimum.settings, with_block=True), optimum.best_run
    block = point.pop(problem.spec.block.name) if problem.spec.block else None
    return {
        "point": dict.fromkeys(problem.spec.factors) | point,
        "block": block,
        "predicted": {name: estimate._asdict() for name, estimate in optimum.predicted.items()},
        "desirability": optimum.desirability,
        "best_run": None
        if run is None
        else {
            "line": problem.lines[run],
            "point": problem.point(problem.experiments.settings[run]),
            "responses": problem.results(run),
        },
        "on_bound": optimum.on_bound,
        "supported": optimum.supported,
        "surfaces": optimum.surfaces.names(),
        "goals": list(map(goal_json, optimum.goals)),
        "search": optimum.search._asdict(),
        "notices": optimum.notices,
    }


def optimum_title(problem: Problem, optimum: Optimum) -> str:
    aims = " and ".join(map(_aim, optimum.goals))
    if problem.spec.constraints:
        aims += f", with {' and '.join(problem.spec.constraints)}"
    return f"{'Best settings' if optimum.supported else 'No clear optimum; a guess'} to {aims}"


def settings_rows(problem: Problem, optimum: Optimum) -> list[list[float | str]]:
    point = problem.point(optimum.settings)
    return [
        [f.name, point[f.name], _allowed(problem, f), _edge(f, point[f.name], optimum.on_bound)]
        if f.name in point
        else [f.name, "", "does not apply", ""]
        for f in problem.space.factors
        if not f.block
    ]


def print_optimum(problem: Problem, optimum: Optimum) -> None:
    heading(optimum_title(problem, optimum))
    show_table(
        ["factor", "setting", "allowed", ""], settings_rows(problem, optimum), 10, LONGEST_LINE
    )
    _print_predictions(problem, optimum)
    if (run := optimum.best_run) is not None:
        elsewhere = (
            problem.spec.block and problem.experiments.settings[run, -1] != optimum.settings[-1]
        )
        aside = "; in another block, so not comparable with the prediction" if elsewhere else ""
        heading(f"Best run so far (line {problem.lines[run]}{aside})")
        settings = problem.point(problem.experiments.settings[run], with_block=True)
        say(f"  {settings_text(problem.results(run))} at {settings_text(settings)}")


def _print_predictions(problem: Problem, optimum: Optimum) -> None:
    block = problem.spec.block
    level = block and problem.point(optimum.settings, with_block=True)[block.name]
    heading("Predicted there" + (f", for {block.name} = {level}" if block else ""))
    rows = [
        [
            name,
            rounded(estimate.value, (estimate.high - estimate.low) / 2),
            span_text(estimate.low, estimate.high),
            span_text(estimate.mean_low, estimate.mean_high),
        ]
        for name, estimate in optimum.predicted.items()
    ]
    show_table(
        ["response", "value", "one run (95%)", "long-run mean (95%)"], rows, width=LONGEST_LINE
    )
    for name, surface in optimum.surfaces.names().items():
        say(f"  Surface of {name}: {surface}.")
    if optimum.desirability is not None:
        say(f"  Desirability {optimum.desirability:.2f}, where 1 meets every goal in full.")


def _aim(goal: Goal) -> str:
    if goal.kind == "match":
        return f"bring {goal.response} to {format_number(goal.target)}"
    return f"{goal.kind} {goal.response}"


def _allowed(problem: Problem, factor: Factor) -> str:
    spec = problem.spec.factors[factor.name]
    if spec.levels:
        levels = ", ".join(spec.levels) if factor.free else "held"
        return levels if len(levels) <= 40 else f"any of {len(spec.levels)} levels"
    steps = f" in steps of {format_number(factor.step)}" if factor.step else ""
    return f"{format_number(factor.low)} to {format_number(factor.high)}{steps}"


def _edge(factor: Factor, value: float | str, on_bound: tuple[str, ...]) -> str:
    if factor.name not in on_bound or isinstance(value, str):
        return ""
    return "at its lower bound" if value - factor.low < factor.top - value else "at its upper bound"
