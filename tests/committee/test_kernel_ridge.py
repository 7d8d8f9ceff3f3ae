import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from gmbl.committee.fits import kernel_ridge
from gmbl.committee.fits.kernel_ridge import KernelRidge, Likelihood
from gmbl.committee.fits.local import Kriging, LocalFit
from gmbl.committee.member import Member
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from tests import naive_committee as naive
from tests.committee.cases import committee_of, known, random_data, random_tuner


def case(seed, rows):
    random = np.random.default_rng(seed)
    data = random_data(random, rows)
    local = random_tuner(random, data, ["rough", "smooth"][seed % 2]).fit()
    return data, KernelRidge(local.metric, 16, local.model), random


@pytest.mark.parametrize("smoothness", [0.5, 2.5])
def test_the_likelihood_and_its_gradients_are_those_of_the_contrasts(smoothness):
    random = np.random.default_rng(0)
    points, targets = 2 * random.normal(size=(3, 12)), random.normal(size=(12, 2))
    contrasts, weight = null_space(np.ones((1, 12))).T, random.lognormal(size=12)

    def loss(vector):
        """With the best variance, and averaged over the outputs."""
        matrix = Matern((2 * smoothness) ** 0.5, nu=smoothness)(vector[:-1].reshape(3, 12).T)
        matrix = contrasts @ (matrix + np.diag(np.exp(vector[-1]) / weight)) @ contrasts.T
        z = contrasts @ targets
        variance = (z * np.linalg.solve(matrix, z)).mean()
        return -multivariate_normal(cov=matrix * variance).logpdf(z.T).mean()

    one = Likelihood(points, targets, weight, Kriging(smoothness, 0.1))
    other = Likelihood(-points / 2, targets, weight, Kriging(smoothness, 1))
    here, there = np.append(points, np.log(0.1)), np.append(-points / 2, 0)
    np.testing.assert_allclose(one.loss() - other.loss(), loss(here) - loss(there))
    found = np.append(*one.gradients(one.variance))
    np.testing.assert_allclose(found, approx_fprime(here, loss, 1e-7), atol=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_leaving_out_rows_and_groups_equals_a_refit_by_the_oracle(seed):
    data, fit, random = case(seed, 45)
    committee, groups = (
        committee_of(data, Member(fit)),
        random.integers(0, 25, 45) if seed > 1 else None,
    )
    got = committee.leave_out(Rows.of(data), np.arange(45), Exclusion(groups))
    wanted = naive.leave_out(known(data), committee.saved_form(), groups)
    np.testing.assert_allclose(got, wanted, atol=1e-6)


@pytest.mark.parametrize("seed", range(2))
def test_many_rows_and_added_ones_equal_the_oracle(seed):
    data, fit, _ = case(seed, 610)
    committee, memory = (
        committee_of(data, Member(fit)),
        Rows(data.x[:600], data.y[:600], data.schema.inputs),
    )
    committee.predict(memory, data.x[:1])
    memory.add(data.x[600:], data.y[600:], data.schema.inputs)
    queries, rows = data.x[-2:] * [0.9, 1, 1], naive.Known(data.x, data.y, np.ones(610))
    wanted = [naive.predict(rows, query, committee.saved_form()) for query in queries]
    np.testing.assert_allclose(committee.predict(memory, queries).mean, wanted, atol=1e-6)


def test_a_memory_that_outgrows_it_gets_local_kriging(monkeypatch):
    data, fit, _ = case(0, 60)
    monkeypatch.setattr(kernel_ridge, "MOST_ROWS", 50)
    got, wanted = (
        committee_of(data, Member(each)).predict(Rows.of(data), data.x[:5]).mean
        for each in (fit, LocalFit(fit.metric, fit.neighbors, fit.model))
    )
    np.testing.assert_allclose(got, wanted, atol=1e-8)
