import itertools

import numpy as np
import pytest

from gmbl.errors import GmblError
from gresp.designs import design
from gresp.space import Factor, LinearConstraint, Space


def make(factors, kind, runs=None, constraints=(), seed=0):
    if isinstance(factors, int):
        factors = [Factor(f"x{i}", -1, 1) for i in range(factors)]
    return design(Space(factors, constraints), kind, runs, np.random.default_rng(seed))


def second_order(x):
    pairs = itertools.combinations_with_replacement(x.T, 2)
    return np.column_stack([np.ones(len(x)), x, *(a * b for a, b in pairs)])


def test_factorial_has_each_corner_once_in_an_order_set_by_the_seed():
    runs = make(3, "factorial")
    assert sorted(map(tuple, runs)) == list(itertools.product([-1, 1], repeat=3))
    assert np.array_equal(runs, make(3, "factorial"))
    assert not np.array_equal(runs, make(3, "factorial", seed=1))


def test_more_runs_are_copies_and_then_centre_runs():
    points, counts = np.unique(make(2, "factorial", 11), axis=0, return_counts=True)
    assert counts.tolist() == [2, 2, 3, 2, 2]
    assert points[2].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("factors", "runs", "resolution"),
    [(3, 4, 3), (4, 8, 4), (7, 8, 3), (5, 16, 5), (8, 16, 4), (6, 32, 6), (8, 64, 5)],
)
def test_fractions_reach_the_textbook_resolution(factors, runs, resolution):
    x = make(factors, "factorial", runs)
    words = (w for n in range(1, factors + 1) for w in itertools.combinations(range(factors), n))
    assert len(next(w for w in words if x[:, w].prod(axis=1).sum())) == resolution


@pytest.mark.parametrize(
    ("kind", "factors", "runs"),
    [
        *[("ccd", k, n) for k, n in [(1, 7), (2, 11), (3, 17), (4, 27), (5, 29), (6, 47), (8, 83)]],
        *[("box-behnken", k, n) for k, n in [(3, 15), (4, 27), (5, 43), (6, 51), (7, 59)]],
        *[("fill", k, n) for k, n in [(1, 6), (2, 10), (4, 19)]],
    ],
)
def test_designs_support_a_full_quadratic_within_the_bounds(kind, factors, runs):
    x = make(factors, kind)
    assert len(x) == runs
    assert np.abs(x).max() <= 1
    assert np.linalg.matrix_rank(second_order(x)) == second_order(x).shape[1]


def test_steps_logs_levels_and_held_factors():
    factors = [
        Factor("a", 0, 10, step=3),
        Factor("b", 1, 100, log=True),
        Factor("c", levels=("x", "y")),
        Factor("d", 7, 7),
    ]
    x = make(factors, "ccd")
    assert len(x) == 22
    assert [set(column) for column in x.T] == [{0, 6, 9}, {1, 10, 100}, {0, 1}, {7}]


def test_levels_alone_give_all_combinations():
    factors = [Factor("a", levels=("x", "y", "z")), Factor("b", choices=(5, 7))]
    assert sorted(map(tuple, make(factors, "factorial"))) == [*itertools.product([0, 1, 2], [5, 7])]


def test_a_constraint_is_refused_only_by_a_design_that_breaks_it():
    rule = [LinearConstraint({"x0": 1, "x1": 1, "x2": 1}, "<=", 2, "sum <= 2")]
    assert len(make(3, "box-behnken", constraints=rule)) == 15
    with pytest.raises(GmblError, match=r'1 of the 17 runs .* "sum <= 2"\. Use --kind fill'):
        make(3, "ccd", constraints=rule)


@pytest.mark.parametrize(
    ("factors", "kind", "runs", "problem"),
    [
        (2, "box-behnken", None, "3 or more factors"),
        (2, "ccd", 8, "at least 9 runs"),
        (4, "factorial", 4, "at least 8 runs"),
        (40, "factorial", None, "limit of 10,000"),
        ([Factor("a", 0, 1, step=1)], "ccd", None, "middle value of a"),
        ([Factor("a", 1, 1)], "fill", None, "No factor can vary"),
        ([Factor("a", 0, 1), Factor("b", choices=(1, 2, 3))], "factorial", 8, "multiple of 3"),
    ],
)
def test_impossible_designs(factors, kind, runs, problem):
    with pytest.raises(GmblError, match=problem):
        make(factors, kind, runs)
