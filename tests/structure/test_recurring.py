"""Rows that recur: a match is trusted as far as other matches bear that out."""

import numpy as np
import pytest

from gmbl import Dataset, Model
from gmbl.engine.exclusion import Exclusion


def recipes(seed, own):
    """Synthetic: 300 rows of 200 settings. Each setting has an effect of its `own`."""
    random = np.random.default_rng(seed)
    x, effects = random.random((200, 3)).round(3), random.normal(0, own, 200)
    chosen = random.integers(0, 200, 300)
    return x[chosen], 3 * x[chosen, 0] + effects[chosen] + random.normal(0, 0.1, 300)


def test_a_match_is_trusted_and_left_out_as_asked(tmp_path):
    x, y = recipes(0, own=1.0)
    found = Model.search(Dataset(x[:200], y[:200]), max_inputs=3)
    found.save(tmp_path / "model.gmbl")
    model, again = Model.load(tmp_path / "model.gmbl"), np.isin(x[200:, 0], x[:200, 0])
    misses = model.predict(x[200:]).values[:, 0] - y[200:]
    assert np.sqrt(np.mean(misses[again] ** 2)) < 0.25
    cells = np.unique(x[:200, 0], return_inverse=True)[1]
    row = np.bincount(cells)[cells].argmax()
    alone, together = (
        model.predictor.leave_out(model.memory, np.array([row]), rule)
        for rule in (Exclusion(), Exclusion(cells))
    )
    assert alone == pytest.approx(y[row], abs=0.4)
    assert together == model.predictor.committee.leave_out(
        model.memory, np.array([row]), Exclusion(cells)
    )
    model.add([0.5, 0.5, 0.5], 3.0)
    assert model.predict([0.5, 0.5, 0.5]).values.item() == pytest.approx(3.0, abs=0.2)


def test_a_pasted_file_gets_no_trust_and_no_better_holdout():
    random = np.random.default_rng(0)
    x, y = random.random((60, 2)), random.normal(size=60)
    report = Model.search(Dataset(np.vstack([x, x]), np.append(y, y))).report
    assert report.repeats is None and report.holdout[0].rmse > 0.8 * y.std()
    assert "Exact copies of other rows: 60." in str(report)


def test_matches_that_share_only_noise_get_no_trust():
    assert Model.search(Dataset(*recipes(0, own=0.0))).report.repeats is None
