"""What the surfaces predict for queries, in gmbl's columns, and whether measured results agree.

A query is read as gmbl reads one. Its inputs are the factors, the block and then the responses
and weights, of which the last are optional. A result agrees if it lies in the interval for one run.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.data.coding import code_queries
from gmbl.data.queries import Batch, from_file, from_texts
from gmbl.data.roles import match_inputs
from gmbl.data.schema import Input, Output, Schema
from gmbl.data.table import Table
from gmbl.data.text import Cell, count, find_name
from gmbl.engine.runtime.workers import one_blas_thread
from gmbl.errors import GmblError
from gmbl.family import Binomial
from gmbl.files import FilePath
from gmbl.reports.sections import TableResult
from gresp.analysis.fitted_study import FittedStudy
from gresp.optimization.candidates import fixed_factors
from gresp.optimization.limits import Limits
from gresp.reports.notices import notices_of
from gresp.reports.words import lines_text, reliability_column
from gresp.runs.incoming import measured_in
from gresp.runs.problem import Problem
from gresp.surfaces.fitted import Surfaces
from gresp.surfaces.observations import median_weight
from gresp.surfaces.response import CountedFit, ResponseFit

Column = np.ndarray[Any, Any]

_ENDS = ("pred", "low", "high", "mean_low", "mean_high")
_TROUBLES = {
    "missing": "No prediction for {}: a setting is missing.",
    "unseen": "Only a rough guess for {}, with a level that no run has.",
    "outside": "No interval holds for {} beyond both the bounds and the runs.",
}
_MOST_SET_ASIDE = 0.25  # of the runs


class Predictions(dict[str, Column], TableResult):
    """Columns by name, as arrays. `status` has ok, missing, outside or unseen for each query.

    In a batch from a pipe, `fault` says why a line could not be read.
    """

    notices: Sequence[str] = ()

    def __init__(self, study: FittedStudy, queries: Batch, level: float) -> None:
        self._of_chance = reliability_column([*study.problem.table.names, *queries.names])
        self._least = study.problem.assurance.reliability
        with one_blas_thread():
            columns, self.status, notices = _predict(study, queries, level, self._of_chance)
        super().__init__(columns)
        self._queries, self.fault = queries, queries.fault
        self.notices = (*notices_of(study, study.surfaces), *queries.notices, *notices)

    @property
    def all_ok(self) -> bool:
        """Whether every query is ok and reliable enough, and every measured value agrees."""
        if self._least and not np.all(self.get(self._of_chance, 1.0) >= self._least):
            return False
        verdicts = [cell for name in self if name.endswith("_agrees") for cell in self[name]]
        return not self._queries.blanks and set(self.status) <= {"ok"} and "no" not in verdicts

    def table(
        self, status: bool = False, bare: bool = False, intervals: bool = True
    ) -> tuple[Sequence[str], list[list[Cell]]]:
        """The queries' own columns, unless it is `bare`, and then the answers."""
        queries = self._queries
        columns = {} if bare else dict(zip(queries.names, queries.columns, strict=True))
        columns |= {
            n: column.tolist() for n, column in self.items() if intervals or n.endswith("_pred")
        }
        if bare:
            columns.pop(self._of_chance, None)
        columns = {name: cells + [None] * queries.blanks for name, cells in columns.items()}
        if status:
            name = "gresp_status" if "status" in map(str.casefold, queries.names) else "status"
            columns[name] = self.status.tolist() + ["missing"] * queries.blanks
        return list(columns), list(columns.values())


def predict_table(study: FittedStudy, table: Table, level: float) -> Predictions:
    schema, needed = _query_schema(study.problem)
    x = code_queries(table, match_inputs(table, schema, needed), schema)
    return Predictions(study, Batch(table.names, [c.cells() for c in table.columns], x), level)


def predict_batches(
    study: FittedStudy, queries: FilePath | Sequence[str], level: float
) -> Iterator[Predictions]:
    problem = study.problem
    schema, needed = _query_schema(problem)
    if isinstance(queries, str | os.PathLike):
        notation = problem.spec.encoding, problem.table.dialect.decimal
        batches = from_file(queries, schema, needed, *notation)
    else:
        batches = map(_without_empty_columns, from_texts(queries, schema, needed))
    return _in_like_columns(Predictions(study, batch, level) for batch in batches)


def _in_like_columns(batches: Iterator[Predictions]) -> Iterator[Predictions]:
    """A batch without measured values keeps the verdicts' columns of those before it."""
    names: list[str] = []
    for found in batches:
        if set(found) < set(names):
            blank = np.full(len(found.status), "")
            found.update({name: found.pop(name, blank) for name in names})
        names = list(found)
        yield found


