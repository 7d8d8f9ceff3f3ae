"""The formula of --cost, parsed by recursive descent into a function of columns, and never run.

    total = term (("+" | "-") term)*
    term  = power (("*" | "/") power)*
    power = ("+" | "-") power | value [("^" | "**") power]
    value = name | number [power] | [function] "(" total ")" | "(" condition ")"

A condition is as in `constraints.py`, and counts as 1 where it holds and else as 0.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.text import listed
from gmbl.errors import GmblError
from gresp.space import Factor
from gresp.spec.constraints import ConditionParser, OtherLevels
from gresp.spec.syntax import UNSIGNED_NUMBER

Formula = Callable[[Mapping[str, Floats]], Floats]

_OPERATIONS: dict[str, np.ufunc] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power},
    **{"abs": np.abs, "exp": np.exp, "log": np.log, "sqrt": np.sqrt},
}


def parse_cost(
    text: str, factors: Sequence[Factor], others: OtherLevels
) -> tuple[Formula, set[str]]:
    """With the names whose values it takes."""
    parser = _FormulaParser("--cost", text, factors, others)
    try:
        formula = parser.total()
    except RecursionError:
        raise parser.error("it is nested too deeply") from None
    if parser.rest:
        raise parser.unexpected()
    return formula, parser.used


class _FormulaParser(ConditionParser):
    def __init__(
        self, option: str, text: str, factors: Sequence[Factor], others: OtherLevels
    ) -> None:
        super().__init__(option, text, factors, others)
        self.used: set[str] = set()

    def total(self) -> Formula:
        result = self.term()
        while sign := self.take(r"[-+]"):
            result = _applied(sign, result, self.term())
        return result

    def term(self) -> Formula:
        result = self.power()
        while sign := self.take(r"[*/]"):
            result = _applied(sign, result, self.power())
        return result

    def power(self) -> Formula:
        if sign := self.take(r"[-+]"):
            return _applied(sign, _constant(0), self.power())
        base = self.value()
        return _applied("^", base, self.power()) if self.take(r"\^|\*\*") else base

    def value(self) -> Formula:
        if name := self.take_name():
            if name in self.levels:
                raise self.error(f"{name} has levels, so write 5*({name} = {self.levels[name][0]})")
            # A factor that does not apply costs nothing.
            return lambda columns: np.nan_to_num(columns[name])
        if number := self.take(UNSIGNED_NUMBER):
            factor = _constant(float(number))
            return _applied("*", factor, self.power()) if self.rest[:1].isalpha() else factor
        function = self.take(r"(abs|exp|log|sqrt)(?=\s*\()").lower()
        if not self.take(r"\("):
            raise self.unexpected()
        inner = self.indicator() or self.total()
        if not self.take(r"\)"):
            raise self.unexpected()
        return _applied(function, inner) if function else inner

    def indicator(self) -> Formula | None:
        start = self.rest
        is_of_levels, self.rest = self.take_name() in self.levels, start
        with suppress(*() if is_of_levels else (GmblError,)):
            condition = self.condition()
            return lambda columns: condition.holds(columns).astype(float)
        self.rest = start
        return None

    def take_name(self) -> str:
        self.used.add(name := super().take_name())
        return name

    def unknown(self, word: str) -> GmblError:
        return self.error(
            f"{word!r} is no factor, and no column of the candidates. Use {listed(self.names)}"
        )


def _constant(number: float) -> Formula:
    return lambda columns: np.array(number, float)


def _applied(operation: str, *arguments: Formula) -> Formula:
    return lambda columns: _OPERATIONS[operation](*(each(columns) for each in arguments))
