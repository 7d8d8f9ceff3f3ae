"""Everything a command prints. Results go to standard output, and remarks to standard error.

Progress bars appear on a terminal only, and only after a moment.
"""

from __future__ import annotations

import errno
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from gmbl.data.text import Cell, plain
from gmbl.report import Advance, Reporter
from gmbl.reports.text import table_lines, wrapped
from gmbl.serial import to_json

if TYPE_CHECKING:
    from rich.live import Live
    from rich.table import Table

    from gmbl.reports.page import Page
    from gmbl.reports.picture import Picture
    from gmbl.reports.sections import Result

PATIENCE = 0.5  # seconds before bars appear; shorter work never imports rich


def on_terminal() -> bool:
    return sys.stdout.isatty()


def _terminal_width() -> int | None:
    if not on_terminal():
        return None
    from shutil import get_terminal_size

    return get_terminal_size().columns


@contextmanager
def printing() -> Iterator[None]:
    """Around a write to a standard stream. Windows reports a closed pipe as an invalid argument."""
    try:
        yield
    except OSError as failure:
        if failure.errno == errno.EINVAL and failure.filename is None:
            raise BrokenPipeError from failure
        raise


def echo(text: str, err: bool = False, nl: bool = True) -> None:
    # Left to itself click finds the real stream, and would write across a progress bar.
    with printing():
        click.echo(text, sys.stderr if err else sys.stdout, nl)


def info(text: str) -> None:
    """A remark that `--quiet` drops, such as how the data were read."""
    if not click.get_current_context().meta["quiet"]:
        echo(click.style(plain(text), dim=True), err=True)


def notices(texts: Iterable[str]) -> None:
    """Remarks that bear on the result, which `--quiet` keeps. Each is said once."""
    for text in texts:
        if text not in (said := click.get_current_context().meta.setdefault("notices", {})):
            said[text] = None
            echo(f"{click.style('note:', 'yellow')} {plain(text)}", err=True)


def error(text: str, tool: str | None = None) -> None:
    tool = tool or click.get_current_context().find_root().command.name
    lines = "\n".join(map(plain, text.split("\n")))
    echo(f"{click.style(f'{tool}: error:', 'red', bold=True)} {lines}", err=True)


def say(text: str = "") -> None:
    """A paragraph: one line in a pipe, and wrapped on a terminal."""
    echo("\n".join(wrapped(text, _terminal_width())))


def _bold(text: str) -> str:
    return click.style(text, bold=True)


def show(result: Result, as_json: bool = False) -> None:
    """Print a result's notices, and then the result."""
    from gmbl.reports.sections import TableResult

    notices(result.notices)
    if as_json:
        print_json(result)
    elif isinstance(result, TableResult):
        RowPrinter().print_columns(*(result.table() if on_terminal() else result.exact_table()))
    else:
        echo("\n".join(result.text_lines(_terminal_width(), _bold)))


class RowPrinter:
    """A table on a terminal, and CSV with full precision in a pipe. Each batch is flushed."""

    def __init__(self) -> None:
        self._header: str | None = None
        self._on_terminal = on_terminal()

    def print_columns(self, names: Sequence[str], columns: Sequence[Sequence[Cell]]) -> None:
        if self._on_terminal:
            header, *body = table_lines(
                names, zip(*columns, strict=True), _terminal_width(), bold=_bold
            )
            # A table gets a new header when its columns have moved or are folded.
            repeated = header == self._header and "" not in body
            echo("\n".join(body if repeated else [header, *body]))
        else:
            from gmbl.data.write import format_columns, format_header

            header = self._header or format_header(names)
            _write(("" if self._header else header) + format_columns(columns))
        self._header = header

    def print_bare(self, columns: Sequence[Sequence[Cell]]) -> None:
        """CSV with no header, on a terminal too. A lone missing value is an empty line."""
        from gmbl.data.write import format_cell

        rows = zip(*columns, strict=True)
        _write("".join(",".join(map(format_cell, row)) + "\n" for row in rows))


def _write(text: str) -> None:
    with printing():
        sys.stdout.write(text)
        sys.stdout.flush()


def print_json(value: object) -> None:
    import json

    echo(json.dumps(to_json(value), indent=2, allow_nan=False))


def show_picture(picture: Picture, out: str | None) -> None:
    if out is None:
        show(picture)
    else:
        notices(picture.notices)
        picture.draw(out)
        info(f"Wrote {out}.")


def save_page(page: Page, out: str) -> None:
    notices(page.notices)
    page.save(out)
    info(f"Wrote {out}. Open it in a browser.")


class _Task:
    def __init__(self, label: str, total: float) -> None:
        self.label = label
        self.total = total  # 0 if it is not known
        self.done = 0.0

    def advance(self, amount: float) -> None:
        self.done += amount


class ShellReporter(Reporter):
    def __init__(self) -> None:
        self._tasks: list[_Task] = []
        self._lock = threading.RLock()
        self._timer: threading.Timer | None = None
        self._live: Live | None = None

    def notice(self, text: str) -> None:
        echo(plain(text), err=True)

    @contextmanager
    def task(self, label: str, total: float) -> Iterator[Advance]:
        task = _Task(plain(label), total)
        self._add(task)
        try:
            yield task.advance
        finally:
            self._remove(task)

    def _add(self, task: _Task) -> None:
        with self._lock:
            self._tasks.append(task)
            if self._timer is None and sys.stderr.isatty():
                self._timer = threading.Timer(PATIENCE, self._show)
                self._timer.daemon = True
                self._timer.start()

    def _remove(self, task: _Task) -> None:
        with self._lock:
            self._tasks.remove(task)
            if self._tasks or self._timer is None:
                return
            self._timer.cancel()
            if self._live:
                self._live.stop()
            self._timer = self._live = None

    def _show(self) -> None:
        from rich.console import Console
        from rich.live import Live

        with self._lock:
            if self._timer is not threading.current_thread():  # the work ended meanwhile
                return
            self._live = Live(
                get_renderable=self._bars,
                console=Console(stderr=True, soft_wrap=True),
                transient=True,
                redirect_stdout=sys.stdout.isatty(),  # piped results must stay in the pipe
            )
            self._live.start(refresh=True)

    def _bars(self) -> Table:
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        bars = Table.grid(padding=(0, 1))
        for task in list(self._tasks):
            share = min(task.done / task.total, 1.0) if task.total else 0.0
            figure = f"{share:4.0%}" if task.total else f"{task.done:,.0f}"
            bar = ProgressBar(1.0, share, width=30, pulse=not task.total)
            bars.add_row(Text(task.label), bar, figure)
        return bars
