"""Plans and proposals with factors that are hard to change."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from gmbl.errors import GmblError
from gresp import Study

FACTORS = {"heat": (150, 200), "b": (0, 1), "c": (0, 1)}


def study_of(**declared):
    return Study(**{"factors": FACTORS, "maximize": "y", "hard": "heat"} | declared)


def test_a_factorial_has_the_textbook_power_in_each_stratum(gresp):
    factors = "--factor heat=150:200 --factor b=0:1 --factor c=0:1"
    found = gresp.json(
        f"design r.csv {factors} --maximize y --hard heat --plots 6 --kind factorial"
    )
    runs = pd.read_csv("r.csv")
    assert list(runs["plot"]) == list(np.arange(1, 7).repeat(4))
    assert (runs.groupby("plot").heat.nunique() == 1).all() and not runs.duplicated().any()
    # A plot's mean has the variance 1 + 1/4. Five terms and six plots leave 13 of the 24 runs.
    for stratum, df, variance in zip(found["strata"], (4, 13), (1.25 * 2 / 3, 2 / 12), strict=True):
        power = stats.ncf.sf(stats.f.isf(0.05, 1, df), 1, df, 4 / variance)
        assert (stratum["df"], stratum["power"]) == approx((df, power))
    assert [stratum["factors"] for stratum in found["strata"]] == [["heat"], ["b", "c"]]
    assert "groups plot; hard to change heat" in Study("r.csv").summary()


@pytest.mark.parametrize("kind", [None, "fill"])
def test_plots_keep_their_hard_factor_under_a_rule_that_ties_it_to_others(kind):
    study = study_of(subject_to="heat + 50*b <= 220", group="load", block="day")
    runs = pd.DataFrame(study.design(kind, 18, plots=6, blocks=2))
    assert (runs.groupby("load")[["heat", "day"]].nunique() == 1).all(axis=None)
    assert list(runs.load.value_counts()) == [3] * 6 and runs.heat.nunique() > 2
    assert (runs.heat + 50 * runs.b).max() <= 220 + 1e-9


def test_an_optimal_split_plot_tells_more_than_a_classical_one():
    def information(kind):
        runs = pd.DataFrame(study_of().design(kind, 18, plots=6))
        x = np.c_[np.ones(18), runs[list(FACTORS)] - [175, 0.5, 0.5]]
        x = np.column_stack([x[:, i] * x[:, j] for i in range(4) for j in range(i + 1)])
        same = pd.get_dummies(runs["plot"]).to_numpy(float)
        return np.linalg.slogdet(x.T @ np.linalg.solve(np.eye(18) + same @ same.T, x))[1]

    assert information("optimal") > information("ccd") + 1


@pytest.mark.parametrize("results", [False, True])
def test_a_batch_is_one_new_plot(rng, results):
    study = study_of(factors=FACTORS | {"gas": ["Ar", "He"]}, hard=["heat", "gas"])
    runs = pd.DataFrame(study.design("factorial", plots=4))
    if results:
        study.tell(runs, runs.b + runs.heat / 50 + rng.normal(0, 0.1, 16))
    batch = pd.DataFrame(study.ask(3))
    assert len(batch[["heat", "gas"]].drop_duplicates()) == 1 and not batch.duplicated().any()
    assert set(batch["plot"]) == {"5"} and study.ask()[0]["plot"] == "6"


def test_a_loop_records_the_plots(tmp_path):
    study = Study(tmp_path / "r.csv", factors=FACTORS, maximize="y", hard="heat")
    study.design("factorial", plots=2)
    study.run(lambda run: run["b"] - run["c"] ** 2 + run["heat"] / 100, 10, pending=True)
    assert list(pd.read_csv(tmp_path / "r.csv")["plot"]) == [1] * 4 + [2] * 4 + [3, 4]


@pytest.mark.parametrize(
    ("declared", "wishes", "message"),
    [
        ({"hard": None}, {"plots": 4}, "Name it with --hard"),
        ({"hard": list(FACTORS)}, {}, "easy to change"),
        ({}, {"kind": "ccd", "plots": 2}, "3 settings of heat"),
        ({}, {"kind": "optimal", "plots": 2}, "at least 3 whole plots"),
        ({}, {"kind": "fill", "plots": 8, "runs": 8}, "nothing would vary"),
    ],
)
def test_plans_that_cannot_be(declared, wishes, message):
    with pytest.raises(GmblError, match=message):
        study_of(**declared).design(**wishes)
