"""A model read as a study: its inputs are factors, its outputs responses, and its rows runs.

A class is the response p_CLASS, as `gmbl predict` names its probability.
"""

import shlex
from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.frames import decode, make_table
from gmbl.data.schema import Input
from gmbl.data.table import Stored, Table
from gmbl.data.text import find_name, format_number, listed
from gmbl.errors import GmblError
from gmbl.inspection.prediction import Prediction
from gmbl.model import Model
from gresp.inverse.support import Support
from gresp.optimization.objectives import Values, objective_for
from gresp.runs.implied import mixtures
from gresp.runs.problem import Problem
from gresp.space import Factor
from gresp.spec import Distribution, Ignore, Importance, Log, Match, Measure, SubjectTo, Vary
from gresp.spec.arguments import Clash
from gresp.spec.constraints import parse_constraint
from gresp.spec.declarations import Declaration, OfColumn
from gresp.spec.studyspec import StudySpec

_OPTIONS = """factor log response ignore maximize minimize match importance bounds subject-to
    exclude candidates confidence""".split()  # noqa: SIM905
_WIDEST_COUNTING_STEP, _FEWEST_STANDARDS = 2, 5
_FEWEST_COMPLETE = 1 / 3  # of the rows


class Answers(NamedTuple):
    """By response. The ends are of 95% intervals, and NaN for a class."""

    value: Values
    low: Values
    high: Values
    mean_low: Values
    mean_high: Values


