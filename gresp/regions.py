"""`find_regions`: boxes in any table where the rows are dense, or a column is high."""

import os
from collections.abc import Sequence

from gmbl.data.read import read_table
from gmbl.errors import GmblError
from gmbl.files import FilePath
from gresp.analysis.boxes import find_boxes, read_points
from gresp.reports.regions import RegionList
from gresp.spec.arguments import Clash, require_count
from gresp.spec.tables import Rows, table_of


def find_regions(
    data: FilePath | Rows,
    target: str | None = None,
    *,
    low: bool = False,
    ignore: str | Sequence[str] = (),
    count: int | None = None,
    pad: float = 1.0,
    encoding: str = "utf-8",
    sheet: str | None = None,
    seed: int = 0,
) -> RegionList:
    """The boxes of `gresp regions`, each a range in every numeric column.

    Args:
        data: A datafile, or rows: a list of dicts, a dict of columns, or a frame.
        target: Find where this column is high, or for "Y=LEVEL" where it often has that level.
            Without one, find where the rows are dense.
        low: Find where the target is low instead.
        ignore: Columns to leave out.
        count: How many boxes to fit. By default as many as clearly help, up to 8.
        pad: Multiplies the boxes' widths.
        encoding: That of the datafile.
        sheet: That of a workbook. By default the first with a table.
        seed: Of all random choices.
    """
    if low and target is None:
        raise Clash("--low needs a --target.")
    if count is not None:
        require_count("count", count)
    if not pad > 0:
        raise GmblError(f"pad must be above 0, and not {pad!r}.")
    is_file = isinstance(data, str | os.PathLike)
    table = read_table(data, encoding, sheet) if is_file else table_of(data, "the rows")
    points = read_points(table, target, [ignore] if isinstance(ignore, str) else ignore)
    return RegionList(points, find_boxes(points, low, count, pad, seed))
