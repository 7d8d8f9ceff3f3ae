"""Added rows are scored before they are believed."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from gmbl import Dataset, GmblError, Model

pytestmark = pytest.mark.filterwarnings("error")

NOISE = 0.3


def sensor(count, seed, low=0, high=10):
    """Synthetic: the inputs a and b, and y."""
    random = np.random.default_rng(seed)
    a, b = random.uniform(low, high, count), random.uniform(0, 10, count)
    return np.column_stack([a, b, 5 + a + 2 * np.sin(b / 2) + random.normal(0, NOISE, count)])


def data_of(rows):
    return Dataset(rows[:, :2], rows[:, 2], ["a", "b"], ["y"])


SEARCHED, MORE = sensor(150, 0), sensor(40, 1)
SPOILT = {
    "shifted": (MORE + np.array([0, 0, 2.5]), r"y is about 2\.\d+ above its prediction"),
    "the output in other units": (MORE * [1, 1, 1000], "times its prediction"),
    "three rows in other units": (MORE[:3] * [1, 1, 1000], "times its prediction"),
    "in larger ones, on new ground": (sensor(40, 1, 10, 15) / [1, 1, 1000], "times its prediction"),
    "an input in other units": (MORE * [1000, 1, 1], "a runs from .* other units"),
    "Fahrenheit": (MORE * [1.8, 1, 1] + [32, 0, 0], "a runs from .* other units"),
    "shifted after sound rows": (
        np.vstack([sensor(300, 2), MORE + np.array([0, 0, 2.5])]),
        "above its prediction",
    ),
}
SOUND = {
    "more of the same": MORE,
    "sorted by the output": MORE[MORE[:, 2].argsort()],
    "a new region": sensor(40, 1, 10, 20),
    "a far region": sensor(40, 1, 50, 60),
    "a new region that bends": sensor(40, 1, 10, 15) * [1, 1, 0.6],
    "a corner": sensor(40, 1, 0, 0.5),
}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sensor")
    Model.search(data_of(SEARCHED), save=folder / "m.gmbl").save(folder / "m.json")
    return folder


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("case", SPOILT)
def test_a_batch_that_the_model_cannot_explain_stops_with_the_cause(case):
    (rows, cause), before = SPOILT[case], Path("m.gmbl").read_bytes()
    with pytest.raises(GmblError, match=f"{cause}.*--force"):
        Model.add_to("m.gmbl", data_of(rows))
    assert Path("m.gmbl").read_bytes() == before
    with pytest.raises(GmblError, match=f"{cause}.*--force"):
        Model.load("m.json", data_of(np.vstack([SEARCHED, rows])))


@pytest.mark.parametrize("case", SOUND)
def test_a_sound_batch_is_taken(case):
    assert Model.add_to("m.gmbl", data_of(SOUND[case])).misfit is None
    Model.load("m.json", data_of(np.vstack([SEARCHED, SOUND[case]])))


def test_reports_give_the_error_on_added_rows_beside_the_promise():
    Model.add_to("m.gmbl", data_of(MORE))
    model = Model.load("m.gmbl")
    added = model.explain().to_json()["added"]
    assert added["scores"][0]["rmse"] == pytest.approx(NOISE, rel=0.4)
    assert (added["rows"], added["broken"], model.notices) == (40, [], [])
    assert added["promised"][0]["rmse"] == model.report.holdout[0].rmse
    assert "40 rows added since gave" in str(model.explain())
    assert "For y, expect" in str(model.report)


def test_after_forced_rows_no_report_keeps_the_promise():
    shifted = SPOILT["shifted"][0]
    assert "cannot explain" in Model.add_to("m.gmbl", data_of(shifted), force=True).notices[-1]
    grown = data_of(np.vstack([SEARCHED, shifted]))
    for model in (Model.load("m.gmbl"), Model.load("m.json", grown, force=True)):
        assert model.report.added.broken == ["y"] and model.report.added.scores[0].rmse > 1.5
        assert any("Do not rely" in notice for notice in model.predict([5, 5]).notices)
    for report in (model.report, model.page(), model.explain()):
        assert "expect a" not in str(report) and "Do not rely on that promise" in str(report)


def test_data_whose_output_was_sorted_apart_stop_but_sorted_rows_do_not():
    Model.load("m.json", data_of(SEARCHED[SEARCHED[:, 2].argsort()]))
    with pytest.raises(GmblError, match=r"saved score no longer holds.*sorted apart"):
        Model.load("m.json", data_of(np.column_stack([SEARCHED[:, :2], np.sort(SEARCHED[:, 2])])))


def test_a_lone_wild_value_is_held_back_and_named():
    model, (a, b, y) = Model.load("m.gmbl"), MORE[0]
    before = model.predict([a, b]).values
    added = model.add([a, b], 10 * y)
    (suspect,) = added.held_back
    assert (suspect.row, suspect.recorded, suspect.has_weight) == (150, 10 * y, False)
    assert model.predict([a, b]).values == pytest.approx(before, abs=NOISE / 10)
    model.save("m.gmbl")
    for notices in (added.notices, Model.load("m.gmbl").notices):
        assert len(notices) == 1 and "on line 151" in notices[0] and "no weight" in notices[0]
    assert model.suspects()[0].row == 150


def test_a_running_loop_never_raises_and_follows_a_real_change():
    model, shift = Model.load("m.gmbl"), np.array([0, 0, 100])
    held = [len(model.add(row[:2], row[2]).held_back) for row in MORE[:6] + shift]
    assert held[0] == 1 and held[-1] == 0
    rows = sensor(600, 3) + shift
    assert "its prediction" in model.add(rows[:, :2], rows[:, 2]).misfit
    assert np.mean(model.predict(MORE[:, :2]).values[:, 0] - MORE[:, 2]) > 60


def test_a_gmstring_stays_the_exact_method_that_its_name_says():
    Model(data_of(SEARCHED), "A01:99").save("plain.gmbl")
    rows = SPOILT["the output in other units"][0]
    added = Model.add_to("plain.gmbl", data_of(rows))
    assert added.misfit is None and not added.held_back
    assert Model.load("plain.gmbl").predict(rows[:, :2]).values[:, 0] == pytest.approx(rows[:, 2])


def classes_of(rows, names=("fail", "pass")):
    return Dataset(rows[:, :2], np.array(names)[(rows[:, 2] > 8) * 1], ["a", "b"], ["result"])


def test_a_new_class_is_named_and_swapped_or_sorted_classes_stop():
    Model.search(classes_of(SEARCHED), spec="L(56)0:99", save="c.gmbl")
    with pytest.raises(GmblError, match="as if labels were swapped"):
        Model.add_to("c.gmbl", classes_of(MORE, ("pass", "fail")))
    with pytest.raises(GmblError, match="sorted apart"):
        Model.load("c.gmbl", classes_of(np.c_[SEARCHED[:, :2], np.sort(SEARCHED[:, 2])]))
    assert Model.add_to("c.gmbl", classes_of(MORE[MORE[:, 2] < 8])).notices == []
    added = Model.add_to("c.gmbl", classes_of(MORE[:1], ("pas", "pas")))
    assert "a new class, 'pas', beside 'fail', 'pass'" in added.notices[0]


def test_a_new_subject_and_later_rows_of_a_walk_may_lie_far_off():
    random = np.random.default_rng(0)
    ids = np.repeat([1, 3, 5, 7, 9, 4], 20)
    y = np.repeat([0, 30, 10, 40, 20, 0], 20) + random.normal(size=120)
    Model.search(Dataset(ids[:100], y[:100]), spec="A(12)0:9", save="s.gmbl")
    assert Model.add_to("s.gmbl", Dataset(ids[100:], y[100:])).misfit is None
    x = random.uniform(size=120)
    y = x + np.r_[np.linspace(0, 5, 100), np.linspace(5, 8, 20)]
    Model.search(Dataset(x[:100], y[:100]), spec="L90:9", time=True, save="t.gmbl")
    assert Model.add_to("t.gmbl", Dataset(x[100:], y[100:])).misfit is None


@pytest.mark.parametrize("typo", [55, -9999])
def test_a_mistyped_input_is_held_back_also_after_saving(typo):
    before = Model.load("m.gmbl").predict(MORE[:, :2]).values
    added = Model.add_to("m.gmbl", data_of(np.array([[typo, 5, 11.7]])))
    assert "a is far out of range" in " ".join(added.notices)
    after = Model.load("m.gmbl").predict(MORE[:, :2]).values
    np.testing.assert_allclose(after, before, atol=NOISE / 3)


def test_new_ground_is_believed_if_the_trend_explains_it_or_rows_agree():
    model = Model.load("m.gmbl")
    assert not model.add([25, 5], model.predict([25, 5]).values[0] + NOISE).held_back
    waiting = [len(model.add([a, 5], 12).held_back) for a in (-80, -81, -82)]
    assert waiting == [1, 1, 0] and not len(model.predictor.ignored(model.memory))
    assert [len(model.add([5, -9999], y).held_back) for y in (9, 10, 11)] == [1, 1, 1]


@pytest.mark.parametrize("factor", [0.1, 1])
def test_an_output_that_spans_decades_is_judged_in_proportion(factor):
    random = np.random.default_rng(0)
    x = random.random((140, 1))
    life = np.exp(8 * x[:, 0] + random.normal(0, 0.2, 140))
    model = Model.search(Dataset(x[:120], life[:120]))
    misfit = model.add(x[120:], factor * life[120:, None]).misfit
    assert "other units" in misfit if factor < 1 else misfit is None
