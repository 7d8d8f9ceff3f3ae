"""Outliers: rows whose outputs a committee takes for mistakes, and gives no weight.

One rule serves the search, and the rows that are added later. It has two parts.

1. The row's error stands far above the tail of the other rows' errors. That tail is taken to be
   Pareto's, with the index g (Hill, 1975), so the largest error exceeds the second by the factor f
   with the probability f^(-1/g). A heavy tail needs a far wider gap than a light one, and a
   slipped decimal point that would explain the error lowers the bar.
2. No other rows bear it out. Mistakes fall anywhere, so errors that go the same way in rows that
   are alike, or that share a rare value of one input, are real.
"""

import math
import zlib
from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.committee.parts import Part, require
from gmbl.data.copies import copy_groups, row_hashes
from gmbl.data.schema import Schema

AROUND, IN_A_ROW = 4, 2  # of so many added rows on either side, so many must agree

_LEAST_INDEX = 0.15
_SURPRISE, _SLIP_SURPRISE = 5.0, 1.5  # minus the log of that probability
_LEAST_GAP = 1.5
_SLIPS = (0.001, 0.01, 0.1, 10.0, 100.0, 1000.0)
_COINCIDENCE = 0.025  # what is less likely than this is none
_MOST_ALLIES, _MOST_RANKED = 8, 20_000
_FEW_VALUES = 20  # Among more, a new one is only the next day or the next patient.


@dataclass(frozen=True)
class Outliers(Part):
    """The first `judged` rows have been screened, and later ones are as they come.

    Outliers are marked by checksums, so that a model file holds none of their values. A row stays
    one for as long as it stays as it is. An output that is farther from all others than their
    range is wide stays one whatever becomes of its inputs, as when a column is rounded.
    """

    kind = "outliers"
    judged: int
    rows: tuple[int, ...] = ()
    outputs: tuple[int, ...] = ()  # of one byte, which tells nothing of the value

    @classmethod
    def of(cls, x: Floats, y: Floats, rows: Ints) -> "Outliers":
        whole, outputs = _checksums(x[rows], y[rows])
        return cls(len(x), tuple(whole.tolist()), tuple(outputs.tolist()))

    def among(self, x: Floats, y: Floats) -> Bools:
        if not self.rows:
            return np.zeros(len(x), bool)
        whole, outputs = _checksums(x, y)
        alike = np.isin(outputs, self.outputs)
        return np.isin(whole, self.rows) | _far_from_the_rest(y, alike)

    def check(self, schema: Schema) -> None:
        require(self.judged >= 0 and len(self.rows) == len(self.outputs), "judged")


@dataclass(frozen=True)
class OutlierByValue(Part):
    """How version 2 of the model file marks a row."""

    kind = "wild row"
    outputs: tuple[float, ...]
    inputs: int  # their checksum

    @staticmethod
    def among(marks: tuple["OutlierByValue", ...], x: Floats, y: Floats) -> Bools:
        found, alike = np.zeros((2, len(x)), bool)
        for row in np.flatnonzero(np.isin(y[:, 0], [v for m in marks for v in m.outputs[:1]])):
            outputs, inputs = tuple(y[row].tolist()), repr((x[row] + 0.0).tolist())
            found[row] = OutlierByValue(outputs, zlib.crc32(inputs.encode())) in marks
            alike[row] = any(mark.outputs == outputs for mark in marks)
        return found | _far_from_the_rest(y, alike)


def _checksums(x: Floats, y: Floats) -> tuple[Ints, Ints]:
    """Columns of 0 are skipped, so that a class that comes later changes none."""
    outputs = np.zeros(len(y), np.uint64)
    for place, column in enumerate(y.T):
        outputs += row_hashes([column]) * np.uint64(2 * place + 1)
    whole = row_hashes(list(x.T)) ^ outputs if x.shape[1] else outputs
    return (whole >> np.uint64(32)).astype(np.int64), (outputs >> np.uint64(56)).astype(np.int64)


def _far_from_the_rest(y: Floats, some: Bools) -> Bools:
    if not some.any() or (~some).sum() < 2:
        return np.zeros(len(y), bool)
    low, high = np.fmin.reduce(y[~some]), np.fmax.reduce(y[~some])
    return some & ((np.maximum(low - y, y - high) > high - low) & (high > low)).any(axis=1)


