"""The terms of a second-order model, and which of them a set of runs cannot tell apart.

    y = b0 + a shift for each level + sum b_i z_i + sum b_ij z_i z_j + sum b_ii z_i²

The z are coded units. A slope or a shift may also differ by level. Each equality among the factors
eliminates one of them from the terms. A mixture has Scheffé's form in the shares x of its parts:

    y = sum b_i x_i + sum b_ij x_i x_j

As the shares add up to 1, that is fitted with a constant in place of the last part, and `scheffe`
gives its coefficients back. Every term is the product of two variables: the constant 1, a numeric
factor, or the indicator of a level.

Sources: Box and Draper, Response Surfaces, Mixtures, and Ridge Analyses; Scheffé (1958).
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from gmbl.arrays import Bools, Floats, Ints
from gresp.analysis.coding import Coding
from gresp.space import DesignSpace, LinearConstraint

MOST_TERMS = 2000
MOST_PAIRED = 150  # factors; more than these get main effects only
# A term that the others explain this closely differs from them only by rounded settings.
ALIASED = 1e-4
_SAME = 0.98  # the correlation of two terms that only imprecise settings set apart

# In the order in which they are fitted. "crossed" is of two categories, and "slopes" of a category
# and a number. A mixture's linear terms are one effect, its "parts", and its products "blends".
Kind = Literal[
    "block", "levels", "crossed", "parts", "linear", "blends", "interactions", "squares", "slopes"
]


class Term(NamedTuple):
    name: str
    first: int = 0
    second: int = 0


INTERCEPT = Term("(intercept)")


@dataclass(frozen=True, eq=False)
class ModelEffect:
    """Terms that are fitted together or not at all, and only along with their `parents`."""

    name: str
    kind: Kind
    factors: tuple[str, ...]
    terms: tuple[Term, ...]
    parents: tuple["ModelEffect", ...] = ()

    @property
    def main(self) -> bool:
        return not self.parents

    @property
    def axis(self) -> int:
        """Of a linear effect."""
        return self.terms[0].first - 1

    @property
    def by_level(self) -> bool:
        return self.kind in ("crossed", "slopes")

    @property
    def numeric(self) -> bool:
        return self.kind not in ("block", "levels", "crossed")

    @property
    def group(self) -> str:
        """Its row in the analysis of variance."""
        of_mixture = self.kind == "interactions" and self.parents[0].kind == "parts"
        alone = self.by_level or of_mixture or self.kind in ("block", "levels", "parts")
        return self.name if alone else self.kind


class TermModel:
    """All the effects that runs at these settings might show.

    `used` marks the runs that keep to the equalities, which `settings` and `coded` then hold.
    Axes are positions among the numeric factors. `eliminated` are those that equalities determine,
    and `parts` those of a mixture.
    """

    def __init__(self, space: DesignSpace, settings: Floats, scheffe: bool = True) -> None:
        self.space, self.coding = space, Coding.of(space, settings)
        kept, self.used = self.coding.equalities_kept(settings)
        self.normals, offsets = self.coding.normals[kept], self.coding.offsets[kept]
        self.settings = settings[self.used]
        coded = self.coding.encode(self.settings)
        self.varied: Bools = np.ptp(coded, axis=0) > 0
        misses = coded @ self.normals.T - offsets
        self.coded = coded - misses @ np.linalg.pinv(self.normals * self.varied).T
        self.eliminated = _eliminated(self.normals, self.varied)
        applies = space.applies(self.settings)
        self.three_valued = [
            len(np.unique(values[applies[:, axis.column]].round(9))) > 2
            for axis, values in zip(self.coding.axes, self.coded.T, strict=True)
        ]

        self.parts: list[int] = []
        self._scales, self._shifts = np.ones(len(self.varied)), np.zeros(len(self.varied))
        rules = [rule for rule in space.constraints if rule.relation == "="]
        if scheffe and kept.sum() == 1 and is_mixture(rules[kept.argmax()]):
            self._take_shares(np.flatnonzero(self.normals[0] * self.varied).tolist())
        self._indicators: list[tuple[int, float, int]] = []  # column, level, number of levels
        self.effects = self._main_effects()
        if len(self.effects) <= MOST_PAIRED:
            self.effects = in_order([*self.effects, *self._products()])

    def of_kind(self, *kinds: Kind) -> list[ModelEffect]:
        return [effect for effect in self.effects if effect.kind in kinds]

    @property
    def main_effects(self) -> list[ModelEffect]:
        return [effect for effect in self.effects if effect.main]

    @property
    def full(self) -> list[ModelEffect]:
        """The full second-order model, in which levels only shift the surface."""
        return [effect for effect in self.effects if not effect.by_level]

    @property
    def columns_of_variables(self) -> list[int]:
        """The column of the settings that each variable is made from; for the constant, any."""
        numeric = [axis.column for axis in self.coding.axes]
        return [0, *numeric, *(column for column, _, _ in self._indicators)]

    def variables(self, coded: Floats, settings: Floats, centred: bool = False) -> Floats:
        """`centred` indicators span the same models, and are alike for all levels."""
        indicators = [
            (settings[:, column] == level) - centred / count
            for column, level, count in self._indicators
        ]
        numeric = coded * self._scales + self._shifts
        return np.column_stack([np.ones(len(coded)), numeric, *indicators])

    def rows(self, terms: Sequence[Term], coded: Floats, settings: Floats) -> Floats:
        return products(self.variables(coded, settings), pairs_of(terms))

    def matrix(self, terms: Sequence[Term], centred: bool = False) -> Floats:
        """The terms' values in the runs."""
        return products(self.variables(self.coded, self.settings, centred), pairs_of(terms))

    def fits(self, effects: Sequence[ModelEffect]) -> bool:
        terms = terms_of(effects)
        if len(terms) > min(len(self.coded), MOST_TERMS):
            return False
        # Shares in a narrow range are nearly constant, which would pass for aliasing.
        variables = self.variables(self.coded, self.settings)
        shares = [1 + axis for axis in self.parts]
        variables[:, shares] -= variables[:, shares].mean(axis=0)
        return first_aliased(products(variables, pairs_of(terms)), ALIASED) is None

    def curvature(self) -> ModelEffect | None:
        """The squares as one effect, if they are all one column, as with corners and a centre."""
        squares = [effect.terms[0] for effect in self.of_kind("squares")]
        if len(squares) < 2 or len(self.aliases(squares[:1], squares)[0]) < len(squares) - 1:
            return None
        return ModelEffect("curvature", "squares", (), (squares[0],))

    def aliases(
        self, terms: Sequence[Term], others: Sequence[Term]
    ) -> list[list[tuple[Term, int]]]:
        """For each term, those of `others` that are the same column, each with its sign."""
        found: list[list[tuple[Term, int]]] = [[] for _ in terms]
        for some, correlations in self.correlations(terms, others):
            for i, j in zip(*np.nonzero(np.abs(correlations) > _SAME), strict=True):
                if some[j] != terms[i]:
                    found[i].append((some[j], int(np.sign(correlations[i, j]))))
        return found

    def correlations(
        self, terms: Sequence[Term], others: Sequence[Term]
    ) -> Iterator[tuple[Sequence[Term], Floats]]:
        """Some of `others` at a time, and (terms, some). A constant column correlates with none."""
        ours = standardized(self.matrix(terms, centred=True))
        for start in range(0, len(others), 500):
            some = others[start : start + 500]
            yield some, ours.T @ standardized(self.matrix(some, centred=True))

    def scheffe(self, terms: Sequence[Term]) -> tuple[list[str], Floats]:
        """The names of the coefficients to report, and each as weights of the fitted ones.

        Where T and x_1 T ... x_(q-1) T were fitted, x_i T gets the sum of the two coefficients, and
        the last part's x_q T that of T.
        """
        names, weights = [term.name for term in terms], np.eye(len(terms))
        if not self.parts:
            return names, weights
        places = {(term.first, term.second): place for place, term in enumerate(terms)}
        *leading, last = self.parts
        order = np.arange(len(terms), dtype=float)
        for place, term in enumerate(terms):
            family = [places.get((1 + axis, term.first), -1) for axis in leading]
            if not term.second and term.first - 1 not in self.parts and min(family) >= 0:
                weights[family, place] = 1
                part = self.coding.names[last]
                names[place] = f"{part}*{term.name}" if term.first else part
                order[place] = family[-1] + 0.5
        return [names[place] for place in order.argsort()], weights[order.argsort()]

    def _take_shares(self, parts: list[int]) -> None:
        axes = [self.coding.axes[axis] for axis in parts]
        centres, halves = np.array([[axis.centre, axis.half] for axis in axes]).reshape(-1, 2).T
        total = (centres + halves * self.coded[0, parts]).sum()  # less the parts that never vary
        if len(parts) > 1 and total > 0:
            self.parts = parts
            self._scales[parts], self._shifts[parts] = halves / total, centres / total

    def _main_effects(self) -> list[ModelEffect]:
        effects, names = [], self.coding.names
        for column, factor in enumerate(self.space.factors):
            levels = np.unique(self.settings[:, column]) if factor.categorical else np.zeros(0)
            terms = []
            for level in levels[1:]:
                self._indicators.append((column, level, len(levels)))
                variable = len(names) + len(self._indicators)
                terms.append(Term(f"{factor.name}={factor.levels[int(level)]}", variable))
            if terms:
                kind: Kind = "block" if factor.block else "levels"
                effects.append(ModelEffect(factor.name, kind, (factor.name,), tuple(terms)))
        if self.parts:
            shares = tuple(Term(names[axis], 1 + axis) for axis in self.parts[:-1])
            effects.append(
                ModelEffect("mixture", "parts", tuple(names[i] for i in self.parts), shares)
            )
        for axis, name in enumerate(names):
            if self.varied[axis] and axis not in self.eliminated + self.parts:
                effects.append(ModelEffect(name, "linear", (name,), (Term(name, 1 + axis),)))
        return in_order(effects)

    def _products(self) -> Iterator[ModelEffect]:
        names, numeric = self.coding.names, self.of_kind("parts", "linear")
        for i, j in itertools.combinations(self.parts, 2):
            term = Term(f"{names[i]}*{names[j]}", 1 + i, 1 + j)
            yield ModelEffect(term.name, "blends", (names[i], names[j]), (term,), (numeric[0],))
        for first, second in itertools.combinations(numeric, 2):
            yield _product("interactions", first, second, second.terms)
        for effect in self.of_kind("linear"):
            if self.three_valued[effect.axis]:
                term = Term(f"{effect.name}^2", 1 + effect.axis, 1 + effect.axis)
                yield ModelEffect(term.name, "squares", effect.factors, (term,), (effect,))
        for first, second in itertools.combinations(self.of_kind("levels"), 2):
            if len(first.terms) * len(second.terms) <= min(len(self.coded) / 2, MOST_TERMS / 10):
                yield _product("crossed", first, second, second.terms)
        for number, category in itertools.product(numeric, self.of_kind("levels")):
            varying = self.levels_with_slope(number, category)[1:]
            terms = [t for t in category.terms if self._level_of(t) in varying]
            if 0 < len(terms) <= MOST_TERMS / 10:
                yield _product("slopes", number, category, terms)

    def _level_of(self, term: Term) -> float:
        return self._indicators[term.first - 1 - len(self.varied)][1]

    def levels_with_slope(self, number: ModelEffect, category: ModelEffect) -> list[float]:
        """The levels within which the runs vary the number."""
        levels = self.settings[:, self.space.names.index(category.name)]
        values = self.coded[:, [term.first - 1 for term in number.terms]]
        return [x for x in np.unique(levels) if np.ptp(values[levels == x], axis=0).all()]


