"""Runs as rows in the columns of their file."""

from collections.abc import Iterable

from gmbl.cli.shell.output import RowPrinter
from gresp.runs.problem import Cells, Problem


def print_runs(problem: Problem, runs: Iterable[Cells], printer: RowPrinter | None = None) -> None:
    names = problem.table.names
    (printer or RowPrinter()).print(names, [list(map(cells.get, names)) for cells in runs])
