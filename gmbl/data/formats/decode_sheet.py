"""Decodes a workbook's sheet, as a program of its own that `workbook` runs.

calamine holds a sheet as one rectangle, so a few kilobytes with a stray cell far away can ask for
gigabytes, and if it cannot have them it aborts. Here that ends only this process.

Standard input has the pickled arguments of `decode`. Standard output gets pickles: a message if
the workbook cannot be read; or else the sheet's name, the visible sheets' names and the place of
the first column that is used, and then lists of rows.
"""

import os
import pickle
import sys
import threading
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import psutil
import python_calamine as calamine

_CELLS_AT_A_TIME = 50_000


def decode(path: str, wanted: str | None, usual: str | None) -> Iterator[Any]:
    with open(path, "rb") as file:  # So that the content gives the format, and not the name.
        book = calamine.CalamineWorkbook.from_filelike(file)
    sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    shown = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
    name = _find(wanted or usual, [s.name for s in sheets], shown)
    if not (name or shown) or (wanted and not name):
        yield None, shown, 0
        return
    has_merges = not path.lower().endswith(".ods")
    sheet = None
    for candidate in [name] if name else shown:
        other = book.get_sheet_by_name(candidate, load_merged_cells=has_merges)
        # A cover or a page of notes has a single column.
        if sheet is None or min(other.width, other.height, 2) > min(sheet.width, sheet.height):
            sheet = other
        if min(sheet.width, sheet.height) > 1:
            break
    assert sheet is not None
    yield sheet.name, shown, sheet.start[1] if sheet.start else 0
    rows = _filled_down(sheet, sheet.merged_cell_ranges if has_merges else [])
    while block := list(islice(rows, 1 + _CELLS_AT_A_TIME // max(sheet.width, 1))):
        yield block


def _find(key: str | None, names: list[str], shown: list[str]) -> str | None:
    """By name, whatever its case, or else by number from 1."""
    known = {str(number): name for number, name in enumerate(shown, 1)}
    known |= {name.strip().casefold(): name for name in names}
    return key and known.get(key.strip().casefold())


def _filled_down(sheet: Any, merged: list[Any]) -> Iterator[list[Any]]:
    """The rows from the sheet's first. A cell that is merged over several rows is in each."""
    if sheet.start is None:
        return
    starts: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, _) in merged:
        if bottom > top and 0 <= left - sheet.start[1] < sheet.width:
            starts.setdefault(top, []).append((left - sheet.start[1], bottom))
    spanning: list[tuple[int, int, Any]] = []
    for number, row in enumerate(sheet.iter_rows()):
        spanning = [span for span in spanning if span[1] >= number]
        for column, _, cell in spanning:
            row[column] = cell
        spanning += [(column, bottom, row[column]) for column, bottom in starts.get(number, ())]
        yield row


def _watch_memory(limit: int) -> None:
    while psutil.Process().memory_info().rss < limit:
        time.sleep(0.005)
    os._exit(1)


def main() -> None:
    limit, *arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_watch_memory, args=[limit], daemon=True).start()
    try:
        for message in decode(*arguments):
            pickle.dump(message, sys.stdout.buffer)
    except MemoryError:
        sys.exit(1)
    except BaseException as error:  # A panic in calamine is no Exception.
        if "limit exceeded" in str(error):
            sys.exit(1)
        pickle.dump(str(error) or type(error).__name__, sys.stdout.buffer)


if __name__ == "__main__":
    main()
