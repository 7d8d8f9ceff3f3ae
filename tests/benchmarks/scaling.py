"""Leave-one-out on one and on ten million synthetic rows of three inputs: time and peak memory.

Each size runs in a process of its own, which holds the data once, as the command does. The time
is from the data set to the scores, with building the tree included.
"""

import sys

from tests.benchmarks.common import Comparison, print_comparisons, run_process, timed
from tests.engine.cases import wavy

SMALL, LARGE = 1_000_000, 10_000_000


def seconds_to_score(gmstring, rows):
    from gmbl import Dataset, Model

    x, y = wavy(40_000, 3)
    for power in (1, 20):  # loads the kernels; crowded rows bring in those for node moments
        Model(Dataset(x**power, y), gmstring).loocv()
    dataset = Dataset(*wavy(rows, 3))
    return timed(lambda: Model(dataset, gmstring).loocv())[0]


def comparisons():
    lines = []
    for gmstring in ("A05:999", "L50:FN:999"):
        command = [sys.executable, "-m", __name__, gmstring]
        small, large = (run_process([*command, rows]) for rows in (SMALL, LARGE))
        before, after = float(small.stdout), float(large.stdout)
        allowed_mb = 5 * LARGE * 4 * 8 / 1e6 + 300
        lines += [
            Comparison(
                f"leave-one-out, {gmstring}, 10M x 3",
                f"{after:.1f} s",
                f"1M rows, {before:.2f} s",
                f"{after / before:.1f} times the time",
                "at most 15 times",
                after <= 15 * before,
            ),
            Comparison(
                "its peak memory",
                f"{large.peak_mb:,.0f} MB",
                f"1M rows, {small.peak_mb:,.0f} MB",
                "",
                f"within {allowed_mb:,.0f} MB",
                large.peak_mb <= allowed_mb,
            ),
        ]
    return lines


def main():
    print_comparisons(comparisons())


if __name__ == "__main__":
    print(seconds_to_score(sys.argv[1], int(sys.argv[2])))
