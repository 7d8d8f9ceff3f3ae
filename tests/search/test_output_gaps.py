"""Several outputs that are each known in other rows, on a synthetic table."""

import numpy as np
import pandas as pd
import pytest

from gmbl import Dataset, Model


def table(rows, seed, share=0.0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.random((rows, 2)), columns=["a", "b"])
    frame["size"] = np.sin(6 * frame.a) + random.normal(0, 0.1, rows)
    frame["kind"] = np.where(frame.b > 0.5, "big", "small")
    frame["cost"] = 3 * frame.a * frame.b + random.normal(0, 0.1, rows)
    for name in ("size", "kind", "cost"):
        frame[name] = frame[name].mask(random.random(rows) < share)
    return frame


def dataset(frame):
    return Dataset(frame.iloc[:, :2], frame.iloc[:, 2:])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("gaps") / "model.gmbl"
    model = Model.search(dataset(table(150, 0, 0.6)), save=path)
    assert "each output uses the rows that have it" in "".join(model.report.notices)
    return path


def test_each_output_is_as_good_as_by_itself(path):
    frame, new = table(150, 0, 0.6), table(300, 1)
    size, kind, cost = Model.load(path).test(dataset(new)).scores
    alone = Model.search(Dataset(frame.iloc[:, :2], frame["size"]))
    assert size.rmse == pytest.approx(
        alone.test(Dataset(new.iloc[:, :2], new["size"])).scores[0].rmse
    )
    assert kind.accuracy > 0.9 and cost.rmse < 0.13


def test_scores_count_only_the_rows_that_have_the_output(path):
    model = Model.load(path)
    found = model.loocv()
    assert found.scores[0].rmse == pytest.approx(np.sqrt(np.nanmean(found.residuals[:, 0] ** 2)))
    assert found.baseline[0].rmse == pytest.approx(np.nanstd(model.dataset.y[:, 0]), rel=0.05)
    assert found.confusion[0].counts.sum() == (~np.isnan(model.dataset.y[:, 1])).sum()
    assert "size" in model.page().html() and "cost" in str(model.explain())


def test_a_row_with_one_output_moves_only_that_output(path):
    model = Model.load(path)
    before = model.predict([0.5, 0.9]).values[0]
    model.add([0.5, 0.9], [before[0] + 0.2, None, None])
    moved = model.predict([0.5, 0.9]).values[0] - before
    assert moved[0] > 0.001 and moved[1:] == pytest.approx(0)
