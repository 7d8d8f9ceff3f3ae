"""`gresp.Study`, as a Python program uses it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from gmbl import GmblError
from gresp import Study

FACTORS = {"temp": (150, 190), "time": (20, 80, 5), "solvent": ["water", "1,4-dioxane"]}


def process(run):
    bonus = 5 * (run["solvent"] == "water")
    return 60 + bonus - ((run["temp"] - 172) / 6) ** 2 - ((run["time"] - 45) / 12) ** 2


def campaign(study, rounds=4):
    for _ in range(rounds):
        runs = study.ask(4)
        study.tell(runs, [process(run) for run in runs])
    return study


def test_a_campaign_in_memory_finds_the_peak_and_writes_nothing(gresp):
    study = campaign(Study(factors=FACTORS, maximize="y"), 5)
    best = study.best()
    assert best.point == {"temp": approx(172, abs=1), "time": 45, "solvent": "water"}
    assert best.predicted["y"].value == approx(65, abs=0.2) and best.supported
    assert study.predict(best.point)["y_pred"] == approx([best.predicted["y"].value])
    assert len(study.runs) == 20 and not list(Path().iterdir())


def test_a_file_memory_and_the_commands_give_the_same_answers(gresp):
    on_file = campaign(Study("r.csv", factors=FACTORS, maximize="y"), 3)
    in_memory = campaign(Study(factors=FACTORS, maximize="y"), 3)
    assert on_file.runs == in_memory.runs == Study("r.csv").runs
    assert gresp.json("suggest r.csv --count 2")["runs"] == in_memory.ask(2)
    assert gresp.json("optimize r.csv")["point"] == on_file.best().point


def test_asked_runs_are_pending_until_they_are_told_in_any_order(gresp):
    study = Study("r.csv", factors=FACTORS, maximize="y", responses="cost", block="day=1")
    first, second, third = study.ask(3)
    assert study.ask(2, append=False)[0] not in (first, second, third)
    study.tell(third, {"y": 3, "cost": 1})
    study.tell(first | {"y": "fail"})
    study.tell({"temp": 151, "time": 20, "solvent": "WATER", "Y": np.float32(2)})
    assert study.runs == [
        first | {"y": "fail", "cost": "fail"},
        second,
        third | {"y": 3, "cost": 1},
        {"temp": 151, "time": 20, "solvent": "water", "day": "1", "y": 2},
    ]


def test_a_study_follows_its_file(gresp):
    Path("r.csv").write_text("x;y\n0,5;1\n")
    study = Study("r.csv", factors={"x": (0, 1)}, minimize="y")
    Path("r.csv").write_text("x;y\n0,5;1\n0,25;\n")
    study.tell({"x": 0.25}, 7.5)
    assert Path("r.csv").read_text() == "x;y\n0,5;1\n0,25;7,5\n"


def test_frames_serve_as_candidates_descriptors_and_runs_and_the_commands_can_go_on(gresp):
    shelf = pd.DataFrame({"ligand": list("abcd") * 3, "temp": np.repeat([20, 40, 60], 4)})
    sizes = pd.DataFrame({"ligand": list("abcd"), "size": [1, 2, 3, 4]}).set_index("ligand")
    study = Study("r.csv", candidates=shelf, descriptors={"ligand": sizes}, maximize="y")
    study.tell(shelf[:8], shelf["temp"][:8].to_numpy() + np.arange(8))
    study.tell(shelf.assign(y=1.0).iloc[8])
    proposed = gresp.json("suggest r.csv --count 3")["runs"]
    assert sorted(run["ligand"] for run in proposed) == list("bcd")
    assert {run["temp"] for run in proposed} == {60}


@pytest.mark.parametrize(
    ("runs", "results", "message"),
    [
        ({"temp": 160, "time": 20}, 1, "Run 1 has no solvent"),
        ({"temp": 160, "tmie": 20, "solvent": "water"}, 1, "tmie is no column"),
        ({"temp": "hot", "time": 20, "solvent": "water"}, 1, "not a number"),
        ({"temp": 160, "time": 20, "solvent": "water"}, np.inf, "infinite"),
        ({"temp": 160, "time": 20, "solvent": "water"}, np.nan, "Run 1 has no result"),
        ({"temp": 160, "time": 20, "solvent": "water"}, [1, 2], "2 results for 1 run"),
        ([[160, 20, "water"]], 1, "names are missing"),
    ],
)
def test_a_bad_run_is_refused_and_changes_nothing(runs, results, message):
    study = Study(factors=FACTORS, maximize="y")
    with pytest.raises(GmblError, match=message):
        study.tell(runs, results)
    assert study.runs == []


def test_a_bad_declaration_names_its_remedy(gresp):
    with pytest.raises(TypeError, match="no keyword 'maximise'"):
        Study(factors=FACTORS, maximise="y")
    with pytest.raises(GmblError, match="Say what you want"):
        Study(factors=FACTORS, responses="y").ask()
    Path("r.csv").write_text("x,y\n1,2\n2,3\n")
    with pytest.raises(GmblError, match="--factor x=1:2"):
        Study("r.csv", maximize="y").ask()


def test_a_level_that_was_never_run_is_judged_by_its_like():
    sizes = np.arange(12.0)
    names = [f"L{number}" for number in range(12)]
    noise = np.random.default_rng(0).normal(size=(12, 2))
    table = {"ligand": names, "size": sizes, "a": noise[:, 0], "b": noise[:, 1]}
    runs = [{"ligand": names[i], "y": 10 * sizes[i]} for i in (0, 2, 3, 5, 6, 8, 9, 11)]

    def predicted(**descriptors):
        study = Study(factors={"ligand": names}, maximize="y", descriptors=descriptors)
        study.tell(runs)
        return study.predict({"ligand": ["L1", "L10"]})["y_pred"]

    assert np.ptp(predicted()) == approx(0, abs=1e-6)
    assert predicted(ligand=table) == approx([10, 100], abs=20)


def test_batches_over_many_levels_beat_random_choice():
    rng = np.random.default_rng(3)
    effects = {name: rng.normal(size=8) for name in "abc"}
    study = Study(factors={name: list("stuvwxyz") for name in "abc"}, maximize="score")
    for _ in range(8):
        runs = study.ask(5)
        study.tell(runs, [sum(effects[n]["stuvwxyz".index(r[n])] for n in "abc") for r in runs])
    assert len({(run["a"], run["b"], run["c"]) for run in study.runs}) == 40
    # 40 of the 512 at random hold the best once in 13 times.
    assert max(run["score"] for run in study.runs) == approx(sum(map(max, effects.values())))


def test_a_front_that_starts_as_one_point_is_extended_far():
    study = Study(factors=dict.fromkeys("abc", (0, 1)), minimize=["a", "y"])
    runs = [dict(zip("abc", row, strict=True)) for row in np.random.default_rng(0).random((9, 3))]
    runs = [dict.fromkeys("abc", 0), *(run | {"b": 0.3 + 0.7 * run["b"]} for run in runs)]
    for _ in range(6):
        study.tell(runs, [1 - run["a"] + 5 * (run["b"] + run["c"]) for run in runs])
        runs = study.ask(2, pareto=True)
    assert min(run.get("y", 1) for run in study.runs) < 0.3
    assert len(study.front()) >= 10


def test_a_study_keeps_to_its_files_when_the_folder_changes(gresp, monkeypatch):
    Path("shelf.csv").write_text("x\n1\n2\n4\n")
    study, home = Study("r.csv", candidates="shelf.csv", maximize="y"), Path.cwd()
    Path("other").mkdir()
    monkeypatch.chdir("other")
    study.tell({"x": 1}, 5)
    assert not list(Path().iterdir())
    monkeypatch.chdir(home)
    study.tell({"x": 2}, 6)
    assert Path("r.csv").read_text() == "x,y\n1,5\n2,6\n"
    assert gresp.json("suggest r.csv")["runs"] == [{"x": 4}]


@pytest.mark.parametrize("index", [[0, 1, 2], [7, 3, 5], ["A1", "B1", "A2"]])
@pytest.mark.parametrize("form", [lambda y: y, lambda y: y.to_frame("y"), lambda y: {"y": y}])
def test_results_go_to_the_runs_with_the_same_index(index, form):
    runs = pd.DataFrame({"x": [1, 2, 3]}, index)
    study = Study(factors={"x": (0, 5)}, maximize="y")
    study.tell(runs, form((10 * runs.x).rename(None)[::-1]))
    assert study.runs == [{"x": x, "y": 10 * x} for x in (1, 2, 3)]


def test_results_whose_index_cannot_be_matched_are_refused():
    study, runs = Study(factors={"x": (0, 5)}, maximize="y"), pd.DataFrame({"x": [1, 2]}, [4, 5])
    with pytest.raises(GmblError, match="does not match"):
        study.tell(runs, pd.Series([10, 20], [5, 6]))
    with pytest.raises(GmblError, match="out of order"):
        study.tell([{"x": 1}, {"x": 2}], pd.Series([20, 10], [1, 0]))
    study.tell(runs, pd.Series([10, 20]))
    assert study.runs == [{"x": 1, "y": 10}, {"x": 2, "y": 20}]
