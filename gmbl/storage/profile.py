"""A profile of the rows that a model was made for, by which other DATA is told from them.

Settings fit only their own kind of rows, and queries come in the units of those. Scoring the rows
(see `promises`) misses a change that the fits follow, such as a whole column in other units. So the
model file counts the rows at each level, and in some bins of each number. Appending rows takes none
from a bin, and correcting some takes a few. But

    a cut file      has far fewer rows
    other units     take many rows out of their bins and into others; or the same rows in the same
                    order have the same shape about another mean or deviation
    a lost level    leaves one bin all but empty

Dates are not counted: they have no units, and old ones may go as new ones come.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.dataset import Dataset
from gmbl.data.schema import Input, Output, Schema
from gmbl.data.summary import near_twins
from gmbl.data.text import count, quoted
from gmbl.engine.predictor import Predictor
from gmbl.errors import GmblError
from gmbl.gmstring.predictor import GmstringPredictor

_ROWS_A_BIN, _FEWEST_BINS, _MOST_BINS = 40, 3, 10
_LEAST_TUNED, _LEAST_SEARCHED = 0.5, 0.1  # shares of the rows; a gmstring sizes its intervals anew
_MOST_MOVED = 0.15  # the share that may change bins, beyond what another sample would show
_CHANCE = 10  # times their count: the square of how many rows two samples may differ by
_FEW_ROWS, _COMMON = 5, 0.05
_FAR, _ABSURD = 0.5, 2.0  # ranges outside the range
_SAME, _CORRECTED = 0.05, 0.5  # changes of a shape
_SAMPLE = 5_000


class _Column(NamedTuple):
    part: Input | Output
    values: Floats  # of a label, its index
    levels: tuple[str, ...]


@dataclass(frozen=True)
class Tally:
    """For labels, a count a level. For numbers, a count between each two `edges`."""

    name: str
    counts: tuple[float, ...] = ()  # Release 0.2.0 wrote some as 41.0.
    edges: tuple[float, ...] = ()
    shape: tuple[float, ...] = ()  # see `_shape`
    gaps: int = 0

    def __post_init__(self) -> None:
        edges = list(self.edges)
        has_bins = len(edges) == len(self.counts) + 1 and sorted(set(edges)) == edges
        if (
            min((self.gaps, *self.counts)) < 0
            or len(self.shape) not in (0, 6)
            or (edges and not has_bins)
        ):
            raise GmblError(f"the tally of {self.name!r:.40} is impossible")

    @classmethod
    def of(cls, column: _Column, outliers: Ints) -> Tally:
        name, values = column.part.name, column.values
        if column.levels:
            return cls(name, tuple(_at_levels(column).tolist()), shape=_shape(values))
        trusted = np.delete(values, outliers)
        if not (edges := _edges(trusted[~np.isnan(trusted)])):
            return cls(name, ())
        counts, gaps = _in_bins(values, edges), np.count_nonzero(np.isnan(values))
        return cls(name, tuple(counts.tolist()), edges, _shape(values), int(gaps))


@dataclass(frozen=True)
class DataProfile:
    rows: int
    tallies: tuple[Tally, ...]

    @classmethod
    def of(cls, data: Dataset, predictor: Predictor, outliers: Ints) -> DataProfile:
        """The `outliers` are the rows that the model ignores."""
        return cls(len(data), tuple(Tally.of(each, outliers) for each in _columns(data, predictor)))

    def begins(self, data: Dataset, predictor: Predictor) -> bool:
        """Whether `data` begin with the counted rows in their order, perhaps corrected."""
        return self._reshaping(data, predictor) < _CORRECTED

    def is_unchanged(self, data: Dataset, predictor: Predictor) -> bool:
        """Whether they begin with those very rows. Without each output's shape, nothing tells."""
        shaped = {tally.name for tally in self.tallies if tally.shape}
        can_tell = all(output.name in shaped for output in data.schema.outputs)
        return can_tell and self._reshaping(data, predictor) < _SAME

    def _reshaping(self, data: Dataset, predictor: Predictor) -> float:
        if len(data) < self.rows:
            return np.inf
        shapes = {tally.name: tally.shape for tally in self.tallies if tally.shape}
        columns = [each for each in _columns(data, predictor) if each.part.name in shapes]
        changes = (_change(shapes[c.part.name], _shape(c.values[: self.rows])) for c in columns)
        return max(changes, default=0.0)

    def misfits(self, data: Dataset, predictor: Predictor, tuned: bool) -> Iterator[str]:
        """A gmstring takes its outputs as they come, so for it their units are free."""
        tallies = {tally.name: tally for tally in self.tallies}
        pairs = [
            (tally, column)
            for column in _columns(data, predictor)
            if (tally := tallies.get(column.part.name)) and tally.counts
        ]
        for tally, column in pairs:
            if tally.edges and (tuned or isinstance(column.part, Input)):
                yield from self._other_units(tally, column.values)
        for tally, column in pairs:
            if column.levels or (tuned and tally.edges):
                yield from self._lost_rows(tally, column)

    def strays(self, data: Dataset, predictor: Predictor, outliers: Ints) -> Iterator[str]:
        """A notice for each column with rows far beyond those that were counted.

        They may be new ground, a typing mistake, or a batch in other units: only the user can tell.
        A column that never falls tells the time, and is expected to go on.
        """
        tallies = {tally.name: tally for tally in self.tallies}
        for part, values, _ in _columns(data, predictor):
            if (tally := tallies.get(part.name)) and tally.edges and (np.diff(values) < 0).any():
                low, high = tally.edges[0], tally.edges[-1]
                beyond = np.maximum(low - values, values - high) / (high - low)
                beyond[outliers] = 0.0
                far = np.flatnonzero(beyond > _FAR)
                if len(far) >= _FEW_ROWS or (isinstance(part, Output) and (beyond > _ABSURD).any()):
                    yield (
                        f"{part.name} is far outside the range that the model was made for "
                        f"({low:.5g} to {high:.5g}) in {count(len(far), 'row')}, such as "
                        f"{values[far[0]]:g} on line {data.lines[far[0]]}. A mistake, or other "
                        "units, would spoil predictions; if it is right, search again"
                    )

    def _other_units(self, tally: Tally, values: Floats) -> Iterator[str]:
        inside = _in_bins(values, tally.edges)
        gaps = np.count_nonzero(np.isnan(values))
        then = np.array([*tally.counts, tally.gaps, self.rows - sum(tally.counts) - tally.gaps])
        changes = np.array([*inside, gaps, len(values) - inside.sum() - gaps]) - then
        moved = min(changes.clip(min=0).sum(), -changes.clip(max=0).sum())
        movable = max(min(self.rows - then.max(), len(values)), 1)
        if moved > _MOST_MOVED * movable + (_CHANCE * movable) ** 0.5:
            yield (
                f"{tally.name} is empty in {count(int(gaps), 'row')}, far more than it was"
                if 2 * changes[-2] > moved
                else _in_other_units(tally.name, values, tally.edges[0], tally.edges[-1])
            )
        if tally.shape and len(values) >= self.rows >= _FEW_ROWS:
            (mean, deviation), now = tally.shape[:2], _shape(values[: self.rows])
            is_same = _change(tally.shape, now) < _SAME
            if is_same and max(abs(now[0] - mean) / 2, abs(now[1] - deviation)) > 0.05 * deviation:
                yield _in_other_units(tally.name, values, tally.edges[0], tally.edges[-1])

    def _lost_rows(self, tally: Tally, column: _Column) -> Iterator[str]:
        """A rare level that was merged into another is a correction, and so is a misspelt one."""
        levels, rows = column.levels, len(column.values)
        found = _at_levels(column) if levels else _in_bins(column.values, tally.edges)
        for index, (then, now) in enumerate(zip(tally.counts, found, strict=False)):
            expected = then * min(rows / max(self.rows, 1), 1)
            if expected < _FEW_ROWS * (1 if levels else 2) or now >= expected / 10:
                continue
            is_gone = self.rows - rows >= then / 2
            if not levels and is_gone:
                where = f"is from {tally.edges[index]:.5g} to {tally.edges[index + 1]:.5g}"
            elif levels and (
                is_gone or (then >= _COMMON * self.rows and not _has_twin(levels, index))
            ):
                where = f"is {quoted(levels[index])}"
            else:
                continue
            yield f"{tally.name} {where} in {count(int(now), 'row')}, and was so in {then:,.0f}"


