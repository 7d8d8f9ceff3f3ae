"""gresp design"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import click

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import Count, seed_option
from gmbl.errors import GmblError
from gresp.cli.options import runs_argument, study_options

if TYPE_CHECKING:
    from gresp.study.study import Study


@command
@runs_argument
@study_options
@click.option(
    "--kind",
    type=click.Choice(["fill", "factorial", "ccd", "box-behnken"]),
    default="fill",
    help="fill (the default) spreads runs over all that the constraints allow. The others are "
    "the classical designs; ccd is face-centred.",
)
@click.option(
    "--runs",
    "size",
    type=Count(1, 10_000),
    metavar="N",
    help="How many runs. A classical design makes them up with centre runs; a factorial can also "
    "be repeated, or cut to a fraction.",
)
@click.option(
    "--decimal-comma", is_flag=True, help="Write 1,5 and semicolons, for a European spreadsheet."
)
@seed_option
def design(
    runs: str, study: Study, kind: str, size: int | None, decimal_comma: bool, seed: int
) -> None:
    """Start a runs file with a first set of experiments, in random order.

    Also stores the study in RUNS.study, so give the goals and constraints now. An existing file
    is never overwritten.
    """
    import numpy as np

    from gmbl.data.text import CSV, Dialect, count
    from gresp import designs
    from gresp.cli.loading import create_runs, draft_problem
    from gresp.cli.rows import print_runs
    from gresp.runs.locks import writing
    from gresp.runs.notebook import refuse_unwritable

    _refuse_existing(runs)
    refuse_unwritable(runs)
    dialect = Dialect(";", ",") if decimal_comma else CSV
    problem, notebook = draft_problem(runs, study, dialect, needs_goal=False)
    settings = designs.design(problem.space, kind, size, np.random.default_rng(seed))
    rows = [problem.cells(setting) for setting in settings]
    with writing(runs):
        _refuse_existing(runs)
        create_runs(notebook, problem, rows)
    output.info(f"Wrote {count(len(rows), 'run')} to {runs}. Enter each result there, or 'fail'.")
    print_runs(problem, rows)


def _refuse_existing(runs: str) -> None:
    if os.path.lexists(runs):
        raise GmblError(
            f"{runs} exists, and design never overwrites. Choose another name, or add runs to it "
            "with: gresp suggest --append"
        )
