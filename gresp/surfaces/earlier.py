"""Earlier studies, and what each has to say of this one's responses.

An earlier study is fitted alone, with the factors that it varied and on its own scale. Its mean, in
deviations of its results, is a *guide* g(x). This study's response is then

    f(x) = sum over the guides of slope g(x)  +  a surface of its own

where each slope is one more term of the kernel. So the earlier runs are never mixed with this
study's: their units do not matter, and misleading ones cannot spoil its lengths or its noise.

Three fits say whether a guide is alike, unrelated or opposite. Their evidence gives the chance of
each, and the guide counts by its *likeness*, which is P(alike) - P(opposite).

Source: after Kennedy and O'Hagan (2000), Predicting the output from a complex computer code when
fast approximations are available.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.bounds import Bounds
from gresp.space import DesignSpace, Factor
from gresp.surfaces.experiments import Experiments
from gresp.surfaces.observations import Observations
from gresp.surfaces.outliers import screen
from gresp.surfaces.scales import Scaled
from gresp.surfaces.surface import Coordinates

_EVEN_ODDS = 1.0  # The evidence of an effect at which a guide is half believed.
_BEFOREHAND = np.array([0.65, 0.3, 0.05])  # the chances of alike, unrelated and opposite
_LEAST_CREDENCE, _LEAST_LIKENESS = 0.25, 0.05  # to have a say


@dataclass(frozen=True, eq=False)
class EarlierStudy:
    """`space` has those of this study's factors that it varied, and `runs` those of the responses
    that it measured.
    """

    source: str
    space: DesignSpace
    runs: Experiments

    @cached_property
    def guides(self) -> dict[str, "Guide"]:
        return {name: Guide.of(self, name) for name in self.runs.names}


@dataclass(frozen=True, eq=False)
class Guide:
    """`credence` is the chance that the earlier results are more than noise."""

    source: str
    coordinates: Coordinates
    fit: Scaled
    credence: float
    likeness: float = 0.0

    @classmethod
    def of(cls, study: EarlierStudy, response: str) -> "Guide":
        at = Coordinates(study.space, study.runs.settings)
        runs = Observations.of(at.factors, at.runs, study.runs, response)
        fit, _ = screen(runs.only(np.isfinite(runs.values)), study.space.dimension, Bounds())
        credence = (1 + np.tanh((fit.kriging.evidence_of_effect - _EVEN_ODDS) / 2)) / 2
        return cls(study.source, at, fit, float(credence))

    @property
    def shows_effects(self) -> bool:
        return self.credence > _LEAST_CREDENCE

    def __call__(self, factors: Sequence[Factor], points: Floats) -> Floats:
        """likeness g(x), at points of this study's `Coordinates`. A held number is at its value."""
        pairs, kriging = zip(factors, points.T, strict=True), self.fit.kriging
        settings = np.column_stack([x if f.categorical else f.from_unit(x) for f, x in pairs])
        centred = self._mean(factors, settings) - kriging.left_out.mean()
        return self.likeness * centred / kriging.scale

    def results(self, factors: Sequence[Factor], settings: Floats) -> Floats:
        """What the earlier study would have got at these settings, in its own units."""
        return self.fit.transform.inverse(self._mean(factors, settings))

    def _mean(self, factors: Sequence[Factor], settings: Floats) -> Floats:
        ours = {f.name: (f, values) for f, values in zip(factors, settings.T, strict=True)}
        columns = [_as_earlier(f, *ours[f.name]) for f in self.coordinates.space.factors]
        return self.fit.kriging.mean(self.coordinates.points(np.column_stack(columns)))


def with_likeness(guide: Guide, runs: Observations, alone: Scaled) -> Guide:
    """As these runs judge it. `alone` is their fit without any guide."""
    if not guide.shows_effects:
        return guide

    def evidence(likeness: float) -> float:
        guided = replace(runs, guides=(replace(guide, likeness=likeness),))
        return Scaled.on(alone.transform, guided).kriging.evidence

    logs = np.array([evidence(1), alone.kriging.evidence, evidence(-1)])
    chances = np.exp(logs - logs.max()) * _BEFOREHAND * [guide.credence, 1, guide.credence]
    likeness = float(chances[0] - chances[2]) / chances.sum()
    return replace(guide, likeness=likeness if abs(likeness) > _LEAST_LIKENESS else 0.0)


def _as_earlier(earlier: Factor, factor: Factor, values: Floats) -> Floats:
    """Levels go by their names. The index after the last is that of an unknown one, as each of this
    study's blocks is.
    """
    if not factor.categorical:
        return values
    known = {level: index for index, level in enumerate(earlier.known_levels)}
    if factor.block:
        return np.full(len(values), float(len(known)))
    indices = np.array([known.get(level, len(known)) for level in (*factor.known_levels, "")])
    return indices[values.astype(int)].astype(float)
