"""A study's goals and constraints in the advisor's terms."""

import math
from collections.abc import Sequence
from typing import Any

from gmbl.errors import GmblError
from gresp.goals import Goal, ResponseBound
from gresp.space import LinearConstraint
from gresp.study.constraints import Comparison, parse_constraint
from gresp.study.study import Study


def goals_of(study: Study) -> tuple[Goal, ...]:
    goals = []
    for name, spec in study.goals.items():
        fields = ("target", "tolerance") if spec.kind == "match" else ("low", "high")
        details: dict[str, Any] = dict(zip(fields, spec.numbers, strict=False), kind=spec.kind)
        if name in study.importances:
            details["importance"] = study.importances[name].weight
        goals.append(Goal(name, **details))
    return tuple(goals)


def rules_of(
    study: Study, columns: Sequence[str]
) -> tuple[list[LinearConstraint], tuple[ResponseBound, ...]]:
    """The constraints on factors, and one bound for each response that has any."""
    constraints, bounds = [], dict[str, ResponseBound]()
    for rule in (rule for text in study.constraints for rule in parse_constraint(text, columns)):
        others = [name for name in rule.coefficients if name not in study.factors]
        if not others:
            constraints.append(_on_factors(rule))
        elif others[0] not in study.responses:
            raise _error(rule, f"{others[0]} is no factor or response in this study")
        else:
            bounds[others[0]] = _narrowed(bounds.get(others[0], ResponseBound(others[0])), rule)
    return constraints, tuple(bounds.values())


def _on_factors(rule: Comparison) -> LinearConstraint:
    if rule.low == rule.high:
        return LinearConstraint(rule.coefficients, "=", rule.low, rule.text)
    if rule.low == -math.inf:
        return LinearConstraint(rule.coefficients, "<=", rule.high, rule.text)
    return LinearConstraint(rule.coefficients, ">=", rule.low, rule.text)


def _narrowed(bound: ResponseBound, rule: Comparison) -> ResponseBound:
    name = bound.response
    if len(rule.coefficients) > 1:
        raise _error(rule, f"a response can only be compared with a number, as in {name} <= 5")
    if rule.low == rule.high:
        raise _error(rule, f"no response is exact. Give a range, or use --match {name}=VALUE")
    low, high = sorted(limit / rule.coefficients[name] + 0.0 for limit in (rule.low, rule.high))
    low, high = max(low, bound.low), min(high, bound.high)
    if low >= high:
        raise _error(rule, f"that cannot hold together with {bound}. Loosen one of them")
    return ResponseBound(name, low, high)


def _error(rule: Comparison, problem: str) -> GmblError:
    return GmblError(f"--subject-to {rule.text!r}: {problem}.")
