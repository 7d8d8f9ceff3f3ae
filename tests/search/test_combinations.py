"""Inputs made from inputs, on synthetic tables."""

import numpy as np

from gmbl import Dataset, Model

NAMES = ["paid", "billed", "age", "size"]


def accounts(rows, seed):
    """A bill is disputed if it was paid short, which no one input shows."""
    random = np.random.default_rng(seed)
    billed, short = random.lognormal(5, 1, rows).round(2), random.random(rows) < 0.4
    x = np.c_[billed - short * random.uniform(0.01, 2, rows), billed, random.random((rows, 2))]
    return x, np.where(short ^ (random.random(rows) < 0.03), "disputed", "settled")


def test_a_difference_is_found_named_and_credited_to_its_inputs(tmp_path):
    Model.search(Dataset(*accounts(500, 0), NAMES), save=tmp_path / "model.gmbl")
    model, (x, y) = Model.load(tmp_path / "model.gmbl"), accounts(500, 1)
    assert np.mean(model.predict(x).labels == y) > 0.94
    assert any(line.startswith("Made from them: paid") for line in model.explain())
    shares = {use.name: use.importance for use in model.importance()}
    assert list(shares) == NAMES and shares["paid"] + shares["billed"] > 0.9


def test_none_is_made_where_the_inputs_act_alone():
    random = np.random.default_rng(0)
    x = random.random((400, 6))
    y = np.sin(6 * x[:, 0]) + (x[:, 1] > 0.5) + random.normal(0, 0.3, 400)
    assert not Model.search(Dataset(x, y)).predictor.derived
