"""Options that mean the same in both tools."""

import math
from collections.abc import Callable
from typing import Any

import click

from gmbl.cli.shell.command import remember

Decorator = Callable[[Any], Any]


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
