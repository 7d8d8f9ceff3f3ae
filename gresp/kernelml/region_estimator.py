"""Density factorization: describe rows as a few axis-aligned boxes.

`DensityFactorization` fits a given number of boxes where rows are dense, or where an aggregate of
y is high. The hierarchical one fits in rounds, each looking more at the rows that no box holds yet.
"""

from typing import Any, Self

import numpy as np

from gresp.kernelml.arguments import check_amount, check_count
from gresp.kernelml.batch import Floats
from gresp.kernelml.box_fitting import AGGREGATES, BoxFit, Grid

DISTANCES = {
    "chebyshev": lambda offsets: offsets.max(axis=1),
    "euclidean": lambda offsets: np.linalg.norm(offsets, axis=1),
    "mae": lambda offsets: offsets.mean(axis=1),
}
DISTANCES["euclidian"] = DISTANCES["euclidean"]
LEAST_GAIN = 0.03  # a round leaves fainter boxes to later rounds, which see them better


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
        rows = _paired(rows)
        return rows, Grid(rows, self.bins_per_dimension, self.smoothing_parameter)

    def _store(self, grid: Grid, boxes: list[Floats], columns: int) -> None:
        edges = grid.in_units(np.reshape(boxes, (len(boxes), 2, len(grid.width))))[:, :, :columns]
        self.centroids_, self.half_widths_ = edges.mean(axis=1), (edges[:, 1] - edges[:, 0]) / 2


def _paired(rows: Floats) -> Floats:
    return np.pad(rows, ((0, 0), (0, int(rows.shape[1] == 1))))


class DensityFactorization(Regions):
    def __init__(
        self,
        number_of_clusters: int,
        bins_per_dimension: int = 41,
        smoothing_parameter: float = 2.0,
        *,
        seed: int | np.random.Generator | None = 0,
    ) -> None:
        super().__init__(bins_per_dimension, smoothing_parameter, seed)
        self.number_of_clusters = check_count("number_of_clusters", number_of_clusters)

    def optimize(
        self,
        X: Any,
        y: Any = None,
        agg_func: str = "mean",
        number_of_random_simulations: int = 500,
        number_of_realizations: int = 10,
        *,
        min_gain: float = 0.0,
    ) -> Self:
        """Fit the boxes, going on from those of an earlier call.

        A realization fits every box once. With `min_gain`, no more boxes are added once the
        next would explain less than this share of the histograms.
        """
        simulations = check_count("number_of_random_simulations", number_of_random_simulations)
        rounds = check_count("number_of_realizations", number_of_realizations)
        check_amount("min_gain", min_gain, zero=True)
        rows, grid = self._on_grid(X)
        target = grid.histograms(rows, _checked_y(y, agg_func, len(rows)), agg_func)

        fit = BoxFit(grid, target, rows, simulations, self._random)
        for centre, half in zip(self.centroids_, self.half_widths_, strict=True):
            fit.add(grid.in_bins(_paired(np.array([centre - half, centre + half]))).ravel())
        fit = fit.grown(self.number_of_clusters, min_gain)
        fit.refine(rounds - 1)
        self._store(grid, fit.boxes, np.shape(X)[1])
        return self

    def prune_clusters(self, X: Any, pad: float = 1.0, limit: int = 10) -> None:
        """Drop the boxes that hold fewer than `limit` rows. `optimize` goes on with the rest."""
        kept = self.get_assignments(X, pad).sum(axis=0) >= limit
        self.centroids_, self.half_widths_ = self.centroids_[kept], self.half_widths_[kept]
        self.number_of_clusters = len(self.centroids_)


def _checked_y(y: Any, aggregate: str, rows: int) -> Floats | None:
    if aggregate not in AGGREGATES:
        raise ValueError(f"agg_func must be one of {', '.join(AGGREGATES)}, not {aggregate!r}")
    if y is None and aggregate not in ("mean", "count"):
        raise ValueError(f"agg_func {aggregate!r} needs y")
    if y is None or aggregate == "count":
        return None
    values = np.asarray(y, dtype=np.float64)
    if values.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"y has shape {values.shape}, expected ({rows},)")
    if not np.isfinite(values).all():
        raise ValueError("y has missing or infinite values")
    if aggregate.endswith("cost") and not np.isin(values, (0, 1)).all():
        raise ValueError(f"agg_func {aggregate!r} needs a y of 0s and 1s")
    return values.ravel()


class HierarchicalDensityFactorization(Regions):
    def __init__(
        self,
        num_clusters: int = 16,
        bins_per_dimension: int = 61,
        smoothing_parameter: float = 1.0,
        min_leaf_samples: int = 50,
        alpha: float = 0.5,
        *,
        seed: int | np.random.Generator | None = 0,
    ) -> None:
        super().__init__(bins_per_dimension, smoothing_parameter, seed)
        self.num_clusters = check_count("num_clusters", num_clusters)
        self.min_leaf_samples = check_count("min_leaf_samples", min_leaf_samples)
        self.alpha = check_amount("alpha", alpha, zero=True, most=1)

    def optimize(
        self,
        X: Any,
        maxiter: int = 12,
        realizations: int = 10,
        number_of_random_simulations: int = 100,
        verbose: bool = True,
    ) -> Self:
        """Find up to `num_clusters` boxes, each with `min_leaf_samples` rows in no earlier box."""
        simulations = check_count("number_of_random_simulations", number_of_random_simulations)
        check_count("realizations", realizations)
        rows, grid = self._on_grid(X)
        positions, target = grid.in_bins(rows), grid.histograms(rows)
        uncovered = np.ones(len(rows), dtype=bool)
        kept: list[Floats] = []
        for number in range(1, check_count("maxiter", maxiter) + 1):
            fit = BoxFit(grid, target, rows, simulations, self._random)
            fit = fit.grown(self.num_clusters - len(kept), LEAST_GAIN)
            fit.refine(realizations - 1)
            for box in fit.boxes:
                low, high = box.reshape(2, -1)
                new = uncovered & ((positions >= low) & (positions <= high)).all(axis=1)
                if new.sum() >= self.min_leaf_samples:
                    kept.append(box)
                    uncovered &= ~new
            if verbose:
                print(f"round {number}: {len(kept)} boxes hold {1 - uncovered.mean():.1%} of rows")
            if len(kept) == self.num_clusters or uncovered.sum() < self.min_leaf_samples:
                break
            target += self.alpha * (grid.histograms(rows[uncovered]) - target)
        self._store(grid, kept, np.shape(X)[1])
        return self

    def assign(self, X: Any) -> np.ndarray:
        """(rows, boxes): whether each row is in each box."""
        return self.get_assignments(X)
