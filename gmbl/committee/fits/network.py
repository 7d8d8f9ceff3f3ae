"""Small neural networks, which learn smooth rules for classes among many inputs.

    hidden = relu(relu(terms A + a) B + b),      logits = mean over bags of hidden C + c

Each fold trains one network, with dropout and Adam, and keeps the running mean of its weights.
Those are settings. The rows in memory then move the last layer by one step of Newton's method,
under a ridge that leaves only its leading directions free. The spline terms and the learned scale
of each term follow Holzmüller and others (2024), Better by Default.
"""

import base64
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.features import Basis, curves_for
from gmbl.committee.fits.glm import newton_step
from gmbl.committee.learner import PathLearner, Sample, Stage, Task, Trial
from gmbl.committee.member import Fit, Member, Queries, Refitted
from gmbl.committee.parts import require, rounded
from gmbl.data.schema import Schema
from gmbl.engine.runtime.workers import checkpoint
from gmbl.family import CLASSES, softmax

_BATCH, _EPOCHS, _STEPS = 128, 40, (400, 3_000)
_STAGES = (0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0)  # shares of the steps
_RATE, _SCALE_RATE, _DECAY = 0.004, 6.0, 0.2
_MOST_TERMS, _MOST_BAGS, _ROWS_AT_ONCE = 400, 4, 4_096
_RAMP_SIZE, _LEVEL_SIZE, _CLIP = 0.4, 1.5, 3.0  # in deviations of a line
_LEAST_RIDGE = 10.0
_MOST_CURVATURE = 0.5  # of the log loss; a step by this bound cannot overshoot (Böhning, 1992)
_ABSENT = -20.0  # the logit of a class that came after the search


@dataclass(frozen=True)
class Network(Fit):
    """`weights` has A, a, B, b, C and c of each bag as 16-bit floats, in base 64."""

    kind = "network"
    basis: Basis
    centres: tuple[float, ...]
    scales: tuple[float, ...]
    width: int = 0
    classes: int = 0
    weights: str = ""

    @property
    def shapes(self) -> list[tuple[int, int]]:
        sizes = len(self.centres), self.width, self.width, self.classes
        return [shape for a, b in pairwise(sizes) for shape in ((a, b), (1, b))]

    @cached_property
    def layers(self) -> list[Floats]:
        """Each is (bags, rows, columns)."""
        size = sum(rows * columns for rows, columns in self.shapes)
        flat = np.frombuffer(base64.b64decode(self.weights), "<f2").reshape(-1, size)
        return [each.copy() for each in _layers(flat.astype(np.float64), self.shapes)]

    @cached_property
    def _standard(self) -> Floats:
        return np.array([self.centres, self.scales])

    def terms(self, x: Floats, compiled: bool) -> Floats:
        """Standardised, and with far values drawn in."""
        terms = (self.basis.terms_of(x, compiled) - self._standard[0]) * self._standard[1]
        return terms / np.sqrt(1 + terms * terms * _CLIP**-2)

    @property
    def inputs(self) -> set[int]:
        return self.basis.inputs

    @property
    def has_seen_outputs(self) -> bool:
        return True

    def on(self, schema: Schema) -> "_FittedNetwork":
        return _FittedNetwork(self, schema)

    def describe(self) -> str:
        return "small neural networks"

    def seconds(self, rows: int, queries: int, targets: int) -> float:
        return (rows + queries) * len(self.weights) * 2e-11

    def check(self, schema: Schema) -> None:
        super().check(schema)
        terms = self.basis.terms(np.empty((0, len(schema.inputs))))[0].shape[1]
        require(len(self.centres) == len(self.scales) == terms, "centres")
        require(
            len(schema.outputs) == 1 and 0 < self.classes <= len(schema.outputs[0].classes),
            "classes",
        )
        try:
            is_sound = self.width > 0 and all(w.size and np.isfinite(w).all() for w in self.layers)
        except ValueError:
            is_sound = False
        require(is_sound, "weights")


def _layers(flat: Any, shapes: Sequence[tuple[int, int]]) -> list[Any]:
    """Views of the last axis."""
    parts = np.split(flat, np.cumsum([rows * columns for rows, columns in shapes])[:-1], axis=-1)
    return [part.reshape(*flat.shape[:-1], *s) for part, s in zip(parts, shapes, strict=True)]


