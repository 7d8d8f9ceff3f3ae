import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

from gmbl import Dataset
from gmbl.search.blending import _nonnegative, blend_weights
from gmbl.search.folds import Validation, make_folds, validation_for
from gmbl.search.paired import clearly_lower


@given(st.integers(0, 10**6), st.integers(2, 60), st.booleans(), st.booleans())
def test_held_rows_and_their_groups_never_steer(seed, rows, grouped, ordered):
    random = np.random.default_rng(seed)
    groups = random.integers(0, rows // 2 + 1, rows) if grouped else None
    folds = make_folds(rows, Validation(groups, groups, groups, ordered), 1000, random)
    labels = np.arange(rows) if groups is None else groups
    for steering, held in folds:
        assert not set(labels[steering]) & set(labels[held])
        assert not ordered or steering.max() < held.min()
    held = [row for fold in folds for row in fold.held]
    assert len(held) == len(set(held))
    assert grouped or ordered or rows < 3 or len(held) == rows


def test_groups_that_share_a_copy_are_held_out_together():
    x = np.append(np.arange(20.0), 0)[:, None]
    rule = validation_for(Dataset(x, x**2, groups=np.arange(21) // 3), False, [])
    assert len(set(rule.kept_together[[0, 1, 2, 18, 19, 20]])) == 1
    assert len(set(rule.kept_together)) == 6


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
    simple = np.zeros(20, dtype=bool)
    weights = blend_weights(errors, simple, metric, 8)
    assert np.count_nonzero(weights) == 8 and weights.max() < 0.16
    errors[3] = 0
    assert blend_weights(errors, simple, metric, 8)[3] == 1


def test_a_group_is_one_piece_of_evidence():
    groups = np.repeat(np.arange(4), 100)
    losses, rivals = np.ones(400), np.array([2.0, 2.0, 0.5, 1.0])[groups]
    assert clearly_lower(losses, rivals, None)
    assert not clearly_lower(losses, rivals, groups)
