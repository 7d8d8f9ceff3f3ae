"""Settings from a saved model, on synthetic rows whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gmbl import Dataset, GmblError, Model
from gresp import SearchSettings, optimize_model
from tests.structure import tables

QUICK = SearchSettings(realizations=1, cycles=10)


def model_of(gmstring, y, **inputs):
    return Model(Dataset(inputs, {"y": y}), gmstring)


def noise(size, deviation=0.05, seed=0):
    return np.random.default_rng(seed).normal(0, deviation, size)


def uniform(size, columns):
    return np.random.default_rng(1).random((columns, size))


def has_notice(found, words):
    return any(words in notice for notice in found.notices)


@pytest.mark.parametrize("deviation", [0.2, 1e-5])
def test_a_straight_calibration_has_the_classical_interval(deviation):
    dose = np.repeat(np.arange(8.0), 3)
    y = 0.3 + 0.5 * dose + noise(24, deviation)
    (found,) = optimize_model(model_of("L90:9", y, dose=dose), match={"y": 2.2}).solutions

    slope, intercept = np.polyfit(dose, y, 1)
    reach = stats.t.ppf(0.975, 22) ** 2 * ((y - intercept - slope * dose) ** 2).sum() / 22
    away = np.polynomial.Polynomial([-dose.mean(), 1])
    miss = y.mean() + slope * away - 2.2
    ends = (miss**2 - reach * (1 + 1 / 24 + away**2 / (24 * dose.var()))).roots()
    assert found.value == pytest.approx((2.2 - intercept) / slope, abs=1e-7)
    assert [found.low, found.high] == pytest.approx(ends, abs=deviation / 50)


def test_several_solutions_and_none_are_said():
    x = np.linspace(-2, 2, 41)
    model = model_of("Q90:9", x**2 + noise(41), x=x)
    two = optimize_model(model, match={"y": 1})
    assert [each.value for each in two.solutions] == pytest.approx([-1, 1], abs=0.03)
    assert two.solutions[0].high < 0 < two.solutions[1].low and has_notice(two, "2 solutions")
    assert len(optimize_model(model, match={"y": 1}, factors={"x": (0, 2)}).solutions) == 1
    none = optimize_model(model, match={"y": -1}, search=QUICK)
    assert none.solutions == [] and not none.supported and has_notice(none, "No setting")
    assert none.point["x"] == pytest.approx(0, abs=0.05)
    assert has_notice(optimize_model(model, match={"y": 3.95}), "cut off")


def test_each_level_has_its_own_solution():
    dose, gas = np.tile(np.linspace(0, 10, 15), 2), np.repeat(["Ar", "He"], 15)
    model = model_of("Q90:99", dose + 3 * (gas == "He") + noise(30), dose=dose, gas=gas)
    found = optimize_model(model, match={"y": 6}).solutions
    assert {each.point["gas"]: round(each.value) for each in found} == {"Ar": 6, "He": 3}
    (held,) = optimize_model(model, match={"Y": 6}, factors={"gas": "he"}).solutions
    assert held == found[1]


def test_standards_that_crowd_at_one_end_leave_no_hole():
    dose = 10 ** (4 * uniform(120, 1)[0])
    model = model_of("L90:9", dose + noise(120), dose=dose)
    for target in np.geomspace(2, 0.99 * dose.max(), 12):
        assert len(optimize_model(model, match={"y": target}).solutions) == 1


def test_a_solution_between_two_clusters_is_none():
    x = np.append(np.linspace(0, 1, 20), np.linspace(9, 10, 20))
    found = optimize_model(model_of("L90:9", x + noise(40), x=x), match={"y": 5}, search=QUICK)
    assert found.solutions == [] and has_notice(found, "has no rows there")
    assert not 1.5 < found.point["x"] < 8.5


def test_it_keeps_to_inputs_that_go_together():
    a, off = uniform(200, 2)
    b = a + 0.1 * off
    model = model_of("L90:99", a - b, a=a, b=b)
    found = optimize_model(model, maximize="y", search=QUICK)
    assert -0.01 < found.point["a"] - found.point["b"] < 0.04 and found.supported
    apart = optimize_model(model, maximize="y", factors={"a": 0.9, "b": (0, 0.3)}, search=QUICK)
    assert not apart.supported and has_notice(apart, "extrapolation")


def test_it_keeps_out_of_a_hole_but_not_from_between_levels():
    angle, radius = uniform(300, 2) * [[2 * np.pi], [0.2]] + [[0], [0.8]]
    a, b = radius * np.cos(angle), radius * np.sin(angle)
    ring = optimize_model(model_of("Q90:99", a**2 + b**2, a=a, b=b), minimize="y", search=QUICK)
    assert np.hypot(*ring.point.values()) > 0.65 and has_notice(ring, "edge of the rows")
    a, b = (each.ravel() for each in np.meshgrid([150.0, 160, 170, 180], np.linspace(0, 1, 21)))
    grid = model_of("Q90:99", (a - 165) ** 2 / 100 + (b - 0.42) ** 2, a=a, b=b)
    assert optimize_model(grid, minimize="y").point == pytest.approx({"a": 165, "b": 0.42}, 1e-3)


def test_counts_stay_whole_unless_a_range_is_given():
    stages, flow = np.tile([1, 2, 3, 4], 20), uniform(80, 1)[0]
    model = model_of("Q90:99", (stages - 2.4) ** 2 + (flow - 0.5) ** 2, stages=stages, flow=flow)
    found = optimize_model(model, minimize="y", search=QUICK)
    assert found.point["stages"] == 2 and has_notice(found, "whole numbers")
    free = optimize_model(model, minimize="y", factors={"stages": (1, 4)})
    assert free.point["stages"] == pytest.approx(2.4, abs=0.01)
    held = optimize_model(model, match={"y": 0.25}, factors={"flow": 0.5})
    assert held.point["stages"] == 2


def test_goals_bounds_constraints_and_mixtures():
    parts = np.random.default_rng(0).dirichlet([1, 1, 1], 300)
    outputs = {"y": parts @ [3, 2, 1], "cost": parts @ [10, 2, 1]}
    model = Model(Dataset(dict(zip("abc", parts.T, strict=True)), outputs), "L90:999")
    found = optimize_model(model, maximize="y", subject_to=["cost <= 5", "c >= 0.2"])
    assert found.point == pytest.approx({"a": 0.4, "b": 0.4, "c": 0.2}, abs=0.01)
    assert found.predicted["cost"].value <= 5 and has_notice(found, "mixture")
    assert not optimize_model(model, maximize="y", subject_to="cost <= 0", search=QUICK).supported
    assert 0 < optimize_model(model, maximize="y", minimize="cost", search=QUICK).desirability < 1


def test_a_bound_is_kept_with_a_margin():
    x = np.linspace(0, 4, 60)
    cost = x + np.random.default_rng(0).normal(0, 0.5, 60)
    model = Model(Dataset({"x": x}, {"y": x, "cost": cost}), "L90:9")
    kept, bare = (
        optimize_model(model, maximize="y", subject_to="cost <= 2", confidence=level, search=QUICK)
        for level in (None, 0)
    )
    assert 1.95 < kept.predicted["cost"].mean_high <= 2 < bare.predicted["cost"].mean_high - 0.1


def test_a_probability_is_a_goal():
    x = np.linspace(0, 10, 200)
    model = model_of("A40:9", np.where(abs(x - 7) < 1.5, "pass", "no"), x=x)
    best = optimize_model(model, maximize="p_pass", search=QUICK)
    assert 6 < best.point["x"] < 8 and best.predicted["p_pass"].value > 0.9
    even = optimize_model(model, match={"p_pass": 0.5}).solutions
    assert [each.value for each in even] == pytest.approx([5.5, 8.5], abs=0.15)
    with pytest.raises(GmblError, match="p_no, p_pass"):
        optimize_model(model, maximize="y")


def test_a_date_is_held():
    day, x = np.datetime64("2024-01-01") + np.arange(60), uniform(60, 1)[0]
    model = Model(Dataset(pd.DataFrame({"day": day, "x": x}), x + np.arange(60) / 59), "L90:99")
    latest = optimize_model(model, match={"y": 1.5})
    assert latest.point == {"x": pytest.approx(0.5), "day": "2024-02-29"}
    first = optimize_model(model, match={"y": 0.25}, factors={"day": "2024/01/01"})
    assert first.point["x"] == pytest.approx(0.25)


def test_groups_get_the_answer_for_a_new_one_unless_one_is_named():
    model = Model.search(tables.dataset(tables.patients(0)), seconds=1)
    new = optimize_model(model, match={"pressure": 115}, factors={"age": 50})
    assert new.point["patient"] is None and has_notice(new, "a new patient")
    assert new.solutions[0].low < 3 and new.solutions[0].high > 7
    row = tables.patients(0).iloc[0]
    own = {"patient": row.patient, "age": row.age}
    (known,) = optimize_model(model, match={"pressure": row.pressure}, factors=own).solutions
    assert known.low < row.dose < known.high < known.low + 7


def test_the_command_and_the_call_agree_on_a_tuned_model(gresp, plant):
    path = plant[1] / "plant.gmbl"
    for options, keywords in {
        "--maximize yield --cycles 5": {"maximize": "yield", "search": SearchSettings(cycles=5)},
        "--match yield=2 --factor temp=47 --factor kind=b": {
            "match": {"yield": 2},
            "factors": {"temp": 47, "kind": "b"},
        },
    }.items():
        found = optimize_model(path, **keywords)
        assert gresp.json(f"optimize {path} {options}") == found.to_json()
        assert gresp(f"optimize {path} {options}").stdout == f"{found}\n"
    assert found.solutions[0].low < 1 and found.point["flow"] > 0.85


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "Say what you want"),
        ("--maximize yield --factor kind=z", "levels of kind are a, b, c"),
        ("--maximize yield --factor speed=1", "the model's inputs"),
        ("--maximize yield --subject-to 'note <= 1'", "note is not searched"),
        ("--maximize yield --block kind", "--block is for a runs file"),
        ("--maximize yield --surface local", "--surface is for a runs file"),
    ],
)
def test_slips_are_named(gresp, plant, options, words):
    exits = 2 if "runs file" in words else 1
    assert words in gresp(f"optimize {plant[1] / 'plant.gmbl'} {options}", exits=exits).stderr
