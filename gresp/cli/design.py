"""gresp design"""

from __future__ import annotations

import os
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Literal

import click

from gmbl.cli.shell import output
from gmbl.cli.shell.command import command
from gmbl.cli.shell.parameters import Count, json_option, seed_option
from gmbl.data.text import CSV, Dialect, count, listed
from gmbl.errors import GmblError
from gresp import designs
from gresp.cli.common import draft_notebook, open_notebook, print_runs
from gresp.cli.options import runs_argument, study_options

if TYPE_CHECKING:
    from gresp.designs.assessment import Assessment
    from gresp.designs.plan import Plan
    from gresp.designs.request import Request
    from gresp.runs.notebook import Notebook
    from gresp.runs.problem import Cells, Problem
    from gresp.spec.studyfile import StudySpec

_MOST_CHAINS = 15
_ROMAN = "I II III IV V VI VII VIII IX X XI XII XIII XIV"
_MODELS = {
    "second-order": "the second-order model",
    "interactions": "main effects and interactions, but no squares",
    "main effects": "all main effects",
}
_RESOLUTIONS = {
    3: "main effects are aliased with two-factor interactions",
    4: "main effects are clear of two-factor interactions, but those are aliased with each other",
}


@command
@runs_argument
@study_options
@click.option(
    "--kind",
    type=click.Choice(designs.KINDS),
    help="fill (the default) spreads runs over all that the constraints allow. plackett-burman and "
    "dsd screen many factors. optimal suits the second-order model, under any rules. ccd is "
    "face-centred. See 'gresp help designs'.",
)
@click.option(
    "--runs",
    "size",
    type=Count(1, designs.MOST_RUNS),
    metavar="N",
    help="How many runs. A classical design makes them up with centre runs; a factorial can also "
    "be repeated, or cut to a fraction.",
)
@click.option(
    "--criterion",
    type=click.Choice(["d", "i"], case_sensitive=False),
    help="What optimal runs make surest: d the coefficients (the default), i the predictions.",
)
@click.option(
    "--blocks",
    type=Count(1, designs.MOST_RUNS // 2),
    metavar="N",
    help="Split the runs into N blocks, and number them in the --block column.",
)
@click.option(
    "--augment",
    type=Count(1, designs.MOST_RUNS),
    metavar="N",
    help="Add the N best further runs to RUNS: the fold-over of a fraction that needs one, or else "
    "optimal runs.",
)
@click.option(
    "--decimal-comma", is_flag=True, help="Write 1,5 and semicolons, for a European spreadsheet."
)
@json_option
@seed_option
def design(
    runs: str,
    typed: StudySpec,
    kind: str | None,
    size: int | None,
    criterion: Literal["d", "i"] | None,
    blocks: int | None,
    augment: int | None,
    decimal_comma: bool,
    as_json: bool,
    seed: int,
) -> None:
    """Start a runs file with a plan of experiments, in random order, or add to one.

    Says what the plan can tell: its aliases, its efficiency, and the smallest effect that it would
    detect. Also stores the study in RUNS.study, so give the goals and constraints now. An existing
    file is never overwritten.
    """
    import numpy as np

    from gresp.designs import plan as planning
    from gresp.designs.request import Request

    if criterion and kind not in (None, "optimal"):
        raise click.UsageError("--criterion is for --kind optimal.")
    if augment and (size or decimal_comma or kind not in (None, "optimal", "fill")):
        raise click.UsageError(
            "--augment takes no --runs, no --decimal-comma, and no --kind but optimal or fill."
        )
    notebook = _existing(runs, typed) if augment else _new(runs, typed, decimal_comma)
    problem = notebook.problem
    if blocks and not problem.spec.block:
        raise GmblError("--blocks needs a column for the blocks. Name one, as in --block day.")
    rng = np.random.default_rng(seed)
    request = Request(problem.space, augment or size, rng, criterion or "d", blocks or 1)
    if augment:
        request = _after_earlier_runs(problem, request, blocks)
    if augment and not kind:
        plan = planning.augment(request)
    else:
        plan = planning.design(kind or ("optimal" if criterion else "fill"), request)

    rows = _rows(problem, request, plan, numbered=bool(blocks or (augment and request.blocks)))
    (notebook.append if augment else notebook.create)(rows)
    done = f"{'Added' if augment else 'Wrote'} {count(len(rows), 'run')} to {runs}"
    folded = f", with {plan.mirrored} that fold the design over" * bool(plan.mirrored)
    output.info(f"{done}{folded}. Enter each result there, or 'fail'.")
    if not as_json:
        print_runs(problem, rows)

    assessment = _assessment(runs, typed, request)
    advice = "" if kind or criterion or augment else _advice(assessment, request, len(rows))
    for sentence in filter(None, [*_sentences(assessment), advice]):
        output.info(sentence)
    if as_json:
        output.print_json({"runs": rows, **asdict(assessment)})


def _new(runs: str, typed: StudySpec, decimal_comma: bool) -> Notebook:
    from gresp.runs.runsfile import refuse_unwritable

    if os.path.lexists(runs):
        raise GmblError(
            f"{runs} exists, and design never overwrites. Choose another name, or add runs to it "
            "with --augment N or with: gresp suggest --append"
        )
    refuse_unwritable(runs)
    dialect = Dialect(";", ",") if decimal_comma else CSV
    return draft_notebook(runs, typed, needs_goal=False, dialect=dialect)


def _existing(runs: str, typed: StudySpec) -> Notebook:
    notebook = open_notebook(runs, typed, needs_goal=False, needs_factors=True)
    notebook.require_appendable()
    return notebook


def _after_earlier_runs(problem: Problem, request: Request, blocks: int | None) -> Request:
    """Further runs are a new block, unless the study labels them or no run has a label."""
    from gresp.runs.columns import UNLABELLED

    block, runs = problem.spec.block, problem.experiments
    request = replace(request, earlier=runs.settings[~runs.failed])
    if blocks:
        return request
    if block is None or block.level or problem.space.factors[-1].levels == (UNLABELLED,):
        return replace(request, blocks=0)
    return request


def _rows(problem: Problem, request: Request, plan: Plan, numbered: bool) -> list[Cells]:
    """New blocks are numbered on from the highest number in use."""
    rows = [problem.cells(setting) for setting in plan.settings]
    if not numbered:
        return rows
    block = problem.space.factors[-1]
    used = block.levels if request.earlier is not None else ()
    first = 1 + max((int(level) for level in used if level.isdecimal()), default=len(used))
    return [
        row | {block.name: str(first + number)}
        for row, number in zip(rows, plan.blocks, strict=True)
    ]


def _assessment(runs: str, typed: StudySpec, request: Request) -> Assessment:
    """Of the file as it now is, less its failed runs."""
    from gresp.designs.assessment import assess
    from gresp.runs.notebook import Notebook

    problem = Notebook.open(runs, typed, needs_goal=False).problem
    experiments = problem.experiments
    return assess(problem.space, experiments.settings[~experiments.failed], request.rng)


def _sentences(found: Assessment) -> list[str]:
    return [_model(found), _resolution(found), _aliases(found), _detectable(found)]


def _model(found: Assessment) -> str:
    untried = f" No run has {listed(found.untried, 6)}." * bool(found.untried)
    if found.model is None:
        return f"The runs cannot tell all main effects apart.{untried}"
    text = f"The runs can fit {_MODELS[found.model]}: {count(found.terms, 'term')}, with "
    text += f"{count(found.spare_runs, 'run')} to spare."
    return text + (f" D-efficiency {found.efficiency:.0%}." if found.efficiency else untried)


def _resolution(found: Assessment) -> str:
    partly = f"partly, by a correlation of up to {found.main_effect_correlation:.2f}"
    if found.resolution:
        meaning = _RESOLUTIONS.get(found.resolution, "no two-factor interaction has an alias")
        aside = f", {partly}" * (0 < found.main_effect_correlation < 1)
        return f"Resolution {_ROMAN.split()[found.resolution - 1]}: {meaning}{aside}."
    if found.model != "main effects" or found.word_lengths is not None:
        return ""
    if not found.main_effect_correlation:
        return "Main effects are clear of all interactions and squares."
    return f"Main effects are aliased with second-order terms, {partly}."


def _aliases(found: Assessment) -> str:
    chains = [" = ".join(chain[:8] + ["..."] * (len(chain) > 8)) for chain in found.aliases]
    rest = len(chains) - _MOST_CHAINS
    chains[_MOST_CHAINS:] = [f"and {rest:,} more, which --json lists"] * (rest > 0)
    lost = f" Lost to the blocks: {listed(found.lost_to_blocks)}." * bool(found.lost_to_blocks)
    return (f"Aliases: {'; '.join(chains)}." * bool(chains) + lost).strip()


def _detectable(found: Assessment) -> str:
    if found.detectable is None:
        return "No run is left to measure the noise by." * bool(found.model)
    return (
        f"The smallest effect that they would detect is {found.detectable:.1f} times the noise "
        "(from low to high, at p 0.05, 4 times in 5)."
    )


def _advice(found: Assessment, request: Request, runs: int) -> str:
    """For a default design, which is made for a flexible surface and not for these measures."""
    from gresp.designs.plan import fitting_kind

    if found.model == "second-order" and (found.efficiency or 0) > 0.8:
        return ""
    kind = fitting_kind(replace(request, runs=runs))
    aim = "For the second-order model" if kind == "optimal" else "To find the factors that matter"
    return f"{aim}, --kind {kind} makes more of as many runs." * (kind != "fill")
