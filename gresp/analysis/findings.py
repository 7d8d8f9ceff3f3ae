"""The whole analysis of one response as plain data, which is also its JSON."""

from dataclasses import asdict
from typing import Any

import numpy as np

from gresp.analysis.canonical import FittedPoint, Shape
from gresp.analysis.polynomial import Fit, fit_polynomial
from gresp.objectives import Goal
from gresp.runs.problem import Problem

Findings = dict[str, Any]


def analyze_response(problem: Problem, goal: Goal) -> Findings:
    experiments = problem.experiments
    y = experiments.column(goal.response)
    fit = fit_polynomial(problem.space, experiments.settings, y, goal.response)
    shape = Shape(problem.space, fit, goal)
    varied = [name for name, row in zip(fit.coding.names, shape.basis, strict=True) if row.any()]
    return {
        "response": goal.response,
        "goal": goal.kind,
        "runs": len(fit.rows),
        "model": "second-order" if shape.curved else "first-order",
        **_statistics(fit),
        "suspect_runs": [
            {
                "line": problem.lines[fit.rows[row]],
                "observed": fit.regression.y[row],
                "expected": expected,
                "studentized_residual": t,
            }
            for row, expected, t in fit.regression.suspects()
        ],
        "coding": {
            axis.factor.name: {"centre": axis.centre, "half_range": axis.half, "log": axis.log}
            for axis in fit.coding.axes
        },
        "eliminated": [fit.coding.names[axis] for axis in fit.eliminated],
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


def _statistics(fit: Fit) -> Findings:
    regression = fit.regression
    errors = regression.errors(np.eye(len(fit.terms)))
    t = regression.coefficients / errors
    columns = zip(
        fit.terms, regression.coefficients, errors, t, regression.p_values(t), strict=True
    )
    split = regression.lack_of_fit(fit.replicates())
    table = regression.variance_table([term.group for term in fit.terms]) + split
    return {
        "r2": regression.r2,
        "adjusted_r2": regression.adjusted_r2,
        "predicted_r2": regression.predicted_r2,
        "noise": regression.noise,
        "p": regression.p_of_last(sum(bool(term.axes) for term in fit.terms)),
        "coefficients": [
            {"term": term.name, "estimate": estimate, "error": error, "t": t, "p": p}
            for term, estimate, error, t, p in columns
        ],
        "anova": [asdict(source) for source in table],
        "lack_of_fit": {"f": split[0].f, "df": split[0].df, "p": split[0].p} if split else None,
    }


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
            {n: part for n, part in zip(shape.fit.coding.names, vector, strict=True) if n in varied}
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
