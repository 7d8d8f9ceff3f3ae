"""Which inputs a distance should have. Each one that tells nothing only pushes true neighbors away.

A quick local fit is tuned on some rows and scored on the others, since on its own rows it finds a
use even for noise. The inputs are ranked by how much its predictions depend on them. Of that list
the leading part is kept whose loss, plus a price for each input, is least; and so on with those.
"""

import math

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.descent import Descent, State
from gmbl.committee.features import first_axes
from gmbl.committee.fits.local_tuning import LocalLearner, Shape, Tuner
from gmbl.committee.learner import Effort, Sample
from gmbl.committee.transforms import Transform
from gmbl.engine.rows import Rows
from gmbl.inspection.paired import paired_gain
from gmbl.inspection.screening import inputs_by_promise
from gmbl.search.pilot import run_pilot, some_rows

_MOST_SCREENED = 64
_ROUNDS = 3
_SIZES = 10  # that are tried in a round
_SCORED_BATCHES = 5


def by_promise(sample: Sample, candidates: list[int]) -> list[int]:
    """Those of the candidates that vary, the most promising first."""
    varying = sample.varying(candidates) if (sample.y != sample.y[0]).any() else []
    if not varying:
        return []
    memory = Rows(sample.x[:, varying], sample.y, [sample.schema.inputs[i] for i in varying])
    return [varying[index] for index in inputs_by_promise(memory, sample.scale)]


def screen(
    sample: Sample, inputs: list[int], effort: Effort, seed: int
) -> tuple[list[int], list[int], State]:
    """All `inputs` with the most important first, those that are kept, and their tuned metric."""
    random, kept, state = np.random.default_rng(seed), inputs[:_MOST_SCREENED], State()
    price = math.log(max(len(kept), 1))  # of an input, in log likelihood times 2
    for _ in range(_ROUNDS if len(kept) > 1 else 0):
        trial = _Trial(sample, kept, effort, random, state)
        inputs = trial.ranked + inputs[len(kept) :]
        before, kept, state = len(kept), trial.shortest(price), state | trial.state
        if len(kept) > 0.6 * before or len(kept) <= 3:
            break
    return inputs, kept, state


def are_enough(sample: Sample, kept: list[int], inputs: list[int]) -> bool:
    """Whether the other inputs are so useless that even trees do clearly better without them."""
    if 2 * len(kept) > len(inputs) or not kept:
        return False
    sample = some_rows(sample)
    narrow, wide = run_pilot(sample, kept), run_pilot(sample, inputs)
    return bool(narrow and wide and paired_gain(wide.losses - narrow.losses).is_clear)


class _Trial:
    def __init__(
        self,
        sample: Sample,
        inputs: list[int],
        effort: Effort,
        random: np.random.Generator,
        start: State,
    ) -> None:
        axes = first_axes(sample.x, sample.schema, inputs)
        shape: Shape = "squares" if len(axes) <= 24 else "linear" if len(axes) <= 64 else "average"
        self._tuner = Tuner(
            LocalLearner(shape, 128), axes, sample, *sample.standardised(Transform())
        )
        rows = random.permutation(len(sample))
        scored = min(len(rows) // 2, _SCORED_BATCHES * effort.batch)
        self._scored, self._inputs = rows[:scored], np.array([axis.input for axis in axes])
        descent = Descent(self._tuner.blocks, max(int(effort.steps * 0.6), 20), [start])
        sensitivity = self._tuner.descend(descent, effort.batch, rows[scored:], random)
        worth = np.bincount(self._inputs, sensitivity)
        self.ranked = sorted(inputs, key=lambda index: -worth[index])
        self.state = {k: v for k, v in descent.state().items() if k[0] in ("scales", "warps")}

    def shortest(self, price: float) -> list[int]:
        whole = self._errors(self.ranked)
        bend, size = float(np.sqrt(np.mean(whole**2))) + 1e-15, len(whole)

        def cost(errors: Floats, count: int) -> float:
            return size * math.log((np.hypot(1, errors / bend) - 1).mean() + 1e-15) + price * count

        sizes = np.unique(np.geomspace(1, len(self.ranked), _SIZES + 1).round().astype(int))
        best, least = len(self.ranked), cost(whole, len(self.ranked))
        for count in sizes[-2::-1].tolist():
            if (found := cost(self._errors(self.ranked[:count]), count)) <= least:
                best, least = count, found
            elif found > least + max(0.2 * size, 10 * price):
                break
        return self.ranked[:best]

    def _errors(self, inputs: list[int] | Ints) -> Floats:
        kept = np.isin(self._inputs, inputs)[:, None]
        return self._tuner.gradients(self._scored, 1.0, kept).errors
