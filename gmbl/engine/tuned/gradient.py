"""A committee's gradient, by central differences of its predictions."""

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine.tuned import direct
from gmbl.engine.tuned.panel import Panel
from gmbl.engine.tuned.queries import Queries

_NEIGHBORS = 24
_LEAST_STEP, _MOST_STEP = 0.001, 0.04  # of an input's range


def slopes(
    panel: Panel, queries: Queries, used: tuple[bool, ...], compiled: bool, with_gain: bool
) -> tuple[Floats, Floats]:
    """(queries, inputs, outputs): slopes, and their deviation if the rows' noise were 1."""
    memory = panel.memory
    slope, gain = np.zeros((2, *queries.x.shape, memory.y.shape[1]))
    steps = _steps(panel, queries, compiled)
    for column in np.flatnonzero(np.array(used) & ~memory.categorical & (memory.per_unit > 0)):
        x = np.array([queries.x, queries.x])
        x[:, :, column] += np.outer([-1, 1], steps[:, column] / memory.per_unit[column])
        run = (x[1, :, column] - x[0, :, column])[:, None]
        run[run == 0] = np.nan  # the step is lost in rounding
        both = Queries(np.concatenate(x))
        if with_gain:
            votes, echo = panel.votes_and_echo(both, compiled)
            gain[:, column] = np.sqrt((np.subtract(*np.split(echo, 2)) ** 2).mean(axis=1)) / run
        else:
            votes = panel.votes(both, compiled)
        before, after = np.split(panel.blend(votes), 2)
        slope[:, column] = (after - before) / run
    return slope, gain


def _steps(panel: Panel, queries: Queries, compiled: bool) -> Floats:
    """As far as the nearest rows lie, since on a finer scale a local fit shows only their noise."""
    if not (panel.leader and (space := panel.leader.space)):
        return np.full(queries.x.shape, _LEAST_STEP)
    located = space.locate(queries)
    near = space.nearest(located, queries, _NEIGHBORS, compiled)
    taper = direct.neighborhood(space.points, located, near)[2][:, :, None]
    offsets = (panel.memory.x[near] - queries.x[:, None]) * panel.memory.per_unit
    reach = np.sqrt((taper * offsets**2).sum(axis=1) / taper.sum(axis=1))
    return np.where(reach > 0, np.clip(reach, _LEAST_STEP, _MOST_STEP), _MOST_STEP)
