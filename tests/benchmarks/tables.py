"""Errors of the default search on real tables, with gaps and text, beside four peers (group bench).

Arguments: the numbers of some splits (default: 0 to 2), and the names of some tables (default:
all that are in the data's folder `tables`).
"""

import sys
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import pandas as pd

from gmbl import Dataset, Model
from tests.benchmarks import table_peers
from tests.benchmarks.common import data_folder, print_table

RATIOS = (0.5, 2.0)  # so that no one table decides the mean


class Result(NamedTuple):
    ratio: float  # of our error to the best peer's
    best_peer: str
    has_gaps: bool
    log_loss: float | None  # over CatBoost's; None for numbers
    covered: np.ndarray  # whether each test row lies in its 95% interval
    covered_at_gaps: np.ndarray


def split(name, seed):
    """Two thirds of the rows for training, and the rest for testing."""
    path = data_folder() / "tables" / f"{name}.csv"
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    table = table.astype(dict.fromkeys(table.select_dtypes(bool), str))
    order, cut = np.random.default_rng(seed).permutation(len(table)), 2 * len(table) // 3
    return table.iloc[order[:cut]], table.iloc[order[cut:]]


def peer_predictions(peer, name, seed):
    train, test = split(name, seed)
    return table_peers.predict(peer, train.iloc[:, :-1], train.iloc[:, -1], test.iloc[:, :-1])


def measure(name, seed):
    train, test = split(name, seed)
    y, truth = train.iloc[:, -1], test.iloc[:, -1].to_numpy()[:, None]
    numeric = table_peers.is_numeric(y)
    model = Model.search(Dataset(train.iloc[:, :-1], y))
    found = model.predict(test.iloc[:, :-1], interval=numeric)
    predictions = {peer: peer_predictions(peer, name, seed) for peer in table_peers.PEERS}
    if numeric:
        predictions["gmbl"], unseen = found.values, 0
        covered, log_loss = ((found.low <= truth) & (truth <= found.high))[:, 0], None
        at_gaps = covered[found.status == "missing"]
    else:
        classes = sorted(set(y))
        columns = [model.dataset.schema.outputs[0].classes.index(each) for each in classes]
        predictions["gmbl"], truth = found.values[:, columns], truth == classes
        unseen = 1 - truth.sum(axis=1)  # a class that no training row has
        ours, theirs = (
            np.log((predictions[each] * truth).sum(axis=1).clip(1e-15)).mean()
            for each in ("gmbl", "catboost")
        )
        covered, at_gaps, log_loss = np.empty(0), np.empty(0), ours / theirs
    errors = {
        each: np.sqrt(np.mean(((values - truth) ** 2).sum(axis=1) + unseen))
        for each, values in predictions.items()
    }
    best = min(table_peers.PEERS, key=errors.get)
    has_gaps = bool(train.isna().any(axis=None))
    return Result(errors["gmbl"] / errors[best], best, has_gaps, log_loss, covered, at_gaps)


def summary(results):
    def mean_ratio(chosen):
        return geometric_mean(np.clip([r.ratio for r in chosen], *RATIOS)) if chosen else "-"

    def share(parts):
        return f"{np.concatenate(parts).mean():.1%}" if sum(map(len, parts)) else "-"

    numbers = [r for r in results if r.log_loss is None]
    classes = [r for r in results if r.log_loss is not None]
    return (
        *map(mean_ratio, (results, numbers, classes, [r for r in results if r.has_gaps])),
        geometric_mean(r.log_loss for r in classes) if classes else "-",
        share([[r.covered.mean()] for r in numbers]),
        share([r.covered_at_gaps for r in numbers]),
    )


def main():
    seeds = [int(word) for word in sys.argv[1:] if word.isdigit()] or [0, 1, 2]
    everything = sorted({path.stem for path in data_folder().glob("tables/*.csv")} - {"peers"})
    names = [word for word in sys.argv[1:] if not word.isdigit()] or everything
    results = {}
    for seed in seeds:
        for name in names:
            results[name, seed] = measure(name, seed)
            print(f"{name}, split {seed}: {results[name, seed].ratio:.3f}", file=sys.stderr)
    print_table(
        ("table", "best peer", *(f"split {seed}" for seed in seeds)),
        [
            (name, results[name, seeds[0]].best_peer, *(results[name, s].ratio for s in seeds))
            for name in names
        ],
    )
    print()
    print_table(
        ("split", "all", "numbers", "classes", "with gaps", "log loss", "covered", "at gaps"),
        [(seed, *summary([results[name, seed] for name in names])) for seed in seeds],
    )
