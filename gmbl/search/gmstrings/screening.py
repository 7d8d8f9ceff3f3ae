"""A quick guess at which inputs matter, to tell a search among many where to begin."""

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.search.gmstrings.track import Track

_MOST_CELLS = 2_000_000
_MOST_ROWS = 5_000
_BINS = 8
_STEPS = 24


def inputs_by_promise(track: Track) -> list[int]:
    """All inputs, the most promising first.

    Each step takes the input whose bins best explain what is left of the outputs, and removes
    that part. An input that acts only together with another moves the spread, not the mean, so
    the size of what is left counts too.
    """
    memory = track.memory
    count = min(len(memory), _MOST_ROWS, _MOST_CELLS // max(len(memory.inputs), 1))
    rows = np.linspace(0, len(memory) - 1, count).astype(np.int64)
    bins = [_bins(x, kind) for x, kind in zip(memory.x[rows].T, memory.categorical, strict=True)]
    left = memory.y[rows] / track.scale
    left = left - left.mean(axis=0)
    if left.shape[1] > 4:
        left = np.linalg.svd(left, full_matrices=False)[0][:, :4]

    chosen: list[int] = []
    waiting = list(range(len(bins)))
    while waiting and len(chosen) < _STEPS:
        size = np.abs(left).sum(axis=1, keepdims=True)
        size -= size.mean()
        promise = {i: max(_evidence(bins[i], left), _evidence(bins[i], size)) for i in waiting}
        waiting.sort(key=lambda index: -promise[index])
        chosen.append(waiting.pop(0))
        left = left - _bin_means(bins[chosen[-1]], left)[bins[chosen[-1]]]
        if promise[chosen[-1]] < 2:
            break
    return chosen + waiting


def _bins(values: Floats, categorical: bool) -> Ints:
    """The bin of each row, counted from 0 with none empty."""
    count = int(np.clip(len(values) // 12, 2, _BINS))
    ranks = np.searchsorted(np.sort(values), values)
    return np.unique(ranks if categorical else ranks * count // len(ranks), return_inverse=True)[1]


def _bin_means(bins: Ints, columns: Floats) -> Floats:
    sums = np.column_stack([np.bincount(bins, column) for column in columns.T])
    return sums / np.bincount(bins)[:, None]


def _evidence(bins: Ints, centered: Floats) -> float:
    """About how many standard errors the variance between bins lies above chance."""
    counts, variance = np.bincount(bins), float((centered**2).mean(axis=0).sum())
    if len(counts) < 2 or not variance:
        return -np.inf
    between = float(counts @ (_bin_means(bins, centered) ** 2).sum(axis=1)) / variance
    return (between - (len(counts) - 1)) / np.sqrt(2 * (len(counts) - 1))
