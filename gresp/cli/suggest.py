"""gresp suggest"""

from __future__ import annotations

from contextlib import nullcontext
from typing import TYPE_CHECKING

import click

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import Count, json_option
from gresp.cli.options import advisor_options, runs_argument, strategy_options, study_options

if TYPE_CHECKING:
    from gresp.advisor import Options
    from gresp.study.study import Study


@command
@runs_argument
@study_options
@click.option(
    "--count", type=Count(1, 1000), default=1, metavar="N", help="How many runs (default 1)."
)
@click.option("--append", is_flag=True, help="Also add them to RUNS, as pending runs.")
@strategy_options
@advisor_options
@json_option
def suggest(
    runs: str,
    study: Study,
    count: int,
    append: bool,
    strategy: str,
    disaster: float | None,
    advice: Options,
    as_json: bool,
) -> None:
    """Propose the next runs.

    They keep to the bounds, steps and constraints, and away from pending and failed runs.
    """
    from dataclasses import asdict

    from gmbl.data import text
    from gresp.cli.advice import goal_json, inferred_limits, propose
    from gresp.cli.loading import keep_study, load_problem
    from gresp.cli.rows import print_runs
    from gresp.runs.locks import planning, writing
    from gresp.runs.notebook import Notebook, refuse_unwritable

    if append:
        refuse_unwritable(runs)
    with planning(runs) if append else nullcontext():
        problem = load_problem(runs, study, needs_factors=True)
        suggestions = propose(problem, count, strategy, disaster, advice)
        output.notices(inferred_limits(suggestions.goals))
        if (block := problem.study.block) and not block.level:
            option = f"--block {block.name}=LEVEL"
            output.notices([f"New runs have no {block.name}. Fill it in, or give {option}."])
        rows = [problem.cells(setting) for setting in suggestions.settings]
        surfaces = "".join(f" Surface of {y}: {s}." for y, s in suggestions.surfaces.items())
        output.info(f"Strategy: {suggestions.strategy}.{surfaces}")
        if append:
            with writing(runs):
                keep_study(runs, problem)
                Notebook.read(runs, problem.study.encoding).append(rows)
            output.info(f"Added {text.count(len(rows), 'pending run')} to {runs}.")
    if as_json:
        output.print_json(
            {
                "runs": rows,
                "strategy": suggestions.strategy,
                "surfaces": suggestions.surfaces,
                "goals": list(map(goal_json, suggestions.goals)),
                "search": asdict(suggestions.search),
                "notices": suggestions.notices,
            }
        )
    else:
        print_runs(problem, rows)
