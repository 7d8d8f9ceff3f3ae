from dataclasses import replace

import numpy as np
import pytest

from gmbl import Dataset, GmblError
from gmbl.committee.fits.network import NetworkLearner, _layers, _Training
from gmbl.committee.member import Queries
from gmbl.engine.rows import Rows
from tests.committee.cases import committee_of, sample_of, task_for


def scale(rows, seed):
    """Which way a balance tips."""
    x = np.random.default_rng(seed).uniform(1, 5, (rows, 4))
    return Dataset(x, x[:, 0] * x[:, 1] > x[:, 2] * x[:, 3], classify=True)


@pytest.fixture(scope="module")
def trained():
    data, learner = scale(400, 0), NetworkLearner()
    folds = np.split(np.arange(400), 2)
    tasks = [task_for(data)._replace(training=a, held=b) for a, b in (folds, folds[::-1])]
    states = [learner.try_fold(sample_of(data), task).state for task in tasks]
    return data, learner.finish(sample_of(data), task_for(data), states, 9)


def test_its_bags_learn_a_smooth_rule_alike_in_numpy_and_compiled(trained):
    (data, member), new = trained, scale(500, 1)
    fitted = sample_of(data).fitted(member)
    plain, compiled = (fitted.predict(Queries(new.x, compiled=each)) for each in (False, True))
    np.testing.assert_allclose(plain, compiled, atol=1e-9)
    assert len(member.fit.layers[0]) == 2
    assert np.mean(plain.argmax(axis=1) == data.like(new).y.argmax(axis=1)) > 0.94


def test_the_rows_in_memory_move_its_answers(trained):
    data, member = trained
    committee, y = committee_of(data, member), data.y.copy()
    y[::4] = [1, 0]
    before, after = (
        committee.predict(
            Rows(data.x, each, data.schema.inputs, outputs=data.schema.outputs), data.x
        )
        for each in (data.y, y)
    )
    odds = [np.log(each.mean[:, 0] / each.mean[:, 1]) for each in (before, after)]
    assert np.nanmedian(odds[1] - odds[0]) > 0.1


def test_backpropagation_gives_the_gradient_of_the_log_loss(trained):
    data, member = trained
    training = _Training(member.fit, sample_of(data), data.y, 0.0, 0)
    random, rows = np.random.default_rng(0), np.arange(128)
    training._values += random.normal(0, 0.05, len(training._values)).astype(np.float32)
    training._backpropagate(rows)

    def loss(values):
        a, a_bias, b, b_bias, c, c_bias, scales = _layers(values, training._shapes)
        first = np.maximum(training._x[rows] * scales.T @ a + a_bias, 0)
        logits = np.maximum(first @ b + b_bias, 0) @ c + c_bias
        return np.mean(np.log(np.exp(logits).sum(axis=1)) - (logits * data.y[rows]).sum(axis=1))

    values, step = training._values.astype(float), 1e-7 * random.normal(size=len(training._values))
    change = (loss(values + step) - loss(values - step)) / 2
    assert training._gradient @ step == pytest.approx(change, rel=1e-3)


@pytest.mark.parametrize("weights", ["", "AAAA", "no base 64"])
def test_damaged_weights_are_refused(trained, weights):
    with pytest.raises(GmblError, match="weights"):
        replace(trained[1].fit, weights=weights).check(trained[0].schema)
