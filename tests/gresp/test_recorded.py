"""Suggestions, optima, designs and analyses stay as they were recorded, on synthetic studies.

A change that means to move them records them anew: python -m tests.gresp.test_recorded
"""

import contextlib
import json
import shlex
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from gresp.cli import tool

HERE = Path(__file__).parent
THREE = "--factor a=0:1 --factor b=1:100 --log b --factor c=10:50:5 --maximize y"
SEVEN = " ".join(f"--factor {name}=0:1" for name in "abcdefg") + " --maximize y"
RIDGES = "ridges.csv --factor u=0:1 --factor v=0:1 --maximize height"
COMMANDS = {
    "suggestions": [
        "suggest reactor.csv --count 3",
        *(f"suggest reactor.csv --strategy {name}" for name in ("autorsm", "pmax", "iemax")),
        "suggest reactor.csv --strategy comax --disaster 85",
        "suggest reactor.csv --surface local",
        "suggest mixture.csv --strategy pmax",
        "suggest plating.csv --count 2",
        "suggest loop.csv --count 2 --seed 3",
        "suggest killed.csv --count 2",
        "suggest killed.csv --count 2 --strategy autorsm",
        f"suggest {RIDGES}",
    ],
    "optima": [
        *(f"optimize {name}.csv" for name in ("reactor", "mixture", "plating", "loop")),
        "optimize reactor.csv --surface local",
        "optimize reactor.csv --gmstring Q80:999 --factor catalyst=1.5",
        f"optimize {RIDGES}",
    ],
    "designs": [
        *(f"design new.csv {THREE} --kind {kind}" for kind in ("factorial", "ccd", "box-behnken")),
        f"design new.csv {THREE} --factor 'gas=Ar|He' --subject-to '40*a + c <= 60'",
        f"design new.csv {SEVEN} --kind factorial --runs 18",
    ],
    "analyses": [f"analyze {name}.csv" for name in ("reactor", "mixture", "plating", "loop")],
}


def answer(command):
    """What the command prints, in a fresh copy of the studies."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(HERE / "released", ".", dirs_exist_ok=True)
        if "ridges" in command:
            write_ridges()
        is_design = command.startswith("design")
        words = shlex.split(command) + ["--json"] * (not is_design)
        done = CliRunner().invoke(tool, words, catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    if is_design:
        return done.stdout.splitlines()
    found = json.loads(done.stdout)
    return {key: found[key] for key in found if key not in ("search", "responses")}


def write_ridges():
    """More rows than kriging keeps, and too fine for it, so that the local model has a share."""
    u, v = np.random.default_rng(0).random((2, 1500))
    height = np.sin(25 * u) * np.sin(25 * v) + np.sign(np.sin(9 * (u + v))) + u
    np.savetxt("ridges.csv", np.c_[u, v, height], "%.4f", ",", header="u,v,height", comments="")


def assert_same(found, recorded, place=""):
    """Numbers may differ as another processor's rounding makes them, and keys may be added."""
    if isinstance(recorded, dict):
        for key in recorded:
            assert_same(found[key], recorded[key], f"{place}.{key}")
    elif isinstance(recorded, list):
        assert len(found) == len(recorded), place
        for index, pair in enumerate(zip(found, recorded, strict=True)):
            assert_same(*pair, f"{place}[{index}]")
    elif isinstance(recorded, float):
        assert found == pytest.approx(recorded, rel=1e-3, abs=1e-8), place
    else:
        assert found == recorded, place


@pytest.mark.parametrize(("kind", "command"), [(k, c) for k in COMMANDS for c in COMMANDS[k]])
def test_the_answer_is_the_recorded_one(kind, command):
    recorded = json.loads((HERE / "recorded" / f"{kind}.json").read_text("utf-8"))
    assert_same(answer(command), recorded[command])


if __name__ == "__main__":
    for kind, commands in COMMANDS.items():
        lines = [f"{json.dumps(command)}: {json.dumps(answer(command))}" for command in commands]
        (HERE / "recorded" / f"{kind}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
