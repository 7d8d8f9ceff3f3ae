"""Whether a record is a row of its table."""

from gmbl.data.layout import Layout
from gmbl.data.records import Record, could_be_row, filled_length
from gmbl.data.text import count
from gmbl.errors import GmblError


def row_cells(record: Record, layout: Layout, source: str) -> list[str] | None:
    """The record as a row, empty if it holds nothing, or None if it is a comment."""
    cells, width, padding = record.cells, len(layout.names), layout.padding
    if len(cells) == width and cells[-1].strip() and not (record.is_comment or record.is_broken):
        return cells
    filled = filled_length(cells)
    fits = filled <= width <= len(cells) <= width + padding
    if record.is_comment and not (fits and could_be_row(record, layout.notation.separator)):
        return None
    if filled == 0:
        return []
    if fits and not record.is_broken:
        return cells[:width] if padding else cells
    where = f"{source}, line {record.line}"
    if record.is_broken:
        raise GmblError(
            f"{where}: a quote is not closed where its cell ends. Close it, and write a quote "
            'inside a quoted cell as "".'
        )
    remedy = (
        "Add the missing cells, with ? for an unknown value, or start the line with #."
        if len(cells) < width
        else "Remove the extra cells, or put quotes around a cell that holds the separator."
    )
    raise GmblError(
        f"{where}: the row has {count(len(cells), 'cell')}, but the table has "
        f"{count(width, 'column')}. {remedy}"
    )
