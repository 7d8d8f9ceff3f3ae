"""Scored candidates. Everywhere in this package a candidate is a column."""

from typing import Any, NamedTuple

import numpy as np

Floats = np.ndarray[tuple[Any, ...], np.dtype[np.float64]]


class Batch(NamedTuple):
    """Candidates from best to worst. A loss that was not a finite number is +inf here."""

    points: Floats  # (parameters, candidates)
    losses: Floats

    @property
    def size(self) -> int:
        return len(self.losses)

    @property
    def loss(self) -> float:
        return float(self.losses[0])

    @property
    def median(self) -> float:
        return float(self.losses[self.size // 2])

    def best(self, count: int) -> "Batch":
        return Batch(self.points[:, :count], self.losses[:count])

    def finite(self) -> "Batch":
        return self.best(int(self.losses.searchsorted(np.inf)))


def ranked(points: Floats, losses: Floats) -> Batch:
    order = losses.argsort(kind="stable")
    return Batch(points.take(order, axis=1), losses[order])


def merged(batches: list[Batch]) -> Batch:
    """One ranking of them all. Of equal losses, those of an earlier batch come first."""
    if len(batches) == 1:
        return batches[0]
    points, losses = zip(*batches, strict=True)
    return ranked(np.concatenate(points, axis=1), np.concatenate(losses))
