"""The short path for one row gives what the long way gives."""

import io
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from gmbl import Dataset, GmblError, Model
from gmbl.data.plain_rows import PlainLines
from gmbl.data.queries import from_file

NAMES = ["temp", "grade", "lot"]


def small(classes=False):
    x = [[1.5, "a", 1], [4.0, "b", 2], [9999, "a", 2], [2.0, "True", 1]]
    y = ["no", "yes", "no", "yes"] if classes else [1.0, 2.0, 3.0, 4.0]
    return Dataset(x, y, NAMES, categorical="lot").with_gaps({"temp": [9999]})


ROWS = [
    [2.5, "b", 2],
    (7, "a", "1"),
    [9999, "a", 1],
    [float("nan"), True, 2],
    [None, "c", 3],
    [None, None, 1],
    ["2.5", " b", 2.0],
    {"lot": 1, "temp": np.float64(-3), "grade": "a"},
]


@pytest.mark.parametrize("row", ROWS)
def test_a_query(row):
    np.testing.assert_array_equal(small().encode(row), small().encode([row, row])[:1])


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("y", [7, 0.5, "yes", "maybe"])
def test_an_added_row(row, y):
    short, long = (small(isinstance(y, str)) for _ in range(2))
    short.add(row, y)
    short.add(row, y)
    long.add([row, row], [y, y])
    assert short.schema == long.schema
    for part in ("x", "y", "lines"):
        np.testing.assert_array_equal(getattr(short, part), getattr(long, part))


@pytest.mark.parametrize(("row", "y"), [([float("inf"), "a", 1], 1), ([1, "a", 1], float("nan"))])
def test_what_the_long_way_refuses_is_refused(row, y):
    with pytest.raises(GmblError):
        small().add(row, y)


@pytest.mark.parametrize("classes", [False, True])
def test_one_query_at_a_time_gets_the_answers_of_a_batch(classes):
    random = np.random.default_rng(0)
    x = np.c_[random.random((160, 2)), random.integers(0, 3, 160)]
    y = x.sum(axis=1) + random.normal(0, 0.2, 160)
    y = np.where(y > 2, "high", "low") if classes else y
    model = Model.search(Dataset(x[:80], y[:80], categorical="x3"))
    queries = [[a, b, int(c)] for a, b, c in x[80:].tolist()]
    queries += [[5.0, 0.5, 1], [0.5, 0.5, 7], [float("nan"), 0.5, 1], [1e12, 0.5, 1]]
    batch, single = model.predict(queries), [model.predict(query) for query in queries]
    np.testing.assert_allclose(np.vstack([each.values for each in single]), batch.values, 1e-9)
    assert [each.status[0] for each in single] == batch.status.tolist()
    assert [each.winners[0, 0] for each in single] == batch.winners[:, 0].tolist()


CELLS = ["1", "2", "2.5", "3.125", "2,5", "3,125", "-.5e1", "007", "9999", "1e999", "a", "b", "c"]
CELLS += ["True", "NA", "?", "", " 4 ", "inf", "#3", "5 kg", "A", "1.0", "temp", '"a"', "fail"]


@pytest.mark.parametrize("separator", [",", ";", " ", "\t"])
@pytest.mark.parametrize("seed", range(3))
def test_a_line_of_a_pipe(separator, seed, monkeypatch):
    random, taken = np.random.default_rng(seed), []
    numbers = ["1", "3.125", "2.5"] if seed else ["1", "3,125", "2,5"]
    usual = [numbers, ["a", "b"], ["1", "2"], ["x", "7"]]
    lines = [
        separator.join(random.choice(own if random.random() < 0.85 else CELLS) for own in usual)
        for _ in range(60)
    ]

    def batches():
        arriving = (f"{line}\n".encode() for line in [separator.join([*NAMES, "note"]), *lines])
        pipe = SimpleNamespace(read1=lambda _: next(arriving, b""), fileno=io.BytesIO().fileno)
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=pipe))
        found = from_file("-", small().schema)
        return [repr((b.names, b.columns, b.x.tolist(), list(b.notices), b.fault)) for b in found]

    def watched(self, line, read=PlainLines.read):
        taken.append(read(self, line))
        return taken[-1]

    monkeypatch.setattr(PlainLines, "read", watched)
    short = batches()
    monkeypatch.setattr(PlainLines, "read", lambda self, line: None)
    assert short == batches() and sum(map(bool, taken)) >= 2
