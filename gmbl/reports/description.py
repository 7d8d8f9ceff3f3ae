"""How a datafile is read, column by column, also where another command would refuse it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gmbl.data.cells import format_date
from gmbl.data.coding import column_faults
from gmbl.data.dataset import Dataset, Keys, as_keys
from gmbl.data.read import read_table, with_rows
from gmbl.data.roles import Key, choose_roles
from gmbl.data.summary import ColumnSummary
from gmbl.data.table import Column, Stored
from gmbl.data.text import Cell, count, listed
from gmbl.errors import GmblError
from gmbl.files import FilePath
from gmbl.reports.sections import TableResult
from gmbl.serial import Json, fields_to_json, saved_as

_NAMES = ("name", "role", "kind", "low", "high", "mean", "spread", "missing", "note")


@dataclass(frozen=True)
class Description(TableResult):
    rows: int  # that are complete
    columns: list[ColumnSummary]
    summary: list[str] = field(metadata=saved_as(None))  # how the file was read, in a line or two
    notices: list[str] = field(metadata=saved_as(None))
    faults: list[GmblError] = field(metadata=saved_as(None))  # of columns that cannot be read

    def to_json(self) -> Json:
        return fields_to_json(self)

    def table(self) -> tuple[Sequence[str], Sequence[Sequence[Cell]]]:
        return _NAMES, list(zip(*map(_with_dates, self.columns), strict=True))

    def exact_table(self) -> tuple[Sequence[str], Sequence[Sequence[Cell]]]:
        """In CSV a column holds one kind of value, so there dates stay seconds."""
        return _NAMES, list(zip(*map(_row, self.columns), strict=True))


def describe(
    path: FilePath,
    *,
    format: str | None = None,
    target: Keys = (),
    ignore: Keys = (),
    categorical: Keys = (),
    classify: bool = False,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    group: Key | None = None,
    weight: Key | None = None,
) -> Description:
    """Each column's role, kind and figures. The arguments are those of `Dataset.load`.

    A column that `Dataset.load` would refuse is described by its first bad cell.
    """
    table = with_rows(read_table(path, encoding, sheet))
    keys = as_keys(target), as_keys(ignore), as_keys(categorical)
    roles = choose_roles(table, format, *keys, group, weight)
    faults, kinds = column_faults(table, roles, classify), [each.kind for each in table.columns]
    for position in faults:
        column = table.columns[position]
        ones = Stored(np.where(column.missing(), np.nan, 1.0))  # so that the others can be read
        table.columns[position] = Column(column.name, column.number, ones, column.origin)

    complete = Dataset.from_table(table, roles, classify)
    every = complete.with_gaps()
    dataset = complete if complete.x.size else every
    summary = [dataset.summary()]
    if every.x.shape != dataset.x.shape:
        size = f"{count(len(every), 'row')} and {count(every.x.shape[1], 'input')}"
        summary.append(
            f"A gmstring needs complete rows. The default search keeps gaps, and has {size}."
        )
    columns = dataset.describe()
    no_figures: dict[str, Any] = dict.fromkeys(["low", "high", "mean", "spread"])
    for at, fault in faults.items():
        columns[at] = columns[at]._replace(kind=kinds[at], note=fault.brief, **no_figures)
    return Description(len(dataset), columns, summary, dataset.notices, list(faults.values()))


def _row(column: ColumnSummary) -> list[Cell]:
    column = column._replace(note=column.note or listed(column.levels, most=3))
    return [getattr(column, name) for name in _NAMES]


def _with_dates(column: ColumnSummary) -> list[Cell]:
    row = _row(column)
    if column.kind == "date":
        moments = column.low, column.high, column.mean
        row[3:6] = [None if moment is None else format_date(round(moment)) for moment in moments]
        row[6] = column.spread and f"{column.spread / 86_400:.4g} days"
    return row
