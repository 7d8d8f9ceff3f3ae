"""How the mixed models of one output become one answer.

A query is from a known group, from a new one, or later than its series' last row. Each of these
situations has its own weights for the models, and its own size of intervals.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gmbl.committee.blend import Pool
from gmbl.committee.parts import Part, require
from gmbl.data.schema import Schema
from gmbl.engine.predictor import Fits
from gmbl.engine.student import t_multiple
from gmbl.structure.mixed import Forecast, MixedModel

KNOWN, NEW, LATER = range(3)
_MOST_SKEW = 3.0
_t_multiple = lru_cache(64)(t_multiple)


@dataclass(frozen=True)
class Mix(Part):
    """For one situation. An interval reaches `multiple` x Student's t x the blend's deviation."""

    kind = "mix"
    weights: tuple[float, ...]
    pool: Pool = Pool()  # noqa: RUF009
    multiple: float = 1.0
    freedom: float = 30.0

    def blended(self, forecasts: list[Forecast]) -> Forecast:
        """From those of the models that have a weight. Their disagreement adds to the deviation."""
        weights, parts = np.array([each for each in self.weights if each]), np.array(forecasts)
        _, deviation, noise, log_deviation = np.tensordot(weights, parts, 1)
        deviation = np.hypot(deviation, self.pool.deviation(parts[:, 0], weights))
        return Forecast(self.pool.combine(parts[:, 0], weights), deviation, noise, log_deviation)

    def intervals(self, forecast: Forecast, level: float) -> Fits:
        reach = self.multiple * _t_multiple(self.freedom, level)
        mean, deviation, noise, log_deviation = forecast
        unknown = np.sqrt(np.maximum(deviation**2 - noise**2, 0.0))
        skew = np.exp(np.minimum(reach * log_deviation / 2, np.log(_MOST_SKEW)))
        return Fits(mean, reach * deviation, reach * unknown, self.multiple * noise, skew=skew)


@dataclass(frozen=True)
class MixedBlend(Part):
    """For one output. `mixes` are for `KNOWN`, `NEW` and `LATER` queries."""

    kind = "mixed blend"
    models: tuple[MixedModel, ...]
    mixes: tuple[Mix, Mix, Mix]

    def check(self, schema: Schema) -> None:
        super().check(schema)
        for mix in self.mixes:
            require(len(mix.weights) == len(self.models) and min(mix.weights) >= 0, "weights")
            require(abs(sum(mix.weights) - 1) < 1e-4, "weights")
            require(mix.multiple >= 0 and mix.freedom > 0, "multiple")
