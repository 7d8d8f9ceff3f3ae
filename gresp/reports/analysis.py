"""The second-order analysis in words and tables, as `Study.analyze` and `gresp analyze` give it."""

import math
import re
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
from gresp.analysis.findings import Findings, findings_of
from gresp.analysis.fitted_study import FittedStudy
from gresp.analysis.terms import DRIFT
from gresp.optimization.objectives import Goal
from gresp.reports.notices import notices_of, suspects_of
from gresp.reports.words import lines_text, rounded, settings_text, span_text

_DIGITS = 5
_ALIASES_WIDTH = 28  # characters in the table
_INFLATED, _LONGEST_EQUATION = 10, 60  # the latter in terms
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
        name, left_out = goal.response, study.left_out(goal.response)
        self.fit = study.polynomial(name)
        self.findings = findings_of(study.problem, goal, self.fit)
        self.findings["drift"] = _drift_of(study, self.findings)
        self.notices = list(self.fit.notices)
        suspects = self.findings["suspect_runs"]
        with suppress(GmblError):  # The other fit may be impossible.
            fitted = {study.problem.lines[row] for row in self.fit.rows}
            doubted = {run["line"] for run in suspects} | {odd.line for odd in study.odd_settings}
            if kept := sorted(doubted & fitted):
                other = findings_of(study.problem, goal, study.polynomial(name, kept))
                self.notices.append(f"Without {lines_text(kept)}, {_in_brief(other)}")
        with suppress(GmblError):
            if left_out:
                whole = study.as_it_stands
                other = findings_of(whole.problem, goal, whole.polynomial(name))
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
        if findings["scale"] != findings["response"]:
            title += f", of {findings['scale']}"
        of_fit = (_quality, _groups, _drift, _simplified, _lack_of_fit, _curvature, _suspects)
        of_effects = (_effects, _collinear, _aliases, _slopes, _chance, _shape, _fixed)
        words = [text for tell in (*of_fit, *of_effects) if (text := tell(findings))]
        tables = (_coefficients, _equation, _slopes_table, _left_out, _variance, _canonical, _path)
        return [Section(title, words), *(each for table in tables if (each := table(findings)))]


def _drift_of(study: FittedStudy, findings: Findings) -> Findings | None:
    tests = [each for each in findings["coefficients"] if each["term"] == DRIFT]
    if not tests or not (clock := study.structure.clock):
        return None
    return {"by": clock.name, **{key: tests[0][key] for key in ("estimate", "error", "p")}}


def _in_brief(findings: Findings) -> str:
    shape = f", have a {findings['kind']}" if findings["kind"] else ""
    clear = f"find {listed(findings['clear'])} clear" if findings["clear"] else "find no effect"
    explained = f"explain {findings['r2']:.0%} of the variation"
    return f"the fit of {findings['response']} would {explained}{shape}, and {clear}."


def _quality(findings: Findings) -> str:
    if findings["dispersion"] is not None:
        text = f"The fit explains {findings['r2']:.1%} of the deviance."
        if findings["error"]["source"] != "overdispersion":
            return text
        return (
            f"{text} The runs' variance is {format_number(findings['dispersion'], 2)} times what "
            f"the {findings['family']} family allows, so tests and intervals are widened by that."
        )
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
    where = "within their groups" if findings["groups"] else "around it"
    scatter = f"Runs scatter {where} by {format_number(findings['noise'], 3)}"
    if findings["scale"] == f"log({findings['response']})":
        scatter += f", which is a factor of {format_number(math.exp(findings['noise']), 3)}"
    return f"The fit explains {findings['r2']:.1%} of the variation{aside}. {scatter}."


def _groups(findings: Findings) -> str:
    sentences = []
    for group in findings["groups"]:
        name, variance, constant = group["name"], group["variance"], listed(group["constant"])
        groups = (
            f"{group['count']} {name if name.startswith('whole plots') else f'groups of {name}'}"
        )
        if math.isnan(variance):
            sentences.append(
                f"The terms use up all {groups}, so what differs only between them cannot be "
                "tested. Add groups, or state fewer --terms."
            )
        elif not variance:
            sentences.append(f"The {groups} differ no more than their runs do.")
        else:
            size = f"{_short(variance**0.5)} (variance {_short(variance)}, by REML)"
            tested = f", and {constant} can be tested only against that" if constant else ""
            sentences.append(f"The {groups} scatter by a further {size}{tested}.")
    return " ".join(sentences)


def _drift(findings: Findings) -> str:
    if not (drift := findings["drift"]):
        return ""
    return (
        f"From the first run to the latest, {findings['scale']} drifts by "
        f"{rounded(drift['estimate'], drift['error'])} with {drift['by']} (p {_p(drift['p'])})."
    )


def _simplified(findings: Findings) -> str:
    if not findings["simplified"]:
        return ""
    return "The runs need no products or squares. --terms quadratic fits them all the same."


