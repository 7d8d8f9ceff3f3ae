import pickle
from itertools import combinations

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from gresp.kernelml.box_fitting import Grid
from gresp.kernelml.region_estimator import DensityFactorization, HierarchicalDensityFactorization
from tests.kernelml.problems import three_blobs

pytestmark = pytest.mark.filterwarnings("error")

QUICK = {"number_of_random_simulations": 100}


def worst_miss(centres, boxes):
    return np.abs(centres[:, None] - boxes.centroids_).max(axis=2).min(axis=1).max()


@pytest.mark.parametrize(("dimensions", "seed"), [(2, 0), (2, 1), (2, 2), (5, 0), (5, 1)])
def test_one_box_lands_on_each_of_three_blobs(dimensions, seed):
    centres, X = three_blobs(dimensions, seed)
    boxes = DensityFactorization(3, seed=seed).optimize(X)
    assert worst_miss(centres, boxes) < 0.5
    blobs_in_box = boxes.get_assignments(X).reshape(3, 300, 3).mean(axis=1) > 0.05
    assert (blobs_in_box.sum(axis=0) == 1).all()


def test_unequal_blobs_in_any_units_with_a_wild_row():
    centres, X = three_blobs(2, 0, rows=(1000, 300, 150), deviations=(0.5, 1, 1.3))
    units, origin = np.array([1e-6, 1e6]), np.array([0, 1.7e9])
    boxes = DensityFactorization(3).optimize(np.r_[X, [[1e9, 0]]] * units + origin, **QUICK)
    boxes.centroids_ = (boxes.centroids_ - origin) / units
    assert worst_miss(centres, boxes) < 0.5


def test_blobs_in_a_row_are_told_apart():
    centres = np.array([[0, 0], [6, 0], [3, 12]])
    X = np.repeat(centres, 400, axis=0) + np.random.default_rng(0).normal(size=(1200, 2))
    assert worst_miss(centres, DensityFactorization(3).optimize(X, **QUICK)) < 0.5


def test_histograms_match_numpy_and_scipy():
    X = np.random.default_rng(0).random((500, 3))
    grid = Grid(X, 20, 1.5)
    blocks = grid.histograms(X).reshape(3, 20, 3, 20)
    edges = grid.in_units(np.arange(21)[:, None]).T
    for i, j in combinations(range(3), 2):
        counts = np.histogram2d(X[:, i], X[:, j], (edges[i], edges[j]))[0]
        expected = gaussian_filter(counts, 1.5, mode="reflect", truncate=10) / (6 * len(X))
        np.testing.assert_allclose(blocks[i, :, j], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("aggregate", "response"),
    [
        ("mean", lambda inside, noise: 1e6 + 3 * inside + noise),
        ("max", lambda inside, noise: 3 * inside + noise),
        ("variance", lambda inside, noise: (1 + 3 * inside) * noise),
        ("false-positive-cost", lambda inside, noise: ~inside),
        ("false-negative-cost", lambda inside, noise: inside),
    ],
)
def test_a_box_is_found_where_the_aggregate_is_high(aggregate, response):
    random = np.random.default_rng(0)
    X = random.random((3000, 3))
    centre, half = np.array([0.7, 0.3, 0.5]), np.array([0.15, 0.2, 0.5])
    y = response((np.abs(X - centre) < half).all(axis=1), random.normal(size=3000))
    boxes = DensityFactorization(1).optimize(X, y, aggregate, **QUICK)
    np.testing.assert_allclose(
        [boxes.centroids_[0], boxes.half_widths_[0]], [centre, half], atol=0.04
    )


def test_count_ignores_y():
    X = three_blobs(2, 0)[1]
    counted = DensityFactorization(1).optimize(X, X[:, 0], "count", **QUICK)
    assert (counted.centroids_ == DensityFactorization(1).optimize(X, **QUICK).centroids_).all()


def test_min_gain_finds_the_number_of_blobs():
    centres, X = three_blobs(2, 0)
    boxes = DensityFactorization(8).optimize(X, min_gain=0.05, **QUICK)
    assert len(boxes.centroids_) == 3
    assert worst_miss(centres, boxes) < 0.5


def test_one_column_and_constant_columns():
    x = np.random.default_rng(0).normal(np.repeat([0, 10], 300))[:, None]
    for X in (x, np.c_[x, np.full(600, 7)]):
        boxes = DensityFactorization(2).optimize(X, **QUICK)
        np.testing.assert_allclose(np.sort(boxes.centroids_[:, 0]), [0, 10], atol=0.3)
        assert boxes.get_assignments(X).any(axis=1).mean() > 0.8


def test_distances_are_in_padded_half_widths():
    boxes = DensityFactorization(1)
    boxes.centroids_, boxes.half_widths_ = np.array([[1.0, 10]]), np.array([[1.0, 2]])
    row = [[4, 2]]
    for name, expected in {"chebyshev": 4, "euclidean": 5, "euclidian": 5, "mae": 3.5}.items():
        assert boxes.get_distances(row, name, pad=2) == [[expected / 2]]
    assert [boxes.get_assignments(row, pad).item() for pad in (1, 4)] == [False, True]


def test_optimizing_goes_on_after_pruning_and_pickling():
    centres, X = three_blobs(2, 0, rows=(400, 400, 120))
    boxes = DensityFactorization(3).optimize(X, **QUICK)
    boxes.prune_clusters(X, limit=150)
    boxes = pickle.loads(pickle.dumps(boxes)).optimize(X, **QUICK)
    assert boxes.get_assignments(X).shape == (920, 2)
    assert worst_miss(centres[:2], boxes) < 0.5
    boxes.prune_clusters(X, limit=1000)
    assert boxes.optimize(X, **QUICK).get_assignments(X).shape == (920, 0)


def test_later_rounds_cover_what_earlier_ones_left(capsys):
    X = three_blobs(2, 0)[1]

    def assigned(maxiter, **options):
        boxes = HierarchicalDensityFactorization(min_leaf_samples=20, **options)
        return boxes.optimize(X, maxiter, realizations=2).assign(X)

    first, later = assigned(1), assigned(4)
    assert "round 1: 3 boxes" in capsys.readouterr().out
    assert later.any(axis=1).mean() > 0.9 > first.any(axis=1).mean()
    assert later.sum(axis=0).min() >= 20
    assert assigned(4, alpha=0).any(axis=1).mean() < 0.9
    assert assigned(4, num_clusters=2).shape == (900, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones(5),), r"shape \(5,\)"),
        (([[1, np.nan]],), "missing"),
        ((np.ones((3, 101)),), "limit is 100 columns"),
        ((np.eye(3), [1, 2]), r"y has shape \(2,\), expected \(3,\)"),
        ((np.eye(3), None, "max"), "needs y"),
        ((np.eye(3), [1, 2, 3], "median"), "agg_func must be one of"),
        ((np.eye(3), [1, 2, 3], "false-negative-cost"), "0s and 1s"),
    ],
)
def test_bad_data_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        DensityFactorization(2).optimize(*arguments)
