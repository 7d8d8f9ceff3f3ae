import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from gmbl import Dataset, Model
from gresp.space import DesignSpace, Factor, LinearConstraint
from gresp.surfaces import SURFACES
from gresp.surfaces.embedding import Embedding
from gresp.surfaces.fitted import Surfaces
from gresp.surfaces.likelihood import MarginalLikelihood
from gresp.surfaces.observations import Observations
from gresp.surfaces.prior import OFFSET_VARIANCE, Prior
from gresp.surfaces.surface import Coordinates

SQUARE = DesignSpace([Factor("a", 0, 1), Factor("b", 0, 1)])
QUERIES = np.random.default_rng(1).uniform(0.1, 0.9, (30, 2))


def wave(x):
    return np.sin(6 * x[:, 0]) + x[:, 1]


def wavy(count=40, noise=0.05):
    rng = np.random.default_rng(0)
    x = rng.random((count, 2))
    return x, wave(x) + noise * rng.standard_normal(count)


def oracle(parameters):
    """The same prior, for points centred on 0, from scikit-learn's parts."""
    lengths = np.exp(parameters["lengths"])
    names = "smooth", "rough", "quadratic", "noise"
    smooth, rough, trend, noise = (np.exp(parameters[name][0]) for name in names)
    dot = kernels.DotProduct(0, "fixed")
    kernel = smooth * kernels.RBF(lengths) + rough * kernels.Matern(lengths, nu=2.5)
    kernel += trend * (2 * dot + 4 * dot**2) + OFFSET_VARIANCE
    return GaussianProcessRegressor(kernel, alpha=noise, optimizer=None)


def test_kriging_equals_scikit_learn(runs):
    x, y = wavy()
    surface = Surfaces(SQUARE, runs(x, y=y), "kriging").responses["y"].surface
    standard = (y - y.mean()) / y.std()
    peer = oracle(surface.parameters).fit(x - 0.5, standard)
    mean, covariance = peer.predict(QUERIES - 0.5, return_cov=True)
    assert surface.mean(QUERIES) == pytest.approx(y.mean() + y.std() * mean, abs=1e-6)
    assert surface.covariance(QUERIES, QUERIES) == pytest.approx(y.var() * covariance, abs=1e-8)

    without = oracle(surface.parameters).fit(x[1:] - 0.5, standard[1:]).predict(x[:1] - 0.5)
    assert surface.left_out[0] == pytest.approx(y.mean() + y.std() * without[0], abs=1e-6)

    more = oracle(surface.parameters).fit(np.vstack([x, QUERIES[:3]]) - 0.5, np.zeros(43))
    later_mean, later_deviation = surface.with_pending(QUERIES[:3]).predict(QUERIES)
    assert later_mean == pytest.approx(surface.mean(QUERIES))
    expected = y.std() * more.predict(QUERIES - 0.5, return_std=True)[1]
    assert later_deviation == pytest.approx(expected, rel=1e-4)


def test_the_parameters_maximize_scikit_learns_likelihood_times_the_prior():
    x, y = wavy()
    y = (y - y.mean()) / y.std()
    embedding = Embedding(Observations.plain(SQUARE.factors, x, y))
    prior = Prior(embedding)
    parameters = prior.kernel.parameters
    ends = np.cumsum([len(each.centre) for each in parameters])

    def cost(logs):
        values = {
            each.name: part for each, part in zip(parameters, np.split(logs, ends), strict=False)
        }
        beliefs = [
            multivariate_normal.logpdf(values[p.name], p.centre, p.covariance) for p in parameters
        ]
        return -sum(beliefs) - oracle(values).fit(x - 0.5, y).log_marginal_likelihood_value_

    likelihood = MarginalLikelihood(prior.kernel, embedding(x), y)
    logs = np.concatenate(list(prior.estimate(likelihood)[0].values.values()))
    assert cost(logs) < minimize(cost, logs, method="L-BFGS-B", tol=1e-4).fun + 0.2


