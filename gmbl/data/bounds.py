"""The values that an output can take, as stated by `--bounds Y=LO:HI` or shown by the rows."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.copies import copy_groups
from gmbl.data.text import find_name, format_number, listed
from gmbl.errors import GmblError

Limits = tuple[float | None, float | None]

_FEWEST_AT_LIMIT, _FEWEST_NEAR_LIMIT, _LEAST_SHARE = 5, 3, 0.02  # rows, and their share of all
_NEAR = 0.02  # of the values' range
_CLEARLY = 2.5  # standard deviations of a count
_PERCENT_WITH_ERRORS = (-5, 105)


class Bounds(NamedTuple):
    low: float = -math.inf
    high: float = math.inf

    def describe(self) -> str:
        """Such as "at least 0"; empty if there is no limit."""
        sides = zip(("at least", "at most"), self, strict=True)
        return " and ".join(f"{side} {format_number(v)}" for side, v in sides if math.isfinite(v))

    def within(self, other: "Bounds") -> "Bounds":
        return Bounds(max(self.low, other.low), min(self.high, other.high))

    def holding(self, values: Floats) -> "Bounds":
        """Without any limit that one of the values crosses."""
        return Bounds(
            self.low if values.min(initial=self.low) >= self.low else -math.inf,
            self.high if values.max(initial=self.high) <= self.high else math.inf,
        )


def parse_bounds(texts: Iterable[str]) -> dict[str, Limits]:
    """Each text is Y=LO:HI. A side that is left empty has no limit."""
    parsed = {}
    for text in texts:
        name, _, sides = text.rpartition("=")
        try:
            low, high = (float(side) if side.strip() else None for side in sides.split(":"))
        except ValueError:
            name = ""
        if not name.strip():
            raise GmblError(
                f"--bounds {text!r} is not of the form Y=LO:HI. For example, yield=0:100 gives two "
                "limits, count=0: one, and level=: none."
            )
        parsed[name.strip()] = low, high
    return parsed


def stated_bounds(given: Mapping[str, Limits], names: Sequence[str]) -> dict[int, Bounds]:
    """By position among `names`, which are those of the numeric outputs."""
    stated = {}
    for name, limits in given.items():
        if (position := find_name(list(names), name)) is None:
            known = f"the numeric outputs are {listed(names)}" if names else "no output is a number"
            raise GmblError(f"there are bounds for {name}, but {known}")
        try:
            low, high = limits
            bounds = Bounds(
                -math.inf if low is None else float(low), math.inf if high is None else float(high)
            )
        except (TypeError, ValueError):
            raise GmblError(f"the bounds of {name} must be (low, high), not {limits!r}") from None
        if not bounds.low < bounds.high:
            raise GmblError(f"the lower bound of {name} must be under its upper bound")
        stated[position] = bounds
    return stated


def possible_values(
    name: str, x: Floats, y: Floats, stated: Bounds | None = None, unit: str = ""
) -> tuple[Bounds, str]:
    """The limits of the output `y` of the rows `x`, and a notice unless that needs no word.

    Stated limits hold as they are. Otherwise a % in the `unit` or the name suggests 0 and 100, and
    values suggest a limit by piling up at it. A single value beyond such a limit lifts it.
    """
    if stated is not None:
        if beyond := int(((y < stated.low) | (y > stated.high)).sum()):
            return stated, (
                f"{name} is not {stated.describe()} in {beyond:,} of the rows; they are used as "
                "they are, and predictions keep to the bounds"
            )
        return stated, ""
    bounds, reason = _piled_up(x, y), "many values lie at or near the limit"
    least, most = _PERCENT_WITH_ERRORS
    if "%" in name + unit and least <= y.min() and y.max() <= most:
        bounds, reason = bounds.within(Bounds(0.0, 100.0).holding(y)), "it is in %"
    else:
        bounds = bounds.within(_crowded(x, y))
    if bounds == Bounds():
        return bounds, ""
    return bounds, (
        f"{name} is taken to be {bounds.describe()}, as {reason} and no value lies beyond; "
        f"--bounds '{name}=:' lifts that"
    )


def _piled_up(x: Floats, y: Floats) -> Bounds:
    """The least or the greatest value is a limit if many rows lie exactly at it.

    The thin end of a rounded or counted quantity is none, so those rows must also be at least
    a third as many as lie at the next value.
    """

    def limits(values: Floats) -> Bounds:
        different, counts = np.unique(values, return_counts=True)
        if len(different) < 2:
            return Bounds()
        enough = max(_FEWEST_AT_LIMIT, _LEAST_SHARE * len(values))
        return Bounds(
            float(different[0]) if counts[0] >= max(enough, counts[1] / 3) else -math.inf,
            float(different[-1]) if counts[-1] >= max(enough, counts[-2] / 3) else math.inf,
        )

    if limits(y) == Bounds():
        return Bounds()
    copies = copy_groups([*x.T, y])  # Copies of one row are no pile.
    return limits(y[np.unique(copies, return_index=True)[1]])


def _crowded(x: Floats, y: Floats) -> Bounds:
    """0, and 1 or 100, are limits if the values of many different inputs come right up to them:
    clearly more than if they were spread evenly."""

    def is_crowded(limit: float) -> bool:
        near = np.abs(y - limit) < _NEAR * np.ptp(y)
        even = _NEAR * len(y)
        enough = max(_FEWEST_NEAR_LIMIT, even + _CLEARLY * even**0.5)
        return bool(near.sum() >= enough and copy_groups(list(x[near].T)).max() + 1 >= enough)

    top = 1.0 if y.max() <= 1 else 100.0
    bounds = Bounds(0.0 if is_crowded(0) else -math.inf, top if is_crowded(top) else math.inf)
    return bounds.holding(y) if y.min() >= 0 else Bounds()
