"""Outputs that are known in different rows: each has its own model, on the rows that have it."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.committee.committee import Committee
from gmbl.committee.parts import Part, require
from gmbl.data.schema import Schema
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.predictor import Fits, Nearby, Predictor
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError
from gmbl.structure.wrapper import Wrapper


class _Share(NamedTuple):
    model: Committee | Wrapper
    memory: Rows
    rows: Ints  # of the whole memory
    columns: slice

    def among(self, rows: Ints) -> tuple[Any, Ints]:
        """Which of these rows it has, and their places in its own memory."""
        has = np.isin(rows, self.rows)
        return has, self.rows.searchsorted(rows[has])


@dataclass(frozen=True)
class ByOutput(Part, Predictor):
    """Each of the `models` is for so many of the outputs as `counts` says, in their order."""

    kind = "by output"
    models: tuple[Wrapper | Committee, ...]
    counts: tuple[int, ...]

    @classmethod
    def import_kinds(cls) -> None:
        Wrapper.import_kinds()

    @cached_property
    def used(self) -> tuple[bool, ...]:
        return tuple(map(any, zip(*(model.used for model in self.models), strict=True)))

    @cached_property
    def needed(self) -> tuple[bool, ...]:
        return tuple(map(any, zip(*(model.needed for model in self.models), strict=True)))

    @property
    def has_seen_outputs(self) -> bool:
        return any(model.has_seen_outputs for model in self.models)

    def predict(
        self, memory: Rows, queries: Floats, level: float | None = None, gradient: bool = False
    ) -> Fits:
        fits = [s.model.predict(s.memory, queries, level, gradient) for s in self._shares(memory)]
        parts: list[Any] = [
            None if each[0] is None else np.concatenate(each, axis=-1)
            for each in zip(*fits, strict=True)
        ]
        return Fits(*parts)

    def leave_out(self, memory: Rows, rows: Ints, exclusion: Exclusion) -> Floats:
        """A row that lacks an output is a plain query of that output's model."""
        fitted = np.empty((len(rows), memory.y.shape[1]))
        for share in self._shares(memory):
            (has, own), model = share.among(rows), share.model
            if has.any():
                rule = exclusion.take(share.rows)
                fitted[has, share.columns] = model.leave_out(share.memory, own, rule)
            if not has.all():
                fitted[~has, share.columns] = model.predict(share.memory, memory.x[rows[~has]]).mean
        return fitted

    def intervals_left_out(
        self, memory: Rows, rows: Ints, exclusion: Exclusion, level: float
    ) -> Floats:
        reaches = np.full((2, len(rows), memory.y.shape[1]), np.nan)
        for share in self._shares(memory):
            has, own = share.among(rows)
            if has.any():
                reaches[:, has, share.columns] = share.model.intervals_left_out(
                    share.memory, own, exclusion.take(share.rows), level
                )
        return reaches

    def vouched_for(self, memory: Rows, queries: Floats) -> tuple[Floats, int]:
        first = self._shares(memory)[0]
        return first.model.vouched_for(first.memory, queries)

    def neighbors(self, memory: Rows, queries: Floats, count: int) -> Nearby:
        """Among the rows that have the first output."""
        model, own, rows, _ = self._shares(memory)[0]
        near = model.neighbors(own, queries, min(count, len(own)))
        return near._replace(rows=np.where(near.rows < 0, -1, rows[near.rows]))

    def bounds(self, memory: Rows) -> Floats:
        return np.hstack([share.model.bounds(share.memory) for share in self._shares(memory)])

    def ignored(self, memory: Rows) -> Ints:
        each = [s.rows[s.model.ignored(s.memory)] for s in self._shares(memory)]
        return np.unique(np.concatenate(each))

    def ignored_outputs(self, memory: Rows) -> Bools:
        marks = np.zeros((len(memory), len(memory.outputs)), bool)
        for share, (_, outputs) in zip(self._shares(memory), self._outputs(), strict=True):
            marks[share.rows[:, None], outputs] = share.model.ignored_outputs(share.memory)
        return marks

    def with_ignored(self, schema: Schema, x: Floats, y: Floats, marks: Bools) -> Self:
        models = []
        for model, outputs in self._outputs():
            own = y[:, schema.columns_of(outputs)]
            has = np.flatnonzero(~np.isnan(own).any(axis=1))
            ignored = marks[has][:, outputs]
            models.append(model.with_ignored(schema.of_outputs(outputs), x[has], own[has], ignored))
        return replace(self, models=tuple(models))

    def seconds_per_query(self, memory: Rows) -> float:
        return sum(share.model.seconds_per_query(share.memory) for share in self._shares(memory))

    def explain(self, schema: Schema) -> list[str]:
        lines = ["Each output has a model of its own, on the rows that have it."]
        for model, outputs in self._outputs():
            own = schema.of_outputs(outputs)
            lines += [f"For {', '.join(y.name for y in own.outputs)}:", *model.explain(own)]
        return lines

    def summary(self) -> str:
        return "a model for each output, on the rows that have it"

    def to_json(self) -> dict[str, Any]:
        return {"committee": self.saved_form()}

    def check(self, schema: Schema) -> None:
        require(len(self.models) == len(self.counts) and min(self.counts, default=0) > 0, "counts")
        require(sum(self.counts) == len(schema.outputs), "counts")
        for model, outputs in self._outputs():
            model.check(schema.of_outputs(outputs))

    def _outputs(self) -> Iterator[tuple[Committee | Wrapper, range]]:
        for model, stop, count in zip(
            self.models, np.cumsum(self.counts), self.counts, strict=True
        ):
            yield model, range(stop - count, stop)

    def _shares(self, memory: Rows) -> list[_Share]:
        """Kept with the memory, and brought up to date when rows have been added."""
        lock, shares, seen = memory.cached_for(
            self, "shares", lambda: (threading.Lock(), list[_Share](), [0]), lasting=True
        )
        with lock:
            if seen[0] < len(memory):
                olds: list[_Share | None] = [*shares] or [None] * len(self.models)
                pairs = zip(self._outputs(), olds, strict=True)
                shares[:] = [_grown(old, *own, memory, seen[0]) for own, old in pairs]
                seen[0] = len(memory)
            return list(shares)


def _grown(
    old: _Share | None, model: Committee | Wrapper, outputs: range, memory: Rows, start: int
) -> _Share:
    columns = memory.schema.columns_of(outputs)
    rows = start + np.flatnonzero(~np.isnan(memory.y[start:, columns]).any(axis=1))
    x, y = memory.x[rows], memory.y[rows, columns]
    weight = None if memory.weight is None else memory.weight[rows]
    if old is None:
        own = memory.schema.of_outputs(outputs).outputs
        if not len(rows):
            raise GmblError(f"no row has a value for {own[0].name}; the model needs some")
        return _Share(model, Rows(x, y, memory.inputs, memory.busy, weight, own), rows, columns)
    if len(rows):
        old.memory.add(x, y, memory.inputs, weight)
    return old._replace(rows=np.append(old.rows, rows))
