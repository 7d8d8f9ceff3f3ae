"""RUNS.study: the study's options, in argfile syntax, beside the runs."""

import os

from gmbl.argfile import format_argfile, read_argfile
from gmbl.errors import GmblError
from gmbl.files import replace_atomically
from gresp.study.study import OPTION_NAMES, Option, Study

_PREFACE = """\
# The study of the runs file beside it. Every gresp command reads it, and you may edit it.
# Syntax: gresp help study
"""


def study_path(runs: str) -> str:
    return runs + ".study"


def read_study(runs: str) -> Study | None:
    """The study stored beside `runs`, if there is one."""
    path = study_path(runs)
    if runs == "-" or not os.path.exists(path):
        return None
    words = read_argfile(path)
    try:
        return Study.from_options(_options(words))
    except GmblError as error:
        raise GmblError(f"{path}: {error}") from None


def write_study(runs: str, study: Study) -> bool:
    """Store the study unless one is stored already. Says whether it did."""
    path = study_path(runs)
    if os.path.exists(path):
        return False
    text = _PREFACE + format_argfile([f"--{name}", value] for name, value in study.options())
    with replace_atomically(path, "wb") as file:
        file.write(text.encode())
    return True


def _options(words: list[str]) -> list[Option]:
    options, rest = [], iter(words)
    for word in rest:
        flag, equals, value = word.partition("=")
        if not flag.startswith("-"):
            raise GmblError(f"{word!r} belongs to no option. Put a value with spaces in quotes.")
        if flag.lstrip("-") not in OPTION_NAMES:
            known = ", ".join(f"--{name}" for name in OPTION_NAMES)
            raise GmblError(f"{flag} is no part of a study, which holds {known}.")
        if not equals:
            value = next(rest, "--")
        if value.startswith("--"):
            raise GmblError(f"{flag} needs a value.")
        options.append((flag.lstrip("-"), value))
    return options
