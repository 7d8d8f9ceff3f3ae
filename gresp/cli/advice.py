"""What `suggest`, `optimize` and `run` share in asking the advisor and quoting it."""

from collections.abc import Sequence
from typing import Any

from gmbl.cli.shell import output
from gmbl.cli.shell.output import format_number
from gresp import advisor
from gresp.goals import Goal
from gresp.runs.problem import Problem


def propose(
    problem: Problem,
    count: int,
    strategy: str,
    disaster: float | None,
    advice: advisor.Options,
) -> advisor.Suggestions:
    suggestions = advisor.suggest(
        problem.space,
        problem.goals,
        problem.experiments,
        count,
        strategy,
        bounds=problem.bounds,
        disaster=disaster,
        options=advice,
    )
    output.notices(suggestions.notices)
    return suggestions


def inferred_limits(goals: Sequence[Goal]) -> list[str]:
    """A notice, if limits that weigh one goal against another were taken from the runs."""
    options = [_as_option(goal) for goal in goals if goal.inferred]
    if len(goals) < 2 or not options:
        return []
    return [f"Limits taken from the runs so far: {' '.join(options)}. Give your own to fix them."]


def goal_json(goal: Goal) -> dict[str, Any]:
    limits = ("target", "tolerance") if goal.kind == "match" else ("low", "high")
    fields = ("response", "kind", *limits, "importance", "inferred")
    return {field: getattr(goal, field) for field in fields}


def _as_option(goal: Goal) -> str:
    limits = (goal.target, goal.tolerance) if goal.kind == "match" else (goal.low, goal.high)
    return f"--{goal.kind} {goal.response}={':'.join(format_number(x or 0.0) for x in limits)}"
