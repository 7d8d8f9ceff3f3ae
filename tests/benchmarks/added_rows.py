"""How often a saved model stops a sound batch of real rows, and how often a spoilt one.

It takes the tables in the data's folders `tables`, `groups`, `forecasts` and `series`.
"""

import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from gmbl import Dataset, GmblError, Model
from tests.benchmarks.common import data_folder, print_table

MOST_ROWS, BATCH, BATCHES = 1_500, 20, 10
read = partial(pd.read_csv, keep_default_na=False, na_values=[""])


def splits():
    """The kind of rows, the table's name, the rows to search, and the rows to add."""
    folder = data_folder()
    for path in sorted(set(folder.glob("tables/*.csv")) - {folder / "tables" / "peers.csv"}):
        table = read(path)[:MOST_ROWS]
        table = table.astype(dict.fromkeys(table.select_dtypes(bool), str))
        orders = {"at random": table.sample(frac=1, random_state=0), "next in the file": table}
        numbers = table.iloc[:, :-1].select_dtypes("number").dropna(axis=1, how="all")
        if len(numbers.columns) and table.iloc[:, -1].nunique() > 1:
            y = table.iloc[:, -1].rank(method="dense")
            strongest = numbers.rank().corrwith(y).abs().idxmax()
            orders["new region"] = orders["at random"].sort_values(strongest, kind="stable")
        for kind, rows in orders.items():
            yield kind, path.stem, rows[: 2 * len(rows) // 3], rows[2 * len(rows) // 3 :]
    for kind, pattern in [("subjects", "groups/*-new.csv"), ("later", "forecasts/*-new.csv")]:
        for path in sorted(folder.glob(pattern)):
            name = path.stem.removesuffix("-new")
            yield kind, name, read(path.with_stem(name)), read(path)
    for name, output in [("melbourne", None), ("beijing", "pm2.5")]:
        old, new = (read(folder / "series" / f"{name}{end}.csv") for end in ("", "-later"))
        if output:
            old, new = (each.drop(columns=output).join(each[output]) for each in (old, new))
        yield "later", name, old[-MOST_ROWS:], new[:MOST_ROWS]


def spoilings(model, rows):
    """A fault's name, the column that has it, and that column's values."""
    output, held = rows.columns[-1], model.report.holdout[0]
    y = rows[output]
    if held.rmse is None:
        classes = list(model.dataset.schema.outputs[0].classes)
        yield "classes swapped", output, y.map(dict(zip(classes, np.roll(classes, 1), strict=True)))
    else:
        yield "output shifted by 8 typical misses", output, y + 8 * held.rmse
        yield "output times 1,000", output, y * 1000
        yield "output over 1,000", output, y / 1000
        yield "output times 2.2", output, y * 2.2
    numeric = rows.select_dtypes("number")
    if numbers := [use for use in model.importance() if use.used and use.name in numeric]:
        name = max(numbers, key=lambda use: use.importance).name
        kind = "number" if held.rmse else "class"
        yield f"main input of a {kind} times 1,000", name, rows[name] * 1000
        yield f"main input of a {kind} in Fahrenheit", name, rows[name] * 1.8 + 32


def trials(kind, old, new, folder):
    """What was tried, and whether it was stopped."""

    def written(*parts):
        pd.concat(parts).to_csv(folder / "data.csv", index=False)
        return folder / "data.csv"

    def stops(*parts):
        try:
            Model.load(folder / "model.json", written(*parts))
        except GmblError as error:
            if "does not fit" not in str(error):
                raise
            return str(error)
        return ""

    model = Model.search(
        Dataset.load(written(old), target=old.columns[-1]), save=folder / "model.json"
    )
    yield f"sound: {kind}", stops(old, new)
    for start in range(0, min(len(new), BATCH * BATCHES), BATCH):
        yield f"sound: {kind}", stops(old, new[start : start + BATCH])
    if kind == "subjects":
        for _, rows in list(new.groupby(new.columns[0]))[: 2 * BATCHES]:
            yield "sound: one subject", stops(old, rows)
    if kind in ("at random", "new region"):
        yield (
            "sound: grown and shuffled",
            stops(pd.concat([old, new]).sample(frac=1, random_state=1)),
        )
    if kind == "at random":
        yield "sound: half replaced", stops(old[len(new) :], new)
        output = old.columns[-1]
        yield "output sorted apart", stops(old.assign(**{output: np.sort(old[output])}))
    if kind in ("at random", "later"):
        rows = new[: 2 * BATCH]
        for fault, name, values in spoilings(model, rows):
            yield f"{kind}: {fault}", stops(old, rows.assign(**{name: values}))


def main():
    results = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for kind, name, old, new in splits():
            for trial, cause in trials(kind, old, new, Path(folder)):
                results[trial].append(bool(cause))
                if bool(cause) == trial.startswith("sound"):
                    print(f"{name}, {trial}: {cause or 'taken'}", flush=True)
    rows = [(trial, sum(stops), len(stops)) for trial, stops in sorted(results.items())]
    print_table(("rows", "stopped", "of"), rows)
