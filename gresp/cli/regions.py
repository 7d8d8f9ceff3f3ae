"""gresp regions"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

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

if TYPE_CHECKING:
    from gmbl.data.schema import Input
    from gmbl.data.text import Cell
    from gresp.boxes import Points, Region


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
def regions(
    data: str,
    target: str | None,
    low: bool,
    ignore: tuple[str, ...],
    count: int | None,
    pad: float,
    encoding: str,
    sheet: str | None,
    seed: int,
    as_json: bool,
) -> None:
    """Find boxes where rows are dense, or where a column is high.

    A box is a range in each numeric column. DATA is any datafile; no study is read.

    \b
      gresp regions data.csv
      gresp regions data.csv --target yield
    """
    if low and target is None:
        raise click.UsageError("--low needs a --target.")
    from gmbl.data.read import read_table
    from gresp.boxes import caveats, find_regions, read_points

    points = read_points(read_table(data, encoding, sheet), target, ignore)
    output.info(points.summary)
    output.notices(points.notices)
    found = find_regions(points, low, count, pad, seed)
    if as_json:
        output.print_json(_summary(points, found))
    else:
        _print_regions(points, found)
    output.notices(caveats(points, found))


def _summary(points: Points, found: list[Region]) -> dict[str, object]:
    regions = [
        {
            "rows": region.rows,
            "mean": region.mean,
            "bounds": {
                column.name: {"low": _cell(column, low), "high": _cell(column, high)}
                for column, low, high in zip(points.columns, region.low, region.high, strict=True)
            },
        }
        for region in found
    ]
    mean = None if points.y is None else points.y.mean()
    return {"rows": len(points.x), "target": points.target, "mean": mean, "regions": regions}


def _print_regions(points: Points, found: list[Region]) -> None:
    means = [f"mean_{points.target}"] if points.target else []
    edges = [f"{column.name}_{edge}" for column in points.columns for edge in ("from", "to")]
    rows: list[list[Cell]] = []
    for number, region in enumerate(found, 1):
        rows.append([number, region.rows, *[region.mean for _ in means]])
        for column, low, high in zip(points.columns, region.low, region.high, strict=True):
            rows[-1] += [_cell(column, low), _cell(column, high)]
    output.print_rows(["region", "rows", *means, *edges], rows)


def _cell(column: Input, value: float) -> Cell:
    from gmbl.data.cells import format_date

    return format_date(value) if column.kind == "date" else float(value)
