"""What users stored with the first release opens whole, and can be added to."""

import shutil
from pathlib import Path

import pytest

STUDIES = {
    "reactor.csv": "17 runs, 2 pending. Study from reactor.csv.study: factors temp=150:190:1, "
    "time=20:80:1, catalyst=1:4:0.1; maximize yield; responses impurity; subject to impurity <= 3.",
    "mixture.csv": "14 runs. Study from mixture.csv.study: factors resin=10:80:5, filler=0:60:5, "
    "water (%)=0:70:5; maximize strength=40:50 (importance 2); minimize cost; subject to "
    "resin + filler + water (%) = 100, resin + 2*filler <= 130.",
    "plating.csv": "18 runs, 2 failed. Study from plating.csv.study: factors Stromstärke=0.01:10 "
    "(log), bath=sour|süß|=1+2, coats=1|2|4, rpm=300; block day=1; match thickness=12:4; "
    "ignored note.",
    "loop.csv": "24 runs, 3 failed. Study from loop.csv.study: factors a=-2:2, b=-1:3; "
    "minimize loss.",
}


@pytest.fixture(autouse=True)
def _copies(tmp_path):
    shutil.copytree(Path(__file__).with_name("released"), tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_opens_whole_and_takes_more_runs(gresp, name):
    runs, study = Path(name).read_bytes(), Path(f"{name}.study").read_bytes()
    assert gresp(f"suggest {name} --append").stderr.startswith(f"{name}: {STUDIES[name]}\n")
    assert Path(name).read_bytes().removeprefix(runs).count(b"\n") == 1
    assert Path(f"{name}.study").read_bytes() == study


@pytest.mark.parametrize(
    ("name", "line", "cells"),
    [
        ("loop.csv", 14, {"a": 0.86, "b": 1.16, "loss": 1.14215}),
        (
            "plating.csv",
            2,
            {"Stromstärke": 0.010267, "bath": "süß", "coats": 4, "rpm": 300, "thickness": 11.9},
        ),
    ],
)
def test_cells_keep_their_values(gresp, name, line, cells):
    best = gresp.json(f"optimize {name}")["best_run"]
    assert (best["line"], best["point"] | best["responses"]) == (line, cells)


def test_a_result_left_by_a_killed_loop_is_added(gresp):
    gresp("run killed.csv --budget 3 -- false")
    assert Path("killed.csv").read_text().splitlines()[3:] == ["0.9894,77"]
