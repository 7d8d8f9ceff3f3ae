"""A quick model of some of the rows, by which the search decides what to try."""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.fits.tree_growing import TreeLearner
from gmbl.committee.fits.trees import Trees
from gmbl.committee.learner import Effort, Sample, Task, Trial
from gmbl.engine.runtime.workers import parallel_map
from gmbl.search.folds import Split

MOST_ROWS = 6_000
_TREES = TreeLearner(
    depth=5, rate=0.08, speedup=3.0, ridge=2.0, least_rows=5, input_share=0.6, most_trees=120
)
_FOLDS = 3


class Pilot(NamedTuple):
    rows: Ints  # that were held out
    fitted: Floats
    losses: Floats
    uses: Floats  # by column: its share of the splits, where those near the root count for more


def some_rows(sample: Sample) -> Sample:
    step = -(-len(sample) // MOST_ROWS)
    return sample.take(np.arange(0, len(sample), step)) if step > 1 else sample


def run_pilot(sample: Sample, columns: list[int]) -> Pilot | None:
    """The same rows always have the same folds, so that two pilots can be compared."""
    folds = Split(len(sample), sample.holdout, len(sample), np.random.default_rng(0)).folds(_FOLDS)
    tasks = [
        Task(training, held, inputs, inputs, {}, Effort(0, 0, 0), seed)
        for seed, (training, held) in enumerate(folds)
        if (inputs := sample.take(training).varying(columns))
    ]
    if not tasks or len(tasks) < len(folds):
        return None
    trials = parallel_map(_try, sample, tasks)
    rows, length = np.concatenate([t.held for t in tasks]), max(len(t.predictions) for t in trials)
    paths = (t.predictions.take(range(length), axis=0, mode="clip") for t in trials)
    path = np.concatenate(list(paths), axis=1)
    losses = sample.losses(path, sample.y[rows]) * sample.weight[rows]
    best = int(losses.sum(axis=1).argmin())
    uses = np.sum([_uses(trial.state, sample.x.shape[1]) for trial in trials], axis=0)
    return Pilot(rows, path[best], losses[best], uses / max(np.sum(uses), 1e-300))


def _try(sample: Sample, task: Task) -> Trial:
    return _TREES.try_fold(sample, task)


def _uses(fit: Trees, width: int) -> Floats:
    trees, nodes = np.nonzero(fit.splits >= 0)
    columns = np.array([fit.extras[~c].input if c < 0 else c for c in fit.columns], np.int64)
    worth = 1 / ((1 + nodes) * (5 + trees))
    return np.bincount(columns[fit.splits[trees, nodes]], worth, width).astype(float)
