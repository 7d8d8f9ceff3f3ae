"""Adding to a runs file keeps its bytes and its ways."""

import codecs
import os
import random
import re
from pathlib import Path

import pytest

from gmbl.errors import GmblError
from gresp.runs.table import RunsTable
from gresp.spec.declarations import from_options
from gresp.spec.studyspec import StudySpec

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
    "commas in one column": ("a\tb\ty\n1,5\t2\t3.5\n", "0,5\t3\t\n"),
    "units": ("a,b,y\n1 kg,2%,3\n", "0.5 kg,3%,\n"),
}


@pytest.mark.parametrize(("before", "added"), FILES.values(), ids=FILES)
def test_append_and_then_fill(gresp, before, added):
    Path("r.csv").write_bytes(before.encode())
    gresp(f"suggest r.csv {HELD} --append")
    assert Path("r.csv").read_bytes() == (before + added).encode()
    assert sorted(os.listdir()) == ["r.csv", "r.csv.study"]

    gresp(f"run r.csv --budget {1 + ('1' in before)} --pending -- echo 7")
    filled = Path("r.csv").read_bytes().decode()
    assert re.sub('7|""', "", filled) == re.sub('7|""', "", before + added)
    best = gresp.json("optimize r.csv")["best_run"]
    assert best["point"] | best["responses"] == {"a": 0.5, "b": 3, "y": 7}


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


def test_results_find_their_cells_among_quotes_and_line_breaks(gresp):
    before = b'n,y,a,z\r\n"x\r\ny",1,1,1\r\n"a,""b""\r\nc",%s, 2, %s\r\nlast,,3,'
    Path("r.csv").write_bytes(before % (b"", b"?"))
    gresp("run r.csv --factor a=0:3 --maximize y --response z --budget 2 --pending -- echo 1.5 8")
    assert Path("r.csv").read_bytes() == before % (b"1.5", b"8")


def opened(path, options=()):
    return RunsTable.open(str(path), StudySpec(from_options(options)), print)


def test_a_failed_write_leaves_no_half_row(gresp):
    resource = pytest.importorskip("resource")
    Path("r.csv").write_text("a,y\n1,2\n")
    Path("r.csv.study").write_text("--factor a=0:1 --maximize y")
    study, limits = opened("r.csv"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (12, limits[1]))
    try:
        with pytest.raises(GmblError, match="disk is full"):
            study.append([{"a": 1.0, "y": 12345.0}])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert Path("r.csv").read_text() == "a,y\n1,2\n"


def test_three_decimals_among_another_columns_mark_keep_their_value(gresp):
    Path("r.tsv").write_text("x\ty\n1,5\t1.5\n3\t3\n")
    gresp("run r.tsv --factor x=2.625 --maximize y --budget 3 -- echo 4.125")
    best = gresp.json("optimize r.tsv")["best_run"]
    assert best["point"] | best["responses"] == {"x": 2.625, "y": 4.125}


def test_rows_go_before_a_final_ctrl_z(gresp):
    Path("r.csv").write_bytes(b"a,b,y\r\n1,2,3\r\n\x1a")
    gresp(f"run r.csv {HELD} --budget 2 -- echo 4")
    assert Path("r.csv").read_bytes() == b"a,b,y\r\n1,2,3\r\n0.5,3,4\r\n\x1a"


@pytest.mark.parametrize("other", ["beta", "1.9"])
@pytest.mark.parametrize("dialect", ["", "--decimal-comma"])
def test_a_level_keeps_its_spelling_in_the_file_and_for_the_command(gresp, other, dialect):
    gresp(f"design r.csv --kind factorial --factor 'v=1.10|{other}' --maximize y {dialect}")
    done = gresp("run r.csv --budget 2 --pending -- sh -c 'echo $0 >>seen; echo 1' {v}")
    assert sorted(Path("seen").read_text().split()) == ["1.10", other]
    assert re.search("1[.,]10[,;]1\n", Path("r.csv").read_text()) and "note" not in done.stderr


def test_a_level_that_a_spreadsheet_took_for_a_number_is_still_that_level(gresp):
    Path("r.csv").write_text("v;y\n1,1;5\nbeta;1\ngamma;2\n")
    found = gresp.json("optimize r.csv --factor 'v=1.10|beta|gamma' --maximize y")
    assert found["best_run"]["point"] == {"v": "1.10"}


