"""gresp predict"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import InputFile, Number
from gresp.cli.common import open_study
from gresp.cli.options import runs_argument, study_options, surface_options

if TYPE_CHECKING:
    from gmbl.data.queries import Batch
    from gmbl.data.text import Cell
    from gresp.optimization.posterior import Options
    from gresp.spec.studyfile import StudySpec

NOT_ALL_OK = 3


@command
@runs_argument
@click.option(
    "--query",
    multiple=True,
    metavar="VALUES",
    help='The factors in order, as in "168 50", or by name: "temp=168 time=50 yield=90". Repeats.',
)
@click.option("--queries", type=InputFile(), help="A file of queries, or - for standard input.")
@click.option(
    "--level",
    type=Number(0, 1, min_open=True, max_open=True),
    default=0.95,
    metavar="P",
    help="The share of cases that intervals cover (default 0.95).",
)
@click.option("--status", is_flag=True, help="Add a column: ok, missing, outside or unseen.")
@click.option("--strict", is_flag=True, help="Exit with 3 unless every query is ok, and agrees.")
@click.option("--bare", is_flag=True, help="Print only the predictions, for $(...) in scripts.")
@click.option("--interval", is_flag=True, help="Print the intervals also with --bare.")
@study_options
@surface_options
def predict(
    runs: str,
    query: tuple[str, ...],
    queries: str | None,
    level: float,
    status: bool,
    strict: bool,
    bare: bool,
    interval: bool,
    typed: StudySpec,
    options: Options,
) -> None:
    """Predict the responses at settings of your own, or check a confirmation run.

    Prints a row for each query: its columns, then Y_pred and the intervals for each response Y. If
    a query has a measured Y too, Y_agrees says whether that lies in the interval for one run.
    """
    if bool(query) == (queries is not None):
        raise click.UsageError('Give either --query "1 2 3" or --queries FILE.')
    from gmbl.data.queries import from_file, from_texts
    from gresp.predictions import query_schema

    study = open_study(runs, typed, options, needs_goal=False)
    problem = study.problem
    schema, needed = query_schema(problem)
    encoding, decimal = problem.spec.encoding or "utf-8", problem.table.dialect.decimal
    printer, all_ok, has_bad_lines = output.RowPrinter(), True, False
    batches = (
        from_texts(query, schema, needed)
        if queries is None
        else from_file(queries, schema, needed, encoding, decimal)
    )
    for batch in batches:
        found = study.predict_encoded(batch.x, level)
        output.notices([*batch.notices, *found.notices])
        if batch.fault:
            output.error(batch.fault)
            has_bad_lines = True
        answers = {
            name: column.tolist() + [None] * batch.blanks
            for name, column in found.items()
            if name.endswith("_pred") or interval or not bare
        }
        statuses = found.status.tolist() + ["missing"] * batch.blanks
        verdicts = [cell for name in found if name.endswith("_agrees") for cell in found[name]]
        all_ok &= set(statuses) <= {"ok"} and "no" not in verdicts
        if status:
            answers["gresp_" * ("status" in map(str.casefold, batch.names)) + "status"] = statuses
        if bare:
            printer.print_bare(list(answers.values()))
        else:
            columns = _echoed(batch, skip_empty=bool(query)) | answers
            printer.print_columns(list(columns), list(columns.values()))
    if has_bad_lines or (strict and not all_ok):
        raise click.exceptions.Exit(1 if has_bad_lines else NOT_ALL_OK)


def _echoed(batch: Batch, skip_empty: bool) -> dict[str, list[Cell]]:
    return {
        name: cells + [None] * batch.blanks
        for name, cells in zip(batch.names, batch.columns, strict=True)
        if not skip_empty or any(cell is not None for cell in cells)
    }
