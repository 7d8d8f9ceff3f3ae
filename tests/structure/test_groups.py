"""Rows in groups: the errors that are promised for known and new groups are those that they get."""

import copy

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from gmbl import Dataset, GmblWarning, Model
from gmbl.cli import tool
from gmbl.sklearn import GMBLRegressor
from tests.structure.tables import dataset, error_and_coverage, growth, patients

EVERY_VISIT = patients(0, visits=12)
ROWS, FURTHER_VISITS = (EVERY_VISIT[np.arange(360) % 2 == half] for half in (0, 1))
STRANGERS = patients(1, count=300, visits=1, first=100)


@pytest.fixture(scope="module")
def model():
    return Model.search(dataset(ROWS))


def test_both_promises_hold(model):
    report = model.report
    for table, promise, least in (
        (FURTHER_VISITS, report.holdout, 2),
        (STRANGERS, report.new_groups.scores, 8.2),
    ):
        error, coverage = error_and_coverage(model, table)
        assert error < 1.2 * least and 0.7 < promise[0].rmse / error < 1.3 and coverage > 0.85
    assert report.to_json()["new_groups"]["scores"][0]["rmse"] == promise[0].rmse
    assert "on new groups" in str(report) and "groups by patient" in " ".join(report.notices)


def test_a_query_with_no_group_is_one_from_a_new_group(model):
    named = model.predict({"patient": "nobody", "age": 50, "dose": 5}, interval=True)
    unnamed = model.predict({"age": 50, "dose": 5}, interval=True)
    assert (named.values, named.high, named.status) == (unnamed.values, unnamed.high, ["ok"])
    assert "new group" in " ".join(named.notices) and unnamed.status == ["ok"]


def test_a_gap_widens_the_interval_and_slopes_are_true(model):
    answer = model.predict([["P003", 50, 5], ["P003", 50, None]], interval=True, gradient=True)
    whole, gap = answer.high - answer.low
    assert gap > 1.5 * whole and answer.gradient[0, 2, 0] == pytest.approx(-2, abs=0.5)


def test_added_rows_count_and_a_slipped_point_does_not(model, tmp_path):
    model.save(tmp_path / "model.gmbl")
    loaded, query = Model.load(tmp_path / "model.gmbl"), ["P777", 50, 5]
    usual = loaded.predict(query).values.item()
    assert usual == pytest.approx(model.predict(query).values.item())
    loaded.add([query] * 4, usual + 12 + np.array([-1, 1, -2, 2]))
    own = loaded.predict(query).values.item()
    assert own == pytest.approx(usual + 12, abs=1.5)
    loaded.add(query, own / 10)
    loaded.save(tmp_path / "model.gmbl")
    for each in (loaded, Model.load(tmp_path / "model.gmbl")):
        assert each.predict(query).values.item() == pytest.approx(own, abs=0.1)


def test_tests_and_leave_one_out_report_coverage_and_bias(model):
    tested = model.test(dataset(STRANGERS.assign(pressure=STRANGERS.pressure + 30))).scores[0]
    assert tested.bias == pytest.approx(-30, abs=4) and tested.coverage < 0.2
    left_out = model.loocv().scores[0]
    assert abs(left_out.bias) < 0.5 and 0.92 < left_out.coverage < 0.99


def test_a_suspect_row_is_ranked_by_its_own_interval():
    random = np.random.default_rng(0)
    x = np.linspace(0, 1, 300)
    y = random.normal(0, 0.05 + 3 * (x > 0.5))
    y[60] = 3.0  # far for the quiet half, though nothing beside the noisy one
    assert Model(Dataset(x, y), "A40:9").suspects()[0].row == 60


def test_a_declared_group_need_not_be_in_the_queries(tmp_path):
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    found = Model.search(Dataset.load(tmp_path / "rows.csv", group="patient"))
    found.save(tmp_path / "model.gmbl")
    model, report = Model.load(tmp_path / "model.gmbl"), found.report
    assert report.holdout == report.new_groups.scores and report.known_groups.scores[0].rmse < 2.5
    assert error_and_coverage(model, FURTHER_VISITS)[0] < 2.5
    assert model.predict([50, 5]).values == model.predict({"age": 50, "dose": 5}).values
    assert model.dataset.group == "patient" and model.loocv().scores[0].rmse > 5


def test_each_animal_gets_its_own_line_also_in_a_pasted_file_and_an_estimator():
    table = growth(0)
    rows, last = pd.concat([table[table.week < 7]] * 2), table[table.week == 7]
    with pytest.warns(UserWarning, match="groups by animal"):
        model = GMBLRegressor().fit(rows.iloc[:, :2], rows.weight).model_
    error, coverage = error_and_coverage(model, last)
    assert error < 1.7 and coverage > 0.8 and model.report.holdout[0].rmse > 1
    assert model.report.later is None


def test_classes_gain_from_their_groups():
    table = EVERY_VISIT.assign(pressure=np.where(EVERY_VISIT.pressure > 115, "high", "low"))
    report = Model.search(dataset(table)).report
    assert report.holdout[0].brier < 0.75 * report.new_groups.scores[0].brier


def test_rows_may_be_called_independent():
    report = Model.search(dataset(ROWS[:60]), independent=True).report
    assert report.new_groups is None and not report.notices


def test_a_mistyped_input_in_a_known_group_is_held_back(model):
    model, row = copy.deepcopy(model), FURTHER_VISITS[:1].assign(dose=55.0)
    assert len(model.add(row.iloc[:, :-1], row.pressure).held_back) == 1
    assert error_and_coverage(model, FURTHER_VISITS)[0] < 2.4


@pytest.mark.parametrize(
    ("rows", "kind"),
    [(patients(2, first=500), "new_groups"), (FURTHER_VISITS, "known_groups")],
)
def test_added_rows_are_scored_like_the_promise_beside_them(model, rows, kind):
    model = copy.deepcopy(model)
    model.add(rows.iloc[:, :-1], rows.pressure)
    added = model.report.added
    assert added.promised == getattr(model.report, kind).scores and not added.broken
    assert added.scores[0].rmse == pytest.approx(added.promised[0].rmse, rel=0.35)


def test_a_search_that_goes_on_keeps_the_error_for_new_groups(model):
    again = Model.search(model.dataset, start=model).report.new_groups
    assert again.scores[0].rmse == pytest.approx(model.report.new_groups.scores[0].rmse, rel=0.2)


def test_small_whole_weights_count_in_groups():
    is_high = np.arange(len(ROWS)) % 2
    x, y = ROWS.iloc[:, :-1], ROWS.pressure + 8 * is_high
    with pytest.warns(GmblWarning, match="groups"):
        fitted = GMBLRegressor().fit(x, y, sample_weight=1 + 2 * is_high).predict(x)
    assert (fitted - ROWS.pressure).mean() == pytest.approx(6, abs=0.5)


def test_a_new_group_is_ok_for_strict(model, tmp_path):
    copy.deepcopy(model).save(path := str(tmp_path / "m.gmbl"))
    assert (
        not CliRunner().invoke(tool, ["predict", path, "--query", "Z 50 5", "--strict"]).exit_code
    )
