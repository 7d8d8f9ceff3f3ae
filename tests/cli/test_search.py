import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

QUICK = "search garden.mbl --spec 'L(5-9)0:999'"


def write(name, header, *columns):
    np.savetxt(name, np.column_stack(columns), delimiter=",", header=header, comments="")


def test_from_a_file_to_a_saved_model_that_all_commands_take(gmbl):
    found = gmbl.json("search garden.mbl --save m.json")
    assert (found["rows"], found["saved"], found["beats_mean"]) == (120, "m.json", True)
    assert [score["name"] for score in found["holdout"]] == ["height", "crop"]
    assert [use["name"] for use in found["inputs"] if use["used"]] == ["water", "fertilizer", "sun"]
    again = gmbl.json("loocv garden.mbl --model m.json")["outputs"]
    for own, score in zip(again, found["outputs"], strict=True):
        assert own.pop("coverage") > 0.9 and abs(own.pop("bias")) < 0.2 * own["rmse"]
        assert own == approx(score)
    gmbl(f"loocv garden.mbl --gmstring {found['gmstring']}")
    assert gmbl.json("test garden.mbl garden.mbl --model m.json")["rows"] == 120
    assert len(gmbl.rows("neighbors garden.mbl --model m.json --query '12 30 6'")) == 5
    assert "fertilizer" in gmbl("explain m.json").stdout


def test_with_no_model_the_default_search_runs_first(gmbl):
    x = np.linspace(0, 3, 15)
    write("wave.csv", "x,y", x, np.sin(x) + np.cos(99 * x) / 9)
    gmbl("search wave.csv --save m.json --seed 4")
    predict = "predict wave.csv --query 1.5 --interval --seed 4"
    unaided = gmbl(predict)
    assert "search runs first" in unaided.stderr
    assert unaided.stdout == gmbl(f"{predict} --model m.json").stdout


def test_the_report_has_every_part(gmbl):
    best = gmbl.json(QUICK)["gmstring"]
    report = gmbl(f"{QUICK} --save 'my model'").stdout
    parts = ["Error to expect", "holdout", "the mean", "own score", "Inputs that matter"]
    parts += [f"Chosen model: {best}", "Best gmstring", "--model 'my model'"]
    assert report.startswith(parts[0]) and sorted(parts, key=report.index) == parts
    assert "Nothing clearly beats" not in report


def test_noise_is_called_noise(gmbl):
    np.savetxt("noise.txt", np.random.default_rng(0).normal(size=(30, 21)))
    assert "Nothing clearly beats the mean" in gmbl("search noise.txt --spec 'L90:{(-9)}'").stdout


def test_the_seed_and_not_the_threads_decide_the_result(gmbl):
    assert gmbl.json(f"{QUICK} --threads 1") == gmbl.json(f"{QUICK} --threads 3 --seed 0")
    assert gmbl.json(f"{QUICK} --seed 1")["holdout"] != gmbl.json(QUICK)["holdout"]


def test_max_inputs_limits_the_inputs(gmbl):
    found = gmbl.json("search garden.mbl --spec 'L70:{(-9)}' --max-inputs 1")
    assert sum(use["used"] for use in found["inputs"]) == 1


def test_the_metric_decides_the_winner(gmbl):
    x = np.arange(200.0)
    write("spikes.csv", "x,y", x, np.isin(x % 100, [5, 6, 25, 45, 65]))
    line = "search spikes.csv --spec '(AL)(09)2:9' --metric"
    assert gmbl.json(f"{line} rmse")["gmstring"][1] == "9"  # the mean, a little off everywhere
    assert gmbl.json(f"{line} mae")["gmstring"][1] == "0"  # the neighbors, mostly right


@pytest.mark.parametrize("option", ["--group lot", "--time --ignore lot"])
def test_groups_and_time_order_keep_rows_from_their_twins(gmbl, option):
    lot = np.arange(120) // 4
    noise = np.random.default_rng(0).normal(size=30)
    write("lots.csv", "lot,x,y", lot, lot + np.arange(120) % 4 / 99, noise[lot])
    line = "search lots.csv --spec 'A0(12):9'"
    assert gmbl.json(f"{line} --ignore lot")["outputs"][0]["rmse"] == approx(0)
    found = gmbl.json(f"{line} {option} --save m.json")["outputs"]
    assert found[0]["rmse"] > 0.3
    assert gmbl.json("loocv lots.csv --model m.json")["outputs"][0]["rmse"] == approx(
        found[0]["rmse"]
    )


def test_no_time_to_speak_of_still_gives_a_model(gmbl):
    line = "search garden.mbl --spec '(AL)(5-8)0:9??'"
    hurried, whole = (gmbl.json(line + limit) for limit in (" --seconds 1e-9", ""))
    assert hurried["outputs"][0]["rmse"] > whole["outputs"][0]["rmse"]


def test_going_on_keeps_the_better_model_and_claims_no_holdout(gmbl):
    gmbl(f"{QUICK} --save m.json")
    before = json.loads(Path("m.json").read_text())["model"]
    found = gmbl.json("search garden.mbl --model m.json --save m.json --spec A10:9--")
    assert json.loads(Path("m.json").read_text())["model"] == before
    assert found["holdout"] is None


def test_the_datafile_is_the_memory(gmbl):
    gmbl("search line.csv --spec A01:9- --save m.json")
    with open("line.csv", "a") as file:
        file.write("30,0,-1\n")
    assert gmbl("predict line.csv --model m.json --query '29 0' --bare").stdout == "-1\n"


def test_options_may_repeat_a_model_files_roles_but_not_change_them(gmbl):
    gmbl("search line.csv --target a --ignore b --spec L90:9 --save m.json")
    gmbl("loocv line.csv --model m.json --target a --ignore b --format o-i")
    for option in ("--target y", "--ignore y", "--categorical y", "--classify", "--format i-o"):
        assert option in gmbl(f"loocv line.csv --model m.json {option}", code=1).stderr


@pytest.mark.parametrize("pattern", ["L(4:99", "L?0:9", "X??:99", "L(7-3)0:99", "A00:??", ""])
def test_a_bad_pattern_gets_one_message(gmbl, pattern):
    result = gmbl(f"search line.csv --quiet --spec '{pattern}'", code=1)
    assert result.stdout == "" and "pattern" in result.stderr and result.stderr.count("\n") == 1
