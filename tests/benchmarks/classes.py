"""Accuracy of the default search on scikit-learn's four classification sets, beside two peers."""

import numpy as np
from sklearn import datasets

from gmbl import Dataset, Model
from tests.benchmarks.common import print_table
from tests.benchmarks.peers import classifiers, split

SETS = ("iris", "wine", "breast_cancer", "digits")
SPLITS = range(5)


def accuracies(x, y, seed):
    train, test = split(len(y), seed)
    model = Model.search(Dataset(x[train], y[train], classify=True))
    ours = model.test(Dataset(x[test], y[test], classify=True)).scores[0].accuracy
    peers = classifiers().values()
    return ours, *(peer.fit(x[train], y[train]).score(x[test], y[test]) for peer in peers)


def main():
    rows = []
    for name in SETS:
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        means = np.mean([accuracies(x, y, seed) for seed in SPLITS], axis=0)
        rows.append((name, *(f"{mean:.1%}" for mean in means)))
    print_table(("set", "gmbl", *classifiers()), rows)
