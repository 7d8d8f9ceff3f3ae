"""What the default search promises, on synthetic data."""

from contextlib import contextmanager

import numpy as np
import pytest

import gmbl
from gmbl import Dataset, Model
from gmbl.errors import GmblError
from gmbl.report import Reporter, reporting_to


def wave(x):
    return np.sin(5 * x[:, 0]) + 2 * x[:, 0] * x[:, 1]


def noise_of(x):
    return 0.02 + 0.2 * x[:, 1]


def draw(rows, seed):
    random = np.random.default_rng(seed)
    x = random.random((rows, 2))
    return x, wave(x) + noise_of(x) * random.normal(size=rows)


def rmse(model, x, y):
    return np.sqrt(np.mean((model.predict(x).values[:, 0] - y) ** 2))


@pytest.fixture(scope="module")
def model():
    return Model.search(Dataset(*draw(1000, 0)))


def test_it_comes_near_the_noise_and_the_holdout_says_so(model):
    x, y = draw(4000, 1)
    noise = np.sqrt(np.mean(noise_of(x) ** 2))
    assert rmse(model, x, y) < 1.05 * noise
    assert model.report.holdout[0].rmse == pytest.approx(noise, rel=0.1)
    assert model.report.beats_mean


@pytest.mark.parametrize("level", [0.6, 0.95])
def test_intervals_cover_new_rows_where_noise_is_low_and_where_it_is_high(model, level):
    x, y = draw(4000, 1)
    found = model.predict(x, interval=True, level=level)
    covered = (found.low[:, 0] <= y) & (y <= found.high[:, 0])
    assert covered.mean() == pytest.approx(level, abs=0.02 if level > 0.9 else 0.04)
    for part in (x[:, 1] < 0.25, x[:, 1] > 0.75):
        assert np.mean(found.noise[part, 0] / noise_of(x[part])) == pytest.approx(1, abs=0.3)
    assert (found.low < found.mean_low).all() and (found.mean_high < found.high).all()


def test_gradients_come_close_to_the_true_ones(model):
    x = np.random.default_rng(2).uniform(0.1, 0.9, (200, 2))
    true = np.column_stack([5 * np.cos(5 * x[:, 0]) + 2 * x[:, 1], 2 * x[:, 0]])
    found = model.predict(x, interval=True, gradient=True)
    assert np.sqrt(np.mean((found.gradient[:, :, 0] - true) ** 2)) < 0.1 * true[:, 0].std()
    inside = (found.gradient_low[:, :, 0] <= true) & (true <= found.gradient_high[:, :, 0])
    assert 0.8 < inside.mean() <= 1
    assert np.median(found.gradient_high - found.gradient_low) < 1.5


def test_a_saved_model_reproduces_the_reported_score(model, tmp_path):
    model.save(tmp_path / "model.json")
    again = Model.load(tmp_path / "model.json", model.dataset)
    assert again.predictor == model.predictor
    assert again.loocv().scores[0].rmse == pytest.approx(model.report.scores[0].rmse, rel=1e-9)


def test_neighbors_are_near_and_their_masses_fall(model):
    found = model.neighbors([[0.5, 0.5]], 5)
    assert np.abs(model.dataset.x[found.rows[0]] - 0.5).max() < 0.2
    assert (np.diff(found.distances[0]) > 0).all() and (np.diff(found.masses[0]) < 0).all()


def test_threads_change_nothing_and_the_seed_does():
    data = Dataset(*draw(150, 3))
    with gmbl.options(threads=1):
        one = Model.search(data)
    with gmbl.options(threads=7):
        many = Model.search(data)
    assert (one.predictor, one.report.holdout) == (many.predictor, many.report.holdout)
    assert Model.search(data, seed=1).predictor != one.predictor


@pytest.mark.parametrize(("unit", "offset"), [(1e-150, 0), (1e150, 0), (1e3, 1.7e9)])
def test_units_and_offsets_hardly_matter(unit, offset):
    (x, y), (new_x, new_y) = draw(150, 3), draw(500, 4)
    plain = Model.search(Dataset(x, y))
    moved = Model.search(Dataset(x * unit + offset, y * unit + offset))
    found = moved.predict(new_x * unit + offset, interval=True)
    error = np.sqrt(np.mean(((found.values[:, 0] - offset) / unit - new_y) ** 2))
    assert error == pytest.approx(rmse(plain, new_x, new_y), rel=0.02)
    assert np.isfinite(found.high).all()


def test_on_noise_nothing_clearly_beats_the_mean():
    verdicts = []
    for seed in range(10):
        table = np.random.default_rng(seed).normal(size=(30, 21))
        verdicts.append(Model.search(Dataset(table[:, :20], table[:, 20])).report.beats_mean)
    assert verdicts.count(False) >= 9


