"""Which rows steer a search, and which are held out to judge it."""

from typing import NamedTuple

import numpy as np

from gmbl.arrays import Ints
from gmbl.data.copies import copy_groups, joined_groups
from gmbl.data.dataset import Dataset
from gmbl.errors import GmblError

PARTS = 5
_FEWEST_DIFFERENT = 10
_MOST_OUTCOMES = 20


class Validation(NamedTuple):
    """How rows are left out. Groups are None where each row stands alone."""

    groups: Ints | None  # the user's, for the search's own score
    kept_together: Ints | None  # in the holdout: the user's groups, or else copies of a row
    for_tuning: Ints | None
    ordered: bool

    def take(self, rows: Ints) -> "Validation":
        parts = (self.groups, self.kept_together, self.for_tuning)
        groups, together, tuning = (None if each is None else each[rows] for each in parts)
        return Validation(groups, together, tuning, self.ordered)


class Fold(NamedTuple):
    steering: Ints
    held: Ints


def validation_for(dataset: Dataset, ordered: bool, notices: list[str]) -> Validation:
    if ordered:
        _refuse_newest_first(dataset)
    groups, copies = dataset.groups, dataset.copies()
    if copies.max() + 1 == len(dataset):
        return Validation(groups, groups, groups, ordered)
    if _copies_are_chance(dataset, copies):
        notices.append(
            "the data take so few values that equal rows are expected; "
            "they count as separate observations, also in the holdout"
        )
        return Validation(groups, groups, groups, ordered)
    if groups is not None:
        joined = joined_groups(groups, copies)
        return Validation(
            groups, joined if joined.max() > joined.min() else groups, groups, ordered
        )
    # A query may be new, or another copy. Tuning meets both: every other set of copies is split.
    split = np.where(copies % 2, len(copies) + np.arange(len(copies)), copies)
    return Validation(None, copies, split, ordered)


def _refuse_newest_first(dataset: Dataset) -> None:
    steps = {
        part.name: np.diff(values)
        for part, values in zip(dataset.schema.inputs, dataset.x.T, strict=True)
        if part.kind == "date" and values.min() < values.max()
    }
    falling = [name for name, step in steps.items() if (step <= 0).all()]
    if falling and not any((step >= 0).all() for step in steps.values()):
        raise GmblError(
            f"time order means oldest first, but {falling[0]} falls from row to row; "
            "reverse the rows"
        )


def _copies_are_chance(dataset: Dataset, copies: Ints) -> bool:
    """Leaving out a row's copies would then leave out all cases of its outcome at its inputs."""
    if copies.max() + 1 < _FEWEST_DIFFERENT:
        return bool(len(copies) >= 4 * (copies.max() + 1))
    if copy_groups(list(dataset.y[:100_000].T)).max() >= _MOST_OUTCOMES or not dataset.x.shape[1]:
        return False
    cells = copy_groups(list(dataset.x.T))
    outcomes = np.bincount(cells[np.unique(copies, return_index=True)[1]])
    repeated = np.bincount(copies)[copies] > 1
    return bool((outcomes[cells[repeated]] > 1).mean() > 0.25)


def parts_of(size: int, together: Ints | None, random: np.random.Generator) -> Ints:
    """A part from 0 to PARTS - 1 for each row: at random, evenly, and the same within a group."""
    groups = np.arange(size) if together is None else np.unique(together, return_inverse=True)[1]
    counts = np.bincount(groups)
    order = random.permutation(len(counts))
    order = order[np.argsort(-counts[order], kind="stable")]
    parts = np.empty(len(counts), np.int64)
    parts[order] = np.arange(len(counts)) % PARTS
    return parts[groups]


def make_folds(
    size: int, validation: Validation, enough: int, random: np.random.Generator
) -> list[Fold]:
    """Folds that hold out different rows, until about `enough` are held. Perhaps there are none.

    Rows in time order are held out in blocks from the end, and only earlier rows steer.
    """
    rows, together = np.arange(size), validation.kept_together
    if validation.ordered:
        parts = (size - 1 - rows) * 2 * PARTS // size
    else:
        parts = parts_of(size, together, random)
    folds: list[Fold] = []
    for part in range(PARTS):
        if sum(len(fold.held) for fold in folds) >= enough:
            break
        held, steering = rows[parts == part], parts > part if validation.ordered else parts != part
        if together is not None:
            steering &= ~np.isin(together, together[held])
        sides = rows[steering] if together is None else together[steering]
        if len(held) and len(sides) and sides.min() < sides.max():
            folds.append(Fold(rows[steering], np.sort(random.permutation(held)[:enough])))
    return folds
