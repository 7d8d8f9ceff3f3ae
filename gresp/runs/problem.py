"""A runs file read by a study: the numbers that the surfaces and the analysis work on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.data.table import Table
from gmbl.data.text import count, format_number, listed
from gresp.experiments import Experiments
from gresp.objectives import Goal, ResponseBound
from gresp.runs.columns import UNLABELLED, read_columns
from gresp.space import Factor, Space
from gresp.spec.constraints import rules_of
from gresp.spec.studyfile import StudySpec
from gresp.spec.syntax import FAIL, level_value

Cells = dict[str, float | str]  # part of a row, by column name

_FAR = 2  # times the span of the bounds and the other runs


def as_texts(spec: StudySpec, cells: Cells) -> dict[str, str]:
    """With every digit and a decimal point, and each level as the study spells it."""
    texts = {}
    for name, cell in cells.items():
        levels = spec.factors[name].levels if name in spec.factors else ()
        if not isinstance(cell, str):
            cell = {level_value(level): level for level in levels}.get(cell) or format_number(cell)
        texts[name] = cell
    return texts


@dataclass(frozen=True)
class Problem:
    """`lines` are the file's lines of the experiments. Rows that lack a setting are not among
    those, but `finished` counts them. The space has the factors in file order, then the block.
    """

    table: Table
    spec: StudySpec
    space: Space
    goals: tuple[Goal, ...]
    bounds: tuple[ResponseBound, ...]
    experiments: Experiments
    lines: list[int]
    finished: int
    notices: list[str]

    @classmethod
    def of(cls, table: Table, spec: StudySpec) -> "Problem":
        """`spec` is complete: see `complete_spec`."""
        factors, rows = read_columns(table, spec)
        usable = np.flatnonzero(~np.isnan(rows.settings).any(axis=1))
        constraints, bounds = rules_of(spec, table.names)
        space = Space(factors, constraints)
        return cls(
            table,
            spec,
            space,
            _goals_of(spec),
            bounds,
            rows.only(usable),
            table.lines[usable].tolist(),
            int((~rows.pending).sum()),
            [*table.notices, *_notices(table, space, rows.settings, ~rows.pending)],
        )

    @property
    def responses(self) -> tuple[str, ...]:
        return self.experiments.names

    def point(self, setting: Floats, with_block: bool = False) -> Cells:
        """Each factor's number, or the name of its level."""
        return {
            factor.name: factor.levels[int(value)] if factor.categorical else float(value)
            for factor, value in zip(self.space.factors, setting, strict=True)
            if with_block or not factor.block
        }

    def cells(self, setting: Floats) -> Cells:
        """A new run's cells: its settings, and the block's label if the study gives one."""
        block = self.spec.block
        return self.point(setting) | ({block.name: block.level} if block and block.level else {})

    def results(self, run: int) -> Cells:
        """A run's responses. Those without a value are `fail` if it failed, and else left out."""
        failed, values = self.experiments.failed[run], self.experiments.responses[run]
        return {
            name: FAIL if np.isnan(value) else float(value)
            for name, value in zip(self.responses, values, strict=True)
            if failed or not np.isnan(value)
        }

    def pending(self) -> dict[int, Cells]:
        """By line, the settings of the pending runs that today's study allows."""
        runs = self.experiments
        rows = np.flatnonzero(runs.pending & self.space.feasible(runs.settings))
        return {self.lines[row]: self.cells(runs.settings[row]) for row in rows}

    def expecting(self, running: list[Cells]) -> "Problem":
        """With these runs pending too, as far as they are of this study."""
        factors, old = self.space.factors, self.experiments
        rows = [[_encoded(factor, cells) for factor in factors] for cells in running]
        added = np.reshape([row for row in rows if not np.isnan(row).any()], (-1, len(factors)))
        experiments = Experiments(
            np.vstack([old.settings, added]),
            np.vstack([old.responses, np.full((len(added), len(old.names)), np.nan)]),
            old.names,
            np.append(old.failed, np.zeros(len(added), bool)),
        )
        return replace(self, experiments=experiments)


def _goals_of(spec: StudySpec) -> tuple[Goal, ...]:
    goals = []
    for name, goal in spec.goals.items():
        fields = ("target", "tolerance") if goal.kind == "match" else ("low", "high")
        details: dict[str, Any] = dict(zip(fields, goal.numbers, strict=False), kind=goal.kind)
        if name in spec.importances:
            details["importance"] = spec.importances[name].weight
        goals.append(Goal(name, **details))
    return tuple(goals)


def _encoded(factor: Factor, cells: Cells) -> float:
    cell = cells.get(factor.name)
    if not factor.categorical:
        return cell if isinstance(cell, float) else np.nan
    if cell in factor.levels:
        return factor.levels.index(cell)
    return factor.low if factor.block else np.nan


def _far_setting(factor: Factor, values: Floats) -> int | None:
    """The row of a setting that looks like a slip of the decimal point."""
    if factor.categorical or not factor.free or np.isnan(values).all():
        return None
    unit = factor.to_unit(values)
    row = int(np.nanargmax(abs(unit - 0.5)))
    others = np.append(np.delete(unit, row), [0, 1])
    low, high = np.nanmin(others), np.nanmax(others)
    return row if max(low - unit[row], unit[row] - high) > _FAR * (high - low) else None


def _notices(table: Table, space: Space, settings: Floats, done: Bools) -> list[str]:
    notices = []
    if lacking := table.lines[np.isnan(settings).any(axis=1)].tolist():
        notices.append(
            f"Left out {count(len(lacking), 'row')} with a setting missing: line "
            f"{listed(list(map(str, lacking)))} of {table.source}."
        )
    for factor, values in zip(space.factors, settings.T, strict=True):
        if (row := _far_setting(factor, values)) is not None:
            notices.append(
                f"Line {table.lines[row]} has {factor.name} = {format_number(values[row])}, far "
                "from the bounds and from all other runs. It is fitted as it stands, so check it."
            )
        allowed = factor.choices if factor.categorical and not factor.block else None
        others = [name for i, name in enumerate(factor.levels) if allowed and i not in allowed]
        if others and len(factor.choices) > 1:
            notices.append(f"{factor.name} also has {listed(others)}: fitted, but not proposed.")
        if factor.block and UNLABELLED in factor.levels:
            unlabelled = int((values[done] == factor.levels.index(UNLABELLED)).sum())
            if 0 < unlabelled < done.sum():
                notices.append(
                    f"{factor.name} is empty in {count(unlabelled, 'run')}, taken as one block."
                )
    return notices
