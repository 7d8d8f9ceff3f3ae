"""Each guess about the runs: what it is for, ordinary runs that only look like that, and how it is
announced and overruled. Results that are typos are in test_messy_results.py.
"""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from gresp import Study

RANGES = "--factor a=0:10 --factor b=100:200"
CLIFF = f"{RANGES} --maximize y --response waste --subject-to 'waste <= 2'"


def grid(seed=0):
    """A 4 x 4 grid, on which y rises to the last corner and waste stays under 2."""
    a, b = np.array(list(itertools.product([0, 3, 7, 10], [100, 130, 170, 200])), float).T
    noise = np.random.default_rng(seed).normal(size=(2, 16))
    y, waste = 20 + 2 * a + 0.15 * b + 0.3 * noise[0], 0.3 + 0.05 * a + 0.003 * b + 0.02 * noise[1]
    return pd.DataFrame({"a": a, "b": b, "y": y.round(1), "waste": waste.round(2)})


def peak():
    runs = grid().drop(columns="waste")
    noise = np.random.default_rng(0).normal(0, 0.2, 16)
    return runs.assign(y=(85 - (runs.a - 6) ** 2 / 4 - ((runs.b - 160) / 20) ** 2 + noise).round(2))


def save(runs, **cells):
    """Each keyword is column=(row, value)."""
    for name, (row, value) in cells.items():
        runs.loc[row, name] = value
    runs.to_csv("r.csv", index=False)


def said(found):
    return " ".join(found["notices"])


@pytest.mark.parametrize("cell", [{"waste": (15, 6.4)}, {"y": (15, 23.0)}])
def test_a_bad_result_that_is_left_out_keeps_the_optimum_away_and_is_repeated(gresp, cell):
    save(runs := grid(), **cell)
    found, corner = gresp.json(f"optimize r.csv {CLIFF}"), {"a": 10, "b": 200}
    assert not found["supported"] and "keep away from it" in said(found)
    assert found["point"] in runs[:15][["a", "b"]].to_dict("records")
    first, *others = gresp.json(f"suggest r.csv {CLIFF} --count 4")["runs"]
    assert first == corner
    assert all(np.hypot(1 - run["a"] / 10, 2 - run["b"] / 100) > 0.1 for run in others)
    assert corner not in gresp.json(f"suggest r.csv {CLIFF} --strategy autorsm")["runs"]
    front = gresp.json(f"optimize r.csv {CLIFF} --minimize a --pareto")["front"]
    assert corner not in [{"a": row["a"], "b": row["b"]} for row in front]


@pytest.mark.parametrize(("repeat", "is_best"), [(1.41, True), (6.3, False)])
def test_a_repeat_settles_a_bad_result(gresp, repeat, is_best):
    runs = pd.concat([grid(), grid()[15:].assign(waste=repeat)], ignore_index=True)
    save(runs, waste=(15, 6.4))
    found = gresp.json(f"optimize r.csv {CLIFF}")
    assert (found["point"] == {"a": 10, "b": 200}) == is_best == ("line 17" in said(found))
    assert "keep away" not in said(found)


def test_a_bad_result_far_from_the_optimum_costs_no_repeat(gresp):
    save(grid(), waste=(0, 6.4))
    found = gresp.json(f"optimize r.csv {CLIFF}")
    assert found["supported"] and found["point"] == {"a": 10, "b": 200} and "line 2" in said(found)
    assert {"a": 0, "b": 100} not in gresp.json(f"suggest r.csv {CLIFF} --count 2")["runs"]