def _product(
    kind: Kind, first: ModelEffect, second: ModelEffect, seconds: Sequence[Term]
) -> ModelEffect:
    terms = tuple(
        Term(f"{one.name}*{other.name}", one.first, other.first)
        for other in seconds
        for one in first.terms
    )
    name = f"{first.name}*{second.name}"
    return ModelEffect(name, kind, first.factors + second.factors, terms, (first, second))


def _eliminated(normals: Floats, varied: Bools) -> list[int]:
    """The last factors that the equalities determine from the others."""
    chosen: list[int] = []
    for axis in np.flatnonzero(varied)[::-1] if len(normals) else []:
        if np.linalg.matrix_rank(normals[:, [*chosen, axis]], tol=1e-9) > len(chosen):
            chosen.append(int(axis))
    return chosen


def is_mixture(rule: LinearConstraint) -> bool:
    """Whether it says that some factors add up to a total."""
    weights = [weight for weight in rule.weights.values() if weight]
    alike = len(weights) > 1 and len(set(weights)) == 1
    return rule.relation == "=" and alike and rule.limit / weights[0] > 0


def in_order(effects: Iterable[ModelEffect]) -> list[ModelEffect]:
    return sorted(effects, key=lambda effect: get_args(Kind).index(effect.kind))


def terms_of(effects: Iterable[ModelEffect]) -> list[Term]:
    return [INTERCEPT, *(term for effect in effects for term in effect.terms)]


