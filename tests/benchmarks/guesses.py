"""What the search's guesses change on public tables, and the test error with and without them.

Each table is split as in `tables`. A numeric one is then searched again with one planted typo.
Arguments: the names of some tables (default: all).
"""

import sys
from collections import Counter
from statistics import geometric_mean

import numpy as np
import pandas as pd

from gmbl import Dataset, Model
from tests.benchmarks.common import data_folder, print_table

CLEAN = ("airfoil", "auto_mpg", "concrete", "ethanol", "mcycle", "power", "wine_red", "yacht")
ROWS = 6_000  # of a larger table, a sample
GUESSES = {  # by their notices
    "identifier": "only numbers the rows",
    "limit": "is taken to be",
    "family": "family), which held rows",
}
SLIPS = (10.0, 0.1)


def split(path):
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    table = table.astype(dict.fromkeys(table.select_dtypes(bool), str))
    table = table.sample(min(len(table), ROWS), random_state=0)
    return table[: 2 * len(table) // 3], table[2 * len(table) // 3 :]


def dataset(table):
    return Dataset(table.iloc[:, :-1], table.iloc[:, -1])


def error(model, test):
    (score,) = model.test(dataset(test)).scores
    return score.rmse or score.brier**0.5


def changes(model, data):
    report, gaps = model.report, np.isnan(model.dataset.x).sum()
    found = {name: any(words in n for n in report.notices) for name, words in GUESSES.items()}
    return +Counter(
        {
            "outlying rows": report.wild_rows,
            "sentinel cells": gaps - np.isnan(data.with_gaps().x).sum(),
            "structure": any((report.later, report.new_groups, report.repeats)),
            **found,
        }
    )


def overruled(data):
    (output,), inputs = data.schema.outputs, [part.name for part in data.with_gaps().schema.inputs]
    numbers = {} if output.classes else {"family": "normal", "bounds": {output.name: (None, None)}}
    return Model.search(data, keep_outliers=True, use=inputs, independent=True, **numbers)


def catches(train, factor, random):
    """Whether an output whose decimal point has slipped loses its weight."""
    y = train.iloc[:, -1].to_numpy(float, copy=True)
    row = random.choice(np.flatnonzero(y))
    y[row] *= factor
    model = Model.search(Dataset(train.iloc[:, :-1], y))
    return row in model.predictor.ignored(model.memory)


def main():
    paths = [data_folder() / f"{name}.csv" for name in CLEAN]
    paths += sorted({*data_folder().glob("tables/*.csv"), *data_folder().glob("arena/*.csv")})
    paths = [p for p in paths if p.stem not in ("peers", "published", "credits")]
    paths = [p for p in paths if p.stem in (sys.argv[1:] or [p.stem])]
    changed, caught, rows, random = [], [], 0, np.random.default_rng(0)
    for path in paths:
        print(path.stem, file=sys.stderr)
        train, test = split(path)
        data, rows = dataset(train), rows + len(train)
        model = Model.search(data)
        if found := changes(model, data):
            ratio = error(model, test) / error(overruled(data), test)
            words = ", ".join(f"{name} {count:d}" for name, count in found.items())
            changed.append((f"{path.parent.name}/{path.stem}", words, ratio))
        if not data.schema.outputs[0].classes:
            caught.append([catches(train, factor, random) for factor in SLIPS])
    print_table(("table", "guesses", "test error over that without"), changed)
    mean = geometric_mean([ratio for *_, ratio in changed] or [1])
    print(f"\n{len(changed)} of {len(paths)} tables, which have {rows:,} rows; mean {mean:.3f}")
    for factor, each in zip(SLIPS, np.transpose(caught), strict=False):
        print(f"an output times {factor:g}: caught in {each.sum()} of {len(each)} tables")