@pytest.mark.parametrize("study", [f"{RANGES} --maximize y", "--maximize y"])
@pytest.mark.parametrize("cell", [{"y": (5, 8.05)}, {"b": (5, 1300)}, {"b": (5, -130)}])
def test_the_analysis_and_the_surface_leave_out_the_same_slip_and_say_so(gresp, study, cell):
    peak().drop(index=5).to_csv("clean.csv", index=False)
    save(peak(), **cell)
    for command, key in ("analyze", "stationary_point"), ("optimize", "point"):
        found, clean = (gresp.json(f"{command} {name}.csv {study}") for name in ("r", "clean"))
        assert found[key] == approx(clean[key], rel=0.01)
        assert found[key] == approx({"a": 6, "b": 160}, rel=0.05)
        assert "is left out" in said(found) and "With line 7 as typed" in said(found)
    (suspect,) = gresp.json(f"analyze r.csv {study}")["suspect_runs"]
    assert suspect["line"] == 7 and suspect["left_out"]
    kept = gresp.json(f"analyze r.csv {study} --keep-outliers")
    assert kept["runs"] == 16 and "fitted as it stands" in said(kept)
    assert f"{kept['r2']:.0%} of" in said(gresp.json(f"analyze r.csv {study}"))


def test_a_far_setting_whose_result_is_far_too_is_fitted(gresp):
    dose = np.array([*range(1, 11), 100.0])
    save(pd.DataFrame({"dose": dose, "y": 2 * dose + np.resize([0.2, -0.1, -0.2], 11)}))
    found = gresp.json("analyze r.csv --maximize y")
    assert found["runs"] == 11 and "fitted as it stands" in said(found)
    assert "Without line 12, the fit" in said(found)
    assert gresp.json("optimize r.csv --maximize y")["point"]["dose"] > 90


def test_growth_by_factors_has_no_suspect(gresp):
    x = np.array(list(itertools.product([-1, 0, 1], repeat=3)))
    life = np.exp(6 + x @ [0.8, 0.6, 0.4] + np.random.default_rng(0).normal(0, 0.1, 27))
    runs = pd.DataFrame(x, columns=list("abc")).assign(y=life.round()).sort_values("y")
    save(pd.concat([runs[:21], runs[-1:]]))
    assert "Suspect" not in said(gresp.json("optimize r.csv --maximize y"))


def test_what_looks_like_a_code_is_a_result_if_the_others_predict_it(gresp):
    a = np.array([-1.0, *np.linspace(0, 1, 9)])
    save(pd.DataFrame({"a": a, "y": 100 * a + np.resize([1, 2, 0], 10)}))
    assert "-99.0" in Path("r.csv").read_text()
    assert "Suspect" not in said(gresp.json("optimize r.csv --minimize y"))


@pytest.mark.parametrize(
    ("name", "unit", "top"),
    [("yield", "", 120), ("purity_pct", "", 120), ("yield (%)", "", 100), ("y", "%", 100)],
)
def test_a_percent_sign_sets_limits_and_a_name_does_not(gresp, name, unit, top):
    a = np.linspace(0, 0.6, 8)
    save(pd.DataFrame({"a": a, name: [f"{20 + 100 * value}{unit}" for value in a]}))
    study = f"r.csv --factor a=0:1 --maximize '{name}'"
    found = gresp.json(f"optimize {study}")
    assert found["predicted"][name]["value"] == approx(top, abs=1)
    for notices in said(found), gresp(f"predict {study} --query 1").stderr:
        assert ("is in %" in notices) == (top == 100)
    lifted = gresp.json(f"optimize {study} --bounds '{name}=:'")
    assert lifted["predicted"][name]["value"] == approx(120, abs=1)


def test_results_from_0_to_nearly_100_get_a_hint_and_no_limit(gresp):
    a = np.linspace(0, 0.8, 9)
    save(pd.DataFrame({"a": a, "y": 10 + 100 * a}))
    found = gresp.json("optimize r.csv --factor a=0:1 --maximize y")
    assert found["predicted"]["y"]["value"] > 105 and "add --bounds y=0:100" in said(found)


def test_a_setting_named_like_a_result_is_a_factor(gresp):
    purity, heat = np.random.default_rng(0).uniform(90, 99, (2, 15)).round(1)
    save(pd.DataFrame({"feed_purity": purity, "heat": heat, "y": purity - (heat - 95) ** 2 / 4}))
    assert list(gresp.json("optimize r.csv --maximize y")["point"]) == ["feed_purity", "heat"]


