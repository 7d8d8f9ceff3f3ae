"""From a design to a tuned member."""

import math
from dataclasses import replace

import numpy as np

from gmbl.arrays import Floats
from gmbl.engine.rows import Rows
from gmbl.engine.tuned.axes import from_fitted, to_fitted
from gmbl.engine.tuned.member import MemberFit
from gmbl.engine.tuned.queries import Queries
from gmbl.model.committee import Member, Trend
from gmbl.search.scores import loss_scale
from gmbl.search.tuning.descent import Objective, Pace, descend
from gmbl.search.tuning.design import Design
from gmbl.search.tuning.evidence import tune_trend
from gmbl.search.tuning.likelihood import maximize_likelihood
from gmbl.search.tuning.parameters import Parameters
from gmbl.search.tuning.sample import Sample

_MOST_PRODUCT_INPUTS = 16
_MOST_AXES = 128
_SHARPNESSES, _SHARPENING_ROWS = (0.0, 2.0, 3.0, 4.0, 6.0, 8.0, 11.0, 16.0), 1_000
_MOST_TREND_ROWS = 250_000  # a trend keeps the terms of every row


def tune_member(
    sample: Sample,
    inputs: list[int],
    design: Design,
    pace: Pace,
    seed: int,
    *,
    rows: int,
    focus: int | None = None,
) -> Member:
    """`inputs` are the most important first, and `rows` is the size of the memory it will serve.

    With a `focus`, the member is tuned mainly for that column of the outputs.
    """
    random = np.random.default_rng(seed)
    # Drawn for all inputs alike, so that samples which kept other inputs get the same design.
    count = len(sample.schema.inputs)
    lots, jitters = random.random(count), random.normal(size=count)
    has_trend = design.trend and rows <= _MOST_TREND_ROWS
    if not inputs or not (design.fit or has_trend):
        return Member((1.0,), Trend())
    logarithms = sample.logarithms() if design.logarithm else ()
    targets, importances = standardised(sample, Member((), logarithms=logarithms))
    emphasis = np.ones(targets.shape[1])
    if focus is not None:
        emphasis[np.arange(len(emphasis)) != focus] = 0.01

    trend = None
    if has_trend:
        products = design.products and len(inputs) <= _MOST_PRODUCT_INPUTS
        curves = sample.curves(inputs, rows, design.straight)
        trend, residuals = tune_trend(sample.x, targets * emphasis, curves, products)
        targets = residuals / emphasis
    if not design.fit:
        member = Member((1.0,), trend, None, logarithms)
        one_of_classes = len(sample.schema.outputs) == 1 and sample.loss == "brier"
        return _sharpened(sample, member) if one_of_classes else member

    drawn = sorted(inputs, key=lambda index: lots[index])[: math.ceil(design.share * len(inputs))]
    axes = sample.axes([index for index in inputs if index in drawn])[:_MOST_AXES]
    parameters = Parameters(design, axes, sample.x)
    parameters.block["scales"] += design.jitter * jitters[[axis.input for axis in axes]]
    if design.likelihood:
        maximize_likelihood(parameters, sample.x, targets[:, emphasis == 1], pace.steps, random)
    else:
        descend(Objective(sample, targets, importances * emphasis), parameters, pace, random)
    return Member((1.0,), trend, parameters.local(), logarithms)


def _sharpened(sample: Sample, member: Member) -> Member:
    """A trend may rank classes well and still lie far from 0 and 1. Local fits need no help."""
    rows = np.arange(len(sample))[-_SHARPENING_ROWS:]
    fit = MemberFit(member, Rows(sample.x, sample.y, sample.schema.inputs))
    queries = Queries(sample.x[rows], rows, sample.groups, sample.ordered)
    fitted = fit.predict(queries, fit.smoothing(queries, False), False)
    return min(
        (replace(member, sharpness=value) for value in _SHARPNESSES),
        key=lambda each: np.nansum((from_fitted(fitted, each) - sample.y[rows]) ** 2),
    )


def standardised(sample: Sample, member: Member) -> tuple[Floats, Floats]:
    """The outputs as a member fits them, and what an error in each costs on the users' scale."""
    fitted = to_fitted(sample.y, member)
    scale = loss_scale(sample.schema, fitted)
    targets = (fitted - fitted[0]) / scale
    importances = np.ones(targets.shape)
    if member.logarithms:
        unit = np.array(member.logarithms)[:, 1]
        importances = np.exp(np.abs(fitted)) * (unit / sample.scale * scale)
    return np.ascontiguousarray(targets - targets.mean(axis=0)), np.ascontiguousarray(importances)
