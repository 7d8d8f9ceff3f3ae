"""Which rows train a search, and which are held out to judge it.

The rows are dealt into twelve parts, and a fold holds out one or more of them. Rows in time order
have their last half cut into parts, and a fold trains only on earlier rows.
"""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Ints
from gmbl.data.copies import copy_groups, joined_groups
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError

PARTS = 12
_FEWEST_DIFFERENT = 10
_MOST_OUTCOMES = 20


class Validation(NamedTuple):
    """What a row is predicted without."""

    stated: Exclusion  # as the user asked, for the search's own score
    holdout: Exclusion  # also the row's copies
    tuning: Exclusion

    @property
    def copies(self) -> int:
        """How many rows only the holdout leaves out with their copies."""
        if (groups := self.holdout.groups) is None or self.stated.groups is not None:
            return 0
        return len(groups) - len(np.unique(groups))

    def take(self, rows: Ints) -> "Validation":
        taken = {id(each.groups): each.take(rows) for each in self}  # equal rules stay one
        return Validation(*(taken[id(each.groups)] for each in self))


class Fold(NamedTuple):
    training: Ints
    held: Ints


def validation_for(memory: Rows, stated: Exclusion, notices: list[str]) -> Validation:
    groups, ordered = stated
    if ordered:
        _refuse_newest_first(memory)
    copies = copy_groups([*np.nan_to_num(memory.x, nan=np.inf).T, *memory.y.T])
    if copies.max() + 1 == len(memory):
        return Validation(stated, stated, stated)
    if _copies_are_chance(memory, copies):
        notices.append(
            "the data take so few values that equal rows are expected; "
            "they count as separate observations, also in the holdout"
        )
        return Validation(stated, stated, stated)
    if groups is not None:
        joined = joined_groups(groups, copies)
        holdout = Exclusion(joined, ordered) if joined.max() > joined.min() else stated
        return Validation(stated, holdout, stated)
    # A query may be new, or another copy. Tuning meets both: every other set of copies is split.
    split = np.where(copies % 2, len(copies) + np.arange(len(copies)), copies)
    return Validation(stated, Exclusion(copies, ordered), Exclusion(split, ordered))


def _refuse_newest_first(memory: Rows) -> None:
    steps = {
        part.name: np.diff(values[~np.isnan(values)])
        for part, values in zip(memory.inputs, memory.x.T, strict=True)
        if part.kind == "date" and part.low < part.high
    }
    falling = [name for name, step in steps.items() if (step <= 0).all()]
    if falling and not any((step >= 0).all() for step in steps.values()):
        raise GmblError(
            f"time order means oldest first, but {falling[0]} falls from row to row; "
            "reverse the rows"
        )


def _copies_are_chance(memory: Rows, copies: Ints) -> bool:
    """Leaving out a row's copies would then leave out all cases of its outcome at its inputs."""
    if copies.max() + 1 < _FEWEST_DIFFERENT:
        return bool(len(copies) >= 4 * (copies.max() + 1))
    if copy_groups(list(memory.y[:100_000].T)).max() >= _MOST_OUTCOMES or not memory.x.shape[1]:
        return False
    cells = copy_groups(list(np.nan_to_num(memory.x, nan=np.inf).T))
    outcomes = np.bincount(cells[np.unique(copies, return_index=True)[1]])
    repeated = np.bincount(copies)[copies] > 1
    return bool((outcomes[cells[repeated]] > 1).mean() > 0.25)


def deal(labels: Ints, random: np.random.Generator, strata: Ints | None = None) -> Ints:
    """A part for each row: at random, evenly also within `strata`, and the same for a label."""
    _, first, groups, counts = np.unique(labels, True, True, True)
    order = random.permutation(len(counts))
    keys = [-counts[order]] if strata is None else [strata[first][order], -counts[order]]
    parts = np.empty(len(counts), np.int64)
    # Neighbors in this order fall into different folds, however many parts a fold holds.
    parts[order[np.lexsort(keys)]] = np.resize([0, 6, 3, 9, 1, 7, 4, 10, 2, 8, 5, 11], len(counts))
    return parts[groups]


class Split:
    """Holds out about `enough` rows in all, and perhaps none."""

    def __init__(
        self,
        size: int,
        exclusion: Exclusion,
        enough: int,
        random: np.random.Generator,
        strata: Ints | None = None,
    ) -> None:
        rows = np.arange(size)
        self._labels, self._ordered = exclusion.labels(rows), exclusion.ordered
        if exclusion.ordered:
            self._parts = (size - 1 - rows) * 2 * PARTS // size
        else:
            self._parts = deal(self._labels, random, strata)
        shuffled = random.permutation(rows[self._parts < PARTS])
        if not exclusion.ordered:  # as few folds as will do
            shuffled = shuffled[np.argsort(self._parts[shuffled], kind="stable")]
        self.held = np.sort(shuffled[:enough])
        self._fewest = 1
        if not all(map(self._can_train, self.folds(2) + self.folds(3))):
            self._fewest = PARTS
        usable = [fold.held for fold in self.folds(PARTS) if self._can_train(fold)]
        self.held = np.sort(np.concatenate([rows[:0], *usable]))

    def folds(self, count: int) -> list[Fold]:
        """Those of a larger count each lie within one of a smaller count that divides it."""
        of_held = self._parts[self.held] * max(count, self._fewest) // PARTS
        folds: list[Fold] = []
        for number in np.unique(of_held):
            held = self.held[of_held == number]
            parts = np.unique(self._parts[held])
            training = self._parts > parts[-1] if self._ordered else ~np.isin(self._parts, parts)
            training &= ~np.isin(self._labels, self._labels[held])
            if folds and np.array_equal(folds[-1].training, np.flatnonzero(training)):
                held = np.union1d(folds.pop().held, held)
            folds.append(Fold(np.flatnonzero(training), held))
        return folds

    def _can_train(self, fold: Fold) -> bool:
        return len(np.unique(self._labels[fold.training])) > 1  # to leave one out
