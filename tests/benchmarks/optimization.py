"""gresp's regret on noisy test functions, beside Optuna's TPE and a Gaussian process."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from gmbl.engine.runtime.workers import one_blas_thread
from tests.benchmarks import optimizers
from tests.benchmarks.common import print_table, run_process, script
from tests.benchmarks.objectives import FAILING, OTHERS, STANDARD, hartmann6

GROUPS = {"standard": STANDARD, "failing": FAILING, "others": OTHERS}
METHODS = {
    "auto": optimizers.gresp,
    "gp": optimizers.gaussian_process,
    "tpe": optimizers.tpe,
    **{name: partial(optimizers.gresp, strategy=name) for name in ("autorsm", "pmax", "iemax")},
    **{name: partial(optimizers.gresp, surface=name) for name in ("kriging", "local")},
}


def trial(method, problem, seed):
    """The true regret of the recommendation (infinite if it fails), and the share of failures."""
    noise, failures = np.random.default_rng([seed, 1]), []

    def measure(unit):
        failures.append(problem.fails(unit))
        return np.nan if failures[-1] else problem.function(unit) + problem.noise * noise.normal()

    point = METHODS[method](problem, measure, seed)
    return np.inf if problem.fails(point) else problem.regret(point), np.mean(failures)


def compare(problems, methods, seeds):
    rows, medians = [], {}
    for name, problem in problems.items():
        for method in methods:
            began = time.process_time()
            regrets, failed = np.array([trial(method, problem, seed) for seed in seeds]).T
            cost = 1000 * (time.process_time() - began) / len(seeds) / problem.runs
            medians.setdefault(method, []).append(np.median(regrets))
            tail = np.quantile(regrets, [0.9, 1], method="higher")
            rows.append([name, method, np.median(regrets), *tail, f"{failed.mean():.0%}", cost])
    print_table(["problem", "method", "median", "90%", "worst", "failed", "CPU ms a run"], rows)
    for peer in methods[1:]:
        ratios = np.divide(medians[methods[0]], medians[peer])
        each = ", ".join(f"{ratio:.2g}" for ratio in ratios)
        mean = np.exp(np.log(ratios).mean())
        print(f"{methods[0]} / {peer}, median regret: {each}; geometric mean {mean:.2g}")
    print(flush=True)


def compare_batches(seeds):
    """In batches of 5: the true regrets of the best run and of the recommendation."""

    def regrets(problem, strategy, seed):
        noise, runs = np.random.default_rng([seed, 1]), []

        def measure(unit):
            runs.append(problem.regret(unit))
            return problem.function(unit) + problem.noise * noise.normal()

        point = optimizers.gresp(problem, measure, seed, strategy, batch=5)
        return min(runs), problem.regret(point)

    rows = [
        [name, strategy, *np.median([regrets(problem, strategy, seed) for seed in seeds], axis=0)]
        for name, problem in STANDARD.items()
        for strategy in ("auto", "ei", "kg")
    ]
    print_table(["problem", "strategy", "best run", "recommendation"], rows)


def time_suggest():
    """The whole process of one suggestion from 100 runs of 6 factors."""
    rng = np.random.default_rng(0)
    rows = [[*x, hartmann6(x) + 0.05 * rng.normal()] for x in rng.random((100, 6))]
    factors = [word for name in "abcdef" for word in ("--factor", f"{name}=0:1")]
    with tempfile.TemporaryDirectory() as folder:
        runs = Path(folder, "runs.csv")
        np.savetxt(runs, rows, "%.5f", ",", header="a,b,c,d,e,f,y", comments="")
        ours = run_process([script("gresp"), "suggest", runs, *factors, "--minimize", "y"], 3)
    peer = run_process([script("python"), "-c", "import sklearn.gaussian_process"], 3)
    print(
        f"gresp suggest, 100 runs of 6 factors: {ours.seconds:.2f} s, "
        f"{ours.seconds / peer.seconds:.2f} times the import of scikit-learn's Gaussian process"
    )


def main():
    parts = [*GROUPS, "batches", "speed"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=32)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["auto", "gp", "tpe"])
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for part in options.parts:
        if part == "speed":
            time_suggest()
            continue
        with one_blas_thread():
            if part == "batches":
                compare_batches(seeds)
            else:
                compare(GROUPS[part], options.methods, seeds)
