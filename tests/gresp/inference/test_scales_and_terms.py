"""Drift, the scales of responses and factors, and which terms are fitted."""

import itertools

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from gresp import Study


@pytest.fixture
def runs(rng):
    runs = pd.DataFrame(rng.uniform(0, 10, (24, 2)).round(1), columns=["a", "b"])
    y = 80 - (runs.a - 6) ** 2 / 3 - (runs.b - 4) ** 2 / 3 + rng.normal(0, 0.4, 24)
    return runs.assign(y=y.round(2))


def by_equation(found, runs):
    return runs.eval(found["equation"].removeprefix("y = ").replace("^", "**")).to_numpy()


@pytest.mark.parametrize("clock", ["date", "run", "the order of the rows"])
def test_a_drift_is_named_and_predictions_are_for_now(ask, runs, clock):
    runs["y"] -= np.linspace(0, 15, 24).round(2)
    if times := {"date": [f"2026-05-{n:02}" for n in range(1, 25)], "run": range(1, 25)}.get(clock):
        runs = runs.assign(**{clock: times}).sample(frac=1, random_state=0)
    best, drift = ask("optimize", runs), ask("analyze", runs)["drift"]
    assert best["point"] == approx({"a": 6, "b": 4}, abs=0.3)
    assert best["predicted"]["y"]["value"] == approx(65, abs=0.7)
    assert f"drifts with {clock}" in best["said"]
    assert (drift["by"], drift["estimate"]) == (clock, approx(-15, abs=1))
    assert ask("analyze", runs, "--maximize y --drift none")["drift"] is None


def test_rows_sorted_by_result_or_by_setting_show_no_drift(ask, runs):
    runs["y"] += 3 * np.sin(runs.a).round(2)
    for order in ("y", "a"):
        assert ask("analyze", runs.sort_values(order))["drift"] is None
    assert ask("analyze", runs, "--maximize y --drift rows")["drift"]["p"] > 0.01


@pytest.fixture
def lives(grid):
    rng = np.random.default_rng(1)
    runs = grid(a=[1, 2, 3], b=[1, 2, 3], c=[1, 2, 3])
    return runs.assign(y=np.exp(runs.eval("5 + a - 0.7*b + 0.4*c") + rng.normal(0, 0.15, 27)))


def test_the_scale_is_the_same_for_any_goal_and_in_the_analysis(ask, lives):
    analysis, query = ask("analyze", lives), {"a": 3, "b": 1, "c": 3}
    assert (analysis["scale"], analysis["model"]) == ("log(y)", "first-order")
    slopes = analysis["natural_coefficients"]
    expected = np.exp(slopes.pop("(intercept)") + sum(slopes[x] * query[x] for x in query))
    for goal in ("maximize", "minimize", "responses"):
        assert Study("r.csv", **{goal: "y"}).predict(query)["y_pred"] == approx([expected])


def test_a_scale_can_be_stated_and_overruled(ask, lives, runs):
    assert ask("analyze", lives, "--maximize y --family normal")["scale"] == "y"
    assert ask("optimize", lives, "--maximize y --family normal")["surfaces"] == {"y": "kriging"}
    assert ask("analyze", runs)["scale"] == "y"
    assert ask("analyze", runs, "--maximize y --family lognormal")["scale"] == "log(y)"


