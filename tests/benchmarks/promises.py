"""Whether the search's promises hold on synthetic groups and series, whose truth is known.

The argument is the number of tables of each kind (default: 30). Errors are pooled over them.
"""

import sys

import numpy as np
import pandas as pd

from gmbl import Model
from tests.benchmarks.common import print_table
from tests.structure.tables import dataset, growth, patients, split_in_time, stores, walk


def in_groups(table, seed):
    """A fifth of the first 30 groups' rows are known ones, and the other groups are new."""
    is_new = table.iloc[:, 0].factorize()[0] >= 30
    is_out = np.random.default_rng(seed).random(len(table)) < 0.2
    tests = {"known_groups": table[is_out & ~is_new], "new_groups": table[is_new]}
    return table[~(is_new | is_out)], tests


def in_time(table, column):
    """As many periods are forecast as the search tries by itself."""
    rows, later = split_in_time(table, column, table[column].nunique() // 5)
    return rows, {"later": later}


def spells(seed, years=100):
    """Eight series of years, each of which keeps 0.7 of its distance from its own mean."""
    random = np.random.default_rng(seed)
    y = random.normal(size=(8, years))
    for year in range(1, years):
        y[:, year] += 0.7 * y[:, year - 1]
    site, year = np.divmod(np.arange(y.size), years)
    y += random.normal(0, 5, (8, 1))
    return pd.DataFrame({"site": site + 1, "year": 1900 + year, "y": y.ravel()})


def compounding(seed, quarters=80):
    """One series that grows by about 2% a quarter, with a season and noise in proportion."""
    random, quarter = np.random.default_rng(seed), np.arange(quarters)
    logs = random.normal(0.02, 0.02, quarters).cumsum() + random.normal(0, 0.02, quarters)
    y = 100 * np.exp(logs + np.array([0.1, -0.2, 0.0, 0.1])[quarter % 4])
    return pd.DataFrame({"year": 2000 + quarter // 4, "quarter": quarter % 4 + 1, "y": y})


KINDS = {
    "patients": lambda seed: in_groups(patients(seed, 90), seed),
    "growth": lambda seed: in_groups(growth(seed, 90), seed),
    "a random walk": lambda seed: in_time(walk(seed, 200), "date"),
    "stores": lambda seed: in_time(stores(seed, 6, 60), "month"),
    "spells": lambda seed: in_time(spells(seed), "year"),
    "compounding": lambda seed: in_time(compounding(seed), "year"),
}


def trials(kind, seed):
    rows, tests = KINDS[kind](seed)
    model = Model.search(dataset(rows))
    for name, test in tests.items():
        answer, y = model.predict(test.iloc[:, :-1], interval=True), test.iloc[:, -1:].to_numpy()
        promise = getattr(model.report, name)
        yield {
            "table": kind,
            "rows": name,
            "noticed": promise is not None,
            "promised": (promise.scores if promise else model.report.holdout)[0].rmse ** 2,
            "found": np.mean((answer.values - y) ** 2),
            "covered": np.mean((answer.low <= y) & (y <= answer.high)),
            "needed": np.mean(((answer.high - answer.low) / 3.92) ** 2),
        }


def main():
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 30)
    found = pd.DataFrame(each for kind in KINDS for seed in seeds for each in trials(kind, seed))
    print_table(
        (
            "table",
            "rows",
            "noticed",
            "error",
            "promised over it",
            "covered",
            "width over a normal's",
        ),
        [
            (
                *names,
                f"{mean.noticed:.0%}",
                mean.found**0.5,
                (mean.promised / mean.found) ** 0.5,
                f"{mean.covered:.1%}",
                (mean.needed / mean.found) ** 0.5,
            )
            for names, mean in found.groupby(["table", "rows"], sort=False).mean().iterrows()
        ],
    )
