"""The whole analysis of one response as plain data, which is also its JSON."""

from dataclasses import asdict
from typing import Any

import numpy as np

from gmbl.arrays import Floats
from gresp.analysis import SIGNIFICANCE
from gresp.analysis.canonical import FittedPoint, Shape
from gresp.analysis.equation import equation, natural_coefficients, on_its_scale
from gresp.analysis.polynomial import PolynomialFit
from gresp.analysis.regression import Regression, Source
from gresp.analysis.terms import ModelEffect, standardized, terms_of
from gresp.optimization.objectives import Goal
from gresp.runs.labels import is_constant_within, numbered
from gresp.runs.problem import Problem
from gresp.surfaces.scales import family_of

Findings = dict[str, Any]
_TOGETHER, _MOST_PAIRS = 0.7, 20


def findings_of(problem: Problem, goal: Goal, fit: PolynomialFit) -> Findings:
    model, shape = fit.model, Shape(fit, goal)
    (path, is_ridge), natural = shape.path(), natural_coefficients(fit)
    names = model.coding.names
    varied = [name for name, row in zip(names, shape.basis, strict=True) if row.any()]
    return {
        "response": goal.response,
        "goal": goal.kind,
        "runs": len(fit.rows),
        "model": _model_name(fit, shape),
        "chosen": fit.chosen,
        "simplified": fit.simplified,
        "family": family_of(fit.transform).name,
        "scale": on_its_scale(goal.response, fit.transform),
        **_statistics(fit),
        "groups": _groups(problem, fit),
        "collinear": _collinear(fit),
        "natural_coefficients": natural,
        "equation": equation(fit, goal.response, natural),
        "left_out": [_if_added(fit, effect) for effect in fit.left_out if effect.main],
        "slopes": [slope for effect in fit.effects for slope in _slopes(shape, effect)],
        "suspect_runs": [
            {
                "line": problem.lines[fit.rows[row]],
                "observed": problem.experiments.column(goal.response)[fit.rows[row]],
                "expected": float(fit.transform.inverse(np.array(expected))),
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
        "path_kind": "ridge" if is_ridge else "straight",
        "path": [_point(problem, fitted) for fitted in path],
        "notices": fit.notices,
    }


def _model_name(fit: PolynomialFit, shape: Shape) -> str:
    if not (shape.cubic and shape.curved):
        return "second-order" if shape.curved else "first-order"
    thirds = [effect for effect in fit.effects if effect.kind == "third-order"]
    parts = {fit.model.coding.names[axis] for axis in fit.model.parts}
    is_special = all(len(parts.intersection(effect.factors)) == 3 for effect in thirds)
    return "special cubic" if is_special else "third-order"


def _groups(problem: Problem, fit: PolynomialFit) -> list[Findings]:
    """Each way of grouping, with its variance and the factors that are constant in its groups."""
    if not (strata := fit.regression.strata):
        return []
    names, settings = list(problem.experiments.groups), fit.model.settings
    factors = [(i, f.name) for i, f in enumerate(problem.space.factors) if not f.block]
    found = []
    for place, way in enumerate(fit.runs.shared):
        labels = numbered(fit.runs.groups[:, way])
        is_known = strata.measured[place] and not fit.regression.exact
        found.append(
            {
                "name": names[way],
                "count": strata.counts[place],
                "variance": strata.variances[place] if is_known else np.nan,
                "constant": [n for i, n in factors if is_constant_within(settings[:, i], labels)],
            }
        )
    return found


def _collinear(fit: PolynomialFit) -> list[Findings]:
    """The pairs of numeric factors that vary together, the closest first."""
    linear = fit.model.of_kind("linear")
    columns = standardized(fit.model.matrix(terms_of(linear)[1:]))
    correlations = np.triu(columns.T @ columns, 1)
    pairs = [
        {"factors": [linear[i].name, linear[j].name], "correlation": correlations[i, j]}
        for i, j in zip(*np.nonzero(np.abs(correlations) > _TOGETHER), strict=True)
    ]
    return sorted(pairs, key=lambda pair: -round(abs(pair["correlation"]), 9))[:_MOST_PAIRS]


def _statistics(fit: PolynomialFit) -> Findings:
    regression = fit.regression
    split = regression.lack_of_fit(fit.replicates())
    table = regression.variance_table(_sources(fit)) + split
    numeric = sum(len(effect.terms) for effect in fit.effects if effect.numeric)
    coefficients = _coefficients(fit)
    return {
        "r2": regression.r2,
        "adjusted_r2": regression.adjusted_r2,
        "predicted_r2": regression.predicted_r2,
        "noise": regression.noise,
        "error": regression.error._asdict(),
        "dispersion": getattr(regression, "dispersion", None),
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
    columns = (
        estimates,
        errors,
        estimates / errors,
        regression.p_values(weights),
        regression.df_of(weights),
    )
    keys = ("estimate", "error", "t", "p", "df")
    return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]


def _last(regression: Regression) -> Findings:
    return _tested(regression, np.eye(len(regression.coefficients))[-1:])[0]


def _coefficients(fit: PolynomialFit) -> list[Findings]:
    terms, weights = fit.model.scheffe(fit.terms)
    aliases = dict(zip(fit.terms, _aliases(fit), strict=True))
    # A mixture's parts are collinear by their nature.
    inflation = np.full(len(terms), np.nan) if fit.model.parts else fit.regression.inflation()
    return [
        {"term": term.name, **test, "vif": vif, "aliases": aliases.get(term, [])}
        for term, test, vif in zip(terms, _tested(fit.regression, weights), inflation, strict=True)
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
    groups = np.array(_sources(fit))
    verdicts: Findings = {"clear": [], "shared": []}
    for source in table:
        effects = [effect for effect in fit.effects if fit.source_of(effect) == source.name]
        single = [e for e in effects if len(e.terms) == 1 and e.kind != "parts"]
        found = [effect.name for effect in single if effect.terms[0].name in terms]
        verdicts["clear"] += found
        if effects and not found and source.p < SIGNIFICANCE:
            few, own = len(effects) <= 3, fit.regression.p_of(groups == source.name) < SIGNIFICANCE
            name = " + ".join(e.name for e in effects) if few else f"{source.name} as a whole"
            verdicts["clear" if own else "shared"].append(name)
    return verdicts


def _sources(fit: PolynomialFit) -> list[str]:
    """Each term's row of the variance table."""
    return ["", *(fit.source_of(effect) for effect in fit.effects for _ in effect.terms)]


def _if_added(fit: PolynomialFit, effect: ModelEffect) -> Findings:
    unknown = dict.fromkeys(("estimate", "error", "t", "p", "df"), np.nan)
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
