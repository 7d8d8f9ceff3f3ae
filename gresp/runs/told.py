"""Runs that come from Python, as the cells that their study would write."""

import sys
from collections.abc import Mapping, Sequence

import numpy as np

from gmbl.data.table import Column, Table
from gmbl.data.text import Cell, count, listed
from gmbl.errors import GmblError
from gresp.runs.columns import read_levels
from gresp.runs.incoming import has_failed
from gresp.runs.problem import Cells, Problem
from gresp.runs.results import read_results, result_cell
from gresp.spec.syntax import FAIL, NO_RESULT
from gresp.spec.tables import Rows, table_of


def told_runs(problem: Problem, runs: Rows, results: Rows) -> list[Cells]:
    """`results` may be None, or if there is one response, bare numbers."""
    runs = _as_rows(runs)
    tables = [table_of(runs, "the runs")]
    if results is not None:
        results = _with_failures_named(problem, results)
        tables.append(table_of(_as_rows(_in_order_of(runs, results)), "the results"))
    return _side_by_side(problem, tables)


def rows_table(rows: Rows, what: str) -> Table:
    """One row or several."""
    return table_of(_as_rows(rows), what)


def _with_failures_named(problem: Problem, results: Rows) -> Rows:
    """A bare "fail" may stand in place of a run's results by name."""
    names = problem.responses

    def named(result: Rows) -> Rows:
        if isinstance(result, str) and result.lower() in (FAIL, NO_RESULT):
            return dict.fromkeys(names, NO_RESULT if len(names) > 1 else result)
        return result if isinstance(result, Mapping) or len(names) > 1 else {names[0]: result}

    if not isinstance(results, list | tuple):
        return named(results) if isinstance(results, str) else results
    has_names = len(names) > 1 or any(isinstance(result, Mapping) for result in results)
    return list(map(named, results)) if has_names else results


def _as_rows(rows: Rows) -> Rows:
    """A pandas row is one run, and pandas columns are matched by their index."""
    if _is_pandas(rows) and rows.ndim == 1 and all(isinstance(i, str) for i in rows.index):
        rows = rows.to_dict()
    if not isinstance(rows, Mapping):
        return rows
    if rows and all(map(_is_pandas, rows.values())):
        return sys.modules["pandas"].DataFrame(rows)
    return rows if any(map(np.ndim, rows.values())) else [rows]


def _is_pandas(rows: Rows) -> bool:
    return hasattr(rows, "iloc")


def _in_order_of(runs: Rows, results: Rows) -> Rows:
    """Results that have an index go to the runs with the same labels."""
    if isinstance(results, Mapping):
        results = _as_rows(results)
    if not _is_pandas(results) or len(results) < 2:
        return results
    labels, positions = results.index.tolist(), list(range(len(results)))
    if not _is_pandas(runs):
        if labels != positions and set(labels) == set(positions):
            raise GmblError(
                "The results' index is out of order, and the runs have none to match it with. Give "
                "the runs as a frame, or the results in their order as results.to_numpy()."
            )
        return results
    wanted = runs.index.tolist()
    if labels == wanted:
        return results.reset_index(drop=True)
    if set(labels) == set(wanted) and len(set(labels)) == len(labels) == len(wanted):
        return results.loc[wanted].reset_index(drop=True)
    if labels == positions or len(labels) != len(wanted):
        return results  # An index that only counts says no more than a list does.
    raise GmblError(
        "The results' index does not match that of the runs. Give both the same labels, or the "
        "results in the runs' order as results.to_numpy()."
    )


def _side_by_side(problem: Problem, tables: Sequence[Table]) -> list[Cells]:
    if len({len(table) for table in tables}) > 1:
        sizes = count(len(tables[0]), "run"), count(len(tables[1]), "result")
        raise GmblError(f"Give a result for each run, not {sizes[1]} for {sizes[0]}.")
    runs: list[Cells] = [{} for _ in range(len(tables[0]))]
    for table in tables if runs else ():
        is_bare = table is not tables[0] and len(table.columns) == len(problem.responses) == 1
        for column in table.columns:
            unnamed = is_bare and not table.has_header
            name = problem.responses[0] if unnamed else _column_for(problem, column.name, table)
            for run, cell in zip(runs, _cells(problem, name, column), strict=True):
                run |= {} if cell is None else {name: cell}
    needed = [name for name in problem.spec.factors if name not in problem.space.only_if]
    held = problem.point(np.array([factor.low for factor in problem.space.factors]))
    held = {f.name: held[f.name] for f in problem.space.factors if f.name in held and not f.free}
    block = problem.spec.block
    runs = [
        held | ({block.name: block.level} if block and block.level else {}) | run for run in runs
    ]
    for number, run in enumerate(runs, 1):
        if lacking := [name for name in needed if name not in run]:
            raise GmblError(f"Run {number} has no {listed(lacking)}. Give every setting.")
        if len(tables) > 1 and not run.keys() & problem.responses:
            raise GmblError(f'Run {number} has no result. If it gave none, tell "{FAIL}".')
        if any(has_failed(problem.table, problem.spec, n, run.get(n)) for n in problem.responses):
            run |= {name: NO_RESULT for name in problem.responses if name not in run}
    return runs


def _column_for(problem: Problem, name: str, table: Table) -> str:
    if not table.has_header or (position := problem.table.find(name)) is None:
        fault = f"{name} is no column of this study" if table.has_header else "names are missing"
        raise GmblError(f"In {table.source}, {fault}. Use {listed(problem.table.names)}.")
    return problem.table.names[position]


def _cells(problem: Problem, name: str, column: Column) -> list[Cell]:
    factor = next((f for f in problem.space.factors if f.name == name), None)
    if factor and factor.categorical:
        levels, indices = read_levels(column, factor.levels)
        return [None if np.isnan(index) else levels[int(index)] for index in indices]
    if not factor and name not in problem.responses:
        return column.cells()
    if factor:
        values = column.numbers(as_dates=False)
    else:
        values, failed, in_words, _ = read_results(column, problem.spec, name)
        words = [cell and result_cell(str(cell)) for cell in column.cells(verbatim=True)]
        if in_words:
            return words
    return [
        words[row] if not factor and failed[row] else None if np.isnan(value) else value
        for row, value in enumerate(values.tolist())
    ]
