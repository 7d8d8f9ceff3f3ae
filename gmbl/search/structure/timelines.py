"""Which inputs could tell the time, and in what periods and seasons."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.committee.columns import DAY, YEAR
from gmbl.data.schema import Input
from gmbl.structure.timeline import Calendar, Months, Packed, Timeline

HOUR = DAY / 24
_YEARS, _RECENT_YEARS, _SHORT_YEARS = (1600, 2100), (1900, 2050), (45, 99)
_TIME_NAMES = "time|date|period"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_QUARTERS = ("q1", "q2", "q3", "q4")
# The numbers 1 to 4 beside a year may as well be four firms, so their name must agree.
_PARTS_OF_A_YEAR = {12: "", 4: "q|season|period|trim", 2: "half|sem", 52: "w", 53: "w", 366: "d"}
_CYCLES = (DAY, 7 * DAY, YEAR)
_FEWEST_CYCLES = 1.5


class TimeCandidate(NamedTuple):
    timeline: Timeline
    seasons: tuple[float, ...] = ()  # in periods
    longest_step: float = np.inf  # that is plausible
    is_calendar: bool = True  # otherwise it is a plain number, which may well be no time
    is_date: bool = False
    needs_series: bool = False  # it is a calendar only if several series go through it

    def in_periods(self, x: Floats) -> "TimeCandidate":
        """With the usual distance between times as its step, and the seasons that the rows show."""
        times = np.unique(self.timeline.periods(x))
        if len(times := times[np.isfinite(times)]) < 2:
            return self._replace(seasons=())
        gaps = np.diff(times)
        usual = np.quantile(gaps, 0.4, method="lower")
        step = _tidied(gaps[abs(gaps / usual - 1) < 0.2].mean())
        seasons = (
            each for each in self.seasons if 1.9 * step < each < np.ptp(times) / _FEWEST_CYCLES
        )
        return self._replace(
            timeline=replace(self.timeline, step=step),
            seasons=tuple(_tidied(each / step) for each in seasons),
        )


def _tidied(value: float) -> float:
    """Months that are written as 1991.083 are still twelfths."""
    if abs(value - round(value)) < 5e-4 * value:
        return float(round(value))
    return (
        1 / round(1 / value) if abs(1 / value - round(1 / value)) < 5e-4 / value else float(value)
    )


def time_candidates(
    x: Floats, inputs: tuple[Input, ...], among: list[int]
) -> Iterator[TimeCandidate]:
    """Calendars first, and of those the finer before the coarser."""
    columns = _Columns(x, inputs, among)
    for found in (columns.dates(), columns.years(), columns.numbers()):
        for candidate in (each.in_periods(x) for each in found):
            if candidate.timeline.step <= candidate.longest_step:
                yield candidate


class _Columns:
    def __init__(self, x: Floats, inputs: tuple[Input, ...], among: list[int]) -> None:
        self._inputs = inputs
        values = {i: np.unique(x[~np.isnan(x[:, i]), i]) for i in among}
        self._values = {i: each for i, each in values.items() if len(each)}
        self._numbers = {i: v for i, v in self._values.items() if inputs[i].kind == "number"}
        self._whole = {i: v for i, v in self._numbers.items() if not (v % 1).any()}

    def _counting(self, low: int, high: int, name: str = "") -> list[int]:
        """The inputs that count up to about `high`, and whose names start so."""
        return [
            index
            for index, values in self._whole.items()
            if _within(values, low, high) and values[-1] > 0.85 * high
            if re.match(name, self._inputs[index].name, re.IGNORECASE)
        ]

    def dates(self) -> Iterator[TimeCandidate]:
        for index, values in self._values.items():
            if self._inputs[index].kind != "date" or len(values) < 2:
                continue
            for hour in () if (values % DAY).any() else self._counting(0, 24, "h"):
                yield TimeCandidate(Timeline((index, hour), (1.0, HOUR)), _CYCLES, DAY / 2)
            if np.median(np.diff(values)) > 27 * DAY:
                yield TimeCandidate(Months((index,)), (12.0,), is_date=True)
            else:
                yield TimeCandidate(Timeline((index,)), _CYCLES, is_date=True)
        for index, values in self._whole.items():
            if _within(values // 100, *_YEARS) and _within(values % 100, 1, 12):
                yield TimeCandidate(Packed((index,)), (12.0,))
            elif _within(values // 10_000, *_YEARS) and _within(values // 100 % 100, 1, 12):
                yield TimeCandidate(Packed((index,)), _CYCLES)

    def years(self) -> Iterator[TimeCandidate]:
        years = [i for i, values in self._numbers.items() if _within(values, *_YEARS)]
        short = [i for i, values in self._whole.items() if _within(values, *_SHORT_YEARS)]
        named = [i for i in years + short if re.match("y", self._inputs[i].name, re.IGNORECASE)]
        named += [i for i in years if re.match(_TIME_NAMES, self._inputs[i].name, re.IGNORECASE)]
        for year in (index for index in dict.fromkeys(years + named) if index in self._whole):
            yield from self._parts_of(year)
        for year in years + short:
            # Wavelengths and ages look like years too.
            is_sure = year in named or _within(self._numbers[year], *_RECENT_YEARS)
            yield TimeCandidate(
                Timeline((year,)),
                (1.0,),
                10.0 if is_sure or year in years else 1.0,
                needs_series=not is_sure,
            )

    def _parts_of(self, year: int) -> Iterator[TimeCandidate]:
        for month in (i for i, values in self._whole.items() if _within(values, 1, 12)):
            for day in self._counting(1, 31, "d|t|j"):
                for hour in self._counting(0, 24):
                    hourly = Calendar((year, month, day, hour), (0.0, 0.0, DAY, HOUR))
                    yield TimeCandidate(hourly, _CYCLES, DAY / 2)
                yield TimeCandidate(Calendar((year, month, day), (0.0, 0.0, DAY)), _CYCLES, 7 * DAY)
        for count, name in _PARTS_OF_A_YEAR.items():
            for part in self._counting(1, count, name):
                yield TimeCandidate(
                    Timeline((year, part), (float(count), 1.0)), (count,), count / 2
                )
        for part in self._values:
            levels = [level.lower()[:3] for level in self._inputs[part].levels]
            for names in (_MONTHS, _QUARTERS):
                if levels and set(levels) <= set(names):
                    places = tuple(float(names.index(level)) for level in levels)
                    fields = Timeline((year, part), (float(len(names)), 1.0), places)
                    yield TimeCandidate(fields, (len(names),))

    def numbers(self) -> Iterator[TimeCandidate]:
        for hour in self._counting(0, 24, "h"):
            for day in (index for index in self._whole if index != hour):
                fields = Timeline((day, hour), (24.0, 1.0))
                yield TimeCandidate(fields, (24.0, 168.0), 12.0, is_calendar=False)
        for index in self._numbers:
            yield TimeCandidate(Timeline((index,)), is_calendar=False)


def _within(values: Floats, low: float, high: float) -> bool:
    return bool(low <= values.min() and values.max() <= high)
