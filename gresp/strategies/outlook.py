"""What the surfaces say of any setting, in terms of the goals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gmbl.arrays import Floats
from gresp.strategies.merit import Merit, Values
from gresp.strategies.searcher import Searcher
from gresp.surfaces.fitted import Fitted

_LEADERS = 5
_SAFE_CHANCE = 0.75
_CLOSEST = 0.04
# Broken rules cost far more than any merit, yet leave a best among the settings that break them.
FORBIDDEN = 1e4


@dataclass(frozen=True)
class Outlook:
    """`runs` are the feasible settings nearest to the finished runs. `pending` are under way."""

    fitted: Fitted
    merit: Merit
    searcher: Searcher
    runs: Floats
    pending: Floats

    def points(self, settings: Floats) -> Floats:
        return self.fitted.frame.points(settings)

    def means(self, settings: Floats) -> Values:
        points = self.points(settings)
        return {name: self.fitted.responses[name].mean(points) for name in self.merit.names}

    def predicted(self, settings: Floats) -> Floats:
        return self.merit(self.means(settings))

    def rating(self, settings: Floats) -> Floats:
        """The predicted merit, of settings that will probably work."""
        return self.predicted(settings) - FORBIDDEN * self.risk(settings)

    def interval(self, settings: Floats, deviations: float) -> tuple[Values, Values]:
        points, low, high = self.points(settings), {}, {}
        for name in self.merit.names:
            fit = self.fitted.responses[name]
            mean, deviation = fit.surface.predict(points)
            low[name] = fit.warp.back(mean - deviations * deviation)
            high[name] = fit.warp.back(mean + deviations * deviation)
        return low, high

    def risk(self, settings: Floats) -> Floats:
        """0 where a run will probably work, and rising with the chance that it fails."""
        log_success = self.fitted.log_success(self.points(settings))
        return np.maximum(np.log(_SAFE_CHANCE) - log_success, 0)

    def objections(self, settings: Floats) -> Floats:
        """The cost of proposing a run that may well fail, or that is all but pending already."""
        cost = self.risk(settings)
        if len(self.pending):
            distances = self.fitted.space.distances(settings, self.pending)
            cost = cost + np.maximum(1 - distances / _CLOSEST, 0).sum(axis=1)
        return FORBIDDEN * cost

    @cached_property
    def leaders(self) -> Floats:
        """The few runs that the surfaces rate highest, best first."""
        return self.runs[np.argsort(-self.rating(self.runs), kind="stable")[:_LEADERS]]
