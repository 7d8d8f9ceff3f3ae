import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gmbl.errors import GmblError
from gmbl.kdtree import KDTree


@st.composite
def grown_trees(draw):
    """A tree grown in batches, some queries, and their distances to all its points."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    sizes = draw(st.lists(st.sampled_from([0, 1, 1, 7, 70, 700]), min_size=1, max_size=6))
    shape = (sum(sizes) + 5, draw(st.sampled_from([1, 2, 3, 9])))
    points = rng.integers(0, 5, shape) if draw(st.booleans()) else rng.normal(size=shape)
    first, *batches, queries = np.split(points, np.cumsum(sizes))
    tree = KDTree(first)
    for batch in batches:
        tree.add(batch[0] if len(batch) == 1 else batch)
    assert len(tree) == sum(sizes)
    return tree, queries, np.linalg.norm(queries[:, None] - points[:-5], axis=2)


@given(grown_trees(), st.sampled_from([1, 3, 20, 200, 1000]))
def test_nearest_equals_brute_force(problem, k):
    tree, queries, truth = problem
    rows, distances = tree.nearest(queries, k)
    np.testing.assert_allclose(distances, np.sort(truth)[:, :k], rtol=1e-13)
    np.testing.assert_allclose(distances, np.take_along_axis(truth, rows, 1), rtol=1e-13)
    assert all(len(set(line)) == len(line) for line in rows)


@given(grown_trees(), st.sampled_from([0, 0.3, 1, 2**0.5, 3, np.inf]))
def test_within_equals_brute_force(problem, radius):
    tree, queries, truth = problem
    for rows, distances, line in zip(*tree.within(queries, radius), truth, strict=True):
        assert sorted(rows) == list(np.flatnonzero(line <= radius))
        np.testing.assert_allclose(distances, np.sort(line[rows]), rtol=1e-13)
        np.testing.assert_allclose(distances, line[rows], rtol=1e-13)


@pytest.mark.parametrize("unit", [1e-250, 1, 1e250])
def test_one_query_in_any_units(unit):
    tree = KDTree(np.array([[6, 8], [3, 4], [0, 1]]) * unit)
    rows, distances = tree.nearest([0, 0], k=2)
    assert list(rows) == [2, 1]
    np.testing.assert_allclose(distances, [unit, 5 * unit])
    assert list(tree.within([0, 0], distances[1])[0]) == [2, 1]


def test_no_queries():
    tree = KDTree([[1, 2]])
    assert tree.nearest(np.empty((0, 2)))[0].shape == (0, 1)
    assert tree.within(np.empty((0, 2)), 1) == ([], [])


def test_keeps_its_own_copy_and_pickles():
    points = np.asfortranarray([[0.0, 0.0], [5.0, 5.0]])
    tree = KDTree(points)
    points[:] = 9
    assert pickle.loads(pickle.dumps(tree)).nearest([5, 5]) == (1, 0)


def test_each_added_point_is_found_at_once_and_survives_a_pickle():
    rng = np.random.default_rng(0)
    tree, added = KDTree(rng.random((400, 2))), rng.random((500, 2))
    for row, point in enumerate(added, len(tree)):
        tree.add(point)
        assert tree.nearest(point) == (row, 0)
    assert pickle.loads(pickle.dumps(tree)).nearest(added)[0].ravel().tolist() == [*range(400, 900)]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda tree: KDTree([1, 2, 3]), "reshape"),
        (lambda tree: KDTree([[1, 2], [3]]), "rows of one length"),
        (lambda tree: KDTree([["a", "b"]]), "real numbers"),
        (lambda tree: KDTree(np.array([[1j, 2]])), "complex"),
        (lambda tree: tree.add([[1, 2], [3, np.nan]]), "row 1, column 1 is nan"),
        (lambda tree: tree.add(np.ma.masked_equal([1, 2], 2)), "row 0, column 1 is nan"),
        (lambda tree: tree.add([1, 2, 3]), r"each of 2 numbers, not of shape \(3,\)"),
        (lambda tree: tree.nearest([-np.inf, 0]), "row 0, column 0 is -inf"),
        (lambda tree: tree.nearest([0, 0], 0), "k must be"),
        (lambda tree: tree.nearest([0, 0], 1.5), "k must be"),
        (lambda tree: tree.within([0, 0], -1), "radius must be"),
        (lambda tree: tree.within([0, 0], np.nan), "radius must be"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(action, message):
    tree = KDTree([[0, 0]])
    with pytest.raises(GmblError, match=message):
        action(tree)
    assert len(tree) == 1
