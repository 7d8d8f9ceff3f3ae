"""`describe` and `explain`, the options that say how to read, and bad input."""

from pathlib import Path

import pytest
from pytest import approx


@pytest.mark.parametrize(
    ("options", "read_as"),
    [
        ("", "input number, input number, output number"),
        ("--target A", "output number, input number, input number"),
        ("--target 1 --target 2", "output number, output number, input number"),
        ("--ignore b", "input number, ignored number, output number"),
        ("--format -oi", "ignored number, output number, input number"),
        ("--categorical b", "input number, input category, output number"),
        ("--classify", "input number, input number, output category"),
        ("--group b", "input number, group number, output number"),
    ],
)
def test_options_give_columns_their_roles(gmbl, options, read_as):
    rows = gmbl.rows(f"describe line.csv {options}")
    assert ", ".join(f"{row['role']} {row['kind']}" for row in rows) == read_as


def test_describe_gives_each_columns_figures(gmbl):
    summary = gmbl.json("describe -", "x,y\n1,0\n2,0\n6,0\n,0\n")
    figures = [summary["columns"][0][key] for key in ("low", "high", "mean", "spread", "missing")]
    assert (summary["rows"], figures) == (3, approx([1, 6, 3, 7**0.5, 1]))


def test_dates_are_shown_as_dates(gmbl, terminal):
    row = gmbl("describe -", "day,y\n2026-01-01,1\n2026-01-03,2\n").stdout.splitlines()[1]
    assert row.split()[2:8] == ["date", "2026-01-01", "2026-01-03", "2026-01-02", "1.414", "days"]


def test_the_encoding_is_for_data_and_queries(gmbl):
    Path("d.csv").write_text("°C,y\n1,2\n3,4\n", encoding="cp1252")
    line = "predict d.csv --gmstring A01:9 --queries d.csv"
    assert "--encoding" in gmbl(line, code=1).stderr
    assert gmbl(f"{line} --encoding cp1252").stdout == "°C,y,y_pred\n1,2,2\n3,4,4\n"


def test_explain_uses_names_when_it_has_data(gmbl):
    assert "input 1: unused" in gmbl("explain L24:9-").stdout
    assert "  b: unused" in gmbl.json("explain L24:9- line.csv")["explanation"]
    assert "12 nearest" in gmbl("explain L24:9- --neighbors 12").stdout


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("loocv absent.csv", 1, "absent.csv"),
        ("loocv .", 1, "."),
        ("loocv ''", 2, "name of a file"),
        ("loocv", 2, "DATA"),
        ("loocv line.csv extra", 2, "extra"),
        ("loocv line.csv --gmstring X40:99", 1, "X40:99"),
        ("loocv line.csv --gmstring L40:999", 1, "2 inputs"),
        ("loocv line.csv --gmstring A00:99", 1, "smooth 0"),
        ("loocv line.csv --gmstring ''", 1, "gmstring"),
        ("loocv line.csv --gmstring L40:99 --model m", 2, "not both"),
        ("loocv line.csv --gmstring L40:99 --width nan", 1, "width"),
        ("loocv line.csv --gmstring L40:99 --scales 1", 1, "2 inputs"),
        ("loocv line.csv --gmstring L40:99 --scales 1,x", 2, "--scales"),
        ("loocv line.csv --gmstring L40:99 --last 0", 2, "--last"),
        ("loocv line.csv --gmstring L40:99 --residuals ./line.csv", 1, "also an input"),
        ("loocv line.csv --width 1", 2, "--gmstring"),
        ("loocv line.csv --target z", 1, "z"),
        ("loocv line.csv --format io", 1, "3 columns"),
        ("loocv line.csv --encoding klingon", 1, "klingon"),
        ("loocv line.csv --model line.csv", 1, "not a model file"),
        ("loocv line.csv --threads 0", 2, "--threads"),
        ("predict line.csv", 2, "--query"),
        ("predict line.csv --query 1", 1, "2 values"),
        ("predict line.csv --query '1 two'", 1, "two"),
        ("predict line.csv --query '1,5 2,5'", 1, "decimal point"),
        ("predict line.csv --queries absent.csv", 1, "absent.csv"),
        ("predict line.csv --query '1 2' --level 95", 2, "--level"),
        ("predict - --queries -", 2, "standard input"),
        ("test line.csv garden.mbl", 1, "no column a"),
        ("search line.csv --metric r2", 2, "rmse"),
        ("search line.csv --save line.csv", 1, "also an input"),
        ("search line.csv --save absent/m.json", 1, "no folder"),
        ("explain L40", 1, "L40"),
        ("explain absent.json", 1, "absent.json"),
    ],
)
def test_bad_input_gets_one_message_and_costs_no_search(gmbl, line, code, message):
    result = gmbl(line, code=code)
    *remarks, error = result.stderr.splitlines()
    assert error.startswith("gmbl: error:") and message in error
    assert result.stdout == "" and len(remarks) <= 1


def test_an_error_in_a_file_names_its_place(gmbl):
    Path("d.csv").write_text("x,y\n" + "1,2\n" * 9 + "3,1O\n")
    assert "d.csv, line 11, column 2" in gmbl("describe d.csv", code=1).stderr
