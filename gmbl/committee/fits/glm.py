"""Generalized linear models of all rows: logistic regression for classes, Poisson's for counts.

    means = inverse link(T B),    B minimising  weighted deviance / 2 + ridge |B|² / 2

T are the terms, each in units of its deviation; indicators of levels stay as they are. The loss is
minimised by L-BFGS, in coordinates in which a fixed guess at its curvature is the identity
(after Böhning, 1992, Multinomial Logistic Regression Algorithm).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.features import Basis, curves_for
from gmbl.committee.learner import PathLearner, Sample, Stage, Task
from gmbl.committee.member import Fit, Queries, Refitted
from gmbl.committee.parts import require
from gmbl.data.schema import Schema
from gmbl.engine.runtime.workers import checkpoint, with_terms
from gmbl.family import CLASSES, FAMILIES, Family, Poisson

_RIDGES = tuple(10 ** (half / 2) for half in range(5, -7, -1))
_CURVATURE = 0.05  # of the log loss at a usual row
_FREE = 1e-3  # the constant's ridge, which only keeps a class with no rows finite
_MOST_STEPS = 100


@dataclass(frozen=True)
class Glm(Fit):
    kind = "logistic"
    basis: Basis
    ridge: float
    family: str = CLASSES.name

    @property
    def follows_shifts(self) -> bool:
        return False

    @property
    def inputs(self) -> set[int]:
        return self.basis.inputs

    def on(self, schema: Schema) -> "_FittedGlm":
        return _FittedGlm(self)

    def describe(self) -> str:
        name = "logistic" if self.family == CLASSES.name else "Poisson"
        bent = any(len(curve.knots) > 2 for curve in self.basis.curves)
        return f"{name} regression on splines" if bent else f"{name} regression"

    def seconds(self, rows: int, queries: int, targets: int) -> float:
        terms = sum(len(curve.levels) or 1 for curve in self.basis.curves)
        return (30 * rows + queries) * (terms + (20 + terms / 5) * targets) * 1e-9

    def check(self, schema: Schema) -> None:
        super().check(schema)
        wanted = CLASSES if schema.outputs[0].classes else Poisson
        require(len(schema.outputs) == 1 and self.family == wanted.name, "fit")
        require(self.ridge > 0, "ridge")


class _Solution:
    """`coefficients` are (terms, columns), for the terms as the basis gives them."""

    def __init__(self, problem: "_Problem", ridge: float) -> None:
        self.coefficients, self._problem, self._ridge = problem.solve(ridge), problem, ridge

    @cached_property
    def covariance(self) -> Floats:
        return self._problem.covariance(self._ridge)


class _FittedGlm(Refitted[_Solution]):
    def __init__(self, fit: Glm) -> None:
        super().__init__()
        self._fit, self._family = fit, FAMILIES[fit.family]

    def solve(self, rows: Ints | slice, compiled: bool) -> _Solution:
        own = self.x[rows], self.targets[rows], self.weight[rows]
        return _Solution(_Problem(self._family, self._fit.basis, *own), self._fit.ridge)

    def join(self, solution: _Solution, row: int, compiled: bool) -> None:
        terms = self._fit.basis.terms_of(self.x[row, None], compiled)
        own = terms, self.targets[row], self.weight[row]
        newton_step(self._family, solution.coefficients, solution.covariance, *own)

    def evaluate(self, solution: _Solution, queries: Queries) -> Floats:
        terms = self._fit.basis.terms_of(queries.x, queries.compiled)
        return self._family.inverse_link(terms @ solution.coefficients)


def newton_step(
    family: Family,
    coefficients: Floats,
    covariance: Floats,
    terms: Floats,
    y: Floats,
    weight: float,
) -> None:
    """Move the coefficients toward one more row, with the curvature of the rows so far."""
    means, pull = family.inverse_link(terms @ coefficients), covariance @ terms.T * weight
    coefficients += pull * (y - means) / (1 + terms @ pull * shared_curvature(family, means))


def shared_curvature(family: Family, means: Floats) -> Floats:
    """One for each row, which the classes share. It is exact for two of them."""
    return family.variance(means).sum(axis=1) / max(means.shape[1] - 1, 1)


class _Problem:
    """Each solution starts from the one before."""

    def __init__(self, family: Family, basis: Basis, x: Floats, y: Floats, weight: Floats) -> None:
        terms, families = basis.terms(x)
        self._centres = np.append(0.0, terms[:, 1:].mean(axis=0))
        self._units = np.append(1.0, np.where(families, 1.0, terms[:, 1:].std(axis=0)))
        self._units[self._units == 0] = 1.0
        self._terms, self._y, self._weight = (terms - self._centres) / self._units, y, weight
        self._coefficients, means = np.zeros((terms.shape[1], y.shape[1])), weight @ y + 0.1
        if family is CLASSES:
            self._coefficients[0], usual = np.log(means) - np.log(means).mean(), _CURVATURE
        else:
            self._coefficients[0] = np.log(usual := means / weight.sum())
        self._family, self._curvature = family, usual * (self._terms.T * weight) @ self._terms

    def solve(self, ridge: float) -> Floats:
        """(terms, classes), for the terms as the basis gives them."""
        from scipy.optimize import minimize

        terms, y, weight, start = self._terms, self._y, self._weight, self._coefficients
        ridges = np.append(_FREE, np.full(len(start) - 1, ridge))[:, None]
        curvature = self._curvature + np.diagflat(ridges)
        whitening = with_terms(len(start), lambda: np.linalg.inv(np.linalg.cholesky(curvature)).T)

        def loss(step: Floats) -> tuple[float, Floats]:
            checkpoint()
            coefficients = start + whitening @ step.reshape(start.shape)
            means = self._family.inverse_link(terms @ coefficients)
            value = weight @ self._family.row_losses(y, means)
            gradient = terms.T @ ((means - y) * weight[:, None]) + ridges * coefficients
            return value + (ridges * coefficients**2).sum() / 2, (whitening.T @ gradient).ravel()

        options = {"maxiter": _MOST_STEPS, "ftol": 1e-7}
        step = minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options).x
        self._coefficients = start + whitening @ step.reshape(start.shape)
        plain = self._coefficients / self._units[:, None]
        plain[0] -= self._centres @ plain
        return plain

    def covariance(self, ridge: float) -> Floats:
        """The inverse of the curvature at the last solution, for the basis's own terms."""
        means = self._family.inverse_link(self._terms @ self._coefficients)
        curvature = (
            self._terms.T * self._weight * shared_curvature(self._family, means)
        ) @ self._terms
        ridges = np.append(_FREE, np.full(len(curvature) - 1, ridge))
        back = np.diag(1 / self._units)
        back[0] -= self._centres / self._units
        return back @ np.linalg.solve(curvature + np.diag(ridges), back.T)


@dataclass(frozen=True, kw_only=True)
class GlmLearner(PathLearner):
    is_plain = True
    patience = 1
    screened: bool = False  # in place of all inputs
    splines: bool = False

    def path(self, task: Task, sample: Sample, targets: Floats, held: Floats) -> Iterator[Stage]:
        inputs = task.screened if self.screened else task.inputs
        basis = Basis(
            curves_for(sample.x, sample.schema, inputs, task.effort.most_terms, self.splines)
        )
        problem = _Problem(sample.family, basis, sample.x, targets, sample.weight)
        held = basis.terms(held)[0]
        for ridge in _RIDGES:
            yield (
                partial(Glm, basis, ridge, sample.family.name),
                sample.family.inverse_link(held @ problem.solve(ridge)),
            )
