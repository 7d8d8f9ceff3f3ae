"""Boxes found in rounds, each round looking more at the rows that no box holds yet."""

from typing import Any, Self

import numpy as np

from gresp.kernelml.batch import Floats
from gresp.kernelml.region_estimator.boxes import BoxFit
from gresp.kernelml.region_estimator.regions import Regions
from gresp.kernelml.settings import check_amount, check_count

LEAST_GAIN = 0.03  # a round leaves fainter boxes to later rounds, which see them better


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
