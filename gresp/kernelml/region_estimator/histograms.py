"""The blurred 2-D histograms of every pair of columns, which the boxes are fitted to.

They are held in one symmetric matrix of (columns x bins) squared cells, with a block for each
pair and zeros on the diagonal, so that matching a box against all pairs is one matrix product.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from gresp.kernelml.batch import Floats

MOST_CELLS = 4100  # columns x bins: 100 columns of 41 bins, and 134 MB
AGGREGATES = ("mean", "variance", "max", "count", "false-positive-cost", "false-negative-cost")


class Grid:
    """Bins over the columns of X. In bin units, bin b runs from b to b + 1."""

    def __init__(self, X: Floats, bins: int, smoothing: float) -> None:
        if X.shape[1] * bins > MOST_CELLS:
            raise ValueError(
                f"{X.shape[1]} columns of {bins} bins are too many: "
                f"the limit is {MOST_CELLS // bins} columns"
            )
        # A far outlier would squeeze all other rows into one bin, so it falls off the grid.
        least, low, high, most = np.quantile(X, [0, 0.01, 0.99, 1], axis=0, method="nearest")
        margin = np.where(high > low, (high - low) / 2, np.inf)
        low, high = np.maximum(least, low - margin), np.minimum(most, high + margin)
        self.bins = bins
        self.width = np.where(high > low, high - low, np.maximum(1, abs(low))) / (bins - 1)
        self.origin = (low + high) / 2 - self.width * bins / 2
        self.blur = _blur_matrix(bins, smoothing)

    def in_bins(self, values: Floats) -> Floats:
        return (values - self.origin) / self.width

    def in_units(self, positions: Floats) -> Floats:
        return self.origin + positions * self.width

    def histograms(self, X: Floats, y: Floats | None = None, aggregate: str = "count") -> Floats:
        """Where rows are dense, or by how much an aggregate of y is above its usual level."""
        positions = np.floor(self.in_bins(X))
        inside = (positions >= 0) & (positions < self.bins)
        columns = X.shape[1]
        blocks = np.zeros((columns, self.bins, columns, self.bins))
        for i, j in combinations(range(columns), 2):
            rows = inside[:, i] & inside[:, j]
            cells = (positions[rows, i] * self.bins + positions[rows, j]).astype(int)
            block = self._blurred(cells) if y is None else self._excess(cells, y[rows], aggregate)
            blocks[i, :, j], blocks[j, :, i] = block, block.T
        return blocks.reshape(columns * self.bins, -1) / (blocks.sum() or 1)

    def _blurred(self, cells: np.ndarray, values: Floats | None = None) -> Floats:
        sums = np.bincount(cells, values, self.bins**2).reshape(self.bins, self.bins)
        return self.blur @ sums @ self.blur.T

    def _excess(self, cells: np.ndarray, y: Floats, aggregate: str) -> Floats:
        # As if each place also held two ordinary rows, so that a lone row is no region.
        rows = self._blurred(cells) + 2 * self.blur.diagonal().min() ** 2

        def local_mean(values: Floats) -> Floats:
            return self._blurred(cells, values - values.mean()) / rows

        values = _row_values(cells, y, aggregate, local_mean)
        # The usual level is the background's, not a mean that the high regions have raised.
        usual = values.mean() + min(0, np.median(local_mean(values).ravel()[cells]))
        return np.maximum(0, self._blurred(cells, values - usual) / rows)


def _row_values(
    cells: np.ndarray, y: Floats, aggregate: str, local_mean: Callable[[Floats], Floats]
) -> Floats:
    """A value for each row, whose local mean is the aggregate."""
    if aggregate == "variance":
        return (y - y.mean() - local_mean(y).ravel()[cells]) ** 2
    if aggregate == "max":
        highest = np.full(cells.max() + 1, -np.inf)
        np.maximum.at(highest, cells, y)
        return highest[cells]
    return 1 - y if aggregate == "false-positive-cost" else y


def _blur_matrix(bins: int, deviation: float) -> Floats:
    """A Gaussian blur that is mirrored at both ends, so that nothing leaks off the grid."""
    centres = np.arange(bins) + 0.5
    images = np.array([centres, -centres, 2 * bins - centres])
    blur = np.exp(-0.5 * ((centres[:, None, None] - images) / max(deviation, 0.01)) ** 2).sum(1)
    return blur / blur.sum(axis=0)
