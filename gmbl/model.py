"""A data set, and a way to predict from it. Whatever a command does, one call here does."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import isnan
from typing import TYPE_CHECKING, Any

import numpy as np

from gmbl.arrays import Floats, Ints
from gmbl.data.dataset import Dataset
from gmbl.data.formats import is_bundle
from gmbl.data.queries import Batch, beside, echo_of, joined
from gmbl.data.schema import Schema
from gmbl.data.text import listed
from gmbl.engine.exclusion import Exclusion, exclusion_for
from gmbl.engine.predictor import Predictor
from gmbl.engine.rows import Rows
from gmbl.errors import GmblError
from gmbl.files import FilePath, check_replaceable, is_same_file, locked, refuse_unwritable
from gmbl.gmstring.predictor import GmstringPredictor, with_overrides
from gmbl.gmstring.syntax import Gmstring
from gmbl.inspection.crossval import choose_classes
from gmbl.inspection.importance import InputUse, evenly, input_uses
from gmbl.inspection.prediction import (
    Checked,
    Coverage,
    Echo,
    Neighbors,
    Prediction,
    check_queries,
    no_echo,
    widened_at_unseen_levels,
)
from gmbl.inspection.scores import Thresholds, at_thresholds, checked_thresholds
from gmbl.inspection.shapley import reasons_for

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gmbl.data.bounds import Limits
    from gmbl.inspection.evaluation import Evaluation, Subject
    from gmbl.reports.addition import Addition
    from gmbl.reports.explanation import Explanation
    from gmbl.reports.page import Page
    from gmbl.reports.picture import Picture
    from gmbl.reports.suspects import Suspect, Suspects
    from gmbl.search.report import SearchReport
    from gmbl.storage.modelfile import ModelFile, Seen
    from gmbl.storage.profile import DataProfile

_REVIEW_WORK, _FEWEST_REVIEWED = 20.0, 1_000  # nominal seconds of leave-one-out, and rows


class NotSaved(GmblError):
    """A search has ended, but could not write its file. Its `model` can be saved elsewhere."""

    def __init__(self, message: str, model: Model | None = None) -> None:
        super().__init__(message)
        self.model = model


class Model:
    """Predicts from the rows of a data set, also from those that are added later.

    Args:
        dataset: The rows. A gmstring uses only the complete ones.
        predictor: A gmstring such as "L40:{9}". `search` finds a better model.
        neighbors: In place of the gmstring's digit: so many nearest rows count fully.
        width: In place of its smooth code: the kernel's width, where an input's range is 1.
        scales: In place of its scales: each input's weight in the distance, or None if unused.
    """

    def __init__(
        self,
        dataset: Dataset,
        predictor: str | Gmstring | Predictor,
        neighbors: int | None = None,
        width: float | None = None,
        scales: Sequence[float | None] | None = None,
    ) -> None:
        self.dataset = _checked(dataset)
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
        self._memory: Rows | None = None
        self._memory_of: Floats | None = None  # the data set's outputs, when it last had them all
        self._coverage = Coverage(self.dataset.schema.inputs)
        self._thresholds: dict[str, float] = {}
        self.override(neighbors, width, scales)

    def __repr__(self) -> str:
        return f"<Model {'tuned' if self.tuned else self.gmstring} on {len(self.dataset):,} rows>"

    # Searching, loading and saving

    @classmethod
    def search(
        cls,
        dataset: Dataset,
        *,
        spec: str | None = None,
        metric: str | None = None,
        max_inputs: int | None = None,
        seconds: float | None = None,
        time: bool = False,
        seed: int = 0,
        start: Model | None = None,
        horizon: int | None = None,
        time_column: str | Sequence[str] = (),
        series: str | Sequence[str] = (),
        independent: bool = False,
        keep_outliers: bool = False,
        bounds: Mapping[str, Limits] | None = None,
        family: str | None = None,
        use: str | Sequence[str] = (),
        thresholds: Thresholds | None = None,
        save: FilePath | None = None,
    ) -> Model:
        """Find a good model. Its `report` is what `gmbl search` prints.

        Ctrl-C gives the best model so far, with `report.interrupted` set.

        Args:
            dataset: The rows. Without a `spec`, those with gaps are used too.
            spec: Try only the gmstrings of this pattern, such as "L?0:{9}".
            metric: The error to minimise: "rmse", the default, or "mae".
            max_inputs: Use at most so many inputs.
            seconds: Work for about so long, in place of a fixed amount of work.
            time: The rows are in time order, so predict each from earlier ones.
            seed: Of all random choices.
            start: A model to go on from. Its time order stays, and by default its metric.
            horizon: Tune and score for up to so many periods ahead. It implies `time`.
            time_column: The input that tells the time, or several such as year and month.
            series: The input, or inputs, that tell series apart. Both are found if not given.
            independent: The rows are unrelated, so look for no groups, series or repeats.
            keep_outliers: Take outliers, and sentinels such as -9999, as they stand.
            bounds: By output, its possible values, as in {"yield": (0, 100)}. None is an open end.
            family: Of numeric outputs: "normal", "poisson" for counts, or "lognormal" for errors
                in proportion. By default held rows choose.
            use: Inputs to keep although they look like identifiers.
            thresholds: By class, the probability from which on it is predicted.
            save: Save the model to this file, which is checked before the work too. If writing
                fails after the work, the error is a `NotSaved`, which has the model.
        """
        from gmbl.search.run import search
        from gmbl.search.settings import Options
        from gmbl.storage.saving import guard_for

        if start is None:
            dataset = as_searched(dataset, spec, keep_outliers)
        elif spec is not None and start.dataset.schema.keeps_gaps:
            raise GmblError(
                "a search of gmstrings cannot go on from a tuned model; drop one of them"
            )
        elif start.dataset is not _checked(dataset):
            dataset = dataset.conform(start.dataset.schema, start.dataset.blank)
        horizon = start.horizon if start and horizon is None else horizon
        time = time or horizon is not None or bool(start and start.time)
        metric = metric or (start.metric if start else "rmse")
        thresholds = checked_thresholds(
            dataset.schema, thresholds or (start.thresholds if start else {})
        )
        options = Options(
            spec,
            metric,
            max_inputs,
            seconds,
            time,
            horizon,
            seed,
            keep_outliers,
            bounds or {},
            thresholds,
            family,
            _names(use),
            time_column=_names(time_column),
            series=_names(series),
            independent=independent,
        )
        if save is not None:
            check_replaceable(save, guard_for(save, dataset))
        report = search(dataset, options, start.predictor if start else None)
        # A search that was cut short may have only a gmstring to show.
        plain = isinstance(report.predictor, GmstringPredictor)
        model = cls(without_gaps(dataset) if plain else dataset, report.predictor)
        model.time, model.horizon, model.metric = time, horizon, metric
        model.thresholds, model._remarks = thresholds, list(report.notices)
        if report.beats_mean is False:
            model._remarks.append("nothing that the search found clearly beats the mean")
        notices = [*dataset.notices, *report.notices]
        model._report = replace(report, rows=len(model.dataset), notices=notices)
        model._end_search(None if save is None else os.fspath(save), start)
        return model

    def _end_search(self, path: str | None, start: Model | None) -> None:
        """Save the model if a `path` is given, and let the report say what came of that."""
        from gmbl.reports.next_steps import next_steps

        assert self._report
        is_start = bool(path and start and start._path and is_same_file(path, start._path))
        try:
            if path and self.save(path, keep_better=is_start):
                self._report = replace(self._report, saved=path)
            elif path:
                kept = f"{path} is kept as it was: its model is at least as good as this one"
                self._report.notices.append(kept)
        except GmblError as error:
            raise NotSaved(str(error), self) from None
        finally:
            steps = next_steps(self._report, self.dataset, path)
            self._report = replace(self._report, next_steps=steps)

    @classmethod
    def load(
        cls,
        path: FilePath,
        data: Dataset | FilePath | None = None,
        *,
        encoding: str = "utf-8",
        sheet: str | int | None = None,
        group: str | None = None,
        weight: str | None = None,
        force: bool = False,
    ) -> Model:
        """Open a model file. Its roles, kinds and ranges apply to the rows.

        Args:
            path: The model file.
            data: The rows, as a data set or a datafile. By default those of a .gmbl file.
            encoding, sheet: Of the datafile, as for `Dataset.load`.
            group, weight: Its columns in these roles. By default those of the search.
            force: Take `data` that do not fit the model, with a notice in place of an error.
        """
        from gmbl.storage.modelfile import ModelFile, Seen

        source = path if data is None else data
        saved = ModelFile.read(path)
        scoring = saved.scoring
        if data is None and not is_bundle(path):
            raise GmblError(f"{path} holds a model's settings, but no rows; give its data too")
        if isinstance(source, str | os.PathLike):
            if not is_bundle(source):  # which names its own
                group, weight = group or scoring.group, weight or scoring.weight
            dataset = Dataset.load(
                source,
                schema=saved.schema,
                blank=saved.blank,
                encoding=encoding,
                sheet=sheet,
                group=group,
                weight=weight,
            )
        else:
            dataset = _checked(source).conform(saved.schema, saved.blank)
            dataset.group = dataset.group or scoring.group
            dataset.weight = dataset.weight or scoring.weight
        model = cls(dataset, saved.predictor)
        model.time, model.horizon, model.metric = scoring.time, scoring.horizon, scoring.metric
        model.thresholds, model._path = saved.thresholds, os.path.realpath(path)
        model._report, model._profile = saved.report, saved.profile
        searched, profile = saved.report.rows if saved.report else len(dataset), saved.profile
        if searched < len(dataset) and (not profile or profile.begins(dataset, saved.predictor)):
            model._searched = searched
        if data is None:
            model._seen[model._path] = Seen.of(saved, len(dataset))
        elif cause := model._misfit(saved):
            if not force:
                raise GmblError(
                    f"{dataset.source} does not fit the model in {path}: {cause}. Correct the "
                    "rows, or search again without the model file. --force takes them as they are."
                )
            model._remarks.append(f"{dataset.source} does not fit the model in {path}: {cause}")
        model._on_loading = len(dataset), list(model._notices_of_further_rows(saved.schema))
        return model

    def _misfit(self, saved: ModelFile) -> str | None:
        """Why the rows are not what the saved model was made for. Added ones get their score."""
        from gmbl.storage.profile import misfits

        data, report, profile = self.dataset, saved.report, saved.profile
        rows = report.rows if report else 0
        cause = next(misfits(data, saved.schema, self.predictor, profile, rows), None)
        if not (report and len(data)):
            return cause
        self._report, first = replace(report, added=None), self._searched
        if not cause and not (profile and profile.is_unchanged(data, self.predictor)):
            from gmbl.storage.promises import first_rows, lost_score

            memory = self.memory if first == len(data) else first_rows(data, first)
            cause = lost_score(report, memory, self._exclusion.take(np.arange(first)))
        if len(data) > first + 1:  # One row breaks no promise.
            cause = cause or self._unexplained(first, len(data))
            self._score_added_rows()
        return cause

    def _notices_of_further_rows(self, saved: Schema) -> Iterator[str]:
        """Of the rows that a model has just been loaded with, beyond those it was made for."""
        data = self.dataset
        searched = self._report.rows if self._report else len(data)
        if len(data) > searched or data.schema.outputs != saved.outputs:
            from gmbl.reports.addition import held_back_notices, new_class_notices

            yield from new_class_notices(saved.outputs, data.schema.outputs)
            yield from held_back_notices(self._held_back(searched, len(data)))
        yield from self._strays()

    def _strays(self) -> Iterator[str]:
        if self._profile:
            yield from self._profile.strays(self.dataset, self.predictor, self._ignored)

    def save(self, path: FilePath, keep_better: bool = False) -> bool:
        """Write the model file, and return whether it was written.

        Rows that others have added to the file since this model read or wrote it stay in the file.
        Nothing is replaced but a model, and no model whose rows would be lost.

        Args:
            path: Under a name that ends in .gmbl the rows go along, in the columns that are used.
            keep_better: Spare a model that is already there, unless this one is at least as good
                on today's data. After an interrupted search this always holds.
        """
        from gmbl.storage import saving
        from gmbl.storage.modelfile import Seen
        from gmbl.storage.replacing import at_least_as_good

        refuse_unwritable(path)
        saved, real = self._as_file(), os.path.realpath(path)
        hurried = bool(self._report and self._report.interrupted)
        with locked(path):
            seen = self._seen.get(real)
            data = saving.with_rows_added_meanwhile(path, self.dataset, seen)
            guard = saving.guard_for(path, data, seen)
            if (keep_better or hurried) and os.path.isfile(path):
                check_replaceable(path, guard)
                if not at_least_as_good(saved, self.dataset, path, hurried):
                    return False
            if saving.takes_rows(path, data, seen):
                memory = self.memory if data is self.dataset else Rows.of(data)
                saving.write_model(path, saved, data, memory, guard)
                self._seen[real] = Seen.of(saved, len(self.dataset))
            else:
                saving.write_model(path, saved, data, None, guard)
        return True

    def _as_file(self) -> ModelFile:
        from gmbl.storage.modelfile import ModelFile, Scoring
        from gmbl.storage.profile import DataProfile

        data, profile = self.dataset, self._profile if self._report else None
        if profile is None:
            rows, ignored = self._searched if self._report else len(data), self._ignored
            counted = data if rows == len(data) else data.take(slice(rows))
            profile = DataProfile.of(counted, self.predictor, ignored[ignored < rows])
        return ModelFile(
            data.schema,
            self.predictor,
            self.report,
            Scoring(data.group, self.time, self.metric, data.weight, self.horizon),
            self.thresholds,
            profile,
            tuple(p.name for p in data.schema.inputs if p.name in data.blank and p == p.blanked()),
        )

    # What it is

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
            self.predictor, self._report = changed, None

    @property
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
        data = self.dataset
        if self._memory is not None and self._memory_of is data.y:
            return self._memory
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

    # Adding rows

    def add(self, x: Any, y: Any, weights: Any = None) -> Addition:
        """Add one row or several. The next prediction uses them.

        A tuned model gives an outlier no weight until other rows agree with it. Rows that a
        searched model cannot explain are taken all the same. The result tells of both.

        Args:
            x: The inputs, in any form that `predict` takes.
            y: The outputs of each row.
            weights: Each row's precision, if the rows so far have one. By default their median.
        """
        first, schema = len(self.dataset), self.dataset.schema
        self.dataset.add(x, y, weights)
        return self._addition(first, schema)

    @classmethod
    def add_to(
        cls,
        path: FilePath,
        data: Dataset | FilePath,
        *,
        force: bool = False,
        encoding: str = "utf-8",
        sheet: str | int | None = None,
    ) -> Addition:
        """Add rows to a .gmbl file, as `gmbl add` does: all of them or none.

        Args:
            path: The model file. Those who add to it at the same time take turns.
            data: The rows, as a data set or a datafile, with the columns that the model uses.
            force: Take rows that a searched model clearly cannot explain, with a notice.
            encoding, sheet: Of the datafile, as for `Dataset.load`.
        """
        from gmbl.reports.addition import repeated_row_notices

        _check_addable(path, data)
        with locked(path):
            model = cls.load(path)
            rows, first, schema = model.dataset, len(model.dataset), model.dataset.schema
            if isinstance(data, Dataset):
                rows.extend(more := data.conform(schema, rows.blank))
            else:
                more = rows.add_file(data, encoding, sheet)
            added = model._addition(first, schema)
            if added.misfit and not force:
                raise GmblError(
                    f"the model in {path} cannot explain {more.source}: {added.misfit}. No row was "
                    "added. Correct the rows, or if they are right add them with --force."
                )
            model.save(path)
        added.path, added.source = os.fspath(path), more
        added.remarks = [*more.notices, *added.remarks, *repeated_row_notices(rows, first)]
        added.remarks += [*model._strays(), *model.notices]
        return added

    def _addition(self, first: int, before: Schema) -> Addition:
        from gmbl.reports.addition import Addition, new_class_notices

        total = len(self.dataset)
        held_back = partial(self._held_back, first, total)
        misfit = partial(self._unexplained, first, total)
        remarks = list(new_class_notices(before.outputs, self.dataset.schema.outputs))
        return Addition(total - first, total, held_back, misfit, remarks)

    def _score_added_rows(self) -> None:
        report, added = self._report, len(self.dataset) - self._searched
        if report and added != (report.added.rows if report.added else 0):
            from gmbl.storage.promises import with_added_rows

            self._report = with_added_rows(report, self.memory, self._searched, self._exclusion)

    def _held_back(self, first: int, end: int) -> list[Suspect]:
        rows = self._ignored
        if not len(rows := rows[(rows >= first) & (rows < end)]):
            return []
        from gmbl.inspection.suspects import ignored_rows

        remark = "waits for rows that agree"
        return ignored_rows(self.memory, self.predictor, self.dataset, rows, remark)

    def _unexplained(self, first: int, end: int) -> str | None:
        from gmbl.inspection.batches import FEWEST_ROWS
        from gmbl.storage.promises import first_rows, unexplained_rows

        if not (self._report and first and end - first >= FEWEST_ROWS):
            return None
        data = self.dataset.take(slice(end))
        return unexplained_rows(self._report, first_rows(data, first), data)

    # Queries

    def predict(
        self,
        queries: Any,
        interval: bool = False,
        level: float = 0.95,
        gradient: bool = False,
        why: bool = False,
    ) -> Prediction:
        """Answer one query or many.

        Args:
            queries: Lists or arrays of the inputs in order, dicts by name, a data frame, or the
                `pathlib.Path` of a file.
            interval: Also give intervals for a new observation and for the mean, and the noise.
            level: The share of cases that intervals cover.
            gradient: Also give the slope along each numeric input.
            why: Also split each prediction into a base and a part for each input.
        """
        x, echo, notices = self._read(queries)
        return self._predict(x, interval, level, gradient, why, notices, echo)

    def predict_encoded(
        self,
        queries: Floats,
        interval: bool = False,
        level: float = 0.95,
        gradient: bool = False,
        why: bool = False,
    ) -> Prediction:
        """`predict` for queries in the form of `Dataset.x`, as `Dataset.encode` makes them."""
        return self._predict(queries, interval, level, gradient, why, (), no_echo)

    def _predict(
        self,
        queries: Floats,
        interval: bool,
        level: float,
        gradient: bool,
        why: bool,
        notices: Sequence[str],
        echo: Callable[[], Echo],
    ) -> Prediction:
        if interval and not 0 < level < 1:
            raise GmblError(
                f"the level of an interval must lie between 0 and 1, as 0.95, not {level}"
            )
        memory, predictor, schema = self.memory, self.predictor, self.dataset.schema
        queries = self._coverage.without_lost_levels(queries, schema.inputs)
        fits = predictor.predict(memory, queries, level if interval else None, gradient)
        fits = widened_at_unseen_levels(fits, memory, predictor, queries, level)
        winners = choose_classes(memory, predictor, queries, fits.mean)
        winners = at_thresholds(schema, fits.mean, winners, self._thresholds)
        checked, remarks = self._check(queries, fits.mean), [*notices, *self.notices]
        if gradient and any(part.kind == "date" for part in schema.inputs):
            remarks.append("a slope along a date is per second; multiply by 86400 for a day")
        bounds = predictor.bounds(memory) if interval else None
        answer = Prediction(schema, fits, winners, *checked, bounds, None, remarks, echo)
        if why:
            return replace(answer, why=reasons_for(memory, predictor, queries, answer.values))
        return answer

    def neighbors(self, queries: Any, count: int = 5) -> Neighbors:
        """The rows nearest to each query by this model's distance, and their masses.

        Args:
            queries: As for `predict`.
            count: How many rows for each query.
        """
        x, _, notices = self._read(queries)
        near = self.neighbors_encoded(x, count)
        return replace(near, remarks=[*notices, *near.remarks])

    def neighbors_encoded(self, queries: Floats, count: int = 5) -> Neighbors:
        """`neighbors` for queries in the form of `Dataset.x`."""
        if not isinstance(count, int | np.integer) or count < 1:
            raise GmblError(f"the count of neighbors must be a whole number from 1, not {count!r}")
        data = self.dataset
        rows, distances, masses = self.predictor.neighbors(
            self.memory, queries, min(count, len(data))
        )
        lines, checked = np.where(rows < 0, -1, data.lines[rows]), self._check(queries, distances)
        return Neighbors(rows, lines, distances, masses, *checked, data, self.notices)

    def _read(self, queries: Any) -> tuple[Floats, Callable[[], Echo], Sequence[str]]:
        """Queries as numbers, how to get them as cells, and the notices of reading them."""
        data, used = self.dataset, self.predictor.needed
        if isinstance(queries, os.PathLike):
            queries = joined(beside(data, queries, used))
        if isinstance(queries, Batch):
            return queries.x, queries.echo, queries.notices
        return data.encode(queries, used), partial(echo_of, queries, data.schema, used), ()

    def _check(self, queries: Floats, answers: Floats) -> Checked:
        queries, new = self.predictor.vouched_for(self.memory, queries)
        inputs, used = self.dataset.schema.inputs, self.predictor.used
        if (
            len(queries) == 1
            and self._coverage.holds(queries[0], used)
            and not isnan(answers[0, 0])
        ):
            return Checked(np.array(["ok"], "U7"), Counter(new=new) if new else Counter())
        found = check_queries(queries, answers, inputs, used, self._coverage.extent)
        return found._replace(troubles=found.troubles + Counter(new=new)) if new else found

    # Errors, and reports

    def loocv(self, last: int | None = None, rows: int | Sequence[int] | None = None) -> Evaluation:
        """The error when each row is predicted without itself and its group.

        Args:
            last: Score only the last so many rows.
            rows: Score only these: one index or several, from 0.
        """
        from gmbl.inspection.evaluation import leave_one_out

        if not (size := len(self.dataset)):
            raise GmblError("there are no rows to score; add some first")
        found = leave_one_out(self._subject(), self._exclusion, last, rows)
        others = [each for each in self.notices if each not in self._neighbor_notices(size)]
        return replace(found, notices=[*self._neighbor_notices(size - 1), *found.notices, *others])

    def test(self, data: Dataset | FilePath, sheet: str | int | None = None) -> Evaluation:
        """The error on other rows.

        Args:
            data: A data set or a datafile with the inputs that the model uses, and the outputs.
            sheet: Of a workbook. By default the one that the model's own rows are from.
        """
        from gmbl.inspection.evaluation import try_on

        is_file = isinstance(data, str | os.PathLike)
        other = self.dataset.like(data if is_file else _checked(data), self.predictor.used, sheet)
        if not len(other):
            raise GmblError("the test data have no complete rows")
        found = try_on(self._subject(), other, self.predict_encoded)
        given = data if isinstance(data, Dataset) and len(data) == len(other) else other
        notices = list(dict.fromkeys([*found.notices, *given.notices]))
        return replace(found, dataset=given, notices=notices)  # with the columns that it came with

    def explain(self) -> Explanation:
        """The model in plain words, as a list of lines. It prints with the inputs that matter."""
        from gmbl.reports.explanation import Explanation

        uses, report = self.importance() if len(self.dataset) else [], self.report
        return Explanation(self.predictor.explain(self.dataset.schema), uses, report, self.notices)

    def summary(self) -> str:
        """The model in a phrase."""
        return self.predictor.summary()

    def importance(self) -> list[InputUse]:
        """Each input's share of how far the predictions move when one input changes."""
        if self._report and self._report.rows == len(self.dataset):
            measured = self._report.inputs
            if [use.name for use in measured] == [p.name for p in self.dataset.schema.inputs]:
                return measured
        memory, predictor = self.memory, self.predictor
        # The predictor is kept with its shares, so that no other can get its id.
        key = "importance", id(predictor)
        return list(memory.cached(key, lambda: (predictor, input_uses(memory, predictor)))[1])

    def suspects(self) -> Suspects:
        """The rows that have no weight, and those that the other rows predict worst."""
        from gmbl.inspection.suspects import suspects

        return suspects(self.memory, self.predictor, self._review(), self.importance())

    def page(self, seed: int = 0) -> Page:
        """The web page of `gmbl report`, which has `html()` and `save(path)`.

        Args:
            seed: Chooses the rows that are drawn, if there are many.
        """
        from gmbl.reports.model_page import model_page

        return model_page(self, self._review(), seed)

    def graph(self, seed: int = 0) -> Picture:
        """Each input's effect, and the residuals, as `gmbl graph` draws them.

        Args:
            seed: Chooses the rows that are drawn, if there are many.
        """
        from gmbl.reports.charts import model_chart
        from gmbl.reports.picture import Picture

        return Picture(model_chart(self, seed), self.notices)

    def plot(self, path: FilePath | None = None) -> Figure:
        """The `graph` as a matplotlib figure.

        Args:
            path: Also write it to this .png, .svg or .pdf. Only a picture is replaced.
        """
        from gmbl.plot.figure import check_drawable

        check_drawable(path)
        return self.graph().draw(path)

    def _review(self) -> Evaluation:
        """Leave-one-out of all rows, unless that would take long."""
        size, seconds = len(self.dataset), self.predictor.seconds_per_query(self.memory)
        rows = max(int(_REVIEW_WORK / seconds), _FEWEST_REVIEWED)
        return self.loocv(rows=None if rows >= size else evenly(size, rows).tolist())

    def _subject(self) -> Subject:
        from gmbl.inspection.evaluation import Subject

        names = self.gmstring, self.tuned, self._report is not None
        return Subject(self.predictor, self.dataset, self.memory, *names, self.thresholds)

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