class Question:
    """`lines` are the model's lines of the problem's runs. `fixed` has the inputs that count but
    are no factors: a time's text, or None for one that is left open.
    """

    def __init__(self, model: Model, typed: StudySpec) -> None:
        self.model, data = model, model.dataset
        self._inputs, self._outputs = data.schema.inputs, _response_names(model)
        names = [part.name for part in self._inputs]
        spec = typed.spelled_as([*names, *self._outputs])
        self._check(spec)
        self.notices, self.fixed = list[str](), dict[str, str | None]()
        rows = np.setdiff1d(np.arange(len(data)), model.predictor.ignored(model.memory))
        self._template = np.array([part.low for part in self._inputs])
        self._columns = self._settle_inputs(spec, data.x[rows])
        self._judged = [i for i, column in enumerate(self._columns) if model.predictor.used[column]]
        rows, x = _without_gaps(rows, data.x, self._columns)
        self.lines = data.lines[rows]

        spec = spec.with_columns(self._factors(spec, x), self._responses(spec, names))
        spec = spec if spec.candidates else spec.plus(self._sums(x))
        self.problem = problem = Problem.of(
            self._table(x, data.y[rows]), spec.plus([Distribution("normal")])
        )
        self.space, runs = problem.space, problem.experiments
        self.notices += problem.notices
        self.objective = objective_for(problem.goals, problem.bounds, runs, self.space)
        judged = [self.space.factors[i] for i in self._judged]
        self._support = Support(judged, runs.settings[:, self._judged])

    def predict(self, settings: Floats, interval: bool = False) -> Prediction:
        queries = np.tile(self._template, (len(settings), 1))
        for column, factor, values in zip(
            self._columns, self.space.factors, settings.T, strict=True
        ):
            if factor.categorical:
                levels = self._inputs[column].levels
                codes = np.array([find_name(levels, level) for level in factor.levels], float)
                values = codes[values.astype(int)]
            queries[:, column] = values
        return self.model.predict_encoded(queries, interval)

    def means(self, settings: Floats) -> Values:
        """Of the responses, and of the factors that have a goal."""
        return self._by_name(self.predict(settings).values) | self.objective.of_factors(settings)

    def answers(self, settings: Floats) -> Answers:
        found, outputs = self.predict(settings, interval=True), self.model.dataset.schema.outputs
        is_class = np.repeat([bool(y.classes) for y in outputs], [y.width for y in outputs])
        ends = (np.where(is_class, np.nan, getattr(found, end)) for end in Answers._fields[1:])
        return Answers(*map(self._by_name, (found.values, *ends)))

    def margins(self, setting: Floats) -> dict[str, Floats]:
        """From each response to the ends of its mean's interval, at the stated confidence."""
        answers, normal = self.answers(setting[None]), NormalDist().inv_cdf
        times = normal((1 + self.problem.assurance.confidence) / 2) / normal(0.975)
        return {
            name: times
            * np.nan_to_num(np.array([answers.mean_low[name], answers.mean_high[name]]) - value)
            for name, value in answers.value.items()
        }

    def remoteness(self, settings: Floats, lenient: bool = False) -> Floats:
        """As `Support.remoteness`."""
        return self._support.remoteness(settings[:, self._judged], lenient)

    def nearest_run(self, setting: Floats) -> int:
        return int(self._support.nearest_rows(setting[None, self._judged])[0])

    def _by_name(self, columns: Floats) -> dict[str, Floats]:
        named, possible = {}, self.problem.experiments.possible
        for name in self.problem.responses:
            named[name] = columns[:, self._outputs.index(name)]
            if name in possible:
                named[name] = named[name].clip(*possible[name])
        return named

    def _check(self, spec: StudySpec) -> None:
        inputs = [part.name for part in self._inputs]
        for each in spec.all(Declaration):
            if each.flag not in _OPTIONS:
                raise Clash(
                    f"--{each.flag} is for a runs file. A model is searched as it was saved."
                )
        for each in spec.all(OfColumn):
            known = inputs if isinstance(each, Vary | Log | Ignore) else self._outputs
            if each.name in known or (each.name in inputs and each.key == ("goal", each.name)):
                continue
            if isinstance(each, Importance) and each.name in spec.goals:
                continue
            kind = "inputs" if known is inputs else "responses"
            is_class = known is not inputs and self.model.dataset.schema.has_classes
            raise GmblError(
                f"--{each.flag} {each.name}: name one of the model's {kind}, {listed(known)}."
                + (" p_CLASS is a class's probability." if is_class else "")
            )
        for name in spec.by_name(Importance).keys() - spec.goals.keys():
            raise GmblError(
                f"--importance {name}: that has no goal. Give it one, such as --maximize."
            )
        if not spec.goals:
            name = shlex.quote(self._outputs[0])
            raise GmblError(
                f"Say what you want: --maximize {name}, --minimize {name} or --match {name}=VALUE."
            )

    def _settle_inputs(self, spec: StudySpec, x: Floats) -> list[int]:
        """Put each input that nobody sets into the template, and return those that are factors."""
        predictor, factors = self.model.predictor, []
        times = self._time_inputs()
        for column, part in enumerate(self._inputs):
            declared, name = spec.factors.get(part.name), shlex.quote(part.name)
            if not predictor.used[column]:
                if declared:
                    factors.append(column)
                    self.notices.append(f"The model does not use {part.name}, so it has no effect.")
            elif part.name in spec.by_name(Ignore):
                if not self.model.tuned:
                    raise GmblError(
                        f"--ignore {part.name}: a gmstring needs a value of each input."
                    )
                self._template[column], self.fixed[part.name] = np.nan, None
            elif part.kind == "date" or (column in times and not declared):
                self._hold_time(column, declared, x)
            elif declared or predictor.needed[column]:
                factors.append(column)
            else:
                self._template[column], self.fixed[part.name] = np.nan, None
                self.notices.append(
                    f"The answer is for a new {part.name}. To name one, add --factor {name}=VALUE."
                )
        if not factors:
            raise GmblError("The model uses no input that can be set, so there is nothing to find.")
        return factors

    def _time_inputs(self) -> tuple[int, ...]:
        """Of a series, unless the model has no other input."""
        predictor = self.model.predictor
        return predictor.time_inputs if len(predictor.time_inputs) < sum(predictor.used) else ()

    def _hold_time(self, column: int, declared: Vary | None, x: Floats) -> None:
        part, data = self._inputs[column], self.model.dataset
        if declared and len(declared.levels) != 1:
            raise GmblError(f"A date can only be held, as in --factor {part.name}=2026-05-31.")
        if declared:
            only = [index == column for index in range(len(self._inputs))]
            self._template[column] = data.encode({part.name: declared.levels}, only)[0, column]
        else:
            order = self.model.predictor.time_order(self.model.memory)
            is_series = order is not None and column in self.model.predictor.time_inputs
            values = data.x[order, column] if is_series else np.sort(x[:, column])
            self._template[column] = values[~np.isnan(values)][-1]
        cell = decode(data.schema, self._template[None], data.y[:1], "").columns[column].cells()[0]
        self.fixed[part.name] = cell if isinstance(cell, str) else format_number(cell or 0.0)

    def _factors(self, spec: StudySpec, x: Floats) -> Iterator[Vary]:
        """What is not declared may take the values that the rows have."""
        found = {
            i: np.unique(x[:, i]) for i in self._columns if self._inputs[i].name not in spec.factors
        }
        numbers = [i for i in found if self._inputs[i].kind == "number" and len(found[i]) > 1]
        labels = [i for i in numbers if i in self.model.predictor.group_inputs]
        counted = [i for i in numbers if i not in labels and _are_counts(found[i])]
        has_range = len(counted + labels) < len(numbers) or any(
            f.high is not None for f in spec.factors.values()
        )
        if counted and not has_range and len(spec.goals) == 1 and spec.one(Match):
            # The standards of a calibration are often whole, and its answer lies between them.
            finest = max(counted, key=lambda i: len(found[i]))
            if len(found[finest]) >= _FEWEST_STANDARDS:
                counted.remove(finest)
        if names := [self._inputs[i].name for i in counted]:
            self.notices.append(
                f"Kept to the whole numbers that the rows have: {listed(names)}. To allow others, "
                f"add --factor {shlex.quote(names[0])}=LO:HI."
            )
        for column in self._columns:
            part = self._inputs[column]
            if column not in found:
                yield _checked_levels(spec.factors[part.name], part)
            elif part.kind == "category":
                levels = [part.levels[int(code)] for code in found[column]]
                yield Vary(part.name, levels=levels, origin="runs")
            elif column in numbers and column not in counted + labels:
                yield Vary(
                    part.name, float(found[column][0]), float(found[column][-1]), origin="runs"
                )
            else:
                yield Vary(part.name, levels=found[column].tolist(), origin="runs")

    def _responses(self, spec: StudySpec, inputs: list[str]) -> list[str]:
        """Each number; and the classes that are named."""
        factors, named = [inputs[i] for i in self._columns], [*spec.goals, *spec.by_name(Measure)]
        for text in spec.texts(SubjectTo):
            rules = parse_constraint(text, [*inputs, *self._outputs])
            named += [name for rule in rules for name in rule.coefficients]
        for name in (name for name in named if name not in (*factors, *self._outputs)):
            raise GmblError(
                f"{name} is not searched, so it can have no goal or rule. To vary it, add --factor "
                f"{shlex.quote(name)}=LO:HI."
            )
        numbers = [y.name for y in self.model.dataset.schema.outputs if not y.classes]
        return [name for name in self._outputs if name in (*named, *numbers)]

    def _sums(self, x: Floats) -> list[SubjectTo]:
        """Of mixtures. Unlike in a study no rule lifts them, since no row has another sum."""
        columns = [self._columns[i] for i in self._judged]
        factors = [Factor(self._inputs[i].name, levels=self._inputs[i].levels) for i in columns]
        sums = mixtures(factors, x[:, columns])
        self.notices += [
            f"Every row has {rule}, as in a mixture, so the answer has too." for rule in sums
        ]
        return [SubjectTo(str(rule)) for rule in sums]

    def _table(self, x: Floats, y: Floats) -> Table:
        data = self.model.dataset
        columns = decode(data.schema, x, y, "").columns
        inputs = [columns[i] for i in self._columns]
        names = [*(column.name for column in inputs), *self._outputs]
        return make_table(data.source, names, [*(c.stored for c in inputs), *map(Stored, y.T)])


