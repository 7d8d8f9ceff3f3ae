"""A gmstring as a `Predictor`."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.schema import Schema
from gmbl.engine import local, overall, overall_left_out
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.gmstring.cost import compiled_cost
from gmbl.engine.intervals import noise_and_quantile
from gmbl.engine.moments import Estimates
from gmbl.engine.nearest import nearest_with_masses
from gmbl.engine.plan import Plan, answerable, make_plan
from gmbl.engine.pool import Pool
from gmbl.engine.predictor import Fits, Nearby, Predictor
from gmbl.engine.rows import Rows
from gmbl.model.explain import explain_gmstring
from gmbl.model.gmstring import Gmstring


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
            noise, quantile = noise_and_quantile(memory, gmstring, plan, fit, level)
            parts["noise"][known] = noise
            parts["mean_margin"][known] = quantile * noise * np.sqrt(fit.mean_variance)[:, None]
            parts["margin"][known] = quantile * noise * np.sqrt(1 + fit.mean_variance)[:, None]
        if gradient:
            fit = fit if sloped is plan else _estimates(memory, sloped, points)
            parts["slope"][known] = _by_input(memory, plan, fit.slope)
            if level is not None:
                noise, quantile = noise_and_quantile(memory, gmstring, plan, fit, level)
                margin = np.sqrt(fit.slope_variance)[:, :, None] * (quantile * noise)[:, None]
                parts["slope_margin"][known] = _by_input(memory, plan, margin)
        return Fits(**parts)

    def leave_out(self, memory: Rows, rows: Ints, exclusion: Exclusion) -> Floats:
        if tamed := _with_ordinary_outputs(memory):
            return self.leave_out(tamed[0], rows, exclusion) * tamed[1]
        plan = make_plan(memory, self.gmstring)
        if not len(rows):
            return np.empty((0, memory.y.shape[1]))
        pool = Pool(memory, exclusion.groups, exclusion.ordered or self.ordered)
        return (overall_left_out if plan.is_global else local).means(pool, plan, rows)

    def neighbors(self, memory: Rows, queries: Floats, count: int) -> Nearby:
        plan = make_plan(memory, self.gmstring)
        known, points = _known_points(memory, plan, queries)
        rows = np.full((len(known), count), -1)
        distances, masses = np.full((2, len(known), count), np.nan)
        if len(points) and count:
            found = nearest_with_masses(Pool(memory), plan, points, count)
            rows[known], distances[known], masses[known] = found
        return Nearby(rows, distances, masses)

    def seconds_per_query(self, memory: Rows) -> float:
        return compiled_cost(memory, self.gmstring, refits=self.ordered).query

    def explain(self, schema: Schema) -> list[str]:
        return explain_gmstring(self.gmstring, schema)

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self.gmstring)
        del fields["open_ended"]
        return {"gmstring": fields | ({"width": None} if math.isinf(fields["width"]) else {})}


def _with_ordinary_outputs(memory: Rows) -> tuple[Rows, Floats] | None:
    """If the squares of outputs would overflow or vanish: the memory in other units, and those."""
    if all(size == 0 or 1e-100 < size < 1e100 for size in memory.y_size.tolist()):
        return None
    units = np.ldexp(0.5, np.frexp(memory.y_size)[1])
    rescaled = memory.cached("ordinary", lambda: Rows(memory.x, memory.y / units, memory.inputs))
    rescaled.busy = memory.busy
    return rescaled, units


def _known_points(memory: Rows, plan: Plan, points: Floats) -> tuple[Bools, Floats]:
    """Which points can be answered, and the used inputs of those."""
    points = np.asarray(points, dtype=np.float64)[:, plan.columns]
    known = answerable(memory, plan, points) & (len(memory) > 0)
    return known, points[known]


def _means(memory: Rows, plan: Plan, points: Floats) -> Floats:
    if plan.is_global:
        return overall.means(memory, plan, points)
    return local.means(Pool(memory), plan, points)


def _estimates(memory: Rows, plan: Plan, points: Floats) -> Estimates:
    if plan.is_global:
        return overall.estimates(memory, plan, points)
    return local.estimates(Pool(memory), plan, points)


def _by_input(memory: Rows, plan: Plan, slopes: Floats) -> Floats:
    """Slopes on the unit cube by the used numeric inputs, as slopes by all, in their units."""
    numeric = ~plan.categorical
    result = np.zeros((len(slopes), len(memory.inputs), slopes.shape[2]))
    result[:, plan.columns[numeric]] = slopes * plan.per_unit[numeric, None]
    return result
