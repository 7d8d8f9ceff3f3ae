"""Runs as rows in the columns of their file."""

from collections.abc import Iterable

from gmbl.cli.shell import output
from gresp.runs.problem import Cells, Problem, cell_text


def print_runs(
    problem: Problem, runs: Iterable[Cells], printer: output.RowPrinter | None = None
) -> None:
    if output.on_terminal():  # A table would round numbers, and a rounded setting is another one.
        runs = [{name: cell_text(cell) for name, cell in cells.items()} for cells in runs]
    names = problem.table.names
    (printer or output.RowPrinter()).print(names, [list(map(cells.get, names)) for cells in runs])
