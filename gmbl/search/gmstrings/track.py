"""The rows on which gmstrings race, and what scoring them there costs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.schema import Schema
from gmbl.engine import api as engine
from gmbl.engine.memory import Memory
from gmbl.model.gmstring import Gmstring
from gmbl.search.scores import row_losses

_WORST_LOSS = 1e100  # stands for no answer, and can still be squared
_SAMPLED_PAIRS = 512


class Cost(NamedTuple):
    """In nominal seconds of one core. They are counted, never timed, so that searches repeat."""

    call: float
    row: float

    def of(self, rows: int) -> float:
        return self.call + rows * self.row


@dataclass(frozen=True)
class Track:
    """All that a worker needs to score a gmstring. `rows` are in random order."""

    memory: Memory
    schema: Schema
    groups: Ints | None
    ordered: bool
    metric: str
    scale: Floats
    rows: Ints
    rough: bool = False  # rank exact gmstrings by their tree mode F

    def __len__(self) -> int:
        return len(self.rows)

    def losses(self, task: tuple[Gmstring, Ints]) -> Floats:
        """A gmstring's leave-one-out loss at some places of `rows`."""
        gmstring, places = task
        if self.rough and gmstring.tree == "S":
            gmstring = replace(gmstring, tree="F")
        rows = self.rows[places]
        fitted = engine.leave_out(self.memory, gmstring, rows, self.groups, self.ordered)
        losses = row_losses(self.schema, self.memory.y[rows], fitted, self.metric, self.scale)
        return np.fmin(losses, _WORST_LOSS)

    @property
    def measure(self) -> str:
        """What `error` gives."""
        outputs = self.schema.outputs
        if all(output.classes for output in outputs):
            return "relative Brier score"
        return self.metric if len(outputs) == 1 else f"relative {self.metric}"

    def error(self, loss: float) -> float:
        """A mean loss in the output's units, or for several outputs as a share of their spread."""
        error = math.sqrt(loss) if self.measure.endswith("rmse") else loss
        return error * float(self.scale[0]) if self.measure == self.metric else error

    def cost(self, gmstring: Gmstring) -> Cost:
        rows, terms = len(self.memory), gmstring.terms(self.schema)
        moments = terms * ((terms + 1) / 2 + self.memory.y.shape[1])
        solve = 300 + terms**3 / 3 + 10 * moments
        if math.isinf(gmstring.width):
            refit = solve if self.ordered or self.groups is not None else 0
            return Cost(1e-9 * (400_000 + rows * (50 + 2 * moments)), 1e-9 * (100 + refit))
        scales = np.array([scale or 0.0 for scale in gmstring.scales])
        reach = gmstring.width**2 * (74 if gmstring.model == "A" else 37)  # to a mass of 1e-16
        near = rows * float(np.mean(self._pair_gaps @ scales**2 <= reach)) + gmstring.neighbors
        dimensions = int(np.count_nonzero(scales))
        seen = min(rows, 2 * near + 50 * 2.0 ** min(dimensions, 30))
        row = solve + seen * (1 + 0.25 * dimensions) + min(seen, 2 * near) * 0.12 * moments
        return Cost(1e-9 * (400_000 + 20 * rows), 1e-9 * row)

    @cached_property
    def _pair_gaps(self) -> Floats:
        """Squared differences of random pairs of rows, which show how many a kernel reaches."""
        memory = self.memory
        pairs = np.random.default_rng(0).integers(len(memory), size=(2, _SAMPLED_PAIRS))
        gaps = memory.to_unit(memory.x[pairs[0]]) - memory.to_unit(memory.x[pairs[1]])
        return np.minimum(np.abs(gaps), 1.0) ** 2
