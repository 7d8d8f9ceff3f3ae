"""Other people's software, and NIST's certified fits."""

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsRegressor
from statsmodels.nonparametric.kernel_regression import KernelReg
from statsmodels.regression.linear_model import WLS

from tests.engine.cases import leave_out, memory_of, predict, wavy

SCALES = np.array([1, 0.5, 1])  # "989"


def on_the_unit_cube(rows):
    x, y = wavy(rows, 3)
    return (x - x.min(axis=0)) / np.ptp(x, axis=0), y, wavy(15, 3, seed=1)[0]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("text", "kind", "width"), [("A60:989", "lc", 0.125), ("L70:989", "ll", 0.25 / 2**0.5)]
)
def test_kernel_regression(text, kind, width, compiled):
    x, y, queries = on_the_unit_cube(300)
    expected = KernelReg(y, x, "ccc", kind, bw=width / SCALES).fit(queries)
    fits = predict(memory_of(x, y, compiled=compiled), text, queries, gradient=True)
    np.testing.assert_allclose(fits.mean[:, 0], expected[0], atol=1e-9)
    if kind == "ll":
        np.testing.assert_allclose(fits.slope[..., 0], expected[1], atol=1e-8)


@pytest.mark.parametrize("k", [1, 7])
def test_nearest_neighbors(k, compiled):
    x, y, queries = on_the_unit_cube(400)
    peer, memory = KNeighborsRegressor(k).fit(x * SCALES, y), memory_of(x, y, compiled=compiled)
    answers = predict(memory, f"A0{k}:989", queries).mean[:, 0]
    np.testing.assert_allclose(answers, peer.predict(queries * SCALES))
    np.testing.assert_allclose(
        leave_out(memory, f"A0{k}:989")[:, 0], y[peer.kneighbors()[1]].mean(1)
    )


@pytest.mark.parametrize("model", "ALQ")
@pytest.mark.parametrize("weights", [None, np.linspace(1, 40, 25) ** 3], ids=["plain", "weighted"])
def test_least_squares_intervals(model, weights):
    def terms(x):
        a, b = x.T
        return np.array([a**0, a, b, a * a, a * b, b * b][: {"A": 1, "L": 3, "Q": 6}[model]]).T

    x, y = wavy(25, 2)
    x, queries = x * [10, 0.1], np.array([[3, 0.02], [14, -0.05]])
    median = 1 if weights is None else np.median(weights)
    peer = WLS(y, terms(x), 1 if weights is None else weights).fit()
    expected = peer.get_prediction(terms(queries), weights=median).summary_frame(alpha=0.1)
    fits = predict(
        memory_of(x, y, weights=weights), f"{model}90:99", queries, level=0.9, gradient=True
    )
    np.testing.assert_allclose((fits.mean + fits.margin)[:, 0], expected["obs_ci_upper"])
    np.testing.assert_allclose((fits.mean - fits.mean_margin)[:, 0], expected["mean_ci_lower"])
    np.testing.assert_allclose(fits.noise, (peer.scale / median) ** 0.5)
    for axis, step in enumerate(np.eye(2) if model != "A" else []):
        slope = peer.t_test((terms(queries + step) - terms(queries - step)) / 2)
        np.testing.assert_allclose(fits.slope[:, axis, 0], slope.effect)
        upper = (fits.slope + fits.slope_margin)[:, axis, 0]
        np.testing.assert_allclose(upper, slope.conf_int(alpha=0.1)[:, 1])


def fit_at_zero(path, text):
    rows = np.loadtxt(path, delimiter=",", skiprows=1)
    memory = memory_of(rows[:, :-1], rows[:, -1])
    return memory, predict(memory, text, 0 * rows[0, :-1], level=0.95, gradient=True)


def test_nist_longley(reference_data):
    _, fits = fit_at_zero(reference_data / "nist_longley.csv", "L90:{9}")
    slopes = [15.0618722713733, -0.035819179292591, -2.02022980381683, -1.03322686717359]
    slopes += [-0.0511041056535807, 1829.15146461355]
    np.testing.assert_allclose(fits.slope.ravel(), slopes, rtol=1e-9)
    np.testing.assert_allclose(fits.mean, -3482258.63459582, rtol=1e-9)
    np.testing.assert_allclose(fits.noise, 304.854073561965, rtol=1e-9)


def test_nist_pontius(reference_data):
    memory, fits = fit_at_zero(reference_data / "nist_pontius.csv", "Q90:9")
    bend = (predict(memory, "Q90:9", [1e6], gradient=True).slope - fits.slope) / 2e6
    found = [part.item() for part in (fits.mean, fits.slope, bend, fits.noise)]
    certified = [0.673565789473684e-3, 0.732059160401003e-6, -0.316081871345029e-14]
    np.testing.assert_allclose(found, [*certified, 0.205177424076185e-3], rtol=1e-9)
