from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gmbl.cli.loading import load_dataset
from gmbl.cli.options import data_options, group_option
from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import json_option
from gmbl.data.text import Cell, listed

if TYPE_CHECKING:
    from gmbl.data.summary import ColumnSummary


@command
@data_options
@group_option
@json_option
def describe(as_json: bool, **options: Any) -> None:
    """Show how a datafile is read.

    Prints a row for each column: its role and kind, its range, mean and spread (the standard
    deviation) over the usable rows, and how many cells are missing. See 'gmbl help datafile'.

    \b
      gmbl describe data.csv --target yield --ignore operator
    """
    dataset = load_dataset(options)
    columns = dataset.describe()
    if as_json:
        output.print_json({"rows": len(dataset), "columns": [c._asdict() for c in columns]})
    else:
        names = ["name", "role", "kind", "low", "high", "mean", "spread", "missing", "note"]
        output.print_rows(names, map(_row, columns))


def _row(column: ColumnSummary) -> list[Cell]:
    from gmbl.data.cells import format_date

    figures: list[Cell] = [column.low, column.high, column.mean, column.spread]
    # In CSV a column holds one kind of value, so there dates stay seconds.
    if column.kind == "date" and output.on_terminal():
        moments = (column.low, column.high, column.mean)
        figures[:3] = [None if moment is None else format_date(round(moment)) for moment in moments]
        figures[3] = column.spread and f"{column.spread / 86_400:.4g} days"
    note = column.note or listed(column.levels, most=3)
    return [column.name, column.role, column.kind, *figures, column.missing, note]
