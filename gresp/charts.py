"""The chart of a study: contours and curves through the optimum, and the progress by run."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from gmbl.arrays import Floats
from gmbl.plot.chart import MOST_LEVELS, Axis, Band, Chart, Field, Panel, Series, strongest
from gresp.experiments import Experiments
from gresp.optimum import Optimum
from gresp.space import Factor, Space

MOST_CURVES = 8
MOST_RESPONSES = 6


class _Slicer:
    """Predictions along one or two factors, through the optimum."""

    def __init__(self, space: Space, optimum: Optimum) -> None:
        self.space, self.optimum = space, optimum

    def settings(self, columns: Sequence[int], values: Floats) -> Floats:
        """The optimum with these factors changed, and NaN rows where that breaks a constraint.

        The other factors of an equality make up the difference, each in proportion to how far it
        is from its lower bound. So the other parts of a mixture keep their ratios.
        """
        polytope, best = self.space.polytope, self.optimum.settings
        settings = np.tile(best, (len(values), 1))
        settings[:, columns] = values
        spans = np.where(polytope.span > 0, polytope.span, 1)
        give = np.sqrt(((best - polytope.low) / spans).clip(1e-6)) * polytope.involved
        give[list(columns)] = 0
        equalities = polytope.matrix[polytope.equal]
        gaps = (settings - best) / spans @ equalities.T
        settings -= gaps @ np.linalg.pinv(equalities * give).T * give * spans

        unit = ((settings - polytope.low) / spans)[:, give > 0]
        legal = (np.abs(unit - 0.5) <= 0.5 + 1e-9).all(axis=1)
        legal &= (polytope.excess(settings) <= 1e-9).all(axis=1)
        return np.where(legal[:, None], settings, np.nan)

    def predict(self, response: str, columns: Sequence[int], values: Floats) -> Floats:
        """(2, points): the mean and its deviation."""
        settings = self.settings(columns, values)
        legal = ~np.isnan(settings[:, 0])
        answers = np.full((2, len(values)), np.nan)
        if legal.any():
            answers[:, legal] = self.optimum.surfaces.predict(response, settings[legal])
        return answers


def study_chart(title: str, space: Space, runs: Experiments, optimum: Optimum) -> Chart:
    slicer, names = _Slicer(space, optimum), optimum.objective.names
    groups = [_panels(slicer, runs, name, len(names) == 1) for name in names[:MOST_RESPONSES]]
    groups[-1].append(_progress_panel(runs, optimum))

    notes = (
        ["Factors that a panel does not show are held at the optimum."]
        if space.dimension > 1
        else []
    )
    if space.polytope.equal.any():
        notes.append("The other factors of an equality make up the difference.")
    if space.free.sum() > MOST_CURVES:
        notes.append(f"Drawn: {MOST_CURVES} of {space.free.sum()} factors, the strongest.")
    if len(names) > MOST_RESPONSES:
        notes.append(f"Drawn: {MOST_RESPONSES} of {len(names)} responses.")
    return Chart(title, notes, [group for group in groups if group])


def _panels(slicer: _Slicer, runs: Experiments, response: str, alone: bool) -> list[Panel]:
    free = np.flatnonzero(slicer.space.free).tolist()
    curves = [_curve_panel(slicer, runs, response, column) for column in free]
    fits = [Axis.around(response, panel.series[-2].y) for panel in curves]
    effects = np.array([fit.high - fit.low for fit in fits])

    numeric = [i for i, column in enumerate(free) if not slicer.space.categorical[column]]
    leading = [free[numeric[i]] for i in strongest(effects[numeric], 3 if alone else 2)]
    contours = [_contour_panel(slicer, runs, response, pair) for pair in combinations(leading, 2)]

    curves = [curves[i] for i in strongest(effects, MOST_CURVES)]
    ends = [np.array([panel.y.low, panel.y.high]) for panel in curves]
    return [*filter(None, contours), *(replace(p, y=Axis.around(response, *ends)) for p in curves)]


def _axis(factor: Factor, best: float) -> tuple[Axis, Floats]:
    """A factor's axis, and its settings along it."""
    if factor.categorical:
        codes = sorted(sorted(factor.choices, key=lambda code: code != best)[:MOST_LEVELS])
        return Axis.of_levels(factor.name, [factor.levels[int(c)] for c in codes]), np.array(codes)
    axis = Axis(factor.name, factor.low, factor.top, "log" if factor.log else "linear")
    return axis, axis.grid()


def _curve_panel(slicer: _Slicer, runs: Experiments, response: str, column: int) -> Panel:
    """Its series end with the fit and the optimum."""
    best = slicer.optimum.settings[[column]]
    axis, values = _axis(slicer.space.factors[column], best[0])
    mean, deviation = slicer.predict(response, [column], values[:, None])
    band = Band(axis.grid(), mean - 2 * deviation, mean + 2 * deviation, "± 2 standard errors")
    peak = np.array([slicer.optimum.predicted[response].value])
    series = [
        Series("curve", axis.grid(), mean, "fit"),
        Series(
            "optimum",
            values.searchsorted(best).astype(float) if axis.levels else best,
            peak,
            "optimum",
        ),
    ]
    if len(slicer.space.factors) == 1:  # only then do the runs lie in this panel's plane
        settings = runs.settings[:, 0]
        if axis.levels:
            settings = np.where(np.isin(settings, values), values.searchsorted(settings), np.nan)
        series.insert(0, Series("points", settings, runs.column(response), "runs"))
    heights = [band.low, band.high, *(each.y for each in series)]
    return Panel(axis, Axis.around(response, *heights), series, band)


def _contour_panel(
    slicer: _Slicer, runs: Experiments, response: str, pair: Sequence[int]
) -> Panel | None:
    best, settings = slicer.optimum.settings[list(pair)], runs.settings[:, pair]
    across, up = (_axis(slicer.space.factors[column], 0)[0] for column in pair)
    x, y, values = Field.sample(across, up, lambda at: slicer.predict(response, pair, at)[0], 61)
    if np.isfinite(values).sum() <= len(x):  # an equality ties the two together
        return None
    (first, second), worked = settings.T, ~runs.pending & ~runs.failed
    series = [
        Series("pending", first[runs.pending], second[runs.pending], "pending"),
        Series("points", first[worked], second[worked], "runs"),
        Series("failed", first[runs.failed], second[runs.failed], "failed"),
        Series("optimum", best[:1], best[1:], "optimum"),
    ]
    across, up = (
        replace(axis, low=min(axis.low, run.min()), high=max(axis.high, run.max()))
        for axis, run in zip((across, up), settings.T, strict=True)
    )
    return Panel(across, up, series, field=Field(x, y, values, Axis.around(response, values)))


def _progress_panel(runs: Experiments, optimum: Optimum) -> Panel:
    scores, best = optimum.objective.progress()
    numbers = np.arange(1.0, len(runs) + 1)
    up = Axis.around(
        optimum.goals[0].response if len(optimum.goals) == 1 else "desirability", scores
    )
    series = [
        Series("guide", numbers.repeat(2)[1:], best.repeat(2)[:-1], "best so far"),
        Series("points", numbers, scores, "runs"),
        Series("failed", numbers[runs.failed], np.full(runs.failed.sum(), up.low), "failed"),
    ]
    return Panel(Axis("run", 1, len(runs), "count"), up, series)
