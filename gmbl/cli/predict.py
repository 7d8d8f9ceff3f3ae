from typing import Any

import click

from gmbl.cli.asking import load_with_queries
from gmbl.cli.options import data_options, model_options, query_options, threshold_option
from gmbl.cli.printing import Answers
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import Number, scheduler_option

NOT_ALL_OK = 3


@command
@query_options
@click.option(
    "--interval",
    is_flag=True,
    help="Add intervals for a new observation and for the mean, and the local noise.",
)
@click.option(
    "--level",
    type=Number(0, 1, min_open=True, max_open=True),
    metavar="P",
    help="The share of cases that intervals cover (default 0.95). Implies --interval.",
)
@click.option("--gradient", is_flag=True, help="Add the slope dY/dX for each numeric input X.")
@click.option(
    "--why",
    is_flag=True,
    help="Add Y_base and a Y_by_INPUT for each input, which add up to the prediction.",
)
@threshold_option
@click.option("--status", is_flag=True, help="Add a column: ok, missing, outside or unseen.")
@click.option("--strict", is_flag=True, help="Exit with 3 unless every query's status is ok.")
@click.option("--bare", is_flag=True, help="Print no header and no queries, for $(...) in scripts.")
@model_options
@data_options
@scheduler_option
def predict(
    interval: bool,
    level: float | None,
    gradient: bool,
    why: bool,
    status: bool,
    strict: bool,
    bare: bool,
    **options: Any,
) -> None:
    """Predict the outputs for new inputs.

    Prints a row for each query: its columns, then Y_pred for each output Y, and for classes the
    probability p_CLASS of each.

    \b
      gmbl predict model.gmbl --queries new.csv --interval
      gmbl predict model.gmbl --query "temp=20 color=red" --why
      gmbl predict data.csv --model model.json --queries new.csv
      gmbl predict data.csv --gmstring 'L40:{9}' --query "1.5 20 red" --bare
    """
    model, batches = load_with_queries(options)
    answers, interval = Answers(bare), interval or level is not None
    for batch in batches:
        prediction = model.predict(batch, interval, level or 0.95, gradient, why)
        names, columns = prediction.table(status, bare)
        if batch.blanks:
            columns = [[None] * batch.blanks for _ in columns]
            columns[-1] = ["missing" if status else None] * batch.blanks
        answers.print(batch, prediction, names, columns)
    answers.end()
    if strict and (answers.troubles.keys() - {"new"} or answers.has_blanks):
        raise click.exceptions.Exit(NOT_ALL_OK)
