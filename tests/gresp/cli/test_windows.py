"""Windows, by simulating what it is documented to do."""

import builtins
import errno
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import click
import pytest

from gresp.cli import tool

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the commands are shell scripts")

ONE = "r.csv --factor a=0:1 --maximize y"


@pytest.fixture
def excel(monkeypatch):
    """Has r.csv open for so many more attempts: others may read it, but not write or replace it."""
    state, real_open, real_replace = SimpleNamespace(attempts=0), open, os.replace

    def deny(path):
        if str(path).endswith("r.csv") and state.attempts:
            state.attempts -= 1
            raise PermissionError(errno.EACCES, "Permission denied", path)

    def sharing_open(path, mode="r", *more, **options):
        if set(mode) & set("wa+"):
            deny(path)
        return real_open(path, mode, *more, **options)

    monkeypatch.setattr(builtins, "open", sharing_open)
    monkeypatch.setattr(os, "replace", lambda old, new: deny(new) or real_replace(old, new))
    return state


def test_proposals_for_a_file_that_is_open_are_printed_and_can_be_added_later(gresp, excel):
    Path("r.csv").write_text("a,y\n")
    excel.attempts = 1
    refused = gresp(f"suggest {ONE} --count 3 --append", exits=1)
    assert "open in Excel" in refused.stderr and Path("r.csv").read_text() == "a,y\n"
    gresp(f"suggest {ONE} --count 3 --append")
    assert Path("r.csv").read_text() == refused.stdout != "a,y\n"


@pytest.mark.parametrize("pending", ["", "--pending"])
def test_a_result_waits_until_the_file_is_closed(gresp, excel, pending):
    Path("r.csv").write_text("a,y\n0.5,\n")
    excel.attempts = 5
    assert "open in Excel" in gresp(f"run {ONE} --budget 1 {pending} -- echo 4").stderr
    assert Path("r.csv").read_text().endswith(",4\n")


def test_wildcards_reach_the_command_as_typed(gresp, monkeypatch):
    Path("x.dat").touch()
    command = ["sh", "-c", 'echo "$0" >seen; echo 1', "*.dat"]
    monkeypatch.setattr(sys, "argv", ["gresp", "run", *ONE.split(), "--budget=1", "--", *command])
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    with pytest.raises(SystemExit, match="0"):
        tool.main()
    assert Path("seen").read_text() == "*.dat\n"


@pytest.fixture
def batch_file(gresp, monkeypatch):
    """`which` tries the endings of PATHEXT. Starting a process does not."""
    Path("sim.bat").write_text("#!/bin/sh\necho 6\n")
    Path("sim.bat").chmod(0o755)
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: which(name) or which(f"./{name}.bat"))


def test_a_batch_file_is_found_without_its_ending(gresp, batch_file):
    gresp(f"run {ONE} --budget 1 -- sim {{a}}")
    assert Path("r.csv").read_text().endswith(",6\n")


def test_no_level_becomes_shell_syntax_in_a_batch_file(gresp, batch_file):
    error = gresp.error("run r.csv --factor 'a=oil|oil&water' --maximize y --budget 1 -- sim {a}")
    assert "'oil&water' for shell syntax" in error and os.listdir() == ["sim.bat"]
