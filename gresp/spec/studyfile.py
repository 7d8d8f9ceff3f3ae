"""A study as it was declared, how a command's options change it, and RUNS.study, which stores it.

That file holds the same options as a command line, in argfile syntax. Its paths start from its
own folder.
"""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from gmbl.argfile import format_argfile, read_argfile
from gmbl.data.bounds import Limits, parse_bounds
from gmbl.data.text import find_name, format_number, tidy
from gmbl.data.write import format_header, write_csv
from gmbl.errors import GmblError
from gmbl.files import never, only_over, replacing
from gresp.spec.syntax import (
    UNSIGNED_NUMBER,
    Attachment,
    BlockSpec,
    FactorSpec,
    GoalSpec,
    ImportanceSpec,
    named_text,
)

Option = tuple[str, str]  # its name without the dashes, and its value

_NAME_ONLY = ("log", "response", "ignore")
_GOALS = ("maximize", "minimize", "match")
_NAME_AND_VALUE = ("factor", "block", *_GOALS, "importance", "descriptors", "bounds")
_RULES = ("subject-to", "exclude", "only-if")
OPTION_NAMES = (*_NAME_AND_VALUE, *_NAME_ONLY, *_RULES, "candidates", "encoding", "sheet")
_PREFACE = """\
# The study of the runs file beside it. Every gresp command reads it, and you may edit it.
# Syntax: gresp help study
"""


