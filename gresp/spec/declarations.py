"""All that can be declared about a study, with a class for each option.

A class gives its option's name and help, reads and writes the option's text, and reads its Python
keyword. The commands, the study file, `Study` and the line that describes a study all go by
`OPTIONS`, so a new option is one more class, here or in a file beside it.
Help loads this module, so it needs no numpy.
"""

import math
import os
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Self, TypedDict

from gmbl.data.text import format_number, listed, tidy
from gmbl.errors import GmblError
from gresp.spec.syntax import UNSIGNED_NUMBER, as_number, level_value
from gresp.spec.tables import Attachment, Rows

OPTIONS: dict[str, type["Declaration"]] = {}  # by flag, in the order of help and of a study file


class Declaration:
    """One statement about a study. `str` gives the text of its option, which `parse` reads."""

    flag: ClassVar[str]  # without the dashes
    keyword: ClassVar[str]  # by default the flag
    metavar: ClassVar[str]
    help: ClassVar[str]
    forms: ClassVar[str] = ""  # for messages, if the metavar does not say all
    role: ClassVar[str] = ""  # that it gives to its column, which can have only one
    label: ClassVar[str] = ""  # under which the line that describes a study lists it
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        if "flag" in vars(cls):
            OPTIONS.setdefault(cls.flag, cls)  # A later one is a form that the first reads.
            cls.keyword = vars(cls).get("keyword", cls.flag.replace("-", "_"))

    # Once for all, since for each dataclass to write its own would slow every command's start.
    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        given = (f"{name}={x!r}" for name, x in vars(self).items() if x not in (None, (), ""))
        return f"{type(self).__name__}({', '.join(given)})"

    @classmethod
    def parse(cls, text: str) -> "Declaration":
        raise NotImplementedError

    @classmethod
    def from_keyword(cls, value: Any) -> list["Declaration"]:
        """Where an option takes a text, its keyword takes that text or a list of them."""
        return [cls.parse(text) for text in ([value] if isinstance(value, str) else value)]

    @property
    def key(self) -> Hashable:
        """A later declaration replaces the one with the same key."""
        return self.flag

    def check_after(self, earlier: Self) -> None:
        """Raise unless it may replace this one, which was declared along with it."""

    def over(self, stored: Self) -> Self:
        """What holds if it is typed, and the study file has this one with the same key."""
        return self

    def drops(self, stored: "Declaration") -> bool:
        """Whether, if it is typed, it also takes the place of this one with another key."""
        return False

    def with_table(self, change: Callable[[Attachment], Attachment]) -> Self:
        """With the table that it refers to changed, if there is one."""
        return self

    @classmethod
    def _error(cls, text: object, problem: str) -> GmblError:
        return GmblError(
            f"--{cls.flag} {str(text)!r}: {problem}. Write {cls.forms or cls.metavar}."
        )

    def _require(self, holds: object, problem: str) -> None:
        if not holds:
            raise self._error(self, problem)


@dataclass(eq=False, repr=False)
class OfColumn(Declaration):
    """NAME or NAME=VALUE. Its keyword may also be {name: value}."""

    name: str

    counts: ClassVar[tuple[int, ...]] = (0,)  # how many numbers its value may have

    def __post_init__(self) -> None:
        self.name = tidy(str(self.name))
        self._require(self.name, "the name is missing")
        self._require(self.counts == (0,) or "=" not in self.name, "the name has an = in it")

    def __str__(self) -> str:
        return f"{self.name}={value}" if (value := self._value_text()) else self.name

    @classmethod
    def parse(cls, text: str) -> Declaration:
        if cls.counts == (0,):
            return cls(text)
        name, equals, value = text.partition("=")
        if not value.strip() and (equals or 0 not in cls.counts):
            raise cls._error(text, "the value is missing")
        return cls._of(name, value if equals else None)

    @classmethod
    def from_keyword(cls, value: Any) -> list[Declaration]:
        if isinstance(value, Mapping):
            return [cls._of(name, detail) for name, detail in value.items()]
        return super().from_keyword(value)

    @property
    def key(self) -> Hashable:
        return self.flag, self.name

    @classmethod
    def _of(cls, name: str, value: Any) -> Declaration:
        """`value` is the text after the =, or what Python has in its place."""
        return cls(name, *cls._numbers(name, value))

    @classmethod
    def _numbers(cls, name: str, value: Any) -> list[float]:
        if isinstance(value, str):
            value = value.split(":")
        parts = [] if value is None else list(value) if isinstance(value, Iterable) else [value]
        text, numbers = f"{name}={_joined(parts)}", []
        for part in parts:
            number = as_number(part) if isinstance(part, str) else part
            if not isinstance(number, Real) or not math.isfinite(number):
                hint = " with a decimal point" if "," in str(part) else ""
                raise cls._error(text, f"{str(part).strip()!r} is not a number{hint}")
            numbers.append(float(number))
        if len(numbers) not in cls.counts:
            raise cls._error(
                text, f"too {'few' if len(parts) < cls.counts[-1] else 'many'} numbers"
            )
        return numbers

    def _check_numbers(self, *fields: str) -> None:
        """So that an object is checked as its text would be."""
        given = [value for name in fields if (value := getattr(self, name)) is not None]
        vars(self).update(zip(fields, self._numbers(self.name, given), strict=False))

    def _value_text(self) -> str:
        return ""


