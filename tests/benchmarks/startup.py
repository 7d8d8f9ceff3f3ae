"""Start-up: whole processes, against Python importing the one library that each needs."""

import sys

from tests.benchmarks.common import Comparison, print_comparisons, run_process, script

ROUNDS = 15
PREDICT = ["predict", "datafiles/arm.mbl", "--gmstring", "L70:{9}", "--query", "0 0 0 0 0 0"]


def compare(work, words, module):
    # Taking turns gives both the same share of whatever else the machine is doing.
    commands = [script("gmbl"), *words], [sys.executable, "-c", f"import {module}"]
    rounds = [[run_process(command).seconds for command in commands] for _ in range(ROUNDS)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    return Comparison(
        work,
        f"{ours * 1000:.0f} ms",
        f"importing {module}, {theirs * 1000:.0f} ms",
        f"{ours / theirs:.2f} times as long",
        "within 2 times",
        ours <= 2 * theirs,
    )


def comparisons():
    return [
        compare("`gmbl help`", ["help"], "click"),
        compare("`predict`, one query, 500 rows", PREDICT, "numpy"),
    ]


def main():
    print_comparisons(comparisons())
