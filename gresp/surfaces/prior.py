"""The prior of kriging, and its most probable parameters given the runs.

With x the features of a point, p the number of factors and r = |(x - x') / lengths|:

    k(x, x') = w1 exp(-r² / 2) + w2 Matern52(r) + w3 t (1 + t) + 4 (1 + [same block])
    t = 4 x·x' / p

The parts are very smooth, rougher, and a global quadratic. The runs decide their weights, so one
model ranges from the classical second-order fit to a purely local one. For categories the first
part is a product over the factors, so two settings go together the more levels they share, and a
level's effect is learned from every run that has it. The parameters maximize

    evidence = -(y' K⁻¹ y + log |K|) / 2 + log prior,    K = k(runs, runs) + noise I

with normal priors on their logarithms. Newton steps with the average information matrix for the
Hessian take about ten factorizations, and need nothing but numpy.

Sources: Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, chapters 4 and 5;
Gilmour, Thompson and Cullis (1995) for the average information.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.engine.covariance import matern, matern_gradient
from gresp.space import Factor
from gresp.surfaces.embedding import Embedded, Embedding, categorical_share

OFFSET_VARIANCE = 4.0


class _Belief(NamedTuple):
    """Normal priors on the logarithms, for a response of variance 1."""

    variances: tuple[float, ...]  # The centres for smooth, rough, quadratic and noise.
    deviations: tuple[float, ...]  # of those
    length: float  # The centre for a number, when there are two factors.
    own: float  # The deviation of one length,
    shared: float  # and of all together.


# By the kind of factor; a study gets their mean. Runs from a list are too far apart to show a
# response as smooth. With many levels, few runs cannot tell how large effects are, and most of
# those have yet to be seen, so the variances are held high.
_RANGES = _Belief((-0.7, -1.5, -2.0, -4.0), (2.5, 2.5, 3.0, 3.0), np.log(0.3), 0.7, 0.7)
_LISTS = _Belief((-2.0, -0.3, -2.5, -5.0), (2.5, 2.5, 3.0, 3.0), np.log(0.27), 0.7, 0.5)
_CATEGORIES = _Belief((0.5, 0.3, -1.0, -3.0), (0.7, 0.7, 0.7, 2.5), np.log(1.0), 0.6, 0.5)
_LEVEL_LENGTH = np.log(0.82)

_ABSENT = -20.0
_LOWEST = np.array([_ABSENT, _ABSENT, _ABSENT, -17.0])
_HIGHEST = np.array([8.0, 8.0, 8.0, 3.0])

_STEPS = 25
_LONGEST_STEP = 1.5
_SMALL_GAIN = 0.03
_MUCH_NOISE = -3.0
_SPARE_RUNS = 3
_PLAIN_MUST_GAIN = 1.0


class Parameters(NamedTuple):
    """For a response of variance 1."""

    lengths: Floats  # One for each group of features.
    weights: Floats  # Variances: smooth, rough, quadratic.
    noise: float  # A variance.

    @classmethod
    def from_logs(cls, logs: Floats) -> "Parameters":
        values = np.exp(logs)
        return cls(values[:-4], values[-4:-1], float(values[-1]))


@dataclass(frozen=True)
class Kernel:
    """k(x, x'), without the noise."""

    embedding: Embedding
    parameters: Parameters

    def __call__(self, first: Embedded, second: Embedded) -> Floats:
        lengths, weights, _ = self.parameters
        lengths = lengths[self.embedding.groups]
        squares = _squared_distances(first.features / lengths, second.features / lengths)
        return (
            weights[0] * _gaussian(squares)
            + weights[1] * matern(_matern_distances(squares), 2.5)
            + weights[2] * _quadratic(first.features @ second.features.T, len(self.embedding.used))
            + OFFSET_VARIANCE * first.offsets @ second.offsets.T
        )

    def diagonal(self, points: Embedded) -> Floats:
        weights = self.parameters.weights
        trend = _quadratic((points.features**2).sum(axis=1), len(self.embedding.used))
        return weights[:2].sum() + weights[2] * trend + OFFSET_VARIANCE * points.offsets.sum(1)


def _squared_distances(first: Floats, second: Floats) -> Floats:
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    return np.maximum(squares, 0, out=squares)


def _gaussian(squares: Floats) -> Floats:
    return np.exp(-0.5 * np.minimum(squares, 200))  # Subnormal numbers are slow.


def _matern_distances(squares: Floats) -> Floats:
    return np.minimum(np.sqrt(5 * squares), 100)


def _quadratic(products: Floats, factors: int) -> Floats:
    scaled = products * (4 / max(factors, 1))
    return scaled * (1 + scaled)


def _belief(factors: Sequence[Factor]) -> _Belief:
    levels, numbers = categorical_share(factors), [f for f in factors if not f.categorical]
    lists = (1 - levels) * sum(bool(factor.choices) for factor in numbers) / max(len(numbers), 1)
    shares = np.array([1 - lists - levels, lists, levels])
    return _Belief(*(shares @ each for each in zip(_RANGES, _LISTS, _CATEGORIES, strict=True)))


class Estimated(NamedTuple):
    logs: Floats
    evidence: float  # The log of likelihood times prior, up to a constant.


class Likelihood:
    """Parameters are searched as logarithms: the lengths, the three weights and the noise."""

    def __init__(self, embedding: Embedding, points: Floats) -> None:
        runs, used = embedding(points), [embedding.factors[i] for i in embedding.used]
        self.features, self.groups = runs.features, embedding.groups
        self.lengths = lengths = len(embedding.columns)
        slopes = sum(max(len(factor.levels) - 1, 1) for factor in used)
        self.terms = slopes * (slopes + 3) // 2 + runs.offsets.shape[1]
        self.offsets = OFFSET_VARIANCE * runs.offsets @ runs.offsets.T
        self.trend = _quadratic(self.features @ self.features.T, len(used))
        variances, deviations, length, own, shared = _belief(used)
        of_levels = [embedding.factors[column].categorical for column in embedding.columns]
        centres = np.where(of_levels, _LEVEL_LENGTH, length) + np.log(max(len(used) / 2, 1)) / 2
        self.centre = np.concatenate([centres, variances])
        spread = np.diag(np.concatenate([np.full(lengths, own), deviations]) ** 2)
        spread[:lengths, :lengths] += shared**2
        self.precision = np.linalg.inv(spread)
        self.lowest = np.concatenate([np.full(lengths, -4.5), _LOWEST])
        self.highest = np.concatenate([np.full(lengths, 4.0), _HIGHEST])

    def maximize(self, values: Floats) -> Estimated:
        """`values` have mean 0 and variance 1.

        A plain quadratic is common enough in a small region to be a hypothesis of its own,
        which the priors on the other two parts would all but rule out.
        """
        everything = len(self.centre)
        starts = [self.centre, self._start(0, -2, -2, -2, -0.5), self._start(0.7, 1, -1, 1, -6)]
        found = [self._climb(starts, values, everything)]
        if found[0].logs[-1] > _MUCH_NOISE:  # It may be fine detail instead.
            found.append(self._climb([self._start(-1.2, 0, -2, -3, -4)], values, everything))
        if len(values) >= self.terms + _SPARE_RUNS:
            logs, evidence = self._climb([self._start(0, _ABSENT, _ABSENT, 0, -3)], values, 2)
            found.append(Estimated(logs, evidence - _PLAIN_MUST_GAIN))
        return max(found, key=lambda estimated: estimated.evidence)

    def noise_only(self, values: Floats) -> float:
        """The evidence for the factors having no effect at all."""
        return self._climb([self._start(0, _ABSENT, _ABSENT, _ABSENT, 0)], values, 1).evidence

    def _start(self, longer: float, *variances: float) -> Floats:
        return np.concatenate([self.centre[: self.lengths] + longer, variances])

    def _climb(self, starts: list[Floats], values: Floats, last: int) -> Estimated:
        """From the best of the starts, varying the `last` so many parameters."""
        varied = np.arange(len(self.centre))[::-1] < last
        tried = [(logs, *self._evaluate(logs, values, varied)) for logs in starts]
        logs, evidence, newton_step = max(tried, key=lambda entry: entry[1])
        for _ in range(_STEPS):
            step, before = newton_step(), evidence
            step *= min(1, _LONGEST_STEP / (np.abs(step).max() + 1e-300))
            for share in (1, 0.3, 0.1):
                trial = np.clip(logs + share * step, self.lowest, self.highest)
                found, next_step = self._evaluate(trial, values, varied)
                if found > evidence:
                    logs, evidence, newton_step = trial, found, next_step
                    break
            if evidence - before < _SMALL_GAIN:
                break
        return Estimated(logs, evidence)

    def _evaluate(
        self, logs: Floats, values: Floats, varied: Bools
    ) -> tuple[float, Callable[[], Floats]]:
        """The evidence here, and how to work out the next step should this point be kept."""
        lengths, weights, noise = Parameters.from_logs(logs)
        scaled = self.features / lengths[self.groups]
        squares = _squared_distances(scaled, scaled)
        distances = _matern_distances(squares)
        parts = [weights[0] * _gaussian(squares), weights[1] * matern(distances, 2.5)]
        parts += [weights[2] * self.trend, noise * np.eye(len(values))]
        whiten = whitening(sum(parts, self.offsets))
        white, pull = whiten @ values, self.precision @ (logs - self.centre) * varied
        evidence = (
            np.log(whiten.diagonal()).sum() - (white @ white + (logs - self.centre) @ pull) / 2
        )

        def newton_step() -> Floats:
            inverse, alpha = whiten.T @ whiten, whiten.T @ white
            slope = parts[0] - 10 * weights[1] * matern_gradient(distances, 2.5)
            # The derivative by a log length is slope * (difference of its features)².
            ownership = self.groups[:, None] == np.arange(self.lengths)
            weighted = slope * alpha
            moved = scaled**2 * weighted.sum(axis=1)[:, None]
            moved += weighted @ scaled**2 - 2 * scaled * (weighted @ scaled)
            moved = np.column_stack([moved @ ownership, *(part @ alpha for part in parts)])
            both = slope * inverse
            own = 2 * (both.sum(axis=1) @ scaled**2 - (scaled * (both @ scaled)).sum(axis=0))
            traces = np.concatenate([own @ ownership, [np.vdot(inverse, part) for part in parts]])
            gradient = (alpha @ moved - traces) / 2 - pull
            information = moved.T @ inverse @ moved / 2 + self.precision
            free = varied & np.where(gradient > 0, logs < self.highest, logs > self.lowest)
            step = np.zeros(len(logs))
            step[free] = np.linalg.solve(information[np.ix_(free, free)], gradient[free])
            return step

        return float(evidence), newton_step


def whitening(covariance: Floats) -> Floats:
    """W with W' W = K⁻¹. A little on the diagonal keeps rounding from making K indefinite."""
    return np.linalg.inv(np.linalg.cholesky(covariance + np.diag(1e-11 * covariance.diagonal())))