@dataclass(eq=False, repr=False)
class Vary(OfColumn):
    """A factor: a range, which may have a `step`, or the `levels` to choose from (one if held).

    Its `origin` is "candidates" or "runs" if nobody declared it, and it has the values of those.
    """

    flag, keyword, metavar, role = "factor", "factors", "NAME=LO:HI[:STEP]", "a factor"
    help = (
        "A setting to vary. NAME=a|b|c lists levels; NAME=VALUE is fitted, but held in proposals."
    )
    forms, counts = "NAME=LO:HI, NAME=LO:HI:STEP, NAME=a|b|c or NAME=VALUE", (2, 3)

    low: float | None = None
    high: float | None = None
    step: float | None = None
    levels: Sequence[Any] = ()
    origin: str = ""

    def __post_init__(self) -> None:
        levels = [self.levels] if isinstance(self.levels, str) else self.levels
        self.levels = tuple(tidy(_text(level)) for level in levels)
        if self.origin:  # The runs may have any names and levels.
            return
        super().__post_init__()
        if not self.levels:
            self._check_numbers("low", "high", "step")
            span = (self.high or 0) - (self.low or 0)
            self._require(span > 0, "LO must be below HI")
            is_step = self.step is None or 0 < self.step <= span * (1 + 1e-9)
            self._require(is_step, "STEP must be above 0 and at most HI - LO")
            return
        first, *others = self.levels
        range_but_no_date = r"(?!\d{4}-\d\d-\d\d$)[-+]?[0-9.]+(,|-|\.\.)[-+0-9.,]+"
        looks_like_range = ":" in first or re.fullmatch(range_but_no_date, first)
        self._require(self.low is self.high is self.step is None, "it has a range and levels")
        self._require(
            others or not looks_like_range, "this is no range and no number with a decimal point"
        )
        self._require(all(self.levels), "a level is empty")
        self._require("|" not in "".join(self.levels), "a level has a |, which separates levels")
        self._require(len({*map(level_value, self.levels)}) > len(others), "a level is named twice")

    @classmethod
    def _of(cls, name: str, value: Any) -> Declaration:
        """In Python a tuple of numbers is a range, a list has levels, and one value is held."""
        if isinstance(value, str):
            is_range, levels = ":" in value and "|" not in value, value.split("|")
        else:
            levels = list(value) if isinstance(value, Iterable) else [value]
            is_range = isinstance(value, tuple) and all(isinstance(x, Real) for x in value)
        return super()._of(name, value) if is_range else cls(name, levels=levels)

    def _value_text(self) -> str:
        return "|".join(self.levels) or _joined([self.low, self.high, self.step]).rstrip(":")


class Log(OfColumn):
    flag, metavar = "log", "NAME"
    help = "Space and fit this factor on a log scale."


@dataclass(eq=False, repr=False)
class BlockBy(OfColumn):
    flag, metavar, role, counts = "block", "COLUMN[=LEVEL]", "the block", (0, 1)
    help = (
        "A column such as the day or batch: fitted, not optimised. LEVEL labels new runs, and is "
        "the block to predict for."
    )

    level: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.level = tidy(_text(self.level)) or None

    @property
    def key(self) -> Hashable:
        return self.flag

    def check_after(self, earlier: Self) -> None:
        if earlier.name != self.name:
            raise GmblError("A study has one --block. Combine the two columns into one.")

    def over(self, stored: Self) -> Self:
        return stored if stored.name == self.name and not self.level else self

    @classmethod
    def _of(cls, name: str, value: Any) -> Declaration:
        return cls(name, value)

    def _value_text(self) -> str:
        return self.level or ""


class Measure(OfColumn):
    flag, keyword, metavar, role = "response", "responses", "Y", "a response"
    help = "A measured column. One that has a goal needs no --response."


class Ignore(OfColumn):
    flag, metavar, role = "ignore", "NAME", "ignored"
    help = "A column that is neither a factor nor a response."


