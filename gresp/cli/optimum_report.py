"""The best settings, for a reader or as JSON."""

from dataclasses import asdict, replace
from typing import Any

from gmbl.cli.shell import output
from gmbl.cli.shell.output import format_number, heading, say, show_table
from gresp import advisor
from gresp.cli.advice import goal_json, inferred_limits
from gresp.cli.wording import rounded, settings_text, span_text
from gresp.goals import Goal
from gresp.runs.problem import Problem
from gresp.space import Factor


def find_optimum(problem: Problem, advice: advisor.Options) -> advisor.Optimum:
    optimum = advisor.optimize(
        problem.space, problem.goals, problem.experiments, bounds=problem.bounds, options=advice
    )
    suspects = [
        f"Suspect run on line {problem.lines[run]}: {name} is "
        f"{format_number(problem.experiments.column(name)[run])} where the others predict "
        f"{format_number(expected, 3)}. It is fitted as it stands, so check or repeat it."
        for run, name, expected in optimum.suspects
    ]
    optimum = replace(optimum, notices=(*suspects, *optimum.notices))
    output.notices([*inferred_limits(optimum.goals), *optimum.notices])
    return optimum


def optimum_json(problem: Problem, optimum: advisor.Optimum) -> dict[str, Any]:
    point, run = problem.point(optimum.settings, with_block=True), optimum.best_run
    block = point.pop(problem.study.block.name) if problem.study.block else None
    return {
        "point": point,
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
        "surfaces": optimum.surfaces,
        "goals": list(map(goal_json, optimum.goals)),
        "search": asdict(optimum.search),
        "notices": optimum.notices,
    }


def print_optimum(problem: Problem, optimum: advisor.Optimum) -> None:
    aims = " and ".join(map(_aim, optimum.goals))
    if problem.study.constraints:
        aims += f", with {' and '.join(problem.study.constraints)}"
    heading(
        f"Best settings to {aims}" if optimum.supported else f"No clear optimum; a guess to {aims}"
    )
    point = problem.point(optimum.settings)
    rows = [
        [f.name, point[f.name], _allowed(problem, f), _edge(f, point[f.name], optimum.on_bound)]
        for f in problem.space.factors
        if not f.block
    ]
    show_table(["factor", "setting", "allowed", ""], rows, digits=10)
    _print_predictions(problem, optimum)
    if (run := optimum.best_run) is not None:
        elsewhere = (
            problem.study.block and problem.experiments.settings[run, -1] != optimum.settings[-1]
        )
        aside = "; in another block, so not comparable with the prediction" if elsewhere else ""
        heading(f"Best run so far (line {problem.lines[run]}{aside})")
        settings = problem.point(problem.experiments.settings[run], with_block=True)
        say(f"  {settings_text(problem.results(run))} at {settings_text(settings)}")


def _print_predictions(problem: Problem, optimum: advisor.Optimum) -> None:
    block = problem.study.block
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
    show_table(["response", "value", "one run (95%)", "long-run mean (95%)"], rows)
    for name, surface in optimum.surfaces.items():
        say(f"  Surface of {name}: {surface}.")
    if optimum.desirability is not None:
        say(f"  Desirability {optimum.desirability:.2f}, where 1 meets every goal in full.")


def _aim(goal: Goal) -> str:
    if goal.kind == "match":
        return f"bring {goal.response} to {format_number(goal.target)}"
    return f"{goal.kind} {goal.response}"


def _allowed(problem: Problem, factor: Factor) -> str:
    spec = problem.study.factors[factor.name]
    if spec.levels:
        return ", ".join(spec.levels) if factor.free else "held"
    steps = f" in steps of {format_number(factor.step)}" if factor.step else ""
    return f"{format_number(factor.low)} to {format_number(factor.high)}{steps}"


def _edge(factor: Factor, value: float | str, on_bound: tuple[str, ...]) -> str:
    if factor.name not in on_bound or isinstance(value, str):
        return ""
    return "at its lower bound" if value - factor.low < factor.top - value else "at its upper bound"
