"""Matching a column's labels to the levels that are known already."""

import numpy as np

from gmbl.arrays import Bools, Floats
from gmbl.data.column import Column
from gmbl.data.limits import MAX_LEVELS
from gmbl.data.numerals import readings
from gmbl.data.storage import Codes
from gmbl.data.text import format_number
from gmbl.errors import GmblError

Rows = Bools | slice
Levels = tuple[str, ...]


def labels_for(column: Column, known: Levels) -> tuple[Codes, list[str]]:
    """A few cells may all be numbers although the known levels are text, such as 1.1 and 1.10."""
    return column.labels(verbatim=column.kind == "number" and are_words(known))


def are_words(levels: Levels) -> bool:
    return any(level != format_number(readings(level)[0]) for level in levels)


def level_indices(column: Column, rows: Rows, known: Levels, grow: bool) -> tuple[Floats, Levels]:
    """Each row's index into the known levels, which with `grow` the new ones follow."""
    if grow and _is_continuous(column):
        raise _too_many(column)  # A measurement: spare the time to spell out every number.
    codes, labels = labels_for(column, known)
    codes = codes[rows]
    index = {level: number for number, level in enumerate(known)}
    by_value = None
    indices = np.full(len(labels) + 1, np.nan)  # The last place serves the code -1.
    for code in np.flatnonzero(np.bincount(codes + 1, minlength=1)[1:]).tolist():
        label = labels[code]
        if label not in index and abs(value := readings(label)[0]) < 1e15:
            # 1.0 is the level 1, whichever way each file spells it.
            by_value = by_value or {readings(level)[0]: level for level in known}
            label = by_value.get(value, label)
        indices[code] = index.setdefault(label, len(index)) if grow else index.get(label, -1)
        if len(index) > MAX_LEVELS:
            raise _too_many(column)
    return indices[codes], tuple(index)


def _is_continuous(column: Column) -> bool:
    sample = column.stored.values[:100_000]
    return len(set(sample[sample == sample].tolist())) > 10 * MAX_LEVELS


def _too_many(column: Column) -> GmblError:
    return GmblError(
        f"{column.origin.source}, column {column.number} ({column.name}): it has more levels than "
        f"the limit of {MAX_LEVELS:,}. Merge some, or leave it out with --ignore {column.number}."
    )
