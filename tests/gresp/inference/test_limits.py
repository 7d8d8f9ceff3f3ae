"""Margins to the bounds, the reliability and operating ranges. Stated terms make the surface a
plane, so that statsmodels is the oracle.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy import stats

from gmbl.errors import GmblError
from gmbl.plot.chart import Axis, Field
from gmbl.plot.terminal import chart_lines
from gresp import Study

LIMITED = "--maximize y --subject-to 'v <= 12' --terms linear"


@pytest.fixture
def runs(grid, rng):
    runs = grid(a=np.linspace(0, 4, 8), b=np.linspace(0, 4, 5))
    errors = rng.normal(0, 0.5, (2, len(runs)))
    return runs.assign(y=runs.a - runs.b / 4 + errors[0] / 5, v=10 + runs.a + errors[1])


def study_of(runs, **declared):
    declared["responses"] = list(runs.columns[2:])
    study = Study(factors={"a": (0, 4), "b": (0, 4)}, maximize="y", terms="linear", **declared)
    study.tell(runs)
    return study


def oracle(runs, point, low=-np.inf, high=12):
    """The upper end of the mean's interval, and the chance of one run."""
    fit = smf.ols("v ~ a + b", runs).fit()
    found = fit.get_prediction(pd.DataFrame([point]))
    law = stats.t(fit.df_resid, found.predicted_mean[0], found.se_obs[0])
    return found.conf_int()[0, 1], law.cdf(high) - law.cdf(low)


def test_the_optimum_keeps_the_interval_of_the_mean_within_the_bound(ask, runs):
    found = ask("optimize", runs, LIMITED)
    upper, chance = oracle(runs, found["point"])
    assert 11.99 < upper <= 12 and found["reliability"] == approx(chance)
    assert "only just" not in found["said"]
    on_it = ask("optimize", runs, f"{LIMITED} --confidence 0")
    assert on_it["reliability"] == approx(0.5, abs=0.01)


def test_a_reliability_is_demanded_or_said_to_be_out_of_reach(ask, runs):
    found = ask("optimize", runs, f"{LIMITED} --reliability 95%")
    assert 0.95 <= oracle(runs, found["point"])[1] < 0.953
    narrow = ask("optimize", runs, f"{LIMITED} --subject-to 'v >= 11' --reliability 0.95")
    assert "No setting has a reliability of 0.95" in narrow["said"]
    assert narrow["predicted"]["v"]["value"] == approx(11.5, abs=0.15)


def test_a_margin_that_cannot_be_had_does_not_cost_the_others(runs):
    runs["w"] = runs.b + np.resize([0.4, -0.4, 0], len(runs))
    best = study_of(runs, subject_to=["v <= 12", "1.98 <= w <= 2.02"]).best()
    assert best.predicted["v"].mean_high <= 12 and 1.98 < best.predicted["w"].value < 2.02
    assert [text[:9] for text in best.notices if "only just" in text] == ["w >= 1.98"]


def test_a_tolerance_moves_the_optimum_in_by_as_much_and_lowers_the_reliability(runs):
    exact, loose = (study_of(runs, subject_to="v <= 12", tolerance={"a": t}) for t in (0, 0.5))
    assert loose.best().point["a"] == approx(exact.best().point["a"] - 0.5, abs=0.01)
    chances = [oracle(runs, {"a": a, "b": 2})[1] for a in np.linspace(1.025, 1.975, 20)]
    stated = study_of(runs, subject_to="v <= 12", tolerance="a=33.33%").predict({"a": 1.5, "b": 2})
    assert stated["reliability"][0] == approx(np.mean(chances), abs=0.002)


@pytest.mark.parametrize(("sign", "both"), [(1, 0.5), (-1, 0)])
def test_errors_that_go_together_pass_together(runs, rng, sign, both):
    runs["w"] = sign * (runs.v - 12) + rng.normal(0, 0.01, len(runs))
    study = study_of(runs, subject_to=["v <= 12", "w <= 0"], confidence=0)
    at_limit = study_of(runs.drop(columns="w"), subject_to="v <= 12", confidence=0).best().point
    assert study.predict(at_limit)["reliability"][0] == approx(both, abs=0.03)


def test_predict_gives_the_reliability_and_holds_queries_to_it(gresp, runs):
    runs.to_csv("r.csv", index=False)
    line = f"predict r.csv {LIMITED} --query '2 1' --strict"
    names, row = (text.split(",") for text in gresp(line).stdout.splitlines())
    assert names[-1] == "reliability"
    assert float(row[-1]) == approx(oracle(runs, {"a": 2, "b": 1})[1], abs=1e-3)
    assert "under 0.9 for 1 query" in gresp(f"{line} --reliability 0.9", exits=3).stderr


