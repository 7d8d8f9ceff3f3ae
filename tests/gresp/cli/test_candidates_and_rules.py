"""Lists of candidates, exclusions, factors that apply only sometimes, and implied mixtures."""

import io
import itertools
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

SOLVENTS = "--factor 'solvent=water|p-Xylene|DMF (dry)' --factor temp=80:130 --maximize y"


def table(text):
    return pd.read_csv(io.StringIO(text))


def stock(count=60):
    """Some of all combinations, with a name for each."""
    rows = list(itertools.product("ABCD", (0.1, 0.153, 0.25, 0.4), (90, 105, 120.5, 133)))
    picked = [rows[i] for i in np.random.default_rng(0).permutation(len(rows))[:count]]
    frame = pd.DataFrame(picked, columns=["ligand", "conc", "temp"])
    frame.insert(0, "vial", [f"V{i}" for i in range(count)])
    frame.to_csv("stock.csv", index=False)
    return frame


def measured(frame):
    effect = frame.ligand.map({"A": 0, "B": 20, "C": 5, "D": 10})
    return frame.assign(y=effect + 30 * frame.conc - (frame.temp - 110) ** 2 / 50)


def test_design_proposals_and_optimum_are_candidates_and_the_folder_can_move(gresp):
    os.mkdir("lab")
    rows = stock()
    os.rename("stock.csv", "lab/stock.csv")
    gresp("design lab/r.csv --candidates lab/stock.csv --maximize y --runs 14")
    os.rename("lab", "moved")
    done = measured(pd.read_csv("moved/r.csv"))
    done.to_csv("moved/r.csv", index=False)
    both = pd.concat([done, table(gresp("suggest moved/r.csv --count 4").stdout)])
    assert len(both.merge(rows)) == 18
    best = pd.DataFrame([gresp.json("optimize moved/r.csv")["point"]])
    assert len(best.merge(rows)) == 1 and best.ligand[0] == "B"


def test_declared_factors_narrow_the_candidates_and_others_vary_freely(gresp):
    rows = stock()
    result = gresp(
        "design r.csv --candidates stock.csv --factor 'ligand=A|B' --factor time=1:9 --maximize y "
        "--exclude 'temp > 120.5' --subject-to 'time + 10*conc <= 8' --runs 20"
    )
    runs = table(result.stdout)
    assert len(runs.merge(rows)) == 20 and set(runs.ligand) == {"A", "B"}
    assert runs.temp.max() == 120.5 and runs.time.nunique() > 15
    assert (runs.time + 10 * runs.conc).max() <= 8 + 1e-9


def test_results_in_the_list_of_candidates_are_not_read(gresp):
    rows = measured(stock())
    rows[:12].to_csv("r.csv", index=False)
    line = "suggest r.csv --candidates stock.csv --maximize y --count 3"
    without = gresp(line).stdout
    rows.assign(y=-rows.y).to_csv("stock.csv", index=False)
    assert gresp(line).stdout == without


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--factor temp=0:10", "No candidate keeps"),
        ("--exclude 'temp > 0'", "No setting is left"),
        ("--kind ccd", "no candidates"),
        ("--candidates absent.csv", "absent.csv"),
    ],
)
def test_candidates_that_cannot_be_used(gresp, options, message):
    stock()
    assert message in gresp.error(f"design r.csv --candidates stock.csv --maximize y {options}")
    assert os.listdir() == ["stock.csv"]


