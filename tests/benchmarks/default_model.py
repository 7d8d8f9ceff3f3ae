"""The default model's search, predictions and first run, each beside a peer (group bench).

Arguments: some of search, loop, queries and first-run (default: all).
"""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_limits

import gmbl
from tests.benchmarks import table_peers, tables
from tests.benchmarks.common import data_folder, print_table, run_process, script, timed

TABLES = ("cpu_activity", "house_8l", "insurance", "phoneme")
TABLES += ("spam", "churn", "vehicle", "credit_german")
QUERIES, LOOPS = 50_000, 280
SORT = "import numba, numpy; numba.njit(lambda x: numpy.sort(x))(numpy.ones(9))"


def cpu_seconds(function, *arguments):
    with gmbl.options(threads=1), threadpool_limits(1):
        began = time.process_time()
        function(*arguments)
        return time.process_time() - began


def search():
    gmbl.Model.search(gmbl.Dataset.load("datafiles/penguins.csv"))  # loads the kernels
    ours, theirs = [], []
    for name in TABLES:
        train = tables.split(name, 0)[0]
        x, y = train.iloc[:, :-1], train.iloc[:, -1]
        ours.append(cpu_seconds(gmbl.Model.search, gmbl.Dataset(x, y)))
        theirs.append(cpu_seconds(table_peers.predict, "catboost", x, y, x[:1]))
        print(f"{name}: {ours[-1]:.1f} s, CatBoost {theirs[-1]:.1f} s", file=sys.stderr)
    yield "search, eight tables", geometric_mean(ours), "CatBoost's fit", geometric_mean(theirs)


def loop():
    """One query as a list, and then adding a row and that query, in a warm process."""
    seconds = []
    for name in TABLES:
        train, test = (part[:3000] for part in tables.split(name, 0))
        x, y, rows = train.iloc[:, :-1], train.iloc[:, -1], test.to_numpy().tolist()[:LOOPS]
        model, peer = gmbl.Model.search(gmbl.Dataset(x, y)), table_peers.fitted("catboost", x, y)

        def ask(predict, rows=rows):
            return [predict(row[:-1]) for row in rows]

        def learn(model=model, rows=rows):
            return [(model.add(row[:-1], row[-1]), model.predict(row[:-1]).values) for row in rows]

        def ours(query, model=model):
            return model.predict(query).values

        theirs = partial(peer.predict, thread_count=1)
        asking = [min(cpu_seconds(ask, each) for _ in range(3)) for each in (ours, theirs)]
        seconds.append(np.array([*asking, cpu_seconds(learn)]) / len(rows))
        print(f"{name}: {seconds[-1] * 1e6} microseconds", file=sys.stderr)
    one, peers, added = np.exp(np.log(seconds).mean(axis=0)).tolist()
    yield "one query, eight tables", one, "CatBoost's predict", peers
    yield "add a row, then a query", added, "CatBoost's predict", peers


def queries():
    """Rows of the data, each moved a little."""
    path, random = data_folder() / "power.csv", np.random.default_rng(0)
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    x, y = table[:, :-1], table[:, -1]
    asked = random.choice(x, QUERIES) + random.normal(0, 0.1 * x.std(axis=0), (QUERIES, x.shape[1]))
    with tempfile.TemporaryDirectory() as folder:
        model, file = Path(folder, "model.json"), Path(folder, "queries.mbl")
        np.savetxt(file, asked, fmt="%.4f")
        run_process([script("gmbl"), "search", path, "--save", model])
        command = ["predict", path, "--model", model, "--queries", file, "--threads", 1]
        ours = run_process([script("gmbl"), *command], repeats=3).seconds
    forest = RandomForestRegressor(random_state=0).fit(x, y)
    yield f"{QUERIES:,} queries", ours, "a forest's", timed(lambda: forest.predict(asked), 3)[0]


def first_run():
    with tempfile.TemporaryDirectory() as folder:
        command = [script("gmbl"), "search", "datafiles/penguins.csv"]
        ours = run_process(["env", f"NUMBA_CACHE_DIR={folder}", *command]).seconds
    theirs = run_process([sys.executable, "-c", SORT], repeats=3).seconds
    yield f"first search, {os.cpu_count()} cores", ours, "compiling numpy.sort", theirs


def main():
    parts = {"search": search, "loop": loop, "queries": queries, "first-run": first_run}
    rows = [row for name in sys.argv[1:] or parts for row in parts[name]()]
    header = ("work", "our seconds", "against", "its seconds", "ratio")
    print_table(header, [(*row, row[1] / row[3]) for row in rows])
