"""What a result that was left out as suspect means for the optimum and for the next runs.

It may be a typo, or it may be real, and only a repeat can tell. Until then it earns its setting
nothing: a *breakthrough*, which would be the best run, is not believed, and a *setback*, which is
worse than the surface has it, is not forgotten. Searches keep out of a setback's neighborhood,
which is every setting that is nearer to it than to any sound run.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.sentinels import far_codes
from gresp.optimization.objectives import Goal, ResponseBound
from gresp.surfaces.fitted import OutlyingResult, Surfaces
from gresp.surfaces.outliers import repeats_of

_SLIPPED = 5  # times the expected value
_NEIGHBORS = 200  # of the sound runs, which mark out a neighborhood


def breakthroughs(surfaces: Surfaces, goals: Sequence[Goal]) -> list[int]:
    """The suspect runs that beat all others in a goal.

    A code such as 9999 is none. Inferred limits may be wrong, so a value beyond those is none only
    if its size points to a slipped decimal point.
    """
    runs, by_response = [], {goal.response: goal for goal in goals}
    for suspect in _unsettled(surfaces):
        name, value = suspect.response, suspect.value
        fit = surfaces.responses[name]
        is_possible = (
            fit.possible.low <= value <= fit.possible.high
            or 0 < value < _SLIPPED * suspect.expected
        )
        if (
            name in by_response
            and is_possible
            and value not in far_codes(surfaces.experiments.column(name))
        ):
            attainment = by_response[name].with_limits(fit.values).attainment
            if attainment(np.array(value)) > attainment(fit.values).max():
                runs.append(suspect.run)
    return list(dict.fromkeys(runs))


class Setback:
    def __init__(self, suspect: OutlyingResult, surfaces: Surfaces) -> None:
        fit, self.suspect = surfaces.responses[suspect.response], suspect
        # A change in a factor that the response hardly depends on is no way out.
        self._scales = fit.kriging.relevance * surfaces.space.free
        self._categorical = surfaces.space.categorical
        self._point = surfaces.coordinates.runs[[suspect.run]]
        nearest = np.argsort(self._distances(self._point, fit.points)[0])[:_NEIGHBORS]
        self._sound = fit.points[nearest]

    def closeness(self, points: Floats) -> Floats:
        """1 at its own settings, and falling to 0 at the edge of its neighborhood."""
        own = self._distances(points, self._point)[:, 0]
        sound = self._distances(points, self._sound).min(axis=1)
        return np.maximum((sound - own) / (sound + own + 1e-300) - 1e-9, 0)

    def _distances(self, first: Floats, second: Floats) -> Floats:
        squares = np.zeros((len(first), len(second)))
        for column in np.flatnonzero(self._scales):
            gaps = first[:, [column]] - second[:, column]
            squares += (
                self._scales[column] * (gaps != 0 if self._categorical[column] else gaps)
            ) ** 2
        return np.sqrt(squares)


def setbacks(
    surfaces: Surfaces, goals: Sequence[Goal], bounds: Sequence[ResponseBound]
) -> tuple[Setback, ...]:
    """The suspect results that break a bound, or are worse for a goal than expected."""

    def is_setback(suspect: OutlyingResult) -> bool:
        name, pair = suspect.response, np.array([suspect.value, suspect.expected])
        scores = [
            goal.with_limits(pair).attainment(pair) for goal in goals if goal.response == name
        ]
        return any(own < expected for own, expected in scores) or any(
            not bound.low <= suspect.value <= bound.high
            for bound in bounds
            if bound.response == name
        )

    return tuple(Setback(each, surfaces) for each in _unsettled(surfaces) if is_setback(each))


def _unsettled(surfaces: Surfaces) -> Iterator[OutlyingResult]:
    """Those that were left out, less those that stated limits rule out or a repeat refutes."""
    for suspect in () if surfaces.keeps_outliers else surfaces.suspects:
        fit, point = surfaces.responses[suspect.response], surfaces.coordinates.runs[suspect.run]
        stated = surfaces.trusted.possible.get(suspect.response)
        is_possible = stated is None or stated.low <= suspect.value <= stated.high
        if is_possible and not repeats_of(surfaces.space.factors, fit.points, point).any():
            yield suspect
