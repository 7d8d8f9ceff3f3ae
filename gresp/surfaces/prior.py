"""What kriging believes of a response before it sees the runs.

The covariance of two points is a weighted sum of a very smooth part (Gaussian), a rougher part
(Matern 5/2) with the same length for each factor, and a global quadratic. The runs decide the
weights, so one model ranges from the classical second-order fit to a purely local one. Blocks
add a constant each.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gresp.space import Factor

OFFSET_VARIANCE = 4.0


class Parameters(NamedTuple):
    """For a response of variance 1."""

    lengths: Floats  # One for each factor that varies.
    weights: Floats  # Variances: smooth, rough, quadratic.
    noise: float  # A variance.

    @classmethod
    def from_logs(cls, logs: Floats) -> "Parameters":
        values = np.exp(logs)
        return cls(values[:-4], values[-4:-1], float(values[-1]))


class Embedded(NamedTuple):
    features: Floats  # Numbers centred on 0; a category's levels at distance 1 from each other.
    offsets: Floats  # A constant, and an indicator for each block.


class Embedding:
    """Turns a frame's points into plain Euclidean ones."""

    def __init__(self, factors: Sequence[Factor], runs: Floats) -> None:
        varies = np.ptp(runs, axis=0) > 0
        used = [i for i, f in enumerate(factors) if f.free or (varies[i] and not f.block)]
        self._numbers = [i for i in used if not factors[i].categorical]
        self._levels = _levels(factors, [i for i in used if factors[i].categorical])
        self._blocks = _levels(factors, [i for i, f in enumerate(factors) if f.block and varies[i]])
        self.used = used
        # The place in `used` of each feature's factor.
        self.owners = np.searchsorted(used, [*self._numbers, *self._levels[0]])

    def __call__(self, points: Floats) -> Embedded:
        levels = (points[:, self._levels[0]] == self._levels[1]) * np.sqrt(0.5)
        blocks = points[:, self._blocks[0]] == self._blocks[1]
        return Embedded(
            np.hstack([points[:, self._numbers] - 0.5, levels]),
            np.hstack([np.ones((len(points), 1)), blocks]),
        )


def _levels(factors: Sequence[Factor], columns: list[int]) -> np.ndarray:
    """Two rows: the column and the index of each level of these factors."""
    pairs = [(column, level) for column in columns for level in range(len(factors[column].levels))]
    return np.array(pairs, int).reshape(-1, 2).T


def squared_distances(first: Floats, second: Floats) -> Floats:
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    return np.maximum(squares, 0, out=squares)


def smooth(squares: Floats) -> Floats:
    return np.exp(-0.5 * np.minimum(squares, 200))  # Subnormal numbers are slow.


def rough(squares: Floats) -> tuple[Floats, Floats]:
    """The correlation, and -2 times its derivative by the squared distance."""
    root = np.sqrt(5 * squares)
    decay = np.exp(-np.minimum(root, 100))
    linear = (1 + root) * decay
    return linear + 5 / 3 * squares * decay, 5 / 3 * linear


def quadratic(products: Floats, factors: int) -> Floats:
    """From the inner products of features."""
    scaled = products * (4 / max(factors, 1))
    return scaled * (1 + scaled)
