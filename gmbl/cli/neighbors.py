from typing import Any

import click

from gmbl.cli.asking import load_with_queries
from gmbl.cli.options import data_options, model_options, query_options
from gmbl.cli.printing import Answers
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import Count


@command
@query_options
@click.option(
    "--count", type=Count(1), default=5, metavar="N", help="Rows for each query (default 5)."
)
@model_options
@data_options
def neighbors(count: int, **options: Any) -> None:
    """Show the rows that are nearest to a query.

    Each row comes with the query's number, its line in DATA, its distance by the model's scales,
    and its mass: how much it counts in the prediction.

    \b
      gmbl neighbors model.gmbl --query "1.5 20 red" --count 3
    """
    model, batches = load_with_queries(options)
    answers = Answers()
    for batch in batches:
        near, first = model.neighbors(batch, count), answers.asked + 1
        names, columns = near.table(first)
        if batch.blanks:
            columns = [[None] * batch.blanks for _ in columns]
            columns[0] = list(range(first, first + batch.blanks))
        answers.print(batch, near, names, columns)
    answers.end()
