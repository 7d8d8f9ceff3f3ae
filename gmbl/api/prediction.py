"""The answers to a batch of queries."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gmbl.api.status import query_notices
from gmbl.arrays import Floats, Ints
from gmbl.data.schema import Output, Schema
from gmbl.engine.predictor import Fits
from gmbl.errors import GmblError
from gmbl.search.scores import probabilities

Column = np.ndarray[Any, Any]  # floats (NaN: no answer), or objects that are text (None: no answer)


@dataclass(frozen=True, repr=False)
class Prediction:
    """One row a query, NaN where there is no answer. Parts that were not asked for are None.

    Arrays have the columns of `Dataset.y`: one for a numeric output, and one for each class.
    """

    schema: Schema
    fits: Fits
    winners: Ints  # (queries, outputs): the index of the predicted class, or -1
    status: Column  # ok, missing, outside or unseen
    troubles: Counter[str] = field(default_factory=Counter)

    def __len__(self) -> int:
        return len(self.winners)

    def __repr__(self) -> str:
        with np.printoptions(threshold=10):
            columns = ", ".join(f"{name}={column}" for name, column in self.columns().items())
        return f"Prediction({columns})"

    @property
    def values(self) -> Floats:
        """(queries, columns): the predicted numbers, and for classes their probabilities."""
        values = self.fits.mean.copy()
        for output, columns in zip(self.schema.outputs, self.schema.output_slices(), strict=True):
            if output.classes:
                values[:, columns] = probabilities(values[:, columns])
        return values

    @property
    def labels(self) -> Column:
        """(queries,): the predicted class."""
        return self._labels(self._classified())

    @property
    def probabilities(self) -> Floats:
        """(queries, classes), in the order of the schema's classes."""
        return self.values[:, self.schema.output_slices()[self._classified()]]

    @property
    def low(self) -> Floats | None:
        """With `high`, the interval for a new observation."""
        return self._bound(self.fits.margin, -1)

    @property
    def high(self) -> Floats | None:
        return self._bound(self.fits.margin, +1)

    @property
    def mean_low(self) -> Floats | None:
        """With `mean_high`, the interval for the mean response."""
        return self._bound(self.fits.mean_margin, -1)

    @property
    def mean_high(self) -> Floats | None:
        return self._bound(self.fits.mean_margin, +1)

    @property
    def noise(self) -> Floats | None:
        """The local standard deviation of an observation."""
        return self.fits.noise

    @property
    def gradient(self) -> Floats | None:
        """(queries, inputs, columns), in the data's units; 0 for unused and categorical inputs."""
        return self.fits.slope

    @property
    def gradient_low(self) -> Floats | None:
        return self._gradient_bound(-1)

    @property
    def gradient_high(self) -> Floats | None:
        return self._gradient_bound(+1)

    @property
    def notices(self) -> list[str]:
        return query_notices(self.troubles)

    def columns(self, bare: bool = False) -> dict[str, Column]:
        """The columns of `gmbl predict`, by name. `bare` leaves only each output's `Y_pred`."""
        values, named = self.values, {}
        for index, columns in enumerate(self.schema.output_slices()):
            output = self.schema.outputs[index]
            predicted = self._labels(index) if output.classes else values[:, columns.start]
            named[f"{output.name}_pred"] = predicted
            if bare:
                continue
            if output.classes:
                named |= self._class_columns(output, values[:, columns])
            else:
                named |= self._interval_columns(output.name, columns.start)
                named |= self._gradient_columns(output.name, columns.start)
        return named

    def _class_columns(self, output: Output, chances: Floats) -> dict[str, Column]:
        alone = sum(bool(other.classes) for other in self.schema.outputs) == 1
        prefix = "p_" if alone else f"p_{output.name}_"
        return {prefix + name: chances[:, i] for i, name in enumerate(output.classes)}

    def _interval_columns(self, name: str, column: int) -> dict[str, Column]:
        return {
            f"{name}_{part}": values[:, column]
            for part in ("low", "high", "mean_low", "mean_high", "noise")
            if (values := getattr(self, part)) is not None
        }

    def _gradient_columns(self, name: str, column: int) -> dict[str, Column]:
        parts = {"": self.gradient, "_low": self.gradient_low, "_high": self.gradient_high}
        return {
            f"d{name}/d{source.name}{suffix}": slopes[:, i, column]
            for i, source in enumerate(self.schema.inputs)
            for suffix, slopes in parts.items()
            if slopes is not None and source.kind != "category"
        }

    def _bound(self, margin: Floats | None, side: int) -> Floats | None:
        if margin is None:
            return None
        bound = self.values + side * margin
        for output, columns in zip(self.schema.outputs, self.schema.output_slices(), strict=True):
            if output.classes:
                bound[:, columns] = np.clip(bound[:, columns], 0, 1)
        return bound

    def _gradient_bound(self, side: int) -> Floats | None:
        slope, margin = self.fits.slope, self.fits.slope_margin
        return None if slope is None or margin is None else slope + side * margin

    def _labels(self, index: int) -> Column:
        names = np.array([*self.schema.outputs[index].classes, None], dtype=object)
        return names[self.winners[:, index]]

    def _classified(self) -> int:
        found = [index for index, output in enumerate(self.schema.outputs) if output.classes]
        if len(found) != 1:
            raise GmblError(
                f"labels and probabilities are for one output with classes, and the data have "
                f"{len(found)}; use values or columns(), or classify=True to read numbers as labels"
            )
        return found[0]
