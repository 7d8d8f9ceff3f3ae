"""gresp optimize"""

from __future__ import annotations

from typing import TYPE_CHECKING

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import json_option
from gresp.cli.options import advisor_options, runs_argument, study_options

if TYPE_CHECKING:
    from gresp.advisor import Options
    from gresp.study.study import Study


@command
@runs_argument
@study_options
@advisor_options
@json_option
def optimize(runs: str, study: Study, advice: Options, as_json: bool) -> None:
    """Find the best settings that the runs support.

    Prints them with the predicted responses and their intervals, and the best run so far.
    """
    from gresp.cli.loading import load_problem
    from gresp.cli.optimum_report import find_optimum, optimum_json, print_optimum

    problem = load_problem(runs, study)
    optimum = find_optimum(problem, advice)
    if as_json:
        output.print_json(optimum_json(problem, optimum))
    else:
        print_optimum(problem, optimum)
