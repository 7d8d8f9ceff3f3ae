"""gresp analyze"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import format_number, heading, say, show_table
from gmbl.cli.shell.parameters import json_option
from gresp.analysis import SIGNIFICANCE
from gresp.cli.common import open_study, rounded, settings_text, span_text
from gresp.cli.options import runs_argument, study_options

if TYPE_CHECKING:
    from gresp.analysis.findings import Findings
    from gresp.spec.studyfile import StudySpec

_FAR = 2  # times as far from the centre as any run, a stationary point means nothing
_BEYOND = {
    None: "",
    "bounds": "outside the bounds",
    "constraints": "against a constraint",
    "runs": "further out than any run",
}


@command
@runs_argument
@study_options
@json_option
def analyze(runs: str, typed: StudySpec, as_json: bool) -> None:
    """Fit a second-order polynomial and explain it.

    For each response with a goal: the coefficients in coded units (LO:HI is -1:1), lack of fit,
    suspect runs, the canonical analysis, and the path of steepest ascent or the ridge.
    """
    from gmbl.data.text import find_name
    from gresp.analysis.findings import analyze_response
    from gresp.objectives import Goal

    problem = open_study(runs, typed, needs_goal=False).problem
    goals = problem.goals or [Goal(name, "maximize") for name in problem.responses]
    named = list(typed.goals) or typed.responses
    analyses = [
        analyze_response(problem, goal)
        for goal in sorted(goals, key=lambda goal: find_name(named, goal.response) is None)
    ]
    for findings in analyses:
        output.notices(findings["notices"])
        if not as_json:
            _print_analysis(findings)
    if as_json:
        output.print_json(analyses[0] | {"responses": analyses})


def _print_analysis(findings: Findings) -> None:
    heading(f"{findings['response']}: {findings['model']} fit to {findings['runs']} runs")
    for finding in (_quality, _lack_of_fit, _suspects, _chance, _shape, _fixed):
        if text := finding(findings):
            say(f"  {text}")
    _print_coefficients(findings)
    _print_variance(findings)
    if findings["kind"]:
        _print_canonical(findings)
    if findings["path"]:
        _print_path(findings)


def _quality(findings: Findings) -> str:
    if math.isnan(findings["noise"]):
        return "The fit passes through every run, so it cannot tell how large the noise is."
    unseen = findings["predicted_r2"]
    if math.isnan(unseen):
        aside = ""
    elif unseen > 0:
        aside = f" ({unseen:.1%} for runs left out of it)"
    else:
        aside = " (but for runs left out of it, it does worse than their mean)"
    return (
        f"The fit explains {findings['r2']:.1%} of the variation{aside}. "
        f"Runs scatter around it by {format_number(findings['noise'], 3)}."
    )


def _lack_of_fit(findings: Findings) -> str:
    test = findings["lack_of_fit"]
    if math.isnan(findings["noise"]):
        return ""
    if test is None:
        return (
            "Lack of fit cannot be tested: that takes repeated runs, and more settings than terms."
        )
    if math.isnan(test["p"]):
        return (
            "Lack of fit: repeated runs agree exactly, so all the scatter is the fit's own error."
        )
    if test["p"] >= SIGNIFICANCE:
        return f"No sign of lack of fit (p {_p(test['p'])})."
    return (
        f"Lack of fit (p {_p(test['p'])}): the fit misses by more than repeated runs differ. "
        + (
            "gresp optimize fits a more flexible surface."
            if findings["kind"]
            else "The likely cause is curvature, which these runs cannot assign to a factor."
        )
    )


def _suspects(findings: Findings) -> str:
    suspects = [
        f"Suspect run on line {run['line']}: it has {format_number(run['observed'])} where the "
        f"others predict {rounded(run['expected'], findings['noise'])}. Check or repeat it."
        for run in findings["suspect_runs"]
    ]
    return " ".join(suspects)


def _chance(findings: Findings) -> str:
    if not findings["p"] >= SIGNIFICANCE or not findings["path"]:
        return ""
    return (
        f"Taken together, the fitted effects do not stand out from the scatter (p "
        f"{_p(findings['p'])}), so the shape and the path may be chance."
    )


def _shape(findings: Findings) -> str:
    kind, fitted, name = findings["kind"], findings["stationary"], findings["response"]
    onward = "For better values, follow the path below."
    if kind is None:
        return f"With no curvature fitted, there is no peak to locate. {onward}" * bool(
            findings["path"]
        )
    if fitted is None:
        return f"The surface is a rising ridge, with no level point. {onward}"
    if fitted["distance"] > _FAR * findings["reach"]:
        return f"The surface is a slope or ridge: its {kind} lies far from the runs. {onward}"
    margin = (fitted["high"] - fitted["low"]) / 2
    point = {n: v for n, v in fitted["point"].items() if n not in findings["fixed"]}
    text = f"The surface has a {kind} at {settings_text(point, 5)}, "
    text += f"where {name} is {rounded(fitted['value'], margin)}"
    text += "." if math.isnan(margin) else f" (95%: {span_text(fitted['low'], fitted['high'])})."
    wanted = {"maximize": "maximum", "minimize": "minimum"}.get(findings["goal"])
    if fitted["beyond"]:
        text += f" That point is {_BEYOND[fitted['beyond']]}."
    if kind == "saddle":
        text += f" A saddle is no optimum: {name} rises one way and falls another."
    elif wanted and kind not in (wanted, "ridge"):
        text += f" That is the worst point, since the goal is to {findings['goal']}."
    if kind != wanted or fitted["beyond"]:
        text += f" {onward}"
    elif any(map(_unclear, findings["eigenvalues"], findings["eigenvalue_margins"])):
        text += " Along some axis the curvature is within the noise, so its place is uncertain."
    return text


def _fixed(findings: Findings) -> str:
    fixed = findings["fixed"]
    return f"Points and predictions are for {settings_text(fixed)}." if fixed else ""


def _print_coefficients(findings: Findings) -> None:
    heading("Coefficients, in coded units (a factor's LO:HI is -1:1)")
    rows = [
        [c["term"], c["estimate"], _short(c["error"]), _p(c["p"]), _mark(c["p"]) if i else ""]
        for i, c in enumerate(findings["coefficients"])
    ]
    show_table(["term", "estimate", "std error", "p", ""], rows, digits=5)
    if findings["eliminated"]:
        rest = ", ".join(findings["eliminated"])
        say(f"  The equalities fix {rest}, so each effect is at the expense of {rest}.")


def _print_variance(findings: Findings) -> None:
    heading("Analysis of variance")
    rows = [
        [s["name"], s["df"], s["sum_of_squares"], _short(s["f"]), _p(s["p"])]
        for s in findings["anova"]
    ]
    show_table(["source", "df", "sum of squares", "F", "p"], rows, digits=4)


def _print_canonical(findings: Findings) -> None:
    heading("Canonical analysis: the curvature along each principal axis, and its direction")
    rows = []
    for value, margin, vector in zip(
        findings["eigenvalues"],
        findings["eigenvalue_margins"],
        findings["eigenvectors"],
        strict=True,
    ):
        curve = "curves up" if value > 0 else "curves down"
        verdict = "may be flat" if _unclear(value, margin) else curve
        rows.append([value, _short(margin), *(f"{part:z.2f}" for part in vector.values()), verdict])
    show_table(["eigenvalue", "+/- (95%)", *findings["eigenvectors"][0], ""], rows, digits=5)


def _print_path(findings: Findings) -> None:
    name, best = (
        findings["response"],
        "highest" if findings["path_direction"] == "ascent" else "lowest",
    )
    if findings["kind"]:
        heading(f"Ridge path: the {best} {name} at each coded distance from the centre")
    else:
        heading(f"Path of steepest {findings['path_direction']}, by coded distance from the centre")
    factors = [factor for factor in findings["path"][0]["point"] if factor not in findings["fixed"]]
    rows = [
        [
            fitted["distance"],
            *(fitted["point"][factor] for factor in factors),
            rounded(fitted["value"], (fitted["high"] - fitted["low"]) / 2),
            _short((fitted["high"] - fitted["low"]) / 2, 2),
            _BEYOND[fitted["beyond"]],
        ]
        for fitted in findings["path"]
    ]
    show_table(["distance", *factors, name, "+/- (95%)", ""], rows, digits=5)


def _unclear(eigenvalue: float, margin: float) -> bool:
    return not eigenvalue or abs(eigenvalue) <= margin


def _short(value: float, digits: int = 3) -> str:
    return format_number(value, digits)


def _p(p: float) -> str:
    return "" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def _mark(p: float) -> str:
    return "clear" if p < SIGNIFICANCE else ""
