"""The settings at which a model gives what is wanted, as `gresp optimize MODEL` prints them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.text import Cell, count, listed
from gmbl.reports.sections import Block, Result, Section, Table
from gmbl.reports.text import LONGEST_LINE, format_number
from gmbl.serial import Json, to_json
from gresp.inverse.calibration import Stretch
from gresp.inverse.optimum import BestSetting
from gresp.inverse.question import Question
from gresp.optimization.optimum import factors_on_bound
from gresp.reports.optimum import BestRun, aims_text, estimates_table, settings_table
from gresp.reports.words import goal_json, inferred_limits, rounded, settings_text, span_text
from gresp.runs.problem import Cells
from gresp.surfaces.response import Estimate

_AS_GOOD_AS_MET = 1e-3  # of the response's range


class Solution(NamedTuple):
    """The `factor` has this `value` at `point`. `low` to `high` is its 95% interval, or NaN."""

    factor: str
    value: float
    low: float
    high: float
    point: Cells


class ModelOptimum(Result):
    """The best settings among a model's rows.

    Attributes:
        point: The setting of each input that counts, by name. One that is left open is None.
        predicted: Each response there, with its 95% intervals.
        solutions: For a match along one factor, all that there are, and `point` is the first.
            Otherwise None.
        desirability: From 0 to 1 with several goals, and None with one.
        nearest_row: The model's row that is most like `point`.
        on_bound: The factors that are at a bound.
        supported: False if these settings are only a guess, or miss a target or a bound.
    """

    fold = LONGEST_LINE
    notices: Sequence[str] = ()

    def __init__(
        self, question: Question, best: BestSetting, axis: int | None, found: Sequence[Stretch]
    ) -> None:
        self._question, self._setting, problem = question, best.setting, question.problem
        objective, setting = question.objective, best.setting[None]
        self.point = problem.point(best.setting) | question.fixed
        answers = question.answers(setting)
        self.predicted = {
            name: Estimate(*(float(part[name][0]) for part in answers))
            for name in problem.responses
        }
        self.goals, self.search = objective.goals, best.effort
        shown = float(objective.shown(question.means(setting))[0])
        self.desirability = shown if len(self.goals) > 1 else None
        run = question.nearest_run(best.setting)
        self.nearest_row = BestRun(
            int(question.lines[run]),
            problem.point(problem.experiments.settings[run]),
            problem.results(run),
        )
        self.on_bound = factors_on_bound(question.space, best.setting)
        self.solutions = None
        if axis is not None:
            self.solutions = [self._solution(each, axis) for each in found if each.is_solution]
        faults = list(self._faults(best))
        remarks = self._on_position(best) if axis is None else self._on_solutions(found, axis)
        self.supported = not faults
        self.notices = (
            *faults,
            *remarks,
            *inferred_limits(self.goals),
            *question.notices,
            *question.model.notices,
        )

    def __repr__(self) -> str:
        shown = ("point", "predicted", "solutions", "supported", "notices")
        return f"ModelOptimum({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    def to_json(self) -> Json:
        keys = (
            "point predicted solutions desirability nearest_row on_bound supported search notices"
        )
        found = {key: getattr(self, key) for key in keys.split()}
        return to_json(found | {"goals": list(map(goal_json, self.goals))})

    def sections(self) -> Sequence[Section]:
        problem, (line, point, results) = self._question.problem, self.nearest_row
        aims = aims_text(self.goals, problem.spec)
        if self.solutions:
            title, table = f"Settings to {aims}", self._solutions_table(self.solutions)
        else:
            title = (
                f"{'Best' if self.supported else 'No clear answer; the closest'} settings to {aims}"
            )
            table = settings_table(problem, problem.point(self._setting), self.on_bound)
        settings: list[Block] = [table]
        if held := {name: text or "unknown" for name, text in self._question.fixed.items()}:
            settings.append(f"With {settings_text(held)}.")
        predictions: list[Block] = [estimates_table(self.predicted)]
        if self.desirability is not None:
            predictions.append(
                f"Desirability {self.desirability:.2f}, where 1 meets every goal in full."
            )
        several = len(self.solutions or ()) > 1
        return [
            Section(title, settings),
            Section("Predicted at the first" if several else "Predicted there", predictions),
            Section(
                f"Nearest row (line {line})",
                [f"{settings_text(results)} at {settings_text(point)}"],
            ),
        ]

    def _solution(self, stretch: Stretch, axis: int) -> Solution:
        name, value = self._question.space.names[axis], float(stretch.setting[axis])
        point = self._question.problem.point(stretch.setting)
        return Solution(name, value, stretch.low, stretch.high, point)

    def _solutions_table(self, solutions: Sequence[Solution]) -> Table:
        name = solutions[0].factor
        others = [other for other in solutions[0].point if other != name]
        rows: list[list[Cell]] = [
            [rounded(value, (high - low) / 2), span_text(low, high), *map(point.get, others)]
            for _, value, low, high, point in solutions
        ]
        return Table([name, "interval (95%)", *others], rows)

    def _faults(self, best: BestSetting) -> Iterator[str]:
        question = self._question
        if question.model.report and question.model.report.beats_mean is False:
            yield "The model does not clearly beat the mean, so no setting is known to be better."
        if best.remote:
            yield "No row lies near the settings that are allowed. These are extrapolation."
        for bound in question.objective.bounds:
            if not bound.low <= self.predicted[bound.response].value <= bound.high:
                yield f"No setting among the rows is predicted to meet {bound}. This comes closest."
        for goal in (goal for goal in self.goals if not goal.on_factor):
            name, value = goal.response, self.predicted[goal.response].value
            if goal.kind == "match" and len(self.goals) == 1:
                if not self._is_matched:
                    yield (
                        f"No setting among the rows is predicted to bring {name} to "
                        f"{format_number(goal.target)}. This comes closest."
                    )
            elif not goal.inferred and goal.attainment(np.array(value)) <= 0:
                yield f"{name} is predicted to miss the limits of its goal even here."

    def _is_reached(self, within_interval: bool = False) -> bool:
        """Whether the first goal's target is."""
        goal, runs = self.goals[0], self._question.problem.experiments
        estimate, values = self.predicted[goal.response], runs.column(goal.response)
        slight = _AS_GOOD_AS_MET * float(np.nanmax(values) - np.nanmin(values))
        is_within = estimate.mean_low <= goal.target <= estimate.mean_high
        return abs(estimate.value - goal.target) <= slight or (within_interval and is_within)

    @property
    def _is_matched(self) -> bool:
        """Where steps and levels leave only near misses, one that is within the error counts."""
        return self._is_reached(True) if self.solutions is None else bool(self.solutions)

    def _on_position(self, best: BestSetting) -> Iterator[str]:
        space, goal = self._question.space, self.goals[0]
        for bound in self._question.objective.bounds:
            value, low, high, *_ = self.predicted[bound.response]
            if bound.low <= value <= bound.high and (low < bound.low or high > bound.high):
                yield f"{bound} holds here on average, but a single run may break it."
        if (
            len(self.goals) == 1
            and goal.kind == "match"
            and not goal.on_factor
            and self._is_matched
        ):
            if sum(factor.free and not factor.discrete for factor in space.factors) > 1:
                yield (
                    "Other settings would do as well. To get one factor's value with its interval, "
                    "hold the others with --factor NAME=VALUE."
                )
        elif best.at_the_edge and not best.remote:
            yield "This is at the edge of the rows. Better settings may lie where there are none."
        elif names := [
            name for name in self.on_bound if not space.factors[space.names.index(name)].choices
        ]:
            yield f"The optimum lies on a bound of {listed(names)}. Better settings may lie beyond."

    def _on_solutions(self, found: Sequence[Stretch], axis: int) -> Iterator[str]:
        goal, factor = self.goals[0], self._question.space.names[axis]
        target = f"{goal.response} = {format_number(goal.target)}"
        if len(self.solutions or ()) > 1:
            yield (
                f"There are {count(len(self.solutions or ()), 'solution')}, and {target} does not "
                f"tell which is meant. To choose, narrow the factors with --factor."
            )
        for stretch in found:
            place = self._place(stretch.setting)
            if not stretch.is_among_rows:
                if stretch.crosses:
                    yield f"The model gives {target} at {place}, but has no rows there."
            elif not stretch.crosses:
                span = span_text(stretch.low, stretch.high)
                yield f"By its noise, one measurement may give {target} at a {factor} from {span}."
        if any(stretch.is_solution and stretch.is_open for stretch in found):
            yield f"An interval is cut off where the search of {factor} ends: it may reach further."
        if self.solutions and not self._is_reached():
            yield f"The model's curve jumps past {target} at {self._place(self._setting)}."

    def _place(self, setting: Floats) -> str:
        point, space = self._question.problem.point(setting), self._question.space
        return settings_text({f.name: point[f.name] for f in space.factors if f.free}, 4)
