"""A second-order polynomial, fitted to the runs that have a response.

    y = b0 + a shift for each level + sum b_i z_i + sum b_ij z_i z_j + sum b_ii z_i²

The z are coded units: a numeric factor's LO:HI becomes -1:1, on its log scale if it has one. Each
equality among the factors, such as a mixture's, eliminates one of them from the terms.

Source: Box and Draper, Response Surfaces, Mixtures, and Ridge Analyses.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gmbl.errors import GmblError
from gresp.analysis.regression import Regression
from gresp.space import Factor, Space

MOST_TERMS = 2000
# A term that the others explain this closely differs from them only by rounded settings.
_ALIASED = 1e-4
_ENTANGLED = 0.05
# A run this near an equality, in coded units, misses it only by rounding.
_ROUNDING = 0.1


@dataclass(frozen=True)
class Axis:
    """A numeric factor. coded = (value or its logarithm - centre) / half."""

    factor: Factor
    column: int  # in the space
    centre: float
    half: float
    log: bool

    def encode(self, values: Floats) -> Floats:
        return ((np.log(values) if self.log else values) - self.centre) / self.half

    def decode(self, coded: Floats) -> Floats:
        values = self.centre + self.half * coded
        with np.errstate(over="ignore"):
            return np.exp(values) if self.log else values


@dataclass(frozen=True)
class Coding:
    """The numeric factors, and the study's equalities as `normals @ coded = offsets`."""

    axes: list[Axis]
    normals: Floats
    offsets: Floats

    @classmethod
    def of(cls, space: Space, settings: Floats) -> "Coding":
        equalities = [rule for rule in space.constraints if rule.relation == "="]
        mixed = {name for rule in equalities for name in rule.weights}
        axes = [
            # An equality is a plane only on linear scales.
            _axis(factor, column, settings[:, column], factor.log and factor.name not in mixed)
            for column, factor in enumerate(space.factors)
            if not factor.categorical
        ]
        weights = np.reshape(
            [[rule.weights.get(axis.factor.name, 0.0) for axis in axes] for rule in equalities],
            (len(equalities), len(axes)),
        )
        normals = weights * [axis.half for axis in axes]
        offsets = [rule.limit for rule in equalities] - weights @ [axis.centre for axis in axes]
        lengths = np.linalg.norm(normals, axis=1)
        return cls(axes, normals / lengths[:, None], offsets / lengths)

    @property
    def names(self) -> list[str]:
        return [axis.factor.name for axis in self.axes]

    def encode(self, settings: Floats) -> Floats:
        coded = [axis.encode(settings[:, axis.column]) for axis in self.axes]
        return np.reshape(coded, (len(self.axes), len(settings))).T

    def decode(self, coded: Floats, others: Floats) -> Floats:
        """One setting. Categories and held factors are taken from the setting `others`."""
        setting = others.copy()
        for axis, value in zip(self.axes, coded, strict=True):
            if axis.factor.free:
                setting[axis.column] = axis.decode(value)
        return setting


def _axis(factor: Factor, column: int, values: Floats, log: bool) -> Axis:
    low, high = (factor.low, factor.high) if factor.free else (values.min(), values.max())
    if log:
        low, high = math.log(low), math.log(high)
    return Axis(factor, column, (low + high) / 2, (high - low) / 2 or 1.0, log)


@dataclass(frozen=True)
class Term:
    """A product of coded factors (none for the intercept), or the indicator of a level."""

    name: str
    group: str
    axes: tuple[int, ...] = ()
    level: tuple[int, float] | None = None  # a column of the settings, and the level's index


def model_matrix(terms: Sequence[Term], coded: Floats, settings: Floats) -> Floats:
    columns = [
        settings[:, term.level[0]] == term.level[1]
        if term.level
        else coded[:, list(term.axes)].prod(axis=1)
        for term in terms
    ]
    return np.column_stack(columns).astype(float)


def choose_terms(
    space: Space, names: Sequence[str], axes: Sequence[int], coded: Floats, settings: Floats
) -> tuple[list[Term], list[str]]:
    """The richest model in `axes` that can be fitted, and notices of what it lacks.

    Interactions and squares are each taken or left as a whole. Taking some would credit one
    factor with a curvature that may be another's.
    """
    first = [Term("(intercept)", "intercept"), *_level_terms(space, settings)]
    first += [Term(names[i], "linear", (i,)) for i in axes]
    curved = [i for i in axes if len(np.unique(coded[:, i].round(9))) > 2]
    squares = [Term(f"{names[i]}^2", "squares", (i, i)) for i in curved]
    pairs = [
        Term(f"{names[i]}*{names[j]}", "interactions", (i, j))
        for i, j in itertools.combinations(axes, 2)
    ]

    def fits(terms: list[Term]) -> bool:
        if len(terms) > min(len(coded), MOST_TERMS):
            return False
        return _first_aliased(model_matrix(terms, coded, settings), _ALIASED) is None

    if len(first) > len(coded):
        raise GmblError(
            f"Even a linear fit needs {len(first)} runs with a value, and there are {len(coded)}. "
            "Add runs: gresp suggest proposes them."
        )
    linear = model_matrix(first, coded, settings)
    if (aliased := _first_aliased(linear, _ALIASED)) is not None:
        raise GmblError(
            f"In these runs {first[aliased].name} only varies together with other factors, so its "
            "effect cannot be told from theirs. If the factors are parts of a mixture, say so, as "
            'in --subject-to "a + b + c = 1". Otherwise add runs, or --ignore a column.'
        )
    terms = next(
        t for t in (first + pairs + squares, first + squares, first + pairs, first) if fits(t)
    )
    absent = {"interactions": pairs, "squares": squares}
    lacking = [group for group, members in absent.items() if members and members[0] not in terms]
    notices = []
    if (entangled := _first_aliased(linear, _ENTANGLED)) is not None:
        notices.append(
            f"{first[entangled].name} varies almost only together with other factors, so their "
            "effects are uncertain. If they are parts of a mixture, say so with --subject-to."
        )
    if lacking:
        full = len(first) + len(pairs) + len(axes)
        notices.append(
            f"The fit has no {' and no '.join(lacking)}: these {len(coded)} runs cannot tell them "
            f"apart. A full second-order fit takes {full} or more different settings, with each "
            "factor varied over three values, as in a ccd or fill design."
        )
    if straight := [names[i] for i in axes if i not in curved]:
        notices.append(
            f"No curvature is fitted for {', '.join(straight)}: the runs have only two settings."
        )
    return terms, notices


