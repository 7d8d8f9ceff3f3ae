"""The whole analysis of one response as plain data, which is also its JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from gmbl.arrays import Floats
from gresp.analysis import SIGNIFICANCE
from gresp.analysis.canonical import FittedPoint, Shape
from gresp.analysis.polynomial import PolynomialFit, fit_polynomial
from gresp.analysis.regression import Regression, Source
from gresp.analysis.terms import ModelEffect, terms_of
from gresp.optimization.objectives import Goal
from gresp.runs.problem import Problem

Findings = dict[str, Any]


def analysis_of(
    problem: Problem, goal: Goal, without: Sequence[int] = ()
) -> tuple[PolynomialFit, Findings]:
    """The results on the lines `without` are left out."""
    runs = problem.experiments
    y = np.where(np.isin(problem.lines, without), np.nan, runs.column(goal.response))
    fit = fit_polynomial(problem.space, runs.settings, y, goal.response)
    return fit, _findings_of(problem, goal, fit)


def _findings_of(problem: Problem, goal: Goal, fit: PolynomialFit) -> Findings:
    model, shape = fit.model, Shape(fit, goal)
    names = model.coding.names
    varied = [name for name, row in zip(names, shape.basis, strict=True) if row.any()]
    return {
        "response": goal.response,
        "goal": goal.kind,
        "runs": len(fit.rows),
        "model": "second-order" if shape.curved else "first-order",
        "chosen": fit.chosen,
        **_statistics(fit),
        "left_out": [_if_added(fit, effect) for effect in fit.left_out if effect.main],
        "slopes": [slope for effect in fit.effects for slope in _slopes(shape, effect)],
        "suspect_runs": [
            {
                "line": problem.lines[fit.rows[row]],
                "observed": fit.regression.y[row],
                "expected": expected,
                "studentized_residual": t,
                "left_out": False,
            }
            for row, expected, t in fit.regression.suspects()
        ],
        "coding": {
            axis.factor.name: {"centre": axis.centre, "half_range": axis.half, "log": axis.log}
            for axis in model.coding.axes
        },
        "eliminated": [names[axis] for axis in model.eliminated if axis not in model.parts],
        "mixture": [names[axis] for axis in model.parts],
        "fixed": {
            name: value
            for name, value in problem.point(shape.others, with_block=True).items()
            if name not in varied
        },
        **_canonical(problem, shape, varied),
        "reach": shape.radius,
        "path_direction": "ascent" if shape.rising else "descent",
        "path": [_point(problem, fitted) for fitted in shape.path()],
        "notices": fit.notices,
    }


def _statistics(fit: PolynomialFit) -> Findings:
    regression = fit.regression
    split = regression.lack_of_fit(fit.replicates())
    table = regression.variance_table(_groups(fit)) + split
    numeric = sum(len(effect.terms) for effect in fit.effects if effect.numeric)
    coefficients = _coefficients(fit)
    return {
        "r2": regression.r2,
        "adjusted_r2": regression.adjusted_r2,
        "predicted_r2": regression.predicted_r2,
        "noise": regression.noise,
        "error": regression.error._asdict(),
        "p": regression.p_of_last(numeric),
        "model_p": regression.p_of_last(len(fit.terms) - 1),
        **_verdicts(fit, coefficients, table),
        "coefficients": coefficients,
        "anova": [asdict(source) for source in table],
        "lack_of_fit": {"f": split[0].f, "df": split[0].df, "p": split[0].p} if split else None,
        "curvature": fit.curvature
        and _last(fit.curvature) | {"terms": [e.name for e in fit.model.of_kind("squares")]},
    }


def _tested(regression: Regression, weights: Floats) -> list[Findings]:
    """Each row of weights times the coefficients, with its t-test."""
    estimates, errors = weights @ regression.coefficients, regression.errors(weights)
    columns = (estimates, errors, estimates / errors, regression.p_values(estimates / errors))
    keys = ("estimate", "error", "t", "p")
    return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]


def _last(regression: Regression) -> Findings:
    return _tested(regression, np.eye(len(regression.coefficients))[-1:])[0]


def _coefficients(fit: PolynomialFit) -> list[Findings]:
    names, weights = fit.model.scheffe(fit.terms)
    aliases = dict(zip((term.name for term in fit.terms), _aliases(fit), strict=True))
    return [
        {"term": name, **test, "aliases": aliases.get(name, [])}
        for name, test in zip(names, _tested(fit.regression, weights), strict=True)
    ]


def _aliases(fit: PolynomialFit) -> list[list[str]]:
    """For each term, those left out that are the same column; first those of strong factors."""
    sizes = dict(zip(fit.terms, np.abs(fit.regression.coefficients), strict=True))

    def strength(effect: ModelEffect) -> float:
        return min((sizes.get(parent.terms[0], 0) for parent in effect.parents), default=np.inf)

    others = terms_of(sorted(fit.left_out, key=strength, reverse=True))[1:]
    return [
        [term.name if sign > 0 else f"-{term.name}" for term, sign in same]
        for same in fit.model.aliases(fit.terms, others)
    ]


def _verdicts(fit: PolynomialFit, coefficients: list[Findings], table: list[Source]) -> Findings:
    """What the tables call clear: a term by its coefficient, and several by their joint test.

    The variance table credits a group with what it shares with later ones, so a group that is not
    also clear beside those is set apart.
    """
    terms = {each["term"] for each in coefficients if each["p"] < SIGNIFICANCE}
    groups = np.array(_groups(fit))
    verdicts: Findings = {"clear": [], "shared": []}
    for source in table:
        effects = [effect for effect in fit.effects if effect.group == source.name]
        single = [e for e in effects if len(e.terms) == 1 and e.kind != "parts"]
        found = [effect.name for effect in single if effect.terms[0].name in terms]
        verdicts["clear"] += found
        if effects and not found and source.p < SIGNIFICANCE:
            few, own = len(effects) <= 3, fit.regression.p_of(groups == source.name) < SIGNIFICANCE
            name = " + ".join(e.name for e in effects) if few else f"{source.name} as a whole"
            verdicts["clear" if own else "shared"].append(name)
    return verdicts


def _groups(fit: PolynomialFit) -> list[str]:
    """Each term's row of the variance table."""
    return ["", *(effect.group for effect in fit.effects for _ in effect.terms)]


