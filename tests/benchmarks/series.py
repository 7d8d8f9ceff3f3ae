"""The error that a search promises for later rows of two real series, and the one found."""

import numpy as np

from gmbl import Dataset, Model
from tests.benchmarks.common import data_folder, print_table

SERIES = {"melbourne": (), "beijing": "pm2.5"}  # with the output, if it is not the last column


def measure(name, **options):
    folder = data_folder() / "series"
    model = Model.search(Dataset.load(folder / f"{name}.csv", target=SERIES[name]), **options)
    later, promise = model.dataset.like(folder / f"{name}-later.csv"), model.report.later
    found = model.predict_encoded(later.x, interval=True)
    covered = (found.low <= later.y) & (later.y <= found.high)
    error = float(np.sqrt(np.mean((found.values - later.y) ** 2)))
    promised = promise.scores[0].rmse
    near, last = model.report.holdout[0].rmse, promise.last_value[0].rmse
    return near, promised, error, promised / error, f"{covered.mean():.1%}", last


def main():
    print_table(
        ("series", "--time", "holdout", "promised", "found", "ratio", "covered", "last value"),
        [(name, time, *measure(name, time=time)) for name in SERIES for time in (False, True)],
    )
