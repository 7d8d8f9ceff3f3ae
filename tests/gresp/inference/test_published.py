"""Published experiments, with no option but the goal. The answers are statsmodels'."""

import os
from pathlib import Path

import pytest
from pytest import approx

from gresp import Study

FOLDER = Path(os.environ.get("GMBL_REFERENCE_DATA", "absent"), "experiments")
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="GMBL_REFERENCE_DATA is not set")


def study(name, response):
    return Study(FOLDER / f"{name}.csv", maximize=response)


def test_oats():
    (variety,) = [s for s in study("oats", "yield").analyze()["anova"] if s["name"] == "Variety"]
    assert (variety["f"], variety["error_df"], variety["p"]) == approx((1.485, 10, 0.272), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "answers"),
    [
        ("cake", {"x1": (-0.25, 0.266), "x2": (-0.433, 0.02), "x1*x2": (-0.35, 0.025)}),
        ("plasma", {"A": (5.912, 1.909), "E": (1.569, 0.254), "A*E": (-2.95, 0.254)}),
    ],
)
def test_split_plots(name, answers):
    tests = study(name, "y").analyze()["coefficients"]
    found = {each["term"]: (each["estimate"], each["error"]) for each in tests}
    assert all(found[term] == approx(answer, abs=1e-3) for term, answer in answers.items())


def test_wool():
    wool = study("wool", "cycles")
    found = wool.predict({"len": 350, "amp": 8, "load": 40})
    assert [column[0] for column in found.values()][:3] == approx([3607, 2367, 5497], abs=1)
    assert wool.analyze()["r2"] == approx(0.966, abs=1e-3)


def test_etch():
    found = study("etch", "erate").analyze()
    assert (found["model"], round(found["noise"])) == ("special cubic", 33)
    assert not found["suspect_runs"]


def test_stackloss():
    found = study("stackloss", "stack.loss").analyze()
    assert found["natural_coefficients"]["Air.Flow"] == approx(0.716, abs=1e-3)
    assert found["coefficients"][1]["p"] == approx(6e-5, abs=5e-6) and found["collinear"]


@pytest.mark.parametrize("name", ["mpv", "fishp"])
def test_mixtures_crossed_with_process_factors(name):
    assert study(name, "y").analyze()["mixture"] == ["x1", "x2", "x3"]


def test_solder():
    assert Study(FOLDER / "solder.csv", minimize="skips").analyze()["family"] == "poisson"
