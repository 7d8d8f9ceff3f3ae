"""What can be said of a chosen model: whether it beats the mean, and which inputs matter."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gmbl.data.schema import Schema
from gmbl.engine import api as engine
from gmbl.engine.rows import Rows
from gmbl.model.recipe import used_inputs
from gmbl.search.result import InputUse
from gmbl.search.scores import loss_scale

if TYPE_CHECKING:
    from gmbl.model.recipe import Recipe


def input_uses(
    memory: Rows, schema: Schema, recipe: Recipe, count: int, random: np.random.Generator
) -> list[InputUse]:
    """Importance is how far `count` rows' predictions move when they swap an input's values."""
    used = np.array(used_inputs(recipe), dtype=bool)
    moves = np.zeros(len(used))
    if used.any():
        x = memory.x[random.permutation(len(memory))[:count]]
        swapped = np.tile(x, (used.sum() + 1, 1, 1))
        for copy, column in enumerate(np.flatnonzero(used), start=1):
            swapped[copy, :, column] = np.roll(x[:, column], 1)
        fitted = engine.predict(memory, recipe, np.concatenate(swapped)).mean
        fitted = fitted.reshape(*swapped.shape[:2], -1) / loss_scale(schema, memory.y)
        moves[used] = np.nan_to_num(np.abs(fitted[1:] - fitted[0])).mean(axis=(1, 2))
    shares = moves / (moves.sum() or 1.0)
    return [
        InputUse(column.name, bool(is_used), float(share))
        for column, is_used, share in zip(schema.inputs, used, shares, strict=True)
    ]