def pairs_of(terms: Sequence[Term]) -> Ints:
    return np.array([[term.first for term in terms], [term.second for term in terms]], int)


def products(variables: Floats, pairs: Ints) -> Floats:
    return variables[..., pairs[0]] * variables[..., pairs[1]]


def standardized(matrix: Floats) -> Floats:
    """Columns of mean 0 and length 1, or all 0 if they are constant."""
    centred = matrix - matrix.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 1e-12 * np.linalg.norm(matrix, axis=0), lengths, np.inf)


def first_aliased(matrix: Floats, share: float) -> int | None:
    """The first column that the ones before it determine, but for this share of its spread."""
    spread = np.linalg.norm(matrix - matrix.mean(axis=0), axis=0)
    new_part = np.abs(np.diag(np.linalg.qr(matrix, mode="r")))
    aliased = new_part <= share * spread + 1e-12 * np.linalg.norm(matrix, axis=0)
    return int(aliased.argmax()) if aliased.any() else None


def independent(matrix: Floats) -> tuple[list[int], Floats]:
    """The columns that add something to those before them, and what each adds, at length 1."""
    chosen: list[int] = []
    basis = np.zeros((min(matrix.shape), len(matrix)))
    for column, values in enumerate(matrix.T):
        known = basis[: len(chosen)]
        new_part = values - (known @ values) @ known
        length = np.linalg.norm(new_part)
        if length > ALIASED * np.linalg.norm(values) and len(chosen) < len(basis):
            new_part -= (known @ new_part) @ known  # twice, against rounding
            basis[len(chosen)] = new_part / np.linalg.norm(new_part)
            chosen.append(column)
    return chosen, basis[: len(chosen)].T
