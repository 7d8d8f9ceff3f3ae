"""The charts of a model: each input's effect, contours, and how its predictions meet the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.dataset import Dataset
from gmbl.data.schema import Output, Schema
from gmbl.data.text import count
from gmbl.engine.predictor import Predictor
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError
from gmbl.inspection.effects import Effect, commonest, effect_of
from gmbl.inspection.evaluation import LEVEL, Evaluation
from gmbl.inspection.importance import InputUse, predicted, trusted_rows
from gmbl.inspection.prediction import Prediction
from gmbl.plot.chart import Axis, Band, Chart, Field, Panel, Series, spread

MOST_ROWS = 1000
MOST_INPUTS = 10
MOST_OUTPUTS = 6
MOST_CLASSES = 10

_EFFECT_ROWS = 20_000
_BAND_ROWS, _BAND_SHARE = 400, 0.1  # whose intervals are found, and averaged at each point
_ROC_POINTS, _CALIBRATION_BINS, _ROWS_A_BIN = 300, 10, 20


class Charted(Protocol):
    """What the charts need of a `Model`."""

    dataset: Dataset
    predictor: Predictor

    @property
    def memory(self) -> Rows: ...
    @property
    def name(self) -> str: ...
    def importance(self) -> list[InputUse]: ...
    def loocv(self, last: int | None = None, rows: Sequence[int] | None = None) -> Evaluation: ...
    def predict_encoded(self, queries: Floats, interval: bool, level: float) -> Prediction: ...


class _Scene:
    """A model at the rows that are drawn. Those that it takes for errors are not among them."""

    def __init__(self, model: Charted, seed: int, scored: Evaluation | None = None) -> None:
        self.model, self.data = model, model.dataset
        if len(self.data) < 2:
            raise GmblError("a graph needs two rows or more")
        memory, predictor = model.memory, model.predictor
        trusted = trusted_rows(memory, predictor, _EFFECT_ROWS)
        trusted = np.random.default_rng(seed).permutation(trusted)
        self.rows, self.sample = np.sort(trusted[:MOST_ROWS]), memory.x[trusted]
        self.x, self.y = self.data.x[self.rows], self.data.y[self.rows]
        if scored is None or not np.isin(self.rows, scored.indices).all():
            scored = model.loocv(rows=self.rows.tolist())
        self.left_out = scored.predictions.values[np.searchsorted(scored.indices, self.rows)]

        self.uses = model.importance()
        first = self.sample[:MOST_ROWS]
        varies = np.fmax.reduce(self.sample) > np.fmin.reduce(self.sample)
        varies &= ~np.isnan(first).all(axis=0)
        self.columns = np.flatnonzero(varies & predictor.used).tolist()
        self.columns.sort(key=lambda column: -self.uses[column].importance)
        fitted = predicted(memory, predictor, first)
        self.effects = [
            effect_of(memory, predictor, self.sample, column, fitted)
            for column in self.columns[:MOST_INPUTS]
        ]
        self.pair = [effect for effect in self.effects if not effect.axis.levels][:2]

    def reach(self, effect: Effect, column: int) -> Floats:
        """(2, points): how far the intervals of the rows near each point reach down and up."""
        positions = effect.positions(self.sample[:_BAND_ROWS])
        distances = np.nan_to_num(abs(positions - effect.points[:, None]), nan=np.inf)
        rank = 0 if effect.axis.levels else int(_BAND_SHARE * len(positions))
        near = distances <= np.sort(distances, axis=1)[:, rank, None]
        return self._reaches[:, :, column] @ near.T / near.sum(axis=1)

    @cached_property
    def _reaches(self) -> Floats:
        answer = self.model.predict_encoded(self.sample[:_BAND_ROWS], True, LEVEL)
        return np.array([answer.low, answer.high]) - answer.values

    def over_pair(self, points: Floats) -> Floats:
        """Predictions at values of the pair, with each other input at its typical value."""
        typical = map(_typical, self.sample.T, self.model.memory.categorical)
        queries = np.tile(list(typical), (len(points), 1))
        queries[:, [effect.column for effect in self.pair]] = points
        return predicted(self.model.memory, self.model.predictor, queries)

    def notes(self) -> list[str]:
        outputs, notes = self.data.schema.outputs, []
        if len(self.columns) > 1:
            notes.append("A curve is an input's average effect among the rows near each value.")
            if not all(output.classes for output in outputs):
                notes.append("A row is drawn at the curve plus its leave-one-out residual.")
        if wild := len(self.model.predictor.ignored(self.model.memory)):
            notes.append(f"Not drawn: {count(wild, 'row')} that the model takes for errors.")
        shown = [
            (len(self.rows), len(self.data) - wild, "rows, at random"),
            (len(self.effects), len(self.columns), "inputs, the most important"),
            (MOST_OUTPUTS, len(outputs), "outputs"),
            *((MOST_CLASSES, len(output.classes), "classes, the commonest") for output in outputs),
        ]
        return notes + [
            f"Drawn: {some:,} of {of:,} {what}." for some, of, what in shown if some < of
        ]


@dataclass(frozen=True)
class _View:
    """One output of a scene."""

    scene: _Scene
    output: Output
    columns: slice

    @property
    def y(self) -> Floats:
        return self.scene.y[:, self.columns]

    @property
    def left_out(self) -> Floats:
        return self.scene.left_out[:, self.columns]

    @property
    def codes(self) -> Ints:
        """Of the classes that are drawn."""
        return commonest(self.scene.data.y[:, self.columns].sum(axis=0), MOST_CLASSES)

    def tamed(self, values: Floats) -> Floats:
        """So that a fit that runs wild cannot stretch an axis far."""
        low, high = self.y.min(), self.y.max()
        return values.clip(1.5 * low - high / 2, 1.5 * high - low / 2)


def model_chart(model: Charted, seed: int = 0) -> Chart:
    """What `gmbl graph` draws."""
    scene = _Scene(model, seed)
    groups = [
        _class_curves(view) + _class_checks(view)
        if view.output.classes
        else _number_curves(view) + _number_checks(view)
        for view in _views(scene)
    ]
    notes = scene.notes()
    if len(scene.columns) > 1:
        uses = (scene.uses[effect.column] for effect in scene.effects)
        notes.insert(0, f"Importance: {', '.join(f'{u.name} {u.importance:.0%}' for u in uses)}.")
    if len(scene.pair) == 2 < len(scene.columns):
        notes.append("Contours hold the other inputs at their median or commonest level.")
    return Chart(f"{model.name} on {count(len(model.dataset), 'row')}", notes, groups)


def effects_chart(model: Charted, seed: int = 0, left_out: Evaluation | None = None) -> Chart:
    """The curves alone. A leave-one-out error that is at hand saves finding it again."""
    scene = _Scene(model, seed, left_out)
    groups = [(_class_curves if v.output.classes else _number_curves)(v) for v in _views(scene)]
    return Chart("The effect of each input.", scene.notes(), groups)


def agreement_chart(schema: Schema, actual: Floats, values: Floats) -> Chart:
    """For numbers, predicted against actual. For classes, ROC curves and calibration."""
    answered = ~np.isnan(values).any(axis=1)
    actual, values, panels = actual[answered], values[answered], []
    drawn = np.random.default_rng(0).permutation(len(actual))[:MOST_ROWS]
    for output, columns in list(zip(schema.outputs, schema.output_slices(), strict=True))[
        :MOST_OUTPUTS
    ]:
        y, fitted, name = actual[:, columns], values[:, columns], output.name
        if output.classes:
            known = ~np.isnan(y[:, 0])
            panels += _ranking_panels(output, y[known], fitted[known])
        else:
            dots = Series("points", y[drawn, 0], fitted[drawn, 0], "rows")
            panels.append(Panel.with_diagonal(f"actual {name}", f"predicted {name}", [dots]))
    return Chart("", [], [panels])


def _views(scene: _Scene) -> list[_View]:
    schema = scene.data.schema
    outputs = zip(schema.outputs[:MOST_OUTPUTS], schema.output_slices(), strict=False)
    return [_View(scene, output, columns) for output, columns in outputs]


def _typical(values: Floats, is_category: bool) -> float:
    if not len(values := values[~np.isnan(values)]):
        return np.nan
    if is_category:
        return float(np.bincount(values.astype(int)).argmax())
    return float(np.quantile(values, 0.5, method="lower"))


def _number_curves(view: _View) -> list[Panel]:
    panels = [_fit_panel(view, effect) for effect in view.scene.effects]
    drawn = [series.y for panel in panels for series in panel.series]
    # A band often flares at the ends, and may leave the panel there.
    bands = [panel.band for panel in panels if panel.band]
    drawn += [np.quantile(edge, [0.2, 0.8]) for band in bands for edge in (band.low, band.high)]
    up = Axis.around(view.output.name, *map(view.tamed, drawn or [view.y]))
    return [replace(panel, y=up) for panel in panels]  # One scale, so that effects compare.


def _fit_panel(view: _View, effect: Effect) -> Panel:
    scene, column, points = view.scene, view.columns.start, effect.points
    fit, positions, heights = effect.values[:, column], effect.positions(scene.x), view.y[:, 0]
    if len(scene.columns) > 1:
        heights = heights - view.left_out[:, 0] + np.interp(positions, points, fit)
    low, high = fit + scene.reach(effect, column)
    dots = Series("points", spread(positions) if effect.axis.levels else positions, heights, "rows")
    up = Axis.around(view.output.name, heights)
    band = Band(points, low, high, f"{LEVEL:.0%} interval")
    return Panel(effect.axis, up, [dots, Series("curve", points, fit, "fit")], band)


def _number_checks(view: _View) -> list[Panel]:
    scene, name, panels = view.scene, view.output.name, []
    if len(scene.pair) == 2:
        across, up = (effect.axis for effect in scene.pair)
        x, y, values = Field.sample(across, up, lambda at: scene.over_pair(at)[:, view.columns])
        field = Field(x, y, values, Axis.around(name, view.tamed(values)))
        at_x, at_y = (effect.positions(scene.x) for effect in scene.pair)
        panels.append(Panel(across, up, [Series("points", at_x, at_y, "rows")], field=field))

    fitted = view.left_out[:, 0]
    residuals = view.y[:, 0] - fitted
    across = Axis.around(f"predicted {name}", fitted)
    zero = Series("guide", np.array(across.limits()), np.zeros(2))
    up = Axis.around("leave-one-out residual", residuals, np.zeros(1))
    return [*panels, Panel(across, up, [zero, Series("points", fitted, residuals, "rows")])]


def _class_curves(view: _View) -> list[Panel]:
    up, classes = Axis(f"p({view.output.name})", 0, 1), view.output.classes
    return [
        Panel(
            effect.axis,
            up,
            [
                Series("curve", effect.points, chances[:, code], classes[code], group)
                for group, code in enumerate(view.codes)
            ],
        )
        for effect in view.scene.effects
        for chances in [effect.values[:, view.columns].clip(0, 1)]
    ]


def _class_checks(view: _View) -> list[Panel]:
    scene, codes, panels = view.scene, view.codes, []
    classes = Axis.of_levels(view.output.name, [view.output.classes[code] for code in codes])
    members = view.y[:, codes] > 0.5

    def dots(x: Floats, y: Floats) -> list[Series]:
        return [
            Series("points", x[rows], y[rows], classes.levels[group], group)
            for group, rows in enumerate(members.T)
        ]

    if len(scene.pair) == 2:
        groups = np.full(view.output.width, np.nan)
        groups[codes] = np.arange(len(codes))
        across, up = (effect.axis for effect in scene.pair)
        sampled = Field.sample(
            across, up, lambda at: groups[scene.over_pair(at)[:, view.columns].argmax(1)], 70
        )
        rows = dots(*(effect.positions(scene.x) for effect in scene.pair))
        panels.append(Panel(across, up, rows, field=Field(*sampled, classes)))

    own_chance = (view.left_out * view.y).sum(axis=1)
    rows = dots(spread(members.argmax(axis=1).astype(float)), own_chance)
    return [*panels, Panel(classes, Axis("leave-one-out p(true class)", 0, 1), rows)]


def _ranking_panels(output: Output, y: Floats, chances: Floats) -> list[Panel]:
    """Of two classes only the rarer is drawn, as the other's curves mirror its own."""
    counts, roc, calibration = y.sum(axis=0), [], []
    for group, code in enumerate(codes := commonest(counts, MOST_CLASSES)):
        if len(codes) < 2 or (len(codes) == 2 and code != codes[counts[codes].argmin()]):
            continue
        members, own, name = y[:, code], chances[:, code], output.classes[code]
        roc.append(Series("curve", *_roc(members, own), name, group))
        bins = int(np.clip(counts[code] // _ROWS_A_BIN + 2, 2, _CALIBRATION_BINS))
        calibration.append(Series("points", *_calibration(members, own, bins), name, group))
    diagonal = Series("guide", np.arange(2.0), np.arange(2.0))
    return [
        Panel(Axis(across, 0, 1), Axis(up, 0, 1), [diagonal, *series])
        for across, up, series in (
            ("ROC: share of other rows flagged", "share of the class found", roc),
            (f"calibration: p({output.name})", "share that it was", calibration),
        )
    ]


def _roc(members: Floats, chances: Floats) -> tuple[Floats, Floats]:
    """The false and the true positive rates, as the threshold falls."""
    ties = np.unique(-chances, return_inverse=True)[1]
    false, true = (
        np.append(0, np.bincount(ties, rows).cumsum()) for rows in (1 - members, members)
    )
    walked = false / false[-1] + true / true[-1]
    kept = np.unique(np.searchsorted(walked, np.linspace(0, 2, _ROC_POINTS)))
    return false[kept] / false[-1], true[kept] / true[-1]


def _calibration(members: Floats, chances: Floats, bins: int) -> tuple[Floats, Floats]:
    """The mean probability and the share of members, in bins of rows with like probabilities.

    Bins are narrower where the class is likely, or a rare one's rows would all be in the last.
    """
    _, ties, sizes = np.unique(chances, return_inverse=True, return_counts=True)
    mass = np.bincount(ties, chances) + sizes * chances.mean() + 1e-300
    places = ((mass.cumsum() - mass / 2) / mass.sum() * bins).astype(np.int64)[ties]
    places = np.unique(places, return_inverse=True)[1]
    rows = np.bincount(places)
    return np.bincount(places, chances) / rows, np.bincount(places, members) / rows
