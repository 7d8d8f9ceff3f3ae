"""A trend: ridge regression on all rows, with a free constant.

    coefficients = inverse(T'WT + ridges) T'Wy,    T the terms and W the weights

A row is left out by its leverage h, as residual / (1 - h). Groups and earlier rows are refitted
from sums. Each family of terms has its own ridge, set by the fixed point for the marginal
likelihood (MacKay, 1992, Bayesian Interpolation):

    ridge = noise variance x (terms that the rows determine) / (sum of squared coefficients)
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gmbl.arrays import Floats, Growing, Ints
from gmbl.committee.features import Basis, curves_for
from gmbl.committee.learner import Sample, Task, TunedLearner
from gmbl.committee.member import Fit, Fitted, Queries, probes
from gmbl.committee.parts import require, rounded
from gmbl.committee.transforms import Transform
from gmbl.data.schema import Schema
from gmbl.engine.runtime.workers import checkpoint, with_terms

_HIGH_LEVERAGE = 0.999  # past this, the leave-one-out shortcut loses too many digits
_LEAST_RIDGE = 1e-12  # relative to a term's own moment
_RIDGES = np.logspace(-8, 6, 29)
_ROUNDS = 8
_MOST_UPDATES = 100  # before it is solved anew
_MOST_PRODUCT_INPUTS = 16


@dataclass(frozen=True)
class Trend(Fit):
    """`ridges` has one value for each family of the basis. With no curves it is the mean."""

    kind = "trend"
    basis: Basis = Basis()  # noqa: RUF009
    ridges: tuple[float, ...] = (1.0,)

    @property
    def inputs(self) -> set[int]:
        return self.basis.inputs

    def on(self, schema: Schema) -> "FittedTrend":
        return FittedTrend(self, len(schema.inputs), sum(y.width for y in schema.outputs))

    def describe(self) -> str:
        if not self.basis.curves:
            return "the mean"
        return "a global trend" + (" with products" if self.basis.products else "")

    def seconds(self, rows: int, queries: int, targets: int) -> float:
        terms = sum(len(curve.levels or curve.knots) for curve in self.basis.curves)
        return (rows + queries) * (500 + terms * (10 + (terms + targets) / 20)) * 1e-9

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(len(self.ridges) == self.basis.families and min(self.ridges) > 0, "ridges")


class FittedTrend(Fitted):
    def __init__(self, trend: Trend, inputs: int, outputs: int) -> None:
        self.basis = trend.basis
        self.terms, families = self.basis.terms(np.empty((0, inputs)))
        self._growing, self._updates = Growing(self.terms), 0
        self._ridges = np.array(trend.ridges)[families]
        self._moments = np.zeros((len(families) + 1, len(families) + 1))
        self._sides = np.zeros((len(families) + 1, outputs))

    def extend(self, x: Floats, targets: Floats, weight: Floats, compiled: bool = False) -> None:
        old = len(self.terms)
        self.terms = self._growing.append(self.basis.terms_of(x[old:], compiled))
        self._targets, self._weight, self._asked = targets, weight, 0
        moments, sides = self._sums(slice(old, None))
        self._moments += moments
        self._sides += sides
        for stale in ("residuals", "probe_coefficients"):
            self.__dict__.pop(stale, None)
        if not (old and len(x) == old + 1 and self._updates < _MOST_UPDATES and self._update(old)):
            size, self._updates = len(moments), 0
            both = solve_ridge(self._moments, self._ridges, np.hstack([np.eye(size), self._sides]))
            self._inverse, self._coefficients = both[:, :size].copy(), both[:, size:].copy()

    def _update(self, row: int) -> bool:
        """By recursive least squares, unless the row is so unusual that digits would be lost."""
        terms, weight = self.terms[row], self._weight[row]
        pull = self._inverse @ terms
        if not 0 <= (leverage := weight * (pull @ terms)) < 1:
            return False
        gain = pull[:, None] * (weight / (1 + leverage))
        self._coefficients += gain * (self._targets[row] - terms @ self._coefficients)
        self._inverse -= gain * pull
        self._updates += 1
        return True

    def predict(self, queries: Queries) -> Floats:
        return self.evaluate(self.basis.terms_of(queries.x, queries.compiled), queries)

    def predict_and_probe(self, queries: Queries) -> tuple[Floats, Floats]:
        terms = self.basis.terms_of(queries.x, queries.compiled)
        return self.evaluate(terms, queries), terms @ self.probe_coefficients

    def has_residuals(self, near: Ints, queries: Queries) -> bool:
        """Whether those of all rows are worth having, once so many more have been asked for."""
        if queries.job_size:  # Threads share it, and their order must change no digit.
            return queries.job_size * near.shape[1] > len(self.terms)
        self._asked += near.size
        return self._asked > len(self.terms)

    @cached_property
    def residuals(self) -> Floats:
        return self._targets - self.terms @ self._coefficients

    @cached_property
    def probe_coefficients(self) -> Floats:
        noise = probes(np.arange(len(self.terms)), self._weight)
        return self._inverse @ (self.terms.T @ (noise * self._weight[:, None]))

    def evaluate(self, terms: Floats, queries: Queries) -> Floats:
        """Each row of `terms` times the coefficients that its query may know."""
        values = terms @ self._coefficients
        if queries.rows is None:
            return values
        own, (groups, ordered) = self.terms[queries.rows], queries.exclusion
        pull = own @ self._inverse * self._weight[queries.rows, None]
        leverage = (pull * own).sum(axis=1)
        alone = (leverage < _HIGH_LEVERAGE) & (not ordered)
        if groups is not None:
            alone &= np.bincount(groups)[groups[queries.rows]] == 1
        residuals = self._targets[queries.rows] - own @ self._coefficients
        share = (pull * terms).sum(axis=1) / np.where(alone, 1 - leverage, np.inf)
        values -= share[:, None] * residuals
        for asking, coefficients in self._refits(queries, np.flatnonzero(~alone)):
            values[asking] = terms[asking] @ coefficients
        return values

    def _refits(self, queries: Queries, asking: Ints) -> Iterator[tuple[Ints, Floats]]:
        """Sets of queries that leave out the same rows, each with its coefficients."""
        assert queries.rows is not None
        rows, exclusion = queries.rows[asking], queries.exclusion
        everything = np.arange(len(self.terms))
        if exclusion.ordered:
            yield from self._refits_in_order(rows, asking, exclusion.labels(everything))
            return
        labels = exclusion.labels(everything)
        for label in np.unique(labels[rows]):
            checkpoint()
            out = np.flatnonzero(labels == label)
            yield asking[labels[rows] == label], self._without_few(out)

    def _refits_in_order(
        self, rows: Ints, asking: Ints, labels: Ints
    ) -> Iterator[tuple[Ints, Floats]]:
        # A run of rows of one group all know the same rows, those before the run.
        starts = np.flatnonzero(np.diff(labels, prepend=-1))
        firsts = starts[np.searchsorted(starts, rows, "right") - 1]
        moments, sides, seen = 0 * self._moments, 0 * self._sides, 0
        for first in np.unique(firsts).tolist():
            checkpoint()
            more = self._sums(slice(seen, first))
            moments, sides, seen = moments + more[0], sides + more[1], first
            out = np.flatnonzero(labels[:seen] == labels[first])
            yield asking[firsts == first], self._without(out, seen, moments, sides)

    def _without_few(self, out: Ints) -> Floats:
        """By Woodbury's identity, if that is a smaller system than the terms' and well posed."""
        if len(out) < min(len(self._moments), len(self.terms)):
            roots = np.sqrt(self._weight[out, None])
            own = self.terms[out] * roots
            pull = own @ self._inverse
            left = np.eye(len(out)) - pull @ own.T
            if np.linalg.eigvalsh(left)[0] > 1 - _HIGH_LEVERAGE:
                residuals = self._targets[out] * roots - own @ self._coefficients
                return self._coefficients - pull.T @ np.linalg.solve(left, residuals)
        return self._without(out, len(self.terms), self._moments, self._sides)

    def _without(self, out: Ints, seen: int, moments: Floats, sides: Floats) -> Floats:
        """The coefficients from the first `seen` rows, whose sums are given, less rows `out`."""
        if len(out) == seen:
            return np.full_like(sides, np.nan)
        less = self._sums(out)
        if (less[0].diagonal() > _HIGH_LEVERAGE * moments.diagonal()).any():
            moments, sides = self._sums(np.delete(np.arange(seen), out))  # subtracting would cancel
        else:
            moments, sides = moments - less[0], sides - less[1]
        return solve_ridge(moments, self._ridges, sides)

    def _sums(self, rows: slice | Ints) -> tuple[Floats, Floats]:
        roots = np.sqrt(self._weight[rows, None])
        terms = self.terms[rows] * roots
        return terms.T @ terms, terms.T @ (self._targets[rows] * roots)


def solve_ridge(moments: Floats, ridges: Floats, sides: Floats) -> Floats:
    """The constant, which comes first, has no ridge. Terms may differ greatly in size."""
    matrix = moments + np.diag(np.append(0.0, ridges + _LEAST_RIDGE * moments.diagonal()[1:]))
    size = np.sqrt(matrix.diagonal())[:, None]
    return with_terms(len(size), np.linalg.solve, matrix / size / size.T, sides / size) / size


@dataclass(frozen=True, kw_only=True)
class Mean(TunedLearner):
    gives_probabilities = True

    def tune(
        self, task: Task, sample: Sample, transform: Transform, starts: Sequence[Any]
    ) -> tuple[Fit, Any]:
        return Trend(), None


@dataclass(frozen=True, kw_only=True)
class Ridge(TunedLearner):
    """With no splines and no products, ridge regression as everyone knows it."""

    splines: bool = False
    products: bool = False
    screened: bool = False  # in place of all inputs

    def tune(
        self, task: Task, sample: Sample, transform: Transform, starts: Sequence[Any]
    ) -> tuple[Fit, Any]:
        return self.trend(task, sample, sample.standardised(transform)[0])[0], None

    def trend(self, task: Task, sample: Sample, targets: Floats) -> tuple[Trend, Floats]:
        """The trend for standardised targets, and what it leaves of them."""
        inputs = task.screened if self.screened else task.inputs
        curves = curves_for(sample.x, sample.schema, inputs, task.effort.most_terms, self.splines)
        basis = Basis(curves, self.products and len(inputs) <= _MOST_PRODUCT_INPUTS)
        terms, families = basis.terms(sample.x)
        roots = np.sqrt(sample.weight[:, None])
        choose = _likeliest if self.splines or self.products else _least_left_out
        ridges, coefficients = choose(terms * roots, targets * roots, families, basis.families)
        return Trend(basis, rounded(ridges)), targets - terms @ coefficients


def _least_left_out(
    terms: Floats, targets: Floats, families: Ints, count: int
) -> tuple[Floats, Floats]:
    """One ridge for all, by leave-one-out error. With more terms than rows, the likeliest is often
    too small."""
    constant = terms[:, :1] / np.linalg.norm(terms[:, 0])
    centred, left = (each - constant @ (constant.T @ each) for each in (terms[:, 1:], targets))
    sizes, vectors = with_terms(len(families), np.linalg.eigh, centred.T @ centred)
    turned = centred @ vectors
    along, squares, free = turned.T @ left, turned**2, 1 - constant[:, 0] ** 2

    def error(ridge: float) -> float:
        shrunk = 1 / (sizes.clip(0) + ridge)
        residuals = left - turned @ (along * shrunk[:, None])
        return float(((residuals.T / np.maximum(free - squares @ shrunk, 1e-9)) ** 2).sum())

    ridges = np.full(count, min(_RIDGES, key=error))
    return ridges, solve_ridge(terms.T @ terms, ridges[families], terms.T @ targets)


def _likeliest(terms: Floats, targets: Floats, families: Ints, count: int) -> tuple[Floats, Floats]:
    """Each family's ridge, and the coefficients."""
    moments, sides = terms.T @ terms, terms.T @ targets
    ridges = np.full(count, _common_ridge(moments, sides, (targets**2).sum(axis=0), len(terms)))
    for _ in range(_ROUNDS):
        inverse = solve_ridge(moments, ridges[families], np.eye(len(moments)))
        coefficients = inverse @ sides
        determined = np.clip(1 - ridges[families] * inverse.diagonal()[1:], 0, 1)
        freedom = np.bincount(families, determined, count)
        squares = ((targets - terms @ coefficients) ** 2).mean(axis=1).sum()
        noise = squares / max(len(terms) - 1 - freedom.sum(), 1.0) + 1e-30
        sizes = np.bincount(families, (coefficients[1:] ** 2).mean(axis=1), count)
        ridges = np.clip((freedom + 1e-3) * noise / (sizes + 1e-12 * noise), 1e-8, 1e8)
    return ridges, coefficients


def _common_ridge(moments: Floats, sides: Floats, squares: Floats, rows: int) -> float:
    """The likeliest for all terms at once. A signal in the weak directions of correlated inputs is
    a second peak, which the fixed point would not find from afar."""
    means = moments[1:, :1] / moments[0, 0]  # the constant is free, so it is taken out
    sizes, vectors = with_terms(
        len(means), np.linalg.eigh, moments[1:, 1:] - means * moments[0, 1:]
    )
    along = ((vectors.T @ (sides[1:] - means * sides[0])) ** 2).sum(axis=1)
    whole = (squares - sides[0] ** 2 / moments[0, 0]).sum()
    ridges = _RIDGES[:, None]
    left = np.maximum(
        whole - (along / (sizes.clip(0) + ridges)).sum(axis=1), 1e-12 * whole + 1e-300
    )
    losses = np.log1p(sizes.clip(0) / ridges).sum(axis=1) + (rows - 1) * np.log(left)
    return float(ridges[losses.argmin(), 0])
