"""Appending to arrays in amortised constant time."""

from typing import Any

import numpy as np


class Growing:
    """An array with spare space behind it. Views that were handed out earlier never change."""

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
