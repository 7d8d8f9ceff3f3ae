"""A learner is a kind of member before it is tuned.

The search hands a learner one `Task` for each fold, and gets back a `Trial`: a tuned member, with
its predictions of the fold's held rows. If the learner earns a place, it is tuned once more on
all rows, starting from what its trials learned.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.committee.member import Fit, FittedMember, Member, Queries
from gmbl.committee.transforms import Logarithm, Transform
from gmbl.data.schema import Schema
from gmbl.engine.exclusion import Exclusion
from gmbl.engine.runtime.workers import checkpoint
from gmbl.family import CLASSES, NORMAL, Family, LogNormal

_HELD_AT_ONCE = 500
_LEAST_MEAN = 1e-4  # times the least positive output


@dataclass(frozen=True)
class Sample:
    """Rows with no gaps, and the outputs of one blend: numbers, or the classes of one output."""

    schema: Schema
    x: Floats
    y: Floats
    weight: Floats  # a usual one is 1
    exclusion: Exclusion = field(default_factory=Exclusion)  # for tuning
    holdout: Exclusion = field(default_factory=Exclusion)  # for the error that is reported
    metric: str = "rmse"
    gap_flags: Mapping[int, int] = field(default_factory=dict)  # the column of each, by input
    of_numbers: Family = NORMAL

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Ints) -> "Sample":
        x, y, weight = self.x[rows], self.y[rows], self.weight[rows]
        rules = self.exclusion.take(rows), self.holdout.take(rows)
        return replace(self, x=x, y=y, weight=weight, exclusion=rules[0], holdout=rules[1])

    def of_outputs(self, outputs: tuple[int, ...]) -> "Sample":
        y = np.ascontiguousarray(self.y[:, self.schema.columns_of(outputs)])
        return replace(self, schema=self.schema.of_outputs(outputs), y=y)

    @property
    def classes(self) -> bool:
        return bool(self.schema.outputs[0].classes)

    @property
    def family(self) -> Family:
        return CLASSES if self.classes else self.of_numbers

    @cached_property
    def scale(self) -> Floats:
        return self.scale_of(self.y)

    def scale_of(self, y: Floats) -> Floats:
        """Each column's deviation, or for classes that of all together; 1 if there is none."""
        largest = np.abs(y - y[0]).max(axis=0)  # squares could overflow
        scale = largest * ((y - y[0]) / np.where(largest > 0, largest, 1.0)).std(axis=0)
        scale = np.full(len(scale), np.hypot.reduce(scale)) if self.classes else scale
        return np.where(scale > 0, scale, 1.0)

    @cached_property
    def least_mean(self) -> Floats:
        """Of a family with a log link, at which a prediction of 0 would cost without limit."""
        return np.where(self.y > 0, self.y, np.inf).min(axis=0).clip(max=1e300) * _LEAST_MEAN

    def noise_scales(self, means: Floats) -> Floats:
        return self.of_numbers.noise_scale(means, self.y.min(axis=0))

    def losses(self, predictions: Floats, y: Floats) -> Floats:
        """Each row's loss by the search's metric, or else by its family."""
        if self.classes:
            return -np.log(np.maximum((predictions * y).sum(axis=-1), 0) + 1e-6)
        if self.family is not NORMAL:
            return self.family.deviance(y, np.maximum(predictions, self.least_mean)).mean(axis=-1)
        errors = np.abs(predictions - y) / self.scale
        return (errors if self.metric == "mae" else errors**2).mean(axis=-1)

    def varying(self, inputs: Sequence[int]) -> list[int]:
        varies = (self.x != self.x[0]).any(axis=0)
        return [index for index in inputs if varies[index]]

    def transform(self, logarithm: bool) -> Transform:
        if isinstance(self.family, LogNormal):
            least = tuple(self.least_mean.tolist())
            return Logarithm(least, least)
        if logarithm and self.family is NORMAL:
            return Logarithm.of(self.y, self.scale)
        return Transform()

    def standardised(self, transform: Transform) -> tuple[Floats, Floats]:
        """The targets of a fit, and how much an error in each counts on the user's scale."""
        fitted = transform.forward(self.y)
        scale = self.scale_of(fitted)
        targets = (fitted - fitted[0]) / scale
        importance = transform.inverse_gradient(fitted) * (scale / self.scale)
        importance = importance if self.family is NORMAL else np.ones(importance.shape)
        importance = importance * np.sqrt(self.weight)[:, None]
        return np.ascontiguousarray(targets - targets.mean(axis=0)), np.ascontiguousarray(
            importance
        )

    def fitted(self, member: Member) -> FittedMember:
        return FittedMember(member, self.schema).extend(self.x, self.y, self.weight)


class Effort(NamedTuple):
    steps: int  # of a descent
    batch: int  # rows in each
    most_terms: int  # of a global regression
    leading_inputs: int = 32  # of a local fit that takes weak ones too


