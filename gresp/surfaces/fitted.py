"""Every surface of a study: one for each response, and one for the chance that a run works.

A response's surface models `transform.forward(values)`. The chance comes from kriging of 1 for a
run that worked and -1 for one that failed, as the probability that a new run's label is above 0:

    P(works) = Φ(mean / sqrt(variance + noise²))
"""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.errors import GmblError
from gresp.experiments import Experiments
from gresp.space import Factor, Space
from gresp.surfaces import SURFACES
from gresp.surfaces.kriging import Kriging
from gresp.surfaces.local import named_local
from gresp.surfaces.surface import Coordinates, Surface
from gresp.surfaces.transforms import Transform, best_transform

_LARGEST = 1e100
_LEVEL = 0.95
_RUNS_FOR_AN_INTERVAL = 3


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
class Response:
    """One response, fitted to its `values` at `points`."""

    surface: Surface
    kriging: Kriging  # Whatever the surface, this tells how far a point is from the runs.
    transform: Transform
    points: Floats
    values: Floats

    @classmethod
    def fit(
        cls,
        factors: Sequence[Factor],
        points: Floats,
        values: Floats,
        kind: str,
        gmstring: str | None = None,
    ) -> "Response":
        if gmstring:  # It is to give what it gives in gmbl, so the response keeps its own scale.
            transform, kriging = Transform(), Kriging(factors, points, values)
        else:
            transform, kriging = best_transform(factors, points, values)
        build = partial(named_local, gmstring) if gmstring else resolve_name(SURFACES[kind])
        surface = build(kriging, factors, points, transform.forward(values))
        return cls(surface, kriging, transform, points, values)

    @property
    def name(self) -> str:
        return self.surface.name + (", on a log scale" if self.transform.side else "")

    def mean(self, points: Floats) -> Floats:
        return self.transform.back(self.surface.mean(points))

    def interval(self, points: Floats, deviations: float) -> tuple[Floats, Floats]:
        """So many standard errors below and above the mean."""
        mean, deviation = self.surface.predict(points)
        margin = deviations * deviation
        return self.transform.back(mean - margin), self.transform.back(mean + margin)

    def estimates(self, points: Floats) -> list[Estimate]:
        of_mean, of_run = self.surface.margins(points, _LEVEL)
        if len(self.values) < _RUNS_FOR_AN_INTERVAL:
            of_mean = of_run = np.full(len(points), np.nan)
        mean = self.surface.mean(points)
        ends = np.array([mean, mean - of_run, mean + of_run, mean - of_mean, mean + of_mean])
        return [Estimate(*row) for row in self.transform.back(ends).T.tolist()]


class Success:
    """The chance that a run does not fail. `log_where_safe` is its log at the safer runs."""

    def __init__(self, coordinates: Coordinates, experiments: Experiments) -> None:
        self._kriging, self.log_where_safe = None, 0.0
        if experiments.failed.any():
            tried = ~experiments.pending
            points, labels = coordinates.runs[tried], np.where(experiments.failed[tried], -1.0, 1.0)
            self._kriging = Kriging(coordinates.space.factors, points, labels)
            if len(worked := points[labels > 0]):
                self.log_where_safe = float(np.quantile(self.log_chance(worked), 0.8))

    def log_chance(self, points: Floats) -> Floats:
        if self._kriging is None:
            return np.zeros(len(points))
        mean, deviation = self._kriging.predict(points)
        # The logistic curve that is closest to the normal distribution.
        return -np.logaddexp(0, -1.7 * mean / np.hypot(deviation, self._kriging.noise))


class Surfaces:
    """Fits each named response that has a value, on the runs that have one."""

    def __init__(
        self,
        space: Space,
        experiments: Experiments,
        names: Iterable[str],
        kind: str = "auto",
        gmstring: str | None = None,
    ) -> None:
        self.space = space
        self.coordinates = Coordinates(space, experiments.settings)
        self.responses: dict[str, Response] = {}
        for name in dict.fromkeys(names):
            values = experiments.column(name)
            if (rows := np.isfinite(values)).any():
                _check_size(name, values[rows])
                points = self.coordinates.runs[rows]
                fit = Response.fit(space.factors, points, values[rows], kind, gmstring)
                self.responses[name] = fit
        self.success = Success(self.coordinates, experiments)

    def names(self) -> dict[str, str]:
        """The kind of each response's surface, in words."""
        return {response: fit.name for response, fit in self.responses.items()}

    def points(self, settings: Floats) -> Floats:
        return self.coordinates.points(settings)

    def predict(self, response: str, settings: Floats) -> tuple[Floats, Floats]:
        """The mean and its standard error, in the response's own units."""
        fit, points = self.responses[response], self.points(settings)
        low, high = fit.interval(points, 1.0)
        return fit.mean(points), (high - low) / 2

    def with_pending(self, settings: Floats) -> "Surfaces":
        """The same means, as sure as they will be once these settings have been run."""
        later = copy(self)
        if len(settings):
            later.responses = {
                name: replace(fit, surface=fit.surface.with_pending(self.points(settings)))
                for name, fit in self.responses.items()
            }
        return later


def _check_size(name: str, values: Floats) -> None:
    """Variances of such values would leave the range of floats."""
    size = np.abs(values).max()
    if size and not 1 / _LARGEST <= size <= _LARGEST:
        raise GmblError(
            f"{name} reaches {size:g}, and a response must reach between {1 / _LARGEST:g} and "
            f"{_LARGEST:g}. Change its units, or write 'fail' if that run failed."
        )
