"""The defining properties of each kind of design."""

import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

from gmbl.errors import GmblError
from gresp.designs.plan import design
from gresp.designs.request import DesignRequest
from gresp.space import DesignSpace, Factor, LinearConstraint
from tests.benchmarks.designs import scheffe, second_order


def plan(factors, kind, runs=None, constraints=(), seed=0, blocks=1):
    if isinstance(factors, int):
        factors = [Factor(f"x{i}", -1, 1) for i in range(factors)]
    rng = np.random.default_rng(seed)
    return design(kind, DesignRequest(DesignSpace(factors, constraints), runs, rng, blocks=blocks))


def make(*arguments, **options):
    return plan(*arguments, **options).settings


def words(x, length):
    sets = itertools.combinations(range(x.shape[1]), length)
    return sum(abs(x[:, word].prod(axis=1).mean()) for word in sets)


def blends(bounds, runs=None, rules=(), others=()):
    parts = [Factor(f"x{i}", *bound) for i, bound in enumerate(bounds)]
    whole = LinearConstraint({part.name: 1 for part in parts}, "=", 1)
    return make([*parts, *others], "mixture", runs, [whole, *rules])


def as_set(rows):
    return {tuple(row) for row in np.round(rows, 3) + 0.0}


def test_factorial_has_each_corner_once_in_an_order_set_by_the_seed():
    runs = make(3, "factorial")
    assert sorted(map(tuple, runs)) == list(itertools.product([-1, 1], repeat=3))
    assert np.array_equal(runs, make(3, "factorial"))
    assert not np.array_equal(runs, make(3, "factorial", seed=1))


def test_more_runs_are_copies_and_then_centre_runs():
    points, counts = np.unique(make(2, "factorial", 11), axis=0, return_counts=True)
    assert counts.tolist() == [2, 2, 3, 2, 2]
    assert points[2].tolist() == [0, 0]


# The words of length 3, 4, 5 and 6 in the catalogues of Chen, Sun and Wu (1993) and Xu (2009).
@pytest.mark.parametrize(
    ("factors", "runs", "published"),
    [
        (3, 4, [1]),
        (7, 8, [7, 7, 0, 0]),
        (5, 16, [0, 0, 1]),
        (8, 16, [0, 14, 0, 0]),
        (10, 16, [8, 18, 16]),
        (7, 32, [0, 1, 2, 0]),
        (10, 32, [0, 10, 16, 0]),
        (11, 32, [0, 25, 0, 27]),
        (20, 32, [32, 188]),
        (9, 64, [0, 1, 4, 2]),
        (14, 64, [0, 22, 40, 36]),
        (20, 64, [0, 125]),
        (11, 128, [0, 0, 6, 6]),
        (12, 128, [0, 1, 8, 12]),
    ],
)
def test_fractions_have_the_published_minimum_aberration(factors, runs, published):
    x = make(factors, "factorial", runs)
    assert np.array_equal(x.T @ x, runs * np.eye(factors))
    assert [words(x, 3 + i) for i in range(len(published))] == published


@pytest.mark.parametrize("factors", [5, 6, 7])
def test_no_fraction_in_16_runs_has_less_aberration(factors):
    def pattern(x):
        return [words(x, length) for length in range(3, factors + 1)]

    base = np.array(list(itertools.product([-1, 1], repeat=4)))
    sets = (list(s) for n in (2, 3, 4) for s in itertools.combinations(range(4), n))
    added = itertools.combinations([base[:, each].prod(axis=1) for each in sets], factors - 4)
    least = min(pattern(np.column_stack([base, *columns])) for columns in added)
    assert pattern(make(factors, "factorial", 16)) == least


def test_factors_of_two_levels_are_columns_of_a_fraction():
    factors = [Factor(f"x{i}", levels=("p", "q")) for i in range(4)]
    x = 2 * make([*factors, Factor("t", 0, 1)], "factorial", 16) - 1
    assert [words(x, length) for length in range(1, 6)] == [0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("factors", "asked", "runs"),
    [(2, None, 4), (7, None, 8), (8, None, 12), (11, 15, 15), (5, 20, 20), (90, None, 96)]
    + [(k, None, k + 1) for k in (15, 19, 23, 27, 35, 39, 51)],
)
def test_plackett_burman_columns_are_balanced_and_orthogonal(factors, asked, runs):
    x = make(factors, "plackett-burman", asked)
    x, corners = np.column_stack([np.abs(x[:, 0]), x]), runs // 4 * 4
    assert len(x) == runs
    assert np.array_equal(x.T @ x, corners * np.eye(factors + 1))


@pytest.mark.parametrize(
    ("factors", "asked", "runs"),
    [(3, None, 9), (7, None, 17), (6, 18, 18), (21, None, 49)]
    + [(k, None, 2 * k + 1) for k in (4, 6, 8, 10, 12, 14, 16, 26, 28)],
)
def test_a_dsd_has_main_effects_clear_of_each_other_and_all_second_order_terms(
    factors, asked, runs
):
    x = make(factors, "dsd", asked)
    products = x.T @ second_order(x)
    assert len(x) == runs
    assert np.count_nonzero(products) == np.count_nonzero(products[:, 1:].diagonal()) == factors
    assert np.linalg.matrix_rank(np.column_stack([np.ones(runs), x, x**2])) == 2 * factors + 1


