"""Progress bars for the library's long work: on a terminal only, and only after a moment."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from gmbl.cli.shell.output import echo
from gmbl.data.text import plain
from gmbl.report import Advance, Reporter

if TYPE_CHECKING:
    from rich.live import Live
    from rich.table import Table

PATIENCE = 0.5  # seconds before bars appear; shorter work never imports rich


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
