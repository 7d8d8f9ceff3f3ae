"""Doing one run: by the user's command, with no shell and under a supervisor, or by a function."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gmbl.data.text import find_name, listed
from gmbl.errors import GmblError
from gmbl.report import reporter
from gmbl.serial import to_json
from gresp.loop.answer import read_answer
from gresp.loop.supervisor import GRACE_SECONDS, OWN_GROUP, Assignment, Report
from gresp.runs.problem import Cells, Problem, as_texts
from gresp.spec.arguments import Clash
from gresp.spec.studyspec import StudySpec

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_POLL_SECONDS = 0.05
# It gets our own module path, so that it starts quickly and no file of the user's shadows a module.
_SUPERVISOR = (
    "import sys; sys.path[:] = sys.argv[1:]; from gresp.loop.supervisor import main; main()"
)


@dataclass(frozen=True)
class Outcome:
    """What a run gave, if anything. If that is no result: why, and the end of its error output."""

    answer: Cells
    problem: str
    error_output: str = ""


@dataclass(frozen=True)
class Function:
    """An error in it ends the loop, since that is more likely a bug than a run that failed."""

    function: Callable[[Cells], Any]

    def check(self, problem: Problem) -> list[str]:
        return []

    def run(self, spec: StudySpec, settings: Cells, *_: object) -> Outcome:
        answer = self.function(dict(settings))
        line = json.dumps(to_json(answer), default=str)
        cells = read_answer(line, spec.responses, spec.weights)
        return Outcome(cells, f"it returned {answer!r:.200}, and no {_wanted(spec.responses)}")


@dataclass(frozen=True)
class Program:
    words: Sequence[str]
    timeout: float | None = None
    environment: Mapping[str, str] | None = None

    def check(self, problem: Problem) -> list[str]:
        """Refuse a command that cannot work, before it costs a run. Returns notices."""
        words, factors = self.words, problem.space.factors
        if len(problem.responses) > 1:
            reporter().notice(f"Bare numbers from the command are {', '.join(problem.responses)}.")
        if not _PLACEHOLDER.search(words[0]):
            _locate(words[0], [level for factor in factors for level in factor.levels])
        names = [factor.name for factor in factors]
        used = {find_name(names, name) for word in words for name in _PLACEHOLDER.findall(word)}
        unused = listed(
            [f"{{{f.name}}}" for i, f in enumerate(factors) if f.free and i not in used]
        )
        if not unused:
            return []
        for word in words:
            found = re.fullmatch(r"(?:[-\w]+=)?(\{(\w+)\})", word)
            if found and find_name(names, found[2]) is None:
                raise GmblError(
                    f"The command lacks {unused}, and {found[1]} is no factor. Correct it."
                )
        return [f"The command has no {unused}, so it is not told that setting."]

    def arguments(self, settings: Mapping[str, str]) -> list[str]:
        """The words with each {factor} filled in. Other braces are the command's own."""
        names = list(settings)

        def filled(found: re.Match[str]) -> str:
            index = find_name(names, found[1])
            return found[0] if index is None else settings[names[index]]

        return [_PLACEHOLDER.sub(filled, word) for word in self.words]

    def run(
        self, spec: StudySpec, settings: Cells, stop: threading.Event, journal: Path, number: int
    ) -> Outcome | None:
        """Carry out one run. None means that `stop` cut it short, which is no failure."""
        texts = dict.fromkeys(spec.factors, "") | as_texts(
            spec, settings
        )  # "" if it does not apply
        program, *arguments = self.arguments(texts)
        job = Assignment(
            [_locate(program, texts.values()), *arguments],
            dict(os.environ if self.environment is None else self.environment),
            self.timeout,
            spec.responses,
            str(journal),
            number,
            settings,
            spec.weights,
        )
        report = _supervised(job, stop)
        if report.cannot_start:
            raise _cannot_start(program, report.cannot_start)
        # A shutdown or a batch system signals the command and us, in either order.
        if report.code != 0 and stop.wait(GRACE_SECONDS if _signalled(report) else 0):
            return None
        if report.code is None and not report.timed_out:
            raise GmblError(
                "The process that watches the command was ended, so this run has no result. "
                "The same command resumes."
            )
        return Outcome(
            report.answer or {}, self._problem(report, spec.responses), report.error_output
        )

    def _problem(self, report: Report, responses: Sequence[str]) -> str:
        code, line = report.code, report.last_line
        if code is None:
            return f"it was stopped after {self.timeout:g} s"
        if code:
            return f"it exited with code {code}" if code > 0 else f"signal {-code} ended it"
        wanted = f"a {_wanted(responses)}"
        if not line:
            return f"it printed nothing, where {wanted} was expected"
        if re.search(r"\d,\d", line):
            wanted += " (with decimal points, and spaces between numbers)"
        return f"its last line was {line[:200]!r}, where {wanted} was expected"


Experiment = Program | Function


def experiment_of(
    given: Sequence[str] | Callable[[Cells], Any],
    timeout: float | None,
    environment: Mapping[str, str] | None,
) -> Experiment:
    if callable(given):
        if timeout is not None or environment is not None:
            raise Clash("timeout and env are for a command. A function cannot be ended.")
        return Function(given)
    if isinstance(given, str) or not given:
        raise GmblError('Give the command as a list of words, such as ["./simulate", "{temp}"].')
    if timeout is not None and not timeout > 0:
        raise GmblError(f"The timeout must be above 0, and not {timeout!r}.")
    return Program(list(map(str, given)), timeout, environment)


def _wanted(responses: Sequence[str]) -> str:
    return f"result for {', '.join(responses)}"


def _locate(program: str, settings: Iterable[str]) -> str:
    """Its path. Windows finds `sim` as sim.exe by itself, but not as sim.bat."""
    if (path := shutil.which(program)) is None:
        raise _cannot_start(program, "it is not found, or not executable")
    if path.lower().endswith((".bat", ".cmd")):
        # Windows hands the arguments of a batch file to its shell, and no quoting is safe there.
        for text in filter(re.compile(r'[&|<>^%!"]').search, settings):
            raise GmblError(
                f"The batch file {program} would take the level {text!r} for shell syntax. "
                "Rename that level, or start the program itself."
            )
    return path


def _supervised(job: Assignment, stop: threading.Event) -> Report:
    places = [*sys.path, str(Path(__file__).parents[2])]
    supervisor = subprocess.Popen(
        [sys.executable, "-S", "-c", _SUPERVISOR, *places],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        **OWN_GROUP,
    )
    assert supervisor.stdin and supervisor.stdout
    orders, answers = supervisor.stdin, supervisor.stdout
    answered, lines = threading.Event(), []

    def listen() -> None:
        with answers:
            lines.append(answers.readline())
            answered.set()
        supervisor.wait()  # It stays while a child of the command may still print.

    threading.Thread(target=listen, daemon=True).start()
    with suppress(OSError), orders:
        orders.write(json.dumps(job).encode() + b"\n")
        orders.flush()
        while not (answered.wait(_POLL_SECONDS) or stop.is_set()):
            pass
    answered.wait()
    return Report(*json.loads(lines[0])) if lines[0] else Report()


def _signalled(report: Report) -> bool:
    """Shells report a child's signal as 128 plus its number."""
    return not report.timed_out and (report.code is None or not 0 <= report.code <= 128)


def _cannot_start(program: str, reason: str) -> GmblError:
    return GmblError(
        f"Cannot start {program!r}: {reason}. No shell is used: give the program (./NAME if it is "
        "in this folder) and each argument as words of their own, or write sh -c '...'."
    )
