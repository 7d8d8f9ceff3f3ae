"""Filling gaps from a row's other inputs, by a Gaussian copula (Zhao and Udell, 2020).

Each number becomes its normal score, and each common level an indicator. These columns z are taken
to be jointly normal, with the precision matrix P. A row's missing ones m then have the mean

    z[m] = -inverse(P[m, m]) P[m, known] z[known],

which conjugate gradients find for all rows at once. A plausible value is a random row u, plus the
mean for the row z - u (conditional simulation). The outputs play no part, so filling gives nothing
away when a row is left out.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.committee.features import common_levels
from gmbl.data.schema import Input
from gmbl.engine.runtime.workers import checkpoint

_MOST_ROWS, _MOST_COLUMNS = 3_000, 600
_KNOTS, _LEVELS = 65, 8
_ROUNDS, _STEPS = 3, 10
_CELLS_AT_ONCE = 1_000_000


class _Scale(NamedTuple):
    """An input's place among the columns. A number has `scores` at `values`; a category has the
    levels as its `values`, and each one's share of the rows."""

    input: int
    columns: slice
    values: Floats
    scores: Floats | None = None
    shares: Floats | None = None

    def forward(self, x: Floats) -> Floats:
        if self.shares is None:
            assert self.scores is not None
            return np.interp(x, self.values, self.scores)[:, None]
        return ((x[:, None] == self.values) - self.shares) / self._deviations()

    def inverse(self, z: Floats) -> Floats:
        if self.shares is None:
            assert self.scores is not None
            return np.interp(z[:, 0], self.scores, self.values)
        return self.values[(z * self._deviations() + self.shares).argmax(axis=1)]

    def _deviations(self) -> Floats:
        assert self.shares is not None
        return np.sqrt(self.shares * (1 - self.shares)) + 1e-9


class Imputer:
    """Learns from rows `x` how the `used` inputs go together. Other inputs' gaps stay."""

    def __init__(self, x: Floats, inputs: tuple[Input, ...], used: list[int]) -> None:
        rows = np.linspace(0, len(x) - 1, min(len(x), _MOST_ROWS)).astype(np.int64)
        self._scales: list[_Scale] = []
        for index in used:
            start = self._scales[-1].columns.stop if self._scales else 0
            self._scales.append(_scale(x[:, index], inputs[index], index, start))
        z, missing = self._standardised(x[rows])
        # Columns past the limit only get their typical values.
        self._size = size = min(z.shape[1], _MOST_COLUMNS)
        shrinkage = min(0.02 + size / (2 * len(rows)), 0.5)
        for _ in range(_ROUNDS):  # as in expectation-maximisation
            covariance = (1 - shrinkage) * (z[:, :size].T @ z[:, :size]) / len(rows)
            np.fill_diagonal(covariance, np.maximum(covariance.diagonal() + shrinkage, 1.0))
            self._precision = np.linalg.inv(covariance)
            self._fill(z, missing)
        self._root = np.linalg.cholesky(covariance)

    def likeliest(self, x: Floats) -> Floats:
        return self._filled(x, np.zeros((1, self._size)))

    def plausible(self, x: Floats, count: int) -> Floats:
        """(count, rows, inputs). Every row gets the same draws, so that answers can be repeated."""
        normal = np.array([NormalDist().inv_cdf((draw + 0.5) / count) for draw in range(count)])
        noise = np.random.default_rng(0).permuted(np.tile(normal, (self._size, 1)), axis=1)
        drawn = self._filled(np.tile(x, (count, 1)), (self._root @ noise).T / normal.std())
        return drawn.reshape(count, *x.shape)

    def _filled(self, x: Floats, random_rows: Floats) -> Floats:
        """Each of the `random_rows` is for an equal share of the rows."""
        filled = x.copy()
        rows = np.flatnonzero(np.isnan(x[:, [scale.input for scale in self._scales]]).any(axis=1))
        step = max(1, _CELLS_AT_ONCE // self._scales[-1].columns.stop)
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            z, missing = self._standardised(x[part])
            random = random_rows[part * len(random_rows) // len(x)]
            z[:, : self._size] -= random
            self._fill(z, missing)
            z[:, : self._size] += random
            for scale in self._scales:
                if (gaps := missing[:, scale.columns.start]).any():
                    filled[part[gaps], scale.input] = scale.inverse(z[gaps, scale.columns])
        return filled

    def _standardised(self, x: Floats) -> tuple[Floats, Bools]:
        parts = [scale.forward(x[:, scale.input]) for scale in self._scales]
        widths = [part.shape[1] for part in parts]
        missing = np.repeat(np.isnan(x[:, [s.input for s in self._scales]]), widths, axis=1)
        return np.where(missing, 0.0, np.hstack(parts)), missing

    def _fill(self, z: Floats, missing: Bools) -> None:
        z, missing = z[:, : self._size], missing[:, : self._size]
        z[missing] = 0.0
        columns = np.flatnonzero(missing.any(axis=0))
        missing, precision = missing[:, columns], self._precision[np.ix_(columns, columns)]
        residual = -(z @ self._precision[:, columns]) * missing
        found, direction = np.zeros(residual.shape), residual
        for _ in range(min(_STEPS, int(missing.sum(axis=1).max(initial=0)))):
            checkpoint()
            bent, before = (direction @ precision) * missing, _dots(residual, residual)
            step = before / _dots(direction, bent) * (before > 1e-24)
            found, residual = found + step * direction, residual - step * bent
            direction = residual + _dots(residual, residual) / before * direction
        z[:, columns] += found


def _dots(a: Floats, b: Floats) -> Floats:
    return (a * b).sum(axis=1, keepdims=True) + 1e-30


def _scale(values: Floats, column: Input, index: int, start: int) -> _Scale:
    known = values[~np.isnan(values)]
    known = known[:: len(known) // _MOST_ROWS + 1] if len(known) else np.array([column.low])
    if column.kind == "category":
        levels = np.array(common_levels(known)[:_LEVELS] or [0], dtype=np.float64)
        shares = (known[:, None] == levels).mean(axis=0)
        return _Scale(index, slice(start, start + len(levels)), levels, shares=shares)
    ordered = np.sort(known)
    marks = np.unique(ordered[np.linspace(0, len(ordered) - 1, _KNOTS).round().astype(int)])
    ranks = (np.searchsorted(ordered, marks) + np.searchsorted(ordered, marks, "right")) / 2
    scores = np.array([NormalDist().inv_cdf(rank / len(ordered)) for rank in ranks])
    at_rows = np.interp(known, marks, scores)
    scores = (scores - at_rows.mean()) / (at_rows.std() or 1.0)
    return _Scale(index, slice(start, start + 1), marks, scores)
