from pathlib import Path

import numpy as np
import pytest
from pytest import approx

LINE = "predict line.csv --gmstring L90:99"
GARDEN = "predict garden.mbl --gmstring L60:999 --query '12 30 6'"


def test_a_query_is_echoed_beside_its_prediction(gmbl):
    result = gmbl("predict line.csv --gmstring A01:9- --query '3 1' --query 'b=0 a=5'")
    assert result.stdout == "a,b,y_pred\n3,1,16\n5,0,20\n"
    assert result.stderr == "line.csv: 20 rows; output y; inputs a, b\n"


def test_a_pipe_gets_full_precision_and_a_terminal_a_table(gmbl, request):
    line = "predict - --gmstring A90:9 --query 1"
    assert gmbl.numbers(line, "x2_pred", "0 0\n1 0\n2 1\n") == [approx(1 / 3, rel=1e-15)]
    request.getfixturevalue("terminal")
    assert gmbl(line, "0 0\n1 0\n2 1\n").stdout == "x1   x2_pred\n 1  0.333333\n"


def test_intervals_and_gradients_add_their_columns(gmbl):
    (row,) = gmbl.rows(f"{LINE} --query '2.5 1' --interval --gradient")
    assert list(row) == [
        *["a", "b", "y_pred", "y_low", "y_high", "y_mean_low", "y_mean_high", "y_noise"],
        *["dy/da", "dy/da_low", "dy/da_high", "dy/db", "dy/db_low", "dy/db_high"],
    ]
    assert [float(row[name]) for name in ("y_pred", "dy/da", "dy/db")] == approx([15, 2, 0])


def test_a_lower_level_narrows_the_interval(gmbl):
    usual = gmbl.numbers(f"{GARDEN} --interval", "crop_low")
    assert gmbl.numbers(f"{GARDEN} --level 0.95", "crop_low") == usual
    assert gmbl.numbers(f"{GARDEN} --level 0.5", "crop_low") > usual


def test_bare_prints_only_the_answers(gmbl, terminal):
    line = "predict line.csv --gmstring A01:9- --bare"
    assert gmbl(f"{line} --query '3 1' --query '? 1'").stdout == "16\n\n"
    assert gmbl(f"{line} --query '3 1' --status").stdout == "16,ok\n"
    assert gmbl(f"{GARDEN} --bare").stdout.count(",") == 1
    assert gmbl(f"{GARDEN} --bare --interval").stdout.count(",") == 11


def test_each_query_gets_a_row_and_a_status(gmbl):
    Path("d.csv").write_text("x,status,y\n0,a,1\n1,b,2\n2,a,3\n")
    Path("q.csv").write_text("note,status,x\nu,a,0\nv,a,\nw,a,9\nz,c,1\n")
    line = "predict d.csv --gmstring A01:99 --queries q.csv"
    rows = gmbl.rows(f"{line} --status")
    assert [row["gmbl_status"] for row in rows] == ["ok", "missing", "outside", "unseen"]
    assert [row["note"] + row["y_pred"] for row in rows] == ["u1", "v", "w3", "z2"]
    assert gmbl(line).stderr.count("note:") == 3
    assert gmbl(f"{line} --strict", code=3).stdout == gmbl(line).stdout
    gmbl("predict d.csv --gmstring A01:99 --query '1 b' --strict")


@pytest.mark.parametrize(
    ("override", "same_as"),
    [("--neighbors 9", "L69:999"), ("--width 0.5", "L80:999"), ("--scales 0.5,-,0", "L60:8-0")],
)
def test_overrides_act_as_the_gmstring_would(gmbl, override, same_as):
    changed = gmbl(f"{GARDEN} {override}").stdout
    assert changed == gmbl(f"{GARDEN} --gmstring {same_as}").stdout != gmbl(GARDEN).stdout