@pytest.mark.parametrize("spec", [None, "A0?:{9}"])
def test_copies_of_noise_do_not_fool_the_holdout(spec):
    table = np.tile(np.random.default_rng(0).normal(size=(60, 3)), (3, 1))
    report = Model.search(Dataset(table[:, :2], table[:, 2]), spec=spec).report
    assert report.holdout[0].rmse > 0.9 * table[:, 2].std()
    assert report.beats_mean is False


def test_rows_that_are_equal_by_chance_are_separate_observations():
    random = np.random.default_rng(0)
    x = random.integers(0, 3, (600, 2))
    y = np.where(((x[:, 0] + x[:, 1]) % 2 == 0) ^ (random.random(600) < 0.1), "even", "odd")
    report = Model.search(Dataset(x, y)).report
    assert report.holdout[0].accuracy == pytest.approx(0.9, abs=0.04)
    assert any("separate observations" in notice for notice in report.notices)


def test_groups_govern_the_holdout_and_the_intervals():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 6)
    x = random.random((40, 2))[groups] + random.normal(0, 1e-3, (240, 2))
    y = random.normal(size=40)[groups] + random.normal(0, 0.01, 240)
    assert Model.search(Dataset(x, y)).report.holdout[0].rmse < 0.2
    grouped = Model.search(Dataset(x, y, groups=groups))
    assert grouped.report.holdout[0].rmse > 0.8 * y.std() and not grouped.report.beats_mean
    found = grouped.predict(random.random((50, 2)), interval=True)
    assert np.median(found.high - found.low) > 3 * y.std()


def test_in_time_order_only_the_past_predicts():
    x, y = np.arange(400.0)[:, None], np.random.default_rng(0).normal(size=400).cumsum()
    # A random walk is known to 1 from its past, and to 0.71 from both sides.
    assert Model.search(Dataset(x, y)).report.holdout[0].rmse < 0.85
    assert 0.9 < Model.search(Dataset(x, y), time=True).report.holdout[0].rmse < 1.25


def test_it_keeps_four_inputs_of_twenty():
    random = np.random.default_rng(0)
    x = random.random((1000, 20))
    y = 8 * (x[:, 3] - 0.5) * (x[:, 7] - 0.5) + np.sin(6 * x[:, 12]) + x[:, 19]
    report = Model.search(Dataset(x, y + random.normal(0, 0.1, 1000))).report
    used = {index for index, use in enumerate(report.inputs) if use.used}
    assert used >= {3, 7, 12, 19} and len(used) <= 6
    assert sum(report.inputs[index].importance for index in (3, 7, 12, 19)) > 0.95


@pytest.mark.parametrize(("most", "used"), [(0, []), (1, [0])])
def test_max_inputs(most, used):
    x, _ = draw(100, 0)
    found = Model.search(Dataset(x, 3 * x[:, 0] + x[:, 1]), max_inputs=most)
    assert list(np.flatnonzero(found.predictor.used)) == used


def test_mae_minds_outliers_less():
    random = np.random.default_rng(0)
    x, new = random.random((400, 1)), np.linspace(0, 1, 200)[:, None]
    spikes = (random.random(400) < 0.15) * random.exponential(2, 400)
    data = Dataset(x, np.sin(6 * x[:, 0]) + random.normal(0, 0.02, 400) + spikes)
    squares, sizes = (
        np.abs(Model.search(data, metric=metric).predict(new).values - np.sin(6 * new)).mean()
        for metric in ("rmse", "mae")
    )
    assert sizes < 0.8 * squares


def test_each_of_two_outputs_gets_its_own_smoothness():
    random = np.random.default_rng(0)
    x, new = random.random((200, 2)), random.random((500, 2))

    def truth(x):
        return np.column_stack([np.sin(25 * x[:, 0]), 1000 * x[:, 1]])

    model = Model.search(Dataset(x, truth(x) + random.normal(size=(200, 2)) * [0.01, 200]))
    errors = np.sqrt(np.mean((model.predict(new).values - truth(new)) ** 2, axis=0))
    assert (errors < [0.03, 60]).all()


def test_an_exact_plane_is_found_and_extended():
    x = np.random.default_rng(0).random((40, 2))
    model = Model.search(Dataset(x, 3 * x[:, 0] - x[:, 1] + 5))
    assert model.predict([[0.5, 0.5], [4, -2]]).values[:, 0] == pytest.approx([6, 19], abs=1e-4)


