"""Sizing a committee's intervals by its errors on held rows (split conformal prediction)."""

import math
from dataclasses import replace
from itertools import product
from statistics import NormalDist

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.schema import Output
from gmbl.engine.tuned.api import nearby_errors
from gmbl.engine.tuned.queries import Queries
from gmbl.engine.tuned.spread import typical_error
from gmbl.model.committee import Committee, Local, Spread
from gmbl.search.contest import HeldOut, Problem
from gmbl.search.tuning.design import Design
from gmbl.search.tuning.member import tune_member
from gmbl.search.tuning.parameters import rounded

_LEVELS = (0.5, 0.8, 0.9, 0.95, 0.99)
_AVERAGE, _STEPS, _FEWEST_ROWS = Design("average", 64), 24, 50
# Shares of the squared typical error. Discord always has one, as it grows away from the data.
_LOCAL_SHARES = (0.0, 0.5, 0.8, 0.95, 0.995)
_DISCORD_SHARES = (0.005, 0.05, 0.2, 0.5)
_MOST_RATIO = 30.0


def calibrated(problem: Problem, committee: Committee, held: HeldOut, quick: bool) -> Committee:
    """If `quick`, intervals do not follow the neighbors' errors, which take a while to find."""
    memory, rule = problem.memory, problem.validation
    queries = Queries(memory.x[held.rows], held.rows, rule.kept_together, rule.ordered)
    spreads: list[Spread | None] = []
    for output, columns in zip(problem.schema.outputs, problem.schema.output_slices(), strict=True):
        if output.classes or not len(held.rows):
            spreads.append(None)
            continue
        column = columns.start
        errors = np.abs(held.predictions[:, column] - memory.y[held.rows, column])
        average = None if quick else _tune_average(problem, committee, held.rows, errors)
        nearby = nearby_errors(memory, committee, queries, average)[:, column]
        spreads.append(_spread(errors, average, nearby, held.discord[:, column]))
    return replace(committee, spreads=tuple(spreads))


def _tune_average(
    problem: Problem, committee: Committee, rows: Ints, errors: Floats
) -> Local | None:
    """A local average of error sizes. Noise may depend on other inputs than the output does."""
    if len(rows) < _FEWEST_ROWS or not errors.any():
        return None
    sample = replace(
        problem.sample(rows),
        schema=replace(problem.schema, outputs=(Output("error"),)),
        y=np.sqrt(errors / errors.mean())[:, None],
        groups=problem.validation.take(rows).kept_together,
        ordered=False,
        loss="rmse",
    )
    inputs = [index for index in sample.varying if committee.used[index]]
    pace = problem.budget.pace._replace(steps=_STEPS)
    return tune_member(sample, inputs, _AVERAGE, pace, 0, rows=len(rows)).local


def _spread(errors: Floats, average: Local | None, nearby: Floats, discord: Floats) -> Spread:
    """The shares under which the errors are likeliest, if they have Laplace's distribution."""
    mean = float(errors.mean())
    if mean == 0:
        return Spread(None, 0.0, 0.0, 1.0, _LEVELS, _multiples(np.ones(len(errors))))

    def weight(share: float, values: Floats) -> float:
        return share * (mean / max(float(values.mean()), mean / _MOST_RATIO)) ** 2

    options = []
    for local, disagreeing in product(_LOCAL_SHARES if nearby.any() else [0.0], _DISCORD_SHARES):
        shares = (
            weight(local * (1 - disagreeing), nearby),
            mean * ((1 - local) * (1 - disagreeing)) ** 0.5,
            weight(disagreeing, discord) if discord.any() else 0.0,
        )
        a, b, c = rounded(shares)
        spread = Spread(average if local else None, a, b, c, _LEVELS, ())
        typical = typical_error(spread, nearby, discord)
        ratios = errors / typical
        options.append((np.log(typical / mean).mean() + math.log(ratios.mean()), spread, ratios))
    _, spread, ratios = min(options, key=lambda option: option[0])
    return replace(spread, multiples=_multiples(ratios))


def _multiples(ratios: Floats) -> tuple[float, ...]:
    """Quantiles that a new ratio stays under. Levels past the last ratio get a normal tail."""
    count, normal = len(ratios), NormalDist()
    places = np.arange(1, count + 1) / (count + 1)
    within = np.interp(_LEVELS, places, np.sort(ratios))
    beyond = [normal.inv_cdf((1 + p) / 2) / normal.inv_cdf((1 + places[-1]) / 2) for p in _LEVELS]
    return rounded(within * np.maximum(1.0, beyond) ** (1 + 5 / count))
