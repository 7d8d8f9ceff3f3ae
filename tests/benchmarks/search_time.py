"""How long the default search takes, as a whole process, beside the peers' fits (group bench)."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.benchmarks.common import print_table, run_process, script, timed
from tests.benchmarks.peers import regressors

SHAPES = ((1_000, 8), (1_000, 100), (20_000, 8), (1_000_000, 8))
MOST_PEER_ROWS = 20_000
PEERS = ("forest", "CatBoost", "Gaussian process")
BANDWIDTH_SEARCH = """
import sys, numpy
from statsmodels.nonparametric.kernel_regression import KernelReg
table = numpy.loadtxt(sys.argv[1])
KernelReg(table[:, -1], table[:, :-1], "ccc", reg_type="ll", bw="cv_ls")
"""


def synthetic(folder, rows, inputs):
    """Up to eight inputs matter, alone and in pairs."""
    random = np.random.default_rng(0)
    x = random.random((rows, inputs))
    useful = x[:, :8]
    y = (np.sin(5 * useful) * np.roll(useful, 1, axis=1)).sum(axis=1) + random.normal(0, 0.1, rows)
    path = Path(folder) / "synthetic.mbl"
    np.savetxt(path, np.column_stack([x, y]), fmt="%.6f")
    return path, x, y


def main():
    search = [script("gmbl"), "search"]
    with tempfile.TemporaryDirectory() as folder:
        path, _, _ = synthetic(folder, 500, 3)
        ours = run_process([*search, path], repeats=5).seconds  # the first run may compile
        theirs = run_process([sys.executable, "-c", BANDWIDTH_SEARCH, path]).seconds
        print(
            f"500 x 3: {ours:.2f} s; statsmodels {theirs:.1f} s; {theirs / ours:.1f} times faster\n"
        )
        rows = []
        for size, inputs in SHAPES:
            path, x, y = synthetic(folder, size, inputs)
            seconds = run_process([*search, path]).seconds
            peers = regressors(size, inputs) if size <= MOST_PEER_ROWS and inputs <= 8 else {}
            ratios = [
                seconds / timed(lambda peer=peers[name], x=x, y=y: peer.fit(x, y))[0]
                if name in peers
                else "-"
                for name in PEERS
            ]
            rows.append((f"{size:,} x {inputs}", seconds, *ratios))
    print_table(("data", "seconds", *(f"over {name}" for name in PEERS)), rows)
