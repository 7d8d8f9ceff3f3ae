"""Columns that label runs and set nothing: a batch, a whole plot, a replicate.

A name such as `batch` only suggests that. The values must bear it out.
"""

import re
from collections.abc import Sequence

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.identifiers import words_of
from gmbl.data.table import Column

MOST_GROUPS = 1000
_FEWEST_GROUPS, _FEWEST_BY_LAYOUT = 4, 6
_WORDS = {
    *("batch", "lot", "plot", "wholeplot", "wp", "plate", "tray", "group", "unit", "subject"),
    *("run", "sample", "specimen", "wafer", "id", "block", "blk", "rep", "replicate", "field"),
    *("site", "day", "date", "week"),
}
_ROMAN = re.compile(r"(?=.)X{0,3}(IX|IV|V?I{0,3})")
_NUMBERED = re.compile(r"(.*?)([0-9]+)")


def is_named_as_label(name: str) -> bool:
    return any(word.removesuffix("s") in _WORDS for word in words_of(name))


def is_labelled(name: str, labels: Sequence[str]) -> bool:
    """By the column's name, or by cells such as `plot 1`."""
    return is_named_as_label(name) or (all(map(is_named_as_label, labels)) and only_count(labels))


def only_count(labels: Sequence[str]) -> bool:
    """As 1, 2, 3 do, or B01, B02, B03, or I, II, III."""
    found = [each for each in map(_NUMBERED.fullmatch, labels) if each]
    if len(found) < len(labels) or len({each[1] for each in found}) > 1:
        return all(map(_ROMAN.fullmatch, labels))
    return bool(np.ptp([float(each[2]) for each in found]) < 1.3 * len(labels))


def stretches(values: Floats | Ints) -> Ints:
    """A number for each row of (rows, columns), which goes up wherever any of them changes."""
    return np.append(0, np.cumsum((values[1:] != values[:-1]).any(axis=1)))[: len(values)]


def cells(*columns: Floats | Ints) -> Ints:
    """A number for each row, which is the same for rows that are the same in all the columns."""
    return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()


def numbered(labels: Floats) -> Ints:
    """From 0. A run without a label is a group of its own."""
    return np.unique(labels, return_inverse=True, equal_nan=False)[1]


def is_constant_within(values: Floats | Ints, groups: Ints) -> bool:
    """Whether it differs between the groups, and only between them."""
    return bool(np.ptp(values)) and cells(groups, values).max() == cells(groups).max()


def constant_within(column: Column, factors: Sequence[Column]) -> list[str]:
    """If the column groups the runs, the factors that stay constant within each group; else [].

    A solvent has a constant boiling point too, and is a factor all the same. So the labels must
    be all that there is to it. Either their name says so, or they only count, their rows stand
    together or are repeats, and what is constant looks set by a plan and not like a property.
    """
    codes, labels = column.labels()
    rows = np.flatnonzero(codes >= 0)
    if not _FEWEST_GROUPS <= len(labels) <= min(MOST_GROUPS, len(rows) / 1.5):
        return []
    if column.kind == "number" and not (only_count(labels) or is_named_as_label(column.name)):
        return []
    if column.kind == "number" and not all(label.isdecimal() for label in labels):
        return []
    groups = codes[rows].astype(int)
    others = {f.name: f.labels()[0][rows].astype(int) for f in factors if f is not column}
    varied = {name: values for name, values in others.items() if np.ptp(values)}
    constant = [name for name, values in varied.items() if is_constant_within(values, groups)]
    # For each constant factor, how many groups have each of its values.
    firsts = np.unique(groups, return_index=True)[1]
    shares = [np.unique(varied[name][firsts], return_counts=True)[1] for name in constant]
    are_shared = [each.max() > 1 for each in shares]
    if column.kind == "number" and not any(are_shared) and len(constant) < 2:
        return []  # It may be the same setting in other units.
    if is_labelled(column.name, labels):
        return constant
    stand_together = stretches(groups[:, None])[-1] + 1 == len(labels)
    are_repeats = len(constant) == len(varied) > 1
    if column.kind == "number":
        is_planned = all(are_shared) or (are_repeats and len(labels) >= _FEWEST_BY_LAYOUT)
    else:  # L1 to L8 may well be ligands, of which some have a property in common.
        are_even = all(each.min() > 1 and np.ptp(each) <= 1 for each in shares)
        is_design = are_even or (all(are_shared) and are_repeats and len(constant) > 2)
        is_planned = is_design and len(labels) >= _FEWEST_BY_LAYOUT
    return constant if is_planned and only_count(labels) and (stand_together or are_repeats) else []


def next_label(labels: Sequence[str], later: int = 0) -> str:
    """The one after these, in their style; or one so many `later`."""
    found = [each for each in map(_NUMBERED.fullmatch, labels) if each]
    if not found:
        return str(len(labels) + 1 + later)
    stem, number = max(found, key=lambda each: int(each[2])).groups()
    return stem + str(int(number) + 1 + later).zfill(len(number))
