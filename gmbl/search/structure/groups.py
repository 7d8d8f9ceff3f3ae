"""Noticing that a column names units, such as patients, batches or sites.

A column is tried only if it is laid out as units are, which an ordinary category or a designed
factor is not. It is accepted if the rows of a group share much of what a regression on the other
inputs leaves. Numbers must also be in an order that means nothing, or be named as units.
"""

import re
from functools import cached_property

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.copies import copy_groups
from gmbl.data.identifiers import names_units
from gmbl.search.structure.evidence import LOOKED_AT, Evidence, means_by
from gmbl.structure.panel import Layout, scattered

_NEARLY_ALL, _NEARLY_CONSTANT = 0.95, 0.85
_CODE = re.compile(r"[^\W\d_]+[-_ #.]?\d+\w*|\d+[-_]?[^\W\d_]+\d+\w*|0\d+")  # P07, 1988F1, 007

_FEWEST_GROUPS, _SOME_GROUPS, _DOZEN, _MANY_GROUPS = 4, 8, 12, 20
_SMALL_GROUP, _LARGE_GROUP = 20, 40  # rows
_MOST_TRIED = 4
# The least share of the residuals' variance, and the greatest chance of seeing it by luck: with no
# sign of units, with one, and with more.
_EVIDENCE = ((0.3, 1e-8), (0.1, 1e-4), (0.03, 5e-4))
# This will do if the column was declared, or has traits or a name and another sign.
_WEAK_EVIDENCE = (0.03, 0.015)
_LEAST_ROUGHNESS = 0.3  # of effects in the order of their numbers; 1 if that means nothing


def find_groups(evidence: Evidence) -> Layout | None:
    """Of several columns, the one with the most signs, and then the finest."""
    columns = (_Column(evidence, index, codes) for index, codes in evidence.labels.items())
    likely = sorted((each for each in columns if each.has_units), key=lambda each: each.merit)
    for column in likely[::-1][:_MOST_TRIED]:
        is_sure = (column.has_traits or column.is_named) and column.signs > 1
        needed = _WEAK_EVIDENCE if is_sure else _EVIDENCE[min(column.signs, 2)]
        if column.groups_differ(*needed, by_setting=column.signs < 2):
            return Layout((column.index,))
    return None


def declared_groups(evidence: Evidence, index: int) -> Layout | None:
    """None if they do not differ, so that the committee can do without them."""
    column = _Column(evidence, index, np.unique(evidence.x[:, index], return_inverse=True)[1])
    return Layout((index,)) if column.groups_differ(*_WEAK_EVIDENCE) else None


