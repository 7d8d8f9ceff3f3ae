"""gresp predict"""

import click

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import InputFile, Number
from gresp.cli.options import OpenStudy, runs_argument, study_options, surface_options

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
    open_study: OpenStudy,
    query: tuple[str, ...],
    queries: str | None,
    level: float,
    status: bool,
    strict: bool,
    bare: bool,
    interval: bool,
) -> None:
    """Predict the responses at settings of your own, or check a confirmation run.

    Prints a row for each query: its columns, then Y_pred and the intervals for each response Y. If
    a query has a measured Y too, Y_agrees says whether that lies in the interval for one run.
    With bounds on responses, reliability is the chance that one run meets them all.
    """
    if bool(query) == (queries is not None):
        raise click.UsageError('Give either --query "1 2 3" or --queries FILE.')
    printer, all_ok, has_bad_lines = output.RowPrinter(), True, False
    for found in open_study().predict_batches(queries or query, level):
        output.notices(found.notices)
        if found.fault:
            output.error(found.fault)
            has_bad_lines = True
        all_ok &= found.all_ok
        names, columns = found.table(status, bare, intervals=interval or not bare)
        if bare:
            printer.print_bare(columns)
        else:
            printer.print_columns(names, columns)
    if has_bad_lines or (strict and not all_ok):
        raise click.exceptions.Exit(1 if has_bad_lines else NOT_ALL_OK)
