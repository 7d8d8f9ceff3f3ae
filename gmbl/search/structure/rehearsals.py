"""Stored rows as stand-ins for each kind of query: one row left out of its group, a whole group
left out, and forecasts from earlier origins."""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.engine.exclusion import Exclusion
from gmbl.inspection.crossval import mean_left_out
from gmbl.structure.blend import KNOWN, LATER, NEW, MixedBlend
from gmbl.structure.fitted import Ask, among_others, as_strangers, from_origins
from gmbl.structure.panel import Panel, scattered
from gmbl.structure.terms import TIME

_MOST_ROWS, _ORIGINS, _MOST_ORIGINS = 4_000, 20, 100
_FIRST_ORIGIN = 0.45  # of the periods
_LEVEL_ROWS = 12


class Rehearsed(NamedTuple):
    """Rows, their predictions, and the guesses that those must beat."""

    rows: Ints
    fitted: Floats
    baseline: Floats
    last_value: Floats | None = None


class Leads(NamedTuple):
    """What only forecasts have."""

    periods: Floats
    last_value: Floats
    growth: Floats  # of the series' level, from the origin until today
    is_roomy: Bools  # the whole horizon follows the origin


class Rehearsal(NamedTuple):
    """A row may be forecast from several origins."""

    situation: int
    rows: Ints
    ask: Ask
    y: Floats
    baseline: Floats  # the mean of the rows that it knows
    cases: float  # how many independent errors they are worth
    leads: Leads | None = None

    def result(
        self, fitted: Floats, blends: tuple[MixedBlend, ...], widths: list[int]
    ) -> Rehearsed:
        """Forecasts stand for those from today: all leads count alike, and errors grow with the
        series as far as the models are on logs."""
        if not (leads := self.leads):
            return Rehearsed(self.rows, fitted, self.baseline)
        on_logs = [np.dot(b.mixes[LATER].weights, [bool(m.log) for m in b.models]) for b in blends]
        factors = leads.growth ** np.repeat(on_logs, widths)
        guesses = (
            self.y + factors * (each - self.y) for each in (fitted, self.baseline, leads.last_value)
        )
        return Rehearsed(self.rows[leads.is_roomy], *(each[leads.is_roomy] for each in guesses))


class Rehearsals:
    """`flattery` is how much better the committee does on the rows that tuned it than it would on
    queries; None if no model asks it."""

    def __init__(self, panel: Panel, flattery: Floats | None) -> None:
        self._panel, self._flattery = panel, flattery

    def known(self) -> Rehearsal | None:
        panel, rows = self._panel, self._panel.pooled_rows
        rows = _some(rows[np.bincount(panel.groups, panel.counts)[panel.groups[rows]] > 1])
        if not len(rows):
            return None
        offsets = None if self._flattery is None else panel.offsets(rows)
        ask = among_others(rows, panel.alone.labels(np.arange(len(panel.x))), offsets)
        return self._left_out(KNOWN, rows, ask, panel.alone, len(rows))

    def new(self) -> Rehearsal | None:
        panel, rows = self._panel, _some(self._panel.pooled_rows)
        if (groups := len(np.unique(panel.groups[rows]))) < 2:
            return None
        rule, offsets = Exclusion(panel.groups), None
        if self._flattery is not None:
            offsets = panel.committee.leave_out(panel.memory, rows, rule) + self._flattery[rows]
        return self._left_out(NEW, rows, as_strangers(panel, rows, offsets), rule, groups - 1)

    def _left_out(
        self, situation: int, rows: Ints, ask: Ask, rule: Exclusion, cases: int
    ) -> Rehearsal:
        memory = self._panel.memory
        baseline = mean_left_out(memory, rows, rule, np.flatnonzero(~self._panel.counts))
        return Rehearsal(situation, rows, ask, memory.y[rows], baseline, cases)

    def later(self, horizon: int) -> Rehearsal | None:
        """The memory must be in time order."""
        panel, counted = self._panel, np.flatnonzero(self._panel.counts)
        if not panel.layout.timeline:
            return None
        past = _Past(panel.x[counted, TIME], panel.groups[counted], panel.memory.y[counted])
        origins, roomy = _origins(np.unique(panel.x[panel.pooled_rows, TIME]), horizon)
        starts = past.times.searchsorted(origins, "right")
        stops = np.maximum(past.times.searchsorted(origins + horizon + 0.5), starts + 1)
        places = [
            np.arange(len(counted))[start:stop] for start, stop in zip(starts, stops, strict=True)
        ]
        asked, known = np.concatenate(places), np.repeat(starts, list(map(len, places)))
        is_tried = np.isin(counted[asked], panel.pooled_rows) & (past.latest(asked, known) >= 0)
        if not len(tried := _some(np.flatnonzero(is_tried))):
            return None
        asked, known = asked[tried], known[tried]
        rows, origins = counted[asked], past.times[known - 1]
        offsets = None
        if self._flattery is not None:
            offsets = panel.forecast_offsets(rows) + self._flattery[rows]
        then, today = past.level(asked, known), past.level(asked, 0 * known + len(counted))
        leads = Leads(
            np.maximum(past.times[asked] - origins, 1.0),
            past.last_value(asked, known),
            np.divide(today, then, out=np.ones(then.shape), where=(then > 0) & (today > 0)),
            origins <= max(roomy, origins.min()),
        )
        # The mean lead is half the horizon. Series move together, so they count as their root.
        cases = (2 * np.ptp(origins) / horizon + 1) * len(np.unique(panel.groups[rows])) ** 0.5
        ask = from_origins(panel, rows, origins, offsets)
        return Rehearsal(LATER, rows, ask, panel.memory.y[rows], past.mean(known), cases, leads)


