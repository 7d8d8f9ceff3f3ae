"""Pass or fail, successes out of trials, and counts."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats

from gmbl.family import Binomial, Poisson
from gresp import Study
from gresp.space import Factor
from gresp.surfaces.counted import CountedKriging
from gresp.surfaces.observations import Observations

RANGES = "--factor a=-1:1 --factor b=-1:1"


@pytest.fixture
def runs(rng):
    return pd.DataFrame(rng.uniform(-1, 1, (80, 2)).round(2), columns=["a", "b"])


def peak(runs):
    return 2 - 5 * (runs.a - 0.3) ** 2 - 5 * runs.b**2


def matrix(runs):
    return np.c_[np.ones(len(runs)), runs.a, runs.b, runs.a * runs.b, runs.a**2, runs.b**2]


def assert_equal(found, theirs):
    for key, values in ("estimate", theirs.params), ("error", theirs.bse), ("p", theirs.pvalues):
        assert [term[key] for term in found["coefficients"]] == approx(list(values), rel=1e-4)
    assert found["anova"][-1]["sum_of_squares"] == approx(theirs.deviance)


@pytest.mark.parametrize("form", ["counts", "shares", "fixed", "cells"])
def test_successes_out_of_trials_equal_statsmodels(ask, runs, rng, form):
    n = np.full(80, 20) if form == "fixed" else rng.integers(5, 30, 80)
    k = rng.binomial(n, stats.logistic.cdf(peak(runs)))
    columns, option = {
        "counts": ({"y": k, "n": n}, "--family binomial --weight n"),
        "shares": ({"y": k / n, "n": n}, "--family y=binomial --weight n"),
        "fixed": ({"y": k}, "--family binomial:20"),
        "cells": ({"y": [f"{a}/{b}" for a, b in zip(k, n, strict=True)]}, ""),
    }[form]
    found = ask("analyze", runs.assign(**columns), f"{RANGES} --maximize y {option}")
    theirs = sm.GLM(np.c_[k, n - k], matrix(runs), sm.families.Binomial()).fit(tol=1e-12)
    assert_equal(found, theirs)
    assert found["model_p"] == approx(stats.chi2.sf(theirs.null_deviance - theirs.deviance, 5))


@pytest.mark.parametrize("extra", [0, 0.8])
def test_counts_are_found_and_equal_statsmodels_also_if_overdispersed(ask, runs, rng, extra):
    y = rng.poisson(np.exp(1 + runs.a - 1.5 * runs.b + extra * rng.normal(size=80)))
    found = ask("analyze", runs.assign(y=y), f"{RANGES} --minimize y")
    model = sm.GLM(y, matrix(runs), sm.families.Poisson())
    assert_equal(found, model.fit(tol=1e-12, scale="X2" if extra else None, use_t=bool(extra)))
    assert "as counts" in found["said"]
    assert ask("analyze", runs.assign(y=y), "--minimize y --family normal")["family"] == "normal"


def test_a_rating_is_no_count(ask, runs, rng):
    y = (4 + 2 * runs.a + runs.b + rng.normal(0, 0.5, 80)).round()
    assert ask("analyze", runs.assign(y=y))["family"] == "normal"


@pytest.mark.parametrize("words", [("no", "yes"), ("fail", "PASS"), (0, 1), (False, True)])
def test_pass_or_fail_is_a_chance(ask, runs, rng, words):
    passed = rng.random(80) < stats.logistic.cdf(peak(runs))
    found = ask("optimize", runs.assign(y=[words[int(each)] for each in passed]))
    estimate = found["predicted"]["y"]
    assert found["point"] == approx({"a": 0.3, "b": 0}, abs=0.25) and found["supported"]
    assert 0.5 < estimate["mean_low"] < estimate["value"] < estimate["mean_high"] < 1
    assert "pass or fail" in found["said"]


@pytest.mark.parametrize(
    ("cells", "family", "meant"),
    [
        (["pass", "fail", "fail"], None, [1, 0, 0]),
        (["fail", "pass", 1], None, [0, 1, 1]),
        (["yes", "no", "fail"], None, [1, 0, "fail"]),
        ([1, 0, "fail"], None, [1, 0, "fail"]),
        ([2.5, "fail", "fail"], None, [2.5, "fail", "fail"]),
        (["whole", "cracked", "fail"], "binomial:whole", [1, 0, "fail"]),
        (["fail", "fail", "fail"], "y=binomial", [0, 0, 0]),
        (["3/4", "fail", "1/2"], None, [0.75, "fail", 0.5]),
    ],
)
def test_fail_is_an_outcome_only_beside_its_opposite(gresp, cells, family, meant):
    study = Study("r.csv", factors={"a": (0, 9)}, maximize="y", family=family)
    for a, cell in enumerate(cells):
        study.tell({"a": a, "y": cell})
    assert [run["y"] for run in Study("r.csv").runs] == meant
    assert Path("r.csv").read_text().split()[1:] == [f"{a},{y}" for a, y in enumerate(cells)]


@pytest.mark.parametrize(
    ("y", "option", "problem"),
    [
        (["whole", "cracked"], "", "--family y=binomial:cracked"),
        ([3, 7], "--family binomial", "give their number"),
        ([3, 7], "--family binomial:5", "line 3"),
        ([3, -1], "--family poisson", "line 3"),
        ([3, 0], "--family lognormal", "line 3"),
        ([3, 1], "--family z=poisson", "z is no response"),
    ],
)
def test_results_that_the_family_rules_out_are_named(gresp, y, option, problem):
    pd.DataFrame({"a": [0, 1], "y": y}).to_csv("r.csv", index=False)
    assert problem in gresp.error(f"optimize r.csv --maximize y {option}")


def test_separated_outcomes_get_finite_coefficients(ask, runs):
    found = ask("analyze", runs.assign(y=np.where(runs.a > 0, "yes", "no")))
    assert "Firth" in found["said"] and 0 < found["terms"]["a"]["estimate"] < 50
    assert found["model_p"] < 1e-9


def test_counts_in_groups_are_tested_against_the_groups(ask, grid, rng):
    runs = grid(batch=range(1, 13), b=[-1, 0, 1, 2]).assign(a=lambda runs: runs.batch % 2)
    y = rng.poisson(np.exp(3 + 0.3 * runs.b + 0.5 * rng.normal(size=13)[runs.batch]))
    found = ask("analyze", runs.assign(y=y), "--maximize y --family poisson --terms linear")
    assert found["terms"]["a"]["df"] == approx(10, abs=1.5)
    assert found["terms"]["b"]["estimate"] == approx(0.45, abs=0.08)
    assert 0.1 < found["groups"][0]["variance"] < 0.6


@pytest.mark.parametrize(("family", "y"), [(Binomial(), [1, 1, 0, 1]), (Poisson(), [0, 0, 3, 9])])
def test_expectation_propagation_equals_sampling_from_the_prior(rng, family, y):
    points, y = np.linspace(0, 1, 4)[:, None], np.array(y, float)
    fit = CountedKriging(replace(Observations.plain([Factor("a", 0, 1)], points, y), family=family))
    embedded = fit._embed(points)
    signal = fit.scale**2 * fit._prior.signal(embedded, embedded, fit.parameters)
    means = rng.multivariate_normal(fit._level(embedded), signal, 400_000)
    links = means + fit.noise * rng.normal(size=means.shape)
    weights = np.exp(-family.deviance(y, family.inverse_link(links)).sum(axis=1) / 2)
    mean = np.average(means, 0, weights)
    deviation = np.average((means - mean) ** 2, 0, weights) ** 0.5
    assert np.array(fit.predict(points)) == approx(
        np.array([mean, deviation]), abs=0.05 * deviation.max()
    )


def test_a_count_has_the_intervals_of_a_poisson(runs, rng):
    study = Study(factors={"a": (-1, 1), "b": (-1, 1)}, minimize="y", family="poisson", terms="a")
    study.tell(runs.assign(y=rng.poisson(np.exp(1 + runs.a))))
    mean, low, high, *_, noise = np.ravel([*study.predict({"a": 0.2, "b": 0}).values()])
    assert (low, high) == approx(stats.poisson.interval(0.95, mean), abs=1)
    assert noise == approx(mean**0.5, rel=0.15)


def test_a_loop_that_passes_or_fails_homes_in():
    study = Study(factors={"a": (0, 1)}, maximize="y", family="binomial")
    done = study.run(lambda run: "pass" if abs(run["a"] - 0.7) < 0.15 else "fail", 12)
    assert done.failed == 0 and done.best.point["a"] == approx(0.7, abs=0.15)
