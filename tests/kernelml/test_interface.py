"""Callbacks, options, stopping rules, mini-batches and saved searches."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gresp.kernelml import KernelML, samplers
from tests.kernelml.problems import ackley, rastrigin, rosenbrock, sphere
from tests.kernelml.recording import search

pytestmark = pytest.mark.filterwarnings("error")


def valley(W):
    return 1 + rosenbrock(W - 1)


def squared_error(X, y, W):
    return ((np.asarray(X) @ W - np.asarray(y)[:, None]) ** 2).mean(axis=0)


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 3))
    return X, X @ [1, 2, 3] + random.normal(size=300)


def test_results_have_a_row_for_each_realization():
    run = search(rastrigin, 3, number_of_realizations=4, number_of_cycles=3)
    assert run.points.shape == (4, 3)
    np.testing.assert_allclose(run.losses, rastrigin(run.points.T))
    np.testing.assert_array_equal(run.w, run.points[-1])
    assert (np.diff(run.losses) <= 0).all()


def test_args_reach_loss_and_transform_as_they_are():
    args, seen = ["text", {"a": 1}, np.ones(3), 2], []

    def loss(X, y, W, *received):
        assert W.dtype == np.float64 and W.flags.c_contiguous
        seen.append(received)
        return list(sphere(W))

    def transform(W, *received):
        seen.append(received)
        return W.astype(int)

    KernelML(loss, parameter_transform_fcn=transform).optimize(None, None, 2, args)
    assert len(seen) > 1
    assert all(a is b for received in seen for a, b in zip(received, args, strict=True))


def test_a_loss_may_overwrite_its_candidates():
    def loss(W):
        W -= 0.5
        return sphere(W)

    np.testing.assert_allclose(search(loss, 2).w, 0.5)


def test_each_sampler_is_called_at_its_moment_with_the_state_of_the_search():
    calls = []

    def sampler(name, count):
        def sample(data):
            calls.append((name, data.realization_number, data.cycle_number))
            if name != "prior":
                np.testing.assert_array_equal(data.update_history[:, -1], data.best_weight_vector)
                np.testing.assert_allclose(data.loss_history, valley(data.update_history))
                assert (np.diff(data.loss_history) <= 0).all()
                assert data.current_weights.shape in ((3, 7), (3, 8), (3, 9))
                assert data.number_of_updates > 0
            return data.random.normal(size=(data.number_of_parameters, count))

        return sample

    search(
        valley,
        3,
        prior_sampler_fcn=sampler("prior", 7),
        posterior_sampler_fcn=sampler("posterior", 8),
        intermediate_sampler_fcn=sampler("intermediate", 9),
        number_of_realizations=2,
        number_of_cycles=2,
    )
    expected = [("prior", 0, 0), ("posterior", 0, 1), ("intermediate", 1, 2), ("posterior", 1, 1)]
    assert calls == expected


def test_a_single_guess_of_zeros_is_a_fine_start():
    run = search(lambda W: sphere(W - 0.3), 3, prior_sampler_fcn=lambda data: np.zeros((3, 1)))
    assert run.loss < 1e-12


def test_uniform_samplers_span_their_share_of_the_history():
    data = search(valley, 2, number_of_cycles=2, posterior_random_samples=5000).kmldata
    reach = np.sqrt(3) * data.update_history.std(axis=1)
    for sampler, share in ((samplers.uniform_posterior, 1), (samplers.uniform_intermediate, 0.5)):
        offsets = np.abs(sampler(data) - data.best_weight_vector[:, None])
        np.testing.assert_allclose(offsets.max(axis=1), share * reach, rtol=0.01)


def test_a_seed_fixes_the_search_and_the_global_state_is_left_alone():
    before = pickle.dumps(np.random.get_state())
    first, again, other = (search(valley, 3, seed=seed, number_of_cycles=3) for seed in (1, 1, 2))
    assert first.loss == again.loss != other.loss
    assert search(valley, 3, seed=None, number_of_cycles=3).loss != first.loss
    assert pickle.dumps(np.random.get_state()) == before


@pytest.mark.parametrize(
    "option",
    [
        {"update_volume": 3},
        {"update_volatility": 3},
        {"update_magnitude": 0.1},
        {"analyze_n_parameters": 5},
        {"sampler": "uniform"},
        {"sampler": "direction"},
    ],
)
def test_each_option_changes_the_result(option):
    short = {"number_of_cycles": 4}
    assert search(valley, 4, **short, **option).loss != search(valley, 4, **short).loss


def test_sizes_of_the_batches_and_the_history():
    options = {"prior_random_samples": 50, "posterior_random_samples": 30, "update_volume": 7}
    run = search(valley, 2, number_of_cycles=2, analyze_n_parameters=3, **options)
    sizes = [batch.shape[1] for batch in run.batches]
    assert (sizes[:2], sizes[3:5], len(sizes)) == ([50, 7], [30, 7], 6)
    assert len(run.kmldata.loss_history) == 2 * (3 + 1)  # and each cycle's best step


def test_the_prior_box_may_differ_by_parameter():
    run = search(sphere, 2, prior_uniform_low=[0, 100], prior_uniform_high=[1, 300])
    np.testing.assert_allclose(
        np.sort(run.batches[0])[:, [0, -1]] / [[1], [200]], [[0, 1], [0.5, 1.5]], atol=0.06
    )


def test_volatility_and_magnitude_size_the_steps():
    def longest(**options):
        batch, steps = search(lambda W: W[0], 2, number_of_cycles=1, **options).batches[:2]
        z = (steps - batch.mean(axis=1, keepdims=True)) / batch.std(axis=1, keepdims=True)
        return np.sqrt((z**2).mean(axis=0)).max()

    assert longest(update_magnitude=0.25) == pytest.approx(0.25)
    assert longest(update_volatility=3) == pytest.approx(3 * longest())


def test_the_z_score_rule_ends_a_converged_realization():
    loose, strict = (search(valley, 2, number_of_cycles=60, convergence_z_score=z) for z in (1, 0))
    assert loose.stop_reason == strict.stop_reason == "converged"
    assert 10 <= loose.kmldata.cycle_number < strict.kmldata.cycle_number
    assert loose.loss == pytest.approx(1, abs=1e-10)


def test_a_small_gain_ends_a_realization():
    early, late = (search(valley, 2, min_loss_per_change=least) for least in (0.5, 1e-9))
    assert early.stop_reason == late.stop_reason == "small gain"
    assert early.evaluations < late.evaluations
    assert late.loss == pytest.approx(1, abs=1e-8)


def test_a_stall_under_a_wide_sampler_is_no_convergence():
    def wide(data):
        return np.c_[np.zeros(3), data.random.uniform(-5, 5, (3, 50))]

    options = {"prior_sampler_fcn": wide, "posterior_sampler_fcn": wide}
    run = search(lambda W: 1 + ackley(W), 3, min_loss_per_change=1e-3, **options)
    assert (run.stop_reason, run.kmldata.cycle_number) == ("cycles", 20)


def test_a_realization_after_convergence_starts_wide_and_an_unfinished_one_goes_on():
    def width_after(cycles):
        first = search(valley, 2, number_of_cycles=cycles)
        return search(valley, 2, saved=first.kmldata).batches[1].std(axis=1).max()

    assert width_after(60) > 1 > 0.1 > width_after(7)


@pytest.mark.parametrize("budget", [1, 100, 105, 1234])
def test_the_budget_is_kept_to_the_evaluation(budget):
    run = search(valley, 3, number_of_realizations=50, max_evaluations=budget)
    assert (np.hstack(run.batches).shape[1], run.evaluations) == (budget, budget)
    assert run.stop_reason == "budget"
    assert run.loss == valley(np.hstack(run.batches)).min()


@pytest.mark.parametrize("sampler", ["adaptive", "uniform"])
def test_a_pickled_search_goes_on_as_if_it_had_never_stopped(sampler):
    options = {"number_of_cycles": 4, "sampler": sampler}
    whole = search(valley, 4, number_of_realizations=3, **options)
    saved = pickle.loads(pickle.dumps(search(valley, 4, **options).kmldata))
    rest = search(valley, 4, saved=saved, seed=7, number_of_realizations=2, **options)
    np.testing.assert_allclose(rest.points, whole.points[1:], rtol=1e-6)
    assert (saved.realization_number, rest.kmldata.realization_number) == (1, 3)


def test_a_search_saved_by_the_first_release_goes_on():
    saved = pickle.loads(Path(__file__).with_name("kmldata.pickle").read_bytes())
    assert saved.best_loss > 1.001
    assert search(valley, 2, saved=saved).loss == pytest.approx(1)


@pytest.mark.parametrize("cycles", [5, 40])
def test_going_on_with_another_loss_forgets_the_old_losses(cycles):
    saved = search(sphere, 2, number_of_cycles=cycles).kmldata
    run = search(lambda W: 5 + sphere(W - 1), 2, saved=saved)
    assert run.loss == pytest.approx(5)
    np.testing.assert_allclose(run.w, 1, atol=1e-5)


def test_optimize_starts_afresh_unless_a_search_was_loaded(rows):
    optimizer = KernelML(squared_error, seed=0)
    first, second = (optimizer.optimize(*rows, 3, number_of_cycles=2)[1] for _ in range(2))
    assert (first, optimizer.kmldata.realization_number) == (second, 1)


def test_the_best_point_outlives_an_interrupt():
    scored = []

    def loss(X, y, W):
        if len(scored) == 4:
            raise KeyboardInterrupt
        scored.append(valley(W))
        return scored[-1]

    optimizer = KernelML(loss, seed=0)
    with pytest.raises(KeyboardInterrupt):
        optimizer.optimize(None, None, 2)
    assert valley(optimizer.w[:, None])[0] == optimizer.loss == np.concatenate(scored).min()
    assert search(valley, 2, saved=optimizer.kmldata).loss == pytest.approx(1)


@pytest.mark.parametrize("wrap", [np.asarray, np.ndarray.tolist, pd.DataFrame])
def test_mini_batches_are_distinct_rows_and_winners_are_rescored_on_all(rows, wrap):
    X, y = rows
    seen = set()

    def loss(X, y, W):
        seen.add(tuple(y))
        return squared_error(X, y, W)

    optimizer = KernelML(loss, batch_size=40, seed=0)
    points, losses = optimizer.optimize(wrap(X), y, 3, (), 5, number_of_random_simulations=50)
    assert sorted(len(set(batch)) for batch in seen) == [40] * 5 + [300]
    np.testing.assert_allclose(losses, squared_error(X, y, points.T))
    np.testing.assert_array_equal(optimizer.w, points[losses.argmin()])
    assert len(set(losses)) == 5
    assert losses.max() < 1.5


def test_a_mini_batch_sampler_is_called_once_a_realization(rows):
    sizes = []

    def first_rows(X, y, batch_size):
        sizes.append(batch_size)
        return X[:batch_size], y[:batch_size]

    optimizer = KernelML(squared_error, batch_size=20, mini_batch_sampler_fcn=first_rows, seed=0)
    optimizer.optimize(*rows, 3, number_of_realizations=2, number_of_random_simulations=50)
    assert sizes == [20, 20]
    np.testing.assert_allclose(optimizer.w, np.linalg.lstsq(*first_rows(*rows, 20))[0], atol=1e-6)


@pytest.mark.parametrize(("feedback", "lines"), [(True, 2), (False, 0)])
def test_feedback(rows, capsys, feedback, lines):
    KernelML(squared_error).optimize(*rows, 3, (), 2, 2, print_feedback=feedback)
    assert capsys.readouterr().out.count("after 2 cycles (cycles)") == lines


@pytest.mark.parametrize(
    ("name", "callback", "message"),
    [
        ("loss_calculation_fcn", lambda X, y, W: W, r"\(3, 10\), expected \(10,\)"),
        ("loss_calculation_fcn", lambda X, y, W: W.sum(), r"\(\), expected \(10,\)"),
        ("loss_calculation_fcn", lambda X, y, W: np.ones((2, 5)), r"\(2, 5\), expected \(10,\)"),
        ("loss_calculation_fcn", lambda X, y, W: None, r"\(10,\), but returned None"),
        ("loss_calculation_fcn", lambda X, y, W: ["a"] * 10, r"numbers of shape \(10,\)"),
        ("parameter_transform_fcn", np.transpose, r"\(10, 3\), expected \(3, 10\)"),
        ("prior_sampler_fcn", lambda data: np.ones(3), r"\(3,\), expected \(3, n\)"),
        ("posterior_sampler_fcn", lambda data: np.ones((9, 3)), r"\(9, 3\), expected \(3, n\)"),
        ("intermediate_sampler_fcn", lambda data: np.ones((3, 0)), r"\(3, 0\), expected \(3, n\)"),
        ("mini_batch_sampler_fcn", lambda X, y, size: X, r"\(300, 3\), expected a pair"),
    ],
)
def test_a_wrong_shape_names_the_callback_and_both_shapes(rows, name, callback, message):
    optimizer = KernelML(**{"loss_calculation_fcn": squared_error, name: callback})
    with pytest.raises(ValueError, match=f"{name} .*{message}"):
        optimizer.optimize(*rows, 3, (), 2, 2, number_of_random_simulations=10)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("number_of_realizations", 0),
        ("number_of_cycles", 2.5),
        ("update_volume", -1),
        ("update_volatility", 0),
        ("update_volatility", np.inf),
        ("update_magnitude", np.nan),
        ("convergence_z_score", -1),
        ("analyze_n_parameters", 0),
        ("prior_random_samples", 0),
        ("posterior_random_samples", "many"),
        ("prior_uniform_low", 2),
        ("prior_uniform_high", [1, 2, 3]),
        ("min_loss_per_change", -1),
        ("max_evaluations", 0),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        search(sphere, 2, **{name: value})


def test_other_mistakes_are_named():
    with pytest.raises(ValueError, match="adaptive, uniform, direction"):
        search(sphere, 2, sampler="gauss")
    with pytest.raises(ValueError, match="has 2 parameters"):
        search(sphere, 3, saved=search(sphere, 2).kmldata)
    with pytest.raises(ValueError, match="batch_size needs X or y"):
        KernelML(squared_error, batch_size=5).optimize(None, None, 2)
