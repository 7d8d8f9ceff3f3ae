"""A member's global ridge regression, exactly refitted for any rows that are left out."""

from collections.abc import Iterator

import numpy as np

from gmbl.arrays import Floats, Growing, Ints
from gmbl.engine.runtime.workers import checkpoint
from gmbl.engine.tuned.axes import ramps
from gmbl.engine.tuned.queries import Queries
from gmbl.model.committee import Trend

_HIGH_LEVERAGE = 0.999  # past this, the leave-one-out shortcut loses too many digits
_LEAST_RIDGE = 1e-12  # relative to a term's own moment


def trend_terms(x: Floats, trend: Trend) -> tuple[Floats, Ints]:
    """The terms (rows, terms), the constant first, and which ridge each of the others takes."""
    columns, ridges, lines = [np.ones(len(x))], [], []
    for number, curve in enumerate(trend.curves, start=1):
        values = x[:, curve.input]
        if curve.levels:
            columns += [values == level for level in curve.levels]
            ridges += [number] * len(curve.levels)
            continue
        gaps = np.gradient(curve.knots)
        middle = curve.knots[len(gaps) // 2]
        lines.append((values - middle) / (np.sort(gaps)[len(gaps) // 2] * len(gaps) / 4))
        if len(gaps) > 2:
            columns += list(ramps(values, curve.knots) / (gaps * len(gaps))[:, None])
            ridges += [number] * len(gaps)
    products = [a * b for i, a in enumerate(lines) for b in lines[: i + 1] if trend.products]
    ridges += [0] * len(lines) + [len(trend.curves) + 1] * len(products)
    terms = np.array(columns + lines + products, dtype=np.float64).T
    return np.ascontiguousarray(terms), np.array(ridges, dtype=np.int64)


def penalized(moments: Floats, ridges: Floats) -> Floats:
    """The normal equations' matrix. The constant, which comes first, has no ridge."""
    return moments + np.diag(np.append(0.0, ridges + _LEAST_RIDGE * moments.diagonal()[1:]))


def solve(matrix: Floats, sides: Floats) -> Floats:
    """For a positive definite matrix whose rows may differ greatly in size."""
    size = np.sqrt(matrix.diagonal())[:, None]
    return np.linalg.solve(matrix / size / size.T, sides / size) / size


class TrendFit:
    """The terms of the memory's rows, with their moments. More rows can be added."""

    def __init__(self, trend: Trend, inputs: int, outputs: int) -> None:
        self.trend = trend
        self.terms, which = trend_terms(np.empty((0, inputs)), trend)
        self._growing = Growing(self.terms)
        self._ridges = np.array(trend.ridges)[which]
        self._moments = np.zeros((len(which) + 1, len(which) + 1))
        self._sides = np.zeros((len(which) + 1, outputs))

    def extend(self, x: Floats, targets: Floats) -> None:
        """Catch up with the memory's inputs and with its outputs as they are fitted."""
        old = len(self.terms)
        new = trend_terms(x[old:], self.trend)[0]
        self.terms, self._targets = self._growing.append(new), targets
        self._moments += new.T @ new
        self._sides += new.T @ targets[old:]
        self.inverse = solve(penalized(self._moments, self._ridges), np.eye(len(self._moments)))
        self._coefficients = solve(penalized(self._moments, self._ridges), self._sides)

    def evaluate(self, terms: Floats, queries: Queries) -> Floats:
        """Each row of `terms` times the coefficients that its query may know."""
        values = terms @ self._coefficients
        if queries.rows is None:
            return values
        own = self.terms[queries.rows]
        pull = own @ self.inverse
        leverage = (pull * own).sum(axis=1)
        alone = (leverage < _HIGH_LEVERAGE) & (not queries.ordered)
        if queries.groups is not None:
            alone &= np.bincount(queries.groups)[queries.groups[queries.rows]] == 1
        residuals = self._targets[queries.rows] - own @ self._coefficients
        share = (pull * terms).sum(axis=1) / np.where(alone, 1 - leverage, np.inf)
        values -= share[:, None] * residuals
        for asking, coefficients in self._refits(queries, np.flatnonzero(~alone)):
            values[asking] = terms[asking] @ coefficients
        return values

    def _refits(self, queries: Queries, asking: Ints) -> Iterator[tuple[Ints, Floats]]:
        """Sets of queries that leave out the same rows, each with its coefficients."""
        assert queries.rows is not None
        rows, groups = queries.rows[asking], queries.groups
        keys = rows if queries.ordered or groups is None else groups[rows]
        moments, sides, seen = self._moments, self._sides, len(self.terms)
        if queries.ordered:
            moments, sides, seen = 0 * moments, 0 * sides, 0
        for key in np.unique(keys):
            checkpoint()
            if queries.ordered:
                more = self._sums(slice(seen, key))
                moments, sides, seen = moments + more[0], sides + more[1], key
            row = rows[keys == key][0]
            if groups is None:
                out = np.arange(row, min(row + 1, seen))
            else:
                out = np.flatnonzero(groups[:seen] == groups[row])
            yield asking[keys == key], self._without(out, seen, moments, sides)

    def _without(self, out: Ints, seen: int, moments: Floats, sides: Floats) -> Floats:
        """The coefficients from the first `seen` rows, whose sums are given, less rows `out`."""
        if len(out) == seen:
            return np.full_like(sides, np.nan)
        less = self._sums(out)
        if (less[0].diagonal() > _HIGH_LEVERAGE * moments.diagonal()).any():
            moments, sides = self._sums(np.delete(np.arange(seen), out))  # subtracting would cancel
        else:
            moments, sides = moments - less[0], sides - less[1]
        return solve(penalized(moments, self._ridges), sides)

    def _sums(self, rows: slice | Ints) -> tuple[Floats, Floats]:
        terms = self.terms[rows]
        return terms.T @ terms, terms.T @ self._targets[rows]
