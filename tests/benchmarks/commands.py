"""Every command of both tools and its Python call, on a small and a large synthetic table.

Figures are CPU seconds on one thread: of the whole process, and of the call in a warm one.
Arguments: words that the commands must have, such as gresp or --why (default: all commands).
"""

import os
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import gmbl
import gresp
from gmbl import Dataset, Model
from tests.benchmarks.common import print_table, script

SIZES = {"small": (300, 20), "large": (30_000, 300)}  # rows of gmbl's table, and gresp's runs
QUERY, FACTORS = [0.5] * 6 + ["b"], dict.fromkeys("abcd", (0, 1))
DECLARED = " ".join(f"--factor {name}=0:1" for name in FACTORS) + " --maximize y"
LAB = ["awk", "BEGIN { print {a} + {b} }"]


def model():
    return Model.load("m.gmbl")


def study(path="runs.csv"):
    return gresp.Study(path, factors=FACTORS, maximize="y")


CALLS = {
    "gmbl describe d.csv": lambda: gmbl.describe("d.csv"),
    "gmbl search d.csv": lambda: Model.search(Dataset.load("d.csv")),
    "gmbl predict m.gmbl --query '.5 .5 .5 .5 .5 .5 b'": lambda: model().predict(QUERY),
    "gmbl predict m.gmbl --queries 2000.csv": lambda: model().predict(Path("2000.csv")),
    "gmbl predict m.gmbl --queries 2000.csv --interval": lambda: model().predict(
        Path("2000.csv"), interval=True
    ),
    "gmbl predict m.gmbl --queries 100.csv --gradient": lambda: model().predict(
        Path("100.csv"), gradient=True
    ),
    "gmbl predict m.gmbl --queries 100.csv --why": lambda: model().predict(
        Path("100.csv"), why=True
    ),
    "gmbl neighbors m.gmbl --queries 2000.csv": lambda: model().neighbors(Path("2000.csv")),
    "gmbl loocv m.gmbl": lambda: model().loocv(),
    "gmbl test m.gmbl 2000.csv": lambda: model().test("2000.csv"),
    "gmbl explain m.gmbl": lambda: model().explain(),
    "gmbl graph m.gmbl": lambda: str(model().graph()),
    "gmbl report m.gmbl --out m.html": lambda: model().page().save("m.html"),
    "gmbl add m.gmbl 100.csv": lambda: Model.add_to("m.gmbl", "100.csv"),
    "gmbl remove m.gmbl --line 9": lambda: Model.remove_from("m.gmbl", 9),
    "gmbl window m.gmbl 200": lambda: Model.set_window("m.gmbl", 200),
    "gresp optimize m.gmbl --maximize y": lambda: gresp.optimize_model("m.gmbl", maximize="y"),
    "gresp regions d.csv --target y": lambda: gresp.find_regions("d.csv", "y"),
    f"gresp design new.csv --runs {{runs}} {DECLARED}": lambda: study("new.csv").design(
        runs=len(study().runs)
    ),
    f"gresp suggest runs.csv --count 4 {DECLARED}": lambda: study().ask(4, append=False),
    f"gresp optimize runs.csv {DECLARED}": lambda: study().best(),
    f"gresp predict runs.csv --query '.5 .5 .5 .5' {DECLARED}": lambda: study().predict(
        dict.fromkeys(FACTORS, 0.5)
    ),
    f"gresp analyze runs.csv {DECLARED}": lambda: study().analyze(),
    f"gresp graph runs.csv {DECLARED}": lambda: str(study().graph()),
    f"gresp report runs.csv --out runs.html {DECLARED}": lambda: study().report("runs.html"),
    f"gresp run runs.csv --budget {{budget}} {DECLARED} -- {shlex.join(LAB)}": lambda: study().run(
        LAB, len(study().runs) + 3
    ),
}


def write_table(path, rows, inputs, seed, kinds=()):
    """Friedman's function of the first five inputs, plus an effect of the kind."""
    random = np.random.default_rng(seed)
    x = np.full((rows, 6), 0.5)
    x[:, :inputs] = random.random((rows, inputs)).round(4)
    kind = random.integers(max(len(kinds), 1), size=rows)
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:5] @ [10, 5]
    columns = dict(zip("abcdef"[:inputs], x.T, strict=False))
    columns |= {"kind": np.array(kinds)[kind]} if kinds else {}
    columns["y"] = (y + 2 * kind + random.normal(0, 1, rows)).round(3)
    lines = [columns, *zip(*columns.values(), strict=True)]
    Path(path).write_text("".join(",".join(map(str, line)) + "\n" for line in lines))


def prepare(rows, runs):
    for seed, (path, size) in enumerate({"d.csv": rows, "2000.csv": 2000, "100.csv": 100}.items()):
        write_table(path, size, 6, seed, ("a", "b", "c"))
    write_table("runs.csv", runs, 4, 3)
    Model.search(Dataset.load("d.csv"), save="m.gmbl")


def in_shell(line):
    tool, *words = shlex.split(line)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    one_core = lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # noqa: E731
    subprocess.run([script(tool), *words], check=True, capture_output=True, preexec_fn=one_core)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def in_python(call):
    began = time.process_time()
    call()
    return time.process_time() - began


def best_of_two(measure, work, folder):
    """Each time in a new copy of the files. Once is enough for long work."""
    seconds = []
    while len(seconds) < 2 and sum(seconds) < 10:
        with tempfile.TemporaryDirectory() as copy, chdir(shutil.copytree(folder, f"{copy}/work")):
            seconds.append(measure(work))
    return min(seconds)


def main():
    chosen = [line for line in CALLS if set(sys.argv[1:]) <= set(line.split())]
    table = {line: [line.replace(f" {DECLARED}", "").partition(" -- ")[0]] for line in chosen}
    for rows, runs in SIZES.values():
        with tempfile.TemporaryDirectory() as folder, gmbl.options(threads=1), threadpool_limits(1):
            with chdir(folder):
                prepare(rows, runs)
            for line in chosen:
                typed = line.replace("{runs}", str(runs)).replace("{budget}", str(runs + 3))
                table[line].append(best_of_two(in_shell, typed, folder))
                table[line].append(best_of_two(in_python, CALLS[line], folder))
    header = [f"{size}: {way}" for size in SIZES for way in ("shell", "Python")]
    print_table(["command", *header], table.values())
