"""Campaigns on tables of real experiments, beside BayBE and random choice.

A table plays the lab. A campaign starts from 5 random rows and goes on in batches of 5. Its
shortfall is the table's best less the best so far, averaged over the ends of all batches but the
first. BayBE runs too where it can be imported; otherwise its figures come from the data folder.
A table's ratio is gresp's shortfall over the lower of theirs.
"""

import argparse
import itertools
import time
import warnings
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import pandas as pd

from gmbl.engine.runtime.workers import one_blas_thread
from gresp import Study
from tests.benchmarks.common import data_folder, print_table

BATCH = 5
MINIMIZED = ("silver", "dyes", "pce10", "catalysts")


class Lab(NamedTuple):
    table: pd.DataFrame  # The response is last.
    runs: int = 50
    sign: int = 1  # -1 to minimize
    descriptors: dict | None = None

    @property
    def settings(self):
        return self.table.iloc[:, :-1]

    @property
    def response(self):
        return self.table.columns[-1]


def real_labs():
    folder, labs = data_folder() / "labs", {}
    for name in pd.read_csv(folder / "peers.csv")["table"]:
        table = pd.read_csv(folder / f"{name}.csv")
        labs[name] = Lab(table, 30 if len(table) <= 200 else 50, -1 if name in MINIMIZED else 1)
    return labs


def described_labs():
    folder = data_folder() / "labs"
    files = {name: folder / f"arylation_{name}.csv" for name in ("base", "ligand", "solvent")}
    return {"arylation, descriptors": real_labs()["arylation"]._replace(descriptors=files)}


def other_labs():
    """Tables that were not made for this, and synthetic ones."""

    def read(name):
        table = pd.read_csv(data_folder() / f"{name}.csv")
        return table.groupby(list(table.columns[:-1]), as_index=False, sort=False).mean()

    return {
        "concrete": Lab(read("concrete"), 30),
        "yacht": Lab(read("yacht"), 20),
        "servo": Lab(read("tables/servo"), 20),
        "synthetic levels": Lab(synthetic_levels((12, 16, 3, 4)), 40),
        "synthetic blends": Lab(synthetic_blends(4, 150), 25, -1),
    }


def synthetic_levels(sizes):
    """Yields from 0 to 100: effects of levels and of pairs, through a logistic curve."""
    rng = np.random.default_rng(11)
    codes = np.array(list(itertools.product(*map(range, sizes)))).T
    logit = sum(rng.normal(0, 0.9, size)[code] for size, code in zip(sizes, codes, strict=True))
    for a, b in itertools.combinations(range(len(sizes)), 2):
        logit += rng.normal(0, 0.35, (sizes[a], sizes[b]))[codes[a], codes[b]]
    yields = 95 / (1 + np.exp(1.5 - logit)) + rng.normal(0, 2, len(logit))
    levels = {f"c{i}": [f"level{level}" for level in code] for i, code in enumerate(codes)}
    return pd.DataFrame(levels).assign(y=yields.clip(0, 100).round(2))


def synthetic_blends(parts, rows):
    """A skewed response of a mixture."""
    rng = np.random.default_rng(12)
    shares = rng.dirichlet(np.ones(parts), rows).round(3)
    waves = np.cos(shares @ rng.normal(0, 3, (parts, 30)) + rng.uniform(0, 6, 30)).sum(axis=1)
    y = np.exp((waves - waves.mean()) / waves.std() + rng.normal(0, 0.2, rows))
    return pd.DataFrame(shares).add_prefix("part").assign(y=y.round(3))


class Gresp:
    def __init__(self, lab, seed, **more):
        goal = {"maximize" if lab.sign > 0 else "minimize": lab.response}
        self.study = Study(candidates=lab.settings, descriptors=lab.descriptors, **goal, **more)
        self.lab, self.rows = lab, {tuple(row): i for i, row in enumerate(lab.settings.values)}

    def tell(self, rows):
        self.study.tell(self.lab.table.iloc[rows])

    def ask(self):
        return list(map(self.row_of, self.study.ask(BATCH)))

    def row_of(self, point):
        return self.rows[tuple(point[name] for name in self.lab.settings)]

    def interval_holds(self):
        best = self.study.best()
        estimate = best.predicted[self.lab.response]
        return estimate.low <= self.lab.table.iloc[self.row_of(best.point), -1] <= estimate.high


