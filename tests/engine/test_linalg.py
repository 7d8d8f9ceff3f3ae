"""The small numerical kernels against numpy."""

import numpy as np
import pytest

from gmbl.engine.linalg import (
    add_products,
    cholesky,
    cholesky_solve,
    tiled_zeros,
    whiten,
    whitening_workspace,
)
from gmbl.engine.runtime.simd import fill_decayed


def test_exp():
    x = np.concatenate([np.linspace(0, 45, 4000), [-3, 699, 700, 1e300, np.inf, 0, 0, 0]])
    found = np.empty_like(x)
    fill_decayed(x, found, len(x), 700.0)
    np.testing.assert_allclose(found, np.where(x < 700, np.exp(-x), 0), rtol=1e-13)
    assert found[0] == 1


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize(("rows", "columns", "count"), [(1, 1, 1), (5, 7, 13), (16, 20, 224)])
def test_products_equal_the_matrix_product(rows, columns, count, upper):
    random = np.random.default_rng(0)
    left, right = tiled_zeros(rows, 224), tiled_zeros(columns, 224)
    left[:, :count], right[:] = random.normal(size=(len(left), count)), random.random(right.shape)
    found = np.ones((rows, columns))
    add_products(left, right, count, found, upper)
    kept = np.triu if upper else np.asarray
    np.testing.assert_allclose(kept(found), kept(1 + left[:rows] @ right[:columns].T))


@pytest.mark.parametrize("size", [1, 2, 7, 8, 9, 45])
def test_cholesky_solves_a_system_and_tells_an_indefinite_one(size):
    random = np.random.default_rng(size)
    tall, side = random.normal(size=(size + 3, size)), random.normal(size=size)
    matrix, system, vector = tall.T @ tall, np.zeros((size, 48)), np.zeros(48)
    system[:, :size], system[:, size], vector[:size] = matrix, side, side
    assert cholesky(system, size, size + 1)
    np.testing.assert_allclose(system[:, size], np.linalg.solve(np.linalg.cholesky(matrix), side))
    cholesky_solve(system, size, vector)
    np.testing.assert_allclose(vector[:size], np.linalg.solve(matrix, side))
    system[:, :size] = matrix - 1.01 * np.linalg.eigvalsh(matrix)[0] * np.eye(size)
    assert not cholesky(system, size, size)


@pytest.mark.parametrize("size", [1, 2, 3, 8, 9, 45])
def test_whiten_equals_the_truncated_inverse(size):
    random = np.random.default_rng(size)
    for _ in range(20):
        values = random.choice([0, 1e-13, 1e-6, 1, 1, 3], size) if random.random() < 0.7 else 1
        values = values * np.ones(size)
        turn = np.linalg.qr(random.normal(size=(size, size)))[0]
        vectors, room = random.normal(size=(3, size)), whitening_workspace(size, 3)
        room[0, :size, :size] = turn * values @ turn.T
        expected = (vectors @ turn)[:, values > 1e-9] / np.sqrt(values[values > 1e-9])
        whiten(room, size, vectors, 1e-9)
        products = expected @ expected.T
        np.testing.assert_allclose(vectors @ vectors.T, products, atol=1e-7 * abs(products).max())