@pytest.mark.parametrize("kind", SURFACES)
def test_every_surface_has_mean_deviation_and_pending_points(runs, kind):
    x, y = wavy(80, 0.02)
    surface = Surfaces(SQUARE, runs(x, y=y), kind).responses["y"].surface
    mean, deviation = surface.predict(QUERIES)
    assert np.abs(mean - wave(QUERIES)).max() < 0.1
    assert surface.covariance(QUERIES, QUERIES).diagonal() == pytest.approx(deviation**2, rel=1e-4)
    assert surface.with_pending(QUERIES[:1]).predict(QUERIES[:1])[1] < 0.99 * deviation[0]


def test_fine_detail_is_not_taken_for_noise(runs):
    x = np.linspace(0, 0.4, 12)
    fitted = Surfaces(
        DesignSpace([Factor("a", 0, 1)]), runs(x[:, None], y=np.sin(25 * x)), "kriging"
    )
    assert fitted.predict("y", np.array([[0.06]]))[0] == pytest.approx(np.sin(1.5), abs=0.02)


def test_a_gmstring_gives_what_gmbl_gives(runs):
    x, y = wavy()
    space = DesignSpace([Factor("a", -3, 2), Factor("b", 0.2, 0.5)])
    fitted = Surfaces(space, runs(x, y=np.exp(3 * y)), gmstring="L62:97")
    expected = Model(Dataset(x, np.exp(3 * y)), "L62:97").predict(QUERIES).values
    assert fitted.predict("y", QUERIES)[0] == pytest.approx(np.ravel(expected))
    assert fitted.responses["y"].name == "local L62:97"


def test_the_default_takes_the_local_model_where_it_is_clearly_better(runs):
    x = np.random.default_rng(0).random((1500, 2))
    y = np.sin(25 * x[:, 0]) * np.sin(25 * x[:, 1]) + np.sign(np.sin(9 * x.sum(axis=1)))
    assert "local" in Surfaces(SQUARE, runs(x, y=y)).responses["y"].name
    assert Surfaces(SQUARE, runs(x[:40], y=wave(x[:40]))).responses["y"].name == "kriging"


@pytest.mark.parametrize("sign", [1, -1])
def test_a_response_over_many_decades_gets_a_log_scale(runs, sign):
    x, y = wavy(noise=0.01)
    fitted = Surfaces(SQUARE, runs(x, y=sign * np.exp(3 * y)))
    assert fitted.responses["y"].name.endswith("log scale")
    ratios = sign * fitted.predict("y", QUERIES)[0] / np.exp(3 * wave(QUERIES))
    assert np.median(np.abs(ratios - 1)) < 0.06


def test_only_rounding_is_moved_onto_an_equality():
    rule = LinearConstraint(dict.fromkeys("abc", 1), "=", 1)
    space = DesignSpace([Factor(name, 0, 1) for name in "abc"], [rule])
    points = Coordinates(space, np.array([[0.33, 0.33, 0.33], [0.5, 0.5, 0.5]])).runs
    assert points == pytest.approx(np.array([[1 / 3] * 3, [0.5] * 3]))


def test_exact_repeats_do_not_decide_the_scale(runs):
    """A simulator gives the same result for the same settings, which is no further evidence."""
    x = np.array([(a, b) for a in (0, 0.5, 1) for b in (0, 0.5, 1)])
    y = -20 * (x[:, 0] - 0.8) ** 2 - 5 * (x[:, 1] - 0.4) ** 2 + 0.1 * np.sin(np.arange(9))
    repeated = np.append(np.arange(9), np.tile([4, 7], 8))
    once, again = (
        Surfaces(SQUARE, runs(x[rows], y=y[rows])).responses["y"]
        for rows in (np.arange(9), repeated)
    )
    assert "log scale" not in once.name + again.name
