"""Parameter types and options that mean the same in both tools, and the checks on their files."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable
from typing import Any

import click

from gmbl.errors import GmblError

Decorator = Callable[[Any], Any]


class _File(click.Path):
    def __init__(self, allow_dash: bool) -> None:
        super().__init__(readable=False, allow_dash=allow_dash)
        self.name = "file"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        # An empty name is most often a shell variable that was never set.
        if value == "" or (value == "-" and not self.allow_dash):
            self.fail(f"give the name of a file, not {value!r}.", param, ctx)
        return super().convert(value, param, ctx)


class InputFile(_File):
    """A file to read. Its reader reports a missing file, so that this exits with 1."""

    def __init__(self, allow_dash: bool = True) -> None:
        super().__init__(allow_dash)


class OutputFile(_File):
    """A file to replace. `updates` names the one input parameter that may be the same file.

    `check` raises before the work what the library would raise after it.
    """

    def __init__(
        self,
        updates: str | None = None,
        allow_dash: bool = False,
        check: Callable[[str], None] = lambda path: None,
    ) -> None:
        super().__init__(allow_dash)
        self.updates, self.check = updates, check


def check_files(ctx: click.Context, argfiles: Iterable[str]) -> None:
    """Refuse two readers of standard input, and outputs that are inputs or cannot be written."""
    given = [(p, ctx.params[p.name]) for p in ctx.command.params if ctx.params.get(p.name or "")]
    inputs = {param.name: path for param, path in given if isinstance(param.type, InputFile)}
    if list(inputs.values()).count("-") > 1:
        raise click.UsageError("Only one file can come from standard input (-).", ctx)
    for param, path in given:
        if isinstance(param.type, OutputFile) and path != "-":
            updated = inputs.get(param.type.updates or "")  # A model with rows may be DATA too.
            others = [other for other in inputs.values() if other != updated]
            _check_output(path, [*others, *argfiles])
            param.type.check(path)


def _check_output(path: str, inputs: list[str]) -> None:
    from gmbl.files import is_same_file, refuse_overwrite, refuse_unwritable

    refuse_overwrite(path, inputs)
    if os.path.isfile(path) and any(is_same_file(path, descriptor) for descriptor in (1, 2)):
        raise GmblError(f"{path} is where this command's own output goes. Choose another file.")
    refuse_unwritable(path)


class Number(click.ParamType):
    """A finite number within limits. click's own ranges let `nan` through."""

    name = "number"
    parse: Callable[[str], float] = float

    def __init__(
        self,
        min: float = -math.inf,
        max: float = math.inf,
        min_open: bool = False,
        max_open: bool = False,
    ) -> None:
        self.min, self.max, self.min_open, self.max_open = min, max, min_open, max_open

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            number = self.parse(value)
        except ValueError:
            number = math.nan
        if not abs(number) < math.inf:
            hint = " Use a decimal point." if "," in str(value) and self.parse is float else ""
            self.fail(f"{value!r} is not a {self.name}.{hint}", param, ctx)
        if number < self.min or (self.min_open and number == self.min):
            self.fail(
                f"it must be {'above' if self.min_open else 'at least'} {self.min}.", param, ctx
            )
        if number > self.max or (self.max_open and number == self.max):
            self.fail(
                f"it must be {'below' if self.max_open else 'at most'} {self.max}.", param, ctx
            )
        return number


class Count(Number):
    name = "whole number"
    parse = int


def remember(ctx: click.Context, param: click.Parameter, value: object) -> None:
    """The callback of options that act around a command and are not passed to it."""
    ctx.meta[str(param.name)] = value


def together(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, in the order in which help lists them."""

    def apply(body: Any) -> Any:
        for decorator in reversed(decorators):
            body = decorator(body)
        return body

    return apply


json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

seed_option = click.option(
    "--seed",
    type=Count(0, 2**32 - 1),
    default=0,
    metavar="N",
    help="Seed of all random choices (default 0). The same seed gives the same result.",
)

encoding_option = click.option(
    "--encoding",
    default="utf-8",
    metavar="NAME",
    help="Encoding of the datafiles, such as cp1252 or utf-16 (default utf-8).",
)

sheet_option = click.option(
    "--sheet",
    metavar="NAME",
    help="The sheet of a workbook, by name or by number from 1 (default: the first with a table).",
)

threads_option = click.option(
    "--threads",
    type=Count(1, 1024),
    metavar="N",
    expose_value=False,
    callback=remember,
    help="Threads to use (default: one a core). Results do not depend on it.",
)

scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    expose_value=False,
    callback=remember,
    help="Do the work on the Dask cluster at this address, such as tcp://127.0.0.1:8786.",
)


def _check_picture(path: str) -> None:
    from gmbl.plot.figure import check_drawable

    check_drawable(path)


out_option = click.option(
    "--out",
    type=OutputFile(check=_check_picture),
    help="Draw in this .png, .svg or .pdf file, not in the terminal.",
)


def _check_page(path: str) -> None:
    from gmbl.reports.page import check_page_path

    check_page_path(path)


page_option = click.option(
    "--out",
    type=OutputFile(check=_check_page),
    required=True,
    metavar="FILE.html",
    help="Write the page to this file. Only an earlier report is replaced.",
)
