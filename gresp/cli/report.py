"""gresp report"""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import format_number
from gmbl.cli.shell.parameters import page_option
from gmbl.errors import GmblError
from gmbl.reports.page import Page
from gmbl.reports.sections import Block, KeyFigure, KeyFigures, Notice, Section, Table
from gresp.cli.analyze import analyzed, goals_to_analyze, headline, table_sections, title_of
from gresp.cli.common import open_study, rounded, settings_text, span_text
from gresp.cli.graph import axis_option, surface_chart
from gresp.cli.optimize import find_optimum, optimum_title, settings_rows
from gresp.cli.options import runs_argument, study_options, surface_options

if TYPE_CHECKING:
    from gresp.optimization.objectives import Goal
    from gresp.optimization.optimum import Optimum
    from gresp.optimization.posterior import Options
    from gresp.runs.problem import Problem
    from gresp.spec.studyfile import StudySpec
    from gresp.study import Study

MOST_RUNS = 500  # listed on the page


@command
@runs_argument
@page_option
@axis_option
@study_options
@surface_options
def report(runs: str, typed: StudySpec, options: Options, out: str, axes: tuple[str, ...]) -> None:
    """Write the whole study as one web page, to hand on.

    It has the best settings, the surface, the analysis of each response with its pictures, and the
    runs. The file needs nothing but a browser.
    """
    from gresp.charts import contour_axes

    study = open_study(runs, typed, options, needs_goal=False)
    problem, best = study.problem, []
    columns = contour_axes(problem.space, axes)
    if problem.goals:
        best = _best_sections(study, find_optimum(study), columns)
    notes = Section("Notes", [Notice(text) for text in output.notices_said()])
    analyses = [
        section
        for goal in goals_to_analyze(problem, typed)
        for section in _analysis_sections(study, goal)
    ]
    study_section = Section("The study and its runs", [study.notebook.summary, *_runs(problem)])
    name = os.path.basename(problem.table.source)
    lead = "The best settings that the runs support, what each factor does, and how sure that is."
    page = Page(f"Study of {name}", lead, [*best[:1], notes, *best[1:], *analyses, study_section])
    output.save_page(page, out)


def _best_sections(study: Study, optimum: Optimum, axes: list[int]) -> list[Section]:
    problem = study.problem
    figures = [
        KeyFigure(
            f"predicted {name}",
            rounded(estimate.value, (estimate.high - estimate.low) / 2),
            f"one run: {span_text(estimate.low, estimate.high)} (95%)",
        )
        for name, estimate in optimum.predicted.items()
    ]
    rows = [
        [cell if isinstance(cell, str) else format_number(cell, 10) for cell in row]
        for row in settings_rows(problem, optimum)
    ]
    blocks: list[Block] = [KeyFigures(figures), Table(["factor", "setting", "allowed", ""], rows)]
    if block := problem.spec.block:
        level = problem.point(optimum.settings, with_block=True)[block.name]
        blocks.append(f"Predictions are for {block.name} = {level}.")
    if (run := optimum.best_run) is not None:
        settings = problem.point(problem.experiments.settings[run], with_block=True)
        results = settings_text(problem.results(run))
        blocks.append(f"The best run so far has {results}, at {settings_text(settings)}.")
    chart = replace(surface_chart(study, optimum, axes), title="Around the best settings.")
    return [Section(optimum_title(problem, optimum), blocks), Section("The surface", [chart])]


def _analysis_sections(study: Study, goal: Goal) -> list[Section]:
    from gresp.analysis.pictures import analysis_chart

    try:
        fit, findings = analyzed(study, goal)
    except GmblError as error:
        if not study.problem.goals:  # Then the page would have nothing else to show.
            raise
        output.notices([str(error)])
        return [Section(goal.response, [Notice(str(error))])]
    chart = replace(analysis_chart(fit, findings), title="Effects and residuals.")
    blocks: list[Block] = [*headline(findings), *map(Notice, findings["notices"]), chart]
    tables = [
        replace(section, title=f"{goal.response}: {section.title}")
        for section in table_sections(findings)
    ]
    return [Section(title_of(findings), blocks), *tables]


def _runs(problem: Problem) -> list[Block]:
    """The study's own columns: notes and ignored columns stay out of a page that is handed on."""
    from gresp.runs.problem import as_texts

    names, runs = [*problem.space.names, *problem.responses], problem.experiments
    rows = []
    for run, line in enumerate(problem.lines[:MOST_RUNS]):
        cells = problem.point(runs.settings[run], with_block=True) | problem.results(run)
        texts = as_texts(problem.spec, cells)
        rows.append([str(line), *(texts.get(name, "") for name in names)])
    rest = f"These are the first {MOST_RUNS} of {len(runs):,} runs." * (len(runs) > MOST_RUNS)
    return [Table(["line", *names], rows), rest]
