"""Sizing a committee's intervals by its errors on held rows (split conformal prediction)."""

import math
from dataclasses import replace
from itertools import product
from statistics import NormalDist

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine.tuned.api import nearby_errors
from gmbl.engine.tuned.queries import Queries
from gmbl.engine.tuned.spread import typical_error
from gmbl.model.committee import Committee, Spread
from gmbl.search.contest import HeldOut, Problem
from gmbl.search.tuning.parameters import rounded

_LEVELS = (0.5, 0.8, 0.9, 0.95, 0.99)
_NEIGHBORS = (16, 48, 144)
# Shares of the squared typical error. Discord always has one, as it grows away from the data.
_LOCAL_SHARES = (0.0, 0.5, 0.8, 0.95, 0.995)
_DISCORD_SHARES = (0.05, 0.2, 0.5)
_MOST_RATIO = 30.0


def calibrated(problem: Problem, committee: Committee, held: HeldOut, quick: bool) -> Committee:
    """If `quick`, intervals do not follow the neighbors' errors, which take a while to find."""
    memory, rule = problem.memory, problem.validation
    errors = np.abs(held.predictions - memory.y[held.rows])
    nearby = {1: np.zeros(errors.shape)}
    numbers = any(not output.classes for output in problem.schema.outputs)
    if numbers and not quick and len(errors) and any(m.local for m in committee.members):
        queries = Queries(memory.x[held.rows], held.rows, rule.kept_together, rule.ordered)
        for count in _NEIGHBORS:
            if 2 * count < len(memory):
                nearby[count] = nearby_errors(memory, committee, queries, count)
    spreads = []
    for output, columns in zip(problem.schema.outputs, problem.schema.output_slices(), strict=True):
        column = columns.start
        own = {count: values[:, column] for count, values in nearby.items()}
        wanted = len(errors) and not output.classes
        spreads.append(_spread(errors[:, column], own, held.discord[:, column]) if wanted else None)
    return replace(committee, spreads=tuple(spreads))


def _spread(errors: Floats, nearby: dict[int, Floats], discord: Floats) -> Spread:
    """The shares under which the errors are likeliest, if they have Laplace's distribution."""
    mean = float(errors.mean())
    if mean == 0:
        return Spread(1, 0.0, 0.0, 1.0, _LEVELS, _multiples(np.ones(len(errors))))

    def weight(share: float, values: Floats) -> float:
        return share * (mean / max(float(values.mean()), mean / _MOST_RATIO)) ** 2

    options = []
    for count, local, disagreeing in product(nearby, _LOCAL_SHARES, _DISCORD_SHARES):
        if local and not nearby[count].any():
            continue
        shares = (
            weight(local * (1 - disagreeing), nearby[count]),
            mean * ((1 - local) * (1 - disagreeing)) ** 0.5,
            weight(disagreeing, discord) if discord.any() else 0.0,
        )
        a, b, c = rounded(shares)
        spread = Spread(count, a, b, c, _LEVELS, ())
        typical = typical_error(spread, nearby[count], discord)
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
