"""The options that several gresp commands take."""

import functools
from collections.abc import Callable
from typing import Any

import click

from gmbl.cli.shell.parameters import (
    Count,
    Decorator,
    InputFile,
    Number,
    seed_option,
    threads_option,
    together,
)
from gresp.acquisition import STRATEGIES
from gresp.surfaces import SURFACES

# Named here as well as in KernelML, so that help needs no numpy. A test compares them.
SAMPLERS = ("adaptive", "uniform", "direction")

_STUDY = {
    "factor": (
        "NAME=LO:HI[:STEP]",
        "A setting to vary. NAME=a|b|c lists levels; NAME=VALUE is fitted, but held in proposals.",
    ),
    "log": ("NAME", "Space and fit this factor on a log scale."),
    "block": (
        "COLUMN[=LEVEL]",
        "A column such as the day or batch: fitted, not optimised. LEVEL labels new runs, and is "
        "the block to predict for.",
    ),
    "response": ("Y", "A measured column. One that has a goal needs no --response."),
    "ignore": ("NAME", "A column that is neither a factor nor a response."),
    "maximize": ("Y[=LO:HI]", "Make Y high. Among several goals, LO is useless and HI is enough."),
    "minimize": ("Y[=LO:HI]", "Make Y low. Among several goals, LO is enough and HI is useless."),
    "match": ("Y=VALUE[:TOL]", "Bring Y to VALUE. Among several goals, a miss by TOL is useless."),
    "importance": ("Y=W", "The weight of Y's goal among several (default 1)."),
    "bounds": (
        "Y=LO:HI",
        "A response's possible values, as in yield=0:100 or count=0:. Y=: lifts them.",
    ),
    "subject-to": (
        "RULE",
        'A linear rule on factors, such as "a + 2*b <= 10" or "a + b + c = 1", or a bound on a '
        'response, such as "cost <= 5".',
    ),
    "exclude": (
        "RULE",
        'Settings that are never proposed, such as "solvent = BuCN and temp > 105".',
    ),
    "only-if": (
        "FACTOR:RULE",
        'Where a factor applies, such as "gamma: kernel = rbf|poly". Elsewhere it is left empty.',
    ),
    "candidates": (
        "FILE",
        "A table of what can be made. Designs, proposals and the optimum come from its rows.",
    ),
    "descriptors": (
        "FACTOR=FILE",
        "A table with a row of numbers for each level, so that a level is judged by its like.",
    ),
    "encoding": ("NAME", "Encoding of RUNS, such as cp1252 or utf-16 (default utf-8)."),
    "sheet": ("NAME", "The sheet, if RUNS is a workbook (default: the first with a table)."),
}

runs_argument = click.argument("runs", type=InputFile())


def study_options(body: Callable[..., None]) -> Callable[..., None]:
    """The command gets `typed`: the part of a study that was typed."""

    @functools.wraps(body)
    def with_study(**given: Any) -> None:
        from gresp.spec.studyfile import StudySpec

        # Not from click, which forgets their order: a new file has its columns in that order.
        words = (word.partition("=") for word in click.get_current_context().meta["options"])
        typed = [(flag[2:], value) for flag, _, value in words if flag[2:] in _STUDY]
        body(typed=StudySpec.from_options(typed), **given)

    options = [
        click.option(f"--{name}", multiple=True, expose_value=False, metavar=metavar, help=text)
        for name, (metavar, text) in _STUDY.items()
    ]
    return together(*options)(with_study)


def _search_option(flag: str, text: str, **details: Any) -> Decorator:
    return click.option(flag, help=f"KernelML: {text}", **details)


keep_outliers_option = click.option(
    "--keep-outliers", is_flag=True, help="Fit results that look like typos as they stand."
)


def pareto_option(text: str) -> Decorator:
    return click.option("--pareto", is_flag=True, help=text)


_surface_options = together(
    keep_outliers_option,
    click.option(
        "--surface",
        type=click.Choice(SURFACES),
        default="auto",
        help="The kind of surface to fit. auto (the default) goes by leave-one-out error.",
    ),
    click.option("--gmstring", metavar="S", help="Fit this local model, with a scale a factor."),
    _search_option("--realizations", "searches in a row.", type=Count(1), metavar="N"),
    _search_option("--cycles", "most cycles in a realization.", type=Count(1), metavar="N"),
    _search_option("--simulations", "random candidates a cycle.", type=Count(2), metavar="N"),
    _search_option("--update-volume", "most downhill steps a cycle.", type=Count(1), metavar="N"),
    _search_option(
        "--volatility", "size of the steps.", type=Number(0, min_open=True), metavar="X"
    ),
    _search_option("--sampler", "how candidates are drawn.", type=click.Choice(SAMPLERS)),
    seed_option,
    threads_option,
)


def surface_options(body: Callable[..., None]) -> Callable[..., None]:
    """The command gets `options`: how its study fits and searches the surfaces."""

    @functools.wraps(body)
    def with_options(seed: int, gmstring: str | None, surface: Any, **given: Any) -> None:
        from gresp.optimization.candidates import SearchSettings
        from gresp.optimization.posterior import Options

        names = ("realizations", "cycles", "simulations", "update_volume", "volatility", "sampler")
        search = SearchSettings(**{name: given.pop(name) for name in names})
        options = Options(seed, gmstring, surface, search, given.pop("keep_outliers"))
        body(options=options, **given)

    return _surface_options(with_options)


strategy_options = together(
    click.option(
        "--strategy",
        type=click.Choice(STRATEGIES),
        default="auto",
        help="How to choose runs (default auto). See 'gresp help strategies'.",
    ),
    click.option(
        "--disaster",
        type=Number(),
        metavar="VALUE",
        help="For comax: the response that no run should be worse than.",
    ),
    pareto_option("Choose runs that extend the front of trade-offs between the goals."),
)
