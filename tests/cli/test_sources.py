"""Rows and queries from workbooks and pipes, and columns that cannot be read."""

import io
import sys
from pathlib import Path

import pandas as pd
import pytest

from gmbl.cli import tool

NEAREST = "predict line.csv --gmstring A01:9- --quiet --queries -"


@pytest.fixture
def book(gmbl):
    line = pd.read_csv("line.csv")
    with pd.ExcelWriter("book.xlsx") as writer:
        for name, rows in {"few": line[:3], "all": line, "last": line[-2:]}.items():
            rows.to_excel(writer, sheet_name=name, index=False)


@pytest.mark.usefixtures("book")
def test_sheets_of_data_tests_and_queries(gmbl):
    gmbl("search book.xlsx --sheet all --spec L90:99 --save m.json")
    data = "book.xlsx --sheet all --model m.json"
    assert gmbl.json(f"test {data} book.xlsx --test-sheet last")["rows"] == 2
    assert len(gmbl.rows(f"predict {data} --queries book.xlsx --queries-sheet few")) == 3
    assert len(gmbl.rows("predict line.csv --model m.json --queries book.xlsx --sheet last")) == 2
    assert "as CSV" in gmbl("loocv line.csv --model m.json --residuals book.xlsx", code=2).stderr


def test_describe_shows_every_column_that_others_refuse(gmbl):
    Path("d.csv").write_text("a,b,y\n1,5,<0.1\n2,6,0.2\noops,7,\n4,9,0.3\n")
    result = gmbl("describe d.csv", code=1)
    assert result.stdout.splitlines()[1:] == [
        "a,input,number,,,,,0,line 4: 'oops' is not a number",
        "b,input,number,5,9,6.666666666666667,2.0816659994661326,0,",
        "y,output,number,,,,,1,line 2: '<0.1' is not a number",
    ]
    assert "--categorical 1 or --ignore 1" in result.stderr
    assert gmbl("loocv d.csv --gmstring A01:99", code=1).stdout == ""


def test_describe_a_file_with_a_gap_in_every_row(gmbl):
    Path("d.csv").write_text("a,b,y\n1,,1\n,2,2\n")
    assert gmbl.json("describe d.csv")["rows"] == 2
    assert "no column is left" in gmbl("loocv d.csv --gmstring A01:99", code=1).stderr


class Controller(io.RawIOBase):
    """Sends a line once the last is answered. As on Windows, the pipe claims that it can seek."""

    def __init__(self, script, answers):
        self.script, self.answers, self.due = iter(script), answers, ""

    def readable(self):
        return True

    seekable = readable

    def readinto(self, buffer):
        assert self.answers.getvalue() == self.due, "gmbl reads on before it has answered"
        line, answer = next(self.script, (None, None))
        if line is None:
            return 0
        self.due += "" if answer is None else answer + "\n"
        buffer[: len(line) + 1] = line + b"\n"
        return len(line) + 1


BAD = [b"oops,1", b"1", b"1,2,3,4,5", b'"3,1', b"1e999,1", b"\xff,1", b"no idea"]
QUIET = [(b"# a remark", None), (b"# this, too", None), (b"% so", None)]


@pytest.mark.parametrize(
    "start",
    [
        [(b"1,0", "12")],
        [(b"a,b", None), (b"1,0", "12"), (b"A,B", None)],
        [(b"# a,b", None), (b"1,0", "12")],
        [(b"", ""), (b"# a b", None), (b"a,b", None)],
        *([(line, ""), (b"1,0", "12")] for line in BAD),
    ],
)
def test_a_controller_gets_one_answer_for_each_line(gmbl, monkeypatch, capsys, start):
    script = [*start, (b"", ""), *((line, "") for line in BAD), *QUIET, (b"  ", ""), (b"3,1", "16")]
    answers = io.StringIO()
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BufferedReader(Controller(script, answers)))
    )
    monkeypatch.setattr(sys, "stdout", answers)
    with pytest.raises(SystemExit, match="1"):
        tool.main(f"{NEAREST} --bare".split())
    assert answers.getvalue().endswith("\n16\n")
    numbers = [number for number, (line, _) in enumerate(script, 1) if line in BAD]
    messages = capsys.readouterr().err.splitlines()
    assert len(messages) == len(numbers)
    assert all(f"line {n}" in text for n, text in zip(numbers, messages, strict=True)), messages


def test_lines_that_arrive_together_get_the_same_answers(gmbl):
    lines = "My queries\nb,a,note\n" + '0,1,"two\nlines"\n' + "0,2,\n" * 40 + "0,x,\n\n0,3,\n"
    result = gmbl(f"{NEAREST} --status", lines, code=1)
    assert result.stdout.splitlines() == [
        "b,a,note,y_pred,status",
        "0,1,two lines,12,ok",
        *["0,2,,14,ok"] * 40,
        *[",,,,missing"] * 2,
        "0,3,,16,ok",
    ]
    assert "line 45, column 2 (a): 'x' is not a number" in result.stderr


def test_a_blank_line_is_no_fault(gmbl):
    assert gmbl(NEAREST, "\n1 0 7\n").stdout == "a,b,y_pred\n,,\n1,0,12\n"
    rows = gmbl.rows("neighbors line.csv --gmstring A01:9- --count 1 --queries -", "1 0\n\n2 0\n")
    assert [(row["query"], row["y"]) for row in rows] == [("1", "12"), ("2", ""), ("3", "14")]


def test_a_header_that_lacks_an_input_ends_the_command(gmbl):
    result = gmbl(NEAREST, "b,c\n1,2\n", code=1)
    assert result.stdout == "" and "has no column a" in result.stderr
