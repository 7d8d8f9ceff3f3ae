"""What one command prints, the others read."""

import csv
from pathlib import Path

import pytest

LABELS = ["=1+1", "[red]a, b[/red]", 'say "x";', "#5", "é \x1b[2J", "@cmd"]
MODEL = "--gmstring A01:99"
WRITERS = [
    f"predict d.csv {MODEL} --queries d.csv --interval --gradient --status",
    f"loocv d.csv {MODEL} --residuals out.csv",
    f"test d.csv d.csv {MODEL} --residuals out.csv",
    f"neighbors d.csv {MODEL} --queries d.csv --count 1",
]


@pytest.fixture(autouse=True)
def awkward_file(gmbl):
    with open("d.csv", "w", newline="", encoding="utf-8") as file:
        rows = [(i / 7, label, 1e-7 + i / 3) for i, label in enumerate(LABELS)]
        csv.writer(file).writerows([("[bold]x", "=kind", "+y, m"), *rows])


def written_by(gmbl, writer):
    printed = gmbl(writer).stdout
    if "--residuals" not in writer:
        Path("out.csv").write_text(printed, encoding="utf-8")
    return Path("out.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize("writer", WRITERS)
def test_rows_are_fit_input_for_every_command(gmbl, writer):
    written_by(gmbl, writer)
    ours = "--ignore query --ignore line --ignore distance --ignore mass" * ("neighbors" in writer)
    predict = f"predict {{}} {MODEL} --queries {{}} --bare"
    expected = gmbl(predict.format("d.csv", "d.csv")).stdout
    assert gmbl(predict.format("d.csv", "out.csv")).stdout == expected
    assert gmbl(predict.format(f"out.csv {ours}", "d.csv")).stdout == expected
    assert gmbl.json(f"test d.csv out.csv {MODEL}")["outputs"][0]["rmse"] == 0
    assert gmbl.json(f"loocv out.csv {MODEL} {ours}") == gmbl.json(f"loocv d.csv {MODEL}")


def test_predicting_again_replaces_the_old_predictions(gmbl):
    first = written_by(gmbl, WRITERS[0])
    assert gmbl(WRITERS[0].replace("--queries d.csv", "--queries out.csv")).stdout == first


def test_a_description_is_a_datafile(gmbl):
    described = gmbl("describe garden.mbl").stdout
    assert gmbl.json("describe - --target mean", described)["rows"] == 5


@pytest.mark.parametrize("writer", [*WRITERS, "describe d.csv"])
def test_no_cell_is_a_formula_or_an_escape(gmbl, writer):
    text = written_by(gmbl, writer)
    cells = [cell for row in csv.reader(text.splitlines()) for cell in row]
    assert "\x1b" not in text and not [cell for cell in cells if cell.startswith(tuple("=+@"))]


def test_a_terminal_shows_names_and_labels_as_they_are(gmbl, terminal):
    shown = gmbl(f"predict d.csv {MODEL} --queries d.csv").stdout
    assert all(text in shown for text in ("[bold]x", "[red]a, b[/red]", "é \\x1b[2J"))
