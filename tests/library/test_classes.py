"""The scores of classes, and thresholds."""

import numpy as np
import pytest
from pytest import approx

from gmbl import Dataset, GmblError, Model
from gmbl.inspection.scores import clearly_ranks

pytestmark = pytest.mark.filterwarnings("error")


def table(classes, rows=300, seed=0):
    random = np.random.default_rng(seed)
    codes = np.minimum(random.geometric(0.6, rows), classes) - 1
    return random.normal(size=(rows, 2)) + codes[:, None], np.array(list("abcd"))[codes]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("gmstring", ["A05:99", "L60:99"])
def test_scores_equal_scikit_learns(classes, gmstring):
    metrics = pytest.importorskip("sklearn.metrics")
    (x, labels), model = table(classes, seed=1), Model(Dataset(*table(classes)), gmstring)
    found = model.test(Dataset(x, labels))
    shares = np.tile(model.dataset.y.mean(axis=0), (300, 1))
    ours = found.scores[0], found.predictions.probabilities, found.predictions.labels
    for score, chances, chosen in (ours, (found.baseline[0], shares, ["a"] * 300)):
        given = chances[:, 1] if classes == 2 else chances
        assert score.auc == approx(metrics.roc_auc_score(labels, given, multi_class="ovr"))
        assert score.log_loss == approx(metrics.log_loss(labels, chances))
        assert score.brier == approx(metrics.brier_score_loss(labels, given, pos_label="b"))
        assert score.accuracy == approx(metrics.accuracy_score(labels, chosen))
        theirs = metrics.precision_recall_fscore_support(labels, chosen, zero_division=np.nan)
        for by_class, expected in zip((score.precision, score.recall), theirs, strict=False):
            np.testing.assert_allclose(np.array([*by_class.values()], float), expected)


def test_a_class_with_a_threshold_is_predicted_if_and_only_if_it_reaches_it():
    x, labels = table(3)
    model = Model(Dataset(x, labels), "L60:99")
    plain = model.loocv().scores[0]
    for name, code, least in (("c", 2, 0.1), ("a", 0, 0.9)):
        model.thresholds = {name: least}
        for answer in (model.predict(x), model.loocv().predictions):
            others = np.where(np.arange(3) == code, -1, answer.probabilities).argmax(axis=1)
            expected = np.where(answer.probabilities[:, code] >= least, code, others)
            assert answer.labels.tolist() == ["abc"[each] for each in expected]
    score = model.loocv().scores[0]
    assert score.recall["a"] < plain.recall["a"] and score.auc == plain.auc


def test_a_search_reports_at_its_thresholds_and_saves_them(tmp_path):
    data = Dataset(*table(2))
    plain, eager = (Model.search(data, spec="L90:99", thresholds=t) for t in ({}, {"B": 0.05}))
    assert eager.report.holdout[0].recall["b"] > plain.report.holdout[0].recall["b"]
    assert eager.report.holdout_baseline == plain.report.holdout_baseline
    eager.save(tmp_path / "m.gmbl")
    assert Model.load(tmp_path / "m.gmbl").thresholds == {"b": 0.05}


@pytest.mark.parametrize(("given", "cause"), [({"z": 0.5}, "one of a, b"), ({"a": 50}, "0 to 1")])
def test_a_bad_threshold_is_refused(given, cause):
    with pytest.raises(GmblError, match=cause):
        Model(Dataset(*table(2)), "L90:99").thresholds = given


def test_a_good_ranking_of_a_rare_class_is_clear_unless_its_rows_are_one_group():
    chance = np.linspace(0, 0.1, 400)
    data = Dataset(chance, np.where(np.arange(400) >= 392, "rare", "usual"))
    arguments = data.schema, data.y, np.c_[chance, 1 - chance]
    assert clearly_ranks(*arguments, np.arange(400))
    assert not clearly_ranks(*arguments, np.arange(400) // 8)


def test_leaving_rows_out_does_not_rank_rare_classes_below_chance():
    random = np.random.default_rng(0)
    codes = random.integers(40, size=120)
    noise = Dataset(random.normal(size=(120, 2)), codes, classify=True)
    assert Model(noise, "A90:99").loocv().scores[0].auc == 0.5
    report = Model.search(noise, spec="A(89)0:99").report
    assert report.holdout[0].auc == report.scores[0].auc == 0.5
    assert (np.bincount(codes) == 1).any()
    apart = Dataset(codes + random.normal(0, 0.01, 120), codes, classify=True)
    assert Model(apart, "A01:9").loocv().scores[0].auc > 0.99


def test_other_rows_can_rank_below_chance():
    x, labels = table(2)
    swapped = Dataset(x, np.where(labels == "a", "b", "a"))
    assert Model(Dataset(x, labels), "L60:99").test(swapped).scores[0].auc < 0.3