class Baybe:
    """With its defaults, one-hot levels, and no repeats."""

    def __init__(self, lab, seed, task=None):
        import baybe
        import torch

        torch.set_num_threads(1)
        torch.manual_seed(seed)
        parameters = [
            baybe.parameters.NumericalDiscreteParameter(name, sorted(set(column)))
            if pd.api.types.is_numeric_dtype(column)
            else baybe.parameters.CategoricalParameter(name, sorted(set(column)), encoding="OHE")
            for name, column in lab.settings.items()
        ]
        settings = lab.settings
        if task:
            parameters.append(task)
            settings = settings.assign(**{task.name: task.active_values[0]})
        self.lab = lab
        self.campaign = baybe.Campaign(
            baybe.searchspace.SearchSpace.from_dataframe(settings, parameters),
            baybe.targets.NumericalTarget(lab.response, minimize=lab.sign < 0).to_objective(),
            allow_recommending_already_measured=False,
            allow_recommending_already_recommended=False,
        )

    def tell(self, rows):
        self.campaign.add_measurements(self.lab.table.iloc[rows])

    def ask(self):
        with warnings.catch_warnings(action="ignore"):
            return list(self.campaign.recommend(BATCH).index)


class Random:
    def __init__(self, lab, seed):
        self.order, self.taken = np.random.default_rng(seed).permutation(len(lab.table)), 0

    def tell(self, rows):
        self.taken += len(rows)

    def ask(self):
        return self.order[self.taken : self.taken + BATCH].tolist()


def campaign(kind, lab, seed):
    """The shortfall, and the planner at the end."""
    planner, values = kind(lab, seed), lab.sign * lab.table[lab.response].to_numpy()
    rows = np.random.default_rng(seed).permutation(len(values))[:BATCH].tolist()
    planner.tell(rows)
    shortfalls = []
    while len(rows) < lab.runs:
        rows += planner.ask()
        planner.tell(rows[-BATCH:])
        shortfalls.append(values.max() - values[rows].max())
    return np.mean(shortfalls), planner


def compare(labs, seeds, runs_baybe):
    published = pd.read_csv(data_folder() / "labs" / "peers.csv", index_col=0)
    lines, ratios, errors = [], [], []
    for name, lab in labs.items():
        ours, planners = zip(*(campaign(Gresp, lab, seed) for seed in seeds), strict=True)
        covered = np.mean([planner.interval_holds() for planner in planners])
        random = np.mean([campaign(Random, lab, seed)[0] for seed in seeds])
        random = published["random"].get(name, random)
        peer = published["baybe"].get(name, np.nan)
        if runs_baybe and not lab.descriptors:
            peer = np.mean([campaign(Baybe, lab, seed)[0] for seed in seeds])
        ratios.append(np.mean(ours) / np.fmin(peer, random))
        error = np.std(ours, ddof=1) / len(ours) ** 0.5
        errors.append(error / np.mean(ours))
        lines.append([name, np.mean(ours), error, peer, random, ratios[-1], f"{covered:.0%}"])
    header = ["table", "gresp", "standard error", "BayBE", "random", "ratio", "interval holds"]
    print_table(header, lines)
    mean, error = np.exp(np.log(ratios).mean()), np.linalg.norm(errors) / len(errors)
    print(f"gresp over the better peer, geometric mean: {mean:.2f} ± {mean * error:.2f}\n")


def time_a_batch(kinds):
    """CPU seconds for a batch from 4,000 synthetic candidates after 25 runs, once loaded."""
    lab, seconds = Lab(synthetic_levels((10, 8, 5, 5, 2))), {}
    for kind in kinds:
        times = []
        for seed in range(6):
            planner = kind(lab, seed)
            planner.tell(np.random.default_rng(seed).permutation(len(lab.table))[:25])
            began = time.process_time()
            planner.ask()
            times.append(time.process_time() - began)
        seconds[kind] = np.median(times[1:])
        print(f"{kind.__name__}, a batch of {BATCH} from 4,000: {seconds[kind]:.2f} CPU s")
    if Baybe in seconds:
        print(f"gresp / BayBE: {seconds[Gresp] / seconds[Baybe]:.2f}")


LABS = {"real": real_labs, "descriptors": described_labs, "others": other_labs}


def main():
    parts = [*LABS, "speed"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    has_baybe = bool(find_spec("baybe"))
    with one_blas_thread():
        for part in options.parts:
            if part == "speed":
                time_a_batch([Gresp, Baybe] if has_baybe else [Gresp])
            else:
                compare(LABS[part](), seeds, has_baybe)
