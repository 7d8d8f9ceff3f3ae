"""Lowering a local fit's leave-one-out error by Adam, on a few random rows at each step."""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.runtime.workers import checkpoint
from gmbl.engine.tuned import compiled
from gmbl.engine.tuned.queries import Queries
from gmbl.search.tuning.adam import Adam
from gmbl.search.tuning.parameters import Parameters
from gmbl.search.tuning.sample import Sample

# Where the loss turns from squared to absolute, in typical errors. Even for rmse it turns early,
# as a few large errors would otherwise steer all settings. For classes that would reward false
# confidence.
BENDS = {"rmse": 1.0, "mae": 0.2, "brier": 100.0}
# A row's class says less than a number would, so the prior counts for more.
_FIRMER_FOR_CLASSES = 10.0


class Pace(NamedTuple):
    steps: int
    batch: int


class Objective(NamedTuple):
    """An error is (prediction - target) x importance."""

    sample: Sample
    targets: Floats
    importances: Floats


def slopes_at(
    objective: Objective, parameters: Parameters, points: Floats, rows: Ints, bend: float
) -> compiled.Slopes:
    sample = objective.sample
    located = np.ascontiguousarray(points[:, rows].T)
    queries = Queries(located, rows, sample.groups, sample.ordered)
    near = compiled.nearest(points, len(sample), located, queries, parameters.design.reach)
    return compiled.error_slopes(
        points,
        located,
        near,
        parameters.fit(),
        rows=rows,
        targets=objective.targets,
        importances=objective.importances,
        bend=bend,
    )


def descend(
    objective: Objective,
    parameters: Parameters,
    pace: Pace,
    random: np.random.Generator,
    steering: Ints | None = None,
) -> Floats:
    """Tune `parameters` in place, by the errors of the `steering` rows or else of all.

    Returns how much the predictions depend on each axis.
    """
    steering = np.arange(len(objective.sample)) if steering is None else steering
    size = len(steering)
    batch = min(pace.batch, size)
    adam = Adam(parameters.steps, pace.steps)
    firmness = parameters.firmness * (
        _FIRMER_FOR_CLASSES if objective.sample.loss == "brier" else 1
    )
    sensitivity = np.zeros(len(parameters.axes))
    waiting = np.empty(0, np.int64)
    square = float(np.mean((objective.targets * objective.importances) ** 2)) / 4 + 1e-30
    for step in range(1, pace.steps + 1):
        checkpoint()
        if len(waiting) < batch:
            waiting = random.permutation(steering)
        rows, waiting = waiting[:batch], waiting[batch:]
        points = parameters.points()
        bend = BENDS[objective.sample.loss] * square**0.5
        slopes = slopes_at(objective, parameters, points, rows, bend)
        square += max(1 / step, 0.2) * (float(np.mean(slopes.errors**2)) - square)
        square = max(square, 1e-30)  # a batch may have no error at all
        if 3 * step > 2 * pace.steps:
            sensitivity += np.abs(slopes.by_queries).sum(axis=0)
        slopes.by_points[:, rows] += slopes.by_queries.T

        # As a log likelihood for each row, beside which the prior fades as the rows grow.
        gradient = parameters.gradient(slopes.by_points, slopes.by_settings)
        gradient /= batch * objective.targets.shape[1] * square * min(1.0, bend / square**0.5)
        gradient += firmness * parameters.vector / size
        parameters.vector += adam.step(gradient)
    return sensitivity * parameters.points()[:-1].std(axis=1)
