"""`Study`: ask for runs, tell their results, and get the best settings. The commands call this.

It prints nothing. What the commands say as notes is in the `notices` of each answer.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Self, TypeVar, Unpack

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.coding import code_queries
from gmbl.data.roles import match_inputs
from gmbl.data.text import format_number
from gmbl.engine.runtime.workers import one_blas_thread
from gmbl.errors import GmblError
from gmbl.files import FilePath
from gresp.acquisition.proposals import Suggestions, suggest
from gresp.experiments import Experiments
from gresp.optimization.front import Front, pareto_front
from gresp.optimization.optimum import Optimum, optimize
from gresp.optimization.posterior import Options, breakthroughs
from gresp.predictions import Predictions, predict, query_schema
from gresp.runs.notebook import Notebook, has_runs_file, require_goal
from gresp.runs.problem import Cells, Problem
from gresp.runs.runsfile import refuse_unwritable
from gresp.runs.sharing import planning
from gresp.runs.told import told_runs
from gresp.spec.keywords import Declaration, Rows, declared_spec, table_of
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
        if path is None:
            self._begin(Notebook.in_memory(typed), options, typed)
        else:
            stamp = _stamp(path := os.fspath(path))
            self._begin(_open_or_draft(path, typed), options, typed, stamp)

    @classmethod
    def of(cls, notebook: Notebook, options: Options = _DEFAULTS) -> Self:
        """For a command: advice from one reading, whatever becomes of the file meanwhile."""
        study = cls.__new__(cls)
        study._begin(notebook, options, None)
        return study

    def _begin(
        self, notebook: Notebook, options: Options, typed: StudySpec | None, stamp: object = None
    ) -> None:
        self._notebook, self.options, self._typed, self._stamp = notebook, options, typed, stamp
        self._surfaces: Surfaces | None = None

    def __repr__(self) -> str:
        return f"<Study: {self.notebook.summary}>"

    @property
    def notebook(self) -> Notebook:
        path, typed = self._notebook.path, self._typed
        if typed and not self._notebook.memory and (stamp := _stamp(path)) != self._stamp:
            self._begin(_open_or_draft(path, typed), self.options, typed, stamp)
        return self._notebook

    @property
    def problem(self) -> Problem:
        return self.notebook.problem

    @property
    def runs(self) -> list[Cells]:
        """Each run's settings and results. A pending run has no results."""
        problem = self.problem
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
            tables = [table_of(_as_rows(runs), "the runs")]
            if results is not None:
                tables.append(table_of(_as_rows(results), "the results"))
            self._add(told_runs(self.problem, tables))

    def best(self) -> Best:
        """The best settings that the runs support."""
        problem, found, notices = self._solved(optimize)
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
        table = table_of(_as_rows(queries), "the queries")
        schema, needed = query_schema(self.problem)
        return self.predict_encoded(
            code_queries(table, match_inputs(table, schema, needed), schema), level
        )

    def predict_encoded(self, queries: Floats, level: float = 0.95) -> Predictions:
        """For rows of `query_schema`."""
        surfaces, problem = self.surfaces(), self._notebook.problem
        with one_blas_thread():
            found = predict(problem, surfaces, self._fit, queries, level)
        found.notices = (*self._notices(surfaces), *found.notices)
        return found

    def surfaces(self) -> Surfaces:
        problem = self.problem
        if self._surfaces is None:
            self._surfaces = self._fit(problem.experiments)
        return self._surfaces

    def _fit(self, runs: Experiments) -> Surfaces:
        problem = self._notebook.problem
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
        limits = _limit_notices(problem, found.surfaces, np.atleast_2d(found.settings))
        return problem, found, (*self._notices(found.surfaces), *limits, *found.notices)

    def _with_goal(self) -> Problem:
        require_goal(problem := self.problem)
        return problem

    def _notices(self, surfaces: Surfaces | None) -> list[str]:
        notebook = self._notebook
        return [
            *notebook.notices,
            *(suspect_notices(notebook.problem, surfaces) if surfaces else ()),
        ]

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """No other process plans meanwhile, so none proposes the same runs."""
        if self._notebook.memory:
            yield
            return
        refuse_unwritable(self._notebook.path)
        with planning(self._notebook.path):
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
    for run, name, expected in surfaces.suspects:
        if surfaces.keeps_outliers:
            advice = "It is fitted as it stands, so check or repeat it."
        elif run in best:
            advice = "It would be the best run. The surface leaves it out until a repeat agrees."
        else:
            advice = "Correct or repeat it. The surface leaves it out, unless you --keep-outliers."
        notices.append(
            f"Suspect run on line {problem.lines[run]}: {name} is "
            f"{format_number(runs.column(name)[run])} where the others predict "
            f"{format_number(float(f'{expected:.3g}'))}. {advice}"
        )
    return notices


def _limit_notices(problem: Problem, surfaces: Surfaces, settings: Floats) -> list[str]:
    """Of limits that nobody stated, where they cut an interval short."""
    return [
        f"{name} is taken to be {fit.possible.describe()}, as its name or its values suggest. "
        f"--bounds '{name}=:' lifts that."
        for name, fit in surfaces.responses.items()
        if name not in problem.experiments.possible
        and np.isin(fit.estimates(surfaces.points(settings)), fit.possible).any()
    ]


def _open_or_draft(path: str, typed: StudySpec) -> Notebook:
    read = Notebook.open if has_runs_file(path) else Notebook.draft
    return read(path, typed, needs_goal=False)


def _stamp(path: str) -> list[tuple[int, int]]:
    files = [os.stat(file) for file in (path, study_path(path)) if os.path.exists(file)]
    return [(file.st_mtime_ns, file.st_size) for file in files]


def _as_rows(rows: Rows) -> Rows:
    """A pandas row is one run."""
    if hasattr(rows, "iloc") and rows.ndim == 1 and all(isinstance(i, str) for i in rows.index):
        rows = rows.to_dict()
    return [rows] if isinstance(rows, Mapping) and not any(map(np.ndim, rows.values())) else rows
