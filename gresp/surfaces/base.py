"""All that a strategy knows of a surface."""

from abc import ABC, abstractmethod

import numpy as np

from gmbl.arrays import Floats, Ints

_NUDGE = 1e-4


class Surface(ABC):
    """Points are rows of a `Frame`'s coordinates."""

    name: str
    noise: float  # The deviation of one run about the mean.
    checked_rows: Ints  # All runs, or a sample if there are many.
    left_out: Floats  # Each of those, predicted from the other runs.

    @abstractmethod
    def mean(self, points: Floats) -> Floats: ...

    @abstractmethod
    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """The mean and its deviation."""

    @abstractmethod
    def covariance(self, first: Floats, second: Floats) -> Floats:
        """(first, second): how the errors of the mean at two sets of points go together."""

    @abstractmethod
    def with_pending(self, points: Floats) -> "Surface":
        """The same mean, as sure as it will be once these points have been run."""

    @abstractmethod
    def margins(self, points: Floats, level: float) -> tuple[Floats, Floats]:
        """Half-widths of the intervals for the mean and for a new run."""

    def gradient(self, point: Floats, columns: np.ndarray) -> Floats:
        """The mean's slope along these numeric coordinates, and 0 along the others."""
        nudges = _NUDGE * np.diag(columns)
        return (self.mean(point + nudges) - self.mean(point - nudges)) / (2 * _NUDGE)
