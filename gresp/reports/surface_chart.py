"""The chart of a study: contours and curves through the optimum, and the progress by run.

Bounds on responses are drawn as lines, and the reliability as if it were one more response.

Three parts of a mixture are drawn in a triangle. Each corner has all that the lower bounds leave
over in one part, and a blend lies at the mean of the corners, weighted by its shares of that rest.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, combinations

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.text import find_name, listed
from gmbl.errors import GmblError
from gmbl.plot.chart import MOST_LEVELS, Axis, Band, Chart, Field, Panel, Role, Series, strongest
from gresp.analysis.terms import is_mixture
from gresp.optimization.optimum import Optimum
from gresp.space import DesignSpace, Factor
from gresp.surfaces.experiments import Experiments

MOST_CURVES = 8
MOST_RESPONSES = 6

_RELIABILITY = "reliability"
_CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])


class _Slicer:
    """Predictions along one or two factors, through the optimum."""

    def __init__(self, space: DesignSpace, optimum: Optimum) -> None:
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

        unit = ((settings - polytope.low) / spans)[:, polytope.involved]
        legal = (np.abs(unit - 0.5) <= 0.5 + 1e-9).all(axis=1)
        legal &= (polytope.excess(settings) <= 1e-9).all(axis=1)
        legal &= ~self.space.excluded(settings)
        return np.where(legal[:, None], self.space.rested(settings), np.nan)

    def predict(self, response: str | None, columns: Sequence[int], values: Floats) -> Floats:
        """(2, points): the mean and its deviation. The response None is the reliability."""
        settings = self.settings(columns, values)
        legal = ~np.isnan(settings[:, 0])
        answers = np.full((2, len(values)), np.nan)
        if legal.any() and response is None:
            answers[0, legal] = self.optimum.limits.reliability(settings[legal])
        elif legal.any() and response:
            answers[:, legal] = self.optimum.surfaces.predict(response, settings[legal])
        return answers

    def levels(self, response: str | None) -> list[tuple[Role, float, str]]:
        """The values at which to draw a line, each with its role and label."""
        limits = self.optimum.limits
        if response is None:
            return [("region", limits.likely, f"{100 * limits.likely:g}% pass")]
        ends = (end for b in limits.bounds if b.response == response for end in (b.low, b.high))
        # One that is far from all the runs would squash the curves.
        values = self.optimum.surfaces.responses[response].values
        near = (end for end in ends if np.abs(values - end).min() <= 2 * np.ptp(values))
        return [("limit", end, "limit") for end in near]

    def field(
        self, response: str | None, x: Floats, y: Floats, values: Floats
    ) -> tuple[Field, list[Series]]:
        """With its lines."""
        shades = Axis.around(response, values) if response else Axis(_RELIABILITY, 0, 1)
        field, levels = Field(x, y, values, shades), self.levels(response)
        return field, [Series(role, *field.contour(level), label) for role, level, label in levels]


def contour_axes(space: DesignSpace, names: Sequence[str]) -> list[int]:
    """The columns of the factors that the user wants contours along."""
    numeric = [f.name for f in space.factors if f.free and not f.categorical]
    columns = []
    for name in [names] if isinstance(names, str) else names:
        if (found := find_name(numeric, name)) is None:
            raise GmblError(
                f"--axis {name}: that is no numeric factor that varies. Those are: "
                f"{listed(numeric) or 'none'}."
            )
        columns.append(space.names.index(numeric[found]))
    triangle = len(columns) == 3 and any(set(columns) <= set(parts) for parts in _mixtures(space))
    if len(set(columns)) < len(columns) or (len(columns) > 2 and not triangle):
        raise GmblError("Give --axis for two different factors, or for three parts of a mixture.")
    return columns


def _mixtures(space: DesignSpace) -> list[list[int]]:
    """The parts of each that vary."""
    return [
        [i for i, name in enumerate(space.names) if rule.weights.get(name) and space.free[i]]
        for rule in filter(is_mixture, space.constraints)
    ]


def study_chart(
    title: str, space: DesignSpace, runs: Experiments, optimum: Optimum, axes: Sequence[int] = ()
) -> Chart:
    slicer, names = _Slicer(space, optimum), optimum.objective.names
    groups = [_panels(slicer, runs, name, axes, len(names) == 1) for name in names[:MOST_RESPONSES]]
    if optimum.reliability is not None:
        groups.append(_panels(slicer, runs, None, axes, alone=True))
    groups[-1].append(_progress_panel(runs, optimum))

    notes = (
        ["Factors that a panel does not show are held at the optimum."]
        if space.dimension > 1
        else []
    )
    if optimum.reliability is not None:
        notes.append("Reliability is the chance that one run meets all bounds.")
    if space.polytope.equal.any():
        notes.append("The other factors of an equality make up the difference.")
    if any(panel.x.scale == "hidden" for panel in groups[0]):
        notes.append("In the triangle, a part rises from its lower bound to its corner's number.")
    if space.free.sum() > MOST_CURVES:
        notes.append(f"Drawn: {MOST_CURVES} of {space.free.sum()} factors, the strongest.")
    if len(names) > MOST_RESPONSES:
        notes.append(f"Drawn: {MOST_RESPONSES} of {len(names)} responses.")
    return Chart(title, notes, [group for group in groups if group])


def _panels(
    slicer: _Slicer, runs: Experiments, response: str | None, axes: Sequence[int], alone: bool
) -> list[Panel]:
    space = slicer.space
    free = np.flatnonzero(space.free & space.applies(slicer.optimum.settings[None])[0]).tolist()
    curves = [_curve_panel(slicer, runs, response, column) for column in free]
    fits = [Axis.around("", panel.series[-2].y) for panel in curves]
    effects = np.array([fit.high - fit.low for fit in fits])

    numeric = {column: effects[i] for i, column in enumerate(free) if not space.categorical[column]}
    contours = [
        (_ternary_panel if len(plane) == 3 else _contour_panel)(slicer, runs, response, plane)
        for plane in _planes(space, numeric, axes, 3 if alone else 2)
    ]

    curves = [curves[i] for i in strongest(effects, MOST_CURVES)]
    ends = [np.array([panel.y.low, panel.y.high]) for panel in curves]
    return [*filter(None, contours), *(replace(p, y=Axis.around(p.y.label, *ends)) for p in curves)]


def _planes(
    space: DesignSpace, effects: dict[int, float], axes: Sequence[int], most: int
) -> list[Sequence[int]]:
    """The pairs of factors to draw contours over, and the triples of parts."""
    if len(axes) > 1:
        return [axes]
    triples = [parts for parts in _mixtures(space) if len(parts) == 3 and not axes]
    others = [column for column in effects if column not in chain(axes, *triples)]
    leading = [
        others[i] for i in strongest(np.array([effects[c] for c in others]), most - len(axes))
    ]
    if axes:
        return [(axes[0], other) for other in leading]
    return [*triples, *combinations(leading, 2)]


def _axis(factor: Factor, best: float) -> tuple[Axis, Floats]:
    """A factor's axis, and its settings along it."""
    if factor.categorical:
        codes = sorted(sorted(factor.choices, key=lambda code: code != best)[:MOST_LEVELS])
        return Axis.of_levels(factor.name, [factor.levels[int(c)] for c in codes]), np.array(codes)
    axis = Axis(factor.name, factor.low, factor.top, "log" if factor.log else "linear")
    return axis, axis.grid()


