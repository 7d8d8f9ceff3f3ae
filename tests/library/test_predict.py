import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import gmbl
from gmbl import Dataset, GmblError, Gmstring, Model


def line():
    return Dataset([[0], [1], [2]], [10, 20, 30], ["x"], ["y"])


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, gmbl; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_columns_are_named_after_outputs_and_inputs():
    x = pd.DataFrame({"a": [0, 1, 2, 3, 4, 5.0], "kind": list("pqpqpq")})
    model = Model(Dataset(x, pd.DataFrame({"y": [1, 3.1, 5, 6.9, 9, 11]})), "L90:99")
    answer = model.predict({"a": 2.5, "kind": "p"}, interval=True, gradient=True)
    assert " ".join(answer.columns()) == (
        "y_pred y_low y_high y_mean_low y_mean_high y_noise dy/da dy/da_low dy/da_high"
    )
    assert list(answer.columns(bare=True)) == ["y_pred"]
    assert answer.low < answer.mean_low < answer.values < answer.mean_high < answer.high
    assert answer.gradient_low[0, 0] < 2 < answer.gradient_high[0, 0]
    assert model.predict({"a": 2.5, "kind": "p"}).low is None


def test_statuses_and_notices_count_only_used_inputs():
    x = pd.DataFrame({"a": [0, 1, 2], "kind": list("pqp"), "unused": [5, 6, 7]})
    model = Model(Dataset(x, [1, 2, 3]), "A50:99-")
    queries = [[1, "p", None], [None, "p", 5], [3, "q", 5], [1, "r", 99], [1e9, "p", 5]]
    answer = model.predict(queries)
    assert answer.status.tolist() == ["ok", "missing", "outside", "unseen", "outside"]
    assert np.isnan(answer.values[:, 0]).tolist() == [False, True, False, False, True]
    assert answer.troubles == {"missing": 1, "outside": 1, "unseen": 1, "far": 1}
    assert len(answer.notices) == 4
    assert model.predict(queries[0]).notices == []


def test_more_neighbors_than_rows_uses_all_with_a_notice():
    model = Model(line(), "A05:9")
    assert model.predict([0]).values[0, 0] == pytest.approx(20)
    assert "5 neighbors" in model.notices[0]
    assert Model(line(), "A03:9").notices == []


@pytest.mark.parametrize("near", ["cat", "zebra"])
def test_a_tied_vote_goes_to_the_nearest_row(near):
    answer = Model(Dataset([[1], [3]], [near, "dog"]), "A02:9").predict([0])
    assert answer.labels.tolist() == [near]
    assert answer.probabilities.tolist() == [[0.5, 0.5]]


@pytest.mark.parametrize("labels", [["dog", "cat"], ["cat", "dog"]])
def test_a_tie_in_distance_too_goes_by_name(labels):
    assert Model(Dataset([[1], [3]], labels), "A02:9").predict([2]).labels.tolist() == ["cat"]


def test_the_nearest_row_counts_only_among_the_tied_classes():
    data = Dataset([[0], [1], [2], [3], [4]], ["a", "z", "m", "m", "z"])
    assert Model(data, "A05:9").predict([0]).labels.tolist() == ["z"]


def test_probabilities_of_a_linear_fit_are_clipped_and_normalised():
    model = Model(Dataset([[0], [1], [2], [3]], list("aabb")), "L90:9")
    answer = model.predict([[10], [None]])
    assert answer.probabilities[0].tolist() == [0, 1]
    assert answer.labels.tolist() == ["b", None]
    assert list(answer.columns()) == ["y_pred", "p_a", "p_b"]


def test_numbers_have_no_labels():
    with pytest.raises(GmblError, match="classify=True"):
        _ = Model(line(), "A01:9").predict([0]).labels


@pytest.mark.parametrize("text", ["A01:{9}", "A01:{9}-[0]", "A01:{9}-[2]"])
def test_a_gmstring_parsed_without_data_fits_any(text):
    data = Dataset(np.eye(3), [1, 2, 3])
    assert Model(data, Gmstring.parse(text)).predictor == Model(data, text).predictor


@pytest.mark.parametrize(
    "call",
    [
        lambda: Model("data.csv", "A01:9"),
        lambda: Model.search("data.csv"),
        lambda: Model(line(), None),
        lambda: Model(line(), "A01:9").test(pd.DataFrame({"x": [1], "y": [2]})),
    ],
)
def test_an_argument_of_the_wrong_kind_gets_the_remedy(call):
    with pytest.raises(GmblError, match="expected a"):
        call()


def test_overrides_take_any_value():
    data = Dataset(np.arange(20.0), np.arange(20.0))
    assert Model(data, "A01:9", neighbors=12).predict([0]).values[0, 0] == pytest.approx(5.5)


def test_neighbors_give_rows_lines_distances_and_masses(tmp_path):
    path = tmp_path / "d.csv"
    path.write_text("x,y\n0,1\n# note\n4,2\n1,3\n")
    found = Model(Dataset.load(path), "A02:9").neighbors([[3], [None]], 3)
    assert found.rows.tolist() == [[1, 2, 0], [-1, -1, -1]]
    assert found.lines.tolist() == [[4, 5, 2], [-1, -1, -1]]
    assert found.distances[0].tolist() == [0.25, 0.5, 0.75]
    assert found.masses[0].tolist() == [1, 1, 0]
    assert found.status.tolist() == ["ok", "missing"]


@pytest.mark.parametrize("gmstring", ["L53:99", "A03:99", "Q90:99"])
def test_adding_rows_one_at_a_time_equals_starting_with_them(gmstring):
    random = np.random.default_rng(0)
    x = random.normal(size=(40, 2)) * np.linspace(1, 5, 40)[:, None]
    y = np.sin(x[:, 0]) + x[:, 1]
    model = Model(Dataset(np.empty((0, 2)), []), gmstring)
    with pytest.raises(GmblError, match="no rows"):
        model.predict([0, 0])
    for count in range(1, 40):
        model.add(x[count - 1], y[count - 1])
        answer = model.predict(x[count])
        fresh = Model(Dataset(x[:count], y[:count]), gmstring).predict(x[count])
        np.testing.assert_allclose(answer.values, fresh.values, atol=1e-7)
        assert answer.status == fresh.status


def test_rows_added_to_the_data_set_bring_new_levels_and_classes():
    data = Dataset([["p"], ["q"]], pd.DataFrame({"c": ["a", "b"], "v": [1.0, 2.0]}))
    model = Model(data, "A01:9")
    assert model.predict(["r"]).status == ["unseen"]
    data.add(["r"], ["c", 7.0])
    answer = model.predict(["r"])
    assert (answer.status, answer.labels, answer.columns()["v_pred"]) == (["ok"], ["c"], [7.0])


def test_every_export_loads():
    assert all(getattr(gmbl, name).__name__ == name for name in gmbl.__all__)
    assert not hasattr(gmbl, "nothing")
