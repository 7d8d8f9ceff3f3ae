"""One member at work on a memory."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Growing, Ints
from gmbl.engine.rows import Rows
from gmbl.engine.tuned.axes import from_fitted, to_fitted
from gmbl.engine.tuned.queries import Queries
from gmbl.engine.tuned.space import Space
from gmbl.engine.tuned.trend import TrendFit, trend_terms
from gmbl.model.committee import Member

# How far past the outputs' range a prediction may lie, in widths of that range: inside the
# inputs' ranges, and for each range's width that a query is outside them.
_OVERSHOOT = 0.5
_OVERSHOOT_OUTSIDE = 10.0
PROBES = 64


class Smoothing(NamedTuple):
    """A member's predictions as weights: on the `near` rows, and on the trend's coefficients."""

    near: Ints | None
    weights: Floats | None
    terms: Floats | None


class MemberFit:
    def __init__(self, member: Member, memory: Rows) -> None:
        self.member, self._memory = member, memory
        self.space = Space(member.local) if member.local else None
        shape = len(memory.inputs), memory.y.shape[1]
        self._trend = TrendFit(member.trend, *shape) if member.trend else None
        # Fitting differences from one row keeps the digits of outputs far from 0.
        self._origin = to_fitted(memory.y[:1], member)
        self._targets = np.empty((0, memory.y.shape[1]))
        self._growing = Growing(self._targets)
        self._low = self._high = memory.y[0]
        self.catch_up()

    def catch_up(self) -> None:
        """Take in the rows that were added to the memory."""
        x, old = self._memory.x, len(self._targets)
        if old == len(x):
            return
        y = self._memory.y[old:]
        self._low, self._high = np.minimum(self._low, y.min(0)), np.maximum(self._high, y.max(0))
        self._targets = self._growing.append(to_fitted(y, self.member) - self._origin)
        if self.space:
            self.space.extend(x)
        if self._trend:
            self._trend.extend(x, self._targets)
            self.__dict__.pop("_probe_coefficients", None)

    def smoothing(self, queries: Queries, compiled: bool) -> Smoothing:
        near = weights = terms = None
        if self.space:
            near, weights = self.space.weigh(queries, compiled)
        if self._trend:
            terms = trend_terms(queries.x, self._trend.trend)[0]
            if near is not None and weights is not None:
                terms -= _weighted_rows(self._trend.terms, near, weights, compiled)
        return Smoothing(near, weights, terms)

    def predict(self, queries: Queries, smoothing: Smoothing, compiled: bool) -> Floats:
        """The local fit to what the trend leaves over, plus the trend."""
        near, weights, terms = smoothing
        fitted = self._origin
        if near is not None and weights is not None:
            fitted = fitted + _weighted_rows(self._targets, near, weights, compiled)
        if self._trend and terms is not None:
            fitted = fitted + self._trend.evaluate(terms, queries)
        slack = self._overshoot(queries.x)[:, None] * (self._high - self._low)
        return np.clip(from_fitted(fitted, self.member), self._low - slack, self._high + slack)

    def echo(self, smoothing: Smoothing) -> Floats:
        """(queries, PROBES): the predictions if the outputs were fixed random signs.

        Their mean square is the variance that unit noise gives a prediction. Unlike the weights
        themselves, they can simply be added up over members and differenced between queries.
        """
        near, weights, terms = smoothing
        echo = 0.0 if terms is None else terms @ self._probe_coefficients
        if near is not None and weights is not None:
            echo = echo + (weights[:, None].astype(np.float32) @ _probes(near))[:, 0]
        return np.asarray(echo)

    @cached_property
    def _probe_coefficients(self) -> Floats:
        assert self._trend
        terms = self._trend.terms
        return self._trend.inverse @ (terms.T @ _probes(np.arange(len(terms))))

    def _overshoot(self, x: Floats) -> Floats:
        numbers = [j for j in sorted(self.member.inputs) if not self._memory.categorical[j]]
        unit = self._memory.to_unit(x)[:, numbers]
        outside = np.maximum(np.abs(unit - 0.5) - 0.5, 0.0).sum(axis=1)
        return _OVERSHOOT + _OVERSHOOT_OUTSIDE * outside


def _weighted_rows(table: Floats, near: Ints, weights: Floats, compiled: bool) -> Floats:
    if compiled:
        from gmbl.engine.tuned.compiled import weighted_rows

        return weighted_rows(table, near, weights)
    return (weights[:, None] @ table[near])[:, 0]


def _probes(rows: Ints) -> Floats:
    """64 signs for each row: the bits of its SplitMix64 hash."""
    bits = (rows + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.unpackbits(bits[..., None].view(np.uint8), axis=-1) * np.float32(2) - np.float32(1)
