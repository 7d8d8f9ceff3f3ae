"""Exact leave-one-out with L70:9999 on 40,000 x 4 synthetic rows, against statsmodels and locfit.

The peers would take minutes, so they answer a sample of the queries, and their time is scaled up.
Their answers must equal ours.
"""

import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np

from tests.benchmarks.common import Comparison, print_comparisons, run_process, script, timed
from tests.engine.cases import leave_out, memory_of, predict, wavy

ROWS, SAMPLE, GMSTRING = 40_000, 500, "L70:9999"
BANDWIDTH = 0.25 / np.sqrt(2)
LOCFIT = """
suppressMessages(library(locfit))
rows <- as.matrix(read.csv("{path}"))
at <- c(t(rows[1:{sample}, 1:4]))
fit <- function() locfit.raw(
    rows[, 1:4], rows[, 5], alpha = c(0, {width}), deg = 1, kern = "gauss", ev = at, maxk = 1000)
cat(min(replicate(2, system.time(fit())[["elapsed"]])), format(predict(fit()), digits = 17))
"""


def time_statsmodels(x, y):
    from statsmodels.nonparametric.kernel_regression import KernelReg

    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        peer = KernelReg(y, x, "cccc", "ll", bw=[BANDWIDTH] * 4)
    return timed(lambda: peer.fit(x[:SAMPLE])[0], repeats=2)


def time_locfit(path):
    """None if R or locfit is not installed."""
    if not shutil.which("Rscript"):
        return None
    program = LOCFIT.format(path=path, sample=SAMPLE, width=2.5 * BANDWIDTH)
    done = subprocess.run(["Rscript", "-"], input=program, capture_output=True, text=True)
    if "there is no package" in done.stderr:
        return None
    assert done.returncode == 0, done.stderr
    seconds, *answers = map(float, done.stdout.split())
    return seconds, np.array(answers)


def comparisons():
    x, y = wavy(ROWS, 4)
    x = (x - x.min(axis=0)) / np.ptp(x, axis=0)
    expected = predict(memory_of(x, y), GMSTRING, x[:SAMPLE]).mean[:, 0]
    ours, _ = timed(lambda: leave_out(memory_of(x, y), GMSTRING), repeats=3)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        np.savetxt(path, np.column_stack([x, y]), delimiter=",", header="a,b,c,d,y", comments="")
        peers = {"statsmodels": time_statsmodels(x, y), "R locfit": time_locfit(path)}
        process = run_process([script("gmbl"), "loocv", path, "--gmstring", GMSTRING], repeats=3)

    def compare(work, seconds, name, target):
        if peers[name] is None:
            return Comparison(work, f"{seconds:.2f} s", name, "not installed", "", None)
        np.testing.assert_allclose(peers[name][1], expected, atol=1e-6)
        theirs = peers[name][0] * ROWS / SAMPLE
        ratio, against = theirs / seconds, f"{name}, {theirs:.0f} s"
        result, goal = f"{ratio:.0f} times faster", f"{target} times faster"
        return Comparison(work, f"{seconds:.2f} s", against, result, goal, ratio >= target)

    work = f"leave-one-out, {GMSTRING}, {ROWS:,} x 4"
    peak = f"{process.peak_mb:.0f} MB"
    return [
        compare(work, ours, "statsmodels", 100),
        compare(work, ours, "R locfit", 100),
        compare("the same as a whole process", process.seconds, "statsmodels", 50),
        Comparison("its peak memory", peak, "", "", "under 400 MB", process.peak_mb < 400),
    ]


def main():
    print_comparisons(comparisons())
