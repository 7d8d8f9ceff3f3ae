"""Families: how an output scatters about its mean, and the scale on which its effects add up.

    link(mean) = linear predictor,      variance of one result = dispersion x variance(mean)

(McCullagh and Nelder, 1989, Generalized Linear Models.) Both tools choose among `FAMILIES`, so a
new family is one class here and its entry there. Arrays have a last axis of columns: one for each
number, or one for each class.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.bounds import Bounds
from gmbl.data.text import listed
from gmbl.errors import GmblError

_TINY = 1e-300
_LOG_OF_LARGEST = 709.0


@dataclass(frozen=True)
class Family:
    """Even, normal noise. The other families say how they differ from it."""

    name: ClassVar[str] = "normal"
    words: ClassVar[str] = "any numbers"  # what it is for
    bounds: ClassVar[Bounds] = Bounds()  # the possible values

    def __reduce__(self) -> tuple[Any, ...]:
        return family_named, (self.name,)  # so that a cluster's workers can test for it with `is`

    @property
    def of_link(self) -> "Family":
        """The family of what is fitted: itself, unless the results themselves are transformed."""
        return self

    def admits(self, y: Floats) -> bool:
        return bool(((y >= self.bounds.low) & (y <= self.bounds.high)).all())

    def link(self, mean: Floats) -> Floats:
        return mean

    def inverse_link(self, linear: Floats) -> Floats:
        return linear

    def mean(self, linear: Floats, variance: Floats | float = 0.0) -> Floats:
        """The mean result, if the linear predictor is normal with this variance."""
        return self.inverse_link(linear)

    def variance(self, mean: Floats) -> Floats:
        return np.ones(np.shape(mean))

    def noise_scale(self, mean: Floats, least: Floats) -> Floats:
        """The root of the variance, but never quite 0. `least` is the least result."""
        return np.sqrt(self.variance(np.maximum(mean, np.where(least > 0, least / 10, 0.01))))

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        """The loss in each column: twice the log likelihood that a perfect fit would gain."""
        return (y - mean) ** 2

    def row_losses(self, y: Floats, mean: Floats) -> Floats:
        """Half of each row's deviance."""
        return self.deviance(y, mean).sum(axis=-1) / 2

    def derivatives(self, y: Floats, linear: Floats) -> tuple[Floats, Floats]:
        """Of half the deviance by the linear predictor: minus the first, and the second."""
        mean = self.inverse_link(linear)
        return y - mean, self.variance(mean)


class _LogLink(Family):
    bounds = Bounds(0.0)

    def link(self, mean: Floats) -> Floats:
        return np.log(np.maximum(mean, _TINY))

    def inverse_link(self, linear: Floats) -> Floats:
        return np.exp(np.minimum(linear, _LOG_OF_LARGEST))

    def mean(self, linear: Floats, variance: Floats | float = 0.0) -> Floats:
        return self.inverse_link(linear + variance / 2)


class Poisson(_LogLink):
    name = "poisson"
    words = "counts"

    def variance(self, mean: Floats) -> Floats:
        return mean

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return 2 * (y * (self.link(y) - self.link(mean)) - y + mean)


class LogNormal(_LogLink):
    """The logarithm is normal, so the inverse link gives the median, and `mean` lies above it."""

    name = "lognormal"
    words = "positive numbers whose errors are in proportion"

    @property
    def of_link(self) -> Family:
        return NORMAL

    def admits(self, y: Floats) -> bool:
        return bool((y > 0).all())

    def variance(self, mean: Floats) -> Floats:
        return mean**2

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return (self.link(y) - self.link(mean)) ** 2

    def derivatives(self, y: Floats, linear: Floats) -> tuple[Floats, Floats]:
        return self.link(y) - linear, np.ones(np.shape(linear))


