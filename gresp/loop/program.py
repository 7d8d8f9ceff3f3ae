"""Running the user's command once, with no shell: starting it, ending it, reading its answer."""

import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

import psutil

from gmbl.data.text import find_name, listed
from gmbl.errors import GmblError
from gresp.space import Factor
from gresp.spec.syntax import as_number

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_TAIL_BYTES = 1 << 16
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 0.3
_WATCHDOG = 'read _; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0"'


@dataclass(frozen=True)
class Outcome:
    """The responses of a run, or why it failed and the end of its error output."""

    values: list[float] | None
    problem: str = ""
    error_output: str = ""


@dataclass(frozen=True)
class Program:
    words: Sequence[str]
    responses: Sequence[str]
    timeout: float | None = None
    environment: Mapping[str, str] | None = None

    def arguments(self, settings: Mapping[str, str]) -> list[str]:
        """The words with each {factor} filled in. Other braces are the command's own."""
        names = list(settings)

        def filled(found: re.Match[str]) -> str:
            index = find_name(names, found[1])
            return found[0] if index is None else settings[names[index]]

        return [_PLACEHOLDER.sub(filled, word) for word in self.words]

    def run(self, settings: Mapping[str, str], stop: threading.Event) -> Outcome | None:
        """Carry out one run. None means that `stop` cut it short, which is no failure."""
        # Files, not pipes: no output can block the command, and no child of it can block us.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            process = _start(self.arguments(settings), self.environment, output, errors)
            with _ending_with_us(process):
                code = self._wait(process, stop)
                if code is None:
                    _end_with_children(process)
            # A shutdown or a batch system signals the command and us, in either order.
            if code != 0 and stop.wait(_GRACE_SECONDS if _signalled(code) else 0):
                return None
            lines = [line for line in _tail(output).splitlines() if line.strip()]
            values = read_answer(lines[-1], self.responses) if lines and code == 0 else None
            if values is not None:
                return Outcome(values)
            return Outcome(None, self._problem(code, lines), _tail(errors))

    def _wait(self, process: subprocess.Popen[bytes], stop: threading.Event) -> int | None:
        """The exit code the moment there is one, or None after the timeout or a `stop`."""
        deadline = time.monotonic() + (self.timeout or math.inf)
        waiter = threading.Thread(target=process.wait, daemon=True)
        waiter.start()
        while waiter.is_alive() and not stop.is_set() and time.monotonic() < deadline:
            waiter.join(_POLL_SECONDS)
        return process.returncode

    def _problem(self, code: int | None, lines: list[str]) -> str:
        if code is None:
            return f"it was stopped after {self.timeout:g} s"
        if code:
            return f"it exited with code {code}" if code > 0 else f"signal {-code} ended it"
        wanted = f"a number for {', '.join(self.responses)}"
        if not lines:
            return f"it printed nothing, where {wanted} was expected"
        if re.search(r"\d,\d", lines[-1]):
            wanted += " (with decimal points, and spaces between numbers)"
        return f"its last line was {lines[-1][:200]!r}, where {wanted} was expected"


def check_command(words: Sequence[str], factors: Sequence[Factor]) -> list[str]:
    """Refuse a command that cannot work, before it costs a run. Returns notices."""
    if not _PLACEHOLDER.search(words[0]) and not shutil.which(words[0]):
        raise _cannot_start(words[0], "it is not found, or not executable")
    names = [factor.name for factor in factors]
    used = {find_name(names, name) for word in words for name in _PLACEHOLDER.findall(word)}
    unused = listed([f"{{{f.name}}}" for i, f in enumerate(factors) if f.free and i not in used])
    if not unused:
        return []
    for word in words:
        found = re.fullmatch(r"(?:[-\w]+=)?(\{(\w+)\})", word)
        if found and find_name(names, found[2]) is None:
            raise GmblError(f"The command lacks {unused}, and {found[1]} is no factor. Correct it.")
    return [f"The command has no {unused}, so it is not told that setting."]


def _start(
    arguments: list[str],
    environment: Mapping[str, str] | None,
    output: IO[bytes],
    errors: IO[bytes],
) -> subprocess.Popen[bytes]:
    """In a group of its own, so that Ctrl-C reaches only us and cannot pass for a failed run."""
    try:
        return subprocess.Popen(
            arguments,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    except OSError as error:
        raise _cannot_start(arguments[0], str(error.strerror)) from None


def _cannot_start(program: str, reason: str) -> GmblError:
    return GmblError(
        f"Cannot start {program!r}: {reason}. No shell is used: give the program (./NAME if it is "
        "in this folder) and each argument as words of their own, or write sh -c '...'."
    )


def _signalled(code: int | None) -> bool:
    """Shells report a child's signal as 128 plus its number."""
    return code is not None and (code < 0 or code > 128)


def _tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
    return file.read().decode(errors="replace")


def read_answer(line: str, responses: Sequence[str]) -> list[float] | None:
    """One finite number for each response, or None if the line does not hold exactly that.

    The line is a JSON object, `name=value` pairs, or bare numbers in the order of `responses`.
    """
    if line.lstrip().startswith("{"):
        texts = _from_json(line, responses)
    elif re.search(r"[=:]", line):
        texts = [_named(line, name) for name in responses]
    else:
        texts = _bare(line.strip())
    numbers = [number for text in texts if (number := as_number(text)) is not None]
    return numbers if len(numbers) == len(texts) == len(responses) else None


def _from_json(line: str, responses: Sequence[str]) -> list[str]:
    try:
        values = json.loads(line)
    except (ValueError, RecursionError):
        return []
    names = list(values)
    found = (find_name(names, name) for name in responses)
    return [str(values[names[index]]) for index in found if index is not None]


def _named(line: str, name: str) -> str:
    pair = rf"(?:^|[\s,;]){re.escape(name)}\s*[=:]\s*([^\s;]+)"
    found = re.findall(pair, line) or re.findall(pair, line, re.IGNORECASE)
    # A comma ends the value unless a digit follows, so that 1,5 is refused and not read as 1.
    return re.split(r",(?![0-9])", found[0])[0] if len(found) == 1 else ""


def _bare(line: str) -> list[str]:
    if "." not in line and "[" not in line and re.search(r"\d,\d", line):
        return []  # 88,67 may be one number or two
    return re.split(r"\s*[,;]\s*|\s+", line.removeprefix("[").removesuffix("]").strip())


def _end_with_children(process: subprocess.Popen[bytes]) -> None:
    """Ask, wait a moment, then kill. The group has the orphans; the tree, those that left it."""
    family = []
    with suppress(psutil.Error):
        leader = psutil.Process(process.pid)
        family = [leader, *leader.children(recursive=True)]
    for member in family:
        with suppress(psutil.Error):
            member.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_SECONDS)
    for member in family:
        with suppress(psutil.Error):
            member.kill()
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def _ending_with_us(process: subprocess.Popen[bytes]) -> Iterator[None]:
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
