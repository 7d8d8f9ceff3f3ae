"""Whether a new model may take the place of a saved one."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.dataset import Dataset
from gmbl.engine import api as engine
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError
from gmbl.files import FilePath
from gmbl.model.file import ModelFile
from gmbl.search.scores import loss_scale, row_losses

if TYPE_CHECKING:
    from gmbl.api.model import Model
    from gmbl.model.recipe import Recipe

# Pairs of rows to spend on each model: seconds of work, or a moment after Ctrl-C.
_PAIRS, _HURRIED_PAIRS = 400_000_000, 4_000_000
_FEWEST_ROWS = 30


def at_least_as_good(model: Model, path: FilePath, hurried: bool) -> bool:
    """Compare leave-one-out errors on the model's data, by its groups, order and metric.

    On large data a sample of the rows is scored, and then the new model has to win clearly.
    """
    try:
        saved = ModelFile.read(path)
    except GmblError:
        return False  # perhaps a newer release's; what we cannot judge, we keep
    data = model.dataset
    if [y.name for y in saved.schema.outputs] != [y.name for y in data.schema.outputs]:
        return True  # a model of something else is no rival
    try:
        theirs = data.conform(saved.schema)
    except GmblError:
        return _beats_record(model, saved)
    if saved.recipe == model.recipe and theirs.schema == data.schema:
        return True

    count = max(_FEWEST_ROWS, (_HURRIED_PAIRS if hurried else _PAIRS) // len(data))
    rows = np.sort(np.random.default_rng(0).permutation(len(data))[:count])

    def losses(dataset: Dataset, memory: Rows, recipe: Recipe) -> Floats:
        fitted = engine.leave_out(memory, recipe, rows, data.groups, model.ordered)
        scale = loss_scale(dataset.schema, dataset.y)
        return row_losses(dataset.schema, dataset.y[rows], fitted, model.metric, scale)

    old = losses(theirs, Rows(theirs.x, theirs.y, theirs.schema.inputs), saved.recipe)
    gains = old - losses(data, model.memory, model.recipe)
    gains = gains[~np.isnan(gains)]
    if not len(gains):
        return False
    doubt = 2 * gains.std() / np.sqrt(len(gains)) if count < len(data) else 0.0
    return bool(gains.mean() >= doubt - 1e-12 * np.nanmean(old))


def _beats_record(model: Model, saved: ModelFile) -> bool:
    """The saved model needs columns that were not read today, so go by its reported score."""
    if not (model.record and saved.search):
        return False
    return all(
        new.get("accuracy", 0) >= (old.get("accuracy") or 0)
        and new.get(model.metric, 0) <= (old.get(model.metric) or 0)
        for new, old in zip(model.record.outputs, saved.search.outputs, strict=False)
    )