class _Column:
    def __init__(self, evidence: Evidence, index: int, codes: Ints) -> None:
        self._evidence, self.index, self._all_codes = evidence, index, codes
        self._column, self._sizes = evidence.memory.inputs[index], np.bincount(codes)
        self.is_named = names_units(self._column.name)

    @property
    def has_units(self) -> bool:
        sizes, count = self._sizes, len(self._sizes)
        if count < _FEWEST_GROUPS or sizes.max() > max(0.2, 2 / count) * sizes.sum():
            return False
        if count < _SOME_GROUPS:
            return self.signs >= 2
        if not self._column.levels:
            return self.signs >= 2 or (self.signs == 1 and not self._is_amount())
        if self.has_traits or (self.is_named and self.signs):
            return True
        if self.signs:  # a dozen treatments may have codes too, and are learned well as levels
            is_small = sizes.mean() <= _LARGE_GROUP
            return bool(count >= _MANY_GROUPS or (is_small and (self.signs > 1 or count > _DOZEN)))
        return bool(count >= _MANY_GROUPS and sizes.mean() <= _SMALL_GROUP)

    @property
    def merit(self) -> tuple[int, bool, int]:
        return self.signs, self._are_even, len(self._sizes)

    @cached_property
    def signs(self) -> int:
        x, codes = self._evidence.x[self._rows], self._codes
        is_panel = any(_is_panel(codes, x[:, index]) for index in self._varying)
        signs = int(self.has_traits) + int(is_panel) + int(self._is_coded())
        return signs + int(self.is_named and (signs > 0 or len(self._sizes) >= _SOME_GROUPS))

    @cached_property
    def has_traits(self) -> bool:
        """Whether another input is constant within each level, as a patient's age is."""
        x = self._evidence.x[self._rows]
        commonest = (np.unique(x[:, i], return_counts=True)[1].max() for i in self._constant)
        return any(rows < _NEARLY_CONSTANT * len(x) for rows in commonest)

    def _is_coded(self) -> bool:
        if levels := self._column.levels:
            return bool(np.mean([bool(_CODE.fullmatch(each)) for each in levels]) >= _NEARLY_ALL)
        # Of measured values, many occur just once. A few must count, perhaps with gaps.
        count, low, high = len(self._sizes), self._column.low, self._column.high
        counts = count >= _SOME_GROUPS or (low >= 0 and high <= 2 * count)
        return bool(counts and (self._sizes == 1).mean() < 0.15 and not self._is_histogram())

    def _is_histogram(self) -> bool:
        """Whether some numbers are common and some rare, and neighbors alike, as ages are."""
        if self._are_even:
            return False
        logs = np.log(self._sizes)
        return bool((np.diff(logs) ** 2).mean() < logs.var())  # half of what no order gives

    @property
    def _are_even(self) -> bool:
        return bool(self._sizes.std() < 0.7 * self._sizes.mean())

    def _is_amount(self) -> bool:
        """Whether an output clearly rises or falls with it."""
        codes, y = self._all_codes - self._all_codes.mean(), self._evidence.targets
        return bool(
            (abs(codes @ y) > 0.4 * np.linalg.norm(codes) * np.linalg.norm(y, axis=0)).any()
        )

    def groups_differ(
        self, least_share: float, most_chance: float, by_setting: bool = False
    ) -> bool:
        """By an analysis of variance of the residuals.

        If `by_setting`, rows with equal inputs count as one. What they share is no sign of groups.
        """
        from scipy.special import fdtrc

        evidence, rows, codes = self._evidence, self._rows, self._codes
        if not 0 < codes.max() < len(rows) - 1:
            return False
        # Curves in the groups' traits, or another name for the groups, would explain them away.
        inputs = evidence.memory.inputs
        traits = [i for i in self._constant if 2 * len(inputs[i].levels) <= len(self._sizes)]
        residuals = evidence.residuals(rows, self._varying, splines=True)
        residuals = evidence.residuals(rows, traits, splines=False, targets=residuals)
        settings = copy_groups(list(evidence.x[rows][:, [self.index, *self._varying]].T))
        if by_setting and settings.max() > 2 * codes.max():
            residuals = means_by(settings, residuals)
            codes = codes[np.unique(settings, return_index=True)[1]]
        sizes = np.bincount(codes)
        means, freedom = means_by(codes, residuals), (len(sizes) - 1, len(codes) - len(sizes))
        between = sizes @ (means**2).sum(axis=1) / freedom[0]
        within = ((residuals - means[codes]) ** 2).sum() / freedom[1] + 1e-12
        share = (between - within) / (between + (sizes.mean() - 1) * within)
        if share < least_share or fdtrc(*freedom, between / within) > most_chance:
            return False
        if self._column.levels or (self.is_named and self.signs > 1):  # units may have been ranked
            return True
        noise = within * (1 / sizes).mean()
        roughness = (np.diff(means, 2, axis=0) ** 2).sum(axis=1).mean() / 6 - noise
        return bool(roughness >= _LEAST_ROUGHNESS * (means.var(axis=0).sum() - noise))

    @cached_property
    def _rows(self) -> Ints:
        """Of some whole groups."""
        rows = np.argsort(scattered(self._all_codes), kind="stable")
        return rows[: max(LOOKED_AT, _SOME_GROUPS * self._sizes.max())]

    @cached_property
    def _codes(self) -> Ints:
        return np.unique(self._all_codes[self._rows], return_inverse=True)[1]

    @cached_property
    def _varying(self) -> list[int]:
        """The inputs that vary within a group."""
        x = self._evidence.x[self._rows]
        first = x[np.unique(self._codes, return_index=True)[1][self._codes]]
        differs = np.fmax.reduce(abs(x - first)) > 0
        return [index for index in self._evidence.inputs if differs[index]]

    @property
    def _constant(self) -> list[int]:
        return sorted({*self._evidence.inputs} - {self.index, *self._varying})


def _is_panel(codes: Ints, values: Floats) -> bool:
    """Whether the groups are each measured once at most of the same values."""
    steps = np.unique(values, return_inverse=True)[1]
    count = steps.max() + 1
    if len(codes) < 0.5 * count * (codes.max() + 1):
        return False
    return bool(len(np.unique(codes * count + steps)) >= _NEARLY_ALL * len(codes))