def _without_empty_columns(batch: Batch) -> Batch:
    """A text has a column for each optional input too."""
    given = [i for i, cells in enumerate(batch.columns) if any(c is not None for c in cells)]
    return replace(
        batch, names=[batch.names[i] for i in given], columns=[batch.columns[i] for i in given]
    )


def _query_schema(problem: Problem) -> tuple[Schema, list[bool]]:
    """What a query may have, and which of that it must have."""
    space = problem.space
    inputs = [
        Input(f.name, "category", levels=f.known_levels, sparse=f.block)
        if f.categorical
        else Input(f.name)
        for f in space.factors
    ]
    inputs += [
        Input(name, "category" if _is_binomial(problem, name) else "number", sparse=True)
        for name in _measurable(problem)
    ]
    needed = {f.name for f in space.factors if f.free} - space.only_if.keys()
    schema = Schema(
        tuple(inputs), tuple(map(Output, problem.responses)), tuple(problem.table.names)
    )
    return schema, [part.name in needed for part in inputs]


def _measurable(problem: Problem) -> list[str]:
    """The columns in which a query may say how its run turned out."""
    return [n for n in problem.table.names if n in (*problem.responses, *problem.spec.weights)]


def _is_binomial(problem: Problem, name: str) -> bool:
    return isinstance(problem.experiments.families.get(name), Binomial)


def _measured(problem: Problem, queries: Batch) -> tuple[Floats, Floats]:
    """Each (queries, responses): the values as they are fitted, and their weights, or NaN."""
    names, given = _measurable(problem), dict[str, list[Cell]]()
    numbers = dict(zip(names, queries.x[:, -len(names) :].T, strict=True))
    for name in names:
        place = find_name(queries.names, name)
        if place is None or all(cell is None for cell in queries.columns[place]):
            continue
        if _is_binomial(problem, name):
            given[name] = queries.columns[place]
        elif name in problem.spec.weights:
            given[name] = [None if np.isnan(value) else value for value in numbers[name].tolist()]
    measured = np.column_stack([numbers[name] for name in problem.responses])
    weights = np.full(measured.shape, np.nan)
    for place, name in enumerate(problem.responses if given else ()):
        values, own = measured_in(problem.table, problem.spec, name, given, "the queries")
        if _is_binomial(problem, name):
            measured[:, place] = values
        if own is not None:
            counts = ~np.isnan(values) | any(n in given for n in problem.spec.weights)
            weights[:, place] = np.where(counts & (own > 0), own, np.nan)
    return measured, weights


def _estimates(fit: ResponseFit, points: Floats, level: float, times: Floats) -> Floats:
    """`_ENDS` and the noise, for runs that have so many `times` the usual weight."""
    estimates = np.c_[fit.estimates(points, level), fit.noise(points)]
    if not len(rows := np.flatnonzero(times != 1)):
        return estimates
    if isinstance(fit, CountedFit):
        for each in np.unique(times[rows]):
            weights, own = (each * fit.runs.weights).round(9), times == each
            weighed = replace(fit, runs=replace(fit.runs, weights=weights))
            estimates[own] = _estimates(weighed, points[own], level, np.ones(own.sum()))
        return estimates
    # A weight changes the run's own error, and not that of its groups.
    kriging, rows = fit.kriging, rows[~np.isnan(estimates[rows, 1])]
    share = np.exp(kriging.parameters["noise"][0]) * (kriging.scale / kriging.noise) ** 2
    variance = 1 - share + share / times[rows]
    if len(rows):
        mean, (of_mean, of_run) = (
            fit.surface.mean(points[rows]),
            fit.surface.margins(points[rows], level),
        )
        margin = np.sqrt(of_mean**2 + variance * np.maximum(of_run**2 - of_mean**2, 0))
        estimates[rows, 1:3] = fit.back(np.array([mean - margin, mean + margin])).T
        estimates[rows, -1] *= np.sqrt(variance)
    return estimates


