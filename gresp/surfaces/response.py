"""One response's surface, with the way from its scale to results and their intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.bounds import Bounds
from gmbl.family import Binomial, Family, LogScale
from gresp.surfaces.counted import averaged, count_variance
from gresp.surfaces.kriging import KrigingSurface
from gresp.surfaces.observations import Observations
from gresp.surfaces.scales import AS_IT_IS, Transform, family_of
from gresp.surfaces.surface import Surface

LEVEL = 0.95
_SLOPE_BEYOND = 0.05
_RUNS_FOR_AN_INTERVAL = 3
_MOST_EVENTS = 2.0**40
_SHARES = 100


class Estimate(NamedTuple):
    """With 95% intervals: `low` to `high` for a new run, and the narrower one for the mean.

    Their ends are NaN if there are too few runs to tell.
    """

    value: float
    low: float
    high: float
    mean_low: float
    mean_high: float


@dataclass(frozen=True)
class ResponseFit:
    """One response, fitted to these `runs` on the scale of the `transform`. Predictions keep to
    `possible`, and `about_limits` is the notice for when that shows.
    """

    surface: Surface
    kriging: KrigingSurface  # Whatever the surface, this tells how far a point is from the runs.
    transform: Transform
    runs: Observations
    possible: Bounds
    about_limits: str

    @property
    def points(self) -> Floats:
        return self.runs.points

    @property
    def values(self) -> Floats:
        return self.runs.values

    @property
    def family(self) -> Family:
        return family_of(self.transform)

    @property
    def name(self) -> str:
        return self.surface.name + ("" if self.transform is AS_IT_IS else ", on a log scale")

    def back(self, transformed: Floats) -> Floats:
        """From the surface's scale to a value of the response."""
        return np.clip(self.transform.inverse(transformed), *self.possible)

    def for_search(self, transformed: Floats) -> Floats:
        """Like `back` with a slight slope beyond a limit, so that the surest way to it wins."""
        values = self.transform.inverse(transformed)
        if self.possible == Bounds():
            return values
        return values + (1 - _SLOPE_BEYOND) * (np.clip(values, *self.possible) - values)

    def mean(self, points: Floats) -> Floats:
        return self.back(self.surface.mean(points))

    def interval(self, points: Floats, deviations: float) -> tuple[Floats, Floats]:
        """So many standard errors below and above the mean."""
        mean, deviation = self.surface.predict(points)
        margin = deviations * deviation
        return self.back(mean - margin), self.back(mean + margin)

    def error_of_run(self, mean: Floats) -> Floats | float:
        """The deviation of a result on the surface's scale, where it has this mean."""
        return self.surface.noise

    def noise(self, points: Floats) -> Floats:
        """The deviation of one run about the mean, in the response's own units."""
        mean, noise = self.surface.mean(points), self.surface.scatter(points)
        return (self.transform.inverse(mean + noise) - self.transform.inverse(mean - noise)) / 2

    def estimates(self, points: Floats, level: float = LEVEL) -> Floats:
        """(points, the fields of `Estimate`)"""
        of_mean, of_run = self.surface.margins(points, level)
        if len(self.values) < _RUNS_FOR_AN_INTERVAL:
            of_mean = of_run = np.full(len(points), np.nan)
        mean = self.surface.mean(points)
        ends = np.array([mean, mean - of_run, mean + of_run, mean - of_mean, mean + of_mean])
        return self.back(ends).T

    def long_run(self, points: Floats, level: float) -> Floats:
        """(3, points): the prediction, and the interval for the average of many runs.

        On a log scale, that average lies further out than the median, which is what is predicted.
        """
        mean, (margin, outward) = self.surface.mean(points), np.zeros((2, len(points)))
        if level:
            margin = self.surface.margins(points, level)[0]
        if level and isinstance(self.transform, LogScale):
            outward += self.transform.side * self.surface.scatter(points) ** 2 / 2
        ends = mean - margin + np.minimum(outward, 0), mean + margin + np.maximum(outward, 0)
        return self.for_search(np.array([mean, *ends]))

    def chances(self, points: Floats, low: float, high: float) -> Floats:
        """(2, points): the chances that a new run lies below `low`, and that it is up to `high`."""
        from scipy.special import stdtr

        mean, deviation = self.surface.predict(points)
        limits = np.array([low, high])
        ends = self.transform.forward(limits)
        if isinstance(self.transform, LogScale):  # It has no value beyond its origin.
            ends = np.where(np.isnan(ends), -self.transform.side * np.inf, ends)
        ends = np.where(
            [low > self.possible.low, high < self.possible.high], ends, [-np.inf, np.inf]
        )
        spread = np.hypot(self.surface.overconfidence * deviation, self.surface.scatter(points))
        return stdtr(self.surface.degrees_of_freedom, (ends[:, None] - mean) / spread)


