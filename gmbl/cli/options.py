"""Options that several of gmbl's commands take. `gmbl.cli.loading` acts on them."""

import click

from gmbl.cli.shell.parameters import (
    Count,
    InputFile,
    Number,
    OutputFile,
    encoding_option,
    seed_option,
    sheet_option,
    threads_option,
    together,
)


def _scales(
    ctx: click.Context, param: click.Parameter, text: str | None
) -> list[float | None] | None:
    if text is None:
        return None
    try:
        return [None if word.strip() == "-" else float(word) for word in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list like 1,0.25,-,0.") from None


def _thresholds(
    ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]
) -> dict[str, float]:
    thresholds = {}
    for text in texts:
        name, _, least = text.rpartition("=")
        if not name:
            raise click.BadParameter(f"{text!r} is not a class and a probability, like yes=0.2.")
        thresholds[name] = Number(0, 1).convert(least, param, ctx)
    return thresholds


def _check_residuals(path: str) -> None:
    from gmbl.data.read import format_of
    from gmbl.inspection.evaluation import check_residuals_path

    if format_of(path):
        raise click.UsageError("--residuals are written as CSV. End the name in .csv or .csv.gz.")
    check_residuals_path(path)


reading_options = together(
    click.option(
        "--target",
        multiple=True,
        metavar="COLUMN",
        help="An output, by name or by number from 1 (default: the last column). Repeats.",
    ),
    click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave out a column. Repeats."),
    click.option(
        "--categorical",
        multiple=True,
        metavar="COLUMN",
        help="Read a column's numbers as labels. Repeats.",
    ),
    click.option(
        "--format",
        metavar="ROLES",
        help="A character for each column: i input, o output, - ignored. For example ii-o.",
    ),
    click.option(
        "--classify",
        is_flag=True,
        help="Read one numeric output as labels, or several as a 0/1 column for each class.",
    ),
    click.option(
        "--weight",
        metavar="COLUMN",
        help="Each row's precision (1/variance) is in this column: it counts in proportion.",
    ),
    encoding_option,
    sheet_option,
)

data_options = together(click.argument("data", type=InputFile()), reading_options)

group_option = click.option(
    "--group",
    metavar="COLUMN",
    help="Rows with the same value in this column, such as a batch, are left out together.",
)

time_options = together(
    click.option(
        "--time", is_flag=True, help="Rows are in time order: predict from earlier ones only."
    ),
    click.option(
        "--horizon",
        type=Count(1),
        metavar="N",
        help="Tune and score for up to N periods ahead. Implies --time.",
    ),
    click.option(
        "--time-column",
        multiple=True,
        metavar="COLUMN",
        help="The column that tells the time (default: found). Repeats, as for year and month.",
    ),
    click.option(
        "--series",
        multiple=True,
        metavar="COLUMN",
        help="The column that tells series apart (default: found). Repeats.",
    ),
    click.option(
        "--independent",
        is_flag=True,
        help="Rows are unrelated: look for no groups, series or rows that recur.",
    ),
)

threshold_option = click.option(
    "--threshold",
    multiple=True,
    callback=_thresholds,
    metavar="CLASS=P",
    help="Predict CLASS if and only if its probability is P or more, as in fault=0.1. Repeats.",
)

override_options = together(
    click.option(
        "--neighbors",
        type=Count(0),
        metavar="N",
        help="In place of the gmstring's neighbors digit: the N nearest rows count fully.",
    ),
    click.option(
        "--width",
        type=float,
        metavar="K",
        help="In place of its smooth code: the kernel's width, where an input's range is 1.",
    ),
    click.option(
        "--scales",
        callback=_scales,
        metavar="S,S,...",
        help="In place of its scales: each input's weight in the distance, or - for unused.",
    ),
)

cleaning_options = together(
    click.option(
        "--bounds",
        multiple=True,
        metavar="Y=LO:HI",
        help="An output's possible values, as in yield=0:100 or count=0:. Y=: lifts them. Repeats.",
    ),
    click.option(
        "--family",
        metavar="NAME",
        help="normal, poisson for counts, or lognormal for errors in proportion "
        "(default: held rows choose).",
    ),
    click.option(
        "--use",
        multiple=True,
        metavar="COLUMN",
        help="Keep an input although it looks like an identifier. Repeats.",
    ),
    click.option(
        "--keep-outliers",
        is_flag=True,
        help="Take outliers, and sentinels such as -9999 in the inputs, as they stand.",
    ),
)

force_option = click.option(
    "--force", is_flag=True, help="Use DATA although it does not fit the model file."
)

model_options = together(
    click.option(
        "--model",
        type=InputFile(allow_dash=False),
        help="A model file from 'search --save'. Without it, --gmstring or a .gmbl file as DATA, "
        "a search runs first.",
    ),
    click.option(
        "--gmstring",
        metavar="GMSTRING",
        help="The model as a gmstring, such as 'L40:{9}'. See 'gmbl help gmstring'.",
    ),
    force_option,
    override_options,
    cleaning_options,
    seed_option,
    threads_option,
)

query_options = together(
    click.option(
        "--query",
        multiple=True,
        metavar="VALUES",
        help='The inputs in order, as in "1.5 20 red", or by name: "a=1.5 b=20". Repeats.',
    ),
    click.option(
        "--queries",
        type=InputFile(),
        help="A file of queries. With -, each line of standard input is answered as it arrives.",
    ),
    click.option(
        "--queries-sheet",
        metavar="NAME",
        help="The sheet of a workbook of queries, where it differs from --sheet.",
    ),
)

residuals_option = click.option(
    "--residuals",
    type=OutputFile(allow_dash=True, check=_check_residuals),
    help="Write each scored row, with its prediction, as CSV. With -, print these rows only.",
)