class Aim(OfColumn):
    """A goal. Its column is a response, unless it is a factor."""

    @property
    def key(self) -> Hashable:
        return "goal", self.name

    @property
    def limits(self) -> dict[str, float]:
        return {name: x for name, x in vars(self).items() if name != "name" and x is not None}

    def check_after(self, earlier: Self) -> None:
        if earlier.flag != self.flag:
            flags = f"--{earlier.flag} and --{self.flag}"
            raise GmblError(f"{self.name} has two goals, {flags}. Keep one.")

    def over(self, stored: Self) -> Self:
        """`--maximize Y` names a direction and `--match Y=5` a target; neither names the limits."""
        kept = {name: x for name, x in stored.limits.items() if name in vars(self)}
        return replace(self, **kept | self.limits)  # type: ignore[arg-type]

    def _value_text(self) -> str:
        return _joined(self.limits.values())


@dataclass(eq=False, repr=False)
class _Direction(Aim):
    metavar, counts = "Y[=LO:HI]", (0, 2)

    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_numbers("low", "high")
        self._require(self.low is None or self.low < (self.high or 0), "LO must be below HI")


class Maximize(_Direction):
    flag = "maximize"
    help = "Make Y high. Among several goals, LO is useless and HI is enough."


class Minimize(_Direction):
    flag = "minimize"
    help = "Make Y low. Among several goals, LO is enough and HI is useless."


@dataclass(eq=False, repr=False)
class Match(Aim):
    flag, metavar, counts = "match", "Y=VALUE[:TOL]", (1, 2)
    help = "Bring Y to VALUE. Among several goals, a miss by TOL is useless."

    target: float
    tolerance: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_numbers("target", "tolerance")
        self._require(self.tolerance is None or self.tolerance > 0, "TOL must be above 0")


@dataclass(eq=False, repr=False)
class Importance(OfColumn):
    flag, metavar, counts = "importance", "Y=W", (1,)
    help = "The weight of Y's goal among several (default 1)."

    weight: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_numbers("weight")
        self._require(self.weight > 0, "the weight must be above 0")

    def _value_text(self) -> str:
        return format_number(self.weight)


@dataclass(eq=False, repr=False)
class Possible(OfColumn):
    flag, metavar, label, counts = "bounds", "Y=LO:HI", "bounds", (2,)
    help = "A response's possible values, as in yield=0:100 or count=0:. Y=: lifts them."

    low: float | None = None
    high: float | None = None

    @classmethod
    def _of(cls, name: str, value: Any) -> Declaration:
        from gmbl.data.bounds import parse_bounds, stated_bounds

        name = tidy(name)
        given = parse_bounds([f"{name}={value}"]) if isinstance(value, str) else {name: value}
        (bounds,) = stated_bounds(given, list(given)).values()
        return cls(name, *(side if math.isfinite(side) else None for side in bounds))

    def _value_text(self) -> str:
        return _joined([self.low, self.high])


@dataclass(eq=False, repr=False)
class _Text(Declaration):
    text: str

    def __str__(self) -> str:
        return self.text

    @classmethod
    def parse(cls, text: str) -> Declaration:
        return cls(text)


class _Rule(_Text):
    """It is parsed once the columns are known, by `constraints.py`."""

    metavar = "RULE"

    @classmethod
    def parse(cls, text: str) -> Declaration:
        return cls(tidy(text))

    @property
    def key(self) -> Hashable:
        return self.flag, self.text


class SubjectTo(_Rule):
    flag, label = "subject-to", "subject to"
    help = (
        'A linear rule on factors, such as "a + 2*b <= 10" or "a + b + c = 1", or a bound on a '
        'response, such as "cost <= 5".'
    )

    def drops(self, stored: Declaration) -> bool:
        return isinstance(stored, SubjectTo) and stored._without_limit() == self._without_limit()

    def _without_limit(self) -> str:
        text = "".join(self.text.split()).replace("==", "=")
        return re.sub(rf"(?<=[<>=≤≥])[-+]?{UNSIGNED_NUMBER}$", "", text)


class Exclude(_Rule):
    flag, label = "exclude", "excluding"
    help = 'Settings that are never proposed, such as "solvent = BuCN and temp > 105".'


class OnlyIf(_Rule):
    flag, metavar, label = "only-if", "FACTOR:RULE", "only if"
    help = 'Where a factor applies, such as "gamma: kernel = rbf|poly". Elsewhere it is left empty.'


@dataclass(eq=False, repr=False)
class _OfTable(Declaration):
    """`table` is given as a path, or as rows."""

    metavar = "FILE"

    table: Rows

    def __post_init__(self) -> None:
        self.table = Attachment.of(self.table, self.flag)

    def __str__(self) -> str:
        return str(self.table.path)

    @classmethod
    def parse(cls, text: str) -> Declaration:
        return cls(text)

    @classmethod
    def from_keyword(cls, value: Any) -> list[Declaration]:
        return [cls(value)]

    def with_table(self, change: Callable[[Attachment], Attachment]) -> Self:
        return replace(self, table=change(self.table))