def test_a_factor_over_decades_is_fitted_on_logs_only_if_that_is_better(ask, rng):
    runs, noise = (
        pd.DataFrame({"a": rng.permutation(np.geomspace(1e-4, 10, 20))}),
        rng.normal(size=20),
    )
    peaked = runs.assign(y=20 + 60 * np.exp(-(np.log10(runs.a / 0.005) ** 2)) + noise)
    found = ask("optimize", peaked)
    assert found["point"]["a"] == approx(0.005, rel=0.2) and "--linear a" in found["said"]
    assert ask("analyze", peaked)["coding"]["a"]["log"]
    assert not ask("analyze", peaked, "--maximize y --linear a")["coding"]["a"]["log"]
    assert not ask("analyze", runs.assign(y=3 * runs.a + noise))["coding"]["a"]["log"]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("linear", "a b"),
        ("a, a^2", "a a^2"),
        ("b:A", "a b a*b"),
        ("y = a b a*a", "a b a^2"),
        ("a^2*b", "a b a*b a^2 a^2*b"),
        ("cubic", "a b a*b a^2 b^2 a^3 a^2*b a*b^2 b^3"),
    ],
)
def test_stated_terms_are_fitted_with_their_parents_and_predict(ask, runs, text, terms):
    found = ask("analyze", runs, f"--maximize y --terms '{text}'")
    assert list(found["terms"]) == ["(intercept)", *terms.split()]
    columns = [runs.eval(term.replace("^", "**")) for term in terms.split()]
    x = np.column_stack([np.ones(24), *columns])
    expected = np.linalg.lstsq(x, runs.y)[0]
    assert list(found["natural_coefficients"].values()) == approx(expected)
    predicted = Study("r.csv", maximize="y", terms=text).predict(runs[["a", "b"]])["y_pred"]
    assert predicted == approx(x @ expected) and predicted == approx(by_equation(found, runs), 1e-4)


@pytest.mark.parametrize(
    ("text", "problem"),
    [("a + z", "z is no factor"), ("a*", "ends in"), ("a^2*b^2", "order 4"), ("a^3 b^3", "tell")],
)
def test_terms_that_cannot_be_fitted_are_named(gresp, runs, text, problem):
    runs[:6].to_csv("r.csv", index=False)
    assert problem in gresp.error(f"analyze r.csv --maximize y --terms '{text}'")


@pytest.mark.parametrize("term", ["a*b*c", "a*b*(a-b)", None])
def test_a_mixture_gets_the_cubic_terms_that_it_needs(ask, rng, term):
    blends = [each for each in itertools.product(range(5), repeat=3) if sum(each) == 4]
    runs = pd.DataFrame(rng.permutation(blends * 2) / 4, columns=list("abc"))
    y = runs.eval(f"50*a + 40*b + 30*c + 20*a*c + 250*{term or 0}") + rng.normal(0, 0.3, 30)
    found = ask("analyze", runs.assign(y=y))
    assert list(found["terms"])[6:] == ([term] if term else [])
    if term:
        assert found["terms"][term]["estimate"] == approx(250, rel=0.1)
        assert by_equation(found, runs) == approx(y, abs=1)
        assert found["path"][1]["value"] > found["path"][0]["value"]
    if term == "a*b*c":
        nearby = pd.DataFrame([found["stationary_point"]] * 3) + 1e-3 * (3 * np.eye(3) - 1)
        assert by_equation(found, nearby) == approx(found["stationary"]["value"], abs=3e-3)


def test_collinear_factors_are_named_and_keep_their_signs(ask, rng):
    a = rng.uniform(0, 10, 20).round(1)
    runs = pd.DataFrame({"a": a, "b": (a + rng.normal(0, 0.6, 20)).round(1)})
    found = ask("analyze", runs.assign(y=30 + 2 * runs.a + runs.b + rng.normal(0, 0.5, 20)))
    assert found["collinear"][0]["factors"] == ["a", "b"] and found["model"] == "first-order"
    assert found["natural_coefficients"]["a"] == approx(2, abs=0.6)
    assert found["terms"]["a"]["vif"] == approx(1 / (1 - runs.a.corr(runs.b) ** 2))


def test_the_path_climbs_a_twisted_surface(ask, grid, rng):
    runs = pd.concat([grid(a=[-1, 1], b=[-1, 1])] * 2)
    found = ask("analyze", runs.assign(y=runs.eval("50 + a + b - 5*a*b") + rng.normal(0, 0.1, 8)))
    assert (np.diff([point["value"] for point in found["path"]]) > 0).all()


