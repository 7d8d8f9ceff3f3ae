"""One factorisation with a thousand terms takes seconds, which Ctrl-C must not wait for."""

from collections.abc import Callable
from typing import Any, TypeVar

from gmbl.engine.threads import checkpoint, interruptibly

Result = TypeVar("Result")

_MANY_TERMS = 400


def with_terms(terms: int, function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)`, whose time grows with the cube of `terms`."""
    checkpoint()
    return interruptibly(function, *arguments) if terms > _MANY_TERMS else function(*arguments)
