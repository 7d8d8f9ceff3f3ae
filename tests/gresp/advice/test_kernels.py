"""Kernels that are put together from terms, among them one that gresp does not have."""

from dataclasses import replace

import numpy as np
import pytest

from gresp.space import Factor
from gresp.surfaces.embedding import Embedding
from gresp.surfaces.kernels import (
    Gaussian,
    KernelTerm,
    Lengths,
    Matern,
    Pairs,
    Parameter,
    SameGroup,
    Variance,
)
from gresp.surfaces.likelihood import MarginalLikelihood
from gresp.surfaces.observations import Observations
from gresp.surfaces.prior import Prior

RNG = np.random.default_rng(0)
POINTS = np.c_[RNG.random((60, 2)), RNG.integers(3, size=60), np.arange(60) // 4]
FACTORS = [Factor("a", 0, 1), Factor("b", 0, 1), Factor("c", levels=("p", "q", "r"))]
ALONE = Observations.plain(FACTORS, POINTS[:, :3], np.zeros(60))
EMBEDDING = Embedding(ALONE)
RUNS = EMBEDDING.of_runs(replace(ALONE, groups=POINTS[:, 3:]))


class Likeness(KernelTerm):
    """Runs in odd and in even batches go together by tanh(likeness)."""

    parameters = (Parameter("likeness", np.array([0.5]), np.eye(1), -4, 4),)

    def evaluate(self, pairs):
        apart = pairs.first.batches % 2 != pairs.second.batches.T % 2
        likeness = np.tanh(pairs.values["likeness"])
        return np.where(apart, likeness, 1), lambda: [(*self.parameters, apart * (1 - likeness**2))]


def test_the_gradient_of_sums_and_products_equals_finite_differences():
    lengths = Lengths("other", np.zeros(3), np.eye(3), -4, 4, EMBEDDING.groups)
    product = Gaussian(lengths) * Matern(lengths) + Variance("batch", 0, 1, -9, 9) * SameGroup(0)
    kernel = Prior(EMBEDDING).signal * Likeness() + product
    values = {p.name: p.centre + RNG.normal(0, 0.3, len(p.centre)) for p in kernel.parameters}
    covariance, slopes = kernel.evaluate(pairs := Pairs(RUNS, RUNS, values))
    assert kernel.diagonal(RUNS, values) == pytest.approx(covariance.diagonal())
    alpha, inverse = RNG.normal(size=60), np.cov(RNG.normal(size=(60, 99)))
    for parameter in kernel.parameters:
        slope = sum(slope for owner, slope in slopes() if owner is parameter)
        moved, traces = parameter.effects(slope, pairs, alpha, inverse)
        for index, step in enumerate(1e-5 * np.eye(len(parameter.centre))):
            ahead, behind = (
                kernel(RUNS, RUNS, values | {parameter.name: values[parameter.name] + side * step})
                for side in (1, -1)
            )
            derivative = (ahead - behind) / 2e-5
            assert moved[:, index] == pytest.approx(derivative @ alpha, abs=1e-6)
            assert traces[index] == pytest.approx(np.vdot(inverse, derivative), abs=1e-6)


@pytest.mark.parametrize("size", [0.0, 0.7])
def test_a_new_term_is_estimated_with_the_others(size):
    rng = np.random.default_rng(1)
    shifts = size * rng.normal(size=15)
    y = np.sin(5 * POINTS[:, 0]) + shifts.repeat(4) + rng.normal(0, 0.1, 60)
    kernel = Prior(EMBEDDING).kernel + Variance("batch", -2, 3, -20, 8) * SameGroup(0)
    values = MarginalLikelihood(kernel, RUNS, y - y.mean()).climb([{}]).values
    assert np.exp(values["batch"] / 2) == pytest.approx(shifts.std(), abs=0.08)
    assert np.exp(values["noise"] / 2) == pytest.approx(0.1, abs=0.03)
