"""The best settings and the trade-offs, as `Study` and `gresp optimize` give them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gmbl.data.text import Cell
from gmbl.reports.sections import Block, KeyFigure, KeyFigures, Result, Section, Table, TableResult
from gmbl.reports.text import LONGEST_LINE, format_number
from gmbl.serial import Json, to_json
from gresp.analysis.fitted_study import FittedStudy
from gresp.optimization.front import Front
from gresp.optimization.limits import LIKELY
from gresp.optimization.objectives import Goal
from gresp.optimization.optimum import Optimum
from gresp.reports.notices import notices_of
from gresp.reports.words import (
    chance_text,
    goal_json,
    inferred_limits,
    lines_text,
    reliability_column,
    rounded,
    settings_text,
    span_text,
)
from gresp.runs.problem import Cells, Problem, as_texts
from gresp.space import Factor
from gresp.spec import SubjectTo
from gresp.spec.studyspec import StudySpec
from gresp.surfaces.response import Estimate

_WIDEST_LEVELS = 40  # characters


class BestRun(NamedTuple):
    line: int
    point: Cells
    responses: Cells


class Best(Result):
    """The best settings that the runs support.

    Attributes:
        point: The setting of each factor that applies, by name.
        block: The block that the predictions are for, or None.
        predicted: Each response there, with its 95% intervals.
        desirability: From 0 to 1 with several goals, and None with one.
        reliability: The chance that one run there meets all bounds on the responses, if any.
        best_run: The best run so far, or None if none keeps to the bounds on the responses.
        on_bound: The factors that are at a bound.
        supported: False if these settings are only a guess. The `notices` say why.
        surfaces: The kind of each response's surface.
    """

    fold = LONGEST_LINE
    notices: Sequence[str] = ()

    def __init__(self, study: FittedStudy) -> None:
        found, self._problem = study.optimum, (problem := study.problem)
        self.point = problem.point(found.settings)
        self.block = self._block_of(found.settings)
        self.predicted, self.desirability = found.predicted, found.desirability
        self.reliability = found.reliability
        self.on_bound, self.supported = found.on_bound, found.supported
        self.surfaces, self.goals, self.search = found.surfaces.names(), found.goals, found.search
        self.best_run, self._block_of_run = None, None
        if (run := found.best_run) is not None:
            settings = problem.experiments.settings[run]
            self.best_run = BestRun(
                problem.lines[run], problem.point(settings), problem.results(run)
            )
            self._block_of_run = self._block_of(settings)
        notices = [*_notices(study, found), *inferred_limits(found.goals)]
        if not study.options.keeps_outliers and (lines := study.left_out()):
            whole = study.as_it_stands
            other = settings_text(whole.problem.point(whole.optimum.settings), 5)
            notices.append(
                f"With {lines_text(lines)} as typed, the best settings would be {other}."
            )
        self.notices = tuple(notices)

    def __repr__(self) -> str:
        shown = ("point", "predicted", "supported", "notices")
        return f"Best({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    @property
    def verdict(self) -> str:
        return "Best settings" if self.supported else "No clear optimum; a guess"

    def sections(self) -> Sequence[Section]:
        return [self._settings(), self._predictions(), *self._best_run()]

    def to_json(self) -> Json:
        keys = "point block predicted desirability reliability best_run on_bound supported surfaces"
        found = {key: getattr(self, key) for key in [*keys.split(), "goals", "search", "notices"]}
        found["point"] = dict.fromkeys(self._problem.spec.factors) | self.point
        return to_json(found | {"goals": list(map(goal_json, self.goals))})

    def _block_of(self, settings: np.ndarray) -> str | None:
        block = self._problem.spec.block
        return str(self._problem.point(settings, with_block=True)[block.name]) if block else None

    def _settings(self) -> Section:
        figures = [
            KeyFigure(f"predicted {name}", str(value), f"one run: {of_run} (95%)")
            for name, value, of_run, _ in estimates_table(self.predicted).rows
        ]
        if self.reliability is not None:
            chance = chance_text(self.reliability)
            figures.append(KeyFigure("reliability", chance, "that one run meets all bounds"))
        table = settings_table(self._problem, self.point, self.on_bound)
        aims = aims_text(self.goals, self._problem.spec)
        return Section(f"{self.verdict} to {aims}", [KeyFigures(figures), table])

    def _predictions(self) -> Section:
        blocks: list[Block] = [estimates_table(self.predicted)]
        blocks += [f"Surface of {name}: {kind}." for name, kind in self.surfaces.items()]
        if self.desirability is not None:
            blocks.append(
                f"Desirability {self.desirability:.2f}, where 1 meets every goal in full."
            )
        if self.reliability is not None:
            chance = chance_text(self.reliability)
            low = self.reliability < LIKELY and not self._problem.assurance.reliability
            blocks.append(
                f"Reliability {chance}: the chance that one run meets all bounds."
                + (f" --reliability {LIKELY} demands more." if low else "")
            )
        block = self._problem.spec.block
        return Section(
            "Predicted there" + (f", for {block.name} = {self.block}" if block else ""), blocks
        )

    def _best_run(self) -> list[Section]:
        if self.best_run is None:
            return []
        (line, point, results), aside = self.best_run, ""
        if block := self._problem.spec.block:
            point = point | {block.name: str(self._block_of_run)}
        if self._block_of_run != self.block:
            aside = "; in another block, so not comparable with the prediction"
        text = f"{settings_text(results)} at {settings_text(point)}"
        return [Section(f"Best run so far (line {line}{aside})", [text])]


class TradeOffs(list[Cells], TableResult):
    """The front, from the best in the first goal on: settings, Y_pred, Y_low and Y_high, and
    with bounds on responses the reliability.
    """

    notices: Sequence[str] = ()

    def __init__(self, study: FittedStudy) -> None:
        self._found, self._spec = (found := study.front), study.problem.spec
        super().__init__(map(study.problem.point, found.settings))
        points = found.surfaces.points(found.settings)
        for name, fit in found.surfaces.responses.items():
            for row, (value, low, high, *_) in zip(
                self, fit.estimates(points).tolist(), strict=True
            ):
                row |= {f"{name}_pred": value, f"{name}_low": low, f"{name}_high": high}
        if found.reliability is not None:
            for row, chance in zip(self, found.reliability.tolist(), strict=True):
                row[reliability_column(study.problem.table.names)] = chance
        self.notices = tuple(_notices(study, found))

    def table(self) -> tuple[Sequence[str], list[list[Cell]]]:
        spec, names = self._spec, list(dict.fromkeys([*self._spec.factors, *self[0]]))
        # Settings go as text, since a table would round them.
        rows = [row | as_texts(spec, {n: row[n] for n in spec.factors if n in row}) for row in self]
        return names, [[row.get(name) for row in rows] for name in names]

    def to_json(self) -> Json:
        found = self._found
        return {
            "front": to_json([dict.fromkeys(self._spec.factors) | row for row in self]),
            "surfaces": found.surfaces.names(),
            "goals": list(map(goal_json, found.objective.goals)),
            "search": to_json(found.search),
            "notices": list(self.notices),
        }


def _notices(study: FittedStudy, found: Optimum | Front) -> list[str]:
    limits = found.surfaces.limit_notices(np.atleast_2d(found.settings))
    notices = [*notices_of(study, found.surfaces), *limits, *found.notices]
    if lines := sorted({study.problem.lines[suspect.run] for suspect in found.kept_from}):
        notices.append(
            f"The surface promises more near the suspect run on {lines_text(lines)}. These "
            "settings keep away from it until a repeat settles it, which suggest proposes."
        )
    return notices


def settings_table(problem: Problem, point: Cells, on_bound: Sequence[str]) -> Table:
    def row(factor: Factor) -> list[Cell]:
        if (value := point.get(factor.name)) is None:
            return [factor.name, "", "does not apply", ""]
        edge = ""
        if factor.name in on_bound and not isinstance(value, str):
            edge = f"at its {'lower' if value - factor.low < factor.top - value else 'upper'} bound"
        return [
            factor.name,
            value,
            _allowed(factor, problem.spec.factors[factor.name].levels),
            edge,
        ]

    rows = [row(factor) for factor in problem.space.factors if not factor.block]
    return Table(["factor", "setting", "allowed", ""], rows, digits=10)


def estimates_table(predicted: Mapping[str, Estimate]) -> Table:
    rows = [
        [
            name,
            rounded(estimate.value, (estimate.high - estimate.low or estimate.value) / 2),
            span_text(estimate.low, estimate.high),
            span_text(estimate.mean_low, estimate.mean_high),
        ]
        for name, estimate in predicted.items()
    ]
    return Table(["response", "value", "one run (95%)", "long-run mean (95%)"], rows)


def aims_text(goals: Sequence[Goal], spec: StudySpec) -> str:
    aims, rules = " and ".join(map(_aim, goals)), spec.texts(SubjectTo)
    return f"{aims}, with {' and '.join(rules)}" if rules else aims


def _aim(goal: Goal) -> str:
    if goal.kind == "match":
        return f"bring {goal.response} to {format_number(goal.target)}"
    return f"{goal.kind} {goal.response}"


def _allowed(factor: Factor, levels: Sequence[str]) -> str:
    if levels:
        text = ", ".join(levels) if factor.free else "held"
        return text if len(text) <= _WIDEST_LEVELS else f"any of {len(levels)} levels"
    steps = f" in steps of {format_number(factor.step)}" if factor.step else ""
    return f"{format_number(factor.low)} to {format_number(factor.high)}{steps}"
