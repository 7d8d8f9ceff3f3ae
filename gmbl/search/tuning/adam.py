"""Adam (Kingma and Ba 2015), for a fixed number of steps that shrink toward the end."""

import numpy as np

from gmbl.arrays import Floats

_TRAVEL = 9.0  # the sum of the full-size steps, if there are few
_MOMENTUM, _MEMORY = 0.8, 0.95


class Adam:
    def __init__(self, sizes: Floats, steps: int) -> None:
        self._rate, self._steps = sizes * np.clip(_TRAVEL / steps, 0.1, 0.25), steps
        self._first, self._second = np.zeros((2, len(sizes)))
        self._done = 0

    def step(self, gradient: Floats) -> Floats:
        """The move downhill."""
        self._done = done = self._done + 1
        self._first += (1 - _MOMENTUM) * (gradient - self._first)
        self._second += (1 - _MEMORY) * (gradient**2 - self._second)
        size = np.sqrt(self._second / (1 - _MEMORY**done)) + 1e-4
        direction = self._first / (1 - _MOMENTUM**done) / size
        return -self._rate * min(1.0, 2 - 2 * done / (self._steps + 1)) * direction