@pytest.mark.parametrize(
    ("rule", "query"),
    [
        ("solvent = water and temp > 100", "solvent == 'water' and temp > 100"),
        ("SOLVENT == 'dmf (dry)' or temp<=90", "solvent == 'DMF (dry)' or temp <= 90"),
        ("solvent != water|p-Xylene and 90 < temp < 120", "solvent == 'DMF (dry)' and 90<temp<120"),
        ("not (solvent = water or (temp - 20)/2 >= 50)", "solvent != 'water' and temp < 120"),
        (
            "temp = 90|100 or solvent = water and temp != 80",
            "temp in (90, 100) or solvent == 'water' and temp != 80",
        ),
    ],
)
def test_an_exclusion_takes_just_what_it_says(gresp, rule, query):
    stepped = SOLVENTS.replace("130", "130:10")
    runs = table(gresp(f"design r.csv {stepped} --runs 18 --exclude", rule).stdout)
    every = itertools.product(["water", "p-Xylene", "DMF (dry)"], range(80, 131, 10))
    allowed = pd.DataFrame(every, columns=["solvent", "temp"]).query(f"not ({query})")
    assert set(zip(runs.solvent, runs.temp, strict=True)) == set(map(tuple, allowed.values))


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("solvent = watr", "no level of solvent"),
        ("solvent > water", "by = or !="),
        ("y > 3", "'y' is no factor"),
        ("temp > 100 and", "ends too soon"),
        ("temp", "it needs"),
        ("temp + solvent > 1", "has levels"),
        ("__import__('os').mkdir('x')", "is no factor"),
        ("(" * 2000 + "temp > 1", "nested too deeply"),
        ("temp >= 80", "No setting is left"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_exclusion_is_explained(gresp, rule, message):
    assert message in gresp(f"design r.csv {SOLVENTS} --exclude", rule, exits=1).stderr


def test_the_optimum_reaches_the_edge_of_a_strict_exclusion(gresp):
    gresp(f"design r.csv {SOLVENTS} --runs 15 --exclude 'solvent = water and temp > 105'")
    runs = pd.read_csv("r.csv")
    runs.assign(y=runs.temp + 60 * (runs.solvent == "water")).to_csv("r.csv", index=False)
    assert gresp.json("optimize r.csv")["point"] == {"solvent": "water", "temp": 105}
    assert gresp.json("optimize r.csv --exclude 'temp >= 105'")["point"]["temp"] < 105
    assert not len(
        table(gresp("suggest r.csv --count 4").stdout).query("solvent == 'water' and temp > 105")
    )


def test_a_stored_rule_may_name_a_level_that_an_option_drops(gresp):
    gresp("design r.csv --factor 'gas=Ar|He|Xe' --factor t=0:1 --maximize y --exclude 'gas = Xe'")
    gresp("suggest r.csv --factor 'gas=Ar|He'")


def test_a_factor_that_is_empty_at_a_level_does_not_apply_there(gresp):
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"cure": ["air", "oven", "uv"] * 8, "time": rng.uniform(1, 9, 24)})
    runs["power"] = np.where(runs.cure == "air", np.nan, rng.uniform(10, 50, 24))
    runs["y"] = 5 * (runs.cure == "air") - (runs.time - 6) ** 2 / 9 + runs.power.fillna(0) / 50
    runs.round(2).to_csv("r.csv", index=False)
    result = gresp("optimize r.csv --maximize y")
    assert (
        "power is empty wherever cure is air" in result.stderr and "Left out" not in result.stderr
    )
    best = gresp.json("optimize r.csv --maximize y")["point"]
    assert best == {"cure": "air", "time": approx(6, abs=0.3), "power": None}
    gresp("analyze r.csv --maximize y")
    gresp("graph r.csv --maximize y")


def test_the_loop_leaves_a_factor_empty_where_it_does_not_apply(gresp):
    gresp(
        "run r.csv --factor 'mode=off|on' --factor 'n=1|2' --factor size=1:5 --budget 8 "
        "--maximize y --only-if 'size: n > 1' --only-if 'n: mode = on' --",
        *(sys.executable, "-Sc", "print(len('{n}'), end=''); print(len('{size}'[:1]))"),
    )
    runs = pd.read_csv("r.csv")
    assert (runs.n.isna() == (runs["mode"] == "off")).all()
    assert (runs["size"].isna() == (runs.n != 2)).all()
    assert (runs.y == 10 * runs.n.notna() + runs["size"].notna()).all() and runs.y.nunique() == 3
    assert "depend on itself" in gresp.error("suggest r.csv --only-if 'mode: size > 2'")


def blends(count, total=1):
    rng = np.random.default_rng(1)
    runs = pd.DataFrame(total * rng.dirichlet([2, 2, 2], count), columns=list("abc"))
    runs["temp"] = rng.uniform(20, 80, count)
    y = -(((runs[list("abc")] / total - [0.4, 0.3, 0.2]) ** 2).sum(axis=1)) + runs.temp / 500
    runs.assign(y=100 * y).round(2).to_csv("r.csv", index=False)


@pytest.mark.parametrize("total", [1, 100, 25])
def test_parts_that_always_add_up_keep_doing_so(gresp, total):
    blends(20, total)
    assert f"Every run has a + b + c = {total}," in gresp("optimize r.csv --maximize y").stderr
    best = gresp.json("optimize r.csv --maximize y")["point"]
    assert best["a"] + best["b"] + best["c"] == approx(total)


def test_few_rows_a_rule_or_candidates_overrule_a_mixture(gresp):
    blends(5)
    assert "Every run" not in gresp("optimize r.csv --maximize y").stderr
    blends(20)
    assert "Every run" not in gresp("optimize r.csv --maximize y --subject-to 'a+b+c<=1'").stderr
    Path("c.csv").write_text("a,b,c,temp\n0.4,0.3,0.2,70\n0.1,0.1,0.8,30\n")
    assert gresp.json("optimize r.csv --maximize y --candidates c.csv")["point"]["c"] == 0.2
