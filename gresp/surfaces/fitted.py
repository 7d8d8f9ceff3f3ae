"""Every surface of a study: one for each response, and one for the chance that a run works.

A response's surface models `transform.forward(values)`. The chance comes from kriging of 1 for a
run that worked and -1 for one that failed, as the probability that a new run's label is above 0:

    P(works) = Φ(mean / sqrt(variance + noise²))
"""

import shlex
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.bounds import Bounds, possible_values
from gmbl.errors import GmblError
from gresp.space import DesignSpace
from gresp.surfaces import SURFACES
from gresp.surfaces.experiments import Experiments
from gresp.surfaces.kriging import KrigingSurface
from gresp.surfaces.local import named_local
from gresp.surfaces.outliers import screen
from gresp.surfaces.scales import AS_IT_IS, Scaled, Transform, best_scale
from gresp.surfaces.surface import Coordinates, Surface

_LARGEST = 1e100
_LEVEL = 0.95
_SLOPE_BEYOND = 0.05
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


class OutlyingResult(NamedTuple):
    """A result that may be a typo, and what the other runs predict for it."""

    run: int
    response: str
    value: float
    expected: float
    is_slip: bool  # Whether it would fit with its decimal point moved.


@dataclass(frozen=True)
class ResponseFit:
    """One response, fitted to its `values` at `points`. Predictions keep to `possible`, and
    `about_limits` is the notice for when that shows.
    """

    surface: Surface
    kriging: KrigingSurface  # Whatever the surface, this tells how far a point is from the runs.
    transform: Transform
    points: Floats
    values: Floats
    possible: Bounds
    about_limits: str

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

    def noise(self, points: Floats) -> Floats:
        """The deviation of one run about the mean, in the response's own units."""
        mean, noise, back = self.surface.mean(points), self.surface.noise, self.transform.inverse
        return (back(mean + noise) - back(mean - noise)) / 2

    def estimates(self, points: Floats, level: float = _LEVEL) -> Floats:
        """(points, the fields of `Estimate`)"""
        of_mean, of_run = self.surface.margins(points, level)
        if len(self.values) < _RUNS_FOR_AN_INTERVAL:
            of_mean = of_run = np.full(len(points), np.nan)
        mean = self.surface.mean(points)
        ends = np.array([mean, mean - of_run, mean + of_run, mean - of_mean, mean + of_mean])
        return self.back(ends).T


class Success:
    """The chance that a run does not fail. `log_where_safe` is its log at the safer runs."""

    def __init__(self, coordinates: Coordinates, experiments: Experiments) -> None:
        self._kriging, self.log_where_safe = None, 0.0
        if experiments.failed.any():
            tried = ~experiments.pending
            points, labels = coordinates.runs[tried], np.where(experiments.failed[tried], -1.0, 1.0)
            self._kriging = KrigingSurface(coordinates.factors, points, labels)
            if len(worked := points[labels > 0]):
                self.log_where_safe = float(np.quantile(self.log_chance(worked), 0.8))

    def log_chance(self, points: Floats) -> Floats:
        if self._kriging is None:
            return np.zeros(len(points))
        mean, deviation = self._kriging.predict(points)
        # The logistic curve that is closest to the normal distribution.
        return -np.logaddexp(0, -1.7 * mean / np.hypot(deviation, self._kriging.noise))


class Surfaces:
    """Fits each response that has a value, on the runs that have one.

    `trusted` are the `experiments` without the results that were left out as `suspects`. `aims` are
    the values that the user wants, near which a surface must predict best.
    """

    def __init__(
        self,
        space: DesignSpace,
        experiments: Experiments,
        kind: str = "auto",
        gmstring: str | None = None,
        keep_outliers: bool = False,
        aims: Mapping[str, float] | None = None,
    ) -> None:
        self.space, self.experiments = space, experiments
        self.coordinates = Coordinates(space, experiments.settings)
        self.responses: dict[str, ResponseFit] = {}
        self.suspects: list[OutlyingResult] = []
        self.trusted = replace(experiments, responses=experiments.responses.copy())
        self.keeps_outliers = keep_outliers
        for name in experiments.names:
            if np.isfinite(experiments.column(name)).any():
                self.responses[name] = self._fit(name, kind, gmstring, (aims or {}).get(name))
        self.success = Success(self.coordinates, experiments)

    def _fit(self, name: str, kind: str, gmstring: str | None, aim: float | None) -> ResponseFit:
        factors, column = self.coordinates.factors, self.trusted.column(name)
        runs = np.flatnonzero(np.isfinite(column))
        points, values = self.coordinates.runs[runs], column[runs]
        _check_size(name, values)
        stated = self.trusted.possible.get(name)
        scaled, outliers = screen(
            factors, points, values, self.space.dimension, stated or Bounds(), aim
        )
        self.suspects += [
            OutlyingResult(int(runs[row]), name, float(values[row]), expected, is_slip)
            for row, expected, is_slip in outliers
        ]
        if gmstring:  # It is to give what it gives in gmbl: unbent and unbounded.
            scaled = Scaled.as_it_is(factors, points, values)
        elif outliers and self.keeps_outliers:
            scaled = best_scale(factors, points, values, aim)
        elif rows := [outlier.row for outlier in outliers]:
            column[runs[rows]] = np.nan
            points, values = np.delete(points, rows, axis=0), np.delete(values, rows)
        transform, kriging, _ = scaled
        build = partial(named_local, gmstring) if gmstring else resolve_name(SURFACES[kind])
        surface = build(kriging, factors, points, transform.forward(values))
        if gmstring and not stated:
            possible, notice = Bounds(), ""
        else:
            unit = self.trusted.units.get(name, "")
            possible, notice = possible_values(name, points, values, stated, unit)
        return ResponseFit(surface, kriging, transform, points, values, possible, notice)

    def names(self) -> dict[str, str]:
        """The kind of each response's surface, in words."""
        return {response: fit.name for response, fit in self.responses.items()}

    def limit_notices(self, settings: Floats, level: float | None = _LEVEL) -> list[str]:
        """Of the limits that cut an interval short at these settings, or that perhaps should.

        With no `level` no interval is shown, so it goes by two standard errors of the mean.
        """
        notices, points = [], self.points(settings)
        for name, fit in self.responses.items() if len(settings) else ():
            may_end = level and name not in self.trusted.possible and _spans_100(fit.values)
            if not (fit.about_limits or may_end):
                continue
            ends = fit.estimates(points, level) if level else np.array(fit.interval(points, 2))
            if fit.about_limits and np.isin(ends, fit.possible).any():
                notices.append(f"{fit.about_limits}.")
            elif may_end and (ends > 100).any():
                bounds = shlex.quote(f"{name}=0:100")
                notices.append(f"If {name} cannot pass 100, add --bounds {bounds}.")
        return notices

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


def _spans_100(values: Floats) -> bool:
    return bool(0 <= values.min() < 25 and 75 < values.max() <= 100)


def _check_size(name: str, values: Floats) -> None:
    """Variances of such values would leave the range of floats."""
    size = np.abs(values).max()
    if size and not 1 / _LARGEST <= size <= _LARGEST:
        raise GmblError(
            f"{name} reaches {size:g}, and a response must reach between {1 / _LARGEST:g} and "
            f"{_LARGEST:g}. Change its units, or write 'fail' if that run failed."
        )
