"""Every surface of a study: one for each response, and one for the chance that a run works.

A response's surface models `transform.forward(values)`. The chance comes from kriging of 1 for a
run that worked and -1 for one that failed, as the probability that a new run's label is above 0:

    P(works) = Φ(mean / sqrt(variance + noise²))
"""

import shlex
from copy import copy
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.bounds import Bounds, possible_values
from gmbl.errors import GmblError
from gmbl.family import NORMAL
from gresp.space import DesignSpace
from gresp.surfaces import SURFACES
from gresp.surfaces.adjusted import Straightened, two_valued
from gresp.surfaces.earlier import Guide, with_likeness
from gresp.surfaces.experiments import Experiments
from gresp.surfaces.kriging import KrigingSurface
from gresp.surfaces.local import named_local
from gresp.surfaces.observations import Observations, is_counted
from gresp.surfaces.outliers import screen
from gresp.surfaces.response import LEVEL, CountedFit, ResponseFit
from gresp.surfaces.scales import AS_IT_IS, Link, Scaled, best_scale, on_scale
from gresp.surfaces.surface import Coordinates, Surface

_LARGEST = 1e100
# Results that may be percentages: how many, how near to 0 and to 100, and how roughly predicted.
_FEWEST_PERCENTAGES, _NEAR_NONE, _NEAR_ALL, _ROUGH = 15, 20, 60, 5


class OutlyingResult(NamedTuple):
    """A result that may be a typo, and what the other runs predict for it."""

    run: int
    response: str
    value: float
    expected: float
    is_slip: bool  # Whether it would fit with its decimal point moved.


class Success:
    """The chance that a run does not fail. `log_where_safe` is its log at the safer runs."""

    def __init__(self, coordinates: Coordinates, experiments: Experiments) -> None:
        self._kriging, self.log_where_safe = None, 0.0
        if experiments.failed.any():
            tried = ~experiments.pending
            points, labels = coordinates.runs[tried], np.where(experiments.failed[tried], -1.0, 1.0)
            self._kriging = KrigingSurface(Observations.plain(coordinates.factors, points, labels))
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

    `trusted` are the `experiments` without the results that were left out as `suspects`.
    `guides` are the earlier studies, with the likeness that the runs show, by response.
    """

    def __init__(
        self,
        space: DesignSpace,
        experiments: Experiments,
        kind: str = "auto",
        gmstring: str | None = None,
        keep_outliers: bool = False,
    ) -> None:
        self.space, self.experiments = space, experiments
        self.coordinates = Coordinates(space, experiments.settings)
        self.responses: dict[str, ResponseFit] = {}
        self.suspects: list[OutlyingResult] = []
        self.guides: dict[str, list[Guide]] = {}
        self._unguided: dict[str, ResponseFit] = {}
        self.trusted = replace(experiments, responses=experiments.responses.copy())
        self.keeps_outliers = keep_outliers
        for name in experiments.names:
            if np.isfinite(experiments.column(name)).any():
                self.responses[name] = self._fit(name, kind, gmstring)
                if kind != "local" and not gmstring:
                    self._follow_guides(name)
        self.success = Success(self.coordinates, experiments)

    def _fit(self, name: str, kind: str, gmstring: str | None) -> ResponseFit:
        rows = np.flatnonzero(self.trusted.having([name]))
        runs = self.observations(name).only(rows)
        _check_size(name, runs.values)
        stated, known = self.trusted.possible.get(name), runs.family
        if (
            known and is_counted(known) and (gmstring or kind == "local")
        ):  # They fit any values as numbers.
            runs, stated = replace(runs, weights=runs.weights / runs.usual_weight), known.bounds
            runs = replace(runs, family=NORMAL)
        scaled, outliers = screen(runs, self.space.dimension, stated or Bounds())
        self.suspects += [
            OutlyingResult(int(rows[row]), name, float(runs.values[row]), expected, is_slip)
            for row, expected, is_slip in outliers
        ]
        if gmstring:  # It is to give what it gives in gmbl: unbent and unbounded.
            scaled = best_scale(replace(runs, family=runs.family or NORMAL))
        elif outliers and self.keeps_outliers:
            scaled = best_scale(runs)
        elif left_out := [outlier.row for outlier in outliers]:
            self.trusted.column(name)[rows[left_out]] = np.nan
            runs = runs.without(left_out)
        if isinstance(scaled.transform, Link) and kind == "local":
            scaled = Scaled.on(AS_IT_IS, runs)

        transform, kriging, _ = scaled
        if isinstance(transform, Link):
            possible = transform.family.bounds.within(stated or Bounds())
            return CountedFit(_straightened(kriging, runs), kriging, transform, runs, possible, "")
        build = partial(named_local, gmstring) if gmstring else resolve_name(SURFACES[kind])
        surface = build(kriging, on_scale(transform, runs))
        if gmstring and not stated:
            return ResponseFit(surface, kriging, transform, runs, Bounds(), "")
        limits = _limits(name, runs, scaled, stated, self.trusted.units.get(name, ""))
        surface = surface if gmstring else _straightened(surface, runs)
        return ResponseFit(surface, kriging, transform, runs, *limits)

    def _follow_guides(self, name: str) -> None:
        """The scale and the suspect results stay those that the runs show by themselves."""
        fit = self.responses[name]
        alone = Scaled(fit.transform, fit.kriging)
        self.guides[name] = [with_likeness(g, fit.runs, alone) for g in self.trusted.guides(name)]
        if heeded := tuple(guide for guide in self.guides[name] if guide.likeness):
            runs = replace(fit.runs, guides=heeded)
            transform, kriging, _ = Scaled.on(fit.transform, runs)
            # What the guides explain is an effect of the factors too.
            gain = kriging.evidence - fit.kriging.evidence
            kriging.evidence_of_effect = fit.kriging.evidence_of_effect + gain
            self._unguided[name] = fit
            self.responses[name] = replace(
                fit, surface=kriging, kriging=kriging, transform=transform, runs=runs
            )

    def observations(self, name: str) -> Observations:
        """Of all runs. Those that do not count for this response have no value."""
        runs = Observations.of(self.coordinates.factors, self.coordinates.runs, self.trusted, name)
        fit = self.responses.get(name)
        return replace(runs, guides=fit.runs.guides) if fit else runs

    def unguided(self) -> "Surfaces":
        """As if there were no earlier studies."""
        other = copy(self)
        other.responses = self.responses | self._unguided
        return other

    def names(self) -> dict[str, str]:
        """The kind of each response's surface, in words."""
        return {response: fit.name for response, fit in self.responses.items()}

    def limit_notices(self, settings: Floats, level: float | None = LEVEL) -> list[str]:
        """Of the limits that cut an interval short at these settings, or that perhaps should.

        With no `level` no interval is shown, so it goes by two standard errors of the mean.
        """
        notices, points = [], self.points(settings)
        for name, fit in self.responses.items() if len(settings) else ():
            is_open = name not in self.trusted.possible and not isinstance(fit, CountedFit)
            may_end = level and is_open and _nears_100(fit.values)
            if not (fit.about_limits or may_end):
                continue
            ends = fit.estimates(points, level) if level else np.array(fit.interval(points, 2))
            if fit.about_limits and np.isin(ends, fit.possible).any():
                notices.append(f"{fit.about_limits}.")
            # Of results that all lie high, only a prediction beyond is worth a word.
            elif may_end and (ends[:, : None if fit.values.min() < 25 else 1] > 100).any():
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

    def with_surface(self, response: str, surface: Surface) -> "Surfaces":
        other = copy(self)
        other.responses = self.responses | {
            response: replace(self.responses[response], surface=surface)
        }
        return other

    def with_pending(self, settings: Floats) -> "Surfaces":
        """The same means, as sure as they will be once these settings have been run."""
        later = copy(self)
        if len(settings):
            later.responses = {
                name: replace(fit, surface=fit.surface.with_pending(self.points(settings)))
                for name, fit in self.responses.items()
            }
        return later


