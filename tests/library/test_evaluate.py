import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from gmbl import Dataset, GmblError, Model


def wave(rows=30, seed=0, **options):
    random = np.random.default_rng(seed)
    x = random.uniform(size=(rows, 2))
    return Dataset(x, np.sin(5 * x[:, 0]) + random.normal(0, 0.1, rows), **options)


def test_scores_equal_scikit_learns():
    data, other = wave(), wave(seed=1)
    model = Model(data, "L63:99")
    result, predicted = model.test(other), model.predict(other.x).values
    answer = model.predict(other.x, interval=True)
    assert result.scores[0].to_json() == pytest.approx(
        {
            "name": "y",
            "rmse": metrics.root_mean_squared_error(other.y, predicted),
            "mae": metrics.mean_absolute_error(other.y, predicted),
            "r2": metrics.r2_score(other.y, predicted),
            "bias": np.mean(predicted - other.y),
            "coverage": np.mean((answer.low <= other.y) & (other.y <= answer.high)),
        }
    )
    assert result.baseline[0].mae == pytest.approx(np.abs(other.y - data.y.mean()).mean())
    np.testing.assert_allclose(result.residuals, other.y - predicted)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_scores_follow_the_units(unit):
    data = wave()
    plain = Model(data, "A03:99").loocv().scores[0]
    scaled = Model(Dataset(data.x, data.y * unit), "A03:99").loocv().scores[0]
    assert (scaled.rmse / unit, scaled.r2) == pytest.approx((plain.rmse, plain.r2))


def test_a_constant_output_has_no_r2():
    result = Model(Dataset([1, 2, 3], [0.1] * 3), "A01:9").loocv()
    assert result.scores[0].r2 is None
    json.dumps(result.to_json(), allow_nan=False)


@pytest.mark.parametrize("groups", [None, np.arange(30) % 7])
@pytest.mark.parametrize("time", "NW")
def test_the_baseline_is_the_error_of_the_model_with_no_inputs(groups, time):
    result = Model(wave(groups=groups), f"A90:S{time}:--").loocv()
    assert result.baseline[0].rmse == pytest.approx(result.scores[0].rmse)
    assert result.rows == 30 - (time == "W")
    assert bool(result.notices) == (time == "W")


def test_the_baseline_of_equally_common_classes_is_chance():
    result = Model(Dataset(np.arange(6), list("aabbcc")), "A01:9").loocv()
    assert result.baseline[0].accuracy == pytest.approx(1 / 3)


@settings(max_examples=60)
@given(
    rows=st.lists(
        st.tuples(st.integers(0, 8), st.sampled_from("abc"), st.integers(0, 3)),
        min_size=2,
        max_size=14,
    ),
    gmstring=st.sampled_from(["A02:9", "A04:9", "A90:9"]),
    time=st.booleans(),
)
def test_left_out_classes_equal_a_refit_without_the_row(rows, gmstring, time):
    x, labels, groups = zip(*rows, (9, "a", 4), strict=True)
    data = Dataset(x, labels, groups=groups)
    model = Model(data, gmstring)
    model.time = time
    for row, label in enumerate(model.loocv().predictions.labels):
        kept = (data.groups != data.groups[row]) & (np.arange(len(x)) < (row if time else 99))
        refit = Model(data.take(kept), gmstring).predict([x[row]]).labels[0] if kept.any() else None
        assert label == refit


def test_last_and_rows_score_some_rows_against_all():
    model = Model(wave(), "L63:99")
    errors = model.loocv().residuals[:, 0]
    assert model.loocv(last=4).scores[0].mae == pytest.approx(np.abs(errors[-4:]).mean())
    assert model.loocv(last=99).rows == 30
    assert model.loocv(rows=7).residuals[0, 0] == pytest.approx(errors[7])
    assert model.loocv(rows=[-1, 2]).indices.tolist() == [29, 2]


@pytest.mark.parametrize(
    "options", [{"last": 0}, {"rows": 30}, {"rows": []}, {"rows": [0.5]}, {"last": 1, "rows": 1}]
)
def test_bad_choices_of_rows_are_refused(options):
    with pytest.raises(GmblError):
        Model(wave(), "A01:99").loocv(**options)


@pytest.mark.parametrize("data", [Dataset([1], [1]), Dataset([1, 2], [1, 2], groups=[0, 0])])
def test_nothing_left_to_learn_from_is_an_error(data):
    with pytest.raises(GmblError, match="two rows"):
        Model(data, "A01:9").loocv()


@pytest.mark.parametrize("time", "NW")
def test_copies_are_also_left_out_together(time):
    source = wave(12)
    picks = np.r_[np.arange(12), 0, 0, 5]
    x, y, gmstring = source.x[picks], source.y[picks], f"A01:S{time}:99"
    result = Model(Dataset(x, y), gmstring).loocv()
    grouped = Model(Dataset(x, y, groups=picks), gmstring).loocv()
    assert result.copies == 3
    assert result.without_copies[0].rmse == pytest.approx(grouped.scores[0].rmse)
    assert result.without_copies[0].rmse > result.scores[0].rmse
    assert grouped.without_copies is None
    assert Model(source, gmstring).loocv().without_copies is None


def test_groups_that_share_a_copy_are_left_out_together():
    x, y = [0, 1, 1, 2, 9], [0, 1, 1, 2, 9]
    result = Model(Dataset(x, y, groups=list("aabbc")), "A01:9").loocv()
    assert result.without_copies[0].mae == pytest.approx((9 + 8 + 8 + 7 + 7) / 5)


def test_confusion_counts_a_class_that_only_the_test_rows_have():
    model = Model(Dataset([0, 10], ["b", "c"]), "A01:9")
    result = model.test(Dataset([1, 2, 9, 8], ["b", "c", "c", "a"]))
    assert result.scores[0].accuracy == 0.5
    assert result.to_json()["confusion"] == [
        {"name": "y", "classes": ["b", "c", "a"], "counts": [[1, 0, 0], [1, 1, 0], [0, 1, 0]]}
    ]


def test_a_test_file_is_matched_by_name_and_level(tmp_path):
    (tmp_path / "a.csv").write_text("k,x,y\np,0,1\nq,1,2\n")
    (tmp_path / "b.csv").write_text("y,x,k\n2,1,q\n1,0,new\n")
    result = Model(Dataset.load(tmp_path / "a.csv"), "A01:99").test(tmp_path / "b.csv")
    assert result.scores[0].rmse == 0
    assert result.predictions.status.tolist() == ["ok", "unseen"]
