"""A model is asked from several threads while one changes its rows."""

import copy
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gmbl import Model
from tests.storage.test_added_rows import data_of, sensor
from tests.structure import tables

QUERIES = sensor(3, 5)[:, :2].tolist()


def plain():
    return Model(data_of(sensor(80, 0)), "L50:99"), sensor(30, 1).tolist(), QUERIES


def tuned():
    return Model.search(data_of(sensor(80, 0))), sensor(30, 1).tolist(), QUERIES


def grouped():
    rows = tables.patients(0, count=18).sample(frac=1, random_state=0)
    more = rows[-24:].to_numpy().tolist()
    return Model.search(tables.dataset(rows[:-24])), more, [row[:-1] for row in more[:3]]


@pytest.fixture(autouse=True)
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


@pytest.mark.parametrize("case", [plain, tuned, grouped])
def test_each_answer_is_that_of_the_rows_before_or_after_a_change(case, monkeypatch):
    # Trees take a row in roughly once they have been asked often, and that count would differ.
    monkeypatch.setattr("gmbl.committee.member._MOST_JOINING", 0)
    model, rows, queries = case()
    model.window = len(model.dataset) - 20
    alone, done, asked = (
        pickle.loads(pickle.dumps(model)),
        threading.Event(),
        threading.Event(),
    )

    def changes(own):
        for step, row in enumerate(rows):
            yield own.add(row[:-1], row[-1])
            if step % 10 == 3:
                yield own.remove(own.dataset.lines[5])

    def ask(interval):
        answers = []
        while not done.is_set():
            try:
                answers.append(model.predict(queries, interval).values)
                str(model.neighbors(queries[0]))
            finally:
                asked.set()
        return answers

    with ThreadPoolExecutor(3) as pool:
        askers = [pool.submit(ask, interval) for interval in (False, False, True)]
        try:
            for _ in changes(model):
                asked.clear()
                assert asked.wait(60)
        finally:
            done.set()
    states = [alone.predict(queries).values]
    states += [alone.predict(queries).values for _ in changes(alone)]
    answers = np.concatenate([np.reshape(each.result(), (-1, 3, 1)) for each in askers])
    misses = abs(answers[:, None] - np.array(states)).max(axis=(2, 3))
    assert misses.min(axis=1).max() < 1e-4 and len(set(misses.argmin(axis=1))) > 3
    assert np.allclose(copy.deepcopy(model).predict(queries).values, states[-1], atol=1e-4)