def misfits(
    data: Dataset, schema: Schema, predictor: Predictor, profile: DataProfile | None, rows: int
) -> Iterator[str]:
    """Why `data` are not what a model was made for. It was searched on so many `rows`, or on 0."""
    tuned = not isinstance(predictor, GmstringPredictor)
    if len(data) < rows * (_LEAST_TUNED if tuned else _LEAST_SEARCHED):
        yield f"it has {count(len(data), 'row')}, and the model was tuned on {rows:,}"
    if len(data) and profile:
        yield from profile.misfits(data, predictor, tuned)
    elif len(data) >= _FEW_ROWS:
        yield from _misfits_by_schema(data, schema, predictor, rows or len(data))


def _misfits_by_schema(
    data: Dataset, schema: Schema, predictor: Predictor, rows: int
) -> Iterator[str]:
    """Version 1 of the file has no profile, but the inputs' ranges and levels."""
    known = {part.name: part for part in schema.inputs}
    for column in _columns(data, predictor):
        if (part := known.get(column.part.name)) is None:
            continue
        if part.levels:
            lost = np.flatnonzero(_at_levels(column)[: len(part.levels)] == 0)
            if len(lost) and (len(data) <= rows - _FEW_ROWS or column.levels != part.levels):
                yield f"{part.name} is {quoted(part.levels[lost[0]])} in no row any more"
        elif part.low < part.high:
            inside = _in_bins(column.values, (part.low, part.high))[0]
            if inside < 0.7 * min(rows, len(data)):
                yield _in_other_units(part.name, column.values, part.low, part.high)


