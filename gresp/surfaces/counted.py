"""Kriging of counts and of successes, on the scale of the family's link: a log or a log odds.

There a result is no normal measurement. Expectation propagation finds, for each run, the normal one
that would move the surface just as far and make it just as sure: its *site*. With the other runs'
prediction for it as the *cavity*,

    site x cavity  has the mean and the variance of  likelihood x cavity

Kriging then goes on as ever, with the sites for results and their variances for noise.

Source: Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, 3.6 and 5.5.2.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from gmbl.arrays import Floats
from gmbl.family import Binomial, Family
from gresp.surfaces.embedding import Embedded
from gresp.surfaces.kernels import KernelTerm, Values
from gresp.surfaces.kriging import KrigingSurface
from gresp.surfaces.likelihood import Estimated, MarginalLikelihood, Start, whitening
from gresp.surfaces.observations import Observations

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(24)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()
_ROUNDS, _SWEEPS, _NEWTON_STEPS = 4, 12, 12
_DAMPING, _SETTLED, _SMALL_GAIN = 0.7, 0.02, 0.1
_LEAST_PRECISION = 1e-4
_LEAST_SCALE, _OF_PASS_OR_FAIL = 0.7, 3.0  # of the link, since one such run shows little of it


class CountedKriging(KrigingSurface):
    """Its mean and noise are on the scale of the link. The noise is what runs scatter beyond what
    their family explains. `evidence` can be compared with that of whole numbers taken as normal.
    """

    def __init__(self, runs: Observations) -> None:
        assert runs.family
        self.family, self._trials = runs.family, runs.usual_weight
        super().__init__(runs)
        checked = runs.only(self.checked_rows)
        self.evidence += len(checked) * np.log(self.scale * math.sqrt(2 * math.pi))
        events = checked.values * checked.weights
        self.evidence += sum(n * math.log(n or 1) - n - math.lgamma(n + 1) for n in events)
        self.degrees_of_freedom = math.inf

    def _standardize(self, runs: Observations) -> None:
        super()._standardize(replace(runs, values=linked(runs)))
        is_binary = isinstance(self.family, Binomial) and self._trials == 1
        self.scale = max(self.scale, _OF_PASS_OR_FAIL if is_binary else _LEAST_SCALE)

    def _likelihood(self, runs: Observations) -> "_Sites":
        embedded = self._embedded(runs)
        return _Sites(self._prior.kernel, embedded, runs, self._level(embedded), self.scale)

    def _standard(self, runs: Observations) -> tuple[Embedded, Floats]:
        sites = self._likelihood(runs)
        sites.settle(self.parameters)
        return sites.runs, sites.means

    def _embedded(self, runs: Observations) -> Embedded:
        variances = count_variance(self.family, linked(runs), runs.weights) / self.scale**2
        return self._embed.of_runs(runs)._replace(variances=variances)

    def _pending(self, points: Floats) -> Embedded:
        variances = count_variance(self.family, self.mean(points), self._trials) / self.scale**2
        return self._embed(points)._replace(variances=variances)


def linked(runs: Observations) -> Floats:
    """The results on the scale of the link. Half an event more keeps those at a limit finite."""
    assert runs.family
    more = 1.0 if isinstance(runs.family, Binomial) else 0.0
    return runs.family.link((runs.values * runs.weights + 0.5) / (runs.weights + more))


def count_variance(family: Family, linear: Floats, weights: Floats | float) -> Floats:
    """How much a result would scatter on the scale of the link."""
    return 1 / np.maximum(weights * family.variance(family.inverse_link(linear)), _LEAST_PRECISION)


def averaged(
    function: Callable[[Floats], Floats], mean: Floats, deviation: Floats | float
) -> Floats:
    """The mean of a function of a normal variable. It gets a first axis of nodes."""
    nodes = _NODES.reshape(-1, *[1] * np.ndim(mean))
    return np.tensordot(_WEIGHTS, function(mean + nodes * deviation), 1)


class _Sites:
    """The sites of `results`, whose links are `levels + scale * value` for the kernel's values."""

    def __init__(
        self,
        kernel: KernelTerm,
        runs: Embedded,
        results: Observations,
        levels: Floats,
        scale: float,
    ) -> None:
        assert results.family
        self._kernel, self._results, self._family = kernel, results, results.family
        self._levels, self._scale = levels, scale
        self.runs, self.means = runs, (linked(results) - levels) / scale

    def climb(self, starts: Sequence[Start], held: Collection[str] = ()) -> Estimated:
        """The sites and the parameters in turn."""
        evidence = -np.inf
        for _ in range(_ROUNDS):
            likelihood, before = MarginalLikelihood(self._kernel, self.runs, self.means), evidence
            values = likelihood.climb(starts, held).values
            starts, rest = [values], self.settle(values)
            likelihood = MarginalLikelihood(self._kernel, self.runs, self.means)
            if abs((evidence := likelihood.at(values, held) + rest) - before) < _SMALL_GAIN:
                break
        return Estimated(values, evidence)

    def settle(self, values: Values) -> float:
        """Returns what the evidence of the sites lacks of that of the results."""
        without_sites = self.runs._replace(variances=np.zeros(len(self.means)))
        prior, variances = self._kernel(without_sites, without_sites, values), self.runs.variances
        for _ in range(_SWEEPS):
            whiten = whitening(prior + np.diag(variances))
            spread = 1 / (whiten**2).sum(axis=0)  # of a site about its cavity's mean
            misses = spread * (whiten.T @ (whiten @ self.means))
            centre, cavity = self.means - misses, np.maximum(spread - variances, 1e-9)
            log_chance, mean, variance = self._tilted(centre, cavity)
            rest = (log_chance + (np.log(spread) + misses**2 / spread) / 2).sum()
            moved = mean - centre - misses * cavity / spread
            if np.abs(moved / np.sqrt(variance)).max() < _SETTLED:
                break
            precision = np.maximum(1 / variance - 1 / cavity, _LEAST_PRECISION)
            pull = centre * precision + (mean - centre) * (precision + 1 / cavity)
            kept = (1 - _DAMPING) / variances
            variances = 1 / (kept + _DAMPING * precision)
            self.means = variances * (kept * self.means + _DAMPING * pull)
        self.runs = self.runs._replace(variances=variances)
        return float(rest)

    def _tilted(self, centre: Floats, cavity: Floats) -> tuple[Floats, Floats, Floats]:
        """Of likelihood x cavity: the log of its integral, its mean and its variance."""
        y, weights, scale = self._results.values, self._results.weights, self._scale
        mode = centre
        for _ in range(_NEWTON_STEPS):  # The nodes must lie where the mass is.
            slope, bend = self._family.derivatives(y, self._levels + scale * mode)
            precision = weights * scale**2 * bend + 1 / cavity
            step = (weights * scale * slope - (mode - centre) / cavity) / precision
            mode = mode + step.clip(-1.5 / scale, 1.5 / scale)
        nodes = mode + _NODES[:, None] / np.sqrt(precision)
        means = self._family.inverse_link(self._levels + scale * nodes)
        logs = -weights * self._family.deviance(y, means) - (nodes - centre) ** 2 / cavity
        logs = (logs + _NODES[:, None] ** 2 - np.log(precision * cavity)) / 2
        masses = _WEIGHTS[:, None] * np.exp(logs - logs.max(axis=0))
        total = masses.sum(axis=0)
        mean = (masses * nodes).sum(axis=0) / total
        variance = (masses * (nodes - mean) ** 2).sum(axis=0) / total
        return logs.max(axis=0) + np.log(total), mean, np.maximum(variance, 1e-3 / precision)
