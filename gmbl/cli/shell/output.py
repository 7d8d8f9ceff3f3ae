"""Everything a command prints. Results go to standard output, and remarks to standard error."""

import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click

from gmbl.cli.shell.table import Cell, table_lines
from gmbl.data.text import plain

_LONGEST_LINE = 100


def on_terminal() -> bool:
    return sys.stdout.isatty()


def _terminal_width() -> int | None:
    if not on_terminal():
        return None
    from shutil import get_terminal_size

    return get_terminal_size().columns


def echo(text: str, err: bool = False) -> None:
    # Left to itself click finds the real stream, and would write across a progress bar.
    click.echo(text, sys.stderr if err else sys.stdout)


def info(text: str) -> None:
    """A remark that `--quiet` drops, such as how the data were read."""
    if not click.get_current_context().meta["quiet"]:
        echo(click.style(plain(text), dim=True), err=True)


def notices(texts: Iterable[str]) -> None:
    """Remarks that bear on the result, which `--quiet` keeps. Each is said once."""
    said = click.get_current_context().meta.setdefault("notices", set())
    for text in texts:
        if text not in said:
            said.add(text)
            echo(f"{click.style('note:', 'yellow')} {plain(text)}", err=True)


def say(text: str = "", *, bold: bool = False, wrap: bool = True) -> None:
    """A paragraph of a report: one line in a pipe, and wrapped at its indent on a terminal."""
    text = plain(text)
    if wrap and (width := _terminal_width()):
        from textwrap import fill

        margin = " " * (len(text) - len(text.lstrip()))
        text = fill(
            text,
            min(width, _LONGEST_LINE),
            subsequent_indent=margin,
            break_long_words=False,
            break_on_hyphens=False,
        )
    echo(click.style(text, bold=True) if bold else text)


def heading(text: str) -> None:
    """Start a section of a report, after a blank line unless it is the first."""
    meta = click.get_current_context().meta
    if meta.get("headed"):
        say()
    meta["headed"] = True
    say(text, bold=True)


def show_table(names: Sequence[str], rows: Iterable[Sequence[Cell]], digits: int = 6) -> None:
    """A table inside a report: aligned, also in a pipe."""
    width = _terminal_width()
    lines = table_lines(names, rows, width and width - 2, digits)
    echo("\n".join(line and "  " + line for line in lines))


def print_rows(names: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Rows as the result: a table on a terminal, CSV with full precision in a pipe."""
    RowPrinter().print(names, rows)


class RowPrinter:
    """Like `print_rows`, for rows that come in batches. Each batch is flushed."""

    def __init__(self) -> None:
        self._header: str | None = None

    def print(self, names: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
        self.print_columns(names, list(zip(*rows, strict=True)))

    def print_columns(self, names: Sequence[str], columns: Sequence[Sequence[Cell]]) -> None:
        from gmbl.data.writer import format_columns, format_header

        if on_terminal():
            header, *body = table_lines(names, zip(*columns, strict=True), _terminal_width())
            # A table gets a new header when its columns have moved or are folded.
            repeated = header == self._header and "" not in body
            echo("\n".join(body if repeated else [header, *body]))
        else:
            header = format_header(names)
            _write(("" if self._header else header) + format_columns(columns))
        self._header = header

    def print_bare(self, columns: Sequence[Sequence[Cell]]) -> None:
        """CSV with no header, on a terminal too. A lone missing value is an empty line."""
        from gmbl.data.writer import format_cell

        rows = zip(*columns, strict=True)
        _write("".join(",".join(map(format_cell, row)) + "\n" for row in rows))


def _write(text: str) -> None:
    sys.stdout.write(text)
    sys.stdout.flush()


def print_json(value: object) -> None:
    """Strict JSON: numpy values become Python's, and NaN and infinity become null."""
    import json

    echo(json.dumps(_strict(value), indent=2, allow_nan=False))


def _strict(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
