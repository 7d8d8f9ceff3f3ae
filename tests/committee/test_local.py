"""Local fits and trends against the naive oracle, in numpy and compiled."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gmbl import Dataset
from gmbl.committee.features import Axis, Basis, Curve, Metric
from gmbl.committee.fits.local import LocalFit, Polynomial
from gmbl.committee.fits.trend import Trend
from gmbl.committee.member import Member, Queries
from gmbl.committee.transforms import Softmax
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from tests import naive_committee as naive
from tests.committee import cases
from tests.committee.cases import committee_of, known, random_case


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
    got = committee.leave_out(Rows.of(data, compiled), np.arange(rows), Exclusion(groups, ordered))
    wanted = naive.leave_out(known(data), committee.saved_form(), groups, ordered)
    np.testing.assert_allclose(got, wanted, atol=1e-5)


@pytest.mark.parametrize("compiled", [False, True])
@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), rows=st.integers(3, 80))
def test_predictions_equal_the_oracle(compiled, seed, rows):
    data, committee, random = random_case(seed, rows)
    queries = np.column_stack(
        [*random.uniform(data.x.min(0), data.x.max(0), (4, 3)).T[:2], [-1, 0, 1, 2]]
    )
    got = committee.predict(Rows.of(data, compiled), queries).mean
    wanted = [naive.predict(known(data), query, committee.saved_form()) for query in queries]
    np.testing.assert_allclose(got, wanted, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_the_tree_finds_what_the_scan_finds_also_after_rows_are_added(seed, monkeypatch):
    data, committee, random = random_case(seed, 300)
    exclusion = Exclusion(random.integers(0, 40, 300), seed % 2 == 1)

    def answers():
        memory = Rows(data.x[:290], data.y[:290], data.schema.inputs, busy=True)
        before = committee.predict(memory, data.x).mean
        memory.add(data.x[290:], data.y[290:], data.schema.inputs)
        left_out = committee.leave_out(memory, np.arange(300), exclusion)
        return before, left_out, committee.predict(memory, data.x).mean

    scanned = answers()
    monkeypatch.setattr("gmbl.committee.fits.local.Space._wants_tree", lambda *_: True)
    np.testing.assert_allclose(answers(), scanned, atol=1e-8)


@pytest.mark.parametrize("seed", range(4))
def test_added_rows_count_as_if_they_had_been_there(seed):
    data, committee, _ = random_case(seed, 40)
    growing = Rows(data.x[:30], data.y[:30], data.schema.inputs)
    for row in range(30, 40):
        committee.predict(growing, data.x[:1])
        growing.add(data.x[row, None], data.y[row, None], data.schema.inputs)
    whole = Rows(data.x, data.y, data.schema.inputs)
    got, wanted = (
        committee.leave_out(each, np.arange(40), Exclusion()) for each in (growing, whole)
    )
    np.testing.assert_allclose(got, wanted, atol=1e-8)


@pytest.mark.parametrize("compiled", [False, True])
def test_more_ties_than_neighbors_are_sampled_evenly_in_a_sorted_file(compiled):
    data = Dataset(np.repeat([[0.0], [1.0]], 3000, axis=0), np.tile(np.linspace(0, 1, 3000), 2))
    fit = LocalFit(Metric((Axis(0, (1.0, 1.0), (0.0, 1.0)),)), 64, Polynomial((), (), 8, 0.3, 0.1))
    got = committee_of(data, Member(fit)).predict(Rows.of(data, compiled), np.array([[0.0], [0.2]]))
    np.testing.assert_allclose(got.mean, 0.5, atol=0.03)


def test_classes_through_a_softmax_equal_the_oracle():
    x = np.random.default_rng(0).random((30, 1))
    data = Dataset(x, np.array(["a", "b", "c"])[(3 * x[:, 0]).astype(int)])
    trend = Trend(Basis((Curve(0, (0.0, 0.5, 1.0)),)), (0.1, 0.1))
    committee = committee_of(data, Member(trend, transform=Softmax(5.0, 0.3)))
    got = committee.leave_out(Rows.of(data), np.arange(30), Exclusion())
    np.testing.assert_allclose(got, naive.leave_out(known(data), committee.saved_form()), atol=1e-8)


def test_without_filling_queries_that_are_missing_or_absurdly_far_get_no_answer():
    data, committee, _ = random_case(0, 20)
    queries = np.array([[np.nan, 1e6, 0], [1e9, 1e6, 0], data.x[0]])
    got = committee.predict(Rows.of(data), queries, gradient=True)
    assert np.isnan(got.mean[:2]).all() and np.isnan(got.slope[:2]).all()
    assert np.isfinite(got.mean[2]).all() and (got.slope[2, 2] == 0).all()


@pytest.mark.parametrize("seed", range(4))
def test_probes_measure_how_noise_reaches_a_prediction(seed):
    data, committee, _ = random_case(seed, 40)
    member, rows = Member(committee.members[0].fit), known(data)
    noise = rows._replace(y=np.diag(rows.weight**-0.5))
    weights = [naive.member_value(noise, query, member.saved_form()) for query in data.x]
    probed = cases.sample_of(data).fitted(member).probed(Queries(data.x), True)[1]
    ratios = np.sqrt((probed**2).mean(axis=1)) / np.linalg.norm(weights, axis=1)
    assert ratios.min() > 0.7 and ratios.max() < 1.3


@pytest.mark.parametrize("shape", ["average", "quadratic", "rough", "smooth"])
@pytest.mark.parametrize("seed", range(3))
def test_the_tuners_gradient_equals_finite_differences(shape, seed):
    random = np.random.default_rng(seed)
    tuner, rows = (
        cases.random_tuner(random, cases.random_data(random, 60), shape, 0.2),
        np.arange(0, 60, 3),
    )

    def loss(block, step):
        block.values += step
        errors = tuner.gradients(rows, 0.8).errors
        block.values -= step
        return (0.8**2 * np.hypot(1, errors / 0.8)).sum()

    tuner.gradients(rows, 0.8)
    gradients = [block.gradient.copy() for block in tuner.blocks]
    # Some directions are held fixed, so steps are taken along each block's own gradient.
    for block, gradient in zip(tuner.blocks, gradients, strict=True):
        size = np.linalg.norm(gradient)
        step = 1e-6 * gradient / (size or 1)
        found = (loss(block, step) - loss(block, -step)) / 2e-6
        assert found == pytest.approx(size, rel=1e-4, abs=1e-6)
    assert np.count_nonzero(np.concatenate(gradients)) > 15
