"""Which rows the default search and a model at work take for mistakes, on synthetic tables."""

import json

import numpy as np
import pytest

from gmbl import Dataset, Model


def plane(rows, seed):
    random = np.random.default_rng(seed)
    x = random.uniform(0, 10, (rows, 2)).round(3)
    return x, (10 + x[:, 0] + 0.5 * x[:, 1] + random.normal(0, 0.15, rows)).round(2)


def ignored(model):
    return model.predictor.ignored(model.memory).tolist()


def error(model):
    x, y = plane(200, 9)
    return np.sqrt(np.mean((model.predict(x).values[:, 0] - y) ** 2))


@pytest.fixture(scope="module")
def found():
    return Model.search(Dataset(*plane(200, 0))).predictor


@pytest.fixture
def model(found):
    return Model(Dataset(*plane(200, 0)).with_gaps(), found)


@pytest.mark.parametrize("events", [1, 3])
def test_rare_events_that_an_input_explains_are_real_and_a_typo_beside_them_is_not(events):
    x, y = plane(300, 1)
    holiday = np.isin(np.arange(300), [40, 150, 260][:events])
    y = np.where(holiday, y + 60, y)
    y[7] *= 10
    model = Model.search(Dataset(np.c_[x, holiday], y))
    assert ignored(model) == [7]
    if events > 1:
        answer = model.predict([5, 5, 1], interval=True)
        assert answer.values[0, 0] == pytest.approx(77.5, rel=0.1)


def test_typos_that_go_the_same_way_in_unlike_rows_are_all_found_also_in_a_file_pasted_twice():
    x, y = plane(200, 2)
    y[[5, 60, 130]] *= 10
    model = Model.search(Dataset(np.vstack([x, x]), np.append(y, y)))
    assert ignored(model) == [5, 60, 130, 205, 260, 330]


def test_an_output_of_999_is_a_price_if_an_input_tells_which_rows_have_it():
    x, y = plane(200, 3)
    premium = np.arange(200) % 40 == 0
    model = Model.search(Dataset(np.c_[x, premium], np.where(premium, 999, y)))
    assert ignored(model) == []
    assert model.predict([5, 5, 1]).values[0, 0] == pytest.approx(999, rel=0.1)


@pytest.mark.parametrize("real", [True, False])
def test_an_input_of_999_is_a_gap_unless_its_rows_act_as_a_high_value(real):
    random = np.random.default_rng(4)
    price, ads = random.choice([19.0, 29, 49, 79, 99, 149], 200), random.uniform(0, 9, 200)
    written = np.where(np.arange(200) % 25 == 0, 999, price)
    units = 2000 / np.sqrt(written if real else price) + 3 * ads + random.normal(0, 8, 200)
    model = Model.search(Dataset(np.c_[written, ads], units))
    assert model.dataset.schema.inputs[0].gap_codes == (() if real else (999,))
    if real:
        answer = model.predict([999, 5], interval=True)
        assert 45 < answer.low[0, 0] < 78.3 < answer.high[0, 0] < 110


def test_a_model_file_marks_an_outlier_without_its_value(tmp_path):
    x, y = plane(200, 5)
    y[20] = 187.25
    Model.search(Dataset(x, y)).save(tmp_path / "model.json")
    assert "187.2" not in json.dumps(json.loads((tmp_path / "model.json").read_text()))
    assert ignored(Model.load(tmp_path / "model.json", Dataset(x, y))) == [20]


@pytest.mark.parametrize("typo", [175.0, 1.75, 9999.0, 25.0])
def test_a_lone_wild_row_that_is_added_has_no_weight_also_when_added_twice(model, typo):
    before = error(model)
    model.add([5, 5], typo)
    model.predict([5, 5])
    model.add([1, 1], 11.5)
    model.add([5, 5], typo)
    assert ignored(model) == [200, 202]
    assert error(model) == pytest.approx(before, rel=0.02)


def test_it_counts_once_a_row_like_it_agrees(model, tmp_path):
    model.add([5, 5], 30.0)
    model.add(*plane(10, 6))
    model.save(tmp_path / "model.gmbl")
    model = Model.load(tmp_path / "model.gmbl")
    assert ignored(model) == [200]
    model.add([5.01, 5], 30.2)
    assert ignored(model) == []
    assert model.predict([5, 5]).values[0, 0] > 17.6


def test_a_running_loop_follows_a_real_change_and_holds_back_no_sound_row(model):
    x, y = plane(260, 7)
    held = []
    for row in range(260):
        model.add(x[row], y[row] + 20 * (row >= 200))
        held.append(len(ignored(model)))
    assert held == [0] * 200 + [1, 2] + [0] * 58


def test_sentinels_that_are_added_never_bear_each_other_out(model):
    for row in plane(5, 8)[0]:
        model.add(row, 9999)
        model.predict(row)
    assert ignored(model) == [200, 201, 202, 203, 204]


def test_keep_outliers_also_keeps_those_that_are_added():
    model = Model.search(Dataset(*plane(40, 0)), keep_outliers=True)
    model.add([5, 5], 175)
    assert ignored(model) == []


def test_the_first_row_of_a_new_class_waits_for_a_second():
    x, y = plane(200, 0)
    model = Model.search(Dataset(x, np.where(y > 17.5, "pass", "fail")))
    before, auc = model.predict(x).values, model.loocv().scores[0].auc
    model.add([9, 9], "pas")
    assert ignored(model) == [200]
    assert model.predict(x).values[:, :2] == pytest.approx(before, abs=0.02)
    assert model.loocv().scores[0].auc == pytest.approx(auc, abs=0.005)
    model.add([8, 9], "pas")
    assert ignored(model) == []
