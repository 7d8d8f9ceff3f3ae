"""A runs file read by a study: the numbers that the surfaces and the analysis work on."""

import shlex
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.table import Table
from gmbl.data.text import count, format_number, listed
from gmbl.errors import GmblError
from gresp.optimization.objectives import Assurance, Goal, ResponseBound
from gresp.runs.attachments import CandidateList, with_descriptors
from gresp.runs.columns import UNLABELLED, over_rows, read_columns, read_levels
from gresp.runs.costs import RunCost
from gresp.runs.implied import mixtures, where_it_applies
from gresp.runs.results import read_response
from gresp.space import DesignSpace, Factor, LinearConstraint
from gresp.spec import (
    Confidence,
    Cost,
    Exclude,
    GroupBy,
    Hard,
    Ignore,
    Importance,
    LearnFrom,
    OnlyIf,
    Reliability,
    Tolerance,
)
from gresp.spec.constraints import OtherLevels, parse_exclusion, parse_only_if, rules_of
from gresp.spec.declarations import Declaration
from gresp.spec.studyspec import StudySpec
from gresp.spec.syntax import FAIL, level_value
from gresp.surfaces.experiments import Experiments

Cells = dict[str, float | str]  # part of a row, by column name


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
    space: DesignSpace
    candidates: CandidateList | None
    goals: tuple[Goal, ...]
    bounds: tuple[ResponseBound, ...]
    assurance: Assurance
    cost: RunCost | None
    experiments: Experiments
    lines: list[int]
    finished: int
    notices: list[str]

    @classmethod
    def of(cls, table: Table, spec: StudySpec, without: Collection[int] = ()) -> "Problem":
        """`spec` is complete: see `complete_spec`. The lines `without` are passed over."""
        read = np.flatnonzero(~np.isin(table.lines, list(without)))
        spec = over_rows(spec, table, read) if without else spec
        factors, rows = read_columns(table, spec)
        finished, lines = int((~rows.pending).sum()), table.lines[read].astype(int)
        rows, of_results = _as_fitted(rows, table, spec)
        rows, notices = rows.only(read), [*table.notices, *of_results]
        for index, factor in enumerate(factors):
            factors[index], about_it = with_descriptors(spec, factor)
            notices += about_it
        candidates = CandidateList.read(spec, factors) if spec.candidates else None
        constraints, bounds = rules_of(spec, table.names)
        space, implied = _space_of(spec, factors, constraints, rows.settings, candidates)
        notices += implied + (candidates.notices(space, table) if candidates else [])
        if spec.one(LearnFrom):
            from gresp.runs.priors import read_priors  # It loads the surfaces.

            earlier, of_priors = read_priors(spec, space, table)
            rows, notices = replace(rows, earlier=earlier), notices + of_priors
        settings = np.where(np.isnan(rows.settings), space.rested(rows.settings), rows.settings)
        counts = np.any([rows.weights.get(name, np.ones(len(rows))) for name in rows.names], axis=0)
        usable = np.flatnonzero(~np.isnan(settings).any(axis=1) & counts)
        cost = spec.one(Cost)
        return cls(
            table,
            spec,
            space,
            candidates,
            _goals_of(spec, space),
            bounds,
            _assurance_of(spec, space, bounds),
            RunCost(str(cost), space, candidates, _other_levels(spec, candidates))
            if cost
            else None,
            replace(rows, settings=settings).only(usable),
            lines[usable].tolist(),
            finished,
            [*notices, *_notices(table.source, lines, space, settings, ~rows.pending)],
        )

    def without(self, lines: Collection[int]) -> "Problem":
        """As if the file lacked these runs, also for what is taken from the runs."""
        return Problem.of(self.table, self.spec, lines)

    def declaring(self, declarations: Iterable[Declaration]) -> "Problem":
        """The same runs, with a factor on another scale or as the block."""
        spec = self.spec.changed_by(StudySpec(declarations))
        spec = spec.with_columns(spec.factors.values(), self.responses)
        other = Problem.of(self.table, spec, np.setdiff1d(self.table.lines, self.lines).tolist())
        settings = self.experiments.settings[
            :, list(map(self.space.names.index, other.space.names))
        ]
        settings[: len(other.lines)] = other.experiments.settings
        runs = replace(self.experiments, settings=settings)
        return replace(other, experiments=runs, notices=self.notices)

    @property
    def rows(self) -> Ints:
        """The table's row of each run that is in the file."""
        return np.flatnonzero(np.isin(self.table.lines, self.lines))

    @property
    def responses(self) -> tuple[str, ...]:
        return self.experiments.names

    @property
    def hard(self) -> list[str]:
        return list(self.spec.by_name(Hard))

    def point(self, setting: Floats, with_block: bool = False) -> Cells:
        """The number, or the name of the level, of each factor that applies."""
        factors, applies = self.space.factors, self.space.applies(setting[None])[0]
        return {
            factor.name: factor.levels[int(value)] if factor.categorical else float(value)
            for factor, value, needed in zip(factors, setting, applies, strict=True)
            if needed and (with_block or not factor.block)
        }

    def cells(self, setting: Floats) -> Cells:
        """A new run's cells: its settings, the block's label, and its candidate's notes."""
        cells, block = self.point(setting), self.spec.block
        if self.candidates:
            notes = [name for name in self.spec.by_name(Ignore) if name in self.table.names]
            cells |= self.candidates.notes(self.space, setting, notes)
        return cells | ({block.name: block.level} if block and block.level else {})

    def run(self, run: int) -> Cells:
        return self.point(self.experiments.settings[run], with_block=True) | self.results(run)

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
        if not running:
            return self
        factors = self.space.factors
        rows = [[_encoded(factor, cells) for factor in factors] for cells in running]
        added = self.space.rested(np.reshape(rows, (-1, len(factors))))
        added = added[~np.isnan(added).any(axis=1)]
        return replace(self, experiments=self.experiments.with_pending(added))


