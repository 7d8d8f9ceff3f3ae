"""Errors that runs share, as in a whole plot: their variances, and what they do to tests.

With Z_i the indicators of one way of grouping, the runs have the covariance

    V = sum of variance_i Z_i Z_i' + residual variance I

The variances maximize the likelihood of what the fitted terms leave over (REML), by Fisher scoring.
With P the precision of that, the step solves

    information @ variances = y'P V_i P y / 2,        information_ij = trace(P V_i P V_j) / 2

All of it is worked out in the space of the groups, so it takes no matrix of runs by runs. An
estimate of variance v has 2 v² / var(v) degrees of freedom, with var(v) from that information.

Sources: Patterson and Thompson (1971); Satterthwaite (1946); Fai and Cornelius (1996) for several
terms together.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from gmbl.arrays import Floats
from gmbl.errors import GmblError
from gresp.runs.labels import MOST_GROUPS, numbered

_STEPS, _SETTLED = 100, 1e-7
_LEAST_RESIDUAL = 1e-8  # of all the variance
_ROUNDING = 1e-9


class _Scores(NamedTuple):
    log_likelihood: float
    seen: Floats  # y'P V_i P y / 2
    expected: Floats  # trace(P V_i) / 2
    information: Floats


class Strata:
    """`variances` has one for each column of `groups`, and last the residual's. They start at 1.

    `matrix` and `y` have been multiplied by the `roots` of the runs' weights. A variance that the
    runs cannot show is 0, and is not `measured`.
    """

    def __init__(self, matrix: Floats, y: Floats, groups: Floats, roots: Floats) -> None:
        parts = [_indicators(labels, roots) for labels in groups.T]
        self.counts = [part.shape[1] for part in parts]
        if sum(self.counts) > 2 * MOST_GROUPS:
            raise GmblError(
                f"The runs have {sum(self.counts):,} groups, and the limit is "
                f"{2 * MOST_GROUPS:,}. Analyze the groups' means, or add --group none."
            )
        self._z = hstack(parts, format="csr")
        self._owners = np.eye(len(parts)).repeat(self.counts, axis=0)
        self._products = (self._z.T @ self._z).toarray()
        q = np.linalg.qr(matrix)[0]
        residuals, explained = y - q @ (q.T @ y), self._z.T @ q
        self._gram, self._moments = self._products - explained @ explained.T, self._z.T @ residuals
        self._squares, self._df = float(residuals @ residuals), len(y) - q.shape[1]

        sizes, axes = np.linalg.eigh(self._gram)
        between = sizes > _ROUNDING * self._products.max()
        self.between_df = int(between.sum())
        self.between_squares = float(((self._moments @ axes)[between] ** 2 / sizes[between]).sum())
        self.within_squares = max(self._squares - self.between_squares, 0.0)
        left = self._gram.diagonal() @ self._owners / (self._products.diagonal() @ self._owners)
        self.measured = np.append(left > _ROUNDING, self._df > self.between_df)
        self._varied = np.ones(len(self.measured), bool)
        self._adopt(np.ones(len(self.measured)))

    def estimate(self, residual: float | None = None) -> None:
        """`residual` is that variance, if it is known."""
        self._varied[-1] = residual is None
        total = self._squares / max(self._df, 1)
        variances = np.append(self.measured[:-1] * total / 2, residual or total / 2 or 1.0)
        scores = self._scores(variances)
        for _ in range(_STEPS if total else 0):
            step = self._step(variances, scores)
            for share in (1, 0.5, 0.2, 0.05):
                trial = np.maximum(variances + share * step, 0)
                trial[-1] = max(trial[-1], variances[-1] / 100, _LEAST_RESIDUAL * trial.sum())
                if (found := self._scores(trial)).log_likelihood >= scores.log_likelihood:
                    break
            else:
                break
            change, variances, scores = np.abs(trial - variances), trial, found
            if (change <= _SETTLED * (variances + variances[-1])).all():
                break
        # At 0, its runs count as independent. But one that cannot be measured is not known to be 0.
        self._varied[:-1] = (variances[:-1] > 0) | ~self.measured[:-1]
        self._adopt(variances)

    def whiten(self, values: Floats) -> Floats:
        """Times (V / residual variance)^(-1/2), after which runs are independent and alike."""
        return values - self._z @ (self._shrink @ (self._z.T @ values))

    def precisions(self) -> Floats:
        """The diagonal of the square of that."""
        inner = 2 * self._shrink - self._shrink @ self._products @ self._shrink
        return 1 - self._z.multiply(self._z @ inner).sum(axis=1)

    def loadings(self, q: Floats) -> Floats:
        """(groups, effects): how much of each group's error is in each effect q'y of a fit."""
        return self._z.T @ self.whiten(q)

    def df_of_each(self, loadings: Floats) -> Floats:
        """For the columns of `loadings @ directions`, which are effects of variance 1."""
        slopes = (loadings**2).T @ self._owners
        shares = slopes @ self.variances[:-1] / self.variances[-1]
        slopes = (np.column_stack([slopes, 1 - shares]) * self._units)[:, self._varied]
        # What lies outside the range of the information hangs on a variance that is unknown.
        unknown = np.abs(slopes - slopes @ self._range).max(axis=1) > 1e-6 * self.variances[-1]
        with np.errstate(divide="ignore"):
            df = 2 * self.variances[-1] ** 2 / (slopes @ self._covariance * slopes).sum(axis=1)
        return np.where(unknown, np.nan, df)

    def df_of_all(self, loadings: Floats) -> float:
        """Of their joint F-test, for orthogonal directions."""
        shared = (
            loadings.T * (self._owners @ (self.variances[:-1] + ~self.measured[:-1])) @ loadings
        )
        each = self.df_of_each(loadings @ np.linalg.eigh(shared)[1])
        if not each.min() > 2:
            return float(each.min())
        with np.errstate(divide="ignore"):
            return float(2 + 1 / np.mean(1 / (each - 2)))

    def _adopt(self, variances: Floats) -> None:
        self.variances = variances
        roots = np.sqrt(self._owners @ variances[:-1] / variances[-1])
        sizes, axes = np.linalg.eigh(self._products * roots * roots[:, None])
        grown, axes = np.sqrt(1 + sizes.clip(0)), axes * roots[:, None]
        self._shrink = axes / (grown * (1 + grown)) @ axes.T
        self._units = variances + variances[-1]
        information = self._information(self._scores(variances), self._units, self._varied)
        self._covariance = _inverse(information)
        self._range = information @ self._covariance

    def _step(self, variances: Floats, scores: _Scores) -> Floats:
        """Those at 0 stay there if the step would take them below."""
        units, gradient = variances + variances[-1], scores.seen - scores.expected
        free = (
            self._varied & np.append(self.measured[:-1], True) & ((variances > 0) | (gradient > 0))
        )
        while True:
            step = np.zeros(len(units))
            step[free] = _inverse(self._information(scores, units, free)) @ (gradient * units)[free]
            if not (stuck := (variances == 0) & (step < 0)).any():
                return step * units
            free &= ~stuck

    def _information(self, scores: _Scores, units: Floats, among: np.ndarray) -> Floats:
        return (scores.information * units * units[:, None])[among][:, among]

    def _scores(self, variances: Floats) -> _Scores:
        """The residual's follow from the others', since V is the sum of all its parts."""
        shared, own, owners = variances[:-1], variances[-1], self._owners
        spread = owners @ shared
        matrix = np.eye(len(spread)) + self._gram * spread / own
        solved = np.linalg.solve(matrix, np.column_stack([self._gram, self._moments])) / own
        precision, pulls = solved[:, :-1], solved[:, -1]  # Z'PZ and Z'Py
        squares = (self._squares - self._moments @ (spread * pulls)) / own

        def with_residual(parts: Floats, whole: Floats | float) -> Floats:
            return np.concatenate([parts, [(whole - shared @ parts) / own]])

        seen = with_residual(pulls**2 @ owners, squares)
        traces = with_residual(precision.diagonal() @ owners, self._df)
        pairs = with_residual(owners.T @ precision**2 @ owners, traces[:-1])
        log_size = np.linalg.slogdet(matrix)[1] + self._df * np.log(own)
        information = with_residual(pairs.T, traces)
        return _Scores(-(log_size + squares) / 2, seen / 2, traces / 2, information / 2)


def _indicators(labels: Floats, roots: Floats) -> csr_array:
    return csr_array((roots, (np.arange(len(labels)), numbered(labels))))


def _inverse(information: Floats) -> Floats:
    sizes, axes = np.linalg.eigh(information)
    return axes * np.divide(1, sizes, np.zeros(len(sizes)), where=sizes > 1e-6) @ axes.T