def _hidden(terms: Any, layers: Sequence[Any]) -> Any:
    return np.maximum(np.maximum(terms @ layers[0] + layers[1], 0) @ layers[2] + layers[3], 0)


class _Solution(NamedTuple):
    last_layer: Floats  # (units of all bags + 1, columns)
    covariance: Floats


class _FittedNetwork(Refitted[_Solution]):
    def __init__(self, fit: Network, schema: Schema) -> None:
        super().__init__()
        self._fit = fit
        weights, biases = fit.layers[4:]
        trained = np.vstack([*weights / len(weights), biases.mean(axis=0)])
        self._trained = np.zeros((len(trained), sum(output.width for output in schema.outputs)))
        self._trained[-1] = _ABSENT
        self._trained[:, : fit.classes] = trained

    def _features(self, x: Floats, compiled: bool) -> Floats:
        hidden = _hidden(self._fit.terms(x, compiled), self._fit.layers)
        return np.concatenate([*hidden, np.ones((len(x), 1))], axis=1)

    def solve(self, rows: Ints | slice, compiled: bool) -> _Solution:
        x, y, weight = self.x[rows], self.targets[rows], self.weight[rows]
        gradient, curvature = np.zeros(self._trained.shape), np.zeros((len(self._trained),) * 2)
        for some in np.array_split(np.arange(len(x)), len(x) // _ROWS_AT_ONCE + 1):
            checkpoint()
            features = self._features(x[some], compiled)
            means = softmax(features @ self._trained)
            gradient += features.T @ ((y[some] - means) * weight[some, None])
            features *= np.sqrt(weight[some, None] * _MOST_CURVATURE)
            curvature += features.T @ features
        ridge = curvature.trace() / len(curvature) + _LEAST_RIDGE
        covariance = np.linalg.inv(curvature + ridge * np.eye(len(curvature)))
        return _Solution(self._trained + covariance @ gradient, covariance)

    def join(self, solution: _Solution, row: int, compiled: bool) -> None:
        features = self._features(self.x[row, None], compiled)
        newton_step(CLASSES, *solution, features, self.targets[row], self.weight[row])

    def evaluate(self, solution: _Solution, queries: Queries) -> Floats:
        features = self._features(queries.x, queries.compiled)
        return softmax(features @ solution.last_layer)


@dataclass(frozen=True, kw_only=True)
class NetworkLearner(PathLearner):
    patience = 2
    promise = 1.2
    width: int = 64
    dropout: float = 0.12
    untrained: Network | None = None

    def try_fold(self, whole: Sample, task: Task) -> Trial:
        """All folds have the same terms, which no output steers."""
        most = min(task.effort.most_terms, _MOST_TERMS)
        inputs = sorted(task.inputs[:most])
        basis = Basis(curves_for(whole.x, whole.schema, inputs, most, splines=True))
        terms, families = basis.terms(whole.x)
        is_level = np.array([False, *(bool(curve.levels) for curve in basis.curves)])[families]
        deviations = np.where((deviations := terms[:, 1:].std(axis=0)) > 0, deviations, np.inf)
        scales = np.where(is_level, _LEVEL_SIZE, np.where(families, _RAMP_SIZE, 1.0) / deviations)
        standard = tuple(terms.mean(axis=0).tolist()), rounded([0.0, *scales])
        untrained = Network(basis, *standard, self.width, whole.y.shape[1])
        return PathLearner.try_fold(replace(self, untrained=untrained), whole, task)

    def state(self, fits: list[Callable[[], Fit]]) -> Any:
        return [fit() for fit in fits]

    def finish(self, whole: Sample, task: Task, states: Sequence[Any], step: int) -> Member:
        fits = [path[min(step, len(path) - 1)] for path in states]
        alike = [fit for fit in fits if fit.basis == fits[0].basis][:_MOST_BAGS]
        weights = base64.b64encode(b"".join(base64.b64decode(fit.weights) for fit in alike))
        return Member(replace(fits[0], weights=weights.decode()))

    def path(self, task: Task, sample: Sample, targets: Floats, held: Floats) -> Iterator[Stage]:
        fit = self.untrained
        assert fit
        training = _Training(fit, sample, targets, self.dropout, task.seed)
        steps, held = int(np.clip(_EPOCHS * len(sample) / _BATCH, *_STEPS)), fit.terms(held, True)
        for start, stop in pairwise((0.0, *_STAGES)):
            for step in range(round(start * steps), round(stop * steps)):
                checkpoint()
                training.step(_RATE * min(1, (step + 1) / 20, 2.2 * (1 - step / steps) + 0.02))
            weights = training.weights()
            layers = _layers(weights.astype(np.float64), fit.shapes)
            logits = _hidden(held, layers) @ layers[4] + layers[5]
            packed = base64.b64encode(weights.tobytes()).decode()
            yield partial(replace, fit, weights=packed), softmax(logits)


class _Training:
    """In single precision. The last of the parameters are a scale for each term."""

    def __init__(self, fit: Network, sample: Sample, y: Floats, dropout: float, seed: int) -> None:
        self._random = random = np.random.default_rng(seed)
        self._shapes = [*fit.shapes, (len(fit.centres), 1)]
        self._x, self._y, self._weight = (
            each.astype(np.float32)
            for each in (fit.terms(sample.x, True), y, sample.weight[:, None] / _BATCH)
        )
        size = sum(rows * columns for rows, columns in self._shapes)
        arrays = np.zeros((7, size), np.float32)
        self._values, self._gradient, self._first, self._second, self._mean = arrays[:5]
        self._rates, self._decays = arrays[5:]
        self._layers, self._gradients = (_layers(each, self._shapes) for each in arrays[:2])
        for layer, gain in (self._layers[0], 1.0), (self._layers[2], 2.0):
            layer[:] = random.normal(size=layer.shape) * np.sqrt(gain / len(layer))
        usual = np.average(self._y, 0, sample.weight)
        self._layers[5][:], self._layers[6][:] = np.log(usual + 1e-3), 1
        self._rates[:], self._rates[-len(fit.centres) :] = 1.0, _SCALE_RATE
        for layer in _layers(self._decays, self._shapes)[::2]:
            layer[:] = _DECAY
        kept = random.random((32 * _BATCH, fit.width)) > dropout
        self._masks, self._done = (kept / (1 - dropout)).astype(np.float32), 0

    def step(self, rate: float) -> None:
        self._backpropagate(self._random.integers(len(self._x), size=_BATCH))
        self._done += 1
        self._first += 0.1 * (self._gradient - self._first)
        self._second += 0.05 * (self._gradient * self._gradient - self._second)
        direction = self._first / (np.sqrt(self._second) + 1e-7) + self._decays * self._values
        self._values -= rate * self._rates * direction
        self._mean += max(0.03, 1 / self._done) * (self._values - self._mean)
        if not self._done % 50:  # Denormal numbers would slow every step many times.
            self._first[np.abs(self._first) < 1e-20] = 0.0
            np.maximum(self._second, 1e-25, out=self._second)

    def _backpropagate(self, rows: Ints) -> None:
        a, a_bias, b, b_bias, c, c_bias, scales = self._layers
        x, (one, two) = self._x[rows], self._random.integers(31 * _BATCH, size=2)
        first = x @ (a * scales) + a_bias
        first *= (through_first := (first > 0) * self._masks[one : one + _BATCH])
        second = first @ b + b_bias
        second *= (through_second := (second > 0) * self._masks[two : two + _BATCH])
        d_out = (softmax(second @ c + c_bias) - self._y[rows]) * self._weight[rows]
        d_second = d_out @ c.T * through_second
        d_first = d_second @ b.T * through_first
        d_scaled = x.T @ d_first
        found = d_scaled * scales, d_first.sum(0), first.T @ d_second, d_second.sum(0)
        more = second.T @ d_out, d_out.sum(0), np.einsum("ij,ij->i", d_scaled, a)[:, None]
        for gradient, value in zip(self._gradients, (*found, *more), strict=True):
            gradient[:] = value

    def weights(self) -> Any:
        """The running mean, with the terms' scales taken into the first layer."""
        first, *others, scales = _layers(self._mean, self._shapes)
        return np.concatenate([each.ravel() for each in (first * scales, *others)]).astype("<f2")
