"""The mixed model against dense algebra and statsmodels."""

from dataclasses import replace

import numpy as np
import pytest

from gmbl.committee.committee import Committee
from gmbl.committee.features import Basis, Curve
from gmbl.data.schema import Input
from gmbl.engine.rows import Rows
from gmbl.structure.mixed import FREE, FittedMixed, MixedModel
from gmbl.structure.panel import WINDOW, Layout, Panel
from gmbl.structure.reml import estimated
from gmbl.structure.terms import TIME, Cell, Drift, Level, Season, Slope, Wander
from gmbl.structure.timeline import Timeline

TERMS = (
    Level(variance=2.0),
    Slope(2, 1.0, 0.5, pivot=0.2),
    Wander(TIME, 5.0, 0.7),
    Drift(TIME, 30.0, 0.4, damping=3.0),
    Season(TIME, 40.0, 0.3, length=4.0, width=0.5),
    Cell(1, variance=0.1, along=Slope(2)),
)
MODEL = MixedModel(TERMS, 0.3, Basis((Curve(2, (0.0, 1.0)),)), priors=(3.0, 1.0))


def panel_of(x, y, weight=None, ignored=()):
    memory = Rows(x, y[:, None], [Input(name, low=0, high=1) for name in "gtx"], weight=weight)
    layout = Layout((0,), Timeline((1,)), 1)
    return Panel(memory, layout, Committee(3, ()), [2], False, np.array(ignored, int))


@pytest.fixture(scope="module")
def fitted():
    random = np.random.default_rng(0)
    x = np.column_stack([random.integers(0, 4, 90), random.integers(0, 25, 90), random.random(90)])
    weight = random.choice([0.5, 1, 1, 1, 3], 90)
    return FittedMixed(MODEL, panel_of(x, random.normal(size=90), weight, [7]), slice(0, 1))


def kriged(panel, query, known):
    """The mean and deviation of an observation, from one matrix for all the `known` rows."""
    known = np.flatnonzero(known & (np.arange(len(known)) != 7))
    x = np.vstack([panel.x[known], query])
    line = MODEL.basis.terms(x)[0][:, 1]
    own = sum(t.variance * t.between(x[:, None], x) for t in TERMS)
    whole = FREE + 3.0 * np.outer(line, line) + own * (x[:, None, 0] == x[:, 0])
    whole += np.diag(0.3 / np.append(panel.memory.weight[known], 1))
    shares = np.linalg.solve(whole[:-1, :-1], whole[:-1, -1])
    return shares @ panel.memory.y[known, 0], np.sqrt(whole[-1, -1] - shares @ whole[:-1, -1])


def assert_equal(forecast, expected):
    np.testing.assert_allclose(np.hstack(forecast[:2]), expected, rtol=1e-5, atol=1e-6)


def test_queries_of_known_and_new_groups(fitted):
    panel, queries = fitted.panel, np.array([[0, 3.5, 0.2], [2, 30, 0.9], [9, 4, 0.5]])
    x = panel.columns(queries, queries[:, 1])
    windows = panel.locate(panel.find(queries), queries[:, 1])[0]
    everything = np.ones(90, bool)
    assert_equal(fitted.predict(x, windows, None), [kriged(panel, q, everything) for q in x])


@pytest.mark.parametrize("together", [1, 3])
def test_leaving_out_equals_a_refit(fitted, together):
    panel, rows = fitted.panel, np.arange(20)
    labels = panel.groups * 100 + np.arange(90) // together
    expected = [kriged(panel, panel.x[row], labels != labels[row]) for row in rows]
    assert_equal(fitted.leave_out(rows, labels, None), expected)


def test_a_stranger_knows_nothing_of_its_group(fitted):
    panel = fitted.panel
    found = fitted.predict(panel.x[:9], np.full(9, -1), None, strangers=panel.groups[:9])
    assert_equal(
        found, [kriged(panel, panel.x[i], panel.groups != panel.groups[i]) for i in range(9)]
    )


def test_a_forecast_knows_nothing_after_its_origin(fitted):
    panel, rows = fitted.panel, np.flatnonzero(fitted.panel.x[:, TIME] > 12)
    origins = panel.x[rows, TIME] - 1 - rows % 5
    found = fitted.predict(panel.x[rows], panel.window_of[rows], None, origins)
    known = panel.x[:, TIME] <= origins[:, None]
    assert_equal(found, [kriged(panel, *each) for each in zip(panel.x[rows], known, strict=True)])


def test_windows_lose_nothing_of_a_process_that_remembers_only_its_last_value():
    size, keep = 3 * WINDOW + 17, np.exp(-1 / 5)
    y = np.random.default_rng(0).normal(size=size)
    panel = panel_of(np.column_stack([0 * y, np.arange(size), 0 * y]), y)
    panel.set_offsets(np.arange(size), np.zeros((size, 1)))
    fitted = FittedMixed(MixedModel((Wander(TIME, 5.0),), 1e-10), panel, slice(0, 1))
    origins = np.arange(size - 1.0)
    windows = panel.locate(np.zeros(size - 1, int), origins)[0]
    found = fitted.predict(panel.x[1:], windows, np.zeros((size - 1, 1)), origins)
    np.testing.assert_allclose(found.mean[:, 0], keep * y[:-1], atol=1e-6)
    assert max(len(panel.rows(each)) for each in windows) == WINDOW


def test_the_variances_are_those_of_statsmodels():
    mixed = pytest.importorskip("statsmodels.api").MixedLM
    random = np.random.default_rng(1)
    group, u = np.repeat(np.arange(150), random.integers(2, 9, 150)), random.normal(0, 2, 150)
    x = random.random(len(group))
    y = 9 * x + u[group] + random.normal(size=len(x))
    panel = panel_of(np.column_stack([group, 0 * x, x]), y)
    found = estimated(FittedMixed(replace(MODEL, terms=(Level(),)), panel, slice(0, 1)))
    theirs = mixed(y, np.column_stack([x * 0 + 1, x]), group).fit()
    expected = theirs.cov_re[0, 0], theirs.scale
    assert (found.terms[0].variance, found.noise) == pytest.approx(expected, rel=0.02)
