"""A blend whose members are fitted to rows."""

from collections.abc import Sequence

import numpy as np

from gmbl.arrays import Floats
from gmbl.committee.blend import Blend
from gmbl.committee.member import FittedMember, Queries
from gmbl.data.schema import Schema

_UNKNOWN_GAIN = 0.5  # how much of the rows' noise reaches a mean, if no member can tell


class FittedBlend:
    """Its queries are of columns."""

    def __init__(self, blend: Blend, schema: Schema) -> None:
        self.blend, self.weights, self.columns = (
            blend,
            blend.weights,
            schema.columns_of(blend.outputs),
        )
        self.members = [FittedMember(m, schema.of_outputs(blend.outputs)) for m in blend.members]

    def extend(self, x: Floats, y: Floats, weight: Floats, compiled: bool) -> None:
        for member in self.members:
            member.extend(x, y[:, self.columns], weight, compiled)
        self._low, self._high = np.swapaxes([member.limits for member in self.members], 0, 1)

    def means(self, queries: Queries, share: float = 1.0) -> Floats:
        """A rough answer asks only the leading members, which make up that `share` of it."""
        weights = self.weights
        if share < 1:
            weights = weights[: np.searchsorted(weights.cumsum(), share) + 1]
            weights = weights / weights.sum()
        votes = np.array([member.predict(queries) for member in self.members[: len(weights)]])
        return self.blend.pool.combine(votes, weights)

    def means_inside(self, queries: Queries) -> Floats:
        """The same, for queries within the inputs' ranges."""
        votes = np.array([member.vote(queries) for member in self.members])
        votes = np.minimum(np.maximum(votes, self._low), self._high)
        return self.blend.pool.combine(votes, self.weights)

    def details(self, queries: Queries, with_gain: bool) -> tuple[Floats, Floats, Floats]:
        """Means, the deviation that unit noise in the rows gives them, and that of the members."""
        votes, probed = zip(
            *(each.probed(queries, with_gain) for each in self.members), strict=True
        )
        pool, gain = self.blend.pool, noise_gain(probed, self.weights)
        return (
            pool.combine(np.array(votes), self.weights),
            np.nan_to_num(gain, nan=_UNKNOWN_GAIN),
            pool.deviation(np.array(votes), self.weights),
        )


def noise_gain(probed: Sequence[Floats | None], weights: Floats) -> Floats:
    """(queries, 1), from those members that can tell; NaN if none can."""
    known = [index for index, each in enumerate(probed) if each is not None]
    if not known:
        return np.array(np.nan)
    blended = np.average([probed[index] for index in known], 0, weights[known] + 1e-30)
    return np.sqrt((blended**2).mean(axis=1, keepdims=True))
