"""What the surfaces say of any setting, in terms of the goals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gmbl.arrays import Floats
from gresp.strategies.merit import Merit, Values
from gresp.strategies.searcher import Searcher
from gresp.surfaces.fitted import Fitted

_LEADERS = 5
_CHANCE_TO_TRY, _CHANCE_TO_RECOMMEND = 0.75, 0.9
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

    def risk(self, settings: Floats, chance: float = _CHANCE_TO_RECOMMEND) -> Floats:
        """0 where a run has this chance to work, and rising as the chance falls."""
        return np.maximum(self._least(chance) - self.fitted.log_success(self.points(settings)), 0)

    def _least(self, chance: float) -> float:
        """A process that fails at random is unsafe everywhere, so it is allowed twice that risk."""
        return min(np.log(chance), 2 * self.fitted.log_success_where_safe)

    def borders_on_failure(self, best: Floats) -> bool:
        """Whether it was the risk that stopped a search of `rating` at this one setting.

        Just where failures begin is unknown, so only a run that has worked can then be recommended.
        """
        log_success = self.fitted.log_success(self.points(best))[0]
        return bool(log_success < 0.9 * self._least(_CHANCE_TO_RECOMMEND))

    def objections(self, settings: Floats) -> Floats:
        """The cost of proposing a run that may well fail, or that is all but pending already."""
        cost = self.risk(settings, _CHANCE_TO_TRY)
        if len(self.pending):
            distances = self.fitted.space.distances(settings, self.pending)
            cost = cost + np.maximum(1 - distances / _CLOSEST, 0).sum(axis=1)
        return FORBIDDEN * cost

    @cached_property
    def leaders(self) -> Floats:
        """The few runs that the surfaces rate highest, best first."""
        return self.runs[np.argsort(-self.predicted(self.runs), kind="stable")[:_LEADERS]]
