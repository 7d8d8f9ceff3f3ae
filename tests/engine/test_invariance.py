"""What must not change an answer: row order, units, threads, and the way rows came in."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gmbl.engine.runtime.workers import working_on
from tests.engine.cases import in_pairs, inputs_of, leave_out, memory_of, predict, wavy, weights_for

GMSTRINGS = ["A03:999", "L40:989", "C62:907", "E07:999", "Q70:999", "Q90:999"]


@pytest.mark.parametrize("text", GMSTRINGS)
def test_row_order_units_and_offsets(text, compiled):
    x, y = wavy(320, 3)
    x = np.round(x * 16)  # many ties
    queries = x[:20] + 0.5
    order, unit, offset = np.random.default_rng(0).permutation(320), [1e-6, -3, 1e5], [0, 1e8, 7]
    before = memory_of(x, y, compiled=compiled)
    after = memory_of(x[order] * unit + offset, y[order], compiled=compiled)
    np.testing.assert_allclose(leave_out(after, text), leave_out(before, text)[order], atol=1e-6)
    moved = predict(after, text, queries * unit + offset, gradient=True)
    fits = predict(before, text, queries, gradient=True)
    np.testing.assert_allclose(moved.mean, fits.mean, atol=1e-6)
    np.testing.assert_allclose(moved.slope[..., 0] * unit, fits.slope[..., 0], atol=1e-6)


def test_intervals_ignore_row_order_and_units():
    x, y = wavy(700, 2)
    before = predict(memory_of(x, y), "A03:99", x[:5], level=0.9)
    after = predict(memory_of(x[::-1] * 7 + 3, y[::-1] * 2 - 9), "A03:99", x[:5] * 7 + 3, level=0.9)
    np.testing.assert_allclose(after.margin, 2 * before.margin)


@pytest.mark.parametrize("text", ["A05:99", "L70:99", "Q43:99", "L60:FN:99"])
def test_threads_change_no_bit(text):
    x, y = wavy(40_000 if "F" in text else 8000, 2)
    answers = []
    for threads in (1, 3):
        with working_on(threads=threads):
            answers.append(leave_out(memory_of(x, y), text))
    assert (answers[0] == answers[1]).all()


@pytest.mark.parametrize("text", ["A02:999", "L53:999", "C70:999", "Q90:999", "C90:999"])
def test_added_rows_count_as_if_they_had_always_been_there(text, compiled):
    x, y = wavy(330, 3)
    x[300:, 0] += np.linspace(0, 1, 30)  # the range grows
    x[:, 2] = np.arange(330) % np.where(np.arange(330) < 320, 2, 3)  # and a level appears
    memory = memory_of(x[:300], y[:300], [0, 0, 2], compiled)
    for rows in range(303, 331, 3):
        predict(memory, text, x[:1])
        levels = [0, 0, int(x[:rows, 2].max()) + 1]
        memory.add(x[rows - 3 : rows], y[rows - 3 : rows, None], inputs_of(x[:rows], levels))
        fresh, latest = memory_of(x[:rows], y[:rows], levels), np.arange(rows - 8, rows)
        np.testing.assert_allclose(*(predict(m, text, x[-8:]).mean for m in (memory, fresh)))
        np.testing.assert_allclose(*(leave_out(m, text, rows=latest) for m in (memory, fresh)))


def test_each_added_row_is_found_before_and_after_the_tree_is_rebuilt():
    x, y = wavy(1000, 2)
    x[:, 0] = np.arange(1000)
    memory = memory_of(x[:500], y[:500], compiled=True)
    for row in range(500, 1000):
        memory.add(x[row : row + 1], y[row : row + 1, None], inputs_of(x[: row + 1]))
        assert predict(memory, "A01:99", x[row]).mean == y[row]


@pytest.mark.parametrize("text", ["A02:99", "L70:99", "Q90:99"])
def test_added_rows_bring_their_weights_and_move_the_median(text, compiled):
    x, y = wavy(400, 2)
    weights = weights_for(400) * np.where(np.arange(400) < 300, 1, 50)
    memory = memory_of(x[:300], y[:300], None, compiled, weights[:300])
    predict(memory, text, x[:1], level=0.9)
    memory.add(x[300:], y[300:, None], inputs_of(x), weights[300:])
    fresh = memory_of(x, y, weights=weights)
    grown, expected = (predict(m, text, x[-9:], level=0.9, gradient=True) for m in (memory, fresh))
    for ours, theirs in in_pairs(grown, expected):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)


@pytest.mark.parametrize("text", ["A03:99", "L60:99", "Q90:99"])
def test_equal_weights_are_no_weights(text, compiled):
    x, y = wavy(300, 2)
    plain, weighted = (
        predict(memory_of(x, y, None, compiled, weights), text, x[:9], level=0.9, gradient=True)
        for weights in (None, np.full(300, 7e-30))
    )
    for ours, theirs in in_pairs(weighted, plain):
        np.testing.assert_allclose(ours, theirs)


def test_a_new_class_adds_a_column(compiled):
    memory = memory_of([0, 1], [[1, 0], [0, 1]], compiled=compiled)
    predict(memory, "A01:9", [0])
    memory.add(np.array([[2.0]]), np.array([[0.0, 0, 1]]), inputs_of(np.array([[0.0], [2]])))
    assert (predict(memory, "A01:9", [0, 1, 2]).mean == np.eye(3)).all()


def test_a_pickled_memory_answers_the_same():
    memory = memory_of(*wavy(300, 2), compiled=True)
    answers = leave_out(memory, "L52:99")
    assert (leave_out(pickle.loads(pickle.dumps(memory)), "L52:99") == answers).all()


def test_small_jobs_load_neither_numba_nor_scipy_until_many_come_for_many_rows():
    program = """
import sys
from tests.engine.cases import *
memory = memory_of(*wavy(500, 3))
for text in ("L40:999", "A05:FN:999", "Q90:999"):
    predict(memory, text, memory.x[:3], gradient=True), leave_out(memory, text)
assert not {"numba", "scipy"} & set(sys.modules)
memory, loaded = memory_of(*wavy(200_000, 2)), []
for row in range(300):
    assert predict(memory, "A01:99", memory.x[row]).mean == memory.y[row]
    loaded.append("numba" in sys.modules)
assert (loaded[10], loaded[-1]) == (False, True)
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[2])
