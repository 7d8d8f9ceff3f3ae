"""From the name of a file to its table."""

import os
from importlib import import_module

from gmbl.data.formats import Request, is_bundle
from gmbl.data.formats.delimited import Reader
from gmbl.data.formats.records import open_lines
from gmbl.data.table import Table
from gmbl.errors import GmblError
from gmbl.files import FilePath

# The module of gmbl.data.formats for each ending. Any other file is text with a row a line.
FORMATS = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "workbook"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".arff", ".arff.gz"], "arff"),
}


def format_of(path: FilePath) -> str | None:
    """A folder can only hold the parts of a Parquet table."""
    name = os.fspath(path).lower()
    if os.path.isdir(path):
        return "parquet"
    return next((module for ending, module in FORMATS.items() if name.endswith(ending)), None)


def read_table(
    path: FilePath,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    usual_sheet: str | None = None,
) -> Table:
    """Read a datafile, or standard input for `-`. A header alone is a table of no rows."""
    request = Request(path, encoding, sheet, usual_sheet)
    if (table := read_other_format(request)) is None:
        with open_lines(path, encoding) as lines:
            table = Reader(lines).whole()
    if not table.columns:
        raise GmblError(f"{table.source} is empty. A datafile has one row of values a line.")
    return table


def with_rows(table: Table) -> Table:
    if len(table) == 0:
        raise GmblError(f"{table.source} has a header but no rows. Add a row of values a line.")
    return table


def read_other_format(request: Request) -> Table | None:
    """None if the file is text with a row a line."""
    module = "bundle" if is_bundle(request.path) else format_of(request.path)
    if request.sheet is not None and module != "workbook":
        raise GmblError(f"{request.name} is no workbook, so it has no sheets. Drop --sheet.")
    return import_module(f"gmbl.data.formats.{module}").read(request) if module else None
