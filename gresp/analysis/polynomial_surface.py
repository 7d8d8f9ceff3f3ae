"""A fitted polynomial as the surface, so that predictions are those of the analysis."""

import math
from copy import copy

import numpy as np

from gmbl.arrays import Floats
from gmbl.inspection.paired import paired_gain
from gresp.analysis.polynomial import PolynomialFit
from gresp.surfaces.counted import count_variance
from gresp.surfaces.response import ResponseFit
from gresp.surfaces.scales import is_plain_log
from gresp.surfaces.surface import Coordinates, Surface

_LESS_NOISE = 1.25


class PolynomialSurface(Surface):
    """The fit must have measured its noise."""

    overconfidence = 1.0

    def __init__(self, fit: PolynomialFit, coordinates: Coordinates, name: str) -> None:
        self.name, self._fit, self._coordinates = name, fit, coordinates
        regression, runs = fit.regression, fit.runs
        self._root, self._own = regression.covariance_root, regression.error.noise**2
        self.checked_rows, self.left_out = (
            np.arange(len(runs)),
            regression.working - regression.deleted,
        )
        variance = self._own
        if runs.family:  # The noise is only what runs scatter beyond their family.
            usual = np.median(count_variance(runs.family, regression.linear, runs.weights))
            variance, self._own = np.log1p(max(self._own - 1, 0) * usual), self._own * usual
        shared = regression.strata.variances[:-1].sum() if regression.strata else 0.0
        self.noise, self._own = float(variance + shared) ** 0.5, self._own + shared
        at_runs = regression.df_of(fit.model.matrix(fit.terms))
        self.degrees_of_freedom = float(np.sort(at_runs)[len(at_runs) // 2])

    def mean(self, points: Floats) -> Floats:
        return self._rows(points) @ self._fit.regression.coefficients

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        rows = self._rows(points)
        deviation = np.linalg.norm(rows @ self._root, axis=1)
        return rows @ self._fit.regression.coefficients, np.maximum(
            deviation, 1e-7 * self._own**0.5
        )

    def covariance(self, first: Floats, second: Floats) -> Floats:
        return self._rows(first) @ self._root @ (self._rows(second) @ self._root).T

    def with_pending(self, points: Floats) -> "PolynomialSurface":
        later, new = copy(self), self._rows(points) @ self._root
        gain = np.eye(len(self._root)) + new.T @ new / self._own
        later._root = self._root @ np.linalg.inv(np.linalg.cholesky(gain)).T
        return later

    def _rows(self, points: Floats) -> Floats:
        model, settings = self._fit.model, self._coordinates.settings(points)
        return model.rows(self._fit.terms, model.coding.encode(settings), settings)


def surface_if_fit(
    polynomial: PolynomialFit, coordinates: Coordinates, fit: ResponseFit, is_stated: bool
) -> Surface | None:
    """One that was not stated must not predict clearly worse than `fit`. It must also be a plane
    on logs, or explain much of what `fit` leaves to the groups, as a hard factor's curve may.
    """
    regression = polynomial.regression
    if math.isnan(regression.error.noise) or (
        regression.strata and not regression.strata.measured.all()
    ):
        return None
    if is_stated:
        return PolynomialSurface(polynomial, coordinates, "the stated terms")
    surface = PolynomialSurface(
        polynomial, coordinates, "first-order" if polynomial.simplified else "the terms of analyze"
    )
    is_power_law = polynomial.simplified and is_plain_log(fit.transform)
    explains_groups = regression.strata and _LESS_NOISE * surface.noise < fit.surface.noise
    if not (is_power_law or explains_groups) or len(polynomial.rows) < len(fit.runs):
        return None
    rows = fit.surface.checked_rows
    misses = regression.deleted[rows], regression.y[rows] - fit.surface.left_out
    if np.isnan(misses[0]).any() or paired_gain(misses[0] ** 2 - misses[1] ** 2).is_clear:
        return None
    return surface
