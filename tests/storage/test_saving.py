from dataclasses import replace

import numpy as np
import pytest

from gmbl import Dataset, Model
from gmbl.storage import replacing

GOOD, BAD = "L5(09):9-", "A9(09):9-"


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    x = random.uniform(size=(80, 2))
    return Dataset(x, np.sin(7 * x[:, 0]) + random.normal(0, 0.1, 80))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def interrupted(model):
    model.report = replace(model.report, interrupted=True)
    return model


@pytest.mark.parametrize("spec", [GOOD, None])
def test_a_saved_model_reproduces_the_reported_score(data, path, spec):
    found = Model.search(data, spec=spec)
    found.save(path)
    loaded = Model.load(path, data)
    assert loaded.loocv().scores[0].rmse == pytest.approx(found.report.scores[0].rmse)
    assert loaded.gmstring == str(found.report.gmstring)
    np.testing.assert_allclose(loaded.predict(data.x).values, found.predict(data.x).values)


def test_going_on_keeps_time_order_and_metric(data, path):
    Model.search(data, spec=GOOD, time=True, metric="mae").save(path)
    again = Model.search(data, spec=GOOD, start=Model.load(path, data))
    assert (again.time, again.metric, again.report.holdout) == (True, "mae", None)


@pytest.mark.parametrize("pairs", [10**9, 1], ids=["all rows", "a sample"])
def test_keep_better_replaces_only_a_model_that_is_no_better(data, path, pairs, monkeypatch):
    monkeypatch.setattr(replacing, "_PAIRS", pairs)
    good, bad = Model(data, "L50:9-"), Model(data, "A90:--")
    assert bad.save(path, keep_better=True)
    assert good.save(path, keep_better=True)
    before = path.read_bytes()
    assert not bad.save(path, keep_better=True)
    assert path.read_bytes() == before
    assert good.save(path, keep_better=True)
    assert bad.save(path)


def test_models_are_compared_on_todays_data_and_not_by_their_records(data, path):
    Model.search(Dataset(data.x, data.x[:, 1]), spec="L90:-9").save(path)
    assert Model.search(data, spec=GOOD).save(path, keep_better=True)


def test_an_interrupted_search_never_replaces_a_better_model(data, path):
    good, bad = (interrupted(Model.search(data, spec=spec)) for spec in (GOOD, BAD))
    assert bad.save(path)
    assert good.save(path)
    assert not bad.save(path)
    assert Model.load(path, data).predictor == good.predictor


def test_a_saved_model_with_columns_that_were_not_read_is_judged_by_its_record(data, path):
    fewer = Dataset(data.x[:, :1], data.y, ["other"])
    for saved, new, replaced in (GOOD, BAD, False), (BAD, GOOD, True):
        Model.search(data, spec=saved).save(path)
        assert interrupted(Model.search(fewer, spec=new[:-1])).save(path) == replaced


def test_an_interrupted_search_keeps_a_file_that_it_cannot_judge(data, path):
    path.write_text('{"format": "gmbl model", "version": 3}')
    assert not interrupted(Model.search(data, spec=GOOD)).save(path)
