"""One reading of a study with all that is fitted to it, each thing once and when it is needed.

It decides which runs count, so that the surfaces, the proposals and the analysis agree on that.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from gmbl.engine.runtime.workers import one_blas_thread
from gresp.acquisition.proposals import Suggestions, suggest
from gresp.analysis.slips import OddSetting, odd_settings
from gresp.optimization.front import Front, pareto_front
from gresp.optimization.optimum import Optimum, optimize
from gresp.optimization.options import StudyOptions
from gresp.runs.problem import Cells, Problem
from gresp.runs.table import RunsTable
from gresp.surfaces.experiments import Experiments
from gresp.surfaces.fitted import Surfaces


class FittedStudy:
    """`running` are runs that are under way, but not in the table."""

    def __init__(
        self, table: RunsTable, options: StudyOptions, running: Sequence[Cells] = ()
    ) -> None:
        self.table, self.options, self._running = table, options, list(running)

    @cached_property
    def odd_settings(self) -> list[OddSetting]:
        with one_blas_thread():
            return odd_settings(self.table.problem)

    @cached_property
    def problem(self) -> Problem:
        """Without the runs that are left out for their settings."""
        problem = self.table.problem
        if lines := self._slipped_lines():
            problem = problem.without(lines)
        return problem.expecting(self._running)

    @cached_property
    def surfaces(self) -> Surfaces:
        return self.fit(self.problem.experiments)

    def fit(self, runs: Experiments) -> Surfaces:
        problem = self.problem
        with one_blas_thread():
            return self.options.fit(problem.space, problem.goals, problem.bounds, runs)

    def left_out(self, response: str | None = None) -> list[int]:
        """The lines that do not count, for this response or for any."""
        suspects = [] if self.options.keeps_outliers else self.surfaces.suspects
        runs = [each.run for each in suspects if response in (None, each.response)]
        return sorted({*self._slipped_lines(), *(self.problem.lines[run] for run in runs)})

    def as_it_stands(self) -> "FittedStudy":
        return FittedStudy(self.table, replace(self.options, keep_outliers=True))

    @cached_property
    def optimum(self) -> Optimum:
        self.table.require_goal()
        with one_blas_thread():
            return optimize(self.surfaces, self.problem.goals, self.problem.bounds, self.options)

    @cached_property
    def front(self) -> Front:
        self.table.require_goal()
        with one_blas_thread():
            return pareto_front(
                self.surfaces, self.problem.goals, self.problem.bounds, self.options
            )

    def suggest(
        self, count: int, strategy: str, disaster: float | None, pareto: bool
    ) -> Suggestions:
        self.table.require_ranges()
        self.table.require_goal()
        problem = self.problem
        with one_blas_thread():
            return suggest(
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

    def _slipped_lines(self) -> list[int]:
        if self.options.keeps_outliers:
            return []
        return [each.line for each in self.odd_settings if each.is_slip]
