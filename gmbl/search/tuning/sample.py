"""The rows that steer one tuning, and the axes and curves that their inputs offer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.schema import Schema
from gmbl.model.committee import Axis, Curve
from gmbl.search.scores import loss_scale

_AXIS_KNOTS, _CURVE_KNOTS = 6, 8
_AXIS_LEVELS = 12  # rarer levels are told apart by the trend alone
_MOST_SPLINE_TERMS, _MOST_TREND_TERMS, _MOST_TREND_CELLS = 200, 600, 25_000_000


@dataclass(frozen=True)
class Sample:
    schema: Schema
    x: Floats
    y: Floats
    groups: Ints | None
    ordered: bool
    loss: str  # rmse, mae or brier

    def __len__(self) -> int:
        return len(self.x)

    @cached_property
    def scale(self) -> Floats:
        return loss_scale(self.schema, self.y)

    @cached_property
    def varying(self) -> list[int]:
        return [int(index) for index in np.flatnonzero((self.x != self.x[0]).any(axis=0))]

    def is_category(self, index: int) -> bool:
        return self.schema.inputs[index].kind == "category"

    def axes(self, inputs: list[int]) -> list[Axis]:
        """Halfway between the inputs as they are and their ranks, which outliers cannot squash."""
        axes = []
        for index in inputs:
            if self.is_category(index):
                levels = self._common_levels(index)
                levels = levels[:1] if len(levels) == 2 else levels[:_AXIS_LEVELS]
                axes += [Axis(index, (1.0,), level=level) for level in levels]
            else:
                knots = _knots(self.x[:, index], _AXIS_KNOTS)
                gaps = np.gradient(knots)
                slopes = (gaps / gaps.max()) ** -0.5 / gaps.max()
                axes.append(Axis(index, tuple(slopes.tolist()), knots))
        return axes

    def curves(self, inputs: list[int], rows: int, straight: bool = False) -> list[Curve]:
        """With so few terms that a trend on a memory of so many rows stays small."""
        share = max(2, min(_MOST_TREND_TERMS, _MOST_TREND_CELLS // rows) // len(inputs))
        knots = (
            2 if straight else min(share, _CURVE_KNOTS, max(2, _MOST_SPLINE_TERMS // len(inputs)))
        )
        return [
            Curve(index, levels=self._common_levels(index)[: max(share, _AXIS_LEVELS)])
            if self.is_category(index)
            else Curve(index, _knots(self.x[:, index], knots))
            for index in inputs
        ]

    def logarithms(self) -> tuple[tuple[float, float], ...]:
        """For each output, a log scale that starts at its short tail. Empty with classes."""
        if any(output.classes for output in self.schema.outputs):
            return ()
        low, middle, high = self.y.min(axis=0), np.median(self.y, axis=0), self.y.max(axis=0)
        origin = np.where(self.y.mean(axis=0) >= middle, low, high)
        unit = np.abs(middle - origin) + 0.01 * self.scale
        return tuple(zip(origin.tolist(), unit.tolist(), strict=True))

    def _common_levels(self, index: int) -> tuple[int, ...]:
        counts = np.bincount(self.x[:, index].astype(np.int64))
        return tuple(np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist())


def _knots(values: Floats, count: int) -> tuple[float, ...]:
    """Between the quantiles of the rows and those of the different values."""
    ordered = np.sort(values)
    different = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    shares = np.linspace(0, 1, count if len(different) > 2 else 2)
    by_row, by_value = (
        np.interp(shares * (len(each) - 1), np.arange(len(each)), each)
        for each in (ordered, different)
    )
    knots = by_row / 2 + by_value / 2
    knots[[0, -1]] = different[[0, -1]]
    return tuple(np.unique(knots).tolist())
