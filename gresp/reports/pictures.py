"""The pictures of a study, as `Study.graph` and `gresp graph` give them."""

from collections.abc import Sequence
from dataclasses import replace

from gmbl.plot.chart import Chart
from gmbl.reports.picture import Picture
from gresp.analysis.fitted_study import FittedStudy
from gresp.reports.analysis import Analysis
from gresp.reports.effects_chart import analysis_chart
from gresp.reports.front_chart import front_panels
from gresp.reports.optimum import Best, TradeOffs
from gresp.reports.surface_chart import contour_axes, study_chart
from gresp.reports.words import settings_text


def surface_picture(study: FittedStudy, axes: Sequence[str]) -> Picture:
    columns = contour_axes(study.problem.space, axes)
    best = Best(study)
    return Picture(surface_chart(study, best, columns), best.notices)


def surface_chart(study: FittedStudy, best: Best, axes: Sequence[int]) -> Chart:
    problem, optimum = study.problem, study.optimum
    title = f"{best.verdict}: {settings_text(best.point, 4)}"
    chart = study_chart(title, problem.space, problem.experiments, optimum, axes)
    if len(problem.goals) > 1:
        chart.groups[-1].extend(front_panels(study.front, optimum.settings))
    return chart


def front_picture(study: FittedStudy) -> Picture:
    notices = TradeOffs(study).notices
    title = f"Trade-offs of {' and '.join(goal.response for goal in study.problem.goals)}"
    notes = ["The front is predicted. gresp optimize --pareto prints its settings."]
    return Picture(Chart(title, notes, [front_panels(study.front)]), notices)


def effects_picture(analysis: Analysis) -> Picture:
    charts = [analysis_chart(each.fit, each.findings) for each in analysis.parts]
    later = [each.findings["response"] for each in analysis.parts[1:]]
    title = ", then of ".join([charts[0].title, *later])
    chart = replace(charts[0], title=title, groups=[chart.groups[0] for chart in charts])
    return Picture(chart, analysis.notices)
