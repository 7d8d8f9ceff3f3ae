"""Logistic regression on all rows, for two classes or more.

    probabilities = softmax(T B),    B minimising  weighted log loss + ridge |B|² / 2

T are the terms, each in units of its deviation; indicators of levels stay as they are. The loss is
minimised by L-BFGS, in coordinates in which a fixed guess at its curvature is the identity
(after Böhning, 1992, Multinomial Logistic Regression Algorithm).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.features import Basis, curves_for
from gmbl.committee.learner import PathLearner, Sample, Stage, Task
from gmbl.committee.member import Fit, Queries, Refitted
from gmbl.committee.parts import require
from gmbl.data.schema import Schema
from gmbl.engine.runtime.workers import checkpoint, with_terms
from gmbl.family import softmax

_RIDGES = tuple(10 ** (half / 2) for half in range(5, -7, -1))
_CURVATURE = 0.05  # of the log loss at a usual row
_FREE = 1e-3  # the constant's ridge, which only keeps a class with no rows finite
_MOST_STEPS = 100


@dataclass(frozen=True)
class Logistic(Fit):
    kind = "logistic"
    basis: Basis
    ridge: float

    @property
    def inputs(self) -> set[int]:
        return self.basis.inputs

    def on(self, schema: Schema) -> "_FittedLogistic":
        return _FittedLogistic(self)

    def describe(self) -> str:
        return "logistic regression"

    def seconds(self, rows: int, queries: int, targets: int) -> float:
        terms = sum(len(curve.levels) or 1 for curve in self.basis.curves)
        return (30 * rows + queries) * (terms + (20 + terms / 5) * targets) * 1e-9

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(len(schema.outputs) == 1 and schema.outputs[0].classes, "fit")
        require(self.ridge > 0, "ridge")


class _FittedLogistic(Refitted[Floats]):
    def __init__(self, fit: Logistic) -> None:
        super().__init__()
        self._fit = fit

    def solve(self, rows: Ints | slice, compiled: bool) -> Floats:
        problem = _Problem(self._fit.basis, self.x[rows], self.targets[rows], self.weight[rows])
        return problem.solve(self._fit.ridge)

    def evaluate(self, solution: Floats, queries: Queries) -> Floats:
        return softmax(self._fit.basis.terms(queries.x)[0] @ solution)


class _Problem:
    """Each solution starts from the one before."""

    def __init__(self, basis: Basis, x: Floats, y: Floats, weight: Floats) -> None:
        terms, families = basis.terms(x)
        self._centres = np.append(0.0, terms[:, 1:].mean(axis=0))
        self._units = np.append(1.0, np.where(families, 1.0, terms[:, 1:].std(axis=0)))
        self._units[self._units == 0] = 1.0
        self._terms, self._y, self._weight = (terms - self._centres) / self._units, y, weight
        self._moments = (self._terms.T * weight) @ self._terms
        self._coefficients = np.zeros((terms.shape[1], y.shape[1]))
        self._coefficients[0] = np.log(weight @ y + 0.1) - np.log(weight @ y + 0.1).mean()

    def solve(self, ridge: float) -> Floats:
        """(terms, classes), for the terms as the basis gives them."""
        from scipy.optimize import minimize

        terms, y, weight, start = self._terms, self._y, self._weight, self._coefficients
        ridges = np.append(_FREE, np.full(len(start) - 1, ridge))[:, None]
        curvature = _CURVATURE * self._moments + np.diagflat(ridges)
        whitening = with_terms(len(start), lambda: np.linalg.inv(np.linalg.cholesky(curvature)).T)

        def loss(step: Floats) -> tuple[float, Floats]:
            checkpoint()
            coefficients = start + whitening @ step.reshape(start.shape)
            chances = softmax(terms @ coefficients)
            value = -weight @ np.log(np.einsum("rk,rk->r", chances, y) + 1e-300)
            gradient = terms.T @ ((chances - y) * weight[:, None]) + ridges * coefficients
            return value + (ridges * coefficients**2).sum() / 2, (whitening.T @ gradient).ravel()

        options = {"maxiter": _MOST_STEPS, "ftol": 1e-7}
        step = minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options).x
        self._coefficients = start + whitening @ step.reshape(start.shape)
        plain = self._coefficients / self._units[:, None]
        plain[0] -= self._centres @ plain
        return plain


@dataclass(frozen=True, kw_only=True)
class LogisticLearner(PathLearner):
    is_plain = True
    patience = 1
    screened: bool = False  # in place of all inputs

    def path(self, task: Task, sample: Sample, targets: Floats, held: Floats) -> Iterator[Stage]:
        inputs = task.screened if self.screened else task.inputs
        basis = Basis(curves_for(sample.x, sample.schema, inputs, task.effort.most_terms, False))
        problem = _Problem(basis, sample.x, targets, sample.weight)
        held = basis.terms(held)[0]
        for ridge in _RIDGES:
            yield partial(Logistic, basis, ridge), softmax(held @ problem.solve(ridge))
