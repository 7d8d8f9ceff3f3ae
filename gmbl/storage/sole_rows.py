"""A .gmbl file may be the only copy of its rows, so a model replaces one only if none is lost.

    rows that were added      exist nowhere else: the new model's data must have every one
    rows from a datafile      may have been corrected there, but other data must not replace them
    rows that were removed    must not come back with an earlier reading of the file

Rows are compared by their values, in the columns that both sides have. Copies count.
"""

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.data.cells import number_readings
from gmbl.data.copies import copy_groups
from gmbl.data.dataset import Dataset
from gmbl.data.formats import bundle, is_bundle
from gmbl.data.formats.bundle import Cells, Heading
from gmbl.data.text import count
from gmbl.errors import GmblError
from gmbl.files import FilePath, Guard, is_same_file, not_replaced
from gmbl.storage.bundle import cells_of
from gmbl.storage.modelfile import refuse_foreign, window_in

_SAME_COLUMN = 0.9999  # the correlation of a column with itself in other units, rounded
_ROWS_CORRELATED = 1_000


def model_guard(data: Dataset, takes_rows: bool) -> Guard:
    """What a model of these data may replace. `takes_rows` if they are written with it."""

    def guard(path: FilePath) -> None:
        if not is_bundle(path):
            return refuse_foreign(path)
        try:
            old = bundle.read_cells(path)
        except GmblError:
            raise not_replaced(path, "is damaged, and may hold rows that can be saved") from None
        every = data.with_gaps(outputs=True)
        is_safe = (every.lines < every.added_from) | (np.isin(every.lines, data.lines) & takes_rows)
        new = cells_of(every.take(is_safe))
        lacking, is_added = rows_lacking(old, new, data.schema.columns), old.lines >= old.added_from
        if data.path is not None and is_same_file(path, data.path):
            removed = np.setdiff1d(data.lines[data.lines <= data.read_up_to], old.lines)
            if len(removed):
                raise not_replaced(path, f"has lost {count(len(removed), 'row')} since it was read")
            if lacking.any() and window_in(path):
                raise not_replaced(path, "has rows before its window")
        if lost := int((lacking & is_added).sum()):
            raise not_replaced(path, f"has {count(lost, 'added row')} that {data.source} lacks")
        if 2 * lacking.sum() > (~is_added).sum() and not _has_same_columns(old, new):
            rows = count(int(lacking.sum()), "row")
            raise not_replaced(
                path, f"is a model of other data: it has {rows} that {data.source} lacks"
            )

    return guard


def rows_lacking(old: Cells, new: Cells, unread: tuple[str, ...] = ()) -> Bools:
    """Which old rows the new ones lack. Of copies, the last are the ones that are lacking.

    `unread` are further columns of the new rows' datafile.
    """
    ours, theirs = _by_name(old), _by_name(new)
    outputs = {heading.name for heading in old.headings if heading.role == "output"}
    shared = [_comparable(*ours[name], *theirs[name]) for name in ours if name in theirs]
    if not shared or outputs - {*theirs, *unread}:
        return np.ones(len(old.lines), bool)
    ids = copy_groups(shared)
    ids, others = ids[: len(old.lines)], ids[len(old.lines) :]
    return _copies_before(ids) >= np.bincount(others, minlength=len(ids))[ids]


def _by_name(cells: Cells) -> dict[str, tuple[Heading, Floats]]:
    columns = zip(cells.headings, cells.values.T, strict=True)
    return {h.name: (h, values) for h, values in columns if h.role in ("input", "output")}


def _comparable(old: Heading, old_values: Floats, new: Heading, new_values: Floats) -> Floats:
    """Both columns as one, with equal numbers for equal cells. Numbers may have become labels."""
    meanings: list[list[float]]
    if old.levels and new.levels:
        codes = {level: code for code, level in enumerate({*old.levels, *new.levels})}
        meanings = [[codes[level] for level in each.levels] for each in (old, new)]
    else:
        meanings = [[number_readings(level)[0] for level in each.levels] for each in (old, new)]
    return np.concatenate(
        [
            np.array([*levels, np.nan])[np.nan_to_num(values, nan=-1).astype(int)]
            if levels
            else values
            for levels, values in zip(meanings, (old_values, new_values), strict=True)
        ]
    )


def _copies_before(ids: Ints) -> Ints:
    """For each row, how many earlier ones have its id."""
    order, before = np.argsort(ids, kind="stable"), np.empty_like(ids)
    before[order] = np.arange(len(ids)) - np.searchsorted(ids[order], ids[order])
    return before


def _has_same_columns(old: Cells, new: Cells) -> bool:
    """Whether each old column is still there, line by line, under any name and in any units."""
    _, ours, theirs = np.intersect1d(old.lines, new.lines, return_indices=True)
    if 2 * len(ours) <= len(old.lines) or len(ours) < 5:
        return False

    def standardized(cells: Cells, rows: Ints) -> Floats:
        values = np.column_stack([v[rows[:_ROWS_CORRELATED]] for _, v in _by_name(cells).values()])
        values = values[:, np.fmax.reduce(values) > np.fmin.reduce(values)]
        values = values / np.fmax.reduce(abs(values))
        centred = np.nan_to_num(values - np.nanmean(values, axis=0))
        return centred / np.linalg.norm(centred, axis=0)

    correlations = standardized(old, ours).T @ standardized(new, theirs)
    return bool(correlations.size and (correlations.max(axis=1) > _SAME_COLUMN).all())
