import itertools
from fractions import Fraction

import numpy as np
import pytest

from gmbl.errors import GmblError
from gresp.space import DesignSpace, Factor, LinearConstraint
from gresp.space.filling import fill


def total(names, relation, limit):
    return LinearConstraint(dict.fromkeys(names, 1.0), relation, limit)


def test_steps_are_the_decimals_a_person_would_write():
    assert Factor("a", 0, 1, 0.1).snap(np.array([0.29, 0.71, 7])).tolist() == [0.3, 0.7, 1]
    assert Factor("a", 0.05, 1, 0.3).snap(np.array([-1, 0.4, 1])).tolist() == [0.05, 0.35, 0.95]
    assert Factor("a", choices=(50, 10, 20)).snap(np.array([14.0, 36])).tolist() == [10, 50]


@pytest.mark.parametrize(
    "fields", [(2, 1), (0, np.inf), (0, 1, 0), (0, 1, 2), (0, 1, None, True), (np.nan, 1)]
)
def test_bad_factors_are_refused_by_name(fields):
    with pytest.raises(GmblError, match="Factor speed"):
        Factor("speed", *fields)


@pytest.mark.parametrize("seed", range(40))
def test_stepped_spaces_agree_with_enumeration_in_exact_arithmetic(seed):
    rng = np.random.default_rng(seed)
    steps = [Fraction(int(size), 10) for size in rng.choice([1, 2, 3, 5, 7], 3)]
    rules = [
        (rng.integers(-2, 4, 3).tolist(), relation, Fraction(int(rng.integers(0, 40)), 10))
        for relation in rng.choice(["<=", ">=", "="], rng.integers(1, 4))
    ]
    holds = {"<=": Fraction.__le__, ">=": Fraction.__ge__, "=": Fraction.__eq__}
    legal = {
        tuple(map(float, point))
        for point in itertools.product(*([step * i for i in range(6)] for step in steps))
        if all(holds[sign](np.dot(weights, point), limit) for weights, sign, limit in rules)
    }
    factors = [Factor(n, 0, float(5 * s), float(s)) for n, s in zip("abc", steps, strict=True)]
    constraints = [
        LinearConstraint(dict(zip("abc", weights, strict=True)), sign, float(limit))
        for weights, sign, limit in rules
    ]
    if legal:
        assert set(map(tuple, fill(DesignSpace(factors, constraints), 5, rng))) <= legal
    else:
        with pytest.raises(GmblError, match="No setting within the factors' bounds and steps"):
            DesignSpace(factors, constraints)


def test_a_needle_of_a_solution_is_found():
    factors = [Factor(name, 0, 200, 1) for name in "abc"]
    rule = LinearConstraint({"a": 1, "b": 1001, "c": 1_002_001}, "=", 77 + 1001 * 5 + 1_002_001 * 9)
    assert DesignSpace(factors, [rule]).sample(1, np.random.default_rng(0)).tolist() == [[77, 5, 9]]


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_mixtures_are_sampled_throughout_in_any_units(unit):
    factors = [Factor(name, 0, unit) for name in "abcdef"]
    space = DesignSpace(factors, [total("abcdef", "=", unit), total("ab", "<=", 0.9 * unit)])
    parts = space.tidy(space.sample(200, np.random.default_rng(0))) / unit
    assert space.dimension == 5
    assert parts.sum(axis=1) == pytest.approx(1, abs=1e-12)
    assert (parts >= 0).all() and (parts[:, :2].sum(axis=1) <= 0.9 + 1e-12).all()
    assert parts.mean(axis=0) == pytest.approx(1 / 6, abs=0.04)
    assert (parts > 0).all(axis=1).mean() > 0.6
    assert parts == pytest.approx(parts.round(5), abs=1e-12)


def test_held_log_and_listed_factors_take_part_in_constraints():
    factors = [Factor("a", 3, 3), Factor("b", 0.01, 10, log=True), Factor("c", choices=(1, 2, 8))]
    space = DesignSpace(factors, [total("abc", "=", 10)])
    assert set(map(tuple, fill(space, 4, np.random.default_rng(0)))) == {(3, 6, 1), (3, 5, 2)}
    with pytest.raises(GmblError, match="a <= 2"):
        DesignSpace(factors, [total("a", "<=", 2)])


def test_fill_spreads_over_decades_and_levels_and_repeats_only_when_it_must():
    rng = np.random.default_rng(0)
    factors = [Factor("rate", 1e-6, 1, log=True), Factor("gas", levels=("Ar", "He", "N2"))]
    rate, gas = fill(DesignSpace(factors), 12, rng).T
    assert np.diff([-6, *np.sort(np.log10(rate)), 0]).max() < 1.1
    assert np.bincount(gas.astype(int)).min() >= 3
    grid = fill(DesignSpace([Factor("a", 0, 2, 1), Factor("b", 0, 1, 1)]), 12, rng)
    assert np.unique(grid, axis=0, return_counts=True)[1].tolist() == [2] * 6


def test_a_large_fill_is_even_and_repeats_only_when_it_must():
    rng = np.random.default_rng(0)
    x = fill(DesignSpace([Factor(name, 0, 1) for name in "ab"]), 2500, rng)
    cells = np.histogram2d(*x.T, bins=10, range=[(0, 1)] * 2)[0]
    inner = cells[1:-1, 1:-1]  # The edges are meant to get more.
    assert inner.std() < 0.7 * inner.mean() ** 0.5  # that of random points
    grid = fill(DesignSpace([Factor(name, 0, 59, 1) for name in "ab"]), 2500, rng)
    assert len(np.unique(grid, axis=0)) == 2500


def test_too_many_constraints_are_refused():
    with pytest.raises(GmblError, match="limit is 1,000"):
        DesignSpace([Factor("a", 0, 1)], [total("a", "<=", 1)] * 1001)