@pytest.mark.parametrize("trouble", ["input outlier", "output outlier", "collinear", "12 rows"])
@pytest.mark.parametrize("seed", range(2))
def test_it_does_not_blow_up_inside_the_inputs_ranges(trouble, seed):
    random = np.random.default_rng(seed)
    x = random.random((12 if trouble == "12 rows" else 60, 3))
    if trouble == "collinear":
        x[:, 1] = x[:, 0] + 1e-6 * random.normal(size=len(x))
    y = x[:, 0] ** 2 + x[:, 2] + 1e4 * (x[:, 1] - x[:, 0]) * (trouble == "collinear")
    x[0, 1] += 1e5 * (trouble == "input outlier")
    y[0] += 1e5 * (trouble == "output outlier")
    corners = np.where(random.random((100, 3)) < 0.5, x.min(0), x.max(0))
    queries = np.vstack([corners, random.uniform(x.min(0), x.max(0), (400, 3))])
    values = Model.search(Dataset(x, y), keep_outliers=True).predict(queries).values
    assert y.min() - np.ptp(y) <= values.min() and values.max() <= y.max() + np.ptp(y)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([[0], [1]], [1, 2]),
        ([[0], [1], [2]], [1, 2, 4]),
        ([[5, 5]] * 4, [1, 2, 3, 4]),
        ([[0], [1], [2], [3]], [7, 7, 7, 7]),
        ([[0], [0], [0], [1]], [1, 1, 1, 1]),
        ([["a"], ["b"], ["a"], ["c"]], [1, 2, 1.5, 4]),
    ],
)
@pytest.mark.parametrize("time", [False, True])
def test_the_least_data_give_a_model_that_can_be_saved(x, y, time, tmp_path):
    data = Dataset(x, y)
    Model.search(data, time=time).save(tmp_path / "model.json")
    found = Model.load(tmp_path / "model.json", data).predict(x, interval=True, gradient=True)
    assert (found.values >= min(y) - np.ptp(y)).all() and (found.values <= max(y) + np.ptp(y)).all()
    assert (found.low <= found.values).all()


def test_a_sample_of_large_data_is_searched_and_other_rows_judge_it(monkeypatch):
    monkeypatch.setattr("gmbl.search.settings.rows_to_search", lambda inputs, seconds: 300)
    model = Model.search(Dataset(*draw(3000, 0)))
    assert "the model was tuned on 300 of the rows" in model.report.notices
    x, y = draw(3000, 1)
    assert model.report.holdout[0].rmse == pytest.approx(rmse(model, x, y), rel=0.1)
    found = model.predict(x, interval=True)
    assert np.mean((found.low[:, 0] <= y) & (y <= found.high[:, 0])) == pytest.approx(
        0.95, abs=0.03
    )


def test_going_on_is_never_worse_and_claims_no_holdout():
    first = Model.search(Dataset(*draw(150, 3)))
    second = Model.search(first.dataset, start=first)
    assert second.report.scores[0].rmse <= first.report.scores[0].rmse
    assert first.report.holdout and second.report.holdout is None


class Interrupting(Reporter):
    """Presses Ctrl-C when tuning starts, or when it first has progress to show."""

    def __init__(self, at_once):
        self.at_once = at_once

    @contextmanager
    def task(self, label, total):
        def advance(amount):
            if label == "Tuning":
                raise KeyboardInterrupt

        if self.at_once:
            advance(0)
        yield advance


@pytest.mark.parametrize("at_once", [True, False])
def test_ctrl_c_keeps_the_best_so_far(at_once, tmp_path):
    x, y = draw(150, 3)
    x[:5, 0], y[7] = np.nan, 9999
    with reporting_to(Interrupting(at_once)):
        model = Model.search(Dataset(x[8 * at_once :], y[8 * at_once :]))
    assert model.report.interrupted and model.tuned != at_once
    model.save(tmp_path / "model.json")
    assert rmse(Model.load(tmp_path / "model.json", model.dataset), *draw(500, 4)) < 0.2


def test_with_no_time_to_speak_of_there_is_a_model_and_more_time_gives_a_better_one():
    x = np.random.default_rng(0).random((1200, 3))
    y = np.sin(9 * x[:, 0] * x[:, 1]) + (x[:, 2] > 0.5)
    hurried, patient = (
        rmse(Model.search(Dataset(x[:300], y[:300]), seconds=seconds), x[300:], y[300:])
        for seconds in (1e-3, None)
    )
    assert patient < hurried < 0.5 * y.std()


@pytest.mark.parametrize(
    "options", [{"seconds": 0}, {"max_inputs": -1}, {"seed": -1}, {"metric": "r2"}, {"spec": ""}]
)
def test_bad_options(options):
    with pytest.raises(GmblError):
        Model.search(Dataset(*draw(10, 0)), **options)


@pytest.mark.parametrize("y", [[0.0, 1], [0.0, 1, 4, 9], [1.0] * 24 + [2]])
def test_rows_with_no_error_to_learn_from(y):
    x = np.random.default_rng(0).random((len(y), 2))
    assert np.isfinite(Model.search(Dataset(x, y), time=True).predict(x).values).all()
