"""Memories for the engine's tests."""

import numpy as np

from gmbl.data.schema import Input
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.gmstring.predictor import GmstringPredictor
from gmbl.gmstring.syntax import Gmstring


def inputs_of(x, levels=None):
    return [
        Input(f"x{j}", "category", levels=tuple(map(str, range(count))))
        if count
        else Input(f"x{j}", low=x[:, j].min(), high=x[:, j].max())
        for j, count in enumerate(levels or [0] * x.shape[1])
    ]


def memory_of(x, y, levels=None, compiled=False, weights=None):
    x, y = (np.array(values, float).reshape(len(y), -1) for values in (x, y))
    return Rows(x, y, inputs_of(x, levels), busy=compiled, weight=weights)


def predictor_of(text, memory):
    return GmstringPredictor(Gmstring.parse(text, len(memory.inputs)))


def predict(memory, text, queries, **options):
    queries = np.array(queries, float).reshape(-1, len(memory.inputs))
    return predictor_of(text, memory).predict(memory, queries, **options)


def leave_out(memory, text, rows=None, **rule):
    rows = np.arange(len(memory)) if rows is None else np.array(rows, np.int64)
    return predictor_of(text, memory).leave_out(memory, rows, Exclusion(**rule))


def wavy(rows, inputs, seed=0, noise=0.1):
    """Uniform inputs, and a smooth function of them plus noise."""
    random = np.random.default_rng(seed)
    x = random.random((rows, inputs))
    return x, wave(x) + noise * random.standard_normal(rows)


def weights_for(rows, seed=0):
    """Precisions that differ a hundredfold and more, in a unit that is far from 1."""
    random = np.random.default_rng(seed)
    return random.lognormal(0, 1.5, rows) * random.choice([1e-200, 1e-6, 1e200])


def wave(x):
    return np.sin(5 * x[:, 0]) + np.cos(3 * x.sum(axis=1))


def in_pairs(ours, theirs):
    """Each part of two gmstrings' fits, side by side. Their intervals have no skew."""
    assert ours.skew is None and theirs.skew is None
    return zip(ours[:-1], theirs[:-1], strict=True)
