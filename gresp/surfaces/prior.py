"""The prior of kriging: its kernel, what is believed of the parameters, and where to look for them.

The kernel's parts are very smooth, rougher, and a global quadratic. The runs decide their weights,
so one model ranges from the classical second-order fit to a purely local one. For categories the
first part is a product over the factors, so two settings go together the more levels they share,
and a level's effect is learned from every run that has it.

Each block has a constant, and also a rough part of its own if the runs clearly call for that. Each
earlier study adds a multiple of its guide: see `earlier.py`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gresp.space import Factor
from gresp.surfaces.embedding import Embedding, categorical_share, listed_share
from gresp.surfaces.kernels import (
    Follows,
    Gaussian,
    Independent,
    KernelTerm,
    Lengths,
    Matern,
    Offsets,
    OwnErrors,
    SameBlock,
    SameGroup,
    SecondOrder,
    Variance,
)
from gresp.surfaces.likelihood import Estimated, Likelihood, Start

OFFSET_VARIANCE = 4.0
BY_BLOCK = "by block"


class _Belief(NamedTuple):
    """Normal priors on the logarithms, for a response of variance 1."""

    smooth: tuple[float, float]  # the centre and the deviation
    rough: tuple[float, float]
    quadratic: tuple[float, float]
    noise: tuple[float, float]
    length: float  # The centre for a number, when there are two factors.
    own: float  # The deviation of one length,
    shared: float  # and of all together.


# By the kind of factor; a study gets their mean. Runs from a list are too far apart to show a
# response as smooth. Its best row is often at an edge, which only a trend leads to, so the
# quadratic is held high. With many levels, few runs cannot tell how large effects are, and most of
# those have yet to be seen, so all the variances are held high.
_RANGES = _Belief((-0.7, 2.5), (-1.5, 2.5), (-2.0, 3.0), (-4.0, 3.0), np.log(0.3), 0.7, 0.7)
_LISTS = _Belief((-2.0, 1.5), (-0.3, 1.5), (-0.3, 1.0), (-4.0, 2.0), np.log(0.45), 0.7, 0.5)
_CATEGORIES = _Belief((0.5, 0.7), (0.3, 0.7), (-1.0, 0.7), (-3.0, 2.5), np.log(1.0), 0.6, 0.5)
_LEVEL_LENGTH = np.log(0.82)
_GROUP, _OF_A_BLOCK = (-2.0, 2.0), (-0.5, 1.5)
# Of a guide that is alike: the slope to expect, the variance about that, and how far it lowers the
# log variances of the other parts.
_SLOPE, _OF_SLOPE, _EXPLAINED = 0.9, (-2.5, 1.5), 1.0

_ABSENT = -20.0  # the log variance of a part that has no say
# Where searches start, besides the centre of the prior.
_NOISY = {"smooth": -2, "rough": -2, "quadratic": -2, "noise": -0.5}
_EXACT = {"smooth": 1, "rough": -1, "quadratic": 1, "noise": -6}
_DETAILED = {"smooth": 0, "rough": -2, "quadratic": -3, "noise": -4}
_PLAIN = {"smooth": _ABSENT, "rough": _ABSENT, "quadratic": 0, "noise": -3}
_NO_EFFECT = {"smooth": _ABSENT, "rough": _ABSENT, "quadratic": _ABSENT, "noise": 0}
_MUCH_NOISE = -3.0
_SPARE_RUNS = 3
_PLAIN_MUST_GAIN, _BLOCKS_MUST_GAIN = 1.0, 2.5


class Hypotheses(NamedTuple):
    """The most probable parameters, and the evidence for two simpler accounts of the runs."""

    best: Estimated
    only_shifts: float  # between the blocks
    no_effect: float  # of the factors at all


class Prior:
    """For a response of variance 1. `signal` is the kernel of its mean, `kernel` of its runs.

    `errors` are the terms that tell a run from the mean, by the name of their variance. The own
    errors of `counted` results are known, and their noise is what they scatter beyond that. The
    kernel is of what is left once each guide has been taken off with its share of the `slopes`.
    """

    def __init__(self, embedding: Embedding, counted: bool = False) -> None:
        self._used = used = [embedding.factors[column] for column in embedding.used]
        belief = _belief(used)
        likenesses = np.abs([guide.likeness for guide in embedding.guides])
        self.slopes = np.full(len(likenesses), _SLOPE / max(likenesses.sum(), 1))
        explained = _EXPLAINED * likenesses.max(initial=0)

        def part(name: str, of_log: tuple[float, float]) -> Variance:
            return Variance(name, of_log[0] - explained, of_log[1], _ABSENT, 8)

        self._lengths = lengths = _lengths(embedding, belief)
        self.signal = (
            part("smooth", belief.smooth) * Gaussian(lengths)
            + part("rough", belief.rough) * Matern(lengths)
            + part("quadratic", belief.quadratic) * SecondOrder(len(used))
            + Offsets(OFFSET_VARIANCE)
        )
        self._has_blocks = embedding.block_count > 0
        if self._has_blocks:
            same = SameBlock(slice(1, 1 + embedding.block_count))
            self.signal += Variance(BY_BLOCK, *_OF_A_BLOCK, _ABSENT, 8) * same * Matern(lengths)
        for guide in range(len(likenesses)):
            self.signal += Variance(f"guide {guide}", *_OF_SLOPE, _ABSENT, 8) * Follows(guide)
        self.errors: dict[str, KernelTerm] = {}
        for grouping in embedding.shared:
            name = f"group {grouping}"
            self.errors[name] = Variance(name, *_GROUP, -17, 3) * SameGroup(grouping)
        own = Independent() if counted else OwnErrors()
        self.errors["noise"] = Variance("noise", *belief.noise, -17, 3) * own
        self.kernel = sum(
            self.errors.values(), self.signal + OwnErrors() if counted else self.signal
        )

    def estimate(self, likelihood: Likelihood) -> Hypotheses:
        """A plain quadratic is common enough in a small region to be a hypothesis of its own,
        which the priors on the other two parts would all but rule out.
        """
        runs, usual = likelihood.runs, self._lengths.centre
        absent = {BY_BLOCK: _ABSENT} if self._has_blocks else {}

        def climb(starts: Sequence[Start], held: Sequence[str] = ()) -> Estimated:
            return likelihood.climb([{**start, **absent} for start in starts], [*held, *absent])

        found = [climb([{}, _NOISY, {"lengths": usual + 0.7, **_EXACT}])]
        if found[0].values["noise"] > _MUCH_NOISE:  # It may be fine detail instead.
            found.append(climb([{"lengths": usual - 1.2, **_DETAILED}]))
        slopes = sum(max(len(factor.levels) - 1, 1) for factor in self._used)
        if len(runs.features) >= slopes * (slopes + 3) // 2 + runs.offsets.shape[1] + _SPARE_RUNS:
            values, evidence = climb([_PLAIN], held=["lengths", "smooth", "rough"])
            found.append(Estimated(values, evidence - _PLAIN_MUST_GAIN))
        best = shifted = max(found, key=lambda estimated: estimated.evidence)
        if self._has_blocks:
            values, evidence = likelihood.climb([{}, {**found[0].values, BY_BLOCK: -2}])
            if evidence - _BLOCKS_MUST_GAIN > shifted.evidence:
                best = Estimated(values, evidence - _BLOCKS_MUST_GAIN)
        no_effect = climb([_NO_EFFECT], held=["lengths", "smooth", "rough", "quadratic"])
        return Hypotheses(best, shifted.evidence, no_effect.evidence)


def _belief(factors: Sequence[Factor]) -> _Belief:
    levels, lists = categorical_share(factors), listed_share(factors)
    shares = np.array([1 - lists - levels, lists, levels])
    return _Belief(*(shares @ each for each in zip(_RANGES, _LISTS, _CATEGORIES, strict=True)))


def _lengths(embedding: Embedding, belief: _Belief) -> Lengths:
    of_levels = [embedding.factors[column].categorical for column in embedding.columns]
    centre = np.where(of_levels, _LEVEL_LENGTH, belief.length)
    centre += np.log(max(len(embedding.used) / 2, 1)) / 2
    covariance = belief.own**2 * np.eye(len(centre)) + belief.shared**2
    return Lengths("lengths", centre, covariance, -4.5, 4.0, embedding.groups)
