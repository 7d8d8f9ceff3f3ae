"""The rows on which gmstrings race."""

import math
from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.schema import Schema
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.gmstring import GmstringPredictor
from gmbl.engine.gmstring.cost import Cost, compiled_cost
from gmbl.engine.rows import Rows
from gmbl.model.gmstring import Gmstring
from gmbl.search.scores import row_losses

_WORST_LOSS = 1e100  # stands for no answer, and can still be squared


@dataclass(frozen=True)
class Track:
    """All that a worker needs to score a gmstring. `rows` are in random order."""

    memory: Rows
    schema: Schema
    exclusion: Exclusion
    metric: str
    scale: Floats
    rows: Ints
    frugal: bool  # an input has to gain more than the luckiest useless one would

    def __len__(self) -> int:
        return len(self.rows)

    def losses(self, task: tuple[Gmstring, Ints]) -> Floats:
        """A gmstring's leave-one-out loss at some places of `rows`."""
        gmstring, places = task
        rows = self.rows[places]
        fitted = GmstringPredictor(gmstring).leave_out(self.memory, rows, self.exclusion)
        losses = row_losses(self.schema, self.memory.y[rows], fitted, self.metric, self.scale)
        return np.fmin(losses, _WORST_LOSS)

    @property
    def toll(self) -> float:
        """The share of the loss that an input must save: about the best of so many by chance."""
        return 2 * math.log(max(len(self.schema.inputs), 1)) / len(self) if self.frugal else 0.0

    def cost(self, gmstring: Gmstring) -> Cost:
        refits = self.exclusion.ordered or self.exclusion.groups is not None
        return compiled_cost(self.memory, gmstring, refits)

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
