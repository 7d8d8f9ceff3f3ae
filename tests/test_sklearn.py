import importlib
import pickle
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

from gmbl import GmblError, GmblWarning
from gmbl.sklearn import GMBLClassifier, GMBLRegressor


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    x = pd.DataFrame({"y": random.uniform(size=60), "soil": random.choice(["clay", "sand"], 60)})
    return x, np.sin(4 * x["y"]) + 2 * (x["soil"] == "clay")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [GMBLRegressor("L80:{9}"), GMBLClassifier("A03:{9}")])
def test_scikit_learns_own_checks(estimator):
    check_estimator(estimator)


def test_equals_scikit_learns_nearest_neighbors():
    x, y = np.random.default_rng(0).uniform(size=(2, 50, 3))
    peer = make_pipeline(MinMaxScaler(), KNeighborsRegressor(4)).fit(x, y)
    np.testing.assert_allclose(GMBLRegressor("A04:{9}").fit(x, y).predict(y), peer.predict(y))


def test_the_default_searches_a_frame_with_text_and_pickles(frame):
    x, y = frame
    fitted = GMBLRegressor().fit(x[:45], y[:45])
    assert fitted.model_.report is not None
    assert fitted.score(x[45:], y[45:]) > 0.99
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fitted)).predict(x), fitted.predict(x))


@pytest.mark.parametrize("labels", [("fail", "NA"), (10, 9), (True, False)])
def test_classes_come_back_as_they_were_given(frame, labels):
    x, y = frame
    y = np.where(y > 1, *labels)
    fitted = GMBLClassifier(spec="A0(13):99").fit(x, y)
    assert fitted.predict(x).tolist() == y.tolist()
    assert (fitted.classes_[fitted.predict_proba(x).argmax(axis=1)] == y).all()


def test_works_in_a_pipeline_under_grid_search(frame):
    scale = make_column_transformer((MinMaxScaler(), ["y"]), remainder="passthrough")
    grid = {"gmblregressor__gmstring": ["A90:99", "L50:99"]}
    best = GridSearchCV(make_pipeline(scale, GMBLRegressor()), grid, cv=2).fit(*frame)
    assert best.best_params_ == {"gmblregressor__gmstring": "L50:99"}


def test_a_saved_model_has_the_frames_names(frame):
    x, y = frame
    fitted = GMBLRegressor("L90:99").fit(x, y.rename("crop"))
    assert [output.name for output in fitted.model_.dataset.schema.outputs] == ["crop"]


def test_numbers_can_be_categories():
    fitted = GMBLRegressor("L90:9", categorical=[0]).fit([[1], [2], [3]], [5, 0, 7])
    assert fitted.predict([[2]]) == pytest.approx(0, abs=1e-9)


def test_missing_cells_are_refused_rather_than_dropped(frame):
    x, y = frame
    holed = x.assign(soil=x["soil"].where(x.index != 3))
    with pytest.raises(GmblError, match="soil"):
        GMBLRegressor("A01:99").fit(holed, y)
    with pytest.raises(GmblError, match="missing"):
        GMBLRegressor("A01:99").fit(x, y).predict(holed)


def test_without_scikit_learn_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    monkeypatch.delitem(sys.modules, "gmbl.sklearn")
    with pytest.raises(ImportError, match="pip install"):
        importlib.import_module("gmbl.sklearn")


@pytest.mark.parametrize("chosen", [[False, False, True], np.arange(3) == 2, [2], [-1]])
def test_categorical_columns_by_mask_or_index(chosen):
    fitted = GMBLRegressor("A01:{9}", categorical=chosen).fit(np.eye(3), [1, 2, 3])
    assert [part.kind for part in fitted.model_.dataset.schema.inputs] == [
        "number",
        "number",
        "category",
    ]


@pytest.mark.parametrize("chosen", [[False, True], [3], [True, 2], [1.5]])
def test_a_wrong_choice_of_categorical_columns(chosen):
    with pytest.raises(ValueError, match="categorical has"):
        GMBLRegressor("A01:{9}", categorical=chosen).fit(np.eye(3), [1, 2, 3])


def test_the_default_takes_gaps_and_precisions():
    random = np.random.default_rng(0)
    x, deviation = random.random((120, 2)), np.where(np.arange(120) % 2, 0.01, 0.5)
    y = np.sin(3 * x[:, 0]) + random.normal(0, deviation)
    truth, x[::7, 1] = np.sin(3 * x[:, 0]), np.nan
    fitted = GMBLRegressor().fit(x, y, sample_weight=deviation**-2)
    assert len(fitted.model_.dataset) == 120
    assert np.abs(fitted.predict(x) - truth).mean() < 0.01


def test_counts_and_copies_give_the_same_search():
    random = np.random.default_rng(0)
    x, counts = random.random((25, 2)), random.integers(0, 4, 25)
    y, order = (x.sum(axis=1) * 1.5).astype(int), random.permutation(25)
    copied = GMBLClassifier().fit(x.repeat(counts, 0), y.repeat(counts))
    counted = GMBLClassifier().fit(x[order], y[order], sample_weight=counts[order])
    np.testing.assert_allclose(counted.predict_proba(x), copied.predict_proba(x))


@pytest.mark.parametrize("weights", [np.ones(60), np.arange(60) % 4, np.arange(60) % 4 + 0.4])
def test_only_the_ratios_of_weights_count(frame, weights):
    def predicted(weights):
        return GMBLRegressor("A04:99").fit(*frame, sample_weight=weights).predict(frame[0])

    for scale in (3, 3.0001, 1000, 0.1):
        np.testing.assert_allclose(predicted(scale * weights), predicted(weights))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_times_mean_the_same_in_any_unit_and_library(make):
    steps = np.arange(20)
    day, wait = np.datetime64("2026-01-01") + steps, (steps**2 % 7).astype("m8[h]")

    def table(days, waits):
        return make({"day": day.astype(days), "wait": wait.astype(waits), "x": np.cos(steps)})

    y = steps + steps**2 % 7
    fitted = GMBLRegressor("L90:999").fit(table("M8[D]", "m8[ms]"), y)
    assert fitted.model_.dataset.schema.inputs[0].kind == "date"
    np.testing.assert_allclose(fitted.predict(table("M8[ns]", "m8[us]")), y, atol=1e-6)


def test_intervals_are_those_of_the_model_and_have_the_shape_of_predictions():
    x = np.random.default_rng(0).normal(size=(40, 3))
    for y in (x[:, 2], x[:, 1:]):
        fitted = GMBLRegressor("L90:9").fit(x[:, :1], y)
        low, high = fitted.predict_interval(x[:, :1], level=0.5)
        assert low.shape == high.shape == y.shape
        assert 0.3 < np.mean((low < y) & (y < high)) < 0.7


def test_each_notice_of_a_search_is_a_warning_in_the_commands_words():
    x = np.random.default_rng(0).uniform(size=(60, 1))
    y = np.where(np.arange(60) == 7, 9999, x[:, 0] + np.cos(99 * x[:, 0]) / 9)
    with pytest.warns(GmblWarning, match="looks wrong: 9999") as caught:
        fitted = GMBLRegressor().fit(x, y)
    assert [str(each.message) for each in caught] == fitted.model_.report.notices
    assert caught[0].filename == __file__


def test_each_output_uses_the_rows_that_have_it():
    x = np.random.default_rng(0).random((60, 1))
    y = np.where(np.arange(60)[:, None] % 2 == [0, 1], x * [1, -2], np.nan)
    found = GMBLRegressor().fit(x, y).predict([[0.5]])
    assert found[0] == pytest.approx([0.5, -1], abs=0.05)
