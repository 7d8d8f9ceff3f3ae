"""The default search on synthetic tables with gaps, ids, codes, wild values, limits and weights."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, RidgeCV

from gmbl import Dataset, GmblError, Model


def rmse(predicted, actual):
    return np.sqrt(np.mean((np.ravel(predicted) - actual) ** 2))


def covered(answer, y):
    return (answer.low[:, 0] <= y) & (y <= answer.high[:, 0])


def said(model):
    return "\n".join(model.dataset.notices + model.report.notices)


def reloaded(model, folder, data=None):
    model.save(folder / "model.json")
    return Model.load(folder / "model.json", model.dataset if data is None else data)


def related(rows, seed):
    """`b` nearly repeats `a`, and `c` stands alone."""
    random = np.random.default_rng(seed)
    a, c = random.normal(size=(2, rows))
    x = np.column_stack([a, a + random.normal(0, 0.1, rows), c])
    return x, np.sin(a) + x[:, 1] + c + random.normal(0, 0.1, rows), random


@pytest.fixture(scope="module")
def gappy():
    x, y, random = related(400, 0)
    x[random.random(x.shape) < [0.15, 0.0, 0.45]] = np.nan
    return Model.search(Dataset(x, y, ["a", "b", "c"]))


def test_no_row_is_lost_to_a_gap_and_intervals_widen_by_what_it_hides(gappy, tmp_path):
    assert len(gappy.dataset) == 400
    model, (x, y, _) = reloaded(gappy, tmp_path), related(500, 1)
    widths = []
    for missing, error in ((None, 0.2), (0, 0.25), (1, 0.3), (2, 1.1)):
        answer = model.predict(np.where(np.arange(3) == missing, np.nan, x), interval=True)
        assert rmse(answer.values, y) < error
        assert covered(answer, y).mean() > 0.9
        assert ("missing" in answer.status) == (missing is not None)
        widths.append(np.median(answer.high - answer.low))
    assert widths[3] > 3 * max(widths[:3])


def test_a_query_of_nothing_but_gaps_gets_the_mean_and_the_whole_spread(gappy):
    answer, y = gappy.predict([[None] * 3], interval=True, gradient=True), gappy.dataset.y
    assert abs(answer.values[0, 0] - y.mean()) < 0.5 * y.std()
    assert 3 < (answer.high - answer.low)[0, 0] / y.std() < 7
    assert np.isfinite(answer.gradient).all()


def test_rows_with_gaps_can_be_added_and_gmstrings_still_get_complete_rows(gappy, tmp_path):
    model, query = reloaded(gappy, tmp_path), [0.5, 0.5, None]
    before = model.predict([query]).values[0, 0]
    model.add([query] * 20, [before + 2] * 20)
    assert model.predict([query]).values[0, 0] > before + 0.1
    complete = ~np.isnan(gappy.dataset.x).any(axis=1)
    assert len(Model(gappy.dataset, gappy.gmstring).dataset) == complete.sum()


def test_a_gap_can_itself_tell_the_class_and_one_never_met_gives_the_average():
    random = np.random.default_rng(0)
    test, sex = random.random(300), random.choice(["f", "m"], 300)
    ill = np.where(np.arange(300) < 60, True, sex == "m")
    test[:60] = np.nan
    model = Model.search(Dataset({"test": test, "sex": sex}, np.where(ill, "ill", "well")))
    found = model.predict({"test": [None, 0.5, 0.5], "sex": ["f", "f", None]}).probabilities[:, 0]
    assert found[0] > 0.9 and 0 < found[1] < 0.1 and 0.25 < found[2] < 0.75


def test_a_rare_class_keeps_its_input_and_no_probability_is_0_or_1():
    misses = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        x = random.normal(size=(400, 2))
        state = np.where(random.random(400) < expit(2 * x[:, 0] - 5), "fault", "ok")
        answer = Model.search(Dataset(x, state)).predict([[3, 0], [-2, 0], [-50, 0]])
        high, low, far = answer.columns()["p_fault"]
        assert 0 < low < 0.01 and 0 < far < 1
        true_form = LogisticRegression(C=1e4).fit(x, state)  # all that so few faults can tell
        misses.append(abs(high - true_form.predict_proba([[3, 0]])[0, 0]))
    assert np.mean(misses) < 0.15


def test_a_rare_class_need_not_lie_on_one_side():
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 2))
    state = np.where(np.abs(x[:, 0]) > 2, "fault", "ok")
    chances = Model.search(Dataset(x, state)).predict([[-2.5, 0], [0, 0], [2.5, 0]]).values[:, 0]
    assert chances[1] < 0.01 and chances[[0, 2]].min() > 0.5


def test_rules_are_found():
    random = np.random.default_rng(0)
    x = random.random((1500, 6))
    y = np.where((x[:, 0] > 0.7) & (x[:, 1] < 0.6) | (x[:, 2] < 0.1), "reject", "pass")
    model = Model.search(Dataset(x[:500], y[:500]))
    assert (model.predict(x[500:]).labels == y[500:]).mean() > 0.985


def test_many_weak_correlated_inputs_do_as_well_as_ridge_regression():
    random, waves = np.random.default_rng(0), np.linspace(0, 1, 120)
    bands = np.exp(
        -(((waves - [[0.4], [0.45], [0.2], [0.8]]) / [[0.06], [0.12], [0.15], [0.2]]) ** 2)
    )
    parts = random.random((260, 4))
    x = (parts * [0.05, 1, 1, 1]) @ bands + random.normal(0, 0.2, (260, 1))
    x, y = x + random.normal(0, 0.001, x.shape), 6 * parts[:, 0] + random.normal(0, 0.1, 260)
    ridge = RidgeCV(np.logspace(-8, 2, 21)).fit(x[:60], y[:60]).predict(x[60:])
    ours = Model.search(Dataset(x[:60], y[:60])).predict(x[60:]).values
    assert rmse(ours, y[60:]) < 1.15 * rmse(ridge, y[60:])


def test_hundreds_of_levels_each_get_their_effect():
    random = np.random.default_rng(0)
    site, effects, dose = (
        random.integers(0, 250, 2000),
        random.normal(size=250),
        random.random(2000),
    )
    y = effects[site] + dose + random.normal(0, 0.2, 2000)
    x = np.column_stack([site, dose])
    model = Model.search(Dataset(x[:1400], y[:1400], categorical=[1]))
    terms = np.column_stack([site[:, None] == np.arange(250), dose])
    best = RidgeCV(np.logspace(-3, 1, 9)).fit(terms[:1400], y[:1400]).predict(terms[1400:])
    assert rmse(model.predict(x[1400:]).values, y[1400:]) < 1.03 * rmse(best, y[1400:])


@pytest.mark.parametrize(("name", "is_id"), [("SampleID", True), ("row no", True), ("day", False)])
def test_an_id_is_ignored_but_a_count_of_days_is_not(name, is_id):
    random = np.random.default_rng(0)
    size = np.repeat([0.0, 1, 2], 15) + random.normal(0, 0.5, 45)
    model = Model.search(
        Dataset({name: np.arange(45), "size": size}, np.repeat(["a", "b", "c"], 15))
    )
    assert model.report.inputs[0].used != is_id
    assert (f"ignored {name}" in said(model)) == is_id
    assert len(model.predict([[7, 1.0]])) == 1


def test_a_far_code_is_a_gap_but_999_among_prices_is_a_price(tmp_path):
    random = np.random.default_rng(0)
    temp, price = random.normal(20, 5, 100), random.integers(300, 950, 100) * 1.0
    y = temp + price / 100
    temp[:6], price[6:9] = -9999, 999
    data = Dataset({"temp": temp, "price": price}, y)
    model = reloaded(Model.search(data), tmp_path, data)
    assert np.isnan(model.dataset.x).sum(axis=0).tolist() == [6, 0]
    assert model.predict([[-9999, 999], [20, 999]]).status.tolist() == ["missing", "ok"]
    assert not np.isnan(Model.search(data, keep_outliers=True).dataset.x).any()


def curve(seed=0):
    random = np.random.default_rng(seed)
    x = random.random((150, 2))
    return x, 3 + np.sin(5 * x[:, 0]) + x[:, 1] + random.normal(0, 0.1, 150)


@pytest.fixture(scope="module")
def without_row_20():
    x, y = curve()
    return Model.search(Dataset(np.delete(x, 20, 0), np.delete(y, 20)))


@pytest.mark.parametrize("slip", [lambda y: 9999, lambda y: 10 * y, lambda y: y / 10])
def test_a_wild_output_is_named_and_counts_for_nothing_until_it_is_corrected(
    slip, without_row_20, tmp_path
):
    (x, y), new = curve(), curve(1)[0]
    wrong = np.where(np.arange(150) == 20, slip(y[20]), y)
    model = Model.search(Dataset(x, wrong))
    assert "on row 21" in said(model)
    assert model.report.holdout == without_row_20.report.holdout
    again = reloaded(model, tmp_path)
    assert rmse(again.predict(new).values, without_row_20.predict(new).values[:, 0]) < 0.005
    assert again.loocv().rows == 149 and "not scored" in again.loocv().notices[0]
    assert reloaded(model, tmp_path, Dataset(x, y)).loocv().rows == 150


def test_a_slip_that_stays_within_a_steep_outputs_range_is_found():
    random = np.random.default_rng(0)
    x = random.random((150, 2))
    y = np.exp(3 * x.sum(axis=1)) + random.normal(0, 0.1, 150)
    row = np.abs(y - 8).argmin()
    y[row] *= 10
    assert f"on row {row + 1}. That row" in said(Model.search(Dataset(x, y)))


def test_a_code_that_is_appended_later_counts_for_nothing(without_row_20, tmp_path):
    model = reloaded(without_row_20, tmp_path)
    before = model.predict([0.5, 0.5]).values
    model.add([0.5, 0.5], -9999)
    assert model.predict([0.5, 0.5]).values == pytest.approx(before, abs=0.01)


def test_keep_outliers_keeps_them():
    x, y = curve()
    y[20] = 9999
    model = Model.search(Dataset(x, y), keep_outliers=True)
    assert model.loocv().rows == 150 and model.report.holdout[0].rmse > 100


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("tail", ["lognormal", "student"])
def test_a_heavy_tail_keeps_its_weight(tail, seed):
    random = np.random.default_rng(seed)
    x = random.random((200, 1))
    noise = random.lognormal(0, 1.5, 200) if tail == "lognormal" else random.standard_t(2, 200)
    assert Model.search(Dataset(x, 5 * x[:, 0] + noise)).report.scored_rows == 200


def test_counts_are_never_predicted_below_0_until_a_row_is(tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(1300, 2))
    y = random.poisson(np.exp(x[:, 0] - 0.5)) * 1.0
    model = Model.search(Dataset(x[:300], y[:300]))
    assert "at least 0" in said(model)
    model = reloaded(model, tmp_path)
    answer = model.predict(x[300:], interval=True)
    assert min(answer.values.min(), answer.low.min(), answer.mean_low.min()) == 0
    assert 0.92 < covered(answer, y[300:]).mean() < 0.99
    model.add([0, 0], -1)
    assert model.predict(x[300:], interval=True).low.min() < 0


def test_no_limit_follows_from_sign_alone_but_stated_ones_hold():
    x = np.random.default_rng(0).uniform(0.1, 0.9, (30, 1))
    data, far = Dataset(x, {"conversion": 100 * x[:, 0]}), [[-1], [2]]
    assert Model.search(data).predict(far).values[:, 0] == pytest.approx([-100, 200], abs=1)
    bounded = Model.search(data, bounds={"Conversion": (None, 100)}).predict(far, interval=True)
    assert bounded.values[:, 0] == pytest.approx([-100, 100], abs=1) and bounded.high.max() == 100
    for bounds in ({"yield": (0, 1)}, {"conversion": (1, 0)}, {"conversion": 3}):
        with pytest.raises(GmblError, match="bound"):
            Model.search(data, bounds=bounds)


def test_intervals_are_lopsided_where_the_errors_are():
    random = np.random.default_rng(0)
    x = random.random((2600, 1))
    y = x[:, 0] + random.exponential(1, 2600)
    answer = Model.search(Dataset(x[:600], y[:600])).predict(x[600:], interval=True)
    assert np.median((answer.high - answer.values) / (answer.values - answer.low)) > 1.5
    assert 0.93 < covered(answer, y[600:]).mean() < 0.98


@pytest.mark.parametrize("labels", [True, False])
def test_codes_that_act_as_labels_are_pointed_out_and_grades_are_not(labels):
    x = np.random.default_rng(0).random((200, 2))
    grades = (3 * x[:, 0]).astype(int)
    y = np.array([1, 3, 2] if labels else [1, 2, 3])[grades]
    assert ("act as labels" in said(Model.search(Dataset(x, y)))) == labels


def test_weights_are_precisions_and_are_saved(tmp_path):
    random = np.random.default_rng(0)
    x, deviation = random.uniform(0, 5, 120), np.where(np.arange(120) % 2, 0.01, 0.3)
    table = np.column_stack([x, deviation**-2, np.sin(x) + random.normal(0, deviation)])
    np.savetxt(path := tmp_path / "d.csv", table, delimiter=",", header="x,w,y", comments="")
    model = reloaded(Model.search(Dataset.load(path, weight="w")), tmp_path, path)
    new = np.linspace(0.2, 4.8, 50)
    assert rmse(model.predict(new[:, None]).values, np.sin(new)) < 0.007


def test_an_input_that_gives_the_output_away_is_named_and_one_that_only_leads_is_not():
    random = np.random.default_rng(0)
    x = random.random((200, 3))
    left = random.random(200) < 0.2 + 0.4 * x[:, 0]
    refund = np.where(left, random.uniform(5, 50, 200), np.nan)
    leaky = Dataset(np.c_[x, refund], np.where(left, "yes", "no"), ["a", "b", "c", "refund"])
    assert "refund alone gives y away" in said(Model.search(leaky))
    strong = Dataset(x, 10 * x[:, 0] + x[:, 1] + random.normal(0, 0.3, 200))
    assert "leak" not in said(Model.search(strong))


def test_an_identifier_is_used_if_the_user_says_so():
    run = np.arange(40.0)
    data = Dataset(np.c_[run, run % 3], run / 4 + run % 3, ["run", "x"])
    assert Model.search(data, use="run").predictor.used == (True, True)
    with pytest.raises(GmblError, match="no such input"):
        Model.search(data, use="rum")
