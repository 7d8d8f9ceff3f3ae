"""A model's predictions along one or two inputs, with the others held at typical values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmbl.api.model import Model
from gmbl.api.prediction import Prediction
from gmbl.arrays import Floats, Ints
from gmbl.plot.chart import MOST_LEVELS, Axis, strongest

MOST_INPUTS = 10
LEVEL = 0.95


@dataclass(frozen=True)
class Slice:
    """The predictions along one input, at each point of `axis.grid()`."""

    column: int
    axis: Axis
    codes: Ints  # of the levels on the axis
    prediction: Prediction

    def positions(self, x: Floats) -> Floats:
        """Where rows lie on the axis. NaN for a level that is not on it."""
        if not self.axis.levels:
            return x[:, self.column]
        matches = x[:, self.column, None] == self.codes
        return np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan)


class Slicer:
    def __init__(self, model: Model) -> None:
        self.model, self.x = model, model.dataset.x
        self.inputs = model.dataset.schema.inputs
        varies = np.fmax.reduce(self.x) > np.fmin.reduce(self.x)
        self.columns = np.flatnonzero(varies & model.predictor.used).tolist()
        self.typical = np.array([self._typical(column) for column in range(len(self.inputs))])

    def predict(self, columns: Sequence[int], values: Floats, interval: bool = False) -> Prediction:
        queries = np.tile(self.typical, (len(values), 1))
        queries[:, columns] = values
        return self.model.predict_encoded(queries, interval, LEVEL)

    def slices(self) -> list[Slice]:
        """For each input that the model uses, or else those that move its predictions most."""
        columns = self.columns
        if len(columns) > MOST_INPUTS:
            effects = np.array([self._effect(column) for column in columns])
            columns = [columns[index] for index in strongest(effects, MOST_INPUTS)]
        return [self._slice(column) for column in columns]

    def _slice(self, column: int) -> Slice:
        axis, codes = self._axis(column)
        values = codes.astype(float) if axis.levels else axis.grid()
        numeric = any(not output.classes for output in self.model.dataset.schema.outputs)
        return Slice(column, axis, codes, self.predict([column], values[:, None], numeric))

    def _effect(self, column: int) -> float:
        axis, codes = self._axis(column)
        values = codes.astype(float) if axis.levels else axis.grid(7)
        ranges = np.ptp(self.predict([column], values[:, None]).values, axis=0)
        deviations = self.model.dataset.y[:10_000].std(axis=0)
        return (ranges / np.where(deviations > 0, deviations, np.inf)).max()

    def _axis(self, column: int) -> tuple[Axis, Ints]:
        source, values = self.inputs[column], self._known(column)
        if source.kind == "category":
            codes = commonest(np.bincount(values.astype(int)), MOST_LEVELS)
            hidden = len(np.unique(values)) > len(codes)
            label = f"{source.name} (commonest levels)" if hidden else source.name
            return Axis.of_levels(label, [source.levels[code] for code in codes]), codes
        axis = Axis(
            source.name, values.min(), values.max(), "date" if source.kind == "date" else "linear"
        )
        return axis, np.empty(0, np.int64)

    def _known(self, column: int) -> Floats:
        return self.x[~np.isnan(self.x[:, column]), column]

    def _typical(self, column: int) -> float:
        if not len(values := self._known(column)):
            return np.nan
        if self.inputs[column].kind == "category":
            return float(np.bincount(values.astype(int)).argmax())
        return float(np.quantile(values, 0.5, method="lower"))


def commonest(counts: Floats | Ints, most: int) -> Ints:
    return np.array(
        strongest(counts.astype(float), min(most, int(np.count_nonzero(counts)))), np.int64
    )
