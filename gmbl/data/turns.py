"""Threads take turns at a data set: many may read it at once, and one alone may change it.

Each thread that reads has a lock of its own, and one that changes the rows takes them all. So a
query pays only for a lock that nobody else wants. Python's locks are not fair, so whoever has to
wait does so in a queue, which a thread that comes back at once cannot jump.
"""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from weakref import WeakSet


class Turns:
    """A thread may nest `reading` and `changing`, but may not begin a change while it reads."""

    def __init__(self) -> None:
        self.upkeep = threading.Lock()  # for readers that bring something up to date
        self._queue, self._gate = threading.RLock(), threading.RLock()
        self._own, self._readers = threading.local(), WeakSet[Any]()
        self._changer: int | None = None  # the thread

    def reading(self) -> AbstractContextManager[Any]:
        lock: Any = getattr(self._own, "lock", None)
        if lock and (self._changer is None or lock._is_owned()):
            return lock
        return self._reading_in_turn()

    @contextmanager
    def _reading_in_turn(self) -> Iterator[None]:
        with self._queue, self._gate:
            (lock := self._own_lock()).acquire()
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def changing(self) -> Iterator[None]:
        if self._changer == (thread := threading.get_ident()):
            yield
            return
        with self._queue:
            self._gate.acquire()
        held = []
        try:
            self._changer = thread
            for lock in {self._own_lock(), *self._readers}:
                lock.acquire()
                held.append(lock)
            yield
        finally:
            self._changer = None
            for lock in held:
                lock.release()
            self._gate.release()

    def _own_lock(self) -> Any:
        if not hasattr(self._own, "lock"):
            self._own.lock = threading.RLock()
            self._readers.add(self._own.lock)
        return self._own.lock
