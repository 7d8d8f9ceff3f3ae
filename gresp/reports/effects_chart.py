"""The pictures of a polynomial fit: its effects, their half-normal plot, and its residuals.

The half-normal plot has all the independent contrasts that the runs allow: the fitted terms, and
then the others, each less what those before it explain. Contrasts that are only noise lie on a line
through 0, whose slope is that noise.

Source: Daniel (1959).
"""

import numpy as np
from scipy.special import ndtri

from gmbl.arrays import Floats
from gmbl.plot.chart import Axis, Chart, Panel, Series
from gresp.analysis import SIGNIFICANCE
from gresp.analysis.findings import Findings
from gresp.analysis.polynomial import PolynomialFit
from gresp.analysis.terms import independent, terms_of

MOST_BARS = 14
MOST_NAMES = 8
MOST_CONTRASTS = 500
MOST_RUNS = 1000


def analysis_chart(fit: PolynomialFit, findings: Findings) -> Chart:
    effects = [_effects_panel(fit, findings), _half_normal_panel(fit, findings)]
    panels = [
        *filter(None, effects),
        *_run_panels(fit, findings["response" if fit.runs.family else "scale"]),
    ]
    notes = ["In the half-normal plot, effects that are only noise lie near the line."]
    if len(fit.rows) > MOST_RUNS:
        notes.append(f"Drawn: {MOST_RUNS:,} of {len(fit.rows):,} runs.")
    return Chart(f"Effects and residuals of {findings['response']}", notes, [panels])


def _effects_panel(fit: PolynomialFit, findings: Findings) -> Panel | None:
    """The largest coefficients, with those of the factors that were left out."""
    no_effects = {term.name for term in terms_of(fit.model.nuisances)}
    tests = [
        test
        for test in findings["coefficients"] + findings["left_out"]
        if test["term"] not in (*no_effects, *findings["mixture"]) and np.isfinite(test["estimate"])
    ]
    tests = sorted(tests, key=lambda test: -abs(test["estimate"]))[:MOST_BARS]
    if not tests:
        return None
    sizes, p = (np.array([test[key] for test in tests]) for key in ("estimate", "p"))
    places, unclear = np.arange(len(tests), dtype=float), p >= SIGNIFICANCE
    bars = [
        Series("bars", sizes[~unclear], places[~unclear], "clear" if np.isfinite(p).any() else ""),
        Series("bars", sizes[unclear], places[unclear], "not clear", group=1),
    ]
    names = Axis.of_levels("", [_with_alias(test) for test in tests])
    return Panel(Axis.around("coefficient", sizes, np.zeros(1)), names, bars)


def _with_alias(test: Findings) -> str:
    return " or ".join([test["term"], *test.get("aliases", [])[:1]])


def _half_normal_panel(fit: PolynomialFit, findings: Findings) -> Panel | None:
    left_out = sorted(fit.left_out, key=lambda effect: not effect.main)
    terms = terms_of([*fit.effects, *left_out])[:MOST_CONTRASTS]
    whiten, known = fit.regression.whiten, len(terms_of(fit.model.nuisances))
    chosen, contrasts = independent(whiten(fit.model.matrix(terms, centred=True)))
    sizes = np.abs(whiten(fit.regression.working) @ contrasts[:, known:])
    if len(sizes) < 2:
        return None
    order = np.argsort(-sizes, kind="stable")
    quantiles = ndtri(1 - (np.arange(len(sizes)) + 0.5) / (2 * len(sizes)))
    tests = {test["term"]: test for test in findings["coefficients"]}
    noise = findings["error"]["noise"]
    names = [
        _with_alias(tests[name]) if name in tests and not size < 2 * noise else ""
        for name, size in ((terms[chosen[known + i]].name, sizes[i]) for i in order[:MOST_NAMES])
    ]
    heights = np.array([0, quantiles[0]])
    series = [
        Series("guide", noise * heights, heights),
        Series("points", sizes[order], quantiles, names=tuple(names)),
    ]
    across = Axis.around("size of the effect", sizes, np.zeros(1))
    return Panel(across, Axis.around("half-normal quantile", heights), series)


def _run_panels(fit: PolynomialFit, response: str) -> list[Panel]:
    actual, residuals = fit.regression.y, fit.regression.residuals
    # Evenly from the lowest residual to the highest, so that those two are among them.
    count = min(len(actual), MOST_RUNS)
    shown = np.argsort(residuals)[np.linspace(0, len(actual) - 1, count).astype(int)]
    actual, residuals = actual[shown], residuals[shown]
    predicted, label = actual - residuals, f"predicted {response}"
    runs = [Series("points", actual, predicted)]
    panels = [Panel.with_diagonal(f"actual {response}", label, runs)]
    if not fit.regression.exact:
        numbers = fit.rows[shown] + 1.0
        panels.append(_residual_panel(Axis.around(label, predicted), predicted, residuals))
        panels.append(_residual_panel(Axis("run", 1, numbers.max(), "count"), numbers, residuals))
    return panels


def _residual_panel(across: Axis, positions: Floats, residuals: Floats) -> Panel:
    zero = Series("guide", np.array(across.limits()), np.zeros(2))
    points = Series("points", positions, residuals)
    return Panel(across, Axis.around("residual", residuals), [zero, points])
