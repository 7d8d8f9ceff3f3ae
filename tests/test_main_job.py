"""The main job from end to end, through every library. .ci/run repeats it on their lowest versions.

So it needs nothing but the product, its extras, our test tools and openpyxl.
"""

import csv
import io
import json
import shlex

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import gmbl.cli
import gresp.cli
from gmbl.sklearn import GMBLRegressor

RANDOM = np.random.default_rng(0)
X = RANDOM.random((460, 2))
Y = np.sin(3 * X[:, 0]) - (X[:, 1] - 0.3) ** 2 + RANDOM.normal(0, 0.02, len(X))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line):
        name, *words = shlex.split(line)
        tool = {"gmbl": gmbl.cli, "gresp": gresp.cli}[name].tool
        result = CliRunner().invoke(tool, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def test_search_a_workbook_then_predict_and_draw(run, tmp_path):
    book = openpyxl.Workbook()
    for row in [["a", "b", "y"], *np.column_stack([X, Y])[:400].tolist()]:
        book.active.append(row)
    book.save("data.xlsx")
    pq.write_table(pa.table({"a": X[400:, 0], "b": X[400:, 1]}), "new.parquet")
    run("gmbl search data.xlsx --save m.json")
    text = run("gmbl predict data.xlsx --model m.json --queries new.parquet --interval")
    predicted = [float(row["y_pred"]) for row in csv.DictReader(io.StringIO(text))]
    assert np.std(predicted - Y[400:]) < 0.03
    assert "residual" in run("gmbl graph data.xlsx --model m.json").lower()
    run("gmbl graph data.xlsx --model m.json --out fit.png")
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


def test_suggest_runs_and_find_the_best(run, tmp_path):
    np.savetxt("r.csv", np.column_stack([X, Y])[:30], delimiter=",", header="a,b,y", comments="")
    run("gresp suggest r.csv --factor a=0:1 --factor b=0:1 --maximize y --count 2 --append")
    assert len((tmp_path / "r.csv").read_text().splitlines()) == 33
    best = json.loads(run("gresp optimize r.csv --json"))
    assert best["point"] == pytest.approx({"a": np.pi / 6, "b": 0.3}, abs=0.1)


def test_plan_a_screen_and_report_on_it(run, tmp_path):
    factors = " ".join(f"--factor {name}=0:1" for name in "abcdef")
    plan = json.loads(run(f"gresp design r.csv --kind dsd {factors} --maximize y --json"))
    assert 1.5 < plan["detectable"] < 2.5
    x = np.array([list(row.values()) for row in plan["runs"]])
    rows = np.column_stack([x, x[:, 0] - x[:, 3] + RANDOM.normal(0, 0.02, len(x))])
    np.savetxt("r.csv", rows, delimiter=",", header="a,b,c,d,e,f,y", comments="")
    run("gresp report r.csv --out r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "Clear effects: a, d" in page and "<svg" in page


def test_an_estimator():
    assert GMBLRegressor("Q60:99").fit(X[:400], Y[:400]).score(X[400:], Y[400:]) > 0.98
