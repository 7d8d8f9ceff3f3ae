"""Suggestions, optima, predictions, designs and analyses stay as they were recorded.

The studies are synthetic. Which of two near-equal settings wins a search hangs on the processor's
rounding. So what is recorded is not a chosen setting but how good it is: the score that its search
reached, or what a design can tell.

A change that means to move these records them anew: python -m tests.gresp.test_recorded
"""

import contextlib
import json
import shlex
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from click.testing import CliRunner

from gresp.cli import tool
from gresp.optimization.candidates import Candidates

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
    "predictions": [
        "predict reactor.csv --query '168 51 2.4'",
        "predict mixture.csv --query '40 25 35'",
        "predict plating.csv --query 'Stromstärke=0.1 bath=sour coats=4'",
        "predict loop.csv --query '0.8 1'",
        "predict reactor.csv --surface local --query '168 50 2.4'",
        "predict reactor.csv --gmstring Q80:999 --query '170 51 1.5'",
        f"predict {RIDGES} --query '0.45 1'",
    ],
    "designs": [
        *(f"design new.csv {THREE} --kind {kind}" for kind in ("factorial", "ccd", "box-behnken")),
        f"design new.csv {THREE} --factor 'gas=Ar|He' --subject-to '40*a + c <= 60'",
        f"design new.csv {SEVEN} --kind factorial --runs 18",
    ],
    "analyses": [f"analyze {name}.csv" for name in ("reactor", "mixture", "plating", "loop")],
}


def answer(command):
    """What the command finds in a fresh copy of the studies, less the settings that it chose."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), searches() as scores:
        shutil.copytree(HERE / "released", ".", dirs_exist_ok=True)
        next(Path().glob(".killed.*")).unlink()  # It would add a run.
        if "ridges" in command:
            write_ridges()
        form = ["--bare", "--interval"] if command.startswith("predict") else ["--json"]
        done = CliRunner().invoke(tool, shlex.split(command) + form, catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    if command.startswith("predict"):
        return list(map(float, done.stdout.replace(",", " ").split()))
    found = json.loads(done.stdout)
    if command.startswith("analyze"):
        del found["responses"]
    elif command.startswith("optimize"):
        found = {key: found[key] for key in ("block", "best_run", "supported", "surfaces", "goals")}
        found["scores"] = scores
    else:
        found["runs"] = len(found["runs"])
        found["scores"] = scores[:2]  # Later searches depend on the settings that these found.
        found.pop("search", None)
    return found


@contextlib.contextmanager
def searches():
    """The score of the setting that each search ends at."""
    scores, maximize = [], Candidates.maximize

    def noting(self, score, *arguments, **keywords):
        best = maximize(self, score, *arguments, **keywords)
        scores.append(float(score(best[None])[0]))
        return best

    with mock.patch.object(Candidates, "maximize", noting):
        yield scores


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
        # A search stops when it gains little, and so a little short of the top.
        tolerance = 0.02 if place.startswith(".scores") else 1e-3
        assert found == pytest.approx(recorded, rel=tolerance, abs=1e-8), place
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