def _as_fitted(rows: Experiments, table: Table, spec: StudySpec) -> tuple[Experiments, list[str]]:
    """With the families, weights and groups that are declared, or that the cells show."""
    read = {name: read_response(table, spec, name) for name in rows.names}
    rows = replace(
        rows,
        responses=np.column_stack([each.values for each in read.values()]),
        families={name: each.family for name, each in read.items() if each.family},
        weights={name: each.weights for name, each in read.items() if each.weights is not None},
        groups={name: read_levels(table.column(name), ())[1] for name in spec.by_name(GroupBy)},
    )
    return rows, list(dict.fromkeys(text for each in read.values() for text in each.notices))


def _space_of(
    spec: StudySpec,
    factors: list[Factor],
    constraints: list[LinearConstraint],
    runs: Floats,
    candidates: CandidateList | None,
) -> tuple[DesignSpace, list[str]]:
    """With the rules that the rows imply too, and a notice of each of those."""
    others = _other_levels(spec, candidates)
    exclusions = {text: parse_exclusion(text, factors, others) for text in spec.texts(Exclude)}
    only_if, notices = dict(parse_only_if(text, factors, others) for text in spec.texts(OnlyIf)), []
    sources = [{factor.name: values for factor, values in zip(factors, runs.T, strict=True)}]
    for columns in [candidates.columns, *sources] if candidates else sources:
        for factor in factors:
            if factor.name not in only_if and (found := where_it_applies(factor, factors, columns)):
                only_if[factor.name] = found.condition
                notices.append(found.notice)
    listing = candidates.columns if candidates else None
    space = DesignSpace(factors, constraints, exclusions, only_if, listing)

    ruled = space.listed | [any(name in c.weights for c in constraints) for name in space.names]
    loose = [factor for factor, has_rule in zip(factors, ruled, strict=True) if not has_rule]
    if sums := mixtures(loose, runs[~np.isnan(runs).any(axis=1)][:, ~ruled]):
        with suppress(GmblError):  # Bounds that leave no such setting overrule it too.
            space = DesignSpace(factors, [*constraints, *sums], exclusions, only_if, listing)
            notices += [
                f"Every run has {rule}, so these are taken as the parts of a mixture. To let the "
                f'sum vary, give a rule such as --subject-to "{str(rule).replace(" = ", " <= ")}".'
                for rule in sums
            ]
    return space, notices


def _other_levels(spec: StudySpec, candidates: CandidateList | None) -> OtherLevels:
    others = dict(spec.former_levels)
    for name, levels in candidates.levels.items() if candidates else ():
        others[name] = (*others.get(name, ()), *levels)
    return others


def _goals_of(spec: StudySpec, space: DesignSpace) -> tuple[Goal, ...]:
    goals = []
    for name, goal in spec.goals.items():
        details: dict[str, Any] = {"kind": goal.flag, **goal.limits}
        if importance := spec.by_name(Importance).get(name):
            details["importance"] = importance.weight
        if name in spec.factors and space.categorical[space.names.index(name)]:
            raise GmblError(
                f"--{goal.flag} {name}: that factor has levels, and a goal needs numbers. If it is "
                f"measured, add --response {name}."
            )
        goals.append(Goal(name, **details, on_factor=name in spec.factors))
    return tuple(goals)


def _assurance_of(
    spec: StudySpec, space: DesignSpace, bounds: tuple[ResponseBound, ...]
) -> Assurance:
    numeric = [factor.name for factor in space.factors if not factor.categorical]
    tolerances = {}
    for name, each in spec.by_name(Tolerance).items():
        if name not in numeric:
            raise GmblError(
                f"--tolerance {each}: that is no numeric factor. Those are: "
                f"{listed(numeric) or 'none'}."
            )
        tolerances[name] = (0.0, each.size / 100) if each.percent else (each.size, 0.0)
    confidence, reliability = spec.one(Confidence), spec.one(Reliability)
    if not bounds and (idle := reliability or spec.one(Tolerance)):
        rule = shlex.quote(f"{spec.responses[0]} >= 80")
        raise GmblError(
            f"--{idle.flag} is about the bounds on responses, and there are none. Add one, as in "
            f"--subject-to {rule}."
        )
    return Assurance(
        confidence.chance if confidence else Assurance.confidence,
        reliability.chance if reliability else Assurance.reliability,
        tolerances,
    )


def _encoded(factor: Factor, cells: Cells) -> float:
    cell = cells.get(factor.name)
    if not factor.categorical:
        return cell if isinstance(cell, float) else np.nan
    if cell in factor.levels:
        return factor.levels.index(cell)
    return factor.low if factor.block else np.nan


def _notices(
    source: str, lines: Ints, space: DesignSpace, settings: Floats, done: Bools
) -> list[str]:
    notices = []
    if lacking := lines[np.isnan(settings).any(axis=1)].tolist():
        notices.append(
            f"Left out {count(len(lacking), 'row')} with a setting missing: line "
            f"{listed(list(map(str, lacking)))} of {source}."
        )
    for factor, values in zip(space.factors, settings.T, strict=True):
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
