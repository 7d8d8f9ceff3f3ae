"""Slips in a runs file or on the command line must not pass for findings."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

STUDY = "--factor T=150:200 --factor t=10:60 --maximize y"


def process(seed=0, runs=20):
    random = np.random.default_rng(seed)
    T, t = random.uniform(150, 200, runs), random.uniform(10, 60, runs)
    y = 90 - ((T - 180) / 6) ** 2 - ((t - 25) / 8) ** 2 + random.normal(0, 0.5, runs)
    return pd.DataFrame({"T": T, "t": t, "y": y}).round(1)


@pytest.mark.parametrize("times", [10, 0.1])
def test_a_slipped_decimal_point_in_a_result_is_named(gresp, times):
    runs = process()
    runs.loc[6, "y"] *= times
    runs.to_csv("r.csv", index=False)
    found = gresp.json(f"optimize r.csv {STUDY}")
    assert found["notices"][0].startswith("Suspect run on line 8: y is")
    assert times < 1 or not found["supported"]


@pytest.mark.parametrize("seed", range(4))
def test_sound_runs_are_not_suspect(gresp, seed):
    process(seed, runs=10 + 3 * seed).to_csv("r.csv", index=False)
    assert "note:" not in gresp(f"optimize r.csv {STUDY}").stderr


def test_a_slipped_decimal_point_in_a_setting_is_named(gresp):
    runs = process()
    runs.loc[6, "T"] = 1750
    runs.to_csv("r.csv", index=False)
    assert "Line 8 has T = 1750, far" in gresp(f"optimize r.csv {STUDY}").stderr
    process().to_csv("r.csv", index=False)
    assert "far" not in gresp(f"suggest r.csv {STUDY.replace('150:200', '179:180')}").stderr


@pytest.mark.parametrize("held", ["rpm=900 --factor metal=tin", "metal=tni --factor rpm=300"])
def test_a_setting_that_was_never_run_supports_no_optimum(gresp, held):
    process().assign(rpm=300, metal="tin").to_csv("r.csv", index=False)
    found = gresp.json(f"optimize r.csv {STUDY} --factor {held}")
    assert not found["supported"]
    assert f"no run with a result has {held.split()[0].replace('=', ' = ')}" in found["notices"][0]


def test_counters_and_notes_are_not_taken_for_factors(gresp):
    notes = ["ok", "", "ok", "cloudy"] * 5
    process().assign(Run=np.arange(20) + 1, Note=notes).to_csv("r.csv", index=False)
    assert gresp.json("optimize r.csv --maximize y")["point"] == approx({"T": 180, "t": 25}, abs=2)
    Path("r.csv").write_text("dose,y\n1,1\n2,4\n3,5\n4,4\n5,1\n")
    assert gresp.json("optimize r.csv --maximize y")["point"] == approx({"dose": 3}, abs=0.2)


def test_a_study_left_from_before_does_not_govern_a_new_design(gresp):
    gresp(f"design r.csv {STUDY}")
    Path("r.csv").unlink()
    assert "Delete it" in gresp.error("design r.csv --factor T=100:120 --maximize y")
    assert not Path("r.csv").exists()
    gresp(f"design r.csv {STUDY} --runs 5")


def test_another_word_for_fail_and_a_block_with_no_level_get_the_remedy(gresp):
    Path("r.csv").write_text("T,t,day,y\n150,10,1,3\n160,20,1,4\n170,30,1,failed\n")
    assert "write fail" in gresp.error(f"suggest r.csv {STUDY} --block day")
    Path("r.csv").write_text("T,t,day,y\n150,10,1,3\n")
    assert "--block day=LEVEL" in gresp(f"suggest r.csv {STUDY} --block day").stderr


def test_analyze_says_when_the_shape_may_be_chance(gresp):
    process().to_csv("r.csv", index=False)
    assert "may be chance" not in gresp(f"analyze r.csv {STUDY}").stdout
    process().assign(y=np.random.default_rng(1).normal(size=20)).to_csv("r.csv", index=False)
    assert "may be chance" in gresp(f"analyze r.csv {STUDY}").stdout


def test_curvature_does_not_make_the_corners_of_a_factorial_suspect(gresp):
    corners = zip(itertools.product((150, 200), (10, 60)), (49.8, 45.0, 75.9, 38.5), strict=True)
    rows = [*((*at, y) for at, y in corners), *((175, 35, y) for y in (86.9, 87.7, 86.8))]
    pd.DataFrame(rows, columns=["T", "t", "y"]).to_csv("r.csv", index=False)
    report = gresp(f"analyze r.csv {STUDY}").stdout
    assert "Suspect" not in report and "likely cause is curvature" in report
