"""Reading a clean file of 1M x 10 into a data set, beside numpy.loadtxt."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from gmbl.data.dataset import Dataset
from tests.benchmarks.common import Comparison, print_comparisons, timed

ROWS, COLUMNS = 1_000_000, 10
TARGET = 1.5


def write(path, separator, above):
    """Six significant digits: longer numbers would hide our overhead behind the parsing."""
    rng = np.random.default_rng(0)
    line = separator.join(["%.6g"] * COLUMNS) + "\n"
    with open(path, "w") as file:
        file.write(above + separator.join(f"c{column}" for column in range(COLUMNS)) + "\n")
        for _ in range(ROWS // 10_000):
            file.write(line * 10_000 % tuple(rng.normal(size=10_000 * COLUMNS).tolist()))


def compare(path, separator, above):
    write(path, separator, above)
    peer = partial(np.loadtxt, path, delimiter=separator.strip() or None, skiprows=1)
    ours = theirs = float("inf")
    for _ in range(3):
        seconds, data = timed(partial(Dataset.load, path))
        ours = min(ours, seconds)
        seconds, expected = timed(peer)
        theirs = min(theirs, seconds)
    if not np.array_equal(np.hstack([data.x, data.y]), expected):
        raise AssertionError(f"{path.name} was misread")
    return Comparison(
        f"reading a clean {path.suffix} file of 1M x 10",
        f"{ours:.2f} s",
        f"numpy.loadtxt, {theirs:.2f} s",
        f"{ours / theirs:.2f} times the time",
        f"within {TARGET} times",
        ours <= TARGET * theirs,
    )


def comparisons():
    with tempfile.TemporaryDirectory() as folder:
        return [
            compare(Path(folder, "rows.csv"), ",", ""),
            compare(Path(folder, "rows.mbl"), " ", "# "),
        ]


def main():
    print_comparisons(comparisons())
