"""Whether a model clearly cannot explain a batch of new rows, and the likely cause.

Each row is predicted from the memory alone. Sound rows miss too where the model has never been: in
a new region, later in a series that drifts, or for a new subject. So there are four grounds only:

    familiar rows   many miss by more than was promised, and by twice the reach of their interval
    familiar rows   their classes are clearly likelier by the classes' shares than by the model
    any rows        many miss by the output's whole range, or are tiny beside their predictions
    any rows        an input has left its place, and the errors fall clearly once it is moved back
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.dataset import Dataset
from gmbl.engine.predictor import Predictor
from gmbl.engine.rows import Rows
from gmbl.inspection.importance import evenly, trusted_rows
from gmbl.inspection.paired import paired_gain
from gmbl.inspection.scores import as_shown
from gmbl.reports.text import format_number

FEWEST_ROWS = 3  # Fewer are judged one by one, by the model itself.

# Whether the rows are a series, and if so whether later ones were as easy as those in between.
Series = Literal["none", "steady", "drifting"]

_COINCIDENCE = 0.001
_SOUND_FAR, _SOUND_ABSURD = 0.25, 0.05  # the most that a sound batch has of such rows
_LARGE = 1.5  # times the promised miss
_TINY = 0.05  # of the prediction
_MOST_SURPRISE, _SOUND_SURPRISE = 3.0, 0.2  # of a row's class, as a log ratio
_NEAR = 0.1  # of an input's range
_CONVERSION_GAIN = 1.5  # the ratio of the errors
_KNOWN_ROWS, _SPREAD_ROWS, _LAST_ROWS, _MOST_CONVERTED = 20_000, 150, 20, 4


@dataclass(frozen=True)
class NewRows:
    """Rows that are coded as the memory's, but are not in it."""

    predictor: Predictor
    memory: Rows
    x: Floats
    y: Floats
    precision: Floats  # where the memory's median is 1
    promised: Floats  # the typical miss in each column
    series: Series

    @classmethod
    def of(
        cls, predictor: Predictor, memory: Rows, data: Dataset, promised: Floats, series: Series
    ) -> "NewRows":
        """The rows of `data` after those of the `memory`. Of many, a sample and the very last."""
        size = len(data) - len(memory)
        spread, last = evenly(size, min(size, _SPREAD_ROWS)), np.arange(size)[-_LAST_ROWS:]
        rows = len(memory) + np.union1d(spread, last)
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        precision = weights / memory.median_weight()
        return cls(predictor, memory, data.x[rows], data.y[rows], precision, promised, series)

    def misfit(self) -> str | None:
        """The cause, if the model clearly cannot explain these rows."""
        with np.errstate(all="ignore"):
            return next(self._causes(), None) if len(self.x) >= FEWEST_ROWS else None

    def _causes(self) -> Iterator[str]:
        yield from self._inputs_in_other_units()
        for output, columns in zip(self.memory.outputs, self._slices, strict=True):
            if output.classes:
                yield from self._unlikely_classes(output.name, columns)
            else:
                yield from self._far_numbers(output.name, columns.start)

    def _far_numbers(self, name: str, column: int) -> Iterator[str]:
        y, fitted, known = self.y[:, column], self._fitted[:, column], self._known_y[:, column]
        scored, misses = ~np.isnan(y - fitted), abs(y - fitted)
        is_large = misses > np.minimum(_LARGE * self.promised[column], abs(fitted) / 2)
        is_absurd = misses > np.nanmax(known - np.nanmin(known)) * (1 + self._beyond)
        small = np.nanquantile(abs(known[known != 0]), 0.1) if np.nansum(abs(known)) else 0.0
        is_tiny = abs(y) < np.minimum(_TINY * abs(fitted), small)
        for flagged, counted, share, reaches in [
            (is_large, scored & self._is_familiar, _SOUND_FAR, 2),
            (is_absurd, scored, _SOUND_ABSURD, 2),
            (is_tiny, scored & (y != 0), _SOUND_FAR, 0),
        ]:
            for tried in _latest(counted):
                if not _are_too_many(len(rows := tried[flagged[tried]]), len(tried), share):
                    continue  # Most batches end here, without the cost of intervals.
                reach = self._reach[:, column]
                # Toward 0 the second reach is shorter, as it would be on a log scale.
                shorter = np.where((y < fitted) & (reach < fitted), reach / fitted, 0.0)
                rows = rows[misses[rows] > ((reaches - shorter).clip(0) * reach)[rows]]
                if _are_too_many(len(rows), len(tried), share):
                    how = _how_they_miss(y[rows], fitted[rows], float(np.median(reach[rows])))
                    yield f"in {_share(len(rows), tried, counted)}, {name} {how}"

    def _unlikely_classes(self, name: str, columns: slice) -> Iterator[str]:
        """A likelihood ratio, in which no single row counts for much."""
        y, chances = self.y[:, columns], self._fitted[:, columns]
        shares = y @ np.nanmean(self._known_y[:, columns], axis=0)
        surprises = np.log(shares / (y * chances).sum(axis=1)).clip(max=_MOST_SURPRISE)
        counted = self._is_familiar & (shares > 0) & ~np.isnan(surprises)
        for tried in _latest(counted):
            if (surprises[tried] - _SOUND_SURPRISE).sum() > -2 * math.log(_COINCIDENCE):
                rows = _share(int((surprises[tried] > 0).sum()), tried, counted)
                yield f"in {rows}, {name} is an unlikely class, as if labels were swapped"

    def _inputs_in_other_units(self) -> Iterator[str]:
        for column in self._moved_inputs()[:_MOST_CONVERTED]:
            values, known = self.x[:, column], self._known_x[column]
            scaled = values * (known.mean() / np.nanmean(values))
            moved = known.mean() + (values - np.nanmean(values)) * (known.std() / np.nanstd(values))
            if any(self._is_mended_by(column, each) for each in (scaled, moved)):
                yield (
                    f"{self.memory.inputs[column].name} runs from {_short(np.nanmin(values))} to "
                    f"{_short(np.nanmax(values))}, and ran from {_short(known[0])} to "
                    f"{_short(known[-1])}. The rows fit once it is converted, so it may be in "
                    "other units"
                )

    def _moved_inputs(self) -> list[int]:
        """The numbers whose bulk lies apart from the memory's, the farthest first."""
        gaps = {}
        for column, known in self._known_x.items():
            values, is_number = self.x[:, column], self.memory.inputs[column].kind == "number"
            if is_number and not self._tells_time(column) and not np.isnan(values).all():
                low, high = np.quantile(known, [0.1, 0.9])
                own_low, own_high = np.nanquantile(values, [0.25, 0.75])
                if not _goes_on(known, values):
                    gaps[column] = max(low - own_high, own_low - high) / known.std()
        return sorted((column for column in gaps if gaps[column] > 0), key=lambda c: -gaps[c])

    def _is_mended_by(self, column: int, values: Floats) -> bool:
        """Whether an output's errors fall clearly, and to less than a guess of the mean has."""
        x = self.x.copy()
        x[:, column] = values
        converted = replace(self, x=x)._fitted
        guesses = np.nanmean(self.y, axis=0)
        for columns in self._slices:
            before, after, guessed = (
                np.hypot.reduce(abs(fitted - self.y)[:, columns], axis=1)
                for fitted in (self._fitted, converted, guesses)
            )
            rows = ~np.isnan(after)
            before, after = np.nan_to_num(before[rows], nan=np.inf), after[rows]
            gains = np.minimum(before, 10 * after.mean()) - _CONVERSION_GAIN * after
            if paired_gain(gains).is_clear and after.sum() < guessed[rows].sum():
                return True
        return False

    @cached_property
    def _slices(self) -> list[slice]:
        return self.memory.schema.output_slices()

    @cached_property
    def _queries(self) -> Floats:
        return np.where(self._is_new_value & self.memory.categorical, -1, self.x)

    @cached_property
    def _fitted(self) -> Floats:
        return as_shown(self.memory.schema, self.predictor.predict(self.memory, self._queries).mean)

    @cached_property
    def _reach(self) -> Floats:
        """How far each interval goes towards its row, with a little room for rounding."""
        fits = self.predictor.predict(self.memory, self._queries, 0.95)
        assert fits.margin is not None
        skew = 1.0 if fits.skew is None else fits.skew ** np.sign(self.y - fits.mean)
        margin = fits.margin * skew / np.sqrt(np.minimum(self.precision, 1))[:, None]
        rounding = np.minimum(0.02 * np.nanstd(self._known_y, axis=0), abs(fits.mean) / 4)
        return np.maximum(margin, rounding)

    @cached_property
    def _known(self) -> Ints:
        return trusted_rows(self.memory, self.predictor, _KNOWN_ROWS)

    @cached_property
    def _known_y(self) -> Floats:
        return self.memory.y[self._known]

    @cached_property
    def _known_x(self) -> dict[int, Floats]:
        """The sorted values of each number or date that is used, and varies."""
        columns = np.flatnonzero(~self.memory.categorical & self.predictor.used).tolist()
        values = {column: self.memory.x[self._known, column] for column in columns}
        values = {column: np.sort(each[~np.isnan(each)]) for column, each in values.items()}
        return {c: each for c, each in values.items() if len(each) and each[-1] > each[0]}

    def _tells_time(self, column: int) -> bool:
        return not (np.diff(self.memory.x[:, column]) < 0).any()

    @cached_property
    def _is_new_value(self) -> Bools:
        """(rows, inputs): a level that the memory lacks. Numbers that all recur act as levels."""
        levels = {c: self.memory.x[:, c] for c in np.flatnonzero(self.memory.categorical).tolist()}
        for column, known in self._known_x.items():
            if (np.unique(known, return_counts=True)[1] == 1).sum() < 0.05 * len(known):
                levels[column] = known
        new = np.zeros(self.x.shape, bool)
        for column, known in levels.items():
            new[:, column] = ~np.isin(self.x[:, column], known) & ~np.isnan(self.x[:, column])
        return new & self.predictor.used

    @cached_property
    def _outside(self) -> Floats:
        """(rows, inputs): how far outside the memory's values, in units of their range."""
        outside = np.zeros(self.x.shape)
        for column, known in self._known_x.items():
            ends = np.fmax(known[0] - self.x[:, column], self.x[:, column] - known[-1])
            outside[:, column] = np.fmax(ends / (known[-1] - known[0]), 0)
        return outside

    @property
    def _beyond(self) -> Floats:
        return self._outside.max(axis=1, initial=0)

    @cached_property
    def _is_familiar(self) -> Bools:
        is_new = self._is_new_value | (self._outside > 0)
        if self.series == "steady":  # The search has tried later times, though not far ahead.
            times = [column for column in self._known_x if self._tells_time(column)]
            is_new[:, times] = self._outside[:, times] > 1
        return np.logical_not(is_new.any(axis=1) | (self.series == "drifting"))


