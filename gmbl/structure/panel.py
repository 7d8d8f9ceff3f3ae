"""The rows sorted by group and time, and cut into windows that are kriged one at a time.

A group of few rows is one window. A long series has windows that overlap by half: each answers
for its later half, and knows the earlier half as its past. So time and memory follow the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.committee.columns import Encoder
from gmbl.committee.committee import Committee
from gmbl.committee.parts import Part, require
from gmbl.data.copies import copy_groups
from gmbl.data.schema import Schema
from gmbl.data.text import listed
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.structure.terms import TIME
from gmbl.structure.timeline import Timeline

WINDOW = 256
_POOLED_ROWS, _POOLED_WINDOWS = 6_000, 600
_ORDERED_BLOCKS = 24


@dataclass(frozen=True)
class Layout(Part):
    """The `group` inputs tell groups or series apart. Series have a `timeline`, and a `horizon`:
    the periods ahead for which forecasts were tried."""

    kind = "layout"
    group: tuple[int, ...] = ()
    timeline: Timeline | None = None
    horizon: int = 0
    seasons: tuple[float, ...] = ()  # in periods

    @property
    def inputs(self) -> tuple[int, ...]:
        return self.group + (self.timeline.inputs if self.timeline else ())

    def times(self, x: Floats) -> Floats:
        return self.timeline.periods(x) if self.timeline else np.zeros(len(x))

    def groups(self, x: Floats) -> Ints:
        """From 0, in the order of their values. A row with no group is one of its own."""
        codes = np.zeros(len(x), np.int64)
        for index in self.group:
            own = np.unique(x[:, index], return_inverse=True, equal_nan=False)[1]
            codes = np.unique(codes * len(x) + own, return_inverse=True)[1]
        return codes

    def describe(self, schema: Schema) -> str:
        group = listed([schema.inputs[index].name for index in self.group])
        if not self.timeline:
            return f"The rows come in groups by {group}"
        time = listed([schema.inputs[index].name for index in self.timeline.inputs])
        series = f"series in {time}, one for each {group}" if group else f"a series in {time}"
        return f"The rows are {series}"

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(all(0 <= index < len(schema.inputs) for index in self.group), "group")
        require(self.horizon > 0 if self.timeline else self.group, "horizon")


def scattered(values: Floats | Ints) -> Floats:
    """From 0 to 1, in an order that has nothing to do with theirs."""
    return np.unique(values, return_inverse=True)[1].astype(np.float64) * 0.6180339887498949 % 1


def blocks_of_time(times: Floats, count: int) -> Ints:
    """Of about as many rows each, numbered in time order. Equal times share a block."""
    return np.sort(times).searchsorted(times) * count // len(times)


class Panel:
    """`x` has the inputs with their gaps filled, and then the time. Rows that do not `count` are
    in windows too, so that they can be predicted.

    With `drops_copies`, a row counts once however often it was pasted.
    """

    def __init__(
        self,
        memory: Rows,
        layout: Layout,
        committee: Committee,
        used: list[int],
        drops_copies: bool,
        ignored: Ints,
    ) -> None:
        self.memory, self.layout, self.committee = memory, layout, committee
        self.encoder = Encoder(memory.x, memory.inputs, used, ())
        times, self.groups = layout.times(memory.x), layout.groups(memory.x)
        self.counts = ~np.isnan(times)
        self.ignored, self.counts[ignored] = ignored, False
        self.latest = float(times[self.counts].max()) if self.counts.any() else 0.0
        self.earliest = float(np.fmin.reduce(times, initial=self.latest))
        self.x = self.columns(memory.x, np.nan_to_num(times, nan=self.latest))
        self._copies = np.arange(len(memory))
        if drops_copies:
            self._copies = copy_groups([*memory.x.T, *memory.y.T])
            self.counts &= np.diff(np.maximum.accumulate(self._copies), prepend=-1) > 0
        self.order = np.lexsort(
            (scattered(np.nansum(memory.x, axis=1) + memory.y[:, 0]), self.x[:, TIME], self.groups)
        )
        self._cut()
        self._offsets = np.full(memory.y.shape, np.nan)
        self._has_offset = np.zeros(len(memory), bool)

    def _cut(self) -> None:
        """Windows are ranges of `order`. Those of a group follow each other, the latest last."""
        sizes, stride = np.bincount(self.groups), WINDOW // 2
        ends, counts = sizes.cumsum(), np.maximum(-(-sizes // stride) - 1, 1)
        self._last = counts.cumsum() - 1
        group = np.repeat(np.arange(len(sizes)), counts)
        self._age = self._last[group] - np.arange(len(group))
        # They are counted from a group's first row, so that a later row changes only the last.
        self._starts = (ends - sizes)[group] + stride * (counts[group] - 1 - self._age)
        self._stops = np.minimum(self._starts + WINDOW, ends[group])
        self._owned = np.append(0, self._stops[:-1])
        self.window_of = np.empty(len(self.order), np.int64)
        self.window_of[self.order] = np.repeat(np.arange(len(group)), self._stops - self._owned)
        self._first = self._last - counts + 1
        self._ends = self.x[self.order[self._stops - 1], TIME]
        self._by_key = {
            key: at for at, key in enumerate(self._keys(self.memory.x[self.order[ends - 1]]))
        }

    def _keys(self, x: Floats) -> list[tuple[float, ...]]:
        return list(map(tuple, x[:, list(self.layout.group)].tolist()))

    def columns(self, x: Floats, times: Floats) -> Floats:
        return np.column_stack([self.encoder.filled(x), times])

    def rows(self, window: int) -> Ints:
        return self.order[self._starts[window] : self._stops[window]]

    def past(self, window: int) -> int:
        """How many of its first rows belong to the window before."""
        return int(self._owned[window] - self._starts[window])

    def find(self, queries: Floats) -> Ints:
        """Each query's group; -1 for a new one, or for none."""
        return np.array([self._by_key.get(key, -1) for key in self._keys(queries)], np.int64)

    def locate(self, groups: Ints, times: Floats) -> tuple[Ints, Bools]:
        """Each query's window or -1, and whether it is later than its series' last row."""
        windows, last = self._first[groups], self._last[groups]
        for group in np.unique(groups[windows < last]).tolist():
            earlier = self._ends[self._first[group] : self._last[group]]
            windows[groups == group] += earlier.searchsorted(times[groups == group])
        return np.where(groups < 0, -1, windows), (times > self._ends[last]) & (groups >= 0)

    @cached_property
    def pooled(self) -> Ints:
        """The windows from which all groups learn: all, or else the latest of some groups."""
        groups = self.groups[self.order[self._starts]]
        windows = np.lexsort((scattered(groups), self._age))[:_POOLED_WINDOWS]
        return np.sort(windows[(self._stops - self._owned)[windows].cumsum() <= _POOLED_ROWS])

    def tiles(self) -> Iterator[Ints]:
        """The rows that the pooled windows answer for, in pieces that do not overlap."""
        rows = self.order[np.isin(self.window_of[self.order], self.pooled)]
        for own in np.split(rows, np.flatnonzero(np.diff(self.groups[rows])) + 1):
            yield from np.split(own, np.arange(len(own) - WINDOW, 0, -WINDOW)[::-1])

    @cached_property
    def pooled_rows(self) -> Ints:
        return np.flatnonzero(np.isin(self.window_of, self.pooled) & self.counts)

    @cached_property
    def alone(self) -> Exclusion:
        """A row is left out with its copies. The labels do not depend on the rows' order."""
        ranks = np.argsort(self.order)
        return Exclusion(ranks[np.unique(self._copies, return_index=True)[1]][self._copies])

    def offsets(self, rows: Ints) -> Floats:
        """The committee's predictions, each without its own row, as a query's is."""
        if len(needed := np.unique(rows[~self._has_offset[rows]])):
            self.set_offsets(needed, self.committee.leave_out(self.memory, needed, self.alone))
        return self._offsets[rows]

    def set_offsets(self, rows: Ints, offsets: Floats) -> None:
        self._offsets[rows] = offsets
        self._has_offset[rows] = True

    def forecast_offsets(self, rows: Ints) -> Floats:
        """The committee's predictions from earlier blocks of time, where there are any."""
        order = np.lexsort((np.argsort(self.order), self.x[:, TIME]))
        earlier = Exclusion(blocks_of_time(self.x[order, TIME], _ORDERED_BLOCKS), ordered=True)
        needed, places = np.unique(np.argsort(order)[rows], return_inverse=True)
        fitted = self.committee.leave_out(self.memory.take(order), needed, earlier)[places]
        first = np.isnan(fitted).any(axis=1)
        fitted[first] = self.offsets(rows[first])
        return fitted
