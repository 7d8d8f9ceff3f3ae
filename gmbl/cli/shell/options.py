"""Options that mean the same in both tools."""

import math
from collections.abc import Callable
from typing import Any

import click

from gmbl.cli.shell.command import remember

Decorator = Callable[[Any], Any]


class Number(click.FloatRange):
    """A finite number in a range. click's own range lets `nan` through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            finite = math.isfinite(float(value))
        except ValueError:
            finite = False
        if not finite:
            self.fail(f"{value!r} is not a number. Write it like 0.25.", param, ctx)
        return super().convert(value, param, ctx)


class Count(click.IntRange):
    name = "whole number"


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
