"""Counts and positive outputs in the default search, on synthetic tables."""

import numpy as np
import pytest
import statsmodels.api as sm

from gmbl import Dataset, GmblError, Model
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.search.families import choose_family
from gmbl.search.folds import Validation
from gmbl.search.tuning import sample_of


def family_of(model):
    return model.predictor.blends[0].family


def test_rare_counts_add_up_and_are_as_near_their_means_as_a_poisson_regressions():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (4000, 2))
    means = np.exp(-2.3 + 0.8 * x[:, 0] - 0.5 * x[:, 1])
    y = random.poisson(means) * 1.0
    model = Model.search(Dataset(x[:2000], y[:2000]))
    terms = sm.add_constant(x)
    peer = sm.GLM(y[:2000], terms[:2000], sm.families.Poisson()).fit().predict(terms[2000:])
    answer = model.predict(x[2000:], interval=True)
    found = answer.values[:, 0]
    assert family_of(model) == "poisson" and "counts" in "".join(model.report.notices)
    assert found.sum() == pytest.approx(peer.sum(), rel=0.03)
    assert np.std(found - means[2000:]) < 0.15 * means.mean() + np.std(peer - means[2000:])
    assert 0.92 < np.mean((answer.low[:, 0] <= y[2000:]) & (y[2000:] <= answer.high[:, 0])) < 0.98


def test_an_output_that_spans_decades_is_right_in_proportion_also_when_saved(tmp_path):
    random = np.random.default_rng(0)
    x = random.random((600, 2))
    y = np.exp(3 + 9 * x[:, 0] - 3 * x[:, 1] + random.normal(0, 0.25, 600))
    Model.search(Dataset(x[:120], y[:120]), save=tmp_path / "model.gmbl")
    answer = Model.load(tmp_path / "model.gmbl").predict(x[120:], interval=True)
    assert np.mean(np.abs(np.log2(answer.values[:, 0] / y[120:])) < 1) > 0.95
    assert answer.low.min() > 0
    covered = (answer.low[:, 0] <= y[120:]) & (y[120:] <= answer.high[:, 0])
    small = y[120:] < np.median(y)
    assert min(covered[small].mean(), covered[~small].mean()) > 0.85


def test_the_total_of_a_skewed_amount_is_right_whatever_the_family():
    random = np.random.default_rng(0)
    x = random.random((600, 2))
    y = (random.random(600) < 0.2 + 0.2 * x[:, 0]) * random.gamma(2, 50.5, 600)
    model = Model.search(Dataset(x, y))
    assert model.predict(random.random((2000, 2))).values.mean() == pytest.approx(
        y.mean(), rel=0.07
    )


@pytest.mark.parametrize(
    "output",
    [
        lambda x, noise: np.round(3 + 4 * x + 0.6 * noise),  # grades
        lambda x, noise: np.round(2000 * (1 + x) * np.exp(0.2 * noise)),  # whole prices
        lambda x, noise: np.abs(50 * x + noise) + 0.01,  # even noise, down to nearly 0
    ],
)
def test_outputs_that_only_look_like_counts_or_decades_stay_normal(output):
    random = np.random.default_rng(0)
    x = random.random(200)
    assert (
        family_of(Model.search(Dataset(x[:, None], output(x, random.normal(size=200))))) == "normal"
    )


def test_a_stated_family_is_taken_and_checked():
    x = np.arange(30.0)[:, None]
    assert family_of(Model.search(Dataset(x, x[:, 0] % 7 + 1), family="lognormal")) == "lognormal"
    with pytest.raises(GmblError, match="goes down to 0"):
        Model.search(Dataset(x, x[:, 0] % 7), family="lognormal")
    with pytest.raises(GmblError, match="no family 'weibull'"):
        Model.search(Dataset(x, x[:, 0] % 7), family="weibull")


@pytest.mark.parametrize(("power", "family"), [(0.5, "normal"), (1.0, "lognormal")])
def test_errors_must_be_in_proportion_for_logs(power, family):
    random = np.random.default_rng(0)
    x = random.random(600)
    mean = np.exp(5.5 * x)
    y = mean + 0.2 * mean**power * random.normal(size=600).clip(-3, 3)
    sample = sample_of(
        Rows.of(Dataset(x[:, None], y)), [0], (), Validation(*[Exclusion()] * 3), "rmse"
    )
    assert choose_family(sample, [0], None).name == family
