import numpy as np
from scipy.linalg import null_space
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from gmbl.model.committee import Kriging
from gmbl.search.tuning.likelihood import Block


def test_loss_and_slopes_are_those_of_the_contrasts():
    random = np.random.default_rng(0)
    points, targets = 2 * random.normal(size=(3, 12)), random.normal(size=(12, 2))
    contrasts = null_space(np.ones((1, 12))).T

    def loss(vector):
        """For each output with its best variance, and averaged over the outputs."""
        matrix = Matern(5**0.5, nu=2.5)(vector[:-1].reshape(3, 12).T)
        matrix = contrasts @ (matrix + np.exp(vector[-1]) * np.eye(12)) @ contrasts.T
        each = [
            multivariate_normal(cov=matrix * (z @ np.linalg.solve(matrix, z)) / 11).logpdf(z)
            for z in targets.T @ contrasts.T
        ]
        return -np.mean(each)

    block, other = (
        Block(points, targets, Kriging(2.5, 0.1)),
        Block(-points / 2, targets, Kriging(2.5, 1)),
    )
    here, there = np.append(points, np.log(0.1)), np.append(-points / 2, 0)
    np.testing.assert_allclose(block.loss() - other.loss(), loss(here) - loss(there))
    found = np.append(*block.slopes(block.variances))
    np.testing.assert_allclose(found, approx_fprime(here, loss, 1e-7), atol=1e-4)
