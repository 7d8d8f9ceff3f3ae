"""Whether the gain that gresp expects of a batch comes true, and what weighing costs saves.

Gains: campaigns of 30 runs in batches of 5, on the tables of `labs.py` and on noisy synthetic
functions. A gain is in deviations of the response, so that those of all campaigns add up.
Costs: the tables with synthetic prices, and a budget of 30 runs at the mean price. The shortfall is
averaged over the spending, and shown over that of campaigns that are not told the prices.
"""

import argparse

import numpy as np

from gmbl.engine.runtime.workers import one_blas_thread
from gresp import Study
from tests.benchmarks.common import print_table
from tests.benchmarks.labs import BATCH, Gresp, real_labs
from tests.benchmarks.objectives import STANDARD

RUNS = 30


def gains_on_a_table(lab, seed):
    """For each batch: the expected gain, its chance, and the gain that came."""
    planner, values = Gresp(lab, seed), lab.sign * lab.table[lab.response].to_numpy()
    rows = np.random.default_rng(seed).permutation(len(values))[:BATCH].tolist()
    while len(rows) < RUNS:
        planner.tell(rows[-BATCH:])
        proposals, best = planner.study.ask(BATCH), values[rows].max()
        rows += map(planner.row_of, proposals)
        if gain := proposals.gain:
            yield (
                gain.expected / values.std(),
                gain.chance,
                (values[rows].max() - best) / values.std(),
            )


def gains_on_a_function(problem, seed):
    rng, names = np.random.default_rng(seed), [f"x{i}" for i in range(problem.factors)]
    spread = np.std([*map(problem.function, rng.random((300, len(names))))])
    study, best = Study(factors=dict.fromkeys(names, (0, 1)), minimize="y", seed=seed), np.inf
    for _ in range(RUNS // BATCH):
        proposals = study.ask(BATCH)
        results = [problem.function(np.array([run[name] for name in names])) for run in proposals]
        results = results + problem.noise * rng.normal(size=BATCH)
        study.tell(list(proposals), results.tolist())
        if gain := proposals.gain:
            yield gain.expected / spread, gain.chance, max(best - results.min(), 0) / spread
        best = min(best, results.min())


def calibration(seeds):
    def line(name, batches):
        expected, chance, came = np.transpose(batches)
        return [name, len(came), expected.mean(), came.mean(), chance.mean(), (came > 0).mean()]

    header = ["batches", "expected gain", "gain", "stated chance", "share that gained"]
    for play, cases in ((gains_on_a_table, real_labs()), (gains_on_a_function, STANDARD)):
        found = {name: [b for s in seeds for b in play(case, s)] for name, case in cases.items()}
        every = np.concatenate([*found.values()])
        lines = [line(name, batches) for name, batches in (found | {"all": every}).items()]
        quarters = np.array_split(every[np.argsort(every[:, 0])], 4)
        lines += [line(f"quarter {i} by expected gain", part) for i, part in enumerate(quarters, 1)]
        print_table(["", *header], lines)


def synthetic_prices(lab, rng):
    """They go with two of the factors, and span a ratio of about 20."""
    logs = np.zeros(len(lab.table))
    for name in rng.choice(lab.settings.columns, 2, replace=False):
        column = lab.settings[name]
        is_number = column.dtype.kind in "if"
        logs += rng.choice([-1, 1]) * (
            column.rank(pct=True).to_numpy()
            if is_number
            else rng.random(column.nunique())[column.factorize()[0]]
        )
    prices = 20 ** (logs / np.ptp(logs))
    return prices / prices.mean()


def shortfall_on_a_budget(lab, seed, is_told):
    rng = np.random.default_rng(seed)
    prices, values = synthetic_prices(lab, rng), lab.sign * lab.table[lab.response].to_numpy()
    planner = Gresp(lab, seed)
    if is_told:
        goal = {"maximize" if lab.sign > 0 else "minimize": lab.response}
        planner.study = Study(candidates=lab.settings.assign(price=prices), cost="price", **goal)
    rows = rng.permutation(len(values))[:BATCH].tolist()
    while prices[rows].sum() < RUNS and values[rows].max() < values.max():
        planner.tell(rows[-BATCH:])
        rows += planner.ask()
    paid_for = np.searchsorted(prices[rows].cumsum(), np.arange(2 * BATCH, RUNS + 1), "right")
    return np.mean([values.max() - values[rows[:count]].max() for count in paid_for])


def savings(seeds):
    lines = []
    for name, lab in real_labs().items():
        blind, told = (
            np.mean([shortfall_on_a_budget(lab, seed, is_told) for seed in seeds])
            for is_told in (False, True)
        )
        lines.append([name, blind, told, told / blind])
    logs = np.log([line[-1] for line in lines])
    print_table(["table", "without --cost", "with it", "ratio"], lines)
    mean, error = np.exp(logs.mean()), logs.std(ddof=1) / len(logs) ** 0.5
    print(f"geometric mean: {mean:.2f} ± {mean * error:.2f}\n")


def main():
    parts = {"gains": calibration, "costs": savings}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=24)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    with one_blas_thread():
        for part in options.parts:
            parts[part](range(options.first_seed, options.first_seed + options.seeds))