@pytest.mark.parametrize("name", ["exposure", "growth_time", "ID"])
def test_a_listed_factor_is_not_taken_for_a_run_number(name):
    shelf = {name: [5, 10, 20, 40, 60, 90, 120, 180], "dye": ["red", "blue"] * 4}
    runs = Study(candidates=shelf, maximize="y").ask(8)
    assert sorted(run[name] for run in runs) == shelf[name] and not runs.notices


def test_columns_that_are_taken_for_notes_are_named(gresp):
    save(peak().assign(Run=np.arange(16) + 1))
    assert "Not taken as a factor: Run" in said(gresp.json("optimize r.csv --maximize y"))
    assert "Run" in gresp.json(f"optimize r.csv {RANGES} --factor Run=1:16 --maximize y")["point"]
    shelf = {"No": [1, 2, 3, 4], "dye": ["red", "blue"] * 2, "price": [3, 1, 4, 2]}
    notices = " ".join(Study(candidates=shelf, maximize="y", minimize="price").ask().notices)
    assert "No may only name" in notices and "price is taken as a factor" in notices


@pytest.mark.parametrize(
    ("levels", "line"),
    [(["water", "oil"] * 7 + ["WATER", "oil"], 16), (["Ar", "He"] * 7 + ["He", "AR"], 17)],
)
def test_a_level_in_another_case_is_named_unless_the_levels_are_declared(gresp, levels, line):
    save(peak().assign(medium=levels))
    assert f"line {line}, column 4 (medium)" in gresp.error("optimize r.csv --maximize y")
    declared = f"{RANGES} --factor 'medium={'|'.join(levels[:2])}' --maximize y"
    assert "also has" not in said(gresp.json(f"optimize r.csv {declared}"))


def test_symbols_that_differ_only_in_case_are_two_levels(gresp):
    runs = peak().assign(additive=["Co", "CO", "CO", "Co"] * 4)
    save(runs.assign(y=runs.y + 5 * (runs.additive == "CO")))
    found = gresp.json("optimize r.csv --maximize y")
    assert found["point"]["additive"] == "CO" and "count as different levels" in said(found)


def test_gaps_at_levels_that_were_run_once_are_only_gaps(gresp):
    runs = peak().assign(lot=["p", "q"] + ["r", "s"] * 7)
    runs.loc[:1, "b"] = np.nan
    save(runs)
    notices = said(gresp.json(f"optimize r.csv {RANGES} --factor 'lot=p|q|r|s' --maximize y"))
    assert "Left out 2 rows" in notices and "not to apply" not in notices


@pytest.mark.parametrize("total", [1, 0.9])
def test_the_six_blends_of_a_lattice_are_a_mixture(gresp, total):
    blends = total * np.array([b for b in itertools.product([0, 0.5, 1], repeat=3) if sum(b) == 1])
    runs = pd.DataFrame(np.tile(blends, (2, 1)), columns=list("abc"))
    save(runs.assign(y=runs.a + 2 * runs.b + 9 * runs.a * runs.c + np.arange(12) % 5 / 50))
    assert sum(gresp.json("optimize r.csv --maximize y")["point"].values()) == approx(total)


def test_steps_along_a_path_are_no_mixture(gresp):
    step = np.arange(7.0)
    save(pd.DataFrame({"a": 10 + step, "b": 20 + step, "c": 50 - 2 * step, "y": np.sin(step)}))
    assert "mixture" not in said(gresp.json("optimize r.csv --maximize y"))


def test_a_bounded_column_is_a_response_after_one_and_a_factor_before(gresp):
    save(grid())
    found = gresp.json(
        "optimize r.csv --maximize y --subject-to 'waste <= 2' --subject-to 'a <= 7'"
    )
    assert found["point"] == {"a": 7, "b": 200} and list(found["predicted"]) == ["y", "waste"]
