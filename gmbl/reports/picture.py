"""A chart as a result: text for a terminal, a drawing in a notebook, or a file."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from shutil import get_terminal_size
from typing import TYPE_CHECKING

from gmbl.files import FilePath
from gmbl.plot.chart import Chart
from gmbl.reports.sections import Result, Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Picture(Result):
    chart: Chart
    notices: Sequence[str] = ()

    def __repr__(self) -> str:
        return f"<Picture {self.chart.title}>"

    def sections(self) -> Sequence[Section]:
        return [Section("", [self.chart])]

    def text_lines(self, width: int | None = None, bold: Callable[[str], str] = str) -> list[str]:
        """In colour only for a terminal, which has a `width`."""
        from gmbl.plot.terminal import chart_lines

        lines = chart_lines(self.chart, width or get_terminal_size().columns)
        return lines if width else [re.sub(r"\x1b\[[\d;]*m", "", line) for line in lines]

    def draw(self, path: FilePath | None = None) -> "Figure":
        """A matplotlib figure, which is also written to `path`: a .png, .svg or .pdf."""
        from gmbl.plot.figure import draw

        return draw(self.chart, path)
