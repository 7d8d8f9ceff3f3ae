"""The hypervolume of 40 runs on standard two-goal problems, beside Optuna's samplers.

Both goals are minimized. Optuna's GPSampler takes part where PyTorch can be imported.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import optuna

from gresp import Study
from tests.benchmarks.common import print_table
from tests.benchmarks.objectives import branin

RUNS = 40


class Problem(NamedTuple):
    function: Callable
    factors: int
    reference: tuple


def branin_currin(unit):
    a, b = unit
    ratio = np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)
    return branin(unit), -np.expm1(-0.5 / max(b, 1e-12)) * ratio


def zdt1(unit):
    g = 1 + 9 * unit[1:].mean()
    return unit[0], g - np.sqrt(unit[0] * g)


def dtlz2(unit):
    radius, angle = 1 + ((unit[1:] - 0.5) ** 2).sum(), unit[0] * np.pi / 2
    return radius * np.cos(angle), radius * np.sin(angle)


PROBLEMS = {
    "Branin-Currin": Problem(branin_currin, 2, (18, 6)),
    "ZDT1": Problem(zdt1, 4, (1.1, 1.1)),
    "DTLZ2": Problem(dtlz2, 4, (1.1, 1.1)),
}


def hypervolume(values, reference):
    volume, lowest = 0.0, reference[1]
    for first, second in sorted(map(tuple, values)):
        if first < reference[0] and second < lowest:
            volume, lowest = volume + (reference[0] - first) * (lowest - second), second
    return volume


def gresp(problem, seed):
    """Like its peers, it is not told the reference point."""
    factors = {f"x{i}": (0, 1) for i in range(problem.factors)}
    study = Study(factors=factors, minimize=["f", "g"], seed=seed)
    for _ in range(RUNS):
        (run,) = study.ask(pareto=True, append=False)
        f, g = problem.function(np.array(list(run.values())))
        study.tell(run, {"f": f, "g": g})
    return [(run["f"], run["g"]) for run in study.runs]


def sampled(sampler, problem, seed):
    def objective(trial):
        unit = [trial.suggest_float(f"x{i}", 0, 1) for i in range(problem.factors)]
        return problem.function(np.array(unit))

    with warnings.catch_warnings(action="ignore"):
        study = optuna.create_study(directions=["minimize"] * 2, sampler=sampler(seed=seed))
        study.optimize(objective, RUNS)
    return [trial.values for trial in study.trials]


def main():
    samplers = {
        "TPE": optuna.samplers.TPESampler,
        # Its default population is more than the runs, which would make it random.
        "NSGA-II": partial(optuna.samplers.NSGAIISampler, population_size=10),
        "random": optuna.samplers.RandomSampler,
        **({"GP": optuna.samplers.GPSampler} if find_spec("torch") else {}),
    }
    methods = {"gresp": gresp} | {name: partial(sampled, kind) for name, kind in samplers.items()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--methods", nargs="+", choices=methods, default=list(methods))
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    optuna.logging.set_verbosity(optuna.logging.ERROR)

    def mean_volume(method, problem):
        volumes = [hypervolume(methods[method](problem, seed), problem.reference) for seed in seeds]
        return f"{np.mean(volumes):.4g} ± {np.std(volumes, ddof=1) / len(seeds) ** 0.5:.2g}"

    rows = [[name, *(mean_volume(m, p) for m in options.methods)] for name, p in PROBLEMS.items()]
    print_table(["problem", *options.methods], rows)
