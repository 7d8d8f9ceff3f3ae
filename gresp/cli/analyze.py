"""gresp analyze"""

from __future__ import annotations

from typing import TYPE_CHECKING

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import json_option
from gresp.cli.options import runs_argument, study_options

if TYPE_CHECKING:
    from gresp.study.study import Study


@command
@runs_argument
@study_options
@json_option
def analyze(runs: str, study: Study, as_json: bool) -> None:
    """Fit a second-order polynomial and explain it.

    For each response with a goal: the coefficients in coded units (LO:HI is -1:1), lack of fit,
    suspect runs, the canonical analysis, and the path of steepest ascent or the ridge.
    """
    from gmbl.data.text import find_name
    from gresp.analysis.summary import summarize
    from gresp.cli.analysis_report import print_analysis
    from gresp.cli.loading import load_problem
    from gresp.goals import Goal

    problem = load_problem(runs, study, needs_goal=False)
    goals = problem.goals or [Goal(name, "maximize") for name in problem.responses]
    typed = list(study.goals) or study.responses
    summaries = [
        summarize(problem, goal)
        for goal in sorted(goals, key=lambda goal: find_name(typed, goal.response) is None)
    ]
    for summary in summaries:
        output.notices(summary["notices"])
        if not as_json:
            print_analysis(summary)
    if as_json:
        output.print_json(summaries[0] | {"responses": summaries})
