import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls
from scipy.special import softmax

from gmbl import Dataset
from gmbl.committee.fits.local_tuning import BENDS
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.inspection.paired import clearly_lower
from gmbl.search.blending import _nonnegative, log_pool, mean_weights
from gmbl.search.folds import Split, validation_for


@given(st.integers(0, 10**6), st.integers(2, 60), st.booleans(), st.booleans())
def test_held_rows_and_their_groups_never_train(seed, rows, grouped, ordered):
    random = np.random.default_rng(seed)
    groups = random.integers(0, rows // 2 + 1, rows) if grouped else None
    folds = Split(rows, Exclusion(groups, ordered), 1000, random).folds(random.choice([2, 3, 4, 6]))
    labels = np.arange(rows) if groups is None else groups
    for training, held in folds:
        assert not set(labels[training]) & set(labels[held])
        assert not ordered or training.max() < held.min()
    held = [row for fold in folds for row in fold.held]
    assert len(held) == len(set(held))
    assert grouped or ordered or rows < 3 or len(held) == rows


def test_groups_that_share_a_copy_are_held_out_together():
    x = np.append(np.arange(20.0), 0)[:, None]
    rule = validation_for(Rows.of(Dataset(x, x**2)), Exclusion(np.arange(21) // 3), [])
    assert len(set(rule.holdout.groups[[0, 1, 2, 18, 19, 20]])) == 1
    assert len(set(rule.holdout.groups)) == 6


@given(st.integers(0, 10**6), st.integers(1, 12))
def test_the_active_set_agrees_with_scipy(seed, members):
    random = np.random.default_rng(seed)
    errors = (
        random.normal(size=(30, members)) + random.normal(size=(30, 1)) * random.random(members) * 4
    )
    ours = _nonnegative(errors.T @ errors)
    theirs = nnls(np.vstack([errors, np.ones(members)]), np.append(np.zeros(30), 1))[0]
    np.testing.assert_allclose(ours / ours.sum(), theirs / theirs.sum(), atol=1e-7)


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_an_exact_member_takes_all_and_equals_share(metric):
    errors = np.random.default_rng(0).normal(size=(20, 500, 1))
    weights = mean_weights(errors, BENDS[metric], 8)
    assert np.count_nonzero(weights) == 8 and weights.max() < 0.16
    errors[3] = 0
    assert mean_weights(errors, BENDS[metric], 8)[3] == 1


def test_a_group_is_one_piece_of_evidence():
    groups = np.repeat(np.arange(4), 100)
    losses, rivals = np.ones(400), np.array([2.0, 2.0, 0.5, 1.0])[groups]
    assert clearly_lower(losses, rivals, None)
    assert not clearly_lower(losses, rivals, groups)


def test_a_log_pool_finds_the_member_that_is_right_and_undoes_its_timidity():
    random = np.random.default_rng(0)
    scores = 2 * random.normal(size=(5000, 3))
    y = np.eye(3)[(scores + random.gumbel(size=scores.shape)).argmax(axis=1)]
    votes = softmax([scores / 2 + [1, 0, 0], random.normal(size=scores.shape)], axis=2)
    weights, pool = log_pool(votes, y, np.ones(5000), np.array([False, True]), 8)
    assert weights.tolist() == [1, 0]
    assert np.abs(pool.combine(votes, weights) - softmax(scores, axis=1)).mean() < 0.01
