"""The rows that a model remembers."""

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from gmbl.arrays import Floats, Growing, Ints
from gmbl.data.schema import Input, Output, Schema

if TYPE_CHECKING:
    from gmbl.data.dataset import Dataset

T = TypeVar("T")
FARTHEST = 1e6  # ranges outside the data, beyond which a query gets no answer
_CACHED = 8
_LARGE = 5_000_000  # cells, from which on fewer trees are kept


class Rows:
    """Rows in the user's units, their ranges, and what has been derived from them.

    Ranges are applied when a query is answered, so they can grow without touching a row.
    `x` and `y` are not copied, and must not be changed afterwards. A row's `weight` is its
    precision, in any unit; without weights all rows count alike.

    Set `busy` before making many small calls, as a search does. They then take the compiled
    path, which would not repay its loading for any one of them.
    """

    stays_on_workers = True

    def __init__(
        self,
        x: Floats,
        y: Floats,
        inputs: Sequence[Input],
        busy: bool = False,
        weight: Floats | None = None,
        outputs: Sequence[Output] = (),
    ) -> None:
        self.outputs = tuple(outputs) or tuple(Output(f"y{j + 1}") for j in range(y.shape[1]))
        self.x, self.y = np.asarray(x, dtype=np.float64), np.asarray(y, dtype=np.float64)
        self.weight = None if weight is None else np.asarray(weight, dtype=np.float64)
        self._x, self._y, self._weight = Growing(self.x), Growing(self.y), Growing(self.weight)
        self.busy = busy
        self.numpy_work = 0.0  # spent on small jobs so far
        self.y_size = _sizes(self.y)
        self._set_inputs(inputs)
        self._cache: dict[Hashable, tuple[threading.Lock, list[Any]]] = {}
        self._lasting: dict[Hashable, tuple[threading.Lock, list[Any]]] = {}
        self._lock = threading.Lock()

    @classmethod
    def of(cls, data: "Dataset", busy: bool = False) -> "Rows":
        return cls(data.x, data.y, data.schema.inputs, busy, data.weights, data.schema.outputs)

    def __len__(self) -> int:
        return len(self.x)

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self.x, self.y, self.inputs, self.busy, self.weight, self.outputs)

    def _set_inputs(self, inputs: Sequence[Input]) -> None:
        self.inputs = tuple(inputs)
        self.schema = Schema(self.inputs, self.outputs)
        self.categorical = np.array([spec.kind == "category" for spec in inputs], dtype=bool)
        low = np.array([spec.low for spec in inputs], dtype=np.float64)
        high = np.array([spec.high for spec in inputs], dtype=np.float64)
        half_range = high / 2 - low / 2  # the whole range may overflow
        self.low = np.where(self.categorical, 0.0, low)
        self.per_unit = np.divide(0.5, half_range, out=np.zeros_like(low), where=half_range > 0)
        self.per_unit[self.categorical] = 1.0
        largest = np.where(self.categorical, 0.0, np.maximum(abs(low), abs(high)))
        self.rounding = 4 * 2.0**-52 * largest * self.per_unit

    def to_unit(self, queries: Floats) -> Floats:
        """Points on the unit cube. Categories keep their index, and constant inputs are 0."""
        return (queries - self.low) * self.per_unit

    def unit(self) -> Floats:
        return self.cached("unit", lambda: self.to_unit(self.x))

    def median_weight(self) -> float:
        if self.weight is None or not len(self):
            return 1.0
        return self.cached("median weight", partial(np.median, self.weight))

    def relative_weights(self, rows: Ints) -> Floats:
        """The weights of some rows, where the median is 1."""
        if self.weight is None:
            return np.ones(rows.shape)
        return self.weight[rows] / self.median_weight()

    def take(self, rows: Ints) -> "Rows":
        """Some of the rows, with the same ranges."""
        weight = None if self.weight is None else self.weight[rows]
        return Rows(self.x[rows], self.y[rows], self.inputs, self.busy, weight, self.outputs)

    def add(
        self, x: Floats, y: Floats, inputs: Sequence[Input], weight: Floats | None = None
    ) -> None:
        """Append rows. `inputs` has the new ranges; further columns of `y` are new classes.

        They have a `weight` if and only if the earlier rows have one.
        """
        if (weight is None) != (self.weight is None):
            raise ValueError("either all rows have a weight, or none")
        if y.shape[1] > self.y.shape[1]:
            self._y = Growing(np.pad(self.y, ((0, 0), (0, y.shape[1] - self.y.shape[1]))))
            self.y_size = _sizes(self._y.array)
            self._lasting.clear()
        self.x, self.y = self._x.append(x), self._y.append(y)
        if weight is not None:
            self.weight = self._weight.append(weight)
        self.y_size = np.maximum(self.y_size, _sizes(y))
        if inputs is not self.inputs:
            self._set_inputs(inputs)
        self._cache.clear()

    def cached(self, key: Hashable, build: Callable[[], T], lasting: bool = False) -> T:
        """Build something once. It is forgotten when rows are added, unless it is `lasting`."""
        cache = self._lasting if lasting else self._cache
        with self._lock:
            cache[key] = building, built = cache.pop(key, (threading.Lock(), []))
            if len(cache) > (2 if lasting and self.x.size > _LARGE else _CACHED):
                del cache[next(iter(cache))]
        with building:
            if not built:
                built.append(build())
            return built[0]

    def cached_for(
        self, owner: object, name: str, build: Callable[[], T], lasting: bool = False
    ) -> T:
        """`cached`, by the identity of its `owner`. That is kept too, so no other gets its id."""
        return self.cached((name, id(owner)), lambda: (owner, build()), lasting)[1]


def _sizes(y: Floats) -> Floats:
    """The largest magnitude in each column."""
    return np.maximum(y.max(axis=0, initial=0), -y.min(axis=0, initial=0))
