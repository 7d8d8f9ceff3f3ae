"""Kriging: the Gaussian process of `prior.py`, conditioned on the runs.

With k the prior covariance of a point with the runs, and K that of the runs with their noise:

    mean = k' K⁻¹ y        variance = k(x, x) - k' K⁻¹ k        left out = y - K⁻¹ y / diag(K⁻¹)

That costs the cube of the runs. So beyond a few hundred it keeps a sample, the latest runs, and
those where a fit to the sample is highest and lowest.

Source: Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, 2.2 and 5.4.2.
"""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from gmbl.arrays import Floats, Ints
from gresp.space.chunks import in_chunks
from gresp.surfaces.embedding import Embedded, Embedding
from gresp.surfaces.likelihood import Likelihood, MarginalLikelihood, whitening
from gresp.surfaces.observations import Observations, is_counted
from gresp.surfaces.prior import Prior
from gresp.surfaces.surface import Surface

_TUNING_ROWS = 250
_EXTRA_ROWS = 120
_MOST_PENDING = 500
_ARRAYS = 16  # that the kernel works with, which are quickest if all fit in the cache


class KrigingSurface(Surface):
    """`scale` is the deviation of the values within their blocks. `evidence` is that of the
    values in their own units, and `evidence_of_effect` its excess over noise alone. Likewise
    `evidence_of_unlike_blocks` is over blocks that differ by a shift, and 0 if they are taken to.
    `relevance` is 1 / length for each factor, and `parameters` are those of the kernel, by name.
    """

    name = "kriging"

    def __init__(self, runs: Observations) -> None:
        self._embed = Embedding(runs)
        self._prior = Prior(self._embed, is_counted(runs.family))
        self._standardize(runs)

        rows = np.sort(np.random.default_rng(0).permutation(len(runs))[:_TUNING_ROWS])
        found = self._prior.estimate(self._likelihood(runs.only(rows)))
        self.parameters, evidence = found.best
        self.evidence = evidence - len(rows) * np.log(self.scale)
        self.evidence_of_effect = evidence - found.no_effect
        self.evidence_of_unlike_blocks = evidence - found.only_shifts
        self.checked_rows = rows
        self.relevance = np.zeros(len(runs.factors))
        np.maximum.at(self.relevance, self._embed.columns, 1 / np.exp(self.parameters["lengths"]))
        variances = np.exp([self.parameters[name][0] for name in self._prior.errors])
        self.noise = self.scale * float(variances.sum()) ** 0.5
        standard = self._condition(runs.only(rows))

        if len(rows) < len(runs):
            ranked = np.argsort(
                self.mean(runs.points) - self._embed(runs.points).offsets @ self._levels
            )
            latest = np.arange(len(runs))[-_EXTRA_ROWS:]
            rows = np.unique([*rows, *latest, *ranked[:_EXTRA_ROWS], *ranked[-_EXTRA_ROWS:]])
            standard = self._condition(runs.only(rows))
        self._rows = rows
        inverse, checked = self._whiten.T @ self._whiten, np.isin(rows, self.checked_rows)
        left_out = standard - self._alpha / inverse.diagonal()
        self.left_out = (self._level(self._runs) + self.scale * left_out)[checked]
        self.left_out_deviation = self.scale / np.sqrt(inverse.diagonal()[checked])
        # Each error has the degrees of freedom that the fit leaves it (Satterthwaite).
        errors = (
            term(self._runs, self._runs, self.parameters) for term in self._prior.errors.values()
        )
        left = np.array([np.vdot(inverse, covariance) for covariance in errors])
        self.degrees_of_freedom = max(variances.sum() ** 2 / (variances**2 / left).sum(), 3)

    @property
    def drift(self) -> float:
        """From the first run to now."""
        point = np.zeros((1, len(self.relevance)))
        now, then = (self._embed(point, age) for age in (0, -1))
        return float((self._mean(now) - self._mean(then))[0])

    def trend(self, runs: Observations) -> float:
        """In standard errors, how far the errors of its own runs go with these ages of them."""
        ages = runs.ages[self._rows] - runs.ages[self._rows].mean()
        return float(ages @ self._alpha / (np.linalg.norm(self._whiten @ ages) or 1))

    def forecast(self, runs: Observations) -> tuple[Floats, Floats]:
        """The mean and deviation of each of these runs, at its own time and in its own groups."""

        def mean_and_variance(rows: Ints) -> Floats:
            embedded = self._embedded(runs.only(rows))
            cross = self._prior.kernel(embedded, self._runs, self.parameters)
            variance = self._prior.kernel.diagonal(embedded, self.parameters)
            return self._posterior(embedded, cross, variance)

        return self._in_chunks(mean_and_variance, np.arange(len(runs)))

    def mean(self, points: Floats) -> Floats:
        return in_chunks(lambda p: self._mean(self._embed(p)), points, _ARRAYS * len(self._alpha))

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        def mean_and_variance(chunk: Floats) -> Floats:
            embedded = self._embed(chunk)
            variance = self._prior.signal.diagonal(embedded, self.parameters)
            return self._posterior(embedded, self._signal(embedded, self._runs), variance)

        return self._in_chunks(mean_and_variance, points)

    def covariance(self, first: Floats, second: Floats) -> Floats:
        ours, theirs = self._embed(first), self._embed(second)
        known = self._signal(ours, self._runs) @ self._whiten.T
        explained = known @ (self._whiten @ self._signal(self._runs, theirs))
        return self.scale**2 * (self._signal(ours, theirs) - explained)

    def with_pending(self, points: Floats) -> "KrigingSurface":
        later, pending = copy(self), self._pending(points[-_MOST_PENDING:])
        later._runs = Embedded(*map(np.concatenate, zip(self._runs, pending, strict=True)))
        later._whiten = self._whitening(later._runs)
        later._alpha = np.append(self._alpha, np.zeros(len(pending.features)))
        return later

    def _standardize(self, runs: Observations) -> None:
        embedded, values = self._embed.of_runs(runs), runs.values
        offsets = embedded.offsets
        self._levels = np.linalg.lstsq(offsets, values - values.mean())[0]
        self._levels[0] += values.mean()
        residuals = values - offsets @ self._levels
        self.scale = max(float(residuals.std()), 1e-13 * np.abs(values).max()) or 1.0
        self._levels[0] -= self.scale * (embedded.guides @ self._prior.slopes).mean()

    def _likelihood(self, runs: Observations) -> Likelihood:
        return MarginalLikelihood(self._prior.kernel, *self._standard(runs))

    def _standard(self, runs: Observations) -> tuple[Embedded, Floats]:
        """The runs with their errors, and their values as the prior takes them."""
        embedded = self._embedded(runs)
        return embedded, (runs.values - self._level(embedded)) / self.scale

    def _embedded(self, runs: Observations) -> Embedded:
        return self._embed.of_runs(runs)

    def _pending(self, points: Floats) -> Embedded:
        return self._embed(points)

    def _condition(self, runs: Observations) -> Floats:
        self._runs, standard = self._standard(runs)
        self._whiten = self._whitening(self._runs)
        self._alpha = self._whiten.T @ (self._whiten @ standard)
        return standard

    def _whitening(self, runs: Embedded) -> Floats:
        return whitening(self._prior.kernel(runs, runs, self.parameters))

    def _signal(self, first: Embedded, second: Embedded) -> Floats:
        return self._prior.signal(first, second, self.parameters)

    def _level(self, points: Embedded) -> Floats:
        return points.offsets @ self._levels + self.scale * (points.guides @ self._prior.slopes)

    def _mean(self, points: Embedded, cross: Floats | None = None) -> Floats:
        cross = self._signal(points, self._runs) if cross is None else cross
        return self._level(points) + self.scale * (cross @ self._alpha)

    def _posterior(self, points: Embedded, cross: Floats, variance: Floats | float) -> Floats:
        explained = ((cross @ self._whiten.T) ** 2).sum(axis=1)
        return np.column_stack([self._mean(points, cross), variance - explained])

    def _in_chunks(self, posterior: Callable[[Any], Floats], rows: Any) -> tuple[Floats, Floats]:
        mean, variance = in_chunks(posterior, rows, _ARRAYS * len(self._alpha)).T
        return mean, self.scale * np.sqrt(np.maximum(variance, 1e-14))


def kriging_alone(kriging: KrigingSurface, runs: Observations) -> Surface:
    return kriging
