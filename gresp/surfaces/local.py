"""gmbl's local model as a surface, alone or blended with kriging."""

from copy import copy

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.gmstring import GmstringPredictor
from gmbl.engine.rows import Rows
from gmbl.model.gmstring import Gmstring
from gresp.surfaces.base import Surface
from gresp.surfaces.kriging import Kriging

_ONE_DEVIATION = 0.6827


class Local(Surface):
    """The mean and its intervals are the local model's. A local fit says nothing of how its
    errors at two points go together, so that is borrowed from kriging of the same runs.
    """

    def __init__(self, memory: Rows, gmstring: Gmstring, kriging: Kriging) -> None:
        self.name = f"local {gmstring}"
        self.noise, self.checked_rows = kriging.noise, kriging.checked_rows
        self._memory, self._predictor = memory, GmstringPredictor(gmstring)
        self.left_out = self._predictor.leave_out(memory, self.checked_rows, Exclusion())[:, 0]
        self._now = self._later = kriging

    def mean(self, points: Floats) -> Floats:
        return self._predictor.predict(self._memory, points).mean[:, 0]

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        mean, ratio = self._mean_and_ratio(points)
        return mean, ratio * self._later.predict(points)[1]

    def covariance(self, first: Floats, second: Floats) -> Floats:
        ratios = np.outer(self._mean_and_ratio(first)[1], self._mean_and_ratio(second)[1])
        return ratios * self._later.covariance(first, second)

    def with_pending(self, points: Floats) -> "Local":
        later = copy(self)
        later._later = self._later.with_pending(points)
        return later

    def margins(self, points: Floats, level: float) -> tuple[Floats, Floats]:
        return self._fit(points, level)[1:]

    def _mean_and_ratio(self, points: Floats) -> tuple[Floats, Floats]:
        """The ratio is that of the local deviation to kriging's."""
        mean, deviation, _ = self._fit(points, _ONE_DEVIATION)
        return mean, np.maximum(deviation / self._now.predict(points)[1], 1e-6)

    def _fit(self, points: Floats, level: float) -> tuple[Floats, Floats, Floats]:
        fits = self._predictor.predict(self._memory, points, level)
        assert fits.mean_margin is not None and fits.margin is not None
        margins = np.array([fits.mean_margin[:, 0], fits.margin[:, 0]])
        if np.isnan(margins).any():  # The fit has no run to spare for its noise.
            margins = np.where(np.isnan(margins), self._now.margins(points, level), margins)
        return fits.mean[:, 0], margins[0], margins[1]


class Blend(Surface):
    """A weighted mean of the two, with kriging's deviation, which knows where runs are missing."""

    def __init__(self, local: Local, kriging: Kriging, weight: float) -> None:
        self.name = (
            f"{weight:.0%} {local.name}, {1 - weight:.0%} kriging" if weight < 1 else local.name
        )
        self.noise, self.checked_rows = kriging.noise, kriging.checked_rows
        self.left_out = weight * local.left_out + (1 - weight) * kriging.left_out
        self._local, self._kriging, self._weight = local, kriging, weight

    def mean(self, points: Floats) -> Floats:
        return self._mixed(points, self._kriging.mean(points))

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        mean, deviation = self._kriging.predict(points)
        return self._mixed(points, mean), deviation

    def covariance(self, first: Floats, second: Floats) -> Floats:
        return self._kriging.covariance(first, second)

    def with_pending(self, points: Floats) -> "Blend":
        return Blend(self._local, self._kriging.with_pending(points), self._weight)

    def margins(self, points: Floats, level: float) -> tuple[Floats, Floats]:
        return self._kriging.margins(points, level)

    def _mixed(self, points: Floats, kriged: Floats) -> Floats:
        return self._weight * self._local.mean(points) + (1 - self._weight) * kriged
