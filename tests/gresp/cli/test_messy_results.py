"""Typos, breakthroughs, limits and zeros among the results."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

STUDY = "r.csv --factor T=150:200 --factor t=10:60 --maximize y"


def write(changes=(), name="y"):
    rng = np.random.default_rng(0)
    T, t = rng.uniform(150, 200, 24), rng.uniform(10, 60, 24)
    y = 90 - ((T - 180) / 6) ** 2 - ((t - 25) / 8) ** 2 + rng.normal(0, 0.5, 24)
    runs = pd.DataFrame({"T": T, "t": t, name: y}).round(1)
    for row, change in dict(changes).items():
        runs.loc[row, name] = round(change(runs.loc[row, name]), 2)
    runs.to_csv("r.csv", index=False)
    return runs


def suspects(result):
    return [line for line in result.stderr.splitlines() if line.startswith("note: Suspect")]


@pytest.mark.parametrize(
    "changes",
    [
        {6: lambda y: 10 * y},
        {6: lambda y: y / 10},
        {6: lambda y: -y},
        {6: lambda y: 9999},
        {6: lambda y: 10 * y, 11: lambda y: 10 * y},
    ],
)
def test_typos_are_named_and_do_not_move_the_optimum(gresp, changes):
    write(changes)
    found = gresp.json(f"optimize {STUDY}")
    named = [text.split(":")[0] for text in found["notices"] if text.startswith("Suspect")]
    assert named == [f"Suspect run on line {row + 2}" for row in changes]
    assert found["point"] == approx({"T": 180, "t": 25}, abs=1.5)
    assert found["predicted"]["y"]["value"] == approx(90, abs=1)


def test_every_command_that_fits_gives_the_same_notice(gresp):
    write({6: lambda y: y / 10})
    lines = ["optimize", "suggest", "analyze", "graph", "graph --effects", "report --out r.html"]
    lines += ["predict --query '170 30'", "optimize --minimize t --pareto"]
    said = [suspects(gresp(f"{line} {STUDY}")) for line in lines]
    assert len(said[0]) == 1 and said == said[:1] * len(lines)
    assert "Suspect run on line 8" in Path("r.html").read_text()


def test_keep_outliers_fits_a_suspect_as_it_stands(gresp):
    write({6: lambda y: 10 * y})
    found = gresp.json(f"optimize {STUDY} --keep-outliers")
    assert found["best_run"]["line"] == 8 and "as it stands" in " ".join(found["notices"])


def test_a_breakthrough_is_repeated_once_and_then_counts(gresp):
    run = write({6: lambda y: 170}).iloc[6]
    assert not gresp.json(f"optimize {STUDY}")["supported"]
    first, second = gresp.json(f"suggest {STUDY} --count 2 --append")["runs"]
    assert first == {"T": run["T"], "t": run.t} != second
    assert first not in gresp.json("suggest r.csv --count 2")["runs"]
    text = Path("r.csv").read_text()
    pending = f"{run['T']:g},{run.t:g},\n"

    Path("r.csv").write_text(text.replace(pending, pending.strip() + "169\n"))
    found = gresp.json("optimize r.csv")
    assert found["point"] == approx(first, abs=3) and "Suspect" not in str(found["notices"])
    assert found["predicted"]["y"]["value"] > 150

    Path("r.csv").write_text(text.replace(pending, f"{pending.strip()}{write().y[6]}\n"))
    found = gresp.json("optimize r.csv")
    assert found["point"] == approx({"T": 180, "t": 25}, abs=1.5) and found["supported"]


@pytest.mark.parametrize(("name", "bounds"), [("y%", ""), ("y", "--bounds y=0:100")])
def test_an_impossible_value_is_no_breakthrough(gresp, name, bounds):
    run = write({6: lambda y: 10 * y}, name).iloc[6]
    found = gresp.json(f"suggest {STUDY.removesuffix('y')}{name} {bounds} --count 3")
    assert {"T": run["T"], "t": run.t} not in found["runs"] and "line 8" in found["notices"][0]


@pytest.mark.parametrize(("unit", "top"), [("%", 100), ("", 100), ("", 1)])
def test_a_response_that_saturates_keeps_to_its_limit(gresp, unit, top):
    a, b = np.random.default_rng(2).random((2, 20)).round(2)
    y = (top * (1 - np.exp(-12 * a**2 * (0.3 + b)))).round(3)
    pd.DataFrame({"a": a, "b": b, "y": [f"{v}{unit}" for v in y]}).to_csv("r.csv", index=False)
    found = gresp.json("optimize r.csv --maximize y")
    assert max(found["predicted"]["y"].values()) == top and "lifts that" in found["notices"][0]
    assert gresp.json("optimize r.csv --maximize y --bounds y=:")["predicted"]["y"]["high"] > top


def test_bounds_are_stored_and_checked(gresp):
    write()
    gresp(f"suggest {STUDY} --bounds Y=:89 --append")
    assert gresp.json("optimize r.csv")["predicted"]["y"]["high"] == 89
    assert "bounds for T" in gresp.error("optimize r.csv --bounds T=0:1")
    assert "Y=LO:HI" in gresp.error("optimize r.csv --bounds y=5")


@pytest.mark.parametrize("seed", range(4))
def test_many_zeros_bring_no_wild_promise(gresp, seed):
    rng = np.random.default_rng(seed)
    codes = rng.permutation(list(itertools.product(range(8), range(4), range(4))))[:30]
    logit = sum(rng.normal(0, 1.5, 8)[column] for column in codes.T) + rng.normal(-1, 1, 30)
    runs = pd.DataFrame(codes, columns=list("abc")).map("L{}".format)
    runs.assign(y=(900 / (1 + np.exp(-logit)) - 80).clip(0).round()).to_csv("r.csv", index=False)
    found = gresp.json("optimize r.csv --maximize y")
    assert found["predicted"]["y"]["value"] < 1.4 * found["best_run"]["responses"]["y"]
    assert found["predicted"]["y"]["low"] >= 0


@pytest.mark.parametrize("order", ["T t y made", "T t made y", "T t purity y", "y made T t"])
def test_a_second_result_is_not_taken_for_a_setting(gresp, order):
    runs = write()
    runs["made"] = (runs.y * runs["T"] ** 3 / 1e6).round(1)
    runs["purity"] = (runs.y / 2 + np.random.default_rng(1).normal(size=24)).round(1)
    runs[order.split()].to_csv("r.csv", index=False)
    other = "purity" if "purity" in order else "made"
    assert f"--response {other}" in gresp.error("optimize r.csv --maximize y")
    assert list(gresp.json(f"optimize r.csv --maximize y --response {other}")["point"]) == [
        "T",
        "t",
    ]


def test_no_gain_is_promised_beyond_an_inert_factor_or_an_absent_part(gresp):
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(rng.dirichlet([0.7] * 3, 30), columns=list("abc"))
    runs = runs.assign(stir=rng.random(30), heat=rng.random(30))
    runs["y"] = 2 * runs.heat - 3 * runs.c - 6 * (runs.a - 0.5) ** 2 + rng.normal(0, 0.05, 30)
    runs.to_csv("r.csv", index=False)
    factors = " ".join(f"--factor {name}=0:1" for name in runs.columns[:-1])
    found = gresp.json(f"optimize r.csv {factors} --subject-to a+b+c=1 --maximize y")
    assert {"c", "stir", "heat"} <= set(found["on_bound"])
    assert found["notices"] == [
        "The optimum lies on a bound of heat. Better settings may lie beyond."
    ]


def test_a_result_names_no_gmstring_and_fits_100_columns(gresp):
    levels = [f"a ligand with a long name, number {number}" for number in range(12)]
    runs = write().assign(ligand=levels * 2)
    runs.to_csv("r.csv", index=False)
    text = gresp("optimize r.csv --maximize y --surface local").stdout
    assert "Surface of y: local regression." in text
    assert max(map(len, text.partition("Best run")[0].splitlines())) <= 100


def test_a_used_up_space_says_what_is_left(gresp):
    Path("r.csv").write_text("n,m,y\n1,a,1\n2,a,3\n3,a,2\n1,b,2\n2,b,5\n")
    found = gresp.json("suggest r.csv --factor n=1:3:1 --factor m=a|b --maximize y --count 3")
    assert found["runs"][0] == {"n": 3, "m": "b"} and "space-filling" not in found["strategy"]
    assert found["notices"] == ["Only 1 setting is left to try. The other runs are repeats."]
