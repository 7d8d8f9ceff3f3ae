"""A logarithmic scale for a response whose values trail off far to one side."""

from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Floats

_LEAST_SKEW = 0.8
_LEAST_RUNS = 8
_GAPS = (0.5, 0.05)


@dataclass(frozen=True)
class Warp:
    """Increasing: the log of the distance from `origin`, on its `side`. Side 0 changes nothing."""

    side: int = 0
    origin: float = 0.0

    def forward(self, values: Floats) -> Floats:
        return self.side * np.log(self.side * (values - self.origin)) if self.side else values

    def back(self, warped: Floats) -> Floats:
        if not self.side:
            return warped
        return self.origin + self.side * np.exp(np.minimum(self.side * warped, 300))

    def log_slope(self, values: Floats) -> Floats:
        return -self.side * self.forward(values)


def plausible_warps(values: Floats) -> list[Warp]:
    """The logarithms worth a trial, from the mildest on."""
    if len(values) < _LEAST_RUNS or not np.ptp(values):
        return []
    skew = (((values - values.mean()) / values.std()) ** 3).mean()
    side = 1 if skew > 0 else -1
    edge = float(values.min() if skew > 0 else values.max())
    reach = float(np.median(values)) - edge
    if abs(skew) < _LEAST_SKEW or abs(reach) <= 1e-9 * abs(edge):
        return []
    return [Warp(side, edge - gap * reach) for gap in _GAPS]
