"""Rows as text that our reader, and a spreadsheet, take for the same values."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any

from gmbl.data.cells import reads_two_ways
from gmbl.data.text import CSV, WHITE_SPACE, Cell, Dialect, format_number, guard, tidy
from gmbl.files import FilePath, Guard, is_gzip, replacing


def write_csv(
    path: FilePath, parts: Iterable[tuple[Sequence[str], Iterable[Any]]], guard: Guard
) -> None:
    """Replace a file by a table that comes as names and columns, some rows at a time."""
    with replacing(path, guard) as file, ExitStack() as stack:
        stream: Any = file
        if is_gzip(path):
            import gzip

            # With no name and no time in it, the same rows give the same bytes.
            stream = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        for index, (names, columns) in enumerate(parts):
            stream.write(
                (("" if index else format_header(names)) + format_columns(columns)).encode()
            )


def format_header(names: Iterable[str], dialect: Dialect = CSV) -> str:
    return _line([_quote(guard(tidy(name), is_name=True), dialect) for name in names], dialect)


def format_row(cells: Iterable[Cell], dialect: Dialect = CSV) -> str:
    """One line, with its end. Numbers keep every digit; None and NaN are empty."""
    return _line([format_cell(cell, dialect) for cell in cells], dialect)


def format_columns(columns: Iterable[Any], dialect: Dialect = CSV) -> str:
    """The rows of these lists or arrays, which are of one length."""
    texts = [_format_column(column, dialect) for column in columns]
    return "".join([_line(row, dialect) for row in zip(*texts, strict=True)])


def format_cell(cell: Cell, dialect: Dialect = CSV) -> str:
    if isinstance(cell, str):
        return _quote(guard(tidy(cell)), dialect)
    if cell is None or cell != cell:
        return _quote("", dialect)
    text = str(cell) if type(cell) is int else format_number(cell)
    if (dialect.decimal == ",") != (dialect.separator == ";") and reads_two_ways(text):
        text += "0"  # Three decimals after an unexpected mark could be a thousands group.
    text = text.replace(".", dialect.decimal)
    return f'"{text}"' if dialect.separator in text else text


def _format_column(column: Any, dialect: Dialect) -> list[str]:
    cells = column.tolist() if hasattr(column, "tolist") else column
    if dialect[:2] == CSV[:2]:
        return [
            repr(c).removesuffix(".0") if type(c) is float and c == c else format_cell(c)
            for c in cells
        ]
    return [format_cell(cell, dialect) for cell in cells]


def _quote(text: str, dialect: Dialect) -> str:
    """Any character that could be taken for the separator is quoted, not just this dialect's."""
    needs_quotes = (
        any(mark in text for mark in '",;|')
        or text.startswith(("#", "%", "```"))
        or (dialect.separator == WHITE_SPACE and len(text.split()) != 1)
    )
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text


def _line(texts: Sequence[str], dialect: Dialect) -> str:
    line = dialect.separator.join(texts) + dialect.separator * dialect.padding
    return (line or '""') + dialect.line_end
