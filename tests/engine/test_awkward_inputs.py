"""Data on which local regression is known to go wrong. Each case stands for a kind of fault."""

import numpy as np
import pytest

from gmbl.engine.exclusion import Exclusion
from gmbl.errors import GmblError
from gmbl.gmstring.predictor import GmstringPredictor
from gmbl.gmstring.syntax import Gmstring
from tests.engine.cases import in_pairs, leave_out, memory_of, predict, wavy, weights_for
from tests.naive import Oracle

pytestmark = pytest.mark.filterwarnings("error")

FIVE = np.arange(5.0)
CASES = {
    "weights underflow": ([0, 1, 2], [10, 20, 30], "A10:9", [0.4, 0.5, 100], [10, 15, 30]),
    "weights underflow in a fit": ([0, 1, 2], [10, 20, 30], "Q10:9", [0.5, 1e5], [15, 30]),
    "tie in distance": ([-1, 1], [10, 20], "A01:9", [0], [15]),
    "tie hidden by rounding": ([1e9 + 0.1, 1e9 + 0.7], [10, 20], "A01:9", [1e9 + 0.4], [15]),
    "more ties than k": ([1, 1, 1, 1, 2], [1, 2, 3, 6, 11], "A03:9", [1], [3]),
    "collinear": (np.outer(FIVE[:4], [1, 2]), [1, 4, 7, 10], "L90:99", [1.5, 3, 3, 0], [5.5, 5.5]),
    "locally collinear": (np.outer(FIVE[:4], [1, 2]), [1, 4, 7, 10], "L70:99", [3, 0], [5.5]),
    "constant input": ([5, 5, 5], [9, 10, 11], "L50:9", [6, np.nan], [10, 10]),
    "no local spread": ([5, 5, 5, 9], [9, 10, 11, 50], "L03:9", [6], [10]),
    "spread is rounding": ([0.3, 0.30000000000000004, 1], [1, 2, 3], "L02:9", [0.4], [1.5]),
    "too few points": ([0, 0, 0, 1], [0, 0, 0, 10], "Q90:9", [2], [28]),
    "timestamps": (1.7e9 + FIVE, 10 * FIVE, "L70:9", [1700000002.5], [25]),
    "k above the row count": ([0, 1, 2], [10, 20, 30], "A05:9", [0], [20]),
    "one row": ([3], [7], "Q43:9", [9], [7]),
    "no input used": ([0, 1, 2], [10, 20, 60], "Q01:-", [0], [30]),
    "missing or too far": ([0, 1], [1, 2], "L40:9", [np.nan, np.inf, 2e6, -1e308], [np.nan] * 4),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("step", [1, -1], ids=["forward", "reversed"])
def test_known_answers(name, step, compiled):
    x, y, text, queries, expected = CASES[name]
    memory = memory_of(x[::step], y[::step], compiled=compiled)
    np.testing.assert_allclose(predict(memory, text, queries).mean[:, 0], expected, rtol=1e-9)


@pytest.mark.parametrize("text", ["L70:9", "L03:9", "Q90:9"])
@pytest.mark.parametrize("unit", [1e-250, 1e-9, 1e9, 1e250])
def test_tiny_and_huge_units(text, unit, compiled):
    fits = predict(memory_of(unit * FIVE, 1 + 10 * FIVE, compiled=compiled), text, [3.5 * unit])
    assert fits.mean == pytest.approx(36)

    x, y = wavy(30, 1)
    ordinary, scaled = (
        predict(memory_of(x, y * factor, compiled=compiled), text, x[:3], level=0.9, gradient=True)
        for factor in (1, unit)
    )
    for part, wanted in in_pairs(scaled, ordinary):
        np.testing.assert_allclose(part / unit, wanted, rtol=1e-6)


def test_leave_one_out_among_repeats(compiled):
    memory = memory_of([0, 0, 7], [1, 5, 9], compiled=compiled)
    assert leave_out(memory, "A01:9")[:, 0].tolist() == [5, 1, 3]


def test_nothing_left_to_predict_from(compiled):
    for text in ("A01:9", "L50:9", "L90:9"):
        memory = memory_of([0, 1, 2], [1, 5, 9], compiled=compiled)
        assert np.isnan(leave_out(memory, text, groups=np.zeros(3, int))).all()
        assert np.isnan(leave_out(memory, text, ordered=True)[:, 0]).tolist() == [
            True,
            False,
            False,
        ]
        assert np.isnan(predict(memory.take(np.arange(0)), text, [1], level=0.9).margin).all()
        assert leave_out(memory, text, rows=[]).shape == (0, 1)


@pytest.mark.parametrize("weights", [None, weights_for(400_000)], ids=["plain", "weighted"])
def test_very_many_rows_at_one_point(weights):
    """If each read all the others, this would take an hour."""
    x = np.tile([0.0, 1.0], 200_000)
    assert (leave_out(memory_of(x, x + 1, weights=weights), "A05:9")[:, 0] == x + 1).all()

    y, w = np.random.default_rng(0).random(len(x)), 1 + 0 * x if weights is None else weights
    others = (w[::2] @ y[::2] - (w * y)[::2]) / (w[::2].sum() - w[::2])
    np.testing.assert_allclose(leave_out(memory_of(x, y, weights=weights), "L05:9")[::2, 0], others)


@pytest.mark.parametrize("text", ["A03:99", "L50:97", "Q62:90"])
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("weights", [None, weights_for(900) * ([1e6] + [1] * 899)])
def test_stacked_rows_keep_their_own_answers(text, grouped, weights):
    random = np.random.default_rng(1)
    x, y = random.integers(0, 3, (900, 2)), random.random((900, 2))
    groups = random.integers(0, 900, 900) if grouped else None
    answers = leave_out(memory_of(x, y, None, True, weights), text, groups=groups)
    oracle = Oracle(x, y, text, None, weights)
    np.testing.assert_allclose(answers[:20], [oracle.leave_out(row, groups) for row in range(20)])


@pytest.mark.parametrize("text", ["L90:99", "Q90:99"])
def test_an_outlier_costs_the_global_fit_no_slope(text):
    x, _ = wavy(50, 2)
    x[0, 0] = 1e7 if text[0] == "L" else 1e3
    y = x @ [2, -3]
    np.testing.assert_allclose(leave_out(memory_of(x, y), text)[:, 0], y, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("model", "LEQ")
@pytest.mark.parametrize("weights", [None, weights_for(60)])
def test_rows_alone_in_their_level(model, weights):
    x, y = wavy(60, 3)
    x[:, 1] = x[:, 1] > 0.5
    x[:, 2] = np.minimum(np.arange(60), 12 + np.arange(60) % 3)
    oracle = Oracle(x, y, f"{model}90:999", [0, 0, 15], weights)
    answers = leave_out(memory_of(x, y, [0, 0, 15], weights=weights), f"{model}90:999")
    np.testing.assert_allclose(answers, [oracle.leave_out(row) for row in range(60)], atol=1e-9)


def test_a_far_away_group_of_outputs_spoils_no_other(compiled):
    x, y = wavy(300, 1)
    spoiled = np.where(x[:, 0] > 0.99, 1e15, y)
    near = np.linspace(0.1, 0.3, 20)
    clean, dirty = (
        predict(memory_of(x, v, compiled=compiled), "L40:9", near) for v in (y, spoiled)
    )
    np.testing.assert_allclose(dirty.mean, clean.mean, atol=1e-9)


def test_too_many_terms_are_refused_before_any_work():
    memory = memory_of(*wavy(3, 5000))
    with pytest.raises(GmblError, match="12,507,501 terms, and the limit is 2,000"):
        leave_out(memory, "Q40:{9}")
    with pytest.raises(GmblError, match="limit is 2,000"):
        predict(memory, "A40:{9}", memory.x, gradient=True)
    assert predict(memory, "A01:{9}", memory.x).mean == pytest.approx(memory.y)


@pytest.mark.parametrize("width", [1e-30, 1e30])
def test_extreme_widths(width, compiled):
    x, y = wavy(40, 2)
    gmstring = Gmstring.parse("L40:99").override(width=width)
    memory = memory_of(x, y, compiled=compiled)
    limit = leave_out(memory, "A01:99" if width < 1 else "L90:99")
    answers = GmstringPredictor(gmstring).leave_out(memory, np.arange(40), Exclusion())
    np.testing.assert_allclose(answers, limit)
