"""What a model is: its rows, its predictor, and the report of its search."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.dataset import Dataset
from gmbl.data.text import listed
from gmbl.engine.exclusion import Exclusion, exclusion_for
from gmbl.engine.predictor import Predictor
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError
from gmbl.gmstring.predictor import GmstringPredictor, with_overrides
from gmbl.gmstring.syntax import Gmstring
from gmbl.inspection.prediction import Coverage
from gmbl.inspection.scores import Thresholds, checked_thresholds

if TYPE_CHECKING:
    from gmbl.search.report import SearchReport
    from gmbl.storage.profile import DataProfile
    from gmbl.storage.seen import Seen


_Method = TypeVar("_Method", bound=Callable[..., Any])


def reading(method: _Method) -> _Method:
    """No other thread changes the rows while this method of a model runs."""

    @wraps(method)
    def in_turn(self: ModelCore, *arguments: Any, **keywords: Any) -> Any:
        with self.dataset.turns.reading():
            return method(self, *arguments, **keywords)

    return cast(_Method, in_turn)


class ModelCore:
    """The state that the other parts of `Model` share."""

    def __init__(
        self,
        dataset: Dataset,
        predictor: str | Gmstring | Predictor,
        neighbors: int | None = None,
        width: float | None = None,
        scales: Sequence[float | None] | None = None,
    ) -> None:
        self.dataset = checked_dataset(dataset)
        if not isinstance(predictor, Predictor):
            self.dataset = without_gaps(dataset)
            predictor = GmstringPredictor(_gmstring_for(predictor, len(self.dataset.schema.inputs)))
        self.predictor = predictor
        self.time = False  # rows are in time order: leave-one-out uses only earlier ones
        self.horizon: int | None = None  # and leaves out blocks of so many
        self.metric = "rmse"  # by which models are compared
        self._report: SearchReport | None = None
        self._searched = len(self.dataset)  # rows; the report scores later ones as added
        self._profile: DataProfile | None = None  # of the rows that a loaded model was made for
        self._path: str | None = None  # that it was loaded from
        self._seen: dict[str, Seen] = {}  # of each .gmbl file that it was read from or written to
        self._remarks: list[str] = []  # the notices of searching or loading
        self._on_loading: tuple[int, list[str]] = 0, []  # notices that hold for so many rows
        self._window: int | None = None
        self._forget_memory()
        self._thresholds: dict[str, float] = {}
        self.override(neighbors, width, scales)

    def __repr__(self) -> str:
        return f"<Model {'tuned' if self.tuned else self.gmstring} on {len(self.dataset):,} rows>"

    def override(
        self,
        neighbors: int | None = None,
        width: float | None = None,
        scales: Sequence[float | None] | None = None,
    ) -> None:
        """Replace parts of this model's gmstring with any values. They are as for `Model`."""
        changed = with_overrides(self.predictor, neighbors, width, scales)
        for part, used in zip(self.dataset.schema.inputs, changed.used, strict=False):
            if used and scales and part.name in self.dataset.blank:
                raise GmblError(
                    f"{part.name} can have no scale, as it was not saved with the model"
                )
        if changed is not self.predictor:
            with self.dataset.turns.changing():
                self.predictor, self._report = changed, None

    @property
    @reading
    def report(self) -> SearchReport | None:
        """Of the search that found this model, with the error on the rows that were added since."""
        self._score_added_rows()
        return self._report

    @report.setter
    def report(self, report: SearchReport | None) -> None:
        self._report = report

    @property
    def tuned(self) -> bool:
        """Whether it is the committee of a default search, and not a gmstring."""
        return not isinstance(self.predictor, GmstringPredictor)

    @property
    def gmstring(self) -> str | None:
        """The model's gmstring; of a tuned model, the best plain one that its search found."""
        if isinstance(self.predictor, GmstringPredictor):
            return str(self.predictor.gmstring)
        return self._report.gmstring if self._report else None

    @property
    def name(self) -> str:
        return "Tuned model" if self.tuned else str(self.gmstring)

    @property
    def thresholds(self) -> dict[str, float]:
        """By class, the probability from which on it is predicted. Assign a dict to change them."""
        return dict(self._thresholds)

    @thresholds.setter
    def thresholds(self, thresholds: Thresholds) -> None:
        self._thresholds = checked_thresholds(self.dataset.schema, thresholds)

    @property
    def ordered(self) -> bool:
        """Whether leave-one-out predicts each row from earlier rows only."""
        return self.time or self.predictor.ordered

    @property
    def notices(self) -> list[str]:
        """What a user should know of this model and its rows. Each of its results has them too."""
        data, added = self.dataset, self._report and self._report.added
        rows, on_loading = self._on_loading
        return [
            *self._neighbor_notices(len(data)),
            *_newly_varying(data),
            *self._remarks,
            *(on_loading if rows == len(data) else ()),
            *(added.sentences(only_broken=True) if added else ()),
            *data.notices,
        ]

    @property
    def memory(self) -> Rows:
        """The engine's view of the data set, with the rows that were added since the last call."""
        if self._memory is not None and self._memory_of is self.dataset.y:
            return self._memory
        with self.dataset.turns.reading(), self.dataset.turns.upkeep:
            return self._caught_up()

    def _forget_memory(self) -> None:
        self._memory: Rows | None = None
        self._memory_of: Floats | None = None  # the data set's outputs, when it last had them all
        self._coverage = Coverage(self.dataset.schema.inputs)

    def _caught_up(self) -> Rows:
        data = self.dataset
        if not len(data):
            raise GmblError("there are no rows to predict from; add some first")
        known = len(self._memory) if self._memory else 0
        if self._memory is None or self._memory.y.shape[1] != data.y.shape[1]:
            self._memory = Rows.of(data)
        elif known < len(data):
            weights = None if data.weights is None else data.weights[known:]
            self._memory.add(data.x[known:], data.y[known:], data.schema.inputs, weights)
        if known < len(data):
            self._coverage.add(data.x[known:])
        self._memory_of = data.y
        return self._memory

    def _score_added_rows(self) -> None:
        report, added = self._report, len(self.dataset) - self._searched
        if report and added != (report.added.rows if report.added else 0):
            from gmbl.storage.promises import with_added_rows

            self._report = with_added_rows(report, self.memory, self._searched, self._exclusion)

    def _searched_profile(self) -> DataProfile:
        """Of the rows that the search knew; without a search, of all."""
        from gmbl.storage.profile import DataProfile

        if self._report and self._profile:
            return self._profile
        data, ignored = self.dataset, self._ignored
        rows = self._searched if self._report else len(data)
        counted = data if rows == len(data) else data.take(slice(rows))
        return DataProfile.of(counted, self.predictor, ignored[ignored < rows])

    @property
    def _exclusion(self) -> Exclusion:
        groups = self.dataset.groups
        horizon = self.horizon if groups is None else None
        return exclusion_for(groups, len(self.dataset), self.ordered, horizon)

    @property
    def _ignored(self) -> Ints:
        return self.predictor.ignored(self.memory) if len(self.dataset) else np.empty(0, np.int64)

    def _neighbor_notices(self, rows: int) -> list[str]:
        """A notice if a gmstring wants more neighbors than the `rows` that it can learn from."""
        if isinstance(self.predictor, GmstringPredictor):
            gmstring = self.predictor.gmstring
            if gmstring.neighbors > rows and gmstring.width < np.inf:
                return [
                    f"the model asks for {gmstring.neighbors} neighbors and has only {rows} to "
                    "learn from, so all rows count"
                ]
        return []


