"""What the guesses at groups and series look at: labels, and the residuals of a regression."""

from functools import cached_property

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.columns import Encoder
from gmbl.committee.fits.trend import Ridge
from gmbl.committee.learner import Effort, Sample, Task
from gmbl.data.copies import copy_groups
from gmbl.engine.rows import Rows

LOOKED_AT = 6_000  # rows
_PILOT_TERMS = 150
_FEWEST_ROWS = 1.3  # of a label, on average


class Evidence:
    """The rows, with each copy counted once, and the `inputs` that may be used."""

    def __init__(self, memory: Rows, usable: list[int]) -> None:
        first = np.unique(copy_groups([*memory.x.T, *memory.y.T]), return_index=True)[1]
        self.memory = memory if len(first) == len(memory) else memory.take(first)
        self.x = x = self.memory.x
        self.usable = usable
        self.inputs = [i for i in usable if np.fmin.reduce(x[:, i]) < np.fmax.reduce(x[:, i])]

    @cached_property
    def labels(self) -> dict[int, Ints]:
        """The inputs that could name units, with their rows' codes."""
        found = {}
        for index in self.inputs:
            values, kind = self.x[:, index], self.memory.inputs[index].kind
            if kind != "date" and not (values[:100] % 1 > 0).any() and not (values % 1 > 0).any():
                codes = np.unique(values, return_inverse=True)[1]
                if _FEWEST_ROWS * (codes.max() + 1) <= len(codes) and np.isnan(values).mean() < 0.1:
                    found[index] = codes
        return found

    @cached_property
    def targets(self) -> Floats:
        """The outputs about their means and of unit size, with far ones drawn in."""
        y = self.memory.y
        low, high = np.nanquantile(y, [0.05, 0.95], axis=0)
        slack = np.where(high > low, high - low, np.inf)
        y = y.clip(low - slack, high + slack)
        y = np.nan_to_num(y - np.nanmean(y, axis=0))
        return y / Sample(self.memory.schema, self.x, y, np.ones(len(y))).scale

    def residuals(
        self, rows: Ints, inputs: list[int], splines: bool, targets: Floats | None = None
    ) -> Floats:
        """What a ridge regression leaves of its `targets`, or of these, with far ones drawn in."""
        memory = self.memory.take(rows)
        x = Encoder(memory.x, memory.inputs, inputs, ()).filled(memory.x)
        sample = Sample(memory.schema, x, memory.y, np.ones(len(x)))
        targets = self.targets[rows] if targets is None else targets
        if inputs := sample.varying(inputs):
            effort = Effort(0, 0, min(len(x) // 4, _PILOT_TERMS) + 2)
            task = Task(rows[:0], rows[:0], inputs, inputs, {}, effort, 0)
            targets = Ridge(splines=splines).trend(task, sample, targets)[1]
        reach = 3 * targets.std(axis=0)
        targets = targets.clip(-reach, reach)
        return targets - targets.mean(axis=0)


def means_by(codes: Ints, columns: Floats) -> Floats:
    sums = np.column_stack([np.bincount(codes, column) for column in columns.T])
    return sums / np.bincount(codes)[:, None]
