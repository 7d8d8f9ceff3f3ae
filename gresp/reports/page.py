"""A whole study as one web page, as `Study.report` and `gresp report` give it."""

import os
from collections.abc import Sequence
from dataclasses import replace

from gmbl.errors import GmblError
from gmbl.reports.page import Page
from gmbl.reports.sections import Block, Notice, Section, Table
from gresp.analysis.fitted_study import FittedStudy
from gresp.optimization.objectives import Goal
from gresp.reports.analysis import ResponseAnalysis
from gresp.reports.effects_chart import analysis_chart
from gresp.reports.notices import notices_of
from gresp.reports.optimum import Best
from gresp.reports.pictures import surface_chart
from gresp.reports.ranges import Ranges
from gresp.reports.surface_chart import contour_axes
from gresp.runs.problem import Problem, as_texts

MOST_RUNS = 500  # listed on the page
_LEAD = "The best settings that the runs support, what each factor does, and how sure that is."


def study_page(study: FittedStudy, goals: Sequence[Goal], axes: Sequence[str]) -> Page:
    """`goals` are those to analyze."""
    problem, columns = study.problem, contour_axes(study.problem.space, axes)
    notices, of_best = notices_of(study, study.surfaces), []
    if problem.goals:
        best = Best(study)
        chart = replace(surface_chart(study, best, columns), title="Around the best settings.")
        ranges = (
            Ranges(study).sections() if problem.bounds and study.optimum.limits.is_known else []
        )
        notices = list(best.notices)
        of_best = [*best.sections(), *ranges, Section("The surface", [chart])]
    body = [*of_best[:1], Section("Notes", list(map(Notice, notices))), *of_best[1:]]
    for goal in goals:
        sections, own_notices = _analysis(study, goal)
        body += sections
        notices += own_notices
    body.append(
        Section("The study and its runs", [study.table.summary, *_runs(study.table.problem)])
    )
    title = f"Study of {os.path.basename(problem.table.source)}"
    return Page(title, _LEAD, body, tuple(dict.fromkeys(notices)))


def _analysis(study: FittedStudy, goal: Goal) -> tuple[list[Section], list[str]]:
    try:
        analysis = ResponseAnalysis(study, goal)
    except GmblError as error:
        if not study.problem.goals:  # Then the page would have nothing else to show.
            raise
        return [Section(goal.response, [Notice(str(error))])], [str(error)]
    first, *tables = analysis.sections()
    chart = replace(analysis_chart(analysis.fit, analysis.findings), title="Effects and residuals.")
    first = replace(first, blocks=[*first.blocks, *map(Notice, analysis.notices), chart])
    tables = [replace(each, title=f"{goal.response}: {each.title}") for each in tables]
    return [first, *tables], analysis.notices


def _runs(problem: Problem) -> list[Block]:
    """The study's own columns: notes and ignored columns stay out of a page that is handed on."""
    names, rows = [*problem.space.names, *problem.responses], []
    for run, line in enumerate(problem.lines[:MOST_RUNS]):
        texts = as_texts(problem.spec, problem.run(run))
        rows.append([str(line), *(texts.get(name, "") for name in names)])
    blocks: list[Block] = [Table(["line", *names], rows)]
    if len(problem.lines) > MOST_RUNS:
        blocks.append(f"These are the first {MOST_RUNS} of {len(problem.lines):,} runs.")
    return blocks
