"""Everything a command prints. Results go to standard output, and remarks to standard error.

Tables for people are aligned plain text, in which no number is cut short. Progress bars appear on a
terminal only, and only after a moment.
"""

from __future__ import annotations

import errno
import math
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import TYPE_CHECKING, Any

import click

from gmbl.data.text import Cell, plain
from gmbl.report import Advance, Reporter

if TYPE_CHECKING:
    from rich.live import Live
    from rich.table import Table

    from gmbl.plot.chart import Chart
    from gmbl.plot.page import Page, Section

PATIENCE = 0.5  # seconds before bars appear; shorter work never imports rich
_GAP = "  "
_NUMBER = re.compile(r"([-+]?\d+)((?:\.\d*)?(?:[eE][-+]?\d+)?%?)")
LONGEST_LINE = 100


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
    said = click.get_current_context().meta.setdefault("notices", {})
    for text in texts:
        if text not in said:
            said[text] = None
            echo(f"{click.style('note:', 'yellow')} {plain(text)}", err=True)


def notices_said() -> list[str]:
    """This command's notices so far, in their order."""
    return list(click.get_current_context().meta.get("notices", ()))


def error(text: str, tool: str | None = None) -> None:
    tool = tool or click.get_current_context().find_root().command.name
    lines = "\n".join(map(plain, text.split("\n")))
    echo(f"{click.style(f'{tool}: error:', 'red', bold=True)} {lines}", err=True)


def say(text: str = "", *, bold: bool = False, wrap: bool = True) -> None:
    """A paragraph of a report: one line in a pipe, and wrapped at its indent on a terminal."""
    text = plain(text)
    if wrap and (width := _terminal_width()):
        from textwrap import fill

        margin = " " * (len(text) - len(text.lstrip()))
        text = fill(
            text,
            min(width, LONGEST_LINE),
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


def show_table(
    names: Sequence[str], rows: Iterable[Sequence[Cell]], digits: int = 6, width: int | None = None
) -> None:
    """A table inside a report: aligned, also in a pipe, where it keeps to `width` if given."""
    width = _terminal_width() or width
    lines = table_lines(names, rows, width and width - 2, digits)
    echo("\n".join(line and "  " + line for line in lines))


def show_section(section: Section, width: int | None = LONGEST_LINE) -> None:
    """The paragraphs and tables of a page's section. In a pipe, tables are folded at `width`."""
    from gmbl.plot.page import Table

    heading(section.title)
    for block in section.blocks:
        if isinstance(block, Table):
            show_table(block.names, block.rows, width=width)
        elif isinstance(block, str):
            say(block and f"  {block}")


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
        from gmbl.data.write import format_columns, format_header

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
        from gmbl.data.write import format_cell

        rows = zip(*columns, strict=True)
        _write("".join(",".join(map(format_cell, row)) + "\n" for row in rows))


def _write(text: str) -> None:
    with printing():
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


def show_chart(chart: Chart, out: str | None) -> None:
    if out is None:
        from shutil import get_terminal_size

        from gmbl.plot.terminal import chart_lines

        echo("\n".join(chart_lines(chart, get_terminal_size().columns)))
    else:
        from gmbl.plot.figure import draw

        draw(chart, out)
        info(f"Wrote {out}.")


def save_page(page: Page, out: str) -> None:
    from gmbl.plot.page import write_page

    write_page(page, out)
    info(f"Wrote {out}. Open it in a browser.")


def format_number(value: float, digits: int = 6) -> str:
    """`digits` significant digits, and more where a large number needs them before its point."""
    if isinstance(value, Integral):
        return str(value)
    if math.isnan(value):
        return ""
    if 10.0**digits - 0.5 <= abs(value) < 1e15:
        return f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"  # adding 0.0 drops the sign of -0.0


def table_lines(
    names: Sequence[str], rows: Iterable[Sequence[Cell]], width: int | None = None, digits: int = 6
) -> list[str]:
    """A bold header and the rows. Columns beyond `width` go on in another block below."""
    texts = [[_text(cell, digits) for cell in row] for row in rows]
    columns = [_aligned(plain(name), [row[i] for row in texts]) for i, name in enumerate(names)]
    lines: list[str] = []
    for block in _blocks(columns, width or math.inf):
        # A later block leaves out the rows that it has nothing for.
        head, *body = zip(*block, strict=True)
        body = [row for row in body if not lines or "".join(row[1:]).strip()]
        lines += ["", click.style(_GAP.join(head).rstrip(), bold=True)]
        lines += [_GAP.join(row).rstrip() for row in body]
    return lines[1:]


def _text(cell: Cell, digits: int) -> str:
    if cell is None:
        return ""
    return plain(cell) if isinstance(cell, str) else format_number(cell, digits)


def _aligned(name: str, cells: list[str]) -> list[str]:
    """The name and the cells at one width: text to the left, numbers at their decimal points."""
    matches = [_NUMBER.fullmatch(cell) for cell in cells]
    numeric = all(match or not cell for match, cell in zip(matches, cells, strict=True))
    if numeric:
        tails = [len(match[2]) if match else 0 for match in matches]
        longest = max(tails, default=0)
        cells = [cell + " " * (longest - tail) for cell, tail in zip(cells, tails, strict=True)]
    cells = [name, *cells]
    width = max(map(_width, cells))
    pads = (" " * (width - _width(cell)) for cell in cells)
    return [pad + cell if numeric else cell + pad for pad, cell in zip(pads, cells, strict=True)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _blocks(columns: list[list[str]], width: float) -> list[list[list[str]]]:
    """Each block starts with the first column, by which the reader knows the rows."""
    first, *others = columns
    blocks = [[first]]
    for column in others:
        needed = _width(_GAP.join(cells[0] for cells in (*blocks[-1], column)))
        if needed > width and len(blocks[-1]) > 1:
            blocks.append([first])
        blocks[-1].append(column)
    return blocks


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
