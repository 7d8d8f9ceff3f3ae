"""The geometry of gradient @ z + z @ curvature @ z."""

from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Floats


@dataclass(frozen=True)
class Quadratic:
    gradient: Floats
    curvature: Floats

    def __neg__(self) -> "Quadratic":
        return Quadratic(-self.gradient, -self.curvature)

    def principal_axes(self) -> tuple[Floats, Floats]:
        """Eigenvalues in descending order, 0 where only rounding, and eigenvectors as columns."""
        values, vectors = np.linalg.eigh(self.curvature)
        size = max(np.abs(values).max(), np.abs(self.gradient).max())
        return np.where(np.abs(values) > 1e-9 * size, values, 0.0)[::-1], vectors[:, ::-1]

    def kind(self) -> str:
        values, _ = self.principal_axes()
        if values[0] > 0 > values[-1]:
            return "saddle"
        if not values.all():
            return "ridge"
        return "maximum" if values[0] < 0 else "minimum"

    def stationary_point(self) -> Floats | None:
        """Where all slopes are 0: the nearest such point of a level ridge, none on a rising one."""
        values, vectors = self.principal_axes()
        slopes, flat = self.gradient @ vectors, values == 0
        if np.any(np.abs(slopes[flat]) > 1e-9 * max(np.abs(slopes).max(), np.abs(values).max())):
            return None
        return vectors[:, ~flat] @ (-slopes[~flat] / (2 * values[~flat]))

    def highest_at(self, radius: float) -> Floats:
        """The highest point at this distance from 0 (Hoerl's ridge analysis).

        It is slopes / (2 (shift + gaps)) along the principal axes, for the one shift >= 0 that
        gives that distance.
        """
        values, vectors = self.principal_axes()
        slopes, gaps = self.gradient @ vectors, values[0] - values
        point = np.zeros(len(slopes))
        if radius and slopes.any():
            low, high = 0.0, float(np.linalg.norm(slopes)) / (2 * radius)
            for _ in range(100):
                shift = (low + high) / 2
                if np.linalg.norm(slopes / (2 * (shift + gaps))) > radius:
                    low = shift
                else:
                    high = shift
            point = slopes / (2 * (high + gaps))
        # With no slope along the first axis no shift reaches that far; that axis takes the rest.
        rest = max(radius**2 - float(point[1:] @ point[1:]), 0.0)
        if not np.isclose(point @ point, radius**2):
            point[0] = np.copysign(np.sqrt(rest), slopes[0])
        return vectors @ point
