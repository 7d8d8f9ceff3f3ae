"""Appending to arrays in amortised constant time."""

from typing import Any

import numpy as np


class Room:
    """Spare space behind one array. Views that were handed out earlier never change."""

    def __init__(self) -> None:
        self._buffer: Any = None

    def append(self, old: Any, new: Any) -> Any:
        """`old` followed by `new`. Quick if `old` is what the last call returned."""
        length = len(old) + len(new)
        if not self._holds(old) or len(self._buffer) < length:
            self._buffer = np.empty((length + length // 2, *old.shape[1:]), old.dtype)
            self._buffer[: len(old)] = old
        self._buffer[len(old) : length] = new
        return self._buffer[:length]

    def count_on(self, old: Any, count: int) -> Any:
        """`old` followed by `count` whole numbers above all of it."""
        largest = old[-1] if self._holds(old) and len(old) else old.max(initial=0)
        return self.append(old, largest + np.arange(1, count + 1))

    def _holds(self, array: Any) -> bool:
        return self._buffer is not None and array.base is self._buffer
