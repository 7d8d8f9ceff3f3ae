"""Each command prints the result of one Python call, and its notices."""

import json
from pathlib import Path

import pytest

import gmbl as library
from gmbl import Dataset, Model
from gmbl.cli import COMMANDS

QUERIES = "water,fertilizer,sun\n12,30,6\n99,30,6\n"
MORE = "water,fertilizer,sun,crop\n12,30,6,2.5\n13,30,6,\n"


def data():
    return Dataset.load("d.csv")


def model():
    return Model.load("m.json", "d.csv")


CALLS = {
    "describe d.csv": lambda: library.describe("d.csv"),
    "search d.csv --spec Q(78)0:999 --save n.gmbl": lambda: (
        Model.search(data(), spec="Q(78)0:999", save="n.gmbl").report
    ),
    "predict d.csv --model m.json --queries q.csv --interval --why": lambda: model().predict(
        Path("q.csv"), interval=True, why=True
    ),
    "predict m.gmbl --query '12 30 99'": lambda: Model.load("m.gmbl").predict(
        {"water": 12, "fertilizer": 30, "sun": 99}
    ),
    "neighbors d.csv --model m.json --queries q.csv": lambda: model().neighbors(Path("q.csv")),
    "loocv d.csv --gmstring L70:999 --neighbors 200": lambda: Model(data(), "L70:999", 200).loocv(),
    "test d.csv more.csv --model m.json": lambda: model().test("more.csv"),
    "explain m.json d.csv": lambda: model().explain(),
    "explain m.json": lambda: library.explain("m.json"),
    "explain L24:93--9": lambda: library.explain("L24:93--9"),
    "add m.gmbl more.csv": lambda: Model.add_to("m.gmbl", "more.csv"),
    "remove m.gmbl --line 3 --line 9": lambda: Model.remove_from("m.gmbl", [3, 9]),
    "window m.gmbl 30": lambda: Model.set_window("m.gmbl", 30),
    "graph d.csv --model m.json": lambda: model().graph(),
    "report d.csv --model m.json --out r.html": lambda: model().page(),
}


@pytest.fixture
def shell(gmbl, terminal, monkeypatch):
    """On a wide terminal, with a row that is left out, so that there is a notice."""
    monkeypatch.setattr("gmbl.reports.text.LONGEST_LINE", 1000)
    monkeypatch.setenv("COLUMNS", "1000")
    garden = Dataset.load("garden.mbl")
    rows = [",".join(map(str, [*x, y[1]])) for x, y in zip(garden.x[:60], garden.y, strict=False)]
    Path("d.csv").write_text("\n".join(["water,fertilizer,sun,crop", *rows, "1,,1,1\n"]))
    Path("q.csv").write_text(QUERIES)
    Path("more.csv").write_text(MORE)
    Model.search(data(), spec="Q80:999", save="m.json").save("m.gmbl")
    return gmbl


def test_every_command_is_tried():
    assert {line.split()[0] for line in CALLS} == set(COMMANDS)


@pytest.mark.parametrize("line", CALLS)
def test_a_command_and_its_call_give_the_same_result_and_notices(shell, line):
    before, printed = Path("m.gmbl").read_bytes(), shell(line)
    Path("m.gmbl").write_bytes(before)
    result = CALLS[line]()
    notes = [text[6:] for text in printed.stderr.splitlines() if text.startswith("note: ")]
    assert sorted(notes) == sorted(result.notices)
    assert notes or line in ("explain m.json", "explain L24:93--9", "window m.gmbl 30")
    if line.startswith("report"):
        assert Path("r.html").read_text() == result.html()
    else:
        assert printed.stdout == f"{result}\n"
    if line.split()[0] in ("describe", "search", "loocv", "test", "explain"):
        assert shell.json(line) == result.to_json()
    json.dumps(result.to_json(), allow_nan=False)
    assert '<div class="gmbl">' in result._repr_html_()


def test_residuals_are_the_same_file(shell):
    shell("test d.csv more.csv --model m.json --residuals shell.csv")
    model().test("more.csv").save_residuals("python.csv")
    assert Path("shell.csv").read_text() == Path("python.csv").read_text()


def test_force_takes_what_does_not_fit(shell):
    rows = "".join(f"{10 + row},30,6,{500 + row}\n" for row in range(6))
    Path("more.csv").write_text(MORE + rows)
    with open("d.csv", "a") as file:
        file.write(rows)
    for line in ("add m.gmbl more.csv", "loocv d.csv --model m.json", "explain m.json d.csv"):
        assert "--force" in shell(line, code=1).stderr
        assert "Do not rely on that promise" in shell(f"{line} --force").stderr
