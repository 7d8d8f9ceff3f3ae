"""Kernel ridge regression on a learned metric, which is kriging of all rows at once.

    prediction = mean + k(query, rows) inverse(K) (y - mean),    K = correlations + noise / weights

It keeps many weak or correlated inputs and shrinks them, where a local fit would have to drop them.
With Q the inverse of K less the mean's part, and a = Q y, leaving out the rows g gives
y[g] - inverse(Q[g, g]) a[g] (Dubrule, 1983). The metric and the noise are tuned by the restricted
likelihood of blocks of rows, which on few rows is steadier than leave-one-out (Rasmussen and
Williams, 2006, Gaussian Processes for Machine Learning, chapter 5).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Any

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.descent import Descent, State, TunableMetric
from gmbl.committee.features import first_axes
from gmbl.committee.fits.local import FittedLocal, Kriging, LocalFit
from gmbl.committee.fits.local_tuning import TunableKriging
from gmbl.committee.learner import Sample, Task, TunedLearner
from gmbl.committee.member import Fit, Queries, probes
from gmbl.committee.parts import require
from gmbl.committee.transforms import Transform
from gmbl.data.copies import copy_groups
from gmbl.data.schema import Schema
from gmbl.engine.covariance import MATERN_FACTORS, matern, matern_gradient
from gmbl.engine.runtime.workers import checkpoint

MOST_ROWS = 4_000  # with more, time and memory call for local kriging
_ROWS_AT_ONCE = 192
_MOST_AXES, _MOST_STEPS = 256, 40
_LEAST_NOISE = 1e-7
_NEGLIGIBLE = 0.005  # of the squared distances: the weakest axes that add up to this are dropped
# Fine detail and noise are rival explanations, and a descent stays with the one that it starts at.
_STARTS = tuple(product((-1.5, 0.0, 1.5), (-2.0, 1.0)))  # width and noise


@dataclass(frozen=True)
class KernelRidge(LocalFit):
    """On over `MOST_ROWS` rows, and for leaving out later rows, it is a local fit like any."""

    kind = "kernel ridge"
    numpy_slowdown = 1.0

    def on(self, schema: Schema) -> "_FittedKernelRidge":
        return _FittedKernelRidge(self, schema)

    def describe(self) -> str:
        return f"kernel ridge regression{self.metric.describe()}"

    def seconds(self, rows: int, queries: int, targets: int) -> float:
        pair = 15 + (len(self.metric.axes) + targets) / 20
        return (rows * (rows * (pair + rows / 40) + queries * pair)) * 1e-9

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(isinstance(self.model, Kriging) and not self.trend, "model")


class _FittedKernelRidge(FittedLocal):
    """`_whitening` is W, the inverse of K's Cholesky factor. New rows only add rows to it."""

    def __init__(self, fit: KernelRidge, schema: Schema) -> None:
        super().__init__(fit, schema)
        assert isinstance(fit.model, Kriging)
        self._model, self._room, self._size = fit.model, np.empty((0, 0)), 0
        self._solved = np.empty((0, 1 + sum(y.width for y in schema.outputs)))  # inverse(K) [1, y]

    def extend(self, x: Floats, targets: Floats, weight: Floats, compiled: bool = False) -> None:
        super().extend(x, targets, weight, compiled)
        if len(x) > MOST_ROWS:
            return
        old, self._size, self._points = self._size, len(x), self.space.points[:-1, : len(x)]
        if len(x) > len(self._room):
            self._room = np.pad(self._room[:old, :old], (0, len(x) - old + old // 4))
        self._whitening = whitening = self._room[: len(x), : len(x)]
        sides = np.column_stack([np.ones(len(x)), targets])
        self._solved = np.vstack([self._solved, 0 * sides[old:]])
        for start in range(old, len(x), _ROWS_AT_ONCE):
            checkpoint()
            stop = min(start + _ROWS_AT_ONCE, len(x))
            new = self._correlations(self._points[:, start:stop], stop)
            own = new[:, start:] + np.diag(self._model.noise / weight[start:stop])
            explained, weights = _through_triangle(new[:, :start], whitening)
            corner = _inverse_root(own - explained @ explained.T)
            whitening[start:stop, :start] = -corner @ weights
            whitening[start:stop, start:stop] = corner
            rows = whitening[start:stop, :stop]
            self._solved[:stop] += rows.T @ (rows @ sides[:stop])
        self._level = self._solved[:, 0]
        self._mean = self._level @ targets / self._level.sum()
        self._duals = self._solved[:, 1:] - self._level[:, None] * self._mean
        self._duals_by_target = np.ascontiguousarray(self._duals.T)
        self.__dict__.pop("_probe_solution", None)

    def predict(self, queries: Queries) -> Floats:
        if self.space.size > MOST_ROWS or queries.exclusion.ordered:
            return super().predict(queries._replace(compiled=True))
        if queries.rows is None and queries.compiled:
            sums, spare = np.zeros((len(queries.x), len(self._mean))), np.empty(self._size + 8)
            located, (a, b) = self.space.locate(queries), MATERN_FACTORS[self._model.smoothness]
            _compiled()(self.space.points, located, a, b, self._duals_by_target, spare, sums)
            return sums + self._mean
        if queries.rows is None:
            return self._mean + self._to_queries(queries) @ self._duals
        return self._leave_out(queries.rows, queries.exclusion.labels(np.arange(self.space.size)))

    def predict_and_probe(self, queries: Queries) -> tuple[Floats, Floats]:
        if self.space.size > MOST_ROWS:
            return super().predict_and_probe(queries._replace(compiled=True))
        correlations, (mean, duals) = self._to_queries(queries), self._probe_solution
        return self._mean + correlations @ self._duals, mean + correlations @ duals

    @cached_property
    def _probe_solution(self) -> tuple[Floats, Floats]:
        return self._solve(probes(np.arange(self.space.size), self.weight).astype(np.float64))

    def _solve(self, y: Floats) -> tuple[Floats, Floats]:
        mean = self._level @ y / self._level.sum()
        return mean, self._whitening.T @ (self._whitening @ (y - mean))

    def _leave_out(self, rows: Ints, labels: Ints) -> Floats:
        level, sizes = self._level / np.sqrt(self._level.sum()), np.bincount(labels)[labels[rows]]
        fitted = np.full((len(rows), self.targets.shape[1]), np.nan)
        alone = rows[(sizes == 1) & (sizes < len(labels))]
        diagonal = (self._whitening[:, alone] ** 2).sum(axis=0) - level[alone] ** 2
        fitted[np.isin(rows, alone)] = self.targets[alone] - self._duals[alone] / diagonal[:, None]
        for label in np.unique(labels[rows[(sizes > 1) & (sizes < len(labels))]]):
            checkpoint()
            out, asking = np.flatnonzero(labels == label), labels[rows] == label
            columns = self._whitening[out[0] :, out]
            block = columns.T @ columns - np.outer(level[out], level[out])
            left_out = self.targets[out] - np.linalg.solve(block, self._duals[out])
            fitted[asking] = left_out[np.searchsorted(out, rows[asking])]
        return fitted

    def _to_queries(self, queries: Queries) -> Floats:
        return self._correlations(self.fit.metric.place(queries.x), self.space.size)

    def _correlations(self, points: Floats, rows: int) -> Floats:
        return matern(_distances(points, self._points[:, :rows]), self._model.smoothness)


@cache
def _compiled() -> Any:
    from gmbl.committee.fits.feature_kernels import add_correlated

    return add_correlated


def _through_triangle(left: Floats, lower: Floats) -> tuple[Floats, Floats]:
    """left W' and left W'W, for the leading square W of a lower triangular matrix.

    It skips most of the zeros, and uses each band of W twice while that is in the cache.
    """
    size, step = left.shape[1], 32 if len(left) == 1 else 2 * _ROWS_AT_ONCE
    once, twice = np.zeros((2, *left.shape))
    for start in range(0, size, step):
        band = lower[start : min(start + step, size), : min(start + step, size)]
        once[:, start : start + step] = part = left[:, : band.shape[1]] @ band.T
        twice[:, : band.shape[1]] += part @ band
    return once, twice


def _inverse_root(matrix: Floats) -> Floats:
    """The inverse of the Cholesky factor, by halves, which is several times quicker than `inv`."""
    if (size := len(matrix)) <= 32:
        # Rounding can leave rows that nearly coincide a little short of positive definite.
        for jitter in (0.0, 1e-9, 1e-6, 1e-3):
            try:
                return np.tril(np.linalg.inv(np.linalg.cholesky(matrix + jitter * np.eye(size))))
            except np.linalg.LinAlgError:
                continue
        return np.eye(size)
    half, root = size // 2, np.zeros((size, size))
    root[:half, :half] = first = _inverse_root(matrix[:half, :half])
    explained = matrix[half:, :half] @ first.T
    root[half:, half:] = second = _inverse_root(matrix[half:, half:] - explained @ explained.T)
    root[half:, :half] = -second @ explained @ first
    return root


def _distances(a: Floats, b: Floats) -> Floats:
    """Between the columns of two (axes, points) arrays."""
    centre = b[:, :64].mean(axis=1, keepdims=True)
    a, b = a - centre, b - centre
    norms = (a**2).sum(axis=0)[:, None] + (b**2).sum(axis=0)
    squares = (-2 * a.T) @ b
    squares += norms
    squares[squares < 1e-14 * norms] = 0.0  # rounding alone, which a root would magnify
    return np.sqrt(squares, out=squares).clip(max=200, out=squares)


class Likelihood:
    """Of some rows under one kriging model, with a mean of their own. `points` is (axes, rows)."""

    def __init__(self, points: Floats, targets: Floats, weight: Floats, model: Kriging) -> None:
        self._points, self._model, self._noise = points, model, model.noise / weight
        self._distances = _distances(points, points)
        self._root = _inverse_root(matern(self._distances, model.smoothness) + np.diag(self._noise))
        inverse = self._root.T @ self._root
        level = inverse.sum(axis=1)
        self._certainty = level.sum()  # of the mean
        self._inverse = inverse - np.outer(level, level / self._certainty)
        self._duals = self._inverse @ targets
        self._freedom = max(len(weight) - 1, 1)
        # The most likely variance of the signal. Outputs are standardised, so they share it.
        self.variance = max((self._duals * targets).mean(axis=1).sum() / self._freedom, 1e-30)

    def loss(self) -> float:
        """Minus the log likelihood for an output, up to a constant."""
        volume = np.log(self._certainty) - 2 * np.log(self._root.diagonal()).sum()
        return float(volume + self._freedom * np.log(self.variance)) / 2

    def gradients(self, variance: float) -> tuple[Floats, float]:
        """By the points and by the log of the noise, if the signal has this variance."""
        duals = self._duals
        d_matrix = (self._inverse - duals / (variance * duals.shape[1]) @ duals.T) / 2
        d_squares = d_matrix * matern_gradient(self._distances, self._model.smoothness)
        d_squares[self._distances == 0] = 0.0
        d_points = 4 * (self._points * d_squares.sum(axis=1) - self._points @ d_squares)
        return d_points, float(self._noise @ d_matrix.diagonal())


@dataclass(frozen=True)
class KernelRidgeLearner(TunedLearner):
    smoothness: float
    rotated: bool = False
    screened: bool = False  # in place of all inputs
    block: int = 192

    def tune(
        self, task: Task, sample: Sample, transform: Transform, starts: Sequence[State]
    ) -> tuple[Fit, Any]:
        inputs = task.screened if self.screened else task.inputs
        random, targets = np.random.default_rng(task.seed), sample.standardised(transform)[0]
        axes = first_axes(sample.x, sample.schema, inputs)[:_MOST_AXES]
        kriging = TunableKriging(self.smoothness, _LEAST_NOISE)
        metric = TunableMetric(axes, sample.x, 0.1 + 0.15 * self.smoothness, self.rotated)
        # Copies of a row would pass for repeats without any noise.
        rows = np.unique(copy_groups([*sample.x.T, *targets.T]), return_index=True)[1]
        size = min(len(rows), self.block)

        def likelihood(block: Ints) -> Likelihood:
            checkpoint()
            points = metric.place(block)
            model = kriging.model(metric.scales)
            return Likelihood(points, targets[block], sample.weight[block], model)

        def draw() -> Ints:
            """Half of a block are neighbors, which show the detail; the rest show the shape."""
            order = random.permutation(rows)
            if size < len(rows):
                points = metric.place()[:, order]
                close = np.argsort(((points - points[:, :1]) ** 2).sum(axis=0), kind="stable")
                count = size // 2
                order = np.append(order[close[:count]], np.delete(order, close[:count]))
            return order[:size]

        def start_at(start: tuple[float, float], block: Ints) -> float:
            metric.width.values[:], kriging.noise.values[:] = start
            return likelihood(block).loss()

        steps = min(task.effort.steps, _MOST_STEPS)
        descent = Descent(metric.blocks + kriging.blocks, steps // 2 if starts else steps, starts)
        if starts:
            descent.gentle()
        else:
            first = draw()
            start_at(min(_STARTS, key=lambda start: start_at(start, first)), first)
        variance, columns = 0.0, max(targets.shape[1] - sample.classes, 1)
        for step in range(descent.steps):
            found = likelihood(draw())
            variance += (0.5 if step and size < len(rows) else 1.0) * (found.variance - variance)
            d_points, d_noise = found.gradients(variance)
            metric.backward(d_points, kriging.backward(np.array([d_noise])))
            descent.step(1 / size, 1 / (len(rows) * columns))

        spread = metric.place().var(axis=1)
        weakest = np.argsort(spread, kind="stable")
        kept = np.sort(weakest[spread[weakest].cumsum() >= _NEGLIGIBLE * spread.sum()])
        fit = KernelRidge(metric.metric(kept.tolist()), 128, kriging.model(metric.scales))
        return fit, descent.state()
