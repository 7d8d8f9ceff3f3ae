"""Optimal designs, further runs, blocks, and what `design` says of a plan."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx

from tests.benchmarks.designs import cube, design, fedorov, grid, loss, problems, screen
from tests.benchmarks.designs import second_order as quadratic

NEW = "design r.csv --maximize y"


def runs(*names):
    frame = pd.read_csv("r.csv")
    return frame[list(names)].to_numpy() if names else frame.drop(columns="y").to_numpy()


def test_six_runs_in_a_square_are_as_good_as_the_known_optimum():
    # Box and Draper (1971) give these six points.
    a, b = 0.1315, 0.3944
    known = np.array([[-1, -1], [1, -1], [-1, 1], [-a, -a], [1, b], [b, 1]])
    ours = design(f"{cube(2)} --kind optimal --runs 6")
    assert loss(quadratic(known)) / loss(quadratic(ours)) > 0.99


@pytest.mark.parametrize(
    ("name", "criterion"),
    [("4 factors, 2 constraints", "d"), ("2 factors in a band", "i"), ("4 bounded parts", "d")],
)
def test_optimal_designs_are_within_3_percent_of_an_independent_search(name, criterion):
    _, options, count, points, model = next(each for each in problems() if each[0] == name)
    rows, rng = model(points), np.random.default_rng(0)
    moments = rows.T @ rows / len(rows) if criterion == "i" else None
    best = min(fedorov(rows, count, rng, moments) for _ in range(30))
    ours = design(f"{options} --runs {count} --criterion {criterion}")
    assert best / loss(model(ours), moments) > 0.97


def test_an_optimal_design_from_candidates_is_the_best_of_all_choices(gresp):
    listed = np.random.default_rng(0).uniform(-1, 1, (12, 2)).round(2)
    np.savetxt("stock.csv", listed, "%g", ",", header="a,b", comments="")
    gresp(f"{NEW} --candidates stock.csv --kind optimal --runs 6")
    best = min(loss(quadratic(np.array(some))) for some in itertools.combinations(listed, 6))
    assert loss(quadratic(runs())) == approx(best)


def test_optimal_and_further_runs_keep_to_levels_steps_exclusions_and_conditions(gresp):
    found = gresp.json(
        f"{NEW} --factor 'gas=Ar|He|air' --factor t=20:80:5 --factor flow=1:9 --kind optimal "
        "--exclude 'gas = He and t > 60' --only-if 'flow: gas != air' --block day --blocks 2"
    )
    gresp("design r.csv --augment 4")
    frame = pd.read_csv("r.csv")
    assert (found["model"], len(found["runs"]), found["spare_runs"]) == ("second-order", 13, 4)
    assert list(frame.day) == [1] * 7 + [2] * 6 + [3] * 4
    assert frame.flow.isna().equals(frame.gas == "air") and frame.gas.nunique() == 3
    assert frame.t[frame.gas == "He"].max() == 60 and not (frame.t % 5).any()


@pytest.mark.parametrize(("kind", "count"), [("factorial", 8), ("plackett-burman", 12)])
def test_further_runs_fold_over_a_design_of_resolution_three(gresp, kind, count):
    gresp(f"{NEW} {cube(7)} --kind {kind} --runs {count}")
    first, text = runs(), Path("r.csv").read_text()
    found = gresp.json(f"design r.csv --augment {count}")
    assert Path("r.csv").read_text().startswith(text)
    assert sorted(map(tuple, runs()[count:])) == sorted(map(tuple, -first))
    assert (found["resolution"], found["main_effect_correlation"]) == (4, 0)


def test_a_few_further_runs_part_the_main_effects_from_their_aliases(gresp):
    assert gresp.json(f"{NEW} {cube(5)} --kind factorial --runs 8")["aliases"]
    chains = gresp.json("design r.csv --augment 4")["aliases"]
    assert all("*" in name or "^" in name for chain in chains for name in chain)


def test_further_runs_complete_the_model_and_make_up_for_a_failed_run(gresp):
    Path("r.csv").write_text("a,b,y\n-1,-1,1\n-1,1,2\n1,-1,3\n1,1,fail\n0,0,\n")
    assert "--factor" in gresp.error("design r.csv --maximize y --augment 3")
    gresp(f"{NEW} {cube(2)} --augment 3")
    kept = np.delete(runs(), 3, axis=0)
    trials = itertools.combinations(grid([-1, 0, 1], [-1, 0, 1]), 3)
    best = min(loss(quadratic(np.vstack([kept[:4], *trial]))) for trial in trials)
    assert loss(quadratic(kept)) <= best * 1.001 and [1, 1] in kept.tolist()


def test_further_runs_leave_held_factors_alone(gresp):
    gresp(f"{NEW} {cube(6)} --kind dsd")
    found = gresp.json("design r.csv --augment 5 --factor d=0 --factor e=0 --factor f=1")
    assert found["model"] == "second-order"
    assert (runs(*"def")[13:] == [0, 0, 1]).all()


def test_a_fraction_is_told_with_its_words_and_aliases(gresp):
    found = gresp.json(f"{NEW} {cube(7)} --kind factorial --runs 34")
    assert (found["resolution"], found["word_lengths"]) == (4, {"4": 1, "5": 2})
    frame = pd.read_csv("r.csv")
    assert sorted(map(len, found["aliases"])) == [2, 2, 2, 7]  # the last is of the squares
    for first, *others in found["aliases"]:
        columns = [frame.eval(name.replace("^", "**")) for name in (first, *others)]
        assert all((column == columns[0]).all() for column in columns)


def test_the_words_go_to_standard_error_and_the_rows_stay_csv(gresp):
    done = gresp(f"{NEW} {cube(3)} --kind factorial --runs 4")
    assert done.stdout == Path("r.csv").read_text()
    for part in ("Resolution III", "a = b*c", "D-efficiency 100%", "No run is left"):
        assert part in done.stderr


def test_efficiency_is_against_the_known_ideal_for_a_square(gresp):
    # Kiefer's weights for the corners, the edges' middles and the centre
    points = grid([-1, 0, 1], [-1, 0, 1])
    weights = np.array([0.0962, 0.0802, 0.1458])[np.count_nonzero(points, axis=1)]
    ideal = loss(quadratic(points) * np.sqrt(weights)[:, None])
    found = gresp.json(f"{NEW} {cube(2)} --kind ccd")
    assert found["efficiency"] == approx(ideal / loss(quadratic(runs())) / 11, abs=0.005)


def test_the_detectable_effect_is_found_four_times_in_five(gresp):
    size = gresp.json(f"{NEW} {cube(8)} --kind plackett-burman")["detectable"]
    x, rng = sm.add_constant(runs()), np.random.default_rng(0)
    trials = (sm.OLS(size / 2 * x[:, 1] + rng.normal(size=12), x).fit() for _ in range(1000))
    assert np.mean([fit.pvalues[1] < 0.05 for fit in trials]) == approx(0.8, abs=0.04)


def test_a_default_design_names_a_kind_that_would_tell_more(gresp):
    assert "--kind dsd" in gresp(f"{NEW} {cube(8)} --runs 17").stderr


def test_what_blocks_take_is_named(gresp):
    found = gresp.json(f"{NEW} {cube(3)} --kind factorial --block day --blocks 4")
    assert found["lost_to_blocks"] == ["a*b", "a*c", "b*c"]
    assert list(runs("day").ravel()) == [1, 1, 2, 2, 3, 3, 4, 4]


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("--blocks 2", 1, "--block day"),
        ("--block day --blocks 6 --runs 8", 1, "too many"),
        ("--kind ccd --criterion i", 2, "for --kind optimal"),
        ("--augment 2 --runs 4", 2, "takes no --runs"),
        ("--augment 2", 1, "r.csv"),
    ],
)
def test_options_that_cannot_be_met_leave_no_file(gresp, tmp_path, options, code, message):
    assert message in gresp(f"{NEW} {cube(2)} {options}", exits=code).stderr
    assert not list(tmp_path.iterdir())


def test_screens_find_all_active_terms_and_few_others():
    settings = design(f"{cube(8)} --kind dsd")
    found, false = np.mean([screen(settings, seed) for seed in range(30)], axis=0)
    assert found >= 0.9 and false < 0.5