class ChooseFrom(_OfTable):
    flag = "candidates"
    help = "A table of what can be made. Designs, proposals and the optimum come from its rows."


@dataclass(eq=False, repr=False)
class Describe(OfColumn):
    """`table` is given as a path, or as rows."""

    flag, metavar, counts = "descriptors", "FACTOR=FILE", (1,)
    help = "A table with a row of numbers for each level, so that a level is judged by its like."

    table: Rows

    def __post_init__(self) -> None:
        self.table = Attachment.of(self.table, f"the descriptors of {self.name}")
        super().__post_init__()

    def with_table(self, change: Callable[[Attachment], Attachment]) -> Self:
        return replace(self, table=change(self.table))

    @classmethod
    def _of(cls, name: str, value: Any) -> Declaration:
        return cls(name, value.strip() if isinstance(value, str) else value)

    def _value_text(self) -> str:
        return str(self.table.path)


class LearnFrom(_OfTable):
    flag, label = "prior", "prior"
    help = "Runs of a related study. They guide this one as far as its own results bear them out."

    @classmethod
    def from_keyword(cls, value: Any) -> list[Declaration]:
        """One table, or a list of them."""
        if not isinstance(value, list | tuple) or any(map(_is_a_row, value)):
            return [cls(value)]
        return [cls(Attachment.of(table, f"prior {i}")) for i, table in enumerate(value, 1)]

    @property
    def identity(self) -> Hashable:
        return os.path.realpath(self.table.path) if self.table.is_file else id(self.table.table)

    @property
    def key(self) -> Hashable:
        return self.flag, self.identity


class Cost(_Text):
    flag, metavar, label = "cost", "FORMULA", "cost"
    help = (
        'What a run costs: a column of the candidates, or a formula such as "5 + 2*time". '
        "Proposals weigh their gain against it."
    )

    @classmethod
    def from_keyword(cls, value: Any) -> list[Declaration]:
        return [cls(_text(value))]


class Encoding(_Text):
    flag, metavar = "encoding", "NAME"
    help = "Encoding of RUNS, such as cp1252 or utf-16 (default utf-8)."


class Worksheet(_Text):
    flag, metavar = "sheet", "NAME"
    help = "The sheet, if RUNS is a workbook (default: the first with a table)."


Texts = str | Sequence[str]


class Keywords(TypedDict, total=False):
    """The options as keywords of `Study`. Only type checkers and editors go by this."""

    factors: Mapping[str, Sequence[float | str] | float | str]
    log: Texts
    block: str
    responses: Texts
    ignore: Texts
    maximize: Texts | Mapping[str, tuple[float, float] | None]
    minimize: Texts | Mapping[str, tuple[float, float] | None]
    match: Mapping[str, float | tuple[float, float]]
    importance: Mapping[str, float]
    bounds: Mapping[str, tuple[float | None, float | None]]
    subject_to: Texts
    exclude: Texts
    only_if: Texts
    candidates: Rows
    descriptors: Mapping[str, Rows]
    prior: Rows
    cost: str
    encoding: str
    sheet: str
    group: Texts
    hard: Texts
    drift: str
    weight: Texts | Mapping[str, str]
    family: Texts | Mapping[str, str]
    linear: Texts
    terms: Texts | Mapping[str, Texts]
    confidence: float
    reliability: float
    tolerance: Texts | Mapping[str, float | str]


def from_keywords(keywords: Mapping[str, Any]) -> list[Declaration]:
    kinds = {kind.keyword: kind for kind in OPTIONS.values()}
    for unknown in sorted(keywords.keys() - kinds.keys()):
        known = listed(list(kinds), len(kinds))
        raise TypeError(f"Study has no keyword {unknown!r}. A study is declared with {known}.")
    given = ((kinds[name], value) for name, value in keywords.items() if value is not None)
    return [declaration for kind, value in given for declaration in kind.from_keyword(value)]


def from_options(options: Iterable[tuple[str, str]]) -> list[Declaration]:
    """Each option is its flag and its text."""
    return [OPTIONS[flag].parse(text) for flag, text in options]


def _is_a_row(value: Any) -> bool:
    return isinstance(value, Mapping) and any(isinstance(x, str | Real) for x in value.values())


def _text(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, bool):
        return format_number(float(value))
    return "" if value is None else str(value)


def _joined(values: Iterable[Any]) -> str:
    return ":".join(map(_text, values))
