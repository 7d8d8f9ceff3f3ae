"""Search patterns: gmstrings with choices, such as `(LQ)(3-6)?:9?-` or `L40:{(-9)}`.

A pattern is a list of slots, each with the characters that it allows. A `Point` takes one
character from each slot. Patterns can be astronomically large, so only `points` enumerates.
"""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from gmbl.errors import GmblError
from gmbl.gmstring.syntax import Gmstring

Point = str
MODEL, SMOOTH, NEIGHBORS, TREE, TIME, FIRST_SCALE = range(6)

_DIGITS = "0123456789"
_LEGAL = {
    "model": "ALCEQ",
    "smooth code": _DIGITS,
    "neighbor count": _DIGITS,
    "tree mode": "SMF",
    "time mode": "NW",
    "scale": "-" + _DIGITS,
}
_CHOICE = r"\([^()]*\)|[^(){}\[\]]"
_SETTING = re.compile(rf"({_CHOICE})\[([0-9]{{1,9}}(?:,[0-9]{{1,9}})*)\]")


@dataclass(frozen=True)
class Pattern:
    slots: tuple[str, ...]  # model, smooth, neighbors, tree, time, then a scale for each input

    @classmethod
    def parse(cls, text: str, inputs: int) -> "Pattern":
        try:
            return cls(_slots("".join(text.split()).upper(), inputs))
        except GmblError as error:
            raise GmblError(f"bad pattern {text!r}: {error} (see `gmbl help pattern`)") from None

    @property
    def size(self) -> int:
        """How many gmstrings match."""
        return len(self.heads()) * math.prod(len(slot) for slot in self.slots[TREE:])

    def heads(self) -> list[str]:
        """The legal choices of model, smooth code and neighbors."""
        heads = map("".join, itertools.product(*self.slots[:TREE]))
        return [head for head in heads if head[SMOOTH:] != "00"]

    def points(self) -> Iterator[Point]:
        return map("".join, itertools.product(self.heads(), *self.slots[TREE:]))

    def __contains__(self, point: Point) -> bool:
        return point[SMOOTH:TREE] != "00" and all(map(str.__contains__, self.slots, point))


def gmstring_at(point: Point) -> Gmstring:
    scales = point[FIRST_SCALE:]
    return Gmstring.parse(f"{point[:TREE]}:{point[TREE:FIRST_SCALE]}:{scales}", len(scales))


def inputs_used(point: Point) -> int:
    return len(point) - FIRST_SCALE - point.count("-")


def _slots(text: str, inputs: int) -> tuple[str, ...]:
    parts = text.split(":")
    if len(parts) == 2:
        parts.insert(1, "SN")
    if len(parts) != 3:
        raise GmblError("the form is MODEL SMOOTH NEIGHBORS : SCALES, such as L?0:{9}")
    head = _fixed_part(parts[0], ["model", "smooth code", "neighbor count"])
    modes = _fixed_part(parts[1], ["tree mode", "time mode"])
    if head[SMOOTH] == head[NEIGHBORS] == "0":
        raise GmblError("smooth 0 with 0 neighbors leaves no rows to predict from")
    return (*head, *modes, *_scales(parts[2], inputs))


def _fixed_part(text: str, roles: list[str]) -> list[str]:
    choices = _choices(text)
    if len(choices) != len(roles):
        raise GmblError(
            f"{text!r} has {len(choices)} places, and needs {len(roles)}: {', '.join(roles)}"
        )
    return [_allowed(choice, role) for choice, role in zip(choices, roles, strict=True)]


def _scales(text: str, inputs: int) -> list[str]:
    shorthand = re.match(rf"\{{({_CHOICE})\}}", text)
    if not shorthand:
        scales = [_allowed(choice, "scale") for choice in _choices(text)]
        if len(scales) != inputs:
            raise GmblError(
                f"it has {len(scales)} scales, and the data have {inputs} inputs; "
                "give one for each, or write {?} for all"
            )
        return scales
    scales, position = [_allowed(shorthand[1], "scale")] * inputs, shorthand.end()
    while position < len(text):
        setting = _SETTING.match(text, position)
        if not setting:
            raise GmblError(f"expected a setting such as ?[0,2] at {text[position:]!r}")
        allowed = _allowed(setting[1], "scale")
        for index in map(int, setting[2].split(",")):
            if index >= inputs:
                raise GmblError(
                    f"there is no input {index}: the data have {inputs}, counted from 0"
                )
            scales[index] = allowed
        position = setting.end()
    return scales


def _choices(text: str) -> list[str]:
    if stray := re.sub(_CHOICE, "", text):
        raise GmblError(f"the bracket {stray[0]!r} in {text!r} is unmatched or out of place")
    return re.findall(_CHOICE, text)


def _allowed(choice: str, role: str) -> str:
    """The characters that a character, `?` or `(set)` stands for, in their usual order."""
    legal = _LEGAL[role]
    if choice == "?":
        return legal
    members = re.sub(r"([0-9])-([0-9])", _spelled_out, choice.strip("()"))
    if not members:
        raise GmblError("the set () is empty")
    for member in members:
        if member not in legal:
            raise GmblError(f"{member!r} is no {role}; choose from {legal}")
    return "".join(character for character in legal if character in members)


def _spelled_out(span: re.Match[str]) -> str:
    low, high = int(span[1]), int(span[2])
    if low > high:
        raise GmblError(f"the range {span[0]} runs backwards; write {high}-{low}")
    return _DIGITS[low : high + 1]
