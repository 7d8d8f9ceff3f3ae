"""A committee fitted to one memory: what is worked out from the rows and kept, and its answers."""

import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gmbl.arrays import Floats, Growing, Ints
from gmbl.committee.admission import Admission, Forecaster
from gmbl.committee.blend import LogPool
from gmbl.committee.columns import Encoder, widened_schema
from gmbl.committee.fits.local import FittedLocal, LocalFit
from gmbl.committee.fitted_blend import FittedBlend
from gmbl.committee.gradients import gradients_of
from gmbl.committee.intervals import ErrorFeatures, IntervalModel
from gmbl.committee.member import Queries
from gmbl.committee.strays import Strays
from gmbl.data.sentinels import is_sentinel
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.engine.runtime.workers import on_cluster, one_blas_thread, parallel_map, thread_map
from gmbl.family import FAMILIES

if TYPE_CHECKING:
    from gmbl.committee.committee import Committee

_SMALL_JOB = 0.25  # seconds of numpy; loading numba takes a few times as long
_NUMPY_CALL = 5e-4  # seconds for each member, however few the queries
_PART_SECONDS, _PART_SIZES = 0.1, (64, 1024)
_WEIGHTLESS = 1e-12
_AVERAGED_DRAWS, _SPREAD_DRAWS = 16, 8


