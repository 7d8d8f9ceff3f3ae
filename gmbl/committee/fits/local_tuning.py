"""Tuning a local fit by the gradient of its leave-one-out error, on a few random rows at a time.

The loss is pseudo-Huber. Even for rmse it turns from squared to absolute at about a typical error,
as a few large errors would otherwise steer all settings.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.descent import Block, Descent, State, TunableMetric
from gmbl.committee.features import Axis, first_axes
from gmbl.committee.fits.local import Kriging, LocalFit, LocalModel, Polynomial, tie_breakers
from gmbl.committee.fits.trend import Ridge, Trend
from gmbl.committee.learner import Sample, Task, TunedLearner
from gmbl.committee.member import Fit
from gmbl.committee.parts import rounded
from gmbl.committee.transforms import Transform
from gmbl.engine.runtime.workers import checkpoint
from gmbl.family import NORMAL

if TYPE_CHECKING:
    from gmbl.committee.fits.local_kernels import Gradients

Shape = Literal["average", "linear", "squares", "quadratic", "rough", "smooth"]

BENDS = {"rmse": 1.0, "mae": 0.2}  # where the loss turns, in typical errors
_NO_BEND = 100.0  # for classes and counts, where turning early would reward false confidence
_CLASS_PRIOR = 10.0  # a row's class says less than a number would, so the prior counts for more
_SMOOTHNESS = {"rough": 0.5, "smooth": 2.5}
_MOST_SQUARES, _MOST_CROSSED = 20, 10  # the leading axes get these
_MOST_AXES = 128
_RANK = 8


class TunablePolynomial:
    first_scale = 1.0

    def __init__(self, shape: Shape, axes: list[Axis]) -> None:
        numbers, terms = range(len(axes)), list[tuple[int, ...]]()
        if shape != "average":
            terms += [(i,) for i in numbers]
        if shape in ("squares", "quadratic"):
            terms += [(i, i) for i in numbers[:_MOST_SQUARES] if len(axes[i].knots) > 2]
        if shape == "quadratic":
            pairs = combinations(numbers[:_MOST_CROSSED], 2)
            terms += [(i, j) for i, j in pairs if axes[i].input != axes[j].input]
        self._terms = tuple(terms)
        self._axes_of_terms = np.zeros((len(terms), len(axes)))
        self._kinds = np.zeros((len(terms), 3))
        for index, term in enumerate(terms):
            np.add.at(self._axes_of_terms[index], list(term), 1)
            self._kinds[index] = 1, term == (term[0], term[0]), len(set(term)) == 2
        self._masses = Block("masses", ["growth", "tail"], 1.0, 0.3)
        self._by_kind = Block("ridge", ["all", "squares", "products"], 2.0, 0.05)
        self._by_axis = Block("ridges", [(axis.input, axis.level) for axis in axes], 2.0, 0.3)
        self.blocks = [self._masses, self._by_kind, self._by_axis]

    def model(self, scales: Floats) -> LocalModel:
        growth, tail = (np.exp(self._masses.values) * (0.3, 0.1)).tolist()
        # A ridge grows with its axes' scales, so that those change only the distance.
        by_axis = self._axes_of_terms @ (self._by_axis.values + 2 * np.log(scales))
        ridges = 0.1 * np.exp(self._kinds @ self._by_kind.values + by_axis)
        return Polynomial(self._terms, tuple(ridges.tolist()), _RANK, growth, tail)

    def backward(self, d_settings: Floats) -> Floats | float:
        """Fill the gradients, and return what the log scales get through the ridges."""
        self._masses.gradient[:], d_ridges = d_settings[1:3], d_settings[4:]
        self._by_kind.gradient[:] = d_ridges @ self._kinds
        self._by_axis.gradient[:] = d_ridges @ self._axes_of_terms
        return 2 * self._by_axis.gradient


class TunableKriging:
    first_scale = 0.5

    def __init__(self, smoothness: float, least_noise: float = 1e-8) -> None:
        self._smoothness, self._least = smoothness, least_noise
        self.noise = Block("noise", [0], 2.0, 0.15)
        self.blocks = [self.noise]

    def model(self, scales: Floats) -> Kriging:
        return Kriging(self._smoothness, max(0.05 * math.exp(self.noise.values[0]), self._least))

    def backward(self, d_settings: Floats) -> Floats | float:
        self.noise.gradient[:] = d_settings[-1]
        return 0.0


class Tuner:
    """A local fit's settings on a sample. An error is (prediction - target) x importance."""

    def __init__(
        self,
        learner: "LocalLearner",
        axes: list[Axis],
        sample: Sample,
        targets: Floats,
        importance: Floats,
    ) -> None:
        smoothness = _SMOOTHNESS.get(learner.shape)
        self._model = (
            TunableKriging(smoothness) if smoothness else TunablePolynomial(learner.shape, axes)
        )
        self.metric = TunableMetric(axes, sample.x, self._model.first_scale, learner.rotated)
        self.blocks = self.metric.blocks + self._model.blocks
        self._neighbors, self._sample = learner.neighbors, sample
        self._targets, self._importance = targets, importance
        self._points = np.vstack([self.metric.place(), tie_breakers(np.arange(len(sample)))])

    def gradients(self, rows: Ints, bend: float, kept: Any = True) -> "Gradients":
        """The rows' leave-one-out errors along the `kept` axes. Fills the blocks' gradients."""
        from gmbl.committee.fits.local_kernels import Batch, Loss, nearest

        checkpoint()
        points, sample = self._points, self._sample
        np.multiply(self.metric.place(), kept, out=points[:-1])
        located = np.ascontiguousarray(points[:, rows].T)
        near = nearest(points, len(sample), located, rows, sample.exclusion, self._neighbors)
        solver = self._model.model(self.metric.scales).solver(len(points) - 1, self._neighbors)
        loss = Loss(rows, self._targets, self._importance, bend)
        found = solver.gradients(Batch(points, sample.weight, located, near), loss)
        found.d_points[:, rows] += found.d_queries.T
        self.metric.backward(found.d_points, self._model.backward(found.d_settings))
        return found

    def descend(
        self, descent: Descent, batch: int, rows: Ints, random: np.random.Generator
    ) -> Floats:
        """Tune by the errors of these rows. Returns how much predictions depend on each axis."""
        sample, batch = self._sample, min(batch, len(rows))
        turn = BENDS[sample.metric] if sample.family.of_link is NORMAL else _NO_BEND
        prior = (_CLASS_PRIOR if sample.classes else 1.0) / len(rows)
        sensitivity, waiting = np.zeros(len(self.metric.axes)), rows[:0]
        square = float(np.mean((self._targets * self._importance) ** 2)) / 4 + 1e-30
        for step in range(1, descent.steps + 1):
            if len(waiting) < batch:
                waiting = random.permutation(rows)
            bend = turn * square**0.5
            found, waiting = self.gradients(waiting[:batch], bend), waiting[batch:]
            square += max(1 / step, 0.2) * (float(np.mean(found.errors**2)) - square)
            square = max(square, 1e-30)  # a batch may have no error at all
            if 3 * step > 2 * descent.steps:
                sensitivity += np.abs(found.d_queries).sum(axis=0)
            descent.step(1 / (found.errors.size * square * min(1.0, bend / square**0.5)), prior)
        return sensitivity * self.metric.place().std(axis=1)

    def fit(self, trend: Trend | None = None) -> LocalFit:
        metric, model = self.metric.metric(), self._model.model(self.metric.scales)
        if isinstance(model, Polynomial):
            model = replace(model, ridges=rounded(model.ridges))
        return LocalFit(metric, self._neighbors, model, trend)


