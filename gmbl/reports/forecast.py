"""The picture of a series model: each series against time, and its forecast."""

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.text import format_number
from gmbl.inspection.evaluation import LEVEL
from gmbl.plot.chart import Axis, Band, Chart, Panel, Series
from gmbl.reports.charts import Charted
from gmbl.structure.panel import Layout
from gmbl.structure.structured import Structured

_MOST_SERIES, _MOST_OUTPUTS = 6, 3
_MOST_ROWS, _MOST_LEADS = 400, 120


def forecast_chart(model: Charted) -> Chart | None:
    """None unless the rows are series of numbers."""
    predictor, memory = model.predictor, model.memory
    outputs = [i for i, output in enumerate(memory.outputs) if not output.classes]
    if not (isinstance(predictor, Structured) and predictor.layout.timeline and outputs):
        return None
    layout, timeline = predictor.layout, predictor.layout.timeline
    times, groups = layout.times(memory.x), layout.groups(memory.x)
    times[predictor.ignored(memory)] = np.nan
    latest, sizes = np.nanmax(times), np.bincount(groups, ~np.isnan(times))
    shown = np.sort(np.argsort(-sizes, kind="stable")[: min(_MOST_SERIES, np.count_nonzero(sizes))])
    future = latest + np.arange(1, min(layout.horizon, _MOST_LEADS) + 1)

    clock = memory.inputs[timeline.inputs[0]]
    is_plain = timeline.is_one_input

    def across(x: Floats) -> Floats:
        return x[:, timeline.inputs[0]] if is_plain else layout.times(x) - latest

    panels: list[list[Panel]] = [[] for _ in outputs[:_MOST_OUTPUTS]]
    for group in shown:
        rows = np.flatnonzero((groups == group) & ~np.isnan(times))
        rows = rows[np.argsort(times[rows], kind="stable")][-_MOST_ROWS:]
        queries = np.tile(memory.x[rows[-1]], (len(future), 1))
        queries[:, timeline.inputs] = timeline.fields(future, memory.inputs)
        answer = model.predict_encoded(queries, True, LEVEL)
        assert answer.low is not None and answer.high is not None
        past, ahead = across(memory.x[rows]), across(queries)
        axis = Axis.around(clock.name if is_plain else "periods after the last row", past, ahead)
        if is_plain and clock.kind == "date":
            axis = Axis(axis.label, axis.low, axis.high, "date")
        for own, output in zip(panels, outputs, strict=False):
            at = memory.schema.columns_of([output]).start
            y, low, high = memory.y[rows, at], answer.low[:, at], answer.high[:, at]
            label = ", ".join([memory.outputs[output].name, *_names(model, layout, queries[0])])
            forecast = Series("curve", ahead, answer.values[:, at], "forecast")
            band = Band(ahead, low, high, f"{LEVEL:.0%} interval")
            drawn = [Series("points", past, y, "rows"), forecast]
            own.append(Panel(axis, Axis.around(label, y, low, high), drawn, band))

    notes = []
    if sum(predictor.used) > len(layout.inputs):
        notes.append("The other inputs stay as they were in the last row.")
    if len(shown) < len(sizes):
        notes.append(f"Drawn: {len(shown)} of {len(sizes):,} series, the longest.")
    return Chart("The forecast.", notes, panels)


def _names(model: Charted, layout: Layout, row: Floats) -> list[str]:
    columns = ((model.memory.inputs[index], row[index]) for index in layout.group)
    return [
        column.levels[int(value)] if column.levels else f"{column.name} {format_number(value)}"
        for column, value in columns
        if not np.isnan(value)
    ]
