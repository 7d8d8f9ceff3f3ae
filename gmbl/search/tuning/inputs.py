"""Which inputs to keep: tune a quick member on all, drop those it can do without, and repeat."""

import math

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.model.committee import Member
from gmbl.search.tuning.descent import Objective, Pace, descend, slopes_at
from gmbl.search.tuning.design import Design, Fit
from gmbl.search.tuning.member import standardised
from gmbl.search.tuning.parameters import Parameters
from gmbl.search.tuning.sample import Sample

_MOST_SCREENED = 128  # of more inputs, those that tell most by themselves are screened
_FEW = 24  # up to so many inputs, each is tried without
_HANDFUL = 3  # so few inputs need no screen if each is clearly related to the output
_ROUNDS = 4
_BINS = 8
_ROWS_AN_INPUT = 30
_CLEAR_ASSOCIATION = 8.0  # noise exceeds this about once in 5,000 times


def choose_inputs(sample: Sample, most: int, pace: Pace, seed: int) -> list[int]:
    """At most `most` inputs, the most important first."""
    random = np.random.default_rng(seed)
    targets, importances = standardised(sample, Member(()))
    kept = sample.varying if most and targets.any() else []
    if len(kept) <= min(most, _HANDFUL):
        _, related = _by_association(sample, kept, targets)
        if len(related) == len(kept):
            return related
    if len(kept) > _MOST_SCREENED:
        kept = _by_association(sample, kept, targets)[0][:_MOST_SCREENED]
    price = math.log(max(len(kept), 1))  # of an input, in log likelihood times 2
    for left in reversed(range(_ROUNDS)):
        if len(kept) <= 1:
            break
        screen = _Screen(Objective(sample, targets, importances), kept, pace, random)
        ranked = screen.ranking()
        # A tight limit is approached in steps, as inputs that stand in for each other change rank.
        limit = max(most, len(kept) // 2) if left else most
        before, kept = len(kept), screen.shortest(ranked[:limit], price)
        if len(kept) <= most and (len(kept) > 0.75 * before or len(kept) <= 3):
            break
    return _with_doubtful(sample, kept, targets)[:most] if kept else []


def _with_doubtful(sample: Sample, kept: list[int], targets: Floats) -> list[int]:
    """Dropping a needed input costs more than keeping a needless one, so the screen's word is final
    only where it had many rows and found most inputs useless."""
    count, few_rows = len(sample.varying), len(sample) < _ROWS_AN_INPUT * len(sample.varying)
    if 2 * len(kept) <= count and not few_rows:
        return kept
    spare, related = _by_association(sample, [i for i in sample.varying if i not in kept], targets)
    nearly_all = few_rows and len(kept) + len(related) > 0.75 * count
    return (kept + (spare if nearly_all else related))[:_MOST_SCREENED]


def _by_association(
    sample: Sample, inputs: list[int], targets: Floats
) -> tuple[list[int], list[int]]:
    """The inputs, the strongest first, and those of them that are clearly related to the output."""
    strength = {index: _association(sample, index, targets) for index in inputs}
    ranked = sorted(inputs, key=lambda index: -strength[index])
    return ranked, [index for index in ranked if strength[index] > _CLEAR_ASSOCIATION]


def _association(sample: Sample, index: int, targets: Floats) -> float:
    """How much the outputs differ between an input's levels or bins, beyond chance."""
    values = sample.x[:, index]
    edges = np.sort(values)[:: math.ceil(len(values) / _BINS)]
    bins = values.astype(np.int64) if sample.is_category(index) else np.digitize(values, edges)
    counts = np.bincount(bins)
    between = sum((np.bincount(bins, y) ** 2 / np.maximum(counts, 1)).sum() for y in targets.T)
    freedom = max(int(np.count_nonzero(counts)) - 1, 1)
    columns = max(targets.shape[1] - 1, 1)  # that vary freely, if they are classes
    return float((between / targets.var(axis=0).sum() - freedom) * (columns / freedom) ** 0.5)


class _Screen:
    """Scores subsets of some inputs. A member is tuned on each half of the rows and scored on the
    other, since on its own rows it finds a use even for noise."""

    def __init__(
        self, objective: Objective, inputs: list[int], pace: Pace, random: np.random.Generator
    ) -> None:
        sample = objective.sample
        axes = sample.axes(inputs)
        fit: Fit = "squares" if len(axes) <= _FEW else "linear" if len(axes) <= 128 else "average"
        design = Design(fit, 128 if len(axes) <= 12 else 192)
        self._objective, self._inputs = objective, inputs
        self._input_of_axis: Ints = np.array([axis.input for axis in axes])
        self._sensitivity = np.zeros(len(axes))
        self._members = []
        halves = np.array_split(random.permutation(len(sample)), 2)
        for steering, scored in (halves, halves[::-1]):
            parameters = Parameters(design, axes, sample.x)
            half_pace = Pace(pace.steps, max(pace.batch // 2, 24))
            self._sensitivity += descend(objective, parameters, half_pace, random, steering)
            self._members.append((parameters, parameters.points(), scored[: 8 * half_pace.batch]))
        self._whole = self._errors(inputs)
        self._bend = float(np.sqrt(np.mean(self._whole**2))) + 1e-15

    def ranking(self) -> list[int]:
        if len(self._inputs) > _FEW:
            worth = np.bincount(self._input_of_axis, self._sensitivity)
            return sorted(self._inputs, key=lambda index: -worth[index])
        return sorted(
            self._inputs,
            key=lambda index: -self._losses([i for i in self._inputs if i != index]).mean(),
        )

    def shortest(self, ranked: list[int], price: float) -> list[int]:
        """The leading part of `ranked` whose loss, plus a price for each input, is least."""
        sizes = np.unique(np.geomspace(1, len(ranked), 2 * _FEW).round().astype(int))
        size = len(self._whole)
        best, least = len(ranked), np.inf
        for count in sizes[::-1].tolist():
            cost = size * math.log(self._losses(ranked[:count]).mean()) + price * count
            if cost <= least:
                best, least = count, cost
            elif cost > least + max(0.2 * size, 10 * price):
                break
        return ranked[:best]

    def _errors(self, inputs: list[int]) -> Floats:
        kept = np.append(np.isin(self._input_of_axis, inputs), True)[:, None]
        return np.vstack(
            [
                slopes_at(self._objective, parameters, points * kept, rows, 1.0).errors
                for parameters, points, rows in self._members
            ]
        )

    def _losses(self, inputs: list[int]) -> Floats:
        errors = self._whole if len(inputs) == len(self._inputs) else self._errors(inputs)
        return (np.hypot(1, errors / self._bend) - 1).mean(axis=1) + 1e-15