def _if_added(fit: PolynomialFit, effect: ModelEffect) -> Findings:
    unknown = dict.fromkeys(("estimate", "error", "t", "p"), np.nan)
    if (regression := fit.with_effect(effect)) is None:
        return {"term": effect.name, **unknown}
    test = _last(regression) if len(effect.terms) == 1 else unknown
    return {"term": effect.name, **test, "p": regression.p_of_last(len(effect.terms))}


def _slopes(shape: Shape, effect: ModelEffect) -> list[Findings]:
    """Of a factor whose slope differs by level: that slope at the centre, for each level."""
    if effect.kind != "slopes" or effect.parents[0].kind != "linear":
        return []
    (number, category), model = effect.parents, shape.fit.model
    column = shape.space.names.index(category.name)
    step, slopes = np.eye(len(shape.origin))[[number.axis]], []
    for level in model.levels_with_slope(number, category):
        setting = np.where(np.arange(len(shape.others)) == column, level, shape.others)
        (test,) = _tested(shape.fit.regression, shape.slope(step, setting))
        name = shape.space.factors[column].levels[int(level)]
        slopes.append({"factor": number.name, "by": category.name, "level": name, **test})
    return slopes


def _canonical(problem: Problem, shape: Shape, varied: list[str]) -> Findings:
    canonical = shape.canonical()
    if canonical is None:
        lists: Findings = {"eigenvalues": [], "eigenvalue_margins": [], "eigenvectors": []}
        return {"kind": None, "stationary_point": None, "stationary": None, **lists}
    fitted = canonical.stationary and _point(problem, canonical.stationary)
    return {
        "kind": canonical.kind,
        "stationary_point": fitted and fitted["point"],
        "stationary": fitted,
        "eigenvalues": canonical.eigenvalues.tolist(),
        "eigenvalue_margins": canonical.margins.tolist(),
        "eigenvectors": [
            {n: part for n, part in zip(shape.coding.names, vector, strict=True) if n in varied}
            for vector in canonical.eigenvectors.tolist()
        ],
    }


def _point(problem: Problem, fitted: FittedPoint) -> Findings:
    return {
        "distance": fitted.distance,
        "point": problem.point(fitted.setting),
        "value": fitted.value,
        "low": fitted.low,
        "high": fitted.high,
        "beyond": fitted.beyond,
    }
