"""gmbl's local regression as a surface, alone or blended with kriging.

Kriging's lengths give the scales of the factors, and leave-one-out the polynomial and its width.
The blend is w local + (1 - w) kriging, with the w that has the least leave-one-out error. It is
used only if it gains clearly over kriging, since w is itself fitted to those errors.

The method of the local model is in man/method.md.
"""

import math
from collections.abc import Sequence
from copy import copy
from functools import cache

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.schema import Input
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.gmstring.predictor import GmstringPredictor
from gmbl.gmstring.syntax import SCALES, WIDTHS, Gmstring, count_terms
from gmbl.inspection.paired import paired_gain
from gresp.space import Factor
from gresp.surfaces.kriging import KrigingSurface
from gresp.surfaces.observations import Observations
from gresp.surfaces.surface import Surface

_ONE_DEVIATION = 0.6827
_MOST_TERMS = 50
_RUNS_FOR_A_TERM = 1.5


class LocalSurface(Surface):
    """The mean and its intervals are the local model's. A local fit says nothing of how its
    errors at two points go together, so that is borrowed from kriging of the same runs.
    """

    def __init__(self, memory: Rows, gmstring: Gmstring, kriging: KrigingSurface) -> None:
        self.name = "local regression"
        self.noise, self.checked_rows = kriging.noise, kriging.checked_rows
        self.degrees_of_freedom = kriging.degrees_of_freedom
        self._memory, self._predictor = memory, GmstringPredictor(gmstring)
        self.left_out = self._predictor.leave_out(memory, self.checked_rows, Exclusion())[:, 0]
        self._now = self._later = kriging

    def mean(self, points: Floats) -> Floats:
        return self._predictor.predict(self._memory, self._known(points)).mean[:, 0]

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        mean, ratio = self._mean_and_ratio(points)
        return mean, ratio * self._later.predict(points)[1]

    def covariance(self, first: Floats, second: Floats) -> Floats:
        ratios = np.outer(self._mean_and_ratio(first)[1], self._mean_and_ratio(second)[1])
        return ratios * self._later.covariance(first, second)

    def with_pending(self, points: Floats) -> "LocalSurface":
        later = copy(self)
        later._later = self._later.with_pending(points)
        return later

    def margins(self, points: Floats, level: float) -> tuple[Floats, Floats]:
        return self._fit(points, level)[1:]

    def _known(self, points: Floats) -> Floats:
        """A level that only has descriptors is an unseen one here."""
        counts = [len(part.levels) or np.inf for part in self._memory.inputs]
        return np.where(points < counts, points, -1)

    def _mean_and_ratio(self, points: Floats) -> tuple[Floats, Floats]:
        """The ratio is that of the local deviation to kriging's."""
        mean, deviation, _ = self._fit(points, _ONE_DEVIATION)
        return mean, np.maximum(deviation / self._now.predict(points)[1], 1e-6)

    def _fit(self, points: Floats, level: float) -> tuple[Floats, Floats, Floats]:
        fits = self._predictor.predict(self._memory, self._known(points), level)
        assert fits.mean_margin is not None and fits.margin is not None
        margins = np.array([fits.mean_margin[:, 0], fits.margin[:, 0]])
        if np.isnan(margins).any():  # The fit has no run to spare for its noise.
            margins = np.where(np.isnan(margins), self._now.margins(points, level), margins)
        return fits.mean[:, 0], margins[0], margins[1]


class BlendedSurface(Surface):
    """A weighted mean of the two, with kriging's deviation, which knows where runs are missing."""

    def __init__(self, local: LocalSurface, kriging: KrigingSurface, weight: float) -> None:
        self.name = (
            f"{weight:.0%} {local.name}, {1 - weight:.0%} kriging" if weight < 1 else local.name
        )
        self.noise, self.checked_rows = kriging.noise, kriging.checked_rows
        self.degrees_of_freedom = kriging.degrees_of_freedom
        self.left_out = weight * local.left_out + (1 - weight) * kriging.left_out
        self._local, self._kriging, self._weight = local, kriging, weight

    def mean(self, points: Floats) -> Floats:
        return self._mixed(points, self._kriging.mean(points))

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        mean, deviation = self._kriging.predict(points)
        return self._mixed(points, mean), deviation

    def covariance(self, first: Floats, second: Floats) -> Floats:
        return self._kriging.covariance(first, second)

    def with_pending(self, points: Floats) -> "BlendedSurface":
        return BlendedSurface(self._local, self._kriging.with_pending(points), self._weight)

    def _mixed(self, points: Floats, kriged: Floats) -> Floats:
        return self._weight * self._local.mean(points) + (1 - self._weight) * kriged


def check_gmstring(gmstring: str, factors: Sequence[Factor]) -> Gmstring:
    return Gmstring.parse(gmstring, len(factors))


def named_local(gmstring: str, kriging: KrigingSurface, runs: Observations) -> LocalSurface:
    parsed = check_gmstring(gmstring, runs.factors)
    local = LocalSurface(_rows(runs, kriging), parsed, kriging)
    local.name = f"local {parsed}"
    return local


def blend_if_better(kriging: KrigingSurface, runs: Observations) -> Surface:
    if not runs.is_plain:  # Leave-one-out errors would not tell the two apart fairly.
        return kriging
    local = tuned_local(kriging, runs)
    weight = _clear_weight(runs.values[kriging.checked_rows], local.left_out, kriging.left_out)
    return BlendedSurface(local, kriging, weight) if weight else kriging


def tuned_local(kriging: KrigingSurface, runs: Observations) -> LocalSurface:
    memory = _rows(runs, kriging)
    checked = memory.y[kriging.checked_rows, 0]
    relevance = kriging.relevance * [spec.high - spec.low or 1 for spec in memory.inputs]
    top = relevance.max() or 1.0
    scales = tuple(
        SCALES[str(max(0, 9 + round(math.log2(value / top))))] if value else 0.0
        for value in relevance
    )

    @cache
    def trial(model: str, code: int) -> tuple[float, int, LocalSurface]:
        local = LocalSurface(memory, Gmstring(model, WIDTHS[str(code)], 2, scales=scales), kriging)
        return float(np.nansum((checked - local.left_out) ** 2)), code, local

    def descend(model: str, code: int) -> tuple[float, int, LocalSurface]:
        nearby = [trial(model, other) for other in (code, code - 1, code + 1) if 1 <= other <= 9]
        best = min(nearby, key=lambda entry: entry[0])
        return best if best[1] == code else descend(model, best[1])

    most_terms = min(len(memory) / _RUNS_FOR_A_TERM, _MOST_TERMS)
    models = [model for model in "QELA" if count_terms(model, memory.inputs) <= most_terms] or ["A"]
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
    return weight if paired_gain(errors**2 - (errors - weight * change) ** 2).is_clear else 0.0


def _rows(runs: Observations, kriging: KrigingSurface) -> Rows:
    """With each value as it would be now."""
    inputs = [
        Input(factor.name, "category", levels=factor.levels)
        if factor.categorical
        else Input(factor.name, "number", float(column.min()), float(column.max()))
        for factor, column in zip(runs.factors, runs.points.T, strict=True)
    ]
    values, weights = runs.values - kriging.drift * runs.ages, runs.weights
    return Rows(runs.points, values[:, None], inputs, weight=weights if np.ptp(weights) else None)
