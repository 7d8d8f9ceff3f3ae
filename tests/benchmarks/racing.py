"""Racing against brute force on patterns, and the default search over all gmstrings."""

import time

import numpy as np

from gmbl import Dataset
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.gmstring.pattern import Pattern, gmstring_at
from gmbl.gmstring.predictor import GmstringPredictor
from gmbl.gmstring.search import search_gmstrings
from gmbl.inspection.scores import loss_scale, row_losses
from tests.benchmarks.common import data_folder, print_table

SEEDS = 3
TABLES = "cpu_activity house_8l insurance phoneme spam churn vehicle credit_german"


def synthetic(rows, inputs):
    """Up to four inputs matter, each in its own way."""
    random = np.random.default_rng(0)
    x = random.uniform(size=(rows, max(inputs, 4)))
    x[:, inputs:] = 0
    y = np.sin(6 * x[:, 0]) + 4 * (x[:, 1] - 0.5) * (x[:, 2] - 0.3) + x[:, 3] ** 2
    return Dataset(x[:, :inputs], y + random.normal(0, 0.2, rows))


def memory_of(data):
    return Rows(data.x, data.y, data.schema.inputs, busy=True)


def search(data, pattern, **options):
    return search_gmstrings(memory_of(data), data.schema, pattern, Exclusion(), **options)


def error(memory, gmstring):
    fitted = GmstringPredictor(gmstring).leave_out(memory, np.arange(len(memory)), Exclusion())
    return np.sqrt(np.mean((fitted - memory.y) ** 2))


def cpu_seconds(function, *arguments, **options):
    began = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - began, result


def brute_force(data, pattern):
    memory, points = memory_of(data), Pattern.parse(pattern, data.x.shape[1]).points()
    return {gmstring: error(memory, gmstring) for gmstring in map(gmstring_at, points)}


def race_against_brute_force(name, data, pattern):
    """The worst of a few seeds."""
    brute_seconds, errors = cpu_seconds(brute_force, data, pattern)
    races = [cpu_seconds(search, data, pattern, seed=seed) for seed in range(SEEDS)]
    excess = max(errors[board.best.gmstring] for _, board in races) / min(errors.values()) - 1
    work = max(board.work for _, board in races) / (len(errors) * len(data))
    share = max(seconds for seconds, _ in races) / brute_seconds
    return name, len(data), pattern, len(errors), f"{excess:.2%}", f"{work:.1%}", f"{share:.1%}"


def climb(rows, inputs):
    data = synthetic(rows, inputs)
    seconds, board = cpu_seconds(search, data, None)
    best = board.best
    return f"{rows:,} x {inputs}", seconds, board.tried, str(best.gmstring), best.error, best.rows


def brief_against_long(name):
    """Both search two thirds of a table, and their winners predict the rest. Means of the seeds."""
    data = Dataset.load(data_folder() / "tables" / f"{name}.csv")
    train, test = np.split(np.random.default_rng(0).permutation(len(data)), [2 * len(data) // 3])
    memory, scale = memory_of(data).take(train), loss_scale(data.schema, data.y)

    def run(pattern, **options):
        arguments = memory, data.schema, pattern, Exclusion()
        seconds, board = cpu_seconds(search_gmstrings, *arguments, **options)
        fitted = GmstringPredictor(board.best.gmstring).predict(memory, data.x[test]).mean
        return seconds, row_losses(data.schema, data.y[test], fitted, "rmse", scale).mean() ** 0.5

    seconds, error = np.mean([run(None, seed=seed) for seed in range(SEEDS)], axis=0)
    long_seconds, long_error = run("???:{?}", effort=0.1)
    return name, len(train), seconds, long_seconds, error / long_error


def main():
    small = synthetic(2_000, 2)
    search(small, "(AL)(059)3:(SF)N:{9}")  # loads the kernels
    airfoil, power = (Dataset.load(data_folder() / f"{name}.csv") for name in ("airfoil", "power"))
    cases = [
        ("airfoil", airfoil, "(ALCEQ)?(01359):{9}"),
        ("power", power, "(ALE)(2-6)(09):9(79)(79)(-7)"),
        ("synthetic", synthetic(10_000, 4), "(ALCEQ)?(01359):{9}"),
    ]
    header = ["data", "rows", "pattern", "gmstrings", "RMSE over best", "predictions", "CPU time"]
    print_table(header, [race_against_brute_force(*case) for case in cases])
    print("\nWithout a pattern, against a long climb of all gmstrings:\n")
    lines = [brief_against_long(name) for name in TABLES.split()]
    lines.append(("geometric mean", "", *np.exp(np.log([line[2:] for line in lines]).mean(axis=0))))
    print_table(["table", "rows", "CPU seconds", "the long climb's", "error over its"], lines)
    print("\nWithout a pattern, on synthetic data whose noise has a deviation of 0.2:\n")
    shapes = [(500, 3), (1_000, 8), (1_000, 100), (20_000, 8), (20_000, 100), (1_000_000, 8)]
    header = ["rows x inputs", "CPU seconds", "tried", "best", "RMSE", "rows scored"]
    print_table(header, [climb(*shape) for shape in shapes])