def _collinear(findings: Findings) -> str:
    pairs = [
        f"{' and '.join(pair['factors'])} (correlation {pair['correlation']:.2f})"
        for pair in findings["collinear"]
    ]
    inflated = [
        f"{each['term']} (VIF {each['vif']:.0f})"
        for each in findings["coefficients"]
        if each["vif"] > _INFLATED and each["term"] in findings["coding"]
    ]
    sentences = [f"These vary together: {listed(pairs, 4)}."] if pairs else []
    sentences += [f"Other terms nearly repeat {listed(inflated, 4)}."] if inflated else []
    if not sentences:
        return ""
    advice = "So their effects are hard to tell apart. gresp design --augment N adds runs that do."
    return " ".join(["Collinearity.", *sentences, advice])


def _lack_of_fit(findings: Findings) -> str:
    test = findings["lack_of_fit"]
    if math.isnan(findings["noise"]) or findings["dispersion"] is not None:
        return ""
    if test is None and findings["groups"]:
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
        f"others predict {rounded(run['expected'], _noise_at(findings, run))}. Check or repeat it."
        for run in findings["suspect_runs"]
        if not run["left_out"]
    ]
    return " ".join(suspects)


def _noise_at(findings: Findings, run: Findings) -> float:
    return findings["noise"] * (abs(run["expected"]) if findings["family"] == "lognormal" else 1)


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
    tests = findings["coefficients"][1:]
    if findings["groups"] and any(each["p"] * len(tests) < SIGNIFICANCE for each in tests):
        return ""  # A joint test is only as sharp as its stratum with the fewest runs.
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
        if findings["model"] != "first-order":
            flat = f"The surface has no level point near the best run. {onward}"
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
        cells[2:2] = _error_df(findings, _short(each["df"]))
        rows.append([each["term"], *cells, mark, _same_as(each["aliases"])])
    aliased = "same column as" if any(row[-1] for row in rows) else ""
    names = ["term", "estimate", "std error", *_error_df(findings, "df"), "p", "", aliased]
    blocks: list[Block] = [Table(names, rows, _DIGITS)]
    if rest := ", ".join(findings["eliminated"]):
        blocks.append(f"The equalities fix {rest}, so each effect is at the expense of {rest}.")
    if not parts:
        return Section("Coefficients, in coded units (a factor's LO:HI is -1:1)", blocks)
    blocks.append(
        f"A part's coefficient is {findings['scale']} with that part alone. A quarter of a "
        "product's is what an even blend of the two gains over their mean."
    )
    return Section("Coefficients, for each part as a share of the whole", blocks)


def _error_df(findings: Findings, cell: str) -> list[str]:
    """In groups, each test has degrees of freedom of its own."""
    return [cell] if findings["groups"] else []


def _equation(findings: Findings) -> Section:
    title, lines = "The equation in natural units", [""]
    if len(findings["natural_coefficients"]) > _LONGEST_EQUATION:
        return Section(title, ["It is too long to show, and --json has it."])
    for term in re.split(r"(?= [-+] [0-9])", findings["equation"]):
        if lines[-1] and len(lines[-1] + term) > LONGEST_LINE - 6:
            lines.append("")
        lines[-1] += term
    aside = (
        ["A level in brackets is 1 where it holds, and else 0."] if "*[" in "".join(lines) else []
    )
    return Section(title, [*map(str.strip, lines), *aside])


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
    is_mixed, is_counted = bool(findings["groups"]), findings["dispersion"] is not None
    # Sums of squares from different strata cannot be compared.
    key, name = ("error_df", "error df") if is_mixed else ("sum_of_squares", "sum of squares")
    rows = [[s["name"], s["df"], s[key], _short(s["f"]), _p(s["p"])] for s in findings["anova"]]
    if is_counted and not is_mixed:
        return Section(
            "Analysis of deviance", [Table(["source", "df", "deviance", "F", "p"], rows, 4)]
        )
    return Section("Analysis of variance", [Table(["source", "df", name, "F", "p"], rows, 4)])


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
    if findings["path_kind"] == "ridge":
        best = "highest" if direction == "ascent" else "lowest"
        title = f"Ridge path: the {best} {name} at each coded distance from the centre"
    else:
        title = f"Path of steepest {direction}, by coded distance from the centre"
    factors = [factor for factor in findings["path"][0]["point"] if factor not in findings["fixed"]]
    is_even = findings["scale"] == name
    rows = [
        [
            fitted["distance"],
            *(fitted["point"].get(factor) for factor in factors),
            rounded(fitted["value"], (fitted["high"] - fitted["low"]) / 2)
            if is_even
            else _short(fitted["value"]),
            _short((fitted["high"] - fitted["low"]) / 2, 2)
            if is_even
            else f"{_short(fitted['low'])} to {_short(fitted['high'])}",
            _BEYOND[fitted["beyond"]],
        ]
        for fitted in findings["path"]
    ]
    names = ["distance", *factors, name, "+/- (95%)" if is_even else "95%", ""]
    return Section(title, [Table(names, rows, _DIGITS)])


def _unclear(eigenvalue: float, margin: float) -> bool:
    return not eigenvalue or abs(eigenvalue) <= margin


def _short(value: float, digits: int = 3) -> str:
    return format_number(value, digits)


def _p(p: float) -> str:
    return "" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def _mark(p: float) -> str:
    return "clear" if p < SIGNIFICANCE else ""
