"""gresp regions"""

from typing import Any

import click

import gresp
from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import (
    Count,
    InputFile,
    Number,
    encoding_option,
    json_option,
    seed_option,
    sheet_option,
)
from gresp.cli.options import clashes_as_usage


@command
@click.argument("data", type=InputFile())
@click.option(
    "--target",
    metavar="Y[=LEVEL]",
    help="Find where this column is high, or where it often has this level.",
)
@click.option("--low", is_flag=True, help="Find where the target is low instead.")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave out a column. Repeats.")
@click.option(
    "--count",
    type=Count(1, 100),
    metavar="N",
    help="Fit this many boxes (default: as many as clearly help, up to 8).",
)
@click.option(
    "--pad",
    type=Number(0, min_open=True),
    default=1.0,
    metavar="FACTOR",
    help="Multiply the boxes' widths (default 1).",
)
@encoding_option
@sheet_option
@seed_option
@json_option
def regions(as_json: bool, **wishes: Any) -> None:
    """Find boxes where rows are dense, or where a column is high.

    A box is a range in each numeric column. DATA is any datafile; no study is read.

    \b
      gresp regions data.csv
      gresp regions data.csv --target yield
    """
    with clashes_as_usage():
        found = gresp.find_regions(**wishes)
    output.info(found.summary)
    output.show(found, as_json)
