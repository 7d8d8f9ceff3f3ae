"""The habits of both tools, on a command made for the purpose."""

import json
from pathlib import Path

import click
import numpy as np
import pytest
from click.testing import CliRunner

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import InputFile, Number, OutputFile, seed_option
from gmbl.cli.shell.tool import Tool
from gmbl.errors import GmblError

FAULTS = {
    "input": GmblError("bad \x1b[2J cell"),
    "file": FileNotFoundError(2, "No such file or directory", "a.csv"),
    "memory": MemoryError(),
    "interrupt": KeyboardInterrupt(),
    "pipe": BrokenPipeError(32, "Broken pipe"),
}


@command
@click.argument("words", nargs=-1)
@click.option("--name", multiple=True)
@click.option("--size", type=Number(max=9))
@click.option("--flag", is_flag=True)
@click.option("--source", type=InputFile())
@click.option("--earlier", type=InputFile())
@click.option("--save", type=OutputFile(updates="earlier"))
@click.option("--fault")
@seed_option
def show(fault, **values):
    """Print what was parsed."""
    if fault:
        raise FAULTS[fault]
    output.info("how it was read")
    output.notices(["mind this", "mind this"])
    output.print_json(values | {"odd": [np.float64("nan"), np.array([1, np.inf]), np.True_]})


class Demo(Tool):
    def get_command(self, ctx, name):
        return show if name == "show" else super().get_command(ctx, name)


def run(*words):
    return CliRunner().invoke(Demo("gmbl", ["show"], "A tool."), words, catch_exceptions=False)


def parsed(*words):
    return json.loads(run("show", *words).stdout)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_one_dash_is_as_good_as_two():
    got = parsed("-seed", "3", "-flag", "-size=-2.5", "a")
    assert got == parsed("--seed", "3", "--flag", "--size", "-2.5", "a")
    assert (got["seed"], got["flag"], got["size"], got["words"]) == (3, True, -2.5, ["a"])


def test_values_and_words_after_two_dashes_are_untouched():
    got = parsed("-name", "-seed", "-name", "help", "-name", "", "-", "--", "-flag", "--argfile")
    assert got["name"] == ["-seed", "help", ""]
    assert got["words"] == ["-", "-flag", "--argfile"]


@pytest.mark.parametrize("typo", ["-sed", "--see", "-s", "-hello", "-flags", "-3", "---seed"])
def test_a_typo_is_never_taken_for_something_else(typo):
    result = run("show", typo, "3")
    assert (result.exit_code, result.stdout) == (2, "")
    assert typo in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    "words",
    ["--size nan", "--size 1,5", "--size 10", "--seed -1", "--seed", "--save --flag", "--save -"],
)
def test_bad_values_are_usage_errors(words):
    result = run("show", *words.split())
    assert result.exit_code == 2 and words.split()[0] in result.stderr


def test_the_command_line_overrules_an_argfile():
    Path("inner").write_text("--flag")
    Path("args").write_text("\ufeff# why\r\n-seed 4 --size 1 # how\r\n--name 'a b' -argfile inner")
    got = parsed("--seed", "5", "--argfile", "args", "--name", "c")
    assert (got["seed"], got["size"], got["name"], got["flag"]) == (5, 1, ["a b", "c"], True)


@pytest.mark.parametrize(
    ("content", "code", "message"),
    [
        (b"--sed 1", 2, "args: No such option"),
        (b"--flag\n--name 'a", 1, "args, line 2"),
        (b"--argfile ./args", 1, "includes itself"),
        (b"--name \xff", 1, "UTF-8"),
        (b"--save args", 1, "also an input"),
    ],
)
def test_bad_argfiles_are_named(content, code, message):
    Path("args").write_bytes(content)
    result = run("show", "--argfile", "args")
    assert result.exit_code == code and message in result.stderr


@pytest.mark.parametrize(
    ("fault", "code", "message"),
    [
        ("input", 1, "gmbl: error: bad \\x1b[2J cell\n"),
        ("file", 1, "gmbl: error: a.csv: No such file or directory.\n"),
        ("memory", 1, "gmbl: error: Out of memory. Use fewer rows, inputs or threads.\n"),
        ("interrupt", 130, ""),
        ("pipe", 141, ""),
    ],
)
def test_faults_become_exit_codes(fault, code, message):
    result = run("show", "--fault", fault)
    assert (result.exit_code, result.stderr) == (code, message)


def test_outputs_are_checked_before_any_work():
    Path("a").write_text("1")
    Path("link").symlink_to("a")
    assert "also an input" in run("show", "--source", "a", "--save", "link").stderr
    assert "no folder" in run("show", "--save", "absent/a").stderr
    assert "is a folder" in run("show", "--save", ".").stderr
    assert run("show", "--earlier", "a", "--save", "a").exit_code == 0
    assert run("show", "--earlier", "-", "--source", "-").exit_code == 2


def test_quiet_drops_remarks_but_not_notices():
    assert run("show").stderr == "how it was read\nnote: mind this\n"
    assert run("show", "--quiet").stderr == "note: mind this\n"


def test_json_has_no_nan():
    assert parsed()["odd"] == [None, [1.0, None], True]


def test_every_way_to_ask_for_help():
    usage = run("show", "--help").stdout
    assert "Print what was parsed" in usage and "--seed" in usage
    for words in (["show", "help"], ["help", "show"], ["show", "a", "-h"], ["show", "-help"]):
        assert run(*words).stdout == usage
    for words in ([], ["help"], ["-h"], ["--help"]):
        assert "A tool." in run(*words).stdout
    assert run("-version").stdout == run("--version").stdout != ""
    assert "--size" in run("option", "list").stdout
    assert run("option", "--seed").stdout == run("option", "seed").stdout
    assert "For show." in run("option", "seed").stdout


@pytest.mark.parametrize("words", [["shw"], ["help", "shw"], ["option", "sed"]])
def test_an_unknown_name_gets_a_suggestion(words):
    result = run(*words)
    assert result.exit_code == 2 and "Did you mean" in result.stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("sh", "show"), ("show a --si", "--size"), ("help sho", "show"), ("option fl", "flag")],
)
def test_completion(typed, offered, monkeypatch):
    assert "_GMBL_COMPLETE" in run("completion", "zsh").stdout
    monkeypatch.setenv("_GMBL_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"gmbl {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert run().stdout == f"plain,{offered}\n"
