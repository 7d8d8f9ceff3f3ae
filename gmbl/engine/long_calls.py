"""Single calls that can take seconds, which Ctrl-C must not wait for."""

from collections.abc import Callable
from typing import Any, TypeVar

from gmbl.engine.threads import checkpoint, interruptibly

Result = TypeVar("Result")

_MANY_TERMS = 400
_MANY_ROWS = 500_000


def with_terms(terms: int, function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)`, whose time grows with the cube of `terms`."""
    checkpoint()
    return interruptibly(function, *arguments) if terms > _MANY_TERMS else function(*arguments)


def with_rows(rows: int, function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)`, which sorts so many rows."""
    return interruptibly(function, *arguments) if rows > _MANY_ROWS else function(*arguments)