def _level_terms(space: Space, settings: Floats) -> list[Term]:
    """Each level's shift from the first. Blocks come first, as they do in the variance table."""
    return [
        Term(f"{factor.name}={factor.levels[int(level)]}", factor.name, level=(column, level))
        for column, factor in sorted(enumerate(space.factors), key=lambda pair: not pair[1].block)
        if factor.categorical
        for level in np.unique(settings[:, column])[1:]
    ]


def _first_aliased(matrix: Floats, share: float) -> int | None:
    """The first column that the ones before it determine, but for this share of its spread."""
    spread = np.linalg.norm(matrix - matrix.mean(axis=0), axis=0)
    new_part = np.abs(np.diag(np.linalg.qr(matrix, mode="r")))
    aliased = new_part <= share * spread + 1e-12 * np.linalg.norm(matrix, axis=0)
    return int(aliased.argmax()) if aliased.any() else None


@dataclass(frozen=True)
class Fit:
    """`rows` are the runs used, and `coded` their numeric settings. `eliminated` lists the axes
    that equalities determine, which are in no term.
    """

    coding: Coding
    rows: Ints
    settings: Floats
    coded: Floats
    eliminated: list[int]
    terms: list[Term]
    regression: Regression
    notices: list[str]

    def gradient_and_curvature(self) -> tuple[Floats, Floats]:
        """The b and the symmetric B of b @ z + z @ B @ z."""
        size = len(self.coding.axes)
        gradient, curvature = np.zeros(size), np.zeros((size, size))
        for term, coefficient in zip(self.terms, self.regression.coefficients, strict=True):
            if len(term.axes) == 1:
                gradient[term.axes] = coefficient
            elif term.axes:
                curvature[term.axes] = coefficient
        return gradient, (curvature + curvature.T) / 2

    def row(self, coded: Floats, setting: Floats) -> Floats:
        """The terms' values at one point."""
        return model_matrix(self.terms, coded[None], setting[None])[0]

    def replicates(self) -> Ints:
        """Runs with the same settings, in the same block, share a number."""
        return np.unique(self.settings, axis=0, return_inverse=True)[1].ravel()


def fit_polynomial(space: Space, settings: Floats, y: Floats, response: str) -> Fit:
    rows = np.flatnonzero(~np.isnan(y))
    if not len(rows):
        raise GmblError(f"No run has a value of {response} yet. Enter the results first.")
    coding = Coding.of(space, settings[rows])
    coded = coding.encode(settings[rows])
    notices = []

    # An equality that the runs do not keep to restricts the search, but not the fit.
    near = np.abs(coded @ coding.normals.T - coding.offsets) <= _ROUNDING
    kept = near.mean(axis=0) >= 0.75
    normals, offsets = coding.normals[kept], coding.offsets[kept]
    used = near[:, kept].all(axis=1)
    if not used.all():
        notices.append(
            f"Left out {(~used).sum()} of the runs, which miss an equality by more than rounding."
        )
    rows, coded = rows[used], coded[used]
    varied = np.ptp(coded, axis=0) > 0
    coded = coded - (coded @ normals.T - offsets) @ np.linalg.pinv(normals * varied).T
    eliminated = _eliminated(normals, varied)
    axes = [i for i in range(len(coding.axes)) if varied[i] and i not in eliminated]
    if idle := [
        a.factor.name for i, a in enumerate(coding.axes) if a.factor.free and not varied[i]
    ]:
        notices.append(f"The runs never vary {', '.join(idle)}, so the fit knows no effect of it.")

    try:
        terms, lacking = choose_terms(space, coding.names, axes, coded, settings[rows])
    except GmblError as error:
        raise GmblError(f"Cannot analyze {response}. {error}") from None
    if np.ptp(y[rows]) == 0:
        raise GmblError(f"{response} is {y[rows[0]]:g} in every run, so there is nothing to fit.")
    regression = Regression(model_matrix(terms, coded, settings[rows]), y[rows])
    if not regression.df:
        lacking.append(
            "There are as many terms as runs, so the fit is exact whatever the noise. "
            "Add runs before trusting it."
        )
    return Fit(
        coding, rows, settings[rows], coded, eliminated, terms, regression, notices + lacking
    )


def _eliminated(normals: Floats, varied: Bools) -> list[int]:
    """The last factors that the equalities determine from the others."""
    chosen: list[int] = []
    for axis in np.flatnonzero(varied)[::-1] if len(normals) else []:
        if np.linalg.matrix_rank(normals[:, [*chosen, axis]], tol=1e-9) > len(chosen):
            chosen.append(int(axis))
    return chosen
