"""Whether what a search promised still holds on today's rows. Rows are scored to find out.

    DATA that begin with the searched rows    the further ones are predicted from those
    any other DATA                            a sample is predicted by leave-one-out

Few rows are scored, and none if the rows are as they were, as every command pays for it.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.copies import copy_groups
from gmbl.data.dataset import Dataset
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.inspection.batches import NewRows, Series
from gmbl.inspection.crossval import cross_validate, mean_left_out
from gmbl.inspection.importance import evenly
from gmbl.inspection.paired import paired_gain
from gmbl.inspection.score_tables import in_words
from gmbl.inspection.scores import Score, as_shown, score
from gmbl.search.report import Added, SearchReport

_ADDED_ROWS, _LEFT_OUT_ROWS, _GLANCED_ROWS = 300, 150, 25
_STEADY, _BROKEN, _WRONG_DATA, _HUGE = 1.3, 1.5, 2.0, 4.0  # times the promised error
_LEAST_SKILL, _SKILL_LEFT = 0.1, 1 / 3


def first_rows(data: Dataset, rows: int) -> Rows:
    return Rows.of(data.take(slice(rows)))


def unexplained_rows(report: SearchReport, memory: Rows, data: Dataset) -> str | None:
    """The cause, if the model clearly cannot explain the rows of `data` after the `memory`."""
    series: Series = "drifting" if report.horizon or report.predictor.ordered else "none"
    if report.later:
        pairs = zip(report.later.scores, report.holdout or (), strict=False)
        is_steady = all(_typical(later) <= _STEADY * _typical(held) for later, held in pairs)
        series = "steady" if is_steady and report.holdout and not report.horizon else "drifting"
    typical = list(map(_typical, report.holdout or report.scores))
    promised = np.repeat(typical, [output.width for output in memory.outputs])
    return NewRows.of(report.predictor, memory, data, promised, series).misfit()


def with_added_rows(
    report: SearchReport, memory: Rows, searched: int, exclusion: Exclusion
) -> SearchReport:
    """With the error on the rows after the first `searched`, each left out as in the search."""
    size = len(memory) - searched
    rows = searched + evenly(size, min(size, _ADDED_ROWS))
    exclusion = exclusion._replace(ordered=exclusion.ordered or bool(report.later))
    promises = [promise.scores for promise in report.promises()] or [report.scores]
    is_alone = not exclusion.ordered and exclusion.groups is None
    if is_alone and report.known_groups and report.new_groups:
        # The two promises differ widely, so only the commoner kind of row is scored.
        groups = copy_groups(list(memory.x[:, report.predictor.group_inputs].T))
        is_new = ~np.isin(groups[rows], groups[:searched])
        if is_new.mean() > 0.5:
            rows, promises, exclusion = rows[is_new], [report.new_groups.scores], Exclusion(groups)
        else:
            rows, promises = rows[~is_new], [report.known_groups.scores]
    fitted = cross_validate(memory, report.predictor, rows, exclusion)[0]
    answered = ~np.isnan(fitted + memory.y[rows]).any(axis=1)
    if not answered.any():
        return replace(report, added=Added(size, 0, [], [], []) if size else None)
    y, fitted = memory.y[rows[answered]], fitted[answered]
    promised = [max(each, key=_typical) for each in zip(*promises, strict=True)]
    errors = _errors(memory, y, fitted)
    broken = [each.name for each, own in zip(promised, errors, strict=True) if _exceeds(own, each)]
    found = score(memory.schema, y, fitted, thresholds=report.thresholds)
    added = Added(size, len(y), found, promised, broken)
    return replace(report, added=added)


def lost_score(report: SearchReport, memory: Rows, exclusion: Exclusion) -> str | None:
    """What shows that the search's score is gone, as when one column was sorted on its own.

    A glance at a few rows clears most data.
    """
    return _lost_score(report, memory, exclusion, _GLANCED_ROWS, _is_higher) and _lost_score(
        report, memory, exclusion, _LEFT_OUT_ROWS, _is_clearly_higher
    )


def _lost_score(
    report: SearchReport,
    memory: Rows,
    exclusion: Exclusion,
    count: int,
    is_higher: Callable[[Floats, Floats | float], bool],
) -> str | None:
    rows = evenly(len(memory), min(len(memory), count))
    fitted = cross_validate(memory, report.predictor, rows, exclusion)[0]
    means = mean_left_out(memory, rows, exclusion, report.predictor.ignored(memory))
    answered = ~np.isnan(fitted + means + memory.y[rows]).any(axis=1)
    if not answered.any():
        return None
    y, fitted, means = memory.y[rows[answered]], fitted[answered], means[answered]
    then, baseline = report.holdout or report.scores, report.holdout_baseline or report.baseline
    for index, (ours, plain) in enumerate(
        zip(_errors(memory, y, fitted), _errors(memory, y, means), strict=True)
    ):
        saved = then[index]
        skill = (
            _skill(saved, baseline[index] if baseline else None)
            if report.beats_mean is not False
            else 0
        )
        if skill > _LEAST_SKILL and is_higher(ours**2, (1 - _SKILL_LEFT * skill) * plain**2):
            cause = "Was a column sorted apart from the others?"
        elif (
            report.tuned
            and saved.mae
            and (is_higher(ours, _WRONG_DATA * saved.mae) or _WRONG_DATA * plain.mean() < saved.mae)
        ):
            cause = f"Is {saved.name} in other units, in all rows or in some?"
        else:
            continue
        now = score(memory.schema, y, fitted)[index]
        return (
            f"the saved score no longer holds. For {saved.name} the model has {in_words(now)}, "
            f"and had {in_words(saved)}. {cause}"
        )
    return None


def _errors(memory: Rows, y: Floats, fitted: Floats) -> list[Floats]:
    """For each output, each row's miss. That of classes is the root of its Brier score."""
    misses = as_shown(memory.schema, fitted) - y
    return [
        np.hypot.reduce(abs(misses[:, columns]), axis=1) / (2**0.5 if output.width == 2 else 1)
        for output, columns in zip(memory.outputs, memory.schema.output_slices(), strict=True)
    ]


def _typical(score: Score) -> float:
    """The root mean square of `_errors`."""
    return score.rmse or abs(score.brier or 0.0) ** 0.5


def _exceeds(errors: Floats, promised: Score) -> bool:
    """By the mean error too. Huge errors are capped, as their scatter would hide the others."""
    typical = _typical(promised)
    errors = np.minimum(errors, _HUGE * typical) if typical else errors
    rounding = 1e-9 * errors.max()
    return bool(typical and _is_clearly_higher((errors / (_BROKEN * typical)) ** 2, 1.0)) or (
        promised.mae is not None and _is_clearly_higher(errors, _BROKEN * promised.mae + rounding)
    )


def _skill(saved: Score, baseline: Score | None) -> float:
    """The share of a guess's squared error that the model did away with."""
    if saved.brier is not None and baseline and baseline.brier:
        return 1 - saved.brier / baseline.brier
    return saved.r2 or 0.0


def _is_higher(values: Floats, limit: Floats | float) -> bool:
    return bool(np.mean(values - limit) > 0)


def _is_clearly_higher(values: Floats, limit: Floats | float) -> bool:
    return paired_gain(values - limit).is_clear