class CountedFit(ResponseFit):
    """A result is a whole number of events, over the usual weight of a run."""

    @property
    def name(self) -> str:
        kind = "chances" if isinstance(self.family, Binomial) else "counts"
        return f"{self.surface.name}, of {kind} ({self.family.name})"

    def error_of_run(self, mean: Floats) -> Floats:
        own = count_variance(self.family, mean, self.runs.usual_weight)
        return np.sqrt(self.surface.noise**2 + own)

    def noise(self, points: Floats) -> Floats:
        mean, scatter = self.surface.mean(points), self.surface.scatter(points)

        def second_moment(linear: Floats) -> Floats:
            means = self.family.inverse_link(linear)
            return means**2 + self.family.variance(means) / self.runs.usual_weight

        first = averaged(self.family.inverse_link, mean, scatter)
        return np.sqrt(np.maximum(averaged(second_moment, mean, scatter) - first**2, 0))

    def estimates(self, points: Floats, level: float = LEVEL) -> Floats:
        estimates, up_to = super().estimates(points, level), self._distribution(points)
        wanted = np.array([[1 - level], [1 + level]]) / 2
        below, above = np.full((2, len(points)), -1.0), np.ones((2, len(points)))
        while (short := (up_to(above) < wanted) & (above < _MOST_EVENTS)).any():
            above[short] *= 4
        while (above - below > 1).any():
            middle = np.ceil((below + above) / 2)
            enough = (up_to(middle) >= wanted) | (middle == above)
            below, above = np.where(enough, below, middle), np.where(enough, middle, above)
        known = ~np.isnan(estimates[:, 1:3])
        estimates[:, 1:3][known] = self._results(above.T)[known]
        return estimates

    def chances(self, points: Floats, low: float, high: float) -> Floats:
        events = np.clip(np.array([[low], [high]]) * self.runs.usual_weight, -1, _MOST_EVENTS)
        return self._distribution(points)(np.floor(events + np.array([[-1e-9], [1e-9]])))

    def _results(self, events: Floats) -> Floats:
        return np.clip(events / self.runs.usual_weight, *self.family.bounds) + 0.0  # never -0

    def _distribution(self, points: Floats) -> Callable[[Floats], Floats]:
        """The chance that a new run has at most so many events, for (2, points) or (2, 1)."""
        from scipy.special import betainc, gammaincc, ndtri

        mean, deviation = self.surface.predict(points)
        spread, trials = np.hypot(deviation, self.surface.scatter(points)), self.runs.usual_weight
        # Even shares of the mass, since the chance of a large count falls in a step.
        nodes = ndtri((np.arange(_SHARES) + 0.5) / _SHARES)[:, None, None]
        means = self.family.inverse_link(mean + nodes * spread)

        def up_to(events: Floats) -> Floats:
            some = np.maximum(events, 0)
            if isinstance(self.family, Binomial):
                chances = betainc(np.maximum(trials - some, 1e-300), some + 1, 1 - means)
            else:
                chances = gammaincc(some + 1, trials * means)
            return np.where(events < 0, 0, chances.mean(axis=0))

        return up_to
