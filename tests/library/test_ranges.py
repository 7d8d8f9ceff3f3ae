import numpy as np
import pytest

from gmbl.data.schema import Output, Schema
from gmbl.inspection.ranges import with_ranges
from gmbl.inspection.scores import score

SCHEMA = Schema((), (Output("y"),))


def range_of(errors, groups=None):
    y = errors[:, None]
    return with_ranges(score(SCHEMA, y, 0 * y), SCHEMA, y, 0 * y, groups)[0].range


@pytest.mark.parametrize(("freedom", "widest"), [(1000, 1.5), (4, 2.5), (2.2, 8)])
def test_it_holds_the_error_of_a_larger_sample_and_is_wide_only_for_a_heavy_tail(freedom, widest):
    random = np.random.default_rng(0)
    lows, highs = np.transpose([range_of(random.standard_t(freedom, 200)) for _ in range(200)])
    found = np.sqrt((random.standard_t(freedom, (200, 1000)) ** 2).mean(axis=1))
    assert np.mean((lows < found) & (found < highs)) > 0.8
    assert np.median(highs / lows) < widest


def test_few_groups_give_a_wider_range_than_as_many_free_rows():
    groups = np.arange(300) // 30
    errors = np.random.default_rng(0).normal(size=10)[groups]
    assert np.ptp(range_of(errors, groups)) > 3 * np.ptp(range_of(errors))
