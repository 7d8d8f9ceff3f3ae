"""The whole table of speed and scale in man/performance.md. Run it on a quiet machine."""

import platform
import sys
from importlib.metadata import version

from gmbl.engine.runtime.workers import thread_count
from tests.benchmarks import kdtree, loocv, reading, startup
from tests.benchmarks.common import print_comparisons, timed


def main():
    lines = []
    for part in (loocv, kdtree, startup, reading):
        print(f"{part.__name__} ...", end=" ", file=sys.stderr, flush=True)
        seconds, comparisons = timed(part.comparisons)
        print(f"{seconds:.0f} s", file=sys.stderr)
        lines += comparisons
    tools = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "scipy"))
    python = f"Python {platform.python_version()}"
    print(
        f"{thread_count()} threads, {platform.system()} {platform.machine()}, {python}, {tools}\n"
    )
    print_comparisons(lines)
