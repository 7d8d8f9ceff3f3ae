"""A linear mixed model, on the output's own scale or on logs:

    y = f(x) + u + noise       or       y = Z beta + u + noise

f is the committee's prediction. Z has regression terms in the inputs and in time, whose
coefficients have normal priors. u is a sum of `Term`s, drawn anew for each group. With K = LL' the
covariance of u + noise in a window, and v = inverse(L) k for a query's covariances k with its rows,

    beta = inverse(A) Z' inverse(K) y,     A = Z' inverse(K) Z + priors,  summed over the windows
    mean = z beta + v' inverse(L) (y - Z beta)
    variance = k(query, query) - v'v + r inverse(A) r',     r = z - v' inverse(L) Z

This is universal kriging, or the best linear unbiased predictor (Robinson, 1991). Rows are in time
order and L is triangular, so the first entries of v give the forecast from any earlier origin.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.committee.features import Basis
from gmbl.committee.parts import Part, require
from gmbl.data.schema import Schema
from gmbl.data.text import listed
from gmbl.engine.runtime.workers import checkpoint
from gmbl.family import LogScale
from gmbl.structure.panel import Panel
from gmbl.structure.terms import TIME, Shared, Term

FREE = 1e4  # the prior variance of the constant
ABSENT = 1e9  # the noise of a row that does not count
_USUAL_STEPS = 4.0  # with so many steps of its own, a series is half believed about its scale
_MOST_LOG_VARIANCE = 0.5  # that lifts a mean above the median
_WORTH_NAMING = 0.01
_TABLED_FROM = 2_000  # cells
_CELLS_AT_ONCE, _KEPT_CELLS = 500_000, 5_000_000


@dataclass(frozen=True)
class MixedModel(Part):
    """Variances are for the output less its `centre`, in `unit`s, on the model's scale.

    With no `basis` it corrects the committee. `priors` has a variance for each family of the basis,
    and then of the `shared` terms. With `own_scales`, a series has a unit of its own, by the size
    of its changes from row to row.
    """

    kind = "mixed model"
    terms: tuple[Term, ...] = ()
    noise: float = 1.0
    basis: Basis | None = None
    shared: Shared | None = None
    priors: tuple[float, ...] = ()
    log: LogScale | None = None
    centre: float = 0.0
    unit: float = 1.0
    own_scales: bool = False

    @property
    def inputs(self) -> set[int]:
        own = {index for term in self.terms for index in term.inputs} - {TIME}
        return own | self.basis.inputs if self.basis else own

    def forward(self, y: Floats) -> Floats:
        return self.log.forward(y) if self.log else y

    def covariance(self, a: Floats, b: Floats) -> Floats:
        """Of u, between rows of columns that broadcast."""
        total = np.zeros(np.broadcast_shapes(a.shape, b.shape)[:-1])
        terms = self.terms
        if total.size > _TABLED_FROM:  # few different lags make up a window of a regular series
            lags = abs(a[..., TIME] - b[..., TIME])
            if lags.max() < total.size and abs(lags - lags.round()).max() < 1e-7:
                steps, terms = (
                    np.arange(lags.max() + 1),
                    tuple(t for t in terms if t.inputs != {TIME}),
                )
                in_time = (t for t in self.terms if t.inputs == {TIME})
                table = sum(
                    (t.variance * t.correlation(steps, 0 * steps) for t in in_time), 0 * steps
                )
                total += table[lags.round().astype(np.int64)]
        for term in terms:
            total += term.variance * term.between(a, b)
        return total

    def describe(self) -> str:
        start = (
            "the committee" if not self.basis else "a regression" if self.basis.curves else "a mean"
        )
        shared = self.shared.words if self.shared else ()
        priors = zip(shared, self.priors[len(self.priors) - len(shared) :], strict=True)
        parts = [words for words, prior in priors if prior > _WORTH_NAMING * self.noise]
        parts += [term.words for term in self.terms]
        more = f", with {listed(list(dict.fromkeys(parts)))}" if parts else ""
        return start + more + (", on logs" if self.log else "")

    def check(self, schema: Schema) -> None:
        super().check(schema)
        families = sum(part.families for part in (self.basis, self.shared) if part)
        require(len(self.priors) == families and (self.basis or not self.shared), "priors")
        require(min(self.noise, self.unit, *self.priors) > 0, "noise")


class Forecast(NamedTuple):
    """A model's answers, on the output's own scale. Each part is (queries, columns)."""

    mean: Floats
    deviation: Floats  # of a new observation
    noise: Floats  # the part of that which no rows could take away
    log_deviation: Floats  # 0 unless the model is on logs


class Window(NamedTuple):
    """Rows of one group, divided by its `scale`."""

    x: Floats
    targets: Floats
    design: Floats
    noise: Floats  # in multiples of the model's
    absent: Floats  # further noise
    scale: float


class _Whitened(NamedTuple):
    x: Floats
    inverse: Floats  # of L
    targets: Floats
    design: Floats
    scale: float


class FittedMixed:
    """A model at work on some columns of the outputs. Windows are worked out when needed."""

    def __init__(self, model: MixedModel, panel: Panel, columns: slice) -> None:
        self.model, self.panel, self._columns = model, panel, columns
        self._last_knot = model.shared.last_knot(panel.latest) if model.shared else 0.0
        self._kept: dict[bytes, _Whitened] = {}
        self._kept_cells = 0

    def on(self, panel: Panel) -> "FittedMixed":
        """For the same rows and further ones. It keeps the windows that these leave unchanged."""
        fitted = FittedMixed(self.model, panel, self._columns)
        if self.model.basis and fitted._last_knot == self._last_knot:
            fitted._kept, fitted._kept_cells = self._kept, self._kept_cells
        return fitted

    def design(self, x: Floats, scale: Floats | float = 1.0) -> tuple[Floats, Ints]:
        """The rows of Z, and the family of each term but the constant."""
        model = self.model
        if not model.basis:
            return x[:, :0], np.empty(0, np.int64)
        terms, families = model.basis.terms(x)
        terms = terms / scale
        if not model.shared:
            return terms, families
        shared, more = model.shared.terms(x[:, TIME], self._last_knot)
        # What series share is in proportion to their size, as it is anyway on logs.
        shared = shared / scale if model.log else shared
        return np.hstack([terms, shared]), np.append(families, more + model.basis.families)

    def window(self, rows: Ints) -> Window:
        model, panel = self.model, self.panel
        values = model.forward(panel.memory.y[rows, self._columns])
        targets = (values - self._baseline(self._offsets(rows))) / model.unit
        counts = panel.counts[rows] & np.isfinite(targets).all(axis=1)
        scale = 1.0
        if model.own_scales:
            steps = np.diff(targets[counts, 0])
            own = np.sqrt(np.mean(steps**2)) if steps.any() else 1.0
            scale = float(own ** (len(steps) / (len(steps) + _USUAL_STEPS)))
        x, noise = panel.x[rows], 1 / panel.memory.relative_weights(rows)
        targets = np.where(counts[:, None], targets / scale, 0.0)
        return Window(
            x, targets, self.design(x, scale)[0], noise, np.where(counts, 0.0, ABSENT), scale
        )

    def predict(
        self,
        x: Floats,
        windows: Ints,
        offsets: Floats | None,
        origins: Floats | None = None,
        strangers: Ints | None = None,
    ) -> Forecast:
        """For rows like the panel's `x`, with the committee's `offsets` if the model needs them.

        With `origins`, each query knows only the rows up to that time. With `strangers`, beta is
        fitted without that group.
        """
        model, width = self.model, self._columns.stop - self._columns.start
        if not model.terms:
            windows = np.full(len(x), -1)
        self._prepare(windows)
        kriged, variance = np.zeros((len(x), width)), model.covariance(x, x) + model.noise
        scale, explained = np.ones((len(x), 1)), np.zeros((len(x), len(self._precision)))
        for window, asking in _by_window(windows):
            own = self._whitened(window)
            for part in np.array_split(asking, len(asking) * len(own.x) // _CELLS_AT_ONCE + 1):
                v = model.covariance(x[part, None], own.x) @ own.inverse.T
                if origins is not None:
                    v *= own.x[:, TIME] <= origins[part, None]
                kriged[part], explained[part] = v @ own.targets, v @ own.design
                variance[part] -= (v * v).sum(axis=1)
            scale[asking] = own.scale
        if model.basis:
            rest = self.design(x, scale)[0] - explained
            for alike, (inverse, coefficients) in self._solutions(origins, strangers):
                kriged[alike] += rest[alike] @ coefficients
                variance[alike] += (rest[alike] @ inverse * rest[alike]).sum(axis=1)
        return self._forecast(offsets, kriged, variance, scale)

    def leave_out(self, rows: Ints, labels: Ints, offsets: Floats | None) -> Forecast:
        """Each of `rows` without those of its window that have its label.

        With P the precision of a window's outputs, those left out together miss by
        inverse(their block of P) (P y) (Dubrule, 1983).
        """
        panel = self.panel
        if not self.model.terms:
            return self.predict(panel.x[rows], panel.window_of[rows], offsets)
        self._prepare(panel.window_of[rows])
        kriged = np.empty((len(rows), self._columns.stop - self._columns.start))
        variance, scale = np.empty(len(rows)), np.ones((len(rows), 1))
        inverse, coefficients = self._solution
        for window, asking in _by_window(panel.window_of[rows]):
            own, members = self._whitened(window), panel.rows(window)
            precision = own.inverse.T @ own.inverse
            pulls = own.inverse.T @ (own.targets - own.design @ coefficients)
            if not panel.past(window) and window in panel.pooled:  # beta is refitted too
                leverage = own.inverse.T @ own.design
                precision -= leverage @ inverse @ leverage.T
            together = labels[members, None] == labels[members]
            if together.sum() > len(members):
                covariance = np.linalg.inv(precision * together)
            else:
                covariance = np.diag(1 / precision.diagonal())
            window_rows = self.window(members)
            fitted = window_rows.targets - covariance @ pulls
            by_row = np.argsort(members)
            places = by_row[members[by_row].searchsorted(rows[asking])]
            # The variance is for an observation of the usual weight.
            others = (
                covariance.diagonal()
                - window_rows.absent
                - (window_rows.noise - 1) * self.model.noise
            )
            kriged[asking], variance[asking] = fitted[places], others[places]
            scale[asking] = own.scale
        return self._forecast(offsets, kriged, variance, scale)

    def _forecast(
        self, offsets: Floats | None, kriged: Floats, variance: Floats, scale: Floats
    ) -> Forecast:
        model, unit = self.model, self.model.unit * scale
        centre = self._baseline(offsets) + unit * kriged
        deviation = unit * np.sqrt(np.maximum(variance, model.noise))[:, None] + 0 * centre
        noise = unit * model.noise**0.5 + 0 * centre
        if not model.log:
            return Forecast(centre, deviation, noise, 0 * centre)
        mean = model.log.inverse(centre + np.minimum(deviation**2, _MOST_LOG_VARIANCE) / 2)
        gradient = model.log.inverse_gradient(centre)
        return Forecast(mean, gradient * deviation, gradient * noise, deviation)

    def _offsets(self, rows: Ints) -> Floats | None:
        return None if self.model.basis else self.panel.offsets(rows)

    def _baseline(self, offsets: Floats | None) -> Floats | float:
        if self.model.basis:
            return self.model.centre
        assert offsets is not None
        return self.model.centre + self.model.forward(offsets[:, self._columns])

    def _prepare(self, windows: Ints) -> None:
        """The committee answers faster for all rows at once."""
        if not self.model.basis and len(needed := np.unique(windows[windows >= 0])) > 1:
            self.panel.offsets(np.concatenate([self.panel.rows(each) for each in needed]))

    def _whitened(self, window: int) -> _Whitened:
        rows = self.panel.rows(window)
        if (
            whitened := self._kept.get(key := rows.tobytes() + self.panel.counts[rows].tobytes())
        ) is None:
            checkpoint()
            own = self.window(rows)
            covariance = self.model.covariance(own.x[:, None], own.x)
            inverse = inverse_factor(
                covariance + np.diag(self.model.noise * own.noise + own.absent)
            )
            whitened = _Whitened(
                own.x, inverse, inverse @ own.targets, inverse @ own.design, own.scale
            )
            if self._kept_cells > _KEPT_CELLS:
                self._kept, self._kept_cells = {}, 0
            self._kept[key] = whitened
            self._kept_cells += inverse.size + own.design.size
        return whitened

    @cached_property
    def _precision(self) -> Floats:
        """Of the coefficients, before any rows."""
        if not self.model.basis:
            return np.empty(0)
        families = self.design(self.panel.x[:1])[1]
        return 1 / np.append(FREE, np.array(self.model.priors)[families])

    def _pooled(self) -> tuple[Ints, Floats, Floats]:
        """The rows that inform beta, with their whitened targets and design."""
        parts = []
        for window in self.panel.pooled:
            own, past = self._whitened(window), self.panel.past(window)
            parts.append((self.panel.rows(window)[past:], own.targets[past:], own.design[past:]))
        rows, targets, design = map(np.concatenate, zip(*parts, strict=True))
        return rows, targets, design

    @cached_property
    def _solution(self) -> tuple[Floats, Floats]:
        """inverse(A) and beta"""
        if not self.model.basis:
            return np.empty((0, 0)), np.empty((0, self._columns.stop - self._columns.start))
        _, targets, design = self._pooled()
        return solved(design.T @ design + np.diag(self._precision), design.T @ targets)

    def _solutions(
        self, origins: Floats | None, strangers: Ints | None
    ) -> Iterator[tuple[Bools | slice, tuple[Floats, Floats]]]:
        """Queries that know the same rows, with the solution from those."""
        cases = strangers if origins is None else origins
        if cases is None:
            yield slice(None), self._solution
            return
        rows, targets, design = self._pooled()
        times, groups = self.panel.x[rows, TIME], self.panel.groups[rows]
        moments, sides = np.diag(self._precision), np.zeros((design.shape[1], targets.shape[1]))
        before = np.zeros(len(rows), bool)
        for case in np.unique(cases).tolist():
            checkpoint()
            known = groups != case if origins is None else times <= case
            changed = known != before
            signed = design[changed].T * np.where(known[changed], 1.0, -1.0)
            moments, sides = moments + signed @ design[changed], sides + signed @ targets[changed]
            before = known
            yield cases == case, solved(moments, sides)


def solved(moments: Floats, sides: Floats) -> tuple[Floats, Floats]:
    """The inverse of the moments, and the solution."""
    factor = inverse_factor(moments + 1e-11 * np.diag(moments.diagonal()))
    return factor.T @ factor, factor.T @ (factor @ sides)


def inverse_factor(covariance: Floats) -> Floats:
    """inverse(L) for LL' = covariance, along the last two axes."""
    return _inverse_lower(np.linalg.cholesky(covariance).astype(float, copy=False))


def _inverse_lower(lower: Floats) -> Floats:
    """By halves, as numpy has no triangular solver and scipy's takes long to load."""
    if (half := lower.shape[-1] // 2) < 16:
        return np.tril(np.linalg.inv(lower))
    inverse = np.zeros_like(lower)
    top = inverse[..., :half, :half] = _inverse_lower(lower[..., :half, :half])
    bottom = inverse[..., half:, half:] = _inverse_lower(lower[..., half:, half:])
    inverse[..., half:, :half] = -bottom @ lower[..., half:, :half] @ top
    return inverse


def _by_window(windows: Ints) -> Iterator[tuple[int, Ints]]:
    """Each window that is asked, with its queries."""
    order = np.argsort(windows, kind="stable")
    for asking in np.split(order, np.flatnonzero(np.diff(windows[order])) + 1):
        if len(asking) and windows[asking[0]] >= 0:
            yield int(windows[asking[0]]), asking
