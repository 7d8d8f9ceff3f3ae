"""What every surface offers, and the coordinates in which it is fitted."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.errors import GmblError
from gresp.space import DesignSpace, Factor

_ROUNDING = 0.03  # of the ranges


class Surface(ABC):
    """Points are rows of `Coordinates`."""

    name: str
    noise: float  # The deviation of one run about the mean, in a group of its own.
    degrees_of_freedom: float  # of that
    checked_rows: Ints  # All runs, or a sample if there are many.
    left_out: Floats  # Each of those, predicted from the other runs.
    # Chances widen the deviation by this, as it takes the surface's fitted shape for known.
    overconfidence = 1.5

    @abstractmethod
    def mean(self, points: Floats) -> Floats: ...

    @abstractmethod
    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """The mean and its deviation."""

    @abstractmethod
    def covariance(self, first: Floats, second: Floats) -> Floats:
        """(first, second): how the errors of the mean at two sets of points go together."""

    @abstractmethod
    def with_pending(self, points: Floats) -> "Surface":
        """The same mean, as sure as it will be once these points have been run."""

    def scatter(self, points: Floats) -> Floats | float:
        """The deviation of a new run at each."""
        return self.noise

    def margins(self, points: Floats, level: float) -> tuple[Floats, Floats]:
        """Half-widths of the intervals for the mean and for a new run."""
        from scipy.special import stdtrit

        deviation = self.predict(points)[1]
        multiple = stdtrit(self.degrees_of_freedom, (1 + level) / 2)
        return multiple * deviation, multiple * np.hypot(deviation, self.scatter(points))


class Coordinates:
    """A number spans [0, 1] over its bounds, or over its runs if it is held. A category keeps
    its index. Recorded runs that miss an equality by rounding are moved onto it, so that the
    direction which it forbids has no spread for a fit to mistake for an effect. In `factors`, a
    number that the candidates list has those values as its choices.
    """

    def __init__(self, space: DesignSpace, runs: Floats) -> None:
        self.space = space
        for factor, values in zip(space.factors, runs.T, strict=True):
            if factor.log and (values <= 0).any():
                raise GmblError(
                    f"{factor.name} is on a log scale, but a run has it at {values.min():g}. "
                    "Correct that run or drop the log scale."
                )
        self._scales = [_scale(f, values) for f, values in zip(space.factors, runs.T, strict=True)]
        self.factors = [_as_listed(space, column) for column in range(len(space.factors))]
        self.runs = self.points(self._without_rounding(runs))

    def points(self, settings: Floats) -> Floats:
        points = np.array(self.space.rested(settings), float)
        for column in np.flatnonzero(~self.space.categorical):
            points[:, column] = self._scales[column].to_unit(points[:, column])
        return points

    def settings(self, points: Floats) -> Floats:
        settings = points.copy()
        for column in np.flatnonzero(~self.space.categorical):
            settings[:, column] = self._scales[column].from_unit(points[:, column])
        return settings

    def _without_rounding(self, runs: Floats) -> Floats:
        polytope = self.space.polytope
        if not polytope.equal.any():
            return runs
        moved = polytope.onto_equalities(runs)
        close = np.all(polytope.excess(runs)[:, polytope.equal] < _ROUNDING, axis=1)
        logs = [factor.log for factor in self.space.factors]
        return np.where((close & np.all(moved[:, logs] > 0, axis=1))[:, None], moved, runs)


def _as_listed(space: DesignSpace, column: int) -> Factor:
    factor = space.factors[column]
    if space.candidates is None or not space.listed[column] or factor.categorical:
        return factor
    return (
        replace(
            factor,
            choices=(factor.low, factor.high, *np.unique(space.candidates[:, column]).tolist()),
        )
        if factor.free
        else factor
    )


def _scale(factor: Factor, values: Floats) -> Factor:
    if factor.free or factor.categorical:
        return factor
    values = np.append(values, factor.low)
    return replace(factor, low=float(values.min()), high=float(values.max()), choices=())
