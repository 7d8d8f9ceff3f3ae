"""What runs cost, and the gain to expect of a batch."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from gmbl import GmblError
from gresp import Study
from gresp.space import Factor
from gresp.spec.formula import parse_cost

FACTORS = {"a": (0, 1), "b": (0, 1)}
RNG = np.random.default_rng(0)
RUNS = pd.DataFrame(RNG.random((14, 2)).round(3), columns=["a", "b"])
RUNS["y"] = 50 - 90 * (RUNS.a - 0.6) ** 2 + RNG.normal(0, 2, 14)


def study_of(runs=RUNS, **keywords):
    study = Study(factors=FACTORS, **keywords)
    study.tell(runs)
    return study


@pytest.mark.parametrize(
    ("text", "costs"),
    [
        ("5 + 2*t", [9, 13]),
        ("2 t^2 / (Temp (C) - 90)", [0.8, 1.6]),
        ("-t**2 + 2^-1 + sqrt(8*(t - 2))", [-3.5, -11.5]),
        ("1 + 40*(metal = Pd) + (t > 3 and metal != Pd)", [41, 2]),
        ("((t + 2) * 2) * exp(0)", [8, 12]),
    ],
)
def test_formulas(text, costs):
    factors = [Factor("t"), Factor("Temp (C)"), Factor("metal", levels=("Ni", "Pd"))]
    columns = {"t": np.array([2.0, 4]), "Temp (C)": np.array([100, 110]), "metal": np.array([1, 0])}
    assert parse_cost(text, factors, {})[0](columns) == pytest.approx(costs)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("a - 0.5", "0 or more"),
        ("log(a - 2)", "no number"),
        ("price", "no factor"),
        ("2 *", "ends too soon"),
        ("metal", "has levels"),
        ("3*(metal = Pt)", "no level of metal"),
    ],
)
def test_a_bad_cost_is_refused_at_once(text, fault):
    with pytest.raises(GmblError, match=fault):
        Study(factors=FACTORS | {"metal": ["Ni", "Pd"]}, maximize="y", cost=text)


def test_proposals_save_on_a_factor_that_does_not_matter():
    proposals = study_of(maximize="y", cost="1 + 30*b").ask(4)
    runs, blind = pd.DataFrame(proposals), pd.DataFrame(study_of(maximize="y").ask(4))
    assert runs.b.mean() < 0.5 * blind.b.mean() and abs(runs.a.median() - 0.6) < 0.25
    assert proposals.cost == pytest.approx((1 + 30 * runs.b).sum())


def test_a_price_is_read_from_the_candidates_and_is_no_factor(gresp):
    shelf = pd.DataFrame({"a": np.arange(21).repeat(2) / 20, "maker": ["p", "q"] * 21})
    shelf.assign(price=np.tile([100, 3], 21) + shelf.a).to_csv("shelf.csv", index=False)
    gresp("design r.csv --candidates shelf.csv --cost price --maximize y --runs 8")
    runs = pd.read_csv("r.csv")
    runs.assign(y=-((runs.a - 0.6) ** 2)).to_csv("r.csv", index=False)
    assert "factors a, maker;" in gresp("suggest r.csv").stderr
    found = gresp.json("suggest r.csv --count 2 --subject-to 'a >= 0.2'")
    assert [run["maker"] for run in found["runs"]] == ["q", "q"]
    assert found["cost"] == pytest.approx(sum(3 + run["a"] for run in found["runs"]))
    assert "does not weigh the cost" in gresp("suggest r.csv --strategy pmax").stderr


def test_a_cost_that_is_a_setting_stays_a_factor():
    grid = [{"hours": hours, "temp": temp} for hours in (1, 2, 8) for temp in (20, 40)]
    assert "factors hours, temp;" in Study(candidates=grid, cost="hours", maximize="y").summary()


@pytest.mark.parametrize(("goal", "side"), [("maximize", 1), ("minimize", -1)])
def test_the_gain_of_one_run_equals_the_integral(goal, side):
    study = study_of(
        RUNS.assign(y=side * RUNS.y), surface="kriging", family="normal", **{goal: "y"}
    )
    proposals, fitted = study.ask(append=False, strategy="ei"), study._fitted().surfaces
    surface = fitted.responses["y"].surface
    (mean,), (error,) = surface.predict(fitted.points(pd.DataFrame(proposals).to_numpy()))
    spread = np.hypot(error, surface.noise)
    beyond, s = norm(side * mean - RUNS.y.max(), spread), RUNS.y.std(ddof=0)
    expected = beyond.expect(lambda gain: s * np.log1p(gain / s), lb=0)
    assert proposals.gain.chance == pytest.approx(beyond.sf(0), abs=0.03)
    assert proposals.gain.expected == pytest.approx(expected, 0.15)
    assert "expected to improve the best y by" in proposals.remarks[1]


def test_pending_runs_leave_less_to_gain_and_a_limit_that_is_reached_nothing():
    study = study_of(maximize="y")
    first = study.ask(8).gain
    assert study.ask(8).gain.expected < 0.7 * first.expected
    full = study_of(RUNS.assign(y=RUNS.y.clip(upper=48)), maximize="y", bounds={"y": (0, 48)}).ask(
        3
    )
    assert full.gain.expected == 0 and "almost no chance" in full.remarks[1]


def test_several_goals_gain_in_desirability_and_an_opening_has_no_figure():
    gain = study_of(RUNS.assign(z=RUNS.b), maximize="y", minimize="z").ask(3).gain
    assert gain.response is None and 0 < gain.expected < 1
    assert study_of(RUNS[:2], maximize="y").ask().gain is None
