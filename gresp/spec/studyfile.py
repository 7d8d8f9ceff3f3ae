"""RUNS.study, which stores a study beside its runs.

It holds the same options as a command line, in argfile syntax. Its paths start from its own folder.
"""

import os
import re
from dataclasses import replace

from gmbl.argfile import format_argfile, read_argfile
from gmbl.data.write import format_header, write_csv
from gmbl.errors import GmblError
from gmbl.files import never, only_over, replacing
from gresp.spec.declarations import OPTIONS, Declaration, LearnFrom, OfColumn, from_options
from gresp.spec.studyspec import StudySpec
from gresp.spec.tables import Attachment

_PREFACE = """\
# The study of the runs file beside it. Every gresp command reads it, and you may edit it.
# Syntax: gresp help study
"""


def study_path(runs: str) -> str:
    return runs + ".study"


def read_spec(runs: str) -> StudySpec | None:
    """The study stored beside `runs`, if there is one."""
    path = study_path(runs)
    if runs == "-" or not os.path.exists(path):
        return None
    words = read_argfile(path)
    try:
        spec = StudySpec(from_options(_options(words)))
    except GmblError as error:
        raise GmblError(f"{path}: {error}") from None
    return seen_from(os.path.dirname(path), spec)


def seen_from(folder: str, spec: StudySpec) -> StudySpec:
    """With its paths taken to start from this folder."""
    return spec.with_tables(
        lambda file: replace(file, path=os.path.join(folder, file.path)) if file.is_file else file
    )


def write_spec(runs: str, spec: StudySpec) -> bool:
    """Store the study unless one is stored already. Says whether it did."""
    path = study_path(runs)
    if os.path.exists(path):
        return False
    options = StudySpec(_storable(each, spec, runs) for each in spec.all(Declaration)).options()
    text = _PREFACE + format_argfile([f"--{name}", value] for name, value in options)
    with replacing(path, never) as file:
        file.write(text.encode())
    return True


def _storable(declaration: Declaration, spec: StudySpec, runs: str) -> Declaration:
    """A table that came from Python is saved, so that the commands can go on with the study."""
    place = list(map(id, spec.all(type(declaration)))).index(id(declaration))
    number = place + 1 if isinstance(declaration, OfColumn | LearnFrom) else ""

    def stored(file: Attachment) -> Attachment:
        path = file.path
        if file.table is not None and not file.is_file:
            path = f"{runs}.{declaration.flag}{number}.csv"
            header = re.escape(format_header(file.table.names).encode())
            columns = [column.cells() for column in file.table.columns]
            write_csv(
                path, [(file.table.names, columns)], only_over("a table of these columns", header)
            )
        if not os.path.isfile(path):
            raise GmblError(f"{path} is no file, so the study cannot refer to it. Save it as one.")
        if not os.path.isabs(path):  # So a folder can be moved, and commands be given anywhere.
            path = os.path.relpath(os.path.realpath(path), os.path.realpath(os.path.dirname(runs)))
        return Attachment(path)

    return declaration.with_table(stored)


def _options(words: list[str]) -> list[tuple[str, str]]:
    options, rest = [], iter(words)
    for word in rest:
        flag, equals, value = word.partition("=")
        if not flag.startswith("-"):
            raise GmblError(f"{word!r} belongs to no option. Put a value with spaces in quotes.")
        if flag.lstrip("-") not in OPTIONS:
            known = ", ".join(f"--{name}" for name in OPTIONS)
            raise GmblError(f"{flag} is no part of a study, which holds {known}.")
        if not equals:
            value = next(rest, "--")
        if value.startswith("--"):
            raise GmblError(f"{flag} needs a value.")
        options.append((flag.lstrip("-"), value))
    return options
