import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression

from gmbl import Dataset
from gmbl.committee.features import Basis, curves_for
from gmbl.committee.fits.glm import Glm
from gmbl.committee.member import Member
from gmbl.engine.rows import Rows
from tests.committee.cases import committee_of, known, random_data


@pytest.mark.parametrize("seed", range(4))
def test_it_equals_scikit_learns(seed):
    data, ridge = random_data(np.random.default_rng(seed), 90, classes=3 + seed), 0.5 + seed
    fit = Glm(Basis(curves_for(data.x, data.schema, [0, 1, 2], 600, False)), ridge)
    got = committee_of(data, Member(fit)).predict(Rows.of(data), data.x).mean
    numbers = (data.x[:, :2] - data.x[:, :2].mean(axis=0)) / data.x[:, :2].std(axis=0)
    terms = np.column_stack([numbers, data.x[:, 2:] == np.arange(3)])
    theirs = LogisticRegression(C=1 / ridge, tol=1e-9).fit(
        terms, data.y.argmax(1), known(data).weight
    )
    np.testing.assert_allclose(got, theirs.predict_proba(terms), atol=1e-3)


def test_for_counts_it_equals_statsmodels():
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 2))
    data = Dataset(x, random.poisson(np.exp(0.5 * x[:, 0] - 1)))
    fit = Glm(Basis(curves_for(data.x, data.schema, [0, 1], 600, False)), 1e-6, "poisson")
    got = committee_of(data, Member(fit)).predict(Rows.of(data), x).mean[:, 0]
    wanted = sm.GLM(data.y[:, 0], sm.add_constant(x), sm.families.Poisson()).fit().fittedvalues
    np.testing.assert_allclose(got, wanted, rtol=5e-3)
