"""A series as release 0.2 modelled it. No search makes one now, but saved ones still work."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.committee.committee import Committee
from gmbl.data.schema import Schema
from gmbl.engine.predictor import Fits
from gmbl.engine.rows import Rows
from gmbl.structure.timeline import Timeline
from gmbl.structure.wrapper import Wrapper


@dataclass(frozen=True)
class SecondModel(Wrapper):
    """`later` answers the queries that are over `margin` past the last row, or of unknown time."""

    kind = "second model"
    later: Committee
    timeline: Timeline
    margin: float = 0.0

    @cached_property
    def used(self) -> tuple[bool, ...]:
        pairs = enumerate(zip(self.committee.used, self.later.used, strict=True))
        return tuple(any(both) or index in self.timeline.inputs for index, both in pairs)

    def predict(
        self, memory: Rows, queries: Floats, level: float | None = None, gradient: bool = False
    ) -> Fits:
        last = memory.cached(self.timeline, lambda: np.fmax.reduce(self.timeline.periods(memory.x)))
        later = ~(self.timeline.periods(queries) <= last + self.margin)
        fits = self.committee.predict(memory, queries, level, gradient)
        if later.any():
            ahead = self.later.predict(memory, queries[later], level, gradient)
            for part, more in zip(fits, ahead, strict=True):
                if part is not None:
                    part[later] = more
        return fits

    def with_ignored(self, schema: Schema, x: Floats, y: Floats, marks: Bools) -> Self:
        return replace(
            super().with_ignored(schema, x, y, marks),
            later=self.later.with_ignored(schema, x, y, marks),
        )

    def summary(self) -> str:
        return f"{self.committee.summary()}; a second model answers for later rows"

    def explain(self, schema: Schema) -> list[str]:
        later = self.later.explain_members(schema)
        return [*self.committee.explain(schema), "For queries after the last row:", *later]
