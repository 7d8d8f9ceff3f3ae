from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gmbl.cli.loading import Options, announced
from gmbl.cli.options import data_options, group_option
from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import json_option
from gmbl.data.text import Cell, count, listed

if TYPE_CHECKING:
    from gmbl.data.dataset import Dataset
    from gmbl.data.summary import ColumnSummary
    from gmbl.data.table import CellError


@command
@data_options
@group_option
@json_option
def describe(as_json: bool, **options: Any) -> None:
    """Show how a datafile is read.

    Prints a row for each column: its role and kind, its range, mean and spread (the standard
    deviation) over the usable rows, and how many cells are missing. A column that cannot be read is
    shown with its first bad cell, and the exit code is then 1. See 'gmbl help datafile'.

    \b
      gmbl describe data.csv --target yield --ignore operator
    """
    dataset, faults = _read(options)
    columns = dataset.describe()
    for position, (kind, fault) in faults.items():
        figures: dict[str, Any] = dict.fromkeys(["low", "high", "mean", "spread"])
        columns[position] = columns[position]._replace(kind=kind, note=fault.brief, **figures)
    if as_json:
        output.print_json({"rows": len(dataset), "columns": [c._asdict() for c in columns]})
    else:
        names = ["name", "role", "kind", "low", "high", "mean", "spread", "missing", "note"]
        output.print_rows(names, map(_row, columns))
    for _, fault in faults.values():
        raise fault


def _read(options: Options) -> tuple[Dataset, dict[int, tuple[str, CellError]]]:
    """The data, and the kind and first fault of each column that another command would refuse."""
    import numpy as np

    from gmbl.data.coding import column_faults
    from gmbl.data.dataset import Dataset
    from gmbl.data.read import read_table, with_rows
    from gmbl.data.roles import choose_roles
    from gmbl.data.table import Column, Stored

    table = with_rows(read_table(options["data"], options["encoding"], options["sheet"]))
    keys: list[Any] = [
        options.get(name)
        for name in ("format", "target", "ignore", "categorical", "group", "weight")
    ]
    roles = choose_roles(table, *keys)
    faults: dict[int, tuple[str, CellError]] = {}
    for position, fault in column_faults(table, roles, options["classify"]).items():
        column = table.columns[position]
        faults[position] = column.kind, fault
        ones = Stored(np.where(column.missing(), np.nan, 1.0))  # so that the others can be read
        table.columns[position] = Column(column.name, column.number, ones, column.origin)

    complete = Dataset.from_table(table, roles, options["classify"])
    every = complete.with_gaps()
    dataset = announced(complete if complete.x.size else every)
    if every.x.shape != dataset.x.shape:
        size = f"{count(len(every), 'row')} and {count(every.x.shape[1], 'input')}"
        output.info(
            f"A gmstring needs complete rows. The default search keeps gaps, and has {size}."
        )
    return dataset, faults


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
