"""Time and memory of gresp on large synthetic studies, beside a tenth of the size, under a cap."""

import resource
import tempfile
from pathlib import Path

import numpy as np

from tests.benchmarks.common import print_table, run_process, script
from tests.benchmarks.objectives import hartmann6

CAP_MB = 1000  # of address space, which each process inherits
NAMES = "abcdef"
STUDY = [*(f"--factor={name}=0:1" for name in NAMES), "--minimize=y"]


def runs_file(folder, count, pending=0):
    rng = np.random.default_rng(0)
    rows = [[*x, hartmann6(x) + 0.05 * rng.normal()] for x in rng.random((count + pending, 6))]
    for row in rows[count:]:
        row[-1] = np.nan
    path = Path(folder, "runs.csv")
    np.savetxt(path, rows, "%.5f", ",", header="a,b,c,d,e,f,y", comments="")
    return path


def constraints(count):
    """Planes that touch a ball in the middle of the box, so that each of them counts."""
    normals = np.random.default_rng(0).standard_normal((count, len(NAMES))).round(3)
    limits = normals.sum(axis=1) / 2 + 0.3 * np.linalg.norm(normals, axis=1)
    sums = (" + ".join(map("{}*{}".format, normal, NAMES)) for normal in normals)
    return [f"--subject-to={sum} <= {limit:.3f}" for sum, limit in zip(sums, limits, strict=True)]


JOBS = {  # by name: the size, and the command for a folder and a size
    "suggest, runs": (50_000, lambda at, n: ["suggest", runs_file(at, n)]),
    "comax, runs": (
        50_000,
        lambda at, n: ["suggest", runs_file(at, n), "--strategy=comax", "--disaster=0"],
    ),
    "optimize, runs": (50_000, lambda at, n: ["optimize", runs_file(at, n)]),
    "suggest, pending runs": (50_000, lambda at, n: ["suggest", runs_file(at, 100, pending=n)]),
    "suggest, constraints": (500, lambda at, n: ["suggest", runs_file(at, 100), *constraints(n)]),
    "design, runs": (10_000, lambda at, n: ["design", Path(at, "new.csv"), f"--runs={n}"]),
}


def measure(command, size):
    with tempfile.TemporaryDirectory() as folder:
        words = [script("gresp"), *command(folder, size), *STUDY, "--threads=1"]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        peak = run_process(words[: -1 if words[1] == "design" else None]).peak_mb
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak


def main():
    resource.setrlimit(resource.RLIMIT_AS, (CAP_MB * 10**6, resource.RLIM_INFINITY))
    rows = []
    for name, (size, command) in JOBS.items():
        (tenth, _), (seconds, peak) = measure(command, size // 10), measure(command, size)
        rows.append([name, f"{size:,}", seconds, seconds / tenth, peak])
    print_table(["job", "size", "CPU s", "over a tenth of the size", "peak MB"], rows)
