"""The default search's place among the published methods, on 18 tasks of TabArena-Lite.

Arguments: the names of some tasks (default: all); and x1, x10 or x100 for a search that is given so
many times the default's time. Errors are RMSE, 1 - AUC for two classes, and log loss for more.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import gmbl
from tests.benchmarks.common import data_folder, print_table

RATIOS = (0.5, 2.0)  # so that no one task decides the mean
REFERENCE = "CAT (default)"


def measure(task, training_rows, times):
    """The error on the task's test rows, the CPU seconds of the search, and the coverage."""
    header, *lines = (data_folder() / "arena" / f"{task}.csv").read_text().splitlines(True)
    with tempfile.TemporaryDirectory() as folder, gmbl.options(threads=1):
        train, test = Path(folder, "train.csv"), Path(folder, "test.csv")
        train.write_text("".join([header, *lines[:training_rows]]))
        test.write_text("".join([header, *lines[training_rows:]]))
        data, began = gmbl.Dataset.load(train), time.process_time()
        model = gmbl.Model.search(data)
        if times:
            allowed, began = times * (time.process_time() - began), time.process_time()
            model = gmbl.Model.search(data, seconds=allowed)
        seconds, (score,) = time.process_time() - began, model.test(test).scores
    classes = len(model.dataset.schema.outputs[0].classes)
    error = score.log_loss if classes > 2 else 1 - score.auc if classes else score.rmse
    return error, seconds, "-" if classes else f"{score.coverage:.1%}"


def main():
    published = pd.read_csv(data_folder() / "arena" / "published.csv", index_col="task")
    times = next((int(word[1:]) for word in sys.argv[1:] if word[1:].isdigit()), 0)
    tasks = [word for word in sys.argv[1:] if word in published.index] or list(published.index)
    errors, found = published.loc[tasks].iloc[:, 2:].copy(), {}
    gmbl.Model.search(gmbl.Dataset.load("datafiles/penguins.csv"))  # loads the kernels
    for task in tasks:
        found[task] = measure(task, published.train_rows[task], times)
        print(f"{task}: {found[task][0] / errors[REFERENCE][task]:.3f}", file=sys.stderr)
    errors["gmbl"] = [found[task][0] for task in tasks]
    ratios, ranks = errors.div(errors[REFERENCE], axis=0), errors.rank(axis=1)
    print_table(
        ("task", "ratio", "rank", "CPU seconds", "covered"),
        [(task, ratios.gmbl[task], ranks.gmbl[task], *found[task][1:]) for task in tasks],
    )
    print()
    means, order = np.exp(np.log(ratios.clip(*RATIOS)).mean()), ranks.mean().sort_values()
    shown = order.iloc[: order.index.get_loc("gmbl") + 4]
    print_table(
        (f"place of {len(order)}", "method", "ratio", "mean rank"),
        [(place, name, means[name], rank) for place, (name, rank) in enumerate(shown.items(), 1)],
    )
