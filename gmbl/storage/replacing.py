"""Whether a new model may take the place of a saved one."""

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.dataset import Dataset
from gmbl.engine.exclusion import exclusion_for
from gmbl.engine.predictor import Predictor
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError
from gmbl.files import FilePath
from gmbl.inspection.crossval import cross_validate
from gmbl.inspection.scores import loss_scale, row_losses
from gmbl.storage.modelfile import ModelFile

# Pairs of rows to spend on each model: seconds of work, or a moment after Ctrl-C.
_PAIRS, _HURRIED_PAIRS = 400_000_000, 4_000_000
_FEWEST_ROWS = 30


def at_least_as_good(new: ModelFile, data: Dataset, path: FilePath, hurried: bool) -> bool:
    """Compare leave-one-out errors on the model's data, by its groups, order and metric.

    On large data a sample of the rows is scored, and then the new model has to win clearly.
    """
    try:
        saved = ModelFile.read(path)
    except GmblError:
        return False  # perhaps a newer release's; what we cannot judge, we keep
    if [y.name for y in saved.schema.outputs] != [y.name for y in data.schema.outputs]:
        return True  # a model of something else is no rival
    try:
        theirs = data.conform(saved.schema, saved.blank)
    except GmblError:
        return _beats_report(new, saved)
    if saved.predictor == new.predictor and theirs.schema == data.schema:
        return True

    count = max(_FEWEST_ROWS, (_HURRIED_PAIRS if hurried else _PAIRS) // len(data))
    lines = np.sort(
        np.random.default_rng(0).permutation(np.intersect1d(data.lines, theirs.lines))[:count]
    )

    def losses(dataset: Dataset, predictor: Predictor) -> Floats:
        """Of the rows that both models can use."""
        order = np.argsort(dataset.lines, kind="stable")
        rows = order[np.searchsorted(dataset.lines[order], lines)]
        ordered = new.scoring.time or new.predictor.ordered
        exclusion = exclusion_for(dataset.groups, len(dataset), ordered, new.scoring.horizon)
        fitted = cross_validate(Rows.of(dataset), predictor, rows, exclusion)[0]
        scale = loss_scale(dataset.schema, dataset.y[rows])
        return row_losses(dataset.schema, dataset.y[rows], fitted, new.scoring.metric, scale)

    if not len(lines):
        return True
    old = losses(theirs, saved.predictor)
    gains = old - losses(data, new.predictor)
    gains = gains[~np.isnan(gains)]
    if not len(gains):
        return False
    margin = 2 * gains.std() / np.sqrt(len(gains)) if count < len(data) else 0.0
    return bool(gains.mean() >= margin - 1e-12 * np.nanmean(old))


def _beats_report(new: ModelFile, saved: ModelFile) -> bool:
    """The saved model needs columns that were not read today, so go by its reported score."""
    if not (new.report and saved.report):
        return False
    return all(
        (ours.accuracy or 0) >= (old.accuracy or 0)
        and (getattr(ours, new.scoring.metric) or 0) <= (getattr(old, new.scoring.metric) or 0)
        for ours, old in zip(new.report.scores, saved.report.scores, strict=False)
    )
