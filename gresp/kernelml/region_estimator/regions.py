"""What both estimators share: their boxes, in the data's units, and rows' places in them."""

from typing import Any

import numpy as np

from gresp.kernelml.batch import Floats
from gresp.kernelml.region_estimator.histograms import Grid
from gresp.kernelml.settings import check_amount, check_count

DISTANCES = {
    "chebyshev": lambda offsets: offsets.max(axis=1),
    "euclidean": lambda offsets: np.linalg.norm(offsets, axis=1),
    "mae": lambda offsets: offsets.mean(axis=1),
}
DISTANCES["euclidian"] = DISTANCES["euclidean"]


class Regions:
    """`centroids_` and `half_widths_` have a row for each box and a column for each of X's."""

    def __init__(self, bins_per_dimension: int, smoothing_parameter: float, seed: Any) -> None:
        self.bins_per_dimension = check_count("bins_per_dimension", bins_per_dimension, least=3)
        self.smoothing_parameter = check_amount("smoothing_parameter", smoothing_parameter, True)
        self.centroids_ = self.half_widths_ = np.empty((0, 0))
        self._random = np.random.default_rng(seed)

    def get_distances(self, X: Any, distance: str = "chebyshev", pad: float = 1.0) -> Floats:
        """(rows, boxes): from each row to each centre, in half-widths multiplied by `pad`."""
        if distance not in DISTANCES:
            raise ValueError(f"distance must be one of {', '.join(DISTANCES)}, not {distance!r}")
        if not self.centroids_.shape[1]:
            raise ValueError("there are no boxes yet: call optimize first")
        rows, halves = self._as_rows(X), self.half_widths_ * check_amount("pad", pad)
        distances = np.empty((len(rows), len(halves)))
        for box, (centre, half) in enumerate(zip(self.centroids_, halves, strict=True)):
            distances[:, box] = DISTANCES[distance](np.abs(rows - centre) / half)
        return distances

    def get_assignments(self, X: Any, pad: float = 1.0) -> np.ndarray:
        """(rows, boxes): whether each row is in each box. Boxes may overlap."""
        return self.get_distances(X, pad=pad) <= 1

    def _as_rows(self, X: Any) -> Floats:
        rows = np.asarray(X, dtype=np.float64)
        columns = self.centroids_.shape[1]
        if rows.ndim != 2 or not rows.shape[1] or columns not in (0, rows.shape[1]):
            raise ValueError(f"X has shape {rows.shape}, expected (rows, {columns or 'columns'})")
        return rows

    def _on_grid(self, X: Any) -> tuple[Floats, Grid]:
        """X's rows and a grid over them. A single column is paired with a constant one."""
        rows = self._as_rows(X)
        if not len(rows) or not np.isfinite(rows).all():
            raise ValueError("X needs at least one row, and no missing or infinite values")
        rows = paired(rows)
        return rows, Grid(rows, self.bins_per_dimension, self.smoothing_parameter)

    def _store(self, grid: Grid, boxes: list[Floats], columns: int) -> None:
        edges = grid.in_units(np.reshape(boxes, (len(boxes), 2, len(grid.width))))[:, :, :columns]
        self.centroids_, self.half_widths_ = edges.mean(axis=1), (edges[:, 1] - edges[:, 0]) / 2


def paired(rows: Floats) -> Floats:
    return np.pad(rows, ((0, 0), (0, int(rows.shape[1] == 1))))
