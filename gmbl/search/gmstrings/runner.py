"""A gmstring in a race: its losses so far, and how it ranks."""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.gmstring.cost import Cost
from gmbl.model.gmstring import MODELS, TREE_MODES, Gmstring

NO_LOSS = 1e-12  # below this, a loss is rounding


class Runner:
    """Its losses are raised by the share `toll` for each input that it uses."""

    def __init__(self, gmstring: Gmstring, cost: Cost, rough: bool, toll: float) -> None:
        self.gmstring = gmstring
        self.complexity = _complexity(gmstring)
        self.cost, self.rough = cost, rough
        self.handicap = 1 + toll * self.complexity[0]
        self.losses: Floats = np.empty(0)  # on the first rows of the track
        self.further: dict[int, float] = {}  # on single later ones, by place
        self.loss = self._rounded = math.inf  # the mean of `losses`

    def also_called(self, gmstring: Gmstring) -> None:
        """Take the name of a gmstring with the same `behaviour`, if it is simpler."""
        if (complexity := _complexity(gmstring)) < self.complexity:
            self.gmstring, self.complexity = gmstring, complexity

    def as_scored(self) -> Gmstring:
        return replace(self.gmstring, tree="F") if self.rough else self.gmstring

    def record(self, losses: Floats, further: Ints) -> None:
        """Add the losses on the next rows of the track, which end with those at `further`."""
        following, rest = np.split(losses * self.handicap, [len(losses) - len(further)])
        self.further.update(zip(further.tolist(), rest.tolist(), strict=True))
        self.losses = np.concatenate([self.losses, following])
        self.loss = float(self.losses.mean())
        self._rounded = float(f"{max(self.loss, NO_LOSS):.8e}")

    def rank(self) -> tuple[Any, ...]:
        """Sorts by loss, and where that is equal but for rounding, by simplicity."""
        return self._rounded, self.complexity


def behaviour(gmstring: Gmstring) -> Hashable:
    """Equal for gmstrings that give the same predictions, such as L40:99 and L30:88."""
    scales, width = gmstring.scales, gmstring.width
    neighbors = 0 if math.isinf(width) else gmstring.neighbors
    unit = width or max((scale for scale in scales if scale), default=1.0)
    relative = [None if scale is None else scale / unit for scale in scales]
    if gmstring.model == "A":
        relative = [scale or None for scale in relative]
    return gmstring.model, width == 0, neighbors, gmstring.tree, gmstring.time, tuple(relative)


def _complexity(gmstring: Gmstring) -> tuple[Any, ...]:
    """Fewer inputs are simpler, then a lower polynomial, a wider kernel and full scales."""
    return (
        len(gmstring.scales) - gmstring.scales.count(None),
        MODELS.index(gmstring.model),
        -gmstring.width,
        gmstring.neighbors,
        TREE_MODES.index(gmstring.tree),
        gmstring.time,
        [-2.0 if scale is None else 1 - scale for scale in reversed(gmstring.scales)],
    )
