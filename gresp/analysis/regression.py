"""Least squares with its textbook statistics. What cannot be estimated is NaN.

With X = QR, the coefficients are R⁻¹ Q'y, and the square of each entry of Q'y is what its column
adds to the sum of squares of those before it. With leverages h = diag(QQ') and residuals e, a run
differs from a fit to the others by e / (1 - h).

With no residual, most of the m effects are taken to be noise. Scaled to one variance, they give
s = 1.5 median |effect|, and Lenth's pseudo standard error is the same of those below 2.5 s. It has
m / 3 degrees of freedom.

Sources: Myers, Montgomery and Anderson-Cook, Response Surface Methodology, chapter 2; Lenth (1989).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from gmbl.arrays import Bools, Floats, Ints
from gresp.analysis import SIGNIFICANCE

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


class Regression:
    """`matrix` has full column rank, and the intercept as its first column."""

    def __init__(self, matrix: Floats, y: Floats) -> None:
        self.y = y
        self.df = len(y) - matrix.shape[1]
        q, r = np.linalg.qr(matrix)
        self._root = np.linalg.inv(r)
        self._effects = q.T @ (y - y.mean())
        self.coefficients = self._root @ self._effects
        self.coefficients[0] += y.mean()
        self.residuals = y - y.mean() - q @ self._effects
        self._total = float(((y - y.mean()) ** 2).sum())
        self._sse = float(self.residuals @ self.residuals)
        # Residuals that are only rounding must not pass for noise that can be tested.
        self.exact = not self.df or self._sse <= 1e-20 * self._total + 1e-28 * float(y @ y)
        self.noise = math.nan if self.exact else math.sqrt(self._sse / self.df)
        self.error = Error(self.noise, self.df)
        leverages = (q**2).sum(axis=1)
        self._residual_shares = np.where(leverages < 1 - 1e-9, 1 - leverages, np.nan)

    @property
    def r2(self) -> float:
        return 1 - self._sse / self._total

    @property
    def adjusted_r2(self) -> float:
        return 1 - (1 - self.r2) * (len(self.y) - 1) / self.df if self.df else math.nan

    @property
    def predicted_r2(self) -> float:
        """R² of predicting each run from the others."""
        return 1 - float(((self.residuals / self._residual_shares) ** 2).sum()) / self._total

    def pseudo_error(self) -> Error | None:
        """Lenth's, if there are effects enough for it, and they are more than rounding."""
        sizes = np.abs(self.coefficients / np.linalg.norm(self._root, axis=1))[1:]
        if len(sizes) < FEWEST_FOR_LENTH:
            return None
        noise = 1.5 * float(np.median(sizes[sizes <= 2.5 * 1.5 * np.median(sizes)]))
        return Error(noise, len(sizes) / 3, "Lenth") if noise > 1e-9 * sizes.max() else None

    def p_of_last(self, count: int) -> float:
        """The F-test of the last `count` columns together."""
        effects = self._effects[len(self._effects) - count :]
        return _tested("", count, float(effects @ effects), self.error).p if count else 1.0

    def p_of(self, columns: Bools) -> float:
        """The F-test of these columns together, beside all the others."""
        effects = np.linalg.qr(self._root[columns].T)[0].T @ self._effects
        return _tested("", len(effects), float(effects @ effects), self.error).p

    def errors(self, rows: Floats) -> Floats:
        """The standard error of each of `rows @ coefficients`."""
        return self.error.noise * np.linalg.norm(rows @ self._root, axis=-1)

    def margins(self, rows: Floats) -> Floats:
        """Half the width of their 95% intervals, which count all that the fit misses."""
        noise, df = (self.noise, self.df) if self.noise > self.error.noise else self.error[:2]
        return (
            stdtrit(df, 1 - SIGNIFICANCE / 2) * noise * np.linalg.norm(rows @ self._root, axis=-1)
        )

    def p_values(self, t: Floats) -> Floats:
        return 2 * stdtr(self.error.df, -np.abs(t))

    def suspects(self) -> list[tuple[int, float, float]]:
        """Rows too far from a fit to the other rows, allowing for the number of rows tried
        (Bonferroni): the row, that fit's value, and the studentized residual.
        """
        if self.exact or self.df < 2:
            return []
        deleted = self.residuals / self._residual_shares
        others = np.maximum(self._sse - self.residuals * deleted, 1e-16 * self._sse) / (self.df - 1)
        t = self.residuals / np.sqrt(others * self._residual_shares)
        rows = np.flatnonzero(2 * stdtr(self.df - 1, -np.abs(t)) * len(t) < SIGNIFICANCE)
        # Of rows that stand out exactly alike, any one could be to blame: the model is at fault.
        rows = rows[np.isclose(abs(t[rows, None]), abs(t[rows]), rtol=1e-6).sum(axis=1) == 1]
        return [(int(row), float(self.y[row] - deleted[row]), float(t[row])) for row in rows]

    def variance_table(self, groups: Sequence[str]) -> list[Source]:
        """What each group of columns adds to those before it, and the residual."""
        table = []
        for group in dict.fromkeys(groups[1:]):
            effects = self._effects[1:][np.array(groups[1:]) == group]
            table.append(_tested(group, len(effects), float(effects @ effects), self.error))
        return [*table, Source("residual", self.df, self._sse)]

    def lack_of_fit(self, replicates: Ints) -> list[Source]:
        """The residual split into lack of fit and pure error; [] if the runs allow no split."""
        counts = np.bincount(replicates)
        means = np.bincount(replicates, self.y) / counts
        pure, pure_df = float(((self.y - means[replicates]) ** 2).sum()), len(self.y) - len(counts)
        if self.exact or not 0 < pure_df < self.df:
            return []
        noise = math.sqrt(pure / pure_df) if pure > 1e-20 * self._sse else math.nan
        misses = max(self._sse - pure, 0)
        lack = _tested("lack of fit", self.df - pure_df, misses, Error(noise, pure_df))
        return [lack, Source("pure error", pure_df, pure)]


def _tested(name: str, df: int, squares: float, error: Error) -> Source:
    f = squares / df / error.noise**2
    return Source(name, df, squares, f, float(fdtrc(df, error.df, f)))
