"""Modes F and M against the exact mode S: L60 on a million synthetic rows of two inputs.

Trees and node moments are built beforehand. Mode S answers a sample of the queries.
"""

import numpy as np

from tests.benchmarks.common import Comparison, print_comparisons, timed
from tests.engine.cases import memory_of, predict, wavy

ROWS, QUERIES, SAMPLE = 1_000_000, 50_000, 2048


def comparisons():
    x, y = wavy(ROWS, 2)
    memory, queries = memory_of(x, y), np.random.default_rng(1).random((QUERIES, 2))

    def per_query(mode, count):
        seconds, fits = timed(lambda: predict(memory, f"L60:{mode}N:99", queries[:count]), 3)
        return seconds / count, fits.mean[:SAMPLE]

    exact_seconds, exact = per_query("S", SAMPLE)
    lines = []
    for mode, speed, tolerance in [("F", 100, 0.01), ("M", 10, 0.001)]:
        seconds, answers = per_query(mode, QUERIES)
        ratio, error = exact_seconds / seconds, np.sqrt(np.mean((answers - exact) ** 2)) / y.std()
        lines.append(
            Comparison(
                f"a query, L60:{mode}N:99, 1M x 2",
                f"{seconds * 1e6:.2f} us",
                f"mode S, {exact_seconds * 1e6:.0f} us",
                f"{ratio:.0f} times faster, off by {error:.3%}",
                f"{speed} times faster, under {tolerance:.1%}",
                ratio >= speed and error < tolerance,
            )
        )
    return lines


def main():
    print_comparisons(comparisons())