class Task(NamedTuple):
    training: Ints
    held: Ints
    inputs: list[int]  # those that vary and may be used, the most important first
    screened: list[int]  # those of them that pay for themselves in a distance
    metric_start: Any  # what the screen learned of that distance
    effort: Effort
    seed: int


class Trial(NamedTuple):
    """Predictions are (path, held rows, targets). Other folds' rows choose the place on a path."""

    member: Member
    predictions: Floats  # under the sample's exclusion
    out_of_fold: Floats  # under its holdout's
    state: Any = None


@dataclass(frozen=True, kw_only=True)
class Learner(ABC):
    # A fit that learns nothing from the other held rows needs small folds to show its worth.
    needs_small_folds: ClassVar[bool] = False
    gives_probabilities: ClassVar[bool] = False
    # Its weight in a blend is raised by this factor, if its folds show less than it will be worth.
    promise: ClassVar[float] = 1.0
    is_plain: ClassVar[bool] = False  # what a blend of classes leans on while the rows say little
    logarithm: bool = False  # for numbers

    @abstractmethod
    def try_fold(self, whole: Sample, task: Task) -> Trial: ...

    @abstractmethod
    def finish(self, whole: Sample, task: Task, states: Sequence[Any], step: int) -> Member:
        """The member for all rows. `step` is the place on the trials' paths that did best."""


@dataclass(frozen=True, kw_only=True)
class TunedLearner(Learner):
    """A learner whose fit can leave rows out cheaply, so that it tunes itself on training rows."""

    @abstractmethod
    def tune(
        self, task: Task, sample: Sample, transform: Transform, starts: Sequence[Any]
    ) -> tuple[Fit, Any]:
        """The fit for the training rows in `sample`, and a state that later tunings start from."""

    def try_fold(self, whole: Sample, task: Task) -> Trial:
        member, state = self._member(whole, task, ())
        fitted = whole.fitted(member)

        def predict(exclusion: Exclusion) -> Floats:
            parts = []
            for start in range(0, len(task.held), _HELD_AT_ONCE):
                checkpoint()
                rows = task.held[start : start + _HELD_AT_ONCE]
                parts.append(fitted.predict(Queries(whole.x[rows], rows, exclusion, True)))
            return np.vstack(parts)[None]

        out_of_fold = predict(whole.holdout)
        same = whole.holdout.groups is whole.exclusion.groups
        return Trial(member, out_of_fold if same else predict(whole.exclusion), out_of_fold, state)

    def finish(self, whole: Sample, task: Task, states: Sequence[Any], step: int) -> Member:
        return self._member(whole, task, states)[0]

    def _member(self, whole: Sample, task: Task, starts: Sequence[Any]) -> tuple[Member, Any]:
        sample = whole.take(task.training)
        transform = sample.transform(self.logarithm)
        fit, state = self.tune(task, sample, transform, starts)
        return Member(fit, transform=transform), state


Stage = tuple[Callable[[], Fit], Floats]  # a fit, and its predictions of the held rows


@dataclass(frozen=True, kw_only=True)
class PathLearner(Learner):
    """A learner that follows the training rows ever more closely, until held rows stop gaining."""

    needs_small_folds = True
    gives_probabilities = True
    patience: ClassVar[int]  # stages without a gain, beyond a third of those so far

    @abstractmethod
    def path(self, task: Task, sample: Sample, targets: Floats, held: Floats) -> Iterator[Stage]:
        """`targets` are the outputs of `sample`, the training rows, as they are to be fitted.

        `held` are the columns of the held rows.
        """

    def try_fold(self, whole: Sample, task: Task) -> Trial:
        transform, stages = self._stages(whole, task)
        y, weight = whole.y[task.held], whole.weight[task.held]
        fits, predictions, least, best = [], [], np.inf, 0
        for step, (fit, fitted) in enumerate(stages):
            fits.append(fit)
            predictions.append(transform.inverse(fitted))
            loss = float(weight @ whole.losses(predictions[-1], y))
            if not step or loss < least:
                least, best = loss, step
            elif step >= best + best // 3 + self.patience:
                break
        path = np.array(predictions)
        return Trial(Member(fits[best](), transform=transform), path, path, self.state(fits))

    def state(self, fits: list[Callable[[], Fit]]) -> Any:
        """What `finish` gets of a fold's path."""
        return fits[-1]()

    def finish(self, whole: Sample, task: Task, states: Sequence[Any], step: int) -> Member:
        transform, stages = self._stages(whole, task)
        *_, (fit, _) = islice(stages, step + 1)
        return Member(fit(), transform=transform)

    def _stages(self, whole: Sample, task: Task) -> tuple[Transform, Iterator[Stage]]:
        sample = whole.take(task.training)
        transform = sample.transform(self.logarithm)
        targets = transform.forward(sample.y)
        origin = targets[:1] * (sample.family.of_link is NORMAL)
        stages = self.path(task, sample, targets - origin, whole.x[task.held])
        return transform, ((fit, fitted + origin) for fit, fitted in stages)
