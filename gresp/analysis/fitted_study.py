"""One reading of a study with all that is fitted to it, each thing once and when it is needed.

It decides which runs count and how they came about, so that the surfaces, the proposals and the
analysis agree on that.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from gmbl.engine.runtime.workers import one_blas_thread
from gmbl.errors import GmblError
from gresp.acquisition.proposals import Suggestions, suggest
from gresp.analysis.plots import new_plots
from gresp.analysis.slips import OddSetting, odd_settings
from gresp.analysis.structure import Structure, declared_structure, found_structure
from gresp.optimization.front import Front, pareto_front
from gresp.optimization.optimum import Optimum, optimize
from gresp.optimization.options import StudyOptions
from gresp.optimization.ranges import OperatingRanges, operating_ranges
from gresp.runs.problem import Cells, Problem
from gresp.runs.table import RunsTable
from gresp.spec import Terms
from gresp.surfaces.experiments import Experiments
from gresp.surfaces.fitted import Surfaces
from gresp.surfaces.observations import Observations
from gresp.surfaces.scales import AS_IT_IS, is_plain_log

if TYPE_CHECKING:
    from gresp.analysis.polynomial import PolynomialFit

_Found = TypeVar("_Found")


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
    def declared(self) -> Problem:
        """Without the runs that are left out for their settings, and before anything is fitted."""
        problem = self.table.problem
        if lines := self._slipped_lines():
            problem = problem.without(lines)
        return declared_structure(problem.expecting(self._running))

    @cached_property
    def structure(self) -> Structure:
        with one_blas_thread():
            return found_structure(self.declared, self.options)

    @property
    def problem(self) -> Problem:
        """With the scales, the whole plots and the drift that the results show."""
        return self.structure.problem

    @cached_property
    def surfaces(self) -> Surfaces:
        with one_blas_thread():
            return self._with_polynomials(self.structure.surfaces)

    def fit(self, runs: Experiments) -> Surfaces:
        """To other results of the same runs."""
        with one_blas_thread():
            return self._with_polynomials(self.options.fit(self.problem.space, runs))

    def polynomial(self, response: str, without: Sequence[int] = ()) -> "PolynomialFit":
        """Of the runs that the surface counts, less those on these lines."""
        return self._polynomial(self.structure.surfaces, response, without)

    def left_out(self, response: str | None = None) -> list[int]:
        """The lines that do not count, for this response or for any."""
        suspects = [] if self.options.keeps_outliers else self.structure.surfaces.suspects
        runs = [each.run for each in suspects if response in (None, each.response)]
        return sorted({*self._slipped_lines(), *(self.problem.lines[run] for run in runs)})

    @cached_property
    def as_it_stands(self) -> "FittedStudy":
        return FittedStudy(self.table, replace(self.options, keep_outliers=True))

    @cached_property
    def optimum(self) -> Optimum:
        return self._searched(optimize)

    @cached_property
    def front(self) -> Front:
        return self._searched(pareto_front)

    @cached_property
    def ranges(self) -> OperatingRanges:
        with one_blas_thread():
            return operating_ranges(self.optimum, self.options)

    def suggest(
        self, count: int, strategy: str, disaster: float | None, pareto: bool
    ) -> Suggestions:
        self.table.require_ranges()
        self.table.require_goal()
        problem = self.declared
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
                hard=problem.hard,
                cost=problem.cost,
                options=self.options,
                fitted=lambda: self.surfaces,
            )

    def next_plot(self) -> Cells:
        """The cell that makes new runs a whole plot of their own, if the study has those."""
        return new_plots(self.table.problem, 1, self._running)[0]

    def _searched(self, search: Callable[..., _Found]) -> _Found:
        self.table.require_goal()
        problem = self.problem
        with one_blas_thread():
            return search(
                self.surfaces, problem.goals, problem.bounds, self.options, problem.assurance
            )

    def _slipped_lines(self) -> list[int]:
        if self.options.keeps_outliers:
            return []
        return [each.line for each in self.odd_settings if each.is_slip]

    def _polynomial(
        self, surfaces: Surfaces, response: str, without: Sequence[int] = ()
    ) -> "PolynomialFit":
        from gresp.analysis.polynomial import fit_polynomial

        problem, runs = self.problem, surfaces.trusted
        results = Observations.of(problem.space.factors, runs.settings, runs, response)
        values = results.values.copy()
        values[np.flatnonzero(np.isin(problem.lines, without))] = np.nan
        fit = surfaces.responses.get(response)
        stated = [each.text for each in problem.spec.of_response(Terms, response)]
        scale = fit.transform if fit else AS_IT_IS
        with one_blas_thread():
            return fit_polynomial(
                problem.space, replace(results, values=values), response, scale, stated
            )

    def _with_polynomials(self, surfaces: Surfaces) -> Surfaces:
        """Stated terms are the surface. So is a plane on a log scale, the classical power law, if
        the runs need no more; and the analysis of groups, if it explains them better.
        """
        if self.options.surface != "auto" or self.options.gmstring:
            return surfaces
        for name, fit in list(surfaces.responses.items()):
            is_stated = bool(self.problem.spec.of_response(Terms, name))
            may_suit = is_plain_log(fit.transform) or fit.runs.groups.size > 0
            if is_stated or (may_suit and not fit.runs.guides):
                from gresp.analysis.polynomial_surface import surface_if_fit

                try:
                    polynomial = self._polynomial(surfaces, name)
                except GmblError:
                    if is_stated:
                        raise
                    continue
                if surface := surface_if_fit(polynomial, surfaces.coordinates, fit, is_stated):
                    surfaces = surfaces.with_surface(name, surface)
        return surfaces