def _curve_panel(slicer: _Slicer, runs: Experiments, response: str | None, column: int) -> Panel:
    """Its series end with the fit and the optimum."""
    best = slicer.optimum.settings[[column]]
    axis, values = _axis(slicer.space.factors[column], best[0])
    mean, deviation = slicer.predict(response, [column], values[:, None])
    band = Band(axis.grid(), mean - 2 * deviation, mean + 2 * deviation, "± 2 standard errors")
    optimum, sides = slicer.optimum, np.array(axis.limits())
    peak = np.array([optimum.predicted[response].value if response else optimum.reliability])
    series = [
        *(Series(role, sides, np.full(2, y), label) for role, y, label in slicer.levels(response)),
        Series("curve", axis.grid(), mean, "fit"),
        Series(
            "optimum",
            values.searchsorted(best).astype(float) if axis.levels else best,
            peak,
            "optimum",
        ),
    ]
    if (
        response and len(slicer.space.factors) == 1
    ):  # only then do the runs lie in this panel's plane
        settings = runs.settings[:, 0]
        if axis.levels:
            settings = np.where(np.isin(settings, values), values.searchsorted(settings), np.nan)
        series.insert(0, Series("points", settings, runs.column(response), "runs"))
    heights = [band.low, band.high, *(each.y for each in series)]
    return Panel(
        axis, Axis.around(response or _RELIABILITY, *heights), series, band if response else None
    )


