"""From a setting to the features between which kriging measures distance.

    a range         its value, on [-1/2, 1/2]
    listed numbers  between their value and their rank, as lists are dense where small steps matter
    a category      its levels are 1 apart, so that each has an effect of its own
    descriptors     take over part of that distance, so that like levels have like effects

Features come in groups, and the runs decide a length for each group. So they also decide how far
the descriptors are believed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gresp.space import Factor
from gresp.space.chunks import in_chunks
from gresp.surfaces.observations import Observations

_MOSTLY = 0.75
_BY_RANK = 0.6
_DESCRIBED = 0.6  # of the squared distance between two levels
_DRIFT = 2.0  # A drift from first to last may be so many times as large as a block's shift.
_MOST_LENGTHS = 12  # More descriptors than this share one.


class Embedded(NamedTuple):
    features: Floats
    offsets: Floats  # A constant, an indicator for each block, and the age if there is a drift.
    batches: Floats  # A column for each way of grouping runs. NaN is a group of its own.
    variances: Floats  # of each run's own error, as a multiple of the usual
    guides: Floats  # A column for each earlier study.


class Embedding:
    """For points of `Coordinates`. `used` are the columns of the factors that vary. `groups` has
    each feature's group, and `columns` each group's factor.
    """

    def __init__(self, runs: Observations) -> None:
        varies, factors = np.ptp(runs.points, axis=0) > 0, runs.factors
        self.factors, self.shared, self.guides = factors, runs.shared, runs.guides
        self._groupings, self._drifts = runs.groups.shape[1], runs.ages.any()
        self.used = [i for i, f in enumerate(factors) if f.free or (varies[i] and not f.block)]
        self._numbers = [i for i in self.used if not factors[i].categorical]
        self._blocks = [i for i, f in enumerate(factors) if f.block and varies[i]]
        self.block_count = sum(len(factors[i].levels) for i in self._blocks)
        self._tables = [
            (i, table) for i in self.used if factors[i].categorical for table in _tables(factors[i])
        ]
        self.columns = np.array([*self._numbers, *(i for i, _ in self._tables)], int)
        sizes = [1] * len(self._numbers) + [table.shape[1] for _, table in self._tables]
        self.groups = np.repeat(np.arange(len(sizes)), sizes)
        self._knots = {i: _knots(factors[i]) for i in self._numbers if len(factors[i].choices) > 2}

    def __call__(self, points: Floats, ages: Floats | float = 0.0) -> Embedded:
        """Of new runs: by default now, and each in a new group."""
        numbers = points[:, self._numbers] - 0.5
        for column, knots in self._knots.items():
            numbers[:, self._numbers.index(column)] += np.interp(points[:, column], *knots)
        levels = [table[points[:, column].astype(int)] for column, table in self._tables]
        blocks = [points[:, [i]] == np.arange(len(self.factors[i].levels)) for i in self._blocks]
        offsets = np.ones((len(points), 1))
        shifts = [*blocks, offsets * _DRIFT * np.reshape(ages, (-1, 1))] if self._drifts else blocks
        guides = [guide(self.factors, points) for guide in self.guides]
        return Embedded(
            np.hstack([numbers, *levels]) if levels else numbers,
            np.hstack([offsets, *shifts]) if shifts else offsets,
            np.full((len(points), self._groupings), np.nan),
            offsets[:, 0],
            np.column_stack(guides) if guides else points[:, :0],
        )

    def of_runs(self, runs: Observations) -> Embedded:
        embedded = self(runs.points, runs.ages)
        return embedded._replace(batches=runs.groups, variances=1 / runs.weights)


def categorical_share(factors: Sequence[Factor]) -> float:
    """How far a study is one of levels, from 0 to 1.

    That goes by the effects to be learned: one for each further level, and two for a number.
    """
    levels = sum(len(f.choices) - 1 for f in factors if f.free and f.categorical)
    numbers = 2 * sum(f.free and not f.categorical for f in factors)
    return min(levels / max(levels + numbers, 1) / _MOSTLY, 1)


def listed_share(factors: Sequence[Factor]) -> float:
    """Likewise, how far it is one of numbers from a list. The rest is ranges."""
    numbers = [factor for factor in factors if factor.free and not factor.categorical]
    listed = sum(bool(factor.choices) for factor in numbers) / max(len(numbers), 1)
    return (1 - categorical_share(factors)) * listed


def _knots(factor: Factor) -> tuple[Floats, Floats]:
    """The listed values on the unit scale, and how far each moves."""
    unit = factor.to_unit(np.array(factor.choices))
    return unit, _BY_RANK * (np.linspace(0, 1, len(unit)) - unit)


def _tables(factor: Factor) -> list[Floats]:
    """Each group of features, by level of `known_levels`. A last row is for an unknown level."""
    names, count = factor.known_levels, len(factor.levels)
    own = np.eye(count + 1)[np.minimum(np.arange(len(names) + 1), count)] * np.sqrt(0.5)
    if not factor.descriptors:
        return [own]
    blank = np.full_like(next(iter(factor.descriptors.values())), np.nan)
    rows = np.array([*(factor.descriptors.get(name, blank) for name in names), blank])
    described = _described(rows, count)
    if not described.size:
        return [own]
    shares = np.where(np.isnan(rows).all(axis=1, keepdims=True), 1, 1 - _DESCRIBED)
    described *= np.sqrt(_DESCRIBED)
    if described.shape[1] <= _MOST_LENGTHS:
        return [own * np.sqrt(shares), *described.T[:, :, None]]
    axes = np.linalg.svd(described[:count], full_matrices=False)[2]
    return [own * np.sqrt(shares), described @ axes.T]


def _described(rows: Floats, count: int) -> Floats:
    """Scaled so that the first `count` rows are 1 apart on average. A gap counts as the mean.

    Columns that say the same share their weight, or the property that was computed in most ways
    would decide alone.
    """
    rows = rows[:, np.fmax.reduce(rows[:count]) > np.fmin.reduce(rows[:count])]
    if not rows.size:
        return rows
    rows = np.nan_to_num(rows - np.nanmean(rows[:count], axis=0))
    rows /= np.linalg.norm(rows[:count], axis=0)
    ours = rows[:count]
    copies = in_chunks(lambda part: ((part @ ours) ** 4).sum(axis=1), ours.T, ours.shape[1])
    rows /= np.sqrt(copies)
    return rows / np.sqrt(2 * (rows[:count] ** 2).sum() / (count - 1))
