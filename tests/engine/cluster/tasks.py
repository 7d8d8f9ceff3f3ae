"""Work for the tests to send. Workers import this module."""

import os
import signal
import time

from gmbl.engine.runtime.workers import checkpoint, parallel_map
from gmbl.errors import GmblError


class Counter:
    """Counts its uses wherever it is kept."""

    stays_on_workers = True

    def __init__(self, values):
        self.values, self.uses = values, 0


def row_sum(table, row):
    return table[row].sum()


def where(*_):
    time.sleep(0.01)
    return os.getpid()


def where_nested(*_):
    return {os.getpid(), *parallel_map(where, None, "ab")}


def use(shared, _):
    counter, _setting = shared
    counter.uses += 1
    return where(), id(counter.values), counter.uses


def row_sum_unless_killed(shared, row):
    table, victim = shared
    if where() == victim:
        os.kill(victim, signal.SIGKILL)
    return row_sum(table, row)


def fail_or_wait(folder, task):
    """Task 0 fails as soon as task 1 is running, which waits to be abandoned."""
    for _ in range(3000):
        if task == 0 and (folder / "running").exists():
            raise GmblError("failed")
        if task == 1:
            (folder / "running").touch()
            checkpoint()
        time.sleep(0.01)
    (folder / "never stopped").touch()
