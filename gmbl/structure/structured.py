"""The model for groups and series: a blend of mixed models, on top of a committee."""

import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.parts import require
from gmbl.committee.strays import Strays
from gmbl.data.schema import Schema
from gmbl.data.text import count
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.predictor import Fits
from gmbl.engine.rows import FARTHEST, Rows
from gmbl.structure.blend import KNOWN, LATER, MixedBlend
from gmbl.structure.fitted import FittedStructure
from gmbl.structure.panel import Layout, Panel
from gmbl.structure.terms import TIME
from gmbl.structure.wrapper import Wrapper

_STEP = 0.02  # of an input's range, for a gradient
_MODEL_SECONDS = 2e-5  # for a query


@dataclass(frozen=True)
class Structured(Wrapper):
    """In time order, rows are left out in blocks of `lead` periods."""

    kind = "structured"
    layout: Layout
    blends: tuple[MixedBlend, ...]
    drops_copies: bool = False
    lead: int = 1

    @cached_property
    def _corrects_committee(self) -> bool:
        return any(not model.basis for blend in self.blends for model in blend.models)

    @cached_property
    def used(self) -> tuple[bool, ...]:
        models = [model for blend in self.blends for model in blend.models]
        own = set(self.layout.inputs).union(*(model.inputs for model in models))
        return tuple(
            index in own or (used and self._corrects_committee)
            for index, used in enumerate(self.committee.used)
        )

    @cached_property
    def needed(self) -> tuple[bool, ...]:
        optional = () if self.layout.timeline else self.layout.group
        return tuple(used and index not in optional for index, used in enumerate(self.used))

    def vouched_for(self, memory: Rows, queries: Floats) -> tuple[Floats, int]:
        layout, panel = self.layout, self._fitted(memory).panel
        times, group, vouched = layout.times(queries), list(layout.group), queries.copy()
        is_within = (times >= panel.earliest) & (times <= panel.latest + layout.horizon + 0.5)
        stored = np.fmax.reduce(memory.x[panel.pooled_rows[:100]])
        for index in layout.inputs:
            vouched[is_within, index] = stored[index]
        vouched[:, group] = stored[group]
        is_named = ~np.isnan(queries[:, group]).any(axis=1)
        return vouched, int((is_named & (panel.find(queries) < 0)).sum())

    @property
    def has_seen_outputs(self) -> bool:
        return self._corrects_committee and self.committee.has_seen_outputs

    def predict(
        self, memory: Rows, queries: Floats, level: float | None = None, gradient: bool = False
    ) -> Fits:
        fits = self._predict(memory, queries, level)
        if not gradient:
            return fits
        slope = np.zeros((*queries.shape, memory.y.shape[1]))
        slope_margin = None
        varies = np.array(self.used) & ~memory.categorical & (memory.per_unit > 0)
        varies[list(self.layout.group)] = False
        steps = np.where(varies, _STEP / np.where(varies, memory.per_unit, 1.0), np.inf)
        for index in np.flatnonzero(varies).tolist():
            shift = np.where(np.arange(len(steps)) == index, steps, 0.0)
            low, high = (self._predict(memory, queries + s * shift, None).mean for s in (-1, 1))
            slope[:, index] = (high - low) / (2 * steps[index])
        if fits.mean_margin is not None:
            # Where the committee cannot tell, the means at both ends may err in opposite ways.
            slope_margin = fits.mean_margin[:, None] / steps[:, None]
            theirs = self.committee.predict(memory, queries, level, gradient).slope_margin
            assert theirs is not None
            slope_margin = np.where((theirs > 0) & varies[:, None], theirs, slope_margin)
        unanswered = 0 * fits.mean[:, None]
        return fits._replace(
            slope=slope + unanswered,
            slope_margin=None if slope_margin is None else slope_margin + unanswered,
        )

    def _predict(self, memory: Rows, queries: Floats, level: float | None) -> Fits:
        measured = np.array(self.used)
        measured[list(self.layout.group)] = False
        with np.errstate(over="ignore", invalid="ignore"):
            away = abs(memory.to_unit(queries) - 0.5)[:, measured]
        far = np.fmax.reduce(away, axis=1, initial=0.0) > FARTHEST + 0.5
        fits = self._fitted(memory).predict(np.where(far[:, None], memory.x[:1], queries), level)
        for part in fits if far.any() else ():
            if part is not None:
                part[far] = np.nan
        return fits

    def leave_out(self, memory: Rows, rows: Ints, exclusion: Exclusion) -> Floats:
        return self._fitted(memory).leave_out(rows, exclusion, self.lead).mean

    def intervals_left_out(
        self, memory: Rows, rows: Ints, exclusion: Exclusion, level: float
    ) -> Floats:
        return self._fitted(memory).leave_out(rows, exclusion, self.lead, level).reaches

    @property
    def group_inputs(self) -> tuple[int, ...]:
        return self.layout.group

    @property
    def time_inputs(self) -> tuple[int, ...]:
        return self.layout.timeline.inputs if self.layout.timeline else ()

    def time_order(self, memory: Rows) -> Ints | None:
        times = self._fitted(memory).panel.x[:, TIME]
        return np.argsort(times, kind="stable") if self.layout.timeline else None

    def ignored(self, memory: Rows) -> Ints:
        if len(memory) > self._judged(memory):
            return self._fitted(memory).panel.ignored
        return super().ignored(memory)

    def _judged(self, memory: Rows) -> int:
        """Rows from this one on are screened as they come."""
        return self.committee.outliers.judged if self.committee.outliers else len(memory)

    def _fitted(self, memory: Rows) -> FittedStructure:
        """Kept with the memory, and brought up to date when rows have been added."""
        lock, kept = memory.cached_for(
            self, "fitted", lambda: (threading.Lock(), list[FittedStructure]()), lasting=True
        )
        with lock:
            if not kept or len(kept[0].panel.x) < len(memory):
                kept[:] = [self._caught_up(memory, kept[0] if kept else None)]
            return kept[0]

    def _caught_up(self, memory: Rows, earlier: FittedStructure | None) -> FittedStructure:
        inputs = [i for i, used in enumerate(self.used) if used and i not in self.layout.inputs]

        def without(ignored: Ints) -> FittedStructure:
            panel = Panel(memory, self.layout, self.committee, inputs, self.drops_copies, ignored)
            return FittedStructure(self.blends, panel, earlier)

        fitted = without(ignored := self.committee.ignored(memory))
        doubted = np.arange(
            max(self._judged(memory), len(earlier.panel.x) if earlier else 0), len(memory)
        )
        doubted = np.setdiff1d(
            np.append(doubted, earlier.panel.ignored if earlier else ignored), ignored
        )
        if not len(doubted):
            return fitted
        # The committee misses wild rows, as it knows no group's level.
        before = without(np.union1d(ignored, doubted))
        wild = before.wild(doubted, fitted)
        strays = Strays(memory, inputs, np.flatnonzero(before.panel.counts))
        if len(far := doubted[strays.are_far(doubted)]):
            wild = np.union1d(wild, strays.among(far, lambda x: before.predict(x, None).mean))
        return without(np.union1d(ignored, wild)) if len(wild) else fitted

    def seconds_per_query(self, memory: Rows) -> float:
        own = _MODEL_SECONDS * sum(len(blend.models) for blend in self.blends)
        return own + (super().seconds_per_query(memory) if self._corrects_committee else 0.0)

    def summary(self) -> str:
        models = count(sum(len(blend.models) for blend in self.blends), "mixed model")
        return f"a blend of {models} for {'series' if self.layout.timeline else 'groups'}"

    def explain(self, schema: Schema) -> list[str]:
        lines = [f"A tuned model: {self.summary()}.", f"{self.layout.describe(schema)}."]
        situation, words = (
            (LATER, "later periods") if self.layout.timeline else (KNOWN, "known groups")
        )
        for blend, output in zip(self.blends, schema.outputs, strict=True):
            lines.append(f"For {output.name} in {words}:")
            shares = zip(blend.mixes[situation].weights, blend.models, strict=True)
            for weight, model in sorted(shares, key=lambda each: -each[0]):
                lines += [f"  {weight:4.0%}  {model.describe()}"] if weight else []
        if self._corrects_committee:
            lines += ["The committee:", *self.committee.explain_members(schema)]
        return lines + self.committee.explain_columns(schema, self.used)

    def check(self, schema: Schema) -> None:
        self.committee.check(schema)
        self.layout.check(schema)
        require(len(self.blends) == len(schema.outputs) and self.lead > 0, "blends")
        for output, blend in enumerate(self.blends):
            blend.check(schema.of_outputs([output]))
