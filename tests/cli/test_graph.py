import sys
from pathlib import Path


def test_the_terminal_gets_each_output_and_no_colours_in_a_pipe(gmbl, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    text = gmbl("graph garden.mbl --gmstring L70:999").stdout
    assert text.count("┌") == 10
    assert "predicted height" in text and "predicted crop" in text
    assert "\x1b" not in text


def test_out_writes_a_file_and_prints_no_picture(gmbl):
    assert gmbl("graph line.csv --gmstring L90:9- --out fit.svg").stdout == ""
    assert "predicted y" in Path("fit.svg").read_text()


def test_a_file_that_cannot_be_drawn_is_refused_before_any_work(gmbl):
    assert ".png, .svg or .pdf" in gmbl("graph absent.csv --out line.csv", code=1).stderr
