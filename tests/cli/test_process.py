"""What only a real process shows: imports, pipes, signals and terminals."""

import json
import os
import select
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest

pty = pytest.importorskip("pty")

PATIENCE = 120  # only ends a test that hangs; numba may have to compile first
NEAREST = "predict line.csv --gmstring A01:9- --quiet"


@contextmanager
def started(line, flags=(), env=(), **streams):
    env = os.environ | {"PYTHONUNBUFFERED": ""} | dict(env)  # flushing is gmbl's own job
    streams = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE} | streams
    command = [sys.executable, *flags, "-m", "gmbl", *line.split()]
    # A test run in the background would pass on that it ignores Ctrl-C.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, bufsize=0, env=env, preexec_fn=heed, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(descriptor, wanted):
    seen = b""
    while wanted not in seen:
        assert select.select([descriptor], [], [], PATIENCE)[0], seen
        more = os.read(descriptor, 4096)
        assert more, seen
        seen += more
    return seen


def imported_by(line):
    with started(line, ["-X", "importtime"]) as process:
        log = process.communicate()[1].decode()
    assert process.returncode == 0, log
    return {entry.split("|")[-1].strip().split(".")[0] for entry in log.splitlines()}


@pytest.mark.parametrize("line", ["help", "help commands", "option list", "explain L40:{9}"])
def test_help_imports_nothing_heavy(line):
    modules = imported_by(line)
    assert "click" in modules and not modules & {"numpy", "rich", "scipy", "numba"}


@pytest.mark.parametrize("job", ["predict --query 0,0,0,0,0,0", "loocv --last 20"])
def test_a_small_job_imports_only_numpy(gmbl, job):
    modules = imported_by(f"{job} arm.mbl --gmstring L70:{{9}}")
    assert "numpy" in modules and not modules & {"rich", "scipy", "numba"}


def test_a_co_process_answers_each_line_and_ends_at_ctrl_c(gmbl):
    with started(f"{NEAREST} --queries -") as process:
        process.stdin.write(b"3 1\n")
        assert read_until(process.stdout.fileno(), b"16\n") == b"a,b,y_pred\n3,1,16\n"
        for a in range(3):
            process.stdin.write(b"%d 0\n" % a)
            assert read_until(process.stdout.fileno(), b"\n") == b"%d,0,%d\n" % (a, 2 * a + 10)
        process.send_signal(signal.SIGINT)
        assert (process.wait(PATIENCE), process.stderr.read()) == (130, b"")


@pytest.mark.parametrize("line", [f"{NEAREST} --query 1,2", "help", "--version"])
def test_a_closed_pipe_is_quiet(gmbl, line):
    reader, writer = os.pipe()
    os.close(reader)
    with started(line, stdout=writer) as process:
        os.close(writer)
        assert (process.wait(PATIENCE), process.stderr.read()) == (141, b"")


def test_a_log_that_takes_the_output_is_not_replaced(gmbl):
    Path("log").write_text("earlier")
    line = "loocv line.csv --gmstring A01:99 --residuals log"
    with open("log", "a") as log, started(line, stdout=log) as process:
        assert process.wait(PATIENCE) == 1
    assert Path("log").read_text() == "earlier"


def test_piped_rows_are_utf8_in_any_locale(gmbl):
    Path("d.csv").write_text("温度,y\n1,2\n3,4\n", encoding="utf-8")
    env = {"PYTHONIOENCODING": "latin-1"}
    with started("predict d.csv --gmstring A01:9 --query 1", env=env) as process:
        assert process.communicate()[0].decode() == "温度,y_pred\n1,2\n"


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_stopped_search_reports_and_saves_its_best(gmbl, number, code):
    x = np.random.default_rng(0).random((3000, 8))
    np.savetxt("d.txt", np.column_stack([x, np.sin(6 * x[:, 0]) + x[:, 1]]))
    screen, terminal = pty.openpty()
    env = {"TERM": "xterm"}
    with started("search d.txt --save m.json --json", stderr=terminal, env=env) as process:
        read_until(screen, b"%")  # a progress bar: the search is under way
        process.send_signal(number)
        found = json.loads(process.communicate(timeout=PATIENCE)[0])
    os.close(screen)
    os.close(terminal)
    assert (process.returncode, found["interrupted"], found["saved"]) == (code, True, "m.json")
    assert len(gmbl.rows("predict d.txt --model m.json --query 0,0,0,0,0,0,0,0")) == 1
