from pathlib import Path

import numpy as np
from pytest import approx

REPEATS = "x,y\n0,1\n0,5\n7,9\n"


def rmse(summary):
    return summary["outputs"][0]["rmse"]


def test_loocv_among_repeats(gmbl):
    summary = gmbl.json("loocv - --gmstring A01:9 --residuals r.csv", REPEATS)
    assert Path("r.csv").read_text() == "x,y,y_pred\n0,1,5\n0,5,1\n7,9,3\n"
    assert (summary["rows"], summary["gmstring"]) == (3, "A01:9")
    assert summary["outputs"] == [
        {
            "name": "y",
            "rmse": approx(np.sqrt(68 / 3)),
            "mae": approx(14 / 3),
            "r2": approx(-36 / 32),
            "bias": approx(-2),
            "coverage": 1.0,
        }
    ]


def test_the_report_shows_the_mean_beside_the_model(gmbl):
    lines = gmbl("loocv - --gmstring A01:9", REPEATS).stdout.splitlines()
    assert [line.split() for line in lines[2:]] == [
        ["y", "A01:9", "4.761", "4.667", "-1.1250", "-2", "1.0000"],
        ["y", "predicting", "the", "mean", "4.899", "4", "-1.2500"],
    ]


def test_last_scores_only_the_last_rows(gmbl):
    summary = gmbl.json("loocv - --gmstring A01:9 --last 1 --residuals r.csv", REPEATS)
    assert (summary["rows"], rmse(summary), summary["outputs"][0]["r2"]) == (1, 6, None)
    assert Path("r.csv").read_text() == "x,y,y_pred\n7,9,3\n"


def test_residuals_can_take_the_place_of_the_summary(gmbl):
    printed = gmbl("loocv - --gmstring A01:9 --last 1 --residuals -", REPEATS).stdout
    assert printed == "x,y,y_pred\n7,9,3\n"


def test_a_long_file_of_residuals_has_each_row_once(gmbl):
    x = np.arange(45_000)
    np.savetxt("long.txt", np.column_stack([x, 2 * x]), fmt="%d")
    gmbl("loocv long.txt --gmstring L90:9 --residuals r.csv")
    written = np.loadtxt("r.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(written, np.column_stack([x, 2 * x, 2 * x]), atol=1e-6)


def test_a_group_is_left_out_together(gmbl):
    data = "lot,x,y\na,0,1\na,1,1\nb,5,4\nb,6,4\n"
    assert rmse(gmbl.json("loocv - --gmstring A01:9 --ignore lot", data)) == 0
    assert rmse(gmbl.json("loocv - --gmstring A01:9 --group lot", data)) == 3


def test_copies_get_a_second_figure(gmbl):
    data = "0 1\n0 1\n5 4\n5 4\n"
    summary = gmbl.json("loocv - --gmstring A01:9", data)
    assert (rmse(summary), summary["without_copies"][0]["rmse"]) == (0, 3)
    assert "copies left out together" in gmbl("loocv - --gmstring A01:9", data).stdout


def test_other_rows_match_by_name(gmbl):
    line = "test line.csv - --gmstring L90:99 --residuals r.csv"
    summary = gmbl.json(line, "y,b,a\n13,0,0\n8,1,1\n")
    assert (summary["rows"], rmse(summary)) == (2, approx(np.sqrt(12.5)))
    assert np.loadtxt("r.csv", delimiter=",", skiprows=1)[:, 3] == approx([10, 12])


def test_classes_get_a_confusion_table(gmbl):
    Path("d.csv").write_text("x,pet\n0,cat\n9,dog\n")
    line, other = "test d.csv - --gmstring A01:9", "x,pet\n1,cat\n2,cat\n8,cat\n9,dog\n"
    (score,) = gmbl.json(line, other)["outputs"]
    assert (score["accuracy"], score["precision"]) == (0.75, {"cat": 1, "dog": 0.5})
    table = [row.split() for row in gmbl(line, other).stdout.splitlines()[-3:]]
    assert table == [["cat", "dog"], ["cat", "2", "1"], ["dog", "0", "1"]]


def test_threads_change_no_result(gmbl):
    line = "loocv arm.mbl --gmstring 'L70:{9}' --json --threads"
    assert gmbl(f"{line} 1").stdout == gmbl(f"{line} 3").stdout
