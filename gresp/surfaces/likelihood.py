"""The most probable kriging parameters, given the runs.

Newton steps on their logarithms, with the average information matrix (Gilmour, Thompson and
Cullis 1995) for the Hessian: about ten factorizations, and nothing but numpy to import.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats
from gresp.surfaces.prior import (
    OFFSET_VARIANCE,
    Embedded,
    Parameters,
    quadratic,
    rough,
    smooth,
    squared_distances,
)

_STEPS = 25
_LONGEST_STEP = 1.5
_SMALL_GAIN = 0.03
# Normal priors on the logarithms, as (centre, deviation): smooth, rough, quadratic, noise.
_VARIANCES = np.array([(-0.7, 2.5), (-1.5, 2.5), (-2.0, 3.0), (-4.0, 3.0)])
_ABSENT = -20.0
_LOWEST = np.array([_ABSENT, _ABSENT, _ABSENT, -17.0])
_HIGHEST = np.array([8.0, 8.0, 8.0, 3.0])
_MUCH_NOISE = -3.0
_SPARE_RUNS = 3
_PLAIN_MUST_GAIN = 1.0
_LENGTH = 0.3
_SHARED_DEVIATION, _OWN_DEVIATION = 0.7, 0.7


class Estimated(NamedTuple):
    logs: Floats
    evidence: float  # The log of likelihood times prior, up to a constant.


class Likelihood:
    def __init__(self, runs: Embedded, owners: np.ndarray) -> None:
        self.features, self.owners = runs.features, owners
        self.factors = factors = len(set(owners.tolist()))
        self.terms = factors * (factors + 3) // 2 + runs.offsets.shape[1]
        self.offsets = OFFSET_VARIANCE * runs.offsets @ runs.offsets.T
        self.trend = quadratic(self.features @ self.features.T, factors)
        length = np.log(_LENGTH * max(factors / 2, 1) ** 0.5)
        self.centre = np.concatenate([np.full(factors, length), _VARIANCES[:, 0]])
        spread = np.diag(np.concatenate([np.full(factors, _OWN_DEVIATION), _VARIANCES[:, 1]]) ** 2)
        spread[:factors, :factors] += _SHARED_DEVIATION**2
        self.precision = np.linalg.inv(spread)
        self.lowest = np.concatenate([np.full(factors, -4.5), _LOWEST])
        self.highest = np.concatenate([np.full(factors, 4.0), _HIGHEST])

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
        return np.concatenate([self.centre[: self.factors] + longer, variances])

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
        scaled = self.features / lengths[self.owners]
        squares = squared_distances(scaled, scaled)
        matern, matern_slope = rough(squares)
        parts = [weights[0] * smooth(squares), weights[1] * matern, weights[2] * self.trend]
        parts.append(noise * np.eye(len(values)))
        covariance = stabilized(sum(parts, self.offsets))
        whiten = np.linalg.inv(np.linalg.cholesky(covariance))
        white, pull = whiten @ values, self.precision @ (logs - self.centre) * varied
        evidence = (
            np.log(whiten.diagonal()).sum() - (white @ white + (logs - self.centre) @ pull) / 2
        )

        def newton_step() -> Floats:
            inverse, alpha = whiten.T @ whiten, whiten.T @ white
            slope = parts[0] + weights[1] * matern_slope
            # The derivative by a log length is slope * (difference of its features)².
            ownership = self.owners[:, None] == np.arange(self.factors)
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


def stabilized(covariance: Floats) -> Floats:
    """With enough on its diagonal that rounding cannot make it indefinite."""
    return covariance + np.diag(1e-11 * covariance.diagonal())
