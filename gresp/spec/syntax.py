"""The texts of the options that declare a study, but for its rules."""

import math
import re
from dataclasses import dataclass, field
from typing import Self

from gmbl.data.read import read_table
from gmbl.data.table import Table
from gmbl.data.text import format_number, is_identifier, tidy
from gmbl.errors import GmblError

FAIL = "fail"  # in place of the responses of a run that gave none
UNSIGNED_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_NUMBER = re.compile(rf"[-+]?{UNSIGNED_NUMBER}")


def as_number(text: str) -> float | None:
    """The finite number that `text` spells with a decimal point, if it does."""
    if _NUMBER.fullmatch(text.strip()) and math.isfinite(value := float(text)):
        return value
    return None


@dataclass(frozen=True)
class FactorSpec:
    """A range (`low`, `high`, maybe `step`), or the `levels` to choose from: one if held.

    It is `listed` if it was not declared, but has the values of the candidates, and `found` if it
    has those of the runs.
    """

    name: str
    low: float | None = None
    high: float | None = None
    step: float | None = None
    levels: tuple[str, ...] = ()
    listed: bool = False
    found: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        option = _Option("--factor", text, "NAME=LO:HI, NAME=LO:HI:STEP, NAME=a|b|c or NAME=VALUE")
        name, value = option.split(needs_value=True)
        if "|" in value or ":" not in value:
            levels = tuple(map(tidy, value.split("|")))
            if len(levels) == 1 and re.fullmatch(r"[-+]?[0-9.]+(,|-|\.\.)[-+0-9.,]+", value):
                raise option.error("this is no range and no number with a decimal point")
            if "" in levels:
                raise option.error("a level is empty")
            if len(set(map(level_value, levels))) < len(levels):
                raise option.error("a level is named twice")
            return cls(name, levels=levels)
        low, high, *step = option.numbers(value, counts=(2, 3))
        if low >= high:
            raise option.error("LO must be below HI")
        if step and not 0 < step[0] <= (high - low) * (1 + 1e-9):
            raise option.error("STEP must be above 0 and at most HI - LO")
        return cls(name, low, high, step[0] if step else None)

    def __str__(self) -> str:
        return f"{self.name}={'|'.join(self.levels) or _joined(self.low, self.high, self.step)}"


@dataclass(frozen=True)
class BlockSpec:
    name: str
    level: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        name, level = _Option("--block", text, "COLUMN or COLUMN=LEVEL").split()
        return cls(name, level or None)

    def __str__(self) -> str:
        return f"{self.name}={self.level}" if self.level else self.name


@dataclass(frozen=True)
class GoalSpec:
    """`numbers` is () or (LO, HI); for "match" it is (VALUE,) or (VALUE, TOL)."""

    name: str
    kind: str
    numbers: tuple[float, ...] = ()

    @classmethod
    def parse(cls, kind: str, text: str) -> Self:
        if kind == "match":
            option = _Option("--match", text, "Y=VALUE or Y=VALUE:TOL")
            name, value = option.split(needs_value=True)
            numbers = option.numbers(value, counts=(1, 2))
            if numbers[1:] and numbers[1] <= 0:
                raise option.error("TOL must be above 0")
        else:
            option = _Option(f"--{kind}", text, "Y or Y=LO:HI")
            name, value = option.split()
            numbers = option.numbers(value, counts=(2,)) if value else ()
            if numbers and numbers[0] >= numbers[1]:
                raise option.error("LO must be below HI")
        return cls(name, kind, numbers)

    def __str__(self) -> str:
        return f"{self.name}={_joined(*self.numbers)}" if self.numbers else self.name


@dataclass(frozen=True)
class ImportanceSpec:
    name: str
    weight: float

    @classmethod
    def parse(cls, text: str) -> Self:
        option = _Option("--importance", text, "Y=WEIGHT")
        name, value = option.split(needs_value=True)
        (weight,) = option.numbers(value, counts=(1,))
        if weight <= 0:
            raise option.error("the weight must be above 0")
        return cls(name, weight)

    def __str__(self) -> str:
        return f"{self.name}={format_number(self.weight)}"


@dataclass
class Attachment:
    """A table that a study refers to: a file, read once when it is needed, or one in memory."""

    path: str
    table: Table | None = field(default=None, compare=False)

    def read(self, encoding: str | None) -> Table:
        if self.table is None:
            self.table = read_table(self.path, encoding or "utf-8")
        return self.table


def named_text(flag: str, text: str, forms: str) -> tuple[str, str]:
    """The two sides of NAME=TEXT."""
    name, _, value = text.partition("=")
    _Option(flag, text, forms).split(needs_value=True)
    return tidy(name), value.strip()


def level_value(level: str) -> float | str:
    """Levels that are numbers match by value, since spreadsheets rewrite 1.0 as 1."""
    number = as_number(level)
    return level if number is None or is_identifier(level) else number


def _joined(*numbers: float | None) -> str:
    return ":".join(format_number(number) for number in numbers if number is not None)


@dataclass(frozen=True)
class _Option:
    """One option as it was typed, for splitting it and for messages about it."""

    flag: str
    text: str
    forms: str

    def error(self, problem: str) -> GmblError:
        return GmblError(f"{self.flag} {self.text!r}: {problem}. Write {self.forms}.")

    def split(self, needs_value: bool = False) -> tuple[str, str]:
        name, equals, value = map(tidy, self.text.partition("="))
        if not name:
            raise self.error("the name is missing")
        if not value and (needs_value or equals):
            raise self.error("the value is missing")
        return name, value

    def numbers(self, text: str, counts: tuple[int, ...]) -> tuple[float, ...]:
        numbers = []
        for part in text.split(":"):
            number = as_number(part)
            if number is None:
                hint = " with a decimal point" if "," in part else ""
                raise self.error(f"{part.strip()!r} is not a number{hint}")
            numbers.append(number)
        if len(numbers) not in counts:
            raise self.error(f"too {'few' if len(numbers) < counts[0] else 'many'} numbers")
        return tuple(numbers)
