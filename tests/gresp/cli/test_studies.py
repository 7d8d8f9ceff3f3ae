"""design, suggest and optimize, and how they read a study."""

import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from gresp import kernelml
from gresp.cli import options

RUNS = "a,b,note,y\n0,5,,1\n1,7,cold,2\n2,6,,fail\n3,9,,\n"
STUDY = "--factor a=0:4 --factor b=5:9 --maximize y"


def rows(text, separator=","):
    return list(csv.DictReader(io.StringIO(text), delimiter=separator))


def test_a_mixture_from_design_to_optimum_with_the_study_typed_once(gresp):
    def measure():
        header, *lines = Path("mix.csv").read_text().splitlines()
        for i, line in enumerate(lines):
            a, b, c = (float(cell.replace(",", ".")) for cell in line.split(";")[:3])
            assert a + b + c == approx(1, abs=1e-12)
            assert 0.1 <= a <= 0.8 and 0 <= b <= 0.6 and 0 <= c <= 0.7 and a + 2 * b <= 1.2 + 1e-12
            assert np.array([a, b, c]) * 20 == approx(np.round([a * 20, b * 20, c * 20]))
            if line.endswith(";;"):
                strength = 50 - 100 * ((a - 0.4) ** 2 + (b - 0.3) ** 2) + rng.normal(0, 0.1)
                lines[i] = f"{line[:-1]}{strength:.2f};{2 + a:.2f}".replace(".", ",")
        Path("mix.csv").write_text("\n".join([header, *lines]))
        return header, len(lines)

    rng = np.random.default_rng(0)
    gresp(
        "design mix.csv --factor resin=0.1:0.8:0.05 --factor filler=0:0.6:0.05 "
        "--factor water=0:0.7:0.05 --subject-to 'resin + filler + water = 1' "
        "--subject-to 'resin + 2*filler <= 1.2' --maximize strength=40:50 --minimize cost=2:12 "
        "--decimal-comma"
    )
    assert measure() == ("resin;filler;water;strength;cost", 10)
    for round in (1, 2, 3):
        before = Path("mix.csv").read_bytes()
        assert "resin + filler + water = 1" in gresp("suggest mix.csv --count 3 --append").stderr
        assert Path("mix.csv").read_bytes().startswith(before)
        assert measure()[1] == 10 + 3 * round
    best = gresp.json("optimize mix.csv")
    assert best["point"] == approx({"resin": 0.4, "filler": 0.3, "water": 0.3}, abs=0.051)
    assert best["predicted"]["strength"]["value"] == approx(50, abs=0.5)
    assert all(p["low"] <= p["value"] <= p["high"] for p in best["predicted"].values())
    assert best["search"]["evaluations"] > 0
    assert (
        "Best settings to maximize strength and minimize cost" in gresp("optimize mix.csv").stdout
    )
    assert gresp.json("analyze mix.csv")["stationary_point"] == approx(best["point"], abs=0.06)


def test_design_never_overwrites_and_leaves_nothing_when_it_fails(gresp):
    assert "No setting within" in gresp.error(f"design r.csv {STUDY} --subject-to 'a + b >= 20'")
    assert "would break" in gresp.error(f"design r.csv {STUDY} --subject-to 'a+b <= 12' --kind ccd")
    assert os.listdir() == []
    Path("r.csv").write_text("mine")
    assert "never overwrites" in gresp.error(f"design r.csv {STUDY}")
    assert (os.listdir(), Path("r.csv").read_text()) == (["r.csv"], "mine")


def test_a_new_file_has_its_columns_as_typed(gresp):
    printed = gresp(
        "design r.csv --factor t=0:1 --factor T=5:6 --block day=2026-01-02 --minimize cost "
        "--response Yield --maximize yield --minimize time --ignore notes --runs 3"
    ).stdout
    assert printed == Path("r.csv").read_text()
    assert list(rows(printed)[0]) == ["t", "T", "day", "cost", "Yield", "time", "notes"]
    (run,) = rows(gresp("suggest r.csv --subject-to 't <= 0.1' --subject-to 'T >= 5.9'").stdout)
    assert (float(run["t"]) <= 0.1, float(run["T"]) >= 5.9, run["day"]) == (
        True,
        True,
        "2026-01-02",
    )


