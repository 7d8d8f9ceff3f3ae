"""Samplers: each takes `kmldata` and returns the next candidates, one in each column."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gresp.kernelml.batch import Floats
from gresp.kernelml.data import KernelMLData

Sampler = Callable[[KernelMLData], Floats]

STALE_CYCLES = 30


def uniform_prior(kmldata: KernelMLData) -> Floats:
    """Uniform in the prior box."""
    low, high = kmldata.prior_uniform_low[:, None], kmldata.prior_uniform_high[:, None]
    return low + (high - low) * kmldata.random.random((len(low), kmldata.prior_random_samples))


def adaptive_posterior(kmldata: KernelMLData) -> Floats:
    """A Gaussian whose centre, shape and size are learned from the cycles so far.

    It is here that a descent which runs away is set aside.
    """
    kmldata.descent = kmldata.watch.next_descent(kmldata.descent, kmldata.start_deviations)
    return kmldata.descent.cloud.draw(kmldata.random, kmldata.posterior_random_samples)


def adaptive_intermediate(kmldata: KernelMLData) -> Floats:
    """Go on with a descent that only ran out of cycles; restart after one that is over."""
    descent = kmldata.descent
    stale = descent.idle_cycles >= STALE_CYCLES * max(1, descent.patience)
    if descent.narrow or stale or kmldata.stop_reason in ("converged", "small gain"):
        kmldata.restart()
    return adaptive_posterior(kmldata)


def uniform_posterior(kmldata: KernelMLData) -> Floats:
    """Uniform around the best point, with the history's deviation in each parameter."""
    return _uniform_around_best(kmldata, math.sqrt(3))


def uniform_intermediate(kmldata: KernelMLData) -> Floats:
    """Half as wide as `uniform_posterior`."""
    return _uniform_around_best(kmldata, math.sqrt(3) / 2)


def direction_posterior(kmldata: KernelMLData) -> Floats:
    """Moves from the worse half of the history toward the better half, mutated.

    A third each of the mutations are normal, Cauchy and Levy, so that a few go very far.
    """
    random, history = kmldata.random, kmldata.update_history
    size, count = kmldata.number_of_parameters, kmldata.posterior_random_samples
    length = history.shape[1]
    worse = history[:, random.integers(max(1, length // 2), size=count)]
    better = history[:, random.integers(length // 2, length, size=count)]
    moved = better + random.random(count) * (better - worse)

    # A normal over |normal|^(1 / index) is Cauchy at index 1, and Mantegna's Levy step at 1.5.
    powers = np.resize([0, 1, 1 / 1.5], count)
    normal, divisor = random.standard_normal((2, size, count))
    return moved + 0.3 * _history_deviations(kmldata) * normal / np.abs(divisor) ** powers


def random_rows(X: Any, y: Any, batch_size: int, random: np.random.Generator) -> tuple[Any, Any]:
    """The default mini-batch: the same rows of X and y, drawn without replacement."""
    lengths = {np.shape(part)[0] for part in (X, y) if part is not None}
    if len(lengths) != 1:
        raise ValueError("batch_size needs X or y, and the same number of rows in both")
    count = lengths.pop()
    rows = random.choice(count, min(batch_size, count), replace=False)
    return _take(X, rows), _take(y, rows)


def _take(table: Any, rows: np.ndarray) -> Any:
    if table is None:
        return None
    if isinstance(table, list | tuple):
        return [table[row] for row in rows]
    return getattr(table, "iloc", table)[rows]


def _uniform_around_best(kmldata: KernelMLData, deviations: float) -> Floats:
    shape = (kmldata.number_of_parameters, kmldata.posterior_random_samples)
    offsets = _history_deviations(kmldata) * kmldata.random.uniform(-deviations, deviations, shape)
    return kmldata.best_weight_vector[:, None] + offsets


def _history_deviations(kmldata: KernelMLData) -> Floats:
    return kmldata.update_history.std(axis=1, keepdims=True)


class Samplers(NamedTuple):
    posterior: Sampler
    intermediate: Sampler


SAMPLERS = {
    "adaptive": Samplers(adaptive_posterior, adaptive_intermediate),
    "uniform": Samplers(uniform_posterior, uniform_intermediate),
    "direction": Samplers(direction_posterior, direction_posterior),
}


def named(name: str) -> Samplers:
    if name not in SAMPLERS:
        raise ValueError(f"there is no sampler {name!r}: choose from {', '.join(SAMPLERS)}")
    return SAMPLERS[name]
