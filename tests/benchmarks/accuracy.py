"""Test errors and interval coverage of the default search, beside five peers (group bench).

Arguments: the names of some data sets (default: all eight).
"""

import sys
from statistics import geometric_mean

import numpy as np

from gmbl import Dataset, Model
from tests.benchmarks.common import data_folder, print_table
from tests.benchmarks.peers import regressors, split

SETS = ("mcycle", "ethanol", "yacht", "auto_mpg", "concrete", "airfoil", "wine_red", "power")
SPLITS = range(5)


def rmse(predicted, actual):
    return float(np.sqrt(np.mean((predicted - actual) ** 2)))


def ours(x, y, seed):
    """The test error, the holdout's error, and the share of test rows in their 95% intervals."""
    train, test = split(len(y), seed)
    model = Model.search(Dataset(x[train], y[train]))
    found = model.predict(x[test], interval=True)
    covered = (found.low[:, 0] <= y[test]) & (y[test] <= found.high[:, 0])
    return rmse(found.values[:, 0], y[test]), model.report.holdout[0].rmse, covered.mean()


def theirs(x, y, seed):
    train, test = split(len(y), seed)
    return {
        name: rmse(peer.fit(x[train], y[train]).predict(x[test]), y[test])
        for name, peer in regressors(len(y), x.shape[1]).items()
    }


def main():
    first, means = [], []
    for name in sys.argv[1:] or SETS:
        table = np.loadtxt(data_folder() / f"{name}.csv", delimiter=",", skiprows=1)
        x, y = table[:, :-1], table[:, -1]
        errors, holdouts, covered = np.transpose([ours(x, y, seed) for seed in SPLITS])
        peers = [theirs(x, y, seed) for seed in SPLITS]
        best = min(peers[0], key=peers[0].get)
        shape = f"{len(y):,} x {x.shape[1]}"
        first.append((name, shape, errors[0], peers[0][best], best, errors[0] / peers[0][best]))
        mean = {peer: np.mean([each[peer] for each in peers]) for peer in peers[0]}
        best, error = min(mean, key=mean.get), errors.mean()
        ratios = error / mean[best], error / mean["forest"], holdouts.mean() / error
        means.append((name, error, best, *ratios, f"{covered.mean():.1%}"))
        print(name, "done", file=sys.stderr)

    print("The first split")
    overall = ("geometric mean", "", "", "", "", geometric_mean(row[-1] for row in first))
    print_table(("set", "size", "our rmse", "best peer's", "best peer", "ratio"), [*first, overall])
    print(f"\nMeans over {len(SPLITS)} splits")
    overall = ("geometric mean", "", "", *(geometric_mean(r[i] for r in means) for i in (3, 4, 5)))
    header = ("set", "our rmse", "best peer", "over it", "over forest", "holdout / test", "covered")
    print_table(header, [*means, (*overall, "")])
