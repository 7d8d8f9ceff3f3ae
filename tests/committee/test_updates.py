"""Rows that are added one at a time, as in a running loop, beside a fit to all of them."""

import numpy as np
import pytest

from gmbl.committee.fits.glm import GlmLearner
from gmbl.committee.fits.kernel_ridge import KernelRidgeLearner
from gmbl.committee.fits.local_tuning import LocalLearner
from gmbl.committee.fits.tree_growing import TreeLearner
from gmbl.committee.fits.trend import Ridge
from gmbl.engine.rows import Rows
from tests.committee.cases import committee_of, random_data, sample_of, task_for

TREND = Ridge(splines=True, products=True)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    ("learner", "classes", "tolerance"),
    [
        (TREND, 0, 1e-6),
        (KernelRidgeLearner(1.5, rotated=True), 0, 1e-6),
        (LocalLearner("linear", 20, TREND, rotated=True), 0, 1e-6),
        (TreeLearner(3, rate=0.1), 0, 0.5),
        (TreeLearner(3, rate=0.1), 2, 0.5),
        (GlmLearner(), 2, 0.1),
        (GlmLearner(), 3, 0.3),
    ],
)
def test_answers_move_as_far_as_a_refit_would_move_them(learner, classes, tolerance, compiled):
    data = random_data(np.random.default_rng(classes), 220, classes)
    committee = committee_of(data, learner.finish(sample_of(data), task_for(data), (), 3))
    whole, queries = Rows.of(data, compiled), data.x[205:]
    memory, answers = whole.take(np.arange(200)), []
    for row in range(200, 220):
        weight = None if whole.weight is None else whole.weight[row, None]
        memory.add(data.x[row, None], data.y[row, None], data.schema.inputs, weight)
        answers.append(committee.predict(memory, queries).mean)
    fresh = whole.take(np.arange(201))
    committee.predict(fresh, queries)  # so that it has the same unit of weight
    weight = None if whole.weight is None else whole.weight[201:]
    fresh.add(data.x[201:], data.y[201:], data.schema.inputs, weight)
    wanted = committee.predict(fresh, queries).mean
    assert np.linalg.norm(answers[-1] - wanted) < tolerance * np.linalg.norm(wanted - answers[4])
