"""Leaving a valley that has no end.

In a exp(-b x) + c, a descent that starts with the wrong sign of b finds ever better fits as b tends
to 0 and a to infinity, where the curve is a straight line. The valley goes on beyond that limit,
with the signs of both changed, and there lies the answer. So when parameters run away for little
gain, the descent is set aside for one that starts from their mirror image. If that has not taken
the lead after a few cycles, the first goes on.
"""

from dataclasses import dataclass, field

import numpy as np

from gresp.kernelml.batch import Batch, Floats
from gresp.kernelml.cloud import Cloud
from gresp.kernelml.descent import Descent

# A parameter runs away if it grows in each of these cycles, by this factor in all, to this many
# deviations of the first batch, while the loss falls by less than this share.
CYCLES, GROWTH, SIZE, GAIN = 4, 1.5, 8.0, 0.3
MIRRORED = 0.3  # those that changed by this share of the runaway's relative change, or more
WIDTH = 0.3  # of the new cloud, over the parameters' sizes: few candidates cross 0 again
TRIAL_CYCLES = 8
FURTHER = 10  # times as far out, the mirror image gets another trial


@dataclass(eq=False)
class RunawayWatch:
    least_sizes: Floats | float = 0.0  # beyond those of the last trial
    trail: list[Batch] = field(default_factory=list)  # the descent's best after the last cycles
    set_aside: Descent | None = None
    trial_cycles: int = 0
    trials: int = 0

    def next_descent(self, descent: Descent, start_deviations: Floats) -> Descent:
        """Call it after each cycle."""
        if self.set_aside is None:
            self.trail = [*self.trail[-CYCLES:], descent.best]
            if (cloud := self._mirror_image(descent, start_deviations)) is None:
                return descent
            self.set_aside, self.trail, self.trial_cycles = descent, [], 0
            self.least_sizes = np.maximum(self.least_sizes, FURTHER * np.abs(cloud.centre))
            self.trials += 1
            return Descent(cloud, patience=0)
        self.trial_cycles += 1
        if descent.best.loss >= self.set_aside.best.loss:
            if self.trial_cycles < TRIAL_CYCLES:
                return descent
            descent = self.set_aside
        self.set_aside = None
        return descent

    def forget(self) -> None:
        self.trail, self.set_aside = [], None

    def _mirror_image(self, descent: Descent, start_deviations: Floats) -> Cloud | None:
        if len(self.trail) <= CYCLES:
            return None
        first, last = self.trail[0], self.trail[-1]
        if not first.loss - last.loss < GAIN * abs(first.loss):
            return None
        sizes = np.abs([best.points[:, 0] for best in self.trail])
        running = (np.diff(sizes, axis=0) > 0).all(axis=0) & (sizes[-1] > GROWTH * sizes[0])
        if not (
            running & (sizes[-1] > np.maximum(SIZE * start_deviations, self.least_sizes))
        ).any():
            return None
        change = np.abs(sizes[-1] - sizes[0]) / np.maximum(sizes[-1] + sizes[0], 1e-300)
        signs = np.where(change > MIRRORED * change[running].max(), -1, 1)
        deviations = np.maximum(WIDTH * sizes[-1], descent.cloud.deviations())
        return Cloud(signs * last.points[:, 0], deviations)
