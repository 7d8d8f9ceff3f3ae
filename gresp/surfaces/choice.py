"""Tuning the local model, and weighing it against kriging, both by leave-one-out."""

import math
from functools import cache

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.schema import Input
from gmbl.engine.rows import Rows
from gmbl.model.gmstring import SCALES, WIDTHS, Gmstring, count_terms
from gresp.space import Factor
from gresp.surfaces.base import Surface
from gresp.surfaces.kriging import Kriging
from gresp.surfaces.local import Blend, Local

SURFACES = ("auto", "kriging", "local")

_MOST_TERMS = 50
_RUNS_FOR_A_TERM = 1.5
_CLEAR_T = 2.0


def choose_surface(
    factors: tuple[Factor, ...],
    points: Floats,
    values: Floats,
    kriging: Kriging,
    kind: str,
    gmstring: str | None,
) -> Surface:
    if kind == "kriging":
        return kriging
    inputs = [_input(factor, column) for factor, column in zip(factors, points.T, strict=True)]
    memory = Rows(points, values[:, None], inputs)
    if gmstring:
        return Local(memory, Gmstring.parse(gmstring, len(factors)), kriging)
    checked = values[kriging.checked_rows]
    local = _tuned(memory, kriging, checked)
    if kind == "local":
        return local
    weight = _clear_weight(checked, local.left_out, kriging.left_out)
    return Blend(local, kriging, weight) if weight else kriging


def _input(factor: Factor, column: Floats) -> Input:
    if factor.categorical:
        return Input(factor.name, "category", levels=factor.levels)
    return Input(factor.name, "number", float(column.min()), float(column.max()))


def _tuned(memory: Rows, kriging: Kriging, checked: Floats) -> Local:
    """Kriging has found how much each factor matters, which leaves the model and its width."""
    relevance = kriging.relevance * [spec.high - spec.low or 1 for spec in memory.inputs]
    top = relevance.max() or 1.0
    scales = tuple(
        SCALES[str(max(0, 9 + round(math.log2(value / top))))] if value else 0.0
        for value in relevance
    )

    @cache
    def trial(model: str, code: int) -> tuple[float, int, Local]:
        local = Local(memory, Gmstring(model, WIDTHS[str(code)], 2, scales=scales), kriging)
        return float(np.nansum((checked - local.left_out) ** 2)), code, local

    def descend(model: str, code: int) -> tuple[float, int, Local]:
        nearby = [trial(model, other) for other in (code, code - 1, code + 1) if 1 <= other <= 9]
        best = min(nearby, key=lambda entry: entry[0])
        return best if best[1] == code else descend(model, best[1])

    room = min(len(memory) / _RUNS_FOR_A_TERM, _MOST_TERMS)
    models = [model for model in "QELA" if count_terms(model, memory.inputs) <= room] or ["A"]
    richest = descend(models[0], 7)
    if len(models) > 2 and trial("L", max(richest[1] - 1, 1))[0] < richest[0]:
        return descend("L", max(richest[1] - 1, 1))[2]
    return richest[2]


def _clear_weight(values: Floats, local: Floats, kriged: Floats) -> float:
    """The local model's least-squares share, or 0 unless the blend is clearly the better."""
    errors, change = values - kriged, local - kriged
    if not change @ change > 0:
        return 0.0
    weight = round(float(np.clip(errors @ change / (change @ change), 0, 1)), 1)
    gains = errors**2 - (errors - weight * change) ** 2
    return weight if gains.sum() > _CLEAR_T * np.sqrt(gains @ gains) else 0.0
