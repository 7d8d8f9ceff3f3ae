"""A search's time limit, if it has one."""

import math
import time
from collections.abc import Callable


class Clock:
    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds
        self._began = time.monotonic()

    @property
    def used(self) -> float:
        """The share of the time that has passed; 0 without a limit."""
        return (time.monotonic() - self._began) / (self.seconds or math.inf)

    def passed(self, share: float) -> Callable[[], bool]:
        return lambda: self.used >= share
