"""The engine's three jobs, for any kind of recipe. Numbers in, numbers out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.gmstring import GmstringPredictor
from gmbl.engine.predictor import Fits
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError
from gmbl.model.gmstring import Gmstring

if TYPE_CHECKING:
    from gmbl.model.recipe import Recipe


def predict(
    memory: Rows,
    recipe: Recipe,
    queries: Floats,
    level: float | None = None,
    gradient: bool = False,
    outputs: Sequence[slice] | None = None,
) -> Fits:
    """Answer queries (rows of all inputs), with intervals if a `level` such as 0.95 is given.

    A query that lacks a used input, or lies over a million ranges outside the data, gets NaN.
    `outputs` says which columns each output has, if some are classes.
    """
    if level is not None and not 0 < level < 1:
        raise GmblError(f"the level of an interval must lie between 0 and 1, as 0.95, not {level}")
    if isinstance(recipe, Gmstring):
        return GmstringPredictor(recipe).predict(memory, queries, level, gradient)
    from gmbl.engine.tuned import api as tuned

    return tuned.predict(memory, recipe, queries, level, gradient, outputs)


def leave_out(
    memory: Rows,
    recipe: Recipe,
    rows: Ints | None = None,
    groups: Ints | None = None,
    ordered: bool = False,
) -> Floats:
    """Predict `rows` (by default all), each without itself; NaN where no row is left.

    With `groups`, a code of 0 or more for each row of the memory, a row's whole group is left
    out. If `ordered`, or in time mode W, so are all later rows.
    """
    rows = np.arange(len(memory)) if rows is None else np.asarray(rows, dtype=np.int64)
    groups = None if groups is None else np.ascontiguousarray(groups, dtype=np.int64)
    if isinstance(recipe, Gmstring):
        return GmstringPredictor(recipe).leave_out(memory, rows, Exclusion(groups, ordered))
    from gmbl.engine.tuned import api as tuned

    return tuned.leave_out(memory, recipe, rows, groups, ordered)


def neighbors(
    memory: Rows, recipe: Recipe, queries: Floats, count: int
) -> tuple[Ints, Floats, Floats]:
    """The nearest rows of each query, their distances and their masses: (queries, count) each.

    `count` is capped at the number of rows. A query without an answer gets -1 and NaN.
    """
    if isinstance(recipe, Gmstring):
        return GmstringPredictor(recipe).neighbors(memory, queries, min(count, len(memory)))
    from gmbl.engine.tuned import api as tuned

    return tuned.neighbors(memory, recipe, queries, min(count, len(memory)))
