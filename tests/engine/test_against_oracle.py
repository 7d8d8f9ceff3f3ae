"""Both paths against the naive oracle, for random data and random gmstrings."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.engine.cases import leave_out, memory_of, predict, predictor_of, weights_for
from tests.naive import Oracle

COLUMNS = {
    "uniform": lambda random, rows: random.random(rows),
    "skewed": lambda random, rows: random.lognormal(0, 1, rows) * 1e-7,
    "grid": lambda random, rows: random.integers(0, 5, rows) * 0.1,
    "timestamps": lambda random, rows: 1.7e9 + random.integers(0, 1000, rows),
    "constant": lambda random, rows: np.full(rows, 3.0),
    "category": lambda random, rows: random.integers(0, 3, rows),
}


@st.composite
def problems(draw, smooth="012345678"):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    kinds = random.choice(["uniform", "uniform", *COLUMNS], random.integers(1, 5))
    rows = random.choice([1, 2, 5, 12, 40, 150, 400, 700])
    x = np.column_stack([COLUMNS[kind](random, rows) for kind in kinds]).astype(float)
    if len(kinds) > 1 and "category" not in kinds[:2] and random.random() < 0.15:
        x[:, 1] = 2 * x[:, 0]
    y = random.standard_normal((rows, random.integers(1, 4))) + random.choice([0, 1e5])
    code = random.choice(list(smooth))
    neighbors = random.choice([0, random.integers(1, 10)]) or int(code == "0")
    scales = "".join(random.choice(list("-0159999788"), len(kinds)))
    text = f"{random.choice(list('ALCEQ'))}{code}{neighbors}:{scales}"
    weights = weights_for(rows, random) if random.random() < 0.4 else None
    return random, x, y, [3 * (kind == "category") for kind in kinds], text, weights


def assert_agree(oracle, answers, expected):
    """`expected(i)` is the oracle's answer. Fits close to the eigenvalue threshold may differ."""
    compared = 0
    for index, answer in enumerate(answers):
        oracle.borderline = False
        wanted = expected(index)
        if not oracle.borderline:
            size = max(np.ptp(oracle.y), 1, np.nan_to_num(abs(wanted - oracle.y.mean()).max()))
            np.testing.assert_allclose(answer, wanted, rtol=0, atol=1e-6 * size)
            compared += 1
    assume(compared)


def queries_for(random, x, levels, count):
    """Mixtures of stored rows, stored rows themselves, and a few outside the data."""
    first, second = x[random.integers(0, len(x), (2, count))]
    queries = first + (second - first) * random.choice([0, 0.5, 0.3, 0.8, 2.5], (count, 1))
    return np.where(levels, random.integers(-1, 3, queries.shape), queries)


PATHS = pytest.mark.parametrize(
    ("smooth", "compiled"), [("012345678", False), ("012345678", True), ("9", False)]
)


@PATHS
@settings(max_examples=150)
@given(data=st.data())
def test_predictions(smooth, compiled, data):
    random, x, y, levels, text, weights = data.draw(problems(smooth))
    queries = queries_for(random, x, levels, 40 if compiled else 8)
    oracle, memory = Oracle(x, y, text, levels, weights), memory_of(x, y, levels, compiled, weights)
    answers = predict(memory, text, queries, gradient=bool(random.integers(2))).mean
    assert_agree(oracle, answers[:8], lambda index: oracle.predict(queries[index]))


@PATHS
@settings(max_examples=200)
@given(data=st.data())
def test_leaving_out(smooth, compiled, data):
    random, x, y, levels, text, weights = data.draw(problems(smooth))
    groups = [None, None, random.integers(0, 3, len(x)), random.integers(0, len(x), len(x))]
    rule = {"groups": groups[random.integers(4)], "ordered": random.random() < 0.35}
    rows = random.permutation(len(x))[: None if compiled or smooth == "9" else 8]
    answers = leave_out(memory_of(x, y, levels, compiled, weights), text, rows=rows, **rule)
    oracle = Oracle(x, y, text, levels, weights)
    assert_agree(oracle, answers[:8], lambda index: oracle.leave_out(rows[index], **rule))


@PATHS
@settings(max_examples=60)
@given(data=st.data())
def test_mean_margin_follows_from_the_rows_influence(smooth, compiled, data):
    random, x, y, levels, text, weights = data.draw(problems(smooth))
    assume(len(x) > 30)
    queries = queries_for(random, x, levels, 20)
    fits = predict(memory_of(x, y, levels, compiled, weights), text, queries, level=0.9)
    oracle, rows = Oracle(x, y, text, levels, weights), np.arange(len(x))
    for query, margin, mean_margin in zip(queries[:4], fits.margin, fits.mean_margin, strict=False):
        variance = (oracle.influence(query, rows) ** 2 / oracle.weights).sum()
        if not oracle.borderline:
            assert (mean_margin / margin) ** 2 == pytest.approx(variance / (1 + variance), rel=1e-4)


@pytest.mark.parametrize("compiled", [False, True])
@settings(max_examples=50)
@given(problems("0123456789"))
def test_neighbors(compiled, problem):
    random, x, y, levels, text, weights = problem
    queries, count = queries_for(random, x, levels, 3), random.integers(1, 12)
    memory, oracle = memory_of(x, y, levels, compiled, weights), Oracle(x, y, text, levels, weights)
    found = predictor_of(text, memory).neighbors(memory, queries, min(count, len(x)))
    for query, rows, distances, masses in zip(queries, *found, strict=True):
        everywhere = oracle.distances(query, np.arange(len(x)))
        assert len(set(rows)) == min(count, len(x))
        np.testing.assert_allclose(distances, np.sort(everywhere)[:count], rtol=1e-9)
        np.testing.assert_allclose(distances, everywhere[rows], rtol=1e-9)
        kernel = masses / oracle.weights[rows]
        np.testing.assert_allclose(kernel, oracle.masses(everywhere)[rows], rtol=1e-6, atol=1e-15)


@pytest.mark.parametrize("text", ["A03:99", "A60:99", "L62:98", "L90:99", "Q90:9-"])
@pytest.mark.parametrize("rule", [{}, {"ordered": True}, {"groups": np.arange(300) // 4}])
def test_very_many_classes(text, rule, compiled):
    random = np.random.default_rng(0)
    x, y, weights = (
        random.random((300, 2)),
        np.eye(80)[random.integers(0, 80, 300)],
        weights_for(300),
    )
    answers = leave_out(memory_of(x, y, None, compiled, weights), text, **rule)
    oracle = Oracle(x, y, text, None, weights)
    expected = [oracle.leave_out(row, **rule) for row in range(20, 300, 40)]
    np.testing.assert_allclose(answers[20::40], expected, atol=1e-9)
