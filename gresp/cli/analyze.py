"""gresp analyze"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import format_number
from gmbl.cli.shell.parameters import json_option
from gmbl.data.text import Cell, find_name, listed
from gmbl.reports.sections import Block, Section, Table
from gresp.analysis import SIGNIFICANCE
from gresp.cli.common import open_study, rounded, settings_text, span_text
from gresp.cli.options import keep_outliers_option, runs_argument, study_options

if TYPE_CHECKING:
    from gresp.analysis.findings import Findings
    from gresp.analysis.polynomial import Fit
    from gresp.optimization.objectives import Goal
    from gresp.runs.problem import Problem
    from gresp.spec.studyfile import StudySpec
    from gresp.study import Study

_ALIASES_WIDTH = 28  # characters in the table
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
@keep_outliers_option
@json_option
def analyze(runs: str, typed: StudySpec, keep_outliers: bool, as_json: bool) -> None:
    """Fit a second-order polynomial and explain it.

    For each response with a goal: the effects in coded units (LO:HI is -1:1) with their aliases,
    lack of fit, suspect runs, the canonical analysis, and the path of steepest ascent or the ridge.
    If the runs are too few for all terms, it chooses among them.
    """
    from gresp.optimization.posterior import Options

    options = Options(surface="kriging", keep_outliers=keep_outliers)
    study = open_study(runs, typed, options, needs_goal=False)
    analyses = [analyzed(study, goal)[1] for goal in goals_to_analyze(study.problem, typed)]
    if as_json:
        output.print_json(analyses[0] | {"responses": analyses})
        return
    for findings in analyses:
        output.show_section(Section(title_of(findings), headline(findings)))
        for section in table_sections(findings):
            output.show_section(section)


def goals_to_analyze(problem: Problem, typed: StudySpec) -> list[Goal]:
    """Those that were typed come first. With no goals, each response is taken as one to raise."""
    from gresp.optimization.objectives import Goal

    goals = [goal for goal in problem.goals if not goal.on_factor]
    goals = goals or [Goal(name, "maximize") for name in problem.responses]
    named = list(typed.goals) or typed.responses
    return sorted(goals, key=lambda goal: find_name(named, goal.response) is None)


def analyzed(study: Study, goal: Goal) -> tuple[Fit, Findings]:
    """The fit and what it shows, with its notices printed."""
    fit, findings = study.analysis_of(goal)
    output.notices(findings["notices"])
    return fit, findings


def title_of(findings: Findings) -> str:
    form = " in Scheffé's form" * bool(findings["mixture"])
    return f"{findings['response']}: {findings['model']} fit to {findings['runs']} runs{form}"


def headline(findings: Findings) -> list[str]:
    """The findings in words, a paragraph each."""
    tellers = (_quality, _lack_of_fit, _curvature, _suspects, _effects, _aliases, _slopes, _chance)
    return [text for tell in (*tellers, _shape, _fixed) if (text := tell(findings))]


def table_sections(findings: Findings) -> list[Section]:
    tables = (_coefficients, _slopes_table, _left_out, _variance, _canonical, _path)
    return [section for table in tables if (section := table(findings))]


def _quality(findings: Findings) -> str:
    if (error := findings["error"])["source"] == "Lenth":
        return (
            "No runs are left over to measure the noise. Judged by the smaller effects (Lenth's "
            f"method), it is {format_number(error['noise'], 3)}."
        )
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
    text = f"Lack of fit (p {_p(test['p'])}): the fit misses by more than repeated runs differ."
    return text + " gresp optimize fits a more flexible surface." * (not _curvature(findings))


def _curvature(findings: Findings) -> str:
    test = findings["curvature"]
    if not test or not test["p"] < SIGNIFICANCE:
        return ""
    side = "above" if test["estimate"] < 0 else "below"
    return (
        f"The centre runs lie {rounded(abs(test['estimate']), test['error'])} {side} the corners' "
        f"mean (p {_p(test['p'])}). The likely cause is curvature, which these runs cannot assign "
        f"to a factor, as {listed(test['terms'], 4)} are the same column. It is left out of "
        "the fit, and of the noise that effects are tested against. To assign it, add runs with "
        "gresp design --augment N."
    )


def _suspects(findings: Findings) -> str:
    suspects = [
        f"Suspect run on line {run['line']}: it has {format_number(run['observed'])} where the "
        f"others predict {rounded(run['expected'], findings['noise'])}. Check or repeat it."
        for run in findings["suspect_runs"]
        if not run["left_out"]
    ]
    return " ".join(suspects)


def _effects(findings: Findings) -> str:
    clear, left_out = findings["clear"], findings["left_out"]
    doubtful = [each["term"] for each in left_out if each["p"] < SIGNIFICANCE]
    inert = [each["term"] for each in left_out if each["term"] not in doubtful]
    sentences = [f"Clear effects: {listed(clear, 20)}."] * bool(clear)
    if shared := findings["shared"]:
        sentences.append(f"Clear only until the later terms are fitted: {listed(shared)}.")
    if doubtful:
        sentences.append(f"Left out, as among so many it may be chance: {listed(doubtful)}.")
    sentences += [f"No effect was found of {listed(inert, 20)}."] * bool(inert)
    return " ".join(sentences)


def _aliases(findings: Findings) -> str:
    sentences = [
        f"{each['term']} is the same column as {listed(each['aliases'], 3)}."
        for each in findings["coefficients"]
        if each["aliases"] and each["p"] < SIGNIFICANCE
    ]
    advice = (
        "These runs cannot tell which of them acts. gresp design --augment N adds runs that can."
    )
    return " ".join([*sentences, advice]) if sentences else ""


def _slopes(findings: Findings) -> str:
    sentences, name = [], findings["response"]
    for (factor, by), slopes in groupby(findings["slopes"], lambda s: (s["factor"], s["by"])):
        levels: dict[str, list[str]] = {}
        for slope in slopes:
            way = f"{'raises' if slope['estimate'] > 0 else 'lowers'} {name}"
            way = "has no clear effect" if slope["p"] >= SIGNIFICANCE else way
            levels.setdefault(way, []).append(slope["level"])
        ways = ", and ".join(f"{way} with {listed(names)}" for way, names in levels.items())
        if len(levels) == 1:
            ways = f"{way} with each, by the slopes below"
        sentences.append(f"The slope of {factor} differs by {by}: more {factor} {ways}.")
    return " ".join(sentences)


def _chance(findings: Findings) -> str:
    whole, numeric = findings["model_p"], findings["p"]
    if len(findings["coefficients"]) == 1 or math.isnan(whole):
        return ""
    if whole >= SIGNIFICANCE:
        return (
            "Taken together, the fitted effects do not stand out from the scatter "
            f"(p {_p(whole)}), so any of them may be chance."
        )
    if numeric >= SIGNIFICANCE and findings["path"]:
        return (
            f"The model as a whole is clear (p {_p(whole)}). Its terms in numeric factors are less "
            f"sure (together, p {_p(numeric)}), so the shape and the path may be chance."
        )
    return ""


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
    inert = [each["term"] for each in findings["left_out"]]
    fixed = {name: value for name, value in findings["fixed"].items() if name not in inert}
    return f"Points and predictions are for {settings_text(fixed)}." if fixed else ""


def _table(names: Sequence[str], rows: Iterable[Sequence[Cell]], digits: int = 5) -> Table:
    def text(cell: Cell) -> str:
        return (
            cell if isinstance(cell, str) else "" if cell is None else format_number(cell, digits)
        )

    return Table(names, [list(map(text, row)) for row in rows])


def _test_cells(test: Findings) -> list[Cell]:
    return [test["estimate"], _short(test["error"]), _p(test["p"])]


def _coefficients(findings: Findings) -> Section:
    parts, rows = findings["mixture"], []
    for each in findings["coefficients"]:
        # That a pure part's response is not 0 says nothing, and no more does the intercept's.
        cells = _test_cells(each | {"p": math.nan} if each["term"] in parts else each)
        mark = _mark(each["p"]) if each["term"] not in (*parts, "(intercept)") else ""
        rows.append([each["term"], *cells, mark, _same_as(each["aliases"])])
    aliased = "same column as" * any(row[-1] for row in rows)
    blocks: list[Block] = [_table(["term", "estimate", "std error", "p", "", aliased], rows)]
    if rest := ", ".join(findings["eliminated"]):
        blocks.append(f"The equalities fix {rest}, so each effect is at the expense of {rest}.")
    if not parts:
        return Section("Coefficients, in coded units (a factor's LO:HI is -1:1)", blocks)
    blocks.append(
        f"A part's coefficient is {findings['response']} with that part alone. A quarter of a "
        "product's is what an even blend of the two gains over their mean."
    )
    return Section("Coefficients, for each part as a share of the whole", blocks)


def _same_as(aliases: list[str]) -> str:
    texts = (listed(aliases, most) for most in range(len(aliases), 1, -1))
    return next((text for text in texts if len(text) <= _ALIASES_WIDTH), listed(aliases, 1))


def _slopes_table(findings: Findings) -> Section | None:
    rows = [
        [s["factor"], f"{s['by']}={s['level']}", *_test_cells(s), _mark(s["p"])]
        for s in findings["slopes"]
    ]
    table = _table(["factor", "with", "slope", "std error", "p", ""], rows)
    return Section("Slopes by level, at the centre", [table]) if rows else None


def _left_out(findings: Findings) -> Section | None:
    rows = [[each["term"], *_test_cells(each)] for each in findings["left_out"]]
    table = _table(["term", "estimate", "std error", "p"], rows, digits=3)
    return Section("Factors left out, each as it would be if added", [table]) if rows else None


def _variance(findings: Findings) -> Section:
    rows = [
        [s["name"], s["df"], s["sum_of_squares"], _short(s["f"]), _p(s["p"])]
        for s in findings["anova"]
    ]
    table = _table(["source", "df", "sum of squares", "F", "p"], rows, digits=4)
    return Section("Analysis of variance", [table])


def _canonical(findings: Findings) -> Section | None:
    if not findings["kind"]:
        return None
    rows = []
    for value, margin, vector in zip(
        findings["eigenvalues"],
        findings["eigenvalue_margins"],
        findings["eigenvectors"],
        strict=True,
    ):
        curve = "curves up" if value > 0 else "curves down"
        verdict = "may be flat" if _unclear(value, margin) else curve
        margin = _short(margin) if value else ""
        rows.append([value, margin, *(f"{part:z.2f}" for part in vector.values()), verdict])
    table = _table(["eigenvalue", "+/- (95%)", *findings["eigenvectors"][0], ""], rows)
    title = "Canonical analysis: the curvature along each principal axis, and its direction"
    return Section(title, [table])


def _path(findings: Findings) -> Section | None:
    if not findings["path"]:
        return None
    name, direction = findings["response"], findings["path_direction"]
    if findings["kind"]:
        best = "highest" if direction == "ascent" else "lowest"
        title = f"Ridge path: the {best} {name} at each coded distance from the centre"
    else:
        title = f"Path of steepest {direction}, by coded distance from the centre"
    factors = [factor for factor in findings["path"][0]["point"] if factor not in findings["fixed"]]
    rows = [
        [
            fitted["distance"],
            *(fitted["point"].get(factor) for factor in factors),
            rounded(fitted["value"], (fitted["high"] - fitted["low"]) / 2),
            _short((fitted["high"] - fitted["low"]) / 2, 2),
            _BEYOND[fitted["beyond"]],
        ]
        for fitted in findings["path"]
    ]
    return Section(title, [_table(["distance", *factors, name, "+/- (95%)", ""], rows)])


def _unclear(eigenvalue: float, margin: float) -> bool:
    return not eigenvalue or abs(eigenvalue) <= margin


def _short(value: float, digits: int = 3) -> str:
    return format_number(value, digits)


def _p(p: float) -> str:
    return "" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def _mark(p: float) -> str:
    return "clear" if p < SIGNIFICANCE else ""