def test_a_dsd_keeps_factors_of_two_levels_clear_too():
    numbers = [Factor(f"x{i}", -1, 1) for i in range(4)]
    x = make([*numbers, Factor("a", levels=("p", "q")), Factor("b", choices=(0, 1))], "dsd")
    x[:, 4:] = 2 * x[:, 4:] - 1
    assert len(x) == 14 and set(x[:, 4:].ravel()) == {-1, 1}
    assert not (x.T @ second_order(x)[:, 7:]).any()


@pytest.mark.parametrize(("parts", "steps", "runs"), [(3, 2, 6), (3, 4, 15), (4, 3, 20)])
def test_a_simplex_gets_the_lattice_that_fits(parts, steps, runs):
    shares = np.array(list(itertools.product(range(steps + 1), repeat=parts)))
    assert as_set(blends([(0, 1)] * parts, runs)) == as_set(shares[shares.sum(1) == steps] / steps)


def test_lower_bounds_leave_a_smaller_simplex_with_a_centroid_and_check_blends():
    x = (blends([(0.1, 1), (0.3, 0.9), (0, 0.6)]) - [0.1, 0.3, 0]) / 0.6
    assert len(x) == 10
    assert as_set(np.sort(6 * x)) == {(0, 0, 6), (0, 3, 3), (2, 2, 2), (1, 1, 4)}


@pytest.mark.parametrize("seed", range(5))
def test_extreme_vertices_are_those_that_linear_programs_find(seed):
    rng = np.random.default_rng(seed)
    lows = rng.choice([0, 0.05, 0.1], 4)
    bounds = np.column_stack([lows, lows + rng.choice([0.2, 0.4, 0.5], 4, p=[0.2, 0.4, 0.4])])
    x = blends(bounds, rules=[LinearConstraint({"x0": 1, "x1": -1}, "<=", 0.2)])
    rules = [[[1, -1, 0, 0]], [0.2], [[1] * 4], [1], bounds]
    corners = as_set([linprog(cost, *rules).x for cost in rng.normal(size=(100, 4))])
    assert corners <= as_set(x)
    assert np.linalg.matrix_rank(scheffe(x)) == 10


def test_a_mixture_with_steps_and_a_process_factor_is_cut_to_the_runs_asked_for():
    x = blends([(0, 0.7, 0.05), (0.1, 0.6, 0.05), (0, 1, 0.05)], 11, others=[Factor("t", -1, 1)])
    assert len(x) == 11 and np.allclose(x[:, :3] * 20, np.round(x[:, :3] * 20))
    assert np.linalg.matrix_rank(np.column_stack([scheffe(x[:, :3]), x[:, :3] * x[:, 3:]])) == 9


@pytest.mark.parametrize(
    ("kind", "factors", "runs", "count", "clear"),
    [
        ("factorial", 3, None, 2, "all"),
        ("factorial", 5, 36, 4, "all"),
        ("factorial", 6, None, 8, "all"),
        ("box-behnken", 4, None, 3, "all"),
        ("factorial", 4, None, 4, "main"),
        ("dsd", 10, None, 3, "main"),
    ],
)
def test_blocks_are_orthogonal_where_that_is_known_to_be_possible(
    kind, factors, runs, count, clear
):
    x, blocks, *_ = plan(factors, kind, runs, blocks=count)
    terms = second_order(x) if clear == "all" else x
    assert as_set(x) == as_set(make(factors, kind, runs))
    assert (np.diff(blocks) >= 0).all() and np.ptp(np.bincount(blocks)) <= 2
    for block in range(count):
        assert terms[blocks == block].mean(axis=0) == pytest.approx(terms.mean(axis=0))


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
        (2, "ccd", 8, "at least 9 runs.* --kind optimal"),
        (8, "ccd", 20, "at least 81 runs.* --kind dsd"),
        (8, "optimal", 20, "at least 45 runs.* --kind dsd"),
        (8, "dsd", 12, "at least 17 runs.* --kind plackett-burman"),
        (11, "factorial", 12, "at least 16 runs.* --kind plackett-burman"),
        (4, "factorial", 4, "at least 8 runs.* --kind fill"),
        (3, "mixture", None, "add up to a total"),
        (30, "optimal", None, "at most 300"),
        (40, "factorial", None, "limit of 10,000"),
        ([Factor("a", 0, 1, step=1)], "ccd", None, "middle value of a"),
        ([Factor("a", 1, 1)], "fill", None, "No factor can vary"),
        ([Factor("a", 0, 1), Factor("b", choices=(1, 2, 3))], "factorial", 8, "multiple of 3"),
    ],
)
def test_impossible_designs(factors, kind, runs, problem):
    with pytest.raises(GmblError, match=problem):
        make(factors, kind, runs)
