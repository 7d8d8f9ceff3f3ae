"""Rows in time order: the error that is promised for later rows is the one that they get."""

import numpy as np
import pytest

from gmbl import Dataset, GmblError, Model


def weather(days):
    """Synthetic: a season, a weekday's effect, and spells that last some days."""
    random, spell = np.random.default_rng(0), np.zeros(days)
    for day in range(1, days):
        spell[day] = 0.8 * spell[day - 1] + random.normal(0, 0.6)
    dates = np.datetime64("2020-01-01") + np.arange(days)
    usual = 3 * np.sin(2 * np.pi * np.arange(days) / 365.25) + (np.arange(days) % 7 == 2)
    return dates, usual + spell


@pytest.fixture(scope="module")
def series():
    dates, y = weather(1900)
    return Dataset({"day": dates[:1200]}, y[:1200]), {"day": dates[1200:]}, y[1200:]


@pytest.mark.parametrize("options", [{}, {"time": True}, {"horizon": 300}])
def test_far_ahead_the_season_goes_on_and_the_promise_holds(series, options, tmp_path):
    data, later, y = series
    found = Model.search(data, **options)
    found.save(tmp_path / "model.json")
    model, report = Model.load(tmp_path / "model.json", data), found.report
    answer = model.predict(later, interval=True)
    error = np.sqrt(np.mean((answer.values[:, 0] - y) ** 2))
    promised, naive = (report.holdout, report.last_value)
    if "horizon" not in options:
        assert promised[0].rmse < 0.75 * error
        promised, naive = report.later.scores, report.later.last_value
    assert error < 1.2 and 0.75 < promised[0].rmse / error < 1.3 < naive[0].rmse / error
    assert np.mean((answer.low[:, 0] <= y) & (y <= answer.high[:, 0])) > 0.88
    assert model.loocv().scores[0].rmse == pytest.approx(report.scores[0].rmse)


def test_a_calendar_in_columns_tells_which_queries_are_later():
    hours, y = np.arange(500), np.random.default_rng(0).normal(size=500).cumsum()
    model = Model.search(Dataset({"day": 1 + hours // 24, "hour": hours % 24}, y))
    answer = model.predict([[20, 23], [21, 5], [21, 22], [25, 0]], interval=True)
    inside, after = (answer.high - answer.low).reshape(2, 2)
    assert after.min() > 2 * inside.max()


def test_a_steady_rise_goes_on():
    days = np.datetime64("2020-01-01") + np.arange(300)
    y = np.arange(300) / 10 + np.random.default_rng(0).normal(size=300)
    model = Model.search(Dataset({"day": days[:200]}, y[:200]))
    assert np.abs(model.predict({"day": days[200:]}).values[:, 0] - y[200:]).mean() < 1.2


@pytest.mark.parametrize("order", ["none", "input", "output"])
def test_a_sorted_file_is_no_series(order):
    random = np.random.default_rng(0)
    x = random.random((100, 2))
    y = 3 * x[:, 0] ** 2 + x[:, 1] + random.normal(0, 0.3, 100)
    rows = np.argsort({"none": np.arange(100), "input": x[:, 0], "output": y}[order])
    assert Model.search(Dataset(x[rows], y[rows])).report.later is None


@pytest.mark.parametrize("horizon", [0, 2.5, 30])
def test_a_horizon_must_leave_rows_to_learn_from(horizon):
    with pytest.raises(GmblError, match="horizon"):
        Model.search(Dataset(np.arange(40.0)[:, None], np.arange(40.0) ** 2), horizon=horizon)
