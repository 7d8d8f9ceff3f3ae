"""Ending a command that leads a process group, together with its children."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

GRACE_SECONDS = 0.3
_WATCHDOG = 'read _; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0"'


def end_with_children(process: subprocess.Popen[bytes]) -> None:
    """Ask, wait a moment, then kill. The group has the orphans; the tree, those that left it."""
    family = []
    with suppress(psutil.Error):
        leader = psutil.Process(process.pid)
        family = [leader, *leader.children(recursive=True)]
    for member in family:
        with suppress(psutil.Error):
            member.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(GRACE_SECONDS)
    for member in family:
        with suppress(psutil.Error):
            member.kill()
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def ending_with_us(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """Should we be killed in this block, end the command: nobody would record its result, and it
    would share its instrument with the next loop's. The watchdog sees our end of a pipe close.
    """
    if sys.platform == "win32":
        yield
        return
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, str(process.pid)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watchdog:
        try:
            yield
        finally:
            watchdog.kill()
