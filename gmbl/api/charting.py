"""The chart of a model: its fit along each input, contours, and leave-one-out residuals."""

from dataclasses import dataclass, replace

import numpy as np

from gmbl.api.model import Model
from gmbl.api.slices import LEVEL, Slice, Slicer, commonest
from gmbl.arrays import Floats
from gmbl.data.schema import Output
from gmbl.data.text import count
from gmbl.errors import GmblError
from gmbl.plot.chart import Axis, Band, Chart, Field, Panel, Series, spread, strongest

MOST_ROWS = 1000
MOST_OUTPUTS = 6
MOST_CLASSES = 10


@dataclass(frozen=True)
class _View:
    """One output at the rows that are drawn. `y` and `left_out` have only its own columns."""

    slicer: Slicer
    slices: list[Slice]
    output: Output
    columns: slice
    x: Floats
    y: Floats
    left_out: Floats

    def strongest_pair(self) -> list[Slice]:
        numeric = [each for each in self.slices if not each.axis.levels]
        ranges = [np.ptp(each.prediction.values[:, self.columns], axis=0).max() for each in numeric]
        return [numeric[i] for i in strongest(np.array(ranges), 2)] if len(numeric) > 1 else []

    def predict(self, pair: list[Slice], points: Floats) -> Floats:
        return self.slicer.predict([each.column for each in pair], points).values[:, self.columns]


def model_chart(model: Model, seed: int = 0) -> Chart:
    data = model.dataset
    if len(data) < 2:
        raise GmblError("a graph needs two rows or more")
    rows = np.sort(np.random.default_rng(seed).choice(len(data), min(len(data), MOST_ROWS), False))
    left_out = model.loocv(rows=rows.tolist()).predictions.values
    slicer = Slicer(model)
    slices = slicer.slices()
    outputs = list(zip(data.schema.outputs, data.schema.output_slices(), strict=True))
    groups = []
    for output, own in outputs[:MOST_OUTPUTS]:
        view = _View(slicer, slices, output, own, data.x[rows], data.y[rows, own], left_out[:, own])
        groups.append(_class_panels(view) if output.classes else _number_panels(view))

    notes = []
    if len(slicer.columns) > 1:
        notes.append("Other inputs are held at their median or commonest level.")
        if not all(output.classes for output, _ in outputs):
            notes.append("A row is drawn at the fit plus its leave-one-out residual.")
    shown = [
        (len(rows), len(data), "rows, at random"),
        (len(slices), len(slicer.columns), "inputs, the strongest"),
        (len(groups), len(outputs), "outputs"),
        *((MOST_CLASSES, len(output.classes), "classes, the commonest") for output, _ in outputs),
    ]
    notes += [f"Drawn: {some:,} of {of:,} {what}." for some, of, what in shown if some < of]
    name = "Tuned model" if model.tuned else model.gmstring
    return Chart(f"{name} on {count(len(data), 'row')}", notes, groups)


def _number_panels(view: _View) -> list[Panel]:
    name, predicted = view.output.name, view.left_out[:, 0]
    residuals = view.y[:, 0] - predicted
    panels = [_fit_panel(view, each, residuals) for each in view.slices]

    # One scale, so that effects compare, and which a fit that runs wild cannot stretch far.
    data = Axis.around(name, view.y)
    least, most = 1.5 * data.low - data.high / 2, 1.5 * data.high - data.low / 2
    drawn = [series.y for panel in panels for series in panel.series]
    # A band often flares at the ends, and may leave the panel there.
    bands = [panel.band for panel in panels if panel.band]
    drawn += [np.quantile(edge, [0.2, 0.8]) for band in bands for edge in (band.low, band.high)]
    up = Axis.around(name, *(values.clip(least, most) for values in drawn or [view.y]))
    panels = [replace(panel, y=up) for panel in panels]

    if pair := view.strongest_pair():
        across, up = (each.axis for each in pair)
        x, y, values = Field.sample(across, up, lambda points: view.predict(pair, points))
        field = Field(x, y, values, Axis.around(name, values.clip(least, most)))
        dots = Series("points", pair[0].positions(view.x), pair[1].positions(view.x), "rows")
        panels.append(Panel(across, up, [dots], field=field))

    across = Axis.around(f"predicted {name}", predicted)
    zero = Series("guide", np.array(across.limits()), np.zeros(2))
    up = Axis.around("leave-one-out residual", residuals, np.zeros(1))
    return [*panels, Panel(across, up, [zero, Series("points", predicted, residuals, "rows")])]


def _fit_panel(view: _View, cut: Slice, residuals: Floats) -> Panel:
    grid, column, positions = cut.axis.grid(), view.columns.start, cut.positions(view.x)
    fit, low, high = cut.prediction.values[:, column], cut.prediction.low, cut.prediction.high
    assert low is not None and high is not None
    alone = len(view.slicer.columns) == 1
    heights = view.y[:, 0] if alone else np.interp(positions, grid, fit) + residuals
    dots = Series("points", spread(positions) if cut.axis.levels else positions, heights, "rows")
    band = Band(grid, low[:, column], high[:, column], f"{LEVEL:.0%} interval")
    up = Axis.around(view.output.name, heights)
    return Panel(cut.axis, up, [dots, Series("curve", grid, fit, "fit")], band)


def _class_panels(view: _View) -> list[Panel]:
    codes = commonest(view.slicer.model.dataset.y[:, view.columns].sum(axis=0), MOST_CLASSES)
    classes = Axis.of_levels(view.output.name, [view.output.classes[code] for code in codes])
    members = view.y[:, codes] > 0.5

    def dots(x: Floats, y: Floats) -> list[Series]:
        return [
            Series("points", x[rows], y[rows], classes.levels[group], group)
            for group, rows in enumerate(members.T)
        ]

    panels = []
    for cut in view.slices:
        chances = cut.prediction.values[:, view.columns][:, codes]
        curves = [
            Series("curve", cut.axis.grid(), chance, classes.levels[group], group)
            for group, chance in enumerate(chances.T)
        ]
        panels.append(Panel(cut.axis, Axis(f"p({view.output.name})", 0, 1), curves))

    if pair := view.strongest_pair():
        groups = np.full(view.output.width, np.nan)
        groups[codes] = np.arange(len(codes))
        across, up = (each.axis for each in pair)
        sampled = Field.sample(across, up, lambda at: groups[view.predict(pair, at).argmax(1)], 70)
        rows = dots(*(each.positions(view.x) for each in pair))
        panels.append(Panel(across, up, rows, field=Field(*sampled, classes)))

    own_chance = (view.left_out * view.y).sum(axis=1)
    rows = dots(spread(members.argmax(axis=1).astype(float)), own_chance)
    return [*panels, Panel(classes, Axis("leave-one-out p(true class)", 0, 1), rows)]
