"""Intervals and gradients of local models, on synthetic data whose truth is known."""

import numpy as np
import pytest

from gmbl import Dataset, GmblError, Model
from tests.engine.cases import in_pairs, memory_of, predict, wave, wavy
from tests.naive import Oracle


def slope_of_wave(x):
    shared = -3 * np.sin(3 * x.sum(axis=1))
    return np.column_stack([shared + 5 * np.cos(5 * x[:, 0]), shared])


def coverage(text, noise, truth):
    """The share of queries inside their 95% interval, over a few data sets."""
    inside = []
    for seed in range(4):
        queries, observed = wavy(600, 2, seed + 100, noise)
        memory = memory_of(*wavy(2000, 2, seed, noise), compiled=True)
        fits = predict(memory, text, queries, level=0.95, gradient=truth == "slope")
        if truth == "slope":
            inside.append(
                abs(fits.slope[..., 0] - slope_of_wave(queries)) < fits.slope_margin[..., 0]
            )
        elif truth == "mean":
            inside.append(abs(fits.mean[:, 0] - wave(queries)) < fits.mean_margin[:, 0])
        else:
            inside.append(abs(fits.mean[:, 0] - observed) < fits.margin[:, 0])
    return np.mean(inside)


@pytest.mark.parametrize("text", ["A01:99", "A05:99", "A40:99", "L04:99", "L50:99", "Q60:99"])
@pytest.mark.parametrize("noise", [0.05, 0.3])
def test_new_observations_are_covered(text, noise):
    assert 0.93 < coverage(text, noise, "observation") < 0.975


@pytest.mark.parametrize("text", ["A05:99", "A30:99", "L40:99", "Q55:99"])
@pytest.mark.parametrize("truth", ["mean", "slope"])
def test_means_and_slopes_are_covered_when_the_bias_is_small(text, truth):
    assert 0.92 < coverage(text, 0.3, truth) < 0.975


@pytest.mark.parametrize("text", ["A05:99", "A30:99", "L50:99", "Q60:99"])
def test_with_weights_a_new_observation_of_median_weight_is_covered(text, compiled):
    random = np.random.default_rng(0)
    (x, y), (queries, observed) = wavy(1500, 2, noise=0), wavy(1500, 2, seed=1, noise=0.3)
    deviations = 0.3 * random.lognormal(0, 0.7, 1500)
    memory = memory_of(x, random.normal(y, deviations), None, compiled, 5 / deviations**2)
    fits = predict(memory, text, queries, level=0.95)
    assert 0.93 < np.mean(abs(fits.mean[:, 0] - observed) < fits.margin[:, 0]) < 0.975
    assert np.median(fits.noise) == pytest.approx(0.3, rel=0.1)


def test_the_noise_is_local(compiled):
    random = np.random.default_rng(0)
    x = random.random(2000)
    y = x + np.where(x < 0.5, 0.1, 1.0) * random.standard_normal(2000)
    noise = predict(memory_of(x, y, compiled=compiled), "L50:9", [0.2, 0.8], level=0.95).noise
    np.testing.assert_allclose(noise[:, 0], [0.1, 1.0], rtol=0.35)


@pytest.mark.parametrize(
    ("text", "tolerance"), [("A40:99", 0.25), ("L40:99", 0.15), ("Q50:99", 0.2)]
)
def test_gradients_of_a_known_function(text, tolerance, compiled):
    """The tolerances allow for the smoothing's own bias."""
    x, y = wavy(3000, 2, noise=0)
    queries = 0.2 + 0.6 * wavy(20, 2, seed=1)[0]
    fits = predict(
        memory_of(x * [10, 1], y, compiled=compiled), text, queries * [10, 1], gradient=True
    )
    np.testing.assert_allclose(fits.slope[..., 0] * [10, 1], slope_of_wave(queries), atol=tolerance)


@pytest.mark.parametrize("text", ["A68:9999", "L70:9999", "C62:9909", "Q07:99-9"])
def test_both_paths_agree(text):
    x, y = wavy(280, 4)
    x[:, 3] = x[:, 3] > 0.5
    direct, compiled = (
        predict(memory_of(x, y, [0, 0, 0, 2], path), text, x[:40], level=0.8, gradient=True)
        for path in (False, True)
    )
    for ours, theirs in in_pairs(direct, compiled):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)
    assert not direct.slope[:, 3].any()


def test_nearly_singular_fits_claim_no_false_precision(compiled):
    x, y = wavy(300, 4)
    queries, oracle = wavy(150, 4, seed=1)[0], Oracle(x, y, "L50:9999")
    fits = predict(memory_of(x, y, compiled=compiled), "L50:9999", queries, level=0.9)
    variance = 1 / ((fits.margin / fits.mean_margin)[:, 0] ** 2 - 1)
    exact = [(oracle.influence(query, np.arange(300)) ** 2).sum() for query in queries]
    assert (variance / exact).min() > 0.4
    assert np.median(variance / exact) == pytest.approx(1)


def test_what_the_rows_do_not_determine_has_no_margin(compiled):
    x, y = wavy(30, 3)
    x[:, 1] = x[:, 0]
    for text in ("L90:999", "L80:999"):
        fits = predict(memory_of(x, y, compiled=compiled), text, x[0], level=0.9, gradient=True)
        assert np.isnan(fits.slope_margin.ravel()).tolist() == [True, True, False]
    assert np.isnan(predict(memory_of([0, 1], [3, 5]), "L90:9", [2], level=0.9).margin).all()


@pytest.mark.parametrize("level", [0, 1, 95, np.nan])
def test_a_bad_level(level):
    with pytest.raises(GmblError, match="between 0 and 1"):
        Model(Dataset([[0], [1]], [3, 5]), "L90:9").predict([2], interval=True, level=level)
