from collections import Counter
from typing import Any

import click

from gmbl.cli.asking import exit_if_lines_were_bad, free_name, load_with_queries
from gmbl.cli.options import data_options, model_options, query_options
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import RowPrinter, notices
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
    from gmbl.inspection.prediction import query_notices

    printer, troubles, asked = RowPrinter(), Counter[str](), 0
    for batch in batches:
        near = model.neighbors_encoded(batch.x, count)
        troubles += near.troubles
        found = near.rows >= 0
        names, cells = model.dataset.take(near.rows[found]).echo()
        ours = {
            "query": asked + 1 + found.nonzero()[0],
            "line": near.lines[found],
            "distance": near.distances[found],
            "mass": near.masses[found],
        }
        columns = [*(column.tolist() for column in ours.values()), *cells]
        if batch.blanks:
            columns = [[None] * batch.blanks for _ in columns]
            columns[0] = list(range(asked + 1, asked + 1 + batch.blanks))
        printer.print_columns([*(free_name(name, names) for name in ours), *names], columns)
        asked += len(batch) + batch.blanks
    notices(query_notices(troubles))
    exit_if_lines_were_bad()