def test_operating_ranges_reach_as_far_as_runs_are_likely_to_pass(runs):
    found = study_of(runs, subject_to="9.5 <= v <= 12.5").ranges()
    corners = [{"a": a, "b": b} for a in found.ranges["a"] for b in found.ranges["b"]]
    chances = [oracle(runs, corner, 9.5, 12.5)[1] for corner in corners]
    assert 0.9 <= min(chances) <= max(chances) < 0.95 and found.ranges["b"] == (0, 4)
    none = study_of(runs, subject_to="11 <= v <= 12").ranges()
    assert not none.ranges and "There are none" in str(none)


def test_the_front_keeps_the_margin(runs):
    study = study_of(runs, subject_to="v <= 12", match={"b": 4})
    assert max(oracle(runs, {name: row[name] for name in "ab"})[0] for row in study.front()) <= 12


def test_the_picture_has_the_limit_and_the_region(runs):
    picture = study_of(runs, subject_to="v <= 12").graph()
    fields = [panel for group in picture.chart.groups for panel in group if panel.field]
    lines = {series.role: series for panel in fields for series in panel.series}
    limit, region = ({"a": lines[n].x[0], "b": lines[n].y[0]} for n in ("limit", "region"))
    assert [oracle(runs, at)[1] for at in (limit, region)] == approx([0.5, 0.9], abs=0.002)
    drawn = chart_lines(replace(picture.chart, groups=[fields[1:]]), 80)
    assert {"!\xa0limit", "+\xa090%\xa0pass"} <= set(" ".join(drawn).split(" "))


def test_a_contour_follows_its_level_and_avoids_gaps():
    x = y = np.linspace(-2, 2, 41)
    values = np.where(x < 0, np.nan, np.hypot(x, y[:, None]))
    across, up = Field(x, y, values, Axis("", 0, 1)).contour(1.05)
    assert np.hypot(across, up)[np.isfinite(up)] == approx(1.05, abs=0.003)
    assert np.nanmin(across) == 0 and np.nanmin(up) < -1


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"reliability": 90}, "no chance"),
        ({"reliability": 0.9}, "there are none"),
        ({"tolerance": {"y": 1}, "subject_to": "v <= 1"}, "no numeric factor"),
        ({"tolerance": "a=much"}, "not a number"),
    ],
)
def test_what_cannot_be_meant_is_refused(declared, message):
    with pytest.raises(GmblError, match=message):
        Study(factors={"a": (0, 4)}, maximize="y", responses="v", **declared)


def test_the_study_file_keeps_them(gresp):
    options = "--subject-to 'y <= 3' --reliability 0.8 --confidence 0.5 --tolerance a=2%"
    gresp(f"design r.csv --factor a=0:1 --maximize y {options}")
    assert "confidence 0.5; reliability 0.8; tolerance a=2%" in Study("r.csv").summary()


@pytest.mark.parametrize("family", ["poisson", "binomial:10"])
def test_a_bound_that_no_mean_can_meet_is_kept_by_its_chance(ask, grid, runs, rng, family):
    faults = rng.poisson(np.exp(runs.a - 3.2))
    runs = runs.assign(v=faults if family == "poisson" else 10 - faults)
    bound = "v <= 0" if family == "poisson" else "v >= 1"
    options = f"--maximize y --subject-to '{bound}' --family v={family} --terms linear"
    found, surer = (ask("optimize", runs, options + more) for more in (" --reliability 0.6", ""))
    assert found["reliability"] == approx(0.6, abs=0.01) and "No setting" not in found["said"]
    study = study_of(runs, subject_to=bound, family={"v": family})
    tried = study.predict(grid(a=np.linspace(0, 4, 41), b=np.linspace(0, 4, 21)))
    best = tried["y_pred"][tried["reliability"] >= 0.6].max()
    assert found["predicted"]["y"]["value"] == approx(best, abs=0.1)
    assert surer["reliability"] > 0.8 and "a chance of 0.9" in surer["said"]


def test_two_runs_give_no_reliability(runs):
    factors = {"a": (0, 4), "b": (0, 4)}
    study = Study(factors=factors, maximize="y", subject_to="y >= 0", reliability=0.1)
    study.tell(runs[::21].drop(columns="v"))
    found = study.predict({"a": 1, "b": 1})
    assert np.isnan(found["reliability"]).all() and not found.all_ok
    assert study.best().reliability is None and "Operating" not in study.report().html()
