"""The mixed models that a search tries for one output, with first guesses at their variances."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.features import Basis, curves_for
from gmbl.family import NORMAL, LogNormal, LogScale, family_named
from gmbl.structure.mixed import MixedModel
from gmbl.structure.panel import WINDOW, Panel
from gmbl.structure.terms import TIME, Cell, Drift, Level, Season, Shared, Slope, Term, Wander

_LEADING_INPUTS, _MOST_TERMS = 3, 100
_PIVOTS = (-0.25, 0.0, 0.5, 1.0)  # shares of an input's range
_LASTING = 20.0  # spans, over which a level that never returns is taken to return
_DAMPING, _KNOTS = 8.0, 32
_ONE_PHASE = 0.3  # the width of a season whose periods have nothing in common
_NO_NOISE = 1e-6


def candidates(
    panel: Panel, output: int, inputs: list[int], family: str | None
) -> Iterator[MixedModel]:
    """`inputs` may be used, the most important first."""
    memory, rows = panel.memory, panel.pooled_rows
    columns, classes = memory.schema.columns_of([output]), bool(memory.outputs[output].classes)
    rows = panel.order[np.isin(panel.order, rows[~np.isnan(memory.y[rows, columns.start])])]
    inputs = [index for index in inputs if np.ptp(panel.x[rows, index]) > 0]
    y, forms = memory.y[rows, columns], _series_forms if panel.layout.timeline else _group_forms
    if classes:
        yield MixedModel()
    for log in [None] if classes else _scales(y, family):
        for model in (replace(form, log=log) for form in forms(panel, rows, inputs, log is None)):
            z = model.forward(y)
            if not model.basis and (any(panel.committee.used) or classes):
                z = z - model.forward(panel.offsets(rows)[:, columns])
            elif not model.basis or classes:
                continue
            centre = float(np.nanmean(z)) if model.basis or log else 0.0
            model = replace(model, centre=centre, unit=float(np.nanstd(z)) or 1.0)
            yield (
                _in_steps(model, panel.groups[rows], z)
                if panel.layout.timeline and not classes
                else model
            )


def _scales(y: Floats, stated: str | None) -> list[LogScale | None]:
    """Logs too, if no output is negative and they vary by much of their size. A family that was
    `stated` may settle it."""
    low, high, family = float(y.min()), float(y.max()), stated and family_named(stated)
    if family is NORMAL or low < 0 or high <= (low if family else 1.2 * low):
        return [None]
    origin = 0.0 if low else -float(np.quantile(y[y > 0], 0.25))
    logs = LogScale(origin, 1, (low - origin) / 4, (high - origin) * 100)
    return [logs] if isinstance(family, LogNormal) else [None, logs]


def _in_steps(model: MixedModel, groups: Ints, z: Floats) -> MixedModel:
    """With the usual change from row to row as its unit, and a level as wide as the outputs."""
    squares = np.nan_to_num(np.diff(z[:, 0]) / model.unit) ** 2 * (np.diff(groups) == 0)
    sizes = np.bincount(groups[1:], squares) / np.maximum(np.bincount(groups[1:]), 1)
    step = float(np.exp(np.log(sizes[sizes > 0]).mean() / 2)) if sizes.any() else 1.0
    terms = (Level(variance=step**-2), *model.terms)
    return replace(model, terms=terms, unit=model.unit * step, own_scales=bool(np.ptp(groups)))


def _regression(
    terms: tuple[Term, ...], basis: Basis, shared: Shared | None = None, noise: float = 0.1
) -> MixedModel:
    families = basis.families + (shared.families if shared else 0)
    return MixedModel(terms, noise, basis, shared, (1.0,) * families)


def _basis(panel: Panel, rows: Ints, inputs: list[int], splines: bool) -> Basis:
    if not inputs:
        return Basis()
    return Basis(curves_for(panel.x[rows], panel.memory.schema, inputs, _MOST_TERMS, splines))


def _group_forms(panel: Panel, rows: Ints, inputs: list[int], _: bool) -> Iterator[MixedModel]:
    """A group has a level, and its own response to the leading inputs that vary within it."""
    x, terms = panel.x[rows], list[Term]([Level(variance=0.3)])
    varies = np.diff(x, axis=0)[np.diff(panel.groups[rows]) == 0].any(axis=0)
    curve: list[Term] = []  # in the leading number
    others: list[Term] = []
    for index in [index for index in inputs if varies[index]][:_LEADING_INPUTS]:
        values = np.unique(x[:, index])
        low, span = float(values[0]), float(np.ptp(values))
        is_number = not panel.memory.categorical[index] and len(values) > 2
        cells = len(np.unique(np.column_stack([panel.groups[rows], x[:, index]]), axis=0))
        if not is_number or 2 * cells <= len(rows):  # its values recur within a group
            terms.append(own := Cell(index, variance=0.03))
        if is_number:
            terms += [Slope(index, span, 0.03, pivot=low + share * span) for share in _PIVOTS]
            terms += [
                smooth := Drift(index, span, 0.03, damping=span / 3),
                Wander(index, span / 3, 0.03),
            ]
        if is_number and not curve:
            curve = [Slope(index, span, pivot=low), smooth]
        else:
            others.append(own if not is_number or 2 * cells <= len(rows) else smooth)
    terms += [replace(term, variance=0.01, along=each) for term in others for each in curve]
    yield MixedModel(tuple(terms), 0.3)
    for splines in (True, False) if inputs else (False,):
        yield _regression(tuple(terms), _basis(panel, rows, inputs, splines))


def _series_forms(
    panel: Panel, rows: Ints, inputs: list[int], with_naive: bool
) -> Iterator[MixedModel]:
    """Views of the future that the past can hardly tell apart, so that their blend hedges."""
    times, layout = panel.x[rows, TIME], panel.layout
    span = float(np.ptp(times)) + 1
    lasting = _LASTING * max(span, 20)
    lengths = [length for length in layout.seasons if 2 * length <= WINDOW]
    damping = min(max(_DAMPING, 1.5 * max(lengths, default=0)), lasting / 2)

    walk = Wander(reach=lasting, variance=0.05 * lasting)
    spells = Wander(reach=2.0, variance=0.1), Wander(reach=10.0, variance=0.1)
    slopes = tuple(
        Drift(TIME, lasting, 0.01 * lasting * each, damping=each) for each in (damping, 2.0)
    )
    seasons = tuple(
        season
        for length in lengths
        for season in (
            Season(TIME, lasting, 0.02 * lasting / length, length=length, width=_ONE_PHASE),
            Season(TIME, 3 * length, 0.05, length=length, width=_ONE_PHASE),
            Season(TIME, 10 * length, 0.05, length=length, width=length / 8),
        )
    )
    everything = (walk, *spells, *slopes, *seasons)
    line = Shared(float(times.max()), span, layout.seasons)
    common = replace(line, spacing=float(np.ceil(span / _KNOTS)), damping=damping)
    common = common if np.ptp(panel.groups[rows]) else line

    yield MixedModel(everything, 0.1)
    yield _regression(everything, _basis(panel, rows, inputs, splines=True), common)
    lines = _basis(panel, rows, inputs, splines=False)
    yield _regression(everything, lines, replace(common, line=False))
    yield _regression((walk, *seasons), Basis(), line)
    yield _regression((*spells, *seasons), lines, line)
    if with_naive:  # the last value, and the last season
        for term in (walk, *seasons[-3:-2]):
            yield _regression((replace(term, variance=lasting / 2),), Basis(), noise=_NO_NOISE)