def _some(rows: Ints) -> Ints:
    return rows[np.sort(np.argsort(scattered(np.arange(len(rows))))[:_MOST_ROWS])]


def _origins(periods: Floats, horizon: int) -> tuple[Floats, float]:
    """Spread over the later periods; and the last time that has the whole horizon after it."""
    roomy = max(int(periods.searchsorted(periods[-1] - horizon + 0.5)) - 1, 0)
    first, last = min(int(_FIRST_ORIGIN * len(periods)), roomy * 2 // 3), max(len(periods) - 2, 0)
    count = int(np.clip((periods[last] - periods[first]) / horizon, _ORIGINS, _MOST_ORIGINS))
    return periods[np.unique(np.linspace(first, last, count).round().astype(int))], periods[roomy]


class _Past:
    """Rows in time order. Each that is `asked` about has so many of the first rows as `known`."""

    def __init__(self, times: Floats, groups: Ints, y: Floats) -> None:
        self.times, self._groups, self._y = times, groups, y
        self._by_series = np.argsort(groups, kind="stable")
        self._keys = groups[self._by_series] * len(y) + self._by_series

    def latest(self, asked: Ints, known: Ints) -> Ints:
        """The place, in the order of the series, of the last known row of its own; or -1."""
        starts = self._groups[asked] * len(self._y)
        places = self._keys.searchsorted(starts + known) - 1
        return np.where(places >= self._keys.searchsorted(starts), places, -1)

    def last_value(self, asked: Ints, known: Ints) -> Floats:
        return self._y[self._by_series[self.latest(asked, known)]]

    def level(self, asked: Ints, known: Ints) -> Floats:
        """The mean of its series' last few known rows."""
        stops = self.latest(asked, known) + 1
        first = self._keys.searchsorted(self._groups[asked] * len(self._y))
        return _means(self._y[self._by_series], np.maximum(stops - _LEVEL_ROWS, first), stops)

    def mean(self, known: Ints) -> Floats:
        return _means(self._y, 0 * known, known)


def _means(y: Floats, starts: Ints, stops: Ints) -> Floats:
    sums, counts = (np.pad(np.nancumsum(each, 0), ((1, 0), (0, 0))) for each in (y, ~np.isnan(y)))
    return (sums[stops] - sums[starts]) / np.maximum(counts[stops] - counts[starts], 1)
