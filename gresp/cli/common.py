"""What several commands print: how the study was read, runs as rows, numbers in sentences."""

from __future__ import annotations

import math
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from gmbl.cli.shell import output
from gmbl.cli.shell.output import format_number
from gmbl.errors import GmblError

if TYPE_CHECKING:
    from gresp.optimization.objectives import Goal
    from gresp.optimization.posterior import Options
    from gresp.runs.notebook import Notebook
    from gresp.runs.problem import Cells, Problem
    from gresp.spec.studyfile import StudySpec
    from gresp.study import Study


def open_study(runs: str, typed: StudySpec, options: Options, **needs: bool) -> Study:
    from gresp.study import Study

    return Study.of(open_notebook(runs, typed, **needs), options)


def open_notebook(runs: str, typed: StudySpec, **needs: bool) -> Notebook:
    """`Notebook.open`, with the line that says how the study was read."""
    from gresp.runs.notebook import Notebook

    return _announced(Notebook.open, runs, typed, **needs)


def draft_notebook(runs: str, typed: StudySpec, **needs: Any) -> Notebook:
    from gresp.runs.notebook import Notebook

    return _announced(Notebook.draft, runs, typed, **needs)


def _announced(read: Callable[..., Notebook], *arguments: Any, **needs: Any) -> Notebook:
    try:
        notebook = read(*arguments, **needs)
    except GmblError as error:
        for note in getattr(error, "__notes__", ()):
            output.info(note)
        raise
    output.info(notebook.summary)
    output.notices([*notebook.notices, *notebook.problem.notices])
    return notebook


def print_runs(
    problem: Problem, runs: Iterable[Cells], printer: output.RowPrinter | None = None
) -> None:
    from gresp.runs.problem import as_texts

    # As text, since a table would round numbers, and a rounded setting is another one.
    texts, names = [as_texts(problem.spec, cells) for cells in runs], problem.table.names
    (printer or output.RowPrinter()).print(names, [list(map(cells.get, names)) for cells in texts])


def inferred_limits(goals: Sequence[Goal]) -> list[str]:
    """A notice, if limits that weigh one goal against another were taken from the runs."""
    options = [_as_option(goal) for goal in goals if goal.inferred]
    if len(goals) < 2 or not options:
        return []
    return [f"Limits taken from the runs so far: {' '.join(options)}. Give your own to fix them."]


def goal_json(goal: Goal) -> dict[str, Any]:
    limits = ("target", "tolerance") if goal.kind == "match" else ("low", "high")
    fields = ("response", "kind", *limits, "importance", "inferred", "on_factor")
    return {field: getattr(goal, field) for field in fields}


def _as_option(goal: Goal) -> str:
    limits = (goal.target, goal.tolerance) if goal.kind == "match" else (goal.low, goal.high)
    text = f"{goal.response}={':'.join(format_number(x or 0.0) for x in limits)}"
    return f"--{goal.kind} {shlex.quote(text)}"


def rounded(value: float, uncertainty: float) -> str:
    """`value` to the second digit of its uncertainty."""
    if not 0 < uncertainty < math.inf:
        return format_number(value)
    decimals = 1 - math.floor(math.log10(uncertainty))
    if 0 <= decimals <= 6:
        return f"{value:z.{decimals}f}"
    return format_number(round(value, decimals), 10)


def span_text(low: float, high: float) -> str:
    margin = (high - low) / 2
    return f"{rounded(low, margin)} to {rounded(high, margin)}" if math.isfinite(margin) else ""


def settings_text(cells: Mapping[str, float | str], digits: int = 6) -> str:
    return ", ".join(
        f"{name} = {value if isinstance(value, str) else format_number(value, digits)}"
        for name, value in cells.items()
    )
