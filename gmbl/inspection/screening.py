"""A quick guess at which inputs matter, to tell a search among many where to begin.

An input's rows are put in bins, by level or by quantile. If the outputs have nothing to do with
it, the variance between the bins follows a chi-squared distribution (one-way analysis of variance):

    between = sum over bins of rows * mean² / variance,   expected f = bins - 1,  deviation sqrt(2f)

Its association with the outputs is (between - f) / sqrt(2f).
"""

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.rows import Rows
from gmbl.engine.runtime.workers import checkpoint

_MOST_CELLS = 2_000_000
_MOST_ROWS = 5_000
_BINS = 8
_STEPS = 24
_COMPONENTS, _MIXTURES = 4, 32  # of many output columns


def bins_of(values: Floats, categorical: bool) -> Ints:
    """The bin of each row, counted from 0 with none empty. Gaps get a bin of their own."""
    count = int(np.clip(len(values) // 12, 2, _BINS))
    ranks = np.searchsorted(np.sort(values), values)
    bins = np.where(np.isnan(values), -1, ranks if categorical else ranks * count // len(ranks))
    return np.unique(bins, return_inverse=True)[1]


def association(bins: Ints, centred: Floats, free_columns: int = 1) -> float:
    """In standard errors above chance, for (rows, columns) of mean 0; -inf if nothing varies.

    Chance varies less where several columns of like variance vary freely, as all but one class do.
    """
    counts, variance = np.bincount(bins), float(np.vdot(centred, centred)) / len(bins)
    if len(counts) < 2 or not variance:
        return -np.inf
    between = sum(np.bincount(bins, column) ** 2 @ (1 / counts) for column in centred.T) / variance
    return float((between - (len(counts) - 1)) / np.sqrt(2 * (len(counts) - 1) / free_columns))


def inputs_by_promise(memory: Rows, scale: Floats) -> list[int]:
    """All inputs, the most promising first. The outputs are measured in units of `scale`.

    Each step takes the input whose bins best explain what is left of the outputs, and removes
    that part. An input that acts only together with another moves the spread, not the mean, so
    the size of what is left counts too.
    """
    count = min(len(memory), _MOST_ROWS, _MOST_CELLS // max(len(memory.inputs), 1))
    rows = np.linspace(0, len(memory) - 1, count).astype(np.int64)
    bins = [bins_of(x, kind) for x, kind in zip(memory.x[rows].T, memory.categorical, strict=True)]
    left = _few_columns(memory.y[rows] / scale)

    chosen: list[int] = []
    waiting = list(range(len(bins)))
    while waiting and len(chosen) < _STEPS:
        checkpoint()
        size = np.abs(left).sum(axis=1, keepdims=True)
        size -= size.mean()
        promise = {i: max(association(bins[i], left), association(bins[i], size)) for i in waiting}
        waiting.sort(key=lambda index: -promise[index])
        chosen.append(waiting.pop(0))
        left = left - _bin_means(bins[chosen[-1]], left)[bins[chosen[-1]]]
        if promise[chosen[-1]] < 2:
            break
    return chosen + waiting


def _few_columns(y: Floats) -> Floats:
    """Centred outputs, or the principal components of many, or of random mixtures of very many."""
    if y.shape[1] > _MIXTURES:
        y = y @ np.random.default_rng(0).standard_normal((y.shape[1], _MIXTURES))
    y = y - y.mean(axis=0)
    if y.shape[1] > _COMPONENTS:
        y = np.linalg.svd(y, full_matrices=False)[0][:, :_COMPONENTS]
    return y


def _bin_means(bins: Ints, columns: Floats) -> Floats:
    sums = np.column_stack([np.bincount(bins, column) for column in columns.T])
    return sums / np.bincount(bins)[:, None]
