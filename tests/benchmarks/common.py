"""What the benchmarks share: timing, whole processes, the data folder and tables."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]

# A child's peak memory starts at its parent's, so a small process starts and measures it.
_LAUNCHER = """
import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - began, usage.ru_maxrss, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Comparison(NamedTuple):
    """A line of the speed table."""

    work: str
    ours: str  # "0.52 s"
    against: str  # "statsmodels, 61 s"
    result: str  # "117 times faster"
    target: str  # "100 times faster"
    met: bool | None  # None if it could not be measured here


class Process(NamedTuple):
    seconds: float
    peak_mb: float
    stdout: str


def data_folder():
    """The folder of public data sets, which the project does not ship."""
    if not (folder := os.environ.get("GMBL_REFERENCE_DATA")):
        sys.exit("Set GMBL_REFERENCE_DATA to the folder of reference data sets.")
    return Path(folder)


def timed(function, repeats=1):
    """The least wall-clock seconds of `function()` over the repeats, and its last result."""
    best = float("inf")
    for _ in range(repeats):
        began = time.perf_counter()
        result = function()
        best = min(best, time.perf_counter() - began)
    return best, result


def script(name):
    """The path of an installed command, such as gmbl."""
    return str(Path(sys.executable).with_name(name))


def run_process(command, repeats=1):
    """Time and peak memory of a whole process: the quickest of the repeats."""
    runs = []
    with tempfile.NamedTemporaryFile("r") as report:
        for _ in range(repeats):
            launch = [sys.executable, "-S", "-c", _LAUNCHER, report.name, *map(str, command)]
            done = subprocess.run(launch, capture_output=True, text=True, cwd=ROOT)
            if done.returncode:
                raise RuntimeError(f"{command} failed:\n{done.stderr}")
            seconds, peak = map(float, Path(report.name).read_text().split())
            peak_bytes = peak if sys.platform == "darwin" else peak * 1024
            runs.append(Process(seconds, peak_bytes / 1e6, done.stdout))
    return min(runs)


def print_table(header, rows):
    """A Markdown table, ready for the manual. Floats get three significant digits."""
    lines = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("| " + " | ".join(map(str.ljust, line, widths)) + " |", flush=True)


def print_comparisons(comparisons):
    verdicts = {True: "yes", False: "NO", None: "-"}
    print_table(Comparison._fields, [(*line[:-1], verdicts[line.met]) for line in comparisons])


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"
    return str(value)
