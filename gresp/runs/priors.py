"""The files of --prior: runs of earlier studies, read by this study's factors and responses."""

import os
from dataclasses import replace

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.table import Column, Table
from gmbl.data.text import format_number, listed
from gmbl.errors import GmblError
from gresp.runs.columns import read_levels
from gresp.runs.results import read_results
from gresp.space import DesignSpace, Factor
from gresp.spec import LearnFrom
from gresp.spec.studyspec import StudySpec
from gresp.surfaces.earlier import EarlierStudy
from gresp.surfaces.experiments import Experiments

_FEWEST_RESULTS = 5
_OTHER_UNITS = 30  # One range is so many times as wide as the other.


def read_priors(
    spec: StudySpec, space: DesignSpace, runs: Table
) -> tuple[tuple[EarlierStudy, ...], list[str]]:
    """Those that have something to fit, and notices of how each was read."""
    readings = []
    for prior in spec.all(LearnFrom):
        if prior.table.is_file and prior.identity == os.path.realpath(runs.source):
            raise GmblError(f"--prior {prior}: that is this study's own file. Name another.")
        readings.append(_Reading(prior.table.read(spec.encoding), spec, space))
    studies = tuple(study for each in readings if (study := each.study()))
    return studies, [notice for each in readings for notice in each.notices]


class _Reading:
    def __init__(self, table: Table, spec: StudySpec, space: DesignSpace) -> None:
        self._table, self._spec, self._space = table, spec, space
        self.notices = list(table.notices)

    def study(self) -> EarlierStudy | None:
        source, (factors, settings) = self._table.source, self._varied()
        whole, results = ~np.isnan(settings).any(axis=1), {}
        for name, column in self._responses().items():
            values, _, _, trials = read_results(column, self._spec, name)
            values = (values if trials is None else values / trials)[whole]
            known = values[np.isfinite(values)]
            if len(known) >= _FEWEST_RESULTS and np.ptp(known):
                results[name] = values
        if not results or all(factor.block for factor in factors):
            self.notices.append(
                f"{source} has no say. It needs {_FEWEST_RESULTS} runs with all their settings, "
                "and both settings and results must vary."
            )
            return None
        responses, failed = np.column_stack([*results.values()]), np.zeros(whole.sum(), bool)
        runs = Experiments(settings[whole], responses, tuple(results), failed)
        return EarlierStudy(source, DesignSpace(factors), runs)

    def _varied(self) -> tuple[list[Factor], Floats]:
        """One value of a factor says nothing of its effect, so that counts as lacking it."""
        table, space = self._table, self._space
        if all(table.find(name) is None for name in self._spec.factors):
            raise GmblError(
                f"{table.source} has no column for any factor. Its columns are "
                f"{listed(table.names)}, and the factors are {listed(list(self._spec.factors))}."
            )
        factors, columns = zip(*map(self._factor, space.factors), strict=True)
        settings = np.column_stack(columns)
        varies = np.array([len(np.unique(values[~np.isnan(values)])) > 1 for values in columns])
        if lacking := [f.name for f, v in zip(space.factors, varies, strict=True) if f.free > v]:
            self.notices.append(f"{table.source} did not vary {listed(lacking)}.")
        settings = np.where(np.isnan(settings), space.rested(settings), settings)
        return [factors[i] for i in np.flatnonzero(varies)], settings[:, varies]

    def _factor(self, factor: Factor) -> tuple[Factor, Floats]:
        """As the earlier study had it, with its settings."""
        index = self._table.find(factor.name)
        if index is None or (column := self._table.columns[index]).missing().all():
            return factor, np.full(len(self._table), np.nan)
        if factor.categorical:
            levels, values = read_levels(column, factor.levels)
            ours = len(factor.levels)
            if factor.free and np.nanmin(values) >= ours and not factor.descriptors:
                self.notices.append(
                    f"{self._table.source} has other levels of {factor.name} only, such as "
                    f"{levels[ours]}. If they are this study's, spell them alike."
                )
            return replace(factor, levels=levels, choices=()), values
        values = column.numbers(as_dates=False)
        if factor.log:
            column.refuse(values <= 0, f"must be above 0, as {factor.name} is on a log scale.")
        values = self._in_our_units(factor, values)
        low, high = min(factor.low, np.nanmin(values)), max(factor.high, np.nanmax(values))
        return Factor(factor.name, low, high, log=factor.log), values

    def _in_our_units(self, factor: Factor, values: Floats) -> Floats:
        """A range far from this study's, as a small rig has, is laid over it end to end."""
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        if not factor.free or low == high:
            return values
        start, end = factor.to_unit(np.array([low, high]))
        gap, span = max(start - 1, -end), end - start
        if gap <= min(span, 1) and 1 / _OTHER_UNITS < span < _OTHER_UNITS:
            return values
        self.notices.append(
            f"{self._table.source} has {factor.name} from {format_number(low)} to "
            f"{format_number(high)}, which is taken to stand for {format_number(factor.low)} to "
            f"{format_number(factor.high)} here. If it does not, convert that column or rename it."
        )
        return factor.from_unit((factor.to_unit(values) - start) / span)

    def _responses(self) -> dict[str, Column]:
        """By name. One response may go by another, if just one column can be meant."""
        table, responses = self._table, self._spec.responses
        found = {name: table.column(name) for name in responses if table.find(name) is not None}
        taken = {table.find(name) for name in self._spec.roles()}
        others = [c for i, c in enumerate(table.columns) if i not in taken and c.kind != "empty"]
        numbers = [column for column in others if column.kind == "number"]
        if not found and len(responses) == len(numbers) == 1:
            found[responses[0]] = numbers[0]
            self.notices.append(f"{table.source}: {numbers[0].name} stands for {responses[0]}.")
        if not found:
            raise GmblError(
                f"{table.source} has no column for {listed(responses)}. Its columns are "
                f"{listed(table.names)}. Give the one with the results that name."
            )
        if unused := [c.name for c in others if all(c is not used for used in found.values())]:
            self.notices.append(f"Not used from {table.source}: {listed(unused)}.")
        return found
