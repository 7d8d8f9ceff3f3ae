import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gmbl.engine.exclusion import Exclusion
from gmbl.engine.kdtree import (
    GrowingTree,
    make_metric,
    nearest_other_rows,
    nearest_rows,
    nearest_unsorted,
)
from gmbl.engine.kdtree.build import LEAF, build_tree
from gmbl.engine.runtime.workers import working_on

SHAPES = {
    "uniform": lambda rng, size: rng.random(size),
    "grid": lambda rng, size: rng.integers(0, 3, size).astype(float),
    "skewed": lambda rng, size: np.exp(8 * rng.normal(size=size)),
    "mostly zero": lambda rng, size: rng.random(size) * (rng.random(size) < 0.1),
    "neighboring floats": lambda rng, size: 1 + rng.integers(0, 4, size) * 2.0**-52,
}


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    rows, inputs = draw(st.sampled_from([0, 1, 9, 70, 300, 700])), draw(st.integers(0, 11))
    points = SHAPES[draw(st.sampled_from(list(SHAPES)))](rng, (rows + 10, inputs))
    categorical = rng.random(inputs) < 0.2
    points[:, categorical] = rng.integers(-1, 5, (rows + 10, categorical.sum()))
    scales = rng.choice([0, 0.01, 0.3, 1], inputs)
    metric = make_metric(scales, categorical) if draw(st.booleans()) else None
    first, *added = np.split(points[:rows], np.sort(rng.integers(0, rows + 1, rng.integers(3))))
    tree = GrowingTree(first, metric)
    for more in added:
        tree = tree.grown(more)
    return rng, tree, points[:rows], points[rows:], scales, categorical


def all_distances(queries, points, scales, categorical):
    gaps = queries[:, None] - points
    return ((np.where(categorical, gaps != 0, gaps) * scales) ** 2).sum(axis=2)


def assert_nearest(found, truth, k):
    """`truth` holds every squared distance, and infinity for rows that are left out."""
    rows, distances = found
    padded = np.hstack([truth, np.full((len(truth), k), np.inf)])
    np.testing.assert_allclose(distances, np.sort(padded)[:, :k], rtol=1e-13)
    np.testing.assert_allclose(np.take_along_axis(padded, rows, 1), distances, rtol=1e-13)
    assert all(len(set(line[line >= 0])) == (line >= 0).sum() for line in rows)


@given(problems())
def test_layout(problem):
    _, growing, points, *_ = problem
    tree = growing.tree
    assert sorted(tree.order) == list(range(len(points)))
    assert np.array_equal(tree.points.T[: len(points)], points[tree.order])
    levels = np.ones(len(tree.left), int)
    for node, (start, stop, left) in enumerate(zip(tree.start, tree.stop, tree.left, strict=True)):
        if len(points):
            assert np.array_equal(tree.low[node], tree.points[:, start:stop].min(axis=1))
            assert np.array_equal(tree.high[node], tree.points[:, start:stop].max(axis=1))
        if left != LEAF:
            assert left > node
            assert start == tree.start[left] < tree.stop[left] == tree.start[left + 1] < stop
            assert tree.stop[left + 1] == stop
            levels[left : left + 2] = levels[node] + 1
    assert tree.depth == levels.max()


@given(problems(), st.sampled_from([1, 2, 8, 9, 40, 129, 300]))
def test_nearest_rows_equal_brute_force(problem, k):
    _, tree, points, queries, scales, categorical = problem
    found = nearest_rows(tree, queries, k, make_metric(scales, categorical))
    assert_nearest(found, all_distances(queries, points, scales, categorical), k)


@given(problems(), st.sampled_from([1, 2, 8, 9, 40, 129, 300]))
def test_unsorted_rows_are_the_nearest(problem, k):
    _, tree, points, queries, _, _ = problem
    for query, rows in zip(queries, nearest_unsorted(tree, queries, k), strict=True):
        squares, found = ((points - query) ** 2).sum(axis=1), rows[: len(points)]
        assert (rows[len(points) :] == -1).all() and len(set(found)) == len(found)
        assert np.allclose(np.sort(squares[found]), np.sort(squares)[:k], rtol=1e-12, atol=0)


@given(problems(), st.integers(1, 12), st.sampled_from([None, 1, 3, 50]), st.booleans())
def test_leaving_out_equals_brute_force(problem, k, group_count, ordered):
    rng, tree, points, _, scales, categorical = problem
    everyone = np.arange(len(points))
    groups = rng.integers(0, group_count, len(points)) if group_count else None
    truth = all_distances(points, points, scales, categorical)
    codes = everyone if groups is None else groups
    truth[(codes[:, None] == codes) | (ordered & (everyone > everyone[:, None]))] = np.inf
    metric, some = make_metric(scales, categorical), rng.permutation(everyone)[:50]
    found = nearest_other_rows(tree, some, k, Exclusion(groups, ordered), metric)
    assert_nearest(found, truth[some], k)


def test_added_points_wait_until_a_new_tree_is_cheaper():
    points = np.random.default_rng(0).random((12_000, 2))
    trees = [GrowingTree(points[:10_000])]
    for point in points[10_000:]:
        trees.append(trees[-1].grown(point[None]))
    assert len(set(trees)) == 2
    last = trees[-1]
    assert last.grown(points[:0], queries=10) is last
    assert last.grown(points[:0], queries=10**6).built == len(points)


def test_a_run_of_identical_points_is_one_node():
    distinct = np.random.default_rng(0).integers(0, 2, (5000, 3)).astype(float)
    tree = build_tree(distinct)
    sizes = (tree.stop - tree.start)[(tree.low == tree.high).all(axis=1)]
    _, runs = np.unique(distinct, axis=0, return_counts=True)
    assert sorted(sizes)[-8:] == sorted(runs)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("in_order", [False, True])
def test_trees_stay_shallow(shape, in_order):
    points = SHAPES[shape](np.random.default_rng(0), (50_000, 2))
    assert build_tree(np.sort(points, axis=0) if in_order else points).depth < 50


def test_large_trees_do_not_depend_on_the_thread_count():
    rng = np.random.default_rng(0)
    points, queries = rng.integers(0, 40, (2, 300_000, 3)).astype(float)
    results = []
    for threads in (1, 3):
        with working_on(threads=threads):
            tree = GrowingTree(points)
            results.append([*tree.tree, *nearest_rows(tree, queries[:5000], 4)])
    assert all(map(np.array_equal, *results))
    truth = all_distances(queries[:5], points, 1.0, False)
    assert_nearest([part[:5] for part in results[0][-2:]], truth, 4)
