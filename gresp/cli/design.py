"""gresp design"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import click

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import Count, seed_option
from gmbl.errors import GmblError
from gresp import designs
from gresp.cli.common import draft_study, print_runs
from gresp.cli.options import runs_argument, study_options

if TYPE_CHECKING:
    from gresp.spec.studyfile import StudySpec


@command
@runs_argument
@study_options
@click.option(
    "--kind",
    type=click.Choice(designs.KINDS),
    default="fill",
    help="fill (the default) spreads runs over all that the constraints allow. The others are "
    "the classical designs; ccd is face-centred.",
)
@click.option(
    "--runs",
    "size",
    type=Count(1, designs.MOST_RUNS),
    metavar="N",
    help="How many runs. A classical design makes them up with centre runs; a factorial can also "
    "be repeated, or cut to a fraction.",
)
@click.option(
    "--decimal-comma", is_flag=True, help="Write 1,5 and semicolons, for a European spreadsheet."
)
@seed_option
def design(
    runs: str, typed: StudySpec, kind: str, size: int | None, decimal_comma: bool, seed: int
) -> None:
    """Start a runs file with a first set of experiments, in random order.

    Also stores the study in RUNS.study, so give the goals and constraints now. An existing file
    is never overwritten.
    """
    import numpy as np

    from gmbl.data.text import CSV, Dialect, count
    from gresp.runs.runsfile import refuse_unwritable

    if os.path.lexists(runs):
        raise GmblError(
            f"{runs} exists, and design never overwrites. Choose another name, or add runs to it "
            "with: gresp suggest --append"
        )
    refuse_unwritable(runs)
    dialect = Dialect(";", ",") if decimal_comma else CSV
    study = draft_study(runs, typed, needs_goal=False, dialect=dialect)
    problem = study.problem
    settings = designs.design(problem.space, kind, size, np.random.default_rng(seed))
    rows = [problem.cells(setting) for setting in settings]
    study.create(rows)
    output.info(f"Wrote {count(len(rows), 'run')} to {runs}. Enter each result there, or 'fail'.")
    print_runs(problem, rows)
