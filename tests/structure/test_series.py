"""Series: a forecast goes on from its own series, and gets the error that was promised."""

import copy

import numpy as np
import pandas as pd
import pytest

from gmbl import Dataset, GmblError, Model
from gresp import optimize_model
from tests.structure.tables import dataset, error_and_coverage, split_in_time, stores, walk

ROWS, LATER = split_in_time(stores(0, months=60), "month", 12)


@pytest.fixture(scope="module")
def model():
    return Model.search(dataset(ROWS))


def test_stacked_series_are_forecast_as_promised(model):
    later, (error, coverage) = model.report.later, error_and_coverage(model, LATER)
    assert error < 7 and coverage > 0.8 and 0.6 < later.scores[0].rmse / error < 1.6
    assert later.rows_ahead == 12 and 12 < later.last_value[0].rmse < 20  # each store's own
    assert set(model.predict(LATER.iloc[:, :2]).status) == {"ok"}
    assert model.predict(["Store A", "2031-01-01"]).status == ["outside"]


def test_the_order_of_the_rows_changes_nothing(model):
    other = Model.search(dataset(ROWS.sample(frac=1, random_state=0)))
    assert other.report.to_json() == model.report.to_json()
    ours, theirs = (each.predict(LATER.iloc[:, :2], interval=True) for each in (model, other))
    np.testing.assert_allclose([ours.low, ours.high], [theirs.low, theirs.high], rtol=1e-9)


def test_a_new_series_gets_a_wide_interval(model):
    answer = model.predict([["Store A", "2024-01-01"], ["Other", "2024-01-01"]], interval=True)
    known, new = answer.high - answer.low
    assert new > 10 * known and answer.low[1] < ROWS.sales.mean() < answer.high[1]


def test_a_random_walk_goes_on_from_its_last_value_though_the_newest_is_first():
    table = walk(3)
    model = Model.search(dataset(table[::-1]))
    dates = table.date.iloc[-1] + pd.to_timedelta([1, 4, 16], "D")
    answer = model.predict({"date": dates}, interval=True)
    assert answer.values[0, 0] == pytest.approx(table.price.iloc[-1], abs=0.5)
    assert (answer.high - answer.low)[:, 0] / 4 == pytest.approx([1, 2, 4], rel=0.3)


def test_the_next_periods_move_the_forecast(model, tmp_path):
    model.save(tmp_path / "model.gmbl")
    loaded, query = Model.load(tmp_path / "model.gmbl"), ["Store B", "2024-04-01"]
    before = loaded.predict(query).values.item()
    assert before == pytest.approx(model.predict(query).values.item())
    added = LATER[LATER.store == "Store B"][:3]
    loaded.add(added.iloc[:, :2], loaded.predict(added.iloc[:, :2]).values + 20)
    loaded.save(tmp_path / "model.gmbl")
    after = [
        each.predict(query).values.item() for each in (loaded, Model.load(tmp_path / "model.gmbl"))
    ]
    assert before + 12 < after[0] < before + 28 and after[1] == pytest.approx(after[0])


def test_other_inputs_still_count():
    table = walk(0, 100)
    table.insert(1, "offer", np.random.default_rng(1).integers(0, 2, 100))
    model = Model.search(dataset(table.assign(price=table.price + 10 * table.offer)))
    plain, offered = model.predict([["2023-04-12", 0], ["2023-04-12", 1]]).values[:, 0]
    assert offered - plain == pytest.approx(10, abs=1)


def test_a_typo_in_a_small_series_gets_no_weight():
    table = ROWS.sample(frac=1, random_state=0).reset_index(drop=True)
    table.loc[5, "sales"] *= 10
    model = Model.search(dataset(table))
    assert model.predictor.ignored(model.memory).tolist() == [5]
    assert "on row 6" in " ".join(model.report.notices)


@pytest.mark.parametrize("options", [{"time": True}, {"horizon": 3}])
def test_in_time_order_the_holdout_is_of_forecasts(options):
    model = Model.search(dataset(ROWS[::-1]), **options)
    report, left_out = model.report, model.loocv(last=96)
    assert report.later.rows_ahead == options.get("horizon", 12)
    assert report.holdout[0].rmse < 0.7 * report.last_value[0].rmse
    assert left_out.scores[0].rmse == pytest.approx(report.holdout[0].rmse, rel=0.3)
    assert ROWS[::-1].month.iloc[left_out.indices].min() == pd.Timestamp("2022-01-01")


def test_options_name_what_would_not_be_found():
    table = ROWS[ROWS.month < "2021"].assign(month=lambda rows: rows.month.dt.month)
    assert Model.search(dataset(table), time_column="month", series="store").report.later


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"horizon": 30}, "30 periods"),
        ({"horizon": 2.5}, "whole number"),
        ({"time_column": "day"}, "no input"),
        ({"time_column": "store"}, "cannot tell the time"),
        ({"independent": True, "time": True}, "both"),
        ({"series": "store", "spec": "L90:{9}"}, "default search"),
    ],
)
def test_impossible_options_get_their_cause(options, cause):
    with pytest.raises(GmblError, match=cause):
        Model.search(dataset(ROWS), **options)


def test_a_steady_rise_goes_on_and_a_long_season_comes_round():
    days, dates = np.arange(1200), np.datetime64("2020-01-01") + np.arange(1200)
    y = days / 100 + 3 * np.sin(2 * np.pi * days / 365.25) + (days % 7 == 2)
    noisy = y + np.random.default_rng(0).normal(0, 0.5, 1200)
    model = Model.search(Dataset({"day": dates[:1000]}, noisy[:1000]))
    assert np.abs(model.predict({"day": dates[1000:]}).values[:, 0] - y[1000:]).mean() < 0.3


def test_the_page_draws_the_forecast(model):
    page = model.page().html()
    assert "What lies ahead" in page and "sales, Store D against month" in page


@pytest.mark.parametrize("factor", [10, 3])
def test_a_lone_wild_value_in_a_new_period_waits_for_the_next(model, factor):
    model, (first, second) = copy.deepcopy(model), LATER[:2].to_numpy().tolist()
    before = model.predict(second[:2]).values
    assert len(model.add(first[:2], factor * first[2]).held_back) == 1
    assert model.predict(second[:2]).values == pytest.approx(before, rel=0.01)
    model.add(second[:2], factor * second[2])
    assert not len(model.predictor.ignored(model.memory))


def test_a_search_finds_a_typo_that_is_alone_in_its_period():
    table = pd.concat([ROWS, LATER[:1].assign(sales=10 * LATER.sales[:1])])
    assert Model.search(dataset(table)).report.wild_rows == 1


def test_settings_for_a_later_date(model):
    found = optimize_model(model, factors={"month": "2024-03-01"}, maximize="sales")
    assert "month = 2024-03-01" in str(found)
