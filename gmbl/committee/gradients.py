"""A committee's gradient, by central differences over the distance of the nearest rows.

On a finer scale a local fit shows only their noise, and trees are a staircase. All inputs' steps go
to a member in one call.
"""

from collections.abc import Sequence

import numpy as np

from gmbl.arrays import Floats
from gmbl.committee.columns import Encoder
from gmbl.committee.fits.local import FittedLocal
from gmbl.committee.fitted_blend import FittedBlend, noise_gain
from gmbl.committee.member import Queries
from gmbl.engine.rows import Rows

_STEP_ROWS, _LEAST_STEP, _MOST_STEP = 24, 0.001, 0.04  # steps are shares of an input's range


def gradients_of(
    memory: Rows,
    encoder: Encoder,
    blends: Sequence[FittedBlend],
    leader: FittedLocal | None,
    queries: Queries,
    with_gain: bool,
) -> tuple[Floats, Floats]:
    """(queries, inputs, columns) of slopes, and of their deviation if the rows' noise were 1."""
    filled = encoder.filled(queries.x)
    slope, gain = np.zeros((2, *filled.shape, memory.y.shape[1]))
    inputs = [i for i in encoder.used if memory.per_unit[i] > 0 and not memory.categorical[i]]
    if not inputs:
        return slope, gain
    steps = np.full(filled.shape, _LEAST_STEP)
    if leader:
        steps = _steps(
            memory, encoder, leader, queries._replace(x=encoder.encode(queries.x, filled))
        )
    along, given = np.arange(len(inputs)), np.tile(queries.x, (2 * len(inputs), 1))

    def across(least: float) -> tuple[Queries, Floats]:
        """Both ends of each step, and the lengths, with a row for each input and query."""
        ends = np.tile(filled, (2, len(inputs), 1, 1))
        step = (np.maximum(steps[:, inputs], least) / memory.per_unit[inputs]).T
        ends[0, along, :, inputs] -= step
        ends[1, along, :, inputs] += step
        run = (ends[1, along, :, inputs] - ends[0, along, :, inputs]).reshape(-1, 1)
        run[run == 0] = np.nan  # the step is lost in rounding
        return queries._replace(x=encoder.encode(given, ends.reshape(given.shape))), run

    leasts = {member.member.fit.least_step for blend in blends for member in blend.members}
    spans = {least: across(least) for least in leasts | {0.0}}
    run = spans[0.0][1]
    for blend in blends:
        before, after, probed = [], [], []
        for member in blend.members:
            both, own_run = spans[member.member.fit.least_step]
            votes, probes = member.probed(both, with_gain)
            low, high = votes.reshape(2, len(run), -1)
            inward = (high - low) * (1 - run / own_run) / 2
            before.append(low + inward)
            after.append(high - inward)
            probed.append(None if probes is None else np.subtract(*np.split(probes, 2)) / own_run)
        low, high = (blend.blend.pool.combine(np.array(v), blend.weights) for v in (before, after))
        for whole, part in (slope, (high - low) / run), (gain, noise_gain(probed, blend.weights)):
            part = np.broadcast_to(part, low.shape).reshape(len(inputs), len(filled), -1)
            whole[:, inputs, blend.columns] = part.swapaxes(0, 1)
    return slope, gain


def _steps(memory: Rows, encoder: Encoder, leader: FittedLocal, queries: Queries) -> Floats:
    space, inputs = leader.space, len(memory.inputs)
    located = space.locate(queries)
    near = space.nearest(located, queries, _STEP_ROWS)
    taper = space.neighborhood(located, near)[2][:, :, None]
    rows = encoder.filled(memory.x[near.ravel()]).reshape(*near.shape, inputs)
    offsets = (rows - queries.x[:, None, :inputs]) * memory.per_unit
    radius = np.sqrt((taper * offsets**2).sum(axis=1) / taper.sum(axis=1))
    return np.where(radius > 0, np.clip(radius, _LEAST_STEP, _MOST_STEP), _MOST_STEP)
