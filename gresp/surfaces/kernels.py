"""Kernels, which say how the results at two points go together. `+` and `*` combine them.

    Variance("smooth", ...) * Gaussian(lengths) + Variance("noise", ...) * Independent()

A term names its `Parameter`s, each with its prior, and gives its covariance with the gradient by
them. Terms that are given the same parameter share it. A parameter may be any real number, so a
variance or a length is kept as its logarithm.

Source: Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, chapter 4.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.covariance import matern, matern_gradient
from gresp.surfaces.embedding import Embedded

Values = Mapping[str, Floats]  # by the name of the parameter


class Pairs:
    """Each point of `first` with each of `second`, at some `values` of the parameters.

    Terms keep here what others need too: in `fixed` what depends on no parameter, else in `shared`.
    """

    def __init__(
        self, first: Embedded, second: Embedded, values: Values, fixed: dict[Any, Any] | None = None
    ) -> None:
        self.first, self.second, self.values = first, second, values
        self.fixed = {} if fixed is None else fixed
        self.shared: dict[Any, Any] = {}


@dataclass(frozen=True, eq=False)
class Parameter:
    """Some numbers with a normal prior. The search keeps them from `lowest` to `highest`."""

    name: str
    centre: Floats
    covariance: Floats
    lowest: float
    highest: float

    def effects(
        self, slope: Floats, pairs: Pairs, alpha: Floats, inverse: Floats
    ) -> tuple[Floats, Floats]:
        """For the derivative D of the covariance by each number: D alpha, and trace(inverse D).

        `slope` is what the terms gave for this parameter, which for one number is D itself.
        """
        return (slope @ alpha)[:, None], np.array([np.vdot(inverse, slope)])


@dataclass(frozen=True, eq=False)
class Lengths(Parameter):
    """A log length for each group of features. `groups` has each feature's group.

    Its slope is -2 times the derivative by the squared distance. So the derivative by one log
    length is that slope times the group's part of the squared distance, and is never formed.
    """

    groups: Ints

    def squared_distances(self, pairs: Pairs) -> Floats:
        if self not in pairs.shared:
            lengths = np.exp(pairs.values[self.name])[self.groups]
            first, second = pairs.first.features / lengths, pairs.second.features / lengths
            squares = (-2 * first) @ second.T
            squares += np.einsum("ij,ij->i", first, first)[:, None]
            squares += np.einsum("ij,ij->i", second, second)
            pairs.shared[self] = np.maximum(squares, 0, out=squares)
        return pairs.shared[self]

    def effects(
        self, slope: Floats, pairs: Pairs, alpha: Floats, inverse: Floats
    ) -> tuple[Floats, Floats]:
        scaled = pairs.first.features / np.exp(pairs.values[self.name])[self.groups]
        squares, weighted, both = scaled**2, slope * alpha, slope * inverse
        moved = squares * weighted.sum(axis=1)[:, None]
        moved += weighted @ squares - 2 * scaled * (weighted @ scaled)
        traces = 2 * (both.sum(axis=1) @ squares - (scaled * (both @ scaled)).sum(axis=0))
        return moved @ self._ownership, traces @ self._ownership

    @cached_property
    def _ownership(self) -> Floats:
        return np.eye(len(self.centre))[self.groups]


Matrix = Any  # (first, second), or one number for all pairs
Slopes = list[tuple[Parameter, Matrix]]  # Those of one parameter add up.
# The covariance, and how to work out its slopes, which most callers never need.
Evaluated = tuple[Matrix, Callable[[], Slopes]]


class KernelTerm(ABC):
    parameters: tuple[Parameter, ...] = ()

    @abstractmethod
    def evaluate(self, pairs: Pairs) -> Evaluated: ...

    def diagonal(self, points: Embedded, values: Values) -> Floats | float:
        """Each point's variance. For a correlation that is 1."""
        return 1.0

    def __call__(self, first: Embedded, second: Embedded, values: Values) -> Floats:
        return self.evaluate(Pairs(first, second, values))[0]

    def __add__(self, other: "KernelTerm") -> "KernelTerm":
        return _Sum(self, other)

    def __mul__(self, other: "KernelTerm") -> "KernelTerm":
        return _Product(self, other)


class _Combined(KernelTerm):
    def __init__(self, left: KernelTerm, right: KernelTerm) -> None:
        self.left, self.right = left, right
        self.parameters = tuple(dict.fromkeys(left.parameters + right.parameters))


class _Sum(_Combined):
    def evaluate(self, pairs: Pairs) -> Evaluated:
        left, left_slopes = self.left.evaluate(pairs)
        right, right_slopes = self.right.evaluate(pairs)
        return left + right, lambda: left_slopes() + right_slopes()

    def diagonal(self, points: Embedded, values: Values) -> Floats | float:
        return self.left.diagonal(points, values) + self.right.diagonal(points, values)


class _Product(_Combined):
    def evaluate(self, pairs: Pairs) -> Evaluated:
        left, left_slopes = self.left.evaluate(pairs)
        right, right_slopes = self.right.evaluate(pairs)
        product = left * right

        def slopes() -> Slopes:
            # An exponential is its own slope, which saves working the product out again.
            return [(p, product if s is left else s * right) for p, s in left_slopes()] + [
                (p, product if s is right else left * s) for p, s in right_slopes()
            ]

        return product, slopes

    def diagonal(self, points: Embedded, values: Values) -> Floats | float:
        return self.left.diagonal(points, values) * self.right.diagonal(points, values)