def without_gaps(dataset: Dataset) -> Dataset:
    """The complete rows, and the inputs that are not sparse: what a gmstring works with."""
    if (schema := dataset.schema).keeps_gaps:
        dense = tuple(part for part in schema.inputs if not part.sparse)
        dataset = dataset.conform(
            replace(schema, inputs=dense, keeps_gaps=False, keeps_output_gaps=False)
        )
    dataset.require_rows()
    return dataset


def _gmstring_for(given: object, inputs: int) -> Gmstring:
    if isinstance(given, str):
        return Gmstring.parse(given, inputs)
    if not isinstance(given, Gmstring):
        raise GmblError(f"expected a gmstring such as 'L40:{{9}}', not {given!r:.40}")
    further = given.scales[-1:] * (inputs - len(given.scales))
    scales = given.scales[:-1] if len(given.scales) > inputs else given.scales + further
    return replace(given, scales=scales, open_ended=False) if given.open_ended else given


def _newly_varying(data: Dataset) -> list[str]:
    """A notice of inputs that were constant when the model was made, and are so no longer."""
    names = [
        part.name
        for column, part in data.schema.constant_inputs
        if part.name not in data.blank
        if (abs(data.x[:, column] - part.low) > 0).any()
    ]
    advice = "was constant when the model was made, so it is ignored; search again to use it"
    return [f"{listed(names)} {advice}"] if names else []


def checked_dataset(dataset: object) -> Dataset:
    if not isinstance(dataset, Dataset):
        raise GmblError(
            f"expected a Dataset, not a {type(dataset).__name__}; "
            "make one with gmbl.Dataset(x, y) or gmbl.Dataset.load(path)"
        )
    return dataset
