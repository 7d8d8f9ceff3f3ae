"""Modes M and F stay close to the exact mode."""

import numpy as np
import pytest

from tests.engine.cases import inputs_of, leave_out, memory_of, predict, wavy, weights_for

ROWS = 150_000
TOLERANCES = {"M": 0.001, "F": 0.01}
SOME = np.arange(0, ROWS, 1500)


@pytest.fixture(scope="module")
def data():
    return wavy(ROWS, 2)


@pytest.fixture(scope="module")
def memory(data):
    return memory_of(*data)


def difference(ours, exact):
    """Not 0, or no node was added whole."""
    rms = np.sqrt(np.mean((ours - exact) ** 2))
    assert rms > 1e-10
    return rms


@pytest.mark.parametrize("mode", TOLERANCES)
@pytest.mark.parametrize("model", ["A60", "L60", "C70", "E63", "Q70"])
def test_close_to_exact(memory, model, mode):
    exact, ours = (leave_out(memory, f"{model}:{m}N:99", rows=SOME) for m in ("S", mode))
    assert difference(ours, exact) < TOLERANCES[mode] * memory.y.std()


def test_far_from_the_origin(data, memory):
    x, y = data
    far = memory_of(x * 1024 + 2.0**33, y + 1e8)
    near = predict(memory, "Q60:SN:99", x[:50]).mean
    assert difference(predict(far, "Q60:MN:99", far.x[:50]).mean - 1e8, near) < 3e-4


@pytest.mark.parametrize("grouped", [False, True])
def test_left_out_rows_do_not_leak_through_their_node(data, grouped):
    x, y = data
    groups = np.arange(ROWS) // 3 if grouped else None
    x = x[groups] + np.random.default_rng(0).normal(0, 0.02, x.shape) if grouped else x
    marked = y.copy()
    marked[3 : 6 if grouped else 4] = 1e6
    both = leave_out(
        memory_of(x, np.column_stack([y, marked])), "L60:FN:99", groups=groups, rows=[3] * 40
    )
    np.testing.assert_allclose(both[:, 0], both[:, 1], atol=1e-8)


def test_an_answer_does_not_depend_on_the_other_queries(memory):
    together = predict(memory, "L60:FN:99", memory.x[:3000]).mean[:5]
    alone = [predict(memory, "L60:FN:99", query).mean[0] for query in memory.x[:5]]
    np.testing.assert_allclose(alone, together, rtol=1e-10)


def test_queries_away_from_the_rows(memory):
    queries = np.column_stack([np.linspace(1, 3, 60), np.full(60, 0.5)])
    exact, ours = (predict(memory, f"L60:{mode}N:99", queries).mean for mode in "SF")
    np.testing.assert_allclose(ours, exact, atol=0.05)


def test_intervals_categories_and_added_rows(data):
    x, y = data[0].copy(), data[1]
    x[:, 1] = x[:, 1] > 0.5
    memory = memory_of(x[:-50], y[:-50], [0, 2], compiled=True)
    predict(memory, "L50:FN:97", x[:1])
    memory.add(x[-50:], y[-50:, None] + 20, inputs_of(x, [0, 2]))
    exact, ours = (predict(memory, f"L50:{m}N:97", x[:40], level=0.9) for m in "SM")
    assert difference(ours.mean, exact.mean) < 0.002
    np.testing.assert_allclose(ours.mean_margin, exact.mean_margin, rtol=0.05)


@pytest.mark.parametrize("mode", TOLERANCES)
@pytest.mark.parametrize("model", ["A60", "L63"])
def test_weights(data, model, mode):
    x, y = data
    weights = weights_for(ROWS) * np.exp(4 * x[:, 0])
    memory = memory_of(x, y, compiled=True, weights=weights)
    exact, ours = (leave_out(memory, f"{model}:{m}N:99", rows=SOME) for m in ("S", mode))
    assert difference(ours, exact) < TOLERANCES[mode] * y.std()
    exact, ours = (predict(memory, f"{model}:{m}N:99", x[:40], level=0.9) for m in ("S", mode))
    np.testing.assert_allclose(ours.mean_margin, exact.mean_margin, rtol=0.1)
