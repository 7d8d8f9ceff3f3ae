"""Short names for the array types in signatures, and an array that grows."""

from typing import Any

import numpy as np

Floats = np.ndarray[tuple[Any, ...], np.dtype[np.float64]]
Ints = np.ndarray[tuple[Any, ...], np.dtype[np.int64]]
Bools = np.ndarray[tuple[Any, ...], np.dtype[np.bool_]]


class Growing:
    """An array that takes more rows in amortised constant time, as it keeps spare space behind it.

    `start` is neither copied nor written to, and views that were handed out earlier never change.
    """

    def __init__(self, start: Any) -> None:
        self.array = self._buffer = start

    def reserve(self, length: int) -> None:
        """Space costs no memory until it is written to, and saves moving the rows later."""
        if length > len(self._buffer):
            self._buffer = np.empty((length, *self.array.shape[1:]), self.array.dtype)
            self._buffer[: len(self.array)] = self.array
            self.array = self._buffer[: len(self.array)]

    def append(self, new: Any) -> Any:
        start, stop = len(self.array), len(self.array) + len(new)
        if stop > len(self._buffer):
            self.reserve(stop + start // 2)
        if len(new):
            self._buffer[start:stop] = new
            self.array = self._buffer[:stop]
        return self.array
