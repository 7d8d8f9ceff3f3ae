"""`Study`: ask for runs, tell their results, and get the best settings. The commands call this.

It prints nothing. What the commands say as notes is in the `notices` of each answer.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Self, TypeVar, Unpack

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.coding import code_queries
from gmbl.data.roles import match_inputs
from gmbl.data.text import format_number, listed
from gmbl.engine.runtime.workers import one_blas_thread
from gmbl.errors import GmblError
from gmbl.files import FilePath
from gresp.acquisition.proposals import Suggestions, suggest
from gresp.analysis.findings import Findings, analysis_of, in_brief
from gresp.analysis.polynomial import Fit
from gresp.analysis.slips import OddSetting, odd_settings
from gresp.experiments import Experiments
from gresp.optimization.front import Front, pareto_front
from gresp.optimization.objectives import Goal
from gresp.optimization.optimum import Optimum, optimize
from gresp.optimization.posterior import Options
from gresp.optimization.suspects import breakthroughs
from gresp.predictions import Predictions, predict, query_schema
from gresp.runs.notebook import Notebook, has_runs_file, require_goal
from gresp.runs.problem import Cells, Problem
from gresp.runs.runsfile import refuse_unwritable
from gresp.runs.sharing import planning
from gresp.runs.told import rows_table, told_runs
from gresp.spec.keywords import Declaration, Rows, declared_spec
from gresp.spec.studyfile import StudySpec, study_path
from gresp.surfaces.fitted import Surfaces

_DEFAULTS = Options()
_Found = TypeVar("_Found", bound=Optimum | Front)


class Proposals(list[Cells]):
    """Runs to do, each {column: setting}. `details` says how they were chosen."""

    def __init__(self, runs: Iterable[Cells], details: Suggestions, notices: Iterable[str]) -> None:
        super().__init__(runs)
        self.details, self.notices = details, tuple(notices)


class TradeOffs(list[Cells]):
    """The front, from the best in the first goal on: settings, and Y_pred, Y_low and Y_high."""

    def __init__(self, rows: Iterable[Cells], details: Front, notices: Iterable[str]) -> None:
        super().__init__(rows)
        self.details, self.notices = details, tuple(notices)


@dataclass(frozen=True, repr=False)
class Best(Optimum):
    """`point` has the best settings by name, and `predicted` each response there."""

    point: Cells

    def __repr__(self) -> str:
        shown = ("point", "predicted", "supported", "notices")
        return f"Best({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


class Study:
    """A study in the runs file at `path`, or in memory if there is none.

    The keywords are the options of the commands, and change a stored study as those do. A file is
    created by the first `ask` or `tell`, and is read anew whenever it has changed.
    """

    def __init__(
        self,
        path: FilePath | None = None,
        *,
        seed: int = 0,
        surface: str = "auto",
        gmstring: str | None = None,
        keep_outliers: bool = False,
        **declaration: Unpack[Declaration],
    ) -> None:
        typed = declared_spec(declaration)
        options = Options(seed, gmstring, surface, keep_outliers=keep_outliers)
        self._home = os.getcwd()
        if path is None:
            self._begin(Notebook.in_memory(typed), options, typed)
        else:
            stamp = _stamp(path := os.fspath(path))
            self._begin(_open_or_draft(path, typed), options, typed, stamp)

    @classmethod
    def of(
        cls, notebook: Notebook, options: Options = _DEFAULTS, running: Sequence[Cells] = ()
    ) -> Self:
        """For a command: advice from one reading, whatever becomes of the file meanwhile."""
        study = cls.__new__(cls)
        study._begin(notebook, options, None)
        study._running = list(running)
        return study

    def _begin(
        self, notebook: Notebook, options: Options, typed: StudySpec | None, stamp: object = None
    ) -> None:
        self._notebook, self.options, self._typed, self._stamp = notebook, options, typed, stamp
        self._surfaces: Surfaces | None = None
        self._screened: tuple[Problem, list[OddSetting]] | None = None
        self._running: list[Cells] = []

    def __repr__(self) -> str:
        return f"<Study: {self.notebook.summary}>"

    @property
    def notebook(self) -> Notebook:
        path, typed = self._notebook.path, self._typed
        if typed and not self._notebook.memory:
            if not os.path.isdir(self._home) or not os.path.samefile(self._home, "."):
                path = os.path.join(self._home, path)
                typed = typed.with_paths(lambda file: os.path.join(self._home, file))
            if (stamp := _stamp(path)) != self._stamp or path != self._notebook.path:
                self._begin(_open_or_draft(path, typed), self.options, typed, stamp)
        return self._notebook

    @property
    def problem(self) -> Problem:
        """The runs that count."""
        return self._screen()[0]

    def _screen(self) -> tuple[Problem, list[OddSetting]]:
        problem = self.notebook.problem
        if self._screened is None:
            with one_blas_thread():
                odd = odd_settings(problem)
            slips = [each.line for each in odd if each.is_slip]
            if slips and not self.options.keeps_outliers:
                problem = problem.without(slips)
            self._screened = problem.expecting(self._running), odd
        return self._screened

    def as_it_stands(self) -> "Study | None":
        """This study with no suspect left out, if any is."""
        if self.options.keeps_outliers or not self.suspect_lines():
            return None
        return Study.of(self._notebook, replace(self.options, keep_outliers=True))

    def suspect_lines(self) -> list[int]:
        problem, odd = self._screen()
        results = [problem.lines[suspect.run] for suspect in self.surfaces().suspects]
        return sorted({*results, *(each.line for each in odd if each.is_slip)})

    def suspect_notices(self, surfaces: Surfaces | None) -> list[str]:
        problem, odd = self._screen()
        notices = [_odd_setting_notice(each, self.options.keeps_outliers) for each in odd]
        return notices + (suspect_notices(problem, surfaces) if surfaces else [])

    @property
    def runs(self) -> list[Cells]:
        """Each run's settings and results. A pending run has no results."""
        problem = self.notebook.problem
        return [
            problem.point(setting, with_block=True) | problem.results(run)
            for run, setting in enumerate(problem.experiments.settings)
        ]

    def ask(
        self,
        count: int = 1,
        *,
        append: bool = True,
        strategy: str = "auto",
        disaster: float | None = None,
        pareto: bool = False,
    ) -> Proposals:
        """The next runs, chosen together. With `append` they are pending until they are told."""
        if not isinstance(count, int | np.integer) or count < 1:
            raise GmblError(f"Ask for 1 run or more, not {count!r}.")
        with self._changing() if append else nullcontext(), one_blas_thread():
            problem = self._with_goal()
            self.notebook.require_ranges()
            found = suggest(
                problem.space,
                problem.goals,
                problem.experiments,
                count,
                strategy,
                bounds=problem.bounds,
                disaster=disaster,
                pareto=pareto,
                options=self.options,
            )
            notices = [*self._notices(found.surfaces), *found.notices]
            if found.surfaces:
                notices += found.surfaces.limit_notices(found.settings)
            notices += [
                f"Run {number} repeats line {problem.lines[run]}, to see if its result holds."
                for number, run in enumerate(found.repeats, 1)
            ]
            proposals = Proposals(map(problem.cells, found.settings), found, notices)
            if append:
                self._add(proposals)
        return proposals

    def tell(self, runs: Rows, results: Rows = None) -> None:
        """Record one run or several: settings with results, or the two side by side.

        A result is a number, or "fail". With one response, `results` may be bare numbers. A run
        completes the pending run that has its settings, and any other is added.
        """
        with self._changing():
            self._add(told_runs(self.notebook.problem, runs, results))

    def best(self) -> Best:
        """The best settings that the runs support."""
        problem, found, notices = self._solved(optimize)
        if lines := [str(problem.lines[suspect.run]) for suspect in found.kept_from]:
            notices += (
                f"The surface promises more near the suspect run on line {listed(lines)}. These "
                "settings keep away from it until a repeat settles it, which suggest proposes.",
            )
        if whole := self.as_it_stands():
            other, named = whole.best(), listed(list(map(str, self.suspect_lines())))
            point = ", ".join(
                f"{n} = {v if isinstance(v, str) else f'{v:.5g}'}" for n, v in other.point.items()
            )
            notices += (f"With line {named} as it stands, the best settings would be {point}.",)
        return Best(**vars(replace(found, notices=notices)), point=problem.point(found.settings))

    def front(self) -> TradeOffs:
        """The settings at which no goal is predicted to gain unless another loses."""
        problem, found, notices = self._solved(pareto_front)
        rows = list(map(problem.point, found.settings))
        points = found.surfaces.points(found.settings)
        for name, fit in found.surfaces.responses.items():
            estimates = fit.estimates(points).tolist()
            for row, (value, low, high, *_) in zip(rows, estimates, strict=True):
                row |= {f"{name}_pred": value, f"{name}_low": low, f"{name}_high": high}
        return TradeOffs(rows, found, notices)

    def predict(self, queries: Rows, level: float = 0.95) -> Predictions:
        """The columns of `gresp predict`, for one setting or several."""
        table = rows_table(queries, "the queries")
        schema, needed = query_schema(self.problem)
        return self.predict_encoded(
            code_queries(table, match_inputs(table, schema, needed), schema), level
        )

    def predict_encoded(self, queries: Floats, level: float = 0.95) -> Predictions:
        """For rows of `query_schema`."""
        surfaces, problem = self.surfaces(), self.problem
        with one_blas_thread():
            found = predict(problem, surfaces, self._fit, queries, level)
        found.notices = (*self._notices(surfaces), *found.notices)
        return found

    def analysis_of(self, goal: Goal) -> tuple[Fit, Findings]:
        """Of the runs that the surfaces count."""
        (problem, odd), surfaces = self._screen(), self.surfaces()
        suspects = [
            (problem.lines[each.run], each.value, each.expected)
            for each in surfaces.suspects
            if each.response == goal.response
        ]
        suspects += [(each.line, np.nan, np.nan) for each in odd if each.is_slip]
        suspects = [] if surfaces.keeps_outliers else sorted(suspects)
        lines = [line for line, _, _ in suspects]
        fit, findings = analysis_of(problem, goal, lines)
        notices = [*self._notices(surfaces), *fit.notices]
        with suppress(GmblError):  # The other fit may be impossible.
            if kept := [run["line"] for run in findings["suspect_runs"]]:
                other = in_brief(analysis_of(problem, goal, lines + kept)[1])
                named = listed(list(map(str, kept)))
                notices.append(f"Without line {named}, the fit of {goal.response} would {other}.")
            if lines and (whole := analysis_of(self.notebook.problem, goal)[1])["runs"] > len(
                fit.rows
            ):
                named = listed(list(map(str, lines)))
                notices.append(
                    f"With line {named} as it stands, the fit of {goal.response} would "
                    f"{in_brief(whole)}."
                )
        keys = ("line", "observed", "expected")
        findings["suspect_runs"][:0] = [
            dict(zip(keys, each, strict=True), studentized_residual=np.nan, left_out=True)
            for each in suspects
        ]
        return fit, findings | {"notices": notices}

    def surfaces(self) -> Surfaces:
        problem = self.problem
        if self._surfaces is None:
            self._surfaces = self._fit(problem.experiments)
        return self._surfaces

    def _fit(self, runs: Experiments) -> Surfaces:
        problem = self.problem
        with one_blas_thread():
            return self.options.fit(problem.space, problem.goals, problem.bounds, runs)

    def _solved(self, solve: Callable[..., _Found]) -> tuple[Problem, _Found, tuple[str, ...]]:
        """The problem, what `solve` finds for it, and all the notices on that."""
        problem = self._with_goal()
        with one_blas_thread():
            found: _Found = solve(
                problem.space,
                problem.goals,
                problem.experiments,
                bounds=problem.bounds,
                options=self.options,
            )
        self._surfaces = found.surfaces
        limits = found.surfaces.limit_notices(np.atleast_2d(found.settings))
        return problem, found, (*self._notices(found.surfaces), *limits, *found.notices)

    def _with_goal(self) -> Problem:
        require_goal(problem := self.problem)
        return problem

    def _notices(self, surfaces: Surfaces | None) -> list[str]:
        return [*self.notebook.notices, *self.problem.notices, *self.suspect_notices(surfaces)]

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """No other process plans meanwhile, so none proposes the same runs."""
        if self._notebook.memory:
            yield
            return
        refuse_unwritable(path := self.notebook.path)
        with planning(path):
            self._stamp = None  # A change within one tick of the clock leaves no trace.
            self.notebook.require_appendable()
            yield

    def _add(self, runs: Sequence[Cells]) -> None:
        notebook, typed = self._notebook, self._typed
        if notebook.memory and typed:
            notebook = Notebook.in_memory(typed, notebook.memory.with_runs(runs))
        else:
            (notebook.append if has_runs_file(notebook.path) else notebook.create)(runs)
        self._begin(notebook, self.options, typed)