@dataclass(frozen=True)
class LocalLearner(TunedLearner):
    shape: Shape  # "rough" and "smooth" are kriging
    neighbors: int
    trend: Ridge | None = None
    rotated: bool = False  # the axes may mix the inputs
    screened: bool = True  # in place of the leading inputs, however weak
    share: float = 1.0  # of the inputs, drawn at random
    jitter: float = 0.0  # of the first scales

    def tune(
        self, task: Task, sample: Sample, transform: Transform, starts: Sequence[State]
    ) -> tuple[Fit, State]:
        random = np.random.default_rng(task.seed)
        # Drawn for all inputs alike, so that folds which kept other inputs get the same learner.
        count = len(sample.schema.inputs)
        lots, jitters = random.random(count), random.normal(size=count)
        offered = (
            task.screened
            if self.screened
            else task.inputs[: max(len(task.screened), task.effort.leading_inputs)]
        )
        drawn = sorted(offered, key=lots.item)[: math.ceil(self.share * len(offered))]
        inputs = [index for index in offered if index in drawn]
        most = _MOST_AXES if self.screened else min(2 * task.effort.leading_inputs, _MOST_AXES)
        axes = first_axes(sample.x, sample.schema, inputs)[:most]

        (targets, importance), trend = sample.standardised(transform), None
        if self.trend:
            trend, targets = self.trend.trend(task, sample, targets)
        tuner = Tuner(self, axes, sample, targets, importance)
        tuner.metric.log_scales.values += self.jitter * jitters[[axis.input for axis in axes]]
        steps, batch = task.effort.steps, task.effort.batch
        if starts:
            descent = Descent(tuner.blocks, int(steps * 0.4), starts).gentle()
        else:
            descent = Descent(tuner.blocks, steps, [task.metric_start])
        tuner.descend(descent, batch, np.arange(len(sample)), random)
        return tuner.fit(trend), descent.state()
