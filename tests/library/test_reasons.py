"""Shapley values, and the importance of inputs."""

from itertools import permutations

import numpy as np
import pytest

from gmbl import Dataset, Model

pytestmark = pytest.mark.filterwarnings("error")


def test_reasons_are_the_terms_of_an_additive_function():
    random = np.random.default_rng(0)
    a, b, kind = (
        random.normal(size=3000),
        random.exponential(size=3000),
        random.integers(0, 3, 3000),
    )
    terms = np.c_[a**2, -3 * b, np.array([0, 5, 1])[kind], np.zeros(3000)]
    x = np.c_[a, b, kind, random.random(3000)]
    model = Model(Dataset(x, terms.sum(axis=1), categorical=3), "E90:999-")
    answer = model.predict(x[:50], why=True)
    np.testing.assert_allclose(answer.reasons[:, :, 0], (terms - terms.mean(0))[:50], atol=0.1)
    np.testing.assert_allclose(answer.base, terms.sum(axis=1).mean(), atol=0.1)


def test_reasons_equal_shapley_values_over_all_orders_where_inputs_act_in_pairs():
    def function(x):
        return x[..., 0] * x[..., 1] - 2 * x[..., 1] * x[..., 2] + x[..., 3] ** 2

    x, query = np.random.default_rng(0).normal(size=(40, 4)), np.array([1.0, -2, 0.5, 1])
    exact = np.zeros(4)
    for order in permutations(range(4)):
        points = x.copy()
        for column in order:
            before = function(points).mean()
            points[:, column] = query[column]
            exact[column] += (function(points).mean() - before) / 24
    found = Model(Dataset(x, function(x)), "Q90:9999").predict(query, why=True)
    np.testing.assert_allclose(found.reasons[0, :, 0], exact, atol=1e-6)


def test_a_tuned_models_reasons_add_up_despite_gaps_and_a_wild_row(plant):
    queries = [["x", 47.1, "c", 0.9], ["x", 30, "new", None], ["x", 1e12, "a", 0]]
    answer = plant[0].predict(queries, why=True)
    np.testing.assert_allclose(answer.base + answer.reasons.sum(axis=1), answer.values)
    assert np.isnan(answer.reasons[2]).all() and not answer.reasons[:2, 0].any()
    assert answer.reasons[0, 1:, 0] == pytest.approx([-1.05, 1.65, 0.8, 0], abs=0.25)
    alone = plant[0].predict(queries[1], why=True)
    np.testing.assert_allclose(alone.reasons[0], answer.reasons[1], atol=1e-4)


@pytest.mark.parametrize("gmstring", ["A40:99", "A40:9-", "A90:--"])
def test_for_classes_they_add_up_to_the_predicted_ones_probability(gmstring):
    x = np.random.default_rng(0).random((90, 2))
    model = Model(Dataset(x, np.array(list("abc"))[(3 * x[:, 0]).astype(int)]), gmstring)
    answer = model.predict(x[:9], why=True)
    columns = answer.columns()
    total = columns["y_base"] + columns["y_by_x1"] + columns["y_by_x2"]
    np.testing.assert_allclose(total, answer.probabilities.max(axis=1))


def test_importance_is_the_mean_move_over_all_pairs_of_rows():
    random = np.random.default_rng(0)
    x = np.c_[
        random.random(900), random.normal(size=900), random.random(900) < 0.3, random.random(900)
    ]
    slopes = np.array([3, -1, 2, 0])
    moves = abs(slopes) * abs(x[:, None] - x).mean(axis=(0, 1))
    shares = [use.importance for use in Model(Dataset(x, x @ slopes), "L90:9999").importance()]
    np.testing.assert_allclose(shares, moves / moves.sum(), atol=0.02)


def test_on_the_titanic_sex_matters_most(reference_data):
    data = Dataset.load(reference_data / "tables" / "titanic.csv")
    shares = {use.name: use.importance for use in Model(data, "L60:{9}").importance()}
    assert max(shares, key=shares.get) == "Sex"
