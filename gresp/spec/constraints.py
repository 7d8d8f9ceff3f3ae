"""The rules of --subject-to, --exclude and --only-if: parsed by recursive descent, never run.

    condition  = both ("or" both)*
    both       = test ("and" test)*
    test       = "not" test | "(" condition ")" | category ("=" | "!=") level ("|" level)*
               | sum (("<" | "<=" | "=" | "!=" | ">=" | ">") sum)+
    constraint = sum (("<=" | ">=" | "=") sum)+
    sum        = product (("+" | "-") product)*
    product    = atom (("*" | "/") atom)*
    atom       = ("+" | "-") atom | number [name] | name | "(" sum ")"

Names and levels are recognised from given lists, longest first, so `Temp (C)` and `p-Xylene` need
no quotes. A constraint on factors becomes a `LinearConstraint`, and one on a response a
`ResponseBound`.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gmbl.data.text import find_name, listed, tidy
from gmbl.errors import GmblError
from gresp.optimization.objectives import ResponseBound
from gresp.space import Factor, LinearConstraint
from gresp.space.conditions import Combination, Comparison, Condition
from gresp.spec.declarations import SubjectTo
from gresp.spec.studyspec import StudySpec
from gresp.spec.syntax import UNSIGNED_NUMBER

_SIGNS = {"<=": "<=", "<": "<=", "≤": "<=", ">=": ">=", ">": ">=", "≥": ">=", "=": "=", "==": "="}
_RELATIONS = {"==": "=", "≠": "!=", "<>": "!=", "≤": "<=", "≥": ">="}  # other spellings
_CONSTANT = ""
OtherLevels = Mapping[str, Sequence[str]]  # which a rule may name, though no longer allowed
_Sum = dict[str, float]  # a coefficient for each name, and the constant term under _CONSTANT


@dataclass(frozen=True)
class Limits:
    """low <= sum of coefficient x name <= high. An equality has low == high."""

    text: str
    coefficients: dict[str, float]
    low: float
    high: float


def parse_constraint(text: str, names: Sequence[str]) -> list[Limits]:
    """One comparison for each sign in `text`, so two for `1 <= a + b <= 2`."""
    parser = _Parser(text, names)
    try:
        return parser.constraint()
    except RecursionError:
        raise parser.error("it is nested too deeply") from None


def parse_exclusion(text: str, factors: Sequence[Factor], others: OtherLevels) -> Condition:
    return ConditionParser("--exclude", text, factors, others).all_of_it()


def parse_only_if(
    text: str, factors: Sequence[Factor], others: OtherLevels
) -> tuple[str, Condition]:
    """The two sides of FACTOR: CONDITION."""
    parser = ConditionParser("--only-if", text, factors, others)
    if not (name := parser.take_name()) or not parser.take(":"):
        raise parser.error('start with a factor and a colon, as in "gamma: kernel = rbf|poly"')
    return name, parser.all_of_it()


class _Parser:
    def __init__(self, text: str, names: Sequence[str]) -> None:
        self.text = text
        self.names = names
        self.rest = tidy(text)

    def constraint(self) -> list[Limits]:
        comparisons = []
        left = self.sum()
        while sign := self.take(r"[<>=]=?|[≤≥]"):
            right = self.sum()
            comparisons.append(self.compare(left, _SIGNS[sign], right))
            left = right
        if self.rest:
            raise self.unexpected()
        if not comparisons:
            raise self.error('it needs <=, >= or =, as in "a + 2*b <= 10"')
        return comparisons

    def compare(self, left: _Sum, sign: str, right: _Sum) -> Limits:
        coefficients, limit = self.difference(left, right)
        low = -math.inf if sign == "<=" else limit
        high = math.inf if sign == ">=" else limit
        return Limits(self.text, coefficients, low, high)

    def difference(self, left: _Sum, right: _Sum) -> tuple[dict[str, float], float]:
        """With the names on the left, and the number on the right."""
        terms = _add(left, _scale(right, -1))
        if not all(map(math.isfinite, terms.values())):
            raise self.error("a number is too large")
        limit = 0.0 - terms.pop(_CONSTANT, 0.0)
        coefficients = {name: value for name, value in terms.items() if value}
        if not coefficients:
            raise self.error("it depends on no factor or response")
        return coefficients, limit

    def sum(self) -> _Sum:
        total = self.product()
        while sign := self.take(r"[-+]"):
            total = _add(total, _scale(self.product(), -1 if sign == "-" else 1))
        return total

    def product(self) -> _Sum:
        result = self.atom()
        while sign := self.take(r"\*(?!\*)|/"):
            other = self.atom()
            if sign == "*" and _is_constant(result):
                result, other = other, result
            if not _is_constant(other):
                raise self.not_linear()
            if sign == "/" and other[_CONSTANT] == 0:
                raise self.error("it divides by 0")
            result = _scale(result, other[_CONSTANT] if sign == "*" else 1 / other[_CONSTANT])
        return result

    def atom(self) -> _Sum:
        if name := self.take_name():
            return {name: 1.0}
        if sign := self.take(r"[-+]"):
            return _scale(self.atom(), -1 if sign == "-" else 1)
        if number := self.take(UNSIGNED_NUMBER):
            return {self.take_name() or _CONSTANT: float(number)}
        if not self.take(r"\("):
            raise self.unexpected()
        inner = self.sum()
        if not self.take(r"\)"):
            raise self.unexpected()
        return inner

    def take(self, pattern: str) -> str:
        found = re.match(pattern, self.rest, re.IGNORECASE)
        if not found:
            return ""
        self.rest = self.rest[found.end() :].lstrip()
        return found.group()

    def take_name(self) -> str:
        for name in sorted(self.names, key=len, reverse=True):
            if re.fullmatch(UNSIGNED_NUMBER, name):
                continue  # 2 is a number, even beside a column of that name
            if word := self.take(re.escape(name) + r"(?!\w)"):
                found = find_name(self.names, word)  # of t and T, the one that was typed
                return name if found is None else self.names[found]
        return ""

    def unexpected(self) -> GmblError:
        if not self.rest:
            return self.error("it ends too soon")
        if re.match(r"\^|\*\*", self.rest):
            return self.not_linear()
        if re.match(r",[0-9]", self.rest):
            return self.error("write numbers with a decimal point")
        word = re.match(r"[^\W0-9]\w*", self.rest)
        if word and not self.take_name():
            return self.unknown(word.group())
        return self.error(f"cannot read it from {(word.string if word else self.rest)!r} on")

    def unknown(self, word: str) -> GmblError:
        return self.error(
            f"{word!r} is no factor or response. Use {listed(self.names)}, or declare it with "
            "--factor or --response"
        )

    def not_linear(self) -> GmblError:
        return self.error("it is not linear (write a ratio such as a/b <= 2 as a <= 2*b)")

    def error(self, problem: str) -> GmblError:
        return _error(self.text, problem)


class ConditionParser(_Parser):
    def __init__(
        self, option: str, text: str, factors: Sequence[Factor], others: OtherLevels
    ) -> None:
        super().__init__(text, [factor.name for factor in factors if not factor.block])
        self.option = option
        self.levels = {
            factor.name: [*dict.fromkeys([*factor.levels, *others.get(factor.name, ())])]
            for factor in factors
            if factor.categorical
        }

    def all_of_it(self) -> Condition:
        try:
            condition = self.condition()
        except RecursionError:
            raise self.error("it is nested too deeply") from None
        if self.rest:
            raise self.unexpected()
        return condition

    def condition(self) -> Condition:
        parts = [self.both()]
        while self.take(r"or(?!\w)"):
            parts.append(self.both())
        return Combination("any", tuple(parts)) if parts[1:] else parts[0]

    def both(self) -> Condition:
        parts = [self.test()]
        while self.take(r"and(?!\w)"):
            parts.append(self.test())
        return Combination("all", tuple(parts)) if parts[1:] else parts[0]

    def test(self) -> Condition:
        start = self.rest
        if (name := self.take_name()) in self.levels:
            return self.of_category(name)
        self.rest = start
        if not name and self.take(r"not(?!\w)"):
            return Combination("none", (self.test(),))
        if name or not start.startswith("(") or self.opens_a_sum():
            return self.of_numbers()
        self.take(r"\(")
        inner = self.condition()
        if not self.take(r"\)"):
            raise self.unexpected()
        return inner

    def opens_a_sum(self) -> bool:
        start = self.rest
        try:
            return bool(self.atom())
        except GmblError:
            return False
        finally:
            self.rest = start

    def of_category(self, name: str) -> Condition:
        if not (sign := self.take(r"==?|!=|≠|<>")):
            raise self.error(f"{name} has levels, so compare it by = or !=")
        relation, levels = _RELATIONS.get(sign, sign), [self.level(name)]
        while self.take(r"\|(?!\|)"):
            levels.append(self.level(name))
        parts = tuple(Comparison({name: 1}, relation, level) for level in levels)
        return Combination("any" if relation == "=" else "all", parts)

    def level(self, name: str) -> int:
        levels = self.levels[name]
        for level in sorted(levels, key=len, reverse=True):
            ends = r"(?=$|\s*[|)]|\s+(and|or)(?!\w))"
            if word := self.take(rf"""(['"]?){re.escape(level)}\1{ends}"""):
                found = find_name(levels, word if len(word) == len(level) else word[1:-1])
                return levels.index(level) if found is None else found
        raise self.error(f"{self.rest!r} starts with no level of {name}. Use {listed(levels)}")

    def of_numbers(self) -> Condition:
        parts: list[Condition] = []
        left = self.sum()
        while sign := self.take(r"<>|[<>=!]=|[<>=≤≥≠]"):
            relation, sides = _RELATIONS.get(sign, sign), [self.sum()]
            while relation in ("=", "!=") and self.take(r"\|(?!\|)"):
                sides.append(self.sum())
            each = tuple(self.comparison(left, relation, right) for right in sides)
            parts.append(Combination("any" if relation == "=" else "all", each))
            left = sides[-1]
        if not parts:
            raise self.unexpected() if self.rest else self.error("it needs =, !=, < or >")
        return Combination("all", tuple(parts))

    def comparison(self, left: _Sum, relation: str, right: _Sum) -> Comparison:
        weights, limit = self.difference(left, right)
        for name in weights.keys() & self.levels.keys():
            raise self.error(f"{name} has levels, so write {name} = LEVEL")
        return Comparison(weights, relation, limit)

    def unknown(self, word: str) -> GmblError:
        return self.error(f"{word!r} is no factor. Use {listed(self.names)}")

    def error(self, problem: str) -> GmblError:
        return GmblError(f"{self.option} {self.text!r}: {problem}.")


def _is_constant(terms: _Sum) -> bool:
    return set(terms) == {_CONSTANT}


def _scale(terms: _Sum, factor: float) -> _Sum:
    return {name: value * factor for name, value in terms.items()}


def _add(first: _Sum, second: _Sum) -> _Sum:
    return {name: first.get(name, 0.0) + second.get(name, 0.0) for name in first | second}


def rules_of(
    spec: StudySpec, columns: Sequence[str]
) -> tuple[list[LinearConstraint], tuple[ResponseBound, ...]]:
    """The constraints on factors, and one bound for each response that has any."""
    constraints, bounds = [], dict[str, ResponseBound]()
    for rule in (
        rule for text in spec.texts(SubjectTo) for rule in parse_constraint(text, columns)
    ):
        others = [name for name in rule.coefficients if name not in spec.factors]
        if not others:
            constraints.append(_on_factors(rule))
        elif others[0] not in spec.responses:
            raise _error(rule.text, f"{others[0]} is no factor or response in this study")
        else:
            bounds[others[0]] = _narrowed(bounds.get(others[0], ResponseBound(others[0])), rule)
    return constraints, tuple(bounds.values())


def _on_factors(rule: Limits) -> LinearConstraint:
    if rule.low == rule.high:
        return LinearConstraint(rule.coefficients, "=", rule.low, rule.text)
    if rule.low == -math.inf:
        return LinearConstraint(rule.coefficients, "<=", rule.high, rule.text)
    return LinearConstraint(rule.coefficients, ">=", rule.low, rule.text)


def _narrowed(bound: ResponseBound, rule: Limits) -> ResponseBound:
    name = bound.response
    if len(rule.coefficients) > 1:
        raise _error(rule.text, f"a response can only be compared with a number, as in {name} <= 5")
    if rule.low == rule.high:
        raise _error(rule.text, f"no response is exact. Give a range, or use --match {name}=VALUE")
    low, high = sorted(limit / rule.coefficients[name] + 0.0 for limit in (rule.low, rule.high))
    low, high = max(low, bound.low), min(high, bound.high)
    if low >= high:
        raise _error(rule.text, f"that cannot hold together with {bound}. Loosen one of them")
    return ResponseBound(name, low, high)


def _error(text: str, problem: str) -> GmblError:
    return GmblError(f"--subject-to {text!r}: {problem}.")
