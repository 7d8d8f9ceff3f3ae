"""The files that commands write, and what Windows does to them, here simulated."""

import errno
import gzip
import io
import os
import sys
from pathlib import Path

import pytest

from gmbl import Model
from gmbl.cli import tool

SEARCH = "search line.csv --spec L90:99"
LOOCV = "loocv line.csv --gmstring L90:99"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("notes.csv", "# for the gmbl model\na,y\n1,2\n"),
        ("notes.txt", '# "format": "gmbl model"\na,y\n1,2\n'),
        ("settings.json", '{"about": "gmbl model"}'),
        ("rows.json", "[1, 2]"),
    ],
)
def test_a_model_replaces_only_a_model(gmbl, name, text):
    Path(name).write_text(text)
    assert "is not replaced" in gmbl(f"{SEARCH} --save {name}", code=1).stderr
    assert Path(name).read_text() == text
    Path(name).write_text("")
    for _ in range(2):
        assert gmbl.json(f"{SEARCH} --save {name}")["saved"] == name


@pytest.mark.parametrize("path", ["link", "x" * 300, "new/", "loop", "line.csv/m.json"])
def test_an_unwritable_path_is_refused_before_the_search(gmbl, monkeypatch, path):
    monkeypatch.setattr(Model, "search", pytest.fail)
    os.symlink("absent/m.json", "link")
    os.symlink("loop", "loop")
    before = os.listdir()
    assert path in gmbl(f"{SEARCH} --save {path}", code=1).stderr
    assert os.listdir() == before


@pytest.mark.parametrize(
    "line",
    [
        f"{LOOCV} --residuals kept.csv",
        "test line.csv line.csv --gmstring L90:99 --residuals kept.csv.gz",
        "graph line.csv --gmstring L90:99 --out kept.svg",
        "report line.csv --gmstring L90:99 --out kept.html",
    ],
)
def test_no_output_replaces_a_model_or_a_table(gmbl, line):
    kept = Path(line.split()[-1])
    gmbl(f"{SEARCH} --save m.gmbl")
    table = Path("garden.mbl").read_bytes()
    for content in (Path("m.gmbl").read_bytes(), table, gzip.compress(table), b"a,y\r1,2\r"):
        kept.write_bytes(content)
        assert "is not replaced" in gmbl(line, code=1).stderr
        assert kept.read_bytes() == content
    kept.unlink()
    gmbl(line)
    gmbl(line)


def test_residuals_are_compressed_if_their_name_says_so(gmbl):
    gmbl(f"{LOOCV} --residuals r.csv")
    gmbl(f"{LOOCV} --residuals r.csv.GZ")
    assert gzip.decompress(Path("r.csv.GZ").read_bytes()) == Path("r.csv").read_bytes()
    assert gmbl.json("describe r.csv.GZ")["rows"] == 20


def test_files_with_no_numbers_of_their_own_are_told_apart_by_name(gmbl, monkeypatch):
    def stat(*args, real=os.stat, **options):
        mode, _, *rest = real(*args, **options)
        return os.stat_result((mode, 0, *rest))

    monkeypatch.setattr(os, "stat", stat)
    Path("r.csv").write_text("old")
    gmbl(f"{LOOCV} --residuals r.csv")
    assert "y_pred" in Path("r.csv").read_text()
    assert "also an input" in gmbl(f"{LOOCV} --residuals ./line.csv", code=1).stderr


@pytest.mark.parametrize("line", [LOOCV, "describe line.csv", "help", "loocv --help", "--version"])
def test_a_closed_pipe_may_be_an_invalid_argument(gmbl, monkeypatch, line):
    class Closed(io.StringIO):
        def write(self, text):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(sys, "stdout", Closed())
    with pytest.raises(SystemExit, match="141"):
        tool.main(line.split())
