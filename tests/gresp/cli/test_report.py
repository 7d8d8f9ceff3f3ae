"""The pictures of an analysis, and the page that holds a whole study."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.browser import NARROW, WIDE, view

RELEASED = Path(__file__).parents[1] / "released"
ODD = "<i>$t$&"


@pytest.fixture
def runs(gresp):
    a, b, c, wobble = np.random.default_rng(0).uniform(-1, 1, (4, 18)).round(2)
    columns = {ODD: a, "b": b, "c": c, "y": (5 * a - 3 * b * b + wobble / 5).round(2)}
    pd.DataFrame(columns | {"remark": [f"private {i}" for i in range(18)]}).to_csv(
        "r.csv", index=False
    )
    return "r.csv --maximize y"


def test_a_report_shows_the_study_in_a_browser(gresp, runs):
    gresp(f"report {runs} --out r.html")
    best = gresp.json(f"optimize {runs}")
    for width in (WIDE, NARROW):
        seen = view("r.html", width)
        seen.check()
    assert "i" not in seen.tags and ODD in seen.drawn_text
    assert f"{best['predicted']['y']['value']:.2f}" in seen.text
    assert all(notice in seen.text for notice in best["notices"])
    assert f"Clear effects: {ODD}" in seen.text and "private" not in seen.text
    assert {"half-normal quantile", "residual", "predicted y", "run"} < set(seen.drawn_text)


def test_a_report_replaces_no_other_file_and_says_so_before_any_work(gresp):
    Path("mine.html").write_text("<p>mine")
    assert "not replaced" in gresp.error("report absent.csv --out mine.html")
    assert "in .html" in gresp.error("report absent.csv --out r.csv")
    assert Path("mine.html").read_text() == "<p>mine"


def test_a_report_has_what_can_be_said_of_few_runs_or_of_no_goal(gresp):
    Path("r.csv").write_text("a,b,y\n0,0,1\n1,1,3\n0.5,0.5,2.5\n0.2,0.2,1.6\n")
    gresp("report r.csv --maximize y --out r.html")
    assert "Cannot analyze y" in Path("r.html").read_text("utf-8")
    gresp("report r.csv --response y --ignore b --out r.html")
    page = Path("r.html").read_text("utf-8")
    assert "Analysis of variance" in page and "Best settings" not in page


@pytest.mark.parametrize("name", ["mixture.csv", "plating.csv"])
def test_effects_are_drawn_for_mixtures_blocks_and_levels(gresp, tmp_path, name):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    text = gresp(f"graph {name} --effects").stdout
    assert all(part in text for part in ("█", "half-normal", "actual", "residual"))


def test_the_axes_of_the_contours_can_be_chosen(gresp, runs, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    lines = gresp(f"graph {runs} --axis C --axis b").stdout.splitlines()
    top = next(i for i, line in enumerate(lines) if "┌" in line)
    assert (lines[top - 1], lines[top + 16].strip()) == ("b", "c")
    assert sum("·░▒▓█" in line for line in lines) == 1
    assert "no numeric factor" in gresp.error(f"graph {runs} --axis y")
    assert "two different" in gresp.error(f"graph {runs} --axis b --axis b")