def least_gap(index: float, slipped: bool, strictness: float = 1.0) -> float:
    """The log of the factor by which an outlier's error exceeds the largest sound one."""
    surprise = _SLIP_SURPRISE if slipped else _SURPRISE
    return max(strictness * surprise * max(index, _LEAST_INDEX), math.log(_LEAST_GAP))


def is_slip(y: Floats, fitted: Floats, window: Floats) -> Bools:
    """Whether `y` would be within the `window` of its prediction with its decimal point moved."""
    mended = np.min([np.abs(y * slip - fitted) for slip in _SLIPS], axis=0) <= window
    return mended & (np.abs(fitted) > 2 * window)  # near 0, some slip would explain any value


def agreeing(errors: Floats, error: Floats | float) -> Bools:
    """Which errors go the same way as `error`, and at least half as far."""
    return errors * np.sign(error) > np.abs(error) / 2


def borne_out(x: Floats, y: Floats, errors: Floats, suspects: Ints) -> Bools:
    """For each suspect, whether the rows that agree with it lie too close to it for chance.

    Copies of a row are one witness, and none for that row.
    """
    if not len(suspects) or not x.shape[1]:
        return np.zeros(len(suspects), bool)
    ranks = _Ranks(x, np.union1d(suspects, np.arange(0, len(x), len(x) // _MOST_RANKED + 1)))
    found = []
    for row in suspects:
        rows = np.append(row, np.flatnonzero(agreeing(errors, errors[row]))[:_MOST_RANKED])
        firsts = np.unique(copy_groups([*x[rows].T, y[rows]]), return_index=True)[1]
        one_input, all_inputs = ranks.shares_as_near(x[row], x[rows[firsts[1:]]])
        found.append(
            min(_chance(one_input).min(), ranks.chance_of_being_alone(x[row])) * x.shape[1]
            < _COINCIDENCE
            or _chance(all_inputs[:, None])[0] < max(_COINCIDENCE, 1.01 / (len(x) - 1))
        )
    return np.array(found)


def _chance(shares: Floats) -> Floats:
    """For each column, that some k of so many random rows would all be as near as the k-th is.

    Each k is one more try, so the later ones count for less.
    """
    nearest = np.sort(shares, axis=0)[:_MOST_ALLIES]
    counts = np.arange(1, len(nearest) + 1)
    ways = np.array([math.comb(len(shares), k) for k in counts]) * 2.0**counts / 2
    return (ways[:, None] * nearest ** counts[:, None]).min(axis=0, initial=1.0)


class _Ranks:
    """Nearness, as the share of the other rows that are at least as near. A gap is a value."""

    def __init__(self, x: Floats, rows: Ints) -> None:
        self._sorted, self._others = np.sort(x[rows], axis=0).T, max(len(rows) - 1, 1)
        first, last = self._places(x[rows])
        has_few = (1 / (last - first)).sum(axis=0) <= _FEW_VALUES
        self._middles = (first + last) / 2
        self._alone = np.where(has_few, (last - first == 1).mean(axis=0), 1.0)

    def _places(self, x: Floats) -> Ints:
        """(2, rows, inputs): where each value starts and ends among the sorted ones."""
        pairs = list(zip(self._sorted, x.T, strict=True))
        places = [[s.searchsorted(v, side) for s, v in pairs] for side in ("left", "right")]
        return np.array(places).transpose(0, 2, 1)

    def shares_as_near(self, point: Floats, others: Floats) -> tuple[Floats, Floats]:
        """For each of the others: along each input, and by all inputs together."""
        own, theirs = self._places(point[None]), self._places(others)
        between = np.maximum(own[1], theirs[1]) - np.minimum(own[0], theirs[0]) - 1
        sides = np.where(own[0] == theirs[0], 1, 2)
        distances = np.sort(np.abs(self._middles - own.mean(axis=0)).sum(axis=1))
        nearer = distances.searchsorted(np.abs((theirs - own).mean(axis=0)).sum(axis=1), "right")
        return sides * between.clip(1) / self._others, (nearer - 1).clip(1) / self._others

    def chance_of_being_alone(self, point: Floats) -> float:
        """With a value that no other row has, in an input of few values that mostly recur."""
        first, last = self._places(point[None])[:, 0]
        return float(self._alone[last - first == 1].min(initial=1.0))