class Binomial(Family):
    """A result is the share of successes, and its weight the number of trials."""

    name = "binomial"
    words = "pass or fail, or successes out of trials"
    bounds = Bounds(0.0, 1.0)

    def link(self, mean: Floats) -> Floats:
        return np.log(np.maximum(mean, _TINY)) - np.log(np.maximum(1 - mean, _TINY))

    def inverse_link(self, linear: Floats) -> Floats:
        return 1 / (1 + np.exp(np.minimum(-linear, _LOG_OF_LARGEST)))

    def mean(self, linear: Floats, variance: Floats | float = 0.0) -> Floats:
        """By the likeness of the logistic and the normal curve (MacKay, 1992)."""
        return self.inverse_link(linear / np.sqrt(1 + np.pi * variance / 8))

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def deviance(self, y: Floats, mean: Floats) -> Floats:
        return Poisson().deviance(y, mean) + Poisson().deviance(1 - y, 1 - mean)


class Multinomial(Poisson):
    """Classes: a 0/1 column for each, whose means add up to 1."""

    name = "multinomial"
    words = "classes"
    bounds = Bounds(0.0, 1.0)

    def inverse_link(self, linear: Floats) -> Floats:
        return softmax(linear)

    def row_losses(self, y: Floats, mean: Floats) -> Floats:
        return -np.log(np.einsum("...k,...k->...", mean, y) + _TINY)

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)


NORMAL, CLASSES = Family(), Multinomial()
FAMILIES = {each.name: each for each in (NORMAL, Poisson(), LogNormal(), Binomial(), CLASSES)}
NUMBER_FAMILIES = tuple(name for name, each in FAMILIES.items() if each.bounds.high == np.inf)


def family_named(name: str, among: tuple[str, ...] = tuple(FAMILIES)) -> Family:
    if (key := str(name).strip().lower()) not in among:
        choices = listed([f"{each} ({FAMILIES[each].words})" for each in among])
        raise GmblError(f"there is no family {name!r:.40}; choose among {choices}")
    return FAMILIES[key]


def softmax(scores: Floats) -> Floats:
    """Along the last axis. It is made the first, as numpy is slow to reduce a short last one."""
    scores = np.ascontiguousarray(scores.T)
    odds = np.exp(scores - np.maximum.reduce(scores))
    return np.ascontiguousarray((odds / np.add.reduce(odds)).T)


@dataclass(frozen=True)
class LogScale:
    """z = side x log(distance), for the distance side x (y - origin). It rises with y.

    Past the `furthest` distance it goes on as a straight line. Inside the `nearest` it is its own
    mirror image, so that every y has a z. Settings may be arrays, with a value for each column.
    """

    origin: Any = 0.0
    side: int = 1
    nearest: Any = 0.0
    furthest: float = np.inf

    def forward(self, y: Floats) -> Floats:
        """NaN on the wrong side of the origin, if there is no `nearest`."""
        distance = self.side * (y - self.origin)
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log(np.where(distance > 0, np.minimum(distance, self.furthest), np.nan))
            mirrored = np.log(self.nearest) - np.log(2 - distance / self.nearest)
        logs = np.where((distance < self.nearest) & (self.nearest > 0), mirrored, logs)
        return self.side * (logs + np.maximum(distance / self.furthest - 1, 0))

    def inverse(self, z: Floats) -> Floats:
        logs, beyond = self.side * z, np.float64(0)
        if self.furthest < np.inf:
            beyond = np.maximum(logs - np.log(self.furthest), 0)
        distance = np.exp(np.minimum(logs - beyond, _LOG_OF_LARGEST)) * (1 + beyond)
        if (is_near := distance < self.nearest).any():
            with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
                distance = np.where(is_near, self.nearest * (2 - self.nearest / distance), distance)
        return self.origin + self.side * distance

    def inverse_gradient(self, z: Floats) -> Floats:
        """dy/dz"""
        distance = np.exp(np.minimum(self.side * z, np.log(self.furthest)))
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(
                distance < self.nearest, self.nearest * (self.nearest / distance), distance
            )
