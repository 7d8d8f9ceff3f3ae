"""The engine's jobs for a plain gmstring."""

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.engine import direct, local
from gmbl.engine.fits import Fits
from gmbl.engine.intervals import noise_and_quantile
from gmbl.engine.memory import Memory
from gmbl.engine.moments import Estimates
from gmbl.engine.plan import Plan, Queries, answerable, make_plan
from gmbl.model.gmstring import Gmstring

_NOISE_SAMPLE = 200


def predict(
    memory: Memory, gmstring: Gmstring, points: Floats, level: float | None, gradient: bool
) -> Fits:
    plan = make_plan(memory, gmstring)
    # An average has no slope, so its gradient is that of a linear fit with the same masses.
    sloped = make_plan(memory, gmstring, "L") if gradient and gmstring.model == "A" else plan
    known, queries = _free_queries(memory, plan, points)
    outputs, inputs = memory.y.shape[1], len(memory.inputs)
    parts = {"mean": np.full((len(points), outputs), np.nan)}
    if level is not None:
        parts |= {name: parts["mean"].copy() for name in ("margin", "mean_margin", "noise")}
    if gradient:
        parts["slope"] = np.full((len(points), inputs, outputs), np.nan)
        if level is not None:
            parts["slope_margin"] = parts["slope"].copy()
    if not known.any():
        return Fits(**parts)
    if level is None and not gradient:
        parts["mean"][known] = local.means(memory, plan, queries, None)
        return Fits(**parts)

    fit = local.estimates(memory, plan, queries, None)
    parts["mean"][known] = fit.mean
    if level is not None:
        noise, quantile = noise_and_quantile(fit, level, _noise_prior(memory, gmstring, plan))
        parts["noise"][known] = noise
        parts["mean_margin"][known] = quantile * noise * np.sqrt(fit.mean_variance)[:, None]
        parts["margin"][known] = quantile * noise * np.sqrt(1 + fit.mean_variance)[:, None]
    if gradient:
        if sloped is not plan:
            fit = local.estimates(memory, sloped, queries, None)
        parts["slope"][known] = _by_input(memory, plan, fit.slope)
        if level is not None:
            noise, quantile = noise_and_quantile(fit, level, _noise_prior(memory, gmstring, plan))
            margin = np.sqrt(fit.slope_variance)[:, :, None] * (quantile * noise)[:, None]
            parts["slope_margin"][known] = _by_input(memory, plan, margin)
    return Fits(**parts)


def leave_out(
    memory: Memory, gmstring: Gmstring, rows: Ints, groups: Ints | None, ordered: bool
) -> Floats:
    plan = make_plan(memory, gmstring)
    if not len(rows):
        return np.empty((0, memory.y.shape[1]))
    queries = _row_queries(memory, plan, rows, groups, ordered or gmstring.time)
    return local.means(memory, plan, queries, groups)


def neighbors(
    memory: Memory, gmstring: Gmstring, points: Floats, count: int
) -> tuple[Ints, Floats, Floats]:
    plan = make_plan(memory, gmstring)
    known, queries = _free_queries(memory, plan, points)
    rows = np.full((len(points), count), -1)
    distances, masses = np.full((2, len(points), count), np.nan)
    if known.any():
        distance = direct.distances(memory, plan, queries, None)
        rows[known] = nearest = np.argsort(distance, axis=1, kind="stable")[:, :count]
        distances[known] = np.take_along_axis(distance, nearest, 1)
        masses[known] = np.take_along_axis(direct.masses(plan, distance)[0], nearest, 1)
    return rows, distances, masses


def _free_queries(memory: Memory, plan: Plan, points: Floats) -> tuple[Bools, Queries]:
    """Which points can be answered, and those as queries that leave no row out."""
    points = np.asarray(points, dtype=np.float64)[:, plan.columns]
    known = answerable(memory, plan, points) & (len(memory) > 0)
    count = int(known.sum())
    return known, Queries(points[known], np.full(count, -1), np.full(count, len(memory)))


def _row_queries(
    memory: Memory, plan: Plan, rows: Ints, groups: Ints | None, ordered: bool
) -> Queries:
    return Queries(
        points=memory.x[rows[:, None], plan.columns],
        label=rows if groups is None else groups[rows],
        limit=rows if ordered else np.full(len(rows), len(memory)),
    )


def _by_input(memory: Memory, plan: Plan, slopes: Floats) -> Floats:
    """Slopes on the unit cube by the used numeric inputs, as slopes by all, in their units."""
    numeric = ~plan.categorical
    result = np.zeros((len(slopes), len(memory.inputs), slopes.shape[2]))
    result[:, plan.columns[numeric]] = slopes * plan.per_unit[numeric, None]
    return result


def _noise_prior(memory: Memory, gmstring: Gmstring, plan: Plan) -> tuple[Floats, int] | None:
    """The noise variance that leave-one-out errors imply, and the number of rows it rests on."""
    if plan.is_global or len(memory) < 2:
        return None

    def measure() -> tuple[Floats, int]:
        rows = _sample_by_value(memory, _NOISE_SAMPLE)
        fit: Estimates = local.estimates(
            memory, plan, _row_queries(memory, plan, rows, None, False), None
        )
        errors = (memory.y[rows] - fit.mean) ** 2 / (1 + fit.mean_variance[:, None])
        return errors.mean(axis=0), len(rows)

    return memory.cached(("noise", gmstring), measure)


def _sample_by_value(memory: Memory, count: int) -> Ints:
    """Evenly spread rows, the same ones whatever their order and units."""
    if len(memory) <= count:
        return np.arange(len(memory))
    spread = np.ptp(memory.y, axis=0)
    columns = [*np.where(memory.categorical, 0, memory.unit()).T]
    columns += [*((memory.y - memory.y.min(axis=0)) / np.where(spread > 0, spread, 1)).T]
    key = sum(column * np.log(index + 2) for index, column in enumerate(columns))
    return np.argsort(key)[(np.arange(count) * 2 + 1) * len(memory) // (2 * count)]
