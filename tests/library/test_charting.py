"""What a model's chart holds."""

import numpy as np
import pytest

from gmbl import Dataset, Model
from gmbl.errors import GmblError
from gmbl.reports.charts import agreement_chart, model_chart

pytestmark = pytest.mark.filterwarnings("error")


def role(panel, name):
    return next(series for series in panel.series if series.role == name)


@pytest.fixture
def plane():
    random = np.random.default_rng(0)
    x = random.random((61, 3))
    return x, x @ [1, -5, 3] + random.normal(0, 0.1, 61)


def test_curves_contours_and_residuals_equal_least_squares(plane):
    x, y = plane
    (panels,) = model_chart(Model(Dataset(x, y, ["a", "b", "c"], ["y"]), "L90:999")).groups
    terms = np.c_[np.ones(61), x]
    slopes = np.linalg.lstsq(terms, y)[0]
    leverage = (terms * np.linalg.pinv(terms).T).sum(axis=1)
    residuals, middle = (y - terms @ slopes) / (1 - leverage), np.median(x, axis=0)
    at_middle = slopes @ [1, *middle]

    for column, panel in zip((1, 2, 0), panels, strict=False):  # the most important first
        fit, rows = role(panel, "curve"), role(panel, "points")
        slope, centre = slopes[column + 1], x[:, column].mean()
        np.testing.assert_allclose(fit.y, y.mean() + slope * (fit.x - centre))
        np.testing.assert_allclose(rows.y, y.mean() + slope * (x[:, column] - centre) + residuals)
        assert np.all(panel.band.low < fit.y - 0.15) and np.all(panel.band.high < fit.y + 0.3)

    contours, field = panels[3], panels[3].field
    assert (contours.x.label, contours.y.label) == ("b", "c")
    expected = slopes[2] * (field.x - middle[1]) + slopes[3] * (field.y[:, None] - middle[2])
    np.testing.assert_allclose(field.values, at_middle + expected)
    np.testing.assert_allclose(role(panels[4], "points").y, residuals)


def test_curves_stay_among_rows_whose_inputs_go_together():
    """Along b = a, the product gains a at each step of a. With b held, it would be a line."""
    random = np.random.default_rng(0)
    a = random.uniform(-1, 1, 2000)
    b = a + random.normal(0, 0.05, 2000)
    fit = role(model_chart(Model(Dataset(np.c_[a, b], a * b), "Q90:99")).groups[0][0], "curve")
    np.testing.assert_allclose(fit.y, fit.x**2 / 2 + 1 / 6, atol=0.05)


def test_a_levels_effect_is_not_that_of_an_input_that_goes_with_it():
    random = np.random.default_rng(0)
    kind = random.integers(0, 3, 300)
    size = np.array([0, 4, 2])[kind] + random.normal(size=300)
    effects = np.array([1.0, 0.0, 5.0])
    data = Dataset({"kind": np.array(list("abc"))[kind], "size": size}, effects[kind] + 3 * size)
    panels = model_chart(Model(data, "L90:99")).groups[0]
    fit = role(next(panel for panel in panels if panel.x.levels), "curve")
    np.testing.assert_allclose(fit.y - fit.y[1], effects, atol=1e-6)


def test_roc_and_calibration_are_those_of_the_rarer_class():
    metrics = pytest.importorskip("sklearn.metrics")
    random = np.random.default_rng(0)
    chance = random.beta(1, 4, 5000).round(2)
    rare = random.random(5000) < chance
    data = Dataset(chance, np.where(rare, "a", "b"))
    ((roc, calibration),) = agreement_chart(data.schema, data.y, np.c_[chance, 1 - chance]).groups
    curve, dots = role(roc, "curve"), role(calibration, "points")
    assert curve.label == "a" and len(dots.x) == 10
    area = metrics.roc_auc_score(rare, chance)
    assert np.trapezoid(curve.y, curve.x) == pytest.approx(area, abs=1e-3)
    np.testing.assert_allclose(dots.y, dots.x, atol=0.06)


def test_with_one_used_input_the_rows_are_drawn_as_they_are(plane):
    x, y = plane
    ((fit, _),) = model_chart(Model(Dataset(x, y), "A40:-9-")).groups
    np.testing.assert_array_equal([role(fit, "points").x, role(fit, "points").y], [x[:, 1], y])


def test_the_commonest_levels_are_drawn_with_their_own_rows():
    codes = np.r_[np.arange(15), np.tile(np.arange(3, 15), 3)]
    data = Dataset([[f"L{code:02}"] for code in codes], 10.0 * codes, ["kind"])
    panel = model_chart(Model(data, "A10:9")).groups[0][0]
    assert panel.x.levels == tuple(f"L{code:02}" for code in range(3, 15))
    np.testing.assert_allclose(role(panel, "curve").y, np.arange(30, 150, 10))
    rows = role(panel, "points")
    np.testing.assert_array_equal(rows.x.round() + 0, np.where(codes < 3, np.nan, codes - 3))


def test_classes_get_probabilities_and_regions(plane):
    x = plane[0][:, :2]
    data = Dataset(x, np.where(x[:, 0] > 0.5, "right", "left"))
    along, _, regions, left_out = model_chart(Model(data, "A03:99")).groups[0]
    left, right = along.series
    assert (left.label, right.label) == ("left", "right") and min(left.y[0], right.y[-1]) > 0.8
    np.testing.assert_allclose(left.y + right.y, 1)
    assert set(regions.field.values[:, 0]) == {0} and set(regions.field.values[:, -1]) == {1}
    assert [len(series.x) for series in left_out.series] == data.y.sum(axis=0).tolist()


def test_large_data_is_thinned_and_the_chart_says_so():
    x = np.random.default_rng(0).random((1500, 13))
    y = np.outer(x[:, 3:].sum(axis=1), np.arange(1, 8))
    chart = model_chart(Model(Dataset(x, y), "L90:{9}"))
    assert {panel.x.label for panel in chart.groups[0][:10]} == {f"x{i}" for i in range(4, 14)}
    assert len(role(chart.groups[0][0], "points").x) == 1000
    for part in ("1,000 of 1,500 rows", "10 of 13 inputs", "6 of 7 outputs"):
        assert part in " ".join(chart.notes)


def test_one_row_is_refused():
    with pytest.raises(GmblError, match="two rows"):
        model_chart(Model(Dataset([[1]], [2]), "A01:9"))
