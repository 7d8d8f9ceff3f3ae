"""Campaigns that have an earlier one to learn from, on parts of two tables of real experiments.

One part of a table plays the lab, and 60 random rows of another are the earlier campaign. The new
one has 20 runs in batches of 5. Its shortfall is as in `labs.py`, and is shown over the cold one.
The way "BayBE" runs its task parameter, and needs it installed.
"""

import argparse

import numpy as np
import pandas as pd

from gmbl.engine.runtime.workers import one_blas_thread
from tests.benchmarks.common import data_folder, print_table
from tests.benchmarks.labs import BATCH, Baybe, Gresp, Lab

EARLIER, RUNS = 60, 20
# The new part, and the earlier one.
ARYLATION = [
    ("temp_c", [105], [90, 120]),
    ("temp_c", [90], [120]),
    ("solvent", ["sol3"], ["sol4"]),
    ("base", ["bas2"], ["bas1"]),
]
SUZUKI = {  # by the numbers of the electrophile and the nucleophile
    "related": [("11", "12"), ("22", "21"), ("31", "32"), ("43", "23"), ("41", "21")],
    "unlike": [("11", "21"), ("22", "13"), ("41", "11"), ("12", "41"), ("31", "13"), ("23", "11")],
}


def pairs(kind):
    arylation, suzuki = (
        pd.read_csv(data_folder() / "labs" / f"{name}.csv") for name in ("arylation", "suzuki")
    )
    suzuki["pair"] = suzuki.pop("electrophile").str[-1] + suzuki.pop("nucleophile").str[-1]
    splits = [(arylation, *split) for split in ARYLATION if kind == "related"]
    splits += [(suzuki, "pair", [new], [old]) for new, old in SUZUKI[kind]]
    for table, column, *parts in splits:
        new, old = (table[table[column].isin(part)].drop(columns=column) for part in parts)
        yield (
            f"{column} {parts[0][0]} after {parts[1][0]}",
            Lab(new.reset_index(drop=True), RUNS),
            old,
        )


class Guided(Gresp):
    def __init__(self, lab, seed, earlier):
        super().__init__(lab, seed, prior=earlier)


class AfterABlock(Gresp):
    def __init__(self, lab, seed, earlier):
        super().__init__(lab, seed, block="part=new")
        self.study.tell(earlier.assign(part="old"))

    def tell(self, rows):
        self.study.tell(self.lab.table.iloc[rows].assign(part="new"))


class BaybeTask(Baybe):
    def __init__(self, lab, seed, earlier):
        from baybe.parameters import TaskParameter

        super().__init__(lab, seed, TaskParameter("part", ["new", "old"], active_values=["new"]))
        self.campaign.add_measurements(earlier.assign(part="old"))

    def tell(self, rows):
        self.campaign.add_measurements(self.lab.table.iloc[rows].assign(part="new"))


def shortfall(planner, seed, starts_at_random):
    values = planner.lab.table.iloc[:, -1].to_numpy()
    rows = np.random.default_rng(seed).permutation(len(values))[:BATCH].tolist()
    rows = rows if starts_at_random else planner.ask()
    while len(rows) < RUNS and values[rows].max() < values.max():
        planner.tell(rows[-BATCH:])
        rows += planner.ask()
    return np.mean([values.max() - values[rows[:end]].max() for end in (10, 15, 20)])


def trial(way, lab, old, seed):
    rng = np.random.default_rng([seed, 1])
    earlier = old.iloc[rng.permutation(len(old))[:EARLIER]]
    if "shuffled" in way:
        earlier = earlier.assign(**{lab.response: rng.permutation(earlier[lab.response])})
    kind = AfterABlock if "block" in way else BaybeTask if way == "BayBE" else Guided
    return shortfall(kind(lab, seed, None if way == "cold" else earlier), seed, "design" not in way)


def compare(kind, ways, seeds):
    lines, results = [], []
    for name, lab, old in pairs(kind):
        results.append([[trial(way, lab, old, s) for s in seeds] for way in ["cold", *ways]])
        cold, *others = np.mean(results[-1], axis=1)
        lines.append([name, cold, *(others / cold)])

    def overall(picked):
        means = np.array(results)[:, :, picked].mean(axis=2)
        return np.exp(np.log(means[:, 1:] / means[:, :1]).mean(axis=0))

    resampled = np.random.default_rng(0).integers(len(seeds), size=(200, len(seeds)))
    lines.append(["geometric mean", "", *overall(slice(None))])
    lines.append(["its standard error", "", *np.std([*map(overall, resampled)], axis=0)])
    print_table([kind, "cold", *ways], lines)


def main():
    ways = ["prior", "prior, own design", "shuffled prior", "block", "shuffled block"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=24)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--ways", nargs="+", choices=[*ways, "BayBE"], default=ways)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with one_blas_thread():
        compare("related", options.ways, seeds)
        compare("unlike", [way for way in options.ways if "shuffled" not in way], seeds)