def suspect_notices(problem: Problem, surfaces: Surfaces) -> list[str]:
    """The same from every command that fits."""
    runs, notices = problem.experiments, []
    best = breakthroughs(surfaces, problem.goals, runs)
    for run, name, value, expected, _ in surfaces.suspects:
        if surfaces.keeps_outliers:
            advice = "It is fitted as it stands, so check or repeat it."
        elif run in best:
            advice = "It would be the best run. It is left out until a repeat agrees."
        else:
            advice = "Correct or repeat it. It is left out, unless you --keep-outliers."
        notices.append(
            f"Suspect run on line {problem.lines[run]}: {name} is "
            f"{format_number(value)} where the others predict "
            f"{format_number(float(f'{expected:.3g}'))}. {advice}"
        )
    return notices


def _odd_setting_notice(odd: OddSetting, keeps_outliers: bool) -> str:
    if odd.factor is None:
        text = f"Line {odd.line} misses an equality that the other runs keep to."
    else:
        text = f"Line {odd.line} has {odd.factor} = {format_number(odd.value)}, far from the "
        text += "other runs."
    if odd.meant is not None:
        text += f" Its results would fit {format_number(odd.meant)}."
    if keeps_outliers or not odd.is_slip:
        return f"{text} It is fitted as it stands, so check it."
    return f"{text} Correct it. It is left out, unless you --keep-outliers."


def _open_or_draft(path: str, typed: StudySpec) -> Notebook:
    read = Notebook.open if has_runs_file(path) else Notebook.draft
    return read(path, typed, needs_goal=False)


def _stamp(path: str) -> list[tuple[int, int]]:
    files = [os.stat(file) for file in (path, study_path(path)) if os.path.exists(file)]
    return [(file.st_mtime_ns, file.st_size) for file in files]
