"""A small process between gresp and each command, which outlives even a `kill -9` of gresp.

It reads its `Assignment` as a line of JSON, and answers with a `Report`. When its input closes,
because gresp asks or is dead, it ends the command with all its children: nobody would wait for the
result, and it would share its instrument with the next loop's. If the command has ended by itself,
the result goes into the loop's journal first, where the next loop finds it.

Output is read from pipes as it comes, and only its end is kept. So no amount of it blocks the
command, and no full disk cuts it short.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any, NamedTuple

from gresp.loop.answer import read_answer
from gresp.spec.syntax import NO_RESULT

GRACE_SECONDS = 0.3
# In a group of its own, a process gets no Ctrl-C from the terminal, which would pass for a failure.
OWN_GROUP: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}
_TAIL_BYTES = 1 << 16
_LAST_CHANCE_SECONDS = 0.01


class Assignment(NamedTuple):
    arguments: list[str]
    environment: dict[str, str]
    timeout: float | None
    responses: list[str]
    journal: str
    number: int  # of the run in that journal
    settings: dict[str, float | str]
    weights: list[str]


class Report(NamedTuple):
    """`code` is the exit code, or None if the command was ended or could not be started."""

    code: int | None = None
    answer: dict[str, float | str] | None = None
    last_line: str = ""
    error_output: str = ""
    cannot_start: str = ""
    timed_out: bool = False


class _Tail:
    """The end of what is written to `writer`."""

    def __init__(self) -> None:
        self._reader, self.writer = os.pipe()
        self._data = b""
        # A child of the command may hold the pipe open, so a mark of our own shows where it ended.
        self._mark = os.urandom(16)
        self._marked = threading.Event()
        threading.Thread(target=self._drain).start()

    def text(self) -> str:
        """Call it once, when the command has ended."""
        os.write(self.writer, self._mark)
        os.close(self.writer)
        self._marked.wait()
        return self._data.decode(errors="replace")

    def _drain(self) -> None:
        while chunk := os.read(self._reader, _TAIL_BYTES):
            if not self._marked.is_set():
                self._data, mark, _ = (self._data[-_TAIL_BYTES:] + chunk).partition(self._mark)
                if mark:
                    self._marked.set()


def main() -> None:
    ending = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: ending.set())
    job = Assignment(*json.loads(sys.stdin.buffer.readline()))

    def watch_input() -> None:
        os.read(0, 1)
        ending.set()

    threading.Thread(target=watch_input, daemon=True).start()
    report = _supervise(job, ending)
    if report.code == 0:
        _keep(job, report)
    with suppress(OSError):
        print(json.dumps(report), flush=True)


def _supervise(job: Assignment, ending: threading.Event) -> Report:
    output, errors = _Tail(), _Tail()
    try:
        process = subprocess.Popen(
            job.arguments,
            env=job.environment,
            stdin=subprocess.DEVNULL,
            stdout=output.writer,
            stderr=errors.writer,
            **OWN_GROUP,
        )
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        return Report(None, None, output.text(), errors.text(), cannot_start=reason)

    def wait() -> None:
        process.wait()
        ending.set()

    threading.Thread(target=wait, daemon=True).start()
    timed_out = not ending.wait(job.timeout and min(job.timeout, threading.TIMEOUT_MAX))
    if (code := process.returncode) is None:
        code = _end_with_children(process)
    last_line = next(filter(str.strip, reversed(output.text().splitlines())), "")
    answer = read_answer(last_line, job.responses, job.weights) if code == 0 else None
    return Report(code, answer, last_line, errors.text(), timed_out=timed_out and code is None)


def _keep(job: Assignment, report: Report) -> None:
    """With the settings again, in case another loop has cleared this journal away meanwhile."""
    entries = (job.settings, report.answer or dict.fromkeys(job.responses, NO_RESULT))
    with suppress(OSError), open(job.journal, "ab", buffering=0) as file:
        file.write("".join(json.dumps([job.number, entry]) + "\n" for entry in entries).encode())


def _end_with_children(process: subprocess.Popen[bytes]) -> int | None:
    """Ask, wait a moment, then kill. The group has the orphans; the tree, those that left it.

    Returns the exit code if the command ended by itself just in time.
    """
    import psutil

    family = []
    with suppress(psutil.Error):
        leader = psutil.Process(process.pid)
        family = [leader, *leader.children(recursive=True)]
    with suppress(subprocess.TimeoutExpired):
        return process.wait(_LAST_CHANCE_SECONDS)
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
    return None
