import numpy as np
import pytest

from gresp.optimization.objectives import Goal
from gresp.reports.surface_chart import study_chart
from gresp.space import DesignSpace, Factor, LinearConstraint
from gresp.surfaces.experiments import Experiments
from tests.gresp.cases import optimize


def panels(space, function, count=25):
    settings = space.sample(count, np.random.default_rng(0))
    y, failed = function(settings), np.arange(count) == 3
    y[3:5] = np.nan
    runs = Experiments(settings, y[:, None], ("y",), failed)
    optimum = optimize(space, [Goal("y", "maximize")], runs)
    return study_chart("", space, runs, optimum).groups[0], runs, optimum


def test_contours_curves_and_progress_follow_the_function():
    def hill(s):
        return -((s[..., 0] - 0.3) ** 2) - (np.log10(s[..., 1]) - 0.6) ** 2

    space = DesignSpace([Factor("a", 0, 1), Factor("b", 1, 10, log=True)])
    (contours, _, along_b, progress), runs, optimum = panels(space, hill)
    field = contours.field
    np.testing.assert_allclose(
        field.values, hill(np.dstack(np.meshgrid(field.x, field.y))), atol=0.04
    )
    marks = {series.role: np.c_[series.x, series.y] for series in contours.series}
    assert len(marks["points"]) == 23
    for role, settings in (
        ("failed", runs.settings[3]),
        ("pending", runs.settings[4]),
        ("optimum", optimum.settings),
    ):
        np.testing.assert_array_equal(marks[role], [settings])
    fit = along_b.series[0]
    assert fit.x[fit.y.argmax()] == pytest.approx(10**0.6, rel=0.06)
    np.testing.assert_array_equal(progress.series[0].y[::2], np.fmax.accumulate(runs.column("y")))


def test_a_mixture_is_drawn_on_its_triangle():
    whole = LinearConstraint(dict.fromkeys("abc", 1.0), "=", 1)
    space = DesignSpace([Factor(name, 0, 1) for name in "abc"], [whole])
    (contours, *_), _, optimum = panels(space, lambda s: s @ [1, 2, 4] + 9 * s.prod(axis=1))
    x, y = np.meshgrid(contours.field.x, contours.field.y)
    c = y / np.sin(np.pi / 3)
    b = x - c / 2
    a = np.where((b > -1e-9) & (b + c < 1 + 1e-9), 1 - b - c, np.nan)
    np.testing.assert_allclose(contours.field.values, a + 2 * b + 4 * c + 9 * a * b * c, atol=0.15)
    assert contours.series[1].names == ("a 1", "b 1", "c 1")
    _, b, c = optimum.settings
    star = contours.series[-1]
    assert (*star.x, *star.y) == pytest.approx((b + c / 2, c * np.sin(np.pi / 3)))


def test_two_parts_of_a_whole_have_no_contours():
    space = DesignSpace(
        [Factor(name, 0, 1) for name in "ab"], [LinearConstraint({"a": 1, "b": 1}, "=", 1)]
    )
    drawn = panels(space, lambda s: s.prod(axis=1), 10)[0]
    assert [panel.x.label for panel in drawn] == ["a", "b", "run"]


def test_only_the_allowed_levels_are_drawn():
    space = DesignSpace([Factor("kind", levels=("p", "q", "r"), choices=(0, 2))])
    panel = panels(space, lambda s: s[:, 0] + np.sin(np.arange(len(s))) / 100, 12)[0][0]
    rows, fit, optimum = panel.series
    assert (panel.x.levels, set(rows.x), optimum.x[0]) == (("p", "r"), {0, 1}, 1)
    np.testing.assert_allclose(fit.y, [0, 2], atol=0.1)
