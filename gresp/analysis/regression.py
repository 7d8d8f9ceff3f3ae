"""Least squares with its textbook statistics. What cannot be estimated is NaN.

With X = QR, the coefficients are R⁻¹ Q'y, and the square of each entry of Q'y is what its column
adds to the sum of squares of those before it. With leverages h = diag(QQ') and residuals e, a run
differs from a fit to the others by e / (1 - h). Runs with weights or in groups are first whitened:
multiplied by what makes them independent and alike. See `strata.py` for the groups.

With no residual, most of the m effects are taken to be noise. Scaled to one variance, they give
s = 1.5 median |effect|, and Lenth's pseudo standard error is the same of those below 2.5 s. It has
m / 3 degrees of freedom.

Sources: Myers, Montgomery and Anderson-Cook, Response Surface Methodology, chapter 2; Lenth (1989).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from gmbl.arrays import Bools, Floats, Ints
from gresp.analysis import SIGNIFICANCE

if TYPE_CHECKING:
    from gresp.analysis.strata import Strata

FEWEST_FOR_LENTH = 7  # effects


class Error(NamedTuple):
    """The noise of one run that effects are tested against, and where it is taken from."""

    noise: float
    df: float
    source: str = "residual"


@dataclass(frozen=True)
class Source:
    """A row of the analysis of variance."""

    name: str
    df: int
    sum_of_squares: float
    f: float = math.nan
    p: float = math.nan
    error_df: float = math.nan


class Regression:
    """`matrix` has full column rank, and the intercept as its first column.

    `groups` has a column of labels for each way in which runs share an error. `noise` is then that
    within the groups, and `strata` has the rest. A `known_noise` is not estimated.
    """

    def __init__(
        self,
        matrix: Floats,
        y: Floats,
        weights: Floats | None = None,
        groups: Floats | None = None,
        known_noise: float | None = None,
    ) -> None:
        self.y, self.df, centred = y, len(y) - matrix.shape[1], y - y.mean()
        self._roots = np.ones(len(y)) if weights is None else np.sqrt(weights)
        self.strata: Strata | None = None
        if groups is not None and groups.size:
            from gresp.analysis import strata

            weighted = matrix * self._roots[:, None], centred * self._roots
            self.strata = strata.Strata(*weighted, groups, self._roots)
            self.strata.estimate(known_noise and known_noise**2)
        self._q, r = np.linalg.qr(self.whiten(matrix))
        self._root, white = np.linalg.inv(r), self.whiten(centred)
        self._effects = self._q.T @ white
        self.coefficients = self._root @ self._effects
        self.residuals = centred - matrix @ self.coefficients
        self.coefficients[0] += y.mean()
        self.linear = y - self.residuals  # the fitted values, on the scale of the coefficients
        self._white_residuals = white - self._q @ self._effects
        self._sse = float(self._white_residuals @ self._white_residuals)
        self._total = self._weighted_squares(y - np.average(y, weights=weights))
        # Residuals that are only rounding must not pass for noise that can be tested.
        self.exact = not self.df or self._sse <= 1e-20 * self._total + 1e-28 * float(y @ y)
        self.noise = known_noise or (math.nan if self.exact else math.sqrt(self._sse / self.df))
        self.error = Error(self.noise, math.inf if known_noise else self.df)

    def whiten(self, values: Floats) -> Floats:
        """Of a value or a row for each run."""
        values = (values.T * self._roots).T
        return self.strata.whiten(values) if self.strata else values

    @property
    def working(self) -> Floats:
        """What least squares are taken of."""
        return self.y

    @property
    def r2(self) -> float:
        return 1 - self._weighted_squares(self.residuals) / self._total

    @property
    def adjusted_r2(self) -> float:
        return 1 - (1 - self.r2) * (len(self.y) - 1) / self.df if self.df else math.nan

    @property
    def predicted_r2(self) -> float:
        """R² of predicting each run from the others. A run's own group would flatter it."""
        return math.nan if self.strata else 1 - self._weighted_squares(self.deleted) / self._total

    @property
    def deleted(self) -> Floats:
        """By how much each run differs from a fit to the others."""
        pulls, shares = self._left_out
        return pulls / shares / self._roots

    @property
    def covariance_root(self) -> Floats:
        """Times its transpose, it is the covariance of the coefficients for intervals."""
        return self._for_intervals.noise * self._root

    def leverages(self) -> Floats:
        return (self._q**2).sum(axis=1)

    def with_group_errors(self) -> Floats:
        """The fitted values, each with the error that its groups are predicted to share."""
        if not self.strata:
            return self.linear
        return self.working - self.strata.whiten(self._white_residuals) / self._roots

    def inflation(self) -> Floats:
        """For each column, how much the others inflate the variance of its coefficient (VIF)."""
        spreads = (np.linalg.inv(self._root)[1:] ** 2).sum(axis=0)
        return np.append(np.nan, (spreads * (self._root**2).sum(axis=1))[1:])

    def pseudo_error(self) -> Error | None:
        """Lenth's, if there are effects enough for it, and they are more than rounding."""
        sizes = np.abs(self.coefficients / np.linalg.norm(self._root, axis=1))[1:]
        if len(sizes) < FEWEST_FOR_LENTH:
            return None
        noise = 1.5 * float(np.median(sizes[sizes <= 2.5 * 1.5 * np.median(sizes)]))
        return Error(noise, len(sizes) / 3, "Lenth") if noise > 1e-9 * sizes.max() else None

    def p_of_last(self, count: int) -> float:
        """The test of the last `count` columns together."""
        columns = np.arange(len(self._effects))
        return self._added("", columns >= len(columns) - count).p if count else 1.0

    def p_of(self, columns: Bools) -> float:
        """The test of these columns together, beside all the others."""
        return self._tested("", np.linalg.qr(self._root[columns].T)[0]).p

    def errors(self, rows: Floats) -> Floats:
        """The standard error of each of `rows @ coefficients`."""
        errors = self.error.noise * np.linalg.norm(rows @ self._root, axis=-1)
        return np.where(np.isnan(self.df_of(rows)), np.nan, errors)

    def df_of(self, rows: Floats) -> Floats:
        """The degrees of freedom of those."""
        if not self.strata:
            return np.full(rows.shape[:-1], float(self.error.df))
        directions = np.atleast_2d(rows) @ self._root
        directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-300)
        return self.strata.df_of_each(self._loadings @ directions.T).reshape(rows.shape[:-1])

    def margins(self, rows: Floats, level: float = 1 - SIGNIFICANCE) -> Floats:
        """Half the width of their intervals."""
        df = self.df_of(rows) if self.strata else self._for_intervals.df
        return stdtrit(df, (1 + level) / 2) * np.linalg.norm(rows @ self.covariance_root, axis=-1)

    def p_values(self, rows: Floats) -> Floats:
        return 2 * stdtr(self.df_of(rows), -np.abs(rows @ self.coefficients / self.errors(rows)))

    def suspects(self) -> list[tuple[int, float, float]]:
        """Rows too far from a fit to the other rows, allowing for the number of rows tried
        (Bonferroni): the row, that fit's value, and the studentized residual.
        """
        df = self.df - (self.strata.between_df if self.strata else 0)
        if self.exact or df < 2:
            return []
        pulls, shares = self._left_out
        others = np.maximum(self._sse - pulls**2 / shares, 1e-16 * self._sse) / (self.df - 1)
        t = pulls / np.sqrt(others * shares)
        rows = np.flatnonzero(2 * stdtr(df - 1, -np.abs(t)) * len(t) < SIGNIFICANCE)
        # Of rows that stand out exactly alike, any one could be to blame: the model is at fault.
        rows = rows[np.isclose(abs(t[rows, None]), abs(t[rows]), rtol=1e-6).sum(axis=1) == 1]
        return [(int(row), float(self.y[row] - self.deleted[row]), float(t[row])) for row in rows]

    def variance_table(self, sources: Sequence[str]) -> list[Source]:
        """What the columns of each source add to those before them, and the residual."""
        names = np.array(sources)
        table = [self._added(name, names == name) for name in dict.fromkeys(sources[1:])]
        return [*table, self._residual()]

    def lack_of_fit(self, replicates: Ints) -> list[Source]:
        """The residual split into lack of fit and pure error; [] if the runs allow no split."""
        weights, residual = self._roots**2, self._residual()
        means = np.bincount(replicates, weights * self.residuals) / np.bincount(replicates, weights)
        pure = self._weighted_squares(self.residuals - means[replicates])
        pure_df = len(self.y) - len(means)
        if self.exact or not 0 < pure_df < residual.df:
            return []
        noise = math.sqrt(pure / pure_df) if pure > 1e-20 * self._sse else math.nan
        misses = max(residual.sum_of_squares - pure, 0)
        lack = f_test("lack of fit", residual.df - pure_df, misses, Error(noise, pure_df))
        return [lack, Source("pure error", pure_df, pure)]

    @property
    def _for_intervals(self) -> Error:
        """They count all that the fit misses."""
        return Error(self.noise, self.df) if self.noise > self.error.noise else self.error

    @cached_property
    def _loadings(self) -> Floats:
        assert self.strata
        return self.strata.loadings(self._q)

    @cached_property
    def _left_out(self) -> tuple[Floats, Floats]:
        """P y and the diagonal of P, the residuals' precision. Without groups, e and 1 - h."""
        pulls, q, whole = self._white_residuals, self._q, np.ones(len(self.y))
        if self.strata:
            pulls, q, whole = (
                self.strata.whiten(pulls),
                self.strata.whiten(q),
                self.strata.precisions(),
            )
        shares = whole - (q**2).sum(axis=1)
        return pulls, np.where(shares > 1e-9, shares, np.nan)

    def _weighted_squares(self, values: Floats) -> float:
        return float(((self._roots * values) ** 2).sum())

    def _residual(self) -> Source:
        """Within the groups, if there are any."""
        if not self.strata:
            return Source("residual", self.df, self._sse)
        return Source("residual", self.df - self.strata.between_df, self.strata.within_squares)

    def _added(self, name: str, columns: Bools) -> Source:
        return self._tested(name, np.eye(len(columns))[:, columns])

    def _tested(self, name: str, directions: Floats) -> Source:
        """Of the effects along these orthogonal columns."""
        effects, error = self._effects @ directions, self.error
        if self.strata:
            error = error._replace(df=self.strata.df_of_all(self._loadings @ directions))
        return f_test(name, len(effects), float(effects @ effects), error)


def f_test(name: str, df: int, squares: float, error: Error) -> Source:
    f = math.nan if math.isnan(error.df) else squares / df / error.noise**2
    p = chdtrc(df, df * f) if error.df > 1e8 else fdtrc(df, error.df, f)
    return Source(name, df, squares, f, float(p), error.df)