class Variance(KernelTerm):
    """The size of the term that it multiplies. The other arguments are of its logarithm."""

    def __init__(
        self, name: str, centre: float, deviation: float, lowest: float, highest: float
    ) -> None:
        prior = np.array([centre]), np.array([[deviation**2]])
        self.parameters = (Parameter(name, *prior, lowest, highest),)

    def evaluate(self, pairs: Pairs) -> Evaluated:
        (parameter,) = self.parameters
        variance = math.exp(pairs.values[parameter.name][0])
        return variance, lambda: [(parameter, variance)]

    def diagonal(self, points: Embedded, values: Values) -> float:
        return math.exp(values[self.parameters[0].name][0])


class Gaussian(KernelTerm):
    """exp(-r² / 2), for r = |(x - x') / lengths|: very smooth."""

    def __init__(self, lengths: Lengths) -> None:
        self.lengths, self.parameters = lengths, (lengths,)

    def evaluate(self, pairs: Pairs) -> Evaluated:
        squares = self.lengths.squared_distances(pairs)
        correlation = np.exp(-0.5 * np.minimum(squares, 200))  # Subnormal numbers are slow.
        return correlation, lambda: [(self.lengths, correlation)]


class Matern(KernelTerm):
    """Of smoothness 5/2 in that r: rougher."""

    def __init__(self, lengths: Lengths) -> None:
        self.lengths, self.parameters = lengths, (lengths,)

    def evaluate(self, pairs: Pairs) -> Evaluated:
        distances = np.minimum(np.sqrt(5 * self.lengths.squared_distances(pairs)), 100)
        return matern(distances, 2.5), lambda: [
            (self.lengths, -10 * matern_gradient(distances, 2.5))
        ]


class Fixed(KernelTerm):
    """A term with no parameter, which a search works out only once."""

    @abstractmethod
    def covariance(self, first: Embedded, second: Embedded) -> Floats: ...

    def evaluate(self, pairs: Pairs) -> Evaluated:
        if self not in pairs.fixed:
            pairs.fixed[self] = self.covariance(pairs.first, pairs.second)
        return pairs.fixed[self], list


class SecondOrder(Fixed):
    """t (1 + t), for t = 4 x·x' / factors: a quadratic over the whole region."""

    def __init__(self, factors: int) -> None:
        self._scale = 4 / max(factors, 1)

    def covariance(self, first: Embedded, second: Embedded) -> Floats:
        return self._of_products(first.features @ second.features.T)

    def diagonal(self, points: Embedded, values: Values) -> Floats:
        return self._of_products(np.einsum("ij,ij->i", points.features, points.features))

    def _of_products(self, products: Floats) -> Floats:
        scaled = products * self._scale
        return scaled * (1 + scaled)


class Offsets(Fixed):
    """A constant, one more for each block, and the slope of a drift, each with this variance."""

    def __init__(self, variance: float) -> None:
        self._variance = variance

    def covariance(self, first: Embedded, second: Embedded) -> Floats:
        return np.dot(self._variance * first.offsets, second.offsets.T)

    def diagonal(self, points: Embedded, values: Values) -> Floats:
        return self._variance * points.offsets.sum(axis=1)


class SameBlock(Fixed):
    """1 within a block. `blocks` are the columns of the offsets that indicate them."""

    def __init__(self, blocks: slice) -> None:
        self._blocks = blocks

    def covariance(self, first: Embedded, second: Embedded) -> Floats:
        return first.offsets[:, self._blocks] @ second.offsets[:, self._blocks].T

    def diagonal(self, points: Embedded, values: Values) -> Floats:
        return points.offsets[:, self._blocks].sum(axis=1)


class Follows(Fixed):
    """g(x) g(x'): a multiple of what an earlier study predicts."""

    def __init__(self, guide: int) -> None:
        self._guide = guide

    def covariance(self, first: Embedded, second: Embedded) -> Floats:
        return np.outer(first.guides[:, self._guide], second.guides[:, self._guide])

    def diagonal(self, points: Embedded, values: Values) -> Floats:
        return points.guides[:, self._guide] ** 2


class Independent(Fixed):
    """Noise: a run goes together only with itself."""

    def covariance(self, first: Embedded, second: Embedded) -> Floats:
        return np.eye(len(first.features)) if first is second else np.zeros(())


class OwnErrors(Fixed):
    """Likewise, with each run's own variance."""

    def covariance(self, first: Embedded, second: Embedded) -> Floats:
        return np.diag(first.variances) if first is second else np.zeros(())

    def diagonal(self, points: Embedded, values: Values) -> Floats:
        return points.variances


class SameGroup(Independent):
    """The error that the runs of a whole plot or a batch share."""

    def __init__(self, grouping: int) -> None:
        self._grouping = grouping

    def covariance(self, first: Embedded, second: Embedded) -> Floats:
        same = first.batches[:, [self._grouping]] == second.batches[:, self._grouping]
        return np.maximum(same, super().covariance(first, second))
