"""Noticing series, from the values alone and in any order of the rows.

A candidate for the time must hold each period once, in all rows or within each series. It is
accepted if the residuals of a regression on the other inputs follow it.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gmbl.arrays import Floats, Ints
from gmbl.search.structure.evidence import LOOKED_AT, Evidence, means_by
from gmbl.search.structure.timelines import TimeCandidate, time_candidates
from gmbl.structure.panel import Layout, scattered

_FEWEST_PERIODS, _FEWEST_STEPS = 4, 30  # of a calendar, and of a plain number
_HORIZONS = 4  # in the span of a series
_ONCE_EACH, _MOST_CELLS = 0.97, 4  # per row
_MOST_LABELS = 8  # that are tried together
_ALIKE, _CLEARLY_ALIKE, _NO_NOISE = 0.15, 0.3, 0.7  # correlations of neighbors in time
_STANDARD_ERRORS = 3.0
_SMOOTHING, _LONGEST_SEASON, _STRETCH = 25, 60, 50  # periods


def find_series(
    evidence: Evidence,
    time: list[int] | None = None,
    group: tuple[int, ...] | None = None,
    in_order: bool = False,
) -> Layout | None:
    """`time` and `group` are the inputs that the user named. If the rows are said to be
    `in_order`, a calendar needs no evidence."""
    x, among = evidence.x, time or [i for i in evidence.usable if i not in (group or ())]
    for candidate in time_candidates(x, evidence.memory.inputs, among):
        timeline, times = candidate.timeline, candidate.timeline.periods(x)
        periods = np.unique(times[~np.isnan(times)])
        if time:
            is_possible = len(timeline.inputs) == len(time) and len(periods) >= _FEWEST_PERIODS
        else:
            is_possible = _could_be_time(candidate, times, periods)
        if not is_possible:
            continue
        own = group or _series_inputs(evidence, timeline.inputs, times)
        horizon = max(round(np.ptp(periods) + 1) // _HORIZONS, 1)
        layout = Layout(own or (), timeline, horizon, candidate.seasons)
        if not (time or _is_laid_out(candidate, own, len(periods), layout.groups(x).max() + 1)):
            continue
        residuals = _Residuals.of(evidence, layout, splines=not candidate.is_calendar)
        if not (candidate.is_calendar or layout.seasons):
            layout = replace(layout, seasons=residuals.season())
        if not candidate.is_calendar:
            follows = residuals.wander(layout.seasons)
        elif own is None:
            follows = in_order or residuals.are_alike(layout.seasons, _CLEARLY_ALIKE)
        else:
            follows = in_order or residuals.are_alike(layout.seasons, _ALIKE) or residuals.shift()
        if time or follows:
            return layout
    return None


def _could_be_time(candidate: TimeCandidate, times: Floats, periods: Floats) -> bool:
    """Numbers must also step evenly, or run one way down the file."""
    fewest = _FEWEST_PERIODS if candidate.is_calendar else _FEWEST_STEPS
    if np.isnan(times).mean() > 0.1 or len(periods) < fewest:
        return False
    steps = np.diff(times)
    is_sorted = (steps >= 0).all() or (steps <= 0).all()
    return bool(candidate.is_date or is_sorted or (abs(np.diff(periods) - 1) < 0.05).mean() > 0.6)


def _is_laid_out(
    candidate: TimeCandidate, own: tuple[int, ...] | None, periods: int, series: int
) -> bool:
    """Only a date may have many rows. Many short series in a plain number are repeated measures."""
    if own is None:
        return candidate.is_date
    return (series > 1 or not candidate.needs_series) and (
        candidate.is_calendar or periods > series
    )


def _series_inputs(
    evidence: Evidence, time: tuple[int, ...], times: Floats
) -> tuple[int, ...] | None:
    """The fewest inputs and levels under which no time repeats; None if there are no such."""
    steps = np.unique(times, return_inverse=True)[1]
    periods, rows = int(steps.max()) + 1, len(steps)
    if periods >= _ONCE_EACH * rows:
        return ()
    # With far more cells than rows, rows would differ by chance.
    most = min(rows / _FEWEST_PERIODS, _MOST_CELLS * rows / periods)
    if np.bincount(steps).max() > most + (1 - _ONCE_EACH) * rows:
        return None
    counts = {i: codes.max() + 1.0 for i, codes in evidence.labels.items() if i not in time}
    labels = sorted((i for i in counts if counts[i] <= most), key=counts.__getitem__)
    for size in (1, 2, 3):
        for inputs in combinations(labels if size == 1 else labels[:_MOST_LABELS], size):
            if periods * np.prod([counts[i] for i in inputs]) < _ONCE_EACH * rows:
                continue
            groups = Layout(inputs).groups(evidence.x)
            if (
                groups.max() < most
                and len(np.unique(groups * periods + steps)) >= _ONCE_EACH * rows
            ):
                return inputs
    return None


def follow_the_file(evidence: Evidence) -> bool:
    """Whether neighbors in the file are alike as in a series, though no column tells the time.

    They are also alike if the file is sorted by its output, or if they share most of their inputs.
    """
    rows = np.arange(len(evidence.x))[-LOOKED_AT:]
    y, x = evidence.memory.y[rows], evidence.x[rows][:, evidence.inputs]
    steps, times = np.diff(y, axis=0), rows.astype(float)
    if len(rows) < 2 * _FEWEST_STEPS or min((steps > 0).mean(), (steps < 0).mean()) < 0.2:
        return False
    by_chance = x == x[np.argsort(scattered(rows))]
    if x.size and (x[1:] == x[:-1]).mean() > by_chance.mean() + 0.15:
        return False
    if not _Residuals(evidence.targets[rows], 0 * rows, times).wander(()):
        return False
    residuals = _Residuals(evidence.residuals(rows, evidence.inputs, True), 0 * rows, times)
    return residuals.are_alike((), 0.5) and residuals.wander(())


class _Residuals:
    """In the order of series and time, each series about its own mean and of unit size."""

    def __init__(self, residuals: Floats, groups: Ints, times: Floats) -> None:
        centred = residuals - means_by(groups, residuals)[groups]
        sizes = np.sqrt(means_by(groups, centred**2).sum(axis=1, keepdims=True))
        self._values, self._groups, self._times = centred / (sizes[groups] + 1e-9), groups, times
        self._have_levels = bool((centred**2).sum() < 0.5 * (residuals**2).sum())

    @classmethod
    def of(cls, evidence: Evidence, layout: Layout, splines: bool) -> "_Residuals":
        """Of many rows, those of the latest stretches of time."""
        times, groups = layout.times(evidence.x), layout.groups(evidence.x)
        rows = np.flatnonzero(~np.isnan(times))
        age = (times[rows].max() - times[rows]) // _STRETCH
        rows = rows[np.lexsort((scattered(groups)[rows], age))[:LOOKED_AT]]
        rows = rows[np.lexsort((scattered(evidence.memory.y[rows, 0]), times[rows], groups[rows]))]
        others = [index for index in evidence.inputs if index not in layout.inputs]
        residuals = evidence.residuals(rows, others, splines)
        return cls(residuals, np.unique(groups[rows], return_inverse=True)[1], times[rows])

    def _correlation(self, values: Floats, lag: float) -> tuple[float, float]:
        """Between rows of one series, and its standard error if they have nothing in common."""
        groups, times = self._groups, self._times
        if lag == 1:  # the row before, after whatever gap
            earlier = np.maximum(np.arange(len(times)) - 1, 0)
            pairs = times > times[earlier]
        else:
            places = groups * (np.ptp(times) + 2 * lag) + times - times.min()
            earlier = places.searchsorted(places - lag - 0.5)
            pairs = abs(times - times[earlier] - lag) <= 0.5
        pairs &= groups == groups[earlier]
        before, after = values[earlier[pairs]], values[pairs]
        size = np.sqrt((before**2).sum() * (after**2).sum()) + 1e-300
        return float((before * after).sum() / size), max(int(pairs.sum()), 1) ** -0.5

    def are_alike(self, seasons: tuple[float, ...], least: float) -> bool:
        """Those of one period and the next, or of a season later."""
        # Residuals about the mean of a short series are pushed apart.
        bias = 1 / max(len(self._groups) / (self._groups.max() + 1) - 1, 1)
        found = (self._correlation(self._values, lag) for lag in (1, *seasons))
        return any(r + bias > max(least, _STANDARD_ERRORS * error) for r, error in found)

    def shift(self) -> bool:
        """Whether they have a trend, or each series has a level of its own."""
        times = self._times - means_by(self._groups, self._times[:, None])[self._groups, 0]
        along = np.linalg.norm(times @ self._values) / (np.linalg.norm(times) + 1e-300)
        has_trend = along > max(_STANDARD_ERRORS, _CLEARLY_ALIKE * len(times) ** 0.5)
        return bool(has_trend or (self._have_levels and len(times) >= _FEWEST_STEPS))

    def wander(self, seasons: tuple[float, ...]) -> bool:
        """Whether they are still alike about a smooth curve, which any input could have given."""
        values, groups, half = self._values, self._groups, _SMOOTHING // 2
        if len(values) < _FEWEST_STEPS or not self.are_alike(seasons, _CLEARLY_ALIKE):
            return False
        bends = np.sign(np.diff(values, 2, axis=0, prepend=0, append=0))
        if self._correlation(bends, 1)[0] > _NO_NOISE:
            return False
        quadratic = np.linalg.pinv(np.vander(np.arange(-half, half + 1), 3))[-1]
        rough = values[half:-half] - sliding_window_view(values, _SMOOTHING, axis=0) @ quadratic
        rough[groups[: -2 * half] != groups[2 * half :]] = 0
        signs = np.pad(np.sign(rough), ((half, half), (0, 0)))  # so that no step or peak decides
        found = (self._correlation(signs, lag) for lag in (1, *seasons))
        return any(r > max(_ALIKE, _STANDARD_ERRORS * error) for r, error in found)

    def season(self) -> tuple[float, ...]:
        """The shortest lag at which the changes clearly repeat, if there is one."""
        changes = np.diff(self._values, axis=0, prepend=self._values[:1])
        longest = min(_LONGEST_SEASON, len(changes) // (3 * (self._groups.max() + 1)))
        found = {lag: self._correlation(changes, lag) for lag in range(2, longest + 2)}
        peaks = {
            lag: r
            for lag, (r, error) in found.items()
            if 2 < lag <= longest and r > max(_CLEARLY_ALIKE, 4 * error)
            if r > max(found[lag - 1][0], found[lag + 1][0])
        }
        return tuple(float(lag) for lag, r in peaks.items() if r > 0.8 * max(peaks.values()))[:1]
