"""How the graph commands of both tools show a chart."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from gmbl.cli.shell.output import info
from gmbl.cli.shell.paths import OutputFile

if TYPE_CHECKING:
    from gmbl.plot.chart import Chart


def _drawable(ctx: click.Context, param: click.Parameter, path: str | None) -> str | None:
    if path is not None and not ctx.resilient_parsing:
        from gmbl.plot.figure import check_drawable

        check_drawable(path)
    return path


out_option = click.option(
    "--out",
    type=OutputFile(),
    callback=_drawable,
    help="Draw in this .png, .svg or .pdf file, not in the terminal. Needs matplotlib.",
)


def show_chart(chart: Chart, out: str | None) -> None:
    if out is None:
        from shutil import get_terminal_size

        from gmbl.plot.terminal import chart_lines

        click.echo("\n".join(chart_lines(chart, get_terminal_size().columns)))
    else:
        from gmbl.plot.figure import draw

        draw(chart, out)
        info(f"Wrote {out}.")
