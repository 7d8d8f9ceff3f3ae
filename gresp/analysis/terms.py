"""The terms of a second-order model, and which of them a set of runs cannot tell apart.

    y = b0 + a shift for each level + sum b_i z_i + sum b_ij z_i z_j + sum b_ii z_i²

The z are coded units. A slope or a shift may also differ by level. Each equality among the factors
eliminates one of them from the terms. A mixture has Scheffé's form in the shares x of its parts:

    y = sum b_i x_i + sum b_ij x_i x_j

As the shares add up to 1, that is fitted with a constant in place of the last part, and `scheffe`
gives its coefficients back. Every term is a product of variables: numeric factors, the indicators
of levels, and the age of a run if there is a drift.

Terms of the third order are made only on demand. A mixture's are x_i x_j x_k, of the special cubic,
and x_i x_j (x_i - x_j), for which that difference is one more variable.

Sources: Box and Draper, Response Surfaces, Mixtures, and Ridge Analyses; Scheffé (1958).
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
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
    "block", "drift", "levels", "crossed", "parts", "linear", "blends", "interactions", "squares",
    "slopes", "third-order",
]  # fmt: skip
DRIFT = "(drift)"


class Term(NamedTuple):
    name: str
    variables: tuple[int, ...] = ()  # Variable 0 is the constant.

    @property
    def order(self) -> int:
        return len(self.variables)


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
        return self.terms[0].variables[0] - 1

    @property
    def by_level(self) -> bool:
        return self.kind in ("crossed", "slopes")

    @property
    def numeric(self) -> bool:
        return self.kind not in ("block", "drift", "levels", "crossed")

    @property
    def group(self) -> str:
        """Its row in the analysis of variance."""
        of_mixture = self.kind == "interactions" and self.parents[0].kind == "parts"
        alone = self.by_level or of_mixture or self.kind in ("block", "drift", "levels", "parts")
        return self.name if alone else self.kind


class TermModel:
    """All the effects that runs at these settings might show.

    `used` marks the runs that keep to the equalities, which `settings` and `coded` then hold.
    Axes are positions among the numeric factors. `eliminated` are those that equalities determine,
    and `parts` those of a mixture. With `ages` there is a drift.
    """

    def __init__(
        self, space: DesignSpace, settings: Floats, scheffe: bool = True, ages: Floats | None = None
    ) -> None:
        self.space, self.coding = space, Coding.of(space, settings)
        kept, self.used = self.coding.equalities_kept(settings)
        self.normals, offsets = self.coding.normals[kept], self.coding.offsets[kept]
        self.settings = settings[self.used]
        self._ages = ages[self.used] if ages is not None and ages.any() else None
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
        self._differences: list[tuple[int, int]] = []  # of axes
        self._by_key = {
            self._key(e.factors * 2 if e.kind == "squares" else e.factors, e.kind): e
            for e in self.effects
        }

    def of_kind(self, *kinds: Kind) -> list[ModelEffect]:
        return [effect for effect in self.effects if effect.kind in kinds]

    @property
    def main_effects(self) -> list[ModelEffect]:
        return [effect for effect in self.effects if effect.main]

    @property
    def nuisances(self) -> list[ModelEffect]:
        """The effects that are always fitted, and of no factor."""
        return self.of_kind("block", "drift")

    @property
    def full(self) -> list[ModelEffect]:
        """The full second-order model, in which levels only shift the surface."""
        return [effect for effect in self.effects if not effect.by_level]

    @property
    def columns_of_variables(self) -> list[int]:
        """The column of the settings that each variable is made from; for the constant, any."""
        numeric = [axis.column for axis in self.coding.axes]
        return [0, *numeric, *(column for column, _, _ in self._indicators)]

    def variables(
        self, coded: Floats, settings: Floats, centred: bool = False, ages: Floats | float = 0.0
    ) -> Floats:
        """`centred` indicators span the same models, and are alike for all levels."""
        ones, numeric = np.ones(len(coded)), coded * self._scales + self._shifts
        others = [
            (settings[:, column] == level) - centred / count
            for column, level, count in self._indicators
        ]
        others += [] if self._ages is None else [ones * ages]
        others += [numeric[:, i] - numeric[:, j] for i, j in self._differences]
        return np.column_stack([ones, numeric, *others])

    def natural_variables(self) -> list[dict[str, float]]:
        """Each as a sum of multiples of factors in their own units, and of the constant, ""."""
        forms: list[dict[str, float]] = [{"": 1.0}]
        for axis, scale, shift in zip(self.coding.axes, self._scales, self._shifts, strict=True):
            name = f"log({axis.factor.name})" if axis.log else axis.factor.name
            origin = shift - scale * axis.centre / axis.half
            forms.append({name: scale / axis.half} | ({"": origin} if abs(origin) > 1e-12 else {}))
        for column, level, _ in self._indicators:
            factor = self.space.factors[column]
            forms.append({f"[{factor.name}={factor.levels[int(level)]}]": 1.0})
        forms += [] if self._ages is None else [{}]  # Now, the age is 0.
        for i, j in self._differences:
            forms.append(forms[1 + i] | {name: -size for name, size in forms[1 + j].items()})
        return forms

    def rows(self, terms: Sequence[Term], coded: Floats, settings: Floats) -> Floats:
        """The terms' values in new runs."""
        return products(self.variables(coded, settings), variables_of(terms))

    def matrix(self, terms: Sequence[Term], centred: bool = False) -> Floats:
        """The terms' values in the runs."""
        return products(self._in_runs(centred), variables_of(terms))

    def degree(self, term: Term) -> int:
        """In the numeric factors."""
        first_difference = 1 + len(self.varied) + len(self._indicators) + (self._ages is not None)
        return sum(v <= len(self.varied) or v >= first_difference for v in term.variables)

    def product(self, names: Sequence[str]) -> ModelEffect | None:
        """The effect of these factors together, if the runs have such a one.

        A mixture's part stands for all of them, unless it is multiplied with another part.
        """
        parts = [name for name in names if name in self._part_names]
        others = [name for name in names if name not in parts]
        if (key := self._key(names, "blends" if len(parts) > 1 else "linear")) in self._by_key:
            return self._by_key[key]
        parents = [self.product([*names[:i], *names[i + 1 :]]) for i in range(3) if len(names) == 3]
        if not parents or None in parents or len(set(parts)) < len(parts):
            return None
        pieces = [[self._share(name)] for name in parts] if len(parts) > 1 else []
        mains = [self.product([name]) for name in ([] if pieces else parts) + others]
        pieces += [list(main.terms) for main in mains if main]
        if math.prod(map(len, pieces)) > MOST_TERMS / 10:
            return None
        terms = tuple(_times(each) for each in itertools.product(*pieces))
        name = (
            terms[0].name
            if len(terms) == 1
            else "*".join(
                [*parts, *others] if len(parts) > 1 else [main.name for main in mains if main]
            )
        )
        needed = {each: None for parent in parents if parent for each in (parent, *parent.parents)}
        self._by_key[key] = ModelEffect(name, "third-order", tuple(names), terms, tuple(needed))
        return self._by_key[key]

    def three_factor_effects(self) -> list[ModelEffect]:
        names = [e.name for e in self.of_kind("levels", "linear")] + self._part_names
        found = (self.product(triple) for triple in itertools.combinations(names, 3))
        return list(dict.fromkeys(filter(None, found)))

    @cached_property
    def cubic_blends(self) -> list[ModelEffect]:
        """x_i x_j (x_i - x_j): two parts blend better to one side of their even blend."""
        effects = []
        for blend in self.of_kind("blends"):
            i, j = blend.terms[0].variables
            name = f"{blend.name}*({'-'.join(blend.factors)})"
            term = Term(name, (i, j, len(self.natural_variables())))
            self._differences.append((i - 1, j - 1))
            parents = (blend, *blend.parents)
            effects.append(ModelEffect(name, "third-order", blend.factors, (term,), parents))
        return effects

    def fits(self, effects: Sequence[ModelEffect]) -> bool:
        terms = terms_of(effects)
        if len(terms) > min(len(self.coded), MOST_TERMS):
            return False
        # Shares in a narrow range are nearly constant, which would pass for aliasing.
        variables = self._in_runs(False)
        shares = [1 + axis for axis in self.parts]
        variables[:, shares] -= variables[:, shares].mean(axis=0)
        return first_aliased(products(variables, variables_of(terms)), ALIASED) is None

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

    def scheffe(self, terms: Sequence[Term]) -> tuple[list[Term], Floats]:
        """The terms to report, and the coefficient of each as weights of the fitted ones.

        Where T and x_1 T ... x_(q-1) T were fitted, x_i T gets the sum of the two coefficients, and
        the last part's x_q T that of T.
        """
        shown, weights = list(terms), np.eye(len(terms))
        if not self.parts:
            return shown, weights
        places = {term.variables: place for place, term in enumerate(terms)}
        *leading, last = shares = [1 + axis for axis in self.parts]
        order = np.arange(len(terms), dtype=float)
        for place, term in enumerate(terms):
            family = [places.get((share, *term.variables), -1) for share in leading]
            if set(shares).isdisjoint(term.variables) and min(family) >= 0:
                weights[family, place] = 1
                part = self._share(self.coding.names[last - 1])
                shown[place] = _times([part, term]) if term.order else part
                order[place] = family[-1] + 0.5
        return [shown[place] for place in order.argsort()], weights[order.argsort()]

    def _in_runs(self, centred: bool) -> Floats:
        ages = 0.0 if self._ages is None else self._ages
        return self.variables(self.coded, self.settings, centred, ages)

    @property
    def _part_names(self) -> list[str]:
        return [self.coding.names[axis] for axis in self.parts]

    def _share(self, part: str) -> Term:
        return Term(part, (1 + self.coding.names.index(part),))

    def _key(self, factors: Sequence[str], kind: Kind) -> tuple[str, ...]:
        """Its factors in any order, with "" for the mixture as a whole."""
        others = [name for name in factors if name not in self._part_names]
        if kind == "blends" or len(others) == len(factors):
            return tuple(sorted(factors))
        return ("", *sorted(others))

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
                terms.append(Term(f"{factor.name}={factor.levels[int(level)]}", (variable,)))
            if terms:
                kind: Kind = "block" if factor.block else "levels"
                effects.append(ModelEffect(factor.name, kind, (factor.name,), tuple(terms)))
        if self._ages is not None:
            term = Term(DRIFT, (1 + len(names) + len(self._indicators),))
            effects.append(ModelEffect(DRIFT, "drift", (), (term,)))
        if self.parts:
            shares = tuple(Term(names[axis], (1 + axis,)) for axis in self.parts[:-1])
            effects.append(
                ModelEffect("mixture", "parts", tuple(names[i] for i in self.parts), shares)
            )
        for axis, name in enumerate(names):
            if self.varied[axis] and axis not in self.eliminated + self.parts:
                effects.append(ModelEffect(name, "linear", (name,), (Term(name, (1 + axis,)),)))
        return in_order(effects)

    def _products(self) -> Iterator[ModelEffect]:
        names, numeric = self.coding.names, self.of_kind("parts", "linear")
        for i, j in itertools.combinations(self.parts, 2):
            term = Term(f"{names[i]}*{names[j]}", (1 + i, 1 + j))
            yield ModelEffect(term.name, "blends", (names[i], names[j]), (term,), (numeric[0],))
        for first, second in itertools.combinations(numeric, 2):
            yield _product("interactions", first, second, second.terms)
        for effect in self.of_kind("linear"):
            if self.three_valued[effect.axis]:
                term = Term(f"{effect.name}^2", (1 + effect.axis,) * 2)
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
        return self._indicators[term.variables[0] - 1 - len(self.varied)][1]

    def levels_with_slope(self, number: ModelEffect, category: ModelEffect) -> list[float]:
        """The levels within which the runs vary the number."""
        levels = self.settings[:, self.space.names.index(category.name)]
        values = self.coded[:, [term.variables[0] - 1 for term in number.terms]]
        return [x for x in np.unique(levels) if np.ptp(values[levels == x], axis=0).all()]


def _product(
    kind: Kind, first: ModelEffect, second: ModelEffect, seconds: Sequence[Term]
) -> ModelEffect:
    terms = tuple(_times([one, other]) for other in seconds for one in first.terms)
    name = f"{first.name}*{second.name}"
    return ModelEffect(name, kind, first.factors + second.factors, terms, (first, second))


def _times(terms: Sequence[Term]) -> Term:
    powers = Counter(term.name for term in terms)
    name = "*".join(name if power == 1 else f"{name}^{power}" for name, power in powers.items())
    return Term(name, tuple(variable for term in terms for variable in term.variables))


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


def variables_of(terms: Sequence[Term]) -> Ints:
    """(order, terms), filled up with the constant. The order is at least 2."""
    order = max([2, *(term.order for term in terms)])
    filled = [term.variables + (0,) * (order - term.order) for term in terms]
    return np.array(filled, int).reshape(-1, order).T


def products(variables: Floats, which: Ints) -> Floats:
    values = variables[..., which[0]] * variables[..., which[1]]
    return values if len(which) == 2 else values * variables[..., which[2]]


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
