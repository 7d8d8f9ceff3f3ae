"""A steady drift of the results with time, as when a bath ages or a sensor fouls.

The time is a column of dates or of run numbers, or else the order of the rows. Later runs often
have better settings, so what a polynomial misses may look like a drift. Kriging decides, by the
evidence that it gains with one. It asks for less if the polynomial's t-test agrees, which is the
sharper of the two in a small design.
"""

import shlex
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.identifiers import numbers_the_rows
from gmbl.data.table import Column
from gmbl.errors import GmblError
from gresp.analysis.terms import TermModel, independent, standardized, terms_of
from gresp.runs.problem import Problem
from gresp.spec import DriftBy, GroupBy
from gresp.spec.assumptions import DriftByRow, NoDrift
from gresp.surfaces.observations import Observations
from gresp.surfaces.response import ResponseFit
from gresp.surfaces.scales import Scaled, on_scale

_FEWEST_RUNS, _FEWEST_TIMES = 10, 4
_WORTH_A_FIT = 1.5  # standard errors, by the surface that has no drift
_MUST_GAIN, _IF_AGREED = 5.0, 0.0
_AGREES, _AGREES_BY_ROW = 0.02, 0.005  # Rows may well be in no order of time.
# Shares of the time's variance: that the settings explain in a plan's own order, and that they must
# leave of a recorded time.
_MOST_PLANNED, _LEAST_LEFT = 0.7, 0.02
_MOST_TERMS = 200
_FAR, _MOST_ODD = 2.0, 2  # spans of the other times; runs at each end


class Clock(NamedTuple):
    """`ages` has each run's, from -1 for the first to 0 for the latest with a result. `doubt` is a
    notice of times that may be mistyped.
    """

    name: str
    ages: Floats
    is_stated: bool
    is_recorded: bool
    doubt: str = ""


def clock_of(problem: Problem) -> Clock | None:
    spec, table, runs = problem.spec, problem.table, problem.experiments
    done = np.isfinite(runs.responses).sum(axis=1) > 0
    if spec.one(NoDrift) or not done.any():
        return None
    stated, by_row = spec.one(DriftBy), spec.one(DriftByRow)
    column = table.column(stated.name) if stated else None if by_row else _time_column(problem)
    times = np.arange(len(table), dtype=float) if column is None else column.numbers()
    doubt = ""
    if column is not None and len(odd := _far_off(times)):
        doubt = f"{column.where(odd[0])}: {column.texts()[odd[0]]} is far from the other times"
        doubt += "".join(f", as is line {table.lines[row]}" for row in odd[1:])
        if stated:
            doubt += ". The drift is fitted to it as it stands, so check it."
        else:
            times = np.where(np.isin(np.arange(len(times)), odd), np.nan, times)
            option = shlex.quote(column.name)
            doubt += (
                f", so the drift goes by its row. Correct it, or keep it with --drift {option}."
            )
    # A run without a time is taken to follow the one above it.
    known = np.flatnonzero(~np.isnan(times))
    if not len(known):
        return None
    times = times[known[np.maximum(np.searchsorted(known, problem.rows, "right") - 1, 0)]]
    times = np.append(times, np.full(len(runs) - len(times), np.nan))
    if not (span := np.ptp(times[done])):
        return None
    ages = np.where(done, (times - times[done].max()) / span, 0.0)
    name = "the order of the rows" if column is None else column.name
    return Clock(name, ages, bool(stated or by_row), column is not None, doubt)


def _far_off(times: Floats) -> Ints:
    """The rows of a few times that would hide any drift among the others, as a wrong year does."""
    known = np.sort(times[~np.isnan(times)])
    inner = known[_MOST_ODD:-_MOST_ODD]
    if len(known) < _FEWEST_RUNS or len(np.unique(inner)) < _FEWEST_TIMES:
        return np.zeros(0, int)
    return np.flatnonzero(np.maximum(inner[0] - times, times - inner[-1]) > _FAR * np.ptp(inner))


def _time_column(problem: Problem) -> Column | None:
    """Of those without a role: dates, or else what numbers the runs in the order of doing them."""
    taken = problem.spec.roles().keys() - problem.spec.by_name(GroupBy).keys()
    free = [column for column in problem.table.columns if column.name not in taken]
    for column in sorted(free, key=lambda column: column.kind != "date"):
        with suppress(GmblError):  # Notes may hold anything.
            times = column.numbers()
            is_counter = numbers_the_rows(column.name, times) and "std" not in column.name.lower()
            if (column.kind == "date" or is_counter) and len(np.unique(times)) >= _FEWEST_TIMES:
                return column
    return None


def drifts(problem: Problem, fit: ResponseFit, runs: Observations, clock: Clock) -> bool:
    """`fit` has no drift. `runs` are all of the study's, with a value where it counts."""
    rows = ~np.isnan(runs.values)
    runs, settings = replace(runs, ages=clock.ages).only(rows), problem.experiments.settings[rows]
    if len(runs) < _FEWEST_RUNS or len(np.unique(runs.ages)) < _FEWEST_TIMES:
        return False
    steps = np.sign(np.diff(runs.values[np.argsort(runs.ages, kind="stable")]))
    if not clock.is_recorded and (not steps.any() or abs(steps.sum()) >= np.abs(steps).sum()):
        return False  # The rows were sorted by their results.
    if abs(fit.kriging.trend(runs)) < _WORTH_A_FIT:
        return False
    model = TermModel(problem.space, settings)
    if _is_planned(model, runs.ages[model.used], clock.is_recorded):
        return False
    gain = Scaled.on(fit.transform, runs).kriging.evidence - fit.kriging.evidence
    if gain > _MUST_GAIN or gain < _IF_AGREED:
        return bool(gain > _MUST_GAIN)
    chance = _chance(model, on_scale(fit.transform, runs.only(model.used)))
    return chance < (_AGREES if clock.is_recorded else _AGREES_BY_ROW)


def _is_planned(model: TermModel, ages: Floats, is_recorded: bool) -> bool:
    """Whether the time goes by the settings, as in rows that were sorted by them."""
    terms, ages = terms_of(model.effects)[1:_MOST_TERMS], standardized(ages[:, None])[:, 0]
    basis = independent(model.matrix(terms_of(model.main_effects)[:_MOST_TERMS]))[1]
    left = (1 - ((ages @ basis) ** 2).sum()) * (len(ages) - 1) / max(len(ages) - basis.shape[1], 1)
    if is_recorded:
        return bool(left < _LEAST_LEFT)
    closest = np.abs(ages @ standardized(model.matrix(terms, centred=True))).max(initial=0)
    return bool(max(1 - left, closest**2) > _MOST_PLANNED)


def _chance(model: TermModel, runs: Observations) -> float:
    """Of the t-test beside the richest model that leaves runs to spare."""
    from gresp.analysis.generalized import regression_of

    for effects in (model.full, model.main_effects):
        matrix = np.column_stack([model.matrix(terms_of(effects)[:_MOST_TERMS]), runs.ages])
        columns = independent(matrix)[0]
        if len(runs) - len(columns) >= 3 and columns[-1] == matrix.shape[1] - 1:
            return regression_of(matrix[:, columns], runs).p_of_last(1)
    return 1.0