def _response_names(model: Model) -> list[str]:
    schema = model.dataset.schema
    return [name for y in schema.outputs for name in schema.probability_names(y) or [y.name]]


def _without_gaps(rows: Ints, x: Floats, columns: list[int]) -> tuple[Ints, Floats]:
    """Those that have all these columns; or if they are few, all, with medians in their gaps."""
    complete = rows[~np.isnan(x[rows][:, columns]).any(axis=1)]
    rows = complete if len(complete) >= _FEWEST_COMPLETE * len(rows) else rows
    x = x[rows]
    for values in (x[:, column] for column in columns):
        known = np.sort(values[~np.isnan(values)])
        values[np.isnan(values)] = known[len(known) // 2] if len(known) else 0.0
    return rows, x


def _are_counts(values: Floats) -> bool:
    """Whole numbers that mostly follow each other, as of cylinders or stages, or 0 and 1."""
    return not (values % 1).any() and float(np.median(np.diff(values))) <= _WIDEST_COUNTING_STEP


def _checked_levels(factor: Vary, part: Input) -> Vary:
    """With its levels as the model spells them."""
    if part.kind != "category":
        return factor
    places = [find_name(part.levels, level) for level in factor.levels]
    if not places or None in places:
        raise GmblError(
            f"--factor {str(factor)!r}: the model's levels of {part.name} are "
            f"{listed(part.levels)}. Name one, or several as in a|b."
        )
    levels = [part.levels[place] for place in places if place is not None]
    return Vary(factor.name, levels=levels, origin="runs")