@dataclass
class StudySpec:
    """All in the order of declaration, by name. A goal may be on a factor. Any other column
    with a goal is among the `responses`, and `implied` if nothing else says that it is measured.

    `former_levels` are those of stored factors that an option replaced, which rules may still name.
    """

    factors: dict[str, FactorSpec] = field(default_factory=dict)
    logs: list[str] = field(default_factory=list)
    block: BlockSpec | None = None
    responses: list[str] = field(default_factory=list)
    implied: set[str] = field(default_factory=set, compare=False)
    ignored: list[str] = field(default_factory=list)
    goals: dict[str, GoalSpec] = field(default_factory=dict)
    importances: dict[str, ImportanceSpec] = field(default_factory=dict)
    bounds: dict[str, Limits] = field(default_factory=dict)
    constraints: list[str] = field(default_factory=list)
    exclusions: list[str] = field(default_factory=list)
    only_if: list[str] = field(default_factory=list)
    candidates: Attachment | None = None
    descriptors: dict[str, Attachment] = field(default_factory=dict)
    former_levels: dict[str, tuple[str, ...]] = field(default_factory=dict, compare=False)
    encoding: str | None = None
    sheet: str | None = None

    @classmethod
    def from_options(cls, options: Iterable[Option]) -> Self:
        """Raises `GmblError` where the options contradict each other."""
        spec = cls()
        for option, text in options:
            spec._declare(option, text)
        return spec

    def options(self) -> list[Option]:
        """The inverse of `from_options`."""
        return [
            *(("factor", str(factor)) for factor in self.factors.values() if not factor.listed),
            *(("log", name) for name in self.logs),
            *([("block", str(self.block))] if self.block else []),
            *(("response", name) for name in self.responses),
            *(("ignore", name) for name in self.ignored),
            *((goal.kind, str(goal)) for goal in self.goals.values()),
            *(("importance", str(importance)) for importance in self.importances.values()),
            *(("bounds", text) for text in self.bounds_texts()),
            *(("subject-to", text) for text in self.constraints),
            *(("exclude", text) for text in self.exclusions),
            *(("only-if", text) for text in self.only_if),
            *([("candidates", self.candidates.path)] if self.candidates else []),
            *(("descriptors", f"{name}={file.path}") for name, file in self.descriptors.items()),
            *([("encoding", self.encoding)] if self.encoding else []),
            *([("sheet", self.sheet)] if self.sheet else []),
        ]

    def of_columns(self) -> "StudySpec":
        """Only what it takes to read and write the runs file."""
        factors = {name: replace(factor, listed=False) for name, factor in self.factors.items()}
        return StudySpec(factors, [], self.block, self.responses, encoding=self.encoding)

    def bounds_texts(self) -> list[str]:
        return [
            f"{name}={':'.join('' if side is None else format_number(side) for side in limits)}"
            for name, limits in self.bounds.items()
        ]

    def roles(self) -> dict[str, str]:
        return {
            **dict.fromkeys(self.factors, "a factor"),
            **({self.block.name: "the block"} if self.block else {}),
            **dict.fromkeys(self.responses, "a response"),
            **dict.fromkeys(self.ignored, "ignored"),
        }

    def columns(self) -> list[str]:
        """Those of a new file. `--response Yield --maximize yield` is one, `t` and `T` are two."""
        plain = [name for name in self.responses if name not in self.goals]
        respelled = {name for name in self.goals if find_name(plain, name) is not None}
        return [name for name in self.roles() if name not in respelled]

    def spelled_as(self, columns: Sequence[str]) -> "StudySpec":
        """This study with each name in the spelling of the column that it matches."""

        def respelled(option: str, text: str) -> Option:
            name, equals, value = (
                text.partition("=") if option in _NAME_AND_VALUE else (text, "", "")
            )
            index = find_name(columns, name) if option in _NAME_AND_VALUE + _NAME_ONLY else None
            return option, text if index is None else columns[index] + equals + value

        unsaid = [("response", name) for name in self.implied]
        spec = StudySpec.from_options(respelled(*o) for o in self.options() if o not in unsaid)
        order = [respelled("response", name)[1] for name in self.responses]
        order = [name for name in dict.fromkeys(reversed(order)) if name in spec.responses][::-1]
        files = {respelled("log", name)[1]: file for name, file in self.descriptors.items()}
        return replace(spec, responses=order, candidates=self.candidates, descriptors=files)

    def with_paths(self, change: Callable[[str], str]) -> "StudySpec":
        def changed(file: Attachment) -> Attachment:
            return replace(file, path=change(file.path))

        return replace(
            self,
            candidates=self.candidates and changed(self.candidates),
            descriptors={name: changed(file) for name, file in self.descriptors.items()},
        )

    def changed_by(self, typed: "StudySpec") -> "StudySpec":
        """This study with what `typed` names replaced, and all else kept."""
        spec = self.spelled_as(())
        spec.former_levels = {name: factor.levels for name, factor in self.factors.items()}
        on_factors = typed.implied & self.factors.keys()
        for name, role in typed.roles().items():
            if spec.roles().get(name, role) != role and name not in on_factors:
                spec._forget(name)
        spec.factors |= typed.factors
        spec.importances |= typed.importances
        spec.logs = _union(spec.logs, typed.logs)
        said = {*spec.responses} - spec.implied | {*typed.responses} - typed.implied
        spec.responses = _union(spec.responses, [y for y in typed.responses if y not in on_factors])
        spec.implied = {*spec.responses} - said
        spec.bounds |= typed.bounds
        spec.ignored = _union(spec.ignored, typed.ignored)
        for name, goal in typed.goals.items():
            spec.goals[name] = _keeping_limits(goal, spec.goals.get(name))
        if typed.block and (typed.block.level or typed.block.name not in spec.roles()):
            spec.block = typed.block
        changed = {_without_limit(text) for text in typed.constraints}
        kept = [
            c
            for c in spec.constraints
            if c in typed.constraints or _without_limit(c) not in changed
        ]
        spec.constraints = _union(kept, typed.constraints)
        spec.exclusions = _union(spec.exclusions, typed.exclusions)
        spec.only_if = _union(spec.only_if, typed.only_if)
        spec.candidates = typed.candidates or spec.candidates
        spec.descriptors |= typed.descriptors
        spec.encoding = typed.encoding or spec.encoding
        spec.sheet = typed.sheet or spec.sheet
        return spec

    def _declare(self, option: str, text: str) -> None:
        if option == "factor":
            factor = FactorSpec.parse(text)
            if factor.name in self.implied:
                self.implied.remove(factor.name)
                self.responses.remove(factor.name)
            self.factors[self._give_role(factor.name, "a factor")] = factor
        elif option == "block":
            block = BlockSpec.parse(text)
            self._give_role(block.name, "the block")
            if self.block and self.block.name != block.name:
                raise GmblError("A study has one --block. Combine the two columns into one.")
            self.block = block
        elif option == "response":
            name = self._give_role(tidy(text), "a response")
            self.responses = [other for other in self.responses if other != name] + [name]
            self.implied.discard(name)
        elif option == "ignore":
            self.ignored = _union(self.ignored, [self._give_role(tidy(text), "ignored")])
        elif option == "log":
            self.logs = _union(self.logs, [tidy(text)])
        elif option == "importance":
            importance = ImportanceSpec.parse(text)
            self.importances[importance.name] = importance
        elif option == "bounds":
            self.bounds |= parse_bounds([text])
        elif option == "subject-to":
            self.constraints = _union(self.constraints, [tidy(text)])
        elif option == "exclude":
            self.exclusions = _union(self.exclusions, [tidy(text)])
        elif option == "only-if":
            self.only_if = _union(self.only_if, [tidy(text)])
        elif option == "candidates":
            self.candidates = Attachment(text)
        elif option == "descriptors":
            name, path = named_text("--descriptors", text, "FACTOR=FILE")
            self.descriptors[name] = Attachment(path)
        elif option == "encoding":
            self.encoding = text
        elif option == "sheet":
            self.sheet = text
        else:
            self._declare_goal(GoalSpec.parse(option, text))

    def _declare_goal(self, goal: GoalSpec) -> None:
        if goal.name not in (*self.factors, *self.responses):
            self.responses.append(self._give_role(goal.name, "a response"))
            self.implied.add(goal.name)
        if (other := self.goals.get(goal.name, goal).kind) != goal.kind:
            raise GmblError(f"{goal.name} has two goals, --{other} and --{goal.kind}. Keep one.")
        self.goals[goal.name] = goal

    def _give_role(self, name: str, role: str) -> str:
        if not name:
            raise GmblError(f"An empty name cannot be {role}. Give the name of a column.")
        if (other := self.roles().get(name, role)) != role:
            raise GmblError(f"{name} cannot be both {other} and {role}. Give it one role.")
        return name

    def _forget(self, name: str) -> None:
        for declared in (self.factors, self.goals, self.importances, self.descriptors, self.bounds):
            declared.pop(name, None)
        for names in (self.logs, self.responses, self.ignored):
            names[:] = [other for other in names if other != name]
        if self.block and self.block.name == name:
            self.block = None


