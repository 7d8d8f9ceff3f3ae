"""Work on many rows in memory that does not grow with them."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

Rows = TypeVar("Rows", bound=np.ndarray)
Answers = TypeVar("Answers", bound=np.ndarray)

_NUMBERS = 500_000  # in one temporary array


def in_chunks(function: Callable[[Rows], Answers], rows: Rows, numbers_per_row: int) -> Answers:
    """`function(rows)`, for a function that answers each row on its own."""
    size = max(_NUMBERS // max(numbers_per_row, 1), 1)
    if len(rows) <= size:
        return function(rows)
    chunks: list[Any] = [rows[at : at + size] for at in range(0, len(rows), size)]
    answers: Any = np.concatenate(list(map(function, chunks)))
    return answers
