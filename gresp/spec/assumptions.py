"""What can be declared of how the runs come about, and so of how they are to be fitted.

Each is an option like those of `declarations.py`. Most state what gresp would else guess.
"""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from gmbl.data.text import listed, tidy
from gmbl.errors import GmblError
from gresp.spec.declarations import Declaration, Log, OfColumn

_NONE, _ROWS = "none", "rows"


class _Word(Declaration):
    """The word that an option takes in place of a column."""

    word: ClassVar[str] = _NONE

    def __str__(self) -> str:
        return self.word

    def drops(self, stored: Declaration) -> bool:
        return stored.flag == self.flag


class GroupBy(OfColumn):
    flag, metavar, role, label = "group", "COLUMN", "a group", "groups"
    help = (
        "Runs with the same value here, such as a whole plot, batch or plate, share a random "
        "effect. 'none' says that all runs are independent."
    )

    @classmethod
    def parse(cls, text: str) -> Declaration:
        return NoGroups() if text.strip() == _NONE else cls(text)

    def drops(self, stored: Declaration) -> bool:
        return isinstance(stored, NoGroups)


class NoGroups(_Word):
    flag = GroupBy.flag


class Hard(OfColumn):
    flag, metavar, label = "hard", "FACTOR", "hard to change"
    help = "A factor that is hard to change: it is set once for a whole plot, or a batch of runs."


class DriftBy(OfColumn):
    flag, metavar, role, label = "drift", "COLUMN", "the time", "drift"
    help = (
        "Fit a steady drift with this date or run number, or with the order of the 'rows'. 'none' "
        "fits none. By default it is tested for."
    )

    @classmethod
    def parse(cls, text: str) -> Declaration:
        return {_NONE: NoDrift(), _ROWS: DriftByRow()}.get(text.strip()) or cls(text)

    @property
    def key(self) -> Hashable:
        return self.flag


class NoDrift(_Word):
    flag = DriftBy.flag


class DriftByRow(_Word):
    flag, word = DriftBy.flag, _ROWS


class OfResponses(Declaration):
    """[Y=]TEXT. Without a `response` it is for all. Its keyword may also be {response: text}."""

    response: str

    @classmethod
    def from_keyword(cls, value: Any) -> list[Declaration]:
        if not isinstance(value, Mapping):
            return super().from_keyword(value)
        texts = ((name, [text] if isinstance(text, str) else text) for name, text in value.items())
        return [cls.parse(f"{name}={text}") for name, some in texts for text in some]

    @property
    def key(self) -> Hashable:
        return self.flag, self.response

    def drops(self, stored: Declaration) -> bool:
        is_like = isinstance(stored, OfResponses) and stored.flag == self.flag
        return is_like and self.response in ("", vars(stored)["response"])

    @staticmethod
    def _split(text: str) -> tuple[str, str]:
        response, _, rest = text.rpartition("=")
        return tidy(response), tidy(rest)

    def _prefixed(self, text: str) -> str:
        return f"{self.response}={text}" if self.response else text


@dataclass(eq=False, repr=False)
class WeightBy(OfResponses, OfColumn):
    """The weight is the column to this `power`: 1, -1 for a variance, or -2 for a deviation."""

    flag, metavar, role, label = "weight", "[Y=]COLUMN", "the weight", "weight"
    help = (
        "Each run's precision (1/variance) is in this column; for standard errors, write "
        "1/COLUMN^2. For --family binomial, it is the number of trials."
    )

    response: str = ""
    power: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(self.power in (1, -1, -2), "the power must be 1, -1 or -2")

    def __str__(self) -> str:
        return self._prefixed({-1: "1/{}", -2: "1/{}^2"}.get(self.power, "{}").format(self.name))

    @classmethod
    def parse(cls, text: str) -> Declaration:
        response, column = cls._split(text)
        if found := re.fullmatch(r"1 ?/(.+?)(\^2|\*\*2|²)?", column):
            return cls(found[1], response, -2 if found[2] else -1)
        return cls(column, response)


@dataclass(eq=False, repr=False)
class Distribution(OfResponses):
    """The `detail` of a binomial is the number of trials, or the word for a success."""

    flag, metavar, label = "family", "[Y=]NAME", "family"
    help = (
        "How results scatter: normal, lognormal (on a log scale), poisson (counts) or binomial "
        "(pass or fail). binomial:20 is out of 20 trials, and binomial:WORD names the success."
    )

    family: str
    response: str = ""
    detail: str = ""

    def __post_init__(self) -> None:
        from gmbl.family import CLASSES, FAMILIES  # loads numpy, which help does without

        self.family, self.detail = tidy(str(self.family)).lower(), tidy(str(self.detail))
        if self.family not in (names := [name for name in FAMILIES if name != CLASSES.name]):
            raise GmblError(
                f"--family {str(self)!r}: there is no such family. Use {listed(names)}."
            )
        self._require(self.family == "binomial" or not self.detail, "only binomial takes a :")

    def __str__(self) -> str:
        return self._prefixed(f"{self.family}:{self.detail}" if self.detail else self.family)

    @classmethod
    def parse(cls, text: str) -> Declaration:
        response, rest = cls._split(text)
        family, _, detail = rest.partition(":")
        return cls(family, response, detail)


class Linear(OfColumn):
    flag, metavar = "linear", "NAME"
    help = "Fit this factor on its own scale, even if it spans decades."

    @property
    def key(self) -> Hashable:
        return Log(self.name).key


@dataclass(eq=False, repr=False)
class Terms(OfResponses):
    """It is parsed once the factors are known, by `analysis/stated.py`. Several add up."""

    flag, metavar, label = "terms", "[Y=]TERMS", "terms"
    help = (
        'The polynomial to analyze and to predict by, as in "a + b + a*b + a^2"; or linear, '
        "interactions, quadratic, special-cubic or cubic."
    )

    text: str
    response: str = ""

    def __post_init__(self) -> None:
        self._require(self.text.strip(), "the terms are missing")

    def __str__(self) -> str:
        return self._prefixed(self.text)

    @classmethod
    def parse(cls, text: str) -> Declaration:
        response, terms = cls._split(text.replace("~", "="))
        return cls(terms, response)

    @property
    def key(self) -> Hashable:
        return self.flag, self.response, self.text
