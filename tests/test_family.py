import numpy as np
import pytest
from scipy import integrate, stats
from statsmodels.genmod import families

from gmbl import GmblError
from gmbl.family import CLASSES, FAMILIES, LogScale, family_named

RANDOM = np.random.default_rng(0)
MEANS = RANDOM.uniform(0.05, 0.95, 40)


@pytest.mark.parametrize(
    ("name", "oracle", "y"),
    [
        ("normal", families.Gaussian(), RANDOM.normal(size=40)),
        ("poisson", families.Poisson(), RANDOM.poisson(1, 40) * 1.0),
        ("binomial", families.Binomial(), RANDOM.integers(0, 4, 40) / 3),
    ],
)
def test_they_are_those_of_statsmodels(name, oracle, y):
    family = FAMILIES[name]
    assert family.admits(y)
    assert family.link(MEANS) == pytest.approx(oracle.link(MEANS))
    assert family.variance(MEANS) == pytest.approx(oracle.variance(MEANS))
    assert family.deviance(y, MEANS).sum() == pytest.approx(oracle.deviance(y, MEANS))


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_the_derivatives_are_those_of_the_deviance(family):
    y = np.eye(3)[[0, 2]] if family is CLASSES else np.array([[0.2, 0.5, 1.0], [0.9, 0.1, 0.3]])
    linear, step = np.array([[0.3, -1.0, 0.5], [0.0, 0.7, -0.2]]), np.array([1e-4, 0, 0])
    low, middle, high = (
        family.deviance(y, family.inverse_link(linear + k * step)).sum(axis=1) / 2
        for k in (-1, 0, 1)
    )
    descent, curvature = family.derivatives(y, linear)
    assert descent[:, 0] == pytest.approx((low - high) / 2e-4, abs=1e-6)
    assert curvature[:, 0] == pytest.approx((low + high - 2 * middle) / 1e-8, abs=1e-5)


@pytest.mark.parametrize("name", ["normal", "poisson", "lognormal", "binomial"])
def test_the_way_back_gives_the_mean(name):
    family, around = FAMILIES[name], stats.norm(0.7, 0.8)
    exact = integrate.quad(lambda z: family.inverse_link(z) * around.pdf(z), -9, 9)[0]
    assert family.mean(np.array(0.7), 0.64) == pytest.approx(exact, rel=0.01)


def test_an_unknown_name_gets_the_choices():
    with pytest.raises(GmblError, match=r"normal .*poisson \(counts\)"):
        family_named("weibull", ("normal", "poisson"))


@pytest.mark.parametrize(
    "scale", [LogScale(-9.0), LogScale(9.0, -1, furthest=7.0), LogScale(1.0, nearest=2.0)]
)
def test_a_log_scale_rises_and_has_its_inverse_and_its_gradient(scale):
    y = np.linspace(-8, 8, 33)
    z = scale.forward(y)
    assert (np.diff(z) > 0).all()
    assert scale.inverse(z) == pytest.approx(y)
    slopes = (scale.inverse(z + 1e-6) - scale.inverse(z - 1e-6)) / 2e-6
    assert scale.inverse_gradient(z) == pytest.approx(slopes, rel=1e-4)