def _straightened(surface: Surface, runs: Observations) -> Surface:
    return Straightened(surface, ends) if (ends := two_valued(runs)) else surface


def _limits(
    name: str, runs: Observations, scaled: Scaled, stated: Bounds | None, unit: str
) -> tuple[Bounds, str]:
    """Many results that fill most of 0 to 100 are taken for percentages, unless the surface
    predicts them so closely that it can be believed beyond.
    """
    values, checked = runs.values, runs.values[scaled.kriging.checked_rows]
    possible, notice = possible_values(name, runs.points, values, stated, unit)
    if stated or possible.high <= 100 or len(values) < _FEWEST_PERCENTAGES:
        return possible, notice
    misses = scaled.transform.inverse(scaled.kriging.left_out) - checked
    fill_it = 0 <= values.min() < _NEAR_NONE and _NEAR_ALL < values.max() <= 100
    if not fill_it or np.sqrt(np.mean(misses**2)) < _ROUGH:
        return possible, notice
    return possible.within(Bounds(0.0, 100.0)), (
        f"{name} is taken to be at least 0 and at most 100, as its {len(values):,} results scatter "
        f"over that range and none lies beyond; --bounds '{name}=:' lifts that"
    )


def _nears_100(values: Floats) -> bool:
    return bool(values.min() >= 0 and 75 < values.max() <= 100)


def _check_size(name: str, values: Floats) -> None:
    """Variances of such values would leave the range of floats."""
    size = np.abs(values).max()
    if size and not 1 / _LARGEST <= size <= _LARGEST:
        raise GmblError(
            f"{name} reaches {size:g}, and a response must reach between {1 / _LARGEST:g} and "
            f"{_LARGEST:g}. Change its units, or write 'fail' if that run failed."
        )
