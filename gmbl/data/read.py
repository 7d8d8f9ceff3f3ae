"""From the name of a file to its table."""

from gmbl.data.formats.delimited import Reader
from gmbl.data.formats.records import open_lines
from gmbl.data.table import Table
from gmbl.errors import GmblError
from gmbl.files import FilePath


def read_table(source: FilePath, encoding: str = "utf-8") -> Table:
    """Read a datafile, or standard input for `-`. A header alone is a table of no rows."""
    with open_lines(source, encoding) as lines:
        table = Reader(lines).whole()
    if not table.columns:
        raise GmblError(f"{table.source} is empty. A datafile has one row of values a line.")
    return table
