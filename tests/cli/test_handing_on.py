"""One file for a model and its rows, the report, and what the commands say of a tuned model."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from gmbl import Model
from gmbl.files import locked
from tests.browser import NARROW, WIDE, view
from tests.plant import WILD_ROW, plant_rows, write_rows

QUERY = "--query 'temp=47.1 kind=b flow=0.5'"


@pytest.fixture
def saved(gmbl, plant):
    shutil.copytree(plant[1], ".", dirs_exist_ok=True)
    return gmbl


def test_the_file_stands_wherever_data_does(saved):
    (expected,) = saved.numbers(f"predict plant.csv --model plant.json {QUERY}", "yield_pred")
    for source in ("plant.gmbl", "plant.csv --model plant.gmbl", "plant.gmbl --ignore note"):
        assert saved.numbers(f"predict {source} {QUERY}", "yield_pred") == [approx(expected)]
    near = saved.rows(f"neighbors plant.gmbl {QUERY}")[0]
    assert near["line"] == saved.rows(f"neighbors plant.csv --model plant.json {QUERY}")[0]["line"]
    assert "note" not in near and near["batch"].startswith("B")
    assert saved.json("test plant.gmbl plant.csv")["rows"] == 150
    assert saved.json("test plant.csv plant.gmbl --model plant.json")["rows"] == 150
    assert saved.json("loocv plant.gmbl --gmstring A40:999")["gmstring"] == "A40:999"
    roles = [row["role"] for row in saved.rows("describe plant.gmbl")]
    assert roles == ["input"] * 3 + ["output", "group", "weight"]
    assert saved.json("search plant.gmbl --spec A40:999")["rows"] == 140


def test_saving_says_which_columns_go_along(gmbl):
    assert (
        "20 rows in only the columns used (a, y)"
        in gmbl("search line.csv --spec L90:9- --save m.gmbl").stdout
    )
    Path("line.csv").unlink()
    assert gmbl.numbers("predict m.gmbl --query '4 1' --query a=5 --query 6", "y_pred") == approx(
        [18, 20, 22]
    )
    assert "after --queries" in gmbl("predict m.gmbl garden.mbl", code=2).stderr


def test_add_takes_all_rows_or_none(saved):
    rows, before = plant_rows(4, 1), Path("plant.gmbl").read_bytes()
    write_rows(Path("bad.csv"), [*rows, ["", "hot", "a", 1, "B1", 1, 1]])
    assert "line 6" in saved("add plant.gmbl bad.csv", code=1).stderr
    assert "append the rows" in saved("add plant.json plant.csv", code=1).stderr
    assert Path("plant.gmbl").read_bytes() == before
    write_rows(Path("more.csv"), rows)
    assert "which now has 154" in saved("add plant.gmbl more.csv").stdout
    assert "4 of the added rows equal" in saved("add plant.gmbl more.csv").stderr
    assert not list(Path().glob(".*"))


def test_a_search_does_not_throw_added_rows_away(gmbl):
    gmbl(search := "search line.csv --spec L90:9- --save m.gmbl")
    gmbl("add m.gmbl -", "a,y\n30,70\n")
    assert "1 added row that line.csv lacks" in gmbl(search, code=1).stderr
    with open("line.csv", "a") as file:
        file.write("30,4,70\n")
    gmbl(search)


def test_those_who_add_at_once_lose_no_row(saved):
    def add_one(number):
        with locked("plant.gmbl"):
            model = Model.load("plant.gmbl")
            model.add({"temp": 30 + number, "kind": "a", "flow": 0}, 0)
            model.save("plant.gmbl")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(4)))
    assert len(Model.load("plant.gmbl").dataset) == 154


def test_reasons_are_columns_that_read_back_as_ours(saved):
    (row,) = saved.rows(f"predict plant.gmbl {QUERY} --why")
    parts = ["yield_base", *(f"yield_by_{name}" for name in ("note", "temp", "kind", "flow"))]
    assert sum(float(row[name]) for name in parts) == approx(float(row["yield_pred"]))
    Path("why.csv").write_text(
        saved("predict line.csv --gmstring L90:99 --queries line.csv --why").stdout
    )
    assert [row["role"] for row in saved.rows("describe why.csv")].count("input") == 2


def test_the_search_explain_and_the_graph_agree_on_what_matters(saved, plant):
    uses = [vars(use) for use in plant[0].report.inputs]
    for source in ("plant.json", "plant.gmbl", "plant.json plant.csv"):
        assert saved.json(f"explain {source}")["inputs"] == uses
    assert len(saved.json("explain plant.json")["leaderboard"]) == 10
    graph = " ".join(saved("graph plant.gmbl").stdout.split())
    assert all(f"{use['name']} {use['importance']:.0%}" in graph for use in uses[1:4])
    assert "Not drawn: 1 row" in graph


def test_loocv_owns_up_to_trees_that_have_seen_the_outputs(saved, monkeypatch):
    monkeypatch.setattr("gmbl.committee.committee.Committee.has_seen_outputs", True)
    assert "flatters it, and may do so by much" in saved("loocv plant.gmbl").stdout
    assert "flatters" in saved("loocv plant.gmbl --json").stderr


def test_a_series_gets_the_error_for_later_rows_and_is_told_of_wild_ones(gmbl):
    walk = np.random.default_rng(0).normal(size=80).cumsum()
    walk[40] = 9999
    days = np.arange(80).astype("datetime64[D]")
    write_rows(Path("walk.csv"), zip(days, walk, strict=True), "day,y\n")
    text = gmbl("search walk.csv --save m.gmbl").stdout
    record = Model.load("m.gmbl").report.to_json()
    later = record["later"]
    for label, scores in [
        ("later rows, up to 20 periods ahead", later["scores"]),
        ("predicting the mean", later["baseline"]),
        ("repeating the last value", later["last_value"]),
        ("holdout: rows in between", record["holdout"]),
    ]:
        assert re.search(rf"{label} +{scores[0]['rmse']:.4g} ", text)
    assert record["wild_rows"] == 1 and "leave out 1 row" in text
    assert "Best gmstring" not in text


def test_in_time_order_the_last_value_is_a_rival(gmbl):
    line = "search line.csv --time --spec A90:--"
    assert gmbl.json(line)["last_value"][0]["rmse"] == approx(2)
    assert "as well by repeating the last value" in gmbl(line).stdout


def test_a_good_ranking_is_not_hidden_by_accuracy(gmbl):
    x = np.linspace(0, 1, 300)
    write_rows(
        Path("d.csv"),
        zip(x, np.where((x > 0.8) & (np.arange(300) % 4 == 0), "bad", "ok"), strict=True),
        "x,y\n",
    )
    line = "loocv d.csv --gmstring A60:9"
    advice = re.search(r"ranks rows well .*(--threshold bad=0.05)", gmbl(line).stdout)
    assert gmbl.json(line)["outputs"][0]["recall"]["bad"] == 0
    assert gmbl.json(f"{line} {advice[1]}")["outputs"][0]["recall"]["bad"] == 1
    assert "like yes=0.2" in gmbl(f"{line} --threshold 0.2", code=2).stderr


def test_the_report_has_the_error_the_effects_the_suspects_and_the_data(saved, plant):
    saved("report plant.gmbl --out r.html")
    for width in (WIDE, NARROW):
        (seen := view("r.html", width)).check()
    assert f"{plant[0].report.holdout[0].rmse:.4g}" in seen.text
    assert re.search(rf"{WILD_ROW + 3}\t412\t.*left out as a mistake", seen.text)
    assert "flow\tinput\t" in seen.text and "secret" not in seen.text
    assert {"temp", "kind", "flow", "predicted yield"} <= set(seen.drawn_text)


def test_a_report_of_classes_keeps_users_text_as_text(gmbl):
    rows = [
        [i, "<img src=x>" if i % 3 else "&amp;", "<script>" if i > 20 else "b"] for i in range(30)
    ]
    write_rows(Path("d.csv"), rows, "<b>x,k,</title>y\n")
    gmbl("report d.csv --gmstring A40:99 --out r.html")
    (seen := view("r.html", NARROW)).check()
    assert "b" not in seen.tags and "Predicting </title>y" in seen.text
    assert {"<script>", "&amp;", "calibration: p(</title>y)"} <= set(seen.drawn_text)
