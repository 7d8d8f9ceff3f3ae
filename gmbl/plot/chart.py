"""What to draw, in the data's own units, whatever draws it. All text is plain text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from gmbl.arrays import Floats
from gmbl.data.cells import FIRST_DATE, LAST_DATE

# A guide is a faint reference line. Bars reach sideways from 0 to x, at the levels of the upright
# axis. Text is its names alone, centred at x and y. A region is the line around one.
Role = Literal[
    "points", "curve", "guide", "limit", "region", "optimum", "failed", "pending", "bars", "text"
]

CURVE_POINTS = 81
FIELD_POINTS = 45  # along each side
MOST_LEVELS = 12

_DAY = 86_400


@dataclass(frozen=True)
class Axis:
    """Along an axis of `levels`, positions are 0, 1, ...; upright, the first is at the top.

    Dates are seconds since 1970. A hidden axis is linear, with no line and no ticks.
    """

    label: str
    low: float
    high: float
    scale: Literal["linear", "log", "date", "count", "hidden"] = "linear"
    levels: tuple[str, ...] = ()

    @classmethod
    def of_levels(cls, label: str, levels: Sequence[str]) -> "Axis":
        return cls(label, 0, len(levels) - 1, levels=tuple(levels))

    @classmethod
    def around(cls, label: str, *values: Floats) -> "Axis":
        every = np.concatenate([np.ravel(part) for part in values])
        finite = every[np.isfinite(every)]
        return cls(label, finite.min(), finite.max()) if len(finite) else cls(label, 0, 0)

    def grid(self, count: int = CURVE_POINTS) -> Floats:
        if self.levels:
            return np.arange(len(self.levels), dtype=float)
        return (np.geomspace if self.scale == "log" else np.linspace)(self.low, self.high, count)

    def line(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The points of a curve along this axis: on levels, a dash at each and NaN between."""
        if not self.levels:
            return x, y
        dash = np.array([-0.35, 0.35, np.nan])
        return (x[:, None] + dash).ravel(), (y[:, None] + 0 * dash).ravel()

    def limits(self) -> tuple[float, float]:
        """The range with a margin, never empty."""
        if self.scale == "log":
            margin = (self.high / self.low) ** 0.04
            return self.low / margin, self.high * margin
        span, size = self.high - self.low, max(abs(self.low), abs(self.high))
        margin = 0.5 if self.levels else 0.04 * span if span > 1e-12 * size else size / 20 or 1
        if self.scale != "date":
            return self.low - margin, self.high + margin
        # Databases write the first or last date there is for "none", and no calendar goes further.
        margin = 0.04 * span if span > 1 else _DAY
        low = min(max(self.low - margin, FIRST_DATE), LAST_DATE - 1)
        return low, max(min(self.high + margin, LAST_DATE), low + 1)


@dataclass(frozen=True)
class Series:
    role: Role
    x: Floats
    y: Floats
    label: str = ""
    group: int | None = None  # the class that it belongs to, which decides its colour
    names: tuple[str, ...] = ()  # written beside the points: one for each, which may be empty

    def named(self) -> list[tuple[float, float, str]]:
        return [entry for entry in zip(self.x, self.y, self.names, strict=False) if entry[2]]


@dataclass(frozen=True)
class Band:
    x: Floats
    low: Floats
    high: Floats
    label: str


@dataclass(frozen=True)
class Field:
    """`values[j, i]` is at `x[i]`, `y[j]`, and NaN where nothing is to be drawn.

    `shades` names the values and gives the range of their colours. If it has levels, the values
    are the groups of classes.
    """

    x: Floats
    y: Floats
    values: Floats
    shades: Axis

    @staticmethod
    def sample(
        across: Axis, up: Axis, function: Callable[[Floats], Floats], count: int = FIELD_POINTS
    ) -> tuple[Floats, Floats, Floats]:
        """x, y and values, for a function of (points, 2)."""
        x, y = across.grid(count), up.grid(count)
        points = np.column_stack([np.tile(x, len(y)), np.repeat(y, len(x))])
        return x, y, function(points).reshape(len(y), len(x))

    def contour(self, level: float) -> tuple[Floats, Floats]:
        """x and y of the line where the values cross this level, in pieces with NaN between."""
        grid = np.array([*np.meshgrid(self.x, self.y), self.values - level])
        corners = np.array([grid[:, :-1, :-1], grid[:, :-1, 1:], grid[:, 1:, 1:], grid[:, 1:, :-1]])
        start = corners.reshape(4, 3, -1).transpose(2, 0, 1)  # (cells, sides, x y and value)
        start = start[np.isfinite(start).all(axis=(1, 2))]
        end = np.roll(start, -1, axis=1)
        crosses = (start[..., 2] < 0) != (end[..., 2] < 0)  # Each cell has an even number.
        start, end = start[crosses], end[crosses]
        pieces = (start + (end - start) * start[:, 2:] / (start - end)[:, 2:]).reshape(-1, 2, 3)
        x, y, _ = np.pad(pieces, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan).reshape(-1, 3).T
        return x, y


@dataclass(frozen=True)
class Panel:
    """Later series are drawn over earlier ones."""

    x: Axis
    y: Axis
    series: list[Series]
    band: Band | None = None
    field: Field | None = None

    @classmethod
    def of_bars(cls, label: str, names: Sequence[str], lengths: Floats) -> "Panel":
        bars = Series("bars", lengths, np.arange(len(names), dtype=float))
        return cls(Axis.around(label, lengths, np.zeros(1)), Axis.of_levels("", names), [bars])

    @classmethod
    def with_diagonal(cls, across: str, up: str, series: list[Series]) -> "Panel":
        """Both axes have one range, and a guide shows where x equals y."""
        axis = Axis.around(across, *(values for each in series for values in (each.x, each.y)))
        ends = np.array([axis.low, axis.high])
        return cls(axis, replace(axis, label=up), [Series("guide", ends, ends), *series])

    def description(self) -> str:
        """For a reader who cannot see it."""
        shades = self.field.shades.label if self.field else ""
        return " against ".join(filter(None, (shades, self.y.label, self.x.label)))


@dataclass(frozen=True)
class Chart:
    """Each group of panels starts on a new row."""

    title: str
    notes: list[str]
    groups: list[list[Panel]]

    def rows(self, most_across: int) -> list[list[Panel]]:
        """The panels in rows that are as evenly filled as they can be."""
        longest = max(map(len, self.groups))
        across = -(-longest // -(-longest // most_across))
        return [
            group[i : i + across] for group in self.groups for i in range(0, len(group), across)
        ]


def strongest(effects: Floats, count: int) -> list[int]:
    """The positions of the largest effects, in their first order."""
    return sorted(np.argsort(-np.nan_to_num(effects), kind="stable")[:count].tolist())


def spread(positions: Floats) -> Floats:
    """Nudge points on an axis of levels sideways, evenly, so that they do not hide each other."""
    return positions + 0.5 * ((np.arange(len(positions)) * 0.618034 + 0.5) % 1 - 0.5)
