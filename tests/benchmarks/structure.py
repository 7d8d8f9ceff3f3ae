"""Errors and coverage on real groups and series, beside a mixed model, CatBoost and ETS.

With the argument `peers` these are run again (group bench). Otherwise their errors come from each
folder's peers.csv.
"""

import sys
from statistics import geometric_mean

import numpy as np
import pandas as pd

from gmbl import Dataset, Model
from tests.benchmarks import structure_peers as peers
from tests.benchmarks.common import data_folder, print_table

RATIOS = (0.5, 3.0)  # so that no one table decides the mean
PEERS = {"groups": ("mixed", "catboost"), "forecasts": ("ets",)}
LONG_SERIES = {"melbourne": (), "beijing": "pm2.5"}  # with the output, if it is not the last column


def rmse(misses):
    return float(np.sqrt(np.mean(np.square(misses))))


def tried(model, path):
    """Each test row's miss, and whether its interval holds it."""
    rows = model.dataset.like(path)
    answer = model.predict_encoded(rows.x, interval=True)
    return (answer.values - rows.y)[:, 0], ((answer.low <= rows.y) & (rows.y <= answer.high))[:, 0]


def rerun(folder, train, test):
    if folder == "groups":
        return {name: getattr(peers, name)(train, test) for name in PEERS[folder]}
    *series, time, _ = train.columns
    season = 1
    if not pd.api.types.is_numeric_dtype(train[time]):
        days = np.median(np.diff(np.unique(pd.to_datetime(train[time])))) / np.timedelta64(1, "D")
        season = round(365 / days) if days > 27 else 1
    names = *PEERS[folder], "naive"
    return {n: peers.by_series(getattr(peers, n), train, test, series, time, season) for n in names}


def measure(folder, name, saved):
    paths = [data_folder() / folder / f"{name}{ending}.csv" for ending in ("", "-new")]
    (train, test), model = map(pd.read_csv, paths), Model.search(Dataset.load(paths[0]))
    (misses, covered), report = tried(model, paths[1]), model.report
    theirs = rerun(folder, train, test) if "peers" in sys.argv else {}
    known = test.iloc[:, 0].isin(train.iloc[:, 0]).to_numpy()
    kinds = {"known": known, "new": ~known} if folder == "groups" else {"later": slice(None)}
    for kind, rows in kinds.items():
        errors = saved.set_index(["table", "rows"]).loc[name, kind].to_dict()
        errors |= {peer: rmse((each - test.iloc[:, -1])[rows]) for peer, each in theirs.items()}
        error, promise = (
            rmse(misses[rows]),
            getattr(report, kind + ("" if kind == "later" else "_groups")),
        )
        ratio = error / min(errors[peer] for peer in PEERS[folder])
        naive = error / errors["naive"] if "naive" in errors else "-"
        yield kind, name, ratio, naive, float(covered[rows].mean()), promise.scores[0].rmse / error


def long_series(name):
    folder = data_folder() / "series"
    model = Model.search(Dataset.load(folder / f"{name}.csv", target=LONG_SERIES[name]))
    (misses, covered), report = tried(model, folder / f"{name}-later.csv"), model.report
    promises = report.holdout[0].rmse, report.later.scores[0].rmse
    return name, *promises, rmse(misses), f"{covered.mean():.1%}"


def main():
    lines = []
    for folder in PEERS:
        saved = pd.read_csv(data_folder() / folder / "peers.csv")
        lines += [line for name in saved.table.unique() for line in measure(folder, name, saved)]
    header = "rows", "table", "over the peer", "over naive", "covered", "promised over found"
    print_table(header, sorted(lines))
    print()
    print_table(
        ("rows", "over the peer", "mean coverage", "least"),
        [
            (
                kind,
                geometric_mean(own[header[2]].clip(*RATIOS)),
                own.covered.mean(),
                own.covered.min(),
            )
            for kind, own in pd.DataFrame(lines, columns=header).groupby("rows")
        ],
    )
    print()
    print_table(
        ("series", "promised in between", "promised later", "found later", "covered"),
        list(map(long_series, LONG_SERIES)),
    )
