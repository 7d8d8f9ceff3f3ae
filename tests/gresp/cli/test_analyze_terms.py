"""Which terms `analyze` fits and what it says of them, on synthetic runs."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy import stats

from gresp.analysis.polynomial import fit_polynomial
from gresp.space import DesignSpace, Factor
from gresp.surfaces.observations import Observations

ANALYZE = "analyze r.csv --maximize y"


def fitted(space, x, y):
    return fit_polynomial(space, Observations.plain(space.factors, x, y), "y")


def write(**columns):
    frame = pd.DataFrame(columns)
    frame.to_csv("r.csv", index=False)
    return frame


def corners(count):
    return np.array(list(itertools.product([-1.0, 1.0], repeat=count))).T


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(0, 0.3, count)


def by_term(findings, key="coefficients"):
    return {each["term"]: each for each in findings[key]}


def test_an_effect_is_shown_with_what_it_may_stand_for(gresp):
    a, b, c = np.tile(corners(3), 2)
    write(a=a, b=b, c=c, d=-a * b, e=b * c, y=3 * a + 2 * b + 4 * a * b + noise(16, 1))
    found = gresp.json(ANALYZE)
    assert (found["clear"], list(by_term(found, "left_out"))) == (["a", "b", "d"], ["c", "e"])
    assert by_term(found)["d"]["aliases"] == ["-a*b"]
    assert by_term(found)["b"]["aliases"] == ["-a*d", "c*e"]
    text = gresp(ANALYZE).stdout
    assert "d is the same column as -a*b" in text
    assert next(line for line in text.splitlines() if line.startswith("  d  ")).endswith("-a*b")


def test_aliases_of_levels_and_of_settings_that_were_not_quite_met(gresp):
    a, b, c = np.tile(corners(3), 2)
    metal, gas = np.where(a > 0, "tin", "iron"), np.where(b > 0, "He", "Ar")
    write(metal=metal, gas=gas, c=c, d=a * b + noise(16, 1) / 10, y=5 * a * b + noise(16))
    (alias,) = by_term(gresp.json(ANALYZE))["d"]["aliases"]
    assert alias.lstrip("-") in ("metal=tin*gas=He", "metal=iron*gas=Ar")


def test_chosen_terms_have_the_statistics_of_a_plain_fit_and_a_warning(gresp):
    x = np.random.default_rng(0).uniform(-1, 1, (6, 20))
    a, b, c, *_ = x
    y = 4 * a - 3 * b + 5 * a * b + 6 * c * c + noise(20)
    frame = write(**dict(zip("abcdef", x, strict=True)), y=y)
    found = gresp.json(ANALYZE + "".join(f" --factor {name}=-1:1" for name in "abcdef"))
    assert list(by_term(found)) == ["(intercept)", "a", "b", "c", "a*b", "c^2"]
    assert found["chosen"] and "flatters" in found["notices"][0]
    fit = smf.ols("y ~ a + b + c + I(a*b) + I(c*c)", frame).fit()
    assert [each["p"] for each in found["coefficients"]] == approx(list(fit.pvalues))
    assert found["model_p"] == approx(fit.f_pvalue)
    wider = smf.ols("y ~ a + b + c + I(a*b) + I(c*c) + e", frame).fit()
    e = by_term(found, "left_out")["e"]
    assert (e["estimate"], e["p"]) == approx((wider.params["e"], wider.pvalues["e"]))


def test_runs_without_noise_get_their_own_terms_and_no_others(gresp):
    x = np.random.default_rng(0).integers(-1, 2, (6, 16))
    write(**dict(zip("abcdef", x, strict=True)), y=x[0] + 2 * x[3] + x[0] * x[3])
    assert list(by_term(gresp.json(ANALYZE))) == ["(intercept)", "a", "d", "a*d"]


def test_noise_alone_is_seldom_given_a_term():
    a, b, c, d = corners(4)
    x = np.c_[a, b, c, d, a * b * c, a * b * d, a * c * d]
    space = DesignSpace([Factor(name, -1, 1) for name in "abcdefg"])
    counts = [len(fitted(space, x, noise(16, seed)).effects) for seed in range(20)]
    assert counts.count(0) >= 17


def test_with_no_effect_there_is_no_path(gresp):
    a, b, c = corners(3)
    write(a=a, b=b, c=c, d=a * b * c, y=noise(8, 1))
    assert "No effect was found of a, b, c, d." in gresp(ANALYZE).stdout
    assert gresp.json(ANALYZE)["path"] == []


def test_lenths_method_where_the_main_effects_take_all_runs(gresp):
    a, b, c = corners(3)
    x = np.array([a, b, c, a * b, a * c, b * c, a * b * c])
    halves = np.array([9, 0.2, -0.1, 0.3, -7, 0.4, 0.05])
    write(**dict(zip("abcdefg", x, strict=True)), y=50 + halves @ x)
    found = gresp.json(ANALYZE)
    # s0 = 1.5 * 0.3, so 9 and 7 are trimmed, and the median of the rest is 0.2.
    assert [each["error"] for each in found["coefficients"]] == approx([1.5 * 0.2] * 8)
    assert by_term(found)["e"]["p"] == approx(2 * stats.t.sf(7 / 0.3, 7 / 3))
    assert (found["clear"], found["noise"]) == (["a", "e"], None)
    assert "Lenth" in gresp(ANALYZE).stdout


def test_a_screen_that_lost_a_run_is_still_analyzed(gresp):
    first = np.array([1, 1, -1, 1, 1, 1, -1, -1, -1, 1, -1])
    x = np.array([np.roll(first, shift) for shift in range(11)])
    write(**dict(zip("abcdefghijk", x, strict=True)), y=4 * x[2] - 3 * x[7] + noise(11))
    found = gresp.json(ANALYZE)
    assert found["clear"] == ["c", "h"]
    assert "may still matter" in found["notices"][0]


@pytest.mark.parametrize("further", ["", "d", "de"])
def test_curvature_at_the_centre_is_no_factors_and_hides_no_effect(gresp, further):
    a, b, c = np.hstack([corners(3), np.zeros((3, 4))])
    columns = dict(zip(further, [a * b * c, a * b], strict=False))
    write(a=a, b=b, c=c, **columns, y=2 * a - 2 * c - 20 * b * b + noise(12))
    found = gresp.json(ANALYZE)
    assert found["clear"] == ["a", "c"]
    assert not any("^" in term for term in by_term(found))
    assert found["curvature"]["estimate"] == approx(-20, abs=0.5)
    assert found["lack_of_fit"]["p"] < 0.001
    assert found["error"]["noise"] < 0.5 < found["noise"]
    assert "above the corners" in gresp(ANALYZE).stdout


def three_solvents(seed=0):
    a, b, level = np.array(list(itertools.product([-1, 0, 1], repeat=3)), float).T
    return a, b, level, b - a * a + 2 * level + noise(27, seed)


def test_a_slope_that_differs_by_level(gresp):
    a, b, level, y = three_solvents()
    solvent = np.array(["DMF", "THF", "water"])[level.astype(int) + 1]
    frame = write(a=a, b=b, solvent=solvent, y=y + 3 * a * level)
    found = gresp.json(ANALYZE)
    fit = smf.ols("y ~ solvent * a + b + I(a*b) + I(a*a) + I(b*b)", frame).fit()
    assert (found["r2"], found["model_p"]) == approx((fit.rsquared, fit.f_pvalue))
    assert by_term(found)["a*solvent=water"]["p"] == approx(fit.pvalues["solvent[T.water]:a"])
    water = fit.t_test("a + solvent[T.water]:a")
    slope = found["slopes"][2]
    assert (slope["estimate"], slope["error"]) == approx((water.effect.item(), water.sd.item()))
    assert found["path"][-1]["point"]["a"] > 1 and found["fixed"] == {"solvent": "water"}
    told = "a lowers y with DMF, and has no clear effect with THF, and raises y with water"
    assert told in gresp(ANALYZE).stdout


def test_slopes_that_are_alike_stay_one():
    space = DesignSpace(
        [Factor("a", -1, 1), Factor("b", -1, 1), Factor("c", levels=("p", "q", "r"))]
    )
    sizes = []
    for seed in range(100):
        a, b, level, y = three_solvents(seed)
        sizes.append(len(fitted(space, np.c_[a, b, level + 1], y).terms))
    assert sizes.count(8) >= 98


def test_a_level_that_suits_only_one_level_of_another_factor(gresp):
    a, b = np.tile(corners(2), 3)
    metal, gas = np.where(a > 0, "tin", "iron"), np.where(b > 0, "He", "Ar")
    write(metal=metal, gas=gas, y=a / 2 - 3 * a * b + noise(12))
    found = gresp.json(ANALYZE)
    assert "metal*gas" in found["clear"]
    assert found["fixed"] == {"metal": "tin", "gas": "Ar"}


def test_the_headline_agrees_with_the_tables_when_only_levels_matter(gresp):
    ligands = [f"a rather long ligand {number}" for number in range(12)]
    level, heat = np.arange(36) % 12, np.arange(36) // 12
    frame = write(ligand=np.array(ligands)[level], heat=heat, y=level + noise(36))
    found = gresp.json(ANALYZE)
    fit = smf.ols("y ~ ligand + heat + I(heat * heat)", frame).fit()
    assert found["model_p"] == approx(fit.f_pvalue)
    assert found["p"] == approx(fit.compare_f_test(smf.ols("y ~ ligand", frame).fit())[1])
    text = gresp(ANALYZE).stdout
    assert "Clear effects: ligand." in text and "do not stand out" not in text
    tables = text[text.index("Coefficients") :] + gresp("optimize r.csv --maximize y").stdout
    assert max(map(len, tables.splitlines())) <= 100


def test_levels_get_no_credit_for_the_factor_that_went_with_them(gresp):
    level = np.arange(18) % 3
    heat = level + noise(18, 1)
    frame = write(vessel=np.array(["p", "q", "r"])[level], heat=heat, y=4 * heat + noise(18))
    fit = smf.ols("y ~ vessel + heat + I(heat * heat)", frame).fit()
    assert fit.compare_f_test(smf.ols("y ~ heat + I(heat * heat)", frame).fit())[1] > 0.05
    found = gresp.json(ANALYZE)
    assert (found["clear"], found["shared"]) == (["heat"], ["vessel"])


def test_wide_tables_are_folded_in_a_pipe_too(gresp):
    x = np.random.default_rng(0).uniform(-1, 1, (9, 70))
    write(**{f"setting number {i}": row for i, row in enumerate(x)}, y=x.sum(axis=0) + noise(70))
    text = gresp(ANALYZE).stdout
    assert max(map(len, text[text.index("Coefficients") :].splitlines())) <= 100


def test_a_mixture_has_scheffes_coefficients(gresp):
    rng = np.random.default_rng(0)
    (a, b, c), z = (0.1 + 0.7 * rng.dirichlet([1, 1, 1], 30)).T, rng.uniform(-1, 1, 30)
    y = 10 * a + 14 * b + 7 * c + 9 * a * b + 5 * a * z + noise(30)
    frame = write(a=100 * a, b=100 * b, c=100 * c, z=z, y=y)
    parts = "".join(f" --factor {name}=10:80" for name in "abc")
    found = gresp.json(f"{ANALYZE} {parts} --factor z=-1:1 --subject-to a+b+c=100")
    terms = ["a", "b", "c", "a*b", "a*c", "b*c", "a*z", "b*z", "c*z", "z^2"]
    assert (list(by_term(found)), found["mixture"]) == (terms, ["a", "b", "c"])
    columns = " + ".join(f"I({term.replace('^', '**')})" for term in terms)
    fit = smf.ols(f"y ~ 0 + {columns}", frame.assign(a=a, b=b, c=c)).fit()
    ours = pd.DataFrame(found["coefficients"])[["estimate", "error"]].to_numpy()
    assert ours == approx(np.c_[fit.params, fit.bse])


def test_a_mixture_of_many_parts_keeps_them_all_and_chooses_among_blends(gresp):
    x = np.random.default_rng(0).dirichlet([0.5] * 6, 16).T
    y = np.arange(6) @ x + 60 * x[1] * x[5] + noise(16) / 3
    write(**dict(zip("abcdef", x, strict=True)), y=y)
    parts = "".join(f" --factor {name}=0:1" for name in "abcdef")
    found = gresp.json(f"{ANALYZE} {parts} --subject-to a+b+c+d+e+f=1")
    assert list(by_term(found)) == [*"abcdef", "b*f"]


def test_a_factor_is_analyzed_only_where_it_applies(gresp):
    a, b = np.tile(np.array(list(itertools.product([-1, 0, 1], [-1, 1])), float).T, 2)
    stirred = np.arange(12) < 6
    y = np.where(stirred, b, 3) - a * a + noise(12) / 3
    write(mode=np.where(stirred, "stirred", "still"), a=a, rpm=np.where(stirred, b, np.nan), y=y)
    found = gresp.json(ANALYZE)
    assert not found["chosen"] and "rpm" in found["clear"]
    assert found["stationary_point"] == approx({"mode": "still", "a": 0}, abs=0.1)
