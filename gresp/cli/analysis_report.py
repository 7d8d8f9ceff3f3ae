"""The analysis for a reader: what it means first, and then the tables behind it."""

import math

from gmbl.cli.shell.output import format_number, heading, say, show_table
from gresp.analysis.regression import SIGNIFICANCE
from gresp.analysis.summary import Summary
from gresp.cli.wording import rounded, settings_text, span_text

_FAR = 2  # times as far from the centre as any run, a stationary point means nothing
_BEYOND = {
    None: "",
    "bounds": "outside the bounds",
    "constraints": "against a constraint",
    "runs": "further out than any run",
}


def print_analysis(summary: Summary) -> None:
    heading(f"{summary['response']}: {summary['model']} fit to {summary['runs']} runs")
    for finding in (_quality, _lack_of_fit, _suspects, _chance, _shape, _fixed):
        if text := finding(summary):
            say(f"  {text}")
    _print_coefficients(summary)
    _print_variance(summary)
    if summary["kind"]:
        _print_canonical(summary)
    if summary["path"]:
        _print_path(summary)


def _quality(summary: Summary) -> str:
    if math.isnan(summary["noise"]):
        return "The fit passes through every run, so it cannot tell how large the noise is."
    unseen = summary["predicted_r2"]
    if math.isnan(unseen):
        aside = ""
    elif unseen > 0:
        aside = f" ({unseen:.1%} for runs left out of it)"
    else:
        aside = " (but for runs left out of it, it does worse than their mean)"
    return (
        f"The fit explains {summary['r2']:.1%} of the variation{aside}. "
        f"Runs scatter around it by {format_number(summary['noise'], 3)}."
    )


def _lack_of_fit(summary: Summary) -> str:
    test = summary["lack_of_fit"]
    if math.isnan(summary["noise"]):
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
            if summary["kind"]
            else "The likely cause is curvature, which these runs cannot assign to a factor."
        )
    )


def _suspects(summary: Summary) -> str:
    suspects = [
        f"Suspect run on line {run['line']}: it has {format_number(run['observed'])} where the "
        f"others predict {rounded(run['expected'], summary['noise'])}. Check or repeat it."
        for run in summary["suspect_runs"]
    ]
    return " ".join(suspects)


def _chance(summary: Summary) -> str:
    if not summary["p"] >= SIGNIFICANCE or not summary["path"]:
        return ""
    return (
        f"Taken together, the fitted effects do not stand out from the scatter (p "
        f"{_p(summary['p'])}), so the shape and the path may be chance."
    )


def _shape(summary: Summary) -> str:
    kind, spot, name = summary["kind"], summary["stationary"], summary["response"]
    onward = "For better values, follow the path below."
    if kind is None:
        return f"With no curvature fitted, there is no peak to locate. {onward}" * bool(
            summary["path"]
        )
    if spot is None:
        return f"The surface is a rising ridge, with no level point. {onward}"
    if spot["distance"] > _FAR * summary["reach"]:
        return f"The surface is a slope or ridge: its {kind} lies far from the runs. {onward}"
    margin = (spot["high"] - spot["low"]) / 2
    point = {n: v for n, v in spot["point"].items() if n not in summary["fixed"]}
    text = f"The surface has a {kind} at {settings_text(point, 5)}, "
    text += f"where {name} is {rounded(spot['value'], margin)}"
    text += "." if math.isnan(margin) else f" (95%: {span_text(spot['low'], spot['high'])})."
    wanted = {"maximize": "maximum", "minimize": "minimum"}.get(summary["goal"])
    if spot["beyond"]:
        text += f" That point is {_BEYOND[spot['beyond']]}."
    if kind == "saddle":
        text += f" A saddle is no optimum: {name} rises one way and falls another."
    elif wanted and kind not in (wanted, "ridge"):
        text += f" That is the worst point, since the goal is to {summary['goal']}."
    if kind != wanted or spot["beyond"]:
        text += f" {onward}"
    elif any(map(_unclear, summary["eigenvalues"], summary["eigenvalue_margins"])):
        text += " Along some axis the curvature is within the noise, so its place is uncertain."
    return text


def _fixed(summary: Summary) -> str:
    fixed = summary["fixed"]
    return f"Points and predictions are for {settings_text(fixed)}." if fixed else ""


def _print_coefficients(summary: Summary) -> None:
    heading("Coefficients, in coded units (a factor's LO:HI is -1:1)")
    rows = [
        [c["term"], c["estimate"], _short(c["error"]), _p(c["p"]), _mark(c["p"]) if i else ""]
        for i, c in enumerate(summary["coefficients"])
    ]
    show_table(["term", "estimate", "std error", "p", ""], rows, digits=5)
    if summary["eliminated"]:
        rest = ", ".join(summary["eliminated"])
        say(f"  The equalities fix {rest}, so each effect is at the expense of {rest}.")


def _print_variance(summary: Summary) -> None:
    heading("Analysis of variance")
    rows = [
        [s["name"], s["df"], s["sum_of_squares"], _short(s["f"]), _p(s["p"])]
        for s in summary["anova"]
    ]
    show_table(["source", "df", "sum of squares", "F", "p"], rows, digits=4)


def _print_canonical(summary: Summary) -> None:
    heading("Canonical analysis: the curvature along each principal axis, and its direction")
    rows = []
    for value, margin, vector in zip(
        summary["eigenvalues"], summary["eigenvalue_margins"], summary["eigenvectors"], strict=True
    ):
        curve = "curves up" if value > 0 else "curves down"
        verdict = "may be flat" if _unclear(value, margin) else curve
        rows.append([value, _short(margin), *(f"{part:z.2f}" for part in vector.values()), verdict])
    show_table(["eigenvalue", "+/- (95%)", *summary["eigenvectors"][0], ""], rows, digits=5)


def _print_path(summary: Summary) -> None:
    name, best = (
        summary["response"],
        "highest" if summary["path_direction"] == "ascent" else "lowest",
    )
    if summary["kind"]:
        heading(f"Ridge path: the {best} {name} at each coded distance from the centre")
    else:
        heading(f"Path of steepest {summary['path_direction']}, by coded distance from the centre")
    factors = [factor for factor in summary["path"][0]["point"] if factor not in summary["fixed"]]
    rows = [
        [
            spot["distance"],
            *(spot["point"][factor] for factor in factors),
            rounded(spot["value"], (spot["high"] - spot["low"]) / 2),
            _short((spot["high"] - spot["low"]) / 2, 2),
            _BEYOND[spot["beyond"]],
        ]
        for spot in summary["path"]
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