def _check_addable(path: FilePath, data: Dataset | FilePath) -> None:
    if os.path.exists(path) and not is_bundle(path):
        raise GmblError(
            f"{path} is not a model with rows, such as 'gmbl search --save NAME.gmbl' writes. For "
            "a model that is used beside its datafile, append the rows to that file."
        )
    if not isinstance(data, Dataset) and is_same_file(path, data):
        raise GmblError(f"{path} has its own rows already. Give a file of new ones.")
    refuse_unwritable(path)


def as_searched(dataset: Dataset, spec: str | None, keep_outliers: bool) -> Dataset:
    """The data as a search sees them: with their gaps, unless it is one of gmstrings."""
    if spec is not None:
        return without_gaps(_checked(dataset))
    from gmbl.search.cleaning import with_gap_codes

    dataset = _checked(dataset).with_gaps()
    return dataset if keep_outliers else with_gap_codes(dataset)


def without_gaps(dataset: Dataset) -> Dataset:
    """The complete rows, and the inputs that are not sparse: what a gmstring works with."""
    if (schema := dataset.schema).keeps_gaps:
        dense = tuple(part for part in schema.inputs if not part.sparse)
        dataset = dataset.conform(replace(schema, inputs=dense, keeps_gaps=False))
    dataset.require_rows()
    return dataset


def _names(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given))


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


def _checked(dataset: object) -> Dataset:
    if not isinstance(dataset, Dataset):
        raise GmblError(
            f"expected a Dataset, not a {type(dataset).__name__}; "
            "make one with gmbl.Dataset(x, y) or gmbl.Dataset.load(path)"
        )
    return dataset
