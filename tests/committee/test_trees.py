from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from gmbl import Dataset, GmblError
from gmbl.committee.fits.tree_growing import TreeLearner
from gmbl.committee.fits.trees import packed
from gmbl.committee.member import Queries
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.family import softmax
from tests import naive_committee as naive
from tests.committee.cases import committee_of, known, random_data, sample_of, task_for

DESIGN = TreeLearner(3, False, 0.3, 1.0, 2, 0.7, 0.8, 1.0, speedup=1.0)


def grown(data, learner=DESIGN, stages=1):
    return learner.finish(sample_of(data), task_for(data), (), stages - 1)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("classes", [0, 2, 8])
@pytest.mark.parametrize("symmetric", [False, True])
def test_leaves_are_fitted_to_the_rows_as_the_oracle_fits_them(compiled, classes, symmetric):
    data = random_data(np.random.default_rng(classes + symmetric), 50, classes)
    member, queries = grown(data, replace(DESIGN, symmetric=symmetric)), data.x[:3] * [0.5, 1, 1]
    memory = data.take(np.arange(10, 50))
    got = committee_of(data, member).predict(Rows.of(memory, compiled), queries).mean
    fit = member.fit.saved_form() | {"trees": member.fit.splits.tolist()}
    wanted = [naive.trees_value(known(memory), query, fit, [2], classes > 0) for query in queries]
    np.testing.assert_allclose(got, wanted, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_a_tree_with_no_chance_in_it_splits_as_scikit_learns_does(seed):
    random = np.random.default_rng(seed)
    x = random.integers(0, 20, (300, 4)) * 1.0
    y = np.sin(x[:, 0] / 3) * x[:, 1] + x[:, 2] + random.normal(size=300)
    data = Dataset(x, y)
    member = grown(data, TreeLearner(4, False, 1.0, 1e-9, 5, 1.0, 1.0, 0.0, speedup=1.0))
    first = replace(member, fit=replace(member.fit, trees=packed(member.fit.splits[:1])))
    wanted = DecisionTreeRegressor(max_depth=4, min_samples_leaf=5).fit(x, y).predict(x)
    np.testing.assert_allclose(
        sample_of(data).fitted(first).predict(Queries(x))[:, 0], wanted, atol=1e-6
    )


@pytest.mark.parametrize(
    "exclusion", [Exclusion(), Exclusion(np.arange(60) // 3), Exclusion(None, True)]
)
def test_a_row_that_is_left_out_has_no_say_in_its_leaves(exclusion):
    data = random_data(np.random.default_rng(0), 60)
    committee, row = committee_of(data, grown(data)), np.array([31])
    hidden = ~exclusion.allows(row, np.arange(60))

    def answer(changed):
        y = np.where(changed[:, None], data.y.mean(), data.y)
        return committee.leave_out(Rows(data.x, y, data.schema.inputs), row, exclusion)

    np.testing.assert_allclose(answer(hidden), answer(hidden & False))
    assert not np.allclose(answer(~hidden), answer(hidden & False))


def test_rows_added_to_a_large_memory_count_nearly_as_if_they_had_been_there():
    random = np.random.default_rng(0)
    x = random.random((6020, 2))
    y = (x[:, :1] > 0.5) + 3.0 * (np.arange(6020) >= 6000)[:, None]
    data = Dataset(x, y)
    committee = committee_of(data, grown(data.take(np.arange(6000))))
    memory = Rows(x[:6000], y[:6000], data.schema.inputs)
    before = committee.predict(memory, x[6000:]).mean
    memory.add(x[6000:], y[6000:], data.schema.inputs)
    moved, wanted = (committee.predict(m, x[6000:]).mean - before for m in (memory, Rows.of(data)))
    assert wanted.mean() > 0.005 and 0.8 < moved.mean() / wanted.mean() < 4


def test_many_levels_are_split_by_their_means():
    random = np.random.default_rng(0)
    levels, effects = random.integers(0, 200, 3000), random.normal(size=200)
    data = Dataset(levels[:, None], effects[levels] + random.normal(0, 0.3, 3000), categorical=[1])
    found = committee_of(data, grown(data, stages=3)).predict(Rows.of(data), data.x).mean[:, 0]
    assert np.sqrt(np.mean((found - effects[levels]) ** 2)) < 0.25


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_bags_are_each_boosted_by_themselves_at_a_rising_rate_and_averaged(classes):
    data = random_data(np.random.default_rng(1), 60, classes)
    sample, learner = sample_of(data), replace(DESIGN, rate=0.1, speedup=2.0)
    tasks = [task_for(data)._replace(seed=seed) for seed in (1, 2)]
    members = [learner.finish(sample, task, (), 1) for task in tasks]
    bagged = learner.finish(sample, tasks[0], [member.fit for member in members], 0)
    votes = np.array([sample.fitted(each).predict(Queries(data.x)) for each in members])
    wanted = softmax(np.log(votes).mean(axis=0)) if classes else votes.mean(axis=0)
    assert bagged.fit.bags == 2 and bagged.fit.rates[-1] > bagged.fit.rates[0]
    for queries in Queries(data.x), Queries(data.x[:1], compiled=True):
        found = sample.fitted(bagged).predict(queries)
        np.testing.assert_allclose(found, wanted[: len(found)], atol=1e-9)


@pytest.mark.parametrize("trees", ["", "not base 64!", "AAAA", packed(np.array([[0, 999]]))])
def test_damaged_splits_are_refused(trees):
    data = random_data(np.random.default_rng(0), 40)
    with pytest.raises(GmblError, match="trees"):
        replace(grown(data).fit, trees=trees).check(data.schema)
