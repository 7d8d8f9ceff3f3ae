"""A mixed model's variances, by restricted maximum likelihood. All groups share them.

With P the precision of the outputs, beta integrated out, and C a term's correlations, each round
sets (Fellner, 1986; Schall, 1991)

    variance <- variance x (y'P C P y) / trace(P C)

A term that few degrees of freedom speak for is held back, so that a random walk gets no trend by
chance. Windows of like size are stacked, and those with the same times share one factorisation.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.committee.parts import rounded
from gmbl.engine.runtime.workers import checkpoint
from gmbl.structure.mixed import (
    ABSENT,
    FREE,
    FittedMixed,
    MixedModel,
    Window,
    inverse_factor,
    solved,
)
from gmbl.structure.terms import TIME, Term

_ROUNDS, _SETTLED = 20, 0.1
_DAMPING = 0.05  # degrees of freedom that speak for a variance as it is
_SKEPTICISM, _MOST_STEP = 1.5, 100.0
_LEAST_NOISE = 1e-9  # of all variance, so that K can be factored
_NEGLIGIBLE = 0.02  # degrees of freedom
_MOST_WORK, _WORTH_A_STACK = 6e7, 1e5  # of a round, in cubed rows


class _Stack(NamedTuple):
    """Windows padded to one size. The first two arrays may hold one window that stands for all."""

    correlations: Floats  # (terms + 1, windows, rows, rows), the noise's last
    absent: Floats
    targets: Floats  # (windows, rows, columns)
    design: Floats


def estimated(fitted: FittedMixed) -> MixedModel:
    """The fit's model with the likeliest variances, less any term that the rows do not need."""
    model, panel = fitted.model, fitted.panel
    stacks = _stacks(list(map(fitted.window, panel.tiles())), model.terms)
    families = fitted.design(panel.x[:1])[1]
    variances = np.array([*(term.variance for term in model.terms), model.noise, *model.priors])
    own = len(model.terms) + 1
    for _ in range(_ROUNDS):
        checkpoint()
        priors = np.append(FREE, variances[own:][families])[: stacks[0].design.shape[2]]
        evidence = _evidence(stacks, variances[:own], priors)
        seen, expected = (
            np.append(each[:own], np.bincount(families, each[own + 1 :], len(model.priors)))
            for each in evidence
        )
        seen, expected = seen.clip(0), expected.clip(0)  # rounding may take them below
        believed = seen / (1 + _SKEPTICISM / (expected + 1))
        variances *= np.minimum((believed + _DAMPING) / (expected + _DAMPING), _MOST_STEP)
        variances[own - 1] = max(variances[own - 1], _LEAST_NOISE * variances[:own].sum(), 1e-12)
        if ((believed - expected) ** 2 / (expected + 1)).sum() < _SETTLED**2:
            break
    variances[own:][expected[own:] <= _NEGLIGIBLE] = _LEAST_NOISE * variances[own - 1]
    values = rounded(variances)
    terms = zip(model.terms, values, expected, strict=False)
    kept = tuple(replace(term, variance=value) for term, value, used in terms if used > _NEGLIGIBLE)
    return replace(model, terms=kept, noise=values[own - 1], priors=values[own:])


def _evidence(stacks: list[_Stack], variances: Floats, priors: Floats) -> tuple[Floats, Floats]:
    """variance x y'PCPy and variance x trace(PC), for each term and then for each coefficient."""
    moments, solutions = np.diag(1 / priors), []
    sides = np.zeros((len(priors), stacks[0].targets.shape[2]))
    for correlations, absent, targets, design in stacks:
        factor = inverse_factor(np.tensordot(variances, correlations, 1) + absent)
        precision = factor.mT @ factor
        leverage = precision @ design
        solutions.append((precision, leverage))
        moments = moments + _flat(design).T @ _flat(leverage)
        sides = sides + _flat(leverage).T @ _flat(targets)
    inverse, coefficients = solved(moments, sides)
    seen, expected = np.zeros((2, len(variances)))
    for stack, (precision, leverage) in zip(stacks, solutions, strict=True):
        pulls = precision @ stack.targets - leverage @ coefficients
        spent = (_flat(leverage) @ inverse).reshape(leverage.shape)
        copies, width = len(pulls) // len(precision), pulls.shape[2]
        if copies > 1:  # side by side, so that one product sums over the windows
            pulls, spent, leverage = (
                np.hstack(list(each))[None] for each in (pulls, spent, leverage)
            )
        correlations = stack.correlations.reshape(len(variances), -1)
        seen += correlations @ (pulls @ pulls.mT).ravel() / width
        expected += correlations @ (copies * precision - spent @ leverage.mT).ravel()
    return (
        np.append(variances * seen, (coefficients**2).mean(axis=1) / priors),
        np.append(variances * expected, 1 - inverse.diagonal() / priors),
    )


def _flat(stacked: Floats) -> Floats:
    return stacked.reshape(stacked.shape[0] * stacked.shape[1], -1)


def _stacks(windows: list[Window], terms: tuple[Term, ...]) -> list[_Stack]:
    """Of as many of the windows as the work allows."""
    patterns, stacks = defaultdict[bytes, list[Window]](list), []
    for window in windows:
        window.x[:, TIME] -= window.x[0, TIME]
        shape = (
            window.x[:, [index for term in terms for index in term.inputs]].round(9),
            window.noise,
            window.absent,
        )
        patterns[np.column_stack(shape).tobytes()].append(window)
    by_size, work = defaultdict[int, list[Window]](list), 0.0
    for alike in sorted(patterns.values(), key=lambda alike: -len(alike) * len(alike[0].x)):
        size = len(alike[0].x)
        if work and work + size**3 > _MOST_WORK:
            continue
        work += size**3
        if len(alike) > 1 and len(alike) * size**3 > _WORTH_A_STACK:
            stacks.append(_stack(alike, terms, 1))
        else:
            by_size[int(2.5 * np.log(size + 3))] += alike
    return stacks + [_stack(alike, terms, len(alike)) for alike in by_size.values()]


def _stack(windows: list[Window], terms: tuple[Term, ...], different: int) -> _Stack:
    x, targets, design, noise, absent = map(_padded, list(zip(*windows, strict=True))[:5])
    x, noise, absent = x[:different], noise[:different], absent[:different]
    x = np.where(noise[:, :, None] == 0, x[:, :1], x)
    absent[noise == 0] = ABSENT
    diagonal = np.eye(x.shape[1])
    correlations = [t.between(x[:, :, None], x[:, None]) for t in terms]
    correlations.append(noise[:, None] * diagonal)
    return _Stack(np.array(correlations), absent[:, None] * diagonal, targets, design)


def _padded(arrays: Sequence[Floats]) -> Floats:
    stacked = np.zeros((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]))
    for place, array in zip(stacked, arrays, strict=True):
        place[: len(array)] = array
    return stacked
