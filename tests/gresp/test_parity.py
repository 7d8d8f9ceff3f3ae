"""Each command and its Python call give the same result and the same notices."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from gmbl import GmblError
from gmbl.cli.shell import output
from gmbl.serial import to_json
from gresp import SearchSettings, Study, find_regions
from gresp.cli import COMMANDS
from gresp.spec import BlockBy, Maximize, Vary
from gresp.surfaces.fitted import Surfaces

AWK = ["awk", "BEGIN { print 90 - ({temp} - 170)^2 / 50, {time} / 20 + {catalyst} / 10 }"]
CALLS = {
    "design new.csv --factor a=0:1 --factor b=0:1 --block day --maximize y --kind ccd --blocks 2": (
        lambda: Study(
            "new.csv", Vary("a", 0, 1), Vary("b", 0, 1), BlockBy("day"), Maximize("y")
        ).design("ccd", blocks=2)
    ),
    "design r.csv --augment 2 --seed 3": lambda: Study("r.csv", seed=3).design(augment=2),
    "suggest r.csv --count 2 --append --cycles 2": (
        lambda: Study("r.csv", search=SearchSettings(cycles=2)).ask(2)
    ),
    "suggest mixture.csv --strategy pmax": (
        lambda: Study("mixture.csv").ask(append=False, strategy="pmax")
    ),
    "optimize r.csv": lambda: Study("r.csv").best(),
    "optimize r.csv --ranges": lambda: Study("r.csv").ranges(),
    "optimize plating.csv": lambda: Study("plating.csv").best(),
    "optimize mixture.csv --pareto": lambda: Study("mixture.csv").front(),
    "predict r.csv --query 'temp=160 time=40 catalyst=9 yield=3'": (
        lambda: Study("r.csv").predict({"temp": 160, "time": 40, "catalyst": 9, "yield": 3})
    ),
    "analyze r.csv --minimize impurity": lambda: Study("r.csv", minimize="impurity").analyze(),
    f"run r.csv --budget 16 -- awk '{AWK[1]}'": lambda: Study("r.csv").run(AWK, 16),
    "graph r.csv --axis temp": lambda: Study("r.csv").graph(["temp"]),
    "graph r.csv --effects": lambda: Study("r.csv").graph(effects=True),
    "report r.csv --out r.html": lambda: Study("r.csv").report("r.html"),
    "regions r.csv --target yield --low": lambda: find_regions("r.csv", "yield", low=True),
}


@pytest.fixture
def afresh(gresp, tmp_path, monkeypatch):
    """Moves to a new copy of some studies. One result in r.csv has a slipped decimal point."""

    def move():
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("released"), folder))
        Path("r.csv").write_text(Path("reactor.csv").read_text().replace(",80.1,", ",8.01,"))
        shutil.copy("reactor.csv.study", "r.csv.study")

    move()
    return move


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_every_command_is_tried():
    assert {line.split()[0] for line in CALLS} == set(COMMANDS)


@pytest.mark.parametrize("line", CALLS, ids=lambda line: line[:32])
def test_a_command_is_its_python_call(gresp, afresh, monkeypatch, line):
    result, written, (command, rest) = CALLS[line](), files(), line.split(maxsplit=1)
    afresh()
    monkeypatch.setattr(output, "on_terminal", lambda: True)
    monkeypatch.setenv("COLUMNS", "100")
    done = gresp(line)
    notes = [text[6:] for text in done.stderr.splitlines() if text.startswith("note: ")]
    assert sorted(notes) == sorted(result.notices) and files() == written
    assert all(remark in done.stderr for remark in getattr(result, "remarks", ()))
    if command == "graph":
        assert done.stdout == f"{result}\n"
    elif command != "report":
        assert done.stdout.endswith("\n".join(result.text_lines(100)) + "\n")
    if command not in ("graph", "report", "predict"):
        afresh()
        assert json.loads(gresp(f"{command} --json {rest}").stdout) == to_json(result)
    if command not in ("graph", "report"):
        assert "<table" in result._repr_html_()


def test_every_answer_names_the_suspect_run_also_in_a_notebook(afresh):
    study = Study("r.csv")
    (suspect,) = study.suspects()
    assert (suspect.line, suspect.recorded, suspect.has_weight) == (16, 8.01, False)
    for answer in (
        study.best(),
        study.analyze(),
        study.ask(append=False),
        study.predict(study.runs[0]),
    ):
        assert suspect.remark in answer.notices and "Suspect run on line 16" in answer._repr_html_()


def test_a_report_fits_the_surfaces_once(afresh, monkeypatch):
    fits, fit = [], Surfaces.__init__
    monkeypatch.setattr(Surfaces, "__init__", lambda *given: fits.append(fit(*given)))
    study = Study("mixture.csv")
    assert study.best().sections()[0].title == study.report().body[0].title
    assert len(fits) == 1


def test_a_function_plays_the_lab_for_a_study_in_memory():
    study = Study(Vary("x", 0, 1), maximize="y", responses="z")
    study.design(runs=4)

    def lab(run):
        return "fail" if run["x"] > 0.9 else {"z": 1, "y": -((run["x"] - 0.3) ** 2)}

    done = study.run(lab, 9, pending=True)
    assert done.runs == study.runs and (done.finished, done.failed) == (9, 1)
    assert done.best.point["x"] == pytest.approx(0.3, abs=0.05)
    assert any("it returned 'fail'" in text for text in done.notices)
    with pytest.raises(ZeroDivisionError):
        study.run(lambda run: 1 / 0, 10)
    assert len(study.runs) == 9


def test_a_function_that_changes_the_folder_starts_no_second_file(gresp, monkeypatch):
    Path("work").mkdir()
    home = Path.cwd()
    study = Study("r.csv", factors={"x": (0, 1)}, maximize="y")
    study.run(lambda run: monkeypatch.chdir(home / "work") or run["x"], 3)
    assert len(list(csv.reader((home / "r.csv").read_text().splitlines()))) == 4
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda study: study.design("cdd"), "no design of the kind cdd"),
        (lambda study: study.design(runs=2.5), "whole number"),
        (lambda study: study.design(), "never overwrites"),
        (lambda study: study.run("./sim {temp}", 20), "list of words"),
        (lambda study: study.run(sum, 20, timeout=5), "for a command"),
        (lambda study: study.graph("heat"), "no numeric factor"),
        (lambda study: study.report("r.csv"), "end the name"),
    ],
)
def test_a_bad_call_is_refused_and_changes_no_file(afresh, call, message):
    before = files()
    with pytest.raises(GmblError, match=message):
        call(Study("r.csv"))
    assert files() == before
