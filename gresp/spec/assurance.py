"""What can be declared of how surely the bounds on the responses are to hold."""

from dataclasses import dataclass
from typing import Any

from gmbl.data.text import format_number
from gresp.spec.declarations import Declaration, OfColumn
from gresp.spec.syntax import as_number


@dataclass(eq=False, repr=False)
class _Chance(Declaration):
    metavar, forms = "P", "a number between 0 and 1, such as 0.9"

    chance: float

    def __post_init__(self) -> None:
        self._require(0 <= self.chance < 1, "that is no chance that can be reached")

    def __str__(self) -> str:
        return format_number(self.chance)

    @classmethod
    def parse(cls, text: str) -> Declaration:
        number, is_percent = _number_or_percent(text)
        if number is None:
            raise cls._error(text, "that is not a number")
        return cls(number / 100 if is_percent else number)

    @classmethod
    def from_keyword(cls, value: Any) -> list[Declaration]:
        return [cls.parse(str(value))]


class Confidence(_Chance):
    flag = label = "confidence"
    help = (
        "The optimum keeps this interval of a response's long-run mean within its --subject-to "
        "bounds (default 0.95). With 0 it may lie right on them."
    )


class Reliability(_Chance):
    flag = label = "reliability"
    help = "The chance that one run at the optimum must have of meeting all bounds on responses."


@dataclass(eq=False, repr=False)
class Tolerance(OfColumn):
    """With `percent`, the `size` is in percent of the setting."""

    flag, metavar, label, counts = "tolerance", "FACTOR=T[%]", "tolerance", (1,)
    help = "In use, this factor strays up to T from its setting. Bounds on responses allow for it."

    size: float
    percent: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_numbers("size")
        self._require(self.size >= 0, "T must not be below 0")

    @classmethod
    def _of(cls, name: str, value: Any) -> Declaration:
        size, is_percent = _number_or_percent(str(value))
        return super()._of(name, value) if size is None else cls(name, size, is_percent)

    def _value_text(self) -> str:
        return format_number(self.size) + ("%" if self.percent else "")


def _number_or_percent(text: str) -> tuple[float | None, bool]:
    return as_number(text.strip().removesuffix("%")), text.strip().endswith("%")
