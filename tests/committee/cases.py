"""Small data sets, and members with arbitrary settings."""

from dataclasses import replace

import numpy as np

from gmbl import Dataset
from gmbl.committee.blend import Blend
from gmbl.committee.committee import Committee
from gmbl.committee.features import Basis, curves_for, first_axes
from gmbl.committee.fits.local_tuning import LocalLearner, Tuner
from gmbl.committee.fits.trend import Trend
from gmbl.committee.learner import Effort, Sample, Task
from gmbl.committee.member import Member
from gmbl.engine.rows import Rows
from tests.naive_committee import Known

SHAPES = ["average", "linear", "squares", "quadratic", "rough", "smooth"]


def random_data(random, rows, classes=0):
    """Two numbers and a category, two outputs or so many classes, and perhaps weights."""
    x = random.normal(size=(rows, 3)) * [1e-3, 1e4, 0] + [0, 1e6, 0]
    x[:, 2] = np.arange(rows) % 3
    y = random.permutation(rows) % classes if classes else random.gamma(2, size=(rows, 2))
    weights = 7 * random.lognormal(size=rows) if random.random() < 0.5 else None
    return Dataset(x, y, categorical=["x3"], classify=bool(classes), weights=weights)


def known(data):
    return Known(data.x, data.y, Rows.of(data).relative_weights(np.arange(len(data))))


def sample_of(data):
    return Sample(data.schema, *known(data))


def task_for(data):
    rows, inputs = np.arange(len(data)), list(range(data.x.shape[1]))
    return Task(rows, rows[:0], inputs, inputs, {}, Effort(24, 32, 600), 0)


def committee_of(data, *members):
    outputs = tuple(range(len(data.schema.outputs)))
    return Committee(data.x.shape[1], (Blend(outputs, members),))


def random_trend(random, data):
    basis = Basis(curves_for(data.x, data.schema, [0, 1, 2], 600, True), random.random() < 0.5)
    return Trend(basis, tuple(10 ** random.uniform(-2, 1, basis.families)))


def random_tuner(random, data, shape, size=0.5):
    learner = LocalLearner(shape, int(random.integers(2, 30)), rotated=random.random() < 0.5)
    axes, importance = (
        first_axes(data.x, data.schema, [0, 1, 2]),
        random.uniform(0.5, 2, data.y.shape),
    )
    tuner = Tuner(learner, axes, sample_of(data), data.y, importance)
    for block in tuner.blocks:
        block.values += size * random.normal(size=len(block.values))
    return tuner


def random_case(seed, rows):
    random = np.random.default_rng(seed)
    data, members = random_data(random, rows), []
    for weight in (0.25, 0.75):
        fit, lot = random_tuner(random, data, str(random.choice(SHAPES))).fit(), random.random()
        trend = random_trend(random, data)
        fit = trend if lot < 0.15 else replace(fit, trend=trend) if lot < 0.6 else fit
        members.append(Member(fit, weight, sample_of(data).transform(random.random() < 0.3)))
    return data, committee_of(data, *members), random