def _in_other_units(name: str, values: Floats, low: float, high: float) -> str:
    return (
        f"{name} runs from {np.nanmin(values):.5g} to {np.nanmax(values):.5g}, and ran from "
        f"{low:.5g} to {high:.5g}. Its values have moved, as if to other units"
    )


def _columns(data: Dataset, predictor: Predictor) -> Iterator[_Column]:
    for part, used, values in zip(data.schema.inputs, predictor.used, data.x.T, strict=True):
        if used and part.kind != "date" and part.name not in data.blank:
            yield _Column(part, values, part.levels)
    for output, values in data.output_values():
        yield _Column(output, values, output.classes)


def _at_levels(column: _Column) -> Ints:
    codes = column.values[column.values >= 0].astype(np.int64)
    return np.bincount(codes, minlength=len(column.levels))


def _has_twin(levels: tuple[str, ...], index: int) -> bool:
    return any(near_twins("", (levels[index], other)) for other in levels)


def _edges(values: Floats) -> tuple[float, ...]:
    """Near quantiles, but halfway between values, so that rounding moves no row across one."""
    if not len(values) or not 1e-140 < values.max() / 2 - values.min() / 2 < 1e140:
        return ()
    low, high = values.min(), values.max()
    sample = np.append(values[:: len(values) // _SAMPLE + 1], [low, high])
    different, repeats = np.unique(sample, return_counts=True)
    bins = int(np.clip(len(sample) // _ROWS_A_BIN, _FEWEST_BINS, _MOST_BINS))
    below = np.searchsorted(repeats.cumsum(), np.arange(1, bins) * len(sample) / bins)
    below = below.clip(max=len(different) - 2)
    if len(different) <= _MOST_BINS:
        below = np.arange(len(different) - 1)
    inner = different[below] / 2 + different[below + 1] / 2
    return tuple(np.unique([low, *inner, high]).tolist())


def _in_bins(values: Floats, edges: tuple[float, ...]) -> Ints:
    """The outer edges give a little, for rounding."""
    values, margin = np.ascontiguousarray(values), (edges[-1] - edges[0]) / 1000
    edges = edges[0] - margin, *edges[1:-1], edges[-1] + margin
    return np.diff(np.array([np.count_nonzero(values <= edge) for edge in edges]))


def _shape(values: Floats) -> tuple[float, ...]:
    """Of the first rows, with their extremes clipped: the mean and the deviation; then the sums of
    their standard scores along four waves down the rows, which no change of units alters. Each sum
    is about 1 in size."""
    if not len(rows := np.flatnonzero(~np.isnan(values[:_SAMPLE]))):
        return ()
    with np.errstate(all="ignore"):
        places = np.array([0.1, 0.9]) * (len(rows) - 1)  # `np.quantile` is much slower.
        low, high = np.interp(places, np.arange(len(rows)), np.sort(values[rows]))
        tamed = values[rows].clip(low, high) if low < high else values[rows]
        mean, deviation = float(tamed.mean()), float(tamed.std())
    if not 1e-12 * abs(mean) < deviation < np.inf:
        return ()
    scores = (tamed - mean) / (deviation * len(rows) ** 0.5)
    waves = (_waves(min(len(values), _SAMPLE))[:, rows] @ scores).tolist()
    return mean, deviation, *(round(wave, 3) for wave in waves)


@lru_cache(1)
def _waves(rows: int) -> Floats:
    return np.cos(np.outer([1, 2, 3, 4], np.arange(rows) ** 2 % 10_007))


def _change(then: tuple[float, ...], now: tuple[float, ...]) -> float:
    """0 for the same rows in the same order, in any units. For other rows it is 1 or so."""
    return float(abs(np.subtract(now[2:], then[2:])).max()) if now else np.inf