def _union(first: list[str], second: list[str]) -> list[str]:
    return list(dict.fromkeys(first + second))


def _keeping_limits(new: GoalSpec, old: GoalSpec | None) -> GoalSpec:
    """`--maximize Y` names a direction and `--match Y=5` a target; neither names the limits."""
    if old is None or (old.kind == "match") != (new.kind == "match"):
        return new
    return replace(new, numbers=new.numbers + old.numbers[len(new.numbers) :])


def _without_limit(constraint: str) -> str:
    text = "".join(constraint.split()).replace("==", "=")
    return re.sub(rf"(?<=[<>=≤≥])[-+]?{UNSIGNED_NUMBER}$", "", text)


def study_path(runs: str) -> str:
    return runs + ".study"


def read_spec(runs: str) -> StudySpec | None:
    """The study stored beside `runs`, if there is one."""
    path = study_path(runs)
    if runs == "-" or not os.path.exists(path):
        return None
    words = read_argfile(path)
    try:
        spec = StudySpec.from_options(_options(words))
    except GmblError as error:
        raise GmblError(f"{path}: {error}") from None
    return spec.with_paths(lambda file: os.path.join(os.path.dirname(path), file))


def write_spec(runs: str, spec: StudySpec) -> bool:
    """Store the study unless one is stored already. Says whether it did."""
    path = study_path(runs)
    if os.path.exists(path):
        return False
    spec = replace(
        spec,
        candidates=spec.candidates and _on_disk(spec.candidates, f"{runs}.candidates.csv"),
        descriptors={
            name: _on_disk(file, f"{runs}.descriptors{number}.csv")
            for number, (name, file) in enumerate(spec.descriptors.items(), 1)
        },
    )
    options = spec.with_paths(lambda file: _seen_from(os.path.dirname(path), file)).options()
    text = _PREFACE + format_argfile([f"--{name}", value] for name, value in options)
    with replacing(path, never) as file:
        file.write(text.encode())
    return True


def _on_disk(file: Attachment, path: str) -> Attachment:
    """A table that came from Python is saved, so that the commands can go on with the study."""
    if (table := file.table) is None or table.origin.is_file:
        return file
    guard = only_over("a table of these columns", re.escape(format_header(table.names).encode()))
    write_csv(path, [(table.names, [column.cells() for column in table.columns])], guard)
    return Attachment(path)


def _seen_from(folder: str, file: str) -> str:
    """So that a folder can be moved whole, and commands be given from anywhere."""
    if not os.path.isfile(file):
        raise GmblError(f"{file} is no file, so the study cannot refer to it. Save it as one.")
    return file if os.path.isabs(file) else os.path.relpath(*map(os.path.realpath, (file, folder)))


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
