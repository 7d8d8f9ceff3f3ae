"""What the surfaces predict for queries, in gmbl's columns, and whether measured results agree.

A query is read as gmbl reads one. Its inputs are the factors, the block and then the responses, of
which the last two are optional. A result agrees if it lies in the interval for one run.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.data.schema import Input, Output, Schema
from gmbl.data.text import count, listed
from gmbl.errors import GmblError
from gresp.experiments import Experiments
from gresp.optimization.candidates import fixed_factors
from gresp.runs.problem import Problem
from gresp.surfaces.fitted import Surfaces

Column = np.ndarray[Any, Any]

_ENDS = ("pred", "low", "high", "mean_low", "mean_high")
_TROUBLES = {
    "missing": "No prediction for {}: a setting is missing.",
    "unseen": "Only a rough guess for {}, with a level that no run has.",
    "outside": "No interval holds for {} beyond both the bounds and the runs.",
}
_MOST_SET_ASIDE = 0.25  # of the runs


class Predictions(dict[str, Column]):
    """Columns by name. `status` has ok, missing, outside or unseen for each query."""

    def __init__(self, columns: dict[str, Column], status: Column, notices: Iterable[str]) -> None:
        super().__init__(columns)
        self.status, self.notices = status, tuple(notices)


def query_schema(problem: Problem) -> tuple[Schema, list[bool]]:
    """What a query may have, and which of that it must have."""
    space = problem.space
    inputs = [
        Input(f.name, "category", levels=f.known_levels, sparse=f.block)
        if f.categorical
        else Input(f.name)
        for f in space.factors
    ]
    inputs += [Input(name, sparse=True) for name in problem.responses]
    needed = {f.name for f in space.factors if f.free} - space.only_if.keys()
    schema = Schema(
        tuple(inputs), tuple(map(Output, problem.responses)), tuple(problem.table.names)
    )
    return schema, [part.name in needed for part in inputs]


def predict(
    problem: Problem,
    surfaces: Surfaces,
    refit: Callable[[Experiments], Surfaces],
    queries: Floats,
    level: float,
) -> Predictions:
    """`queries` are rows of `query_schema`."""
    if not 0 < level < 1:
        raise GmblError(
            f"The level of an interval lies between 0 and 1, as 0.95 does, not {level}."
        )
    if not surfaces.responses:
        raise GmblError("No run has a result yet. Fill in some results first.")
    given, measured = np.hsplit(queries, [len(problem.space.factors)])
    settings, status = _settings(problem, given)
    surfaces, notices = _without_the_queries(surfaces, refit, problem, settings, measured)
    answered, columns = ~np.isnan(settings).any(axis=1), dict[str, Column]()
    points = surfaces.points(settings[answered])
    for name, fit in surfaces.responses.items():
        estimates = np.full((len(settings), len(_ENDS) + 1), np.nan)
        if len(points):
            estimates[answered] = np.c_[fit.estimates(points, level), fit.noise(points)]
        columns |= dict(
            zip((f"{name}_{end}" for end in (*_ENDS, "noise")), estimates.T, strict=True)
        )
        values, (low, high) = measured[:, problem.responses.index(name)], estimates.T[1:3]
        if (checked := ~np.isnan(values + low)).any():
            agrees = (low <= values) & (values <= high)
            columns[f"{name}_agrees"] = np.where(checked, np.where(agrees, "yes", "no"), "")
            notices.append(_verdict(name, agrees[checked], level))
    notices += surfaces.limit_notices(settings[answered], level)
    for kind, text in _TROUBLES.items():
        if number := int((status == kind).sum()):
            notices.append(text.format(count(number, "query", "queries")))
    return Predictions(columns, status, notices)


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
    surfaces: Surfaces,
    refit: Callable[[Experiments], Surfaces],
    problem: Problem,
    settings: Floats,
    measured: Floats,
) -> tuple[Surfaces, list[str]]:
    """A confirmation run that is among the runs already would vouch for itself."""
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
    lines = listed([str(problem.lines[run]) for run in np.flatnonzero(recorded)])
    others = replace(runs, responses=np.where(recorded[:, None], np.nan, runs.responses))
    return refit(others), [f"For a fair check, the surface is fitted without line {lines}."]


def _verdict(name: str, agrees: Bools, level: float) -> str:
    interval = f"the {100 * level:g}% interval for one run"
    if len(agrees) > 1:
        measured = count(len(agrees), "measured value")
        return f"Of {measured} of {name}, {agrees.sum():,} lie in {interval}."
    if agrees[0]:
        return f"The measured {name} agrees with the prediction: it lies in {interval}."
    return f"The measured {name} does not agree with the prediction: it lies outside {interval}."