def test_classes_get_a_label_and_probabilities(gmbl):
    line = "predict - --gmstring A03:9 --query 0"
    (row,) = gmbl.rows(f"{line} --classify", "x,c\n0,7\n1,7\n2,8\n9,8\n")
    assert (row["c_pred"], float(row["p_7"]), float(row["p_8"])) == (
        "7",
        *map(approx, (2 / 3, 1 / 3)),
    )


@pytest.mark.parametrize(
    ("data", "gmstring", "queries", "right"),
    [
        ("0 10\n1 20\n2 30", "A10:9", "0.4\n0.5\n100", [10, 15, 30]),
        ("-1 10\n1 20", "A01:9", "0", [15]),
        ("5 9\n5 10\n5 11", "L50:9", "6", [10]),
        ("0.3 1\n0.30000000000000004 2\n1 3", "L02:9", "0.4", [1.5]),
        ("".join(f"170000000{i} {10 * i}\n" for i in range(5)), "L70:9", "1700000002.5", [25]),
        ("".join(f"{i}e-9 {10 * i + 1}\n" for i in range(5)), "L70:9", "3.5e-9", [36]),
        ("a,b,y\n0,10,1\n10,0,2", "A01:99", "b,a\n10,0", [1]),
    ],
)
def test_awkward_inputs_survive_files(gmbl, data, gmstring, queries, right):
    Path("d").write_text(data)
    printed = gmbl(f"predict d --gmstring {gmstring} --queries - --bare", queries).stdout
    assert list(map(float, printed.split())) == approx(right)


def test_a_decimal_comma_is_not_taken_for_two_columns(gmbl):
    Path("d.csv").write_text("x;y\n1,0;10\n1,5;20\n")
    result = gmbl("predict d.csv --gmstring A01:9 --queries -", "1,5\n", code=1)
    assert result.stdout == "x,y_pred\n,\n" and "decimal" in result.stderr


def test_more_neighbors_than_rows_gets_a_notice(gmbl):
    result = gmbl("predict - --gmstring A05:9 --query 0 --bare --quiet", "0 10\n1 20\n2 30\n")
    assert float(result.stdout) == approx(20) and "5 neighbors" in result.stderr


@pytest.mark.parametrize("near", ["cat", "zebra"])
def test_a_tied_vote_goes_to_the_nearest_row(gmbl, near):
    (row,) = gmbl.rows("predict - --gmstring A02:9 --query 0", f"x,pet\n1,{near}\n3,dog\n")
    assert (row["pet_pred"], row[f"p_{near}"]) == (near, "0.5")


def test_many_batches_make_one_table(gmbl):
    a = np.arange(150_000) % 19 + 0.5
    Path("q.csv").write_text("a,b\n" + "".join(f"{value},9\n" for value in a))
    result = gmbl(f"{LINE} --queries q.csv --quiet")
    table = np.loadtxt(result.stdout.splitlines(), delimiter=",", skiprows=1)
    np.testing.assert_allclose(table[:, 2], 2 * a + 10)
    assert result.stderr == "note: 150,000 queries outside the ranges of the data\n"


def test_neighbors_come_with_line_distance_and_mass(gmbl):
    Path("d.csv").write_text("# title\nname,mass,y\nu,0,1\nv,1,2\n\nw,4,3\n")
    line = "neighbors d.csv --ignore name --gmstring A80:9 --count 2"
    rows = gmbl.rows(f"{line} --query 4 --query ? --query 0")
    assert [(row["query"], row["line"], row["name"], row["mass"]) for row in rows] == [
        ("1", "6", "w", "4"),
        ("1", "4", "v", "1"),
        ("3", "3", "u", "0"),
        ("3", "4", "v", "1"),
    ]
    distances = np.array([0, 0.75, 0, 0.25])
    assert [float(row["distance"]) for row in rows] == approx(distances)
    assert [float(row["gmbl_mass"]) for row in rows] == approx(np.exp(-2 * distances**2))