def _predict(
    study: FittedStudy, queries: Batch, level: float, of_chance: str
) -> tuple[dict[str, Column], Column, list[str]]:
    """The columns, each query's status, and notices. `queries` go by `_query_schema`.

    `of_chance` names the column for the reliability.
    """
    problem = study.problem
    if not 0 < level < 1:
        raise GmblError(
            f"The level of an interval lies between 0 and 1, as 0.95 does, not {level}."
        )
    if not study.surfaces.responses:
        raise GmblError("No run has a result yet. Fill in some results first.")
    measured, weights = _measured(problem, queries)
    settings, status = _settings(problem, queries.x[:, : len(problem.space.factors)])
    surfaces, notices = _without_the_queries(study, settings, measured)
    answered, columns = ~np.isnan(settings).any(axis=1), dict[str, Column]()
    points = surfaces.points(settings[answered])
    for name, fit in surfaces.responses.items():
        estimates = np.full((len(settings), len(_ENDS) + 1), np.nan)
        place, runs = problem.responses.index(name), surfaces.trusted
        known = runs.weights.get(name, np.ones(len(runs)))[runs.having([name])]
        times = np.nan_to_num(weights[answered, place] / median_weight(known), nan=1)
        if len(points):
            estimates[answered] = _estimates(fit, points, level, times)
        columns |= dict(
            zip((f"{name}_{end}" for end in (*_ENDS, "noise")), estimates.T, strict=True)
        )
        values, (low, high) = measured[:, place], estimates.T[1:3]
        checked, agrees = ~np.isnan(values + low), (low <= values) & (values <= high)
        is_header = not len(values) and find_name(queries.names, name) is not None  # of a pipe
        if checked.any() or is_header:
            columns[f"{name}_agrees"] = np.where(checked, np.where(agrees, "yes", "no"), "")
        if checked.any():
            notices.append(_verdict(name, agrees[checked], level))
    if problem.bounds and all(bound.response in surfaces.responses for bound in problem.bounds):
        columns[of_chance] = chances = np.full(len(settings), np.nan)
        limits = Limits(surfaces, problem.bounds, problem.assurance)
        if len(points) and limits.is_known:
            chances[answered] = limits.reliability(settings[answered])
        if unsure := int((chances < (least := problem.assurance.reliability)).sum()):
            notices.append(
                f"The reliability is under {least:g} for {count(unsure, 'query', 'queries')}."
            )
    notices += surfaces.limit_notices(settings[answered], level)
    for kind, text in _TROUBLES.items():
        if number := int((status == kind).sum()):
            notices.append(text.format(count(number, "query", "queries")))
    return columns, status, notices


def _settings(problem: Problem, given: Floats) -> tuple[Floats, Column]:
    """With what a query may leave out filled in, and each query's status."""
    space, runs = problem.space, problem.experiments
    done = runs.settings[~np.isnan(runs.responses).all(axis=1)]
    usual = fixed_factors(space, done, measured_only=True)
    settings = space.rested(np.where(np.isnan(given) & ~space.free, usual, given))
    missing, applies = np.isnan(settings).any(axis=1), space.applies(settings)
    unseen, outside = np.zeros((2, len(settings)), bool)
    for factor, values, tried, used in zip(
        space.factors, settings.T, done.T, applies.T, strict=True
    ):
        if factor.categorical:
            values[values < 0] = len(factor.known_levels)
            unseen |= used & ~np.isin(values, tried)
        else:
            outside |= (values < tried.min(initial=factor.low)) | (
                values > tried.max(initial=factor.high)
            )
            values[factor.log & (values <= 0)] = np.nan
    return settings, np.select([missing, unseen, outside], list(_TROUBLES), "ok")


def _without_the_queries(
    study: FittedStudy, settings: Floats, measured: Floats
) -> tuple[Surfaces, list[str]]:
    """A confirmation run that is among the runs already would vouch for itself."""
    problem, surfaces = study.problem, study.surfaces
    runs = problem.experiments
    recorded: Bools = np.zeros(len(runs), bool)
    for ours, theirs in zip(runs.responses.T, measured.T, strict=True):
        asked = set(map(tuple, np.c_[settings, theirs][~np.isnan(theirs)].tolist()))
        recorded |= [tuple(row) in asked for row in np.c_[runs.settings, ours].tolist()]
    if not recorded.any():
        return surfaces, []
    if recorded.mean() > _MOST_SET_ASIDE:
        fitted = f"The surface is fitted to {recorded.sum():,} of these very results"
        return surfaces, [f"{fitted}, so it is no surprise if they agree."]
    lines = lines_text([problem.lines[run] for run in np.flatnonzero(recorded)])
    others = replace(runs, responses=np.where(recorded[:, None], np.nan, runs.responses))
    return study.fit(others), [f"For a fair check, the surface is fitted without {lines}."]


def _verdict(name: str, agrees: Bools, level: float) -> str:
    interval = f"the {100 * level:g}% interval for one run"
    if len(agrees) > 1:
        measured = count(len(agrees), "measured value")
        return f"Of {measured} of {name}, {agrees.sum():,} lie in {interval}."
    if agrees[0]:
        return f"The measured {name} agrees with the prediction: it lies in {interval}."
    return f"The measured {name} does not agree with the prediction: it lies outside {interval}."
