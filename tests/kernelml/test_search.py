"""What the optimizer finds, against exact answers."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog, lsq_linear

from gresp.kernelml import SAMPLERS, KernelML
from tests.kernelml import problems
from tests.kernelml.recording import search

pytestmark = pytest.mark.filterwarnings("error")

BOX = {"prior_uniform_low": -5, "prior_uniform_high": 5}


def regression(seed):
    """Columns of very different sizes, and coefficients far outside the default prior box."""
    random = np.random.default_rng(seed)
    X = random.normal(3, 1, (200, 10)) * np.logspace(-1, 2, 10)
    return X, X @ random.normal(0, 50, 10) + random.normal(size=200)


@pytest.mark.parametrize("power", [1, 0.5])
@pytest.mark.parametrize("seed", range(3))
def test_defaults_solve_least_squares(seed, power):
    X, y = regression(seed)
    optimizer = KernelML(lambda X, y, W: ((X @ W - y[:, None]) ** 2).sum(axis=0) ** power, seed=0)
    optimizer.optimize(X, y, 10)
    exact, squares = np.linalg.lstsq(X, y)[:2]
    assert optimizer.loss == pytest.approx(squares[0] ** power, abs=1e-6)
    np.testing.assert_allclose(optimizer.w, exact, atol=1e-3)


def test_defaults_solve_least_absolute_errors():
    X, y = regression(0)
    costs, free = np.r_[np.zeros(10), np.ones(400)], [(None, None)] * 10 + [(0, None)] * 400
    exact = linprog(costs, A_eq=np.c_[X, np.eye(200), -np.eye(200)], b_eq=y, bounds=free).fun
    optimizer = KernelML(lambda X, y, W: np.abs(X @ W - y[:, None]).sum(axis=0), seed=0)
    optimizer.optimize(X, y, 10)
    assert optimizer.loss == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize("name", ["rosenbrock", "rastrigin", "ackley", "sharp_ridge", "ellipsoid"])
def test_rotated_standard_functions_are_solved(name):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0]
    function = getattr(problems, name)
    options = {"number_of_realizations": 99, "max_evaluations": 15_000, **BOX}
    assert search(lambda W: function(turn @ (W - 1.3)), 5, **options).loss < 1e-8


@pytest.mark.parametrize(("origin", "unit", "factor"), [(1e3, 1, 1), (0, 1e-9, 1), (0, 1, 1e6)])
def test_origin_and_units_do_not_change_the_search(origin, unit, factor):
    def steps(origin, unit, factor):
        box = {"prior_uniform_low": origin - 2 * unit, "prior_uniform_high": origin + 2 * unit}
        run = search(
            lambda W: factor * problems.rosenbrock((W - origin) / unit),
            3,
            number_of_cycles=4,
            **box,
        )
        return (np.hstack(run.batches) - origin) / unit

    np.testing.assert_allclose(steps(origin, unit, factor), steps(0, 1, 1), atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_a_clipping_transform_gives_the_bounded_minimum(seed):
    random = np.random.default_rng(seed)
    A, b = random.normal(size=(8, 6)), random.normal(0, 2, 8)
    run = search(
        lambda W: problems.sphere(A @ W - b[:, None]),
        6,
        transform=lambda W: W.clip(0, 1),
        number_of_cycles=5,
    )
    assert run.loss == pytest.approx(2 * lsq_linear(A, b, (0, 1), method="bvls").cost, rel=1e-12)
    assert all(((batch >= 0) & (batch <= 1)).all() for batch in run.batches)


def test_a_minimum_in_a_corner_ends_the_search_early():
    run = search(
        lambda W: 1 + W.sum(axis=0), 4, transform=lambda W: W.clip(0, 1), min_loss_per_change=1e-5
    )
    assert (run.loss, run.stop_reason) == (1, "small gain")
    assert run.kmldata.cycle_number <= 6


def test_a_transform_may_round_some_parameters_in_place():
    def transform(W):
        W[:2] = W[:2].round()
        return W

    run = search(lambda W: problems.sphere(W - 2.4), 4, transform=transform, **BOX)
    np.testing.assert_allclose(run.w, [2, 2, 2.4, 2.4], atol=1e-6)


def test_a_narrow_peak_in_the_first_batch_is_polished_and_not_left_for_a_broad_one():
    def loss(W):
        return -np.exp(-problems.sphere(W + 0.5)) - 2 * np.exp(-1e3 * problems.sphere(W - 0.8))

    def prior(kmldata):
        return np.c_[[0.81, 0.81], kmldata.random.uniform(-1, 1, (2, 100))]

    assert search(loss, 2, prior_sampler_fcn=prior).loss < -2.03


def test_the_prior_box_is_no_bound():
    np.testing.assert_allclose(search(lambda W: problems.sphere(W - 1e6), 3).w, 1e6, rtol=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_defaults_fit_an_exponential_without_following_its_endless_valley(seed):
    loss, least = problems.exponential_fit(seed)
    assert search(loss, 3, simulations=1000, seed=seed).loss == pytest.approx(least, rel=0.01)


def test_a_long_valley_that_does_end_is_followed_to_its_end():
    """The offset makes each gain look slight, and the mirror image is no better."""
    run = search(lambda W: 1e6 + (W[0] - 30) ** 2 / 100 + 100 * (W[1] - W[0] ** 2 / 30) ** 2, 2)
    assert run.kmldata.cycle_number > 20
    np.testing.assert_allclose(run.w, 30, rtol=0.01)


def test_a_given_number_of_cycles_holds_also_in_an_endless_valley():
    run = search(lambda W: 1 + (W[0] * W[1] - 1) ** 2 + 1 / (1 + W[0] ** 2), 2, number_of_cycles=20)
    assert run.kmldata.cycle_number == 20


def test_200_parameters():
    weights = np.linspace(1, 100, 200)
    run = search(lambda W: weights @ (W - 3) ** 2, 200, number_of_cycles=3, simulations=1000)
    assert run.loss < 1e-8


@pytest.mark.parametrize("simulations", [1, 2, 5])
def test_tiny_batches(simulations):
    options = {"simulations": simulations, "number_of_realizations": 3}
    assert search(lambda W: problems.sphere(W - 0.5), 2, **options).loss < 1e-8


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("update_volume", [0, 10])
def test_every_sampler_descends_with_and_without_steps(sampler, update_volume):
    options = {"sampler": sampler, "update_volume": update_volume, "number_of_realizations": 2}
    assert search(lambda W: problems.ackley(W - 1), 3, **options, **BOX).loss < 1e-2


AWKWARD = {
    "constant": lambda W: 0 * W[0],
    "all NaN": lambda W: np.nan * W[0],
    "half NaN": lambda W: np.where(W[0] > 0, problems.sphere(W + 1), np.nan),
    "minus infinity": lambda W: np.where(W[0] > 0, problems.sphere(W), -np.inf),
    "bottomless": lambda W: W[0],
    "steps": lambda W: problems.sphere(W.round()),
    "one parameter matters": lambda W: W[0] ** 2,
    "huge": lambda W: 1.7e308 * np.sin(W[0]),
    "tiny": lambda W: 1e-300 * problems.sphere(W),
}
TRANSFORMS = [None, np.round, np.zeros_like, lambda W: W.clip(0, 1)]


@settings(max_examples=60)
@given(
    name=st.sampled_from(sorted(AWKWARD)),
    transform=st.sampled_from(TRANSFORMS),
    sampler=st.sampled_from(sorted(SAMPLERS)),
    size=st.integers(1, 4),
    simulations=st.sampled_from([1, 3, 30]),
)
def test_the_best_point_ever_scored_is_returned(name, transform, sampler, size, simulations):
    options = {"sampler": sampler, "simulations": simulations, "number_of_realizations": 3}
    run = search(AWKWARD[name], size, transform=transform, **options)
    scored = np.hstack(run.batches)
    losses = AWKWARD[name](scored)
    assert np.isfinite(scored).all()
    assert run.loss == losses[np.isfinite(losses)].min(initial=np.inf) == run.losses[-1]
    assert (scored == run.w[:, None]).all(axis=0).any()
    assert run.evaluations == len(losses)


def test_candidates_that_a_transform_breaks_count_as_worst():
    run = search(
        lambda W: np.nansum((W - 0.5) ** 2, axis=0) + 1 - np.isnan(W[0]),
        2,
        transform=lambda W: np.where(W < 0, np.nan, W),
    )
    np.testing.assert_allclose(run.w, 0.5, atol=1e-5)


def test_importing_it_loads_nothing_heavy():
    heavy = "{'numba', 'scipy', 'rich', 'gmbl'}"
    code = f"import sys, gresp.kernelml; sys.exit(sorted({heavy} & set(sys.modules)) or None)"
    subprocess.run([sys.executable, "-c", code], check=True)
