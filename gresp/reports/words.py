"""Numbers, settings and goals in sentences, and runs as rows."""

import math
import shlex
from collections.abc import Iterable, Mapping, Sequence

from gmbl.data.text import Cell, listed, plural
from gmbl.reports.sections import Section, TableResult
from gmbl.reports.text import format_number
from gmbl.serial import Json
from gresp.optimization.objectives import Goal
from gresp.runs.problem import Cells, Problem, as_texts


class RunRows(list[Cells], TableResult):
    """A list of runs, each {column: cell}, which prints in the columns of the runs file.

    `remarks` are what its command says beside the rows, unless it is told to be quiet.
    """

    notices: Sequence[str] = ()
    remarks: Sequence[str] = ()

    def __init__(self, problem: Problem, runs: Iterable[Cells]) -> None:
        super().__init__(runs)
        self._spec, self._names = problem.spec, problem.table.names

    def table(self) -> tuple[Sequence[str], list[list[Cell]]]:
        # As text, since a table would round numbers, and a rounded setting is another one.
        texts = [as_texts(self._spec, cells) for cells in self]
        return self._names, [[cells.get(name) for cells in texts] for name in self._names]

    def _notebook_sections(self) -> Sequence[Section]:
        return [*super()._notebook_sections(), Section("", self.remarks)]


def inferred_limits(goals: Sequence[Goal]) -> list[str]:
    """A notice, if limits that weigh one goal against another were taken from the runs."""
    options = [_as_option(goal) for goal in goals if goal.inferred]
    if len(goals) < 2 or not options:
        return []
    return [f"Limits taken from the runs so far: {' '.join(options)}. Give your own to fix them."]


def goal_json(goal: Goal) -> Json:
    limits = ("target", "tolerance") if goal.kind == "match" else ("low", "high")
    fields = ("response", "kind", *limits, "importance", "inferred", "on_factor")
    return {field: getattr(goal, field) for field in fields}


def _as_option(goal: Goal) -> str:
    limits = (goal.target, goal.tolerance) if goal.kind == "match" else (goal.low, goal.high)
    text = f"{goal.response}={':'.join(format_number(x or 0.0) for x in limits)}"
    return f"--{goal.kind} {shlex.quote(text)}"


def lines_text(lines: Sequence[int]) -> str:
    return f"{plural('line', len(lines))} {listed(list(map(str, lines)))}"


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


def chance_text(chance: float) -> str:
    """Never 0% or 100%, which no runs can show."""
    return "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"


def reliability_column(taken: Iterable[str]) -> str:
    return "gresp_reliability" if "reliability" in map(str.casefold, taken) else "reliability"
