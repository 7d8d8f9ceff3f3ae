"""Adding to a runs file keeps its bytes and its ways."""

import codecs
import os
from pathlib import Path

import pytest

from gmbl.errors import GmblError
from gresp.runs.runsfile import RunsFile

HELD = "--factor a=0.5 --factor b=2:3:1 --subject-to 'b >= 3' --maximize y"

FILES = {
    "plain": ("a,b,y\n1,2,3\n", "0.5,3,\n"),
    "no last line end": ("a,b,y\r\n1,2,3", "\r\n0.5,3,\r\n"),
    "old Mac": ("a,b,y\r1,2,3\r", "0.5,3,\r"),
    "header only": ("a;b;y", "\n0,5;3;\n"),
    "decimal comma": ("\ufeffa;b;y\r\n1,5;2;3\r\n", "0,5;3;\r\n"),
    "semicolon and point": ("a;b;y\n1.5;2;3\n", "0.5;3;\n"),
    "quoted decimal comma": ('a,b,y\n"1,5",2,3\n', '"0,5",3,\n'),
    "tabs": ("y\tb\ta\n3\t2\t1\n", "\t3\t0.5\n"),
    "white space": ("# a b y\n1  2  3\n", '0.5 3 ""\n'),
    "notes": ('day,a,note,b,y\n2026-01-02,1,"hot,\nwet",2,3\n# end', "\n,0.5,,3,\n"),
    "padded": ("Trial 7;;;;\na;b;y;;\n1;2;3;;\n;;;;\n", "0,5;3;;;\n"),
    "units": ("a,b,y\n1 kg,2%,3\n", "0.5 kg,3%,\n"),
}


@pytest.mark.parametrize(("before", "added"), FILES.values(), ids=FILES)
def test_append_and_then_fill(gresp, before, added):
    Path("r.csv").write_bytes(before.encode())
    gresp(f"suggest r.csv {HELD} --append")
    assert Path("r.csv").read_bytes() == (before + added).encode()
    assert sorted(os.listdir()) == ["r.csv", "r.csv.study"]

    file = RunsFile.read("r.csv", None)
    file.fill(file.table.lines[-1], {"y": 7.0})
    filled = Path("r.csv").read_bytes().decode()
    assert filled.replace("7", "").replace('""', "") == (before + added).replace("7", "").replace(
        '""', ""
    )
    table = RunsFile.read("r.csv", None).table
    assert [table.column(name).numbers()[-1] for name in "aby"] == [0.5, 3, 7]


@pytest.mark.parametrize(
    ("encoding", "mark", "codec"),
    [
        ("cp1252", b"", "cp1252"),
        ("utf-8-sig", codecs.BOM_UTF8, "utf-8"),
        ("utf-16", codecs.BOM_LE, "utf-16-le"),
        ("utf-16", codecs.BOM_BE, "utf-16-be"),
    ],
)
def test_the_encoding_is_kept_and_remembered(gresp, encoding, mark, codec):
    text = "Öl,y\nsüß,1\n"
    Path("r.csv").write_bytes(mark + text.encode(codec))
    gresp(f"suggest r.csv --factor 'öl=süß|grün' --maximize y --encoding {encoding} --append")
    gresp("run r.csv --budget 2 --pending -- echo 2")
    assert Path("r.csv").read_bytes() == mark + (text + "grün,2\n").encode(codec)


def test_fill_finds_its_cells_among_quotes_and_line_breaks(tmp_path):
    path = tmp_path / "r.csv"
    path.write_bytes(b'n,y,a,z\r\n"x\r\ny",1,1,1\r\n"a,""b""\r\nc",, 2, ?\r\nlast,,3,')
    RunsFile.read(str(path), None).fill(4, {"z": "fail", "y": 1.5})
    assert (
        path.read_bytes() == b'n,y,a,z\r\n"x\r\ny",1,1,1\r\n"a,""b""\r\nc",1.5, 2, fail\r\nlast,,3,'
    )


def test_a_failed_write_leaves_no_half_row(tmp_path):
    resource = pytest.importorskip("resource")
    path = tmp_path / "r.csv"
    path.write_text("a,y\n1,2\n")
    file, limits = RunsFile.read(str(path), None), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (12, limits[1]))
    try:
        with pytest.raises(GmblError, match="disk is full"):
            file.append([{"a": 1.0, "y": 12345.0}])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == "a,y\n1,2\n"


def test_levels_stay_text_and_read_back(gresp):
    gresp("design r.csv --kind factorial --factor 'a==1+2|NA|007|x;y|#5|1.50' --maximize y")
    assert "'=1+2" in Path("r.csv").read_text()
    assert "note" not in gresp("run r.csv --budget 6 --pending -- sh -c 'echo 1' {a}").stderr
    assert Path("r.csv").read_text().count(",1\n") == 6 == Path("r.csv").read_text().count("\n") - 1