def test_an_option_lasts_for_one_command(gresp):
    Path("r.csv").write_text(RUNS)
    gresp(f"suggest r.csv {STUDY}")
    assert os.listdir() == ["r.csv"]
    gresp(f"suggest r.csv {STUDY} --subject-to 'b <= 6' --append")
    stored = Path("r.csv.study").read_bytes()
    result = gresp("suggest r.csv --factor A=3.5 --count 5 --append")
    assert {(run["a"], float(run["b"]) <= 6) for run in rows(result.stdout)} == {("3.5", True)}
    assert result.stderr.startswith(
        "r.csv: 5 runs, 2 pending, 1 failed. Study from r.csv.study, changed for this command "
        "only: factors a=3.5, b=5:9; maximize y; subject to b <= 6; ignored note.\n"
    )
    assert Path("r.csv.study").read_bytes() == stored
    assert gresp("suggest r.csv --quiet").stderr == ""


def test_without_factors_suggest_offers_options_that_work(gresp):
    Path("r.csv").write_text("Temp (C),metal,y\n20,tin,1\n30,zinc,2\n25,tin,3\n22,zinc,2\n")
    offered = gresp.error("suggest r.csv --maximize y").splitlines()[-1]
    assert offered == "  --factor 'Temp (C)=20:30' --factor 'metal=tin|zinc'"
    gresp(f"suggest r.csv --maximize y {offered}")


def test_hand_edits_are_understood(gresp):
    Path("r.csv").write_text(
        "a,metal,size,day,y\n9,Tin ,1.0,1,1\n1,lead,2,,2\n,zinc,2,1,3\n2,zinc,3,2,FAIL\n"
    )
    result = gresp(
        "suggest r.csv --factor a=0:4 --factor 'metal=tin|zinc' --factor 'size=1|2' --block day=3 "
        "--maximize y --count 8"
    )
    assert "3 runs, 1 failed" in result.stderr
    assert "1 row with a setting missing: line 4" in result.stderr
    assert "metal also has lead: fitted" in result.stderr
    assert "day is empty in 1 run" in result.stderr
    proposed = {(run["metal"], run["size"], run["day"]) for run in rows(result.stdout)}
    assert proposed == {(metal, size, "3") for metal in ("tin", "zinc") for size in "12"}


def test_a_bound_on_a_response_holds_and_inferred_limits_are_printed(gresp):
    lines = (f"{a},{a + 1},{2 * a}" for a in range(11))
    Path("r.csv").write_text("\n".join(["a,y,cost", *lines]))
    best = gresp.json("optimize r.csv --factor a=0:10 --maximize y --subject-to '13 >= 2*cost'")
    assert best["point"]["a"] == approx(3.25, abs=0.1)
    assert best["best_run"] == {"line": 5, "point": {"a": 3}, "responses": {"y": 4, "cost": 6}}
    both = gresp("optimize r.csv --maximize y --minimize cost=0:50")
    assert "runs so far: --maximize y=1:11. " in both.stderr


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (
            "--factor a=0:4 --maximize y",
            "--factor b=LO:HI, --response b, --block b, --group b or --ignore b",
        ),
        ("--factor a=0:4 --factor b=5:9", "Say which column is the response"),
        ("--factor a=0:4 --factor b=5:9 --response y", "Say what you want"),
        (f"{STUDY} --factor c=0:1", "c is given as a factor, but r.csv has no such column"),
        (f"{STUDY} --log y", "that is no factor"),
        (f"{STUDY} --factor a=1:4 --log a", r"line 2, column 1 (a): a factor on a log scale"),
        (f"{STUDY} --factor a=high", "the column holds numbers"),
        (f"{STUDY} --factor note=0:1", "line 3, column 3 (note): 'cold' is not a number"),
        (f"{STUDY} --importance a=2", "has no goal"),
        (f"{STUDY} --subject-to 'y <= a'", "only be compared with a number"),
        (f"{STUDY} --subject-to 'y = 3'", "--match y=VALUE"),
        (f"{STUDY} --subject-to '3 <= y <= 2'", "cannot hold together"),
        (f"{STUDY} --subject-to 'a >= 3' --subject-to 'a + b <= 7'", "No setting within"),
        (f"{STUDY} --subject-to 'a + note <= 7'", "note is no factor or response"),
    ],
)
def test_a_study_that_does_not_fit(gresp, line, problem):
    Path("r.csv").write_text(RUNS)
    assert problem in gresp.error(f"suggest r.csv {line} --append")
    assert (os.listdir(), Path("r.csv").read_text()) == (["r.csv"], RUNS)


def test_the_choices_in_help_are_the_real_ones():
    assert tuple(kernelml.SAMPLERS) == options.SAMPLERS


def test_help_needs_no_numpy():
    code = (
        "import sys, gresp.cli as c; c.tool._exit_code(['help']); sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