def _goes_on(known: Floats, values: Floats) -> bool:
    """Whether the values begin where the sorted known ones end, as a new region does."""
    low, high, near = np.nanmin(values), np.nanmax(values), _NEAR * (known[-1] - known[0])
    return bool(high - low > near > min(abs(low - known[-1]), abs(high - known[0])))


def _latest(counted: Bools) -> Iterator[Ints]:
    """These rows; and as sound ones may have come first, their last half, and so on."""
    rows = np.flatnonzero(counted)
    while len(rows) >= FEWEST_ROWS:
        yield rows
        rows = rows[(len(rows) + 1) // 2 :]


def _are_too_many(found: int, size: int, share: float) -> bool:
    """By the binomial test."""
    counts = range(found, size + 1)
    chance = sum(math.comb(size, k) * share**k * (1 - share) ** (size - k) for k in counts)
    return found >= FEWEST_ROWS and chance < _COINCIDENCE


def _share(found: int, tried: Ints, counted: Bools) -> str:
    rows = "the new rows" if len(tried) == counted.sum() else "the very last rows"
    return f"{found / len(tried):.0%} of {rows}"


def _how_they_miss(y: Floats, fitted: Floats, reach: float) -> str:
    miss, shift, ratio = np.median(abs(y - fitted)), np.median(y - fitted), np.median(y / fitted)
    after_shift = np.median(abs(y - fitted - shift))
    if ratio > 0 and np.median(abs(y - ratio * fitted)) < min(after_shift, miss / 2):
        return f"is about {_short(ratio)} times its prediction, as if in other units"
    side = "above" if shift > 0 else "below"
    how = f"{_short(abs(shift))} {side}" if after_shift < abs(shift) else f"{_short(miss)} off"
    return f"is about {how} its prediction, where 95% of rows should be within {_short(reach)}"


def _short(value: float) -> str:
    return format_number(value, 3)
