from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gmbl import Dataset
from gmbl.engine import api as engine
from gmbl.engine.rows import Rows
from gmbl.engine.tuned import panel, space
from gmbl.model.committee import Axis, Committee, Curve, Local, Member, Polynomial, Trend
from gmbl.search.tuning.descent import Objective, slopes_at
from gmbl.search.tuning.design import LOCAL, Design
from gmbl.search.tuning.parameters import Parameters
from gmbl.search.tuning.sample import Sample
from tests import naive_committee as naive


@pytest.fixture(autouse=True)
def numpy_unless_busy(monkeypatch):
    monkeypatch.setattr(panel, "_SMALL_JOB", np.inf)


def random_case(seed, rows):
    """Two numbers and a category, two outputs, and members with arbitrary settings."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3)) * [1e-3, 1e4, 0] + [0, 1e6, 0]
    x[:, 2] = np.arange(rows) % 3
    data = Dataset(x, random.gamma(2, size=(rows, 2)), categorical=["x3"])
    sample = Sample(data.schema, data.x, data.y, None, False, "rmse")
    members = []
    for weights in ((0.25, 0.5), (0.75, 0.5)):
        design = replace(LOCAL[random.integers(len(LOCAL))], reach=int(random.integers(2, 30)))
        parameters = Parameters(design, sample.axes([0, 1, 2]), data.x)
        parameters.vector += 0.5 * random.normal(size=len(parameters.vector))
        curves = tuple(sample.curves([0, 1, 2], rows))
        trend = Trend(
            curves, tuple(10 ** random.uniform(-2, 1, 4 + design.products)), design.products
        )
        members.append(
            Member(
                weights,
                trend if design.trend else None,
                None if design.trend and random.random() < 0.2 else parameters.local(),
                sample.logarithms() if design.logarithm else (),
            )
        )
    return data, Committee(3, tuple(members)), random


def memory_of(data, compiled):
    return Rows(data.x, data.y, data.schema.inputs, busy=compiled)


@pytest.mark.parametrize("compiled", [False, True])
@settings(max_examples=25)
@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(3, 24),
    grouped=st.booleans(),
    ordered=st.booleans(),
)
def test_leaving_out_equals_a_refit_by_the_oracle(compiled, seed, rows, grouped, ordered):
    data, committee, random = random_case(seed, rows)
    groups = random.integers(0, rows // 2 + 1, rows) if grouped else None
    got = engine.leave_out(memory_of(data, compiled), committee, None, groups, ordered)
    wanted = naive.leave_out(data.x, data.y, committee.to_json(), groups, ordered)
    np.testing.assert_allclose(got, wanted, atol=1e-5)


@pytest.mark.parametrize("compiled", [False, True])
@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), rows=st.integers(3, 80))
def test_predictions_equal_the_oracle(compiled, seed, rows):
    data, committee, random = random_case(seed, rows)
    queries = np.column_stack(
        [*random.uniform(data.x.min(0), data.x.max(0), (4, 3)).T[:2], [-1, 0, 1, 2]]
    )
    got = engine.predict(memory_of(data, compiled), committee, queries).mean
    wanted = [naive.predict(data.x, data.y, query, committee.to_json()) for query in queries]
    np.testing.assert_allclose(got, wanted, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_the_tree_finds_what_the_scan_finds(seed, monkeypatch):
    data, committee, random = random_case(seed, 300)
    groups = random.integers(0, 40, 300)

    def answers():
        memory = memory_of(data, True)
        left_out = engine.leave_out(memory, committee, None, groups, seed % 2 == 1)
        return left_out, engine.predict(memory, committee, data.x).mean

    scanned = answers()
    monkeypatch.setattr(space, "_TREE_ROWS", 0)
    np.testing.assert_allclose(answers(), scanned, atol=1e-8)


@pytest.mark.parametrize("seed", range(4))
def test_added_rows_count_as_if_they_had_been_there(seed):
    data, committee, _ = random_case(seed, 40)
    growing = Rows(data.x[:30], data.y[:30], data.schema.inputs)
    for row in range(30, 40):
        engine.predict(growing, committee, data.x[:1])
        growing.add(data.x[row, None], data.y[row, None], data.schema.inputs)
    whole = engine.leave_out(memory_of(data, False), committee)
    np.testing.assert_allclose(engine.leave_out(growing, committee), whole, atol=1e-8)


@pytest.mark.parametrize("compiled", [False, True])
def test_more_ties_than_the_reach_are_sampled_evenly_in_a_sorted_file(compiled):
    data = Dataset(np.repeat([[0.0], [1.0]], 3000, axis=0), np.tile(np.linspace(0, 1, 3000), 2))
    local = Local((Axis(0, (1.0, 1.0), (0.0, 1.0)),), 64, Polynomial((), (), 8, 0.3, 0.1))
    committee = Committee(1, (Member((1.0,), local=local),))
    got = engine.predict(memory_of(data, compiled), committee, np.array([[0.0], [0.2]])).mean
    np.testing.assert_allclose(got, 0.5, atol=0.03)


def test_sharpened_classes_equal_the_oracle():
    x = np.random.default_rng(0).random((30, 1))
    data = Dataset(x, np.array(["a", "b", "c"])[(3 * x[:, 0]).astype(int)])
    trend = Trend((Curve(0, (0.0, 0.5, 1.0)),), (0.1, 0.1))
    committee = Committee(1, (Member((1.0,), trend, sharpness=5.0),))
    got = engine.leave_out(memory_of(data, False), committee)
    np.testing.assert_allclose(got, naive.leave_out(data.x, data.y, committee.to_json()), atol=1e-8)


def test_queries_that_are_missing_or_absurdly_far_get_no_answer():
    data, committee, _ = random_case(0, 20)
    queries = np.array([[np.nan, 1e6, 0], [1e9, 1e6, 0], data.x[0]])
    got = engine.predict(memory_of(data, False), committee, queries, gradient=True)
    assert np.isnan(got.mean[:2]).all() and np.isnan(got.slope[:2]).all()
    assert np.isfinite(got.mean[2]).all() and (got.slope[2, 2] == 0).all()


def test_the_echo_measures_how_noise_reaches_a_prediction():
    data, committee, _ = random_case(1, 40)
    member = replace(committee.members[0], weights=(1.0,), logarithms=())
    member = replace(
        member,
        trend=Trend(
            tuple(Sample(data.schema, data.x, data.y, None, False, "rmse").curves([0, 1], 40)),
            (1.0, 1.0, 1.0),
        ),
    )
    weights = [
        naive.member_value(
            data.x, np.eye(40), query, Committee(3, (member,)).to_json()["members"][0]
        )
        for query in data.x
    ]
    queries = panel.Queries(data.x)
    echo = panel.Panel(memory_of(data, False), (member,)).votes_and_echo(queries, False)[1]
    ratios = np.sqrt((echo[:, :, 0] ** 2).mean(axis=1)) / np.linalg.norm(weights, axis=1)
    assert ratios.min() > 0.7 and ratios.max() < 1.3


@pytest.mark.parametrize("fit", ["average", "quadratic", "rough", "smooth"])
def test_the_tuners_gradient_equals_finite_differences(fit):
    data, _, random = random_case(5, 60)
    sample = Sample(data.schema, data.x, data.y, None, False, "rmse")
    objective = Objective(sample, data.y, random.uniform(0.5, 2, data.y.shape))
    parameters = Parameters(Design(fit, 21, turned=True), sample.axes([0, 1, 2]), data.x)
    parameters.vector += 0.2 * random.normal(size=len(parameters.vector))
    rows = np.arange(0, 60, 3)

    def slopes():
        return slopes_at(objective, parameters, parameters.points(), rows, 0.8)

    def loss(step):
        parameters.vector += step
        errors = slopes().errors
        parameters.vector -= step
        return (0.8**2 * np.hypot(1, errors / 0.8)).sum()

    found = slopes()
    found.by_points[:, rows] += found.by_queries.T
    gradient = parameters.gradient(found.by_points, found.by_settings).copy()
    # Some directions are held fixed, so steps are taken within each block's own gradient.
    ends = np.cumsum([0, *map(len, parameters.block.values())])
    for start, stop in pairwise(ends):
        direction = np.zeros(len(gradient))
        direction[start:stop] = gradient[start:stop]
        size = np.linalg.norm(direction)
        step = 1e-6 * direction / (size or 1)
        assert (loss(step) - loss(-step)) / 2e-6 == pytest.approx(size, rel=1e-4, abs=1e-6)
    assert np.count_nonzero(gradient) > 30
