"""Runs that share an error: the mixed model, and how groups are found."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats

from gresp import Study
from gresp.analysis.regression import Regression


@pytest.fixture
def split_plot(grid, rng):
    """12 plots of 4 runs. `a` has no effect, and is constant in each."""
    runs = grid(rep=range(6), a=[-1, 1], b=[-1, 1], c=[-1, 1]).assign(plot=np.arange(48) // 4 + 1)
    y = 50 + 2 * runs.b + 3 * rng.normal(size=13)[runs["plot"]] + rng.normal(size=48)
    return runs.drop(columns="rep").assign(y=y.round(2))


@pytest.mark.parametrize("seed", range(3))
def test_an_unbalanced_fit_equals_statsmodels(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(14), rng.integers(1, 6, 14))
    x = np.c_[np.ones(len(groups)), rng.normal(size=14)[groups], rng.normal(size=len(groups))]
    y = x @ [5, 1, 2] + 2 * rng.normal(size=14)[groups] + rng.normal(size=len(groups))
    ours = Regression(x, y, groups=groups[:, None].astype(float))
    theirs = sm.MixedLM(y, x, groups).fit(method="bfgs", gtol=1e-8)
    assert ours.coefficients == approx(theirs.fe_params, abs=1e-5)
    assert ours.strata.variances == approx([theirs.cov_re[0, 0], theirs.scale], rel=1e-4)
    # MixedLM's own errors add a cross term with the variances, which lme4 and SAS leave out.
    covariance = theirs.cov_re[0, 0] * (groups[:, None] == groups) + theirs.scale * np.eye(len(y))
    assert ours.errors(np.eye(3)) == approx(sm.GLS(y, x, covariance).fit().bse, rel=1e-4)


def test_two_crossed_groupings_with_weights_maximize_the_restricted_likelihood(rng):
    rows, columns, weights = *rng.integers(6, size=(2, 50)), rng.uniform(0.3, 3, 50)
    x = np.c_[np.ones(50), rng.normal(size=50)]
    y = rng.normal(size=6)[rows] + 2 * rng.normal(size=6)[columns] + rng.normal(size=50)
    parts = [rows[:, None] == rows, columns[:, None] == columns, np.diag(1 / weights)]

    def likelihood(variances):
        precision = np.linalg.inv(np.tensordot(variances, parts, 1))
        information = x.T @ precision @ x
        misses = y - x @ np.linalg.solve(information, x.T @ precision @ y)
        sizes = np.linalg.slogdet(precision)[1] - np.linalg.slogdet(information)[1]
        return sizes - misses @ precision @ misses

    found = Regression(x, y, weights, np.c_[rows, columns].astype(float)).strata.variances
    steps = 0.003 * np.vstack([np.eye(3), -np.eye(3)])
    assert all(likelihood(found) > likelihood(found * (1 + step)) for step in steps)


@pytest.mark.parametrize("way", ["--group plot", "", "--ignore plot", "--ignore plot --hard a"])
def test_a_whole_plot_factor_gets_the_t_test_of_the_plots_means(ask, split_plot, way):
    found, means = (
        ask("analyze", split_plot, f"--maximize y {way}"),
        split_plot.groupby("plot").mean(),
    )
    test = stats.ttest_ind(means.y[means.a > 0], means.y[means.a < 0])
    a = found["terms"]["a"]
    assert (a["t"], a["p"], a["df"]) == approx((test.statistic, test.pvalue, 10))
    assert found["terms"]["b"]["df"] == approx(31) and found["groups"][0]["constant"] == ["a"]
    assert ("--group none" in found["said"]) == (way in ("", "--ignore plot"))


def test_group_none_overrules_the_guesses(ask, split_plot):
    found = ask("analyze", split_plot, "--maximize y --ignore plot --group none --drift none")
    assert not found["groups"] and found["terms"]["a"]["df"] == 41


def test_replicates_that_are_named_are_the_block_of_their_whole_plots(ask, split_plot):
    runs = split_plot.drop(columns="plot").assign(field=np.repeat(list("pqrstu"), 8))
    found = ask("analyze", runs.sample(frac=1, random_state=0))
    assert found["terms"]["a"]["df"] == approx(5) and "with field as the block" in found["said"]


@pytest.mark.parametrize("columns", [["batch"], []])
def test_repeated_readings_count_as_one_run(ask, grid, rng, columns):
    runs = grid(**dict.fromkeys("abcd", (-1, 1))).assign(batch=[f"K{n}" for n in range(16)])
    runs = runs.assign(y=20 + 5 * runs.a + rng.normal(size=16)).loc[np.arange(16).repeat(4)]
    runs = runs[[*columns, *"abcd"]].assign(y=(runs.y + rng.normal(0, 0.1, 64)).round(2))
    found = ask("analyze", runs)
    assert "a" in found["clear"] and found["terms"]["a"]["df"] == approx(5)
    best = ask("optimize", runs)
    assert best["predicted"]["y"]["high"] - best["predicted"]["y"]["low"] > 2
    assert list(best["point"]) == list("abcd")


def test_a_level_with_a_property_of_its_own_is_no_group(ask, grid, rng):
    boils = {"water": 100, "ether": 35, "hexane": 69, "toluene": 111}
    runs = grid(solvent=boils, temp=[20, 40, 60]).assign(boils=lambda runs: runs.solvent.map(boils))
    found = ask("optimize", runs.assign(y=runs.temp / 10 + rng.normal(size=12)))
    assert "solvent" in found["point"] and "group" not in found["said"]


def test_sorted_repeats_with_a_true_interaction_are_no_plots(ask, grid, rng):
    runs = grid(**dict.fromkeys("abcd", (-1, 1))).loc[np.arange(16).repeat(3)]
    found = ask("analyze", runs.assign(y=runs.eval("20 + a + 3*a*b*c") + rng.normal(size=48)))
    assert not found["groups"] and "a*b*c" in found["clear"]


def test_what_no_group_is_left_to_test_gets_no_p_value(ask, split_plot):
    found = ask("analyze", split_plot[:8], "--maximize y --group plot --terms linear")
    assert found["terms"]["a"]["p"] is None and found["terms"]["b"]["p"] < 0.05
    assert found["groups"][0]["variance"] is None


def test_a_told_run_goes_to_its_own_plot_with_its_weight():
    study = Study(factors={"a": (0, 1)}, maximize="y", group="plot", weight="w")
    study.tell([{"a": 0, "plot": 1}, {"a": 0, "plot": 2}])
    study.tell({"a": 0, "plot": 2, "y": 7, "w": 4})
    assert study.runs == [{"a": 0}, {"a": 0, "y": 7}] and not study.notices


def test_weights_equal_statsmodels_and_an_error_column_is_asked_about(ask, gresp, rng):
    runs = pd.DataFrame(rng.uniform(-1, 1, (40, 2)).round(2), columns=["a", "b"])
    error = rng.choice([0.1, 5.0], 40)
    runs["y"] = runs.eval("9 - 4*(a - 0.3)**2 - 4*b**2") + error * rng.normal(size=40)
    for name in ("y_sem", "quality"):
        runs.assign(**{name: error}).to_csv("r.csv", index=False)
        assert f"--weight '1/{name}^2'" in gresp.error("optimize r.csv --maximize y")
    ranges = "--factor a=-1:1 --factor b=-1:1 --maximize y"
    found = ask("analyze", runs.assign(w=error**-2), f"{ranges} --weight w")
    x = np.c_[np.ones(40), runs.a, runs.b, runs.a * runs.b, runs.a**2, runs.b**2]
    theirs = sm.WLS(runs.y, x, error**-2).fit()
    assert [term["p"] for term in found["coefficients"]] == approx(theirs.pvalues.tolist())
    assert found["r2"] == approx(theirs.rsquared)
    best = ask("optimize", runs.assign(se=error), f"{ranges} --weight 1/se^2")
    assert best["point"] == approx({"a": 0.3, "b": 0}, abs=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_the_optimum_follows_a_hard_factors_clear_curve(ask, grid, seed):
    rng, plots = np.random.default_rng(seed), np.array([-1, 1, 0, -1, 0, 1, -1, 1])
    runs = grid(plot=range(8), b=[-1, -0.3, 0.3, 1]).assign(c=rng.choice(list("ABC"), 32))
    runs.insert(1, "a", plots[runs["plot"]])
    y = -6 * (runs.a - 0.2) ** 2 - 6 * (runs.b - 0.2) ** 2 + 3 * (runs.c == "B")
    runs["y"] = y + rng.normal(0, 1.2, 8)[runs["plot"]] + rng.normal(0, 0.5, 32)
    factors = "--factor a=-1:1 --factor b=-1:1 --factor c=A|B|C"
    found = ask("optimize", runs, f"--maximize y --group plot {factors}")
    assert found["point"]["a"] == approx(0.2, abs=0.2)


@pytest.mark.parametrize("stem", ["Pd", ""])
@pytest.mark.parametrize("properties", [["mw"], ["mw", "teeth"]])
def test_numbered_levels_with_properties_are_no_groups(gresp, grid, stem, properties):
    runs = grid(catalyst=range(5), temp=[60, 60, 80, 100])
    own = {"mw": [300, 410, 520, 350, 610], "teeth": [1, 1, 2, 2, 2]}
    runs = runs.assign(**{name: np.array(own[name])[runs.catalyst] for name in properties})
    runs.assign(catalyst=[f"{stem}{n + 1}" for n in runs.catalyst], y=range(20)).to_csv(
        "r.csv", index=False
    )
    assert "groups" not in Study("r.csv", maximize="y").summary()


@pytest.mark.parametrize("stem", ["", "L", "plot "])
def test_numbered_loads_of_a_plan_are_groups(gresp, split_plot, stem):
    loads = stem + split_plot.pop("plot").astype(str)
    split_plot.assign(load=loads).to_csv("r.csv", index=False)
    assert "groups load" in Study("r.csv", maximize="y").summary()


def test_numbered_levels_that_interact_with_a_factor_are_no_replicates(ask, grid, rng):
    runs = grid(catalyst=range(5), temp=[0, 1, 2], time=[0, 1, 2])
    y = 3 * rng.normal(size=(5, 3))[runs.catalyst, runs.temp] + rng.normal(0, 0.3, 45)
    found = ask("optimize", runs.assign(catalyst="Pd" + runs.catalyst.astype(str), y=y))
    assert "catalyst" in found["point"] and "--group none" not in found["said"]