def test_a_run_that_the_file_cannot_take_is_never_started(gresp):
    Path("r.csv").write_text("gas,y\nair,1\n")
    study = "--factor gas=\u03a9 --maximize y --encoding cp1252"
    assert "Use UTF-8" in gresp.error(f"run r.csv {study} --budget 2 -- touch started")
    assert not Path("started").exists()


def test_rows_go_above_a_footer(gresp):
    rows, footer = "a,b,y\n1,2,3\n2,3,5\n3,1,4\n", "\nExported by Lab 3\n"
    Path("r.csv").write_text(rows + footer)
    gresp(f"run r.csv {HELD} --budget 4 -- echo 4")
    assert Path("r.csv").read_text() == rows + "0.5,3,4\n" + footer


LEVELS = ["1.10", "2.625", "1,5", "007", "-3", "NA", "=1+2", "a b", 'say "x"', "a;b", "#5", "süß"]


def awkward_number(rng):
    size = rng.choice([1, 10, 1000, 1e6, 1e-7, 1e22]) * rng.choice([1, 1, -1])
    return float(f"{size * rng.random():.{rng.choice([1, 2, 4, 4, 4, 5, 17])}g}")


def someones_file(rng):
    """Columns a, b, kind and y, in any order and any dialect; some of them as no tool would."""
    separator = rng.choice([",", ";", "\t", "|", " "])
    usual, names = rng.choice(".,"), rng.sample(["a", "b", "kind", "y", "note"], 5)
    marks = {name: rng.choice([usual, usual, ".", ","]) for name in names}
    units = {name: rng.choice(["", "", "", "%", " kg"]) for name in names}

    def cell(name):
        if name in ("kind", "note"):
            return rng.choice(["plain", "plain", "1.10"] if name == "kind" else ["ok", "hot, wet"])
        number = rng.choice(["3", "12", "1.5", "2.25", "1.234", "0.125"])
        return number.replace(".", marks[name]) + units[name]

    rows = [names, *([cell(name) for name in names] for _ in range(rng.choice([0, 1, 2, 5])))]
    padding = separator * rng.choice([0, 0, 2]) * (separator != " ")
    lines = [
        separator.join(f'"{c}"' if separator in c else c for c in row) + padding for row in rows
    ]
    lines = rng.choice([[], [], ["# trial 7"], ["# decimal: comma"], ["# decimal: point"]]) + lines
    end = rng.choice(["\n", "\r\n", "\r"])
    text = end.join(lines) + rng.choice([end, end, "", end * 2, end + "\x1a", end + "# end"])
    encoding = rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"])
    return text.encode(encoding), encoding


def runs_of(study):
    problem = study.problem
    settings = problem.experiments.settings
    return [problem.point(run) | problem.results(row) for row, run in enumerate(settings)]


@pytest.mark.parametrize("seed", range(8))
def test_whatever_is_appended_reads_back_equal(tmp_path, seed):
    """Or it is refused, with the file as it was. That must be rare."""
    rng, accepted, refused = random.Random(seed), 0, 0
    for trial in range(25):
        data, encoding = someones_file(rng)
        (path := tmp_path / f"{trial}.csv").write_bytes(data)
        levels = ["plain", *LEVELS]
        factors = [("factor", text) for text in ("a=0:1", "b=0:1", f"kind={'|'.join(levels)}")]
        others = [("maximize", "y"), ("ignore", "note"), ("encoding", encoding)]
        try:
            study = opened(path, factors + others)
        except GmblError:
            continue
        accepted, expected = accepted + 1, runs_of(study)
        for _ in range(4):
            run = {"a": awkward_number(rng), "b": awkward_number(rng), "kind": rng.choice(levels)}
            run |= rng.choice([{}, {"y": "fail"}, *[{"y": awkward_number(rng)}] * 3])
            before = path.read_bytes()
            try:
                study.append([run])
            except GmblError:
                assert path.read_bytes() == before
                refused += 1
                break
            study, expected = opened(path), [*expected, run]
            assert runs_of(study) == expected, path.read_bytes()
        assert path.read_bytes().startswith(data.rstrip(b"\x1a\0"))
    assert accepted >= 15 and refused <= 1


def test_levels_stay_text_and_read_back(gresp):
    gresp("design r.csv --kind factorial --factor 'a==1+2|NA|007|x;y|#5|1.50' --maximize y")
    assert "'=1+2" in Path("r.csv").read_text()
    assert "note" not in gresp("run r.csv --budget 6 --pending -- sh -c 'echo 1' {a}").stderr
    assert Path("r.csv").read_text().count(",1\n") == 6 == Path("r.csv").read_text().count("\n") - 1
