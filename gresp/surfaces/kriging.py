"""Kriging: the Gaussian process of `prior.py`, conditioned on the runs.

With k the prior covariance of a point with the runs, and K that of the runs with their noise:

    mean = k' K⁻¹ y        variance = k(x, x) - k' K⁻¹ k        left out = y - K⁻¹ y / diag(K⁻¹)

That costs the cube of the runs. So beyond a few hundred it keeps a sample, the latest runs, and
those where a fit to the sample is highest and lowest.

Source: Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, 2.2 and 5.4.2.
"""

from collections.abc import Sequence
from copy import copy

import numpy as np

from gmbl.arrays import Floats
from gresp.space import Factor
from gresp.space.chunks import in_chunks
from gresp.surfaces.embedding import Embedded, Embedding
from gresp.surfaces.likelihood import whitening
from gresp.surfaces.prior import Prior
from gresp.surfaces.surface import Surface

_TUNING_ROWS = 250
_EXTRA_ROWS = 120
_MOST_PENDING = 500
_ARRAYS = 16  # that the kernel works with, which are quickest if all fit in the cache


class KrigingSurface(Surface):
    """`scale` is the deviation of the values within their blocks. `evidence` is that of the
    values in their own units, and `evidence_of_effect` its excess over noise alone. `relevance`
    is 1 / length for each factor, and `parameters` are those of the kernel, by name.
    """

    name = "kriging"

    def __init__(self, factors: Sequence[Factor], points: Floats, values: Floats) -> None:
        self._embed = Embedding(factors, points)
        offsets = self._embed(points).offsets
        self._levels = np.linalg.lstsq(offsets, values - values.mean())[0]
        self._levels[0] += values.mean()
        residuals = values - offsets @ self._levels
        self.scale = max(float(residuals.std()), 1e-13 * np.abs(values).max()) or 1.0
        standard = residuals / self.scale

        rows = np.sort(np.random.default_rng(0).permutation(len(points))[:_TUNING_ROWS])
        self._prior, runs = Prior(self._embed), self._embed(points[rows])
        (self.parameters, evidence), of_no_effect = self._prior.estimate(runs, standard[rows])
        self.evidence = evidence - len(rows) * np.log(self.scale)
        self.evidence_of_effect = evidence - of_no_effect
        self.checked_rows = rows
        self.relevance = np.zeros(points.shape[1])
        np.maximum.at(self.relevance, self._embed.columns, 1 / np.exp(self.parameters["lengths"]))
        noise = float(np.exp(self.parameters["noise"][0]))
        self.noise = self.scale * noise**0.5
        self._condition(runs, standard[rows])

        if len(rows) < len(points):
            ranked = np.argsort(self.mean(points) - offsets @ self._levels)
            latest = np.arange(len(points))[-_EXTRA_ROWS:]
            rows = np.unique([*rows, *latest, *ranked[:_EXTRA_ROWS], *ranked[-_EXTRA_ROWS:]])
            self._condition(self._embed(points[rows]), standard[rows])
        precisions = (self._whiten**2).sum(axis=0)
        left_out = values[rows] - self.scale * self._alpha / precisions
        checked = np.isin(rows, self.checked_rows)
        self.left_out = left_out[checked]
        self.left_out_deviation = self.scale / np.sqrt(precisions[checked])
        self._degrees_of_freedom = noise * float(precisions.sum())

    def mean(self, points: Floats) -> Floats:
        def mean(chunk: Floats) -> Floats:
            embedded = self._embed(chunk)
            return self._mean(embedded, self._signal(embedded, self._runs))

        return in_chunks(mean, points, _ARRAYS * len(self._alpha))

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        def mean_and_variance(chunk: Floats) -> Floats:
            embedded = self._embed(chunk)
            cross = self._signal(embedded, self._runs)
            variance = self._prior.signal.diagonal(embedded, self.parameters)
            explained = ((cross @ self._whiten.T) ** 2).sum(axis=1)
            return np.column_stack([self._mean(embedded, cross), variance - explained])

        mean, variance = in_chunks(mean_and_variance, points, _ARRAYS * len(self._alpha)).T
        return mean, self.scale * np.sqrt(np.maximum(variance, 1e-14))

    def covariance(self, first: Floats, second: Floats) -> Floats:
        ours, theirs = self._embed(first), self._embed(second)
        known = self._signal(ours, self._runs) @ self._whiten.T
        explained = known @ (self._whiten @ self._signal(self._runs, theirs))
        return self.scale**2 * (self._signal(ours, theirs) - explained)

    def with_pending(self, points: Floats) -> "KrigingSurface":
        later, pending = copy(self), self._embed(points[-_MOST_PENDING:])
        later._runs = Embedded(*map(np.vstack, zip(self._runs, pending, strict=True)))
        later._whiten = self._whitening(later._runs)
        later._alpha = np.append(self._alpha, np.zeros(len(pending.features)))
        return later

    def margins(self, points: Floats, level: float) -> tuple[Floats, Floats]:
        from scipy.special import stdtrit

        deviation = self.predict(points)[1]
        multiple = stdtrit(max(self._degrees_of_freedom, 3), (1 + level) / 2)
        return multiple * deviation, multiple * np.hypot(deviation, self.noise)

    def _condition(self, runs: Embedded, standard: Floats) -> None:
        self._runs, self._whiten = runs, self._whitening(runs)
        self._alpha = self._whiten.T @ (self._whiten @ standard)

    def _whitening(self, runs: Embedded) -> Floats:
        return whitening(self._prior.kernel(runs, runs, self.parameters))

    def _signal(self, first: Embedded, second: Embedded) -> Floats:
        return self._prior.signal(first, second, self.parameters)

    def _mean(self, points: Embedded, cross: Floats) -> Floats:
        return points.offsets @ self._levels + self.scale * (cross @ self._alpha)


def kriging_alone(
    kriging: KrigingSurface, factors: Sequence[Factor], points: Floats, values: Floats
) -> Surface:
    return kriging
