"""Regression of counts and of successes: Poisson on a log scale, and logistic.

Each round is least squares of the working values, linear + (y - mean) / variance, with the weights
times the variance. Terms are tested together by the deviance that they take off, and singly by
Wald's test. In groups, each round is a mixed model (penalized quasi-likelihood).

Runs often scatter more than their family allows. If that is clear, the dispersion is estimated from
Pearson's statistic, which widens every interval. Where terms part the successes from the failures,
the likelihood has no maximum, and Firth's penalty keeps the coefficients finite.

Sources: McCullagh and Nelder (1989); Breslow and Clayton (1993); Firth (1993).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from gmbl.arrays import Bools, Floats, Ints
from gmbl.family import Binomial
from gresp.analysis.regression import Regression, Source, f_test
from gresp.surfaces.counted import linked
from gresp.surfaces.observations import Observations

_ROUNDS, _SETTLED, _LONGEST_STEP = 25, 1e-7, 4.0
_STILL_MOVING = 0.1  # Without a maximum, the link goes on by about 1 in each round.
_CLEARLY_DISPERSED = 0.01
_SMALLEST = 1e-12


class _Converged(NamedTuple):
    working: Floats
    weights: Floats
    linear: Floats
    last_step: float


class GeneralizedRegression(Regression):
    """`y` and the `residuals` are in the response's own units, and all else on the link's scale."""

    def __init__(self, matrix: Floats, runs: Observations, groups: Floats) -> None:
        assert runs.family
        self.family, self._matrix, self._runs = runs.family, matrix, runs
        found = self._converged(matrix, runs.groups[:, :0])
        self._deviance = self._deviance_at(found.linear)
        self.penalized = found.last_step > _STILL_MOVING
        if self.penalized or groups.size:
            found = self._converged(matrix, groups, self.penalized)
        super().__init__(matrix, found.working, found.weights, groups, 1.0)
        # One pass or fail cannot scatter more than its chance says.
        is_binary = isinstance(self.family, Binomial) and runs.weights.max() <= 1
        self.dispersion = self._sse / self.df if self.df and not is_binary else math.nan
        # Pearson's statistic alone is led astray by one event where almost none is expected.
        if (
            self.dispersion > 1
            and chdtrc(self.df, min(self._sse, self._deviance)) < _CLEARLY_DISPERSED
        ):
            if groups.size:
                found = self._converged(matrix, groups, self.penalized, noise=None)
            super().__init__(matrix, found.working, found.weights, groups)
            self.dispersion = self.noise**2
            self.error = self.error._replace(source="overdispersion")
        else:
            self.error = self.error._replace(source=self.family.name)
        self._working, self.y = found.working, runs.values
        self.residuals = self.y - self.family.inverse_link(self.linear)

    @property
    def working(self) -> Floats:
        return self._working

    @property
    def r2(self) -> float:
        """The share of the deviance that it explains."""
        return 1 - self._deviance / self._deviance_of(np.arange(self._matrix.shape[1]) == 0)

    @property
    def predicted_r2(self) -> float:
        return math.nan

    def p_of(self, columns: Bools) -> float:
        if self.strata:
            return super().p_of(columns)
        gain = max(self._deviance_of(~columns) - self._deviance, 0)
        return f_test("", int(columns.sum()), gain, self.error).p

    def suspects(self) -> list[tuple[int, float, float]]:
        """Their residuals are too far from normal for that test."""
        return []

    def lack_of_fit(self, replicates: Ints) -> list[Source]:
        """It shows as dispersion."""
        return []

    def _residual(self) -> Source:
        return super()._residual() if self.strata else Source("residual", self.df, self._deviance)

    def _added(self, name: str, columns: Bools) -> Source:
        if self.strata:
            return super()._added(name, columns)
        before = np.arange(len(columns)) < columns.argmax()
        gain = max(self._deviance_of(before) - self._deviance_of(before | columns), 0)
        return f_test(name, int(columns.sum()), gain, self.error)

    def _deviance_of(self, columns: Bools) -> float:
        if columns.all():
            return self._deviance
        alone = self._runs.groups[:, :0]
        return self._deviance_at(self._converged(self._matrix[:, columns], alone).linear)

    def _deviance_at(self, linear: Floats) -> float:
        means = self.family.inverse_link(linear)
        return float(self._runs.weights @ self.family.deviance(self._runs.values, means))

    def _converged(
        self, matrix: Floats, groups: Floats, penalized: bool = False, noise: float | None = 1.0
    ) -> _Converged:
        runs, variance = self._runs, self.family.variance
        linear, leverages = linked(runs), np.zeros(len(runs))
        for _ in range(_ROUNDS * (1 + penalized)):
            means = self.family.inverse_link(linear)
            spread = np.maximum(variance(means), _SMALLEST)
            nudge = leverages * (variance(means + 0.5) - variance(means - 0.5)) / 2 / runs.weights
            working, weights = (
                linear + (runs.values + nudge - means) / spread,
                runs.weights * spread,
            )
            fit = Regression(matrix, working, weights, groups, noise)
            if penalized:
                leverages = fit.leverages()
            step = fit.with_group_errors() - linear
            longest = float(np.abs(step).max())
            linear = linear + step * min(1, _LONGEST_STEP / (longest or 1))
            if longest < _SETTLED:
                break
        return _Converged(working, weights, linear, longest)


def regression_of(matrix: Floats, runs: Observations) -> Regression:
    groups = runs.groups[:, runs.shared]
    if runs.family:
        return GeneralizedRegression(matrix, runs, groups)
    return Regression(matrix, runs.values, runs.weights, groups)
