"""gresp suggest"""

from __future__ import annotations

from contextlib import nullcontext
from typing import TYPE_CHECKING

import click

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import Count, json_option
from gmbl.errors import GmblError
from gresp.cli.common import goal_json, inferred_limits, open_study, print_runs
from gresp.cli.options import runs_argument, strategy_options, study_options, surface_options

if TYPE_CHECKING:
    from gresp.acquisition.proposals import Suggestions
    from gresp.posterior import Options
    from gresp.runs.problem import Cells, Problem
    from gresp.spec.studyfile import StudySpec


@command
@runs_argument
@study_options
@click.option(
    "--count", type=Count(1, 1000), default=1, metavar="N", help="How many runs (default 1)."
)
@click.option("--append", is_flag=True, help="Also add them to RUNS, as pending runs.")
@strategy_options
@surface_options
@json_option
def suggest(
    runs: str,
    typed: StudySpec,
    count: int,
    append: bool,
    strategy: str,
    disaster: float | None,
    options: Options,
    as_json: bool,
) -> None:
    """Propose the next runs.

    They keep to the bounds, steps and constraints, and away from pending and failed runs.
    """
    from gmbl.data import text
    from gresp.runs.runsfile import refuse_unwritable
    from gresp.runs.sharing import planning

    if append:
        refuse_unwritable(runs)
    with planning(runs) if append else nullcontext():
        study = open_study(runs, typed, options, needs_factors=True)
        if append:
            study.require_appendable()
        problem, suggestions = study.problem, study.ask(count, strategy, disaster)
        output.notices([*suggestions.notices, *inferred_limits(suggestions.goals)])
        if (block := problem.spec.block) and not block.level:
            option = f"--block {block.name}=LEVEL"
            output.notices([f"New runs have no {block.name}. Fill it in, or give {option}."])
        rows = [problem.cells(setting) for setting in suggestions.settings]
        surfaces = "".join(f" Surface of {y}: {s}." for y, s in suggestions.surfaces.items())
        output.info(f"Strategy: {suggestions.strategy}.{surfaces}")
        if append:
            try:
                study.append(rows)
            except GmblError as error:
                _print(problem, rows, suggestions, as_json)
                raise GmblError(
                    f"{error} The runs above were not added: give the same command again."
                ) from error
            output.info(f"Added {text.count(len(rows), 'pending run')} to {runs}.")
    _print(problem, rows, suggestions, as_json)


def _print(problem: Problem, rows: list[Cells], suggestions: Suggestions, as_json: bool) -> None:
    if as_json:
        output.print_json(
            {
                "runs": rows,
                "strategy": suggestions.strategy,
                "surfaces": suggestions.surfaces,
                "goals": list(map(goal_json, suggestions.goals)),
                "search": suggestions.search._asdict(),
                "notices": suggestions.notices,
            }
        )
    else:
        print_runs(problem, rows)
