"""The Gaussian that the default samplers draw from, and the ways in which it can change.

A candidate is `centre + axes @ z` with z standard normal. All learning happens in z, where the
cloud is a unit ball, so the units, origin and rotation of the parameters do not matter.

Source: Hansen (2016), The CMA Evolution Strategy: A Tutorial.
"""

import math

import numpy as np

from gresp.kernelml.batch import Floats

ACTIVE = 0.5  # the weight of the worst candidates, beside 1 for the best


class Cloud:
    def __init__(self, centre: Floats, deviations: Floats) -> None:
        self.centre = centre
        self.axes = np.diag(deviations)
        self.inverse = np.diag(1 / deviations)
        self.path = np.zeros(len(centre))  # fading sum of the centre's moves, in z
        self.drawn = False  # whether the batch being scored came from here

    @classmethod
    def around(cls, points: Floats, fallback: Floats) -> "Cloud":
        """Spread like these points, and like `fallback` in parameters that they all share."""
        points = np.where(np.isfinite(points), points, 0.0)
        deviations = (points - points[:, :1]).std(axis=1)
        return cls(points.mean(axis=1), np.where(deviations > 0, deviations, fallback))

    def draw(self, random: np.random.Generator, count: int) -> Floats:
        self.drawn = True
        return self.place(random.standard_normal((len(self.centre), count)))

    def place(self, z: Floats) -> Floats:
        return self.centre[:, None] + self.axes @ z

    def whiten(self, points: Floats) -> Floats:
        return self.inverse @ (points - self.centre[:, None])

    def deviations(self) -> Floats:
        return np.sqrt((self.axes * self.axes).sum(axis=1))

    def scale(self, factor: float) -> None:
        self.axes *= factor
        self.inverse /= factor

    def stretch(self, directions: Floats, factors: Floats) -> None:
        """Stretch along orthonormal directions of z, without turning z."""
        self.axes = self.axes @ ((directions * factors) @ directions.T)
        self.inverse = ((directions / factors) @ directions.T) @ self.inverse

    def learn_shape(self, z: Floats, elite: int) -> None:
        """Grow along the best of the ranked candidates `z` and shrink along the worst.

        This is the active rank-mu update of CMA-ES, applied as an exponential so that the
        covariance stays positive.
        """
        size = len(z)
        weights = rank_weights(elite)
        mass = 1 / float(weights @ weights)
        rate = min(1.0, 4 * (mass - 1.75 + 1 / mass) / ((size + 2) ** 2 + mass))
        best, worst = shortened(z[:, :elite]), shortened(z[:, : -elite - 1 : -1])
        change = (best * weights) @ best.T - ACTIVE * (worst * weights) @ worst.T
        values, directions = np.linalg.eigh(change)
        self.stretch(directions, np.exp((0.5 * rate * (values - 1 + ACTIVE)).clip(-0.7, 0.7)))

    def follow(self, z: Floats) -> tuple[Floats, float]:
        """The weighted mean of the ranked elite `z`, and the factor that the size should take.

        Cumulative step-size adaptation: moves that line up call for a larger cloud, and moves
        that cancel for a smaller one.
        """
        size, elite = z.shape
        weights = rank_weights(elite)
        mass = 1 / float(weights @ weights)
        move = shortened(z) @ weights
        rate = (mass + 2) / (size + mass + 5)
        self.path = (1 - rate) * self.path + math.sqrt(rate * (2 - rate) * mass) * move
        by_chance = math.sqrt(size) * (1 - 1 / (4 * size) + 1 / (21 * size**2))
        excess = math.sqrt(self.path @ self.path) / by_chance - 1
        return self.centre + self.axes @ move, math.exp(min(1.0, rate / (1 + rate) * excess))


def rank_weights(count: int) -> Floats:
    weights = np.log((count + 0.5) / np.arange(1, count + 1))
    return weights / weights.sum()


def shortened(z: Floats) -> Floats:
    """Pull in candidates that a transform or a user's sampler put far outside the cloud."""
    limit = math.sqrt(len(z)) + 2
    return z * (limit / np.maximum(limit, np.sqrt((z * z).sum(axis=0))))
