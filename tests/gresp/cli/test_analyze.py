import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from statsmodels.stats.anova import anova_lm

SQUARE = "--factor a=-1:1 --factor b=-1:1"


def write(**columns):
    pd.DataFrame(columns).to_csv("r.csv", index=False)


def grid(*axes):
    return np.array(list(itertools.product(*axes)), float).T


def test_chemreact_as_published(gresp, reference_data):
    study = "--maximize Yield --block Block --factor Time=80:90 --factor Temp=170:180"
    found = gresp.json(f"analyze {reference_data}/chemreact.csv {study}")
    assert found["kind"] == "maximum"
    assert found["stationary_point"] == approx({"Time": 86.86148, "Temp": 176.67190}, abs=1e-5)
    assert found["eigenvalues"] == approx([-0.9233027, -1.3186949], abs=1e-7)
    assert (found["r2"], found["lack_of_fit"]["p"]) == approx((0.9981, 0.6851), abs=1e-4)
    best = gresp.json(f"optimize {reference_data}/chemreact.csv {study}")["point"]
    assert best == approx(found["stationary_point"], abs=1.5)


def test_heli_as_published(gresp, reference_data):
    found = gresp.json(
        f"analyze {reference_data}/heli.csv --maximize ave --response logSD --block block "
        "--factor A=11.8:13 --factor R=2.26:2.78 --factor W=1:1.5 --factor L=1.5:2.5"
    )
    assert found["kind"] == "saddle"
    point = {"A": 12.916426, "R": 2.434015, "W": 1.040128, "L": 1.941927}
    assert found["stationary_point"] == approx(point, abs=1e-6)
    assert found["eigenvalues"] == approx([3.258222, -1.198324, -3.807935, -4.651963], abs=1e-6)
    assert found["r2"] == approx(0.9555, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_statistics_equal_statsmodels(gresp, seed):
    rng = np.random.default_rng(seed)
    u, v = np.repeat(rng.uniform(-1.2, 1.2, (2, 15)), 2, axis=1)
    day = np.repeat(["mon", "tue", "wed"], 10)
    y = 9 + u - 2 * u * u - v * v + u * v + 3 * (day == "tue") + rng.normal(0, 0.2, 30)
    y[7] += 4
    write(a=15 + 5 * u, b=10.0 ** (1 + v), day=day, y=y)
    found = gresp.json(
        "analyze r.csv --factor a=10:20 --factor b=1:100 --log b --block day --maximize y "
        "--keep-outliers"
    )

    frame = pd.DataFrame({"u": u, "v": v, "day": day, "y": y, "setting": np.arange(30) // 2})
    fit = smf.ols("y ~ day + u + v + I(u*v) + I(u*u) + I(v*v)", frame).fit()
    ours = pd.DataFrame(found["coefficients"])
    theirs = np.column_stack([fit.params, fit.bse, fit.pvalues])
    assert ours[["estimate", "error", "p"]].to_numpy() == approx(theirs)
    assert (found["r2"], found["adjusted_r2"]) == approx((fit.rsquared, fit.rsquared_adj))
    press = (fit.get_influence().resid_press ** 2).sum()
    assert found["predicted_r2"] == approx(1 - press / fit.centered_tss)
    sums = np.add.reduceat(anova_lm(fit)["sum_sq"].to_numpy(), [0, 1, 3, 4, 6])
    assert [source["sum_of_squares"] for source in found["anova"][:5]] == approx(sums)
    lack = anova_lm(fit, smf.ols("y ~ C(setting)", frame).fit())
    assert found["lack_of_fit"]["p"] == approx(lack["Pr(>F)"][1])
    (suspect,) = found["suspect_runs"]
    assert suspect["line"] == 9
    assert suspect["studentized_residual"] == approx(fit.outlier_test()["student_resid"][7])

    def predict(u, v):
        return fit.get_prediction(pd.DataFrame({"u": u, "v": v, "day": "wed"}))

    def coded(spot):
        return np.array([[(spot["point"]["a"] - 15) / 5], [np.log10(spot["point"]["b"]) - 1]])

    peak, turns = found["stationary"], np.linspace(0, 2 * np.pi, 2000)
    circle = np.array([np.cos(turns), np.sin(turns)])
    assert predict(*coded(peak)).conf_int()[0] == approx([peak["low"], peak["high"]])
    assert predict(*coded(peak) + 1e-3 * circle).predicted_mean.max() < peak["value"]
    for spot in found["path"]:
        assert np.linalg.norm(coded(spot)) == approx(spot["distance"], abs=1e-9)
        highest = predict(*spot["distance"] * circle).predicted_mean.max()
        assert spot["value"] == approx(highest, abs=1e-4)


@pytest.mark.parametrize(
    ("formula", "kind", "point"),
    [
        ("(a - .5)**2 + b**2", "minimum", {"a": 0.5, "b": 0}),
        ("a**2 - b**2", "saddle", {"a": 0, "b": 0}),
        ("-(a - b - 1)**2", "ridge", {"a": 0.5, "b": -0.5}),
        ("a - b**2", "ridge", None),
        ("a + b", "ridge", None),
    ],
)
def test_kinds_of_surface(gresp, formula, kind, point):
    a, b = grid([-1, 0, 1], [-1, 0, 1])
    write(a=a, b=b, y=1e6 + pd.eval(formula))
    found = gresp.json(f"analyze r.csv {SQUARE} --maximize y")
    assert (found["kind"], found["stationary_point"]) == (kind, approx(point, abs=1e-6))
    assert found["suspect_runs"] == []
    for spot in found["path"]:
        assert np.hypot(*spot["point"].values()) == approx(spot["distance"], abs=1e-9)
    assert kind in gresp(f"analyze r.csv {SQUARE} --maximize y").stdout


@pytest.mark.parametrize(
    ("goal", "sign"), [("maximize y", 1), ("minimize y", -1), ("match y=-50", -1)]
)
def test_a_factorial_gives_the_steepest_path_and_credits_no_factor_with_curvature(
    gresp, goal, sign
):
    a, b = np.hstack([grid([-1, 1], [-1, 1]), np.zeros((2, 3))])
    write(a=a, b=b, y=3 * a + 4 * b - 5 * b * b + [0, 0, 0, 0, -0.1, 0, 0.1])
    found = gresp.json(f"analyze r.csv {SQUARE} --{goal}")
    assert [c["term"] for c in found["coefficients"]] == ["(intercept)", "a", "b", "a*b"]
    assert (found["kind"], found["stationary_point"], found["eigenvalues"]) == (None, None, [])
    assert found["lack_of_fit"]["p"] < 0.001
    assert found["path"][2]["point"] == approx({"a": sign * 0.6, "b": sign * 0.8})
    assert "Path of steepest" in gresp(f"analyze r.csv {SQUARE} --{goal}").stdout


def test_a_mixture_with_rounded_runs_is_reported_in_its_own_parts_in_any_column_order(gresp):
    parts = np.random.default_rng(0).dirichlet([2, 2, 2], 20)
    y = -((parts - [0.2, 0.3, 0.5]) ** 2).sum(axis=1)
    a, b, c = parts.round(3).T
    study = "--factor a=0:1 --factor b=0:1 --factor c=0:1 --subject-to a+b+c=1 --maximize y"
    write(a=a, b=b, c=c, y=y)
    first = gresp.json(f"analyze r.csv {study}")
    assert first["stationary_point"] == approx({"a": 0.2, "b": 0.3, "c": 0.5}, abs=2e-3)
    assert first["eigenvalues"] == approx([-0.25, -0.25], abs=5e-3)
    assert [sum(spot["point"].values()) for spot in first["path"]] == approx(
        [1] * len(first["path"])
    )
    write(c=[*c, 0.9], a=[*a, 0.9], b=[*b, 0.9], y=[*y, 5])
    second = gresp.json(f"analyze r.csv {study}")
    assert second["stationary_point"] == approx(first["stationary_point"])
    assert second["eigenvalues"] == approx(first["eigenvalues"])
    assert "Line 22 misses an equality" in second["notices"][0]


@pytest.mark.parametrize(
    ("study", "point"),
    [
        (f"{SQUARE} --subject-to a+b=1", {"a": 0.75, "b": 0.25}),
        ("--factor a=-1:1 --factor b=0.5", {"a": 1, "b": 0.5}),
    ],
)
def test_todays_restrictions_apply_to_a_fit_of_unrestricted_runs(gresp, study, point):
    a, b = grid([-1, 0, 1], [-1, 0, 1])
    write(a=a, b=b, y=-((a - 1) ** 2) - (b - 0.5) ** 2)
    found = gresp.json(f"analyze r.csv {study} --maximize y")
    assert (found["runs"], found["stationary_point"]) == (9, approx(point))


def test_levels_and_two_valued_factors_are_fixed_at_their_best(gresp):
    a, b, level = grid([-1, 0, 1], [0, 1], [0, 1])
    write(a=a, b=b, metal=np.where(level, "tin", "zinc"), y=b + 2 * level - (a - 0.5 * b) ** 2)
    found = gresp.json("analyze r.csv --maximize y")
    assert found["stationary_point"] == approx({"a": 0.5, "b": 1, "metal": "tin"})
    assert found["stationary"]["value"] == approx(3)


def test_each_response_is_fitted_on_its_own_rows_and_the_typed_goal_comes_first(gresp, tmp_path):
    write(a=[0, 1, 2, 3, 4], y=[0, 3, 4, 3, 0], z=[4, "fail", 0, None, 4])
    (tmp_path / "r.csv.study").write_text("--maximize y --minimize z")
    found = gresp.json("analyze r.csv --minimize z")
    assert found["response"] == "z"
    assert [(r["runs"], r["kind"]) for r in found["responses"]] == [(3, "minimum"), (5, "maximum")]
    assert "as many terms as runs" in found["notices"][0]


@pytest.mark.parametrize(
    ("a", "b", "y", "problem"),
    [
        ([0, 1], [1, 0], [None, None], "No run has a value of y"),
        ([0, 1], [1, 0], [1, 2], "needs 3 runs with a value, and there are 2"),
        ([0, 0.5, 1, 0.2], [0.9, 0.4, -0.1, 0.7], [1, 2, 4, 3], "parts of a mixture"),
        ([0, 1, 0], [1, 0, 0], [2, 2, 2], "2 in every run"),
    ],
)
def test_runs_that_allow_no_fit(gresp, a, b, y, problem):
    write(a=a, b=b, y=y)
    assert problem in gresp.error(f"analyze r.csv {SQUARE} --maximize y")


def test_an_undeclared_mixture_is_pointed_out(gresp):
    a, b, c = np.random.default_rng(0).dirichlet([2, 2, 2], 20).round(2).T
    write(a=a, b=b, c=c, y=a * b)
    assert "parts of a mixture" in gresp("analyze r.csv --maximize y").stderr


def test_levels_alone_have_a_best_but_no_shape(gresp):
    write(metal=["tin", "zinc"] * 2, y=[1, 3, 1.2, 3.2])
    assert (
        "Points and predictions are for metal = zinc" in gresp("analyze r.csv --maximize y").stdout
    )
