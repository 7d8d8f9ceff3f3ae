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
    from gresp.optimization.posterior import Options
    from gresp.runs.problem import Problem
    from gresp.spec.studyfile import StudySpec
    from gresp.study import Proposals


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
    pareto: bool,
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
            study.notebook.require_appendable()
        problem = study.problem
        rows = study.ask(count, append=False, strategy=strategy, disaster=disaster, pareto=pareto)
        output.notices([*rows.notices, *inferred_limits(() if pareto else rows.details.goals)])
        if (block := problem.spec.block) and not block.level:
            option = f"--block {block.name}=LEVEL"
            output.notices([f"New runs have no {block.name}. Fill it in, or give {option}."])
        surfaces = "".join(f" Surface of {y}: {s}." for y, s in _surfaces(rows).items())
        output.info(f"Strategy: {rows.details.strategy}.{surfaces}")
        if append:
            try:
                study.notebook.append(rows)
            except GmblError as error:
                _print(problem, rows, as_json)
                raise GmblError(
                    f"{error} The runs above were not added: give the same command again."
                ) from error
            output.info(f"Added {text.count(len(rows), 'pending run')} to {runs}.")
    _print(problem, rows, as_json)


def _surfaces(rows: Proposals) -> dict[str, str]:
    return rows.details.surfaces.names() if rows.details.surfaces else {}


def _print(problem: Problem, rows: Proposals, as_json: bool) -> None:
    if as_json:
        output.print_json(
            {
                "runs": rows,
                "strategy": rows.details.strategy,
                "surfaces": _surfaces(rows),
                "goals": list(map(goal_json, rows.details.goals)),
                "search": rows.details.search._asdict(),
                "notices": rows.notices,
            }
        )
    else:
        print_runs(problem, rows)
