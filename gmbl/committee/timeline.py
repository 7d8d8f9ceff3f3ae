"""Where a query lies in time, when the rows are in time order."""

from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.committee.parts import Part, require
from gmbl.data.schema import Schema
from gmbl.engine.rows import Rows


@dataclass(frozen=True)
class Timeline(Part):
    """Time is the sum of the `inputs` times their `factors`: a date, or year, month and day.

    A query is later if its time is over `margin` past that of the last row.
    """

    kind = "timeline"
    inputs: tuple[int, ...]
    factors: tuple[float, ...]
    margin: float = 0.0

    def times(self, x: Floats) -> Floats:
        return x[:, self.inputs] @ self.factors

    def is_later(self, memory: Rows, queries: Floats) -> Bools:
        """A query of unknown time may be."""
        last = memory.cached(self, lambda: np.fmax.reduce(self.times(memory.x)))
        return ~(self.times(queries) <= last + self.margin)

    def check(self, schema: Schema) -> None:
        require(self.inputs and all(0 <= i < len(schema.inputs) for i in self.inputs), "inputs")
        require(len(self.factors) == len(self.inputs) and self.margin >= 0, "factors")
