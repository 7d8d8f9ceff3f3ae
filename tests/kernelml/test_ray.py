"""Runs the manual's Ray example on a real local Ray instance."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[2] / "man" / "kernelml.md"
# Ray asks cloud metadata addresses when it starts, so it gets a network of only loopback.
ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "sh"]


@pytest.mark.skipif(not find_spec("ray"), reason="needs the ray dependency group")
def test_the_ray_example():
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("cannot make a network namespace")
    (example,) = re.findall(r"```py\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    local = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    done = subprocess.run(
        [*ISOLATED, sys.executable, "-c", example],
        env=os.environ | local,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert "realization 1: loss" in done.stdout
