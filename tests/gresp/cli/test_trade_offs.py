import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

STUDY = "r.csv --factor dose=0:1 --factor temp=0:1 --maximize y --minimize dose"


def write(curve=np.sqrt, most=1.0):
    """At any dose, temp 0.6 is best."""
    dose, temp = (grid.ravel() for grid in np.meshgrid(np.linspace(0, most, 6), [0, 0.3, 0.7, 1]))
    runs = pd.DataFrame({"dose": dose, "temp": temp, "y": 5 + curve(dose) - (temp - 0.6) ** 2})
    runs.round(4).to_csv("r.csv", index=False)
    return runs


@pytest.mark.parametrize("curve", [lambda dose: dose * (2 - dose) + dose / 2, np.square])
def test_the_front_runs_from_end_to_end_also_where_it_is_hollow(gresp, curve):
    write(curve)
    front = pd.read_csv(io.StringIO(gresp(f"optimize {STUDY} --pareto").stdout))
    assert list(front) == ["dose", "temp", "y_pred", "y_low", "y_high"] and len(front) >= 10
    assert front.dose.iloc[[0, -1]].tolist() == approx([1, 0], abs=0.02)
    assert (front.dose.diff()[1:] < 0).all() and front.dose.diff().min() > -0.2
    assert front.y_pred.tolist() == approx(5 + curve(front.dose), abs=0.02)


def test_the_front_keeps_to_a_bound_and_says_when_there_is_no_conflict(gresp):
    write(np.square)
    front = gresp.json(f"optimize {STUDY} --pareto --subject-to 'y >= 5.25'")["front"]
    assert len(front) >= 10 and front[-1]["dose"] == approx(0.5, abs=0.02)
    write(np.negative)
    assert "do not conflict" in gresp(f"optimize {STUDY} --pareto").stderr
    assert "two or more" in gresp.error("optimize r.csv --maximize y --pareto")


def test_proposals_spread_along_the_front_and_extend_it(gresp):
    write(lambda dose: dose, most=0.5)
    runs = pd.DataFrame(gresp.json(f"suggest {STUDY} --pareto --count 4")["runs"])
    assert runs.temp.tolist() == approx([0.6] * 4, abs=0.1)
    assert runs.dose.max() > 0.75 and np.diff(np.sort(runs.dose)).min() > 0.05


def test_the_front_is_drawn(gresp):
    write()
    assert gresp(f"graph {STUDY} --pareto").stdout.count("┌") == 1
    gresp(f"graph {STUDY} --out r.svg")
    assert "front" in Path("r.svg").read_text()


def test_a_goal_on_a_factor_leaves_it_a_factor_unless_it_is_called_a_response(gresp):
    write()
    Path("r.csv.study").write_text("--factor dose=0:1 --factor temp=0:1 --maximize y")
    best = gresp.json("optimize r.csv --minimize DOSE")
    assert list(best["predicted"]) == ["y"] and 0.1 < best["point"]["dose"] < 0.6
    assert list(gresp.json("optimize r.csv --minimize dose --response dose")["point"]) == ["temp"]
    assert [each["response"] for each in gresp.json(f"analyze {STUDY}")["responses"]] == ["y"]


def test_a_goal_on_a_factor_is_stored_in_any_order_and_needs_numbers(gresp):
    gresp("design new.csv --minimize dose --maximize y --factor dose=0:1")
    assert Path("new.csv").read_text().startswith("dose,y\n")
    assert [goal["on_factor"] for goal in gresp.json("suggest new.csv")["goals"]] == [True, False]
    assert "needs numbers" in gresp.error("design b.csv --factor g=a|b --maximize y --minimize g")


def test_a_price_in_the_candidates_is_known_and_not_fitted(gresp):
    runs = write().round(4)
    runs[["dose", "temp"]].to_csv("shelf.csv", index=False)
    found = gresp.json(
        "optimize r.csv --candidates shelf.csv --maximize y --minimize dose --pareto"
    )
    assert list(found["surfaces"]) == ["y"]
    assert [row["dose"] for row in found["front"]] == [1, 0.8, 0.6, 0.4, 0.2, 0]


def test_the_least_of_a_factor_that_still_meets_a_bound(gresp):
    write(np.square)
    found = gresp.json(f"optimize {STUDY.replace('--maximize y', '')} --subject-to 'y >= 5.25'")
    assert found["point"] == approx({"dose": 0.5, "temp": 0.6}, abs=0.03)
