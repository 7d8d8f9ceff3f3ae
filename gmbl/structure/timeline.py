"""How some inputs tell the time, counted in periods."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Floats
from gmbl.committee.columns import DAY, YEAR
from gmbl.committee.parts import Part, require
from gmbl.data.schema import Input, Schema

_FARTHEST = 1e6  # years, which numpy's dates can hold


@dataclass(frozen=True)
class Timeline(Part):
    """Time is the sum of the `inputs` times their `factors`, and a period is one `step` of that.

    If the last input is a category, such as a month's name, `numbers` has one for each level.
    """

    kind = "timeline"
    inputs: tuple[int, ...]
    factors: tuple[float, ...] = (1.0,)
    numbers: tuple[float, ...] = ()
    step: float = 1.0

    def periods(self, x: Floats) -> Floats:
        """NaN where the time is not known."""
        fields = x[:, self.inputs]
        if self.numbers:
            codes = fields[:, -1]
            known = (codes >= 0) & (codes < len(self.numbers))
            fields[:, -1] = np.append(self.numbers, np.nan)[np.where(known, codes, -1).astype(int)]
        with np.errstate(over="ignore", invalid="ignore"):
            return self._times(fields) / self.step

    def _times(self, fields: Floats) -> Floats:
        return fields @ self.factors

    @property
    def is_one_input(self) -> bool:
        """Whether its input is fit to be an axis."""
        return len(self.inputs) == 1 and not isinstance(self, Packed)

    def fields(self, periods: Floats, inputs: Sequence[Input]) -> Floats:
        """The values of its inputs at these times."""
        times = periods * self.step
        if len(self.inputs) == 1:
            return times[:, None]
        (outer, inner), low = self.factors, 0.0 if self.numbers else inputs[self.inputs[1]].low
        turn = outer if outer > inner else DAY  # of a date and its hour
        turns, rest = np.divmod(times - low * inner, turn)
        parts = rest / inner + low
        if self.numbers:
            parts = abs(parts[:, None] - self.numbers).argmin(axis=1)
        return np.column_stack([turns * turn / outer, parts])

    def check(self, schema: Schema) -> None:
        require(self.inputs and all(0 <= i < len(schema.inputs) for i in self.inputs), "inputs")
        require(len(self.factors) == len(self.inputs) and self.step > 0, "factors")


@dataclass(frozen=True)
class Months(Timeline):
    """A date in calendar months, so that months, quarters and years are steps of equal length."""

    kind = "months"

    def _times(self, fields: Floats) -> Floats:
        seconds = fields[:, 0].clip(-_FARTHEST * YEAR, _FARTHEST * YEAR)
        months = _months(seconds)
        start, end = _month_starts(months), _month_starts(months + 1)
        # Both first days and last days are whole months apart.
        return months + np.minimum((seconds - start) / (end - start - DAY), 1.0)

    def fields(self, periods: Floats, inputs: Sequence[Input]) -> Floats:
        months, share = np.divmod(periods * self.step + 1e-9, 1)
        start, end = _month_starts(months), _month_starts(months + 1)
        return (start + share * (end - start - DAY)).round()[:, None]


@dataclass(frozen=True)
class Calendar(Timeline):
    """Year, month and day, and perhaps the hour. `factors` give the seconds in the last two."""

    kind = "calendar"

    def _times(self, fields: Floats) -> Floats:
        months = 12 * (fields[:, 0] - 1970) + fields[:, 1] - 1
        return _month_starts(months) + fields @ self.factors

    def fields(self, periods: Floats, inputs: Sequence[Input]) -> Floats:
        return _calendar(periods * self.step)[:, : len(self.inputs)]

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(len(self.inputs) in (3, 4), "inputs")


@dataclass(frozen=True)
class Packed(Timeline):
    """One number such as 202403, in months, or such as 20240331, in seconds."""

    kind = "packed date"

    def _times(self, fields: Floats) -> Floats:
        digits, last = np.divmod(fields[:, 0], 100)
        months = 12 * (digits // 100 - 1970) + digits % 100 - 1
        return np.where(digits < 1e4, 12 * digits + last, _month_starts(months) + last * DAY)

    def fields(self, periods: Floats, inputs: Sequence[Input]) -> Floats:
        if inputs[self.inputs[0]].high > 1e6:
            return _calendar(periods * self.step) @ [[1e4], [100], [1], [0]]
        years, months = np.divmod(periods * self.step - 1, 12)
        return (100 * years + months + 1)[:, None]


def _calendar(seconds: Floats) -> Floats:
    """Year, month, day and hour, where the first of a month is its day 1."""
    months = _months(seconds - DAY)
    days, rest = np.divmod(seconds - _month_starts(months), DAY)
    return np.column_stack([1970 + months // 12, months % 12 + 1, days, rest * 24 / DAY])


def _months(seconds: Floats) -> Floats:
    return np.nan_to_num(seconds).astype("M8[s]").astype("M8[M]").astype(float)


def _month_starts(months: Floats) -> Floats:
    """In seconds, for months since 1970."""
    whole = np.nan_to_num(months).clip(-12 * _FARTHEST, 12 * _FARTHEST).astype("M8[M]")
    return np.where(np.isnan(months), np.nan, whole.astype("M8[s]").astype(float))
