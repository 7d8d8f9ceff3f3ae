"""The second-order analysis in words and tables, as `Study.analyze` and `gresp analyze` give it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from gmbl.data.text import Cell, listed
from gmbl.errors import GmblError
from gmbl.reports.sections import Block, Result, Section, Table
from gmbl.reports.text import LONGEST_LINE, format_number
from gmbl.serial import Json, to_json
from gresp.analysis import SIGNIFICANCE
from gresp.analysis.findings import Findings, analysis_of
from gresp.analysis.fitted_study import FittedStudy
from gresp.optimization.objectives import Goal
from gresp.reports.notices import notices_of, suspects_of
from gresp.reports.words import lines_text, rounded, settings_text, span_text

_DIGITS = 5
_ALIASES_WIDTH = 28  # characters in the table
_FAR = 2  # times as far from the centre as any run, a stationary point means nothing
_BEYOND = {
    None: "",
    "bounds": "outside the bounds",
    "constraints": "against a constraint",
    "runs": "further out than any run",
}


class Analysis(dict[str, Any], Result):
    """The keys of `analyze --json`: the first response's, and each one's under "responses"."""

    fold = LONGEST_LINE
    notices: Sequence[str] = ()

    def __init__(self, study: FittedStudy, goals: Sequence[Goal]) -> None:
        self.parts = [ResponseAnalysis(study, goal) for goal in goals]
        of_runs = notices_of(study, study.surfaces)
        each = [part.findings | {"notices": of_runs + part.notices} for part in self.parts]
        self.notices = tuple(dict.fromkeys(text for part in each for text in part["notices"]))
        super().__init__(each[0], notices=list(self.notices), responses=each)

    def sections(self) -> Sequence[Section]:
        return [section for part in self.parts for section in part.sections()]

    def to_json(self) -> Json:
        return to_json(dict(self))


class ResponseAnalysis:
    """Of the runs that the surface counts. `notices` are those of this fit alone."""

    def __init__(self, study: FittedStudy, goal: Goal) -> None:
        left_out = study.left_out(goal.response)
        self.fit, self.findings = analysis_of(study.problem, goal, left_out)
        self.notices = list(self.fit.notices)
        suspects = self.findings["suspect_runs"]
        with suppress(GmblError):  # The other fit may be impossible.
            fitted = {study.problem.lines[row] for row in self.fit.rows}
            doubted = {run["line"] for run in suspects} | {odd.line for odd in study.odd_settings}
            if kept := sorted(doubted & fitted):
                _, other = analysis_of(study.problem, goal, left_out + kept)
                self.notices.append(f"Without {lines_text(kept)}, {_in_brief(other)}")
        with suppress(GmblError):
            if left_out:
                _, other = analysis_of(study.table.problem, goal)
                if other["runs"] > self.findings["runs"]:
                    self.notices.append(f"With {lines_text(left_out)} as typed, {_in_brief(other)}")
        results = {
            each.line: {"observed": each.recorded, "expected": each.predicted}
            for each in suspects_of(study, study.surfaces)
            if each.output == goal.response
        }
        unknown = dict.fromkeys(("observed", "expected", "studentized_residual"), math.nan)
        suspects[:0] = [
            {"line": line, **unknown, **results.get(line, {}), "left_out": True}
            for line in left_out
        ]

    def sections(self) -> list[Section]:
        """The findings in words, a paragraph each, and then the tables."""
        findings = self.findings
        title = f"{findings['response']}: {findings['model']} fit to {findings['runs']} runs"
        if findings["mixture"]:
            title += " in Scheffé's form"
        tellers = (_quality, _lack_of_fit, _curvature, _suspects, _effects, _aliases, _slopes)
        words = [text for tell in (*tellers, _chance, _shape, _fixed) if (text := tell(findings))]
        tables = (_coefficients, _slopes_table, _left_out, _variance, _canonical, _path)
        return [Section(title, words), *(each for table in tables if (each := table(findings)))]


def _in_brief(findings: Findings) -> str:
    shape = f", have a {findings['kind']}" if findings["kind"] else ""
    clear = f"find {listed(findings['clear'])} clear" if findings["clear"] else "find no effect"
    explained = f"explain {findings['r2']:.0%} of the variation"
    return f"the fit of {findings['response']} would {explained}{shape}, and {clear}."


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
    return text if _curvature(findings) else f"{text} gresp optimize fits a more flexible surface."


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
    sentences = [f"Clear effects: {listed(clear, 20)}."] if clear else []
    if shared := findings["shared"]:
        sentences.append(f"Clear only until the later terms are fitted: {listed(shared)}.")
    if doubtful:
        sentences.append(f"Left out, as among so many it may be chance: {listed(doubtful)}.")
    if inert:
        sentences.append(f"No effect was found of {listed(inert, 20)}.")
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
        flat = f"With no curvature fitted, there is no peak to locate. {onward}"
        return flat if findings["path"] else ""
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


def _test_cells(test: Findings) -> list[Cell]:
    return [test["estimate"], _short(test["error"]), _p(test["p"])]


def _coefficients(findings: Findings) -> Section:
    parts, rows = findings["mixture"], []
    for each in findings["coefficients"]:
        # That a pure part's response is not 0 says nothing, and no more does the intercept's.
        cells = _test_cells(each | {"p": math.nan} if each["term"] in parts else each)
        mark = _mark(each["p"]) if each["term"] not in (*parts, "(intercept)") else ""
        rows.append([each["term"], *cells, mark, _same_as(each["aliases"])])
    aliased = "same column as" if any(row[-1] for row in rows) else ""
    blocks: list[Block] = [
        Table(["term", "estimate", "std error", "p", "", aliased], rows, _DIGITS)
    ]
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
    table = Table(["factor", "with", "slope", "std error", "p", ""], rows, _DIGITS)
    return Section("Slopes by level, at the centre", [table]) if rows else None


def _left_out(findings: Findings) -> Section | None:
    rows = [[each["term"], *_test_cells(each)] for each in findings["left_out"]]
    table = Table(["term", "estimate", "std error", "p"], rows, digits=3)
    return Section("Factors left out, each as it would be if added", [table]) if rows else None


def _variance(findings: Findings) -> Section:
    rows = [
        [s["name"], s["df"], s["sum_of_squares"], _short(s["f"]), _p(s["p"])]
        for s in findings["anova"]
    ]
    table = Table(["source", "df", "sum of squares", "F", "p"], rows, digits=4)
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
    table = Table(["eigenvalue", "+/- (95%)", *findings["eigenvectors"][0], ""], rows, _DIGITS)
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
    return Section(title, [Table(["distance", *factors, name, "+/- (95%)", ""], rows, _DIGITS)])


def _unclear(eigenvalue: float, margin: float) -> bool:
    return not eigenvalue or abs(eigenvalue) <= margin


def _short(value: float, digits: int = 3) -> str:
    return format_number(value, digits)


def _p(p: float) -> str:
    return "" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def _mark(p: float) -> str:
    return "clear" if p < SIGNIFICANCE else ""