def _contour_panel(
    slicer: _Slicer, runs: Experiments, response: str | None, pair: Sequence[int]
) -> Panel | None:
    best, settings = slicer.optimum.settings[list(pair)], runs.settings[:, pair]
    across, up = (_axis(slicer.space.factors[column], 0)[0] for column in pair)
    x, y, values = Field.sample(across, up, lambda at: slicer.predict(response, pair, at)[0], 61)
    if np.isfinite(values).sum() <= len(x):  # an equality ties the two together
        return None
    field, lines = slicer.field(response, x, y, values)
    series = [*lines, *_run_marks(runs, settings, best)]
    across, up = (
        replace(axis, low=min(axis.low, run.min()), high=max(axis.high, run.max()))
        for axis, run in zip((across, up), settings.T, strict=True)
    )
    return Panel(across, up, series, field=field)


def _ternary_panel(
    slicer: _Slicer, runs: Experiments, response: str | None, parts: Sequence[int]
) -> Panel | None:
    best, lows = slicer.optimum.settings[list(parts)], slicer.space.polytope.low[list(parts)]
    if (rest := (best - lows).sum()) <= 0:
        return None

    def placed(blends: Floats) -> Floats:
        totals = (blends - lows).sum(axis=-1, keepdims=True)
        return (blends - lows) / np.where(totals > 0, totals, np.nan) @ _CORNERS

    # Twice as many across as up, so that the slanted sides run through points of the grid.
    x, y = np.linspace(0, 1, 97), np.linspace(0, _CORNERS[2, 1], 49)
    points = np.column_stack([np.tile(x, len(y)), np.repeat(y, len(x)), np.ones(x.size * y.size)])
    shares = points @ np.linalg.inv(np.column_stack([_CORNERS, np.ones(3)]))
    values = slicer.predict(response, parts, lows + rest * shares)[0].reshape(len(y), len(x))
    if np.isfinite(values).sum() <= len(x):  # another equality ties two of them together
        return None
    tops = zip(parts, lows + rest, strict=True)
    names = tuple(f"{slicer.space.names[part]} {top:.4g}" for part, top in tops)
    field, lines = slicer.field(response, x, y, values)
    series = [
        *lines,
        Series("guide", *_CORNERS[[0, 1, 2, 0]].T),
        Series("text", np.array([0.1, 0.9, 0.5]), np.array([-0.08, -0.08, 0.94]), names=names),
        *_run_marks(runs, placed(runs.settings[:, parts]), placed(best)),
    ]
    return Panel(Axis("", 0, 1, "hidden"), Axis("", -0.1, 0.95, "hidden"), series, field=field)


def _run_marks(runs: Experiments, places: Floats, best: Floats) -> list[Series]:
    (x, y), worked = places.T, ~runs.pending & ~runs.failed
    return [
        Series("pending", x[runs.pending], y[runs.pending], "pending"),
        Series("points", x[worked], y[worked], "runs"),
        Series("failed", x[runs.failed], y[runs.failed], "failed"),
        Series("optimum", best[:1], best[1:], "optimum"),
    ]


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