class FittedCommittee:
    """`x` are the rows that it has taken in, as columns. The `ignored` ones have no weight."""

    def __init__(self, memory: Rows, committee: "Committee") -> None:
        self.memory, self._committee = memory, committee
        self._used = np.array(committee.used, dtype=bool)
        self._schema = widened_schema(memory.schema, committee.derived)
        self._inputs = np.flatnonzero(self._used)
        self.encoder = Encoder(memory.x, memory.inputs, self._inputs.tolist(), committee.derived)
        ranges = [(-1, 2**31) if p.levels else (p.low, p.high) for p in memory.inputs]
        self._ranges = tuple(
            np.c_[np.reshape(ranges, (-1, 2)), memory.per_unit][self._inputs].T.copy()
        )
        self._usual_weight = memory.median_weight()
        self._lock = threading.Lock()
        self._admission: Admission | None = None
        self._numpy_seconds, self._compiled = 0.0, memory.busy or _has_numba()
        self._forget_rows()

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's workers fit it for themselves."""
        memory, committee = self.memory, self._committee
        settled = committee.for_inputs(memory, memory.x) if self._admission else committee
        return settled.fitted, (memory,)

    def _forget_rows(self) -> None:
        self.blends = [FittedBlend(blend, self._schema) for blend in self._committee.blends]
        self._averages: dict[LocalFit, FittedLocal] = {}
        self.__dict__.pop("leader", None)
        self.x, self.ignored = self.memory.x[:0], np.empty(0, np.int64)
        self.extent = np.outer([np.inf, -np.inf], np.ones(self.memory.y.shape[1]))  # of the outputs

    def catch_up(self) -> None:
        """Take in the rows that were added to the memory."""
        memory, committee = self.memory, self._committee
        if not len(self.x):
            stop = min(len(memory), committee.outliers.judged or 1) if committee.outliers else None
            marked = committee.marked(memory.x, memory.y)
            self._take_in(stop or len(memory), marked)
        if (old := len(self.x)) == len(memory):
            return
        ignored = self._screened(old) if committee.outliers else self.ignored
        if committee.drops_codes:
            ignored = np.union1d(
                ignored, old + np.flatnonzero(is_sentinel(memory.y[old:], memory.y))
            )
        if not set(self.ignored.tolist()) <= set(ignored.tolist()):  # no fit can give weight later
            self._forget_rows()
        self._take_in(len(memory), ignored)

    def _screened(self, old: int) -> Ints:
        """The rows without weight, once those after the `old` ones have been judged."""
        memory, models = self.memory, self._committee.spreads(self.memory.schema)

        def typical_errors(x: Floats) -> Floats:
            typical, _, features = self.error_features(Queries(x), models, with_gain=False)
            for column, model in models.items():
                typical[:, column] = model.typical_error(features.of_column(column))
            return typical

        if self._admission is None:
            new_classes = [
                column
                for each in self.blends
                if isinstance(pool := each.blend.pool, LogPool)
                for column in range(each.columns.start + len(pool.offsets), each.columns.stop)
            ]
            strays = Strays(memory, self._inputs.tolist(), np.delete(np.arange(old), self.ignored))
            self._admission = Admission(
                memory, models, np.array(new_classes, np.int64), self.ignored, strays
            )
        self._admission.screen(
            old, Forecaster(lambda x: self.predict(Queries(x)), self.noise_scales, typical_errors)
        )
        waiting = self._admission.waiting
        if self._committee.drops_codes and len(self.ignored):  # however many of them agree
            coded = is_sentinel(memory.y[self.ignored], memory.y)
            waiting = np.union1d(waiting, self.ignored[coded])
        return waiting

    def _take_in(self, stop: int, ignored: Ints) -> None:
        memory, old = self.memory, len(self.x)
        x, y = memory.x[old:stop], memory.y[old:stop]
        weight = np.ones(len(x))
        if memory.weight is not None:
            weight = memory.weight[old:stop] / self._usual_weight
        self.ignored = ignored = ignored[ignored < stop]
        if len(weightless := ignored[ignored >= old] - old):
            weight[weightless], y = _WEIGHTLESS, y.copy()
            y[weightless] = self._stores[1].array[0] if old else y[weight.argmax()]
        self.extent = np.array(
            [np.minimum(self.extent[0], y.min(0)), np.maximum(self.extent[1], y.max(0))]
        )
        new = self.encoder.encode(x), y, weight
        if not old:
            self._stores: list[Growing] = [Growing(part) for part in new]
        self.x, y, self.weight = (
            store.append(part) if old else part
            for store, part in zip(self._stores, new, strict=True)
        )
        self._errors: Floats | None = None
        with one_blas_thread() if len(x) > 1 else nullcontext():  # which takes a while to set
            for blend in self.blends:
                blend.extend(self.x, y, self.weight, self._compiled and old > 0)
        self.bounds = self._committee.bounds_of(memory.schema, self.extent)

    def plain_means(self, x: Floats) -> Floats | None:
        """The short path, for a few queries with no gaps once the kernels are loaded; else None."""
        if not (self._compiled and 0 < len(x) <= _PART_SIZES[0]):
            return None
        low, high, per_unit = self._ranges
        used, beyond = x.take(self._inputs, axis=1), 0.0
        if np.count_nonzero((used >= low) & (used <= high)) < used.size:
            beyond = (np.maximum(low - used, used - high) * per_unit).max()
        if not beyond < 1:
            return None
        queries = Queries(self.encoder.encode(x, x), compiled=True)
        if beyond > 0 or len(self.blends) > 1:
            return self.means(queries)
        return self.blends[0].means_inside(queries)

    def predict(self, queries: Queries, label: str | None = None) -> Floats:
        """From here to `_run`, queries are of inputs, and are shared out among the workers."""
        if queries.rows is None and (means := self.plain_means(queries.x)) is not None:
            return means
        return self._run(_means, queries, label)[0]

    def error_features(
        self, queries: Queries, models: dict[int, IntervalModel], with_gain: bool = True
    ) -> tuple[Floats, Floats, ErrorFeatures]:
        """Predictions, how much of the rows' noise reaches them, and the signs of large errors."""
        mean, gain, ensemble, hidden = self._run(_details, queries, "Predicting", 4, with_gain)
        nearby = np.zeros(mean.shape)
        for column, model in models.items():
            nearby[:, column] = self.nearby_errors(queries, model.average)[:, column]
        return mean, gain, ErrorFeatures(nearby, ensemble, hidden, self.noise_scales(mean))

    def noise_scales(self, means: Floats) -> Floats:
        """How the noise of numbers follows their means."""
        scales = np.ones(means.shape)
        for each in self.blends:
            family, own = FAMILIES[each.blend.family], each.columns
            scales[:, own] = family.noise_scale(means[:, own], self.extent[0, own])
        return scales

    def hidden_by_gaps(self, x: Floats) -> Floats:
        """The deviation of the predictions over plausible values for each query's gaps."""
        return self._run(_hidden, Queries(x), None, 4)[0]

    def nearby_errors(self, queries: Queries, average: LocalFit | None) -> Floats:
        """A local average of the sizes of the rows' leave-one-out errors, found when needed."""
        memory, means = self.memory, []
        if average is None:
            return np.zeros((len(queries.x), memory.y.shape[1]))
        if (errors := self._errors) is None:
            errors = self._errors = np.full((len(self.x), memory.y.shape[1]), np.nan)
        for start in range(0, len(queries.x), 16 * _PART_SIZES[1]):
            part = queries.part(slice(start, start + 16 * _PART_SIZES[1]))
            near, shares = self._run(_nearby, part, None, 1, average)
            needed = np.unique(near[near >= 0])
            if len(needed := needed[np.isnan(errors[needed, 0])]):
                stored = Queries(memory.x[needed], needed, refits=False)
                fitted = self.predict(stored)
                misses = np.abs(fitted - memory.y[needed]) / self.noise_scales(fitted)
                errors[needed] = misses * np.sqrt(self.weight[needed, None])
                errors[self.ignored] = 0.0
            means.append(np.nansum(shares[:, :, None] * errors[near], axis=1))
        return np.concatenate(means)

    def neighbors(self, queries: Queries, count: int) -> list[Any]:
        return self._run(_neighbors, queries, None, 1, count)

    def gradients(self, queries: Queries, with_gain: bool) -> list[Floats]:
        times = max(2 * int(self._used.sum()), 1)
        return self._run(_slopes, queries, "Gradients", times, with_gain)

    def _run(
        self,
        task: Callable[..., tuple[Any, ...]],
        queries: Queries,
        label: str | None,
        fits_a_query: int = 1,
        *arguments: Any,
    ) -> list[Any]:
        """Split a job into parts for the workers, and join their results."""
        memory, committee = self.memory, self._committee
        asked, (rows, width) = len(queries.x), memory.y.shape
        if self._compiled and asked == 1 and not on_cluster():  # Planning would take longer.
            job = _Job(self, queries.exclusion, True)
            return list(task(job, (queries._replace(job_size=fits_a_query), *arguments)))
        in_numpy = sum(
            member.fit.numpy_slowdown * member.fit.seconds(rows, asked * fits_a_query, width)
            for member in committee.members
        )
        self._numpy_seconds += in_numpy + _NUMPY_CALL * len(committee.members)
        self._compiled |= self._numpy_seconds > _SMALL_JOB
        job = _Job(self, queries.exclusion, self._compiled)
        size = min(_PART_SECONDS / (fits_a_query * committee.seconds_per_query(memory)), asked / 8)
        size = int(np.clip(size, _PART_SIZES[0], _PART_SIZES[1] // min(fits_a_query, 4)))
        if queries.rows is not None:  # each part costs a pass over the memory
            size = max(size, min(asked // 8, rows // 500))
        bare = queries._replace(exclusion=Exclusion(), job_size=asked * fits_a_query)
        parts = [(bare.part(slice(at, at + size)), *arguments) for at in range(0, asked, size)]
        share_out = parallel_map if len(self.x) == rows else thread_map  # while rows are screened
        results = share_out(task, job, parts, label if len(parts) > 1 else None)
        return [np.concatenate(each) for each in zip(*results, strict=True)]

    @cached_property
    def leader(self) -> FittedLocal | None:
        """The local fit whose distance says which rows are a query's neighbors."""
        members = [member for blend in self.blends for member in blend.members]
        local = [member.fitted for member in members if isinstance(member.fitted, FittedLocal)]

        def share(fitted: FittedLocal) -> float:
            return sum(each.member.weight for each in members if each.member.fit == fitted.fit)

        return max(local, key=share, default=None)

    def average(self, fit: LocalFit) -> FittedLocal:
        with self._lock:
            average = self._averages.setdefault(fit, fit.on(self._schema))
            if average.space.size < len(self.x):
                weight = np.where(self.weight > _WEIGHTLESS, 1.0, _WEIGHTLESS)
                average.extend(self.x, self.x[:, :0], weight)
        return average

    def means(self, queries: Queries, share: float = 1.0) -> Floats:
        """From here on, queries are of columns unless a method says otherwise."""
        return np.hstack([blend.means(queries, share) for blend in self.blends])

    def details(self, queries: Queries, with_gain: bool) -> tuple[Floats, Floats, Floats]:
        means, gain, ensemble = np.empty((3, len(queries.x), self.memory.y.shape[1]))
        for blend in self.blends:
            own = blend.columns
            means[:, own], gain[:, own], ensemble[:, own] = blend.details(queries, with_gain)
        return means, gain, ensemble

    def average_over_gaps(self, queries: Queries, means: Floats) -> None:
        """For queries of inputs: replace the means of those with a gap that is new to members."""
        if (rows := self.encoder.has_gaps(queries.x, unflagged=True)).any():
            draws = self.encoder.draws(queries.x[rows], _AVERAGED_DRAWS, unflagged=True)
            means[rows] = self._at_draws(draws, queries.compiled, 1.0).mean(axis=0)

    def gap_deviations(self, queries: Queries) -> Floats:
        """For queries of inputs: the deviation of predictions over plausible values of the gaps."""
        hidden = np.zeros((len(queries.x), self.memory.y.shape[1]))
        if (rows := self.encoder.has_gaps(queries.x)).any():
            draws = self.encoder.draws(queries.x[rows], _SPREAD_DRAWS)
            drawn = self._at_draws(draws, queries.compiled, 0.5)
            hidden[rows] = np.hypot.reduce(drawn - drawn.mean(axis=0)) / len(drawn) ** 0.5
        return hidden

    def _at_draws(self, draws: Floats, compiled: bool, share: float) -> Floats:
        means = self.means(
            Queries(np.concatenate(draws), compiled=compiled, job_size=len(draws) * draws.shape[1]),
            share,
        )
        return means.reshape(*draws.shape[:2], -1)


def _has_numba() -> bool:
    return "gmbl.committee.fits.local_kernels" in sys.modules


class _Job(NamedTuple):
    fitted: FittedCommittee
    exclusion: Exclusion
    compiled: bool

    def open(self, part: Queries) -> tuple[FittedCommittee, Queries, Queries]:
        """The members, and the part as inputs and as columns."""
        fitted = self.fitted
        given = part._replace(exclusion=self.exclusion, compiled=self.compiled)
        x = fitted.encoder.encode(part.x) if part.rows is None else fitted.x[part.rows]
        return fitted, given, given._replace(x=x)


def _means(job: _Job, task: tuple[Queries]) -> tuple[Floats]:
    fitted, given, queries = job.open(*task)
    means = fitted.means(queries)
    if given.rows is None:
        fitted.average_over_gaps(given, means)
    return (means,)


def _details(job: _Job, task: tuple[Queries, bool]) -> tuple[Floats, ...]:
    fitted, given, queries = job.open(task[0])
    means, gain, ensemble = fitted.details(queries, with_gain=task[1])
    fitted.average_over_gaps(given, means)
    return means, gain, ensemble, fitted.gap_deviations(given)


def _hidden(job: _Job, task: tuple[Queries]) -> tuple[Floats]:
    fitted, given, _ = job.open(*task)
    return (fitted.gap_deviations(given),)


def _nearby(job: _Job, task: tuple[Queries, LocalFit]) -> tuple[Ints, Floats]:
    fitted, _, queries = job.open(task[0])
    return fitted.average(task[1]).weigh(queries)


def _neighbors(job: _Job, task: tuple[Queries, int]) -> tuple[Any, ...]:
    (fitted, _, queries), count = job.open(task[0]), task[1]
    if fitted.leader:
        return fitted.leader.nearby(queries, count)
    memory, used, found = fitted.memory, fitted.encoder.used, []
    for query in queries.x:  # any distance will do
        offsets = (fitted.x[:, used] - query[used]) * memory.per_unit[used]
        squares = (np.where(memory.categorical[used], offsets != 0, offsets) ** 2).sum(axis=1)
        near = np.flatnonzero(squares <= np.partition(squares, count - 1)[count - 1])
        near = near[np.argsort(squares[near], kind="stable")[:count]]
        found.append((near, np.sqrt(squares[near]), fitted.weight[near] / fitted.weight.max()))
    return tuple(map(np.array, zip(*found, strict=True)))


def _slopes(job: _Job, task: tuple[Queries, bool]) -> tuple[Floats, Floats]:
    fitted, given, _ = job.open(task[0])
    return gradients_of(
        fitted.memory, fitted.encoder, fitted.blends, fitted.leader, given, with_gain=task[1]
    )
