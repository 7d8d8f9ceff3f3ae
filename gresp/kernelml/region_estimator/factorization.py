"""A given number of boxes where rows are dense, or where an aggregate of y is high."""

from typing import Any, Self

import numpy as np

from gresp.kernelml.batch import Floats
from gresp.kernelml.region_estimator.boxes import BoxFit
from gresp.kernelml.region_estimator.histograms import AGGREGATES
from gresp.kernelml.region_estimator.regions import Regions, paired
from gresp.kernelml.settings import check_amount, check_count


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
            fit.add(grid.in_bins(paired(np.array([centre - half, centre + half]))).ravel())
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
