"""The options that several gresp commands take."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from gmbl.cli.shell import output
from gmbl.cli.shell.parameters import (
    Count,
    Decorator,
    InputFile,
    Number,
    seed_option,
    threads_option,
    together,
)
from gmbl.errors import GmblError
from gresp.acquisition import STRATEGIES
from gresp.spec.arguments import Clash
from gresp.spec.declarations import OPTIONS, Declaration, from_options
from gresp.surfaces import SURFACES

if TYPE_CHECKING:
    from gresp import Study
    from gresp.reports.inverse import ModelOptimum

# Named here as well as in KernelML, so that help needs no numpy. A test compares them.
SAMPLERS = ("adaptive", "uniform", "direction")
_OF_SEARCH = ("realizations", "cycles", "simulations", "update_volume", "volatility", "sampler")
_OF_SURFACES = ("seed", "surface", "gmstring", "keep_outliers")

runs_argument = click.argument("runs", type=InputFile())

OpenStudy = Callable[..., "Study"]


def study_options(body: Callable[..., None]) -> Callable[..., None]:
    """In place of RUNS and the options of its study and surfaces, the command gets `open_study`.

    That returns the `Study`, and says how the runs were read.
    """

    @functools.wraps(body)
    def with_study(runs: str, **given: Any) -> None:
        typed = _typed_declarations()
        search = {name: given.pop(name) for name in _OF_SEARCH if name in given}
        keywords = {name: given.pop(name) for name in _OF_SURFACES if name in given}

        def open_study(exists: bool | None = True, **more: Any) -> "Study":
            from gresp import SearchSettings, Study

            try:
                study = Study(
                    runs, *typed, exists=exists, search=SearchSettings(**search), **keywords | more
                )
            except GmblError as error:
                for note in getattr(error, "__notes__", ()):
                    output.info(note)
                raise
            output.info(study.summary())
            output.notices(study.notices)
            return study

        with clashes_as_usage():
            body(open_study, **given)

    options = [
        click.option(
            f"--{flag}", multiple=True, expose_value=False, metavar=kind.metavar, help=kind.help
        )
        for flag, kind in OPTIONS.items()
    ]
    return together(*options)(with_study)


def _typed_declarations() -> list[Declaration]:
    # Not from click, which forgets their order: a new file has its columns in that order.
    words = (word.partition("=") for word in click.get_current_context().meta["options"])
    return from_options((flag[2:], value) for flag, _, value in words if flag[2:] in OPTIONS)


def optimum_of_model() -> "ModelOptimum":
    """For a command with `study_options`, whose RUNS is a model file."""
    from gmbl import Model
    from gresp import SearchSettings, optimize_model

    ctx = click.get_current_context()
    for name in ("surface", "gmstring", "keep_outliers", "pareto", "ranges"):
        if ctx.params[name] not in (None, False, "auto"):
            raise Clash(f"--{name.replace('_', '-')} is for a runs file, and not for a model.")
    model = Model.load(ctx.params["runs"])
    output.info(model.dataset.summary())
    search = SearchSettings(**{name: ctx.params[name] for name in _OF_SEARCH})
    return optimize_model(model, *_typed_declarations(), seed=ctx.params["seed"], search=search)


@contextmanager
def clashes_as_usage() -> Iterator[None]:
    try:
        yield
    except Clash as error:
        raise click.UsageError(str(error)) from None


def _search_option(flag: str, text: str, **details: Any) -> Decorator:
    return click.option(flag, help=f"KernelML: {text}", **details)


keep_outliers_option = click.option(
    "--keep-outliers", is_flag=True, help="Fit results that look like typos as they stand."
)


def pareto_option(text: str) -> Decorator:
    return click.option("--pareto", is_flag=True, help=text)


surface_options = together(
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


axis_option = click.option(
    "--axis",
    "axes",
    multiple=True,
    metavar="FACTOR",
    help="Draw the contours along this factor (default: the strongest). Give it twice for across "
    "and up, or three times for a triangle of a mixture's parts.",
)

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
