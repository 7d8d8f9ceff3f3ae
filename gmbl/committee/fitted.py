"""A committee's members at work on one memory: what is worked out from the rows, and kept."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Growing
from gmbl.committee.blend import Blend
from gmbl.committee.columns import Derived, Encoder, widened_schema
from gmbl.committee.fits.local import FittedLocal, LocalFit
from gmbl.committee.member import FittedMember, Queries
from gmbl.committee.outliers import WildRow, wild_among
from gmbl.engine.rows import Rows

_WEIGHTLESS = 1e-12
_AVERAGED_DRAWS, _SPREAD_DRAWS = 16, 8
_STEP_ROWS, _LEAST_STEP, _MOST_STEP = 24, 0.001, 0.04  # steps are shares of an input's range
_UNKNOWN_GAIN = 0.5  # how much of the rows' noise reaches a mean, if no member can tell


class _FittedBlend(NamedTuple):
    blend: Blend
    columns: slice
    members: list[FittedMember]


class FittedCommittee:
    """Queries here are of columns, unless a method says that they are of inputs."""

    def __init__(
        self,
        memory: Rows,
        blends: Sequence[Blend],
        derived: tuple[Derived, ...],
        used: Sequence[bool],
        wild_rows: Sequence[WildRow],
        drops_codes: bool,
    ) -> None:
        self.memory, self._used = memory, np.array(used, dtype=bool)
        self._wild_rows, self._drops_codes = wild_rows, drops_codes
        self._schema = schema = widened_schema(memory.schema, derived)
        self.encoder = Encoder(memory.x, memory.inputs, np.flatnonzero(used).tolist(), derived)
        self._blends = [
            _FittedBlend(
                b,
                schema.columns_of(b.outputs),
                [FittedMember(m, schema.of_outputs(b.outputs)) for m in b.members],
            )
            for b in blends
        ]
        self._usual_weight = memory.median_weight()
        self._averages: dict[LocalFit, FittedLocal] = {}
        self._lock = threading.Lock()
        self.x, self.wild = memory.x[:0], np.empty(0, np.int64)
        self.extent = np.outer([np.inf, -np.inf], np.ones(memory.y.shape[1]))  # of the outputs

    def catch_up(self) -> None:
        """Take in the rows that were added to the memory."""
        memory, old = self.memory, len(self.x)
        if old == len(memory):
            return
        x, y = memory.x[old:], memory.y[old:]
        weight = np.ones(len(x))
        if memory.weight is not None:
            weight = memory.weight[old:] / self._usual_weight
        if (wild := wild_among(x, y, memory.y, self._wild_rows, self._drops_codes)).any():
            y = np.where(wild[:, None], self._stores[1].array[0] if old else y[wild.argmin()], y)
            weight[wild] = _WEIGHTLESS
            self.wild = np.append(self.wild, old + np.flatnonzero(wild))
        self.extent = np.array(
            [np.minimum(self.extent[0], y.min(0)), np.maximum(self.extent[1], y.max(0))]
        )
        new = self.encoder.encode(x), y, weight
        if not old:
            self._stores: list[Growing] = [Growing(part) for part in new]
        self.x, y, self.weight = (
            store.append(part) if old else part
            for store, part in zip(self._stores, new, strict=True)
        )
        for _, columns, members in self._blends:
            for member in members:
                member.extend(self.x, y[:, columns], self.weight)

    @cached_property
    def leader(self) -> FittedLocal | None:
        """The local fit whose distance says which rows are a query's neighbors."""
        members = [member for blend in self._blends for member in blend.members]
        local = [member.fitted for member in members if isinstance(member.fitted, FittedLocal)]

        def share(fitted: FittedLocal) -> float:
            return sum(each.member.weight for each in members if each.member.fit == fitted.fit)

        return max(local, key=share, default=None)

    def average(self, fit: LocalFit) -> FittedLocal:
        with self._lock:
            average = self._averages.setdefault(fit, fit.on(self._schema))
            if average.space.size < len(self.x):
                weight = np.where(self.weight > _WEIGHTLESS, 1.0, _WEIGHTLESS)
                average.extend(self.x, self.x[:, :0], weight)
        return average

    def means(self, queries: Queries, share: float = 1.0) -> Floats:
        """A rough answer asks only the leading members, which make up that `share` of a blend."""
        means = np.empty((len(queries.x), self.memory.y.shape[1]))
        for blend, columns, members in self._blends:
            weights = blend.weights
            if share < 1:
                weights = weights[: np.searchsorted(weights.cumsum(), share) + 1]
                weights = weights / weights.sum()
            votes = np.array([member.predict(queries) for member in members[: len(weights)]])
            means[:, columns] = blend.pool.combine(votes, weights)
        return means

    def details(self, queries: Queries) -> tuple[Floats, Floats, Floats]:
        """Means, the deviation that unit noise in the rows gives them, and that of the members."""
        means, gain, ensemble = np.empty((3, len(queries.x), self.memory.y.shape[1]))
        for blend, columns, members in self._blends:
            votes, probed = zip(
                *(member.predict_and_probe(queries) for member in members), strict=True
            )
            means[:, columns] = blend.pool.combine(np.array(votes), blend.weights)
            ensemble[:, columns] = blend.pool.deviation(np.array(votes), blend.weights)
            gain[:, columns] = np.nan_to_num(_gain(probed, blend.weights), nan=_UNKNOWN_GAIN)
        return means, gain, ensemble

    def average_over_gaps(self, queries: Queries, means: Floats) -> None:
        """For queries of inputs: replace the means of those with a gap that is new to members."""
        if (rows := self.encoder.has_gaps(queries.x, unflagged=True)).any():
            draws = self.encoder.draws(queries.x[rows], _AVERAGED_DRAWS, unflagged=True)
            means[rows] = self._at_draws(draws, queries.compiled, 1.0).mean(axis=0)

    def hidden_by_gaps(self, queries: Queries) -> Floats:
        """For queries of inputs: the deviation of predictions over plausible values of the gaps."""
        hidden = np.zeros((len(queries.x), self.memory.y.shape[1]))
        if (rows := self.encoder.has_gaps(queries.x)).any():
            draws = self.encoder.draws(queries.x[rows], _SPREAD_DRAWS)
            drawn = self._at_draws(draws, queries.compiled, 0.5)
            hidden[rows] = np.hypot.reduce(drawn - drawn.mean(axis=0)) / len(drawn) ** 0.5
        return hidden

    def _at_draws(self, draws: Floats, compiled: bool, share: float) -> Floats:
        means = self.means(Queries(np.concatenate(draws), compiled=compiled), share)
        return means.reshape(*draws.shape[:2], -1)

    def slopes(self, queries: Queries, with_gain: bool) -> tuple[Floats, Floats]:
        """For queries of inputs, by central differences: (queries, inputs, columns) of slopes, and
        of their deviation if the rows' noise were 1."""
        memory, filled = self.memory, self.encoder.filled(queries.x)
        slope, gain = np.zeros((2, *filled.shape, memory.y.shape[1]))
        steps = self._steps(queries._replace(x=self.encoder.encode(queries.x, filled)))
        varies = self._used & ~memory.categorical & (memory.per_unit > 0)
        for index in np.flatnonzero(varies).tolist():

            def across(least: float, index: int = index) -> tuple[Queries, Floats]:
                ends = np.array([filled, filled])
                step = np.maximum(steps[:, index], least) / memory.per_unit[index]
                ends[:, :, index] += np.outer([-1, 1], step)
                run = (ends[1, :, index] - ends[0, :, index])[:, None]
                run[run == 0] = np.nan  # the step is lost in rounding
                x = np.concatenate([self.encoder.encode(queries.x, end) for end in ends])
                return queries._replace(x=x), run

            run = across(0.0)[1]
            for blend, columns, members in self._blends:
                before, after, probed = [], [], []
                for member in members:
                    both, own_run = across(member.member.fit.least_step)
                    votes, probes = (
                        member.predict_and_probe(both)
                        if with_gain
                        else (member.predict(both), None)
                    )
                    low, high = np.split(votes, 2)
                    inward = (high - low) * (1 - run / own_run) / 2
                    before.append(low + inward)
                    after.append(high - inward)
                    probed.append(
                        None if probes is None else np.subtract(*np.split(probes, 2)) / own_run
                    )
                low, high = (
                    blend.pool.combine(np.array(v), blend.weights) for v in (before, after)
                )
                slope[:, index, columns] = (high - low) / run
                gain[:, index, columns] = _gain(probed, blend.weights)
        return slope, gain

    def _steps(self, queries: Queries) -> Floats:
        """As far as the nearest rows lie: on a finer scale a local fit shows only their noise."""
        inputs = len(self.memory.inputs)
        if not self.leader:
            return np.full((len(queries.x), inputs), _LEAST_STEP)
        space = self.leader.space
        located = space.locate(queries)
        near = space.nearest(located, queries, _STEP_ROWS)
        taper = space.neighborhood(located, near)[2][:, :, None]
        offsets = (self.x[near] - queries.x[:, None])[:, :, :inputs] * self.memory.per_unit
        radius = np.sqrt((taper * offsets**2).sum(axis=1) / taper.sum(axis=1))
        return np.where(radius > 0, np.clip(radius, _LEAST_STEP, _MOST_STEP), _MOST_STEP)


def _gain(probed: Sequence[Floats | None], weights: Floats) -> Floats:
    """(queries, 1), from those members that can tell; NaN if none can."""
    known = [index for index, each in enumerate(probed) if each is not None]
    if not known:
        return np.array(np.nan)
    blended = np.average([probed[index] for index in known], 0, weights[known] + 1e-30)
    return np.sqrt((blended**2).mean(axis=1, keepdims=True))
