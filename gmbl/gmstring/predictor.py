"""A gmstring as a `Predictor`: which path a job takes, and the intervals around its answers.

With v the variance of a prediction in units of the noise's, s the noise's deviation for a row of
median weight, and t Student's quantile:

    the mean response:  prediction ± t s sqrt(v)
    a new observation:  prediction ± t s sqrt(1 + v)

A global fit has s and t from its residuals, as in any textbook. A local fit may have too few rows
for that, so its residuals are blended with the leave-one-out errors of a sample of all rows.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.schema import Schema
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.predictor import Fits, Nearby, Predictor
from gmbl.engine.rows import Rows
from gmbl.engine.runtime.workers import checkpoint, inside_task, on_cluster, parallel_map, with_rows
from gmbl.engine.student import t_multiple
from gmbl.errors import GmblError
from gmbl.gmstring.cost import SMALL_JOB, compiled_cost, least_cost, numpy_cost
from gmbl.gmstring.explain import explain_gmstring, summarize_gmstring
from gmbl.gmstring.global_fit import global_estimates, global_left_out, global_means
from gmbl.gmstring.local_fit import (
    Estimates,
    fit_in_numpy,
    kernel_masses,
    sparse_outputs,
    squared_distances,
)
from gmbl.gmstring.plan import MANY_ROWS, TIE, Job, Plan, Queries, answerable, make_plan
from gmbl.gmstring.syntax import Gmstring

_MANY_SMALL_JOBS = 2 * SMALL_JOB  # a stream of queries to many rows moves on to the tree
_NUMBERS_A_STEP = 130_000  # distances or moments
_PRIOR_ROWS = 3.0  # the noise of the whole data set counts as so many rows at any place
_SAMPLE = 300  # rows on which that noise is measured


@dataclass(frozen=True)
class GmstringPredictor(Predictor):
    gmstring: Gmstring

    @property
    def used(self) -> tuple[bool, ...]:
        return tuple(scale is not None for scale in self.gmstring.scales)

    @property
    def ordered(self) -> bool:
        return self.gmstring.time

    def predict(
        self, memory: Rows, queries: Floats, level: float | None = None, gradient: bool = False
    ) -> Fits:
        gmstring = self.gmstring
        if tamed := _with_ordinary_outputs(memory):
            fits = self.predict(tamed[0], queries, level, gradient)
            return Fits._make(None if part is None else part * tamed[1] for part in fits)
        plan = make_plan(memory, gmstring)
        # An average has no slope, so its gradient is that of a linear fit with the same masses.
        sloped = make_plan(memory, gmstring, "L") if gradient and gmstring.model == "A" else plan
        known, points = _known_points(memory, plan, queries)
        outputs, inputs = memory.y.shape[1], len(memory.inputs)
        parts = {"mean": np.full((len(known), outputs), np.nan)}
        if level is not None:
            parts |= {name: parts["mean"].copy() for name in ("margin", "mean_margin", "noise")}
        if gradient:
            parts["slope"] = np.full((len(known), inputs, outputs), np.nan)
            if level is not None:
                parts["slope_margin"] = parts["slope"].copy()
        if not len(points):
            return Fits(**parts)
        if level is None and not gradient:
            parts["mean"][known] = _means(memory, plan, points)
            return Fits(**parts)

        fit = _estimates(memory, plan, points)
        parts["mean"][known] = fit.mean
        if level is not None:
            noise, quantile = _noise_and_quantile(memory, plan, fit, level)
            parts["noise"][known] = noise
            parts["mean_margin"][known] = quantile * noise * np.sqrt(fit.mean_variance)[:, None]
            parts["margin"][known] = quantile * noise * np.sqrt(1 + fit.mean_variance)[:, None]
        if gradient:
            fit = fit if sloped is plan else _estimates(memory, sloped, points)
            parts["slope"][known] = _by_input(memory, plan, fit.slope)
            if level is not None:
                noise, quantile = _noise_and_quantile(memory, plan, fit, level)
                margin = np.sqrt(fit.slope_variance)[:, :, None] * (quantile * noise)[:, None]
                parts["slope_margin"][known] = _by_input(memory, plan, margin)
        return Fits(**parts)

    def leave_out(self, memory: Rows, rows: Ints, exclusion: Exclusion) -> Floats:
        if tamed := _with_ordinary_outputs(memory):
            return self.leave_out(tamed[0], rows, exclusion) * tamed[1]
        plan = make_plan(memory, self.gmstring)
        if not len(rows):
            return np.empty((0, memory.y.shape[1]))
        exclusion = Exclusion(exclusion.groups, exclusion.ordered or self.ordered)
        if plan.is_global:
            return global_left_out(memory, plan, rows, exclusion)
        return _fit_locally(Job(memory, plan, exclusion), rows)[0]

    def intervals_left_out(
        self, memory: Rows, rows: Ints, exclusion: Exclusion, level: float
    ) -> Floats:
        if _with_ordinary_outputs(memory) or (plan := make_plan(memory, self.gmstring)).is_global:
            return super().intervals_left_out(memory, rows, exclusion, level)
        exclusion = Exclusion(exclusion.groups, exclusion.ordered or self.ordered)
        fit = Estimates(*_fit_locally(Job(memory, plan, exclusion, estimates=True), rows))
        noise, quantile = _noise_and_quantile(memory, plan, fit, level)
        return np.array([quantile * noise * np.sqrt(1 + fit.mean_variance)[:, None]] * 2)

    def neighbors(self, memory: Rows, queries: Floats, count: int) -> Nearby:
        plan = make_plan(memory, self.gmstring)
        known, points = _known_points(memory, plan, queries)
        rows = np.full((len(known), count), -1)
        distances, masses = np.full((2, len(known), count), np.nan)
        if len(points) and count:
            found = _nearest(Job(memory, plan), points, count)
            rows[known], distances[known], masses[known] = found
            masses *= memory.relative_weights(rows)
        return Nearby(rows, distances, masses)

    def seconds_per_query(self, memory: Rows) -> float:
        return least_cost(memory, self.gmstring, refits=self.ordered).query

    def explain(self, schema: Schema) -> list[str]:
        return explain_gmstring(self.gmstring, schema)

    def summary(self) -> str:
        return summarize_gmstring(self.gmstring)

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self.gmstring)
        del fields["open_ended"]
        return {"gmstring": fields | ({"width": None} if math.isinf(fields["width"]) else {})}


def with_overrides(
    predictor: Predictor,
    neighbors: int | None,
    width: float | None,
    scales: Sequence[float | None] | None,
) -> Predictor:
    """With parts of its gmstring replaced. It is the same object if none is given."""
    if neighbors is None and width is None and scales is None:
        return predictor
    if not isinstance(predictor, GmstringPredictor):
        raise GmblError("neighbors, width and scales are parts of a gmstring, not a tuned model")
    return GmstringPredictor(predictor.gmstring.override(neighbors, width, scales))


def _with_ordinary_outputs(memory: Rows) -> tuple[Rows, Floats] | None:
    """If the squares of outputs would overflow or vanish: the memory in other units, and those."""
    if all(size == 0 or 1e-100 < size < 1e100 for size in memory.y_size.tolist()):
        return None
    units = np.ldexp(0.5, np.frexp(memory.y_size)[1])
    rescaled = memory.cached(
        "ordinary", lambda: Rows(memory.x, memory.y / units, memory.inputs, weight=memory.weight)
    )
    rescaled.busy = memory.busy
    return rescaled, units


def _known_points(memory: Rows, plan: Plan, points: Floats) -> tuple[Bools, Floats]:
    """Which points can be answered, and the used inputs of those."""
    points = np.asarray(points, dtype=np.float64)[:, plan.columns]
    known = answerable(memory, plan, points) & (len(memory) > 0)
    return known, points[known]


def _means(memory: Rows, plan: Plan, points: Floats) -> Floats:
    if plan.is_global:
        return global_means(memory, plan, points)
    return _fit_locally(Job(memory, plan), points)[0]


def _estimates(memory: Rows, plan: Plan, points: Floats) -> Estimates:
    if plan.is_global:
        return global_estimates(memory, plan, points)
    return Estimates(*_fit_locally(Job(memory, plan, estimates=True), points))


def _by_input(memory: Rows, plan: Plan, slopes: Floats) -> Floats:
    """Slopes on the unit cube by the used numeric inputs, as slopes by all, in their units."""
    numeric = ~plan.categorical
    result = np.zeros((len(slopes), len(memory.inputs), slopes.shape[2]))
    result[:, plan.columns[numeric]] = slopes * plan.per_unit[numeric, None]
    return result


def _fit_locally(job: Job, queries: Queries) -> list[Floats]:
    memory = job.memory
    if not _suits_numpy(job, len(queries)):
        from gmbl.gmstring.tasks import fit_compiled

        return fit_compiled(job, queries)
    if len(memory) >= MANY_ROWS and not inside_task():
        memory.numpy_work += numpy_cost(memory, job.plan.gmstring).of(len(queries))
    step = max(1, _NUMBERS_A_STEP // max(len(memory), math.prod(job.shape) // 4))
    if len(queries) <= step and not on_cluster():
        return list(fit_in_numpy(job, queries))
    parts = [queries[at : at + step] for at in range(0, len(queries), step)]
    done = parallel_map(fit_in_numpy, job, parts, "Predicting" if len(parts) > 200 else None)
    return [np.concatenate(part) for part in zip(*done, strict=True)]


def _suits_numpy(job: Job, queries: int) -> bool:
    """Whether numpy is done first, or before numba would have started. No clock plays a part."""
    memory, gmstring = job.memory, job.plan.gmstring
    # Numpy knows no node moments, and an answer must not depend on how many were asked for.
    if job.plan.tree_mode != "S":
        return False
    is_new = not memory.busy and memory.numpy_work <= _MANY_SMALL_JOBS
    limit = SMALL_JOB if is_new else 0.0
    if not job.estimates and sparse_outputs(memory) is not None:
        limit = max(limit, compiled_cost(memory, gmstring).of(queries))
    return limit > 0 and numpy_cost(memory, gmstring, estimates=job.estimates).of(queries) <= limit


def _nearest(job: Job, points: Floats, count: int) -> tuple[Ints, Floats, Floats]:
    """Rows, distances and kernel masses. Of equal distances, early rows go first."""
    memory, plan = job.memory, job.plan
    listed = max(count, plan.neighbors) + 1
    rows, squares = np.zeros((len(points), count), np.int64), np.zeros((len(points), count))
    mass, unsettled = squares.copy(), np.arange(len(points))
    # Sorting all rows costs about five local averages, whatever the model.
    average = plan._replace(gmstring=replace(plan.gmstring, model="A", width=1.0))
    is_small = _suits_numpy(Job(memory, average), 5 * len(points))
    if listed < len(memory) and plan.scales.any() and not is_small:
        from gmbl.gmstring.tasks import nearest_compiled

        found, gaps = nearest_compiled(job, points, listed)
        order = np.lexsort((found, gaps))[:, :count]
        rows, squares = np.take_along_axis(found, order, 1), gaps[:, :count].copy()
        mass = kernel_masses(plan, gaps)[0][:, :count]
        # Where a tie runs past the end of the list, only all of the rows can tell the shares.
        before, last = np.sqrt(gaps[:, -2:]).T
        unsettled = np.flatnonzero(last <= before * (1 + TIE) + plan.rounding)
    step = max(1, _NUMBERS_A_STEP // len(memory))
    for at in range(0, len(unsettled), step):
        checkpoint()
        part = unsettled[at : at + step]
        gaps = squared_distances(job, points[part], exactly=True)
        rows[part] = np.argsort(gaps, axis=1, kind="stable")[:, :count]
        squares[part] = np.take_along_axis(gaps, rows[part], 1)
        mass[part] = np.take_along_axis(kernel_masses(plan, gaps)[0], rows[part], 1)
    return rows, np.sqrt(squares), mass


def _noise_and_quantile(
    memory: Rows, plan: Plan, fit: Estimates, level: float
) -> tuple[Floats, Floats]:
    """The noise's deviation (queries, outputs) and Student's quantile (queries, 1), or NaN."""
    squares, count = fit.residual_squares, fit.freedom[:, None]
    if plan.is_global or len(memory) < 2:
        freedom = count = np.where(count > 0.5, count, np.nan)
    else:
        key = ("noise", plan.gmstring)
        variance, share = memory.cached(key, lambda: _calibrate(memory, plan))
        squares = squares - share * _excess(fit, variance) + _PRIOR_ROWS * variance
        # Satterthwaite's degrees of freedom of the blend.
        sampled = min(len(memory) - 1, _sample_size(plan))
        freedom = (count + _PRIOR_ROWS) ** 2 / (count + _PRIOR_ROWS**2 / sampled)
        freedom, count = np.minimum(freedom, len(memory) - 1), count + _PRIOR_ROWS
    return np.sqrt(squares / count), t_multiple(freedom, level)


def _calibrate(memory: Rows, plan: Plan) -> tuple[Floats, Floats]:
    """For each output, the noise variance that leave-one-out errors imply, and a share.

    Residuals also hold the slope or bend that the model lacks, which mostly cancels at the query.
    So they overstate the errors, and this share of their excess over the variance is taken off.
    """
    rows = with_rows(len(memory), _sample_by_value, memory, plan)
    fit = Estimates(*_fit_locally(Job(memory, plan, Exclusion(), estimates=True), rows))
    expected = 1 / memory.relative_weights(rows) + fit.mean_variance
    errors = (memory.y[rows] - fit.mean) ** 2 / expected[:, None]
    variance, emphasis = errors.mean(axis=0), 1 / (fit.freedom + _PRIOR_ROWS)
    seen = (emphasis * fit.freedom) @ errors * (1 + np.sqrt(2 / len(rows)))  # one standard error up
    overstated, excess = emphasis @ fit.residual_squares - seen, emphasis @ _excess(fit, variance)
    return variance, np.clip(overstated, 0, excess) / np.where(excess > 0, excess, 1)


def _excess(fit: Estimates, variance: Floats) -> Floats:
    return np.maximum(fit.residual_squares - fit.freedom[:, None] * variance, 0)


def _sample_size(plan: Plan) -> int:
    """Fewer rows for a model with hundreds of terms, whose fits are slow."""
    return max(10, min(_SAMPLE, 2 * 10**9 // plan.basis.size**3))


def _sample_by_value(memory: Rows, plan: Plan) -> Ints:
    """Evenly spread rows, the same ones whatever their order, their units and the levels' order."""
    count = _sample_size(plan)
    if len(memory) <= count:
        return np.arange(len(memory))
    numbers = plan.columns[~plan.categorical]
    columns = [(memory.x[:, c] - memory.low[c]) * memory.per_unit[c] for c in numbers]
    columns += [(y - y.min()) / (np.ptp(y) or 1) for y in memory.y.T]
    key = sum(column / (np.pi + index) for index, column in enumerate(columns))
    return np.argsort(key)[(np.arange(count) * 2 + 1) * len(memory) // (2 * count)]