@pytest.mark.parametrize("seed", range(3))
def test_two_settings_of_a_factor_put_no_optimum_between_them(ask, grid, seed):
    runs = pd.concat([grid(**dict.fromkeys("abcd", (-1, 1)))] * 2)
    y = runs.eval("50 + 4*a + 3*a*b*c") + np.random.default_rng(seed).normal(size=32)
    assert set(ask("optimize", runs.assign(y=y))["point"].values()) <= {-1, 0, 1}


@pytest.mark.parametrize(("noise", "is_limited"), [(12, True), (0.5, False)])
def test_rough_results_that_fill_0_to_100_keep_to_it(ask, rng, noise, is_limited):
    a, ends = np.linspace(0, 1, 30), rng.uniform([[3], [90]], [[7], [96]], (2, 30))
    runs = pd.DataFrame({"a": a, "y": (6 + 85 * a + noise * rng.normal(size=30)).clip(*ends)})
    options = "--maximize y --factor a=0:1.15"
    found = ask("optimize", runs, options)
    assert ("scatter over that range" in found["said"]) == is_limited
    assert (found["predicted"]["y"]["high"] <= 100) == is_limited
    assert ask("optimize", runs, f"{options} --bounds y=:")["predicted"]["y"]["high"] > 100


def test_a_path_ends_where_a_mixture_runs_out_of_a_part(ask):
    runs = pd.DataFrame({"a": [0, 0.5, 1, 0.2], "b": [1, 0.5, 0, 0.8], "y": [1, 2, 4, 3]})
    shares = [step["point"]["b"] for step in ask("analyze", runs)["path"]]
    assert 0 <= min(shares) < 0.1


def test_a_remark_that_never_differs_is_no_factor(ask):
    found = ask(
        "optimize", pd.DataFrame({"a": range(6), "remark": "fine", "y": [1, 4, 6, 7, 6, 3]})
    )
    assert list(found["point"]) == ["a"] and "Not taken as a factor: remark" in found["said"]


@pytest.mark.parametrize(("top", "asks"), [(103, True), (99, False)])
def test_a_prediction_past_100_of_results_under_it_is_questioned(ask, top, asks):
    a = np.array([-3, -2.5, -2, -1.5, -1.1, 1.1, 1.5, 2, 2.5, 3])
    found = ask("optimize", pd.DataFrame({"a": a, "y": top - 3 * a**2}))
    assert found["predicted"]["y"]["value"] == approx(top, abs=0.5)
    assert ("--bounds y=0:100" in found["said"]) == asks


def test_a_power_law_holds_at_corners_far_beyond_the_results(ask, grid, rng):
    runs = grid(a=[-1, 0, 1], b=[-1, 0, 1], c=[-1, 0, 1]).query("a * b * c == 0")
    runs["y"] = np.exp(2 + 2 * runs.sum(axis=1) + rng.normal(0, 0.05, len(runs)))
    found = ask("optimize", runs, "--maximize y --subject-to 'y <= 2700'")
    assert 2200 < np.exp(2 + 2 * sum(found["point"].values())) < 2750
    assert "only just" not in found["said"]


@pytest.mark.parametrize(("row", "year"), [(23, 2062), (9, 2025)])
def test_a_mistyped_date_is_named_and_hides_no_drift(ask, runs, row, year):
    dates = [f"{year if n == row else 2026}-05-{n + 1:02}" for n in range(24)]
    assert "far from" not in ask("optimize", runs.assign(date=dates))["said"]
    runs = runs.assign(date=dates, y=runs.y - np.linspace(0, 15, 24).round(2))
    best = ask("optimize", runs)
    assert best["predicted"]["y"]["value"] == approx(65.3, abs=1) and dates[row] in best["said"]
    assert "as it stands" in ask("optimize", runs, "--maximize y --drift date")["said"]
